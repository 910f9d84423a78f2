//! The inputs once every name is resolved: what all later phases read.

use std::collections::HashSet;

use object::elf;

use super::exports::Exports;
use super::linker_defined::LinkerDefined;
use crate::lowering::elf::machine::Machine;
use crate::lowering::elf::read::attributes::Agreed;
use crate::lowering::elf::read::library::Library;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::properties::Properties;
use crate::lowering::elf::read::sections::InputSection;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::link::icf::folds::Folds;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::inputs::Origin;
use crate::lowering::link::names::Names;
use crate::lowering::link::report::near_miss;
use crate::lowering::plan::Plan;
use crate::lowering::plan::elf::Interpreter;
use crate::lowering::plan::severity::Severity;
use crate::lowering::regions::LayoutFile;
use crate::model::target::{Kind, Linkage, Target};

pub struct Program<'a> {
    pub plan: &'a Plan,
    /// The plan's target, unless that left the choice to the inputs.
    pub target: Target,
    pub machine: &'static Machine,
    pub shape: Shape,
    /// The last object is the linker's own, which holds common symbols and the like.
    pub objects: Vec<Object<'a>>,
    pub libraries: Vec<Library<'a>>,
    pub names: Names<'a>,
    /// The global symbols, by id. Locals have the ids after these, and are read from their objects when they are
    /// wanted.
    pub globals: Vec<Symbol>,
    pub linker_defined: Vec<LinkerDefined<'a>>,
    pub exports: Exports<'a>,
    pub properties: Properties,
    pub layout_file: Option<LayoutFile>,
    pub attributes: Agreed,
    /// The symbols that the settings and scripts name.
    pub roots: Vec<SymbolId>,
    /// The only definitions that the symbol table lists, if the settings name some.
    pub retained: Option<HashSet<&'a [u8]>>,
    /// Empty until identical code is folded.
    pub folds: Folds,
}

/// What kind of file is being made.
#[derive(Clone, Copy, Debug)]
pub struct Shape {
    pub relocatable: bool,
    pub shared: bool,
    /// Whether it is position-independent, and so may be loaded at any address.
    pub pic: bool,
    /// Whether a dynamic loader binds its symbols. An executable that is position-independent and has none relocates
    /// itself.
    pub loaded: bool,
}

impl Shape {
    pub fn new(plan: &Plan, has_libraries: bool) -> Self {
        let (shared, pie) = (plan.kind == Kind::Shared, plan.kind == Kind::Bin && plan.linkage == Linkage::Pie);
        let loaded = shared || has_libraries || (pie && plan.elf.interpreter != Interpreter::None);
        Self { relocatable: plan.kind == Kind::Object, shared, pic: shared || pie, loaded }
    }

    pub fn has_dynamic_section(self) -> bool {
        self.pic || self.loaded
    }
}

impl<'a> Program<'a> {
    /// Every object but the linker's own.
    pub fn inputs(&self) -> &[Object<'a>] {
        &self.objects[..self.objects.len() - 1]
    }

