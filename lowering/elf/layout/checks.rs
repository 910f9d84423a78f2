//! Warns of what the link can see will go wrong when the image is loaded.

use super::image::Image;
use crate::lowering::elf::read::symbol::Traits;
use crate::lowering::elf::relocations::needs::Table;
use crate::lowering::elf::symbols::linker_defined::LinkerDefined;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::synthetic::sections::SectionId;
use crate::lowering::link::inputs::Origin;
use crate::lowering::link::job::Job;
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::names::text;
use crate::model::target::{CodeModel, Env, Kind, System};
use crate::tls::policy::StaticBlock;

pub fn check(job: &mut Job<'_>, image: &Image<'_, '_>) {
    match job.plan.kind {
        Kind::Shared => check_static_block(job, image),
        Kind::Bin => check_start_up(job, image),
        _ => {}
    }
}

/// An initial-exec access to a library's own thread-local puts all its block in the loader's static storage.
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

/// The loader sets up a library. A program's own hooks are left to the C runtime's start-up code, and with no loader, so
/// are its thread-locals.
fn check_start_up(job: &mut Job<'_>, image: &Image<'_, '_>) {
    let program = image.program;
    let is_neutral = program.objects.iter().any(|object| object.file.origin == Origin::Neutral);
    let has_runtime = ["__libc_start_main", "__libc_init"].into_iter().any(|name| is_used(program, name));
    if has_runtime || !(program.plan.elf.supplies_runtime || is_neutral) {
        return;
    }
    for (section, hooks) in [(".init_array", "constructors"), (".fini_array", "destructors")] {
        let names_it = |defined: &LinkerDefined<'_>| match *defined {
            LinkerDefined::Address(name, _) => name == section.as_bytes(),
            other => other.section() == Some(section.as_bytes()),
        };
        if image.sections.find(section.as_bytes()).is_some_and(|id| image.sections[id].size != 0)
            && !program.linker_defined.iter().any(names_it)
        {
            let stem = &section[1..];
            job.warn(
                DiagnosticKind::Loading,
                problem!(
                    "the program has {hooks}, and nothing will call them",
                    "link the C runtime's start files, or have the entry point call each function from \
                 __{stem}_start to __{stem}_end"
                ),
            );
        }
    }
    let finds_block =
        program.linker_defined.iter().any(|it| matches!(it, LinkerDefined::Header | LinkerDefined::Address(..)));
    if program.target.system == System::Linux && !program.shape.loaded && image.layout.tls.size != 0 && !finds_block {
        job.warn(
            DiagnosticKind::Loading,
            problem!(
                "the program has thread-locals, and nothing will set them up",
                "link the C runtime's start files, or have the entry point copy the PT_TLS segment, which \
                 __ehdr_start leads to"
            ),
        );
    }
}

fn is_used(program: &Program<'_>, name: &str) -> bool {
    program.names.find(name.as_bytes()).is_some_and(|id| program.symbol(id).is(Traits::USED))
}

/// Refuses an image that does not lie as `--code-model` promises. Addresses of 32 bits wrap, and so reach everywhere.
pub fn check_code_model(image: &Image<'_, '_>) -> Result<()> {
    const LOW: u64 = 1 << 31;
    let (program, layout) = (image.program, image.layout);
    let Some(model) = program.plan.code_model.filter(|_| program.machine.word == 8) else { return Ok(()) };
    let loaded = || layout.order[..layout.loaded].iter().copied();
    let lowest = loaded().map(|id| layout[id].address).min().unwrap_or(0);
    let is_beyond = |&id: &SectionId| match (model, layout[id].address + layout[id].size) {
        (CodeModel::Medlow, end) => end > LOW && layout[id].address < LOW.wrapping_neg(),
        (_, end) => end - lowest > program.machine.reach,
    };
    let Some(id) = loaded().find(is_beyond) else { return Ok(()) };
    let (name, address) = (text(image.sections[id].name), layout[id].address);
    let way_out = if model == CodeModel::Medlow { "lower, or use medany" } else { "closer to the rest" };
    Err(Error::placement(problem!(
        "{name}, at {address:#x}, is out of the code model {model}'s reach",
        "place it {way_out}"
    )))
}
