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
pub struct PieceId {
    pub object: ObjectId,
    pub index: u32,
}

/// The methods by which a format's program finds a piece, given its `objects` and the field of each that lists them.
macro_rules! piece_accessors {
    ($object:ty, $piece:ty, $($pieces:ident).+) => {
        #[inline]
        pub fn object(&self, piece: PieceId) -> &$object {
            &self.objects[piece.object.index()]
        }

        #[inline]
        pub fn piece(&self, piece: PieceId) -> &$piece {
            &self.object(piece).$($pieces).+[piece.index as usize]
        }

        pub fn piece_mut(&mut self, piece: PieceId) -> &mut $piece {
            &mut self.objects[piece.object.index()].$($pieces).+[piece.index as usize]
        }

        pub fn piece_counts(&self) -> impl Iterator<Item = usize> {
            self.objects.iter().map(|object| object.$($pieces).+.len())
        }
    };
}
pub(crate) use piece_accessors;

/// One value for each piece of each object.
#[derive(Debug)]
pub struct PerPiece<T> {
    starts: Vec<usize>,
    values: Vec<T>,
}

impl<T: Send> PerPiece<T> {
    /// `counts` gives the number of pieces of each object.
    pub fn new(counts: impl Iterator<Item = usize>, value: impl Fn() -> T + Sync) -> Self {
        let starts = running_totals(counts);
        Self { values: filled(starts.last().copied().unwrap_or(0), value), starts }
    }
}

impl<T> Index<PieceId> for PerPiece<T> {
    type Output = T;

    #[inline]
    fn index(&self, piece: PieceId) -> &T {
        &self.values[self.starts[piece.object.index()] + piece.index as usize]
    }
}

impl<T> IndexMut<PieceId> for PerPiece<T> {
    #[inline]
    fn index_mut(&mut self, piece: PieceId) -> &mut T {
        &mut self.values[self.starts[piece.object.index()] + piece.index as usize]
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
