//! The code that a link adds among its inputs' code: thunks for far branches, and veneers for instructions that
//! some processor would run wrongly where they lie.

use std::sync::OnceLock;

use object::elf;

use super::addresses::Layout;
use super::image::Image;
use super::sections::Sections;
use crate::lowering::arch::aarch64::{erratum_835769, erratum_843419};
use crate::lowering::arch::{Detours, Hazard};
use crate::lowering::elf::machine::Operand;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::symbol::Place;
use crate::lowering::elf::relocations::decide::{Decision, Rules, Value};
use crate::lowering::elf::relocations::needs::Table;
use crate::lowering::elf::synthetic::eh_frame::Frames;
use crate::lowering::elf::synthetic::sections::SectionId;
use crate::lowering::elf::synthetic::tables::Tables;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::pack::Member;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::thunks::{Branch, settle};
use crate::model::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Thunk {
    /// Jumps to a symbol, or to its PLT entry.
    Jump { id: SymbolId, addend: i64, is_to_plt: bool },
    /// Lets a jump land, and branches to an atom's code that would not.
    Landing(AtomId, u64),
    /// Runs an atom's instruction, and branches to the next.
    Veneer { atom: AtomId, offset: u64, relocation: Option<u32>, erratum: u32 },
}

/// An object's mapping symbols, which say where data lies among the code: the atom and offset of each, and whether
/// code follows. In order.
type Mapping = Vec<(AtomId, u64, bool)>;

/// Lays the image out, with every thunk that it needs.
pub fn lay_out<'a>(
    rules: Rules<'_, 'a>,
    sections: &mut Sections<'a>,
    frames: &Frames,
    tables: &Tables<'a>,
) -> Result<Layout> {
    let program = rules.program;
    let mut layout = Layout::new(program, sections)?;
    let Some(code) = program.machine.thunks.filter(|_| !program.shape.relocatable) else { return Ok(layout) };
    let mappings = vec![OnceLock::new(); program.objects.len()];
    settle(|| {
        let mut needed = needed(&Image::new(rules, sections, frames, tables, &layout), code, &mappings)?;
        needed.sort_by_key(|(id, branch)| (*id, branch.offset));
        sections.list.iter_mut().for_each(|section| section.veneers.clear());
        let mut has_grown = false;
        for needed in needed.chunk_by(|a, b| a.0 == b.0) {
            let (id, branches): (_, Vec<_>) = (needed[0].0, needed.iter().map(|&(_, branch)| branch).collect());
            has_grown |= sections.serve(id, &branches, code.size)?;
            let veneers = branches.into_iter().filter(|branch| matches!(branch.target, Thunk::Veneer { .. }));
            sections.list[id.index()].veneers.extend(veneers);
        }
        if has_grown {
            layout = Layout::new(program, sections)?;
        }
        Ok(has_grown)
    })?;
    Ok(layout)
}

fn needed(
    image: &Image<'_, '_>,
    code: &'static Detours,
    mappings: &[OnceLock<Mapping>],
) -> Result<Vec<(SectionId, Branch<Thunk>)>> {
    let (program, layout) = (image.program, image.layout);
    let loaded = &layout.order[..layout.loaded];
    let start = loaded.iter().map(|&id| layout[id].address).min().unwrap_or(0);
    // Code at a fixed address may branch to any other.
    let may_be_far = !program.shape.pic
        || loaded.iter().any(|&id| !code.reach.reaches(layout[id].address + layout[id].size - start));
    let sections = loaded.iter().map(|&id| &image.sections[id]).filter(|section| section.is(elf::SHF_EXECINSTR));
    let members: Vec<_> = sections.flat_map(|section| section.members.chunks(1 << 10)).collect();
    let found = try_map(members, |members| {
        let mut found = Vec::new();
        for &Member { atom, .. } in members {
            let relocations = if may_be_far { program.atom(atom).relocations } else { &[] };
            image.rules.each(atom, relocations, |relocation, decision| {
                let offset = relocation.r_offset.get(LE);
                if let Some(jump) = far_jump(image, atom, offset, decision) {
                    found.push(branch(image, code, atom, offset, jump));
                    found.extend(landing(image, code, jump));
                }
                Ok(())
            })?;
            let veneers = veneers(image, atom, &mappings[atom.object.index()]);
            found.extend(veneers.into_iter().map(|(offset, veneer)| branch(image, code, atom, offset, veneer)));
        }
        Ok(found)
    })?;
    Ok(found.concat())
}

fn branch(image: &Image<'_, '_>, code: &Detours, atom: AtomId, at: u64, target: Thunk) -> (SectionId, Branch<Thunk>) {
    let placement = image.sections.placement(atom);
    (placement.section, Branch { offset: placement.offset.saturating_add(at), field: code.reach, target })
}

