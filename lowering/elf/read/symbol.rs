//! A symbol, local or global, as every phase after resolution sees it.

use bitflags::bitflags;
use object::elf::{self, SymbolInfo, SymbolOther, SymbolType, SymbolVisibility};

use crate::lowering::link::ids::AtomId;

/// The `st_other` bit for a variant calling convention (`STO_AARCH64_VARIANT_PCS`), which lazy binding would break.
pub const VARIANT_CALL: u8 = 0x80;

#[derive(Clone, Copy, Debug)]
pub struct Symbol {
    pub place: Place,
    pub info: SymbolInfo,
    pub other: SymbolOther,
    pub traits: Traits,
    /// From the start of its place. For a common symbol, its alignment.
    pub value: u64,
    pub size: u64,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    Undefined,
    Absolute,
    Atom(AtomId),
    /// In a section that is not part of the link, such as a group that lost.
    Dropped,
    /// A common symbol that has no storage yet. Only relocatable output leaves it so.
    Common,
    /// A shared library's symbol with this index.
    Library {
        library: u32,
        index: u32,
    },
    /// A linker-defined symbol, by its index in `Program::linker_defined`.
    LinkerDefined(u32),
}

bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u16 {
        /// An object or a setting names it.
        const USED = 1;
        /// An object refers to it, and not weakly.
        const STRONG = 1 << 1;
        /// A shared library defines it or refers to it.
        const SHARED = 1 << 2;
        /// `HIDDEN`, `PROTECTED`, `THREAD_LOCAL`: some object gives the symbol that visibility or type.
        const HIDDEN = 1 << 3;
        const PROTECTED = 1 << 4;
        const THREAD_LOCAL = 1 << 5;
        /// The loader chooses its definition.
        const PREEMPTIBLE = 1 << 6;
        const EXPORTED = 1 << 7;
        /// An export directive exports it, even if it is hidden.
        const DIRECTED = 1 << 8;
        /// It is global in the inputs and local in the output.
        const LOCALISED = 1 << 9;
        /// It is undefined, and a reference to it is to be reported.
        const MISSING = 1 << 10;
        /// It is common, and may lie beyond the reach of 32 bits.
        const LARGE = 1 << 11;
        /// Some object names it with a version.
        const VERSIONED = 1 << 14;
        /// Some object marks it with `VARIANT_CALL`.
        const VARIANT = 1 << 15;
    }
}

impl Symbol {
    pub const UNDEFINED: Self = Self::new(Place::Undefined, elf::STT_NOTYPE, 0);

    pub const fn new(place: Place, kind: SymbolType, value: u64) -> Self {
        let info = SymbolInfo(elf::STB_GLOBAL.0 << 4 | kind.0);
        Self { place, info, other: SymbolOther(0), traits: Traits::empty(), value, size: 0 }
    }

    #[inline]
    pub fn is(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    #[inline]
    pub fn kind(&self) -> SymbolType {
        self.info.st_type()
    }

    pub fn is_weak(&self) -> bool {
        self.info.st_bind() == elf::STB_WEAK
    }

    pub fn is_function(&self) -> bool {
        matches!(self.kind(), elf::STT_FUNC | elf::STT_GNU_IFUNC)
    }

    /// Whether this image defines it.
    pub fn is_defined(&self) -> bool {
        matches!(self.place, Place::Absolute | Place::Atom(_) | Place::Common | Place::LinkerDefined(_))
    }

    /// Whether it is an ifunc that this image resolves itself, by calling its resolver at load time.
    #[inline]
    pub fn is_ifunc(&self) -> bool {
        self.kind() == elf::STT_GNU_IFUNC && !self.is(Traits::PREEMPTIBLE)
    }

    /// Whether its value stays the same wherever the image is loaded.
    #[inline]
    pub fn is_constant(&self) -> bool {
        matches!(self.place, Place::Absolute | Place::Undefined | Place::Dropped)
    }

    /// The index of the shared library that defines it.
    pub fn library(&self) -> Option<usize> {
        if let Place::Library { library, .. } = self.place { Some(library as usize) } else { None }
    }

    pub fn visibility(&self) -> SymbolVisibility {
        self.other.visibility()
    }

    pub fn set_visibility(&mut self, visibility: SymbolVisibility) {
        self.other = self.other.with_visibility(visibility);
    }
}
