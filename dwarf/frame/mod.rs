//! Unwind data: how to get from any instruction of a function to its caller's registers.
//!
//! Exceptions, debuggers and profilers all walk the stack, and optimised code keeps no chain of frame pointers for them
//! to follow. So each function has a description, off to the side, that costs nothing until it is read. There are three
//! kinds: DWARF's, which this page describes, Apple's [`compact`] encodings, and the unwind codes of [`windows`]. A
//! neutral frame is lowered to each of them, and each can be read back into one.
//!
//! # Call frame information (CFI)
//!
//! Think of a table with a row for each instruction. One column gives the *canonical frame address* (CFA), which is the
//! stack pointer as it stood before the call, as a register plus an offset. The others say where each of the caller's
//! registers is kept, most often at an offset from the CFA. Rows differ little, so the table is stored as a program
//! that edits one row into the next (DWARF 5, "Call Frame Information"):
//!
//! ```text
//! offset  code            CFA       rbp       return    instructions that lead to the row
//! 0       push rbp        rsp + 8             CFA - 8   def_cfa rsp, 8; offset rip, -8
//! 1       mov rbp, rsp    rsp + 16  CFA - 16  CFA - 8   advance_loc 1; def_cfa_offset 16; offset rbp, -16
//! 4       ...             rbp + 16  CFA - 16  CFA - 8   advance_loc 3; def_cfa_register rbp
//! ```
//!
//! The first row is the same for nearly every function, so it lies in a shared *common information entry* (CIE). Each
//! function has a *frame description entry* (FDE), with its range of addresses and the rest of the program. A record
//! starts with its length, in four bytes, and a length of 0 ends the section.
//!
//! # `.eh_frame` and `.debug_frame`
//!
//! DWARF's own section is `.debug_frame`, which is not loaded. Exceptions need the data at run time,
//! and `.eh_frame` is the same idea made fit to load (the Linux Standard Base Core Specification 5.0, chapter 10,
//! "Exception Frames"):
//!
//! - A record's second word is 0 in a CIE, and in an FDE the distance back to its CIE. `.debug_frame` has -1, and an
//!   offset from the section's start.
//! - Addresses are distances of four bytes from the field, so the section needs no dynamic relocations.
//! - A CIE's *augmentation* string, such as `zPLR`, lists what more there is: `z` a length for the rest, `P` the
//!   *personality* routine that decides whether a frame catches, `L` a pointer in each FDE to the *language-specific
//!   data area* (LSDA) that the routine reads, and `R` the encoding of an FDE's addresses.
//!
//! A linker cannot treat `.eh_frame` as plain bytes. It refers to every function of its object, so garbage collection
//! would keep them all. Instead it is cut into [`records`]: an FDE lives if its function does, and then keeps its LSDA
//! and personality alive; equal CIEs are written once; and each FDE's distance to its CIE is worked out anew. Last, the
//! linker indexes the FDEs, in the [`header`].

pub mod cfa;
pub mod cfi;
pub mod compact;
pub mod decoded;
mod flow;
pub mod header;
pub mod prologue;
pub mod records;
pub mod rules;
pub mod shape;
pub mod windows;
