//! Finds equal byte strings, on many threads, with the answer that one thread would give.
//!
//! Every string that is given gets the next number, and the answer for it is the number of the first string equal to
//! it. Strings are sorted by hash into shards; a shard belongs to one thread at a time and sees its strings in input
//! order. So nothing is locked, and "first" is first in input order, however many threads there are.

use std::hash::{BuildHasher, Hasher};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use hashbrown::hash_table::{self, HashTable};
use rayon::prelude::*;

use super::ids::running_totals;
use super::parallel::cut;
use crate::model::error::{Error, Result, problem};

const SHARDS: usize = 32;
/// How many strings one task hashes.
const BATCH: usize = 1 << 12;
/// How many strings, for each thread, are hashed and then entered in one round: few enough that they are still in cache
/// when they are compared.
const ROUND: usize = 1 << 13;
/// The most entries that a shard's table reserves before it is known how many strings are distinct. Growing through the
/// smaller sizes would leave the heap full of holes that no later array fits.
const FIRST_ROOM: usize = 3 << 10;

#[derive(Clone, Copy, Default)]
struct Entry<'a> {
    bytes: &'a [u8],
    hash: u32,
    number: u32,
}

/// A string's hash, and its shard.
#[inline]
fn hash(bytes: &[u8]) -> (u32, u8) {
    let mut hasher = foldhash::quality::FixedState::default().build_hasher();
    hasher.write(bytes);
    let hash = hasher.finish();
    (hash as u32, (hash >> 32) as u8 % SHARDS as u8)
}

impl Entry<'_> {
    #[inline]
    fn table_hash(&self) -> u64 {
        u64::from(self.hash) << 32 | u64::from(self.hash)
    }

    #[inline]
    fn equals(&self, other: &Entry<'_>) -> bool {
        self.hash == other.hash && self.bytes == other.bytes
    }
}

/// Some consecutive strings, sorted by shard.
struct Batch<'a> {
    entries: Vec<Entry<'a>>,
    starts: [usize; SHARDS + 1],
}

impl<'a> Batch<'a> {
    /// `strings` are at most `BATCH`, and are numbered from `first`.
    fn new(strings: impl Iterator<Item = &'a [u8]> + Clone, first: u32) -> Self {
        let (mut hashes, mut starts) = ([(0, 0); BATCH], [0; SHARDS + 1]);
        for (bytes, hashed) in strings.clone().zip(&mut hashes) {
            *hashed = hash(bytes);
            starts[usize::from(hashed.1) + 1] += 1;
        }
        (0..SHARDS).for_each(|shard| starts[shard + 1] += starts[shard]);
        let (mut entries, mut next) = (vec![Entry::default(); starts[SHARDS]], starts);
        for ((bytes, &(hash, shard)), number) in strings.zip(&hashes).zip(first..) {
            let next = &mut next[usize::from(shard)];
            entries[*next] = Entry { bytes, hash, number };
            *next += 1;
        }
        Self { entries, starts }
    }

    fn shard(&self, shard: usize) -> &[Entry<'a>] {
        &self.entries[self.starts[shard]..self.starts[shard + 1]]
    }
}

#[derive(Default)]
pub struct Interner<'a> {
    shards: [HashTable<Entry<'a>>; SHARDS],
    count: usize,
}

