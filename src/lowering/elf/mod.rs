//! ELF.

pub mod options;
