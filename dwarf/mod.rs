//! Debug information: records in, bytes and fix-ups out.

pub mod compress;
pub mod frame;
pub mod gdb_index;
mod line;
pub mod locate;
pub mod offsets;
pub mod output;
mod paths;
pub mod prototypes;
pub mod read;
pub mod rows;
pub mod tombstone;
pub mod unit;
mod unit_names;
