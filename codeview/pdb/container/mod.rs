//! MSF, the multi-stream file that a PDB is stored in.
//!
//! The file is an array of pages. The first holds the header, which leads to the *directory*: each stream's size, and
//! then each one's pages. With pages of N bytes, the second and the third of every N pages are set aside for the two
//! copies of the free page map, although only an eighth of those are needed.

pub mod read;
pub mod write;

const MAGIC: &[u8; 32] = b"Microsoft C/C++ MSF 7.00\r\n\x1aDS\0\0\0";
