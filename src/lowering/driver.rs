//! Runs a plan.

use std::path::PathBuf;
use std::time::Duration;

use super::plan::Plan;
use crate::model::error::{Error, Result, Warning};

/// Where a link's products go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// To the plan's paths, each replaced in one step once all are whole.
    Files,
    /// To `Report::products`.
    Memory,
}

/// What a link has to say for itself.
#[derive(Debug, Default)]
pub struct Report {
    /// For `Destination::Memory`: the output, then its companions, each with the path that the plan gave it.
    pub products: Vec<Product>,
    pub warnings: Vec<Warning>,
    /// What `Plan::listings` asked for, for standard output.
    pub listing: String,
    pub times: Vec<(&'static str, Duration)>,
}

#[derive(Debug)]
pub struct Product {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub executable: bool,
}

/// Links, on the threads of the caller's pool.
pub fn run(_plan: &Plan, _destination: Destination) -> Result<Report> {
    Err(Error::unsupported("linking is not built yet"))
}
