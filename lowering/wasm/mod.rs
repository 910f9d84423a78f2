//! WebAssembly modules, from the relocatable objects of the WebAssembly tool conventions.
//!
//! Only data has addresses here. Functions, tables, globals and tags are numbered, each kind on its own and imports
//! first, and a function pointer is a slot in a table. Objects pad every such number to five bytes, so a link copies
//! code and patches it in place, and never decodes an instruction.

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
