//! Follows every path through a function, from its entry.
//!
//! Two things cannot be read from an instruction. The first is whether a call returns. So the code after a call is
//! followed only after all jumps: if a jump reached that code with a different frame, the call does not return.
//!
//! The second is where a jump table or an exception leads. So code that no path has reached is tried with the frame of
//! each indirect jump, and with the body's. A wrong guess shows when the code returns, or joins code already visited.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use super::facts::{Facts, Run, Value};
use super::{Function, Obstacle};
use crate::model::object::code::{Decoder, ELSEWHERE, Effect, Instruction, Operand};

/// How many times, on average, each byte may be visited. It keeps the time linear, whatever the code.
const VISITS_PER_BYTE: usize = 32;
/// The limit on different frames among a function's indirect jumps.
const MOST_GUESSES: usize = 8;

/// An instruction that some path reaches, and the frame before it runs.
#[derive(Clone, Copy)]
pub struct Visit {
    pub offset: u32,
    pub instruction: Instruction,
    pub facts: Facts,
    is_padding: bool,
}

impl Visit {
    pub fn end(&self) -> u32 {
        self.offset + self.instruction.size
    }
}

/// What the walk knows of one byte of the code.
#[derive(Clone, Copy, PartialEq)]
enum Mark {
    Unreached,
    /// An instruction starts here, with this index in `visits`.
    Start(u32),
    /// A later byte of an instruction, or data.
    Covered,
}

/// A frame that unreached code may be entered with, such as the frame at an indirect jump.
#[derive(Clone, Copy)]
struct Guess {
    facts: Facts,
    /// Whether this frame probably reaches code of this function. A jump after an epilogue is more likely a tail call.
    is_likely: bool,
}

/// What trying a guess has changed, so that it can be undone, and the evidence that it is right.
#[derive(Default)]
struct Trial {
    marks: Vec<(u32, Mark)>,
    facts: Vec<(u32, Facts)>,
    /// Whether the code returned, joined visited code, or made a call with the body's frame. Each settles the guess.
    is_confirmed: bool,
    /// Whether the trial met an instruction other than no-ops and traps.
    does_work: bool,
}

struct Walk<'f> {
    function: &'f Function<'f>,
    decoder: Decoder<'f>,
    marks: Vec<Mark>,
    visits: Vec<Visit>,
    /// The jump targets that are yet to be followed, each with the facts at its jump.
    jumps: Vec<(u32, Facts)>,
    /// The ends of calls that are yet to be followed, each with the call's index in `visits`.
    returns: BinaryHeap<Reverse<(u32, u32)>>,
    guesses: Vec<Guess>,
    /// The facts common to all of the body's calls, which therefore hold at a landing pad.
    at_calls: Option<Facts>,
    /// The guess that is being tried, with the number of visits made before it.
    trial: Option<(usize, Trial)>,
    /// How many more visits the walk may make before it gives up.
    budget: usize,
}

/// Every instruction that can run, in rising order.
pub fn walk(function: &Function<'_>) -> Result<Vec<Visit>, Obstacle> {
    let size = function.code.len();
    let mut walk = Walk {
        function,
        decoder: Decoder::new(function.arch, function.code),
        marks: vec![Mark::Unreached; size],
        visits: Vec::new(),
        jumps: Vec::new(),
        returns: BinaryHeap::new(),
        guesses: Vec::new(),
        at_calls: None,
        trial: None,
        budget: VISITS_PER_BYTE * size,
    };
    let mut entry = Run::new(function, Facts::of(function.entry()));
    entry.take_steps(0, entry.facts, Effect::Call)?;
    walk.explore(0, entry.facts, false)?;
    walk.explore_the_rest()?;
    let mut visits = walk.visits;
    visits.retain(|visit| !visit.is_padding);
    visits.sort_unstable_by_key(|visit| visit.offset);
    Ok(visits)
}

