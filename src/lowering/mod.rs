//! From inputs to a finished file.

pub mod archive;
pub mod driver;
pub mod elf;
pub mod files;
pub mod plan;
pub mod script;
