//! Mach-O, for macOS.

mod checks;
pub mod driver;
mod emit;
mod encode;
mod layout;
mod machine;
pub mod read;
mod relocations;
mod settings;
mod symbols;
mod synthetic;
mod write;
