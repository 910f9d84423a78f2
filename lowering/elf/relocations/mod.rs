//! Relocations. Each type is a row: an operand, less a base, stored in a field.
//!
//! One function, `Rules::decide`, says what becomes of a relocation. The scan asks it which slots to make and the write
//! asks it what to store, so the two cannot disagree.

pub mod aarch64;
pub mod apply;
pub mod decide;
pub mod refusal;
pub mod riscv;
pub mod scan;
pub mod x86_64;

use object::elf;

use super::symbol::Symbol;
use crate::model::field::{Field, Rewrite};
use crate::tls::policy::Model;

macro_rules! row {
    ($operand:expr, $base:ident, $field:expr) => {
        const { &Row::new($operand, Base::$base, $field) }
    };
}
use row;

#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub operand: Operand,
    pub base: Base,
    pub field: Field,
}

/// What a relocation asks about its symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Nothing,
    Address,
    /// Any address that leads to the function.
    Call,
    /// The address of a slot that holds its address.
    Slot,
    /// The address of the GOT, whatever the symbol.
    Got,
    Size,
    /// What this model starts from: a slot, or for local-exec the distance from the thread pointer.
    Tls(Model),
    /// The distance from the start of its thread-local block.
    BlockOffset,
    /// Its address in this image, as one term of a difference.
    Term,
    /// The symbol is a label, and the operand is that of the relocation there.
    Paired,
}

/// What the operand is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    Place,
    Got,
    /// The start of the 4 KiB that hold the place, the GOT or the operand.
    Page,
    GotPage,
    OwnPage,
    /// For `Operand::Paired`.
    Label,
}

/// What a relaxation is to achieve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Reach the symbol without its slot.
    Direct,
    /// Do without a symbol that nothing defines.
    Absent,
    Tls(Model),
}

/// New code, and the relocation that it takes.
#[derive(Clone, Copy, Debug)]
pub struct Relaxed {
    pub rewrite: Rewrite,
    pub row: &'static Row,
    pub addend: i64,
}

/// Where a paired relocation's label lies in its atom, and what is left of its addend.
fn label(symbol: &Symbol, addend: i64) -> (u64, i64) {
    if symbol.kind() == elf::STT_SECTION {
        (symbol.value.wrapping_add_signed(addend), 0)
    } else {
        (symbol.value, addend)
    }
}

impl Row {
    pub const NOTHING: Self = Self::new(Operand::Nothing, Base::Zero, Field::NONE);

    pub const fn new(operand: Operand, base: Base, field: Field) -> Self {
        Self { operand, base, field }
    }
}
