//! A PE link, phase by phase.

use std::io;
use std::path::{Path, PathBuf};

use object::read::coff::{ImportFile, ImportType};

use super::emit::emit;
use super::layout::image::Image;
use super::layout::sections::Sections;
use super::layout::thunks;
use super::machine::Machine;
use super::symbols::exports::Exports;
use super::symbols::program::{Program, Symbol};
use super::symbols::resolve::{self, Resolved};
use super::symbols::{comdat, constant_time, definitions, entry, gc, linker_defined, sites};
use super::synthetic::hooks::{self, Survey};
use super::synthetic::tables::{self, Synthetics};
use super::synthetic::{guard, imports, manifest, pseudo_relocations, resources, tls};
use super::write::headers::{self, Extents};
use super::write::{file, map};
use super::{read, settings};
use crate::exports::pe::SLOT_PREFIX;
use crate::exports::pe::library;
use crate::exports::pe::table::Table;
use crate::lowering::archive::write::{Each, Indexer, defined_globals};
use crate::lowering::backend::{Backend, Relocatable};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::inputs::{Conventions, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::output::{self, Chunk};
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::target::Arch;

pub static BACKEND: Backend = Backend {
    answer_settings: |job| machine(job.plan.target.arch).and_then(|_| settings::check(job)),
    conventions: |_| Conventions {
        shared_libraries: &[("lib", ".dll.a"), ("", ".dll.a")],
        static_libraries: &[("lib", ".a"), ("", ".lib"), ("lib", ".lib"), ("lib", ".dll"), ("", ".dll")],
        is_native: |bytes| read::sort(bytes).is_some(),
        arch: |file| read::arch(file).transpose(),
        skips_foreign_libraries: false,
        lower: |object, lowering, _| emit(object, lowering),
    },
    accept_target: |job, _| machine(job.target.arch).map(drop),
    check_members: |job, files| files.iter().try_for_each(|&file| read::check_member(file, machine(job.target.arch)?)),
    indexer: Indexer::new(index_member),
    relocatable: Relocatable::LoneNeutralOnly,
    link,
};

/// A short import member defines its slot in the import address table and, unless it is data, its own name.
fn index_member(bytes: &[u8], each: Each<'_>) -> io::Result<bool> {
    if let Ok(import) = ImportFile::parse(bytes) {
        each(&[SLOT_PREFIX, import.symbol()].concat())?;
        return if import.import_type() == ImportType::Data { Ok(true) } else { each(import.symbol()).map(|()| true) };
    }
    let Some(names) = read::definitions(bytes) else { return defined_globals(bytes, each) };
    names.map_err(io::Error::other)?.into_iter().try_for_each(each).map(|()| true)
}

fn link<'a>(job: &mut Job<'a>, inputs: Inputs<'a>, conventions: &Conventions) -> Result<()> {
    let (program, resolved) = resolve::take_files(job, machine(job.target.arch)?, inputs, conventions)?;
    job.lap("resolve");
    link_image(job, program, resolved)
}

fn machine(arch: Arch) -> Result<&'static Machine> {
    Machine::of(arch).ok_or_else(|| Error::unsupported(format!("linking for {arch} is not supported")))
}

fn link_image<'a>(job: &mut Job<'a>, mut program: Program<'a>, mut resolved: Resolved) -> Result<()> {
    let program = &mut program;
    settings::check_image(program)?;
    comdat::select(program);
    definitions::choose(program, &resolved)?;
    constant_time::mark(program);
    let exports = Exports::bind(job, program, &mut resolved.requests)?;
    job.lap("bind");

    entry::waive(program, &mut resolved.requests.entry);
    let required = required(program, &resolved);
    let survey = Survey::take(program);
    let pending = gc::mark(program, &roots(program, &resolved, &required, &exports, &survey));
    if job.forecast.fails(program.inputs().iter().map(|object| (object.file, gc::dropped_names(program, object)))) {
        return Ok(());
    }
    let hooks = survey.settle(job, program)?;
    map::trace(job, program);
    job.lap("collect");

    imports::make(job, program, &pending)?;
    let thread_directory = tls::directory(program, &pending, hooks.has_callbacks)?;
    require_definitions(job, program, &pending, &required, &resolved)?;
    let mut entry = hooks::entry_point(program, resolved.requests.entry.as_deref(), hooks.has_callbacks)?;
    hooks.place(program, &mut entry)?;
    pseudo_relocations::list(program, &pending)?;
    let manifest = manifest::make(job, program)?;
    resources::make(program)?;
    settings::check_name(program, &resolved.requests.name)?;
    let table = Table::new(&resolved.requests.name, exports.offers(program)?.into_iter())?;
    let mut synthetics = Synthetics::reserve(program, entry, &exports, &table)?;
    (synthetics.thread_directory, synthetics.load_config) = (thread_directory, guard::load_config(job, program)?);
    job.lap("make tables");

    let padding = tables::function_padding(program);
    let mut sections = Sections::gather(program, padding)?;
    settings::check_sections(job, &resolved.requests.named_sections, &sections);
    thunks::place(program, &mut sections)?;
    synthetics.fill(program, &sections, &exports, &table)?;
    let header = headers::optional(Image::new(program, &sections), &synthetics, &Extents::default());
    linker_defined::define_header_fields(program, &header);
    job.lap("lay out");

    write_products(job, program, &sections, &synthetics, &table, manifest)
}

