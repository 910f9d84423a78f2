//! What one record of unwind data describes.

use crate::model::object::frame::{Epilogue, Frame};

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
