//! Why DWARF could not be read.

use crate::model::limits::MAX_TYPE_NESTING;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("its DWARF is damaged ({0}); build it again")]
    Damaged(#[from] gimli::Error),
    #[error("its DWARF nests past the limit of {MAX_TYPE_NESTING}; does an entry refer to itself?")]
    TooDeep,
}

pub type Reading<T> = Result<T, Fault>;
