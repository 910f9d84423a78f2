//! Applies relocations, and lists the base relocations that the loader applies.
//!
//! A new relocation type is one more `Row` in its machine's table, in `../machine.rs`. Only if no `Base` or `Shape`
//! there describes it does `apply.rs` need an arm too. Nothing is scanned or decided beforehand, as it is in ELF: a
//! COFF compiler asks for an import's indirection by name (`__imp_`), so no relocation type makes the linker add
//! anything.

pub mod apply;
pub mod base;
pub mod constants;
