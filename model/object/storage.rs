//! Where a variable's value is: in one place, in pieces, or nowhere but computable.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::operation::Operation;
use super::register::Register;
use crate::model::words::is_default;

/// The most bytes that a variable may have if it is a `Location::Constant`.
pub const MAX_CONSTANT: u64 = 64;

/// Where a variable's value is, if that is one place. [`Storage`] says the rest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Location {
    /// In a register.
    Register(Register),
    /// In memory, at an offset from where the stack pointer stood before the call. The function needs a frame.
    Cfa(i32),
    /// In memory, at an offset from the stack pointer.
    Stack(i32),
    /// In memory, at an offset from the address in a register.
    Memory {
        /// What holds the address.
        register: Register,
        /// What to add to it.
        offset: i32,
    },
    /// In a wasm local, by its index. The parameters are the first.
    Local(u32),
    /// In memory, at an offset from the address in a wasm local.
    LocalMemory {
        /// What holds the address.
        local: u32,
        /// What to add to it.
        offset: u32,
    },
    /// Nowhere, but known to be this.
    Constant(i64),
    /// In memory, at an offset from the function's [frame base](crate::Definition::frame_base).
    Frame(i32),
    /// On wasm's operand stack, by its index from the bottom.
    Operand(u32),
    /// Nowhere, but equal to what a register held as the function was entered. A debugger learns that from the
    /// caller's [`DebugCall`](crate::DebugCall).
    EntryValue(Register),
}

/// Where a variable's value is, or how a debugger can compute it. A [`Location`] converts.
///
/// ```
/// use downhaul::{Location, Operation, Register, Storage};
///
/// let halves = Storage::pieces([(0..8, Location::Register(Register::RBX)), (8..16, Location::Cfa(-24))]);
/// let next = Storage::computed([Operation::Register(Register::RBX), Operation::Constant(1), Operation::Add]);
/// ```
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(transparent)]
#[must_use]
pub struct Storage(pub(crate) Held);

/// Where a variable's value is.
// `Location` must stay `Copy`, so its variants are repeated here beside those that own something.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Location"))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub enum Held {
    /// In a register.
    Register(Register),
    /// In memory, at an offset from where the stack pointer stood before the call. The function needs a frame.
    Cfa(i32),
    /// In memory, at an offset from the stack pointer.
    Stack(i32),
    /// In memory, at an offset from the address in a register.
    Memory { register: Register, offset: i32 },
    /// In a wasm local, by its index. The parameters are the first.
    Local(u32),
    /// In memory, at an offset from the address in a wasm local.
    LocalMemory { local: u32, offset: u32 },
    /// Nowhere, but known to be this.
    Constant(i64),
    /// In memory, at an offset from the function's `frame_base`.
    Frame(i32),
    /// On wasm's operand stack, by its index from the bottom.
    Operand(u32),
    /// Nowhere, but equal to what a register held as the function was entered.
    EntryValue(Register),
    /// In a variable, a thread-local or a wasm global of this object.
    Symbol {
        name: Box<str>,
        #[serde(default, skip_serializing_if = "is_default")]
        offset: u32,
    },
    /// In several places, in rising order of offset. What no piece covers is optimized out.
    Pieces(Box<[Piece]>),
    /// Nowhere, but equal to what these operations leave on top of their stack.
    Computed(Box<[Operation]>),
    /// In memory, at the address that these operations leave on top of their stack.
    Addressed(Box<[Operation]>),
    /// Nowhere, but known to be these bytes, each as two hexadecimal digits.
    Bytes(
        #[serde(with = "hex")]
        #[cfg_attr(test, schemars(with = "String"))]
        Vec<u8>,
    ),
    /// A pointer that exists nowhere, but would point into the function's variable that has this `id`.
    PointerTo {
        variable: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        offset: i32,
    },
    /// A whole location description in DWARF's encoding, each byte as two hexadecimal digits.
    Dwarf(
        #[serde(with = "hex")]
        #[cfg_attr(test, schemars(with = "String"))]
        Vec<u8>,
    ),
}

/// Some bits of a variable, and where they are.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Piece {
    /// How many of the variable's bits lie below the piece.
    #[serde(default, skip_serializing_if = "is_default")]
    pub bit_offset: u64,
    pub bits: u64,
    pub location: Held,
}

impl Storage {
    /// In a symbol of this object, `offset` bytes on: a static, a thread-local or a wasm global.
    pub fn symbol(name: impl Into<String>, offset: u32) -> Self {
        Self(Held::Symbol { name: name.into().into(), offset })
    }

    /// In several places: ranges of the variable's bytes, in rising order, and where each is. A debugger shows the
    /// other bytes as optimized out.
    pub fn pieces(pieces: impl IntoIterator<Item = (Range<u32>, impl Into<Self>)>) -> Self {
        Self::bit_pieces(
            pieces.into_iter().map(|(bytes, it)| (8 * u64::from(bytes.start)..8 * u64::from(bytes.end), it)),
        )
    }

    /// Like [`pieces`](Self::pieces), for ranges of bits.
    pub fn bit_pieces(pieces: impl IntoIterator<Item = (Range<u64>, impl Into<Self>)>) -> Self {
        let pieces = pieces.into_iter().map(|(bits, storage)| Piece {
            bit_offset: bits.start,
            bits: bits.end.saturating_sub(bits.start),
            location: storage.into().0,
        });
        Self(Held::Pieces(pieces.collect()))
    }

    /// Nowhere, but equal to the result of these operations.
    pub fn computed(operations: impl IntoIterator<Item = Operation>) -> Self {
        Self(Held::Computed(operations.into_iter().collect()))
    }

    /// In memory, at the address that is the result of these operations.
    pub fn addressed(operations: impl IntoIterator<Item = Operation>) -> Self {
        Self(Held::Addressed(operations.into_iter().collect()))
    }

    /// Nowhere, but known to be these bytes.
    pub fn bytes(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Held::Bytes(bytes.into()))
    }

    /// A pointer that exists nowhere, but would point `offset` bytes into the same function's variable that has this
    /// [`id`](crate::Variable::id). gdb follows it; lldb does not.
    pub fn pointer_to(variable: u32, offset: i32) -> Self {
        Self(Held::PointerTo { variable, offset })
    }

    /// A whole location description in DWARF's encoding, for what nothing else says. It may hold no address, and
    /// refer to no entry.
    pub fn dwarf(bytes: impl Into<Vec<u8>>) -> Self {
        Self(Held::Dwarf(bytes.into()))
    }
}

impl From<Location> for Storage {
    fn from(location: Location) -> Self {
        Self(match location {
            Location::Register(register) => Held::Register(register),
            Location::Cfa(offset) => Held::Cfa(offset),
            Location::Stack(offset) => Held::Stack(offset),
            Location::Memory { register, offset } => Held::Memory { register, offset },
            Location::Local(local) => Held::Local(local),
            Location::LocalMemory { local, offset } => Held::LocalMemory { local, offset },
            Location::Constant(value) => Held::Constant(value),
            Location::Frame(offset) => Held::Frame(offset),
            Location::Operand(index) => Held::Operand(index),
            Location::EntryValue(register) => Held::EntryValue(register),
        })
    }
}

impl Held {
    /// The location of each piece, or else this one alone.
    pub fn leaves(&self) -> impl Iterator<Item = &Self> {
        let (whole, pieces) = match self {
            Self::Pieces(pieces) => (None, &pieces[..]),
            whole => (Some(whole), &[][..]),
        };
        whole.into_iter().chain(pieces.iter().map(|piece| &piece.location))
    }
}
