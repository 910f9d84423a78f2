//! The framing that types and symbols share, and the fields that they are made of.
//!
//! A record is a 16-bit length, which does not count itself, then a 16-bit kind and the fields. Offsets in this layer
//! count from the length, so the first field is at 4.

use std::fmt::{self, Display};

use super::kinds::*;

/// The longest record that Microsoft's tools write. A longer list continues in another record.
pub const MAX_RECORD: usize = 0xff00;

/// `LF_PAD` bytes, each of which counts the bytes to the end.
const TYPE_PADDING: [u8; 3] = [0xf3, 0xf2, 0xf1];

/// What is wrong with some CodeView, and where. The caller knows the file.
#[derive(Debug, PartialEq, Eq)]
pub struct Damage(pub String);

impl Damage {
    pub fn new(what: impl Display) -> Self {
        Self(what.to_string())
    }

    /// Says what the damage lies in.
    pub fn within(self, place: impl Display) -> Self {
        Self(format!("{place}: {self}"))
    }
}

impl Display for Damage {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(&self.0)
    }
}

#[inline]
pub fn half(bytes: &[u8], at: usize) -> Option<u16> {
    bytes.get(at..)?.first_chunk().copied().map(u16::from_le_bytes)
}

#[inline]
pub fn word(bytes: &[u8], at: usize) -> Option<u32> {
    bytes.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
}

/// The string at `at`, without the NUL that must end it.
#[inline]
pub fn string(bytes: &[u8], at: usize) -> Option<&[u8]> {
    let rest = bytes.get(at..)?;
    Some(&rest[..memchr::memchr(0, rest)?])
}

#[inline]
pub fn past_string(bytes: &[u8], at: usize) -> Option<usize> {
    Some(at + string(bytes, at)?.len() + 1)
}

/// The end of a numeric leaf, which is either a number below 0x8000, or a kind and then the number.
#[inline]
pub fn past_number(bytes: &[u8], at: usize) -> Option<usize> {
    let size = match half(bytes, at)? {
        ..LF_CHAR => 0,
        LF_CHAR => 1,
        LF_SHORT | LF_USHORT | LF_REAL16 => 2,
        LF_LONG | LF_ULONG | LF_REAL32 => 4,
        LF_REAL48 => 6,
        LF_QUADWORD | LF_UQUADWORD | LF_REAL64 | LF_COMPLEX32 | LF_DATE => 8,
        LF_REAL80 => 10,
        LF_OCTWORD | LF_UOCTWORD | LF_REAL128 | LF_COMPLEX64 | LF_DECIMAL => 16,
        LF_COMPLEX80 => 20,
        LF_COMPLEX128 => 32,
        LF_VARSTRING => 2 + usize::from(half(bytes, at + 2)?),
        LF_UTF8STRING => string(bytes, at + 2)?.len() + 1,
        _ => return None,
    };
    Some(at + 2 + size).filter(|&end| end <= bytes.len())
}

/// Overwrites a field that is known to be there.
#[inline]
pub fn set_word(bytes: &mut [u8], at: usize, value: u32) {
    bytes[at..at + 4].copy_from_slice(&value.to_le_bytes());
}

#[inline]
pub fn set_half(bytes: &mut [u8], at: usize, value: u16) {
    bytes[at..at + 2].copy_from_slice(&value.to_le_bytes());
}

#[derive(Clone, Copy)]
pub struct Record<'a> {
    /// Where the record starts, in the bytes that it was read from.
    pub offset: usize,
    pub kind: u16,
    /// The whole record, from its length on.
    pub bytes: &'a [u8],
}

impl<'a> Record<'a> {
    #[inline]
    pub fn at(all: &'a [u8], offset: usize) -> Option<Self> {
        let bytes = all.get(offset..)?.get(..usize::from(half(all, offset)?) + 2)?;
        // A PDB pads each record to four bytes, which the very longest have no room for.
        (bytes.len() <= 1 << 16).then_some(Self { offset, kind: half(bytes, 2)?, bytes })
    }

    #[inline]
    pub fn padded_size(self) -> usize {
        self.bytes.len().next_multiple_of(4)
    }

    #[inline]
    pub fn copy_type(self, out: &mut Vec<u8>) {
        self.copy(out, TYPE_PADDING);
    }

    #[inline]
    pub fn copy_symbol(self, out: &mut Vec<u8>) {
        self.copy(out, [0; 3]);
    }

    #[inline]
    fn copy(self, out: &mut Vec<u8>, padding: [u8; 3]) {
        let (start, missing) = (out.len(), self.padded_size() - self.bytes.len());
        out.extend_from_slice(self.bytes);
        if missing != 0 {
            out.extend_from_slice(&padding[3 - missing..]);
            set_half(out, start, (self.padded_size() - 2) as u16);
        }
    }

