//! Follows the flow of control. An instruction is visited again whenever a new path makes less known of its registers.

use std::collections::BTreeMap;

use foldhash::fast::FixedState;
use indexmap::IndexSet;

use super::registers::{Entry, Id, Registers, Value};
use super::switches::Switches;
use super::text::{Facts, Start, Text};
use super::{Finding, Function};
use crate::lowering::constant_time::code::{Form, Place, Reference, Referent, Target};
use crate::lowering::constant_time::decode::{Address, Decoder, Destination, Flow, Instruction, Memory, Source};
use crate::model::target::Arch;

pub struct Tracer<'t, 'a> {
    pub text: Text<'t, 'a>,
    pub bytes: &'t [u8],
    pub decoder: Decoder<'t>,
    pub referents: IndexSet<Referent<'a>, FixedState>,
    pub switches: Switches,
    /// By address, 1 more than the instruction's index in `states`.
    visits: Vec<u32>,
    states: Vec<Registers>,
    pub pending: Vec<(usize, Registers)>,
    /// The addresses after calls. These wait for all else, which may show that data lies there.
    after_calls: Vec<(usize, Registers)>,
    /// The addresses that code takes, and that `gaps` has yet to judge.
    pub candidates: Vec<usize>,
    pub findings: BTreeMap<usize, Finding<'a>>,
    transfers: IndexSet<(usize, Referent<'a>), FixedState>,
}

/// An instruction where it lies.
struct Site<'a> {
    at: usize,
    place: Place,
    instruction: Instruction,
    reference: Option<Reference<'a>>,
}

impl<'a> Site<'a> {
    /// What a PC-relative operand names.
    fn relative(&self, address: i64) -> Referent<'a> {
        let own = || Referent::nameless(Target::Here(self.place.plus(address.wrapping_sub(self.at as i64))));
        self.reference.map_or_else(own, |reference| reference.referent)
    }
}

impl<'t, 'a> Tracer<'t, 'a> {
    pub fn new(text: Text<'t, 'a>, bytes: &'t [u8]) -> Self {
        let (decoder, visits) = (Decoder::new(text.arch, bytes), vec![0; bytes.len()]);
        let (referents, switches, states, pending, after_calls, candidates, findings, transfers) = Default::default();
        Self {
            text,
            bytes,
            decoder,
            referents,
            switches,
            visits,
            states,
            pending,
            after_calls,
            candidates,
            findings,
            transfers,
        }
    }

    /// Traces all that is certainly code.
    pub fn trace_functions(&mut self) {
        let starts = self.text.starts.iter().filter(|&(_, &start)| start == Start::Certain);
        let entry = self.at_entry();
        self.pending.extend(starts.rev().map(|(&at, _)| (at, entry.clone())));
        self.drain();
    }

    /// Traces from a function's start, or from code to which no path is known.
    pub fn trace(&mut self, at: usize) {
        let registers = if self.text.is(at, Facts::ENTRY) { self.at_entry() } else { Registers::default() };
        self.pending.push((at, registers));
        self.drain();
    }

    fn at_entry(&self) -> Registers {
        let mut registers = Registers::default();
        self.decoder.alternate_link().into_iter().for_each(|link| registers.set(link, Some(Value::Return)));
        registers
    }

    fn drain(&mut self) {
        loop {
            if let Some((at, registers)) = self.pending.pop() {
                self.run(at, registers);
            } else if let Some((at, registers)) = self.after_calls.pop() {
                if self.may_return_to(at) {
                    self.text.facts[at] |= Facts::FALLEN;
                    self.run(at, registers);
                }
            } else {
                return;
            }
        }
    }

    /// A call never returns if only padding lies between it and data, or the end of its function.
    fn may_return_to(&mut self, at: usize) -> bool {
        let next = self.skip_padding(at);
        let is_start = self.text.is(next, Facts::ENTRY) && self.text.starts.get(&next) != Some(&Start::Untyped);
        !is_start && !self.text.is(next, Facts::END | Facts::DATA | Facts::READ | Facts::TABLE)
    }

    /// The first address from this one on that holds no padding, or of which something is known.
    pub fn skip_padding(&mut self, mut at: usize) -> usize {
        let unit = self.decoder.alignment();
        while !self.text.is(at, !(Facts::CODE | Facts::SIZED)) {
            at += match self.decoder.at(at, false) {
                Some(instruction) if instruction.is_padding && self.fits(at, instruction.size) => instruction.size,
                _ if !at.is_multiple_of(unit) => 1,
                _ if self.fits(at, unit) && self.bytes[at..at + unit].iter().all(|&byte| byte == 0) => unit,
                _ => break,
            };
        }
        at
    }

    /// Whether so many bytes lie within one atom.
    pub fn fits(&self, at: usize, size: usize) -> bool {
        !(at..at + size).any(|at| self.text.is(at, Facts::END))
    }

