//! Merging: stores each string or constant of a pool of atoms once.
//!
//! A compiler marks a section as mergeable (`SHF_MERGE` in ELF) when nothing depends on where its strings lie
//! relative to one another. The linker may then cut it into fragments, which lld calls section pieces, and keep one
//! of each. In `.debug_str`, where every object repeats the names of the same types, that removes most of the bytes.
//! The price is that a reference into such an atom no longer moves with the atom: `Merged::translate` has to find the
//! fragment that it points into.
//!
//! A fragment stays in the first atom that holds it, so the atoms keep their order and only shrink. With
//! `Unit::Tails`, a string that ends another is stored inside it. That takes a sort, so it is done only on request, and
//! never in debug information: DWARF 5 verifiers want a string's offset to follow a terminator.

use rayon::prelude::*;

use super::ids::running_totals;
use super::intern::Interner;
use super::parallel::split;
use crate::model::error::{Error, Result, problem};

/// How an atom divides into fragments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Unit {
    /// Strings of characters this wide, each ended by a zero.
    Strings(u32),
    /// Like `Strings`, but one may lie at the end of another.
    Tails(u32),
    Constants(u32),
}

#[derive(Clone, Copy)]
struct Fragment {
    /// The fragment's offset in the input atom.
    from: u32,
    /// The offset in the pool of the copy that is kept.
    to: u32,
}

/// How many input bytes one entry of `Merged::guide` covers.
const STRIDE: usize = 32;

/// What became of one atom.
pub struct Merged<'a> {
    bytes: &'a [u8],
    /// In input order, and then a sentinel that starts at the atom's end.
    fragments: Vec<Fragment>,
    /// The fragment that holds every `STRIDE`th byte, so that a look-up takes constant time.
    guide: Vec<u32>,
    /// Where in the pool the atom's remaining fragments lie.
    pub start: u32,
    pub size: u32,
    align: u64,
}

/// Merges the atoms, none of which may be larger than 4 GiB. Each fragment is aligned to `align`.
pub fn merge<'a>(atoms: &[&'a [u8]], unit: Unit, align: u64) -> Result<Vec<Merged<'a>>> {
    let mut atoms: Vec<_> = atoms.par_iter().with_max_len(1).map(|bytes| Merged::split(bytes, unit, align)).collect();
    let counts = || atoms.iter().map(|atom| atom.fragments.len() - 1);
    let numbers = running_totals(counts());
    let mut firsts = Interner::default().intern(counts(), |atom, index| atoms[atom].fragment(index))?;
    let insets = if let Unit::Tails(_) = unit { share_tails(&atoms, &mut firsts, align) } else { Vec::new() };
    let firsts_of = |atom: usize| firsts[numbers[atom]..numbers[atom + 1]].iter().zip(numbers[atom] as u32..);
    let room = |atom: &Merged<'_>, index: usize| (atom.fragment(index).len() as u64).next_multiple_of(align);

    let size = |(index, atom): (usize, &Merged<'_>)| -> u64 {
        let own = firsts_of(index).enumerate().filter(|&(_, (&first, number))| first == number);
        own.map(|(index, _)| room(atom, index)).sum()
    };
    let sizes: Vec<_> = atoms.par_iter().enumerate().map(size).collect();
    let mut end = 0u32;
    for (atom, size) in atoms.iter_mut().zip(sizes) {
        atom.start = end;
        end = u32::try_from(size.saturating_add(end.into())).map_err(|_| {
            Error::limit(problem!("the merged strings of one section pass the limit of 4 GiB", "split the link"))
        })?;
        atom.size = end - atom.start;
    }

    // Each fragment's offset in the pool. The entry of a duplicate is never read.
    let mut places = vec![0; firsts.len()];
    let parts = split(&mut places, numbers.windows(2).map(|pair| pair[1] - pair[0]));
    parts.into_par_iter().zip(&atoms).enumerate().for_each(|(index, (places, atom))| {
        let mut next = atom.start;
        for (index, (&first, number)) in firsts_of(index).enumerate() {
            places[index] = next;
            next += if first == number { room(atom, index) as u32 } else { 0 };
        }
    });
    atoms.par_iter_mut().enumerate().for_each(|(index, atom)| {
        let fragments = atom.fragments.iter_mut().zip(firsts_of(index));
        fragments.for_each(|(fragment, (&first, _))| fragment.to = places[first as usize]);
        let insets = insets.get(numbers[index]..numbers[index + 1]).unwrap_or_default();
        atom.fragments.iter_mut().zip(insets).for_each(|(fragment, inset)| fragment.to += inset);
    });
    Ok(atoms)
}

