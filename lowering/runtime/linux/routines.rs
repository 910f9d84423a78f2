//! The functions that each architecture of Linux has a listing for.
//!
//! One that may be reached through a pointer starts with a landing pad, so that the image keeps its branch protection.

use super::forwarder::Value;
use crate::lowering::runtime::code::{Code, Listing};

pub struct Routines {
    /// The entry point of a program that has a C library. It passes `__libc_start_main` the stack, the loader's
    /// finaliser, and the functions that run the hooks. glibc before 2.34 relies on those, and so does any shared one.
    pub start_in_library: Listing,
    /// Jumps to `main`. Its address needs no relocation, which a static PIE could not yet have applied.
    pub call_main: Listing,
    /// The entry point of a program that has no C library. The stack holds `argc`, and then the lists of arguments, of
    /// the environment and of auxiliary values, each with a null at its end.
    pub start_alone: Listing,
    /// Applies the relative relocations, of which only a static PIE has any.
    pub relocate: Listing,
    pub resolve_ifuncs: Listing,
    /// Given a type, returns its program header, and how far the image was moved.
    pub find_segment: Listing,
    /// Maps the thread's block, copies the template there, sets the thread pointer, and draws the stack's canary.
    pub set_up_thread: Listing,
    /// Makes `PT_GNU_RELRO` read-only.
    pub protect: Listing,
    /// These two take `main`'s three arguments, and pass them to each function of their lists.
    pub run_constructors: Listing,
    pub run_preinitialisers: Listing,
    /// Takes `main`'s three arguments, and a list's start and end.
    pub run_list: Listing,
    /// Counts the destructors as it goes, so that none runs again if one calls `exit`.
    pub run_destructors: Listing,
    /// `__cxa_atexit`. The table starts with its size so far; then each entry is a function and its argument.
    pub add_handler: Listing,
    pub run_handlers: Listing,
    pub exit: Listing,
    pub exit_at_once: Listing,
    pub getauxval: Listing,
    pub memmove: Listing,
    pub memset: Listing,
    pub memcmp: Listing,
    /// `__cxa_guard_acquire` and `__cxa_guard_release`, for one thread. A guard's first byte is 1 once its static is made.
    pub acquire_guard: Listing,
    pub release_guard: Listing,
    /// `__tls_get_addr`, where a static link leaves calls to it.
    pub tls_get_addr: Option<Listing>,
    pub trap: Listing,
    pub nothing: Listing,
    /// Sets the arguments at these positions, and jumps to a function; or returns, if that is weak and absent.
    pub forward: fn(&[(u32, Value)], &'static str) -> Code,
}
