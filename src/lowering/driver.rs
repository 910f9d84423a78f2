//! Runs a plan.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::files::{self, Store};
use super::link::job::Job;
use super::plan::{Plan, Source};
use super::{elf, macho, pe, spirv, wasm};
use crate::model::error::{Result, Warning};
use crate::model::target::{Format, Kind};

/// Where a link's products go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// To the plan's paths, each replaced in one step once all are whole. The path `-` stands for memory.
    Files,
    /// To `Report::products`.
    Memory,
}

/// What a link has to say for itself.
#[derive(Debug, Default)]
pub struct Report {
    /// What did not go to a file: the output, then its companions, each with the path that the plan gave it.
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
    attempt(&mut job)?;
    if job.forecast.has_failed() {
        job = job.restarted();
        attempt(&mut job)?;
    }
    if let Some(path) = &plan.listings.dependency_file {
        job.stage_bytes(path, make_rule(&plan.output, &store.paths()).as_bytes())?;
    }
    job.finish()
}

fn attempt(job: &mut Job<'_>) -> Result<()> {
    let plan = job.plan;
    if plan.require_timing_mode && matches!(plan.kind, Kind::Static | Kind::Object) {
        job.warn("only an image has the cell that --require-timing-mode sets; give the flag to the final link");
    }
    match plan.format {
        Format::Elf | Format::Flat => elf::driver::link(job),
        Format::Wasm => wasm::driver::link(job),
        Format::Macho => macho::driver::link(job),
        Format::Coff => pe::driver::link(job),
        Format::Spirv => spirv::driver::link(job),
    }
}

/// Whether the link has read the file at a product's path, and would lose it.
pub fn would_lose_input(plan: &Plan, store: &Store, path: &Path) -> bool {
    let inputs = plan.inputs.iter().filter_map(|input| match &input.source {
        Source::File(path) => Some(path),
        _ => None,
    });
    let mut named = inputs.chain(&plan.def_files).chain(&plan.layout).chain(&plan.version_scripts);
    plan.argument_files.iter().any(|file| files::is_same(file, path))
        || store.has_opened(path)
            && match plan.kind {
                // These hold all of their inputs.
                Kind::Object | Kind::Static if path == plan.output => false,
                // A search may have come upon the library's earlier self.
                Kind::Shared if path == plan.output => named.any(|input| files::is_same(input, path)),
                _ => true,
            }
}

/// Each input also gets an empty rule, so that make goes on when one has been deleted.
fn make_rule(output: &Path, inputs: &[&Path]) -> String {
    let quote = |path: &Path| path.display().to_string().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
    let needs: String = inputs.iter().map(|input| format!(" \\\n {}", quote(input))).collect();
    let empty: String = inputs.iter().map(|input| format!("\n{}:\n", quote(input))).collect();
    format!("{}:{needs}\n{empty}", quote(output))
}
