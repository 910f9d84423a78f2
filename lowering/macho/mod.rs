//! Mach-O, for macOS.
//!
//! For a reader who knows ELF: dyld is the dynamic loader, a *stub* is a PLT entry, a *fix-up* is a dynamic relocation
//! (a *rebase* is a relative one, and a *bind* a symbolic one), a *branch island* is a thunk, and *dead stripping* is
//! garbage collection. Each import names the library that holds it, by that library's *ordinal* among those loaded.

mod audit;
mod checks;
pub mod driver;
pub mod emit;
mod encode;
mod layout;
pub mod machine;
pub mod read;
mod relocations;
mod settings;
mod symbols;
mod synthetic;
mod write;
