//! The same library as `secret.c`.
#![no_std]

use core::arch::{asm, global_asm};
use core::ffi::{c_int, c_ulong};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

global_asm!(".set __mach_needs_dit, 1");

unsafe extern "C" {
    // The linker defines these, for this library alone.
    safe static __mach_dit_required: bool;
    safe static __mach_timing_mode_required: bool;

    safe fn getauxval(key: c_ulong) -> c_ulong;
    safe fn exit(status: c_int) -> !;
    fn write(file: c_int, bytes: *const u8, size: usize) -> isize;
}

const AT_HWCAP: c_ulong = 16;
const HWCAP_CPUID: c_ulong = 1 << 11;
const DIT_ON: u64 = 1 << 24;

static USES_DIT: AtomicBool = AtomicBool::new(false);

#[used]
#[unsafe(link_section = ".init_array")]
static START: extern "C" fn() = start;

/// Some emulators leave DIT out of the kernel's list of features, so this asks the processor.
fn has_dit() -> bool {
    let mut features = 0u64;
    if getauxval(AT_HWCAP) & HWCAP_CPUID != 0 {
        // SAFETY: the kernel has said that the register can be read.
        unsafe { asm!("mrs {}, id_aa64pfr0_el1", out(reg) features) };
    }
    features >> 48 & 15 != 0
}

extern "C" fn start() {
    let is_offered = has_dit();
    USES_DIT.store(__mach_dit_required && is_offered, Relaxed);
    if __mach_timing_mode_required && !is_offered {
        let message = "this processor has no data-independent timing\n";
        // SAFETY: the bytes are the message's.
        unsafe { write(2, message.as_ptr(), message.len()) };
        exit(70);
    }
}

/// Sets this thread's mode, and returns what it was.
fn swap_mode(new: u64) -> u64 {
    let mut old = 0;
    if USES_DIT.load(Relaxed) {
        // SAFETY: the processor has DIT. An assembler for Armv8.0 knows the register only by its number.
        unsafe { asm!("mrs {}, s3_3_c4_c2_5", "msr s3_3_c4_c2_5, {}", out(reg) old, in(reg) new) };
    }
    old
}

/// `was_on` tells whether the mode was on during the comparison.
///
/// # Safety
/// `a` and `b` each point to `size` bytes.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn secret_equal(a: *const u8, b: *const u8, size: usize, was_on: &mut bool) -> bool {
    // The mode belongs to a thread, and a library does not see threads start. So each call turns it on.
    let before = swap_mode(DIT_ON);
    let mut difference = 0;
    for index in 0..size {
        // SAFETY: the caller vouches for the bytes. The empty assembly keeps the compiler from leaving early.
        unsafe {
            difference |= u64::from(*a.add(index) ^ *b.add(index));
            asm!("/* {} */", inout(reg) difference);
        }
    }
    *was_on = swap_mode(before) & DIT_ON != 0;
    difference == 0
}
