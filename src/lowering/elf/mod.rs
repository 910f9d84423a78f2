//! ELF.

pub mod emit;
pub mod options;
