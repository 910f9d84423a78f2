//! Gathers the atoms that stay into output sections, and gives each its offset there.

use std::collections::HashMap;
use std::mem::take;

use indexmap::IndexMap;
use object::elf::{self, SectionFlags, SectionType};
use rayon::prelude::*;

use super::thunks::Thunk;
use super::{link_order, placement};
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::sections::InputSection;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::synthetic::eh_frame::Frames;
use crate::lowering::elf::synthetic::sections::{Description, SectionId, Synthetic};
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::{AtomId, PerAtom};
use crate::lowering::link::merge::{Merged, Unit, merge};
use crate::lowering::link::pack::{Align, Member, pack, within_limit};
use crate::lowering::link::parallel::{concat, try_map};
use crate::lowering::link::thunks::{Branch, Thunks};
use crate::model::error::Result;
use crate::model::names::text;

const NONE: u32 = u32::MAX;
/// The order of a member that may be merged, until its pool is known.
const POOLED: u32 = placement::UNORDERED + 1;
const MERGE_FLAGS: SectionFlags = SectionFlags(elf::SHF_MERGE.0 | elf::SHF_STRINGS.0);

pub struct Section<'a> {
    pub name: &'a [u8],
    pub kind: SectionType,
    pub flags: SectionFlags,
    pub align: Align,
    pub entry_size: u64,
    pub size: u64,
    pub members: Vec<Member>,
    /// The contents of a synthetic one, if no address changes them.
    pub bytes: Vec<u8>,
    pub thunks: Thunks<Thunk>,
    /// Its instructions that are run elsewhere, in order.
    pub veneers: Vec<Branch<Thunk>>,
}

/// Where an atom went.
#[derive(Clone, Copy)]
pub struct Placement {
    /// In the section. For a merged atom, where its pool starts.
    pub offset: u64,
    pub section: SectionId,
    merged: u32,
}

pub struct Sections<'a> {
    pub list: Vec<Section<'a>>,
    placements: PerAtom<Placement>,
    merged: Vec<Merged<'a>>,
    /// The loaded ones.
    by_name: HashMap<&'a [u8], Vec<SectionId>, foldhash::fast::FixedState>,
}

/// Atoms with equal keys share a section.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct Key<'a> {
    name: &'a [u8],
    flags: u64,
    entry_size: u32,
    alone: Option<AtomId>,
}

type Gathered<'a> = IndexMap<Key<'a>, Section<'a>, foldhash::fast::FixedState>;

impl<'a> Section<'a> {
    pub fn new(name: &'a [u8], kind: SectionType, flags: SectionFlags) -> Self {
        let (align, entry_size, size, members, bytes, veneers) = Default::default();
        Self { name, kind, flags, align, entry_size, size, members, bytes, thunks: Thunks::new(0), veneers }
    }

    pub fn is(&self, flags: SectionFlags) -> bool {
        self.flags.intersects(flags)
    }

    /// Whether the file holds none of its bytes.
    pub fn is_zeroed(&self) -> bool {
        self.kind == elf::SHT_NOBITS
    }

