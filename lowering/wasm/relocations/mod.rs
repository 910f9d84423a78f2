//! What relocations need of the link.
//!
//! A new type is a row of `read/relocation_types.rs`. If its operand is new too, `scan.rs` says what that needs, and
//! `write/contents.rs` computes its value. For neutral objects to use it, add it to `emit/mod.rs`.

pub mod scan;
