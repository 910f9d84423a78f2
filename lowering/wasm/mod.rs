//! WebAssembly modules, from the relocatable objects of the WebAssembly tool conventions.
//!
//! `machine.rs` explains how a module names things, and `read/relocation_types.rs` how a link renumbers them.

mod audit;
pub mod driver;
mod emit;
mod encode;
mod layout;
pub mod machine;
pub mod read;
mod relocations;
mod settings;
mod symbols;
mod synthetic;
mod write;
