//! Unwind data.

pub mod cfi;
pub mod epilogue;
