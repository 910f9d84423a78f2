//! Neutral frames as Windows' unwind data: what an entry of `.pdata` points to in `.xdata`.
//!
//! `.pdata` is an array, sorted by address, with an entry for each function that calls or uses the stack. A function
//! with none is taken for a leaf, whose return address is where the call left it. Windows unwinds from any instruction,
//! since a hardware fault is an exception too.
//!
//! DWARF says where things are at each instruction. Windows lists what the prologue *does*, last instruction first, and
//! the unwinder undoes the list. That is far smaller, but holds only for code of a fixed shape, which `rules` checks.
//! `x86_64` and `aarch64` each explain their codes.

mod aarch64;
pub mod read;
mod rules;
mod x86_64;

pub use self::rules::epilogues;
use crate::model::error::Problem;
use crate::model::object::frame::{Epilogue, Frame};
use crate::model::target::Arch;

/// The size of an entry of `.pdata`, which holds the function's start, on x86-64 its end, and its unwind data.
pub fn entry_size(arch: Arch) -> u32 {
    if arch == Arch::X86_64 { 12 } else { 8 }
}

/// A function whose frame has been checked.
#[derive(Clone, Copy)]
pub struct Function<'f> {
    pub frame: &'f Frame,
    /// Used only on AArch64. The unwinder of x86-64 recognises epilogues by reading the code.
    pub epilogues: &'f [Epilogue],
    pub size: u64,
    /// Whether a handler's address and its data will follow.
    pub has_handler: bool,
}

/// The function's `.xdata` record, padded to whole words, or the reason why Windows cannot express its frame.
pub fn unwind_data(arch: Arch, function: Function<'_>) -> Result<Vec<u8>, Problem> {
    match arch {
        Arch::X86_64 => x86_64::encode(function),
        Arch::Aarch64 | Arch::Arm64ec => aarch64::encode(function),
        Arch::Riscv64 | Arch::Riscv32 | Arch::Wasm32 | Arch::Spirv => Err("Windows has no such processor".into()),
    }
}