/// Points each fragment that ends a longer one at that one, in `firsts`. Returns how far into its host each one starts.
fn share_tails(atoms: &[Merged<'_>], firsts: &mut [u32], align: u64) -> Vec<u32> {
    let all = atoms.iter().flat_map(|atom| (0..atom.fragments.len() - 1).map(|index| atom.fragment(index)));
    let mut distinct: Vec<_> = all.zip(0..).filter(|&(_, number)| firsts[number as usize] == number).collect();
    // Read backwards and sorted downwards, a string comes after those that it ends. It keeps its alignment only in a
    // host whose length leaves the same remainder.
    let remainder = |bytes: &[u8]| bytes.len() as u64 % align;
    distinct.par_sort_unstable_by(|(a, _), (b, _)| {
        remainder(a).cmp(&remainder(b)).then_with(|| b.iter().rev().cmp(a.iter().rev()))
    });
    let (mut hosts, mut host) = (vec![(0, 0); firsts.len()], (&[][..], 0));
    for (bytes, number) in distinct {
        if remainder(host.0) != remainder(bytes) || !host.0.ends_with(bytes) {
            host = (bytes, number);
        }
        hosts[number as usize] = (host.1, (host.0.len() - bytes.len()) as u32);
    }
    let redirect = |first: &mut u32| {
        let (host, inset) = hosts[*first as usize];
        *first = host;
        inset
    };
    firsts.iter_mut().map(redirect).collect()
}

impl<'a> Merged<'a> {
    fn split(bytes: &'a [u8], unit: Unit, align: u64) -> Self {
        let (mut fragments, mut guide) = (Vec::new(), Vec::with_capacity(bytes.len().div_ceil(STRIDE)));
        let mut from = 0;
        let mut cut = |end: usize| {
            if end > from {
                guide.resize(end.div_ceil(STRIDE), fragments.len() as u32);
                fragments.push(Fragment { from: from as u32, to: 0 });
                from = end;
            }
        };
        match unit {
            Unit::Strings(1) | Unit::Tails(1) => memchr::memchr_iter(0, bytes).for_each(|at| cut(at + 1)),
            Unit::Strings(width) | Unit::Tails(width) => {
                let characters = bytes.chunks_exact(width as usize).zip(1..);
                let zeros = characters.filter(|(character, _)| character.iter().all(|&byte| byte == 0));
                zeros.for_each(|(_, count)| cut(count * width as usize));
            }
            Unit::Constants(width) => (0..bytes.len()).step_by(width as usize).for_each(&mut cut),
        }
        cut(bytes.len());
        fragments.push(Fragment { from: bytes.len() as u32, to: 0 });
        Self { bytes, fragments, guide, start: 0, size: 0, align }
    }

    #[inline]
    fn fragment(&self, index: usize) -> &'a [u8] {
        &self.bytes[self.fragments[index].from as usize..self.fragments[index + 1].from as usize]
    }

    /// Where in the pool a byte of the input lies. An offset outside the atom counts from the nearest fragment.
    #[inline]
    pub fn translate(&self, offset: u64) -> u64 {
        let inside = (offset as i64).min(self.bytes.len() as i64 - 1).max(0) as usize;
        let Some(&(mut index)) = self.guide.get(inside / STRIDE) else { return offset };
        while self.fragments[index as usize + 1].from as usize <= inside {
            index += 1;
        }
        let Fragment { from, to } = self.fragments[index as usize];
        offset.wrapping_sub(from.into()).wrapping_add(to.into())
    }

    /// Appends the fragments that stay in this atom.
    pub fn write(&self, out: &mut Vec<u8>) {
        let (base, mut next) = (out.len(), 0);
        for (index, fragment) in self.fragments[..self.fragments.len() - 1].iter().enumerate() {
            // A duplicate points behind this place, and a tail into the middle of another fragment.
            if u64::from(fragment.to) == u64::from(self.start) + next {
                out.resize(base + next as usize, 0);
                out.extend_from_slice(self.fragment(index));
                next = ((out.len() - base) as u64 + self.align - 1) & !(self.align - 1);
            }
        }
        out.resize(base + self.size as usize, 0);
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn pool(merged: &[Merged<'_>]) -> Vec<u8> {
        let mut pool = Vec::new();
        merged.iter().for_each(|atom| atom.write(&mut pool));
        pool
    }

    #[test]
    fn strings_stay_where_they_were_first_seen() {
        let merged = merge(&[b"one\0two\0one\0", b"", b"two\0three\0"], Unit::Strings(1), 1).unwrap();
        assert_eq!(pool(&merged), b"one\0two\0three\0");
        assert_eq!([0, 5, 10].map(|offset| merged[2].translate(offset)), [4, 9, 14]);
    }

    #[test]
    fn a_tail_lies_in_its_host_if_it_stays_aligned() {
        let atoms = [&b"fox\0ox\0"[..], b"a fox\0fox\0"];
        assert_eq!(pool(&merge(&atoms, Unit::Tails(1), 1).unwrap()), b"a fox\0");
        assert_eq!(pool(&merge(&atoms, Unit::Tails(1), 2).unwrap()), b"ox\0\0a fox\0");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_byte_is_found_where_it_is_said_to_be(
            atoms in prop::collection::vec(prop::collection::vec(0..3u8, 0..200), 0..5),
            unit in prop::sample::select(&[Unit::Strings(1), Unit::Strings(2), Unit::Tails(1), Unit::Tails(2), Unit::Constants(4)][..]),
            align in prop::sample::select(&[1, 2, 8][..]),
        ) {
            let merged = merge(&atoms.iter().map(Vec::as_slice).collect::<Vec<_>>(), unit, align).unwrap();
            let pool = pool(&merged);
            for (bytes, merged) in atoms.iter().zip(&merged) {
                let found: Vec<_> = (0..bytes.len() as u64).map(|at| pool[merged.translate(at) as usize]).collect();
                prop_assert_eq!(&found, bytes);
                prop_assert_eq!(merged.translate(0) % align, 0);
            }
        }
    }
}
