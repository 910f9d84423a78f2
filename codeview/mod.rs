//! CodeView, the debug information that Windows' debuggers read, and the program database that holds it.
//!
//! An object has its types in `.debug$T`, and its symbols and lines in `.debug$S`. None of that reaches the image: the
//! linker merges it into a PDB. The records' names are those of Microsoft's `cvinfo.h`.

pub mod kinds;
pub mod pdb;
pub mod record;
pub mod references;
