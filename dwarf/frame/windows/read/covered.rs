//! What an entry of `.pdata` says of each instruction that it covers.

use crate::dwarf::frame::decoded::Stop;
use crate::dwarf::frame::shape::{self, Shape, Shapes};
use crate::model::object::frame::{Frame, State, Step};
use crate::model::object::register::Machine;

pub struct Covered {
    pub size: u32,
    /// On x86-64 these leave out the epilogues.
    pub shapes: Shapes,
    /// Whether the entry is a later fragment of a function.
    pub continues: bool,
    /// Where the handler's address lies, which its data follows.
    pub handler: Option<u32>,
    /// Where each `.xdata` record that was read starts.
    pub records: Vec<u32>,
}

/// Gives the bytes from an address on.
pub type Memory<'m, 'a> = &'m dyn Fn(u32) -> &'a [u8];

/// The shape after each of a prologue's steps, with the offset at which that step ends.
pub fn shapes_of(machine: &Machine, prologue: Vec<Step>) -> Result<Shapes, Stop> {
    let (frame, mut state) = (Frame { prologue, ..Frame::new() }, State::at_entry(machine));
    let is_sound = frame.homes(machine).all(|(register, _)| machine.check(register).is_ok())
        && frame.prologue.is_sorted_by_key(Step::end);
    is_sound.then_some(()).ok_or(Stop::Damaged)?;
    let mut shapes = vec![(0, Shape::at_entry(machine))];
    for steps in frame.prologue.chunk_by(|a, b| a.end() == b.end()) {
        state = steps.iter().fold(state, State::after);
        shape::add(&mut shapes, steps[0].end(), Shape::of(machine, &frame, state));
    }
    Ok(shapes)
}
