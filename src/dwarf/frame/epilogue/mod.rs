//! Finds the epilogues of a frame that states none, as Cranelift's do not.
//!
//! At a return the frame is gone, so reading backwards from it gives the state before each instruction that takes the
//! frame down. A run of those counts only if it agrees with the prologue, slot for slot. On x86-64 a match may lie
//! inside some longer instruction, which does no harm: the processor never stops there.

mod decode;

use std::borrow::Cow;

use self::decode::{Decoder, Undo};
use crate::model::object::Object;
use crate::model::object::frame::{Epilogue, Frame, State, Step, slots};
use crate::model::object::ids::SymbolId;
use crate::model::object::register::{Machine, Register};
use crate::model::object::reloc::Reloc;

/// A function's epilogues, stated or found. Each undoes the whole prologue.
///
/// One that was found may begin with steps that end where it starts. They stand for whatever earlier instructions did.
pub fn epilogues(object: &Object, function: SymbolId) -> Cow<'_, [Epilogue]> {
    let symbol = object.symbol(function);
    let (Some(frame), Some(place)) = (&symbol.frame, symbol.place) else { return Cow::Borrowed(&[]) };
    let decoder = Decoder::of(object.arch()).filter(|_| frame.epilogues.is_empty());
    let (Some(decoder), Some(last)) = (decoder, frame.prologue.last()) else { return Cow::Borrowed(&frame.epilogues) };

    let section = &object.sections[place.section];
    let code = &section.bytes[place.offset as usize..][..place.size as usize];
    let is_call = |offset: usize| {
        let found =
            section.relocations.binary_search_by_key(&(place.offset + offset as u64), |each| each.offset.into());
        found.is_ok_and(|index| section.relocations[index].kind == Reloc::Call)
    };
    let machine = Machine::of(object.arch());
    let body = frame.prologue.iter().fold(State::at_entry(machine), State::after);
    let search = Search { machine, decoder, frame, body, code };
    let (mut found, mut free) = (Vec::new(), last.end() as usize);
    for at in (free..code.len()).step_by(machine.instruction_align.into()) {
        let leaves = (decoder.exit)(&code[at..]).filter(|exit| exit.field.is_none_or(|field| is_call(at + field)));
        if let Some(exit) = leaves.filter(|_| at >= free)
            && let Some((start, steps)) = search.back_from(at, free, false).or_else(|| search.back_from(at, free, true))
        {
            free = at + exit.size;
            found.push(Epilogue { start: start as u32, end: free as u32, steps });
        }
    }
    Cow::Owned(found)
}

struct Search<'a> {
    machine: &'static Machine,
    decoder: &'static Decoder,
    frame: &'a Frame,
    /// The state after the prologue.
    body: State,
    code: &'a [u8],
}

/// What has been read so far, last instruction first.
struct Run {
    start: usize,
    steps: Vec<Step>,
    /// How far the stack pointer lies below the CFA at `start`; unknown once it has been set from the frame register.
    depth: Option<i64>,
    restored: Vec<Register>,
    authenticates: bool,
}

