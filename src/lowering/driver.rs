//! Runs a plan.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::files::Store;
use super::link::job::Job;
use super::plan::Plan;
use super::{elf, macho, pe, spirv, wasm};
use crate::model::error::{Result, Warning};
use crate::model::target::{Format, Kind};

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
    /// The inputs that ask for data-independent timing.
    pub marked: Vec<String>,
    pub times: Vec<(&'static str, Duration)>,
}

#[derive(Debug)]
pub struct Product {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub executable: bool,
}

/// Links, on the threads of the caller's pool.
pub fn run(plan: &Plan, store: &Store, destination: Destination) -> Result<Report> {
    let mut job = Job::new(plan, store, destination);
    if plan.require_timing_mode && matches!(plan.kind, Kind::Static | Kind::Object) {
        job.warn("only an image has the cell that --require-timing-mode sets; give the flag to the final link");
    }
    match plan.format {
        Format::Elf | Format::Flat => elf::driver::link(&mut job)?,
        Format::Wasm => wasm::driver::link(&mut job)?,
        Format::Macho => macho::driver::link(&mut job)?,
        Format::Coff => pe::driver::link(&mut job)?,
        Format::Spirv => spirv::driver::link(&mut job)?,
    }
    if let Some(path) = &plan.listings.dependency_file {
        job.stage_bytes(path, make_rule(&plan.output, &store.paths()).as_bytes())?;
    }
    job.finish()
}

/// Each input also gets an empty rule, so that make goes on when one has been deleted.
fn make_rule(output: &Path, inputs: &[&Path]) -> String {
    let quote = |path: &Path| path.display().to_string().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
    let needs: String = inputs.iter().map(|input| format!(" \\\n {}", quote(input))).collect();
    let empty: String = inputs.iter().map(|input| format!("\n{}:\n", quote(input))).collect();
    format!("{}:{needs}\n{empty}", quote(output))
}
