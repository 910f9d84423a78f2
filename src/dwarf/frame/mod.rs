//! Unwind data.

pub mod cfi;
pub mod compact;
pub mod epilogue;
pub mod header;
pub mod records;
pub mod windows;
