//! Ids that know which object gave them out.

use std::hash::{BuildHasher, Hash, Hasher, RandomState};

use serde::{Deserialize, Serialize};

use crate::model::error::{Error, Problem, Result, problem};

/// Tells objects apart. It is random, so that no global counter is needed, and it never reaches an output.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tag(u32);

impl Tag {
    /// The tag of the ids in JSON, which belong to whichever object they are read into.
    const ENCLOSING: Self = Self(0);

    pub fn fresh() -> Self {
        Self(RandomState::new().hash_one(()) as u32 | 1)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "u32", into = "u32")]
pub struct Id {
    index: u32,
    tag: Tag,
}

/// Leaves out the random tag, so that a compiler's tables of ids have the same order on every run.
impl Hash for Id {
    fn hash<H: Hasher>(&self, state: &mut H) {
        self.index.hash(state);
    }
}

impl Id {
    pub fn new(tag: Tag, index: usize) -> Result<Self> {
        let past = |_| Error::record("object", problem!("it has more than 4294967295 records of one kind", "split it"));
        Ok(Self::known(tag, index.try_into().map_err(past)?))
    }

    pub fn known(tag: Tag, index: u32) -> Self {
        Self { tag, index }
    }

    /// The record that this id names, which `get` looks up by index. It fails unless the id is of the object with
    /// `tag`.
    pub fn within<T>(self, tag: Tag, get: impl FnOnce(usize) -> Option<T>, what: &str) -> Result<T, Problem> {
        if self.tag != tag && self.tag != Tag::ENCLOSING {
            return Err(problem!("the id of a {what} comes from another object", "ask this one for it"));
        }
        get(self.index as usize).ok_or_else(|| format!("there is no {what} {}", self.index).into())
    }
}

impl From<u32> for Id {
    fn from(index: u32) -> Self {
        Self { tag: Tag::ENCLOSING, index }
    }
}

impl From<Id> for u32 {
    fn from(id: Id) -> Self {
        id.index
    }
}

/// Names a function or a variable of the [`Object`](crate::Object) that gave it out. Another object refuses it.
///
/// Like the other ids, it sorts and hashes in the same way on every run.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SymbolId(pub(super) Id);

/// Names a type of the object that gave it out. In JSON it is an index into `types`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct TypeId(#[cfg_attr(test, schemars(with = "u32"))] pub(super) Id);

/// Names a compilation unit of the object that gave it out. In JSON it is an index into `units`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct UnitId(#[cfg_attr(test, schemars(with = "u32"))] pub(super) Id);

impl SymbolId {
    pub(crate) fn index(self) -> usize {
        self.0.index as usize
    }
}

impl TypeId {
    pub(crate) fn index(self) -> usize {
        self.0.index as usize
    }
}

impl UnitId {
    pub(crate) fn index(self) -> usize {
        self.0.index as usize
    }
}
