//! Failures that cannot be returned as errors and so end the program: a truncated mapped input, and lack of memory.

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, Write};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use downhaul::Mapping;
use mimalloc::MiMalloc;

/// The mapped inputs, and the temporary files to remove. Both lists are lock-free, since a thread may fail mid-push.
static MAPPED: boxcar::Vec<(std::ops::Range<usize>, PathBuf)> = boxcar::Vec::new();
static TEMPORARIES: boxcar::Vec<PathBuf> = boxcar::Vec::new();

/// Lets the library map files. That is allowed because `handle_signals` reports a fault in a mapping as an error.
#[allow(unsafe_code)]
pub fn mapping() -> Mapping {
    // SAFETY: a file that is cut short ends the program, and the library fails on one that changed in another way.
    let mapping = unsafe { Mapping::new() };
    mapping.on_temporary(|path| _ = TEMPORARIES.push(path.into())).on_map(|path, bytes| {
        let start = bytes.as_ptr().addr();
        MAPPED.push((start..start + bytes.len(), path.into()));
    })
}

#[cfg(unix)]
#[allow(unsafe_code)]
pub fn handle_signals() {
    // SAFETY: all zeros is an empty `sigaction`, the handler has the type that SA_SIGINFO calls for, and no other
    // thread has started.
    unsafe {
        // By default a write past `ulimit -f` kills the process, which would leave an unfinished file and no message.
        libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = on_bus_error as *const () as usize;
        action.sa_flags = libc::SA_SIGINFO;
        libc::sigaction(libc::SIGBUS, &action, std::ptr::null_mut());
    }
}

/// Windows does not let a mapped file be truncated, so no handler is needed.
#[cfg(not(unix))]
pub fn handle_signals() {}

/// The signal comes from a read of an input, which is never inside the allocator, so ordinary code may run here.
#[cfg(unix)]
#[allow(unsafe_code)]
extern "C" fn on_bus_error(signal: libc::c_int, info: *mut libc::siginfo_t, _context: *mut libc::c_void) {
    // SAFETY: the system passes the signal's own record.
    let address = unsafe { (*info).si_addr() }.addr();
    // An unmapped file's addresses may be reused, so take the latest mapping that holds the address.
    if let Some((_, (_, path))) = MAPPED.iter().filter(|(_, (range, _))| range.contains(&address)).last() {
        let path = crate::report::escaped(path.display()).replace('\n', "\\n");
        end(1, format_args!("{path}: it changed while it was being read; try again once it is whole"));
    }
    // SAFETY: both calls are async-signal-safe. The fault is not in an input, so the signal gets its default action.
    unsafe {
        libc::signal(signal, libc::SIG_DFL);
        libc::raise(signal);
    }
}

/// Wraps mimalloc to report a failed allocation and exit, where Rust would abort.
struct Allocator;

#[global_allocator]
static ALLOCATOR: Allocator = Allocator;

// SAFETY: every call goes to mimalloc as it came, and none unwinds.
#[allow(unsafe_code)]
unsafe impl GlobalAlloc for Allocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        granted(unsafe { MiMalloc.alloc(layout) }, layout.size())
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as the caller promises.
        granted(unsafe { MiMalloc.alloc_zeroed(layout) }, layout.size())
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as the caller promises.
        granted(unsafe { MiMalloc.realloc(block, layout, size) }, size)
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: as the caller promises.
        unsafe { MiMalloc.dealloc(block, layout) }
    }
}

#[inline]
fn granted(block: *mut u8, size: usize) -> *mut u8 {
    if block.is_null() {
        out_of_memory(size);
    }
    block
}

#[cold]
fn out_of_memory(size: usize) -> ! {
    end(3, format_args!("out of memory, with {size} bytes more to find; free some, or raise the limit on it"))
}

/// Prints `message` without allocating, removes temporary files, and exits. Any later thread to fail just sleeps.
fn end(status: i32, message: impl Display) -> ! {
    static IS_ENDING: AtomicBool = AtomicBool::new(false);
    thread_local!(static IS_FIRST: Cell<bool> = const { Cell::new(false) });
    if !IS_ENDING.swap(true, Relaxed) {
        IS_FIRST.set(true);
        _ = writeln!(io::stderr(), "downhaul: error: {message}");
        TEMPORARIES.iter().for_each(|(_, path)| _ = std::fs::remove_file(path));
    }
    // The first thread re-enters `end` if its cleanup runs out of memory, and must not then wait for itself.
    while !IS_FIRST.get() {
        std::thread::sleep(std::time::Duration::from_secs(1));
    }
    exit_at_once(status)
}

/// `std::process::exit` would flush standard output, and deadlock if the failed allocation was that stream's buffer.
#[allow(unsafe_code)]
fn exit_at_once(status: i32) -> ! {
    // SAFETY: it takes no pointer and runs nothing of the program's.
    #[cfg(unix)]
    unsafe {
        libc::_exit(status)
    }
    #[cfg(not(unix))]
    std::process::exit(status)
}
