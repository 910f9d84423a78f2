//! Relocations, from what they need to the bytes that they become.
//!
//! A new type is decoded into a `Kind` in `read/relocations.rs`, is given a `Route` in `decide.rs`, and has its field
//! filled in `apply.rs`. `scan.rs` sees only routes. For neutral objects to use it, add it to `emit/relocations.rs`.

pub mod apply;
pub mod decide;
pub mod scan;
