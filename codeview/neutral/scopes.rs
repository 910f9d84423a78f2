//! Recuts a function's scopes into those that CodeView can hold.
//!
//! A procedure and a block each have one range of code. So each part of a function becomes a procedure, and a block is
//! repeated for each of its ranges. An inlined call may have many ranges, and is repeated only where it crosses from
//! one of those to another, or where its lines would overflow a record.
//!
//! Compilers put no block within an inlined call, and debuggers misread the calls within one. The call holds such a
//! block's variables, which have a location only in the block's code.

use std::ops::Range;

use super::lines::{self, MOST_ROWS, Source};
use super::ranges::{Ranged, extend, within};
use crate::model::object::body::Body;
use crate::model::object::scope::{Inlined, ScopeRecord};

pub type Code = Vec<Range<u32>>;

#[derive(Clone, Copy)]
pub enum Kind<'a> {
    Procedure,
    Block,
    Site(&'a Inlined),
}

/// A scope of CodeView's. Offsets run on through the function's parts, as the neutral ones do.
pub struct Node<'a> {
    pub kind: Kind<'a>,
    /// Whose variables it holds, and over what code: first its own scope's, and then those of any blocks. The function
    /// is number 0, and its scopes follow.
    pub scopes: Vec<(usize, Code)>,
    /// A block has none.
    pub rows: Ranged<Source<'a>>,
    pub children: Vec<usize>,
}

/// The nodes of a function. The first are the procedures, one for each part.
pub fn nodes<'a>(
    body: &Body,
    scopes: &'a [ScopeRecord],
    innermost: &[(Range<u32>, Source<'a>)],
    declared: Source<'a>,
) -> Vec<Node<'a>> {
    let calls = calls(scopes);
    let rows = lines::of_frame(&[body.whole()], &calls[0], innermost, declared);
    let (mut tree, mut parts) = (Tree(Vec::new()), Ranged::new());
    for (_, code) in body.parts() {
        let rows = within(&rows, code).map(|(code, &source)| (code, source)).collect();
        parts.push((code.clone(), tree.0.len()));
        tree.0.push(Node { kind: Kind::Procedure, scopes: vec![(0, vec![code.clone()])], rows, children: Vec::new() });
    }
    // For each scope that is open, the node that holds each range of its code.
    let mut open = vec![parts];
    for (scope, number) in scopes.iter().zip(1..) {
        open.truncate(scope.depth + 1);
        let own = match scope.inlined.as_deref() {
            Some(call) => {
                let rows = lines::of_frame(&scope.ranges, &calls[number], innermost, Source::of(&call.declared));
                tree.call(number, call, &rows, &open[scope.depth])
            }
            None => tree.block(number, scope, &open[scope.depth]),
        };
        open.push(own);
    }
    tree.0
}

/// The calls that were inlined directly into the function, and into each of its scopes that is such a call itself.
fn calls(scopes: &[ScopeRecord]) -> Vec<Ranged<Source<'_>>> {
    // `callers` has the innermost function at each depth.
    let (mut calls, mut callers) = (vec![Ranged::new(); scopes.len() + 1], vec![0]);
    for (scope, number) in scopes.iter().zip(1..) {
        callers.truncate(scope.depth + 1);
        let caller = callers[scope.depth];
        if let Some(call) = &scope.inlined {
            calls[caller].extend(scope.ranges.iter().map(|range| (range.clone(), Source::of(&call.called))));
        }
        callers.push(if scope.inlined.is_some() { number } else { caller });
    }
    calls.iter_mut().for_each(|calls| calls.sort_by_key(|(code, _)| code.start));
    calls
}

struct Tree<'a>(Vec<Node<'a>>);

impl<'a> Tree<'a> {
    fn add(&mut self, parent: usize, kind: Kind<'a>, scope: usize) -> usize {
        let index = self.0.len();
        self.0.push(Node { kind, scopes: vec![(scope, Code::new())], rows: Ranged::new(), children: Vec::new() });
        self.0[parent].children.push(index);
        index
    }

    fn call(
        &mut self,
        number: usize,
        call: &'a Inlined,
        rows: &[(Range<u32>, Source<'a>)],
        around: &[(Range<u32>, usize)],
    ) -> Ranged<usize> {
        let cut = |(code, source): &(Range<u32>, Source<'a>)| {
            let source = *source;
            within(around, code).map(move |(code, &parent)| (code, source, parent))
        };
        let (rows, mut own) = (Vec::from_iter(rows.iter().flat_map(cut)), Ranged::new());
        for rows in rows.chunk_by(|a, b| a.2 == b.2).flat_map(|rows| rows.chunks(MOST_ROWS)) {
            let (node, first) = (self.add(rows[0].2, Kind::Site(call), number), own.len());
            rows.iter().for_each(|(code, ..)| extend(&mut own, code.clone(), node));
            self.0[node].rows = rows.iter().map(|(code, source, _)| (code.clone(), *source)).collect();
            self.0[node].scopes[0].1 = own[first..].iter().map(|(code, _)| code.clone()).collect();
        }
        own
    }

    fn block(&mut self, number: usize, scope: &ScopeRecord, around: &[(Range<u32>, usize)]) -> Ranged<usize> {
        let mut own = Ranged::new();
        scope.ranges.iter().flat_map(|range| within(around, range)).for_each(|(code, &at)| extend(&mut own, code, at));
        if scope.variables.is_empty() {
            return own;
        }
        for same in own.chunk_by_mut(|a, b| a.1 == b.1) {
            let parent = &mut self.0[same[0].1];
            if let Kind::Site(_) = parent.kind {
                parent.scopes.push((number, same.iter().map(|(code, _)| code.clone()).collect()));
                continue;
            }
            for (code, node) in same {
                *node = self.add(*node, Kind::Block, number);
                self.0[*node].scopes[0].1.push(code.clone());
            }
        }
        own
    }
}
