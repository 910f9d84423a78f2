//! Judges the bytes that no known path reaches: landing pads, cases, stripped functions, padding and data.

use foldhash::HashSet;

use super::Finding;
use super::text::{Facts, Start};
use super::trace::Tracer;
use crate::lowering::constant_time::decode::{Destination, Flow};
use crate::model::target::Arch;

const DATA: Facts = Facts::DATA.union(Facts::READ).union(Facts::TABLE);
const DECODED: Facts = Facts::FIRST.union(Facts::INSIDE);

/// How some bytes fare as instructions, up to the first that does not fall through.
#[derive(PartialEq, Eq)]
enum Trial {
    /// They end in a return or a jump, or they call a function.
    Code,
    /// They fall through to what is known to be code.
    Joins,
    Fails,
}

impl Tracer<'_, '_> {
    /// The surest guesses come first, since each may show that other bytes are data.
    pub fn fill_gaps(&mut self) {
        let untyped = self.text.starts.iter().filter(|&(_, &start)| start == Start::Untyped).map(|(&at, _)| at);
        let untyped: Vec<_> = untyped.collect();
        for &at in &untyped {
            if !self.text.is(at, DATA | Facts::TAKEN) {
                self.trace(at);
            }
        }
        for at in std::mem::take(&mut self.text.branched_to) {
            if !self.text.is(at, DATA | DECODED) {
                self.trace(at);
            }
        }
        self.sweep(true);
        self.candidates.extend((0..self.bytes.len()).rev().filter(|&at| self.text.is(at, Facts::TAKEN)));
        self.try_candidates();
        self.sweep(false);
        self.try_candidates();
        // A symbol may name a function that another object calls.
        for at in untyped.into_iter().filter(|&at| !self.text.is(at, DATA | DECODED)) {
            self.findings.insert(at, Finding::Undecoded);
        }
    }

    /// An address that is taken, and not seen to be read, is a function's if it holds well-formed code.
    fn try_candidates(&mut self) {
        while let Some(at) = self.candidates.pop() {
            if self.text.is(at, DATA | DECODED | Facts::END) || self.trial(at) == Trial::Fails {
                continue;
            }
            if !self.text.is(at, Facts::SIZED) && self.start_of(at) == Some(Start::Outside) {
                if !self.text.is(at, Facts::CODE) && !self.is_whole_function(at) {
                    continue;
                }
                self.text.start(at, Start::Certain);
            }
            self.trace(at);
        }
    }

    /// Whether each path is well-formed, up to a return or a call. Tables between functions often pass a single `trial`.
    fn is_whole_function(&mut self, start: usize) -> bool {
        let (mut pending, mut seen) = (vec![start], HashSet::default());
        while let Some(at) = pending.pop() {
            if self.text.is(at, Facts::FIRST | Facts::END) || !seen.insert(at) {
                continue;
            }
            let is_free = !self.text.is(at, DATA | Facts::INSIDE | Facts::REJECTED);
            let Some(instruction) = self.decoder.at(at, false).filter(|it| is_free && !it.is_unlikely) else {
                seen.into_iter().for_each(|at| self.text.facts[at] |= Facts::REJECTED);
                return false;
            };
            if let Flow::Branch(to) | Flow::Jump(Destination::Place(to)) = instruction.flow
                && self.text.reference_in(self.text.place(at), instruction.size).is_none()
            {
                pending.push(to as usize);
            }
            if matches!(instruction.flow, Flow::Next | Flow::Branch(_)) {
                pending.push(at + instruction.size);
            }
        }
        true
    }

    fn start_of(&self, at: usize) -> Option<Start> {
        self.text.starts.range(..=at).next_back().map(|(_, &start)| start)
    }

    /// Traces each gap that has to be code and, unless `is_strict`, each one in a function that looks like code.
    fn sweep(&mut self, is_strict: bool) {
        // The end of the last function that had code in a gap.
        let (mut at, mut pads_end) = (0, 0);
        while at < self.bytes.len() {
            at = self.skip_padding(at);
            if self.text.is(at, DECODED | Facts::END | Facts::DATA | Facts::READ) {
                at += 1;
                continue;
            }
            if !self.text.is(at, Facts::TABLE | Facts::REJECTED) && self.is_code(at, is_strict, at < pads_end) {
                pads_end = self.text.function(at).end;
                self.trace(at);
            }
            at = if self.text.is(at, Facts::FIRST) { at + 1 } else { self.end_of_gap(at) };
        }
    }

    fn is_code(&mut self, at: usize, is_strict: bool, follows_pad: bool) -> bool {
        let has_switch = self.switches.functions.contains(&self.text.function(at).start);
        if self.text.is(at, Facts::CODE) || (has_switch && !self.text.is(at, Facts::TAKEN)) {
            return true;
        }
        if is_strict || self.start_of(at) == Some(Start::Outside) {
            return false;
        }
        // Bytes that are only jumped over often decode by chance, so falling through to code proves little. But a
        // landing pad may fall into the clean-up that it shares with an earlier one.
        let trial = self.trial(at);
        trial == Trial::Code || (trial == Trial::Joins && follows_pad)
    }

    /// The next address at which code may start.
    fn end_of_gap(&self, at: usize) -> usize {
        let starts_code = |at: usize| self.text.is(at, Facts::CODE) && !self.text.is(at - 1, Facts::CODE);
        let is_known = |&at: &usize| self.text.is(at, Facts::FIRST | Facts::ENTRY | Facts::TAKEN | Facts::END);
        (at + 1..).find(|at| is_known(at) || starts_code(*at)).unwrap_or(usize::MAX)
    }

    /// What fails is noted, so that no bytes are tried twice.
    fn trial(&mut self, start: usize) -> Trial {
        let (mut at, mut tried) = (start, Vec::new());
        let trial = loop {
            if at != start && self.text.is(at, Facts::FIRST) {
                break Trial::Joins;
            } else if self.text.is(at, DATA | Facts::END | Facts::REJECTED) {
                break Trial::Fails;
            }
            tried.push(at);
            let is_free = |at: usize| !self.text.is(at, DECODED | Facts::END);
            let Some(instruction) = self.decoder.at(at, false).filter(|it| (at..at + it.size).all(is_free)) else {
                break Trial::Fails;
            };
            let place = self.text.place(at);
            let reference = self.text.reference_in(place, instruction.size);
            let is_sound = |address: i64| {
                let target = self.text.address(place.plus(address.wrapping_sub(at as i64)));
                reference.is_some() || target.is_some_and(|target| !self.text.is(target, DATA | Facts::INSIDE))
            };
            match instruction.flow {
                // A field where an opcode should be is a table's entry.
                _ if self.text.arch == Arch::X86_64 && reference.is_some_and(|it| it.offset == 0) => {
                    break Trial::Fails;
                }
                Flow::Branch(to) | Flow::Jump(Destination::Place(to)) | Flow::Call(Destination::Place(to))
                    if !is_sound(to) =>
                {
                    break Trial::Fails;
                }
                Flow::Stop | Flow::Jump(_) | Flow::Call(_) => break Trial::Code,
                Flow::Next | Flow::Branch(_) | Flow::Pause => at += instruction.size,
            }
        };
        if trial == Trial::Fails {
            tried.into_iter().for_each(|at| self.text.facts[at] |= Facts::REJECTED);
        }
        trial
    }
}