impl<'a> Interner<'a> {
    /// Interns the strings of some lists with these lengths; `string(list, index)` gives one. For each string, in
    /// order, returns the number of the first that equals it.
    pub fn intern(
        &mut self,
        lengths: impl Iterator<Item = usize>,
        string: impl Fn(usize, usize) -> &'a [u8] + Sync,
    ) -> Result<Vec<u32>> {
        let starts = running_totals(lengths);
        let (base, total) = (self.count, starts.last().copied().unwrap_or(0));
        self.count += total;
        if self.count > i32::MAX as usize {
            return Err(Error::limit(problem!("the inputs hold more names than the limit of 2^31", "split the link")));
        }
        for table in &mut self.shards {
            table.reserve(FIRST_ROOM.min(total / SHARDS).saturating_sub(table.len()), Entry::table_hash);
        }
        let numbers = (base..self.count).into_par_iter().with_min_len(2 * ROUND);
        let firsts: Vec<_> = numbers.map(|number| AtomicU32::new(number as u32)).collect();
        let batch = |range: Range<usize>| {
            let first = (base + range.start) as u32;
            Batch::new(places(&starts, range).map(|(list, index)| string(list, index)), first)
        };
        let hash_round =
            |round| -> Vec<_> { cut(round, BATCH).collect::<Vec<_>>().into_par_iter().map(batch).collect() };
        let repeat = |number: u32, first| firsts[number as usize - base].store(first, Relaxed);
        // Each round is hashed while the round before is entered in the tables, so that no thread idles between the
        // two.
        let mut rounds = cut(0..total, ROUND * rayon::current_num_threads()).map(hash_round);
        let mut batches = rounds.next();
        while let Some(hashed) = batches {
            batches = rayon::join(|| self.enter(hashed, repeat), || rounds.next()).1;
        }
        Ok(firsts.into_iter().map(AtomicU32::into_inner).collect())
    }

    /// Adds strings to the shards' tables. For each duplicate, calls `repeat` with its number and its first
    /// occurrence's.
    fn enter(&mut self, batches: Vec<Batch<'a>>, repeat: impl Fn(u32, u32) + Sync) {
        let shards_per_task = if batches.len() == 1 { SHARDS } else { 1 };
        self.shards.par_iter_mut().enumerate().with_min_len(shards_per_task).for_each(|(shard, table)| {
            table.reserve(batches.iter().map(|batch| batch.shard(shard).len()).sum(), Entry::table_hash);
            for entry in batches.iter().flat_map(|batch| batch.shard(shard)) {
                match table.entry(entry.table_hash(), |other| entry.equals(other), Entry::table_hash) {
                    hash_table::Entry::Occupied(first) => repeat(entry.number, first.get().number),
                    hash_table::Entry::Vacant(room) => drop(room.insert(*entry)),
                }
            }
        });
    }

    /// The number of the first string that equals this one.
    pub fn find(&self, bytes: &[u8]) -> Option<u32> {
        let (hash, shard) = hash(bytes);
        let entry = Entry { bytes, hash, number: 0 };
        self.shards[usize::from(shard)].find(entry.table_hash(), |other| entry.equals(other)).map(|first| first.number)
    }
}

/// Turns each string's number into its list and its index there. `starts` gives each list's first number.
fn places(starts: &[usize], numbers: Range<usize>) -> impl Iterator<Item = (usize, usize)> + Clone {
    let mut list = starts.partition_point(|&start| start <= numbers.start) - 1;
    numbers.map(move |number| {
        while starts[list + 1] <= number {
            list += 1;
        }
        (list, number - starts[list])
    })
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;

    use pretty_assertions::assert_eq;

    use super::*;

    #[test]
    fn answers_as_a_plain_map_would_across_rounds_and_calls() {
        let (pool, round) = (rayon::ThreadPoolBuilder::new().num_threads(2).build().unwrap(), 2 * ROUND);
        let strings: Vec<_> = (0..6 * round as u64).map(|n| (n * n % 70_001).to_string().into_bytes()).collect();
        let mut seen = HashMap::new();
        let expected: Vec<u32> = strings.iter().zip(0..).map(|(text, n)| *seen.entry(text).or_insert(n)).collect();

        let mut interner = Interner::default();
        let mut firsts = Vec::new();
        for call in strings.chunks(2 * round + 5) {
            let lists = [&call[..0], &call[..7], &call[7..7], &call[7..]];
            let lengths = lists.iter().map(|list| list.len());
            firsts.extend(pool.install(|| interner.intern(lengths, |list, index| &lists[list][index])).unwrap());
        }
        assert_eq!(firsts, expected);
        assert_eq!((interner.find(b"4"), interner.find(b"x")), (Some(2), None));
    }
}
