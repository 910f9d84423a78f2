//! Each type's size and kind, seen through typedefs and qualifiers, and kept up to date as types are added and
//! completed.

use foldhash::HashMap;

use super::encoding::Encoding;
use super::ids::TypeId;
use super::types::{Shape, Type};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// Not yet known: it depends on the type of this index, which is still opaque.
    Open(usize),
    Void,
    Function,
    /// A namespace or a `using`, which no value can have.
    Name,
    Base(Encoding, u8),
    /// With the encoding and the size of its base type.
    Enum(Encoding, u8),
    /// Any other type, with its size. An array of unknown length has size 0.
    Bytes(u64),
}

impl Layout {
    pub fn size(self) -> Option<u64> {
        match self {
            Self::Open(_) | Self::Void | Self::Function | Self::Name => None,
            Self::Base(_, size) | Self::Enum(_, size) => Some(size.into()),
            Self::Bytes(size) => Some(size),
        }
    }

    /// The bits of a number that a type of this layout holds, with zeros above them.
    pub fn unsigned(self, number: i64) -> u64 {
        match self.size() {
            Some(size @ ..8) => number as u64 & ((1 << (8 * size)) - 1),
            _ => number as u64,
        }
    }

    /// The number that a type of this layout holds in the low bits of `number`.
    pub fn wrapped(self, number: i64) -> i64 {
        match self.size() {
            Some(size @ 1..8) if self.is_signed() => number << (64 - 8 * size) >> (64 - 8 * size),
            _ => self.unsigned(number) as i64,
        }
    }

    pub fn is_signed(self) -> bool {
        use Encoding::{Signed, SignedChar};
        matches!(self, Self::Base(Signed | SignedChar, _) | Self::Enum(Signed | SignedChar, _))
    }
}

#[derive(Clone, Debug)]
pub struct Layouts {
    /// The size of a pointer.
    word: u8,
    all: Vec<Layout>,
    /// For each type whose layout is `Open`, the types that take their layout directly from it.
    waiting: HashMap<usize, Vec<usize>>,
}

impl Layouts {
    pub fn new(word: u8) -> Self {
        Self { word, all: Vec::new(), waiting: HashMap::default() }
    }

    pub fn get(&self, ty: TypeId) -> Layout {
        self.all.get(ty.index()).copied().unwrap_or(Layout::Open(ty.index()))
    }

    /// The layout that a type would have at an index.
    pub fn of(&self, ty: &Type, index: usize) -> Layout {
        match (&ty.shape, made_of(ty).map_or(Layout::Void, |part| self.get(part))) {
            (&Shape::Base { encoding, size, .. }, _) => Layout::Base(encoding, size),
            (Shape::Pointer { .. } | Shape::Reference { .. } | Shape::Unspecified { .. }, _) => {
                Layout::Bytes(self.word.into())
            }
            (&Shape::MemberPointer { size, .. }, _) => Layout::Bytes(size.into()),
            (Shape::Slice { .. }, _) => Layout::Bytes(2 * u64::from(self.word)),
            (Shape::Namespace { .. } | Shape::Using { .. }, _) => Layout::Name,
            (Shape::Function { .. }, _) => Layout::Function,
            (Shape::Opaque { .. }, _) => Layout::Open(index),
            (Shape::Struct { size, .. } | Shape::Union { size, .. } | Shape::TaggedUnion { size, .. }, _) => {
                Layout::Bytes(*size)
            }
            (Shape::Enum { .. }, Layout::Base(encoding, size)) => Layout::Enum(encoding, size),
            (Shape::Array { count, .. }, part) if let Some(size) = part.size() => {
                Layout::Bytes(size.saturating_mul(count.unwrap_or(0)))
            }
            (&Shape::Vector { count, .. }, part) if let Some(size) = part.size() => {
                Layout::Bytes(size.saturating_mul(count.into()).checked_next_power_of_two().unwrap_or(u64::MAX))
            }
            (_, part) => part,
        }
    }

    /// Computes the layout of a type that was just added or completed, and of the types that were waiting for it.
    pub fn settle(&mut self, types: &[Type], index: usize) {
        let layout = self.of(&types[index], index);
        if index == self.all.len() {
            self.all.push(layout);
        }
        self.all[index] = layout;
        if let Layout::Open(_) = layout {
            made_of(&types[index])
                .into_iter()
                .for_each(|part| self.waiting.entry(part.index()).or_default().push(index));
            return;
        }
        let mut due = self.waiting.remove(&index).unwrap_or_default();
        while let Some(index) = due.pop() {
            self.all[index] = self.of(&types[index], index);
            due.extend(self.waiting.remove(&index).into_iter().flatten());
        }
    }
}

/// The type from which `ty` takes its layout.
fn made_of(ty: &Type) -> Option<TypeId> {
    match ty.shape {
        Shape::Const { of }
        | Shape::Volatile { of }
        | Shape::Restrict { of }
        | Shape::Atomic { of }
        | Shape::Typedef { of, .. } => of,
        Shape::Array { of, .. } | Shape::Vector { of, .. } | Shape::Enum { of, .. } => Some(of),
        _ => None,
    }
}
