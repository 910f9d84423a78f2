//! Fragments on x86-64, where they are *chained entries*.
//!
//! The unwinder takes a jump out of a function for a tail call, and so for the end of an epilogue. Entries belong to one
//! function if their chains end at the same start. So each fragment after the first states its whole frame, and is
//! chained to a record that has no codes, starts where the function does, and names the handler.
//!
//! A jump to another part of a split function does leave the function, with the frame still there. It gets a fragment
//! to itself, a *guard*, in which no unwinder looks for an epilogue: the record is of version 2, which lists its
//! epilogues, and all of it is a prologue.

use super::{Code, Fragment};
use crate::dwarf::frame::shape::{Shape, shape_at};
use crate::dwarf::frame::windows::function::Function;
use crate::dwarf::frame::windows::rules::end_of_epilogue;
use crate::dwarf::frame::windows::x86_64::{CHAINED, HANDLES, MACHINE, VERSION, encode};
use crate::model::error::{Problem, problem};
use crate::model::object::code::Effect;
use crate::model::object::frame::{Frame, State, Step};

/// The record that chains end at, without a handler and with one.
pub const CHAIN_ROOT: [[u8; 4]; 2] = [[VERSION, 0, 0, 0], [VERSION | HANDLES, 0, 0, 0]];

/// What the unwinder makes of the instructions ahead.
#[derive(Clone, Copy, PartialEq)]
enum Reading {
    Body,
    /// It carries them out, and so is right whatever the codes say.
    Epilogue,
    FalseEpilogue,
}

/// The fragment that is being extended.
struct Open<'a> {
    start: u32,
    frame: Frame,
    shape: &'a Shape,
    is_guard: bool,
    /// Whether the prologue may still take in more code.
    is_building: bool,
}

pub fn fragments(code: &Code<'_>, uses_guards: bool) -> Result<Vec<Fragment>, Problem> {
    let (mut done, mut open, has_handler) = (Vec::new(), None::<Open<'_>>, code.function.has_handler);
    for &(offset, instruction, shape) in &code.instructions {
        let reading = reading(code, offset);
        let is_guard = uses_guards && reading == Reading::FalseEpilogue;
        let is_covered = open.as_mut().is_some_and(|it| !is_guard && !it.is_guard && it.take(offset, shape, reading));
        if !is_covered {
            let frame = shape.as_frame(MACHINE).ok_or_else(|| format!("at offset {offset}, it has left its stack"))?;
            let next = Open { start: offset, frame, shape, is_guard, is_building: true };
            done.extend(open.replace(next).map(|it| it.close(offset, has_handler)).transpose()?);
        }
        let end = offset + instruction.size;
        if instruction.effect == Effect::Call && !is_probe(code, end) {
            check_return(code, end, shape)?;
            // The unwinder calls no handler in a prologue.
            open.iter_mut().for_each(|it| it.is_building &= !has_handler);
        }
    }
    done.extend(open.map(|it| it.close(code.size, has_handler)).transpose()?);
    Ok(done)
}

fn reading(code: &Code<'_>, offset: u32) -> Reading {
    let Some(end) = end_of_epilogue(code.function, offset) else { return Reading::Body };
    let last = code.instructions[code.instructions.partition_point(|it| it.0 < end) - 1];
    let is_gone = last.2.cfa() == (None, MACHINE.call_depth.into());
    let bytes = |at: u32| &code.function.code[at as usize..];
    match (bytes(offset), bytes(last.0)) {
        // `lea rsp` counts only with the entry's own frame register, and a jump through a table never does.
        ([_, 0x8d, ..], _) | (_, [0xff, 0x20..=0x24 | 0x26 | 0x27, ..]) => Reading::Body,
        _ if is_gone || last.1.effect == Effect::Return => Reading::Epilogue,
        _ => Reading::FalseEpilogue,
    }
}

/// Whether a call that ends here probes the stack for a prologue: `sub rsp, rax` follows.
fn is_probe(code: &Code<'_>, end: u32) -> bool {
    matches!(code.function.code[end as usize..], [0x48, 0x29, 0xc4, ..] | [0x48, 0x2b, 0xe0, ..])
}

/// The unwinder looks a caller's frame up by the return address, even if the call never returns.
fn check_return(code: &Code<'_>, end: u32, shape: &Shape) -> Result<(), Problem> {
    if shape_at(code.shapes, end).cfa() != shape.cfa() {
        Err(problem!("the call that ends at {end} is followed by code with another frame", "put a trap between them"))
    } else if code.calls_may_land && reading(code, end) == Reading::Epilogue {
        Err(problem!(
            "the call that ends at {end} returns into an epilogue, where Win64 does not call a personality",
            "put a `nop` after the call"
        ))
    } else {
        Ok(())
    }
}

impl<'a> Open<'a> {
    /// Whether the fragment can describe the next instruction too. If so, it now does.
    fn take(&mut self, offset: u32, shape: &'a Shape, reading: Reading) -> bool {
        if shape == self.shape || self.is_building && self.build(offset, shape) {
            return true;
        }
        self.is_building = false;
        // Windows looks for no epilogue in an entry that has no codes.
        reading == Reading::Epilogue && !self.frame.prologue.is_empty()
    }

    /// Extends the prologue so that it gives `shape` from `offset` on, if it can.
    fn build(&mut self, offset: u32, shape: &'a Shape) -> bool {
        let (mut state, mut has_stores) = (State::at_entry(MACHINE), false);
        for step in &self.frame.prologue {
            state = state.after(step);
            if let Step::Save { registers, cfa_offset, grow, .. } = step {
                has_stores |= (registers.len(), *grow, i64::from(*cfa_offset)) != (1, 8, -state.depth);
            }
        }
        // A store counts from the frame's base, which must not move afterwards.
        if !shape.extends(self.shape) || has_stores && shape.cfa() != self.shape.cfa() {
            return false;
        }
        let Some(steps) = shape.steps(MACHINE, self.shape, state.depth, offset - self.start, false) else {
            return false;
        };
        let mut frame = self.frame.clone();
        frame.prologue.extend(steps);
        let fits = record(&frame, false).is_ok();
        if fits {
            (self.frame, self.shape) = (frame, shape);
        }
        fits
    }

    fn close(self, end: u32, has_handler: bool) -> Result<Fragment, Problem> {
        let Self { start, frame, is_guard, .. } = self;
        let is_chained = start != 0;
        let data = record(&frame, has_handler && !is_chained);
        let mut data = data.map_err(|problem| problem.after(format_args!("at offset {start}, ")))?;
        data[0] |= if is_chained { CHAINED } else { 0 };
        if is_guard {
            (data[0], data[1]) = (data[0] & !VERSION | 2, (end - start) as u8);
        }
        Ok(Fragment { code: start..end, data, is_chained })
    }
}

fn record(frame: &Frame, has_handler: bool) -> Result<Vec<u8>, Problem> {
    encode(Function { frame, epilogues: &[], size: 0, has_handler })
}
