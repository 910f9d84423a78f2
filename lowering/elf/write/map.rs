//! What a link tells about itself on request: the map, and traces of files, symbols and garbage collection.

use object::elf;

use super::symtab::Symtab;
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::layout::thunks::{self, Thunk};
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::symbol::Place;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::job::Job;
use crate::lowering::link::map::Map;
use crate::lowering::link::trace::{self, Order};
use crate::model::error::Result;
use crate::model::names::text;

pub fn trace(job: &mut Job<'_>, program: &Program<'_>, live: &Live) {
    let objects = || program.inputs().iter();
    trace::files(job, objects().map(|it| it.file).chain(program.libraries.iter().map(|it| it.file)));
    let in_objects = program.objects.iter().flat_map(|it| it.globals_ids().map(|(at, id)| (it.file, &it.syms[at], id)));
    let in_libraries = program.libraries.iter().flat_map(|it| it.mentions().map(|(_, sym, id)| (it.file, sym, id)));
    let mentions =
        in_objects.chain(in_libraries).map(|(file, sym, id)| (id, file, sym.st_shndx.get(LE) == elf::SHN_UNDEF));
    trace::symbols(job, Order::BySymbol, |name| program.names.find(name.as_bytes()), mentions);
    let removed = objects().flat_map(Object::atoms).filter(|&(id, atom)| !live.has(id) && !atom.is_frames);
    trace::removed(job, removed.map(|(id, atom)| (program.object(id).file, "section", text(atom.name))));
}

pub fn map(job: &mut Job<'_>, image: &Image<'_, '_>) -> Result<()> {
    let Some(mut map) = Map::wanted(job) else { return Ok(()) };
    let program = image.program;
    Symtab::measure(image)?.each(|_, name, symbol| {
        if let Place::Atom(atom) = symbol.place {
            map.define(program.folds.kept(atom), (image.target(symbol).at(0), symbol.size, name));
        }
    });
    for &id in &image.layout.order {
        let (section, spot) = (&image.sections[id], image.layout[id]);
        map.section(spot.address, spot.size, section.name);
        if spot.load_shift != 0 {
            map.note(spot.load_address(), spot.size, "(loaded here)");
        }
        for island in section.thunks.islands() {
            map.note(spot.address + island.offset, section.thunks.end(island) - island.offset, "(thunks)");
        }
        for member in &section.members {
            map.member(spot.address, member, program.object(member.atom).file, program.atom(member.atom).name);
        }
    }
    list_rewrites(image, &mut map)?;
    map.finish(job)
}

/// Lists in the map every change to constant-time code, other than ordinary relocation.
fn list_rewrites(image: &Image<'_, '_>, map: &mut Map<'_>) -> Result<()> {
    let program = image.program;
    let has_marked_code = |object: &Object<'_>| object.is_marked || !object.contents.marked_copies.is_empty();
    let mut rewrites: Vec<(AtomId, u64, String)> = Vec::new();
    for object in program.objects.iter().filter(|it| has_marked_code(it) && !program.shape.relocatable) {
        let loaded =
            object.atoms().filter(|&(id, it)| it.is(elf::SHF_ALLOC) && !it.is_frames && image.sections.has(id));
        for (id, atom) in loaded.filter(|(_, atom)| object.marks(atom)) {
            image.rules.each(id, atom.relocations, |relocation, decision| {
                let offset = relocation.r_offset.get(LE);
                let change = match thunks::thunk(image, id, offset, decision) {
                    Some(address) => format!("goes through the thunk at {address:#x}"),
                    None if decision.rewrite.is_some() => "is rewritten".into(),
                    None => return Ok(()),
                };
                let kind = (program.machine.name)(relocation.r_type(LE, false)).unwrap_or("a relocation");
                let name = program.plan.wording.symbol(program.name(decision.id));
                rewrites.push((id, offset, format!("{kind} against {name} {change}")));
                Ok(())
            })?;
        }
        let trimmed = object.contents.trimmed.iter();
        rewrites.extend(trimmed.map(|&(id, offset)| (id, offset, "R_RISCV_ALIGN takes out nops before this".into())));
    }
    for branch in image.sections.list.iter().flat_map(|section| &section.veneers) {
        if let Thunk::Veneer { atom: id, offset, erratum, .. } = branch.target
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
