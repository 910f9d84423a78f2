//! Adds to a PE link what `lowering/runtime` finds lacking, and checks what it imports from the C library.

use object::read::coff::ImportName;

use super::program::{Program, Symbol};
use crate::exports::pe::IMP_PREFIX;
use crate::lowering::libc::Libc;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::inputs::RUNTIME;
use crate::lowering::link::job::Job;
use crate::lowering::link::mentions::Standing;
use crate::lowering::neutral::Import;
use crate::lowering::plan::{Input, Mode, Source};
use crate::lowering::runtime::{self, windows};
use crate::model::error::{DiagnosticKind, Result};
use crate::model::names::text;

/// What a link has to take next, once its inputs have given all that they can.
pub enum Lack {
    /// The archive's member that defines `main`.
    Main,
    Runtime(Input),
    Nothing,
}

/// `standing` is that of one spelling of a name, and `imports` are those of the neutral objects.
pub fn lack<'i>(
    job: &Job<'_>,
    entry: Option<&str>,
    standing: impl Fn(&[u8]) -> Standing,
    imports: impl Iterator<Item = &'i Import>,
) -> Result<Lack> {
    let standing = |name: &str| standing(name.as_bytes()).max(standing(&[IMP_PREFIX, name.as_bytes()].concat()));
    if entry.is_some_and(|entry| windows::offers_start_up(job.plan, entry) && runtime::needs_main(&standing, entry)) {
        return Ok(Lack::Main);
    }
    Ok(windows::object(job.plan, job.target, entry, &standing, imports)?.map_or(Lack::Nothing, |object| {
        let source = Source::Object { name: RUNTIME.into(), object: object.into() };
        Lack::Runtime(Input { source, mode: Mode::default() })
    }))
}

/// Checks the imports that live code takes from the C library. Those before `first_stated` come from its own files.
pub fn check_imports(job: &mut Job<'_>, program: &Program<'_>, used: &[SymbolId], first_stated: usize) -> Result<()> {
    let Some(libc) = Libc::of(job.target, None).filter(|_| first_stated < program.imports.len()) else { return Ok(()) };
    let stated = used.iter().filter_map(|id| match program.globals[id.index()] {
        Symbol::IatEntry(index) | Symbol::ImportThunk(index) if index as usize >= first_stated => Some(index),
        _ => None,
    });
    let mut stated: Vec<_> = stated.collect();
    stated.sort_unstable();
    stated.dedup();
    for import in stated.into_iter().map(|index| &program.imports[index as usize]) {
        if let ImportName::Name(name) = import.name
            && libc.has_file(&text(import.dll))
            && let Some(warning) = libc.check(&text(name))?
        {
            job.warn(DiagnosticKind::Loading, warning);
        }
    }
    Ok(())
}
