//! Decoded lines and frames, in the terms of a neutral object.

use serde::Serialize;

use crate::model::object::frame::{Epilogue, Step};
use crate::model::object::source::Line;

#[derive(Default)]
pub struct Records {
    pub lines: Vec<Lines>,
    pub frames: Vec<Frame>,
}

/// The rows of one function that come from one source file.
#[derive(Serialize)]
pub struct Lines {
    pub function: String,
    pub file: String,
    pub rows: Vec<Line>,
}

/// How one function builds its frame and takes it down.
#[derive(Serialize)]
pub struct Frame {
    /// The unwind section that the frame was read from.
    pub table: &'static str,
    pub function: String,
    pub prologue: Vec<Step>,
    pub epilogues: Vec<Epilogue>,
    /// The unwind operation with no neutral equivalent at which decoding stopped, if any.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub beyond: Option<String>,
}
