//! Relative references to an absolute symbol, such as the 0 of a weak symbol that is absent.
//!
//! An image that may be loaded anywhere is at no fixed distance from such an address. So an instruction that computes
//! the address is rewritten to load the constant. An instruction that jumps to 0 or reads there is left alone: the
//! program tests a weak symbol for null first, so it never runs.

use crate::lowering::pe::machine::{Base, Row, Shape};
use crate::model::field::aarch64::page;

/// What to do about such a reference in code.
pub enum Cure {
    Rewritten,
    /// The instruction jumps to the address or accesses it, and so never runs if the address is 0.
    Needless,
    /// The instruction cannot hold the constant.
    Impossible,
}

/// Rewrites the instruction whose field lies at `at` in `code`, so that it loads `value`.
pub fn load(row: &Row, code: &mut [u8], at: usize, value: u64) -> Cure {
    let Some((before, field)) = code.split_at_mut_checked(at) else { return Cure::Needless };
    match (row.shape, before, field.first_chunk_mut()) {
        // `lea` becomes a `mov` of the same length, which names its register in other bits.
        (Shape::Word(_), [.., prefix @ (0x48 | 0x4c), opcode @ 0x8d, operands], Some(field))
            if *operands & 0xc7 == 0x05 =>
        {
            let Ok(value) = i32::try_from(value as i64) else { return Cure::Impossible };
            (*prefix, *opcode, *operands) = (0x48 | *prefix >> 2 & 1, 0xc7, 0xc0 | *operands >> 3);
            *field = value.to_le_bytes();
            Cure::Rewritten
        }
        // Nothing tells whether the byte before a 32-bit `lea` is a prefix, which would have to change too.
        (Shape::Word(_), [.., 0x8d, operands], _) if *operands & 0xc7 == 0x05 => Cure::Impossible,
        // `adrp` and `adr` become `movz`.
        (Shape::Bits(..), _, Some(instruction)) => {
            let value = if row.base == Base::Page { page(value) } else { value };
            let Ok(value) = u16::try_from(value) else { return Cure::Impossible };
            let register = u32::from(instruction[0] & 31);
            *instruction = (0xd280_0000 | u32::from(value) << 5 | register).to_le_bytes();
            Cure::Rewritten
        }
        _ => Cure::Needless,
    }
}
