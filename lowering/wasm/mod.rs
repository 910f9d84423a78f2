//! WebAssembly modules, from the relocatable objects of the WebAssembly tool conventions.
//!
//! Only data has addresses here. Functions, tables, globals and tags are numbered, each kind on its own and imports
//! first, and a function pointer is a slot in a table. Objects pad every such number to five bytes, so a link copies
//! code and patches it in place, and never decodes an instruction.

mod binding;
mod collect;
mod definitions;
pub mod driver;
mod emit;
mod encode;
mod exports;
mod features;
mod globals;
mod image;
mod joined;
mod listings;
mod memory;
mod metadata;
mod numbering;
mod object;
mod program;
pub mod read;
mod relocations;
mod report;
mod resolve;
mod scan;
mod settings;
mod startup;
mod stubs;
mod supplied;
mod write;
