//! Confines the process to its target's folder, and caps each input's time and allocations.

use std::alloc::{GlobalAlloc, Layout, System};
use std::ffi::c_int;
use std::path::Path;
use std::sync::Once;
use std::{env, ptr};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, Ruleset, RulesetAttr, RulesetCreatedAttr, RulesetError,
    path_beneath_rules,
};

/// Of the processor's time, so that a busy machine makes no input look like a hang.
const SECONDS_FOR_AN_INPUT: libc::time_t = 5;

/// Inputs are small, so a larger block is one whose size an input dictated. The library must survive its refusal.
const LARGEST_BLOCK: usize = 32 << 20;

pub fn begin_input(target: &str) {
    static PREPARED: Once = Once::new();
    PREPARED.call_once(|| prepare(target));
    set_timer(SECONDS_FOR_AN_INPUT);
}

pub fn end_input() {
    set_timer(0);
}

fn prepare(target: &str) {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("work").join(target);
    env::set_current_dir(folder.join("scratch")).expect("fuzz/seeds has made the scratch folder");
    confine(&folder).expect("the kernel has Landlock");
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).use_current_thread();
    pool.build_global().expect("nothing has made a pool yet");
    crate::findings::watch_panics();
    // SAFETY: the handlers only raise other signals.
    unsafe {
        libc::signal(libc::SIGPROF, report_hang as *const () as libc::sighandler_t);
        libc::signal(libc::SIGXCPU, end_run as *const () as libc::sighandler_t);
    }
}

/// An input may name any path, so the kernel is told to open no other. A backtrace reads the program itself.
fn confine(folder: &Path) -> Result<(), RulesetError> {
    let everything = AccessFs::from_all(ABI::V1);
    let rules = Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(everything)?;
    let rules = rules.create()?.add_rules(path_beneath_rules([folder], everything))?;
    rules.add_rules(path_beneath_rules(env::current_exe(), AccessFs::ReadFile))?.restrict_self().map(drop)
}

fn set_timer(seconds: libc::time_t) {
    let time = |tv_sec| libc::timeval { tv_sec, tv_usec: 0 };
    let timer = libc::itimerval { it_interval: time(0), it_value: time(seconds) };
    // SAFETY: the timer is a valid one, and the old one is not asked for.
    unsafe { libc::setitimer(libc::ITIMER_PROF, &timer, ptr::null_mut()) };
}

/// libFuzzer keeps the input of a process that aborts.
extern "C" fn report_hang(_: c_int) {
    std::process::abort();
}

/// Once `fuzz/run`'s allowance of time is spent, this has libFuzzer print its totals and stop.
extern "C" fn end_run(_: c_int) {
    // SAFETY: a signal handler may call it.
    unsafe { libc::raise(libc::SIGUSR1) };
}

#[global_allocator]
static ALLOCATOR: Capped = Capped;

struct Capped;

// SAFETY: each call is either refused or passed on unchanged.
unsafe impl GlobalAlloc for Capped {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if layout.size() > LARGEST_BLOCK { ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        if size > LARGEST_BLOCK { ptr::null_mut() } else { unsafe { System.realloc(block, layout, size) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe { System.dealloc(block, layout) }
    }
}
