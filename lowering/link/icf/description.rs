//! What an atom is compared by.

use std::hash::{Hash, Hasher};

use super::partition::Edge;
use crate::lowering::link::ids::{AtomId, PerAtom};

/// In the table of nodes, an atom that cannot have a twin.
pub const UNIQUE: u32 = u32::MAX;

/// The descriptions of some consecutive nodes. A format adds to the last one.
///
/// A description is a key, which has to be equal in twins, and edges to the nodes that only have to be twins in turn.
pub struct Description<'n> {
    nodes: &'n PerAtom<u32>,
    keys: Recorder,
    /// Where each key ends.
    ends: Vec<usize>,
    pub(super) edges: Vec<Edge>,
    node: u32,
    position: u32,
}

impl<'n> Description<'n> {
    pub(super) fn new(nodes: &'n PerAtom<u32>, first_node: u32) -> Self {
        Self { nodes, keys: Recorder(Vec::new()), ends: Vec::new(), edges: Vec::new(), node: first_node, position: 0 }
    }

    /// Adds something in which twins have to agree.
    #[inline]
    pub fn add(&mut self, value: impl Hash) {
        value.hash(&mut self.keys);
    }

    /// Adds a reference to an atom. Twins may refer to different atoms, if those are twins too.
    #[inline]
    pub fn refer(&mut self, atom: AtomId) {
        match self.nodes[atom] {
            UNIQUE => self.add((b'u', atom)),
            to => {
                self.add(b'n');
                self.edges.push(Edge { to, position: self.position, from: self.node });
                self.position += 1;
            }
        }
    }

    /// Ends this node's description, and starts the next one's.
    pub(super) fn finish(&mut self) {
        self.ends.push(self.keys.0.len());
        (self.node, self.position) = (self.node + 1, 0);
    }

    pub(super) fn count(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn key(&self, index: usize) -> &[u8] {
        &self.keys.0[index.checked_sub(1).map_or(0, |before| self.ends[before])..self.ends[index]]
    }
}

/// Keeps the bytes that `Hash` would digest. They tell unequal values apart exactly, which no digest does.
struct Recorder(Vec<u8>);

impl Hasher for Recorder {
    #[inline]
    fn write(&mut self, bytes: &[u8]) {
        self.0.extend_from_slice(bytes);
    }

    fn finish(&self) -> u64 {
        0
    }
}
