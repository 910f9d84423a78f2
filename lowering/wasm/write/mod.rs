//! Writes the module, and its map.

mod contents;
pub mod file;
pub mod map;
mod metadata;
