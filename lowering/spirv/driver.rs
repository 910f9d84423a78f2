//! A SPIR-V link, phase by phase.

use rspirv::spirv::Op;

use super::exports::{self, Definitions};
use super::grammar::is_spirv;
use super::module::Module;
use super::write::{self, Written};
use super::{constant_time, entry_points, gc, merge, preamble, resolve, settings, workgroup};
use crate::lowering::archive::write::Indexer;
use crate::lowering::backend::{Backend, Relocatable};
use crate::lowering::link::inputs::{Conventions, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::map::Map;
use crate::model::error::{Error, Result, problem};
use crate::model::target::Kind;

pub static BACKEND: Backend = Backend {
    answer_settings: settings::check,
    conventions: |_| Conventions {
        shared_libraries: &[],
        static_libraries: &[("lib", ".a"), ("lib", ".spv")],
        is_native: is_spirv,
        arch: |_| Ok(None),
        skips_foreign_libraries: false,
        lower: |_, _, _| {
            Err(Error::unsupported(problem!("a neutral object is not supported for SPIR-V", "give a SPIR-V module")))
        },
    },
    accept_target: |_, _| Ok(()),
    // No SPIR-V target has `-k static`.
    check_members: |_, _| Ok(()),
    indexer: Indexer::GLOBALS,
    relocatable: Relocatable::Linked { is_plain: |_| false },
    link,
};

fn link<'a>(job: &mut Job<'a>, inputs: Inputs<'a>, _: &Conventions) -> Result<()> {
    let plan = job.plan;
    let exported = inputs.exports.iter().map(|export| exports::exported(plan, export)).collect::<Result<Vec<_>>>()?;
    let wanted = job.store.keep_names(exported.iter().copied().chain(plan.keep.iter().map(String::as_str)));
    let mut module = Module::default();
    resolve::take_files(job, &inputs, &wanted)?.into_iter().for_each(|each| module.append(each));
    job.lap("read");

    preamble::agree(&mut module, &inputs, plan.target)?;
    workgroup::confine(&mut module, &inputs)?;
    resolve::bind(&mut module, &inputs, plan.target.system)?;
    entry_points::list_interfaces(&mut module);
    merge::tidy(&mut module);
    entry_points::check_names(&module, &inputs)?;
    job.lap("bind");

    let definitions = Definitions::of(&module, &inputs)?;
    let kept = definitions.find_all(&wanted)?;
    if plan.kind == Kind::Module {
        exports::export_only(&mut module, &inputs.exports, &kept)?;
        gc::sweep(&mut module, &kept, !plan.gc_sections);
        constant_time::define(job, &mut module, &inputs)?;
        gc::check_imports(&module, &inputs, &definitions)?;
        preamble::settle_linkage(&mut module)?;
        job.lap("collect");
    }

    let written = write::write(&module, &inputs)?;
    job.stage_bytes(&plan.output, &written.bytes)?;
    job.lap("write");
    map(job, &inputs, &written)
}

/// A module has no addresses, so the map gives offsets in the file.
fn map(job: &mut Job<'_>, inputs: &Inputs<'_>, written: &Written<'_>) -> Result<()> {
    let Some(mut map) = Map::wanted(job) else { return Ok(()) };
    for run in written.places.chunk_by(|(a, _), (b, _)| a.section == b.section) {
        let (start, end) = (run[0].1.start, run[run.len() - 1].1.end);
        map.section(start, end - start, format!("{:?}", run[0].0.section).as_bytes());
        for (item, place) in run.iter().filter(|(item, _)| item.head.op == Op::Function || item.head.is_variable()) {
            map.atom(place.start, place.end - place.start, inputs.files[item.file.index()], &item.name());
        }
    }
    map.finish(job)
}
