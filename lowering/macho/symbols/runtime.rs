//! Adds to a Mach-O link what `lowering/runtime` finds lacking, and checks what it imports from libSystem.

use foldhash::HashSet;

use super::libraries::{self, Provider};
use super::program::Program;
use crate::exports::macho::SYSTEM_LIBRARY;
use crate::lowering::libc::Libc;
use crate::lowering::link::inputs::{File, RUNTIME};
use crate::lowering::link::job::Job;
use crate::lowering::link::mentions::{Role, Standing, Taken};
use crate::lowering::link::names::Names;
use crate::lowering::macho::read::symbol::{Flags, Place};
use crate::lowering::plan::{Input, Mode, Source};
use crate::lowering::runtime::darwin;
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::names::text;

/// The start-up code of a static program, once its inputs have given all that they can.
pub fn start_up<T>(job: &Job<'_>, names: &Names<'_>, taken: &[Taken<T>], files: &[File<'_>]) -> Result<Input> {
    let mut standings = vec![Standing::Unknown; names.all().len()];
    for (id, role) in taken.iter().flat_map(Taken::mentions) {
        let standing = match role {
            Role::Mentions => Standing::Unknown,
            Role::Needs | Role::NeedsDefined => Standing::Needed,
            Role::Provides | Role::ProvidesData => Standing::Shared,
            Role::Defines | Role::DefinesData | Role::DefinesWeakly | Role::Common => Standing::Defined,
        };
        standings[id.index()] = standing.max(standings[id.index()]);
    }
    let find = |name: &str| names.find(format!("_{name}").as_bytes());
    if let Some(id) = find("_tlv_bootstrap").filter(|id| standings[id.index()] == Standing::Needed)
        && let Some(user) = taken.iter().find(|taken| taken.symbols.contains(&id))
    {
        let problem = problem!(
            "it has a thread-local, which only dyld can set up, and the program is static",
            "use --linkage pie, or make it a plain variable"
        );
        return Err(Error::unsupported(problem.at(files[user.file.index()])));
    }
    let standing = |name: &str| find(name).map_or(Standing::Unknown, |id| standings[id.index()]);
    let source = Source::Object { name: RUNTIME.into(), object: darwin::start_up(job.target, &standing)?.into() };
    Ok(Input { source, mode: Mode::default() })
}

/// Takes from libSystem what compilers use unasked, if nothing else has it.
pub fn import_unasked(program: &mut Program<'_>) {
    if !program.shape.dynamic || !darwin::is_offered(program.plan) {
        return;
    }
    for id in darwin::unasked().filter_map(|name| program.names.find(format!("_{name}").as_bytes())) {
        let symbol = &mut program.globals[id.index()];
        if symbol.place == Place::Undefined && symbol.is(Flags::USED) {
            symbol.place = Place::Library(libraries::system(&mut program.libraries));
        }
    }
}

/// Checks the neutral objects' imports from libSystem, except those that a library in the link is seen to have.
pub fn check_imports(job: &mut Job<'_>, program: &Program<'_>, providers: &[Provider]) -> Result<()> {
    let system = program.libraries.get_index_of(std::ffi::OsStr::new(SYSTEM_LIBRARY));
    let Some((libc, system)) = Libc::of(job.target, None).zip(system) else { return Ok(()) };
    let mut doubtful = Vec::new();
    for &id in providers.iter().filter(|provider| provider.is_explicit).flat_map(|provider| &provider.ids) {
        let symbol = program.symbol(id);
        if symbol.place == Place::Library(system as u32) && symbol.is(Flags::USED) && !symbol.is(Flags::OPTIONAL) {
            let verdict = libc.check(&text(&program.name(id)[1..]));
            doubtful.extend(verdict.transpose().map(|verdict| (id, verdict)));
        }
    }
    let files = providers.iter().filter(|provider| !provider.is_explicit && !doubtful.is_empty());
    let mut settled: HashSet<_> = files.flat_map(|provider| provider.ids.iter().copied()).collect();
    for (_, verdict) in doubtful.into_iter().filter(|(id, _)| settled.insert(*id)) {
        job.warn(DiagnosticKind::Loading, verdict?);
    }
    Ok(())
}
