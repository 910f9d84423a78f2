//! Warnings about a link that otherwise succeeds: executable stacks, writable code, `.gnu.warning`, common symbols.

use foldhash::HashMap;
use object::elf;
use object::read::elf::Sym as _;
use rayon::prelude::*;

use super::image::Image;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::symbols::{gc, sites};
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::job::Job;
use crate::lowering::plan::elf::Hazard;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::names::text;
use crate::model::target::{Arch, Format, System};

/// Finding a function and a line reads its whole object, so later warnings name only the file.
const SITES_SHOWN: usize = 20;

pub fn report(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    let (program, options) = (image.program, &image.program.plan.elf);
    commons(job, image);
    if program.shape.relocatable {
        if program.plan.gc_sections && !options.supplies_runtime && !gc::is_on(program) {
            let problem = "with -r, --gc-sections has nothing to start from, and drops nothing";
            job.warn(DiagnosticKind::NoEffect, Problem::new(problem, "name a symbol with -u or -e"));
        }
        return Ok(());
    }
    stated_by_inputs(job, image);
    if options.warn_text_relocations && image.tables.relocations.touch_text {
        let problem = problem!("the loader has to relocate a read-only section (DT_TEXTREL)", "recompile with -fPIC");
        job.warn(DiagnosticKind::Hardening, problem);
    }
    // Segment flags matter only where a loader applies them, so bare-metal and flat images are not warned by default.
    let is_hosted = program.target.system != System::Freestanding && program.plan.format == Format::Elf;
    stack(job, program, is_hosted)?;
    writable_code(image).map_or(Ok(()), |message| report_hazard(job, options.writable_code, is_hosted, message))
}

fn writable_code(image: &Image<'_, '_>) -> Option<Problem> {
    let mut loaded = image.layout.order[..image.layout.loaded].iter().map(|&id| &image.sections[id]);
    if let Some(code) = loaded.find(|section| section.flags.contains(elf::SHF_WRITE | elf::SHF_EXECINSTR)) {
        let name = text(code.name);
        return Some(problem!("{name} is both writable and executable", "part its code from its data"));
    }
    let mut segments = image.layout.segments.iter().filter(|segment| segment.p_type == elf::PT_LOAD);
    let address = segments.find(|segment| segment.p_flags.contains(elf::PF_W | elf::PF_X))?.p_vaddr;
    let problem = format!("the segment at {address:#x} is both writable and executable");
    Some(Problem::new(problem, "give code and data pages of their own"))
}

fn stack(job: &mut Job<'_>, program: &Program<'_>, is_hosted: bool) -> Result<()> {
    let (options, hazard) = (&program.plan.elf, program.plan.elf.executable_stack);
    match options.exec_stack {
        // An explicit `-z execstack` is reported only if the warning was explicitly turned on too.
        Some(true) if hazard.is_reported == Some(true) => {
            return report_hazard(job, hazard, true, "-z execstack makes the stack executable".into());
        }
        Some(_) => return Ok(()),
        None => {}
    }
    if let Some(Object { file, .. }) = program.objects.iter().find(|object| object.contents.wants_executable_stack) {
        let message = problem!("{file} asks for an executable stack", "if it needs none, pass -z noexecstack");
        return report_hazard(job, hazard, is_hosted, message);
    }
    // On x86-64, GNU ld makes the stack executable if some objects have `.note.GNU-stack` and others do not.
    let is_due =
        options.warn_unstated_stack && program.target.arch == Arch::X86_64 && hazard.is_reported != Some(false);

    let inputs = program.inputs();
    if let Some(Object { file, .. }) =
        inputs.iter().find(|object| is_due && !object.has_stack_note && object.has_code())
        && inputs.iter().any(|object| object.has_stack_note)
    {
        let problem = format!("{file} has no .note.GNU-stack, and the stack is not made executable for it");
        let way_out = "add the note, or pass -z noexecstack or -z execstack";
        job.warn(DiagnosticKind::Hardening, Problem::new(problem, way_out));
    }
    Ok(())
}

/// Warns or fails, as `hazard` is configured. `is_usual` says whether it is reported by default.
fn report_hazard(job: &mut Job<'_>, hazard: Hazard, is_usual: bool, message: Problem) -> Result<()> {
    match hazard.is_reported.unwrap_or(is_usual || hazard.is_fatal) {
        true if hazard.is_fatal => return Err(Error::new(DiagnosticKind::Hardening, message)),
        true => job.warn(DiagnosticKind::Hardening, message),
        false => {}
    }
    Ok(())
}

