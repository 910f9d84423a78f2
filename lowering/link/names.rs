//! Gives each global name its id.

use rayon::prelude::*;

use super::ids::{SymbolId, running_totals};
use super::intern::Interner;
use super::parallel::split;
use crate::model::error::Result;

/// The fewest mentions that are worth a parallel task.
const GRAIN: usize = 1 << 13;

/// Every global name of the link.
#[derive(Default)]
pub struct Names<'a> {
    interner: Interner<'a>,
    firsts: Firsts,
    names: Vec<&'a [u8]>,
}

/// A bit set of the mentions that were the first of their names. A name's id is the number of bits before that of its
/// first mention, and this table is small enough to stay in cache.
#[derive(Default)]
struct Firsts {
    /// Each word has the bits of 32 mentions, and the number of set bits in earlier words.
    words: Vec<(u32, u32)>,
    mentions: usize,
    count: usize,
}

impl Firsts {
    #[inline]
    fn push(&mut self, is_first: bool) {
        if self.mentions.is_multiple_of(32) {
            self.words.push((0, self.count as u32));
        }
        self.words[self.mentions / 32].0 |= u32::from(is_first) << (self.mentions % 32);
        self.mentions += 1;
        self.count += usize::from(is_first);
    }

    /// How many of the mentions before this one were firsts.
    #[inline]
    fn before(&self, mention: usize) -> usize {
        let Some(&(bits, earlier)) = self.words.get(mention / 32) else { return self.count };
        (earlier + (bits & !(u32::MAX << (mention % 32))).count_ones()) as usize
    }
}

impl<'a> Names<'a> {
    /// The ids of each list's names.
    pub fn intern(&mut self, lists: &[&[&'a [u8]]]) -> Result<Vec<Vec<SymbolId>>> {
        let lengths = || lists.iter().map(|list| list.len());
        let firsts = self.interner.intern(lengths(), |list, index| lists[list][index])?;
        let (base, known) = (self.firsts.mentions, self.names.len());
        self.firsts.words.reserve(firsts.len().div_ceil(32));
        firsts.iter().zip(base..).for_each(|(&first, mention)| self.firsts.push(first as usize == mention));
        self.names.par_extend(rayon::iter::repeat_n(&[][..], self.firsts.count - known).with_min_len(GRAIN));

        let parts: Vec<_> = lists.iter().flat_map(|list| list.chunks(GRAIN)).collect();
        let (ranks, starts) = (&self.firsts, running_totals(parts.iter().map(|part| part.len())));
        let counts = starts.windows(2).map(|pair| ranks.before(base + pair[1]) - ranks.before(base + pair[0]));
        let rooms = split(&mut self.names[known..], counts);
        let parts_per_task = if firsts.len() < GRAIN { parts.len() } else { 1 };
        (rooms, parts, &starts).into_par_iter().with_min_len(parts_per_task).for_each(|(room, part, &start)| {
            let mentions = part.iter().zip(&firsts[start..]).zip(base + start..);
            let new = mentions.filter(|&((_, &first), mention)| first as usize == mention);
            room.iter_mut().zip(new).for_each(|(room, ((&name, _), _))| *room = name);
        });
        let id = |&first: &u32| SymbolId::new(ranks.before(first as usize));
        let ids = |pair: &[usize]| firsts[pair[0]..pair[1]].par_iter().with_min_len(GRAIN).map(id).collect();
        Ok(running_totals(lengths()).par_windows(2).with_min_len(parts_per_task).map(ids).collect())
    }

    pub fn intern_list(&mut self, names: &[&'a [u8]]) -> Result<Vec<SymbolId>> {
        Ok(self.intern(&[names])?.swap_remove(0))
    }

    /// Changes a symbol's name in the output. `find` still knows it by the name that it was interned under.
    pub fn respell(&mut self, id: SymbolId, name: &'a [u8]) {
        self.names[id.index()] = name;
    }

    pub fn find(&self, name: &[u8]) -> Option<SymbolId> {
        self.interner.find(name).map(|mention| SymbolId::new(self.firsts.before(mention as usize)))
    }

    pub fn all(&self) -> &[&'a [u8]] {
        &self.names
    }
}

#[cfg(test)]
mod tests {
    use indexmap::IndexSet;
    use proptest::collection::vec;
    use proptest::prelude::*;

    use super::*;

    proptest! {
        #![proptest_config(crate::model::testing::seeded())]

        #[test]
        fn ids_follow_the_order_of_first_mention(calls in vec(vec(vec(vec(0..9u8, 0..3), 0..50), 0..4), 0..4)) {
            let (mut names, mut plain) = (Names::default(), IndexSet::new());
            for lists in &calls {
                let lists: Vec<Vec<&[u8]>> = lists.iter().map(|list| list.iter().map(Vec::as_slice).collect()).collect();
                let ids = names.intern(&lists.iter().map(Vec::as_slice).collect::<Vec<_>>()).unwrap();
                let expected = lists.concat().into_iter().map(|name| SymbolId::new(plain.insert_full(name).0));
                prop_assert_eq!(ids.concat(), expected.collect::<Vec<_>>());
            }
            prop_assert!(names.all().iter().eq(&plain));
            prop_assert!(plain.iter().zip(0..).all(|(name, id)| names.find(name) == Some(SymbolId(id))));
        }
    }
}
