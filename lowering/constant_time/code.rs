//! What a format tells the audit about a link's code: its bytes, its symbols, and where its relocations lead.
//!
//! The audit reads input sections once names are resolved and garbage is collected. What a link does after that changes
//! no instruction that matters: a thunk, a veneer or a PLT entry only leads on, and a folded function has its twin's code.

use crate::dwarf::locate::Source;
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::inputs::File;

pub trait Code<'a>: Sync {
    /// Each object in the order of its id, and whether it is marked.
    fn objects(&self) -> Vec<(File<'a>, bool)>;

    /// The definitions that won the names which marked objects define. One with no offset is its whole atom.
    fn copies(&self) -> Vec<(AtomId, Option<u64>)>;

    /// An object's code and data that are kept, in order, less its unwind tables.
    fn atoms(&self, object: ObjectId) -> Vec<Atom<'a>>;

    /// An object's labels, in any order. Those outside its code are ignored.
    fn labels(&self, object: ObjectId) -> Vec<Label<'a>>;

    /// The source file and line of each of some places in an object.
    fn sources(&self, object: ObjectId, places: &[Place]) -> Vec<Option<Source>>;
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    pub atom: AtomId,
    pub offset: u64,
}

pub struct Atom<'a> {
    pub id: AtomId,
    pub is_code: bool,
    pub bytes: &'a [u8],
    pub references: Vec<Reference<'a>>,
}

/// A relocation, with its symbol resolved and its addend added.
#[derive(Clone, Copy)]
pub struct Reference<'a> {
    pub offset: u64,
    pub form: Form,
    pub referent: Referent<'a>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// The address, or a part of it.
    Absolute,
    /// The distance from the field's first byte.
    Relative,
    /// The field of a branch or a call. On x86-64 those are `Relative`.
    Branch,
    /// The address of a slot that holds the address, such as a GOT entry.
    Slot,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Referent<'a> {
    pub target: Target,
    /// The C name, if the symbol is global.
    pub name: &'a [u8],
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Target {
    Here(Place),
    /// Here, unless the loader prefers another image's definition.
    Replaceable(Place),
    /// In another image, or at a fixed address.
    Import,
    /// An indirect function, which its resolver chooses at load.
    Chosen,
    /// No call of it runs: it is a weak symbol that nothing defines, or the link rewrites the call away.
    Nowhere,
    /// No address that the audit can follow, such as a thread-local's offset.
    Unknown,
}

#[derive(Clone, Copy)]
pub struct Label<'a> {
    pub place: Place,
    /// 0 if it is not stated.
    pub size: u64,
    /// The C name.
    pub name: &'a [u8],
    pub kind: LabelKind,
    pub is_global: bool,
}

/// Of several labels at one place, the least names the function.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum LabelKind {
    Function,
    /// A symbol with no type, which starts a function unless it is used as data.
    Untyped,
    /// A local label with no type, which starts a function only if it is called.
    Local,
    /// The start of a function, as an unwind table states it.
    Frame,
    Variable,
    /// The mapping symbols `$d` and `$x`. Each holds until the next.
    DataStart,
    CodeStart,
}

impl Place {
    pub fn plus(self, distance: i64) -> Self {
        Self { offset: self.offset.wrapping_add_signed(distance), ..self }
    }
}

impl Referent<'_> {
    pub fn nameless(target: Target) -> Self {
        Self { target, name: b"" }
    }

    pub fn place(self) -> Option<Place> {
        if let Target::Here(place) | Target::Replaceable(place) = self.target { Some(place) } else { None }
    }

    pub fn plus(self, distance: i64) -> Self {
        let target = match self.target {
            Target::Here(place) => Target::Here(place.plus(distance)),
            Target::Replaceable(place) => Target::Replaceable(place.plus(distance)),
            other => other,
        };
        Self { target, ..self }
    }
}

impl Label<'_> {
    pub fn nameless(kind: LabelKind, place: Place, size: u64) -> Self {
        Self { place, size, name: b"", kind, is_global: false }
    }
}

/// If a name is that of a function's cold part, as `f.cold` and `f.cold.1` are: the function's name.
pub fn hot_name(name: &[u8]) -> Option<&[u8]> {
    memchr::memmem::find(name, b".cold").map(|end| &name[..end])
}
