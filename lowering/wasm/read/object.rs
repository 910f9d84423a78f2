//! A relocatable object, as a link holds it.

use std::ops::Range;

use wasmparser::{InitFunc, SymbolFlags};

use super::relocation_types::Relocation;
use crate::lowering::link::ids::{AtomId, ObjectId, SymbolId};
use crate::lowering::link::inputs::File;
use crate::lowering::link::mentions::{Mentions, Role};
use crate::lowering::link::pack::Align;
use crate::lowering::plan::wasm::USUAL_MODULE;
use crate::lowering::wasm::machine::Space;

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Traits: u8 {
        const IMPORT = 1;
        /// Holds only strings, which may be shared.
        const STRINGS = 1 << 1;
        const THREAD_LOCAL = 1 << 2;
        /// Is kept whenever anything of its object is.
        const RETAINED = 1 << 3;
        /// Belongs to a COMDAT group that lost, or to a section that is stripped.
        const DISCARDED = 1 << 4;
        /// Is only an address, which the layout gives it.
        const MARKER = 1 << 5;
        /// Is in the output.
        const KEPT = 1 << 6;
    }
}

/// A function, table, global or tag, defined or imported; a data segment; or a custom section.
#[derive(Clone, Debug)]
pub struct Atom<'a> {
    pub name: &'a str,
    /// The bytes to copy to the output: a function's size and body, a global's type and value, a table's type, or the
    /// contents of a segment or section. For an imported global or table, its type.
    pub bytes: &'a [u8],
    /// Where the bytes start in the input's section.
    pub start: u32,
    /// The atom's range of `Object::relocations`.
    pub relocations: Range<u32>,
    /// For a function or a tag, its type's index in `Object::types`.
    pub signature: u32,
    /// An import's index in `Object::imports`, or a custom section's in `Object::section_relocations`.
    pub detail: u32,
    /// Where the atom is in the output: an index, an address, or an offset in a section. For merged strings, where
    /// their pool is.
    pub place: u32,
    /// The length of the LEB128 size that starts a function's `bytes`. Code offsets count from after it.
    pub size_prefix: u8,
    pub space: Space,
    pub align: Align,
    pub traits: Traits,
}

impl<'a> Atom<'a> {
    pub fn new(space: Space, name: &'a str, bytes: &'a [u8]) -> Self {
        let (start, relocations, signature, detail, place, align, traits) = Default::default();
        Self { name, bytes, start, relocations, signature, detail, place, size_prefix: 0, space, align, traits }
    }

    #[inline]
    pub fn is(&self, traits: Traits) -> bool {
        self.traits.intersects(traits)
    }

    /// Gives a function its size and body.
    pub fn set_body(&mut self, bytes: &'a [u8]) {
        self.bytes = bytes;
        self.size_prefix = bytes.iter().position(|&byte| byte < 0x80).map_or(0, |last| last as u8 + 1);
    }
}

#[derive(Clone, Debug)]
pub struct Symbol<'a> {
    pub name: &'a str,
    pub flags: SymbolFlags,
    pub space: Space,
    /// The object's own definition or import. Undefined and absolute data have none.
    pub atom: Option<u32>,
    pub offset: u32,
    pub size: u32,
    /// The id of the symbol's name. A local symbol has none, and leaves this 0.
    pub id: SymbolId,
    /// Whether the object calls the function. An object that only takes its address may declare a wrong signature.
    pub called: bool,
}

impl<'a> Symbol<'a> {
    pub fn new(space: Space, name: &'a str, flags: SymbolFlags, atom: Option<u32>) -> Self {
        Self { name, flags, space, atom, offset: 0, size: 0, id: SymbolId(0), called: false }
    }

    #[inline]
    pub fn is(&self, flags: SymbolFlags) -> bool {
        self.flags.intersects(flags)
    }

    #[inline]
    pub fn is_global(&self) -> bool {
        !self.is(SymbolFlags::BINDING_LOCAL)
    }
}

/// What a symbol stands for, once the link has chosen.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// An atom and, for data, an offset in it.
    Atom(AtomId, u32),
    /// An absolute address, or 0 for a weak reference that nothing answers.
    Absolute(u32),
    Missing,
}

