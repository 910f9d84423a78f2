//! Exports: directives in, each format's tables out.
//!
//! `directive` merges what a link is asked to export, and `version_script` and `def` read the files that ask. `elf`,
//! `macho` and `pe` write the tables that a loader searches. `c` states a finished library's exports as a C header.

pub mod c;
pub mod def;
pub mod directive;
pub mod elf;
pub mod glob;
pub mod macho;
mod patterns;
pub mod pe;
pub mod version_script;
