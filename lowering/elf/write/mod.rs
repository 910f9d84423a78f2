//! Writes the `Image`, and applies the relocations as it does so.

mod apply;
mod contents;
pub mod debug_file;
mod eh_frame;
mod emitted_relocations;
pub mod file;
pub mod flat;
pub mod interface;
pub mod map;
mod riscv_differences;
mod streams;
mod symtab;
mod synthetic;
mod thunks;
