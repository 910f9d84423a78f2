//! Tells a switch from a jump through a pointer, and finds its cases.

use std::ops::Range;

use foldhash::{HashMap, HashSet};

use super::registers::{Entry, Registers, Value};
use super::text::Facts;
use super::trace::Tracer;
use crate::lowering::constant_time::code::{Form, Place, Referent, Target, hot_name};

#[derive(Default)]
pub struct Switches {
    /// By its place, each table that a jump has used.
    tables: HashMap<Place, Table>,
    /// By function: whether it refers to a table of its own.
    mentioned: HashMap<usize, bool>,
    /// The functions that have a switch. Its cases may be known only as the gaps in them.
    pub functions: HashSet<usize>,
}

struct Table {
    /// Sorted.
    cases: Vec<usize>,
    /// The starts of the functions, other than cold parts, among the cases.
    functions: Vec<usize>,
    /// What holds at all the jumps so far.
    registers: Option<Registers>,
}

impl Tracer<'_, '_> {
    /// Whether a jump to this value is a switch. If so, the cases that are known are traced.
    pub fn follow_switch(&mut self, at: usize, value: Value, registers: &Registers) -> bool {
        let function = self.text.function(at);
        let is_within = value.origin().and_then(|id| self.address_of(id)).is_some_and(|it| function.contains(&it));
        let is_switch = match value {
            Value::Entry(entry) => {
                match entry.table.or(entry.base).and_then(|id| self.referents[id as usize].place()) {
                    Some(table) if self.is_own(table, entry, &function) => {
                        self.follow_table(at, table, registers);
                        true
                    }
                    // AArch64's tables lie in constant data with no relocations, and count from a place in the function.
                    Some(table) => is_within && (entry.table.is_none() || self.is_unreadable(table)),
                    None => entry == Entry::ANY && self.follow_mentioned(at, &function),
                }
            }
            _ => is_within,
        };
        if is_switch {
            self.switches.functions.insert(function.start);
        }
        is_switch
    }

    fn is_unreadable(&self, table: Place) -> bool {
        self.text.address(table).is_none() && self.text.reference_in(table, 1).is_none()
    }

    /// For a table whose address was kept on the stack: any that the function refers to may be meant.
    fn follow_mentioned(&mut self, at: usize, function: &Range<usize>) -> bool {
        if let Some(&has_table) = self.switches.mentioned.get(&function.start) {
            return has_table;
        }
        let start = self.text.place(function.start);
        let references = self.text.references_from(start).iter();
        let own = references.take_while(|reference| reference.offset - start.offset < function.len() as u64);
        let places =
            own.filter_map(|it| self.text.reference_in(Place { offset: it.offset, ..start }, 4)?.referent.place());
        let mut tables: Vec<_> = places.filter(|&place| self.text.address(place).is_none()).collect();
        tables.retain(|&table| self.is_own(table, Entry::ANY, function));
        // Later jumps do not come here, so the cases may count on no register.
        tables.iter().for_each(|&table| self.follow_table(at, table, &Registers::default()));
        *self.switches.mentioned.entry(function.start).or_insert(!tables.is_empty())
    }

    /// Whether a table leads into a function, and to no other but through a cold part.
    fn is_own(&mut self, place: Place, entry: Entry, function: &Range<usize>) -> bool {
        if !self.switches.tables.contains_key(&place) {
            let mut cases = self.relocated_cases(place);
            if cases.is_empty() {
                cases = self.plain_cases(place, entry, function).unwrap_or_default();
            }
            cases.sort_unstable();
            cases.dedup();
            let is_function = |at: &usize| {
                self.text.is(*at, Facts::ENTRY) && self.text.names.get(at).is_some_and(|name| hot_name(name).is_none())
            };
            let functions = cases.iter().copied().filter(is_function).collect();
            self.switches.tables.insert(place, Table { cases, functions, registers: None });
        }
        let Table { cases, functions, .. } = &self.switches.tables[&place];
        let is_cold = self.text.names.get(&function.start).is_some_and(|name| hot_name(name).is_some());
        let first = cases.get(cases.partition_point(|&case| case <= function.start));
        // A case that cannot happen may lie at the function's end, where the next one starts.
        functions.iter().all(|&start| start == function.end)
            && (first.is_some_and(|&case| case < function.end) || is_cold && !cases.is_empty())
    }

    fn follow_table(&mut self, at: usize, place: Place, registers: &Registers) {
        let Some(table) = self.switches.tables.get_mut(&place) else { return };
        if table.registers.as_mut().is_some_and(|known| !known.meet(registers)) {
            return;
        }
        let (registers, end) =
            (table.registers.get_or_insert_with(|| registers.clone()).clone(), self.text.function(at).end);
        for case in table.cases.clone().into_iter().filter(|&case| case != end) {
            let target = self.transfer(at, Referent::nameless(Target::Here(self.text.place(case))));
            self.pending.extend(target.map(|target| (target, registers.clone())));
        }
    }

    /// The cases of a table whose entries have relocations. It ends where anything else is referred to.
    fn relocated_cases(&self, table: Place) -> Vec<usize> {
        let (mut cases, mut next) = (Vec::new(), table.offset..=table.offset);
        for reference in self.text.references_from(table) {
            let entry = Place { offset: reference.offset, ..table };
            let is_taken =
                self.text.address(entry).map_or(self.text.taken.contains(&entry), |at| self.text.is(at, Facts::TAKEN));
            if !next.contains(&entry.offset) || (is_taken && entry != table) {
                break;
            }
            let back =
                if reference.form == Form::Relative { table.offset.wrapping_sub(entry.offset) as i64 } else { 0 };
            let case = reference.referent.plus(back).place().and_then(|place| self.text.address(place));
            let Some(case) = case else { break };
            cases.push(case);
            next = entry.offset.saturating_add(1)..=entry.offset.saturating_add(8);
        }
        cases
    }

    /// The cases of a table of distances that lies among the code. It ends at the first entry that leads elsewhere.
    fn plain_cases(&self, table: Place, entry: Entry, function: &Range<usize>) -> Option<Vec<usize>> {
        let (start, base) = (self.text.address(table)?, self.address_of(entry.base?)?);
        let size = Some(usize::from(entry.size)).filter(|size| (1..=8).contains(size) && entry.table.is_some())?;
        // Where the object says what is data, the gaps hold the other cases, and the next table cannot be mistaken for more.
        let mut end = if self.text.is(start, Facts::DATA) { start + size } else { usize::MAX };
        let (mut cases, mut at, unused) = (Vec::new(), start, 64 - 8 * size as u32);
        while at < end
            && self.fits(at, size)
            && (at == start || !self.text.is(at, Facts::FIRST | Facts::ENTRY | Facts::TAKEN))
        {
            let raw = self.bytes[at..at + size].iter().rev().fold(0u64, |raw, &byte| raw << 8 | u64::from(byte));
            // A word may get its sign from a later instruction.
            let distance = if entry.is_signed || size >= 4 { (raw << unused) as i64 >> unused } else { raw as i64 };
            let case = base.wrapping_add_signed(distance.wrapping_shl(entry.shift.into()) as isize);
            at += size;
            if !(function.start..=function.end).contains(&case) || (start..at).contains(&case) {
                break;
            }
            end = if case > start { end.min(case) } else { end };
            cases.push(case);
        }
        Some(cases)
    }
}
