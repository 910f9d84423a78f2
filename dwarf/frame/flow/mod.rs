//! The state of a function's frame at each of its instructions.
//!
//! A `Frame` states its prologue, and perhaps its epilogues (Cranelift states none). But a function may also return
//! before its prologue, share an epilogue's tail, or push arguments. So the code is followed from its entry, along
//! every path. Code that cannot be followed is refused, unless its frame states epilogues, which are then taken on
//! trust.

mod facts;
mod walk;

use std::borrow::Cow;

use smallvec::SmallVec;

use self::walk::{Visit, walk};
use crate::model::error::{Result, problem};
use crate::model::object::Object;
use crate::model::object::code::{ELSEWHERE, Effect, Instruction, Operand};
use crate::model::object::frame::{Frame, State, Step};
use crate::model::object::ids::SymbolId;
use crate::model::object::register::{Machine, Register};
use crate::model::object::reloc::Relocation;
use crate::model::object::symbol::Place;
use crate::model::target::Arch;

/// The state from an offset up to the next row's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row {
    pub offset: u32,
    pub state: State,
}

/// A function's frame, throughout its code.
pub struct Flow {
    /// The first row is at offset 0, and each differs from the one before.
    pub rows: Vec<Row>,
    /// Whether the rows are just what the frame's steps say.
    pub is_as_stated: bool,
    /// Whether all code outside the prologue and the epilogues has the body's state, as compact unwind requires.
    pub is_plain: bool,
    /// The first offset at which the body has moved the stack pointer while the frame register is set.
    pub moves_stack: Option<u32>,
    /// The end of each call after the prologue.
    pub calls: Vec<u32>,
}

/// Why the code could not be followed.
struct Obstacle {
    offset: u32,
    what: Cow<'static, str>,
    /// Whether this proves the stated frame false. Otherwise stated epilogues are trusted in spite of the obstacle.
    is_sure: bool,
}

impl Obstacle {
    fn sure(offset: u32, what: impl Into<Cow<'static, str>>) -> Self {
        Self { offset, what: what.into(), is_sure: true }
    }

    fn doubt(offset: u32, what: &'static str) -> Self {
        Self { offset, what: what.into(), is_sure: false }
    }
}

/// A function of a prepared object, with its frame.
pub struct Function<'a> {
    object: &'a Object,
    id: SymbolId,
    place: Place,
    /// The relocations of its whole section, in rising order.
    relocations: &'a [Relocation],
    pub arch: Arch,
    pub machine: &'static Machine,
    pub code: &'a [u8],
    pub frame: &'a Frame,
    pub has_handler: bool,
    pub prologue_end: u32,
    /// The state after the prologue.
    pub body: State,
    /// Each saved register, with its offset from the CFA.
    pub homes: SmallVec<[(Register, i64); 8]>,
    /// The state after each step of the prologue.
    states: SmallVec<[State; 4]>,
}

impl<'a> Function<'a> {
    /// `None` if the symbol has no frame, or is not defined here.
    pub fn new(object: &'a Object, id: SymbolId) -> Option<Self> {
        let (symbol, arch) = (object.symbol(id), object.arch());
        let (frame, place, machine) = (symbol.frame.as_deref()?, symbol.place?, Machine::of(arch));
        let (section, mut body) = (&object.sections[place.section], State::at_entry(machine));
        let advance = |step| {
            body = body.after(step);
            body
        };
        let states = frame.prologue.iter().map(advance).collect();
        Some(Self {
            object,
            id,
            place,
            relocations: &section.relocations,
            arch,
            machine,
            code: &section.bytes[place.offset as usize..][..place.size as usize],
            frame,
            has_handler: symbol.handler.is_some(),
            prologue_end: frame.prologue.last().map_or(0, Step::end),
            body,
            homes: frame.homes(machine).collect(),
            states,
        })
    }

    pub fn entry(&self) -> State {
        State::at_entry(self.machine)
    }

