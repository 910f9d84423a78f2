//! The neutral object: what a compiler knows of its code, in no format's terms.
//!
//! Every record is checked as it is added, so an `Object` holds no id that it did not give out and no offset past an
//! end. What only the whole can show is left to [`Object::check_whole`].
//!
//! This file and its neighbours define the records and the `Object` that holds them. `check` validates records, `build`
//! has the public methods that check a record and add it, and `json` reads and writes the same records as JSON.

pub mod body;
mod build;
pub mod call;
pub mod check;
pub mod chunked;
pub mod code;
pub mod definition;
mod description;
pub mod encoding;
pub mod exceptions;
pub mod frame;
pub mod ids;
pub mod instruction;
pub mod json;
pub mod kept;
pub mod layout;
mod linkage;
pub mod member;
pub mod operation;
pub mod position;
pub mod register;
pub mod reloc;
pub mod rule;
pub mod scope;
pub mod section;
pub mod signature;
pub mod source;
pub mod storage;
pub mod symbol;
mod type_builders;
pub mod types;
mod wasm;

use std::collections::BTreeMap;
use std::hash::BuildHasher;
use std::sync::Arc;

use foldhash::HashSet;
use hashbrown::HashTable;

use self::chunked::ChunkedVec;
use self::exceptions::CallSite;
use self::frame::Frame;
use self::ids::{Id, SymbolId, Tag};
use self::layout::Layouts;
use self::register::Machine;
use self::source::Unit;
use self::symbol::{Accessor, Equate, Hook, Place, Section, Symbol, SymbolKind};
use self::types::Type;
use super::error::{Error, Problem, Result};
use super::export::Export;
use super::target::{Arch, Target};

/// Code and data with their exports, lines, types, frames and thread-locals, ready to link for any format.
///
/// Declare what functions refer to, build each [`Definition`](crate::Definition) on any thread, and [`define`](Self::define) them in the
/// order in which they are to lie. A wrong record is refused by the call that adds it, with [`Error::Record`], and
/// leaves the object as it was.
///
/// ```
/// use downhaul::{Definition, Link, Object, Reloc, SymbolKind};
///
/// let mut object = Object::new("windows-x86_64".parse()?);
/// let inner = object.declare("inner", SymbolKind::Function)?;
/// // jmp inner
/// object.define(Definition::function("outer", [0xe9, 0, 0, 0, 0]).relocation(1, Reloc::Call, inner, 0).export())?;
/// // ret
/// object.define(Definition::function("inner", [0xc3]))?;
///
/// assert!(object.to_json()?.contains("downhaul.object.v1"));
/// assert!(Link::shared("demo").object(object).run()?.bytes().starts_with(b"MZ"));
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Object {
    tag: Tag,
    arch: Arch,
    /// `None` for an object read from JSON, which names only an architecture.
    pub(crate) target: Option<Target>,
    needs_dit: bool,
    pub(crate) dwarf_frames: bool,
    pub(crate) exports_as_symbols: bool,
    pub(crate) sections: ChunkedVec<Section>,
    pub(crate) symbols: ChunkedVec<Symbol>,
    /// Each symbol's index, with the hash of its name.
    names: HashTable<(u32, u32)>,
    /// File names and frames, each held once, since most functions share theirs with others.
    files: HashSet<Arc<str>>,
    frames: HashSet<Arc<Frame>>,
    pub(crate) exports: Vec<Export>,
    pub(crate) constructors: Vec<Hook>,
    pub(crate) destructors: Vec<Hook>,
    pub(crate) accessors: Vec<Accessor>,
    /// By function. No list is empty.
    pub(crate) call_sites: BTreeMap<SymbolId, Vec<CallSite>>,
    pub(crate) equates: BTreeMap<SymbolId, Equate>,
    pub(crate) units: Vec<Unit>,
    pub(crate) types: Vec<Type>,
    pub(crate) layouts: Layouts,
    /// Whether an opaque type was completed after some definition was added. `check_whole` then rechecks the
    /// definitions.
    has_late_types: bool,
    /// The text of source files, by path.
    pub(crate) sources: BTreeMap<String, String>,
    /// The names by which wasm imports symbols, by their indexes. Any other import goes by its symbol's name.
    pub(crate) import_names: BTreeMap<usize, String>,
    /// wasm's target features, and whether the code uses each (true) or forbids it (false).
    pub(crate) features: BTreeMap<String, bool>,
}

