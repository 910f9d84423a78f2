//! Chooses the winner among the claims to a name: among a symbol's definitions, or a COMDAT signature's groups.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use rayon::prelude::*;

use super::ids::SymbolId;
use super::parallel::filled;
use crate::model::limits::MAX_FILES;

/// The lowest rank wins, and among equals the earliest file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rank(pub u8);

impl Rank {
    /// Two claims of this rank to one name are a conflict.
    pub const EXCLUSIVE: Self = Self(0);
}

#[derive(Clone, Copy, Debug)]
pub struct Claim {
    pub name: SymbolId,
    pub rank: Rank,
    /// The index of the symbol or group within its file.
    pub index: usize,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Winner {
    pub file: usize,
    pub index: usize,
}

pub struct Winners {
    /// Rank, file and index, packed so that the best claim is the smallest number.
    best: Vec<AtomicU64>,
    /// The names with more than one exclusive claim, in order.
    pub conflicts: Vec<SymbolId>,
}

const FILE_BITS: u32 = 24;
const FILE_MASK: usize = (1 << FILE_BITS) - 1;
const _: () = assert!(MAX_FILES < FILE_MASK);
const UNCLAIMED: u64 = u64::MAX;

impl Winners {
    pub fn choose<I: Iterator<Item = Claim>>(names: usize, files: usize, claims: impl Fn(usize) -> I + Sync) -> Self {
        let best = filled(names, || AtomicU64::new(UNCLAIMED));
        let conflicts = |file: usize| {
            let best = &best;
            claims(file).filter_map(move |Claim { name, rank, index }| {
                let key = (u64::from(rank.0) << FILE_BITS | file as u64) << 32 | index as u64;
                let rival = best[name.index()].fetch_min(key, Relaxed);
                (rank == Rank::EXCLUSIVE && rival >> (FILE_BITS + 32) == 0).then_some(name)
            })
        };
        let mut conflicts: Vec<_> = (0..files).into_par_iter().flat_map_iter(conflicts).collect();
        conflicts.sort_unstable();
        conflicts.dedup();
        Self { best, conflicts }
    }

    #[inline]
    pub fn of(&self, name: SymbolId) -> Option<Winner> {
        let key = self.best[name.index()].load(Relaxed);
        (key != UNCLAIMED).then_some(Winner { file: (key >> 32) as usize & FILE_MASK, index: key as u32 as usize })
    }
}
