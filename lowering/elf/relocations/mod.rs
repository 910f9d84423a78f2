//! Relocations. Each type is a `Row`: an operand, less a base, stored in a field.
//!
//! **A new relocation type** is a line in the function `row` of its processor's file: `x86_64.rs`, `aarch64.rs` or
//! `riscv.rs`. `../machine.rs` lists the operands and bases to choose from, and `model/field` the fields. Nothing else
//! changes, unless it needs a new kind of operand, which `decide.rs` then has to answer.
//!
//! One function, `Rules::decide`, says what becomes of a relocation. The scan asks it which GOT and PLT entries to
//! make, and `write/apply.rs` asks it what to store, so the two cannot disagree.

pub mod aarch64;
pub mod decide;
pub mod needs;
pub mod refusal;
pub mod riscv;
pub mod scan;
pub mod x86_64;

use super::machine::Machine;
use object::elf;

use super::read::symbol::Symbol;
use crate::model::target::Arch;

/// Builds a `&'static Row` from an operand, the name of a `Base`, and a field.
macro_rules! row_of {
    ($operand:expr, $base:ident, $field:expr) => {
        const { &Row::new($operand, Base::$base, $field) }
    };
}
use row_of;

/// Where a paired relocation's label lies in its atom, and what is left of its addend.
pub fn label(symbol: &Symbol, addend: i64) -> (u64, i64) {
    if symbol.kind() == elf::STT_SECTION {
        (symbol.value.wrapping_add_signed(addend), 0)
    } else {
        (symbol.value, addend)
    }
}

pub fn machine(arch: Arch) -> Option<&'static Machine> {
    let all = [&x86_64::MACHINE, &aarch64::MACHINE, &riscv::MACHINE64, &riscv::MACHINE32];
    all.into_iter().find(|machine| machine.arch == arch)
}
