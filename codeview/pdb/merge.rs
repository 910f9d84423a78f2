//! Merges the types and ids of all objects, so that each distinct one is stored once.
//!
//! Every object numbers its records by itself, so equal types have unequal bytes. A record's *fingerprint* hashes its
//! bytes with each index replaced by the fingerprint of the record that it names, and so is the same in any object.
//! Recursive types make no circle, since they refer to themselves through a declaration. The first record with each
//! fingerprint is kept. Nothing is copied here: the kept records are renumbered as they are written.

use std::ops::Range;

use rayon::prelude::*;

use super::firsts::{Place, firsts};
use super::hash::fingerprint;
use crate::codeview::kinds::{FIRST_INDEX, LF_FUNC_ID, LF_MFUNC_ID, T_NOTTRANS};
use crate::codeview::record::{Damage, Record, records, set_word, word};
use crate::codeview::references::{Layout, Reference, References, Space};

/// The records of an object, or of one stream of a type server.
#[derive(Clone, Copy, Default)]
pub struct Source<'a> {
    pub records: &'a [u8],
    pub base: Base,
}

/// Another source that some of a source's indexes lead to. That one has no base of its own.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub enum Base {
    #[default]
    None,
    /// The first `count` indexes are a precompiled header's.
    Header { source: usize, count: usize },
    /// This source holds a type server's ids, and the other its types.
    Types(usize),
}

impl Base {
    /// The source of the record that an index names, if that is the base, and the record's number in its source.
    #[inline]
    fn locate(self, index: u32, space: Space) -> (Option<usize>, usize) {
        let number = (index - FIRST_INDEX) as usize;
        match self {
            Self::Header { source, count } if number < count => (Some(source), number),
            Self::Header { count, .. } => (None, number - count),
            Self::Types(source) if space == Space::Type => (Some(source), number),
            _ => (None, number),
        }
    }

    /// The index by which a source knows its own record.
    fn index(self, number: usize) -> usize {
        FIRST_INDEX as usize + number + if let Self::Header { count, .. } = self { count } else { 0 }
    }
}

// A fingerprint's two low bits say where the record goes. Both are clear until it is known.
const TO_TYPES: u128 = 1;
const TO_IDS: u128 = 2;
const LEFT_OUT: u128 = 3;
const UNSEEN: u128 = 0;
const WAITING: u128 = 4;

#[inline]
fn destination(fingerprint: u128) -> Option<Space> {
    match fingerprint & 3 {
        TO_TYPES => Some(Space::Type),
        TO_IDS => Some(Space::Id),
        _ => None,
    }
}

#[derive(Default)]
struct Hashed {
    /// Each record's offset, and then the end of the last.
    offsets: Vec<u32>,
    fingerprints: Vec<u128>,
}

struct Hasher<'h> {
    source: Source<'h>,
    bases: &'h [Hashed],
    own: Hashed,
    references: References,
    text: Vec<u8>,
    /// The records that have to be hashed before the one below them. MASM's refer to later ones.
    stack: Vec<usize>,
}

impl<'h> Hasher<'h> {
    fn hash(source: Source<'h>, bases: &'h [Hashed]) -> Result<Hashed, Damage> {
        let (own, references, text, stack) = Default::default();
        let mut hasher = Self { source, bases, own, references, text, stack };
        for record in records(source.records, 0) {
            let record = record.map_err(|_| hasher.damage(hasher.own.offsets.len(), "is cut short"))?;
            hasher.own.offsets.push(record.offset as u32);
        }
        let count = hasher.own.offsets.len();
        hasher.own.offsets.push(source.records.len() as u32);
        hasher.own.fingerprints = vec![UNSEEN; count];
        for number in 0..count {
            hasher.stack.push(number);
            while let Some(&top) = hasher.stack.last() {
                if hasher.own.fingerprints[top] & 3 != 0 || hasher.try_record(top)? {
                    hasher.stack.pop();
                }
            }
        }
        Ok(hasher.own)
    }