/// Reports missing dependent libraries, and `.gnu.warning` sections: an object's own text, and the text for a symbol at
/// its first use in a live section.
fn stated_by_inputs(job: &mut Job<'_>, image: &Image<'_, '_>) {
    let (program, mut texts) = (image.program, HashMap::default());
    let used = |name| program.names.find(name).filter(|id| program.globals[id.index()].is(Traits::USED));
    for object in &program.objects {
        for name in &object.dependent_libraries {
            let (file, name) = (object.file, text(name));
            let problem =
                problem!("{file} asks for the library {name}, which no folder holds", "add its folder with -L");
            job.warn(DiagnosticKind::Input, problem);
        }
        for warning in &object.warnings {
            match warning.symbol() {
                Some(name) => texts.extend(used(name).map(|id| (id, warning.text()))),
                None => job.warn(DiagnosticKind::Input, Problem::from(text(warning.text())).at(object.file)),
            }
        }
    }
    for (number, library) in program.libraries.iter().enumerate().filter(|(_, library)| library.is_needed) {
        let is_bound_here = |id: &SymbolId| program.symbol(*id).library() == Some(number);
        for warning in &library.warnings {
            texts.extend(warning.symbol().and_then(used).filter(is_bound_here).map(|id| (id, warning.text())));
        }
    }
    if texts.is_empty() {
        return;
    }
    let uses: Vec<_> = program.objects.par_iter().flat_map_iter(|object| first_uses(image, object, &texts)).collect();
    let firsts = uses.into_iter().filter_map(|(id, atom, offset)| Some((id, atom, offset, texts.remove(&id)?)));
    for (count, (id, atom, offset, warning)) in firsts.enumerate() {
        let site = match count < SITES_SHOWN {
            true => sites::site(program, atom, offset),
            false => program.object(atom).file.to_string(),
        };
        let name = program.plan.wording.symbol(program.name(id));
        job.warn(DiagnosticKind::Input, format!("{site} uses {name}: {}", text(warning)));
    }
}

/// The warning about each symbol.
type Texts<'a> = HashMap<SymbolId, &'a [u8]>;

/// Where the object first refers to each of these symbols that it does not define.
fn first_uses(image: &Image<'_, '_>, object: &Object<'_>, symbols: &Texts<'_>) -> Vec<(SymbolId, AtomId, u64)> {
    let is_wanted = |&(index, id): &(usize, SymbolId)| object.syms[index].is_undefined(LE) && symbols.contains_key(&id);
    let (mut wanted, mut uses): (HashMap<_, _>, _) = (object.globals_ids().filter(is_wanted).collect(), Vec::new());
    if wanted.is_empty() {
        return uses;
    }
    for (id, atom) in object.atoms().filter(|(id, atom)| atom.is(elf::SHF_ALLOC) && image.sections.has(*id)) {
        for relocation in atom.relocations {
            let symbol = wanted.remove(&(relocation.r_sym(LE, false) as usize));
            uses.extend(symbol.map(|symbol| (symbol, id, relocation.r_offset.get(LE))));
        }
    }
    uses
}

/// Warns of a common symbol that another file also defines: they may be two variables that share a name by chance.
/// Without `--warn-common`, only a definition that is too small or under-aligned is reported.
fn commons(job: &mut Job<'_>, image: &Image<'_, '_>) {
    let (program, mut first) = (image.program, HashMap::default());
    for (object, &index) in program.objects.iter().flat_map(|it| it.commons.iter().map(move |index| (it, index))) {
        let (id, here, size) = (object.global_id(index), object.file, object.syms[index].st_size(LE));
        let (there, room) = match program.globals[id.index()] {
            Symbol { place: Place::Library { library, index }, .. } => {
                let library = &program.libraries[library as usize];
                (library.file, library.syms[index as usize].st_size(LE))
            }
            Symbol { place: Place::Atom(atom), size, .. } if atom.object.index() + 1 < program.objects.len() => {
                (program.object(atom).file, size)
            }
            _ if !program.plan.elf.warn_common => continue,
            _ => match *first.entry(id).or_insert(object) {
                other if other.id == object.id => continue,
                other => (other.file, size),
            },
        };

        let (address, align) = (image.target(&program.globals[id.index()]).at(0), object.syms[index].st_value(LE));
        // Assembly often states no size.
        let (problem, way_out) = if (1..size).contains(&room) {
            (format!("has {size} bytes in {here}, and only {room} in {there}"), "make the two agree")
        } else if !address.is_multiple_of(align.max(1)) {
            (format!("is aligned to {align} in {here}, and less in {there}"), "make the two agree")
        } else if program.plan.elf.warn_common {
            (format!("is common in {here}, and also defined in {there}"), "declare it extern in one")
        } else {
            continue;
        };
        let name = program.plan.wording.symbol(program.name(id));
        job.warn(DiagnosticKind::Duplicate, problem!("{name} {problem}", "{way_out}"));
    }
}
