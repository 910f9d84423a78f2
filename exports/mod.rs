//! Exports: directives in, each format's tables out.

pub mod c;
pub mod def;
pub mod directive;
pub mod elf;
pub mod glob;
pub mod macho;
mod patterns;
pub mod pe;
pub mod version_script;
