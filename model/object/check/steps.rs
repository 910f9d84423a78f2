//! A frame's steps do not contradict the instructions that they describe.
//!
//! A step may be stated some instructions late, so a step is checked here only if exactly one instruction lies between
//! it and the step before. Lowering follows all of the code (`dwarf/frame/flow`), and checks the rest.

use super::{Checked, require};
use crate::model::error::Problem;
use crate::model::object::code::{Decoder, Effect, Operand, Transfer, stack_pointer};
use crate::model::object::frame::{Frame, State, Step};
use crate::model::object::register::{Machine, Register};
use crate::model::target::Arch;

/// The frame must have passed `check::frame`, so that its steps lie within the code.
pub fn steps(arch: Arch, frame: &Frame, code: &[u8]) -> Checked {
    let is_false = frame.prologue.is_empty() && frame.rows().is_empty() && starts_by_growing(arch, code);
    require!(!is_false, "its frame is empty, but its first instruction lowers the stack pointer", "state the prologue");
    let judge = Judge { arch, machine: Machine::of(arch), frame, code };
    let body = judge.run(0, State::at_entry(judge.machine), &frame.prologue)?;
    frame.epilogues.iter().try_for_each(|epilogue| judge.run(epilogue.start, body, &epilogue.steps).map(drop))
}

fn starts_by_growing(arch: Arch, code: &[u8]) -> bool {
    if arch == Arch::X86_64 {
        return matches!(code, [0x50..=0x57, ..] | [0x41, 0x50..=0x57, ..] | [0x48, 0x81 | 0x83, 0xec, ..]);
    }
    Decoder::new(arch, code).at(0).and_then(|first| first.effect.rise(arch)).is_some_and(|rise| rise < 0)
}

struct Judge<'a> {
    arch: Arch,
    machine: &'static Machine,
    frame: &'a Frame,
    code: &'a [u8],
}

impl Judge<'_> {
    /// Checks the steps of a prologue or an epilogue that begins at `start`, and returns the state after them.
    fn run(&self, mut start: u32, mut before: State, steps: &[Step]) -> Result<State, Problem> {
        for steps in steps.chunk_by(|a, b| a.end() == b.end()) {
            let (end, after) = (steps[0].end(), steps.iter().fold(before, State::after));
            let bytes = &self.code[start as usize..end as usize];
            if !self.is_usual(steps, bytes, before)
                && let Some(only) = Decoder::new(self.arch, bytes).at(0).filter(|first| first.size == end - start)
            {
                let judged = self.instruction(only.effect, steps, before, after);
                judged.map_err(|problem| {
                    problem.after(format_args!("the frame step that ends at {end} is not true: the instruction "))
                })?;
            }
            (start, before) = (end, after);
        }
        Ok(before)
    }

    /// A fast path for x86-64: whether `bytes` are the usual encoding of the step, so that no decoder is needed.
    fn is_usual(&self, steps: &[Step], bytes: &[u8], before: State) -> bool {
        let is_of = |registers: &[Register], opcode: u8| match *bytes {
            [byte] | [0x41, byte] if byte & !7 == opcode => {
                registers == [Register::general(Arch::X86_64, byte & 7 | if bytes.len() == 2 { 8 } else { 0 })]
            }
            _ => false,
        };
        self.arch == Arch::X86_64
            && match (steps, bytes) {
                ([Step::Save { registers, cfa_offset, grow: 8, .. }], _) => {
                    is_of(registers, 0x50) && i64::from(*cfa_offset) == -before.depth - 8
                }
                ([Step::Restore { registers, shrink: 8, .. }], _) => {
                    is_of(registers, 0x58)
                        && self.frame.homes(self.machine).any(|home| home == (registers[0], -before.depth))
                }
                ([Step::SetFrame { register: Register::RBP, offset: 0, .. }], [0x48, 0x89, 0xe5]) => true,
                ([Step::Grow { bytes: stated, .. }], &[0x48, 0x83, 0xec, found @ ..0x80])
                | ([Step::Shrink { bytes: stated, .. }], &[0x48, 0x83, 0xc4, found @ ..0x80]) => {
                    *stated == u32::from(found)
                }
                _ => false,
            }
    }

    fn instruction(&self, effect: Effect, steps: &[Step], before: State, after: State) -> Checked {
        // Once a frame register is set, the frame may omit moves of the stack pointer, so they go unchecked.
        if let (Some(rise), None) = (effect.rise(self.arch), before.base) {
            let stated = before.depth - after.depth;
            let drops_arguments = after.depth == 0 && stated > 0 && rise > stated;
            require!(rise == stated || drops_arguments, "moves the stack pointer by {rise}, not by {stated}");
        }
        let stack = stack_pointer(self.arch);
        match (effect, steps) {
            (Effect::Store(transfer) | Effect::Load(transfer), _) if transfer.base == stack => {
                self.transfer(transfer, before, after)
            }
            (Effect::Set(target, Operand::Offset(source, found)), &[Step::SetFrame { register, offset, .. }]) => {
                let is_true = source != stack || (target, found) == (register.number, offset.into());
                require!(is_true, "does not set {register} to the stack pointer plus {offset}");
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn transfer(&self, transfer: Transfer, before: State, after: State) -> Checked {
        let changed =
            self.frame.homes(self.machine).filter(|&(each, _)| before.has_saved(each) != after.has_saved(each));
        for (stated, home) in changed {
            for (found, offset) in transfer.slots(self.machine) {
                let (is_same, slot) = (found.dwarf() == stated.dwarf(), offset - before.depth);
                require!(is_same || slot != home, "moves {found}, not {stated}");
                require!(!is_same || slot == home || before.base.is_some(), "has {stated} at {slot}, not at {home}");
            }
        }
        Ok(())
    }
}