    /// Gives a record its fingerprint, or else stacks the records that it waits for.
    #[inline]
    fn try_record(&mut self, number: usize) -> Result<bool, Damage> {
        let record = Record::at(self.source.records, self.own.offsets[number] as usize);
        let Some((record, layout)) = record.and_then(|record| Some((record, self.references.of_type(record)?))) else {
            return Err(self.damage(number, "has fields that do not fit in it"));
        };
        let depth = self.stack.len();
        self.own.fingerprints[number] = WAITING;
        self.text.clear();
        record.copy_type(&mut self.text);
        for &Reference { at, index, space } in &self.references.0 {
            let (base, referent) = self.source.base.locate(index, space);
            match base.map_or(&self.own, |base| &self.bases[base]).fingerprints.get(referent) {
                None => return Err(self.damage(number, &format!("refers to {index:#x}, which does not exist"))),
                Some(&WAITING) => return Err(self.damage(number, "is defined by itself")),
                Some(&UNSEEN) => self.stack.push(referent),
                Some(fingerprint) => self.text.extend_from_slice(&fingerprint.to_le_bytes()),
            }
            set_word(&mut self.text, at, u32::MAX);
        }
        if self.stack.len() == depth {
            self.own.fingerprints[number] = match (layout, Space::of(record.kind)) {
                (Layout::Known, Space::Type) => fingerprint(&self.text) & !3 | TO_TYPES,
                (Layout::Known, Space::Id) => fingerprint(&self.text) & !3 | TO_IDS,
                (Layout::Unknown, _) => LEFT_OUT,
            };
        }
        Ok(self.stack.len() == depth)
    }

    #[cold]
    fn damage(&self, number: usize, what: &str) -> Damage {
        Damage(format!("the type record {:#x} {what}", self.source.base.index(number)))
    }
}

/// Hashes the sources that have no base, and then the others. An error comes with its source's index.
fn hash_all(sources: &[Source<'_>]) -> Result<Vec<Hashed>, (usize, Damage)> {
    let mut all: Vec<_> = sources.iter().map(|_| Hashed::default()).collect();
    for has_base in [false, true] {
        let wave: Vec<_> = (0..sources.len()).filter(|&it| (sources[it].base != Base::None) == has_base).collect();
        let hashed: Vec<_> = wave.par_iter().with_max_len(1).map(|&it| Hasher::hash(sources[it], &all)).collect();
        for (index, hashed) in wave.into_iter().zip(hashed) {
            all[index] = hashed.map_err(|damage| (index, damage))?;
        }
    }
    Ok(all)
}

/// A debugger finds a record by walking from the start of its run, so a run is short.
const RUN_SIZE: usize = 8 << 10;

/// Neighbours in a merged stream that come from one source.
pub struct Run {
    source: usize,
    /// The numbers of the source's records among which they lie.
    numbers: Range<usize>,
    pub count: usize,
    pub size: usize,
}

/// What a source adds to the two streams.
#[derive(Default)]
struct Share {
    runs: [Vec<Run>; 2],
    counts: [u32; 2],
    /// For each record that is kept, how many of the source's come before it in its stream.
    ranks: Vec<u32>,
    streams: Vec<Option<Space>>,
}

impl Share {
    fn of(source: usize, hashed: &Hashed, firsts: &[Place]) -> Self {
        let (ranks, streams) = (vec![0; firsts.len()], vec![None; firsts.len()]);
        let mut share = Self { ranks, streams, ..Self::default() };
        for number in (0..firsts.len()).filter(|&number| firsts[number] == Place::new(source, number)) {
            let Some(space) = destination(hashed.fingerprints[number]) else { continue };
            let (runs, count) = (&mut share.runs[space as usize], &mut share.counts[space as usize]);
            (share.ranks[number], share.streams[number]) = (*count, Some(space));
            *count += 1;
            let size = (hashed.offsets[number + 1] - hashed.offsets[number]).next_multiple_of(4) as usize;
            match runs.last_mut().filter(|run| run.size + size <= RUN_SIZE) {
                Some(run) => (run.numbers.end, run.count, run.size) = (number + 1, run.count + 1, run.size + size),
                None => runs.push(Run { source, numbers: number..number + 1, count: 1, size }),
            }
        }
        share
    }
}

/// Marks an id among the new indexes.
const IS_ID: u32 = 1 << 31;

struct Renumbered<'a> {
    source: Source<'a>,
    offsets: Vec<u32>,
    /// Each record's index in the PDB.
    indexes: Vec<u32>,
    /// The stream that holds each record, if this copy is the one that is kept.
    streams: Vec<Option<Space>>,
}

pub struct Merged<'a> {
    sources: Vec<Renumbered<'a>>,
    runs: [Vec<Run>; 2],
}

