//! Partition refinement: splits classes of nodes until, within each, the nth edges all lead to one class.
//!
//! This is how a finite automaton is minimised (Hopcroft, 1971). Nodes are equal until something tells them apart, so
//! equal cycles stay together. Each class takes one turn, in which it splits the classes that have edges into it. Only
//! the smaller part of a split becomes a new class, so a node is in at most log n turns, however long the chains are.

use std::ops::Range;

/// An edge, which is the `position`th of the node `from`. Edges sort by the node that they lead to.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Edge {
    pub to: u32,
    pub position: u32,
    pub from: u32,
}

/// `firsts` gives, for each node, the first node of its class. Returns the same for the refined classes. `edges` are
/// sorted.
pub fn refine(firsts: &[u32], edges: &[Edge]) -> Vec<u32> {
    let mut starts = vec![0; firsts.len() + 1];
    edges.iter().for_each(|edge| starts[edge.to as usize + 1] += 1);
    (0..firsts.len()).for_each(|node| starts[node + 1] += starts[node]);

    let mut partition = Partition::new(firsts);
    let (mut turn, mut incoming) = (0, Vec::new());
    while let Some(class) = partition.classes.get(turn) {
        incoming.clear();
        for &node in &partition.nodes[class.range.clone()] {
            let own = &edges[starts[node as usize]..starts[node as usize + 1]];
            incoming.extend(own.iter().map(|edge| (edge.position, edge.from)));
        }
        incoming.sort_unstable();
        for alike in incoming.chunk_by(|a, b| a.0 == b.0) {
            alike.iter().for_each(|&(_, from)| partition.mark(from));
            partition.split_marked();
        }
        turn += 1;
    }
    partition.firsts()
}

struct Partition {
    /// The nodes, with those of each class together.
    nodes: Vec<u32>,
    /// Both by node: its index in `nodes`, and its class.
    index_of: Vec<u32>,
    class_of: Vec<u32>,
    classes: Vec<Class>,
    /// The classes that have marked nodes.
    touched: Vec<usize>,
}

struct Class {
    range: Range<usize>,
    /// How many of its nodes are marked. They come first.
    marked: usize,
}

impl Partition {
    fn new(firsts: &[u32]) -> Self {
        let mut nodes: Vec<u32> = (0..firsts.len() as u32).collect();
        nodes.sort_unstable_by_key(|&node| firsts[node as usize]);
        let (mut index_of, mut class_of) = (vec![0; nodes.len()], vec![0; nodes.len()]);
        let (mut classes, mut start) = (Vec::new(), 0);
        for members in nodes.chunk_by(|&a, &b| firsts[a as usize] == firsts[b as usize]) {
            for (&node, index) in members.iter().zip(start as u32..) {
                (index_of[node as usize], class_of[node as usize]) = (index, classes.len() as u32);
            }
            classes.push(Class { range: start..start + members.len(), marked: 0 });
            start += members.len();
        }
        Self { nodes, index_of, class_of, classes, touched: Vec::new() }
    }

    /// Marks a node that is not marked yet.
    fn mark(&mut self, node: u32) {
        let number = self.class_of[node as usize] as usize;
        let class = &mut self.classes[number];
        if class.marked == 0 {
            self.touched.push(number);
        }
        let (old, new) = (self.index_of[node as usize] as usize, class.range.start + class.marked);
        class.marked += 1;
        self.index_of.swap(node as usize, self.nodes[new] as usize);
        self.nodes.swap(old, new);
    }

    /// Parts the marked nodes of each class from the others, and clears the marks.
    fn split_marked(&mut self) {
        for number in self.touched.drain(..) {
            let Class { range, marked } = &mut self.classes[number];
            let middle = range.start + std::mem::take(marked);
            let (first, second) = (range.start..middle, middle..range.end);
            let (smaller, larger) = if first.len() < second.len() { (first, second) } else { (second, first) };
            *range = larger;
            if !smaller.is_empty() {
                let new = self.classes.len() as u32;
                self.nodes[smaller.clone()].iter().for_each(|&node| self.class_of[node as usize] = new);
                self.classes.push(Class { range: smaller, marked: 0 });
            }
        }
    }

    fn firsts(&self) -> Vec<u32> {
        let first = |class: &Class| self.nodes[class.range.clone()].iter().copied().min().unwrap_or(0);
        let by_class: Vec<_> = self.classes.iter().map(first).collect();
        self.class_of.iter().map(|&class| by_class[class as usize]).collect()
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashMap;
    use std::hash::Hash;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn firsts_of<K: Hash + Eq>(keys: impl Iterator<Item = K>) -> Vec<u32> {
        let mut seen = HashMap::new();
        keys.zip(0..).map(|(key, node)| *seen.entry(key).or_insert(node)).collect()
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn agrees_with_comparing_every_node_in_rounds(
            nodes in prop::collection::vec((0..2u8, prop::collection::vec(0..1000u32, 0..3)), 1..40),
        ) {
            let targets = |node: usize| nodes[node].1.iter().map(|to| to % nodes.len() as u32);
            let initial = firsts_of(nodes.iter().map(|(colour, targets)| (colour, targets.len())));
            let mut expected = initial.clone();
            for _ in &nodes {
                let key = |node: usize| (expected[node], Vec::from_iter(targets(node).map(|to| expected[to as usize])));
                expected = firsts_of((0..nodes.len()).map(key));
            }
            let edges_of = |from: u32| targets(from as usize).zip(0..).map(move |(to, position)| Edge { to, position, from });
            let mut edges: Vec<_> = (0..nodes.len() as u32).flat_map(edges_of).collect();
            edges.sort_unstable();
            prop_assert_eq!(refine(&initial, &edges), expected);
        }
    }
}