    /// Visits instructions until one does not fall through, or nothing new is learnt.
    fn run(&mut self, mut at: usize, mut registers: Registers) {
        let mut place = self.text.place(at);
        while !self.text.is(at, Facts::END) && self.arrive(at, &mut registers) {
            let decoded = self.decoder.at(at, !registers.is_empty()).filter(|it| self.fits(at, it.size));
            let Some(mut instruction) = decoded.or_else(|| self.undecoded(at)) else { return };
            let size = instruction.size;
            self.text.facts[at] |= Facts::FIRST;
            self.text.add(at + 1..at + size, Facts::INSIDE);
            self.findings.extend(instruction.hazard.take().map(|name| (at, Finding::Instruction(name))));
            let site = Site { at, place, instruction, reference: self.text.reference_in(place, size) };
            if !self.step(&site, &mut registers) {
                return;
            }
            (at, place) = (at + size, place.plus(size as i64));
            self.text.facts[at] |= Facts::FALLEN;
        }
    }

    /// Joins a path to those that have reached an instruction. Returns whether it has to be visited.
    fn arrive(&mut self, at: usize, registers: &mut Registers) -> bool {
        let Some(index) = self.visits[at].checked_sub(1) else {
            self.states.push(registers.clone());
            self.visits[at] = self.states.len() as u32;
            return true;
        };
        let known = &mut self.states[index as usize];
        let has_changed = known.meet(registers);
        registers.clone_from(known);
        has_changed
    }

    /// Notes bytes that are no known instruction. Where their size is known, the search goes on after them.
    fn undecoded(&mut self, at: usize) -> Option<Instruction> {
        self.findings.insert(at, Finding::Undecoded);
        self.text.facts[at] |= Facts::REJECTED;
        let size = self.decoder.size_of_unknown(at).filter(|&size| self.fits(at, size))?;
        Some(Instruction { size, flow: Flow::Pause, clobbers: u32::MAX, ..Instruction::default() })
    }

    /// Carries out an instruction. Returns whether it falls through.
    fn step(&mut self, site: &Site<'a>, registers: &mut Registers) -> bool {
        let Instruction { size, flow, memory, result, clobbers, .. } = site.instruction;
        let loaded = memory.and_then(|memory| self.read(site, memory, registers));
        let result = result.map(|(register, source)| (register, self.evaluate(site, source, loaded, registers)));
        let destination = match flow {
            Flow::Call(to) | Flow::Jump(to) => self.destination(site, to, loaded, registers),
            Flow::Branch(address) => self.value_of(site.relative(address)),
            _ => None,
        };
        registers.forget(clobbers);
        result.into_iter().for_each(|(register, value)| registers.set(register, value));
        match flow {
            Flow::Next => return true,
            Flow::Stop => return false,
            Flow::Branch(_) | Flow::Jump(_) => {
                self.jump(site.at, destination, registers);
                return matches!(flow, Flow::Branch(_));
            }
            Flow::Call(_) => self.call(site.at, site.at + size, destination),
            Flow::Pause => {}
        }
        registers.forget(self.decoder.set_by_calls());
        self.after_calls.push((site.at + size, std::mem::take(registers)));
        false
    }

    fn intern(&mut self, referent: Referent<'a>) -> Option<Id> {
        (referent.target != Target::Unknown).then(|| self.referents.insert_full(referent).0 as Id)
    }

    fn value_of(&mut self, referent: Referent<'a>) -> Option<Value> {
        self.intern(referent).map(Value::Address)
    }

    /// The address of a referent that lies in this object's code.
    pub fn address_of(&self, id: Id) -> Option<usize> {
        self.text.address(self.referents[id as usize].place()?)
    }

    fn offset(&mut self, value: Option<Value>, distance: i64) -> Option<Value> {
        match value? {
            value if distance == 0 => Some(value),
            Value::Address(id) => {
                let referent = Some(self.referents[id as usize]).filter(|it| it.place().is_some())?;
                self.value_of(referent.plus(distance))
            }
            value => Some(value).filter(|value| matches!(value, Value::Indexed(_))),
        }
    }

    /// Notes the data that an instruction reads or writes, and returns what it finds there.
    fn read(&mut self, site: &Site<'a>, memory: Memory, registers: &Registers) -> Option<Value> {
        let Memory { address, size, is_signed } = memory;
        let (table, displacement) = match (site.reference, address) {
            (Some(Reference { form: Form::Slot, referent, .. }), _) => return self.value_of(referent),
            (Some(reference), _) => (self.intern(reference.referent), 0),
            (None, Address::Place(address)) => (self.intern(site.relative(address)), 0),
            (None, Address::Registers(parts, displacement)) => match parts.map(|it| registers.get(it?)) {
                [Some(Value::Slot(id)), None] if parts[1].is_none() && displacement == 0 => {
                    return Some(Value::Address(id));
                }
                values => (values.into_iter().find_map(|value| value?.origin()), displacement),
            },
        };
        let Some(id) = table else { return (is_signed && size == 4).then_some(Value::Entry(Entry::ANY)) };
        if let Some(at) = self.address_of(id) {
            match address {
                Address::Place(_) => self.text.add(at..self.text.end_of(at, size.into()), Facts::READ),
                Address::Registers(..) => self.text.facts[at] |= Facts::TABLE,
            }
        }
        let table = self.intern(self.referents[id as usize].plus(displacement));
        Some(Value::Entry(Entry { table, size, is_signed, ..Entry::ANY }))
    }

