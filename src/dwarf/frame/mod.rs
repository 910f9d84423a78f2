//! Unwind data.

pub mod cfi;
pub mod epilogue;
pub mod header;
pub mod records;
