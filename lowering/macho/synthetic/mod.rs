//! Synthetic sections: those that the linker makes, and no input holds.

pub mod atoms;
pub mod got;
pub mod objc;
pub mod stubs;
