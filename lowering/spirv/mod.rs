//! SPIR-V.
//!
//! A link joins its modules' items under one numbering, makes one id of each set that means the same, and writes what
//! the entry points and the exports reach.

mod bridge;
mod cells;
mod collect;
pub mod driver;
mod entry_points;
mod exports;
pub mod grammar;
mod merge;
mod module;
mod preamble;
mod read;
mod resolve;
#[cfg(test)]
mod tests;
mod workgroup;
mod write;
