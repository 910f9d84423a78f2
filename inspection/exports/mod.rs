//! What a finished library offers, what changed since the last one, and whether it can be made again.

pub mod debug_file;
pub mod identity;
pub mod image;
pub mod list;
pub mod wasm;
