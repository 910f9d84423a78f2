//! The code that a link adds among AArch64 code: range thunks, landing pads and erratum veneers.
//!
//! All three lie in the islands of `link/thunks.rs`, which says how they are placed. This file finds where they are
//! needed, and `write/thunks.rs` writes them.
//!
//! A *range thunk* takes a `b` or `bl` further than 128 MiB, by an indirect jump through x16. Where branch targets are
//! checked (BTI), an indirect jump has to arrive at a `bti` instruction, and a compiler leaves that out of a function
//! which is only ever called directly. The thunk then jumps to a *landing pad* near the function, which is a `bti c`
//! and a direct branch.
//!
//! An *erratum veneer* works round a fault of the Cortex-A53, which runs certain sequences of instructions wrongly.
//! Erratum 843419 strikes only where an `adrp` lies in the last eight bytes of a 4 KiB page, which no compiler can
//! know. The linker breaks the sequence up: it moves the last instruction to a veneer, and puts a branch in its place.
//! The veneer runs it, and branches back. Since each island moves the code after it, the search is repeated in every
//! round. Data among the code may look like such a sequence and must not be touched, so the mapping symbols, `$x` for
//! code and `$d` for data, have the last word.

use std::sync::OnceLock;

use object::elf;

use super::addresses::Layout;
use super::image::Image;
use super::sections::Sections;
use crate::lowering::arch::aarch64::{erratum_835769, erratum_843419};
use crate::lowering::arch::{Hazard, ThunkCode};
use crate::lowering::elf::machine::Operand;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::symbol::Place;
use crate::lowering::elf::relocations::decide::{Decision, Rules, Value};
use crate::lowering::elf::relocations::needs::Table;
use crate::lowering::elf::synthetic::eh_frame::Frames;
use crate::lowering::elf::synthetic::tables::Tables;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::thunks::{Branch, settle};
use crate::model::error::Result;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Thunk {
    /// Jumps to a symbol, or to its PLT entry.
    Jump { id: SymbolId, addend: i64, is_to_plt: bool },
    /// A landing pad for the code at this offset in an atom.
    Landing(AtomId, u64),
    /// An erratum veneer: runs an atom's instruction, with its relocation if it has one, and branches to the next.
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
        needed.sort_by_key(|branch| (branch.section, branch.offset));
        let has_grown = sections.serve(&needed, code.size)?;
        sections.list.iter_mut().for_each(|section| section.veneers.clear());
        for branch in needed.into_iter().filter(|branch| matches!(branch.target, Thunk::Veneer { .. })) {
            sections[branch.section].veneers.push(branch);
        }
        if has_grown {
            layout = Layout::new(program, sections)?;
        }
        Ok(has_grown)
    })?;
    Ok(layout)
}

/// The branches that need a thunk of any kind, in the current layout.
fn needed(image: &Image<'_, '_>, code: &ThunkCode, mappings: &[OnceLock<Mapping>]) -> Result<Vec<Branch<Thunk>>> {
    let (program, layout) = (image.program, image.layout);
    let loaded = &layout.order[..layout.loaded];
    let start = loaded.iter().map(|&id| layout[id].address).min().unwrap_or(0);
    // Without PIC, a branch may target any absolute address, however small the image is.
    let may_be_far = !program.shape.pic
        || loaded.iter().any(|&id| !code.reach.reaches(layout[id].address + layout[id].size - start));
    let with_code = loaded.iter().copied().filter(|&id| image.sections[id].is(elf::SHF_EXECINSTR));
    image.sections.find_branches(with_code, |atom| {
        let mut found = Vec::new();
        let relocations = if may_be_far { program.atom(atom).relocations } else { &[] };
        image.rules.each(atom, relocations, |relocation, decision| {
            if let Some(branch) = far_branch(image, atom, relocation.r_offset.get(LE), decision) {
                found.push(branch);
                found.extend(landing(image, code, branch.target));
            }
            Ok(())
        })?;
        found.extend(veneers(image, code, atom, &mappings[atom.object.index()]));
        Ok(found)
    })
}

/// The address of the thunk that a branch takes.
pub fn address(image: &Image<'_, '_>, branch: &Branch<Thunk>) -> Option<u64> {
    image.sections.thunk_for(branch).map(|offset| image.layout[branch.section].address + offset)
}

/// The relocation as a branch that needs a range thunk, if it falls short and is of the kind that may take one.
fn far_branch(image: &Image<'_, '_>, atom: AtomId, offset: u64, decision: &Decision) -> Option<Branch<Thunk>> {
    let Decision { id, addend, row, value, .. } = *decision;
    let reach = image.program.machine.thunks?.reach;
    if row.operand != Operand::Call || row.field != *reach || offset >= image.program.atom(atom).size {
        return None;
    }
    let distance = image.operand(decision)?.wrapping_sub(image.atom_address(atom) + offset);
    let jump = Thunk::Jump { id, addend, is_to_plt: value == Value::Entry(Table::Plt) };
    (!reach.reaches(distance)).then(|| image.sections.branch(atom, offset, reach, jump))
}

/// The address of the thunk that a relocation goes through, if it goes through one.
#[cold]
pub fn thunk(image: &Image<'_, '_>, atom: AtomId, offset: u64, decision: &Decision) -> Option<u64> {
    address(image, &far_branch(image, atom, offset, decision)?)
}

/// The landing pad that a range thunk needs, if any. It is stated as a branch from the target function, so that it is
/// placed within a direct branch's reach of that function.
pub fn landing(image: &Image<'_, '_>, code: &ThunkCode, jump: Thunk) -> Option<Branch<Thunk>> {
    let program = image.program;
    let Thunk::Jump { id, addend, is_to_plt: false } = jump else { return None };
    let symbol = Some(program.symbol(id)).filter(|symbol| program.checks_branch_targets() && !symbol.is_ifunc())?;
    let (Place::Atom(atom), offset) = (symbol.place, symbol.value.wrapping_add_signed(addend)) else { return None };
    let first = u32::from_le_bytes(*program.atom(atom).bytes.get(offset as usize..)?.first_chunk()?);
    let is_code = program.atom(atom).is(elf::SHF_EXECINSTR) && !program.atom(atom).is_frames;
    (is_code && image.sections.has(atom) && !(code.is_landing)(first))
        .then(|| image.sections.branch(atom, offset, code.reach, Thunk::Landing(atom, offset)))
}

/// A branch to a veneer, for each of an atom's instructions that an erratum threatens.
fn veneers(image: &Image<'_, '_>, code: &ThunkCode, id: AtomId, mapping: &OnceLock<Mapping>) -> Vec<Branch<Thunk>> {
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
    let veneer = |(offset, erratum, relocation)| {
        image.sections.branch(id, offset, code.reach, Thunk::Veneer { atom: id, offset, relocation, erratum })
    };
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
