//! A COFF object under construction, and its encoding. An object with many sections is written as a bigobj.

use std::borrow::Cow;

use object::bytes_of;
use object::pe::{self, ComdatSelection, ImageSectionHeader, RelocationType, SectionFlags, SymbolClass};

use crate::lowering::pe::read::sections::Relocation;
use crate::lowering::pe::records::{SHORT_NAME, SymbolRow, row_size, section_header};
use crate::model::error::{Error, Result, problem};

const MAX_SMALL_SECTIONS: usize = 0xfeff;
pub const MAX_ALIGN: u64 = 8192;

/// What a relocation refers to.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum To {
    /// The start of the section with this index.
    Section(usize),
    /// The symbol in this row of the symbol table, counted from the first row after the section symbols.
    Symbol(u32),
}

pub struct Section<'o> {
    pub name: Cow<'static, str>,
    pub flags: SectionFlags,
    pub align: u64,
    pub bytes: Cow<'o, [u8]>,
    /// The size of a zero-filled section.
    pub zeros: u64,
    pub relocations: Vec<(u32, RelocationType, To)>,
    pub comdat: Option<Comdat>,
}

#[derive(Clone, Copy)]
pub enum Comdat {
    /// A COMDAT that its first symbol names.
    Leads(ComdatSelection),
    /// An associative COMDAT, which is kept or dropped with the section of this index.
    With(usize),
}

impl<'o> Section<'o> {
    pub fn new(name: impl Into<Cow<'static, str>>, flags: SectionFlags, align: u64, bytes: Vec<u8>) -> Self {
        Self { name: name.into(), flags, align, bytes: bytes.into(), zeros: 0, relocations: Vec::new(), comdat: None }
    }

    /// Appends a relocated field of `size` bytes, which holds the addend.
    pub fn field(&mut self, kind: RelocationType, size: usize, to: To, addend: u64) {
        self.relocations.push((self.bytes.len() as u32, kind, to));
        self.bytes.to_mut().extend_from_slice(&addend.to_le_bytes()[..size]);
    }

    fn size(&self) -> u64 {
        self.bytes.len() as u64 + self.zeros
    }

    /// Whether the number of relocations overflows 16 bits. It is then stored in an extra relocation, before the
    /// others.
    fn overflows(&self) -> bool {
        self.relocations.len() >= u16::MAX.into()
    }
}

struct Symbol<'o> {
    name: Cow<'o, str>,
    row: SymbolRow,
    /// A weak external's default, and how libraries are searched for it.
    default: Option<(To, u32)>,
}

#[derive(Default)]
pub struct File<'o> {
    pub sections: Vec<Section<'o>>,
    symbols: Vec<Symbol<'o>>,
    rows: u32,
}

/// Where a symbol is.
pub enum Home {
    Elsewhere,
    Absolute(u32),
    /// A common symbol of this size.
    Common(u64),
    At(usize, u64),
}

impl<'o> File<'o> {
    pub fn add(&mut self, section: Section<'o>) -> usize {
        self.sections.push(section);
        self.sections.len() - 1
    }

    pub fn symbol(&mut self, name: impl Into<Cow<'o, str>>, home: Home, class: SymbolClass, is_function: bool) -> To {
        let (section, value) = match home {
            Home::Elsewhere => (0, 0),
            Home::Common(size) => (0, size as u32),
            Home::Absolute(value) => (-1, value),
            Home::At(section, offset) => (section as i32 + 1, offset as u32),
        };
        self.push(name.into(), SymbolRow { value, section, is_function, class, aux_count: 0 }, None)
    }

    pub fn weak(&mut self, name: &'o str, default: To, is_defined: bool) -> To {
        // Archivers put a weak external in their index only if its search type is `ALIAS`.
        let search =
            if is_defined { pe::IMAGE_WEAK_EXTERN_SEARCH_ALIAS } else { pe::IMAGE_WEAK_EXTERN_SEARCH_NOLIBRARY };
        let (class, default) = (pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL, Some((default, search.0)));
        self.push(name.into(), SymbolRow { value: 0, section: 0, is_function: false, class, aux_count: 1 }, default)
    }

    fn push(&mut self, name: Cow<'o, str>, row: SymbolRow, default: Option<(To, u32)>) -> To {
        self.symbols.push(Symbol { name, row, default });
        self.rows += 1 + u32::from(row.aux_count);
        To::Symbol(self.rows - 1 - u32::from(row.aux_count))
    }

    fn row(&self, to: To) -> u32 {
        match to {
            To::Section(index) => 2 * index as u32,
            To::Symbol(row) => 2 * self.sections.len() as u32 + row,
        }
    }

    fn is_big(&self) -> bool {
        self.sections.len() > MAX_SMALL_SECTIONS
    }

