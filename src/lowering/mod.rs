//! From inputs to a finished file.

pub mod archive;
pub mod dialect;
pub mod driver;
pub mod elf;
pub mod files;
pub mod neutral;
pub mod outcome;
pub mod plan;
pub mod request;
pub mod script;
pub mod settings;
