//! RISC-V's linker relaxation, which takes bytes out of code.
//!
//! A RISC-V instruction holds at most 20 bits of an address, so a compiler that does not know how far away a target is
//! has to write two or three. It marks such a sequence with `R_RISCV_RELAX`, and the linker, which does know, may put a
//! shorter one. (The RISC-V ELF psABI, "Linker Relaxation".) These are done here:
//!
//! ```text
//! from                           bytes  to             bytes  if
//! auipc, jalr                    8      jal            4      the target is within 1 MiB
//! auipc, jalr (a tail call)      8      c.j            2      within 2 KiB, and the object may use compressed code
//! auipc, jalr (a call, on RV32)  8      c.jal          2      likewise
//! lui, add tp, load or store     12     load or store  4      the thread-local is within 2 KiB of the thread pointer
//! lui or auipc, load or store    8      load or store  4      with `--relax-gp`, the variable is within 2 KiB of `gp`
//! ```
//!
//! Other processors' relaxations keep the length. This one moves everything after it, so the assembler can work out no
//! distance in code. Even a local branch has a relocation, and a length in `.eh_frame` or a line table is a pair of
//! them that adds one label and subtracts another. Nor can it align: it writes the most nops that could be needed,
//! under an `R_RISCV_ALIGN`, and the linker has to take out the excess even when it relaxes nothing else.
//!
//! Each cut brings other targets closer, so one could repeat until nothing changes. Here there is one pass. The
//! image is laid out once on trial, at its full length, and each relocation is asked for an edit. Distances then only
//! shrink, but for padding, which can take back at most one alignment; that much is allowed for. An input section that
//! is edited gets new bytes and relocations, and its symbols move, so that no later phase needs to know.

use object::elf;
use object::endian::{I64, U64};
use rayon::prelude::*;

use super::image::Image;
use super::placement::Zone;
use super::riscv_global_pointer::GlobalPointer;
use crate::files::Store;
use crate::lowering::arch::riscv::{GP, JAL, NOP, RA, SHORT_JAL, SHORT_JUMP, SHORT_NOP, TP, destination, with_base};
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::symbol::{Place, Symbol};
use crate::lowering::elf::read::{LE, Rela, keep};
use crate::lowering::elf::relocations::decide::{Decision, Value};
use crate::lowering::elf::relocations::label;
use crate::lowering::elf::relocations::needs::Table;
use crate::lowering::elf::relocations::refusal::Refusal;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::pack::Align;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::placement::SectionId;
use crate::model::error::Result;
use crate::model::field::{Around, Misfit, riscv as fields};
use crate::model::limits::MAX_ALIGNMENT;

/// A relocation in the trial image.
struct Spot<'s, 'i, 'a> {
    image: &'s Image<'i, 'a>,
    object: &'s Object<'a>,
    atom: AtomId,
    relocation: &'a Rela,
    next: Option<&'a Rela>,
    code: Around<'a>,
    /// The relocation's offset in its input section, once the earlier edits are applied.
    new_offset: u64,
    /// The strictest alignment of any code.
    code_align: Align,
    global_pointer: Option<GlobalPointer>,
}

/// New bytes, and a new relocation type, for the `old_size` bytes at a relocation's offset.
struct Edit {
    old_size: u64,
    bytes: Vec<u8>,
    kind: elf::RelocationType,
    /// The alignment that the edit requires of its input section.
    align: Align,
    /// The relocation's new symbol and addend, if those change.
    referent: Option<(u32, i64)>,
}

impl Edit {
    fn new(old_size: u64, bytes: &[u8], kind: elf::RelocationType) -> Self {
        Self { old_size, bytes: bytes.into(), kind, align: Align::BYTE, referent: None }
    }
}

/// An atom after its edits.
pub struct Shrunk {
    atom: AtomId,
    bytes: Vec<u8>,
    relocations: Vec<Rela>,
    align: Align,
    /// For each deleted run of bytes, in order: the old and the new offset of the byte after it.
    cuts: Vec<(u64, u64)>,
}

