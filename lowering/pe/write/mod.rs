//! Writes the image, and the map that describes it.

pub mod contents;
pub mod file;
pub mod fill_tables;
pub mod headers;
pub mod map;
pub mod symtab;