impl Walk<'_> {
    /// Follows all code that is reachable from `offset`. `may_not_run` says that `offset` may be dead, as after a call:
    /// then a conflict there, or after no-ops there, only ends the path.
    fn explore(&mut self, offset: u32, facts: Facts, may_not_run: bool) -> Result<(), Obstacle> {
        self.follow(offset, facts, may_not_run)?;
        loop {
            if let Some((offset, facts)) = self.jumps.pop() {
                self.follow(offset, facts, false)?;
            } else if let Some(Reverse((offset, call))) = self.returns.pop() {
                let call = self.visits[call as usize];
                let mut run = Run::new(self.function, call.facts);
                run.take(call.offset, call.instruction)?;
                self.follow(offset, run.facts, true)?;
            } else {
                return Ok(());
            }
        }
    }

    /// Follows one straight run of code, and notes where else it leads.
    fn follow(&mut self, mut offset: u32, facts: Facts, mut may_not_run: bool) -> Result<(), Obstacle> {
        let (mut run, mut table) = (Run::new(self.function, facts), None);
        while let Some(index) = self.arrive(offset, run.facts, may_not_run)? {
            let Visit { instruction, facts, .. } = self.visits[index as usize];
            let (end, effect) = (offset + instruction.size, instruction.effect);
            run.facts = facts;
            self.note_evidence(effect, facts);
            match effect {
                Effect::Call => {
                    self.returns.push(Reverse((end, index)));
                    break;
                }
                Effect::Jump(target) => return self.jump(offset, target, facts),
                Effect::Indirect(operand) => match run.value(operand) {
                    Some(Value::Place(target)) => return self.jump(offset, target, facts),
                    _ => return self.jump_through_table(offset, end, table, facts),
                },
                Effect::Return => return self.leave(offset, facts, false),
                Effect::Trap => break,
                Effect::Branch(target) => self.jump(offset, target, facts)?,
                Effect::Set(_, Operand::Place(place)) => table = Some(place),
                Effect::Literal { at, size } => self.cover(at, size),
                Effect::Load(transfer) => {
                    if let Some(Value::Place(at)) = run.value(Operand::Offset(transfer.base, transfer.offset.into())) {
                        self.cover(at, transfer.registers[0].map_or(0, |each| self.function.machine.size(each)).into());
                    }
                }
                _ => {}
            }
            run.take(offset, instruction)?;
            (offset, may_not_run) = (end, may_not_run && effect == Effect::Nop);
        }
        Ok(())
    }

    /// Merges `facts` into the instruction at `offset`. Returns its index in `visits`, if it is new or its facts
    /// changed.
    fn arrive(&mut self, offset: u32, facts: Facts, may_not_run: bool) -> Result<Option<u32>, Obstacle> {
        let refuse = |what| if may_not_run { Ok(None) } else { Err(Obstacle::doubt(offset, what)) };
        self.budget = self.budget.checked_sub(1).ok_or_else(|| Obstacle::doubt(offset, "it has too many paths"))?;
        let index = match self.marks.get(offset as usize) {
            None => return Ok(None),
            Some(Mark::Start(_)) if may_not_run && self.trial.as_ref().is_some_and(|(_, trial)| !trial.does_work) => {
                return Ok(None);
            }
            Some(&Mark::Start(index)) => index,
            Some(Mark::Covered) if may_not_run || self.trial.is_some() => return refuse("code runs into data"),
            Some(_) => return self.visit(offset, facts).map_or_else(refuse, |index| Ok(Some(index))),
        };
        self.visits[index as usize].is_padding = false;
        let known = &mut self.visits[index as usize].facts;
        let Some(met) = known.meet(facts) else { return refuse("two paths meet with different frames") };
        if let Some((older, trial)) = &mut self.trial
            && (index as usize) < *older
        {
            trial.is_confirmed |= !may_not_run;
            trial.facts.push((index, *known));
        }
        Ok((std::mem::replace(known, met) != met).then_some(index))
    }

    fn visit(&mut self, offset: u32, facts: Facts) -> Result<u32, &'static str> {
        let decoded = self.decoder.at(offset).ok_or("the bytes are no known instruction")?;
        let instruction = self.function.relocated(offset, decoded);
        let rest = &self.marks[offset as usize + 1..(offset + instruction.size) as usize];
        if self.trial.is_some() && rest.iter().any(|&mark| mark != Mark::Unreached) {
            return Err("two instructions overlap");
        }
        let index = self.visits.len() as u32;
        self.visits.push(Visit { offset, instruction, facts, is_padding: false });
        self.mark(offset, Mark::Start(index));
        self.cover(offset.into(), instruction.size);
        Ok(index)
    }

    fn mark(&mut self, offset: u32, mark: Mark) {
        let old = std::mem::replace(&mut self.marks[offset as usize], mark);
        if let Some((_, trial)) = &mut self.trial {
            trial.marks.push((offset, old));
        }
    }

    /// Marks unreached bytes as data, or as the rest of an instruction, so that no guess starts in them.
    fn cover(&mut self, start: i64, size: u32) {
        let Some(start) = self.function.within(start) else { return };
        for offset in start..start.saturating_add(size).min(self.marks.len() as u32) {
            if self.marks[offset as usize] == Mark::Unreached {
                self.mark(offset, Mark::Covered);
            }
        }
    }

    /// Records what an instruction shows about the current trial or, outside a trial, about landing pads.
    fn note_evidence(&mut self, effect: Effect, facts: Facts) {
        let is_call_in_body = effect == Effect::Call && facts.state(self.function.body) == self.function.body;
        if let Some((_, trial)) = &mut self.trial {
            trial.does_work |= !matches!(effect, Effect::Nop | Effect::Trap);
            trial.is_confirmed |= is_call_in_body;
        } else if is_call_in_body {
            self.at_calls = self.at_calls.unwrap_or(facts).meet(facts);
        }
    }

    fn jump(&mut self, from: u32, target: i64, facts: Facts) -> Result<(), Obstacle> {
        let Some(target) = self.function.within(target) else { return self.leave(from, facts, true) };
        self.jumps.push((target, facts));
        Ok(())
    }

    /// Checks a return, or a jump out of the function. The frame must be gone, except that a jump may keep the body's
    /// whole frame, to reach a cold part of the function that lies elsewhere.
    fn leave(&mut self, offset: u32, facts: Facts, is_jump: bool) -> Result<(), Obstacle> {
        let Function { body, machine, has_handler, .. } = *self.function;
        if !facts.has_base && facts.depth == Some(machine.call_depth.into()) {
            // With a personality, a jump out may lead to a landing pad in a cold part, so it confirms no guess.
            self.trial.iter_mut().for_each(|(_, trial)| trial.is_confirmed |= !is_jump || !has_handler);
        } else if !is_jump || facts.state(body) != body {
            return Err(Obstacle::doubt(offset, "the function is left before its frame has been taken down"));
        }
        Ok(())
    }

    fn jump_through_table(&mut self, from: u32, end: u32, table: Option<i64>, facts: Facts) -> Result<(), Obstacle> {
        let table = table.and_then(|table| self.function.within(table));
        if table.is_some_and(|table| (end..end.saturating_add(16)).contains(&table) && self.read_table(table, facts)) {
            return Ok(());
        }
        let (body, entry) = (self.function.body, self.function.entry());
        let is_likely = !facts.has_begun || facts.state(body) != entry;
        let is_same = |guess: &Guess| guess.facts.state(body) == facts.state(body) && guess.is_likely == is_likely;
        match self.guesses.iter().position(is_same) {
            Some(index) => self.guesses[index].facts = self.guesses[index].facts.meet(facts).unwrap_or(facts),
            None if self.guesses.len() < MOST_GUESSES => self.guesses.push(Guess { facts, is_likely }),
            None => return Err(Obstacle::doubt(from, "it jumps through tables with too many different frames")),
        }
        Ok(())
    }

    /// Follows a jump table in the code, whose entries are four-byte offsets from its start. Returns whether it had
    /// any.
    fn read_table(&mut self, table: u32, facts: Facts) -> bool {
        let (mut at, mut limit) = (table, self.marks.len() as u32);
        while let Some(&entry) = self.function.code[at as usize..limit as usize].first_chunk()
            && !matches!(self.marks[at as usize], Mark::Start(_))
            && let Some(target) = self.function.within(i64::from(table) + i64::from(i32::from_le_bytes(entry)))
            && !(table..at + 4).contains(&target)
        {
            self.cover(at.into(), 4);
            self.jumps.push((target, facts));
            at += 4;
            limit = if target > table { limit.min(target) } else { limit };
        }
        at > table
    }

    /// Finds the frame of each stretch that no path has reached.
    fn explore_the_rest(&mut self) -> Result<(), Obstacle> {
        // Two passes, since a later stretch may jump to an unsettled one, or hold the indirect jump that explains it.
        for is_last in [false, true] {
            let mut offset = 0;
            while let Some(start) = self.next_unreached(offset) {
                offset = start + 1;
                let Err(problem) = self.guess(start) else { continue };
                let length = self.marks[start as usize..].iter().take_while(|&&mark| mark == Mark::Unreached).count();
                offset = start + length as u32;
                if self.budget == 0 || is_last && self.may_matter(start, offset) {
                    return Err(problem);
                }
            }
        }
        Ok(())
    }

    fn next_unreached(&self, from: u32) -> Option<u32> {
        let align = self.function.machine.instruction_align;
        let mut offsets = (from.checked_next_multiple_of(align.into())?..self.marks.len() as u32).step_by(align.into());
        offsets.find(|&offset| self.marks[offset as usize] == Mark::Unreached)
    }

    /// Whether bytes that fit no guess are an error: they may be code for which the body's row is wrong, and not data.
    fn may_matter(&mut self, start: u32, end: u32) -> bool {
        let (function, likely) = (self.function, self.guesses.iter().filter(|guess| guess.is_likely));
        if !function.has_handler && likely.clone().next().is_none() {
            return false;
        }
        if likely.clone().any(|guess| guess.facts.state(function.body) != function.body) {
            let is_padding = |byte: &u8| matches!(byte, 0 | 0x90 | 0xcc);
            return !function.code[start as usize..end as usize].iter().all(is_padding);
        }
        (start..end).step_by(function.machine.instruction_align.into()).any(|offset| {
            match self.decoder.at(offset).map(|decoded| function.relocated(offset, decoded).effect) {
                Some(Effect::Return | Effect::Indirect(_)) => true,
                Some(Effect::Jump(target)) => target == ELSEWHERE,
                _ => false,
            }
        })
    }

    /// The frames that unreached code may have, the best first.
    fn candidates(&self) -> Vec<Guess> {
        let Function { body, has_handler, .. } = *self.function;
        let mut in_body = Facts::of(body);
        (in_body.depth, in_body.has_begun) = (body.base.is_none().then_some(body.depth), true);
        let mut all = self.guesses.clone();
        // A landing pad has the body's frame, and so has most code that seems dead.
        if !all.iter().any(|guess| guess.is_likely && guess.facts.state(body) == body) {
            all.push(Guess { facts: self.at_calls.unwrap_or(in_body), is_likely: has_handler });
        }
        all.push(Guess { facts: Facts::of(self.function.entry()), is_likely: false });
        all.sort_by_key(|guess| (!guess.is_likely, guess.facts.state(body) != body));
        all
    }

    /// Explores from `start` with the candidate frame that fits. It fails if none fits, or if the choice is ambiguous.
    fn guess(&mut self, start: u32) -> Result<(), Obstacle> {
        let (mut first_problem, mut fitting) = (None, Vec::new());
        for guess in self.candidates() {
            if !guess.is_likely && !fitting.is_empty() {
                break;
            }
            match self.attempt(start, guess.facts, |trial| trial.is_confirmed || !trial.does_work) {
                Ok(true) => return Ok(()),
                Ok(false) => fitting.push(guess),
                Err(problem) => _ = first_problem.get_or_insert(problem),
            }
        }
        match (&fitting[..], first_problem) {
            (&[only], _) if only.is_likely => self.attempt(start, only.facts, |_| true).map(drop),
            ([], Some(problem)) => Err(Obstacle { is_sure: false, ..problem }),
            _ => Err(Obstacle::doubt(start, "nothing shows with which frame the code is reached")),
        }
    }

    /// Explores from `start` as a trial, which is undone unless it succeeds and `keeps` accepts it. Returns whether the
    /// trial was kept.
    fn attempt(&mut self, start: u32, facts: Facts, keeps: impl Fn(&Trial) -> bool) -> Result<bool, Obstacle> {
        let guesses = self.guesses.clone();
        self.trial = Some((self.visits.len(), Trial::default()));
        let explored = self.explore(start, facts, true);
        let (older, trial) = self.trial.take().unwrap_or_default();
        let explored = explored.and_then(|()| match self.visits.len() > older {
            true => Ok(keeps(&trial)),
            false => Err(Obstacle::doubt(start, "the bytes are no known instruction")),
        });
        if let Ok(true) = explored {
            let is_padding = !trial.does_work && facts.state(self.function.body) == self.function.body;
            self.visits[older..].iter_mut().for_each(|visit| visit.is_padding = is_padding);
        } else {
            trial.marks.into_iter().rev().for_each(|(offset, mark)| self.marks[offset as usize] = mark);
            trial.facts.into_iter().rev().for_each(|(index, facts)| self.visits[index as usize].facts = facts);
            self.visits.truncate(older);
            self.jumps.clear();
            self.returns.clear();
            self.guesses = guesses;
        }
        explored
    }
}
