//! An object's section headers and symbol table, in the ordinary or the bigobj form.

use object::ReadRef;
use object::pe::{self, ImageSectionHeader, SymbolClass};

use super::{LE, Sort, number};
use crate::lowering::pe::records::row_size;

#[derive(Clone, Copy, Default)]
pub struct Table<'a> {
    pub headers: &'a [ImageSectionHeader],
    rows: &'a [u8],
    is_big: bool,
    strings: &'a [u8],
}

/// A symbol as the file has it.
#[derive(Clone, Copy)]
pub struct Row<'a> {
    pub index: usize,
    name: &'a [u8; 8],
    pub value: u32,
    /// Counted from 1. Zero and the negative numbers name no section.
    pub section: i32,
    pub kind: u16,
    pub class: SymbolClass,
    /// The bytes of the symbol's auxiliary rows.
    pub aux: &'a [u8],
}

impl<'a> Table<'a> {
    pub fn parse(bytes: &'a [u8], sort: Sort) -> Result<Self, &'static str> {
        let (is_big, cut) = (sort == Sort::BigObject, |()| "its header is cut short");
        let (start, sections, symbols_at, symbols) = if is_big {
            let header: &pe::AnonObjectHeaderBigobj = bytes.read_at(0).map_err(cut)?;
            let (at, count) = (header.pointer_to_symbol_table.get(LE), header.number_of_symbols.get(LE));
            (size_of_val(header), header.number_of_sections.get(LE), at, count)
        } else {
            let header: &pe::ImageFileHeader = bytes.read_at(0).map_err(cut)?;
            let (at, count) = (header.pointer_to_symbol_table.get(LE), header.number_of_symbols.get(LE));
            let start = size_of_val(header) + usize::from(header.size_of_optional_header.get(LE));
            (start, header.number_of_sections.get(LE).into(), at, count)
        };
        let headers = bytes.read_slice_at(start as u64, sections as usize);
        let mut table =
            Self { headers: headers.map_err(|()| "its section headers are cut short")?, is_big, ..Self::default() };
        if symbols_at != 0 {
            let rest = bytes.get(symbols_at as usize..);
            let parts = rest.and_then(|rest| rest.split_at_checked((symbols as usize).checked_mul(table.width())?));
            let (rows, rest) = parts.ok_or("its symbol table is cut short")?;
            let strings = rest.get(..number::<4>(rest, 0).unwrap_or(0) as usize);
            (table.rows, table.strings) = (rows, strings.ok_or("its string table is cut short")?);
        }
        Ok(table)
    }

    fn width(&self) -> usize {
        row_size(self.is_big)
    }

    /// The number of rows in the symbol table, auxiliary ones included.
    pub fn len(&self) -> usize {
        self.rows.len() / self.width()
    }

    #[inline]
    pub fn rows(self) -> impl Iterator<Item = Row<'a>> {
        let (mut rest, mut next, width) = (self.rows, 0, self.width());
        std::iter::from_fn(move || {
            let row = rest.split_off(..width)?;
            let (&[.., kind_low, kind_high, class, count], name) = (row.last_chunk::<4>()?, row.first_chunk()?);
            let section = match number::<2>(row, 12)? {
                _ if self.is_big => number::<4>(row, 12)? as i32,
                special @ 0xff00.. => (special as i16).into(),
                section => section as i32,
            };
            let aux = rest.split_off(..rest.len().min(usize::from(count) * width))?;
            let (index, kind) = (next, u16::from_le_bytes([kind_low, kind_high]));
            next += 1 + usize::from(count);
            Some(Row { index, name, value: number::<4>(row, 8)?, section, kind, class: SymbolClass(class), aux })
        })
    }

    #[inline]
    pub fn name(&self, row: &Row<'a>) -> Option<&'a [u8]> {
        match *row.name {
            [0, 0, 0, 0, a, b, c, d] => self.string(u32::from_le_bytes([a, b, c, d])),
            _ => Some(&row.name[..row.name.iter().position(|&byte| byte == 0).unwrap_or(8)]),
        }
    }

    /// Bytes that start with the symbol's name. This is quicker than `name`, since it does not search for the end.
    #[inline]
    pub fn name_start(&self, row: &Row<'a>) -> &'a [u8] {
        match *row.name {
            [0, 0, 0, 0, a, b, c, d] => {
                self.strings.get(u32::from_le_bytes([a, b, c, d]) as usize..).unwrap_or_default()
            }
            _ => row.name,
        }
    }

    pub fn section_name(&self, header: &'a ImageSectionHeader) -> Option<&'a [u8]> {
        header.name_offset().ok()?.map_or(Some(header.raw_name()), |offset| self.string(offset))
    }

    #[inline]
    fn string(&self, offset: u32) -> Option<&'a [u8]> {
        // The first four bytes are the table's size, so an offset of 0 can only mean no name.
        let rest = if offset == 0 { b"\0" } else { self.strings.get(offset as usize..)? };
        Some(&rest[..memchr::memchr(0, rest)?])
    }

    /// What a section symbol says of its COMDAT: the selection, and the number of the associated section.
    pub fn comdat(&self, row: &Row<'_>) -> Option<(pe::ComdatSelection, u32)> {
        let high = if self.is_big { number::<2>(row.aux, 16)? } else { 0 };
        Some((pe::ComdatSelection(*row.aux.get(14)?), high << 16 | number::<2>(row.aux, 12)?))
    }
}

impl Row<'_> {
    pub fn is_function(&self) -> bool {
        self.kind & 0x30 == 0x20
    }

    /// Whether this is a section symbol, which describes a section and names nothing in it.
    pub fn is_section(&self) -> bool {
        self.class == pe::IMAGE_SYM_CLASS_STATIC && self.value == 0 && !self.aux.is_empty() && !self.is_function()
    }
}
