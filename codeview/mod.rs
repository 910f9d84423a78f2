//! CodeView, the debug information that Windows' debuggers read, and the program database that holds it.
//!
//! An object has its types in `.debug$T`, and its symbols and lines in `.debug$S`. None of that reaches the image: the
//! linker merges it into a PDB. The records' names are those of Microsoft's `cvinfo.h`.
//!
//! `neutral` writes those two sections from a neutral object's records, so one merger serves every kind of input.

pub mod annotations;
pub mod fields;
pub mod flags;
pub mod kinds;
pub mod locate;
pub mod neutral;
pub mod pdb;
pub mod read;
pub mod record;
pub mod references;
pub mod registers;
pub mod scalars;
pub mod simple;
