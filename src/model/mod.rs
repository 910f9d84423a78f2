//! What every other layer speaks.

pub mod error;
pub mod export;
pub mod names;
pub mod target;
