//! What a format tells the shared driver about itself.

use super::archive::write::Indexer;
use super::link::inputs::{Conventions, File, Inputs};
use super::link::job::Job;
use super::plan::Plan;
use crate::model::error::Result;

/// The steps in which formats differ, in the order in which the driver calls them. Each format's `driver.rs` has one.
pub struct Backend {
    /// Refuses, or warns of, each setting that the format does not honour. No input has been opened yet.
    pub answer_settings: fn(&mut Job<'_>) -> Result<()>,
    pub conventions: fn(&Plan) -> Conventions,
    /// The format's checks and set-up that need the settled target. It is called for every kind of output.
    pub accept_target: for<'a> fn(&Job<'a>, &mut Inputs<'a>) -> Result<()>,
    /// For `-k static`: refuses any file that is not an object for the target.
    pub check_members: for<'a> fn(&Job<'a>, &[File<'a>]) -> Result<()>,
    /// For `-k static`: finds the symbols that the archive's index lists.
    pub indexer: Indexer,
    pub relocatable: Relocatable,
    /// The link itself, from resolving symbols to staging the output.
    pub link: for<'a> fn(&mut Job<'a>, Inputs<'a>, &Conventions) -> Result<()>,
}

/// How a format handles `-k object`. If the only input is a neutral object, its lowered bytes can be the output.
pub enum Relocatable {
    /// Only a lone neutral object is accepted.
    LoneNeutralOnly,
    /// The inputs are linked. A lone neutral object skips the link if `is_plain` says that no setting would change it.
    Linked { is_plain: fn(&Plan) -> bool },
}
