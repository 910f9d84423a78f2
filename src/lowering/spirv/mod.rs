//! SPIR-V.

pub mod grammar;
