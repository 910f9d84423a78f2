//! An ELF link, phase by phase.

use object::elf;

use super::emit::{emit, wrap};
use super::layout::addresses::Layout;
use super::layout::image::Image;
use super::layout::sections::Sections;
use super::layout::{checks, regions, riscv_relaxation, sizes, thunks, warnings};
use super::machine::Machine;
use super::read::object::Object;
use super::read::symbol::{Place, Symbol};
use super::read::{self, attributes};
use super::relocations::decide::Rules;
use super::relocations::scan::{scan, warn_of_untyped_imports};
use super::symbols::program::Program;
use super::symbols::records::Records;
use super::symbols::{
    alignment, binding, constant_time, definitions, gc, imports, libraries, linker_defined, resolve, runtime,
    split_stack,
};
use super::synthetic::eh_frame::Frames;
use super::synthetic::sframe;
use super::write::{file, flat, interface, map};
use super::{relocations, settings};
use crate::dwarf::compress::Compression;
use crate::lowering::archive::write::Indexer;
use crate::lowering::backend::{Backend, Relocatable};
use crate::lowering::link::gc::Live;
use crate::lowering::link::inputs::{Conventions, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::report::{Finding, undefined};
use crate::lowering::link::unused;
use crate::model::error::{Error, Result};
use crate::model::target::Format;
use crate::model::text::c_number;

pub static BACKEND: Backend = Backend {
    answer_settings: |job| {
        settings::answer(job);
        Ok(())
    },
    conventions: |_| Conventions {
        shared_libraries: &[("lib", ".so")],
        static_libraries: &[("lib", ".a")],
        is_native: read::is_native,
        arch: read::stated_arch,
        skips_foreign_libraries: true,
        lower: |object, lowering, plan| emit(object, lowering, plan.abi.as_deref()),
    },
    accept_target,
    check_members: |job, files| attributes::check_members(job, machine(job)?, files),
    indexer: Indexer::GLOBALS,
    relocatable: Relocatable::Linked {
        is_plain: |plan| plan.abi.is_none() && plan.compression == Compression::None && plan.elf.supplies_runtime,
    },
    link,
};

fn machine(&Job { target, .. }: &Job<'_>) -> Result<&'static Machine> {
    relocations::machine(target.arch)
        .ok_or_else(|| Error::unsupported(format!("linking for {target} is not supported")))
}

/// Raw files become objects for the target.
fn accept_target<'a>(job: &Job<'a>, inputs: &mut Inputs<'a>) -> Result<()> {
    machine(job)?;
    for file in inputs.files.iter_mut().filter(|file| file.mode.raw) {
        file.bytes = job.store.keep(wrap(file.path, file.bytes, job.target, job.plan.abi.as_deref())?);
    }
    Ok(())
}

fn link<'a>(job: &mut Job<'a>, mut inputs: Inputs<'a>, conventions: &Conventions) -> Result<()> {
    let machine = machine(job)?;
    let mut program = take_files(job, machine, &mut inputs, conventions)?;
    definitions::choose(&mut program)?;
    runtime::loosen_personality(&mut program);
    imports::check(job, &program, &inputs.imports)?;
    constant_time::mark(job, &mut program, &inputs.files);
    constant_time::define_cells(job, &mut program)?;
    if !program.shape.relocatable {
        linker_defined::define(&mut program, regions::existing);
    }
    definitions::define_aliases(&mut program)?;
    binding::bind(job, &mut program, &inputs.exports)?;
    split_stack::adapt(job.store, &mut program)?;
    alignment::raise(job, &mut program);
    attributes::report_unprotected(job, machine, program.inputs())?;
    sframe::warn_of_omissions(job, &program);
    program.layout_file.iter().for_each(|layout| regions::warn_of_typos(job, &program, layout));
    job.lap("bind");
    let (live, used_libraries) = gc::mark(&program, regions::roots);
    if job.forecast.fails(program.objects.iter().map(|object| (object.file, dropped_names(object, &live)))) {
        return Ok(());
    }
    let objects = program.inputs().iter().map(|object| object.file);
    unused::archives(job, &inputs.files, objects, !program.exports.list.is_empty());
    libraries::settle(&mut program, &used_libraries);
    map::trace(job, &program, &live);
    job.lap("collect");

    let frames = Frames::choose(&program, &live);
    let mut sections = Sections::gather(&program, &live, &frames)?;
    job.lap("merge and pack");
    if machine.shrinks_code && !program.shape.relocatable {
        let rules = Rules::new(&program, sections.loaded_size());
        let needs = scan(job, rules, &live, |id| frames.relocations(&program.objects[id.index()]))
            .map_err(|error| imports::explain(error, job, &inputs.imports))?;
        let tables = sizes::synthesize(&program, needs, &frames, &mut sections)?;
        let layout = Layout::on_trial(&program, &sections)?;
        let shrunk = riscv_relaxation::plan(&Image::new(rules, &sections, &frames, &tables, &layout))?;
        riscv_relaxation::apply(job.store, &shrunk, &mut program, &mut sections)?;
        job.lap("shrink");
    }
    let rules = Rules::new(&program, sections.loaded_size());
    let needs = scan(job, rules, &live, |id| frames.relocations(&program.objects[id.index()]))
        .map_err(|error| imports::explain(error, job, &inputs.imports))?;
    libraries::check_requirements(job, &program)?;
    warn_of_untyped_imports(job, &program, &needs.slots);
    job.lap("scan");
    let tables = sizes::synthesize(&program, needs, &frames, &mut sections)?;
    let layout = thunks::lay_out(rules, &mut sections, &frames, &tables)?;
    let image = Image::new(rules, &sections, &frames, &tables, &layout);
    checks::check_code_model(&image)?;
    job.lap("lay out");

    checks::check(job, &image);
    warnings::report(job, &image)?;
    let entry = entry(job, &image)?;
    match &program.layout_file {
        Some(layout_file) if job.plan.format == Format::Flat => flat::write(job, &image, layout_file)?,
        _ => file::write(job, &image, entry)?,
    }
    interface::write(job, &image)?;
    map::map(job, &image)
}

