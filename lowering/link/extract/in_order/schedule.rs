//! The order in which a linker that reads its command line from left to right comes to each file.
//!
//! Such a linker passes over an archive until a pass extracts nothing, and goes round a group until a round extracts
//! nothing. Passing over every member each time would be quadratic, so a file is visited only if a symbol is wanted of
//! it, at the time when those passes would next have come to it. After the last file, the scan starts again.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::mem::{replace, take};

use smallvec::{SmallVec, smallvec};

use crate::lowering::link::ids::{FileId, SymbolId};
use crate::lowering::link::inputs::{File, Inputs};
use crate::lowering::plan::Group;

/// When a visit happens: the counters of the nested loops that such a linker runs, outermost first.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct Time {
    /// Counts the scans of the whole command line.
    lap: u32,
    /// The position at which the `--start-group` starts. An input that is in no group is a group by itself.
    group: u32,
    /// Counts the rounds of the group.
    round: u32,
    /// The input's position on the command line, from 1.
    position: u32,
    /// Counts the passes over the archive.
    pass: u32,
    file: FileId,
}

#[derive(Default)]
struct Entry {
    /// The file's index in `runs`. A run is the files of one input: an archive's members, or one file.
    run: u32,
    /// Whether `due` holds a visit to the file.
    is_due: bool,
    wanted: Vec<SymbolId>,
}

pub struct Schedule {
    now: Time,
    due: BinaryHeap<Reverse<Time>>,
    /// By file.
    entries: Vec<Entry>,
    /// By run: the positions at which the command line names it.
    runs: Vec<SmallVec<[u32; 2]>>,
    /// By position: the position at which its group starts.
    groups: Vec<u32>,
    is_in_group: bool,
    /// How many of `Inputs::repeats`, the archives that are named again, have been given a position.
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

    /// Whether the command line has been scanned once, so that any further member lies before the file that needs it.
    pub fn is_rescan(&self) -> bool {
        self.now.lap > 0
    }

    pub fn is_empty(&self) -> bool {
        self.due.is_empty()
    }

    /// Schedules a visit to the file for its next turn, unless one is scheduled already.
    pub fn enqueue(&mut self, file: FileId) {
        if !replace(&mut self.entries[file.index()].is_due, true) {
            self.due.push(Reverse(self.next_turn(file)));
        }
    }

    /// Schedules a visit to a file that may define this symbol.
    pub fn want(&mut self, file: FileId, name: SymbolId) {
        self.entries[file.index()].wanted.push(name);
        self.enqueue(file);
    }

    /// The next file to visit in this lap, with the symbols wanted of it since its last visit. At the lap's end,
    /// returns `None` and starts the next lap.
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

    /// When the scan next comes to the file. In the order of the arms: in the current archive, later in the current
    /// group, in the group's next round, later on the command line, or in the next lap.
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

/// Whether two adjacent files are members of one archive, or both lazy objects, which are searched like members.
fn is_same_run(a: &File<'_>, b: &File<'_>) -> bool {
    match (a.member, b.member) {
        (Some(_), Some(_)) => std::ptr::eq(a.path, b.path),
        (None, None) => a.mode.lazy && b.mode.lazy,
        _ => false,
    }
}
