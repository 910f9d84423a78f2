//! Reads a finished library's exports, its identity and its debug information.

pub mod debug_file;
pub mod debug_map;
pub mod identity;
pub mod image;
pub mod list;
mod pdb;
pub mod public;
mod timing;
pub mod wasm;
