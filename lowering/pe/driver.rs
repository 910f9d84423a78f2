//! A PE link, phase by phase.

use std::io;
use std::path::Path;

use object::read::coff::{ImportFile, ImportType};

use super::audit::audit;
use super::emit::emit;
use super::layout::image::Image;
use super::layout::sections::Sections;
use super::layout::{icf, thunks};
use super::machine::Machine;
use super::symbols::exports::Exports;
use super::symbols::program::Program;
use super::symbols::requests::Requests;
use super::symbols::{comdat, constant_time, definitions, entry, gc, resolve, runtime};
use super::synthetic::hooks::{Hooks, Survey};
use super::synthetic::reserved_tables::Synthetics;
use super::synthetic::{guard, imports, manifest, pseudo_relocations, resources, tls};
use super::write::{file, map};
use super::{read, settings};
use crate::exports::pe::table::Table;
use crate::exports::pe::{IMP_PREFIX, library};
use crate::lowering::archive::write::{Each, Indexer, defined_globals};
use crate::lowering::backend::{Backend, Relocatable};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::inputs::{Conventions, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::output::{self, Chunk};
use crate::model::error::{Error, Result};
use crate::model::target::Arch;

pub static BACKEND: Backend = Backend {
    answer_settings: |job| machine(job.plan.target.arch).and_then(|_| settings::check(job)),
    conventions: |_| Conventions {
        shared_libraries: &[("lib", ".dll.a"), ("", ".dll.a")],
        static_libraries: &[("lib", ".a"), ("", ".lib"), ("lib", ".lib"), ("lib", ".dll"), ("", ".dll")],
        is_native: |bytes| read::sort(bytes).is_some(),
        arch: |file| read::arch(file).transpose(),
        skips_foreign_libraries: false,
        lower: |object, lowering, plan| emit(object, lowering, plan.pe.codeview || plan.pdb().is_some()),
    },
    accept_target: |job, _| machine(job.target.arch).map(drop),
    check_members: |job, files| files.iter().try_for_each(|&file| read::check_member(file, machine(job.target.arch)?)),
    indexer: Indexer::new(index_member),
    relocatable: Relocatable::LoneNeutralOnly,
    link,
};

/// A short import member defines its entry in the import address table and, unless it is data, its own name.
fn index_member(bytes: &[u8], each: Each<'_>) -> io::Result<bool> {
    if let Ok(import) = ImportFile::parse(bytes) {
        each(&[IMP_PREFIX, import.symbol()].concat())?;
        return if import.import_type() == ImportType::Data { Ok(true) } else { each(import.symbol()).map(|()| true) };
    }
    let Some(names) = read::definitions(bytes) else { return defined_globals(bytes, each) };
    names.map_err(io::Error::other)?.into_iter().try_for_each(each).map(|()| true)
}

fn machine(arch: Arch) -> Result<&'static Machine> {
    Machine::of(arch).ok_or_else(|| Error::unsupported(format!("linking for {arch} is not supported")))
}

fn link<'a>(job: &mut Job<'a>, inputs: Inputs<'a>, conventions: &Conventions) -> Result<()> {
    let (program, resolved) = &mut resolve::take_files(job, machine(job.target.arch)?, inputs, conventions)?;
    job.lap("resolve");

    settings::check_image(program)?;
    comdat::select(program);
    let first_stated = program.imports.len();
    definitions::choose(program, resolved)?;
    constant_time::mark(job, program);
    let exports = Exports::bind(job, program, &mut resolved.requests)?;
    entry::waive(program, &mut resolved.requests.entry);
    let requests = &resolved.requests;
    job.lap("bind");

    let (survey, mut roots) = (Survey::take(program), gc::roots(program, requests, &exports));
    survey.amend_roots(program, &mut roots);
    let pending = gc::mark(program, &roots);
    if job.forecast.fails(program.inputs().iter().map(|object| (object.file, gc::dropped_names(program, object)))) {
        return Ok(());
    }
    runtime::check_imports(job, program, &pending, first_stated)?;
    let hooks = survey.settle(job, program)?;
    map::trace(job, program);
    job.lap("collect");
    let audit = audit(job, program);
    icf::fold(job, program, &exports)?;
    let ranks = icf::ranks(job, program)?;

    let mut synthetics = synthesize(job, program, requests, &pending, &hooks)?;
    settings::check_name(program, &requests.name)?;
    let table = Table::new(&requests.name, exports.with_types(program)?.into_iter())?;
    synthetics.exported.clone_from(&exports.symbols);
    program.extend(|builder| synthetics.reserve_tables(builder, &table))?;
    synthetics.load_config = program.extend(|builder| guard::load_config(job, builder))?;
    job.lap("make tables");

    let mut sections = Sections::gather(program, &ranks, synthetics.function_padding)?;
    settings::check_sections(job, &requests.named_sections, &sections);
    thunks::place(program, &mut sections)?;
    program.extend(|builder| synthetics.fill(builder, &sections, &table))?;
    job.lap("lay out");

    write(job, Image::new(program, &sections), &synthetics, &table)?;
    audit.map_or(Ok(()), |audit| audit.conclude(job))
}

/// Makes the synthetic sections that define symbols or hold code. `pending` are the symbols that live code uses and
/// that no section defines yet.
fn synthesize(
    job: &mut Job<'_>,
    program: &mut Program<'_>,
    requests: &Requests,
    pending: &[SymbolId],
    hooks: &Hooks,
) -> Result<Synthetics> {
    let imports = program.extend(|builder| imports::make(job, builder, pending))?;
    let tls_directory = program.extend(|builder| tls::directory(builder, pending, hooks.has_callbacks))?;
    definitions::require(job, program, pending, requests)?;
    let entry = program.extend(|builder| hooks.place(builder, requests.entry.as_deref()))?;
    program.extend(|builder| pseudo_relocations::list(builder, pending))?;
    let mut resources = std::mem::take(&mut program.resources);
    let manifest = manifest::make(job, program, &mut resources)?;
    program.extend(|builder| resources::make(builder, resources))?;
    Ok(Synthetics { entry, tls_directory, manifest, imports, ..Synthetics::default() })
}

/// Writes the image, and the files that go with it.
fn write(job: &mut Job<'_>, image: Image<'_, '_>, synthetics: &Synthetics, table: &Table<'_>) -> Result<()> {
    let program = image.program;
    // link.exe writes an import library only if there are exports.
    let usual = if table.rows.is_empty() { None } else { program.options.usual_interface.as_deref() };
    let interface = program.plan.interface.as_deref().or(usual);
    let (written, library) = rayon::join(
        || file::write(job, image, synthetics),
        || interface.map(|_| library::write(table, program.machine.number)).transpose(),
    );
    written?;
    interface.zip(library?).map_or(Ok(()), |(path, parts)| stage_parts(job, path, &parts))?;
    if let Some(path) = &program.options.output_def {
        job.stage_bytes(path, table.definitions().as_bytes())?;
    }
    if let Some((path, bytes)) = &synthetics.manifest {
        job.stage_bytes(path, bytes)?;
    }
    map::map(job, image)
}

fn stage_parts(job: &mut Job<'_>, path: &Path, parts: &[Vec<u8>]) -> Result<()> {
    let (mut chunks, mut size) = (Vec::new(), 0);
    for part in parts {
        chunks.extend(Chunk::slices(size, part));
        size += part.len() as u64;
    }
    output::write(chunks, job.stage(path, size, false)?, false).map(drop)
}