/// Resolves the inputs together with what stands in for the libraries that they import from.
fn take_files<'a>(
    job: &mut Job<'a>,
    machine: &'static Machine,
    inputs: &mut Inputs<'a>,
    conventions: &Conventions,
) -> Result<Program<'a>> {
    let given = inputs.files.len();
    let resolve = |job: &mut Job<'a>, inputs: &mut Inputs<'a>| {
        inputs.files.truncate(given);
        inputs.files.extend(runtime::members(job, machine, &mut inputs.imports)?);
        inputs.files.extend(imports::stubs(job, machine, &inputs.imports)?);
        resolve::take_files(job, job.target, machine, inputs, conventions)
    };
    let mut program = resolve(job, inputs)?;
    let mut records = Records::read(job, &program)?;
    // Only now is it known which archive members count, and so what they import.
    if records.imports().next().is_some() {
        inputs.imports.extend(records.imports().cloned());
        drop(program);
        program = resolve(job, inputs)?;
        records = Records::read(job, &program)?;
    }
    records.adopt(job, &mut program, &mut inputs.exports)?;
    Ok(program)
}

/// The symbols that an object defines in sections that the link leaves out.
fn dropped_names<'a>(object: &Object<'a>, live: &Live) -> impl Iterator<Item = &'a [u8]> {
    let is_dropped = |&index: &usize| match object.own_symbol(index) {
        symbol if symbol.kind() == elf::STT_SECTION => false,
        Symbol { place: Place::Atom(atom), .. } => !live.has(atom),
        Symbol { place, .. } => place == Place::Dropped,
    };
    (0..object.syms.len()).filter(is_dropped).map(|index| object.symbol_name(index))
}

fn entry(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<u64> {
    let program = image.program;
    let Some(name) = program.plan.entry().filter(|_| !program.shape.relocatable) else { return Ok(0) };
    if let Some(address) = program.defined(name).map(|id| image.address(id, &program.symbol(id), 0)).or(c_number(name))
    {
        return Ok(address);
    }
    let advice = program.near_miss(name.as_bytes()).or(Some("name another with --entry".into()));
    let error = undefined(
        program.plan.wording,
        &[Finding { name: name.as_bytes(), places: vec!["the entry point"], advice }],
        |it| it.to_string(),
    );
    if program.plan.elf.require_entry {
        return Err(error);
    }
    job.tolerate(error);
    Ok(image.sections.find(b".text").map_or(0, |text| image.layout[text].address))
}