impl<'a> Merged<'a> {
    /// A base comes before the sources that use it. An error comes with its source's index.
    pub fn new(sources: &[Source<'a>]) -> Result<Self, (usize, Damage)> {
        let hashed = hash_all(sources)?;
        let firsts = firsts(&hashed.iter().map(|it| &it.fingerprints[..]).collect::<Vec<_>>());
        let shares =
            hashed.par_iter().zip(&firsts).enumerate().map(|(index, (it, firsts))| Share::of(index, it, firsts));
        let shares: Vec<_> = shares.collect();
        let mut next = [FIRST_INDEX, FIRST_INDEX | IS_ID];
        let mut advance = |share: &Share| {
            let ends = [0, 1].map(|space| next[space].wrapping_add(share.counts[space]));
            std::mem::replace(&mut next, ends)
        };
        let starts: Vec<_> = shares.iter().map(&mut advance).collect();
        let new_index = |(&fingerprint, first): (&u128, Place)| match destination(fingerprint) {
            Some(space) => starts[first.list()][space as usize] + shares[first.list()].ranks[first.index()],
            None => T_NOTTRANS,
        };
        let renumber = |(hashed, firsts): (Hashed, Vec<Place>)| {
            (hashed.offsets, hashed.fingerprints.iter().zip(firsts).map(new_index).collect())
        };
        let renumbered: Vec<_> = hashed.into_par_iter().zip(firsts).map(renumber).collect();

        let mut merged = Self { sources: Vec::new(), runs: Default::default() };
        for ((&source, (offsets, indexes)), Share { runs, streams, .. }) in sources.iter().zip(renumbered).zip(shares) {
            merged.sources.push(Renumbered { source, offsets, indexes, streams });
            merged.runs.iter_mut().zip(runs).for_each(|(all, runs)| all.extend(runs));
        }
        Ok(merged)
    }

    pub fn map(&self, source: usize) -> Map<'_> {
        Map { all: &self.sources, own: &self.sources[source] }
    }

    pub fn runs(&self, space: Space) -> &[Run] {
        &self.runs[space as usize]
    }

    /// Appends a run's records as the PDB holds them.
    pub fn write(&self, run: &Run, space: Space, references: &mut References, out: &mut Vec<u8>) {
        let map = self.map(run.source);
        let kept = run.numbers.clone().filter(|&number| map.own.streams[number] == Some(space));
        for record in kept.filter_map(|number| map.own.record(number)) {
            let start = out.len();
            record.copy_type(out);
            // The record and its references were checked when it was hashed.
            references.of_type(record);
            for &Reference { at, index, space } in &references.0 {
                set_word(out, start + at, map.index(index, space).unwrap_or(T_NOTTRANS));
            }
        }
    }
}

impl<'a> Renumbered<'a> {
    fn record(&self, number: usize) -> Option<Record<'a>> {
        Record::at(self.source.records, *self.offsets.get(number)? as usize)
    }
}

/// Translates one source's indexes to the PDB's.
#[derive(Clone, Copy)]
pub struct Map<'m> {
    all: &'m [Renumbered<'m>],
    own: &'m Renumbered<'m>,
}

impl<'m> Map<'m> {
    #[inline]
    fn locate(self, index: u32, space: Space) -> (&'m Renumbered<'m>, usize) {
        let (base, number) = self.own.source.base.locate(index, space);
        (base.map_or(self.own, |base| &self.all[base]), number)
    }

    /// Gives `None` if the source has no such record.
    #[inline]
    pub fn index(self, index: u32, space: Space) -> Option<u32> {
        if index < FIRST_INDEX {
            return Some(index);
        }
        let (source, number) = self.locate(index, space);
        let new = *source.indexes.get(number)?;
        Some(if (new & IS_ID != 0) == (space == Space::Id) { new & !IS_ID } else { T_NOTTRANS })
    }

    /// The PDB's index for the type of the function that an id names. Gives `None` if it names no function.
    pub fn function_type(self, id: u32) -> Option<u32> {
        let (source, number) = (id >= FIRST_INDEX).then(|| self.locate(id, Space::Id))?;
        let record = source.record(number).filter(|record| matches!(record.kind, LF_FUNC_ID | LF_MFUNC_ID))?;
        self.index(word(record.bytes, 8)?, Space::Type)
    }
}