    fn pack(&mut self, program: &Program<'_>, may_have_skews: bool) -> Result<()> {
        (self.size, self.align) = pack(&text(self.name), &mut self.members)?;
        if !may_have_skews {
            return Ok(());
        }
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

    /// Access is the most that any member asks for; a claim about the contents holds only if all make it.
    fn admit(&mut self, kind: SectionType, flags: SectionFlags, entry_size: u64) {
        if self.is_zeroed() {
            self.kind = kind;
        }
        let agrees = self.entry_size == entry_size && self.flags & MERGE_FLAGS == flags & MERGE_FLAGS;
        self.flags |= flags;
        if !agrees {
            (self.flags, self.entry_size) = (self.flags.without(MERGE_FLAGS), 0);
        }
    }
}

impl<'a> Sections<'a> {
    pub fn gather(program: &Program<'a>, live: &Live, frames: &Frames) -> Result<Self> {
        let add = |mut gathered, object| {
            gather(program, live, object, &mut gathered);
            gathered
        };
        let parts: Vec<Gathered<'a>> = program.objects.par_iter().fold(Gathered::default, add).collect();
        let mut all = IndexMap::<_, (Section<'a>, Vec<_>), foldhash::fast::FixedState>::default();
        for (key, mut part) in parts.into_iter().flatten() {
            let (members, kind, flags, entry_size) = (take(&mut part.members), part.kind, part.flags, part.entry_size);
            let (section, shares) = all.entry(key).or_insert((part, Vec::new()));
            section.admit(kind, flags, entry_size);
            shares.push(members);
        }
        let synthetic = empty_synthetic(program).map(|section| (section, Vec::new()));
        let (mut list, shares): (Vec<_>, Vec<_>) = synthetic.chain(all.into_values()).unzip();
        let has_skews = program.objects.iter().any(|object| !object.contents.skews.is_empty());
        let pools = try_map((&mut list, shares), |(section, shares)| {
            section.members = concat(&shares.iter().map(Vec::as_slice).collect::<Vec<_>>());
            drop(shares);
            let merged = merge_pools(program, section)?;
            if !section.members.is_empty() {
                section.pack(program, has_skews)?;
            }
            Ok(merged)
        })?;

        let nowhere = Placement { offset: 0, section: SectionId(NONE), merged: NONE };
        let mut by_name = HashMap::<_, Vec<_>, _>::default();
        for (index, section) in list.iter().enumerate().filter(|(_, section)| section.is(elf::SHF_ALLOC)) {
            by_name.entry(section.name).or_default().push(SectionId::new(index));
        }
        let placements = PerAtom::new(program.atom_counts(), || nowhere);
        let mut sections = Self { list, placements, merged: Vec::new(), by_name };
        pools.into_iter().enumerate().for_each(|(index, merged)| sections.place(SectionId::new(index), merged));
        for (atom, offset) in frames.atoms(program) {
            sections.placements[atom] = Placement { offset, section: Synthetic::EhFrame.id(), merged: NONE };
        }
        link_order::sort(program, &mut sections)?;
        Ok(sections)
    }

    /// Sorts a section's members of each priority by a key. Merged ones stay as they are.
    pub fn reorder<K: Ord>(
        &mut self,
        program: &Program<'_>,
        id: SectionId,
        key: impl Fn(&Self, AtomId) -> K,
    ) -> Result<()> {
        let mut members = take(&mut self.list[id.index()].members);
        members.sort_by_cached_key(|member| (member.order, (member.order < POOLED).then(|| key(self, member.atom))));
        self.list[id.index()].members = members;
        self.list[id.index()].pack(program, true)?;
        self.follow_members(id);
        Ok(())
    }

    /// Takes note that atoms of code have changed their sizes, and empties the synthetic sections.
    pub fn repack(&mut self, program: &Program<'a>) -> Result<()> {
        for index in 0..self.list.len() {
            let section = &mut self.list[index];
            if section.is(elf::SHF_EXECINSTR) && !section.members.is_empty() {
                for member in section.members.iter_mut().filter(|it| self.placements[it.atom].merged == NONE) {
                    (member.size, member.align) = (program.atom(member.atom).size, program.atom(member.atom).align);
                }
                (section.size, section.align) = pack(&text(section.name), &mut section.members)?;
                self.follow_members(SectionId::new(index));
            }
        }
        self.list.iter_mut().zip(empty_synthetic(program)).for_each(|(section, empty)| *section = empty);
        Ok(())
    }

    /// Gives these branches their thunks, of this size. Returns whether the section has grown.
    pub fn serve(&mut self, id: SectionId, branches: &[Branch<Thunk>], size: u64) -> Result<bool> {
        let section = &mut self.list[id.index()];
        if section.thunks.islands().is_empty() {
            section.thunks = Thunks::new(size);
        }
        let Some(grown) = section.thunks.serve(branches, &mut section.members)? else { return Ok(false) };
        (section.size, section.align) = (grown, section.align.max(Align::of(size)));
        self.follow_members(id);
        Ok(true)
    }

    fn follow_members(&mut self, id: SectionId) {
        for member in &self.list[id.index()].members {
            let start = self.merged(self.placements[member.atom]).map_or(0, |merged| merged.start.into());
            self.placements[member.atom].offset = member.offset.wrapping_sub(start);
        }
    }

    /// `merged` is for the section's last members.
    fn place(&mut self, section: SectionId, merged: Vec<Merged<'a>>) {
        let members = &self.list[section.index()].members;
        let (plain, pooled) = members.split_at(members.len() - merged.len());
        for member in plain {
            self.placements[member.atom] = Placement { offset: member.offset, section, merged: NONE };
        }
        for (member, atom) in pooled.iter().zip(merged) {
            let offset = member.offset - u64::from(atom.start);
            self.placements[member.atom] = Placement { offset, section, merged: self.merged.len() as u32 };
            self.merged.push(atom);
        }
    }

    #[inline]
    pub fn has(&self, atom: AtomId) -> bool {
        self.placements[atom].section.0 != NONE
    }

    #[inline]
    pub fn placement(&self, atom: AtomId) -> Placement {
        self.placements[atom]
    }

    #[inline]
    pub fn merged(&self, placement: Placement) -> Option<&Merged<'a>> {
        self.merged.get(placement.merged as usize)
    }

    /// The most room that the loaded ones can take, with their padding.
    pub fn loaded_size(&self) -> u64 {
        let loaded = self.list.iter().filter(|section| section.is(elf::SHF_ALLOC));
        loaded.fold(0, |sum, section| sum.saturating_add(section.size + section.align.bytes()))
    }

