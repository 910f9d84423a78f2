//! CodeView's bytes as they are written, and the addresses in them that only a link can fill.

use crate::codeview::kinds::*;
use crate::model::object::ids::SymbolId;

/// Leaves room for the rest of any record.
const MAX_NAME: usize = 0xf000;

#[derive(Default)]
pub struct Output {
    pub bytes: Vec<u8>,
    pub addresses: Vec<Address>,
}

/// Six bytes at `field`: a place's offset in its section of the image, and then that section's number.
#[derive(Clone, Copy)]
pub struct Address {
    pub field: u32,
    /// One that this object defines.
    pub symbol: SymbolId,
    pub offset: u32,
}

impl Output {
    /// The start of a `.debug$S` or a `.debug$T`.
    pub fn section() -> Self {
        Self { bytes: SIGNATURE.to_le_bytes().into(), addresses: Vec::new() }
    }

    pub fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.bytes.extend_from_slice(bytes);
        self
    }

    pub fn u8(&mut self, number: u8) -> &mut Self {
        self.put(&[number])
    }

    pub fn u16(&mut self, number: u16) -> &mut Self {
        self.put(&number.to_le_bytes())
    }

    pub fn u32(&mut self, number: u32) -> &mut Self {
        self.put(&number.to_le_bytes())
    }

    /// A *numeric leaf*: a small number as it is, and any other after a kind that gives its size.
    pub fn unsigned(&mut self, number: u64) -> &mut Self {
        match number {
            ..0x8000 => self.u16(number as u16),
            0x8000..=0xffff_ffff => self.u16(LF_ULONG).u32(number as u32),
            _ => self.u16(LF_UQUADWORD).put(&number.to_le_bytes()),
        }
    }

    pub fn signed(&mut self, number: i64) -> &mut Self {
        match i32::try_from(number) {
            Ok(small @ 0..0x8000) => self.u16(small as u16),
            Ok(number) => self.u16(LF_LONG).put(&number.to_le_bytes()),
            Err(_) => self.u16(LF_QUADWORD).put(&number.to_le_bytes()),
        }
    }

    /// A name that no record can hold is cut, and ends with a hash of the whole so that it stays distinct.
    pub fn name(&mut self, name: &str) -> &mut Self {
        if name.len() <= MAX_NAME {
            return self.put(name.as_bytes()).u8(0);
        }
        let (start, hash) = (&name[..name.floor_char_boundary(MAX_NAME)], blake3::hash(name.as_bytes()).to_hex());
        self.put(start.as_bytes()).u8(b'$').put(&hash.as_bytes()[..16]).u8(0)
    }

    pub fn address(&mut self, symbol: SymbolId, offset: u32) -> &mut Self {
        self.addresses.push(Address { field: self.bytes.len() as u32, symbol, offset });
        self.put(&[0; 6])
    }

    pub fn pad(&mut self) -> &mut Self {
        self.bytes.resize(self.bytes.len().next_multiple_of(4), 0);
        self
    }

    /// Pads a type or a member. Each byte says how many are left.
    pub fn pad_type(&mut self) -> &mut Self {
        let count = self.bytes.len().next_multiple_of(4) - self.bytes.len();
        self.put(&[0xf3, 0xf2, 0xf1][3 - count..])
    }

    /// Writes a record, whose length counts from its kind.
    pub fn record(&mut self, kind: u16, fields: impl FnOnce(&mut Self) -> &mut Self) {
        let start = self.bytes.len();
        fields(self.u16(0).u16(kind)).pad();
        let length = (self.bytes.len() - start - 2) as u16;
        self.bytes[start..][..2].copy_from_slice(&length.to_le_bytes());
    }

    /// Appends a subsection, unless it has no contents.
    pub fn subsection(&mut self, kind: u32, contents: &Self) {
        if contents.bytes.is_empty() {
            return;
        }
        let start = self.u32(kind).u32(contents.bytes.len() as u32).bytes.len() as u32;
        self.addresses
            .extend(contents.addresses.iter().map(|it| Address { field: it.field.wrapping_add(start), ..*it }));
        self.put(&contents.bytes).pad();
    }
}