    pub fn finish(self, machine: pe::Machine) -> Result<Vec<u8>> {
        let start = self.header(machine, 0).len();
        let mut out = vec![0; start + self.sections.len() * size_of::<ImageSectionHeader>()];
        let (mut headers, mut strings) = (Vec::with_capacity(self.sections.len()), vec![0; 4]);
        self.sections.iter().for_each(|section| headers.push(self.write_section(section, &mut out, &mut strings)));
        let header = [&self.header(machine, out.len() as u32), object::bytes_of_slice(&headers)].concat();
        out[..header.len()].copy_from_slice(&header);
        self.write_symbols(&mut out, &mut strings);
        let size = strings.len() as u32;
        strings[..4].copy_from_slice(&size.to_le_bytes());
        out.extend(strings);
        if self.sections.iter().map(Section::size).chain([out.len() as u64]).any(|size| size > i32::MAX as u64) {
            return Err(Error::limit(problem!("it is past the limit of 2 GiB on a COFF object", "split it")));
        }
        Ok(out)
    }

    fn header(&self, machine: pe::Machine, symbols_at: u32) -> Vec<u8> {
        let (sections, rows) = (self.sections.len() as u32, self.row(To::Symbol(self.rows)));
        let words = |words: &[u32]| words.iter().flat_map(|word| word.to_le_bytes()).collect::<Vec<_>>();
        if !self.is_big() {
            return words(&[u32::from(machine.0) | sections << 16, 0, symbols_at, rows, 0]);
        }
        let start = words(&[0xffff_0000, 2 | u32::from(machine.0) << 16, 0]);
        [&start, &pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID.0[..], &[0; 16], &words(&[sections, symbols_at, rows])]
            .concat()
    }

    fn write_section(&self, section: &Section<'_>, out: &mut Vec<u8>, strings: &mut Vec<u8>) -> ImageSectionHeader {
        let mut flags = section.flags | SectionFlags((section.align.trailing_zeros() + 1) << 20);
        flags.insert(if section.comdat.is_some() { pe::IMAGE_SCN_LNK_COMDAT } else { SectionFlags(0) });
        flags.insert(if section.overflows() { pe::IMAGE_SCN_LNK_NRELOC_OVFL } else { SectionFlags(0) });
        let position = |out: &Vec<u8>, is_empty: bool| if is_empty { 0 } else { out.len() as u32 };
        let bytes_at = position(out, section.bytes.is_empty());
        out.extend_from_slice(&section.bytes);
        let (relocations_at, count) = (position(out, section.relocations.is_empty()), section.relocations.len());
        let overflow = section.overflows().then_some((count as u32 + 1, RelocationType(0), To::Section(0)));
        for &(offset, kind, to) in overflow.iter().chain(&section.relocations) {
            let (virtual_address, symbol_table_index) = (offset.into(), self.row(to).into());
            out.extend_from_slice(bytes_of(&Relocation { virtual_address, symbol_table_index, typ: kind.into() }));
        }
        ImageSectionHeader {
            size_of_raw_data: (section.size() as u32).into(),
            pointer_to_raw_data: bytes_at.into(),
            pointer_to_relocations: relocations_at.into(),
            number_of_relocations: (count.min(u16::MAX.into()) as u16).into(),
            ..section_header(section.name.as_bytes(), flags, strings)
        }
    }

    fn write_symbols(&self, out: &mut Vec<u8>, strings: &mut Vec<u8>) {
        let is_big = self.is_big();
        out.reserve(self.row(To::Symbol(self.rows)) as usize * row_size(is_big));
        let mut write = |name: &str, row: SymbolRow, aux: Option<[u32; 5]>| {
            row.write(out, name.as_bytes(), strings.len() as u32, is_big);
            if name.len() > SHORT_NAME {
                strings.extend_from_slice(name.as_bytes());
                strings.push(0);
            }
            aux.iter()
                .for_each(|aux| out.extend_from_slice(&aux.map(u32::to_le_bytes).as_flattened()[..row_size(is_big)]));
        };
        for (section, number) in self.sections.iter().zip(1..) {
            let (ComdatSelection(selection), leader) = match section.comdat {
                None => (ComdatSelection(0), 0),
                Some(Comdat::Leads(selection)) => (selection, 0),
                Some(Comdat::With(leader)) => (pe::IMAGE_COMDAT_SELECT_ASSOCIATIVE, leader as u32 + 1),
            };
            let (class, count) = (pe::IMAGE_SYM_CLASS_STATIC, section.relocations.len().min(u16::MAX.into()) as u32);
            let aux = [section.size() as u32, count, 0, leader & 0xffff | u32::from(selection) << 16, leader >> 16];
            let row = SymbolRow { value: 0, section: number, is_function: false, class, aux_count: 1 };
            write(&section.name, row, Some(aux));
        }
        for Symbol { name, row, default } in &self.symbols {
            write(name, *row, default.map(|(to, search)| [self.row(to), search, 0, 0, 0]));
        }
    }
}
