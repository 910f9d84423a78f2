//! From inputs to a finished file.

pub mod driver;
pub mod elf;
pub mod files;
pub mod plan;
