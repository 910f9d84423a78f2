//! The code that a C compiler adds to a link, for links that lack it: start-up code, the static part of the C library,
//! and the functions that compilers call unasked.
//!
//! A format asks for it once its inputs have given all that they can, and says where each name then stands. The answer
//! is one neutral object that defines only what is missing, or nothing at all. So an input's own definition always
//! wins, and a link that needs none of this pays for a few look-ups.
//!
//! Each system has a function from a name to its `Part`, and `Builder` follows the references from the names that are
//! needed. The instructions are in one file for each architecture.

mod builder;
mod code;
pub mod darwin;
pub mod linux;
pub mod windows;

use crate::lowering::link::mentions::Standing;

/// Where each name stands once the inputs are read.
pub type Standings<'s> = &'s dyn Fn(&str) -> Standing;

/// The function that start-up code calls.
pub const MAIN: &str = "main";

/// What compilers call for a copy, an initialiser or a comparison, even in freestanding code.
const MEMORY_FUNCTIONS: [&str; 4] = ["memcpy", "memmove", "memset", "memcmp"];

/// What C++ calls for a function's statics and for a pure virtual function. A program with one thread needs no library
/// for them.
const CXX_FUNCTIONS: [&str; 4] =
    ["__cxa_guard_acquire", "__cxa_guard_release", "__cxa_guard_abort", "__cxa_pure_virtual"];

/// Whether the link lacks its entry point, and has a `main` for start-up code to call.
fn lacks_start_up(standing: Standings<'_>, entry: &str) -> bool {
    standing(entry) == Standing::Needed && standing(MAIN).is_defined()
}

/// Whether the link lacks its entry point, and has `main` in an archive. That has to be extracted first.
pub fn needs_main(standing: Standings<'_>, entry: &str) -> bool {
    standing(entry) == Standing::Needed && standing(MAIN) == Standing::Lazy
}
