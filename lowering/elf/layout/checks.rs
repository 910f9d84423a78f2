//! Checks the image for what would go wrong when it is loaded or started.

use super::image::Image;
use crate::lowering::elf::relocations::needs::Table;
use crate::lowering::elf::symbols::linker_defined::LinkerDefined;
use crate::lowering::link::inputs::Origin;
use crate::lowering::link::job::Job;
use crate::lowering::link::placement::SectionId;
use crate::lowering::link::report::{Finding, undefined};
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::names::text;
use crate::model::target::{CodeModel, Env, Kind, System};
use crate::model::text::c_number;
use crate::tls::policy::StaticBlock;

pub fn check(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    check_code_model(image)?;
    match job.plan.kind {
        Kind::Shared => check_static_block(job, image),
        Kind::Bin => check_start_up(job, image),
        _ => {}
    }
    Ok(())
}

/// The address at which the program starts.
pub fn entry_point(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<u64> {
    let program = image.program;
    let (Some(name), false) = (program.plan.entry(), program.shape.relocatable) else { return Ok(0) };
    let defined = program.defined(name).map(|id| image.address(id, &program.symbol(id), 0));
    if let Some(address) = defined.or(c_number(name)) {
        return Ok(address);
    }
    let advice = program.near_miss(name.as_bytes()).or(Some("name another with --entry".into()));
    let finding = Finding { name: name.as_bytes(), places: vec!["the entry point"], advice };
    let error = undefined(program.plan.wording, &[finding], |it| it.to_string());
    if program.plan.elf.require_entry {
        return Err(error);
    }
    job.tolerate(error);
    Ok(image.sections.find(b".text").map_or(0, |text| image.layout[text].address))
}

/// Warns if a library may fail to load: one initial-exec access to its own thread-locals puts its whole TLS block in
/// the loader's limited static TLS.
fn check_static_block(job: &mut Job<'_>, image: &Image<'_, '_>) {
    let program = image.program;
    let reached = image.tables.slots.table(Table::GotTpoff as usize);
    let is_unopened = program.plan.elf.flags_1 & object::elf::DF_1_NOOPEN.0 != 0;
    if is_unopened || !reached.iter().any(|&id| program.symbol(id).is_defined()) {
        return;
    }
    // A compiler's driver tells the linker of its C library only by naming the file.
    let is_musl = |name: &[u8]| name == b"libc.so" || name.starts_with(b"libc.musl");
    let block = StaticBlock {
        size: image.layout.tls.size,
        align: image.layout.tls.align,
        arch: program.target.arch,
        on_musl: program.target.env == Env::Musl || program.libraries.iter().any(|library| is_musl(library.name)),
    };
    block.warning(program.plan.any_tls).into_iter().for_each(|warning| job.warn(DiagnosticKind::Loading, warning));
}

/// Warns if a program has no C runtime to run its constructors and destructors or, with no loader either, to set up its
/// thread-locals. (For a library, the loader does both.)
fn check_start_up(job: &mut Job<'_>, image: &Image<'_, '_>) {
    let program = image.program;
    let plt = &image.tables.plt;
    if program.target.env == Env::Musl && program.shape.loaded && plt.first_ifunc < plt.symbols.len() {
        let problem = problem!("the program has ifuncs, which musl's loader refuses", "use --linkage static-pie");
        job.warn(DiagnosticKind::Loading, problem);
    }
    let is_neutral = program.objects.iter().any(|object| object.file.origin == Origin::Neutral);
    let has_runtime = ["__libc_start_main", "__libc_init"].into_iter().any(|name| program.is_used(name));
    if has_runtime || !(program.plan.elf.supplies_runtime || is_neutral) {
        return;
    }
    let mut warn = |problem: String, task: String| {
        let way_out = format!("start in `main` and not in an entry point of your own, or have that {task}");
        job.warn(DiagnosticKind::Loading, Problem::new(problem, way_out));
    };
    for (section, hooks) in [(".init_array", "constructors"), (".fini_array", "destructors")] {
        let names_it = |defined: &LinkerDefined<'_>| match *defined {
            LinkerDefined::Address(name, _) => name == section.as_bytes(),
            other => other.section() == Some(section.as_bytes()),
        };
        if image.sections.find(section.as_bytes()).is_some_and(|id| image.sections[id].size != 0)
            && !program.linker_defined.iter().any(names_it)
        {
            let stem = &section[1..];
            let problem = format!("the program has {hooks}, and nothing will call them");
            warn(problem, format!("call each function from __{stem}_start to __{stem}_end"));
        }
    }
    let finds_block =
        program.linker_defined.iter().any(|it| matches!(it, LinkerDefined::Header | LinkerDefined::Address(..)));
    if program.target.system == System::Linux && !program.shape.loaded && image.layout.tls.size != 0 && !finds_block {
        let problem = "the program has thread-locals, and nothing will set them up";
        warn(problem.into(), "copy the PT_TLS segment, which __ehdr_start leads to".into());
    }
}

/// Refuses an image that does not lie as `--code-model` promises. 32-bit targets are exempt, since addresses wrap.
fn check_code_model(image: &Image<'_, '_>) -> Result<()> {
    const LOW: u64 = 1 << 31;
    let (program, layout) = (image.program, image.layout);
    let (Some(model), 8) = (program.plan.code_model, program.machine.word) else { return Ok(()) };
    let loaded = || layout.order[..layout.loaded].iter().copied();
    let lowest = loaded().map(|id| layout[id].address).min().unwrap_or(0);
    let is_beyond = |&id: &SectionId| match (model, layout[id].address + layout[id].size) {
        (CodeModel::Medlow, end) => end > LOW && layout[id].address < LOW.wrapping_neg(),
        (_, end) => end - lowest > program.machine.reach,
    };
    let Some(id) = loaded().find(is_beyond) else { return Ok(()) };
    let (name, address) = (text(image.sections[id].name), layout[id].address);
    let way_out = if model == CodeModel::Medlow { "lower, or use medany" } else { "closer to the rest" };
    let problem = problem!("{name}, at {address:#x}, is out of the code model {model}'s reach", "place it {way_out}");
    Err(Error::placement(problem))
}
