//! A Mach-O link, phase by phase.

use super::commands::Commands;
use super::dwarf::Dwarf;
use super::emit::emit;
use super::image::Image;
use super::layout::Layout;
use super::program::Program;
use super::read::object::Object;
use super::requests::Requests;
use super::scan::{IMPORTS, Tables};
use super::sections::Sections;
use super::unwind::Unwind;
use super::write::{self, Contents};
use super::{binding, collect, definitions, libraries, listings, read, resolve, supplied, thunks, timing};
use crate::dwarf::compress::Compression;
use crate::lowering::archive;
use crate::lowering::link::ids::PerPiece;
use crate::lowering::link::inputs::{Conventions, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::thunks::settle;
use crate::lowering::plan::Plan;
use crate::model::error::{Error, Result};
use crate::model::target::{Arch, Kind, Linkage};

pub fn link(job: &mut Job<'_>) -> Result<()> {
    let plan = job.plan;
    refuse_settings(plan)?;
    let conventions = Conventions {
        shared_libraries: &[("lib", ".tbd"), ("lib", ".dylib"), ("lib", ".so")],
        static_libraries: &[("lib", ".a")],
        is_native: read::is_native,
        arch: |file| Ok(read::arch(file.bytes)),
        skips_foreign_libraries: false,
        lower: &emit,
    };
    let mut inputs = Inputs::load(job, &conventions)?;
    let arch = check_arch(plan, job.target.arch)?;
    match plan.kind {
        Kind::Static => return archive::bundle(job, &inputs, |file| Object::outline(file, arch).map(drop)),
        Kind::Object => return inputs.stage_lone_neutral(job),
        _ => {}
    }

    let requests = Requests::new(job, &inputs.exports)?;
    let (mut program, providers) = resolve::take_files(job, arch, &mut inputs, &conventions, &requests)?;
    definitions::choose(&mut program, &providers)?;
    timing::mark(job, &mut program, &inputs.files);
    supplied::define(job, &mut program, &requests)?;
    binding::bind(job, &mut program, &requests, &providers)?;
    job.lap("bind");
    let live = collect::mark(&program);
    job.lap("collect");

    let mut sections = Sections::gather(job, &program, &live)?;
    let unwind = Unwind::new(&program, &mut sections)?;
    job.lap("merge and pack");
    let mut tables = Tables::build(&program, &mut sections, &unwind.personalities)?;
    libraries::settle(&mut program, tables.slots.table(IMPORTS))?;
    if program.shape.chained && !tables.can_chain(&mut sections) {
        job.warn("some pointers are not aligned, so the fix-ups are not chained");
        program.shape.chained = false;
    }
    job.lap("scan");
    let dwarf = Dwarf::join(&program, &mut sections)?;
    sections.add_bounded(&program);
    let (layout, addresses, unwind_table) = lay_out(&program, &mut sections, &tables, &unwind)?;
    let fixups = tables.place(|id| layout[id].address);
    job.lap("lay out");

    let image =
        Image { program: &program, sections: &sections, tables: &tables, layout: &layout, addresses: &addresses };
    write::write(
        job,
        &image,
        Contents { fixups: &fixups, unwind: unwind.section.zip(Some(&unwind_table)), dwarf: &dwarf },
    )?;
    listings::write(job, &image)
}

fn refuse_settings(plan: &Plan) -> Result<()> {
    if plan.compression != Compression::None {
        return Err(Error::unsupported(
            "debuggers read no compressed sections in Mach-O; leave out --compress-debug-sections",
        ));
    }
    if plan.interface.is_some() && (plan.kind != Kind::Shared || plan.macho.bundle) {
        return Err(Error::usage("on Mach-O only a dylib has an interface; leave out --interface"));
    }
    Ok(())
}

fn check_arch(plan: &Plan, arch: Arch) -> Result<Arch> {
    match arch {
        Arch::Aarch64 if plan.kind == Kind::Bin && plan.linkage != Linkage::Pie => Err(Error::usage(
            "on arm64 macOS runs only programs that load at any address; leave out -static and -no_pie",
        )),
        arch => Ok(arch),
    }
}

/// Islands and the unwind table take room that depends on addresses, so the layout is repeated until both fit.
fn lay_out<'a>(
    program: &Program<'a>,
    sections: &mut Sections<'a>,
    tables: &Tables,
    unwind: &Unwind,
) -> Result<(Layout<'a>, PerPiece<u64>, Vec<u8>)> {
    let room = Commands { program, sections, tables, layout: &Layout::new(program, sections, 0)? }.room();
    let mut last = None;
    settle(|| {
        let layout = Layout::new(program, sections, room)?;
        let addresses = layout.addresses(program, sections);
        let image = Image { program, sections, tables, layout: &layout, addresses: &addresses };
        let (far, table) = rayon::join(|| thunks::far_branches(&image), || unwind.table(&image));
        let table = table?;
        let cramped = unwind.section.filter(|&id| sections[id].size < table.len() as u64);
        cramped.into_iter().for_each(|id| sections[id].size = table.len() as u64);
        last = Some((layout, addresses, table));
        Ok(thunks::serve(sections, far)? || cramped.is_some())
    })?;
    last.ok_or_else(|| Error::internal("nothing was laid out"))
}
