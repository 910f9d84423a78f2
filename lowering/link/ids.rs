//! The integers by which a link names things, and the tables that they index.

use std::ops::{Index, IndexMut};

use super::parallel::filled;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        pub struct $name(pub u32);

        impl $name {
            pub fn new(index: usize) -> Self {
                Self(index as u32)
            }

            pub fn index(self) -> usize {
                self.0 as usize
            }
        }
    };
}
pub(crate) use id;

id! {
    /// An input file or archive member, by its position on the command line.
    FileId
}
id! {
    /// An object that was taken into the link, in command-line order.
    ObjectId
}
id! {
    /// A symbol. Global names come first, in order of first mention.
    SymbolId
}

/// A unit of an object that is kept or dropped whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct AtomId {
    pub object: ObjectId,
    pub index: u32,
}

/// Defines a format's `Program::atom` and its kin, given the types of an object and an atom, and the object's field
/// that lists its atoms.
macro_rules! atom_accessors {
    ($object:ty, $atom:ty, $($atoms:ident).+) => {
        #[inline]
        pub fn object(&self, atom: AtomId) -> &$object {
            &self.objects[atom.object.index()]
        }

        #[inline]
        pub fn atom(&self, atom: AtomId) -> &$atom {
            &self.object(atom).$($atoms).+[atom.index as usize]
        }

        pub fn atom_mut(&mut self, atom: AtomId) -> &mut $atom {
            &mut self.objects[atom.object.index()].$($atoms).+[atom.index as usize]
        }

        pub fn atom_counts(&self) -> impl Iterator<Item = usize> {
            self.objects.iter().map(|object| object.$($atoms).+.len())
        }
    };
}
pub(crate) use atom_accessors;

/// One value for each atom of each object.
#[derive(Debug)]
pub struct PerAtom<T> {
    starts: Vec<usize>,
    values: Vec<T>,
}

impl<T: Send> PerAtom<T> {
    /// `counts` gives the number of atoms of each object.
    pub fn new(counts: impl Iterator<Item = usize>, value: impl Fn() -> T + Sync) -> Self {
        let starts = running_totals(counts);
        Self { values: filled(starts.last().copied().unwrap_or(0), value), starts }
    }
}

impl<T> Index<AtomId> for PerAtom<T> {
    type Output = T;

    #[inline]
    fn index(&self, atom: AtomId) -> &T {
        &self.values[self.starts[atom.object.index()] + atom.index as usize]
    }
}

impl<T> IndexMut<AtomId> for PerAtom<T> {
    #[inline]
    fn index_mut(&mut self, atom: AtomId) -> &mut T {
        &mut self.values[self.starts[atom.object.index()] + atom.index as usize]
    }
}

/// Where each of some consecutive runs starts, and then where the last one ends.
pub fn running_totals(lengths: impl Iterator<Item = usize>) -> Vec<usize> {
    let mut total = 0;
    let ends = lengths.map(|length| {
        total += length;
        total
    });
    std::iter::once(0).chain(ends).collect()
}
