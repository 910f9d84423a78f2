//! An ELF link, phase by phase.

use super::audit::audit;
use super::emit::{emit, wrap};
use super::layout::addresses::Layout;
use super::layout::image::Image;
use super::layout::sections::Sections;
use super::layout::{checks, icf, regions, riscv_relaxation, sizes, thunks, warnings};
use super::machine::Machine;
use super::read::{self, attributes};
use super::relocations::decide::Rules;
use super::relocations::{self, scan};
use super::settings;
use super::symbols::program::Program;
use super::symbols::{
    alignment, binding, constant_time, definitions, gc, imports, libraries, linker_defined, resolve, runtime,
    split_stack,
};
use super::synthetic::eh_frame::Frames;
use super::synthetic::sframe;
use super::write::{debug_file, file, flat, interface, map};
use crate::dwarf::compress::Compression;
use crate::lowering::archive::write::Indexer;
use crate::lowering::backend::{Backend, Relocatable};
use crate::lowering::link::gc::Live;
use crate::lowering::link::inputs::{Conventions, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::unused;
use crate::lowering::plan::Strip;
use crate::model::error::{Error, Result};
use crate::model::target::Format;

pub static BACKEND: Backend = Backend {
    answer_settings: settings::answer,
    conventions: |_| Conventions {
        shared_libraries: &[("lib", ".so")],
        static_libraries: &[("lib", ".a")],
        is_native: read::is_native,
        arch: read::stated_arch,
        skips_foreign_libraries: true,
        lower: |object, lowering, plan| emit(object, lowering, plan),
    },
    accept_target,
    check_members: |job, files| attributes::check_members(job, machine(job)?, files),
    indexer: Indexer::GLOBALS,
    relocatable: Relocatable::Linked {
        is_plain: |plan| {
            let is_compressed = plan.compression != Compression::None || !plan.elf.compressed_sections.is_empty();
            let is_changed = is_compressed || plan.strip != Strip::Nothing || !plan.timing.needs_dit.is_empty();
            !is_changed && plan.abi.is_none() && plan.elf.supplies_runtime
        },
    },
    link,
};

fn machine(&Job { target, .. }: &Job<'_>) -> Result<&'static Machine> {
    relocations::machine(target.arch)
        .ok_or_else(|| Error::unsupported(format!("linking for {target} is not supported")))
}

/// Checks that ELF supports the target, and wraps each raw binary input in an object.
fn accept_target<'a>(job: &Job<'a>, inputs: &mut Inputs<'a>) -> Result<()> {
    machine(job)?;
    for file in inputs.files.iter_mut().filter(|file| file.mode.raw) {
        file.bytes = job.store.keep(wrap(file.path, file.bytes, job.target, job.plan.abi.as_deref())?);
    }
    Ok(())
}

fn link<'a>(job: &mut Job<'a>, mut inputs: Inputs<'a>, conventions: &Conventions) -> Result<()> {
    let (plan, machine) = (job.plan, machine(job)?);
    let program = resolve::resolve(job, machine, &mut inputs, conventions)?;
    let program = bind(job, program, &inputs)?;
    let Some((mut program, mut live)) = collect_garbage(job, program, &inputs) else { return Ok(()) };
    let audit = audit(job, &program, &mut live);

    let mut sections = Sections::gather(&program, &live)?;
    fold_and_order(job, &mut program, &mut live, &mut sections)?;
    let frames = Frames::choose(&program, &live);
    sections.finish(&program, &frames)?;
    job.lap("merge and pack");
    let explain = |error| imports::explain(error, plan, &inputs.imports);
    let program = shrink_code(job, program, &live, &frames, &mut sections).map_err(explain)?;

    let rules = Rules::new(&program, sections.loaded_size());
    let needs = scan::scan(job, rules, &live, |id| frames.relocations(&program, id)).map_err(explain)?;
    libraries::check_requirements(job, &program)?;
    scan::warn_of_untyped_imports(job, &program, &needs.slots);
    job.lap("scan");

    let tables = sizes::synthesize(&program, needs, &frames, &mut sections)?;
    let layout = thunks::lay_out(rules, &mut sections, &frames, &tables)?;
    let image = Image::new(rules, &sections, &frames, &tables, &layout);
    job.lap("lay out");

    checks::check(job, &image)?;
    warnings::report(job, &image)?;
    write(job, &image)?;
    audit.map_or(Ok(()), |audit| audit.conclude(job))
}

