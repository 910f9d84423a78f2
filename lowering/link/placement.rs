//! The placement table: where each atom lies in the output, as an output section and an offset there.

use super::ids::{AtomId, PerAtom, id};
use super::merge::Merged;
use super::pack::Member;

id! {
    /// An output section, by its index in the link's list. That need not be its order in the file.
    SectionId
}

const NONE: u32 = u32::MAX;

/// Where an atom went.
#[derive(Clone, Copy)]
pub struct Placement {
    /// The offset in the output section. For a merged atom, the offset of its pool.
    pub offset: u64,
    /// For an atom that is not in the output, `NONE`, which indexes no section.
    pub section: SectionId,
    /// An index in `Placements::merged`, or `NONE`.
    merged: u32,
}

pub struct Placements<'a> {
    atoms: PerAtom<Placement>,
    merged: Vec<Merged<'a>>,
}

impl<'a> Placements<'a> {
    /// A table in which no atom has a place. `counts` gives the number of atoms of each object.
    pub fn new(counts: impl Iterator<Item = usize>) -> Self {
        let nowhere = Placement { offset: 0, section: SectionId(NONE), merged: NONE };
        Self { atoms: PerAtom::new(counts, || nowhere), merged: Vec::new() }
    }

    /// Places an atom that is stored whole.
    pub fn place(&mut self, atom: AtomId, section: SectionId, offset: u64) {
        self.atoms[atom] = Placement { offset, section, merged: NONE };
    }

    /// Places a section's packed members. The merged members come last, and `merged` has an entry for each.
    pub(super) fn place_members(&mut self, section: SectionId, members: &[Member], merged: Vec<Merged<'a>>) {
        let (whole, pooled) = members.split_at(members.len() - merged.len());
        whole.iter().for_each(|member| self.place(member.atom, section, member.offset));
        for (member, atom) in pooled.iter().zip(merged) {
            let offset = member.offset - u64::from(atom.start);
            self.atoms[member.atom] = Placement { offset, section, merged: self.merged.len() as u32 };
            self.merged.push(atom);
        }
    }

    /// Takes note of the offsets of members that have moved within their section.
    pub(super) fn follow(&mut self, members: &[Member]) {
        for member in members {
            let start = self.merged(self.atoms[member.atom]).map_or(0, |merged| merged.start.into());
            self.atoms[member.atom].offset = member.offset.wrapping_sub(start);
        }
    }

    /// Places the first atom of each pair where the second lies.
    pub(super) fn fold(&mut self, pairs: &[(AtomId, AtomId)]) {
        pairs.iter().for_each(|&(folded, kept)| self.atoms[folded] = self.atoms[kept]);
    }

    #[inline]
    pub fn has(&self, atom: AtomId) -> bool {
        self.atoms[atom].section.0 != NONE
    }

    #[inline]
    pub fn of(&self, atom: AtomId) -> Placement {
        self.atoms[atom]
    }

    /// Where the atom's strings or constants went, if it was merged.
    #[inline]
    pub fn merged(&self, placement: Placement) -> Option<&Merged<'a>> {
        self.merged.get(placement.merged as usize)
    }
}
