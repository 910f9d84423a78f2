//! One difference between two libraries, with its verdict.

use serde::Serialize;

use crate::model::interface::Verdict;
use crate::model::words::spelled;

/// One difference between two libraries, and whether it can break a client of the old one.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Difference {
    /// Whether it can break an old client.
    pub verdict: Verdict,
    /// What sort of thing differs.
    pub part: Part,
    /// The thing's name, such as `seal`, `seal@V1`, `struct point` or `soname`.
    pub name: String,
    /// Whether it came, went or changed.
    pub change: Change,
    /// What only the old library has, as lines for people to read.
    pub before: Vec<String>,
    /// What only the new library has.
    pub after: Vec<String>,
    /// The type through which an export has changed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub through: Option<String>,
}

/// The part of an interface that a [`Difference`] lies in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Part {
    /// The library's own name, its compatibility version, or a constant-time cell.
    Library,
    /// An export.
    Export,
    /// A version of an ELF export.
    Version,
    /// A typedef, an enum, a struct, a class or a union.
    Type,
    /// An enumerator or an integer macro of a public file.
    Constant,
}

spelled!(Part as "part" {
    Library = "library",
    Export = "export",
    Version = "version",
    Type = "type",
    Constant = "constant",
});

/// What has become of the subject of a [`Difference`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Change {
    /// Only the old library has it.
    Removed,
    /// Only the new library has it.
    Added,
    /// Both have it, and not the same.
    Changed,
}

spelled!(Change as "change" { Removed = "removed", Added = "added", Changed = "changed" });

/// The names of what came, went and changed. Each list is sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Changes {
    /// Only in the new one.
    pub added: Vec<String>,
    /// Only in the old one.
    pub removed: Vec<String>,
    /// In both, and not the same.
    pub changed: Vec<String>,
}

impl Changes {
    pub(super) fn push(&mut self, change: Change, name: &str) {
        let list = match change {
            Change::Removed => &mut self.removed,
            Change::Added => &mut self.added,
            Change::Changed => &mut self.changed,
        };
        list.push(name.into());
    }

    pub(super) fn sort(&mut self) {
        for names in [&mut self.added, &mut self.removed, &mut self.changed] {
            names.sort();
            names.dedup();
        }
    }
}

impl Change {
    /// `is_in` says whether the old side has the thing, and whether the new one does.
    pub(super) fn of(is_in: [bool; 2]) -> Self {
        match is_in {
            [false, _] => Self::Added,
            [_, false] => Self::Removed,
            _ => Self::Changed,
        }
    }
}

impl Difference {
    pub(super) fn changed(part: Part, name: String, before: Vec<String>, after: Vec<String>, verdict: Verdict) -> Self {
        Self { verdict, part, name, change: Change::Changed, before, after, through: None }
    }

    /// A difference in something that each library states in one line, if it has it at all.
    pub(super) fn between(part: Part, name: &str, lines: [Option<String>; 2], verdict: Verdict) -> Self {
        let change = Change::of(lines.each_ref().map(Option::is_some));
        let [before, after] = lines.map(Vec::from_iter);
        Self { change, ..Self::changed(part, name.into(), before, after, verdict) }
    }
}
