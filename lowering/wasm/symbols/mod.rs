//! Decides which files are in the link, what each symbol stands for, and which atoms are live.

pub mod binding;
mod definitions;
pub mod exports;
pub mod features;
pub mod gc;
pub mod linker_defined;
pub mod program;
pub mod resolve;
pub mod sites;
