//! The code that a link adds among its inputs' code: thunks for far branches, and stand-ins for instructions that
//! some processor would run wrongly where they lie.

use std::sync::OnceLock;

use object::elf;

use super::frames::Frames;
use super::got::Table;
use super::image::Image;
use super::layout::Layout;
use super::made::Tables;
use super::read::LE;
use super::read::object::Object;
use super::relocations::Operand;
use super::relocations::apply::{self, Window};
use super::relocations::decide::{Decision, Rules, Value};
use super::sections::{SectionId, Sections};
use super::symbol::Place;
use crate::lowering::arch::aarch64::{erratum_835769, erratum_843419};
use crate::lowering::arch::{Detours, Hazard};
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::output::Chunk;
use crate::lowering::link::pack::{Member, Run};
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::thunks::{Branch, settle};
use crate::model::error::{Error, Problem, Result};
use crate::model::names::text;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Detour {
    /// Jumps to a symbol, or to its stub.
    Jump { id: SymbolId, addend: i64, is_to_stub: bool },
    /// Lets a jump land, and branches to an atom's code that would not.
    Landing(AtomId, u64),
    /// Runs an atom's instruction, and branches to the next.
    StandIn { atom: AtomId, offset: u64, relocation: Option<u32>, erratum: u32 },
}

/// An object's mapping symbols, which say where data lies among the code: the atom and offset of each, and whether
/// code follows. In order.
type Mapping = Vec<(AtomId, u64, bool)>;

/// Lays the image out, with every detour that it needs.
pub fn lay_out<'a>(
    rules: Rules<'_, 'a>,
    sections: &mut Sections<'a>,
    frames: &Frames,
    tables: &Tables<'a>,
) -> Result<Layout> {
    let program = rules.program;
    let mut layout = Layout::new(program, sections)?;
    let Some(code) = program.machine.detours.filter(|_| !program.shape.relocatable) else { return Ok(layout) };
    let mappings = vec![OnceLock::new(); program.objects.len()];
    settle(|| {
        let mut needed = needed(&Image::new(rules, sections, frames, tables, &layout), code, &mappings)?;
        needed.sort_by_key(|(id, branch)| (*id, branch.offset));
        sections.list.iter_mut().for_each(|section| section.stand_ins.clear());
        let mut has_grown = false;
        for needed in needed.chunk_by(|a, b| a.0 == b.0) {
            let (id, branches): (_, Vec<_>) = (needed[0].0, needed.iter().map(|&(_, branch)| branch).collect());
            has_grown |= sections.serve(id, &branches, code.size)?;
            let stand_ins = branches.into_iter().filter(|branch| matches!(branch.target, Detour::StandIn { .. }));
            sections.list[id.index()].stand_ins.extend(stand_ins);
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
) -> Result<Vec<(SectionId, Branch<Detour>)>> {
    let (program, layout) = (image.program, image.layout);
    let loaded = &layout.order[..layout.loaded];
    let start = loaded.iter().map(|&id| layout[id].address).min().unwrap_or(0);
    // Code at a fixed address may branch to any other.
    let may_be_far = !program.shape.movable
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
            let stand_ins = stand_ins(image, atom, &mappings[atom.object.index()]);
            found.extend(stand_ins.into_iter().map(|(offset, stand_in)| branch(image, code, atom, offset, stand_in)));
        }
        Ok(found)
    })?;
    Ok(found.concat())
}

fn branch(image: &Image<'_, '_>, code: &Detours, atom: AtomId, at: u64, target: Detour) -> (SectionId, Branch<Detour>) {
    let placement = image.sections.placement(atom);
    (placement.section, Branch { offset: placement.offset.saturating_add(at), field: code.reach, target })
}

fn address(image: &Image<'_, '_>, (id, branch): &(SectionId, Branch<Detour>)) -> Option<u64> {
    Some(image.layout[*id].address + image.sections[*id].detours.find(branch)?)
}

/// The jump that a branch needs, if it is of the kind that may take one.
fn far_jump(image: &Image<'_, '_>, atom: AtomId, offset: u64, decision: &Decision) -> Option<Detour> {
    let Decision { id, addend, row, value, .. } = *decision;
    let is_inside = offset < image.program.atom(atom).size;
    (row.operand == Operand::Call && is_inside && row.field == *image.program.machine.detours?.reach).then_some(())?;
    let distance = apply::operand(image, decision)?.wrapping_sub(image.atom_address(atom) + offset);
    (!row.field.reaches(distance)).then_some(Detour::Jump {
        id,
        addend,
        is_to_stub: value == Value::Entry(Table::Stub),
    })
}

/// The address of the thunk that a relocation goes through, if it goes through one.
#[cold]
pub fn thunk(image: &Image<'_, '_>, atom: AtomId, offset: u64, decision: &Decision) -> Option<u64> {
    let jump = far_jump(image, atom, offset, decision)?;
    address(image, &branch(image, image.program.machine.detours?, atom, offset, jump))
}

