//! The threads that the library's work runs on.

use std::num::NonZeroUsize;
use std::thread;

use crate::report::Failure;

/// More would only use up the machine's threads.
const MAX_THREADS: usize = 256;

/// Demangling recurses as deep as a name nests.
const STACK_SIZE: usize = 8 << 20;

/// What a thread needs besides its stack, such as a guard and a stack for signals.
const SPARE_ROOM: usize = 256 << 10;

/// The calling thread joins the pool, so it needs a deep stack too. Windows gives a program's first thread only 1 MiB.
/// Unix grows that thread's stack on demand, and kills the process if memory has run out by then.
pub fn with_deep_stack(run: fn() -> Result<(), Failure>) -> Result<(), Failure> {
    if !cfg!(windows) && !is_memory_capped() {
        return run();
    }
    share_one_arena();
    // The allocator reserves a GiB of addresses before `main`, which may leave little for a stack.
    let sizes = [STACK_SIZE, STACK_SIZE / 4, STACK_SIZE / 16];
    let size = sizes.into_iter().find(|size| has_room(size + SPARE_ROOM));
    let size = size.ok_or_else(|| Failure::new(3, "out of memory, with no room for a stack; raise the limit on it"))?;
    match thread::Builder::new().stack_size(size).spawn(run) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => run(),
    }
}

/// Makes the calling thread one of a pool of this many, or of as many as will start, unless it is in one.
pub fn start(threads: Option<NonZeroUsize>) -> Result<(), Failure> {
    if rayon::current_thread_index().is_some() {
        return Ok(());
    }
    let mut count =
        threads.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get).min(MAX_THREADS);
    // Stacks may take a quarter of the room that is left.
    while count > 1 && is_memory_capped() && !has_room(4 * (count - 1) * STACK_SIZE) {
        count /= 2;
    }
    // Threads steal work and are never assigned any, so the pool runs well if some fail to start. Rayon's global pool
    // would wait for them.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(count).use_current_thread().spawn_handler(|worker| {
        _ = thread::Builder::new().stack_size(STACK_SIZE).spawn(|| worker.run());
        Ok(())
    });
    pool.build().map(std::mem::forget).map_err(|error| Failure::new(2, format!("internal error: {error}")))
}

fn has_room(size: usize) -> bool {
    memmap2::MmapMut::map_anon(size).is_ok()
}

#[allow(unsafe_code)]
fn is_memory_capped() -> bool {
    #[cfg(unix)]
    return [libc::RLIMIT_AS, libc::RLIMIT_DATA].into_iter().any(|resource| {
        let mut limit = libc::rlimit { rlim_cur: libc::RLIM_INFINITY, rlim_max: libc::RLIM_INFINITY };
        // SAFETY: it writes only to `limit`.
        unsafe { libc::getrlimit(resource, &mut limit) };
        limit.rlim_cur != libc::RLIM_INFINITY
    });
    #[cfg(not(unix))]
    return false;
}

/// glibc's `malloc`, which only C code calls, would reserve 64 MiB of addresses for each thread.
#[allow(unsafe_code)]
fn share_one_arena() {
    // SAFETY: no other thread has started.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
