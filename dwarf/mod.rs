//! Debug information: records in, bytes and fix-ups out.
//!
//! - From a neutral object: `unit` writes its entries, `line` its line programs and `frame` its unwind data.
//!   `exceptions` turns its call sites into tables.
//! - For a link: `tombstone` marks dropped code, `offsets` finds what Mach-O does not relocate, and `scatter` parts
//!   its functions. `compress`, `aranges`, `names` and `gdb_index` finish the sections, and `locate` gives an error its
//!   source line.
//! - From a finished file: `rows` reads lines back, and `prototypes` the types of exports.

pub mod aranges;
pub mod codes;
pub mod compress;
pub mod exceptions;
pub mod frame;
pub mod gdb_index;
mod line;
pub mod locate;
pub mod names;
pub mod offsets;
pub mod output;
pub mod paths;
pub mod prototypes;
pub mod read;
pub mod rows;
pub mod scatter;
pub mod tombstone;
pub mod unit;
mod unit_names;