/// A function that is only ever called directly has no landing of its own.
fn landing(image: &Image<'_, '_>, code: &Detours, jump: Detour) -> Option<(SectionId, Branch<Detour>)> {
    let program = image.program;
    let Detour::Jump { id, addend, is_to_stub: false } = jump else { return None };
    let symbol = Some(program.symbol(id)).filter(|symbol| program.checks_branch_targets() && !symbol.is_indirect())?;
    let (Place::Atom(atom), offset) = (symbol.place, symbol.value.wrapping_add_signed(addend)) else { return None };
    let first = u32::from_le_bytes(*program.atom(atom).bytes.get(offset as usize..)?.first_chunk()?);
    let is_code = program.atom(atom).is(elf::SHF_EXECINSTR) && !program.atom(atom).is_frames;
    (is_code && image.sections.has(atom) && !(code.is_landing)(first))
        .then(|| branch(image, code, atom, offset, Detour::Landing(atom, offset)))
}

/// The instructions that an erratum threatens, by their offsets.
fn stand_ins(image: &Image<'_, '_>, id: AtomId, mapping: &OnceLock<Mapping>) -> Vec<(u64, Detour)> {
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
    let stand_in = |(offset, erratum, relocation)| (offset, Detour::StandIn { atom: id, offset, relocation, erratum });
    found.into_iter().map(stand_in).collect()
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

/// Puts a branch in the place of each instruction that has a stand-in. `bytes` are those of the run.
pub fn divert(image: &Image<'_, '_>, id: SectionId, run: Run<'_>, bytes: &mut [u8]) -> Result<()> {
    let (section, start) = (&image.sections[id], image.layout[id].address);
    let first = section.stand_ins.partition_point(|branch| branch.offset < run.start);
    for branch in section.stand_ins[first..].iter().take_while(|branch| branch.offset < run.end) {
        let mut diverted = || {
            let (mut new, target) = (Vec::new(), address(image, &(id, *branch))?);
            (image.program.machine.detours?.branch)(&mut new, start + branch.offset, target)?;
            bytes.get_mut((branch.offset - run.start) as usize..)?.get_mut(..new.len())?.copy_from_slice(&new);
            Some(())
        };
        diverted().ok_or_else(|| out_of_reach(image, id, start + branch.offset))?;
    }
    Ok(())
}

/// The islands of a section that starts at `offset` in the file.
pub fn chunks<'i>(image: &'i Image<'_, '_>, id: SectionId, offset: u64) -> impl Iterator<Item = Chunk<'i>> {
    let (detours, machine) = (&image.sections[id].detours, image.program.machine);
    detours.islands().iter().zip(machine.detours.into_iter().cycle()).map(move |(island, code)| {
        Chunk::new(offset + island.start, detours.end(island) - island.start, move |out| {
            out.resize(out.len() + (island.offset - island.start) as usize, machine.trap);
            island.targets.iter().zip(0..).try_for_each(|(&detour, index)| {
                let (at, end) =
                    (image.layout[id].address + island.offset + index * code.size, out.len() + code.size as usize);
                write(image, code, detour, at, out)?.ok_or_else(|| out_of_reach(image, id, at))?;
                out.resize(end, machine.trap);
                Ok(())
            })
        })
    })
}

fn write(image: &Image<'_, '_>, code: &Detours, detour: Detour, at: u64, out: &mut Vec<u8>) -> Result<Option<()>> {
    let program = image.program;
    Ok(match detour {
        Detour::Jump { id, addend, is_to_stub } => {
            let target = match landing(image, code, detour) {
                Some(landing) => address(image, &landing),
                None if is_to_stub => Some(image.entry(id, Table::Stub).wrapping_add_signed(addend)),
                None => Some(image.address(id, &program.symbol(id), addend)),
            };
            let anywhere = |out: &mut _, target| (!program.shape.movable).then(|| (code.jump_anywhere)(out, target));
            target.and_then(|target| (code.jump)(out, at, target).or_else(|| anywhere(out, target)))
        }
        Detour::Landing(atom, offset) => {
            out.extend(code.landing.to_le_bytes());
            (code.branch)(out, at + 4, image.atom_address(atom) + offset)
        }
        Detour::StandIn { atom: id, offset, relocation, .. } => {
            let (atom, start) = (program.atom(id), out.len());
            out.extend_from_slice(&atom.bytes[offset as usize..][..4]);
            if let Some(index) = relocation {
                let relocation = &atom.relocations[index as usize..][..1];
                apply::loaded(image, id, relocation, Window { bytes: &mut out[start..], start: offset, address: at })?;
            }
            (code.branch)(out, at + 4, image.atom_address(id) + offset + 4)
        }
    })
}

fn out_of_reach(image: &Image<'_, '_>, id: SectionId, address: u64) -> Error {
    Error::placement(Problem::new(
        format!("the linker's branch at {address:#x} in {} cannot reach its target", text(image.sections[id].name)),
        "place the sections closer, or split the input with -ffunction-sections",
    ))
}
