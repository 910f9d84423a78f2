//! What unwind data of any kind is read back into.

use crate::model::object::frame::Frame;

pub const CONTINUES: &str = "it is a part of another function's frame";

/// Why a frame was not read to its end.
#[derive(Debug, PartialEq, Eq)]
pub enum Stop {
    /// Says what the data states that no neutral step can.
    Foreign(String),
    Damaged,
}

/// A frame, as far as it was read.
#[derive(Debug)]
pub struct Decoded {
    pub frame: Frame,
    pub stop: Option<Stop>,
}

impl Decoded {
    pub fn by(read: impl FnOnce(&mut Frame) -> Result<(), Stop>) -> Self {
        let mut frame = Frame::new();
        let stop = read(&mut frame).err();
        Self { frame, stop }
    }
}

pub fn foreign<T>(what: impl Into<String>) -> Result<T, Stop> {
    Err(Stop::Foreign(what.into()))
}
