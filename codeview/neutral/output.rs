//! CodeView's bytes as they are written, and the addresses in them that only a link can fill.

use crate::codeview::kinds::*;
use crate::codeview::record::Put;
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

impl Put for Output {
    fn buffer(&mut self) -> &mut Vec<u8> {
        &mut self.bytes
    }
}

impl Output {
    /// The start of a `.debug$S` or a `.debug$T`.
    pub fn section() -> Self {
        Self { bytes: SIGNATURE.to_le_bytes().into(), addresses: Vec::new() }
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
            return self.string(name.as_bytes());
        }
        let (start, hash) = (&name[..name.floor_char_boundary(MAX_NAME)], blake3::hash(name.as_bytes()).to_hex());
        self.put(start.as_bytes()).u8(b'$').string(&hash.as_bytes()[..16])
    }

    pub fn address(&mut self, symbol: SymbolId, offset: u32) -> &mut Self {
        self.addresses.push(Address { field: self.bytes.len() as u32, symbol, offset });
        self.put(&[0; 6])
    }

    /// Appends a subsection, unless it has no contents.
    pub fn subsection(&mut self, kind: u32, contents: &Self) {
        if contents.bytes.is_empty() {
            return;
        }
        let start = self.u32(kind).u32(contents.bytes.len() as u32).bytes.len() as u32;
        self.addresses
            .extend(contents.addresses.iter().map(|it| Address { field: it.field.wrapping_add(start), ..*it }));
        self.put(&contents.bytes).align();
    }
}
