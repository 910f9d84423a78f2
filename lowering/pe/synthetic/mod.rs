//! Synthetic sections: those that the linker makes itself. The import table is made in `imports.rs`.

pub mod builder;
pub mod delay_imports;
pub mod exits;
pub mod guard;
pub mod hooks;
pub mod imports;
pub mod manifest;
pub mod pseudo_relocations;
pub mod reserved_tables;
pub mod resources;
pub mod tls;
