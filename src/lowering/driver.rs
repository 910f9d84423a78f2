//! Runs a plan.

use std::path::{Path, PathBuf};
use std::time::Duration;

use super::files::{self, Store};
use super::link::job::Job;
use super::plan::{Plan, Source};
use super::{elf, macho, pe, spirv, wasm};
use crate::model::error::{Error, Result, Warning};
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
    if destination == Destination::Files {
        check_paths(plan)?;
    }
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

/// No product may replace another, or an input. An object or an archive holds all of its inputs, so it may.
fn check_paths(plan: &Plan) -> Result<()> {
    let is_same = |a: &Path, b: &Path| a.file_name() == b.file_name() && files::absolute(a) == files::absolute(b);
    let companions = [&plan.interface, &plan.map, &plan.listings.dependency_file].into_iter().flatten();
    let products: Vec<_> = [&plan.output].into_iter().chain(companions).collect();
    let named = plan.inputs.iter().filter_map(|input| match &input.source {
        Source::File(path) => Some(path),
        _ => None,
    });
    let inputs = named.chain(&plan.def_files).chain(&plan.layout);
    for (index, path) in products.iter().enumerate().filter(|(_, path)| !files::is_stream(path)) {
        let holds_inputs = index == 0 && matches!(plan.kind, Kind::Object | Kind::Static);
        if products[..index].iter().any(|other| is_same(path, other)) {
            return Err(Error::input(path.display(), "two products would be written to it; give one another path"));
        } else if !holds_inputs && inputs.clone().any(|input| is_same(path, input)) {
            return Err(Error::input(path.display(), "it is both an input and a product; write to another path"));
        }
    }
    Ok(())
}

/// Each input also gets an empty rule, so that make goes on when one has been deleted.
fn make_rule(output: &Path, inputs: &[&Path]) -> String {
    let quote = |path: &Path| path.display().to_string().replace(' ', "\\ ").replace('#', "\\#").replace('$', "$$");
    let needs: String = inputs.iter().map(|input| format!(" \\\n {}", quote(input))).collect();
    let empty: String = inputs.iter().map(|input| format!("\n{}:\n", quote(input))).collect();
    format!("{}:{needs}\n{empty}", quote(output))
}
