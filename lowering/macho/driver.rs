//! A Mach-O link, phase by phase.

use super::audit::audit;
use super::emit::emit;
use super::layout::addresses::Layout;
use super::layout::got_and_stubs::Tables;
use super::layout::image::Image;
use super::layout::sections::Sections;
use super::layout::unwind_info::Unwind;
use super::layout::{icf, thunks};
use super::machine::Cpu;
use super::read::object::Object;
use super::relocations::scan::IMPORTS;
use super::symbols::libraries::{self, Provider};
use super::symbols::program::Program;
use super::symbols::requests::Requests;
use super::symbols::{binding, constant_time, definitions, gc, linker_defined, resolve, runtime};
use super::write::dwarf::Dwarf;
use super::write::headers::Commands;
use super::write::{debug_map, file, map};
use super::{checks, read, settings, synthetic};
use crate::lowering::arch::aarch64::JUMP_SIZE;
use crate::lowering::archive::write::Indexer;
use crate::lowering::backend::{Backend, Relocatable};
use crate::lowering::link::inputs::{Conventions, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::thunks::settle;
use crate::lowering::link::unused;
use crate::model::error::{Error, Result};

pub static BACKEND: Backend = Backend {
    answer_settings: settings::check,
    conventions: |_| Conventions {
        shared_libraries: &[("lib", ".tbd"), ("lib", ".dylib"), ("lib", ".so")],
        static_libraries: &[("lib", ".a")],
        is_native: read::is_native,
        arch: read::stated_arch,
        skips_foreign_libraries: false,
        lower: |object, lowering, _| emit(object, lowering),
    },
    accept_target: |job, _| settings::check_arch(job.plan, Cpu::of(job.target.arch)?),
    check_members: |job, files| {
        files.iter().try_for_each(|&file| Object::outline(file, Cpu::of(job.target.arch)?).map(drop))
    },
    indexer: Indexer::GLOBALS,
    relocatable: Relocatable::LoneNeutralOnly,
    link,
};

fn link<'a>(job: &mut Job<'a>, mut inputs: Inputs<'a>, conventions: &Conventions) -> Result<()> {
    let cpu = Cpu::of(job.target.arch)?;
    let mut requests = Requests::new(job, &inputs.exports)?;
    let (mut program, providers) = resolve::take_files(job, cpu, &mut inputs, conventions, &mut requests)?;
    program.dylib_versions = settings::dylib_versions(job.plan, &inputs)?;
    definitions::choose(&mut program, &providers)?;
    runtime::check_imports(job, &program, &providers)?;
    constant_time::mark(job, &mut program.objects, &program.globals, &inputs.files)?;
    define(job, &mut program, &requests, &providers)?;
    job.lap("bind");
    let live = gc::mark(&program);
    job.lap("collect");
    if job.forecast.fails(program.objects.iter().map(|object| (object.file, gc::dropped(object, &live)))) {
        return Ok(());
    }
    let is_asked = requests.needs().next().is_some() || !program.options.created.is_empty();
    unused::archives(job, &inputs.files, program.inputs().iter().map(|object| object.file), is_asked);
    let audit = audit(job, &program, &live);

    let mut sections = Sections::gather(job, &program, &live)?;
    program.folds = icf::fold(job, &program, &sections)?;
    sections.rearrange(&program.folds, &icf::ranks(job, &program)?, |section| section.pack())?;
    let unwind = Unwind::new(&program, &mut sections)?;
    job.lap("merge and pack");
    let mut tables = Tables::build(&program, &mut sections, &unwind.personalities)?;
    let uses = libraries::uses(&program, tables.slots.table(IMPORTS));
    libraries::number(&mut program.libraries, &uses, job.plan, program.shape)?;
    checks::symbols(job, &program, &live, &tables)?;
    checks::contents(job, &program, &sections)?;
    checks::libraries(job, &program, &providers, &uses);
    tables.choose_form(job, &program, &mut sections)?;
    job.lap("scan");
    write(job, &program, sections, tables, &unwind)?;
    audit.map_or(Ok(()), |audit| audit.conclude(job))
}

/// Adds the linker-defined symbols, and settles imports and exports. Later phases only read the objects and symbols.
fn define<'a>(
    job: &mut Job<'a>,
    program: &mut Program<'a>,
    requests: &Requests<'a>,
    providers: &[Provider],
) -> Result<()> {
    let Program { names, globals, shape, .. } = program;
    program.linker_defined.extend(linker_defined::headers(names, globals, shape.file_type));
    program.boundaries = linker_defined::boundaries(names, globals)?;
    synthetic::atoms::add(job, program, requests)?;
    linker_defined::aliases(program, requests)?;
    runtime::import_unasked(program);
    binding::bind(job, program, requests, providers)
}

fn write<'a>(
    job: &mut Job<'a>,
    program: &Program<'a>,
    mut sections: Sections<'a>,
    mut tables: Tables,
    unwind: &Unwind,
) -> Result<()> {
    let dwarf = Dwarf::join(job, program, &mut sections)?;
    sections.add_bounded(program)?;
    let (layout, unwind_table) = lay_out(program, &mut sections, &tables, unwind)?;
    let fixups = tables.place(|id| layout[id].address);
    job.lap("lay out");
    let image = Image { program, sections: &sections, tables: &tables, layout: &layout };
    file::write(job, &image, &fixups, unwind.section.zip(Some(&unwind_table)), &dwarf)?;
    debug_map::write_lowered(job, program)?;
    map::write(job, &image)
}

/// Thunks and the unwind table take room that depends on addresses, so the layout is repeated until both fit.
fn lay_out<'a>(
    program: &Program<'a>,
    sections: &mut Sections<'a>,
    tables: &Tables,
    unwind: &Unwind,
) -> Result<(Layout<'a>, Vec<u8>)> {
    let room = Commands { program, sections, tables, layout: &Layout::new(program, sections, 0)? }.room();
    let mut last = None;
    settle(|| {
        let layout = Layout::new(program, sections, room)?;
        let image = Image { program, sections, tables, layout: &layout };
        let (far, table) = rayon::join(|| thunks::needed(&image), || unwind.table(&image));
        let table = table?;
        let cramped = unwind.section.filter(|&id| sections[id].size < table.len() as u64);
        cramped.into_iter().for_each(|id| sections[id].size = table.len() as u64);
        last = Some((layout, table));
        Ok(sections.serve(&far?, JUMP_SIZE)? || cramped.is_some())
    })?;
    last.ok_or_else(|| Error::internal("nothing was laid out"))
}
