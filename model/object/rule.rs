//! Frames, as rules that say where the caller's registers are. They state what a prologue's steps cannot.

use std::fmt::{self, Display};
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::register::{Machine, Register};
use crate::model::error::Error;
use crate::model::target::Arch;
use crate::model::words::{as_text, is_default};

/// What a [`Rule`] is about, or counts from. A [`Register`] converts into one.
///
/// It prints and parses as a register's name, `sp`, `return_address`, or `dwarf_` and a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Column {
    /// An ordinary register.
    Register(Register),
    /// The stack pointer. Unless a rule says otherwise, the caller's is the CFA.
    StackPointer,
    /// The return address. On AArch64 and RISC-V this is the link register.
    ReturnAddress,
    /// Any other register, by its number in the architecture's DWARF: the flags, say, or SVE's `vg`.
    Dwarf(u8),
}

impl Column {
    pub(crate) fn number(self, machine: &Machine) -> u8 {
        match self {
            Self::Register(register) => register.dwarf(),
            Self::StackPointer => machine.stack_pointer,
            Self::ReturnAddress => machine.return_address,
            Self::Dwarf(number) => number,
        }
    }

    pub(crate) fn from_dwarf(arch: Arch, number: u8) -> Self {
        let machine = Machine::of(arch);
        match Register::from_dwarf(arch, number.into()) {
            Some(register) => Self::Register(register),
            None if number == machine.stack_pointer => Self::StackPointer,
            None if number == machine.return_address => Self::ReturnAddress,
            None => Self::Dwarf(number),
        }
    }

    /// The same column, as a `Register` if it is one.
    pub(crate) fn canonical(self, arch: Arch) -> Self {
        if let Self::Register(_) = self { self } else { Self::from_dwarf(arch, self.number(Machine::of(arch))) }
    }
}

impl From<Register> for Column {
    fn from(register: Register) -> Self {
        Self::Register(register)
    }
}

impl Display for Column {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Register(register) => Display::fmt(register, f),
            Self::StackPointer => f.write_str("sp"),
            Self::ReturnAddress => f.write_str("return_address"),
            Self::Dwarf(number) => write!(f, "dwarf_{number}"),
        }
    }
}

impl FromStr for Column {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        match (name, name.strip_prefix("dwarf_").and_then(|number| number.parse().ok())) {
            ("sp", _) => Ok(Self::StackPointer),
            ("return_address", _) => Ok(Self::ReturnAddress),
            (_, Some(number)) => Ok(Self::Dwarf(number)),
            (_, None) => name.parse().map(Self::Register),
        }
    }
}

as_text!(Column, "description": "A register's name, `sp`, `return_address`, or `dwarf_` and a register's number in DWARF.");

/// One change to how a function's caller is found, for [`Frame::rules`](crate::Frame::rules).
///
/// A rule holds until a later one replaces it. A function starts as a call leaves it: the *CFA* is where the stack
/// pointer stood before the call, and no register is saved. An *expression* is DWARF's, as bytes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Rule(pub(crate) Change);

impl Rule {
    /// The CFA lies `offset` bytes above what `register` holds.
    pub fn cfa(register: impl Into<Column>, offset: i32) -> Self {
        Self(Change::Cfa { register: register.into(), offset })
    }

    /// The CFA is what `expression` computes, as in a frame that has realigned the stack.
    pub fn cfa_expression(expression: impl Into<Vec<u8>>) -> Self {
        Self(Change::CfaExpression { expression: expression.into() })
    }

    /// The caller's `register` is in memory, at `cfa_offset` from the CFA.
    pub fn saved(register: impl Into<Column>, cfa_offset: i32) -> Self {
        Self(Change::Saved { register: register.into(), cfa_offset })
    }

    /// The caller's `register` is in memory, at the address that `expression` computes from the CFA.
    pub fn saved_at(register: impl Into<Column>, expression: impl Into<Vec<u8>>) -> Self {
        Self(Change::SavedAt { register: register.into(), expression: expression.into() })
    }

    /// The caller's `register` is in the register `holder`.
    pub fn in_register(register: impl Into<Column>, holder: impl Into<Column>) -> Self {
        Self(Change::InRegister { register: register.into(), holder: holder.into() })
    }

    /// The caller's `register` is the address at `cfa_offset` from the CFA.
    pub fn address(register: impl Into<Column>, cfa_offset: i32) -> Self {
        Self(Change::Address { register: register.into(), cfa_offset })
    }

