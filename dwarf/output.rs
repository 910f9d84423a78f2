//! A DWARF section as it is written: its bytes, and the fields that only a link can fill.

use gimli::SectionId;
use gimli::leb128::write::Leb128;

use crate::model::error::{Error, Result, problem};
use crate::model::object::ids::SymbolId;

/// One section, in no format's terms. The fields of its fix-ups hold zeros.
pub struct Output {
    pub id: SectionId,
    pub bytes: Vec<u8>,
    /// In rising order of offset.
    pub fixups: Vec<Fixup>,
}

/// A field of `size` bytes that is to hold `value + addend`.
#[derive(Clone, Copy, Debug)]
pub struct Fixup {
    pub offset: u32,
    pub addend: u32,
    pub size: u8,
    pub value: Pending,
}

/// A number that is not known before the link.
///
/// Except in `GotDistance`, a symbol means this object's own definition, even if symbol resolution picks another. So a
/// format relocates against the definition's section.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pending {
    Address(SymbolId),
    /// From the field to the definition.
    Distance(SymbolId),
    /// From the field to a GOT entry, or a word like one, that holds the symbol's address, wherever it is defined.
    GotDistance(SymbolId),
    /// A thread-local's offset in its image's TLS block. Mach-O's debuggers take its descriptor's address instead.
    Dtpoff(SymbolId),
    /// Where this object's part of a DWARF section starts, within that section.
    Offset(SectionId),
}

impl Output {
    pub fn new(id: SectionId) -> Self {
        Self { id, bytes: Vec::new(), fixups: Vec::new() }
    }

    /// The offset of the next byte. `checked` refuses a section in which this has wrapped.
    pub fn position(&self) -> u32 {
        self.bytes.len() as u32
    }

    pub fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend_from_slice(bytes);
    }

    pub fn byte(&mut self, byte: u8) {
        self.bytes.push(byte);
    }

    pub fn unsigned(&mut self, number: impl Into<u64>) {
        match number.into() {
            small @ ..0x80 => self.byte(small as u8),
            number => self.put(Leb128::unsigned(number).bytes()),
        }
    }

    pub fn signed(&mut self, number: impl Into<i64>) {
        self.put(Leb128::signed(number.into()).bytes());
    }

    pub fn text(&mut self, text: &str) {
        self.put(text.as_bytes());
        self.byte(0);
    }

    pub fn pending(&mut self, size: u8, value: Pending, addend: u32) {
        self.fixups.push(Fixup { offset: self.position(), addend, size, value });
        self.put(&[0; 8][..size.into()]);
    }

    /// Leaves four bytes for `patch` or `close`.
    pub fn reserve(&mut self) -> usize {
        self.put(&[0; 4]);
        self.bytes.len() - 4
    }

    pub fn patch(&mut self, reserved: usize, number: u32) {
        self.bytes[reserved..][..4].copy_from_slice(&number.to_le_bytes());
    }

    /// Fills reserved bytes with the length of all that follows them.
    pub fn close(&mut self, reserved: usize) {
        self.patch(reserved, (self.bytes.len() - reserved - 4) as u32);
    }

    /// Appends another part of the same section, and rebases its fix-ups, including offsets into the section itself.
    pub fn append(&mut self, more: &Self) {
        let (start, own) = (self.position(), Pending::Offset(self.id));
        self.fixups.extend(more.fixups.iter().map(|fixup| Fixup {
            offset: fixup.offset.wrapping_add(start),
            addend: fixup.addend.wrapping_add(if fixup.value == own { start } else { 0 }),
            ..*fixup
        }));
        self.put(&more.bytes);
    }

    /// The section, unless it is too large for 32-bit offsets.
    pub fn checked(self) -> Result<Self> {
        if self.bytes.len() > i32::MAX as usize {
            return Err(Error::record(self.id.name(), problem!("it is past the limit of 2 GiB", "split the object")));
        }
        Ok(self)
    }
}
