//! Output sections: how the atoms that stay in a link are gathered, ordered, merged and packed.
//!
//! An object holds many small input sections, or atoms, often one for each function. An image holds a few large
//! output sections. Every format gets from the one to the other by the same steps:
//!
//! 1. `gather` sorts the atoms into groups, on all threads. The format gives each atom a key, which stands for its
//!    output section, and a `Member`, whose `order` ranks it there.
//! 2. The format makes an `OutputSection` of each group, again on all threads. `merge` stores equal strings or
//!    constants once, `fold` stores equal atoms once, and `pack` gives each member its offset.
//! 3. `OutputSections::new` numbers the sections, and fills the placement table.
//! 4. If the settings ask for that, `rearrange` takes out the code that was folded, and follows the order files.
//!
//! Addresses come later, from the format's layout. Whatever then moves members within a section, as thunks do, calls
//! `OutputSections::follow`, so that the table stays true.

use std::hash::Hash;
use std::mem::take;
use std::ops::{Deref, DerefMut, Index, IndexMut};

use foldhash::HashMap;
use foldhash::fast::FixedState;
use indexmap::IndexMap;
use rayon::prelude::*;

use super::icf::folds::Folds;
use super::ids::AtomId;
use super::intern::Interner;
use super::merge::{Merged, Unit, merge};
use super::order::Ranks;
use super::pack::{Align, Member, pack};
use super::parallel::{concat, try_map};
use super::placement::{Placement, Placements, SectionId};
use super::thunks::Thunks;
use crate::model::error::Result;
use crate::model::names::text;

/// The atoms that were given one key, in command-line order.
pub struct Group<K, H> {
    pub key: K,
    pub header: H,
    pub members: Vec<Member>,
}

/// Sorts atoms into groups, which are in order of first use.
///
/// `choose` yields an object's live atoms, one or a few at a time: their key, the header that they ask for (such as
/// flags), and their members. `join` merges one header into another. Threads take different objects, so `join` has to
/// be associative, and joining a header with itself must not change it.
pub fn gather<'o, O: Sync, K: Eq + Hash + Send, H: Clone + Send, M: IntoIterator<Item = Member>, I>(
    objects: &'o [O],
    choose: impl Fn(&'o O) -> I + Sync,
    join: impl Fn(&mut H, &H) + Sync,
) -> Vec<Group<K, H>>
where
    I: Iterator<Item = (K, H, M)>,
{
    let add = |mut groups: IndexMap<K, (H, Vec<Member>), FixedState>, object| {
        let mut last = 0;
        for (key, header, members) in choose(object) {
            // Neighbours mostly share a section, and a comparison costs less than a hash.
            if groups.get_index(last).is_none_or(|(known, _)| *known != key) {
                let entry = groups.entry(key);
                last = entry.index();
                entry.or_insert_with(|| (header.clone(), Vec::new()));
            }
            let (joined, list) = &mut groups[last];
            join(joined, &header);
            list.extend(members);
        }
        groups
    };
    let mut all = IndexMap::<K, (H, Vec<_>), FixedState>::default();
    let shares: Vec<_> = objects.par_iter().fold(IndexMap::default, add).collect();
    for (key, (header, members)) in shares.into_iter().flatten() {
        let (joined, lists) = all.entry(key).or_insert_with(|| (header.clone(), Vec::new()));
        join(joined, &header);
        lists.push(members);
    }
    let group = |(key, (header, lists))| Group { key, header, members: end_to_end(lists) };
    Vec::from_iter(all).into_par_iter().with_max_len(1).map(group).collect()
}

/// Joins lists of members, on all threads.
pub fn end_to_end(mut lists: Vec<Vec<Member>>) -> Vec<Member> {
    match &mut lists[..] {
        [only] => take(only),
        lists => concat(&lists.iter().map(Vec::as_slice).collect::<Vec<_>>()),
    }
}

