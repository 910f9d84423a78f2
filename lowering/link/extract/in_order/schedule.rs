//! The order in which a linker that reads its command line from left to right comes to each file.
//!
//! Such a linker passes over an archive until a pass extracts nothing, and goes round a group until a round extracts
//! nothing. Passing over every member each time would be quadratic, so a file is visited only if something is wanted
//! of it, at the time when those passes would next have come to it. After the last file, the line starts again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::{replace, take};

use smallvec::{SmallVec, smallvec};

use crate::lowering::link::ids::{FileId, SymbolId};
use crate::lowering::link::inputs::{File, Inputs};
use crate::lowering::plan::Group;

/// The loops that are nested around one visit, outermost first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Time {
    /// Counts the readings of the whole line.
    lap: u32,
    /// The first position of the group. A position that is in no group is a group by itself.
    group: u32,
    round: u32,
    /// An input's place on the line, from 1.
    position: u32,
    pass: u32,
    file: FileId,
}

#[derive(Default)]
struct Entry {
    /// A run is the files that one position reads: an archive's members, or one file.
    run: u32,
    is_due: bool,
    wanted: Vec<SymbolId>,
}

pub struct Schedule {
    now: Time,
    due: BinaryHeap<Reverse<Time>>,
    /// By file.
    entries: Vec<Entry>,
    /// By run, the positions at which it is named.
    runs: Vec<SmallVec<[u32; 2]>>,
    /// By position.
    groups: Vec<u32>,
    is_in_group: bool,
    /// How many of the inputs' repeats have their positions.
    repeats: usize,
}

impl Schedule {
    pub fn new() -> Self {
        let (now, due, entries, runs) = Default::default();
        Self { now, due, entries, runs, groups: vec![0], is_in_group: false, repeats: 0 }
    }

    /// Puts the files that have been added since the last call at the end of the line.
    pub fn extend(&mut self, inputs: &Inputs<'_>) {
        let first = self.entries.len();
        self.add_repeats(inputs);
        for (index, file) in inputs.files.iter().enumerate().skip(first) {
            if index == first || !is_same_run(&inputs.files[index - 1], file) {
                let position = self.add_position(file.mode.group);
                self.runs.push(smallvec![position]);
            }
            self.entries.push(Entry { run: self.runs.len() as u32 - 1, ..Entry::default() });
            self.add_repeats(inputs);
        }
    }

    fn add_repeats(&mut self, inputs: &Inputs<'_>) {
        while let Some(repeat) = inputs.repeats.get(self.repeats).filter(|it| it.before.index() <= self.entries.len()) {
            let position = self.add_position(repeat.group);
            self.runs[self.entries[repeat.first.index()].run as usize].push(position);
            self.repeats += 1;
        }
    }

    fn add_position(&mut self, group: Group) -> u32 {
        let position = self.groups.len() as u32;
        let joins = replace(&mut self.is_in_group, group != Group::None) && group == Group::Continues;
        self.groups.push(if joins { self.groups[position as usize - 1] } else { position });
        position
    }

    /// Whether the line has been read once, so that any further member is extracted for a need that came after it.
    pub fn is_rescan(&self) -> bool {
        self.now.lap > 0
    }

    pub fn is_empty(&self) -> bool {
        self.due.is_empty()
    }

    /// Has the file visited when its turn next comes.
    pub fn enqueue(&mut self, file: FileId) {
        if !replace(&mut self.entries[file.index()].is_due, true) {
            self.due.push(Reverse(self.next_turn(file)));
        }
    }

    pub fn want(&mut self, file: FileId, name: SymbolId) {
        self.entries[file.index()].wanted.push(name);
        self.enqueue(file);
    }

    /// The next visit of this lap, with what was wanted of the file since its last. With none, the next lap starts.
    pub fn next_visit(&mut self) -> Option<(FileId, Vec<SymbolId>)> {
        if self.due.peek().is_none_or(|next| next.0.lap > self.now.lap) {
            self.now = Time { lap: self.now.lap + 1, ..Time::default() };
            return None;
        }
        self.now = self.due.pop()?.0;
        let entry = &mut self.entries[self.now.file.index()];
        entry.is_due = false;
        Some((self.now.file, take(&mut entry.wanted)))
    }

    fn next_turn(&self, file: FileId) -> Time {
        let (now, positions) = (self.now, &self.runs[self.entries[file.index()].run as usize]);
        let first_from = |start: u32| positions.get(positions.partition_point(|&position| position < start)).copied();
        let at = |lap, round, to| Time { lap, group: self.groups[to as usize], round, position: to, pass: 0, file };
        match (first_from(now.position), first_from(now.group)) {
            (Some(to), _) if to == now.position => Time { pass: now.pass + u32::from(file <= now.file), file, ..now },
            (Some(to), _) if self.groups[to as usize] == now.group => at(now.lap, now.round, to),
            (_, Some(to)) if to < now.position => at(now.lap, now.round + 1, to),
            (Some(to), _) => at(now.lap, 0, to),
            (None, _) => at(now.lap + 1, 0, positions[0]),
        }
    }
}

/// Whether two neighbours are members of one archive, or objects that the line treats as such.
fn is_same_run(a: &File<'_>, b: &File<'_>) -> bool {
    match (a.member, b.member) {
        (Some(_), Some(_)) => std::ptr::eq(a.path, b.path),
        (None, None) => a.mode.lazy && b.mode.lazy,
        _ => false,
    }
}
