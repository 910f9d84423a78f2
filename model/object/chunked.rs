//! The list that an object keeps its records in.

use std::ops::{Index, IndexMut};
use std::sync::Arc;

/// How many records a block holds.
const BLOCK: usize = 128;

/// Copies share their blocks until one is changed, so lowering can add to a copy of a large object at little cost.
#[derive(Clone, Debug)]
pub struct ChunkedVec<T> {
    blocks: Vec<Arc<Vec<T>>>,
    len: usize,
}

impl<T: Clone> ChunkedVec<T> {
    pub fn new() -> Self {
        Self { blocks: Vec::new(), len: 0 }
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn push(&mut self, record: T) {
        if self.len.is_multiple_of(BLOCK) {
            // The first block starts empty and grows, so that a small object allocates little.
            self.blocks.push(Arc::new(Vec::with_capacity(self.len.min(BLOCK))));
        }
        Arc::make_mut(&mut self.blocks[self.len / BLOCK]).push(record);
        self.len += 1;
    }

    pub fn get(&self, index: usize) -> Option<&T> {
        self.blocks.get(index / BLOCK)?.get(index % BLOCK)
    }

    pub fn iter(&self) -> impl DoubleEndedIterator<Item = &T> + ExactSizeIterator + Clone {
        (0..self.len).map(|index| &self[index])
    }
}

impl<T> Index<usize> for ChunkedVec<T> {
    type Output = T;

    fn index(&self, index: usize) -> &T {
        &self.blocks[index / BLOCK][index % BLOCK]
    }
}

impl<T: Clone> IndexMut<usize> for ChunkedVec<T> {
    fn index_mut(&mut self, index: usize) -> &mut T {
        &mut Arc::make_mut(&mut self.blocks[index / BLOCK])[index % BLOCK]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_change_to_a_copy_leaves_the_original() {
        let (mut original, count) = (ChunkedVec::new(), 2 * BLOCK + 1);
        (0..count).for_each(|number| original.push(number));
        let mut copy = original.clone();
        copy[BLOCK] = 0;
        copy.push(7);
        assert!(original.iter().copied().eq(0..count));
        assert_eq!([BLOCK, count, count + 1].map(|index| copy.get(index).copied()), [Some(0), Some(7), None]);
    }
}
