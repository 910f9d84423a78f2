//! Unwind data.

pub mod cfi;
pub mod compact;
pub mod decoded;
mod flow;
pub mod header;
pub mod records;
pub mod rules;
pub mod windows;
