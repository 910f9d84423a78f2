//! What identical code folding decided.

use foldhash::fast::FixedState;
use indexmap::IndexMap;

use crate::lowering::link::ids::AtomId;

/// The atoms that were folded, each with the twin that is kept in its place. That twin is not itself folded.
#[derive(Default)]
pub struct Folds(IndexMap<AtomId, AtomId, FixedState>);

impl Folds {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline]
    pub fn folded_into(&self, atom: AtomId) -> Option<AtomId> {
        self.0.get(&atom).copied()
    }

    /// The atom whose bytes stand for this one: its twin if it was folded, or else itself.
    #[inline]
    pub fn kept(&self, atom: AtomId) -> AtomId {
        self.folded_into(atom).unwrap_or(atom)
    }

    /// Each folded atom and its twin, in the inputs' order.
    pub fn iter(&self) -> impl Iterator<Item = (AtomId, AtomId)> {
        self.0.iter().map(|(&folded, &kept)| (folded, kept))
    }
}

impl FromIterator<(AtomId, AtomId)> for Folds {
    fn from_iter<I: IntoIterator<Item = (AtomId, AtomId)>>(pairs: I) -> Self {
        Self(pairs.into_iter().collect())
    }
}
