//! Synthetic globals and functions: those that the linker makes, and no input holds.
//!
//! They lie above the layout, since each takes the last index of its space, and so moves nothing.

pub mod globals;
pub mod startup;
