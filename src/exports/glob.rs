//! Shell patterns over symbol names: `*`, `?`, `[a-z]`, `[!a-z]` and `\`.
//!
//! The crates for this match paths or UTF-8 text, and a symbol's name is neither.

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

    /// After a mismatch only the latest star need take more, so the time is at worst the product of the lengths.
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

/// Reads what follows a `[`. With no closing bracket there is no class.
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
    }
}