impl Spot<'_, '_, '_> {
    fn decision(&self) -> Option<Decision> {
        self.image.rules.decide_one(self.atom, self.relocation).ok()
    }

    /// Whether the thread pointer and 12 bits reach the thread-local.
    fn is_near_thread_pointer(&self) -> bool {
        let tpoff = self.decision().map(|it| self.image.tpoff(&it.symbol).wrapping_add_signed(it.addend));
        tpoff.is_some_and(|offset| fields::LOW12.within_signed(12).reaches(offset))
    }

    /// An upper bound on the final distance to the target. Code only shrinks, but padding may grow by one alignment.
    /// `None` if the target does not move with this code, so that there is no bound.
    fn furthest_distance(&self) -> Option<u64> {
        let (image, decision) = (self.image, self.decision()?);
        let section_of = |atom| image.sections.has(atom).then(|| image.sections.placement(atom).section);
        let (from, to) = match (decision.value, decision.symbol.place) {
            (Value::Entry(Table::Plt), _) => (section_of(self.atom)?, Synthetic::Plt.id()),
            _ if decision.symbol.is_ifunc() => (section_of(self.atom)?, Synthetic::Plt.id()),
            (Value::Address, Place::Atom(atom)) => (section_of(self.atom)?, section_of(atom)?),
            _ => return None,
        };
        let is_code = |id: SectionId| {
            Zone::of(image.program, id, &image.sections[id]) == Zone::Code && !image.sections[id].is(elf::SHF_WRITE)
        };
        if from != to && !(image.program.has_usual_layout() && is_code(from) && is_code(to)) {
            return None;
        }
        let place = image.atom_address(self.atom).wrapping_add(self.relocation.r_offset.get(LE));
        let distance = image.operand(&decision)?.wrapping_sub(place) as i64;
        let slack = (if from == to { image.sections[from].align } else { self.code_align }).bytes() as i64;
        Some(distance.saturating_add(if distance < 0 { -slack } else { slack }) as u64)
    }
}

/// The input sections that shrink, by object.
pub fn plan(image: &Image<'_, '_>) -> Result<Vec<Vec<Shrunk>>> {
    let code = image.sections.list.iter().filter(|section| section.is(elf::SHF_EXECINSTR));
    let code_align = code.map(|section| section.align).max().unwrap_or_default();
    let global_pointer = GlobalPointer::of(image);
    try_map(&image.program.objects, |object| {
        let code = object.atoms().filter(|(id, atom)| {
            atom.flags().contains(elf::SHF_ALLOC | elf::SHF_EXECINSTR) && !atom.is_frames && image.sections.has(*id)
        });
        code.filter_map(|(id, _)| shrink(image, id, code_align, global_pointer).transpose()).collect()
    })
}

fn shrink(
    image: &Image<'_, '_>,
    id: AtomId,
    code_align: Align,
    global_pointer: Option<GlobalPointer>,
) -> Result<Option<Shrunk>> {
    let (object, atom) = (image.program.object(id), image.program.atom(id));
    let mut shrunk =
        Shrunk { atom: id, bytes: Vec::new(), relocations: Vec::new(), align: atom.align, cuts: Vec::new() };
    // How much of the old bytes has been copied or replaced.
    let mut done = 0;
    for (index, relocation) in atom.relocations.iter().enumerate() {
        let refused = |refusal: Refusal| refusal.explain(image.program, id, relocation);
        let (offset, mut kind) = (relocation.r_offset.get(LE), relocation.r_type(LE, false));
        let mut referent = (relocation.r_sym(LE, false), relocation.r_addend.get(LE));
        let code = Around::new(atom.bytes, offset).ok_or_else(|| refused(Misfit::Outside.into()))?;
        if let Some(kept) = code.before.get(done..) {
            let (next, new_offset) = (atom.relocations.get(index + 1), (shrunk.bytes.len() + kept.len()) as u64);
            let spot = Spot { image, object, atom: id, relocation, next, code, new_offset, code_align, global_pointer };
            if let Some(edit) = shorten(&spot).map_err(refused)?.filter(|it| it.old_size <= code.after.len() as u64) {
                shrunk.bytes.extend_from_slice(kept);
                shrunk.bytes.extend_from_slice(&edit.bytes);
                (done, kind, shrunk.align) =
                    ((offset + edit.old_size) as usize, edit.kind, shrunk.align.max(edit.align));
                referent = edit.referent.unwrap_or(referent);
                if edit.old_size != edit.bytes.len() as u64 {
                    shrunk.cuts.push((done as u64, shrunk.bytes.len() as u64));
                }
            }
        }
        let (r_info, r_addend) = (Rela::r_info(LE, false, referent.0, kind), I64::new(LE, referent.1));
        shrunk.relocations.push(Rela { r_offset: U64::new(LE, shrunk.moved(offset)), r_info, r_addend });
    }
    Ok((done != 0).then(|| {
        shrunk.bytes.extend_from_slice(&atom.bytes[done..]);
        shrunk
    }))
}

impl Shrunk {
    /// The new offset of a byte. A deleted byte maps to the next byte that is kept.
    fn moved(&self, offset: u64) -> u64 {
        let count = self.cuts.partition_point(|&(end, _)| end <= offset);
        let moved = count.checked_sub(1).map_or(offset, |last| offset - self.cuts[last].0 + self.cuts[last].1);
        self.cuts.get(count).map_or(moved, |&(_, next)| moved.min(next))
    }