/// `manifest` is the one that lies beside the image.
fn write_products(
    job: &mut Job<'_>,
    program: &Program<'_>,
    sections: &Sections<'_>,
    synthetics: &Synthetics,
    table: &Table<'_>,
    manifest: Option<(PathBuf, Vec<u8>)>,
) -> Result<()> {
    let (image, interface) = (Image::new(program, sections), interface_path(program, table));
    let (written, library) = rayon::join(
        || file::write(job, image, synthetics),
        || interface.map(|_| library::write(table, program.machine.number)).transpose(),
    );
    written?;
    interface.zip(library?).map_or(Ok(()), |(path, parts)| stage_parts(job, path, &parts))?;
    if let Some(path) = &program.options.output_def {
        job.stage_bytes(path, table.definitions().as_bytes())?;
    }
    if let Some(option) = &program.options.wants_pdb {
        job.warn(
            DiagnosticKind::DebugInfo,
            problem!("{option} asks for a PDB, and none is written", "for debug information, compile with DWARF"),
        );
    }
    if let Some((path, bytes)) = manifest {
        job.stage_bytes(&path, &bytes)?;
    }
    map::map(job, image)
}

/// The names that the settings need defined, each with what needs it.
fn required(program: &Program<'_>, resolved: &Resolved) -> Vec<(SymbolId, &'static str)> {
    let kept = resolved.requests.roots.iter().filter(|(_, is_required)| *is_required);
    let entry = resolved.requests.entry.iter().map(|name| (name, "the entry point"));
    let named = entry.chain(kept.map(|(name, _)| (name, "a request to keep it")));
    named.filter_map(|(name, what)| Some((program.names.find(name.as_bytes())?, what))).collect()
}

fn roots(
    program: &Program<'_>,
    resolved: &Resolved,
    required: &[(SymbolId, &str)],
    exports: &Exports,
    survey: &Survey,
) -> Vec<SymbolId> {
    let helper = (!program.options.delay_loaded.is_empty()).then_some(linker_defined::DELAY_HELPER);
    let own = [linker_defined::LOAD_CONFIG, crate::tls::pe::DIRECTORY, crate::tls::pe::INDEX].into_iter().chain(helper);
    let own = own.chain(survey.has_destructors().then_some(hooks::ATEXIT));
    let optional = own.chain(resolved.requests.roots.iter().map(|(name, _)| &**name));
    let defined = optional.filter_map(|name| program.names.find(name.as_bytes()));
    let defined = defined.filter(|id| program.globals[id.index()] != Symbol::Undefined);
    let all = required.iter().map(|&(id, _)| id).chain(defined).chain(exports.symbols.iter().flatten().copied());
    all.filter(|id| !survey.is_mark(program.globals[id.index()])).collect()
}

fn require_definitions(
    job: &mut Job<'_>,
    program: &mut Program<'_>,
    pending: &[SymbolId],
    required: &[(SymbolId, &'static str)],
    resolved: &Resolved,
) -> Result<()> {
    let missing: Vec<_> =
        pending.iter().copied().filter(|id| program.globals[id.index()] == Symbol::Undefined).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let error = sites::undefined_symbols(program, &missing, required, &resolved.missing_libraries);
    if !program.allows_undefined() {
        return Err(error);
    }
    job.tolerate(error);
    missing.iter().for_each(|id| program.globals[id.index()] = Symbol::Absolute(0));
    Ok(())
}

/// link.exe writes an import library only if there are exports.
fn interface_path<'p>(program: &'p Program<'_>, table: &Table<'_>) -> Option<&'p Path> {
    let usual = program.options.usual_interface.as_deref().filter(|_| !table.rows.is_empty());
    program.plan.interface.as_deref().or(usual)
}

fn stage_parts(job: &mut Job<'_>, path: &Path, parts: &[Vec<u8>]) -> Result<()> {
    let (mut chunks, mut size) = (Vec::new(), 0);
    for part in parts {
        chunks.extend(Chunk::slices(size, part));
        size += part.len() as u64;
    }
    output::write(chunks, job.stage(path, size, false)?, false).map(drop)
}
