//! ELF's output sections: which input sections each holds, and what its header says of them.

use std::mem::take;

use object::elf::{self, SectionFlags, SectionType};

use super::thunks::Thunk;
use super::{link_order, placement};
use crate::lowering::elf::read::sections::{InputSection, is_debug};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::synthetic::eh_frame::Frames;
use crate::lowering::elf::synthetic::sections::{Description, Synthetic};
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::merge::Unit;
use crate::lowering::link::pack::{Member, within_limit};
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::placement::SectionId;
use crate::lowering::link::sections::{Group, OutputSection, OutputSections, gather};
use crate::lowering::link::thunks::Branch;
use crate::model::error::Result;
use crate::model::names::text;

const MERGE_FLAGS: SectionFlags = SectionFlags(elf::SHF_MERGE.0 | elf::SHF_STRINGS.0);

pub type Section<'a> = OutputSection<'a, Header, Thunk>;
/// Indexed by `SectionId`, with the synthetic sections first. `Layout::order` gives the order in the file.
pub type Sections<'a> = OutputSections<'a, Header, Thunk>;

#[derive(Clone)]
pub struct Header {
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub entry_size: u64,
    /// The contents of a synthetic section, if they depend on no address.
    pub bytes: Vec<u8>,
    /// The instructions that are replaced by a branch to an erratum veneer, in order.
    pub veneers: Vec<Branch<Thunk>>,
}

/// Input sections with equal keys share an output section.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key<'a> {
    name: &'a [u8],
    flags: u64,
    entry_size: u32,
    alone: Option<AtomId>,
}

impl Section<'_> {
    /// Whether it is debug information that is not loaded.
    pub fn is_debug(&self) -> bool {
        is_debug(self.name) && !self.is(elf::SHF_ALLOC)
    }
}

impl Header {
    fn new(kind: SectionType, flags: SectionFlags, entry_size: u64) -> Self {
        Self { kind, flags, entry_size, bytes: Vec::new(), veneers: Vec::new() }
    }

    pub fn is(&self, flags: SectionFlags) -> bool {
        self.flags.intersects(flags)
    }

    /// Whether the file holds none of its bytes.
    pub fn is_zeroed(&self) -> bool {
        self.kind == elf::SHT_NOBITS
    }

    /// Adds a member's header. Flags are ORed, but the merge flags and entry size survive only if all members agree.
    #[inline]
    fn join(&mut self, other: &Self) {
        if self.is_zeroed() {
            self.kind = other.kind;
        }
        let agrees = self.entry_size == other.entry_size && self.flags & MERGE_FLAGS == other.flags & MERGE_FLAGS;
        self.flags |= other.flags;
        if !agrees {
            (self.flags, self.entry_size) = (self.flags.without(MERGE_FLAGS), 0);
        }
    }
}

impl<'a> Sections<'a> {
    pub fn gather(program: &Program<'a>, live: &Live) -> Result<Self> {
        let groups = gather(
            &program.objects,
            |object| {
                let kept = object.atoms().filter(|(id, atom)| live.has(*id) && !atom.is_frames);
                kept.map(|(id, atom)| choose(program, id, atom))
            },
            Header::join,
        );
        let has_skews = program.objects.iter().any(|object| !object.contents.skews.is_empty());
        let list = try_map(groups, |Group { key, header, members }| {
            let mut section = Section::new(key.name, header, members);
            section.merge(|id| (unit(program, program.atom(id)), program.atom(id).bytes))?;
            if has_skews {
                section.pack_with_skews(program)?
            } else {
                section.pack()?
            }
            Ok(section)
        })?;
        Ok(Self::new(empty_synthetic(program).chain(list), program.atom_counts()))
    }

    /// Places what has to wait until the code is in its final order: the frames, and `SHF_LINK_ORDER` sections.
    pub fn finish(&mut self, program: &Program<'a>, frames: &Frames) -> Result<()> {
        for (atom, offset) in frames.atoms(program) {
            self.placements.place(atom, Synthetic::EhFrame.id(), offset);
        }
        link_order::sort(program, self)
    }

    /// Sorts a section's members by `key`, within each priority. `SHF_MERGE` members keep their order.
    pub fn reorder<K: Ord>(
        &mut self,
        program: &Program<'_>,
        id: SectionId,
        key: impl Fn(&Self, AtomId) -> K,
    ) -> Result<()> {
        let mut members = take(&mut self[id].members);
        members.sort_by_cached_key(|it| (it.order, (it.order < Member::MERGEABLE).then(|| key(self, it.atom))));
        self[id].members = members;
        self[id].pack_with_skews(program)?;
        self.follow(id);
        Ok(())
    }

