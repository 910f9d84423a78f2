//! Debug information: records in, bytes and fix-ups out.

pub mod compress;
