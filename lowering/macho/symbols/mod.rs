//! Decides which files are in the link, what each name stands for, and which atoms are live.

pub mod binding;
pub mod constant_time;
pub mod definitions;
pub mod gc;
mod imports;
pub mod libraries;
pub mod linker_defined;
mod members;
pub mod program;
pub mod requests;
pub mod resolve;
pub mod runtime;
pub mod sites;
