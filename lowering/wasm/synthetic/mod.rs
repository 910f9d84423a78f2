//! Synthetic globals and functions: those that the linker makes, and no input holds.
//!
//! They can be added after the layout, since each takes the last index of its space, and so moves nothing.

pub mod globals;
pub mod startup;
