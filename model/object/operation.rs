//! The operations from which a debugger computes a value or an address.

use serde::{Deserialize, Serialize};

use super::encoding::Encoding;
use super::register::Register;

/// A step of a computation on a stack, whose result is the value on top at the end.
///
/// Values are integers of an address's size, unless an operation gives them a type. An operation on two values takes
/// the right-hand one from the top, and needs both to have one type.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Operation {
    /// Pushes a number.
    Constant(i64),
    /// Pushes what a register holds.
    Register(Register),
    /// Pushes the stack pointer.
    StackPointer,
    /// Pushes where the stack pointer stood before the call. The function needs a frame.
    Cfa,
    /// Pushes the function's frame base.
    FrameBase,
    /// Pushes what a wasm local holds.
    Local(u32),
    /// Pushes a value of wasm's operand stack, by its index from the bottom.
    Operand(u32),
    /// Pushes the address of a symbol of this object, a thread-local's in the current thread. Of a wasm global, it
    /// pushes the value.
    Symbol(String),
    /// Pushes what a register held as the function was entered.
    EntryValue(Register),
    /// Pushes the argument of this number, which the caller states though it does not pass it.
    OmittedArgument(u32),
    /// Replaces an address with the unsigned integer of this many bytes that lies there.
    Load(u8),
    /// Adds.
    Add,
    /// Subtracts.
    Subtract,
    /// Multiplies.
    Multiply,
    /// Divides, with a sign unless the type has none.
    Divide,
    /// Gives the remainder, with no sign unless the type has one.
    Remainder,
    /// Negates.
    Negate,
    /// Gives the absolute value.
    Absolute,
    /// Gives the bits that both have.
    And,
    /// Gives the bits that either has.
    Or,
    /// Gives the bits that only one has.
    Xor,
    /// Inverts every bit.
    Not,
    /// Shifts left.
    ShiftLeft,
    /// Shifts right, filling with zeros.
    ShiftRight,
    /// Shifts right, filling with the sign.
    ShiftRightSigned,
    /// Gives 1 if they are equal, or else 0.
    Equal,
    /// Gives 1 if they differ.
    NotEqual,
    /// Gives 1 if the left is less. Comparisons have a sign, unless the type has none.
    Less,
    /// Gives 1 if the left is less or equal.
    LessOrEqual,
    /// Gives 1 if the left is greater.
    Greater,
    /// Gives 1 if the left is greater or equal.
    GreaterOrEqual,
    /// Pushes a copy of the value that has this many above it.
    Pick(u8),
    /// Removes the top.
    Drop,
    /// Exchanges the top two.
    Swap,
    /// Moves the top under the next two.
    Rotate,
    /// Converts the top to a number of this encoding and size.
    Convert(Encoding, u8),
    /// Takes the top's bits for a number of this encoding and size.
    Reinterpret(Encoding, u8),
    /// Converts the top back to an integer of an address's size.
    ConvertToWord,
    /// Takes the top's bits for an integer of an address's size.
    ReinterpretAsWord,
    /// Pushes what a register holds, as a number of this encoding and size.
    TypedRegister(Register, Encoding, u8),
    /// Replaces an address with the number of this encoding and size that lies there.
    TypedLoad(Encoding, u8),
    /// Pushes the number of this encoding that has these bytes.
    TypedConstant(
        Encoding,
        #[serde(with = "hex")]
        #[cfg_attr(test, schemars(with = "String"))]
        Vec<u8>,
    ),
    /// Operations in DWARF's encoding, for what no other says. They may hold no address, and refer to no entry.
    Dwarf(
        #[serde(with = "hex")]
        #[cfg_attr(test, schemars(with = "String"))]
        Vec<u8>,
    ),
}

impl Operation {
    /// How many values it needs on the stack, and how many it leaves in their place. That is not known of `Dwarf`.
    pub(crate) fn effect(&self) -> Option<(usize, usize)> {
        use Operation::*;
        Some(match self {
            Constant(_) | Register(_) | StackPointer | Cfa | FrameBase | Local(_) | Operand(_) | Symbol(_) => (0, 1),
            EntryValue(_) | OmittedArgument(_) | TypedRegister(..) | TypedConstant(..) => (0, 1),
            Load(_) | TypedLoad(..) | Negate | Absolute | Not => (1, 1),
            Convert(..) | Reinterpret(..) | ConvertToWord | ReinterpretAsWord => (1, 1),
            Add | Subtract | Multiply | Divide | Remainder | And | Or | Xor => (2, 1),
            ShiftLeft | ShiftRight | ShiftRightSigned => (2, 1),
            Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual => (2, 1),
            Pick(above) => (usize::from(*above) + 1, usize::from(*above) + 2),
            Drop => (1, 0),
            Swap => (2, 2),
            Rotate => (3, 3),
            Dwarf(_) => return None,
        })
    }
}