    /// The first with this name that is loaded, preferring one that holds something.
    pub fn find(&self, name: &[u8]) -> Option<SectionId> {
        self.by_name.get(name)?.iter().copied().min_by_key(|&id| self[id].size == 0)
    }
}

impl<'a> std::ops::Index<SectionId> for Sections<'a> {
    type Output = Section<'a>;

    fn index(&self, id: SectionId) -> &Section<'a> {
        &self.list[id.index()]
    }
}

fn gather<'a>(program: &Program<'a>, live: &Live, object: &Object<'a>, gathered: &mut Gathered<'a>) {
    let access = elf::SHF_ALLOC | elf::SHF_WRITE | elf::SHF_EXECINSTR | elf::SHF_TLS | program.machine.large;
    let mut last = 0;
    for (id, atom) in object.atoms().filter(|(id, atom)| live.has(*id) && !atom.is_frames) {
        let (key, kind, flags, order) = if program.shape.relocatable {
            // A later link has to be able to drop each of these on its own.
            let is_alone = atom.is(elf::SHF_GROUP | elf::SHF_LINK_ORDER) || atom.kind == elf::SHT_GROUP;
            // An SFrame table has one header, so two cannot lie end to end.
            let is_alone = is_alone || atom.name == b".sframe";
            // A later link has to align code again, after the code before it has shrunk.
            let is_alone = is_alone || (program.machine.shrinks_code && atom.is(elf::SHF_EXECINSTR));
            let (name, flags) = (atom.name, atom.flags());
            let key = Key { name, flags: flags.0, entry_size: atom.entry_size, alone: is_alone.then_some(id) };
            (key, atom.kind, flags, placement::UNORDERED)
        } else {
            let (name, kind, order) = placement::home(program, atom);
            let key =
                Key { name, flags: (atom.flags() & (elf::SHF_ALLOC | elf::SHF_TLS)).0, entry_size: 0, alone: None };
            (
                key,
                kind,
                atom.flags() & (access | MERGE_FLAGS | elf::SHF_LINK_ORDER),
                unit(atom).map_or(order, |_| POOLED),
            )
        };
        let entry_size = atom.entry_size.into();
        if gathered.get_index(last).is_none_or(|(known, _)| *known != key) {
            let entry = gathered.entry(key);
            last = entry.index();
            entry.or_insert_with(|| Section { entry_size, ..Section::new(key.name, kind, flags) });
        }
        let section = &mut gathered[last];
        section.admit(kind, flags, entry_size);
        section.members.push(Member { atom: id, size: atom.size, offset: 0, order, align: atom.align });
    }
}

/// How an atom divides, if its equal parts may share storage.
fn unit(atom: &InputSection<'_>) -> Option<Unit> {
    let is_plain = atom.relocations.is_empty() && !atom.is(elf::SHF_WRITE) && atom.kind != elf::SHT_NOBITS;
    let divides = atom.entry_size != 0 && u32::try_from(atom.size).is_ok_and(|size| size % atom.entry_size == 0);
    let unit = if atom.is(elf::SHF_STRINGS) { Unit::Strings } else { Unit::Constants };
    (atom.is(elf::SHF_MERGE) && is_plain && divides).then(|| unit(atom.entry_size))
}

/// Merges the members that allow it, and orders them after the rest, pool by pool. Returns them in that order.
fn merge_pools<'a>(program: &Program<'a>, section: &mut Section<'a>) -> Result<Vec<Merged<'a>>> {
    let mut pools: IndexMap<(Unit, Align), Vec<usize>> = IndexMap::new();
    for (index, member) in section.members.iter().enumerate().filter(|(_, member)| member.order == POOLED) {
        if let Some(unit) = unit(program.atom(member.atom)) {
            pools.entry((unit, member.align)).or_default().push(index);
        }
    }
    let mut all = Vec::new();
    for (((unit, align), members), order) in pools.into_iter().zip(POOLED..) {
        let atoms: Vec<_> = members.iter().map(|&index| program.atom(section.members[index].atom).bytes).collect();
        for (index, merged) in members.into_iter().zip(merge(&atoms, unit, align.bytes())?) {
            (section.members[index].size, section.members[index].order) = (merged.size.into(), order);
            all.push(merged);
        }
    }
    Ok(all)
}

/// Every synthetic section, with no contents yet.
fn empty_synthetic<'a>(program: &Program<'_>) -> impl Iterator<Item = Section<'a>> {
    Synthetic::describe(program.machine).map(|Description { name, kind, flags, align, entry_size, .. }| Section {
        entry_size,
        align,
        ..Section::new(name.as_bytes(), kind, flags)
    })
}
