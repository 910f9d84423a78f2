//! Which code is marked as constant-time, the cells, and the audit of marked code.

use foldhash::HashSet;
use object::elf;
use object::read::elf::Sym as _;
use rayon::prelude::*;

use super::detours::{self, Detour};
use super::image::Image;
use super::program::Program;
use super::read::LE;
use super::read::atoms::Atom;
use super::read::object::Object;
use super::symbol::{Place, Symbol, Traits};
use crate::lowering::constant_time::{CELLS, MARK, cells, refuse_global, spread};
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::lowering::link::map::Map;
use crate::model::error::Result;
use crate::model::names::text;

impl Object<'_> {
    /// Whether one of its atoms asks for data-independent timing.
    #[inline]
    pub fn marks(&self, atom: &Atom<'_>) -> bool {
        self.is_marked || self.contents.marked_copies.binary_search(&atom.section).is_ok()
    }

    /// Whether one of its atoms may be rewritten where that is only an optimisation.
    #[inline]
    pub fn relaxes(&self, atom: &Atom<'_>) -> bool {
        self.relax && !self.marks(atom)
    }
}

/// Settles which code is marked, once each name has its definition.
pub fn mark<'a>(job: &mut Job<'_>, program: &mut Program<'a>, files: &[File<'a>]) {
    spread(job, files, program.objects.iter_mut().map(|object| (object.file, &mut object.is_marked)));
    let mut copies = Vec::new();
    for object in program.objects.iter().filter(|object| object.is_marked) {
        for (_, id) in object.globals_ids().filter(|&(index, _)| !object.syms[index].is_undefined(LE)) {
            if let Place::Atom(kept) = program.globals[id.index()].place
                && !program.object(kept).is_marked
                && program.atom(kept).is(elf::SHF_EXECINSTR)
            {
                copies.push((kept.object, program.atom(kept).section));
            }
        }
    }
    if copies.is_empty() {
        return;
    }
    for (object, section) in copies {
        program.objects[object.index()].contents.marked_copies.push(section);
    }
    program.objects.par_iter_mut().filter(|it| !it.contents.marked_copies.is_empty()).for_each(mark_whole_groups);
}

/// A function's cold part lies in another section of its group.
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

/// The cells are atoms of the linker's own object.
pub fn define_cells(job: &mut Job<'_>, program: &mut Program<'_>) -> Result<()> {
    refuse_definitions(program)?;
    if program.shape.relocatable {
        return Ok(());
    }
    let is_used =
        |name: &str| program.names.find(name.as_bytes()).is_some_and(|id| program.symbol(id).is(Traits::USED));
    for cell in cells(job, is_used) {
        let (Some(id), Some(own)) = (program.names.find(cell.name.as_bytes()), program.objects.last_mut()) else {
            continue;
        };
        let place = Place::Atom(own.atom_id(own.contents.atoms.len() as u32));
        let flags = elf::SHF_ALLOC | elf::SHF_GNU_RETAIN;
        own.contents.atoms.push(Atom::new(b".rodata", elf::SHT_PROGBITS, flags, cell.bytes));
        let symbol = &mut program.globals[id.index()];
        *symbol = Symbol { traits: Traits::USED | Traits::HIDDEN, size: 1, ..Symbol::new(place, elf::STT_OBJECT, 0) };
        symbol.set_visibility(elf::STV_HIDDEN);
    }
    Ok(())
}

fn refuse_definitions(program: &Program<'_>) -> Result<()> {
    for id in CELLS.into_iter().chain([MARK]).filter_map(|name| program.defined(name)) {
        for object in &program.objects {
            if object.globals_ids().any(|(index, other)| other == id && object.own_symbol(index).is_defined()) {
                refuse_global(object.file, program.name(id))?;
            }
        }
    }
    program.plan.elf.defsyms.iter().try_for_each(|defsym| refuse_global("--defsym", defsym.name.as_bytes()))
}

/// Tells the map of all that was done to marked code, besides filling in its fields.
pub fn list_rewrites(image: &Image<'_, '_>, map: &mut Map) -> Result<()> {
    let program = image.program;
    let has_marked_code = |object: &Object<'_>| object.is_marked || !object.contents.marked_copies.is_empty();
    let mut rewrites: Vec<(AtomId, u64, String)> = Vec::new();
    for object in program.objects.iter().filter(|it| has_marked_code(it) && !program.shape.relocatable) {
        let loaded =
            object.atoms().filter(|&(id, it)| it.is(elf::SHF_ALLOC) && !it.is_frames && image.sections.has(id));
        for (id, atom) in loaded.filter(|(_, atom)| object.marks(atom)) {
            image.rules.each(id, atom.relocations, |relocation, decision| {
                let offset = relocation.r_offset.get(LE);
                let change = match detours::thunk(image, id, offset, decision) {
                    Some(address) => format!("goes through the thunk at {address:#x}"),
                    None if decision.rewrite.is_some() => "is rewritten".into(),
                    None => return Ok(()),
                };
                let kind = (program.machine.name)(relocation.r_type(LE, false)).unwrap_or("a relocation");
                rewrites.push((
                    id,
                    offset,
                    format!("{kind} against {} {change}", program.plan.wording.symbol(program.name(decision.id))),
                ));
                Ok(())
            })?;
        }
        let trimmed = object.contents.trimmed.iter();
        rewrites.extend(trimmed.map(|&(id, offset)| (id, offset, "R_RISCV_ALIGN takes out nops before this".into())));
    }
    for branch in image.sections.list.iter().flat_map(|section| &section.stand_ins) {
        if let Detour::StandIn { atom: id, offset, erratum, .. } = branch.target
            && program.object(id).marks(program.atom(id))
        {
            rewrites.push((id, offset, format!("this instruction is run from a thunk, for erratum {erratum}")));
        }
    }
    rewrites.sort();
    for (id, offset, change) in rewrites {
        let site = format!("{}:({}+{offset:#x})", program.object(id).file, text(program.atom(id).name));
        map.rewrite(image.atom_address(id).wrapping_add(offset), site, change);
    }
    Ok(())
}
