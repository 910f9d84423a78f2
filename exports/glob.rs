//! Shell patterns over symbol names: `*`, `?`, `[a-z]`, `[!a-z]` and `\`.
//!
//! The crates for this match paths or UTF-8 text, and a symbol's name is neither.

use std::cmp::Reverse;
use std::sync::OnceLock;

use foldhash::HashMap;

/// Up to this many globs, trying each in turn is faster than asking an index.
const FEW: usize = 16;

#[derive(Debug)]
pub struct Glob {
    steps: Vec<Step>,
}

#[derive(Debug)]
enum Step {
    Byte(u8),
    /// One byte, inside these ranges or, if negated, outside them.
    Class {
        ranges: Vec<(u8, u8)>,
        negated: bool,
    },
    Star,
}

impl Step {
    fn takes(&self, byte: u8) -> bool {
        match self {
            Self::Byte(own) => *own == byte,
            Self::Class { ranges, negated } => {
                ranges.iter().any(|range| (range.0..=range.1).contains(&byte)) != *negated
            }
            Self::Star => false,
        }
    }
}

impl Glob {
    pub fn new(pattern: &str) -> Self {
        let mut steps = Vec::new();
        let mut rest = pattern.as_bytes();
        while let [byte, tail @ ..] = rest {
            let step;
            (step, rest) = match (byte, tail) {
                (b'*', _) => (Step::Star, tail),
                (b'?', _) => (Step::Class { ranges: Vec::new(), negated: true }, tail),
                (b'[', _) => class(tail).unwrap_or((Step::Byte(b'['), tail)),
                (b'\\', [escaped, tail @ ..]) => (Step::Byte(*escaped), tail),
                _ => (Step::Byte(*byte), tail),
            };
            steps.push(step);
        }
        Self { steps }
    }

    /// The one name that a pattern with no wildcard matches.
    pub fn literal(&self) -> Option<Vec<u8>> {
        self.steps.iter().map(|step| if let Step::Byte(byte) = step { Some(*byte) } else { None }).collect()
    }

    /// The pattern's literal substrings. A matching name must contain all of them.
    fn runs(&self) -> impl Iterator<Item = Vec<u8>> {
        let byte = |step: &Step| if let Step::Byte(byte) = step { Some(*byte) } else { None };
        let runs = self.steps.split(move |step| byte(step).is_none()).filter(|run| !run.is_empty());
        runs.map(move |run| run.iter().filter_map(byte).collect())
    }

    /// On a mismatch only the latest `*` backtracks, so the time is at worst the product of the two lengths.
    pub fn matches(&self, name: &[u8]) -> bool {
        let (mut step, mut at) = (0, 0);
        let mut retry = None;
        loop {
            match (self.steps.get(step), name.get(at)) {
                (Some(Step::Star), _) if step + 1 == self.steps.len() => return true,
                (Some(Step::Star), _) => {
                    step += 1;
                    retry = Some((step, at + 1));
                }
                (Some(one), Some(&byte)) if one.takes(byte) => (step, at) = (step + 1, at + 1),
                (None, None) => return true,
                _ => match retry {
                    Some(next) if next.1 <= name.len() => ((step, at), retry) = (next, Some((next.0, next.1 + 1))),
                    _ => return false,
                },
            }
        }
    }
}

/// Globs, each with a value. An index keeps look-ups fast however many globs there are.
#[derive(Debug)]
pub struct GlobSet<T> {
    globs: Vec<(Glob, T)>,
    index: OnceLock<Index>,
}

/// A trie of each glob's rarest literal run. A name is matched only against the globs whose run it contains.
#[derive(Debug)]
struct Index {
    children: HashMap<(u32, u8), u32>,
    /// By node, the globs whose run ends there. The root has those with no run.
    globs: Vec<Vec<usize>>,
}

impl<T> Default for GlobSet<T> {
    fn default() -> Self {
        Self { globs: Vec::new(), index: OnceLock::new() }
    }
}

impl<T> GlobSet<T> {
    pub fn count(&self) -> usize {
        self.globs.len()
    }

    pub fn push(&mut self, glob: Glob, value: T) {
        self.globs.push((glob, value));
        self.index.take();
    }

    /// The values of all the globs that match, in no order. One may come several times.
    pub fn matches(&self, name: &[u8]) -> Vec<&T> {
        let index = self.index.get_or_init(|| Index::new(self.globs.iter().map(|(glob, _)| glob)));
        let candidates = index.nodes_in(name).flat_map(|node| &index.globs[node]);
        candidates.map(|&glob| &self.globs[glob]).filter(|(glob, _)| glob.matches(name)).map(|(_, it)| it).collect()
    }

