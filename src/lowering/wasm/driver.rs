//! A wasm link, phase by phase.

use super::emit::emit;
use super::encode::encoded;
use super::features::Features;
use super::image::Image;
use super::joined::Joined;
use super::memory::Memory;
use super::numbering::Numbering;
use super::object::Space;
use super::startup::Startup;
use super::{binding, collect, exports, globals, listings, read, resolve, scan, write};
use crate::dwarf::compress::Compression;
use crate::lowering::archive;
use crate::lowering::link::inputs::{Conventions, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::plan::Plan;
use crate::model::error::{Error, Result};
use crate::model::target::Kind;

pub fn link(job: &mut Job<'_>) -> Result<()> {
    refuse_unbuilt(job.plan)?;
    let mut inputs = load(job)?;
    match job.plan.kind {
        Kind::Static => return archive::bundle(job, &inputs, |file| read::object(file).map(drop)),
        Kind::Object => return inputs.stage_lone_neutral(job),
        _ => exports::refuse_forwarders(&inputs.exports)?,
    }

    let mut program = resolve::take_files(job, &mut inputs)?;
    let features = Features::combine(&program)?;
    binding::bind(job, &mut program, &inputs)?;
    let mut exports = exports::gather(job, &program, &features, &inputs.exports)?;
    job.lap("bind");
    collect::mark(&mut program, &exports, &inputs.undefined);
    let startup = Startup::plan(&mut program)?;
    listings::trace(job, &program);
    job.lap("collect");
    let needs = scan::scan(job, &program)?;
    job.lap("scan");

    let memory = Memory::lay_out(&mut program, &features)?;
    let mut numbering = Numbering::new(&mut program, &needs)?;
    globals::fill(&mut program, &numbering, &memory);
    let holders = globals::add_holders(&mut program, &mut numbering, &needs);
    globals::add_exported(&mut program, &mut numbering, &memory, &mut exports);
    let start = startup.write(&mut program, &mut numbering, (&memory, &holders), &mut exports)?;
    job.lap("lay out");
    let (code, sections) = rayon::join(
        || Joined::new(&program, "code", numbering.defined(Space::Function)),
        || Joined::all(&program, Space::Section, |piece| piece.name),
    );
    let (code, mut sections) = (code?, sections?);
    sections.iter_mut().for_each(|section| section.place(&mut program, 0));
    job.lap("merge and pack");

    let code_start = encoded(code.members.len()).len() as u32;
    let (program, numbering, memory, holders) = (&program, &numbering, &memory, &holders);
    let image = Image { program, numbering, memory, holders, code, code_start, sections, start };
    write::write(job, &image, &exports, &features)?;
    listings::map(job, &image)
}

fn refuse_unbuilt(plan: &Plan) -> Result<()> {
    if plan.interface.is_some() {
        return Err(Error::unsupported(
            "wasm has no interface file, since nothing links to a module; drop --interface",
        ));
    }
    if plan.compression != Compression::None {
        return Err(Error::unsupported(
            "debuggers read no compressed sections in wasm; drop --compress-debug-sections",
        ));
    }
    Ok(())
}

fn load<'a>(job: &mut Job<'a>) -> Result<Inputs<'a>> {
    let conventions = Conventions {
        shared_libraries: &[],
        static_libraries: &[("lib", ".a")],
        is_native: read::is_object,
        arch: |_| Ok(None),
        skips_foreign_libraries: false,
        lower: &emit,
    };
    Inputs::load(job, &conventions)
}
