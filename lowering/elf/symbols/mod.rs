//! From files to a `Program`: which files are in the link, what each name means, what is exported, and what stays.

pub mod alignment;
pub mod binding;
mod commons;
pub mod constant_time;
pub mod definitions;
mod directives;
pub mod exports;
mod extract;
pub mod gc;
pub mod imports;
pub mod libraries;
pub mod linker_defined;
pub mod program;
pub mod records;
pub mod resolve;
pub mod runtime;
pub mod sites;
pub mod split_stack;
