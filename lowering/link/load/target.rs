//! Settles the architecture of a link whose arguments name none, before anything depends on it.

use super::loader::Loader;
use crate::lowering::link::inputs::{Conventions, File, Inputs, Origin};
use crate::lowering::link::job::Job;
use crate::lowering::plan::Source;
use crate::lowering::universal::{self, is_universal};
use crate::model::error::Result;
use crate::model::target::{Arch, System, Target};

/// Loads each of the plan's inputs, and sets `job.target` from them if the plan leaves the architecture open.
pub fn load_and_settle<'a>(job: &mut Job<'a>, conventions: &Conventions) -> Result<Vec<Vec<Inputs<'a>>>> {
    let plan = job.plan;
    let mut loader = Loader::new(job, conventions, &plan.inputs);
    if !plan.infer_target {
        return loader.load_all(&plan.inputs);
    }
    loader.arch = None;
    let mut loaded = loader.load_all(&plan.inputs)?;

    // A library that `-l` found may be for another machine, so the files that were named by path are asked first.
    let by_source = |searched: bool| {
        let inputs = plan.inputs.iter().zip(&loaded);
        inputs.filter(move |(input, _)| matches!(input.source, Source::Library(_)) == searched).flat_map(|it| it.1)
    };
    let parts: Vec<_> = by_source(false).chain(by_source(true)).collect();
    let stated = first_stated(&parts, conventions)?.or_else(|| shared_slice(&parts, plan.target.arch));
    if let Some(arch) = stated.filter(|&arch| arch != plan.target.arch) {
        job.target = match Target::new(plan.target.system, arch) {
            Ok(target) => target.with_env(plan.target.env)?,
            Err(error) => Target::new(System::Freestanding, arch)
                .ok()
                .filter(|target| target.formats().contains(&plan.format))
                .ok_or(error)?,
        };
    }

    loader.arch = Some(job.target.arch);
    for (input, parts) in plan.inputs.iter().zip(&mut loaded) {
        let is_misread = |&file: &File<'_>| {
            let is_guess = matches!(input.source, Source::Library(_))
                || matches!(file.origin, Origin::Searched | Origin::Unindexed);
            !file.mode.raw && (is_universal(file.bytes) || (is_guess && loader.is_foreign(file)))
        };
        if parts.iter().flat_map(|part| &part.files).any(is_misread) {
            *parts = loader.load(input)?;
        }
    }
    Ok(loaded)
}

/// The architecture of the first file that states one. Archives' members come last, since they may not be needed.
fn first_stated(parts: &[&Inputs<'_>], conventions: &Conventions) -> Result<Option<Arch>> {
    for (lazy, part) in [false, true].into_iter().flat_map(|lazy| parts.iter().map(move |part| (lazy, part))) {
        if let Some(neutral) = part.unlowered.first() {
            return Ok(Some(neutral.object.arch()));
        }
        for &file in part.files.iter().filter(|file| file.mode.lazy == lazy && !file.mode.raw) {
            if let Some(arch) = (conventions.arch)(file)? {
                return Ok(Some(arch));
            }
        }
    }
    Ok(None)
}

/// An architecture that every universal file has a slice for, preferring `usual`. It is for links in which no other
/// file states one.
fn shared_slice(parts: &[&Inputs<'_>], usual: Arch) -> Option<Arch> {
    let files = || parts.iter().flat_map(|part| &part.files).filter(|file| !file.mode.raw);
    let is_shared = |&arch: &Arch| files().all(|file| universal::slice(file.bytes, arch).is_ok());
    [usual, Arch::Aarch64, Arch::X86_64].into_iter().find(is_shared)
}
