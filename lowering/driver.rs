//! Runs a plan: the steps that are the same for every format, around the link that the format's own driver does.

use std::path::Path;

use super::backend::{Backend, Relocatable};
use super::constant_time::needs_dit::NeedsDit;
use super::constant_time::section::with_mark;
use super::link::inputs::Inputs;
use super::link::job::{Job, Report};
use super::plan::Plan;
use super::{archive, elf, macho, pe, spirv, wasm};
use crate::files::{Destination, Store};
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::target::{Format, Kind};

/// Links, on the threads of the caller's pool.
pub fn run(plan: &Plan, store: &Store, destination: Destination) -> Result<Report> {
    let outcome = link(plan, store, destination);
    // If an input changed during the link, report that, as the likely cause of any other error.
    store.check_unchanged().and(outcome)
}

fn link(plan: &Plan, store: &Store, destination: Destination) -> Result<Report> {
    let mut job = Job::new(plan, store, destination);
    attempt(&mut job)?;
    // A neutral object's debug information was lowered for a wrong guess at what garbage collection would remove.
    if job.forecast.has_failed() {
        job = job.restarted();
        attempt(&mut job)?;
    }
    if plan.map.as_ref().is_some_and(|path| !job.has_staged(path)) {
        job.warn(
            DiagnosticKind::NoEffect,
            problem!(
                "--map writes nothing here, since the output is its one input and nothing is laid out",
                "leave it out"
            ),
        );
    }
    if let Some(path) = &plan.listings.dependency_file {
        job.stage_bytes(path, &make_rule(&plan.output, &store.paths())?)?;
    }
    job.finish()
}

fn attempt(job: &mut Job<'_>) -> Result<()> {
    let plan = job.plan;
    if plan.require_timing_mode && matches!(plan.kind, Kind::Static | Kind::Object) {
        job.warn(
            DiagnosticKind::NoEffect,
            problem!("only an image has the cell that --require-timing-mode sets", "give the flag to the final link"),
        );
    }
    if plan.timing.is_audited() && matches!(plan.kind, Kind::Static | Kind::Object) {
        let problem = problem!("only an image is searched for timing hazards", "give the flags to the final link");
        job.warn(DiagnosticKind::NoEffect, problem);
    }
    let backend = backend(plan.format);
    (backend.answer_settings)(job)?;
    let conventions = (backend.conventions)(plan);
    let mut inputs = Inputs::load(job, &conventions)?;
    // A carrier holds every file that its plan names, even one that the format has no use for.
    plan.version_scripts.iter().try_for_each(|path| job.store.open(path).map(drop))?;
    (backend.accept_target)(job, &mut inputs)?;
    match (plan.kind, &backend.relocatable, inputs.lone_neutral()) {
        (Kind::Static, ..) => {
            (backend.check_members)(job, &inputs.files)?;
            archive::bundle(job, &inputs, &backend.indexer)
        }
        (Kind::Object, Relocatable::LoneNeutralOnly, None) => Err(Error::unsupported(Problem::new(
            format!("joining {} objects is not supported", plan.format),
            "give one neutral object, with its own exports, or make an archive with -k static",
        ))),
        (Kind::Object, Relocatable::LoneNeutralOnly, Some(bytes)) => {
            let is_named = NeedsDit::new(plan, inputs.files.iter().copied())?.marks(inputs.files[0]);
            job.stage_bytes(&plan.output, &if is_named { with_mark(inputs.files[0])? } else { bytes.into() })
        }
        (Kind::Object, Relocatable::Linked { is_plain }, Some(bytes)) if is_plain(plan) => {
            job.stage_bytes(&plan.output, bytes)
        }
        _ => (backend.link)(job, inputs, &conventions),
    }
}

fn backend(format: Format) -> &'static Backend {
    match format {
        Format::Elf | Format::Flat => &elf::driver::BACKEND,
        Format::Wasm => &wasm::driver::BACKEND,
        Format::Macho => &macho::driver::BACKEND,
        Format::Coff => &pe::driver::BACKEND,
        Format::Spirv => &spirv::driver::BACKEND,
    }
}

/// The dependency file. Each input also gets an empty rule, so that make goes on when an input has been deleted.
fn make_rule(output: &Path, inputs: &[&Path]) -> Result<Vec<u8>> {
    let inputs = inputs.iter().map(|input| make_word(input)).collect::<Result<Vec<_>>>()?;
    let mut rule = make_word(output)?;
    rule.push(b':');
    inputs.iter().for_each(|input| rule.extend(b" \\\n ".iter().chain(input)));
    rule.push(b'\n');
    inputs.iter().for_each(|input| rule.extend(b"\n".iter().chain(input).chain(b":\n")));
    Ok(rule)
}

/// A path as make and Ninja read it.
fn make_word(path: &Path) -> Result<Vec<u8>> {
    let (mut word, mut backslashes) = (Vec::new(), 0);
    for &byte in path.as_os_str().as_encoded_bytes() {
        match byte {
            b'\n' => {
                let problem = problem!("a dependency file cannot hold this name", "rename it");
                return Err(Error::input(path.display(), problem));
            }
            // make reads backslashes literally, except before a blank, where they have to be doubled.
            b' ' | b'\t' => word.extend(std::iter::repeat_n(b'\\', backslashes + 1)),
            b'#' => word.push(b'\\'),
            b'$' => word.push(b'$'),
            _ => {}
        }
        word.push(byte);
        backslashes = if byte == b'\\' { backslashes + 1 } else { 0 };
    }
    Ok(word)
}
