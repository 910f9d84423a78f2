//! What an unwind table of any kind says of one function.

use crate::dwarf::frame::shape::{Shape, to_rules};
use crate::model::object::frame::Frame;
use crate::model::object::register::Machine;
use crate::model::target::Arch;

pub struct Found {
    pub address: u64,
    pub size: u64,
    /// Its rules, or what the table says that no rule can.
    pub frame: Result<Frame, String>,
    /// The shape of the body, if the table describes nothing else.
    pub body: Option<Shape>,
    pub personality: Option<u64>,
    /// The address of the language-specific data.
    pub data: Option<u64>,
    /// On Windows, where the next unwind record starts, before which that data ends.
    pub data_limit: u64,
}

impl Found {
    pub fn new(address: u64, size: u64, frame: Result<Frame, String>) -> Self {
        Self { address, size, frame, body: None, personality: None, data: None, data_limit: u64::MAX }
    }
}

/// A frame whose rules give these shapes. Only Windows' tables sign among them, and always with key B.
pub fn frame_of(arch: Arch, shapes: &[(u32, Shape)]) -> Frame {
    Frame::new().with_rows(to_rules(Machine::of(arch), shapes, true), false)
}
