//! Finds the code that is marked constant-time, and defines the cells: the variables that tell the runtime of the mark.

use foldhash::HashSet;
use object::elf;
use object::read::elf::Sym as _;
use rayon::prelude::*;

use super::program::Program;
use crate::lowering::constant_time::{CELLS, MARK, cells, refuse_global, spread, timing};
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sections::InputSection;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::link::pack::Align;
use crate::lowering::plan::BuildId;
use crate::model::error::Result;
use crate::model::target::System;
use crate::model::timing::{NOTE_OWNER, NOTE_SECTION, NOTE_TYPE};

/// Marks the constant-time code, once names are resolved. That includes copies that won over a marked object's own.
pub fn mark<'a>(job: &mut Job<'_>, files: &[File<'a>], globals: &[Symbol], objects: &mut [Object<'a>]) -> Result<()> {
    spread(job, files, objects.iter_mut().map(|object| (object.file, &mut object.is_marked)))?;
    let mut copies = Vec::new();
    for object in objects.iter().filter(|object| object.is_marked) {
        for (_, id) in object.globals_ids().filter(|&(index, _)| !object.syms[index].is_undefined(LE)) {
            let Place::Atom(kept) = globals[id.index()].place else { continue };
            let owner = &objects[kept.object.index()];
            let atom = &owner.contents.atoms[kept.index as usize];
            if !owner.is_marked && atom.is(elf::SHF_EXECINSTR) {
                copies.push((kept.object, atom.section));
            }
        }
    }
    if copies.is_empty() {
        return Ok(());
    }
    for (object, section) in copies {
        objects[object.index()].contents.marked_copies.push(section);
    }
    objects.par_iter_mut().filter(|it| !it.contents.marked_copies.is_empty()).for_each(mark_whole_groups);
    Ok(())
}

/// Gives an image the note that records its cells, and a marked object the mark's section.
pub fn record<'a>(job: &Job<'a>, program: &mut Program<'a>) {
    let (timing, plan) = (timing(job), job.plan);
    let section = if program.shape.relocatable {
        timing.dit_required.then(|| InputSection::new(MARK.as_bytes(), elf::SHT_PROGBITS, elf::SHF_EXCLUDE, &[1]))
    } else {
        // LLVM's strip keeps only the notes that are loaded. Loading one costs a program header, unless a build id has
        // paid for that, and firmware has no room for it.
        let is_hosted = program.has_usual_layout() && job.target.system != System::Freestanding;
        let is_loaded = is_hosted && (timing.cells().contains(&true) || plan.build_id != BuildId::None);
        let header = [NOTE_OWNER.len() as u32 + 1, 1, NOTE_TYPE].map(u32::to_le_bytes);
        let bytes = job.store.keep([header.as_flattened(), NOTE_OWNER, &[0; 4], &[timing.to_byte(), 0, 0, 0]].concat());
        let flags = if is_loaded { elf::SHF_ALLOC } else { elf::SectionFlags(0) };
        let mut note = InputSection::new(NOTE_SECTION.as_bytes(), elf::SHT_NOTE, flags, bytes);
        note.align = Align::of(4);
        Some(note)
    };
    program.objects.last_mut().zip(section).into_iter().for_each(|(own, section)| _ = own.add(section));
}

/// Extends the mark to whole COMDAT groups, since a function's cold part lies in another section of its group.
fn mark_whole_groups(object: &mut Object<'_>) {
    let sections = &mut object.contents.marked_copies;
    let copies: HashSet<_> = sections.iter().copied().collect();
    for members in object.groups.iter().map(|group| group.members.iter().map(|section| section.get(LE))) {
        if members.clone().any(|section| copies.contains(&section)) {
            sections.extend(members);
        }
    }
    sections.sort_unstable();
    sections.dedup();
}

/// Defines each cell that is referred to, in an input section of the linker's own object.
pub fn define_cells(job: &mut Job<'_>, names: &Names<'_>, globals: &mut [Symbol], objects: &mut [Object<'_>]) {
    let is_used = |name: &str| names.find(name.as_bytes()).is_some_and(|id| globals[id.index()].is(Traits::USED));
    for cell in cells(job, is_used) {
        let (Some(id), Some(own)) = (names.find(cell.name.as_bytes()), objects.last_mut()) else { continue };
        let flags = elf::SHF_ALLOC | elf::SHF_GNU_RETAIN;
        let place = Place::Atom(own.add(InputSection::new(b".rodata", elf::SHT_PROGBITS, flags, cell.bytes)));
        let symbol = &mut globals[id.index()];
        *symbol = Symbol { traits: Traits::USED | Traits::HIDDEN, size: 1, ..Symbol::new(place, elf::STT_OBJECT, 0) };
        symbol.set_visibility(elf::STV_HIDDEN);
    }
}

/// No input may define a cell or the mark.
pub fn refuse_definitions(program: &Program<'_>) -> Result<()> {
    for id in CELLS.into_iter().chain([MARK]).filter_map(|name| program.defined(name)) {
        for object in &program.objects {
            if object.globals_ids().any(|(index, other)| other == id && object.own_symbol(index).is_defined()) {
                refuse_global(object.file, program.name(id))?;
            }
        }
    }
    program.plan.elf.defsyms.iter().try_for_each(|defsym| refuse_global("--defsym", defsym.name.as_bytes()))
}
