//! Range thunks: the stepping stones for branches that cannot reach their targets.
//!
//! A branch instruction has only some of its bits for the distance. AArch64's `b` and `bl` have 26 and count in words,
//! so they reach 128 MiB either way; a conditional branch has 19 (1 MiB), and `tbz` 14 (32 KiB). A compiler cannot know
//! how far away a callee will lie, so it always emits the short form, and the ABI lets the linker lead a call through
//! a thunk (Arm says "veneer", and Apple "branch island"): a few instructions that build the whole address in a
//! scratch register, and jump there.
//!
//! A thunk has to be within the branch's reach itself. So thunks lie in islands between a section's members, and each
//! serves every branch to its target that can reach it. Adding one moves the code after it, which may put more
//! branches out of reach. A format therefore repeats a round, under `settle`:
//!
//! 1. The format lays its image out.
//! 2. `OutputSections::find_branches` collects, on all threads, the branches whose targets are out of range.
//! 3. `OutputSections::serve` gives each such branch a thunk, and moves the members to make room.
//!
//! No thunk is ever removed, so the rounds come to an end. When the format then writes a branch that is out of range,
//! it asks `OutputSections::thunk_for` for the thunk. `Thunks::chunks` calls the format to write each thunk's
//! instructions.

use std::hash::Hash;

use indexmap::IndexSet;

use super::ids::AtomId;
use super::output::Chunk;
use super::pack::{Align, Member, Run, runs_from, within_limit};
use super::parallel::try_map;
use super::placement::SectionId;
use super::sections::OutputSections;
use crate::model::error::{Error, Result, problem};
use crate::model::field::Field;

/// How many rounds of layout `settle` runs before it gives up. Real links settle in two or three.
const MAX_ROUNDS: usize = 64;

/// A branch that needs a thunk.
#[derive(Clone, Copy)]
pub struct Branch<T> {
    pub section: SectionId,
    /// The branch's offset in `section`.
    pub offset: u64,
    pub field: &'static Field,
    /// The branch's destination, in terms that do not change as code moves.
    pub target: T,
}

/// The thunks of one section.
pub struct Thunks<T> {
    /// The size of each thunk, which also gives its alignment: 12 bytes are aligned to 4.
    size: u64,
    /// In order of offset.
    islands: Vec<Island<T>>,
}

pub struct Island<T> {
    /// The index of the member that follows the island.
    before: usize,
    /// Where the member before the island ends. Padding lies from here to `offset`.
    pub start: u64,
    pub offset: u64,
    /// The destination of each thunk in the island.
    pub targets: IndexSet<T, foldhash::fast::FixedState>,
}

/// Repeats `round` until it returns false, which says that nothing moved.
pub fn settle(mut round: impl FnMut() -> Result<bool>) -> Result<()> {
    for _ in 0..MAX_ROUNDS {
        if !round()? {
            return Ok(());
        }
    }
    Err(Error::placement(problem!(
        "the code's addresses still move after {MAX_ROUNDS} rounds",
        "place its sections closer"
    )))
}

impl<H: Sync, T: Copy + Eq + Hash + Send + Sync> OutputSections<'_, H, T> {
    /// The branch at an offset in an atom.
    pub fn branch(&self, atom: AtomId, offset: u64, field: &'static Field, target: T) -> Branch<T> {
        let placement = self.placement(atom);
        Branch { section: placement.section, offset: placement.offset.saturating_add(offset), field, target }
    }

    /// The branches that `find` gives for each member of these sections, in order.
    pub fn find_branches<I: IntoIterator<Item = Branch<T>>>(
        &self,
        sections: impl IntoIterator<Item = SectionId>,
        find: impl Fn(AtomId) -> Result<I> + Sync,
    ) -> Result<Vec<Branch<T>>> {
        let tasks: Vec<_> = sections.into_iter().flat_map(|id| self[id].members.chunks(1 << 10)).collect();
        let found = try_map(tasks, |members| {
            let mut found = Vec::new();
            for member in members {
                found.extend(find(member.atom)?);
            }
            Ok(found)
        })?;
        Ok(found.concat())
    }

    /// Gives a thunk of `size` bytes to each branch that has none. Returns whether any section has grown.
    pub fn serve(&mut self, branches: &[Branch<T>], size: u64) -> Result<bool> {
        let mut has_grown = false;
        for branches in branches.chunk_by(|a, b| a.section == b.section) {
            let section = &mut self[branches[0].section];
            section.thunks.size = size;
            if let Some(grown) = section.thunks.serve(branches, &mut section.members)? {
                (section.size, section.align, has_grown) = (grown, section.align.max(Align::of(size)), true);
                self.follow(branches[0].section);
            }
        }
        Ok(has_grown)
    }

    /// The offset, in the branch's own section, of a thunk that it can take.
    pub fn thunk_for(&self, branch: &Branch<T>) -> Option<u64> {
        self.list.get(branch.section.index())?.thunks.find(branch)
    }
}

