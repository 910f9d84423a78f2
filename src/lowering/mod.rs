//! From inputs to a finished file.

pub mod arch;
pub mod archive;
pub mod board;
pub mod dialect;
pub mod driver;
pub mod dump;
pub mod elf;
pub mod files;
pub mod interface;
pub mod journal;
pub mod link;
pub mod macho;
pub mod neutral;
pub mod outcome;
pub mod pe;
pub mod plan;
pub mod request;
pub mod script;
pub mod settings;
pub mod spirv;
pub mod stored;
pub mod timing;
pub mod wasm;
