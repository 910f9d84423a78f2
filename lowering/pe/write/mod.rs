//! Writes the image, and the map that describes it.

pub mod contents;
pub mod file;
pub mod headers;
pub mod map;
pub mod symtab;
pub mod tables;