    /// The caller's `register` is what `expression` computes from the CFA.
    pub fn computed(register: impl Into<Column>, expression: impl Into<Vec<u8>>) -> Self {
        Self(Change::Computed { register: register.into(), expression: expression.into() })
    }

    /// The caller's `register` is where it was at the function's entry.
    pub fn restored(register: impl Into<Column>) -> Self {
        Self(Change::Restored { register: register.into() })
    }

    /// The caller's `register` is lost. Of [`Column::ReturnAddress`], this marks the outermost frame of a stack.
    pub fn undefined(register: impl Into<Column>) -> Self {
        Self(Change::Undefined { register: register.into() })
    }

    /// AArch64: the return address is signed with key A.
    pub fn sign_return() -> Self {
        Self(Change::SignReturn { key_b: false })
    }

    /// AArch64: the return address is signed with key B.
    pub fn sign_return_with_key_b() -> Self {
        Self(Change::SignReturn { key_b: true })
    }

    /// AArch64: the return address is no longer signed.
    pub fn authenticate_return() -> Self {
        Self(Change::AuthenticateReturn {})
    }

    /// So many bytes of arguments are pushed for a call. The unwinder drops them before it enters a landing pad.
    pub fn pushed_arguments(bytes: u32) -> Self {
        Self(Change::PushedArguments { bytes })
    }

    /// Puts a copy of the rules that hold aside, as before an epilogue that more code follows.
    pub fn remember() -> Self {
        Self(Change::Remember {})
    }

    /// Takes back the rules that were last put aside.
    pub fn recall() -> Self {
        Self(Change::Recall {})
    }
}

/// A change to how the caller is found. An expression is DWARF's, with two hexadecimal digits for each byte.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Change {
    /// The CFA lies `offset` bytes above what `register` holds.
    Cfa { register: Column, offset: i32 },
    /// The CFA is what `expression` computes.
    CfaExpression {
        #[serde(with = "hex")]
        #[cfg_attr(test, schemars(with = "String"))]
        expression: Vec<u8>,
    },
    /// The caller's `register` is in memory, at `cfa_offset` from the CFA.
    Saved { register: Column, cfa_offset: i32 },
    /// The caller's `register` is in memory, at the address that `expression` computes from the CFA.
    SavedAt {
        register: Column,
        #[serde(with = "hex")]
        #[cfg_attr(test, schemars(with = "String"))]
        expression: Vec<u8>,
    },
    /// The caller's `register` is in the register `holder`.
    InRegister { register: Column, holder: Column },
    /// The caller's `register` is the address at `cfa_offset` from the CFA.
    Address { register: Column, cfa_offset: i32 },
    /// The caller's `register` is what `expression` computes from the CFA.
    Computed {
        register: Column,
        #[serde(with = "hex")]
        #[cfg_attr(test, schemars(with = "String"))]
        expression: Vec<u8>,
    },
    /// The caller's `register` is where it was at the function's entry.
    Restored { register: Column },
    /// The caller's `register` is lost. Of `return_address`, this marks the outermost frame.
    Undefined { register: Column },
    /// AArch64: the return address is signed, with key A unless `key_b` is set.
    SignReturn {
        #[serde(default, skip_serializing_if = "is_default")]
        key_b: bool,
    },
    /// AArch64: the return address is no longer signed.
    AuthenticateReturn {},
    /// So many bytes of arguments are pushed for a call. The unwinder drops them before it enters a landing pad.
    PushedArguments { bytes: u32 },
    /// Puts a copy of the rules that hold aside.
    Remember {},
    /// Takes back the rules that were last put aside.
    Recall {},
}

impl Change {
    /// The register of the caller's that the rule finds, if it is about one.
    pub fn register(&self) -> Option<Column> {
        match *self {
            Self::Saved { register, .. }
            | Self::SavedAt { register, .. }
            | Self::InRegister { register, .. }
            | Self::Address { register, .. }
            | Self::Computed { register, .. }
            | Self::Restored { register }
            | Self::Undefined { register } => Some(register),
            _ => None,
        }
    }
}

/// The rules that change at `offset`, before the instruction there runs.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct FrameRow {
    pub offset: u32,
    pub rules: Vec<Change>,
}

/// From `offset` on, the CFA lies so many bytes above what a register holds. With no `rule`, an expression finds it.
#[derive(Clone, Copy)]
pub struct CfaRow {
    pub offset: u32,
    pub rule: Option<(Column, i64)>,
}

/// The parts of a frame that few functions have.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Rare {
    pub rows: Vec<FrameRow>,
    pub is_signal: bool,
}
