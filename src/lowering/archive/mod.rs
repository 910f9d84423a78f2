//! Archives of objects.

pub mod write;
