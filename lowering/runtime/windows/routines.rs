//! The functions that each architecture of Windows has a listing for.

use crate::lowering::runtime::code::{Code, Listing};

pub struct Routines {
    /// The entry point. It registers the destructors before any other exit handler, so that they run last.
    pub start: Listing,
    /// Gets `argc`, `argv` and the environment from the UCRT. It is called as msvcrt.dll's `__getmainargs` is.
    pub get_arguments: Listing,
    pub run_destructors: Listing,
    /// For a program that imports nothing, where there can be one.
    pub alone: Option<Alone>,
    /// `__chkstk`: touches each page of a large frame in turn, since the stack grows by its guard page alone.
    pub probe_stack: Listing,
    /// `__security_check_cookie`. It changes no register that may hold its caller's result.
    pub check_cookie: Listing,
    /// `__fastfail(FAST_FAIL_STACK_COOKIE_CHECK_FAILURE)`, which ends the process and runs no handler.
    pub fail_fast: Listing,
    pub emulated_tls: Option<EmulatedTls>,
    /// A DLL's `atexit`. Each node of the list is the next node and a function.
    pub add_handler: Listing,
    pub run_handlers: Listing,
    /// The UCRT's `__acrt_iob_func`, for msvcrt.dll, which has only the array of streams.
    pub stream: Listing,
    pub find_streams: Listing,
    /// Passes no frame, so that `longjmp` unwinds nothing. AArch64's always unwinds, and needs its caller's frame.
    pub setjmp: Option<Listing>,
    /// What comes before and after a call of a function for `double`, to make one for `float`.
    pub widen: Listing,
    pub narrow: Listing,
    /// What comes before and after a call of the UCRT's stdio. The first stores the arguments that came in registers
    /// below those on the stack, which makes them one list. The second turns any negative result into -1.
    pub enter_stdio: Listing,
    pub leave_stdio: Listing,
    pub nothing: Listing,
    /// After `enter_stdio`: sets the argument at this position. They are set from the last to the first.
    pub pass: fn(&mut Code, u32, Value),
    pub call: fn(&mut Code, &'static str),
}

/// GCC's thread-locals. Each has a control of four words: its size, its alignment, a number that is 0 until it is first
/// used, and its template or a null. Each thread has a table of its copies by that number. The table's address and
/// length are in `__crt_copies`, which is a true thread-local.
pub struct EmulatedTls {
    /// `__emutls_get_address`.
    pub get_address: Listing,
    /// A TLS callback, which frees the copies of a thread that ends.
    pub free_copies: Listing,
}

/// What stands in for the C library.
pub struct Alone {
    /// The entry point. It splits the command line itself.
    pub start: Listing,
    pub memmove: Listing,
    pub memset: Listing,
    pub memcmp: Listing,
}

#[derive(Clone, Copy)]
pub enum Value {
    /// The caller's argument at this position.
    Passed(u32),
    /// A `va_list` of the caller's arguments from this position on.
    Rest(u32),
    /// A small number, or -1.
    Number(i32),
    /// What the last call returned.
    Result,
}
