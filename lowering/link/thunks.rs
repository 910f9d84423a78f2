//! Range thunks: the stepping stones for branches that cannot reach their targets.
//!
//! Thunks lie in islands between a section's members, and serve every branch that can reach them. Adding one moves
//! the code after it, which may put more branches out of reach. So a format lays its image out, passes the branches
//! that fall short to `Thunks::serve`, and repeats that under `settle`. No thunk is ever removed, so this ends.
//! When it writes a branch that falls short, it asks `Thunks::find`.

use std::hash::Hash;

use indexmap::IndexSet;

use super::output::Chunk;
use super::pack::{Align, Member, Run, runs_from, within_limit};
use crate::model::error::{Error, Result, problem};
use crate::model::field::Field;

/// Real links take two or three.
const MAX_ROUNDS: usize = 64;

/// A branch that needs a thunk.
#[derive(Clone, Copy)]
pub struct Branch<T> {
    /// In its section.
    pub offset: u64,
    pub field: &'static Field,
    /// What it leads to, in terms that do not change as code moves.
    pub target: T,
}

/// The thunks of one section.
pub struct Thunks<T> {
    /// Of each thunk. Thunks are aligned as this number is.
    size: u64,
    /// In order.
    islands: Vec<Island<T>>,
}

pub struct Island<T> {
    /// The index of the member that follows it.
    before: usize,
    /// Where the member before it ends. Padding lies from here to `offset`.
    pub start: u64,
    pub offset: u64,
    /// What each of its thunks leads to.
    pub targets: IndexSet<T, foldhash::fast::FixedState>,
}

/// Repeats a round until it says that it changed nothing.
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

impl<T: Copy + Eq + Hash> Thunks<T> {
    pub const fn new(size: u64) -> Self {
        Self { size, islands: Vec::new() }
    }

    pub fn islands(&self) -> &[Island<T>] {
        &self.islands
    }

    /// Where an island ends.
    pub fn end(&self, island: &Island<T>) -> u64 {
        island.offset + island.targets.len() as u64 * self.size
    }

    /// The offset of a thunk that the branch can take.
    pub fn find(&self, branch: &Branch<T>) -> Option<u64> {
        let lowest = branch.offset.saturating_add_signed(branch.field.min);
        let islands = &self.islands[self.islands.partition_point(|island| island.offset <= lowest).saturating_sub(1)..];
        let near = islands.iter().take_while(|it| it.offset <= branch.offset.saturating_add_signed(branch.field.max));
        near.filter_map(|island| Some(island.offset + island.targets.get_index_of(&branch.target)? as u64 * self.size))
            .find(|offset| branch.field.reaches(offset.wrapping_sub(branch.offset)))
    }

    /// Gives a thunk to each branch that has none, and moves the packed members to make room. Returns the section's new
    /// size if anything was added. A branch deep inside one huge member stays without.
    pub fn serve(&mut self, branches: &[Branch<T>], members: &mut [Member]) -> Result<Option<u64>> {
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

    fn island_for(&mut self, branch: &Branch<T>, members: &[Member]) -> Option<usize> {
        // Other thunks will come between the two, so the last part of the reach is used only if it has to be.
        let reach = branch.field.max.unsigned_abs();
        [reach - reach / 8, reach].into_iter().find_map(|reach| {
            let is_near = |offset: u64| offset.abs_diff(branch.offset) <= reach;
            let from = self.islands.partition_point(|it| it.offset.saturating_add(reach) < branch.offset);
            let known = self.islands[from..].iter().take_while(|island| is_near(island.offset));
            if let Some(at) = known.into_iter().position(|island| is_near(self.end(island))) {
                return Some(from + at);
            }
            // The furthest gap ahead moves the least code, and serves the most branches.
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
                member.offset = member.align.up(end);
                end = member.end();
            }
            within_limit("the code", end)?;
        }
        Ok(end)
    }

    /// The islands of a section that lies at this offset and address. `write` appends one thunk, given its address.
    pub fn chunks<'c>(
        &'c self,
        offset: u64,
        address: u64,
        write: impl Fn(&mut Vec<u8>, u64, T) -> Result<()> + Copy + Send + Sync + 'c,
    ) -> impl Iterator<Item = Chunk<'c>>
    where
        T: Sync,
    {
        self.islands.iter().map(move |island| {
            Chunk::new(offset + island.offset, self.end(island) - island.offset, move |out| {
                let addresses = (address + island.offset..).step_by(self.size as usize);
                island.targets.iter().zip(addresses).try_for_each(|(&target, at)| write(out, at, target))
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
    use crate::lowering::link::ids::{AtomId, ObjectId};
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
                Member { atom, size: 4 + 4 * below(1000), offset: 0, order: 0, align }
            };
            let mut members: Vec<_> = (0..200).map(member).collect();
            let calls: Vec<_> = (0..2000).map(|_| (below(200) as usize, below(200) as usize)).collect();
            let (mut thunks, mut size) = (Thunks::new(12), pack("code", &mut members).unwrap().0);
            let far = |members: &[Member]| -> Vec<_> {
                let is_far = |&&(from, to): &&(usize, usize)| {
                    !BRANCH14.reaches(members[to].offset.wrapping_sub(members[from].offset))
                };
                let branch =
                    |&(from, target): &(usize, _)| Branch { offset: members[from].offset, field: &BRANCH14, target };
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
