//! A wasm link, phase by phase.

use super::audit::audit;
use super::emit::emit;
use super::encode::encoded;
use super::layout::addresses::Memory;
use super::layout::icf;
use super::layout::image::Image;
use super::layout::numbering::Numbering;
use super::layout::sections::Joined;
use super::machine::Space;
use super::read::{self, library};
use super::relocations::scan::{self, Needs};
use super::settings;
use super::symbols::exports::{self, Exports};
use super::symbols::features::Features;
use super::symbols::program::Program;
use super::symbols::{binding, gc, resolve};
use super::synthetic::globals;
use super::synthetic::startup::Startup;
use super::write::{file, map};
use crate::lowering::archive::write::Indexer;
use crate::lowering::backend::{Backend, Relocatable};
use crate::lowering::link::inputs::{Conventions, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::unused;
use crate::model::error::Result;

pub static BACKEND: Backend = Backend {
    answer_settings: settings::check,
    conventions: |plan| Conventions {
        // The only shared libraries are stub libraries, and wasm-ld looks for them only after -Bdynamic.
        shared_libraries: if plan.wasm.finds_stubs { &[("lib", ".so")] } else { &[] },
        static_libraries: &[("lib", ".a")],
        is_native: |bytes| read::is_object(bytes) || library::is_stub(bytes),
        arch: |_| Ok(None),
        skips_foreign_libraries: false,
        lower: |object, lowering, _| emit(object, lowering),
    },
    accept_target: |_, _| Ok(()),
    check_members: |_, files| files.iter().try_for_each(|&file| read::object(file).map(drop)),
    indexer: Indexer::new(|bytes, each| {
        read::definitions(bytes).map_err(std::io::Error::other)?.into_iter().try_for_each(each).map(|()| true)
    }),
    relocatable: Relocatable::LoneNeutralOnly,
    link,
};

fn link<'a>(job: &mut Job<'a>, mut inputs: Inputs<'a>, _: &Conventions) -> Result<()> {
    let mut program = resolve::take_files(job, &mut inputs)?;
    exports::refuse_forwarders(&inputs.exports)?;
    let features = Features::combine(&program)?;
    binding::bind(job, &mut program, &inputs)?;
    let exports = exports::gather(job, &program, &features, &inputs.exports)?;
    job.lap("bind");
    let live = gc::mark(&program, &exports, &inputs.undefined);
    gc::sweep(&mut program.objects, &live);
    if job.forecast.fails(program.inputs().iter().map(|object| (object.file, gc::dropped(object)))) {
        return Ok(());
    }
    let options = program.options;
    let is_asked = inputs.exports.len() + options.exported.len() + options.exported_if_defined.len() != 0;
    unused::archives(job, &inputs.files, program.inputs().iter().map(|object| object.file), is_asked);
    let startup = Startup::plan(&program)?;
    startup.keep(&mut program.objects[0]);
    map::trace(job, &program);
    job.lap("collect");
    let needs = scan::scan(job, &program)?;
    job.lap("scan");
    let audit = audit(job, &program);
    lay_out_and_write(job, program, &features, &needs, &startup, exports)?;
    audit.map_or(Ok(()), |audit| audit.conclude(job))
}

fn lay_out_and_write<'a>(
    job: &mut Job<'a>,
    mut program: Program<'a>,
    features: &Features<'_>,
    needs: &[Needs],
    startup: &Startup,
    mut exports: Exports<'_>,
) -> Result<()> {
    let (data, sections) = Joined::gather(&mut program)?;
    job.lap("merge and pack");
    let memory = Memory::lay_out(&mut program, data, features)?;
    program.folds = icf::fold(job, &program, needs, &exports)?;
    let ranks = icf::ranks(job, &program)?;
    let mut numbering = Numbering::new(&mut program, needs, &ranks)?;
    globals::fill(job, &mut program.objects[0], &numbering, &memory);
    let got = globals::add_got(&mut program, &mut numbering, needs);
    globals::add_exported(&mut program, &mut numbering, &memory, &mut exports);
    let start = startup.write(&mut program, &mut numbering, (&memory, &got), &mut exports)?;
    let code = Joined::code(&program, numbering.defined(Space::Function))?;
    job.lap("lay out");

    let code_start = encoded(code.members.len()).len() as u32;
    let (program, numbering, memory, got) = (&program, &numbering, &memory, &got);
    let image = Image { program, numbering, memory, got, code, code_start, sections, start };
    file::write(job, &image, &exports, features)?;
    map::map(job, &image)
}