impl Object {
    /// An empty object. It links for any target of the same architecture, unless it splices in thread-local access.
    pub fn new(target: Target) -> Self {
        Self { target: Some(target), ..Self::for_arch(target.arch) }
    }

    pub(crate) fn for_arch(arch: Arch) -> Self {
        Self {
            tag: Tag::fresh(),
            arch,
            target: None,
            needs_dit: false,
            dwarf_frames: false,
            exports_as_symbols: false,
            sections: ChunkedVec::new(),
            symbols: ChunkedVec::new(),
            names: HashTable::new(),
            files: HashSet::default(),
            frames: HashSet::default(),
            exports: Vec::new(),
            constructors: Vec::new(),
            destructors: Vec::new(),
            accessors: Vec::new(),
            call_sites: BTreeMap::new(),
            equates: BTreeMap::new(),
            units: Vec::new(),
            types: Vec::new(),
            layouts: Layouts::new(Machine::of(arch).word),
            has_late_types: false,
            sources: BTreeMap::new(),
            import_names: BTreeMap::new(),
            features: BTreeMap::new(),
        }
    }

    /// The architecture of the object's code.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    pub(crate) fn needs_dit(&self) -> bool {
        self.needs_dit
    }

    pub(crate) fn symbol(&self, id: SymbolId) -> &Symbol {
        &self.symbols[id.index()]
    }

    pub(crate) fn symbol_mut(&mut self, id: SymbolId) -> &mut Symbol {
        &mut self.symbols[id.index()]
    }

    /// Every symbol, in the order of first mention.
    pub(crate) fn symbols(&self) -> impl Iterator<Item = (SymbolId, &Symbol)> {
        (0..).zip(self.symbols.iter()).map(|(index, symbol)| (SymbolId(Id::known(self.tag, index)), symbol))
    }

    /// The id of the symbol that has this index.
    pub(crate) fn id_at(&self, index: usize) -> SymbolId {
        SymbolId(Id::known(self.tag, index as u32))
    }

    /// An error that names the definition in which an offset of a section lies.
    pub(crate) fn error_at(&self, section: usize, offset: u32, problem: impl Into<Problem>) -> Error {
        let within = |place: Place| {
            u64::from(offset).checked_sub(place.offset).filter(|&at| place.section == section && at < place.size)
        };
        match self.symbols.iter().find_map(|symbol| Some((symbol, within(symbol.place?)?))) {
            Some((symbol, at)) => symbol.error(problem.into().after(format!("at offset {at}, "))),
            None => {
                Error::record(format!("sections[{section}]"), problem.into().after(format!("at offset {offset}, ")))
            }
        }
    }

    /// An error that names a section's first definition.
    pub(crate) fn error_in(&self, section: usize, problem: impl Into<Problem>) -> Error {
        match self.symbols.iter().find(|symbol| symbol.place.is_some_and(|place| place.section == section)) {
            Some(symbol) => symbol.error(problem),
            None => Error::record(format!("sections[{section}]"), problem),
        }
    }

    pub(crate) fn find(&self, name: &str) -> Option<SymbolId> {
        let hash = hash_name(name);
        let found = self.names.find(spread(hash), |&(i, h)| h == hash && self.symbols[i as usize].name == name);
        found.map(|&(index, _)| SymbolId(Id::known(self.tag, index)))
    }

    fn own(&self, id: SymbolId) -> Result<&Symbol, Problem> {
        id.0.within(self.tag, |index| self.symbols.get(index), "symbol")
    }

    pub(crate) fn expect(&self, id: SymbolId, kind: SymbolKind) -> Result<(), Problem> {
        let Symbol { name, kind: found, .. } = self.own(id)?;
        if *found == kind { Ok(()) } else { Err(format!("{name} is a {}, not a {}", found.noun(), kind.noun()).into()) }
    }
}

fn hash_name(name: &str) -> u32 {
    foldhash::fast::FixedState::default().hash_one(name) as u32
}

/// hashbrown takes the bucket from a hash's low bits and a tag from its high ones, so both halves get the hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
