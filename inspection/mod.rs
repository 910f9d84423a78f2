//! Reads finished files of any format, from any linker.

pub mod dump;
mod errors;
pub mod exports;
pub mod header;
pub mod json;
pub mod lift;
mod stored;
pub mod subject;
