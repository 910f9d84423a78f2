//! Relocations. Each type is a row: an operand, less a base, stored in a field.
//!
//! One function, `Rules::decide`, says what becomes of a relocation. The scan asks it which slots to make and the write
//! asks it what to store, so the two cannot disagree.

pub mod apply;
pub mod decide;
pub mod refusal;
pub mod scan;
pub mod x86_64;

use crate::model::field::{Field, Rewrite};
use crate::tls::policy::Model;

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
}

/// What the operand is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    Place,
    Got,
}

/// What a relaxation is to achieve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Reach the symbol without its slot.
    Direct,
    Tls(Model),
}

/// New code, and the relocation that it takes.
#[derive(Clone, Copy, Debug)]
pub struct Relaxed {
    pub rewrite: Rewrite,
    pub row: &'static Row,
    pub addend: i64,
}

impl Row {
    pub const NOTHING: Self = Self::new(Operand::Nothing, Base::Zero, Field::NONE);

    pub const fn new(operand: Operand, base: Base, field: Field) -> Self {
        Self { operand, base, field }
    }
}
