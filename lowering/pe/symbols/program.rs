//! All that has joined a link, and what each name stands for.

use crate::files::Store;
use crate::lowering::link::icf::folds::Folds;
use crate::lowering::link::ids::{AtomId, SymbolId, atom_accessors};
use crate::lowering::link::names::Names;
use crate::lowering::link::report::near_miss;
use crate::lowering::pe::machine::Machine;
use crate::lowering::pe::read::LE;
use crate::lowering::pe::read::library::Import;
use crate::lowering::pe::read::object::{Entry, Object};
use crate::lowering::pe::read::resource::Resource;
use crate::lowering::pe::read::sections::{InputSection, Relocation};
use crate::lowering::plan::Plan;
use crate::lowering::plan::pe::{Habits, PeOptions};
use crate::lowering::plan::severity::Severity;
use crate::model::target::{Env, Kind, Linkage};

pub struct Program<'a> {
    pub plan: &'a Plan,
    pub store: &'a Store,
    pub machine: &'static Machine,
    /// The plan's PE options, with what `.def` files and objects' directives add.
    pub options: PeOptions,
    /// In link order. The last is the linker's own, and holds the synthetic sections.
    pub objects: Vec<Object<'a>>,
    pub imports: Vec<Import<'a>>,
    pub resources: Vec<Resource<'a>>,
    pub names: Names<'a>,
    /// What each name stands for. Symbols with no name follow, such as those that synthetic sections refer to.
    pub globals: Vec<Symbol>,
    /// Empty until identical code is folded.
    pub folds: Folds,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Symbol {
    Undefined,
    At(AtomId, u32),
    Absolute(u32),
    /// The image's first byte.
    Base,
    /// An import's entry in the import address table, by its index in `Program::imports`. An IAT entry, an import thunk
    /// or a local import is made only if live code uses it.
    IatEntry(u32),
    /// The thunk that jumps through an import's IAT entry.
    ImportThunk(u32),
    /// `__imp_f` for an `f` that the image defines itself: a pointer to `f`, whose id this holds.
    LocalImport(SymbolId),
    /// A DLL's variable that is used without `dllimport`. References go to this IAT entry, and get pseudo-relocations.
    AutoImport(SymbolId),
}

impl Symbol {
    pub fn start(atom: AtomId) -> Self {
        Self::At(atom, 0)
    }

    pub fn atom(self) -> Option<AtomId> {
        if let Self::At(atom, _) = self { Some(atom) } else { None }
    }
}

/// Whether a link follows GNU ld where that and link.exe differ.
pub fn is_mingw(plan: &Plan) -> bool {
    plan.pe.habits == Habits::Mingw || plan.target.env == Env::Gnu
}

impl<'a> Program<'a> {
    atom_accessors!(Object<'a>, InputSection<'a>, atoms);

    pub fn is_dll(&self) -> bool {
        self.plan.kind == Kind::Shared
    }

    /// Whether the image has no base relocations, and so loads only at its preferred address.
    pub fn is_fixed(&self) -> bool {
        self.options.header.fixed || (self.options.habits == Habits::Own && self.plan.linkage != Linkage::Pie)
    }

    /// Whether a symbol that nothing defines is null, with a warning.
    pub fn allows_undefined(&self) -> bool {
        self.plan.unresolved == Some(Severity::Warn)
    }

    /// The input objects, without the linker's own.
    pub fn inputs(&self) -> &[Object<'a>] {
        &self.objects[..self.objects.len() - 1]
    }

    /// The object that holds the synthetic sections.
    pub fn own(&mut self) -> &mut Object<'a> {
        let last = self.objects.len() - 1;
        &mut self.objects[last]
    }

    /// Adds a synthetic section before garbage collection, which then keeps or drops it like any other.
    pub fn add(&mut self, section: InputSection<'a>) -> AtomId {
        let own = self.own();
        own.atoms.push(section);
        own.atom_id(own.atoms.len() as u32 - 1)
    }

    pub fn name(&self, id: SymbolId) -> &'a [u8] {
        self.names.all().get(id.index()).copied().unwrap_or_default()
    }

    pub fn find(&self, name: impl AsRef<[u8]>) -> Symbol {
        self.names.find(name.as_ref()).map_or(Symbol::Undefined, |id| self.globals[id.index()])
    }

    pub fn find_defined(&self, name: &str) -> Option<SymbolId> {
        self.names.find(name.as_bytes()).filter(|id| self.globals[id.index()] != Symbol::Undefined)
    }

    /// Sets what a name stands for, if anything has mentioned it.
    pub fn define(&mut self, name: impl AsRef<[u8]>, symbol: Symbol) {
        if let Some(id) = self.names.find(name.as_ref()) {
            self.globals[id.index()] = symbol;
        }
    }

    /// Adds a symbol that has no name, and returns its id.
    pub fn add_unnamed(&mut self, symbol: Symbol) -> SymbolId {
        self.globals.push(symbol);
        SymbolId::new(self.globals.len() - 1)
    }

    /// Advice about a name that nothing defines.
    pub fn near_miss(&self, name: &[u8]) -> Option<String> {
        let all = self.names.all().iter().zip(&self.globals);
        let defined = all.filter(|(_, symbol)| !matches!(symbol, Symbol::Undefined | Symbol::AutoImport(_)));
        near_miss(self.plan.wording, name, defined.map(|(name, _)| *name))
    }

    pub fn is_thread_local(&self, symbol: Symbol) -> bool {
        symbol.atom().map(|atom| self.atom(atom)).is_some_and(|atom| !atom.is_code() && atom.is_thread_local())
    }

    pub fn is_code(&self, symbol: Symbol) -> bool {
        symbol.atom().is_some_and(|atom| self.atom(atom).is_code())
    }

    #[inline]
    pub fn symbol(&self, object: &Object<'_>, entry: Entry) -> Symbol {
        match entry {
            Entry::Local { atom, value } => Symbol::At(object.atom_id(atom), value),
            Entry::Global(mention) => self.globals[object.ids[mention as usize].index()],
            Entry::Absolute(value) => Symbol::Absolute(value),
            Entry::Nothing => Symbol::Undefined,
        }
    }

    #[inline]
    pub fn target(&self, object: &Object<'_>, relocation: &Relocation) -> Symbol {
        self.symbol(object, object.entry(relocation))
    }

    /// A relocation's target in the object itself, even if another object's definition has won the name. Debug
    /// information and unwind data describe the object's own code.
    #[inline]
    pub fn own_target(&self, object: &Object<'_>, relocation: &Relocation) -> Symbol {
        self.symbol(object, object.own_entry(relocation.symbol_table_index.get(LE)))
    }
}
