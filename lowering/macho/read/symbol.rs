//! What a name stands for.

use crate::lowering::link::ids::AtomId;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Place {
    #[default]
    Undefined,
    /// At this offset in an atom.
    Atom(AtomId, u32),
    /// An absolute value. It is stored as little-endian bytes, since a `u64`'s alignment would make `Symbol` larger.
    Absolute([u8; 8]),
    /// The image's own header.
    Header,
    /// The start or end of a section or segment, by its index in `Program::boundaries`.
    Boundary(u32),
    /// In one of the program's libraries.
    Library(u32),
    /// In whichever image dyld finds it first.
    LookedUp,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Flags: u16 {
        /// A definition, here or in a library, that gives way to others.
        const WEAK = 1;
        /// A private external: visible throughout this link, and not exported.
        const HIDDEN = 1 << 1;
        /// `.weak_def_can_be_hidden`: each object that uses the symbol has a copy and none compares its address, so it
        /// need not be exported.
        const UNSHARED = 1 << 2;
        const EXPORTED = 1 << 3;
        /// Some object refers to it.
        const USED = 1 << 4;
        /// A thread-local's descriptor.
        const THREAD_LOCAL = 1 << 5;
        /// A thread-local's initial value, in the template of each thread's block.
        const THREAD_DATA = 1 << 6;
        /// A weak import, which may be missing at run time.
        const OPTIONAL = 1 << 7;
        /// A definition that dyld may replace with another image's.
        const REPLACEABLE = 1 << 8;
        /// A definition that replaces a library's weak one.
        const OVERRIDES = 1 << 9;
        /// `strip` must not remove the symbol.
        const REFERENCED_DYNAMICALLY = 1 << 10;
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Symbol {
    pub place: Place,
    pub flags: Flags,
}

impl Symbol {
    pub fn hidden(place: Place) -> Self {
        Self { place, flags: Flags::HIDDEN }
    }

    #[inline]
    pub fn is(&self, any: Flags) -> bool {
        self.flags.intersects(any)
    }

    #[inline]
    pub fn is_import(&self) -> bool {
        matches!(self.place, Place::Library(_) | Place::LookedUp)
    }

    /// Whether only dyld knows its address.
    #[inline]
    pub fn is_bound(&self) -> bool {
        self.is_import() || self.is(Flags::REPLACEABLE)
    }

    /// Whether dyld picks one definition among all the images that have one.
    pub fn is_coalesced(&self) -> bool {
        self.is(Flags::WEAK) && self.is_bound()
    }

    #[inline]
    pub fn atom(&self) -> Option<AtomId> {
        if let Place::Atom(atom, _) = self.place { Some(atom) } else { None }
    }
}
