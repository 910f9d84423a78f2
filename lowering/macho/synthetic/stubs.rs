//! Stubs, which are Mach-O's PLT entries, and the lazy binding behind them.
//!
//! A call is a branch with a fixed distance, and code is never written at run time. So the call of a function in
//! another image goes to a *stub* in `__stubs`, which jumps through a pointer that dyld may write. A stub takes 6 bytes
//! on x86-64 (`jmp [rip + pointer]`) and 12 on arm64 (`adrp`, `ldr` and `br`, through x16).
//!
//! With chained fix-ups or `-bind_at_load`, the pointer is the function's GOT entry, and is bound at launch. Otherwise
//! it is a *lazy pointer*, so that a program pays to look up only the functions that it calls:
//!
//! ```text
//! call  ->  __stubs          jumps through the function's lazy pointer
//!           __la_symbol_ptr  leads at first to the function's own entry in the helper
//!           __stub_helper    the entry (10 or 12 bytes) passes the offset of the pointer's lazy bind opcodes
//!                            the header (16 or 24 bytes) passes the address of __dyld_private, which tells the image,
//!                            and jumps through the GOT to dyld_stub_binder
//! ```
//!
//! The binder runs the opcodes, stores the function's address in the lazy pointer, and jumps there. Later calls take
//! only the stub. Lazy pointers have to stay writable, whereas `__got` lies in `__DATA_CONST`, which dyld seals. A weak
//! definition is never bound lazily, since dyld chooses among its copies at launch.
//!
//! Tools learn which symbol a stub or a pointer stands for from the indirect symbol table (`write/symtab.rs`). The
//! reference is the comments on `S_SYMBOL_STUBS` and `S_LAZY_SYMBOL_POINTERS` in Apple's header `mach-o/loader.h`.

use crate::lowering::arch::{aarch64, x86_64};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::slots::Slots;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::relocations::scan::{GOT, LAZY, STUBS};
use crate::model::error::{Error, problem};

pub fn out_of_reach() -> Error {
    Error::placement(problem!("the image is too large for its stubs to reach their targets", "split it"))
}

/// One value for each of the synthetic sections that a call of an import passes through.
#[derive(Clone, Copy, Default)]
pub struct Parts<T> {
    pub got: T,
    pub stubs: T,
    pub lazy: T,
    pub helper: T,
    /// A word by which `dyld_stub_binder` knows the image that calls it.
    pub cookie: T,
}

impl<T> Parts<T> {
    pub fn map<U>(self, to: impl Fn(T) -> U) -> Parts<U> {
        let [got, stubs, lazy, helper, cookie] = [self.got, self.stubs, self.lazy, self.helper, self.cookie].map(to);
        Parts { got, stubs, lazy, helper, cookie }
    }
}

pub struct Sizes {
    pub stub: u64,
    pub helper_header: u64,
    pub helper: u64,
}

impl Sizes {
    #[inline]
    pub fn of(cpu: Cpu) -> Self {
        match cpu {
            Cpu::X86_64 => Self { stub: 6, helper_header: 16, helper: 10 },
            Cpu::Arm64 => Self { stub: aarch64::JUMP_SIZE, helper_header: 12 + aarch64::JUMP_SIZE, helper: 12 },
        }
    }
}

/// The bytes of `__stubs`, `__la_symbol_ptr` and `__stub_helper`, given each section's address and the offset of each
/// lazy pointer's opcodes. Gives nothing if a pointer is out of reach.
pub fn contents(
    cpu: Cpu,
    slots: &Slots<4>,
    binder: Option<SymbolId>,
    at: Parts<u64>,
    offsets: &[u32],
) -> Option<[Vec<u8>; 3]> {
    let (sizes, mut stubs, mut helper) = (Sizes::of(cpu), Vec::new(), Vec::new());
    let got_entry = |id| at.got + 8 * slots.index(id, GOT).unwrap_or(0);
    for &id in slots.table(STUBS) {
        let pointer = slots.index(id, LAZY).map_or_else(|| got_entry(id), |index| at.lazy + 8 * index);
        let address = at.stubs + stubs.len() as u64;
        match cpu {
            Cpu::X86_64 => x86_64::jump_through(&mut stubs, address, pointer)?,
            Cpu::Arm64 => aarch64::jump_through(&mut stubs, address, pointer)?,
        }
    }
    if let (Some(binder), [_, ..]) = (binder, offsets) {
        match cpu {
            Cpu::X86_64 => x86_64::stub_helper(&mut helper, at.helper, at.cookie, got_entry(binder), offsets)?,
            Cpu::Arm64 => aarch64::stub_helper(&mut helper, at.helper, at.cookie, got_entry(binder), offsets)?,
        }
    }
    let helpers =
        (0..slots.table(LAZY).len() as u64).map(|index| at.helper + sizes.helper_header + index * sizes.helper);
    Some([stubs, helpers.flat_map(u64::to_le_bytes).collect(), helper])
}
