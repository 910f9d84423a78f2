//! Writes the image: its header, its sections and the tables of `__LINKEDIT`.

mod chained_fixups;
mod code_tables;
mod contents;
pub mod debug_map;
mod dsym;
pub mod dwarf;
mod exports;
pub mod file;
pub mod headers;
mod linkedit;
pub mod map;
mod opcodes;
mod prelinked;
mod scattered_dwarf;
mod signature;
mod symtab;
