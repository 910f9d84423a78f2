//! DWARF's codes for the model's words, for writing them and for reading them back.

use gimli::constants::{self as dw, DwAte, DwCc, DwOp};

use crate::model::object::encoding::Encoding;
use crate::model::object::operation::Operation;
use crate::model::object::types::Convention;

/// The operations that are one byte.
pub static PLAIN_OPERATIONS: [(Operation, DwOp); 24] = [
    (Operation::Add, dw::DW_OP_plus),
    (Operation::Subtract, dw::DW_OP_minus),
    (Operation::And, dw::DW_OP_and),
    (Operation::Multiply, dw::DW_OP_mul),
    (Operation::Divide, dw::DW_OP_div),
    (Operation::Remainder, dw::DW_OP_mod),
    (Operation::Negate, dw::DW_OP_neg),
    (Operation::Absolute, dw::DW_OP_abs),
    (Operation::Or, dw::DW_OP_or),
    (Operation::Xor, dw::DW_OP_xor),
    (Operation::Not, dw::DW_OP_not),
    (Operation::ShiftLeft, dw::DW_OP_shl),
    (Operation::ShiftRight, dw::DW_OP_shr),
    (Operation::ShiftRightSigned, dw::DW_OP_shra),
    (Operation::Equal, dw::DW_OP_eq),
    (Operation::NotEqual, dw::DW_OP_ne),
    (Operation::Less, dw::DW_OP_lt),
    (Operation::LessOrEqual, dw::DW_OP_le),
    (Operation::Greater, dw::DW_OP_gt),
    (Operation::GreaterOrEqual, dw::DW_OP_ge),
    (Operation::Drop, dw::DW_OP_drop),
    (Operation::Swap, dw::DW_OP_swap),
    (Operation::Rotate, dw::DW_OP_rot),
    (Operation::Cfa, dw::DW_OP_call_frame_cfa),
];

pub fn encoding_code(encoding: Encoding) -> DwAte {
    match encoding {
        Encoding::Signed => dw::DW_ATE_signed,
        Encoding::Unsigned => dw::DW_ATE_unsigned,
        Encoding::Float => dw::DW_ATE_float,
        Encoding::Complex => dw::DW_ATE_complex_float,
        Encoding::Boolean => dw::DW_ATE_boolean,
        Encoding::SignedChar => dw::DW_ATE_signed_char,
        Encoding::UnsignedChar => dw::DW_ATE_unsigned_char,
        Encoding::Unicode => dw::DW_ATE_UTF,
        Encoding::Decimal => dw::DW_ATE_decimal_float,
    }
}

pub fn encoding_of(code: DwAte) -> Option<Encoding> {
    use Encoding::*;
    let all = [Signed, Unsigned, Float, Complex, Boolean, SignedChar, UnsignedChar, Unicode, Decimal];
    all.into_iter().find(|&encoding| encoding_code(encoding) == code)
}

/// The codes for x86-64's two conventions are LLVM's.
pub fn convention_code(convention: Convention) -> DwCc {
    match convention {
        Convention::Windows => DwCc(0xc1),
        Convention::SystemV => DwCc(0xc2),
        Convention::Private => dw::DW_CC_nocall,
    }
}

/// `None` is the target's own convention. Any that the model has no word for is private.
pub fn convention_of(code: DwCc) -> Option<Convention> {
    let named = [Convention::Windows, Convention::SystemV].into_iter().find(|&it| convention_code(it) == code);
    named.or((code != dw::DW_CC_normal && code != dw::DW_CC_program).then_some(Convention::Private))
}