pub fn address(image: &Image<'_, '_>, (id, branch): &(SectionId, Branch<Thunk>)) -> Option<u64> {
    Some(image.layout[*id].address + image.sections[*id].thunks.find(branch)?)
}

/// The jump that a branch needs, if it is of the kind that may take one.
fn far_jump(image: &Image<'_, '_>, atom: AtomId, offset: u64, decision: &Decision) -> Option<Thunk> {
    let Decision { id, addend, row, value, .. } = *decision;
    let is_inside = offset < image.program.atom(atom).size;
    (row.operand == Operand::Call && is_inside && row.field == *image.program.machine.thunks?.reach).then_some(())?;
    let distance = image.operand(decision)?.wrapping_sub(image.atom_address(atom) + offset);
    (!row.field.reaches(distance)).then_some(Thunk::Jump { id, addend, is_to_plt: value == Value::Entry(Table::Plt) })
}

/// The address of the thunk that a relocation goes through, if it goes through one.
#[cold]
pub fn thunk(image: &Image<'_, '_>, atom: AtomId, offset: u64, decision: &Decision) -> Option<u64> {
    let jump = far_jump(image, atom, offset, decision)?;
    address(image, &branch(image, image.program.machine.thunks?, atom, offset, jump))
}

/// A function that is only ever called directly has no landing of its own.
pub fn landing(image: &Image<'_, '_>, code: &Detours, jump: Thunk) -> Option<(SectionId, Branch<Thunk>)> {
    let program = image.program;
    let Thunk::Jump { id, addend, is_to_plt: false } = jump else { return None };
    let symbol = Some(program.symbol(id)).filter(|symbol| program.checks_branch_targets() && !symbol.is_ifunc())?;
    let (Place::Atom(atom), offset) = (symbol.place, symbol.value.wrapping_add_signed(addend)) else { return None };
    let first = u32::from_le_bytes(*program.atom(atom).bytes.get(offset as usize..)?.first_chunk()?);
    let is_code = program.atom(atom).is(elf::SHF_EXECINSTR) && !program.atom(atom).is_frames;
    (is_code && image.sections.has(atom) && !(code.is_landing)(first))
        .then(|| branch(image, code, atom, offset, Thunk::Landing(atom, offset)))
}

/// The instructions that an erratum threatens, by their offsets.
fn veneers(image: &Image<'_, '_>, id: AtomId, mapping: &OnceLock<Mapping>) -> Vec<(u64, Thunk)> {
    let (options, atom) = (&image.program.plan.elf, image.program.atom(id));
    let bytes = |is_asked: bool| if is_asked && !atom.is(elf::SHF_MERGE) { atom.bytes } else { &[] };
    let is_code = |&(start, last): &Hazard| {
        let mapping = mapping.get_or_init(|| read_mapping(image.program.object(id)));
        let before = &mapping[..mapping.partition_point(|&(atom, at, _)| (atom, at) <= (id, last))];
        before.last().is_none_or(|&(atom, from, is_code)| atom != id || (is_code && from <= start))
    };
    let errata = [
        (843_419, erratum_843419(bytes(options.fix_erratum_843419), image.atom_address(id))),
        (835_769, erratum_835769(bytes(options.fix_erratum_835769))),
    ];
    let mut found = Vec::new();
    for (erratum, hazards) in errata {
        found.extend(hazards.into_iter().filter(is_code).map(|(_, offset)| (offset, erratum, None)));
    }
    if found.is_empty() {
        return Vec::new();
    }
    found.sort_unstable();
    for (relocation, index) in atom.relocations.iter().zip(0..) {
        if let Ok(at) = found.binary_search_by_key(&relocation.r_offset.get(LE), |it| it.0)
            && relocation.r_type(LE, false) != elf::R_AARCH64_NONE
        {
            found[at].2 = Some(index);
        }
    }
    let veneer = |(offset, erratum, relocation)| (offset, Thunk::Veneer { atom: id, offset, relocation, erratum });
    found.into_iter().map(veneer).collect()
}

fn read_mapping(object: &Object<'_>) -> Mapping {
    let mark = |index: usize| {
        let ([b'$', kind @ (b'x' | b'd')] | [b'$', kind @ (b'x' | b'd'), b'.', ..]) = object.symbol_name(index) else {
            return None;
        };
        let symbol = object.own_symbol(index);
        if let Place::Atom(atom) = symbol.place { Some((atom, symbol.value, *kind == b'x')) } else { None }
    };
    let mut mapping: Vec<_> = (0..object.first_global).filter_map(mark).collect();
    mapping.sort_unstable();
    mapping
}
