//! From inputs to a finished file.

pub mod arch;
pub mod archive;
pub mod backend;
pub mod constant_time;
pub mod driver;
pub mod elf;
pub mod libc;
pub mod link;
pub mod macho;
pub mod neutral;
pub mod pe;
pub mod plan;
pub mod regions;
pub mod runtime;
pub mod spirv;
pub mod universal;
pub mod wasm;