    /// After RISC-V's relaxation: packs the code at its new sizes, and resets the synthetic sections to be sized again.
    pub fn repack(&mut self, program: &Program<'a>) -> Result<()> {
        for id in (0..self.list.len()).map(SectionId::new) {
            let section = &mut self[id];
            if section.is(elf::SHF_EXECINSTR) && !section.members.is_empty() {
                for member in section.members.iter_mut().filter(|member| member.order < Member::MERGEABLE) {
                    let atom = program.atom(member.atom);
                    (member.size, member.align) = (atom.size, atom.align.max(member.align));
                }
                section.pack()?;
                self.follow(id);
            }
        }
        self.list.iter_mut().zip(empty_synthetic(program)).for_each(|(section, empty)| *section = empty);
        Ok(())
    }

    /// The most room that the loaded sections can take, with their padding.
    pub fn loaded_size(&self) -> u64 {
        let loaded = self.list.iter().filter(|section| section.is(elf::SHF_ALLOC));
        loaded.fold(0, |sum, section| sum.saturating_add(section.size + section.align.bytes()))
    }

    /// The section that RISC-V's global pointer points into.
    pub fn small_data(&self) -> Option<SectionId> {
        self.find(b".sdata").or(self.find(b".data"))
    }

    /// The first loaded section with this name, preferring one that holds something.
    pub fn find(&self, name: &[u8]) -> Option<SectionId> {
        let loaded = self.named(name).iter().copied().filter(|&id| self[id].is(elf::SHF_ALLOC));
        loaded.min_by_key(|&id| self[id].size == 0)
    }
}

/// The output section that an input section joins, and its place there.
#[inline]
fn choose<'a>(program: &Program<'a>, id: AtomId, atom: &InputSection<'a>) -> (Key<'a>, Header, [Member; 1]) {
    let (member, flags, entry_size) = (Member::new(id, atom.size, atom.align), atom.flags(), atom.entry_size);
    if program.shape.relocatable {
        let key = Key { name: atom.name, flags: flags.0, entry_size, alone: stays_alone(program, atom).then_some(id) };
        return (key, Header::new(atom.kind, flags, entry_size.into()), [member]);
    }
    let (name, kind, order) = placement::home(program, atom);
    let key = Key { name, flags: (flags & (elf::SHF_ALLOC | elf::SHF_TLS)).0, entry_size: 0, alone: None };
    let access = elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_EXECINSTR | elf::SHF_TLS | program.machine.large;
    let header = Header::new(kind, flags & (access | MERGE_FLAGS | elf::SHF_LINK_ORDER), entry_size.into());
    (key, header, [Member { order: if is_mergeable(atom) { Member::MERGEABLE } else { order }, ..member }])
}

/// Whether relocatable output keeps an input section apart from others of its name.
fn stays_alone(program: &Program<'_>, atom: &InputSection<'_>) -> bool {
    // A later link has to be able to drop each of these on its own.
    atom.is(elf::SHF_GROUP | elf::SHF_LINK_ORDER) || atom.kind == elf::SHT_GROUP
        // An SFrame table has one header, so two cannot lie end to end.
        || atom.name == b".sframe"
        // A later link has to align code again, after the code before it has shrunk.
        || (program.machine.shrinks_code && atom.is(elf::SHF_EXECINSTR))
}

/// Whether its equal strings or constants may share storage.
fn is_mergeable(atom: &InputSection<'_>) -> bool {
    let is_plain = atom.relocations.is_empty() && !atom.is(elf::SHF_WRITE) && atom.kind != elf::SHT_NOBITS;
    let divides = || atom.entry_size != 0 && u32::try_from(atom.size).is_ok_and(|size| size % atom.entry_size == 0);
    atom.is(elf::SHF_MERGE) && is_plain && divides()
}

fn unit(program: &Program<'_>, atom: &InputSection<'_>) -> Unit {
    match atom.is(elf::SHF_STRINGS) {
        true if program.plan.size.share_tails && atom.is(elf::SHF_ALLOC) => Unit::Tails(atom.entry_size),
        true => Unit::Strings(atom.entry_size),
        false => Unit::Constants(atom.entry_size),
    }
}

impl Section<'_> {
    /// Packs the members, padding before each member that has a `Skew` until the skew's offset is aligned.
    pub fn pack_with_skews(&mut self, program: &Program<'_>) -> Result<()> {
        self.pack()?;
        self.size = 0;
        for member in &mut self.members {
            member.offset = member.align.up(self.size);
            if let Some(skew) = program.object(member.atom).contents.skews.get(&member.atom.index) {
                member.offset = skew.align.up(member.offset + skew.offset) - skew.offset;
                self.align = self.align.max(skew.align);
            }
            self.size = member.end();
        }
        within_limit(&text(self.name), self.size)
    }
}

/// Every synthetic section, with no contents yet.
fn empty_synthetic<'a>(program: &Program<'_>) -> impl Iterator<Item = Section<'a>> {
    Synthetic::describe(program.machine).map(|Description { name, kind, flags, align, entry_size }| {
        let mut section = Section::new(name.as_bytes(), Header::new(kind, flags, entry_size), Vec::new());
        section.align = align;
        section
    })
}
