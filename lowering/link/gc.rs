//! Garbage collection: which atoms can be reached from the roots.

use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::ids::{AtomId, PerAtom};

/// A thread with this many atoms to visit hands half to a new task, unless a task is already waiting for a thread.
const SHARE_AT: usize = 8;

pub struct Live(PerAtom<AtomicBool>);

impl Live {
    /// Keeps everything. `counts` gives the number of atoms of each object.
    pub fn all(counts: impl Iterator<Item = usize>) -> Self {
        Self(PerAtom::new(counts, || AtomicBool::new(true)))
    }

    /// Marks the reachable atoms. `roots` marks roots, and is called in parallel for each number below `seeds`. `edges`
    /// marks what an atom keeps alive.
    pub fn reachable(
        counts: impl Iterator<Item = usize>,
        seeds: usize,
        roots: impl Fn(usize, &mut Marker<'_>) + Sync,
        edges: impl Fn(AtomId, &mut Marker<'_>) + Sync,
    ) -> Self {
        let live = Self(PerAtom::new(counts, || AtomicBool::new(false)));
        let offered = AtomicUsize::new(seeds);
        rayon::scope(|scope| {
            for seed in 0..seeds {
                let (live, offered, roots, edges) = (&live, &offered, &roots, &edges);
                scope.spawn(move |scope| {
                    let mut marker = Marker { live, offered, waiting: Vec::new() };
                    roots(seed, &mut marker);
                    marker.drain(scope, edges);
                });
            }
        });
        live
    }

    pub fn remove(&mut self, atom: AtomId) {
        *self.0[atom].get_mut() = false;
    }

    #[inline]
    pub fn has(&self, atom: AtomId) -> bool {
        self.0[atom].load(Relaxed)
    }
}

/// One thread's share of the marking.
pub struct Marker<'s> {
    live: &'s Live,
    /// How many tasks have been spawned and not yet started.
    offered: &'s AtomicUsize,
    waiting: Vec<AtomId>,
}

impl<'s> Marker<'s> {
    #[inline]
    pub fn keep(&mut self, atom: AtomId) {
        // Two threads may both find an atom unmarked. Visiting it twice is harmless, and cheaper than locking.
        let mark = &self.live.0[atom];
        if !mark.load(Relaxed) {
            mark.store(true, Relaxed);
            self.waiting.push(atom);
        }
    }

    fn drain(mut self, scope: &rayon::Scope<'s>, edges: &'s (impl Fn(AtomId, &mut Marker<'_>) + Sync)) {
        self.offered.fetch_sub(1, Relaxed);
        while let Some(atom) = self.waiting.pop() {
            edges(atom, &mut self);
            if self.waiting.len() >= SHARE_AT && self.offered.load(Relaxed) == 0 {
                self.offered.fetch_add(1, Relaxed);
                let half = Self { waiting: self.waiting.drain(..self.waiting.len() / 2).collect(), ..self };
                scope.spawn(move |scope| half.drain(scope, edges));
            }
        }
    }
}
