//! The program database: a small file system, whose numbered *streams* hold a whole image's CodeView.
//!
//! ```text
//! information   the GUID that the image repeats, and the streams that have names             info.rs
//! TPI, IPI      each distinct type, and each distinct id, with their hashes                  merge.rs, type_streams.rs
//! DBI           the list of modules, which bytes of the image each owns, and its sources     dbi.rs
//! one a module  an object's symbols and lines                                                module.rs
//! symbols       the globals and the publics, with a hash table for each                      globals.rs
//! /names        the source files' names                                                      tables.rs
//! ```
//!
//! Microsoft's debuggers reach all of this through the hash tables and the sorted lists, and never scan. LLVM's readers
//! mostly scan, so they accept a file whose indexes are wrong. LLVM's "The PDB File Format" describes the layouts.

pub mod container;
pub mod dbi;
pub mod file;
mod firsts;
pub mod globals;
pub mod hash;
pub mod info;
mod lines;
pub mod merge;
pub mod module;
mod tables;
#[cfg(test)]
mod tests;
pub mod type_streams;

// The streams whose numbers are fixed.
pub const INFO_STREAM: usize = 1;
pub const TPI_STREAM: usize = 2;
pub const DBI_STREAM: usize = 3;
pub const IPI_STREAM: usize = 4;

/// Stands for no stream. Streams are numbered in 16 bits.
pub const NO_STREAM: u16 = u16::MAX;

/// Counts the updates of a PDB. Every link writes a new one.
const AGE: u32 = 1;