    #[inline]
    pub fn object(&self, atom: AtomId) -> &Object<'a> {
        &self.objects[atom.object.index()]
    }

    #[inline]
    pub fn atom(&self, atom: AtomId) -> &InputSection<'a> {
        &self.object(atom).contents.atoms[atom.index as usize]
    }

    pub fn atom_counts(&self) -> impl Iterator<Item = usize> {
        self.objects.iter().map(|object| object.contents.atoms.len())
    }

    /// One more than the highest id.
    pub fn symbol_count(&self) -> usize {
        self.no_symbol().index() + 1
    }

    /// A pseudo-symbol's id, for GOT entries that belong to the whole image, such as the local-dynamic one.
    pub fn no_symbol(&self) -> SymbolId {
        self.objects.last().map_or(SymbolId(0), |own| own.first_local)
    }

    /// The resolved symbol that a relocation of `object` names by `index`.
    #[inline(always)]
    pub fn referent(&self, object: &Object<'a>, index: usize) -> Option<(SymbolId, Symbol)> {
        let id = object.symbol_id(index)?;
        if index < object.first_global {
            return Some((id, object.own_symbol(index)));
        }
        let mut symbol = self.globals[id.index()];
        // A directive may export a hidden symbol, but code compiled against it as hidden has to bind locally. Neutral
        // objects are exempt: their symbols are hidden only so that the directives alone decide what is exported.
        if symbol.is(Traits::DIRECTED)
            && object.syms[index].st_other.visibility() != elf::STV_DEFAULT
            && object.file.origin != Origin::Neutral
        {
            symbol.traits.remove(Traits::PREEMPTIBLE);
        }
        Some((id, symbol))
    }

    pub fn symbol(&self, id: SymbolId) -> Symbol {
        self.globals.get(id.index()).copied().unwrap_or_else(|| {
            let (object, index) = self.owner_of_local(id);
            object.own_symbol(index)
        })
    }

    pub fn name(&self, id: SymbolId) -> &'a [u8] {
        self.names.all().get(id.index()).copied().unwrap_or_else(|| {
            let (object, index) = self.owner_of_local(id);
            object.symbol_name(index)
        })
    }

    fn owner_of_local(&self, id: SymbolId) -> (&Object<'a>, usize) {
        let object = &self.objects[self.objects.partition_point(|object| object.first_local <= id) - 1];
        (object, id.index() - object.first_local.index())
    }

    /// The global with this name, if this image defines it.
    pub fn defined(&self, name: &str) -> Option<SymbolId> {
        self.names.find(name.as_bytes()).filter(|id| self.globals[id.index()].is_defined())
    }

    /// Whether an object or a setting names this global.
    pub fn is_used(&self, name: &str) -> bool {
        self.names.find(name.as_bytes()).is_some_and(|id| self.globals[id.index()].is(Traits::USED))
    }

    /// Advice about a name that nothing defines.
    pub fn near_miss(&self, name: &[u8]) -> Option<String> {
        let mut indirect = self.libraries.iter().filter(|library| library.is_indirect());
        if let Some(Library { file, .. }) = indirect.find(|it| it.definitions().any(|(other, _)| other == name)) {
            return Some(format!("{file} defines it, but only another library loads that; name it in the link"));
        }
        let defined = self.names.all().iter().zip(&self.globals).filter(|(_, symbol)| symbol.place != Place::Undefined);
        near_miss(self.plan.wording, name, defined.map(|(name, _)| *name))
    }

    /// The binding and type that an import's own library gives it.
    pub fn info_in_library(&self, symbol: &Symbol) -> Option<elf::SymbolInfo> {
        let Place::Library { library, index } = symbol.place else { return None };
        Some(self.libraries[library as usize].syms[index as usize].st_info)
    }

    /// Whether the output keeps its inputs' relocations: with `-r`, and with `--emit-relocs`.
    pub fn emits_relocations(&self) -> bool {
        self.shape.relocatable || self.plan.elf.emit_relocs
    }

    pub fn is_marked(&self) -> bool {
        self.objects.iter().any(|object| object.is_marked)
    }

    /// Whether every symbol is bound at load. In a marked image it is, so that no call from its code runs the loader.
    pub fn binds_now(&self) -> bool {
        self.plan.elf.bind_now || self.is_marked()
    }

    /// Whether an indirect branch has to land on an instruction that expects one.
    pub fn checks_branch_targets(&self) -> bool {
        self.properties.get(self.machine.features) & 1 != 0
    }

    /// Whether the linker alone decides where sections lie.
    pub fn has_usual_layout(&self) -> bool {
        self.plan.elf.section_starts.is_empty() && self.layout_file.is_none()
    }

    pub fn has_executable_stack(&self) -> bool {
        self.plan.elf.exec_stack.unwrap_or_else(|| self.objects.iter().any(|it| it.contents.wants_executable_stack))
    }

    /// How an undefined symbol is treated: as `stated`, or else ignored in a shared library and an error elsewhere.
    pub fn severity(&self, stated: Option<Severity>) -> Severity {
        stated.unwrap_or(if self.shape.shared { Severity::Ignore } else { Severity::Fail })
    }
}