impl<T> Thunks<T> {
    pub const NONE: Self = Self { size: 0, islands: Vec::new() };
}

impl<T: Copy + Eq + Hash> Thunks<T> {
    pub fn islands(&self) -> &[Island<T>] {
        &self.islands
    }

    /// Where an island ends.
    pub fn end(&self, island: &Island<T>) -> u64 {
        island.offset + island.targets.len() as u64 * self.size
    }

    fn find(&self, branch: &Branch<T>) -> Option<u64> {
        let lowest = branch.offset.saturating_add_signed(branch.field.min);
        let islands = &self.islands[self.islands.partition_point(|island| island.offset <= lowest).saturating_sub(1)..];
        let near = islands.iter().take_while(|it| it.offset <= branch.offset.saturating_add_signed(branch.field.max));
        near.filter_map(|island| Some(island.offset + island.targets.get_index_of(&branch.target)? as u64 * self.size))
            .find(|offset| branch.field.reaches(offset.wrapping_sub(branch.offset)))
    }

    /// Gives a thunk to each branch that has none, and moves the packed members to make room. Returns the section's new
    /// size if anything was added. A branch deep inside one huge member stays without.
    fn serve(&mut self, branches: &[Branch<T>], members: &mut [Member]) -> Result<Option<u64>> {
        let mut has_grown = false;
        for branch in branches {
            if self.find(branch).is_none()
                && let Some(index) = self.island_for(branch, members)
            {
                has_grown |= self.islands[index].targets.insert(branch.target);
            }
        }
        has_grown.then(|| self.pack(members)).transpose()
    }

    /// The index of an island within the branch's reach, which is made if there is none.
    fn island_for(&mut self, branch: &Branch<T>, members: &[Member]) -> Option<usize> {
        // Later thunks may come between the branch and the island, so the last eighth of the range is a last resort.
        let reach = branch.field.max.unsigned_abs();
        [reach - reach / 8, reach].into_iter().find_map(|reach| {
            let is_near = |offset: u64| offset.abs_diff(branch.offset) <= reach;
            let from = self.islands.partition_point(|it| it.offset.saturating_add(reach) < branch.offset);
            let known = self.islands[from..].iter().take_while(|island| is_near(island.offset));
            if let Some(at) = known.into_iter().position(|island| is_near(self.end(island))) {
                return Some(from + at);
            }
            // A new island goes in the furthest gap ahead, where it moves the least code and serves the most branches.
            let before = members.partition_point(|member| member.end() <= branch.offset + reach - reach / 4);
            let start = |before: usize| before.checked_sub(1).map_or(0, |last| members[last].end());
            let before = [before, members.len().min(before + 1)].into_iter().find(|&it| is_near(start(it)))?;
            let index = self.islands.binary_search_by_key(&before, |island| island.before).err()?;
            let (start, offset) = (start(before), Align::of(self.size).up(start(before)));
            self.islands.insert(index, Island { before, start, offset, targets: IndexSet::default() });
            Some(index)
        })
    }

