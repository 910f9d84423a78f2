//! What the readers and writers share: the size of the headers, a section's header and a symbol's row.

use object::pe::{self, ImageSectionHeader, SectionFlags, SymbolClass};
use std::fmt::Display;

use crate::model::error::{Error, Result};
use crate::model::limits::MAX_PE_SIZE;

/// A DOS program that only exits with status 1. Its header's last field, `e_lfanew`, says where the PE headers start.
pub const DOS_STUB: &[u8; 72] = b"MZ\x48\0\x01\0\0\0\x04\0\x10\0\xff\xff\0\0\0\x01\0\0\0\0\0\0\x40\0\0\0\0\0\0\0\
    \0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\0\x48\0\0\0\xb8\x01\x4c\xcd\x21\0\0\0";

pub type Directories = [[u32; 2]; pe::IMAGE_NUMBEROF_DIRECTORY_ENTRIES];

pub const OPTIONAL_START: usize = DOS_STUB.len() + 4 + size_of::<pe::ImageFileHeader>();
pub const OPTIONAL_SIZE: usize = size_of::<pe::ImageOptionalHeader64>() + size_of::<Directories>();

/// A longer name lies in the string table.
pub const SHORT_NAME: usize = pe::IMAGE_SIZEOF_SHORT_NAME;

/// A section header with no sizes or offsets. A long name is appended to `strings`, which must be under 10 MB so far:
/// the header has seven decimal digits for the offset.
pub fn section_header(name: &[u8], flags: SectionFlags, strings: &mut Vec<u8>) -> ImageSectionHeader {
    let mut header = ImageSectionHeader { characteristics: flags.into(), ..ImageSectionHeader::default() };
    let reference = (name.len() > SHORT_NAME).then(|| format!("/{}", strings.len()));
    if reference.is_some() {
        strings.extend(name.iter().chain(b"\0"));
    }
    let stated = reference.as_ref().map_or(name, String::as_bytes);
    header.name.iter_mut().zip(stated).for_each(|(byte, new)| *byte = *new);
    header
}

#[derive(Clone, Copy)]
pub struct SymbolRow {
    pub value: u32,
    pub section: i32,
    pub is_function: bool,
    pub class: SymbolClass,
    pub aux_count: u8,
}

impl SymbolRow {
    /// `long_name_at` is where in the string table the name lies, if it is long.
    #[inline]
    pub fn write(self, out: &mut Vec<u8>, name: &[u8], long_name_at: u32, is_big: bool) {
        let mut row = [0; pe::IMAGE_SIZEOF_SYMBOL_EX];
        match name.len() {
            length @ ..=SHORT_NAME => row[..length].copy_from_slice(name),
            _ => row[4..8].copy_from_slice(&long_name_at.to_le_bytes()),
        }
        row[8..12].copy_from_slice(&self.value.to_le_bytes());
        row[12..16].copy_from_slice(&self.section.to_le_bytes());
        let row = &mut row[..row_size(is_big)];
        let tail = row.len() - 4;
        row[tail..].copy_from_slice(&[u8::from(self.is_function) << 5, 0, self.class.0, self.aux_count]);
        out.extend_from_slice(row);
    }
}

pub fn row_size(is_big: bool) -> usize {
    if is_big { pe::IMAGE_SIZEOF_SYMBOL_EX } else { pe::IMAGE_SIZEOF_SYMBOL }
}

/// Every size and address in an image is a 32-bit field.
pub fn within_limit(what: impl Display, size: u64) -> Result<u32> {
    let limit = MAX_PE_SIZE >> 30;
    let past = || Error::limit(format!("{what} would take {size} bytes, past the limit of {limit} GiB on a PE image"));
    (size <= MAX_PE_SIZE).then_some(size as u32).ok_or_else(past)
}