    fn moved_span(&self, start: u64, size: u64) -> (u64, u64) {
        (self.moved(start), self.moved(start.saturating_add(size)) - self.moved(start))
    }
}

fn find(all: &[Vec<Shrunk>], place: Place) -> Option<&Shrunk> {
    let Place::Atom(atom) = place else { return None };
    let list = &all[atom.object.index()];
    list.binary_search_by_key(&atom, |shrunk| shrunk.atom).ok().map(|at| &list[at])
}

/// Moves the symbols, and gives the objects their new code.
pub fn apply<'a>(store: &'a Store, all: &[Vec<Shrunk>], globals: &mut [Symbol], objects: &mut [Object<'a>]) {
    globals.par_iter_mut().with_min_len(1 << 12).for_each(|symbol| {
        if let Some(shrunk) = find(all, symbol.place) {
            (symbol.value, symbol.size) = shrunk.moved_span(symbol.value, symbol.size);
        }
    });
    let edited = objects.par_iter_mut().filter(|object| !all[object.id.index()].is_empty());
    edited.for_each(|object| edit_object(store, all, object));
}

fn edit_object<'a>(store: &'a Store, all: &[Vec<Shrunk>], object: &mut Object<'a>) {
    for shrunk in &all[object.id.index()] {
        let atom = &mut object.contents.atoms[shrunk.atom.index as usize];
        (atom.bytes, atom.size) = (store.keep(shrunk.bytes.clone()), shrunk.bytes.len() as u64);
        (atom.relocations, atom.align) = (keep(store, &shrunk.relocations), shrunk.align);
        if object.marks(&object.contents.atoms[shrunk.atom.index as usize]) {
            object.contents.trimmed.extend(shrunk.cuts.iter().map(|&(_, at)| (shrunk.atom, at)));
        }
    }
    let mut syms = object.syms.to_vec();
    // By symbol index: for the section symbol of a section that shrank, that section.
    let mut sections = vec![None; syms.len()];
    for (index, sym) in syms.iter_mut().enumerate() {
        let symbol = object.own_symbol(index);
        if let Some(shrunk) = find(all, symbol.place) {
            let (value, size) = shrunk.moved_span(symbol.value, symbol.size);
            (sym.st_value, sym.st_size) = (U64::new(LE, value), U64::new(LE, size));
            sections[index] = (symbol.kind() == elf::STT_SECTION).then_some(shrunk);
        }
    }
    object.syms = keep(store, &syms);

    // A relocation against a section symbol holds the offset in its addend, so the addend has to move.
    let moved = |old: &Rela| {
        let shrunk = (*sections.get(old.r_sym(LE, false) as usize)?)?;
        let addend = shrunk.moved(old.r_addend.get(LE).try_into().ok()?);
        Some(Rela { r_addend: I64::new(LE, addend as i64), ..*old }).filter(|new| new.r_addend != old.r_addend)
    };
    let contents = &mut object.contents;
    let spans = contents.cies.iter_mut().chain(contents.fdes.iter_mut().map(|fde| &mut fde.span));
    for list in contents.atoms.iter_mut().map(|it| &mut it.relocations).chain(spans.map(|it| &mut it.relocations)) {
        if list.iter().any(|old| moved(old).is_some()) {
            *list = keep(store, &list.iter().map(|old| moved(old).unwrap_or(*old)).collect::<Vec<_>>());
        }
    }
}

fn shorten(spot: &Spot<'_, '_, '_>) -> Result<Option<Edit>, Refusal> {
    let kind = spot.relocation.r_type(LE, false);
    if kind == elf::R_RISCV_ALIGN {
        return align(spot).map(Some);
    }
    Ok(match kind {
        elf::R_RISCV_PCREL_LO12_I => paired_low_part(spot, elf::R_RISCV_GPREL_I),
        elf::R_RISCV_PCREL_LO12_S => paired_low_part(spot, elf::R_RISCV_GPREL_S),
        _ if !may_relax(spot, spot.atom, spot.relocation, spot.next) => None,
        elf::R_RISCV_HI20 | elf::R_RISCV_PCREL_HI20 if is_needless(spot, spot.atom, spot.relocation) => {
            Some(Edit::new(4, &[], elf::R_RISCV_NONE))
        }
        elf::R_RISCV_LO12_I => low_part(spot, elf::R_RISCV_GPREL_I),
        elf::R_RISCV_LO12_S => low_part(spot, elf::R_RISCV_GPREL_S),
        elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT => call(spot),
        elf::R_RISCV_TPREL_HI20 | elf::R_RISCV_TPREL_ADD if spot.is_near_thread_pointer() => {
            Some(Edit::new(4, &[], elf::R_RISCV_NONE))
        }
        elf::R_RISCV_TPREL_LO12_I | elf::R_RISCV_TPREL_LO12_S if spot.is_near_thread_pointer() => {
            spot.code.word(0).map(|old| Edit::new(4, &with_base(old, TP).to_le_bytes(), kind))
        }
        _ => None,
    })
}