    /// The name of a symbol of a kind that a PDB's globals or publics hold, or lead to.
    pub fn symbol_name(self) -> Option<&'a [u8]> {
        let at = match self.kind {
            S_UDT => 8,
            S_CONSTANT => past_number(self.bytes, 8)?,
            S_GDATA32 | S_LDATA32 | S_GTHREAD32 | S_LTHREAD32 | S_PUB32 | S_PROCREF | S_LPROCREF => 14,
            kind if is_procedure(kind) => 39,
            _ => return None,
        };
        string(self.bytes, at)
    }

    /// The properties, the name and the unique name of a class, a union or an enum.
    #[inline]
    pub fn tag(self) -> Option<Tag<'a>> {
        let number = |at| past_number(self.bytes, at);
        let (properties_at, name_at) = match self.kind {
            LF_CLASS | LF_STRUCTURE | LF_INTERFACE => (6, number(20)?),
            LF_UNION => (6, number(12)?),
            LF_ENUM => (6, 16),
            LF_CLASS2 | LF_STRUCTURE2 | LF_INTERFACE2 => (4, number(number(20)?)?),
            LF_UNION2 => (4, number(number(12)?)?),
            _ => return None,
        };
        let (properties, name) = (half(self.bytes, properties_at)?, string(self.bytes, name_at)?);
        let unique_name = match properties & Tag::HAS_UNIQUE_NAME {
            0 => None,
            _ => Some(string(self.bytes, name_at + name.len() + 1)?),
        };
        Some(Tag { properties, name, unique_name })
    }
}

pub struct Tag<'a> {
    pub properties: u16,
    pub name: &'a [u8],
    pub unique_name: Option<&'a [u8]>,
}

/// The bits of `properties` (`CV_prop_t`).
impl Tag<'_> {
    pub const HAS_CONSTRUCTOR: u16 = 0x2;
    pub const IS_NESTED: u16 = 0x8;
    pub const HAS_NESTED: u16 = 0x10;
    pub const IS_DECLARATION: u16 = 0x80;
    /// The type is defined inside a function.
    pub const IS_SCOPED: u16 = 0x100;
    pub const HAS_UNIQUE_NAME: u16 = 0x200;
}

/// The records from `start` to the end of `bytes`. An error gives the offset of one that does not fit, and is the last.
#[inline]
pub fn records(bytes: &[u8], mut start: usize) -> impl Iterator<Item = Result<Record<'_>, usize>> {
    std::iter::from_fn(move || {
        let record = (start < bytes.len()).then(|| Record::at(bytes, start).ok_or(start))?;
        start = record.map_or(bytes.len(), |record| start + record.bytes.len());
        Some(record)
    })
}

#[derive(Clone, Copy)]
pub struct Subsection<'a> {
    pub kind: u32,
    /// Where `bytes` start, after the kind and the size.
    pub offset: usize,
    pub bytes: &'a [u8],
}

/// The subsections from `start` to the end of `bytes`. An error is the last item.
pub fn subsections(bytes: &[u8], mut start: usize) -> impl Iterator<Item = Result<Subsection<'_>, Damage>> {
    std::iter::from_fn(move || {
        let at = Some(std::mem::replace(&mut start, bytes.len())).filter(|&at| at < bytes.len())?;
        let body = word(bytes, at + 4).and_then(|size| bytes[at + 8..].get(..size as usize));
        let Some((kind, body)) = word(bytes, at).zip(body) else {
            return Some(Err(Damage(format!("the subsection at {at:#x} is cut short"))));
        };
        start = at + 8 + body.len().next_multiple_of(4);
        Some(Ok(Subsection { kind, offset: at + 8, bytes: body }))
    })
}

/// Appends fields and records.
pub trait Put {
    fn buffer(&mut self) -> &mut Vec<u8>;

    #[inline]
    fn put(&mut self, bytes: &[u8]) -> &mut Self {
        self.buffer().extend_from_slice(bytes);
        self
    }

    fn u8(&mut self, number: u8) -> &mut Self {
        self.put(&[number])
    }

    fn u16(&mut self, number: u16) -> &mut Self {
        self.put(&number.to_le_bytes())
    }

    fn u32(&mut self, number: u32) -> &mut Self {
        self.put(&number.to_le_bytes())
    }

    fn halves(&mut self, values: impl IntoIterator<Item = u16>) -> &mut Self {
        values.into_iter().fold(self, Self::u16)
    }

    fn words(&mut self, values: impl IntoIterator<Item = u32>) -> &mut Self {
        values.into_iter().fold(self, Self::u32)
    }

    fn string(&mut self, string: &[u8]) -> &mut Self {
        self.put(string).u8(0)
    }

    /// Pads with zeros to a multiple of four bytes.
    fn align(&mut self) -> &mut Self {
        let bytes = self.buffer();
        bytes.resize(bytes.len().next_multiple_of(4), 0);
        self
    }

    /// Pads a type or a member to a multiple of four bytes.
    fn align_type(&mut self) -> &mut Self {
        let size = self.buffer().len();
        self.put(&TYPE_PADDING[3 - (size.next_multiple_of(4) - size)..])
    }

    fn record(&mut self, kind: u16, fields: impl FnOnce(&mut Self) -> &mut Self) {
        let start = self.buffer().len();
        let bytes = fields(self.u16(0).u16(kind)).align().buffer();
        let length = (bytes.len() - start - 2) as u16;
        set_half(bytes, start, length);
    }

    /// Appends a symbol record. `name` is its last field, and is cut if the record would be too long.
    fn symbol(&mut self, kind: u16, fields: impl FnOnce(&mut Self) -> &mut Self, name: &[u8]) {
        let limit = self.buffer().len() + MAX_RECORD - 1;
        self.record(kind, |out| {
            let room = limit.saturating_sub(fields(out).buffer().len());
            out.string(&name[..name.len().min(room)])
        });
    }
}

impl Put for Vec<u8> {
    #[inline]
    fn buffer(&mut self) -> &mut Vec<u8> {
        self
    }
}