/// `H` is what else the format knows of a section, such as its flags, and `T` is what one of its thunks leads to.
pub struct OutputSection<'a, H, T = ()> {
    pub name: &'a [u8],
    pub header: H,
    /// Empty for a synthetic section.
    pub members: Vec<Member>,
    pub size: u64,
    pub align: Align,
    pub thunks: Thunks<T>,
    /// What became of the merged members, until the placement table takes it.
    merged: Vec<Merged<'a>>,
    /// Pairs of a folded atom, and the equal member that stands for it.
    folded: Vec<(AtomId, AtomId)>,
}

impl<'a, H, T> OutputSection<'a, H, T> {
    pub fn new(name: &'a [u8], header: H, members: Vec<Member>) -> Self {
        let (size, align, merged, folded) = Default::default();
        Self { name, header, members, size, align, thunks: Thunks::NONE, merged, folded }
    }

    /// Merges the members whose order is `Member::MERGEABLE`. `contents` gives an atom's unit and bytes. Members of one
    /// unit and alignment form a pool, and the pools come after the other members.
    pub fn merge(&mut self, contents: impl Fn(AtomId) -> (Unit, &'a [u8])) -> Result<()> {
        let mut pools = IndexMap::<_, (Vec<_>, Vec<_>), FixedState>::default();
        for member in self.members.iter_mut().filter(|member| member.order == Member::MERGEABLE) {
            let (unit, bytes) = contents(member.atom);
            pools.entry((unit, member.align)).or_default().extend([(member, bytes)]);
        }
        for (((unit, align), (members, atoms)), order) in pools.into_iter().zip(Member::MERGEABLE..) {
            for (member, merged) in members.into_iter().zip(merge(&atoms, unit, align.bytes())?) {
                (member.size, member.order) = (merged.size.into(), order);
                self.merged.push(merged);
            }
        }
        Ok(())
    }

    /// Takes out each candidate that equals an earlier one, and has it placed where that one lies. A candidate is the
    /// bytes to compare and a member's index.
    pub fn fold(&mut self, candidates: &[(&[u8], usize)]) -> Result<()> {
        let firsts = Interner::default().intern([candidates.len()].into_iter(), |_, index| candidates[index].0)?;
        let mut is_folded = vec![false; self.members.len()];
        for (&(_, own), first) in candidates.iter().zip(firsts) {
            let (first, repeat) = (candidates[first as usize].1, self.members[own]);
            if first != own {
                is_folded[own] = true;
                self.members[first].align = self.members[first].align.max(repeat.align);
                self.folded.push((repeat.atom, self.members[first].atom));
            }
        }
        let mut is_folded = is_folded.into_iter();
        self.members.retain(|_| is_folded.next() == Some(false));
        Ok(())
    }

    /// Takes out the members that were folded, and gives the listed ones their ranks. The twin that is kept gets the
    /// strictest alignment. Returns whether anything changed.
    pub fn rearrange(&mut self, folds: &Folds, ranks: &Ranks) -> bool {
        if folds.is_empty() && ranks.is_empty() {
            return false;
        }
        let mut aligns = HashMap::<_, Align>::default();
        self.members.retain(|member| {
            let Some(kept) = folds.folded_into(member.atom) else { return true };
            self.folded.push((member.atom, kept));
            let align = aligns.entry(kept).or_default();
            *align = member.align.max(*align);
            false
        });
        let mut has_changed = !aligns.is_empty();
        for member in &mut self.members {
            member.align = member.align.max(aligns.get(&member.atom).copied().unwrap_or_default());
            if let (Some(&rank), Member::UNRANKED) = (ranks.get(&member.atom), member.order) {
                (member.order, has_changed) = (rank, true);
            }
        }
        has_changed
    }

    /// Puts the members in order, and sets their offsets and the section's size and alignment.
    pub fn pack(&mut self) -> Result<()> {
        (self.size, self.align) = pack(&text(self.name), &mut self.members)?;
        Ok(())
    }
}

/// The header's fields read as the section's own.
impl<H, T> Deref for OutputSection<'_, H, T> {
    type Target = H;

    fn deref(&self) -> &H {
        &self.header
    }
}