    /// The value of the last glob that matches.
    pub fn last_match(&self, name: &[u8]) -> Option<&T> {
        if self.globs.len() <= FEW {
            return self.globs.iter().rfind(|(glob, _)| glob.matches(name)).map(|(_, value)| value);
        }
        let index = self.index.get_or_init(|| Index::new(self.globs.iter().map(|(glob, _)| glob)));
        let mut last = None;
        for node in index.nodes_in(name) {
            let mut later = index.globs[node].iter().copied().rev().take_while(|&glob| Some(glob) > last);
            last = later.find(|&glob| self.globs[glob].0.matches(name)).or(last);
        }
        last.map(|glob| &self.globs[glob].1)
    }
}

impl Index {
    fn new<'g>(globs: impl Iterator<Item = &'g Glob> + Clone) -> Self {
        let mut counts = HashMap::<_, usize>::default();
        globs.clone().flat_map(Glob::runs).for_each(|run| *counts.entry(run).or_default() += 1);
        let mut index = Self { children: HashMap::default(), globs: vec![Vec::new()] };
        for (number, glob) in globs.enumerate() {
            let mut node = 0;
            for byte in glob.runs().min_by_key(|run| (counts[run], Reverse(run.len()))).unwrap_or_default() {
                node = *index.children.entry((node, byte)).or_insert(index.globs.len() as u32);
                index.globs.resize_with(index.globs.len().max(node as usize + 1), Vec::new);
            }
            index.globs[node as usize].push(number);
        }
        index
    }

    /// The root, and the node of every substring of `name` that is in the trie.
    fn nodes_in(&self, name: &[u8]) -> impl Iterator<Item = usize> {
        let step = |node: &mut u32, &byte: &u8| {
            *node = *self.children.get(&(*node, byte))?;
            Some(*node as usize)
        };
        [0].into_iter().chain((0..name.len()).flat_map(move |start| name[start..].iter().scan(0, step)))
    }
}

/// Parses a character class after its `[`, and returns the rest of the pattern too. `None` if there is no `]`.
fn class(pattern: &[u8]) -> Option<(Step, &[u8])> {
    let negated = matches!(pattern.first(), Some(b'!' | b'^'));
    let mut rest = &pattern[usize::from(negated)..];
    let mut ranges = Vec::new();
    loop {
        let range;
        (range, rest) = match rest {
            [] => return None,
            [b']', tail @ ..] if !ranges.is_empty() => return Some((Step::Class { ranges, negated }, tail)),
            [low, b'-', high, tail @ ..] if *high != b']' => ((*low, *high), tail),
            [b'\\', byte, tail @ ..] | [byte, tail @ ..] => ((*byte, *byte), tail),
        };
        ranges.push(range);
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    #[test]
    fn classes_and_escapes_are_the_shells() {
        for (pattern, yes, no) in [
            ("mode_[a-c]", "mode_b", "mode_d"),
            ("[!a-c]x", "dx", "bx"),
            ("[^a]", "b", "a"),
            ("[]a]", "]", "b"),
            ("[a-]", "-", "b"),
            ("a[", "a[", "a"),
            (r"a\*", "a*", "ab"),
        ] {
            assert!(Glob::new(pattern).matches(yes.as_bytes()), "{pattern}");
            assert!(!Glob::new(pattern).matches(no.as_bytes()), "{pattern}");
        }
    }

    fn by_definition(pattern: &[u8], name: &[u8]) -> bool {
        match (pattern, name) {
            ([b'*', rest @ ..], _) => (0..=name.len()).any(|taken| by_definition(rest, &name[taken..])),
            ([one, rest @ ..], [byte, tail @ ..]) => (one == byte || *one == b'?') && by_definition(rest, tail),
            _ => pattern.is_empty() && name.is_empty(),
        }
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn stars_match_as_if_every_split_were_tried(pattern in "[ab*?]{0,6}", name in "[ab]{0,7}") {
            prop_assert_eq!(Glob::new(&pattern).matches(name.as_bytes()), by_definition(pattern.as_bytes(), name.as_bytes()));
        }

        #[test]
        fn a_set_finds_the_last_glob_that_matches(
            patterns in proptest::collection::vec("[abc*?]{1,6}", FEW..3 * FEW), name in "[abc]{0,7}"
        ) {
            let mut set = GlobSet::default();
            patterns.iter().enumerate().for_each(|(place, pattern)| set.push(Glob::new(pattern), place));
            let last = patterns.iter().rposition(|pattern| by_definition(pattern.as_bytes(), name.as_bytes()));
            prop_assert_eq!(set.last_match(name.as_bytes()).copied(), last);
        }
    }
}
