//! Debug information: records in, bytes and fix-ups out.

pub mod compress;
pub mod gdb_index;
pub mod locate;
mod read;
mod unit_names;
