//! A record's fields, as data: how each lies in the file and how it is shown.

/// What the fields of one file share.
#[derive(Clone, Copy, Default)]
pub struct Style {
    pub big_endian: bool,
    /// Whether a `Word` has 64 bits.
    pub wide: bool,
    /// The format's number for the architecture, on which many names depend.
    pub machine: u32,
}

pub type Layout = &'static [Field];

pub struct Field {
    /// A field whose name starts with `_` is not shown.
    pub name: &'static str,
    pub wire: Wire,
    pub look: Look,
}

/// How a field lies in the file.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wire {
    U8,
    U16,
    U32,
    U64,
    Word,
    /// Part of an integer: the integer's size in bytes, the lowest bit and the number of bits. The highest part is last.
    Bits(u8, u8, u8),
    Uleb,
    Sleb,
    Bytes(u8),
    /// Text in a fixed-size field: the size in bytes, and the padding byte.
    Padded(u8, u8),
    /// Text that ends with a NUL.
    Terminated,
    /// As many bytes as the field before it says.
    Counted,
    /// All the bytes that are left.
    Rest,
}

/// How a field is shown. Bytes are shown as text, unless they are `Hex`.
#[derive(Clone, Copy)]
pub enum Look {
    Plain,
    Hex,
    Signed,
    /// An enumerated value. The function takes the value and `Style::machine`, and returns the value's name.
    Named(fn(u64, u32) -> Option<&'static str>),
    /// A set of flags. The function takes the value and `Style::machine`, calls back with each flag's name, and returns
    /// the bits that have no name.
    Flags(fn(u64, u32, &mut dyn FnMut(&'static str)) -> u64),
}

#[derive(Clone)]
pub enum Value<'a> {
    Number(u64),
    /// A LEB128 number and its size in bytes, since producers pad these to leave room for relocation.
    Leb(u64, u8),
    Bytes(&'a [u8]),
    Owned(Box<[u8]>),
}

/// Defines layouts: `NAME { field: wire => look, ... }`. The look is `Plain` unless it is given.
macro_rules! layouts {
    ($($visibility:vis $layout:ident { $($name:ident: $wire:expr $(=> $look:expr)?),* $(,)? })*) => {$(
        $visibility const $layout: $crate::inspection::dump::field::Layout = {
            use $crate::inspection::dump::field::{Field, Look::*, Wire::*};
            &[$(Field { name: stringify!($name), wire: $wire, look: [$($look,)? Plain][0] }),*]
        };
    )*};
}

/// A `Look::Named` for one of the `object` crate's constant types. `$names` picks the names for a machine.
macro_rules! named {
    ($type:path) => {
        named!($type, |_| <$type>::NAMES)
    };
    ($type:path, $names:expr) => {
        Named(|value, machine| $names(machine).name($type(value as _)))
    };
}

/// A `Look::Flags` for one of the `object` crate's flag types. `$names` picks the names for a machine.
macro_rules! flags {
    ($type:path) => {
        flags!($type, |_| <$type>::NAMES)
    };
    ($type:path, $names:expr) => {
        Flags(|value, machine, each| $names(machine).names($type(value as _), |_, name| each(name)).into())
    };
}
pub(crate) use {flags, layouts, named};

// Fields that all formats share, so that a dump names them alike.
layouts! {
    pub INDEX { index: Uleb }
    pub NAME { name: Terminated }
    pub KIND { kind: Terminated }
    pub SECTION { section: Terminated }
    pub SYMBOL { symbol: Terminated }
    pub LIBRARY { library: Terminated }
    pub FORWARD { forward: Terminated }
    pub OFFSET { offset: Word => Hex }
    pub ADDRESS { address: Word => Hex }
    pub SIZE { size: Word }
    pub ADDEND { addend: Word => Signed }
    pub WORD { _word: U32 }
}

impl Wire {
    /// The size of an integer that has a fixed one.
    fn integer_size(self, style: Style) -> Option<usize> {
        match self {
            Self::U8 => Some(1),
            Self::U16 => Some(2),
            Self::U32 => Some(4),
            Self::U64 => Some(8),
            Self::Word => Some(if style.wide { 8 } else { 4 }),
            Self::Bits(size, ..) => Some(size.into()),
            _ => None,
        }
    }

    /// Whether the next field lies in the same integer.
    pub fn shares_with_next(self) -> bool {
        matches!(self, Self::Bits(size, low, count) if low + count < size * 8)
    }
}

impl Field {
    pub fn is_shown(&self) -> bool {
        !self.name.starts_with('_')
    }

    /// Decodes the field from the start of `bytes`, or gives `None`. `previous` is the length of a `Counted` field.
    pub fn decode<'a>(&self, bytes: &'a [u8], style: Style, previous: u64) -> Option<Value<'a>> {
        let bytes = match self.wire {
            Wire::Uleb | Wire::Sleb => return decode_leb(bytes, self.wire == Wire::Sleb),
            Wire::Bytes(size) => bytes.get(..size.into())?,
            Wire::Padded(size, padding) => {
                let all = bytes.get(..size.into())?;
                &all[..all.iter().rposition(|&byte| byte != padding).map_or(0, |last| last + 1)]
            }
            Wire::Terminated => &bytes[..memchr::memchr(0, bytes)?],
            Wire::Counted => bytes.get(..usize::try_from(previous).ok()?)?,
            Wire::Rest => bytes,
            wire => {
                let size = wire.integer_size(style)?;
                let (low, count) =
                    if let Wire::Bits(_, low, count) = wire { (low, count) } else { (0, size as u8 * 8) };
                let top = load(bytes.get(..size)?, style) >> low << (64 - count);
                let (signed, unsigned) = ((top as i64 >> (64 - count)) as u64, top >> (64 - count));
                return Some(Value::Number(if matches!(self.look, Look::Signed) { signed } else { unsigned }));
            }
        };
        Some(Value::Bytes(bytes))
    }

    /// How many bytes the value takes.
    pub fn size(&self, value: &Value, style: Style) -> usize {
        match (self.wire, value) {
            (_, Value::Leb(_, size)) => (*size).into(),
            (Wire::Padded(size, _), _) => size.into(),
            (Wire::Terminated, _) => value.bytes().len() + 1,
            (wire, _) => wire.integer_size(style).unwrap_or(value.bytes().len()),
        }
    }

    /// Writes the value into `room`, whose length is what `size` returns.
    pub fn encode(&self, value: &Value, style: Style, room: &mut [u8]) {
        let (number, size) = (value.number(), room.len());
        match (self.wire, value) {
            (Wire::Bits(_, low, count), _) => {
                let mask = u64::MAX >> (64 - count) << low;
                store(load(room, style) & !mask | number << low & mask, room, style);
            }
            (_, Value::Number(_)) => store(number, room, style),
            (wire, Value::Leb(..)) => {
                let whole = if wire == Wire::Sleb { i128::from(number as i64) } else { number.into() };
                for (index, byte) in room.iter_mut().enumerate() {
                    *byte = (whole >> (7 * index)) as u8 & 0x7f | u8::from(index + 1 < size) << 7;
                }
            }
            (wire, _) => {
                room.fill(if let Wire::Padded(_, padding) = wire { padding } else { 0 });
                room.iter_mut().zip(value.bytes()).for_each(|(to, from)| *to = *from);
            }
        }
    }
}

fn load(bytes: &[u8], style: Style) -> u64 {
    let number = match *bytes {
        [a] => a.into(),
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => bytes.first_chunk().map_or(0, |&all| u64::from_le_bytes(all)),
    };
    if style.big_endian { number.swap_bytes() >> (64 - 8 * bytes.len()) } else { number }
}

fn store(number: u64, room: &mut [u8], style: Style) {
    room.iter_mut().zip(number.to_le_bytes()).for_each(|(to, from)| *to = from);
    if style.big_endian {
        room.reverse();
    }
}

fn decode_leb(bytes: &[u8], signed: bool) -> Option<Value<'static>> {
    let size = bytes.iter().take(10).position(|byte| byte & 0x80 == 0)? + 1;
    let whole = bytes[..size].iter().rev().fold(0, |whole: i128, byte| whole << 7 | i128::from(byte & 0x7f));
    let spare = 128 - 7 * size;
    let number = if signed { i64::try_from(whole << spare >> spare).ok()? as u64 } else { whole.try_into().ok()? };
    Some(Value::Leb(number, size as u8))
}

impl Value<'_> {
    pub fn number(&self) -> u64 {
        match *self {
            Self::Number(number) | Self::Leb(number, _) => number,
            Self::Bytes(_) | Self::Owned(_) => 0,
        }
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Bytes(bytes) => bytes,
            Self::Owned(bytes) => bytes,
            Self::Number(_) | Self::Leb(..) => &[],
        }
    }
}

impl From<u64> for Value<'_> {
    fn from(number: u64) -> Self {
        Self::Number(number)
    }
}

impl<'a> From<&'a [u8]> for Value<'a> {
    fn from(bytes: &'a [u8]) -> Self {
        Self::Bytes(bytes)
    }
}

impl<'a> From<&'a str> for Value<'a> {
    fn from(text: &'a str) -> Self {
        Self::Bytes(text.as_bytes())
    }
}

impl From<Vec<u8>> for Value<'_> {
    fn from(bytes: Vec<u8>) -> Self {
        Self::Owned(bytes.into())
    }
}

impl From<String> for Value<'_> {
    fn from(text: String) -> Self {
        text.into_bytes().into()
    }
}
