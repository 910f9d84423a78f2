//! SPIR-V.
//!
//! A link joins its modules' items under one numbering, merges the ids that mean the same, and writes what the entry
//! points and the exports reach.

mod bridge;
pub mod constant_time;
pub mod driver;
mod entry_points;
mod exports;
pub mod gc;
pub mod grammar;
mod merge;
mod module;
mod preamble;
mod read;
mod resolve;
mod settings;
#[cfg(test)]
mod tests;
mod workgroup;
mod write;