/// Finishes the symbol table: gives each name its definition, and decides what is exported and what is preemptible.
fn bind<'a>(job: &mut Job<'a>, mut program: Program<'a>, inputs: &Inputs<'a>) -> Result<Program<'a>> {
    definitions::choose(&mut program)?;
    runtime::loosen_personality(job.plan, &program.names, &mut program.globals);
    imports::check(job, &program, &inputs.imports)?;
    constant_time::mark(job, &inputs.files, &program.globals, &mut program.objects)?;
    constant_time::record(job, &mut program);
    constant_time::refuse_definitions(&program)?;
    if !program.shape.relocatable {
        constant_time::define_cells(job, &program.names, &mut program.globals, &mut program.objects);
        linker_defined::define(&mut program, regions::existing);
    }
    definitions::define_aliases(&job.plan.elf.defsyms, &program.names, &mut program.globals)?;
    binding::bind(job, &mut program, &inputs.exports)?;
    split_stack::apply(job.store, split_stack::plan(&program)?, &mut program.objects)?;
    alignment::raise(job, alignment::needs(&program), &program.names, &mut program.objects);

    attributes::report_unprotected(job, program.machine, program.inputs())?;
    sframe::warn_of_omissions(job, &program);
    regions::warn_of_typos(job, &program);
    job.lap("bind");
    Ok(program)
}

/// Finds the live input sections, and drops the libraries that none of them needs. Returns `None` if the link has to
/// start again, because neutral objects were lowered on a wrong forecast of what is live.
fn collect_garbage<'a>(
    job: &mut Job<'a>,
    mut program: Program<'a>,
    inputs: &Inputs<'a>,
) -> Option<(Program<'a>, Live)> {
    let (live, used_libraries) = gc::mark(&program, regions::roots);
    if job.forecast.fails(program.objects.iter().map(|object| (object.file, gc::dropped_names(object, &live)))) {
        return None;
    }
    let objects = program.inputs().iter().map(|object| object.file);
    unused::archives(job, &inputs.files, objects, !program.exports.list.is_empty());
    libraries::settle(&used_libraries, &mut program.libraries, &mut program.globals);
    map::trace(job, &program, &live);
    job.lap("collect garbage");
    Some((program, live))
}

/// Folds identical code, and follows the order files. A folded section keeps a place, but is no longer live.
fn fold_and_order<'a>(
    job: &mut Job<'_>,
    program: &mut Program<'a>,
    live: &mut Live,
    sections: &mut Sections<'a>,
) -> Result<()> {
    if program.shape.relocatable {
        return Ok(());
    }
    program.folds = icf::fold(job, program, sections)?;
    program.folds.iter().for_each(|(folded, _)| live.remove(folded));
    sections.rearrange(&program.folds, &icf::ranks(job, program)?, |section| section.pack_with_skews(program))
}

/// Runs RISC-V's relaxation on a trial layout. This is the last phase that changes the `Program`.
fn shrink_code<'a>(
    job: &mut Job<'a>,
    mut program: Program<'a>,
    live: &Live,
    frames: &Frames,
    sections: &mut Sections<'a>,
) -> Result<Program<'a>> {
    if program.machine.shrinks_code && !program.shape.relocatable {
        let rules = Rules::new(&program, sections.loaded_size());
        let needs = scan::scan(job, rules, live, |id| frames.relocations(&program, id))?;
        let tables = sizes::synthesize(&program, needs, frames, sections)?;
        let layout = Layout::on_trial(&program, sections)?;
        let shrunk = riscv_relaxation::plan(&Image::new(rules, sections, frames, &tables, &layout))?;
        riscv_relaxation::apply(job.store, &shrunk, &mut program.globals, &mut program.objects);
        sections.repack(&program)?;
        job.lap("shrink");
    }
    Ok(program)
}

fn write(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    let entry = checks::entry_point(job, image)?;
    match &image.program.layout_file {
        Some(layout_file) if job.plan.format == Format::Flat => flat::write(job, image, layout_file)?,
        _ if let Some(path) = job.plan.dwarf_file() => debug_file::write(job, image, entry, path)?,
        _ => file::write(job, image, entry)?,
    }
    interface::write(job, image)?;
    map::map(job, image)
}