impl<H, T> DerefMut for OutputSection<'_, H, T> {
    fn deref_mut(&mut self) -> &mut H {
        &mut self.header
    }
}

/// A link's output sections, and where each atom lies in them.
pub struct OutputSections<'a, H, T = ()> {
    pub list: Vec<OutputSection<'a, H, T>>,
    pub placements: Placements<'a>,
    by_name: HashMap<&'a [u8], Vec<SectionId>>,
}

impl<'a, H, T> OutputSections<'a, H, T> {
    /// The sections must already be packed. `atom_counts` gives the number of atoms of each object.
    pub fn new(
        list: impl IntoIterator<Item = OutputSection<'a, H, T>>,
        atom_counts: impl Iterator<Item = usize>,
    ) -> Self {
        let mut all = Self { list: Vec::new(), placements: Placements::new(atom_counts), by_name: HashMap::default() };
        list.into_iter().for_each(|section| _ = all.push(section));
        all
    }

    pub fn push(&mut self, mut section: OutputSection<'a, H, T>) -> SectionId {
        let id = SectionId::new(self.list.len());
        self.placements.place_members(id, &section.members, take(&mut section.merged));
        self.placements.fold(&section.folded);
        self.by_name.entry(section.name).or_default().push(id);
        self.list.push(section);
        id
    }

    /// Rearranges every section, and has `pack` lay out again each one that changes.
    pub fn rearrange(
        &mut self,
        folds: &Folds,
        ranks: &Ranks,
        pack: impl Fn(&mut OutputSection<'a, H, T>) -> Result<()> + Sync,
    ) -> Result<()>
    where
        H: Send,
        T: Send,
    {
        if folds.is_empty() && ranks.is_empty() {
            return Ok(());
        }
        let changed = try_map(&mut self.list, |section| {
            let (align, has_changed) = (section.align, section.rearrange(folds, ranks));
            if has_changed {
                pack(section)?;
                section.align = section.align.max(align);
            }
            Ok(has_changed)
        })?;
        (0..).map(SectionId).zip(changed).filter(|&(_, has_changed)| has_changed).for_each(|(id, _)| self.follow(id));
        Ok(())
    }

    /// Brings the placement table up to date, after a section's members have moved.
    pub fn follow(&mut self, id: SectionId) {
        self.placements.follow(&self.list[id.index()].members);
        self.placements.fold(&self.list[id.index()].folded);
    }

    pub fn iter(&self) -> impl Iterator<Item = (SectionId, &OutputSection<'a, H, T>)> {
        (0..).map(SectionId).zip(&self.list)
    }

    pub fn named(&self, name: &[u8]) -> &[SectionId] {
        self.by_name.get(name).map_or(&[], Vec::as_slice)
    }

    /// Whether the atom is in the output.
    #[inline]
    pub fn has(&self, atom: AtomId) -> bool {
        self.placements.has(atom)
    }

    #[inline]
    pub fn placement(&self, atom: AtomId) -> Placement {
        self.placements.of(atom)
    }

    #[inline]
    pub fn merged(&self, placement: Placement) -> Option<&Merged<'a>> {
        self.placements.merged(placement)
    }

    /// The section that holds a byte of an atom, and the byte's offset there.
    #[inline]
    pub fn locate(&self, atom: AtomId, offset: u64) -> Option<(&OutputSection<'a, H, T>, u64)> {
        let placement = self.placement(atom);
        let offset = self.merged(placement).map_or(offset, |merged| merged.translate(offset));
        Some((self.list.get(placement.section.index())?, placement.offset.wrapping_add(offset)))
    }
}

impl<'a, H, T> Index<SectionId> for OutputSections<'a, H, T> {
    type Output = OutputSection<'a, H, T>;

    fn index(&self, id: SectionId) -> &Self::Output {
        &self.list[id.index()]
    }
}

impl<H, T> IndexMut<SectionId> for OutputSections<'_, H, T> {
    fn index_mut(&mut self, id: SectionId) -> &mut Self::Output {
        &mut self.list[id.index()]
    }
}
