//! *Binary annotations*: the small program in an `S_INLINESITE` that gives an inlined call's code and lines.
//!
//! Each is an opcode and its operand, as numbers of one, two or four bytes with the highest first.

pub const CHANGE_CODE_OFFSET: u8 = 3;
pub const CHANGE_CODE_LENGTH: u8 = 4;
pub const CHANGE_FILE: u8 = 5;
pub const CHANGE_LINE_OFFSET: u8 = 6;
pub const CHANGE_COLUMN_START: u8 = 9;
/// The offset is in the operand's low four bits.
pub const CHANGE_CODE_OFFSET_AND_LINE_OFFSET: u8 = 11;
/// This has two operands.
pub const CHANGE_CODE_LENGTH_AND_CODE_OFFSET: u8 = 12;

/// A line has 24 bits, and some of the highest numbers tell a debugger how to step.
pub const LAST_LINE: u32 = 0xef_ffff;

/// Every operand is below this.
pub const LIMIT: u32 = 1 << 29;

pub fn put(out: &mut Vec<u8>, opcode: u8, operand: u32) {
    out.push(opcode);
    match operand {
        ..0x80 => out.push(operand as u8),
        0x80..0x4000 => out.extend((0x8000 | operand as u16).to_be_bytes()),
        _ => out.extend((0xc000_0000 | operand).to_be_bytes()),
    }
}

/// An operand that has a sign keeps it in its lowest bit.
pub fn signed(number: i32) -> u32 {
    number.unsigned_abs() << 1 | u32::from(number < 0)
}

pub fn to_signed(operand: u32) -> i32 {
    (operand >> 1) as i32 * if operand & 1 == 0 { 1 } else { -1 }
}

/// Takes an operand from the start of `bytes`.
pub fn take(bytes: &mut &[u8]) -> Option<u32> {
    let (size, mask) = match *bytes.first()? {
        ..0x80 => (1, 0x7f),
        0x80..0xc0 => (2, 0x3fff),
        _ => (4, LIMIT - 1),
    };
    Some(bytes.split_off(..size)?.iter().fold(0, |number, &byte| number << 8 | u32::from(byte)) & mask)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_operand_of_each_size_is_read_back() {
        for number in [0, 1, -1, 63, -64, 64, 8191, -8192, 8192, 0xff_ffff, -0xff_ffff] {
            let mut bytes = Vec::new();
            put(&mut bytes, CHANGE_LINE_OFFSET, signed(number));
            let mut rest = &bytes[1..];
            assert_eq!((take(&mut rest).map(to_signed), rest.len()), (Some(number), 0));
        }
    }
}