impl Target {
    #[inline]
    pub fn atom(self) -> Option<AtomId> {
        if let Self::Atom(atom, _) = self { Some(atom) } else { None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Binding {
    pub target: Target,
    /// The trapping stub that the object's calls go to, if the target is absent or has another signature.
    pub stub: Option<u32>,
}

pub struct Group<'a> {
    pub name: &'a str,
    pub atoms: Vec<u32>,
}

#[derive(Default)]
pub struct Object<'a> {
    pub file: File<'a>,
    pub id: ObjectId,
    /// Function types, encoded.
    pub types: Vec<&'a [u8]>,
    /// The module and field of each import.
    pub imports: Vec<(&'a str, &'a str)>,
    pub atoms: Vec<Atom<'a>>,
    pub symbols: Vec<Symbol<'a>>,
    /// By symbol.
    pub bindings: Vec<Binding>,
    /// The relocations of code and data, with offsets from their atom's start.
    pub relocations: Vec<Relocation>,
    /// The relocations of custom sections are many and needed once, so they stay encoded until they are applied.
    pub section_relocations: Vec<&'a [u8]>,
    pub groups: Vec<Group<'a>>,
    pub constructors: Vec<InitFunc>,
    /// The names that the object gives the functions it exports, by atom and sorted.
    pub export_names: Vec<(u32, &'a str)>,
    /// Each feature in `target_features`, and whether the object uses it (true) or forbids it (false).
    pub features: Vec<(&'a str, bool)>,
    /// The entries of `producers`: a field, a tool and its version.
    pub producers: Vec<[&'a str; 3]>,
    /// The contents of the `.neutral` section, if any.
    pub record: &'a [u8],
    /// Whether the code takes the function table to be table 0, with no relocation to say so.
    pub assumes_table: bool,
    /// Whether the code bears the constant-time mark.
    pub is_constant_time: bool,
    /// Whether any of the object is in the output, so that its constructors run.
    pub is_present: bool,
}

impl<'a> Object<'a> {
    /// What the resolver needs to know of each global symbol, in order.
    pub fn mentions(&self) -> Mentions<'a> {
        let mut mentions = Mentions::with_capacity(self.symbols.len());
        for symbol in self.symbols.iter().filter(|symbol| symbol.is_global()) {
            let role = match (symbol.is(SymbolFlags::UNDEFINED), symbol.is(SymbolFlags::BINDING_WEAK)) {
                (false, false) => Role::Defines,
                // As in wasm-ld, a weak definition does not stop an earlier member from being extracted.
                (false, true) => Role::Provides,
                (true, false) => Role::Needs,
                (true, true) => Role::Mentions,
            };
            mentions.push(symbol.name.as_bytes(), role);
        }
        mentions
    }

    #[inline]
    pub fn atom_id(&self, index: u32) -> AtomId {
        AtomId { object: self.id, index }
    }

    pub fn add_atom(&mut self, atom: Atom<'a>) -> AtomId {
        self.atoms.push(atom);
        self.atom_id(self.atoms.len() as u32 - 1)
    }

    pub fn atoms(&self) -> impl Iterator<Item = (AtomId, &Atom<'a>)> {
        self.atoms.iter().zip(0..).map(|(atom, index)| (self.atom_id(index), atom))
    }

    pub fn kept(&self) -> impl Iterator<Item = (AtomId, &Atom<'a>)> {
        self.atoms().filter(|(_, atom)| atom.is(Traits::KEPT))
    }

    #[inline]
    pub fn atom_of(&self, symbol: &Symbol<'_>) -> Option<&Atom<'a>> {
        symbol.atom.map(|index| &self.atoms[index as usize])
    }

    #[inline]
    pub fn relocations_of(&self, atom: &Atom<'_>) -> &[Relocation] {
        &self.relocations[atom.relocations.start as usize..atom.relocations.end as usize]
    }

    pub fn signature(&self, atom: &Atom<'_>) -> &'a [u8] {
        self.types[atom.signature as usize]
    }

    /// The module and field of an undefined symbol whose source says that it is an import.
    pub fn stated_import(&self, symbol: &Symbol<'_>) -> Option<(&'a str, &'a str)> {
        let atom = self.atom_of(symbol).filter(|atom| atom.is(Traits::IMPORT))?;
        let (module, field) = self.imports[atom.detail as usize];
        (symbol.is(SymbolFlags::EXPLICIT_NAME) || module != USUAL_MODULE).then_some((module, field))
    }

    /// The name by which a definition is exported, unless a directive gives another.
    pub fn export_name(&self, symbol: &Symbol<'a>) -> &'a str {
        let atom = symbol.atom.filter(|_| symbol.space == Space::Function && symbol.is(SymbolFlags::EXPORTED));
        let stated = atom.and_then(|atom| self.export_names.binary_search_by_key(&atom, |&(atom, _)| atom).ok());
        stated.map_or(symbol.name, |at| self.export_names[at].1)
    }

    pub fn is_discarded(&self, symbol: &Symbol<'_>) -> bool {
        self.atom_of(symbol).is_some_and(|atom| atom.is(Traits::DISCARDED))
    }

    pub fn defines(&self, symbol: &Symbol<'_>) -> bool {
        !symbol.is(SymbolFlags::UNDEFINED) && !self.is_discarded(symbol)
    }

    /// What a symbol stands for in this object alone.
    #[inline]
    pub fn own_target(&self, symbol: &Symbol<'_>) -> Target {
        symbol.atom.map_or(Target::Absolute(symbol.offset), |index| Target::Atom(self.atom_id(index), symbol.offset))
    }

    /// What a call of a symbol reaches.
    #[inline]
    pub fn callee(&self, symbol: u32) -> Target {
        let Binding { target, stub } = self.bindings[symbol as usize];
        stub.map_or(target, |stub| Target::Atom(self.atom_id(stub), 0))
    }
}
