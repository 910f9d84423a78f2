//! Unwind data.

pub mod cfi;
pub mod compact;
pub mod decoded;
pub mod epilogue;
pub mod header;
pub mod records;
pub mod rules;
pub mod windows;
