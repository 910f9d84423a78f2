//! The fields of RISC-V instructions.
//!
//! An address is built from 20 high bits and 12 low ones. The low ones are signed, so the high ones are rounded.

use super::{Bits, Field, Form};

const I_TYPE: &[Bits] = &[Bits::new(0, 12, 20)];
const S_TYPE: &[Bits] = &[Bits::new(0, 5, 7), Bits::new(5, 7, 25)];
const B_TYPE: &[Bits] = &[Bits::new(11, 1, 7), Bits::new(1, 4, 8), Bits::new(5, 6, 25), Bits::new(12, 1, 31)];
const J_TYPE: &[Bits] = &[Bits::new(12, 8, 12), Bits::new(11, 1, 20), Bits::new(1, 10, 21), Bits::new(20, 1, 31)];
const CB_TYPE: &[Bits] =
    &[Bits::new(5, 1, 2), Bits::new(1, 2, 3), Bits::new(6, 2, 5), Bits::new(3, 2, 10), Bits::new(8, 1, 12)];
const CJ_TYPE: &[Bits] = &[
    Bits::new(5, 1, 2),
    Bits::new(1, 3, 3),
    Bits::new(7, 1, 6),
    Bits::new(6, 1, 7),
    Bits::new(10, 1, 8),
    Bits::new(8, 2, 9),
    Bits::new(4, 1, 11),
    Bits::new(11, 1, 12),
];

/// An address's low 12 bits. `LOW12` is for a load, an `addi` or a `jalr`, and `STORE_LOW12` for a store.
pub const LOW12: Field = Field::bits(I_TYPE);
pub const STORE_LOW12: Field = Field::bits(S_TYPE);
pub const BRANCH: Field = Field::bits(B_TYPE).within_signed(13).multiple_of(2);
pub const JUMP: Field = Field::bits(J_TYPE).within_signed(21).multiple_of(2);
pub const SHORT_BRANCH: Field = Field { size: 2, ..Field::bits(CB_TYPE).within_signed(9).multiple_of(2) };
pub const SHORT_JUMP: Field = Field { size: 2, ..Field::bits(CJ_TYPE).within_signed(12).multiple_of(2) };

/// An address's high 20 bits, in a `lui` or an `auipc`. On RV32 addresses wrap, so everything is in reach.
pub const fn high20(word: u8) -> Field {
    let field = Field { form: Form::Rounded(&[]), ..LOW12 };
    if word == 4 { field } else { Field { min: i32::MIN as i64 - 0x800, max: i32::MAX as i64 - 0x800, ..field } }
}

/// An `auipc`, and the `jalr` after it.
pub const fn call(word: u8) -> Field {
    Field { size: 8, form: Form::Rounded(const { &[Bits::new(0, 12, 52)] }), ..high20(word) }
}

/// A field of `bits` bits that holds the distance between two labels. One relocation sets it or adds to it, and the
/// next subtracts.
pub const fn term(bits: u8, term: Term) -> Field {
    Field { size: bits.div_ceil(8), form: Form::Term { bits, term }, ..Field::BITS64 }
}

/// Like `term`, for a ULEB128 number, which keeps its length.
pub const fn leb_term(term: Term) -> Field {
    Field { size: 1, form: Form::LebTerm(term), ..Field::BITS64 }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Term {
    Set,
    Add,
    Subtract,
}

impl Term {
    pub(super) fn apply(self, old: u64, value: u64) -> u64 {
        match self {
            Self::Set => value,
            Self::Add => old.wrapping_add(value),
            Self::Subtract => old.wrapping_sub(value),
        }
    }

    /// The first term need not fit: the bits that it loses cancel out of the difference.
    pub(super) fn apply_to_leb(self, bytes: &mut [u8], value: u64) -> Option<()> {
        let last = bytes.iter().position(|byte| byte & 0x80 == 0)?;
        let old = bytes[..=last].iter().rfold(0u64, |old, byte| old << 7 | u64::from(byte & 0x7f));
        let mut rest = self.apply(old, value);
        for byte in &mut bytes[..=last] {
            (*byte, rest) = (*byte & 0x80 | rest as u8 & 0x7f, rest >> 7);
        }
        Some(())
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    fn written(field: Field, instruction: u64, value: i64) -> u64 {
        let mut bytes = instruction.to_le_bytes();
        field.write(&mut bytes, 0, value as u64).unwrap();
        u64::from_le_bytes(bytes)
    }

    #[test]
    fn fields_give_an_assembler_s_words() {
        assert_eq!(written(JUMP, 0xef, -4), 0xffdf_f0ef);
        assert_eq!(written(BRANCH, 0x63, -4), 0xfe00_0ee3);
        assert_eq!(written(SHORT_JUMP, 0xa001, -4), 0xbff5);
        assert_eq!(written(SHORT_BRANCH, 0xc101, -4), 0xdd75);
        assert_eq!(written(call(8), 0x0000_80e7_0000_0097, 0x1800), 0x8000_80e7_0000_2097);
    }

    #[test]
    fn terms_leave_a_difference_and_the_bits_around_it() {
        let difference = |field: fn(Term) -> Field, old| {
            written(field(Term::Subtract), written(field(Term::Set), old, 0x8000_1000 + 200), 0x8000_1000)
        };
        assert_eq!(difference(|it| term(6, it), 0xff40), 0xff40 + 200 % 64);
        assert_eq!(difference(leb_term, 0xff00_8080), 0xff00_81c8);
    }
}
