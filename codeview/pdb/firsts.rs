//! Finds the first of each set of equal records, on all threads.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

const VACANT: u64 = u64::MAX;

/// A list's index and an index in that list, packed so that an earlier place is a smaller number.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Place(u64);

impl Place {
    #[inline]
    pub fn new(list: usize, index: usize) -> Self {
        Self((list as u64) << 32 | index as u64)
    }

    #[inline]
    pub fn list(self) -> usize {
        (self.0 >> 32) as usize
    }

    #[inline]
    pub fn index(self) -> usize {
        self.0 as u32 as usize
    }
}

/// For each fingerprint in each list, the place of the first that equals it.
///
/// Equal fingerprints meet in one slot of a table, which keeps the least place. Which slot that is depends on the
/// threads, but what it holds in the end does not.
pub fn firsts(lists: &[&[u128]]) -> Vec<Vec<Place>> {
    let count: usize = lists.iter().map(|list| list.len()).sum();
    let size = (count + count / 2 + 1).next_power_of_two();
    let table: Vec<_> = (0..size).into_par_iter().with_min_len(1 << 14).map(|_| AtomicU64::new(VACANT)).collect();
    let enter = |fingerprint: u128, Place(own): Place| {
        let mut slot = (fingerprint >> 64) as usize & (size - 1);
        loop {
            let held = match table[slot].load(Relaxed) {
                VACANT => table[slot].compare_exchange(VACANT, own, Relaxed, Relaxed).err().unwrap_or(own),
                held => held,
            };
            if held == own || lists[Place(held).list()][Place(held).index()] == fingerprint {
                if own < held {
                    table[slot].fetch_min(own, Relaxed);
                }
                return slot as u64;
            }
            slot = (slot + 1) & (size - 1);
        }
    };
    let slots = lists.par_iter().enumerate().with_max_len(1).map(|(list, fingerprints)| {
        fingerprints.iter().enumerate().map(|(index, &it)| enter(it, Place::new(list, index))).collect()
    });
    let slots: Vec<Vec<u64>> = slots.collect();
    let places = |slots: Vec<u64>| slots.into_iter().map(|slot| Place(table[slot as usize].load(Relaxed))).collect();
    slots.into_par_iter().map(places).collect()
}