    pub fn flow(&self) -> Result<Flow> {
        let as_stated = || Flow {
            rows: self.stated_rows(),
            is_as_stated: true,
            is_plain: true,
            moves_stack: None,
            calls: Vec::new(),
        };
        if self.frame.prologue.is_empty() || self.has_nothing_to_find() {
            return Ok(as_stated());
        }
        let has_epilogues = !self.frame.epilogues.is_empty();
        let Obstacle { offset, what, is_sure } = match walk(self).and_then(|visits| self.summary(visits)) {
            Ok(flow) => return Ok(flow),
            Err(problem) if has_epilogues && !problem.is_sure => return Ok(as_stated()),
            Err(problem) => problem,
        };
        let problem = match is_sure {
            true => problem!("its frame is not true of its code: at offset {offset}, {what}", "correct the frame"),
            false => {
                problem!("its epilogues cannot be inferred: at offset {offset}, {what}", "state them in its frame")
            }
        };
        Err(self.object.symbol(self.id).error(problem))
    }

    /// Whether the walk can be skipped: an x86-64 function that has a frame register, and runs straight to its one
    /// stated epilogue. The test is that no byte looks like a branch opcode, which avoids building the costly decoder.
    fn has_nothing_to_find(&self) -> bool {
        let may_branch =
            |byte: &u8| matches!(byte, 0x0f | 0x70..=0x7f | 0xc2 | 0xc3 | 0xe0..=0xe3 | 0xe9 | 0xeb | 0xff);
        let [only] = &self.frame.epilogues[..] else { return false };
        self.arch == Arch::X86_64
            && self.body.base.is_some()
            && !self.has_handler
            && only.end as usize == self.code.len()
            && !self.code[..only.start as usize].iter().any(may_branch)
    }

    /// The rows that the frame's steps give, read in the order of their offsets.
    pub fn stated_rows(&self) -> Vec<Row> {
        let mut rows = Vec::with_capacity(2 * self.states.len() + 1);
        self.add(&mut rows, 0, self.entry());
        self.frame.prologue.iter().zip(&self.states).for_each(|(step, &state)| self.add(&mut rows, step.end(), state));
        for epilogue in &self.frame.epilogues {
            let mut state = self.body;
            for step in &epilogue.steps {
                state = state.after(step);
                self.add(&mut rows, step.end(), state);
            }
            self.add(&mut rows, epilogue.end, self.body);
        }
        rows
    }

    fn add(&self, rows: &mut Vec<Row>, offset: u32, state: State) {
        // A row at the function's end would describe no instruction.
        if offset as usize >= self.code.len() {
            return;
        }
        rows.pop_if(|last| last.offset == offset);
        if rows.last().is_none_or(|last| last.state != state) {
            rows.push(Row { offset, state });
        }
    }

    /// Turns the visited instructions into rows, and compares those with the stated frame.
    fn summary(&self, mut visits: Vec<Visit>) -> Result<Flow, Obstacle> {
        self.frame.prologue.iter().try_for_each(|step| is_taken(step.end(), &visits))?;
        self.settle_depths(&mut visits);

        let (body, mut rows, mut is_plain, mut moves_stack) = (self.body, Vec::new(), true, None);
        let mut previous: Option<&Visit> = None;
        for visit @ &Visit { offset, facts, instruction, .. } in &visits {
            let (state, reached) = (facts.state(body), previous.map_or(0, Visit::end));
            // Unreachable bytes get the body's state, which every unwind format can express.
            if (self.prologue_end..offset).contains(&reached) {
                self.add(&mut rows, reached, body);
            }
            self.add(&mut rows, offset, state);
            if offset < self.prologue_end {
                is_plain &= instruction.effect != Effect::Call || state.saved == body.saved;
            } else if state != body {
                let is_fallen_into = reached == offset && previous.is_some_and(|it| it.instruction.effect.goes_on());
                is_plain &= is_fallen_into && instruction.effect != Effect::Call && state.depth <= body.depth;
            } else if facts.depth != Some(body.depth) {
                moves_stack.get_or_insert(offset);
            }
            previous = Some(visit);
        }
        self.add(&mut rows, previous.map_or(0, Visit::end), body);

        let stated = self.stated_rows();
        let is_true = |visit: &Visit| visit.facts.allow(state_at(&stated, visit.offset));
        let is_as_stated = !self.frame.epilogues.is_empty() && visits.iter().all(is_true);
        let calls = visits.iter().filter(|visit| visit.instruction.effect == Effect::Call);
        let calls = calls.map(Visit::end).filter(|&end| end > self.prologue_end).collect();
        Ok(Flow { rows: if is_as_stated { stated } else { rows }, is_as_stated, is_plain, moves_stack, calls })
    }