impl Search<'_> {
    /// The start and the steps of the epilogue whose last instruction is at `exit`.
    ///
    /// Where a convention has the callee drop its arguments, the last move of the stack pointer is no part of the frame.
    fn back_from(&self, exit: usize, floor: usize, mut drops_arguments: bool) -> Option<(usize, Vec<Step>)> {
        let depth = Some(self.machine.call_depth.into());
        let mut run = Run { start: exit, steps: Vec::new(), depth, restored: Vec::new(), authenticates: false };
        while let Some(depth) = run.depth {
            let before = &self.code[floor..run.start];
            let mut readings = self.decoder.sizes.iter().filter_map(|&size| {
                Some((size, (self.decoder.undo)(before.get(before.len().checked_sub(size)?..)?, self.machine)?))
            });
            let is_drop = |undo: &Undo| drops_arguments && run.restored.is_empty() && matches!(undo, Undo::Shrink(_));
            let fits = |(_, undo): &(_, Undo)| is_drop(undo) || self.agrees(&run, depth, undo);
            let Some((size, undo)) = readings.find(fits) else { break };
            if is_drop(&undo) {
                drops_arguments = false;
            } else {
                self.prepend(&mut run, depth, undo);
            }
            run.start -= size;
        }
        self.complete(run)
    }

    /// Whether an instruction after which the stack has this depth undoes some part of the prologue.
    fn agrees(&self, run: &Run, depth: i64, undo: &Undo) -> bool {
        let below = |register| self.body.base.filter(|&(base, _)| base == register).map(|(_, below)| below);
        match *undo {
            Undo::Load { first, second, offset, shrink } => {
                let lowest = i64::from(offset) - depth - i64::from(shrink);
                let next = second.map(|second| (second, lowest + i64::from(self.machine.size(first))));
                let is_due = |slot: (Register, i64)| !run.restored.contains(&slot.0) && self.slots().any(|s| s == slot);
                depth + i64::from(shrink) <= self.body.depth && [(first, lowest)].into_iter().chain(next).all(is_due)
            }
            Undo::Shrink(bytes) => bytes > 0 && depth + i64::from(bytes) <= self.body.depth,
            Undo::Reset { base, offset } => {
                run.restored.contains(&base) && below(base) == Some(depth + i64::from(offset))
            }
            Undo::Leave(base) => {
                let depth = depth + i64::from(self.machine.word);
                !run.restored.contains(&base) && below(base) == Some(depth) && self.slots().any(|s| s == (base, -depth))
            }
            Undo::Authenticate => self.body.signed && !run.authenticates,
        }
    }

    fn prepend(&self, run: &mut Run, depth: i64, undo: Undo) {
        let end = run.start as u32;
        let restore = |run: &mut Run, registers: Vec<Register>, shrink: u32| {
            run.restored.extend(&registers);
            run.steps.push(Step::Restore { end, registers, shrink });
            run.depth = Some(depth + i64::from(shrink));
        };
        let reset = |run: &mut Run, offset| {
            run.steps.push(Step::ResetStack { end, offset });
            run.depth = None;
        };
        match undo {
            Undo::Load { first, second, shrink, .. } => {
                restore(run, [first].into_iter().chain(second).collect(), shrink)
            }
            Undo::Shrink(bytes) => {
                run.steps.push(Step::Shrink { end, bytes });
                run.depth = Some(depth + i64::from(bytes));
            }
            Undo::Reset { offset, .. } => reset(run, offset),
            Undo::Leave(base) => {
                restore(run, vec![base], self.machine.word.into());
                reset(run, 0);
            }
            Undo::Authenticate => {
                run.steps.push(Step::AuthenticateReturn { end });
                run.authenticates = true;
            }
        }
    }

    /// Accepts a run that reaches back to where the CFA is still found as in the body.
    fn complete(&self, mut run: Run) -> Option<(usize, Vec<Step>)> {
        let end = run.start as u32;
        match self.body.base {
            _ if run.steps.is_empty() => return None,
            None if run.depth != Some(self.body.depth) => return None,
            Some((base, _)) if !run.restored.contains(&base) => return None,
            Some((_, below)) => {
                let moved = run.depth.filter(|&depth| depth != self.body.depth);
                run.steps.extend(moved.map(|depth| Step::ResetStack { end, offset: (below - depth) as i32 }));
            }
            None => {}
        }
        let saved = self.slots().map(|(register, _)| register);
        let registers: Vec<_> = saved.filter(|register| !run.restored.contains(register)).collect();
        if !registers.is_empty() {
            run.steps.push(Step::Restore { end, registers, shrink: 0 });
        }
        run.steps.reverse();
        Some((run.start, run.steps))
    }

    /// Each saved register, with its offset from the CFA.
    fn slots(&self) -> impl Iterator<Item = (Register, i64)> {
        let saves = self.frame.prologue.iter().filter_map(|step| match step {
            Step::Save { registers, cfa_offset, .. } => Some(slots(self.machine, registers, *cfa_offset)),
            _ => None,
        });
        saves.flatten()
    }
}
