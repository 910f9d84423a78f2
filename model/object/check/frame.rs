//! A frame's steps come in order, and each epilogue undoes the prologue.

use std::ops::Range;

use smallvec::SmallVec;

use super::{Checked, require, rules};
use crate::model::object::frame::{Epilogue, Frame, State, Step, slots};
use crate::model::object::register::{Machine, Register};
use crate::model::target::Arch;

pub fn frame(arch: Arch, frame: &Frame, size: u64) -> Checked {
    let machine = Machine::of(arch);
    require!(machine.has_frames(), "{arch} has no frames");
    require!(size > 0, "it has a frame but no code", "give its size");
    require!(!frame.is_signal() || !frame.signs_with_key_b(), "a signal frame cannot sign with key B");
    if !frame.rows().is_empty() {
        let has_steps = !frame.prologue.is_empty() || !frame.epilogues.is_empty();
        require!(!has_steps, "its frame has both steps and rules", "state all of it by rules");
        return rules::rows(machine, frame.rows(), size);
    }
    let mut walk = Walk { machine, state: State::at_entry(machine), at: 0, limit: size };
    for step in &frame.prologue {
        let end = step.end();
        require!(builds(step), "the step that ends at {end} takes the frame down, so it belongs in an epilogue");
        walk.take(step)?;
    }
    homes(machine, frame)?;
    let mut free = walk.at;
    for each @ Epilogue { start, end, .. } in &frame.epilogues {
        let fits = free <= *start && start < end && u64::from(*end) <= size;
        require!(fits, "the epilogue from {start} to {end} must lie between offset {free} and the end, at {size}");
        epilogue(walk, each)?;
        free = *end;
    }
    Ok(())
}

/// Checks that no register is saved twice, and that no two save slots overlap.
fn homes(machine: &Machine, frame: &Frame) -> Checked {
    let mut homes = SmallVec::<[(Register, Range<i64>); 16]>::new();
    for (register, offset) in frame.homes(machine) {
        let slot = offset..offset + i64::from(machine.size(register));
        for (other, taken) in &homes {
            require!(other.dwarf() != register.dwarf(), "the frame saves {register} twice");
            let are_apart = slot.end <= taken.start || taken.end <= slot.start;
            require!(are_apart, "the frame saves {register} on top of {other}");
        }
        homes.push((register, slot));
    }
    Ok(())
}

fn epilogue(body: Walk, &Epilogue { start, end, ref steps }: &Epilogue) -> Checked {
    let mut walk = Walk { limit: end.into(), ..body };
    walk.advance(start)?;
    for step in steps {
        require!(!builds(step), "the step that ends at {} builds the frame, so it belongs in the prologue", step.end());
        walk.take(step)?;
    }
    walk.advance(end)?;
    let left = walk.state.depth - i64::from(walk.machine.call_depth);
    require!(left == 0, "the frame does not balance: the epilogue at {start} leaves {left} bytes on the stack");
    require!(walk.state.saved == 0, "the frame does not balance: the epilogue at {start} leaves a register saved");
    Ok(())
}

fn builds(step: &Step) -> bool {
    matches!(step, Step::Save { .. } | Step::SetFrame { .. } | Step::Grow { .. } | Step::SignReturn { .. })
}

#[derive(Clone, Copy)]
struct Walk {
    machine: &'static Machine,
    state: State,
    at: u32,
    limit: u64,
}

impl Walk {
    fn advance(&mut self, to: u32) -> Checked {
        let (at, limit) = (self.at, self.limit);
        require!(at <= to && u64::from(to) <= limit, "a frame step ends at {to}, but must end from {at} to {limit}");
        require!(to.is_multiple_of(self.machine.instruction_align.into()), "no instruction of the frame ends at {to}");
        self.at = to;
        Ok(())
    }

    fn take(&mut self, step: &Step) -> Checked {
        let end = step.end();
        self.advance(end)?;
        self.allows(step).map_err(|problem| problem.after(format_args!("the frame step that ends at {end}: ")))?;
        self.state = self.state.after(step);
        let (depth, least) = (self.state.depth, self.machine.call_depth.into());
        require!(depth >= least, "the frame does not balance: at {end} it gives back more stack than it took");
        require!(depth <= i32::MAX.into(), "the frame is past the limit of {} bytes", i32::MAX);
        Ok(())
    }

    fn allows(&self, step: &Step) -> Checked {
        let Self { machine, state, .. } = self;
        match step {
            Step::Save { registers, cfa_offset, grow, .. } => self.allows_save(registers, *cfa_offset, *grow)?,
            Step::SetFrame { register, offset, .. } => {
                machine.check(*register)?;
                require!(machine.is_general(*register), "{register} cannot hold an address");
                require!(state.base.is_none(), "the frame register is set already");
                require!(state.has_saved(*register), "it overwrites {register}, which no earlier step saves");
                require!(i64::from(*offset) <= state.depth, "{register} would point into the caller's frame");
            }
            Step::Restore { registers, .. } => {
                for &register in registers {
                    machine.check(register)?;
                    require!(state.has_saved(register), "it restores {register}, which is not saved");
                }
            }
            Step::ResetStack { .. } => require!(state.base.is_some(), "no frame register is set"),
            Step::SignReturn { .. } => {
                require!(machine.is_general(Register::X30), "only aarch64 signs return addresses");
                require!(!state.signed, "the return address is signed already");
            }
            Step::AuthenticateReturn { .. } => require!(state.signed, "the return address is not signed"),
            Step::Grow { .. } | Step::Shrink { .. } => {}
        }
        Ok(())
    }

    fn allows_save(&self, registers: &[Register], cfa_offset: i32, grow: u32) -> Checked {
        let Self { machine, state, .. } = self;
        let top = -(state.depth + i64::from(grow));
        for (register, offset) in slots(machine, registers, cfa_offset) {
            machine.check(register)?;
            require!(!state.has_saved(register), "{register} is saved already");
            require!(offset % i64::from(machine.word) == 0, "cfa_offset is not a multiple of {}", machine.word);
            let clear = offset >= 0 || offset + i64::from(machine.size(register)) <= -i64::from(machine.call_depth);
            require!(clear, "{register} would overwrite the return address, or straddle the CFA");
            // Once a frame register is set, the frame may omit moves of the stack pointer, so `top` proves nothing.
            let inside = grow == 0 || state.base.is_some() || offset >= top;
            require!(inside, "it puts {register} at {offset}, below the stack pointer, which is at {top}");
        }
        Ok(())
    }
}