    /// Corrects depths by working backwards. While the frame register is set, the depth may be unknown, or wrong after
    /// a callee that pops its arguments. Reloading the frame register reveals the depth there, and so just before.
    fn settle_depths(&self, visits: &mut [Visit]) {
        for index in (1..visits.len()).rev() {
            let (next, visit) = (visits[index], &mut visits[index - 1]);
            let Instruction { size, effect } = visit.instruction;
            if visit.facts.has_base
                && visit.offset >= self.prologue_end
                && effect.goes_on()
                && visit.offset + size == next.offset
                && let (Some(depth), Some(rise)) = (next.facts.depth, effect.rise(self.arch))
                && visit.facts.depth != Some(depth + rise)
            {
                visit.facts.move_stack(Some(depth + rise), &self.homes);
            }
        }
    }

    /// The prologue's steps for the instruction that ends at an offset, and its states before and after them.
    fn steps_that_end(&self, end: u32) -> (&'a [Step], State, State) {
        let steps = &self.frame.prologue;
        let [first, last] = [steps.partition_point(|it| it.end() < end), steps.partition_point(|it| it.end() <= end)];
        let after = |count: usize| count.checked_sub(1).map_or(self.entry(), |index| self.states[index]);
        (&steps[first..last], after(first), after(last))
    }

    /// Whether an offset lies in the prologue or in a stated epilogue.
    fn is_stated(&self, offset: u32) -> bool {
        let epilogues = &self.frame.epilogues;
        let next = epilogues.get(epilogues.partition_point(|epilogue| epilogue.end <= offset));
        offset < self.prologue_end || next.is_some_and(|epilogue| epilogue.start <= offset)
    }

    /// `offset`, if it lies in the function and is aligned for an instruction.
    fn within(&self, offset: i64) -> Option<u32> {
        let offset = u32::try_from(offset).ok().filter(|&offset| (offset as usize) < self.code.len())?;
        offset.is_multiple_of(self.machine.instruction_align.into()).then_some(offset)
    }

    /// The instruction with its target taken from its relocation, if it has one.
    pub fn relocated(&self, offset: u32, Instruction { size, effect }: Instruction) -> Instruction {
        let target = |unrelocated: i64| {
            let start = self.place.offset + u64::from(offset);
            let next = self.relocations.get(self.relocations.partition_point(|each| u64::from(each.offset) < start));
            let own = next.filter(|each| u64::from(each.offset) < start + u64::from(size));
            own.map_or(unrelocated, |relocation| self.place_of(relocation))
        };
        let effect = match effect {
            Effect::Jump(to) => Effect::Jump(target(to)),
            Effect::Branch(to) => Effect::Branch(target(to)),
            Effect::Set(register, Operand::Place(at)) => Effect::Set(register, Operand::Place(target(at))),
            Effect::Literal { at, size } => Effect::Literal { at: target(at), size },
            _ => effect,
        };
        Instruction { size, effect }
    }

    /// The offset in the function that a relocation refers to, or `ELSEWHERE`. Offset 0 is `ELSEWHERE` too, since a
    /// jump to the function's own start is a tail call.
    fn place_of(&self, relocation: &Relocation) -> i64 {
        let is_direct = relocation.kind.is_direct();
        let place = self.object.symbol(relocation.symbol).place.filter(|place| place.section == self.place.section);
        let offset =
            place.map(|place| (place.offset as i64 - self.place.offset as i64).saturating_add(relocation.addend));
        offset.filter(|&offset| is_direct && offset > 0).unwrap_or(ELSEWHERE)
    }
}

/// Checks that some path takes the step of the prologue that ends at an offset.
fn is_taken(end: u32, visits: &[Visit]) -> Result<(), Obstacle> {
    let goes_on = |effect: Effect| effect.goes_on() || matches!(effect, Effect::Call | Effect::Branch(_));
    match visits[..visits.partition_point(|visit| visit.offset < end)].last() {
        _ if end == 0 => Ok(()),
        Some(last) if last.end() == end && goes_on(last.instruction.effect) => Ok(()),
        Some(last) if last.end() > end => Err(Obstacle::sure(end, "a step ends within an instruction")),
        _ => Err(Obstacle::doubt(end, "no path takes a step of the prologue")),
    }
}

/// The state at `offset`. The first of `rows` must be at offset 0.
pub fn state_at(rows: &[Row], offset: u32) -> State {
    rows[rows.partition_point(|row| row.offset <= offset) - 1].state
}
