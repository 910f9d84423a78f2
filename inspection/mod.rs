//! Reads finished files of any format, from any linker.

pub mod dump;
pub mod exports;
pub mod json;
mod stored;
pub mod subject;
