//! The threads that the library's work runs on.

use std::num::NonZeroUsize;
use std::thread;

use crate::report::Failure;

/// A cap on the pool's size, so that a huge `--threads` cannot exhaust the system's threads.
const MAX_THREADS: usize = 256;

/// Demangling recurses as deep as a name nests.
const STACK_SIZE: usize = 8 << 20;

/// The memory that a thread needs besides its stack, such as a guard page and a signal stack.
const SPARE_ROOM: usize = 256 << 10;

/// Calls `run` on a deep stack, since its thread joins the pool. Windows gives the main thread only 1 MiB.
/// Unix grows the main stack on demand, but kills the process if a memory limit has been reached by then.
pub fn with_deep_stack(run: fn() -> Result<(), Failure>) -> Result<(), Failure> {
    if !cfg!(windows) && !is_memory_capped() {
        return run();
    }
    share_one_arena();
    // mimalloc reserves 1 GiB of address space before `main`, which under a limit may leave little for a stack.
    let sizes = [STACK_SIZE, STACK_SIZE / 4, STACK_SIZE / 16];
    let size = sizes.into_iter().find(|size| has_room(size + SPARE_ROOM));
    let size = size.ok_or_else(|| Failure::new(3, "out of memory, with no room for a stack; raise the limit on it"))?;
    match thread::Builder::new().stack_size(size).spawn(run) {
        Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
        Err(_) => run(),
    }
}

/// Starts a pool of up to `threads` threads, the calling thread included. Does nothing if the caller is in a pool.
pub fn start(threads: Option<NonZeroUsize>) -> Result<(), Failure> {
    if rayon::current_thread_index().is_some() {
        return Ok(());
    }
    let mut count =
        threads.or_else(|| thread::available_parallelism().ok()).map_or(1, NonZeroUsize::get).min(MAX_THREADS);
    // Under a memory limit, the workers' stacks may take at most a quarter of the remaining address space.
    while count > 1 && is_memory_capped() && !has_room(4 * (count - 1) * STACK_SIZE) {
        count /= 2;
    }
    // Workers steal work and are never assigned any, so this pool still works if some fail to spawn. Rayon's global
    // pool would wait for every worker to start.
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

/// Limits glibc's `malloc`, which only C code calls, to one arena. It would otherwise reserve 64 MiB for each thread.
#[allow(unsafe_code)]
fn share_one_arena() {
    // SAFETY: no other thread has started.
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    unsafe {
        libc::mallopt(libc::M_ARENA_MAX, 1);
    }
}