/// Whether `next` is the `R_RISCV_RELAX` that lets a relocation of this object be relaxed.
fn may_relax(spot: &Spot<'_, '_, '_>, atom: AtomId, relocation: &Rela, next: Option<&Rela>) -> bool {
    let is_permit = |next: &Rela| next.r_type(LE, false) == elf::R_RISCV_RELAX && next.r_offset == relocation.r_offset;
    spot.object.relaxes(spot.image.program.atom(atom)) && next.is_some_and(is_permit)
}

/// Whether the global pointer can take the place of a `lui` or an `auipc`.
fn is_needless(spot: &Spot<'_, '_, '_>, atom: AtomId, high: &Rela) -> bool {
    let image = spot.image;
    spot.global_pointer.is_some_and(|gp| image.rules.decide_one(atom, high).is_ok_and(|it| gp.reaches_all(image, &it)))
}

fn from_global_pointer(spot: &Spot<'_, '_, '_>, kind: elf::RelocationType) -> Option<Edit> {
    Some(Edit::new(4, &with_base(spot.code.word(0)?, GP).to_le_bytes(), kind))
}

fn low_part(spot: &Spot<'_, '_, '_>, kind: elf::RelocationType) -> Option<Edit> {
    if spot.global_pointer?.reaches(spot.image, &spot.decision()?) { from_global_pointer(spot, kind) } else { None }
}

/// A low part that names an `auipc` is rewritten exactly when that is deleted, and takes over its symbol.
fn paired_low_part(spot: &Spot<'_, '_, '_>, kind: elf::RelocationType) -> Option<Edit> {
    spot.global_pointer?;
    let symbol = spot.object.own_symbol(spot.relocation.r_sym(LE, false) as usize);
    let (Place::Atom(home), (at, addend)) = (symbol.place, label(&symbol, spot.relocation.r_addend.get(LE))) else {
        return None;
    };
    let all = spot.image.program.atom(home).relocations;
    let there = &all[all.partition_point(|it| it.r_offset.get(LE) < at)..];
    let mut kinds = there.iter().take_while(|it| it.r_offset.get(LE) == at).map(|it| it.r_type(LE, false));
    let index = kinds.position(|kind| kind == elf::R_RISCV_PCREL_HI20)?;
    let high = &there[index];
    if !may_relax(spot, home, high, there.get(index + 1)) || !is_needless(spot, home, high) {
        return None;
    }
    let referent = Some((high.r_sym(LE, false), high.r_addend.get(LE).wrapping_add(addend)));
    Some(Edit { referent, ..from_global_pointer(spot, kind)? })
}

fn call(spot: &Spot<'_, '_, '_>) -> Option<Edit> {
    let (link, distance) = (destination(spot.code.word(1)?), spot.furthest_distance()?);
    let short = match link {
        _ if spot.object.flags.0 & elf::EF_RISCV_RVC.0 == 0 || !fields::SHORT_JUMP.reaches(distance) => None,
        0 => Some(SHORT_JUMP),
        RA if spot.image.program.machine.word == 4 => Some(SHORT_JAL),
        _ => None,
    };
    let edit = |bytes: &[u8], kind| Edit::new(8, bytes, kind);
    match short {
        Some(jump) => Some(edit(&jump.to_le_bytes(), elf::R_RISCV_RVC_JUMP)),
        None => fields::JUMP.reaches(distance).then(|| edit(&(JAL | link << 7).to_le_bytes(), elf::R_RISCV_JAL)),
    }
}

/// Trims the nops under an `R_RISCV_ALIGN`. The assembler wrote the most that could be needed: `r_addend` bytes.
fn align(spot: &Spot<'_, '_, '_>) -> Result<Edit, Refusal> {
    let room = spot.relocation.r_addend.get(LE) as u64;
    if room > spot.code.after.len() as u64 || room >= MAX_ALIGNMENT {
        return Err(Misfit::Outside.into());
    }
    let align = Align::of((room + 1).next_power_of_two());
    let needed = (align.up(spot.new_offset) - spot.new_offset) as usize;
    if needed as u64 > room {
        return Err(Refusal::NoRoomToAlign);
    }
    let mut nops = NOP.to_le_bytes().repeat(needed / 4);
    nops.splice(..0, [0].into_iter().take(needed % 2).chain(SHORT_NOP.into_iter().take(needed & 2)));
    Ok(Edit { align, ..Edit::new(room, &nops, elf::R_RISCV_NONE) })
}
