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
    /// Does what had to wait until the inputs had settled the target, for every kind of output.
    pub accept_target: for<'a> fn(&Job<'a>, &mut Inputs<'a>) -> Result<()>,
    /// For `-k static`: refuses any file that is not an object for the target.
    pub check_members: for<'a> fn(&Job<'a>, &[File<'a>]) -> Result<()>,
    /// For `-k static`: finds the symbols that the archive's index lists.
    pub indexer: Indexer,
    pub relocatable: Relocatable,
    /// The link itself, from resolving symbols to staging the output.
    pub link: for<'a> fn(&mut Job<'a>, Inputs<'a>, &Conventions) -> Result<()>,
}

/// What a format makes of `-k object`. A neutral object that is the only input needs no link: lowered, it is the output.
pub enum Relocatable {
    /// Any other inputs are refused.
    LoneNeutralOnly,
    /// Any other inputs are linked. So is a lone neutral object, unless this says that the plan asks nothing more of it.
    Linked { is_plain: fn(&Plan) -> bool },
}