    fn pack(&mut self, members: &mut [Member]) -> Result<u64> {
        let (mut end, mut islands) = (0, self.islands.iter_mut().peekable());
        for index in 0..=members.len() {
            if let Some(island) = islands.next_if(|island| island.before == index) {
                (island.start, island.offset) = (end, Align::of(self.size).up(end));
                end = island.offset + island.targets.len() as u64 * self.size;
            }
            if let Some(member) = members.get_mut(index) {
                member.offset = member.align.up(end) + u64::from(member.skew);
                end = member.end();
            }
            within_limit("the code", end)?;
        }
        Ok(end)
    }

    /// The islands of a section that lies at this file offset and address. `write` appends one thunk, given its
    /// address. `padding` fills the gap before an island and the rest of a short thunk; without it, those are zeros.
    pub fn chunks<'c>(
        &'c self,
        offset: u64,
        address: u64,
        padding: Option<u8>,
        write: impl Fn(&mut Vec<u8>, u64, T) -> Result<()> + Copy + Send + Sync + 'c,
    ) -> impl Iterator<Item = Chunk<'c>>
    where
        T: Sync,
    {
        self.islands.iter().map(move |island| {
            let start = if padding.is_some() { island.start } else { island.offset };
            Chunk::new(offset + start, self.end(island) - start, move |out| {
                let base = out.len();
                let pad_to =
                    |out: &mut Vec<u8>, at: u64| out.resize(base + (at - start) as usize, padding.unwrap_or(0));
                for (&target, at) in island.targets.iter().zip((island.offset..).step_by(self.size as usize)) {
                    pad_to(out, at);
                    write(out, address + at, target)?;
                }
                pad_to(out, self.end(island));
                Ok(())
            })
        })
    }

    /// Like `pack::runs`, but these leave out each island, from its `start` to its `end`.
    pub fn runs<'m>(&'m self, members: &'m [Member], length: u64) -> impl Iterator<Item = Run<'m>> {
        let starts = [(0, 0)].into_iter().chain(self.islands.iter().map(|island| (island.before, self.end(island))));
        let ends = self.islands.iter().map(|island| island.before).chain([members.len()]);
        starts.zip(ends).flat_map(move |((first, start), end)| runs_from(start, &members[first..end], length))
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;
    use crate::lowering::link::ids::ObjectId;
    use crate::lowering::link::pack::pack;
    use crate::model::field::aarch64::BRANCH14;

    #[test]
    fn every_branch_gets_a_thunk_in_reach_and_nothing_overlaps() {
        let mut seed = 1u64;
        let mut below = move |limit: u64| {
            seed = seed.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
            (seed >> 33) % limit
        };
        for _ in 0..20 {
            let member = |index| {
                let (atom, align) = (AtomId { object: ObjectId(0), index }, Align::of(4 << below(4)));
                Member::new(atom, 4 + 4 * below(1000), align)
            };
            let mut members: Vec<_> = (0..200).map(member).collect();
            let calls: Vec<_> = (0..2000).map(|_| (below(200) as usize, below(200) as usize)).collect();
            let (mut thunks, mut size) = (Thunks { size: 12, ..Thunks::NONE }, pack("code", &mut members).unwrap().0);
            let far = |members: &[Member]| -> Vec<_> {
                let is_far = |&&(from, to): &&(usize, usize)| {
                    !BRANCH14.reaches(members[to].offset.wrapping_sub(members[from].offset))
                };
                let branch = |&(from, target): &(usize, _)| Branch {
                    section: SectionId(0),
                    offset: members[from].offset,
                    field: &BRANCH14,
                    target,
                };
                calls.iter().filter(is_far).map(branch).collect()
            };
            settle(|| Ok(thunks.serve(&far(&members), &mut members)?.map(|new| size = new).is_some())).unwrap();
            assert!(far(&members).iter().all(|branch| thunks.find(branch).is_some()));

            let mut spans: Vec<_> = thunks.runs(&members, 5000).map(|run| (run.start, run.end)).collect();
            spans.extend(thunks.islands().iter().map(|island| (island.start, thunks.end(island))));
            spans.sort_unstable();
            assert_eq!(spans.iter().try_fold(0, |at, &(start, end)| (at == start).then_some(end)), Some(size));
        }
    }
}
