//! Symbol resolution: which files join the link, what each name stands for, and what garbage collection keeps.

pub mod comdat;
pub mod constant_time;
pub mod definitions;
pub mod entry;
pub mod exports;
pub mod gc;
pub mod linker_defined;
pub mod neutral_imports;
pub mod program;
pub mod requests;
pub mod resolve;
pub mod runtime;
pub mod sites;
pub mod undecorated;
