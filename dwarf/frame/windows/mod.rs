//! Neutral frames as Windows' unwind data: what an entry of `.pdata` points to in `.xdata`.
//!
//! Both architectures list what the prologue does, last instruction first, and the unwinder undoes the list.

mod aarch64;
pub mod read;
mod rules;
mod x86_64;

pub use self::rules::epilogues;
use crate::model::error::Problem;
use crate::model::object::frame::{Epilogue, Frame};
use crate::model::target::Arch;

/// Of an entry of the function table: the function's start, on x86-64 its end, and its unwind data.
pub fn entry_size(arch: Arch) -> u32 {
    if arch == Arch::X86_64 { 12 } else { 8 }
}

/// A function whose frame has been checked.
#[derive(Clone, Copy)]
pub struct Function<'f> {
    pub frame: &'f Frame,
    /// Only AArch64 states them: the unwinder of x86-64 reads the code.
    pub epilogues: &'f [Epilogue],
    pub size: u64,
    /// Whether a handler's address and its data will follow.
    pub has_handler: bool,
}

/// The unwind data, in whole words, or the limit that the frame passes.
pub fn unwind_data(arch: Arch, function: Function<'_>) -> Result<Vec<u8>, Problem> {
    if arch == Arch::X86_64 { x86_64::encode(function) } else { aarch64::encode(function) }
}
