//! The *simple* types: those whose index is below 0x1000, and which need no record. The low byte of the index names a
//! number or a character, and the next says whether the type is a pointer to that.

use crate::model::object::encoding::Encoding::{self, *};

pub const VOID: u32 = 0x03;
pub const NULLPTR: u32 = 0x103;
pub const BYTE: u32 = 0x20;
pub const CHAR: u32 = 0x70;
pub const SIZE: u32 = 0x23;
/// x87's ten bytes.
pub const FLOAT80: u32 = 0x42;
/// Added to a simple type, it makes a pointer of 64 bits to that.
pub const POINTER: u32 = 0x600;

/// Each type's index, its name in C, its encoding and its size. Of those that are alike, the first is the usual one.
pub const NUMBERS: [(u32, &str, Encoding, u8); 35] = [
    (0x10, "signed char", SignedChar, 1),
    (CHAR, "char", SignedChar, 1),
    (BYTE, "unsigned char", UnsignedChar, 1),
    (0x68, "__int8", Signed, 1),
    (0x69, "unsigned __int8", Unsigned, 1),
    (0x11, "short", Signed, 2),
    (0x72, "__int16", Signed, 2),
    (0x21, "unsigned short", Unsigned, 2),
    (0x73, "unsigned __int16", Unsigned, 2),
    (0x71, "wchar_t", Unsigned, 2),
    (0x74, "int", Signed, 4),
    (0x12, "long", Signed, 4),
    (0x08, "HRESULT", Signed, 4),
    (0x75, "unsigned int", Unsigned, 4),
    (0x22, "unsigned long", Unsigned, 4),
    (0x13, "long long", Signed, 8),
    (0x76, "__int64", Signed, 8),
    (SIZE, "unsigned long long", Unsigned, 8),
    (0x77, "unsigned __int64", Unsigned, 8),
    (0x78, "__int128", Signed, 16),
    (0x14, "__int128", Signed, 16),
    (0x79, "unsigned __int128", Unsigned, 16),
    (0x24, "unsigned __int128", Unsigned, 16),
    (0x7c, "char8_t", Unicode, 1),
    (0x7a, "char16_t", Unicode, 2),
    (0x7b, "char32_t", Unicode, 4),
    (0x30, "bool", Boolean, 1),
    (0x31, "__bool16", Boolean, 2),
    (0x32, "__bool32", Boolean, 4),
    (0x46, "_Float16", Float, 2),
    (0x40, "float", Float, 4),
    (0x41, "double", Float, 8),
    (0x43, "__float128", Float, 16),
    (0x50, "_Complex float", Complex, 8),
    (0x51, "_Complex double", Complex, 16),
];

/// The simple type for a number, if there is one. Its name picks between those that are alike.
pub fn number(name: &str, encoding: Encoding, size: u8) -> Option<u32> {
    let encoding = match (encoding, size) {
        (SignedChar, 2..) => Signed,
        (UnsignedChar, 2..) | (Boolean, 8..) => Unsigned,
        _ => encoding,
    };
    // gcc has its own spellings.
    let name = match name {
        "long int" => "long",
        "long unsigned int" => "unsigned long",
        _ => name,
    };
    let alike = || NUMBERS.iter().filter(|row| (row.2, row.3) == (encoding, size));
    alike().find(|row| row.1 == name).or_else(|| alike().next()).map(|row| row.0)
}