    fn evaluate(
        &mut self,
        site: &Site<'a>,
        source: Source,
        loaded: Option<Value>,
        registers: &Registers,
    ) -> Option<Value> {
        match (source, site.reference) {
            (Source::Memory, _) => loaded,
            (Source::Return, _) => Some(Value::Return),
            (_, Some(Reference { form: Form::Slot, referent, .. })) => self.intern(referent).map(Value::Slot),
            // Elsewhere, a relocated sum adds the low part of an address to its high part.
            (Source::Offset(..) | Source::Sum(..), Some(reference)) if self.text.arch == Arch::X86_64 => {
                self.intern(reference.referent).map(Value::Indexed)
            }
            (_, Some(reference)) => self.value_of(reference.referent),
            (Source::Constant, None) => None,
            (Source::Place(address), None) => {
                let id = self.intern(site.relative(address))?;
                if let Some(at) = self.address_of(id) {
                    self.text.facts[at] |= Facts::TAKEN;
                    self.candidates.push(at);
                }
                Some(Value::Address(id))
            }
            (Source::Offset(register, distance), None) => self.offset(registers.get(register), distance),
            (Source::Sum(first, second, shift), None) => Value::sum(registers.get(first), registers.get(second), shift),
        }
    }

    fn destination(
        &mut self,
        site: &Site<'a>,
        to: Destination,
        loaded: Option<Value>,
        registers: &Registers,
    ) -> Option<Value> {
        match (to, site.reference) {
            (_, Some(Reference { referent, .. })) if referent.target == Target::Nowhere => self.value_of(referent),
            (Destination::Place(address), _) => self.value_of(site.relative(address)),
            (Destination::Register(..), Some(reference)) => self.value_of(reference.referent),
            (Destination::Register(register, distance), None) => self.offset(registers.get(register), distance),
            (Destination::Memory, _) => loaded,
        }
    }

    fn jump(&mut self, at: usize, destination: Option<Value>, registers: &Registers) {
        match destination {
            Some(Value::Return) => {}
            Some(Value::Address(id)) => {
                let target = self.transfer(at, self.referents[id as usize]);
                self.pending.extend(target.map(|target| (target, registers.clone())));
            }
            Some(value) if self.follow_switch(at, value, registers) => {}
            _ => _ = self.findings.insert(at, Finding::Indirect),
        }
    }

    fn call(&mut self, at: usize, next: usize, destination: Option<Value>) {
        let Some(Value::Address(id)) = destination else {
            self.findings.insert(at, Finding::Indirect);
            return;
        };
        let Some(target) = self.transfer(at, self.referents[id as usize]) else { return };
        // A stripped function is known only by its callers. A call of the next instruction just reads the PC.
        if self.text.is(target, Facts::ENTRY) || (target != next && !self.text.is(target, Facts::SIZED)) {
            self.text.start(target, Start::Certain);
        }
        self.pending.push((target, self.at_entry()));
    }

    /// Notes where control goes. Returns the address, if that is in this object's code.
    pub fn transfer(&mut self, at: usize, referent: Referent<'a>) -> Option<usize> {
        let target = referent.place().and_then(|place| self.text.address(place));
        // Compilers send what cannot happen to the end of the function.
        if target.is_some_and(|target| self.text.is(target, Facts::END)) {
            return None;
        } else if target.is_none() && referent.place().is_some_and(|to| to.atom == self.text.place(at).atom) {
            self.findings.insert(at, Finding::Undecoded);
            return None;
        }
        self.transfers.insert((at, referent));
        target
    }

    pub fn finish(self) -> Vec<Function<'a>> {
        let Self { text, findings, mut transfers, .. } = self;
        let starts: Vec<_> = text.starts.keys().copied().collect();
        let owner = |at: usize| starts.partition_point(|&start| start <= at) - 1;
        let function = |&at: &usize| Function {
            start: text.place(at),
            name: text.names.get(&at).copied().unwrap_or_default(),
            is_code: text.is(at, Facts::FIRST | Facts::REJECTED),
            findings: Vec::new(),
        };
        let mut functions: Vec<_> = starts.iter().map(function).collect();
        for &start in starts.iter().filter(|&&start| text.is(start, Facts::FALLEN)) {
            let last = (0..start).rfind(|&at| text.is(at, Facts::FIRST));
            transfers.extend(last.map(|last| (last, Referent::nameless(Target::Here(text.place(start))))));
        }
        let leaves = |&(at, referent): &(usize, Referent<'_>)| match referent.target {
            Target::Here(place) => text.address(place).is_none_or(|target| owner(target) != owner(at)),
            _ => true,
        };
        let transfers = transfers.into_iter().filter(leaves).map(|(at, referent)| (at, Finding::Transfer(referent)));
        for (at, finding) in findings.into_iter().chain(transfers) {
            functions[owner(at)].findings.push(((at - starts[owner(at)]) as u64, finding));
        }
        functions
    }
}
