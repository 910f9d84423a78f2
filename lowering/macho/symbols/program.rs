//! The objects, libraries and symbols of one link.

use std::ffi::OsString;

use indexmap::IndexMap;
use object::macho::{self, Version};

use crate::exports::macho::{Identity, SYSTEM_LIBRARY};
use crate::lowering::link::icf::folds::Folds;
use crate::lowering::link::ids::{AtomId, SymbolId, atom_accessors};
use crate::lowering::link::names::Names;
use crate::lowering::link::report::near_miss;
use crate::lowering::macho::machine::{Cpu, FIRST_WITH_CHAINED_FIXUPS, USUAL_OLDEST};
use crate::lowering::macho::read::atoms::Atom;
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::relocations::Referent;
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::lowering::plan::Plan;
use crate::lowering::plan::macho::MachoOptions;
use crate::model::target::{Kind, Linkage};

const FIRST_WITH_DATA_CONST: Version = Version(10 << 16 | 15 << 8);

pub struct Program<'a> {
    pub plan: &'a Plan,
    pub options: &'a MachoOptions,
    pub shape: Shape,
    pub names: Names<'a>,
    /// What each global name stands for, by `SymbolId`.
    pub globals: Vec<Symbol>,
    /// In link order. The last is the linker's own, and holds the synthetic atoms.
    pub objects: Vec<Object<'a>>,
    pub libraries: Libraries,
    pub boundaries: Vec<Boundary<'a>>,
    /// The aliases and the linker-defined symbols, which no object's symbol table defines.
    pub linker_defined: Vec<SymbolId>,
    /// The exports that are not simply a definition under its own name.
    pub export_aliases: Vec<ExportAlias<'a>>,
    /// The roots of garbage collection that the settings name.
    pub roots: Vec<SymbolId>,
    pub entry: Option<SymbolId>,
    /// A dylib's current version, and its compatibility version.
    pub dylib_versions: (Version, Version),
    /// Empty until identical code is folded.
    pub folds: Folds,
}

/// What kind of image it is.
#[derive(Clone, Copy)]
pub struct Shape {
    pub cpu: Cpu,
    pub file_type: macho::FileType,
    /// Whether dyld loads the image, and whether the image is position-independent.
    pub dynamic: bool,
    pub slides: bool,
    /// The deployment target: the oldest macOS that the image is for.
    pub oldest: Version,
    pub sdk: Version,
    /// Whether fix-ups are to be chained. A pointer that is not aligned still rules that out.
    pub wants_chains: bool,
    pub signed: bool,
    pub data_const: bool,
}

/// By install name, in the order in which they were named.
pub type Libraries = IndexMap<OsString, Library>;

#[derive(Default)]
pub struct Library {
    /// The name of the library's file, for messages.
    pub file: String,
    pub identity: Identity,
    pub weak: bool,
    pub reexported: bool,
    pub upward: bool,
    /// Whether it is the program that loads this bundle.
    pub host: bool,
    /// Whether it is loaded even if nothing is taken from it.
    pub needed: bool,
    /// Whether `-needed-l` or the like named it.
    pub insisted: bool,
    /// The library's number, from 1, among those that the image loads. It is 0 if the library is not loaded.
    pub ordinal: u32,
}

/// The start or end of a segment, or of a section in it.
pub struct Boundary<'a> {
    pub segment: &'a [u8],
    pub section: Option<&'a [u8]>,
    pub is_end: bool,
}

pub struct ExportAlias<'a> {
    pub name: &'a [u8],
    /// The symbol that the name exports.
    pub id: SymbolId,
    pub symbol: Symbol,
}

impl Library {
    /// Whether the library is loaded on purpose even if unused, so that no warning is due.
    pub fn is_deliberate(&self) -> bool {
        self.insisted || self.reexported || self.identity.install_name == SYSTEM_LIBRARY
    }
}

/// The oldest macOS that a link is for, and its SDK's version, given those that its objects state.
pub fn versions(plan: &Plan, cpu: Cpu, stated: impl Iterator<Item = (Version, Version)>) -> (Version, Version) {
    let newest = stated.reduce(|a, b| (a.0.max(b.0), a.1.max(b.1))).map(|(oldest, sdk)| (oldest, sdk.max(oldest)));
    let (oldest, sdk) = plan.macho.versions.or(newest).unwrap_or((USUAL_OLDEST, USUAL_OLDEST));
    let (oldest, sdk) = plan.macho.oldest.map_or((oldest, sdk), |oldest| (oldest, sdk.max(oldest)));
    (if cpu == Cpu::X86_64 { oldest } else { oldest.max(USUAL_OLDEST) }, sdk)
}

impl Shape {
    fn new(plan: &Plan, cpu: Cpu, objects: &[Object<'_>]) -> Self {
        let (oldest, sdk) = versions(plan, cpu, objects.iter().filter_map(|object| object.versions));
        let file_type = match plan.kind {
            Kind::Bin => macho::MH_EXECUTE,
            _ if plan.macho.bundle => macho::MH_BUNDLE,
            _ => macho::MH_DYLIB,
        };
        let (dynamic, slides) = (plan.linkage != Linkage::Static, plan.linkage == Linkage::Pie);
        // A symbol that is left to dynamic lookup may be missing until it is called. Only opcodes bind lazily.
        let all_known = plan.macho.undefined == Default::default();
        let wants_chains =
            slides && plan.macho.chained_fixups.unwrap_or(oldest >= FIRST_WITH_CHAINED_FIXUPS && all_known);
        let signed = plan.macho.sign.unwrap_or(cpu == Cpu::Arm64);
        let data_const = dynamic && plan.macho.data_const.unwrap_or(oldest >= FIRST_WITH_DATA_CONST);
        Self { cpu, file_type, dynamic, slides, oldest, sdk, wants_chains, signed, data_const }
    }

    pub fn is_program(&self) -> bool {
        self.file_type == macho::MH_EXECUTE
    }
}

impl<'a> Program<'a> {
    atom_accessors!(Object<'a>, Atom, atoms);

    pub fn new(plan: &'a Plan, cpu: Cpu, names: Names<'a>, objects: Vec<Object<'a>>, libraries: Libraries) -> Self {
        let (options, shape) = (&plan.macho, Shape::new(plan, cpu, &objects));
        let (globals, boundaries, linker_defined, export_aliases, roots, entry) = Default::default();
        Self {
            plan,
            options,
            shape,
            names,
            globals,
            objects,
            libraries,
            boundaries,
            linker_defined,
            export_aliases,
            roots,
            entry,
            dylib_versions: Default::default(),
            folds: Folds::default(),
        }
    }

    pub fn is_marked(&self) -> bool {
        self.objects.iter().any(|object| object.is_constant_time)
    }

    /// Whether every symbol is bound at load. In a marked image it is, so that no call from its code runs the loader.
    pub fn binds_at_load(&self) -> bool {
        self.options.bind_at_load || self.is_marked()
    }

    /// The objects, less the linker's own.
    pub fn inputs(&self) -> &[Object<'a>] {
        &self.objects[..self.objects.len() - 1]
    }

    #[inline]
    pub fn object_and_atom(&self, id: AtomId) -> (&Object<'a>, &Atom) {
        (self.object(id), self.atom(id))
    }

    /// The number of symbol ids: those of the globals, and of every object's local referents.
    pub fn id_count(&self) -> usize {
        self.objects.last().map_or(0, |own| own.first_local as usize + own.referents())
    }

    /// What an object's referent stands for in this link.
    #[inline]
    pub fn resolve(&self, object: &Object<'_>, referent: Referent) -> (SymbolId, Symbol) {
        let id = object.id_of(referent.index());
        (id, self.globals.get(id.index()).copied().unwrap_or_else(|| object.own_symbol(referent.index())))
    }

    fn owner(&self, local: SymbolId) -> (&Object<'a>, usize) {
        let object = &self.objects[self.objects.partition_point(|object| object.first_local <= local.0) - 1];
        (object, (local.0 - object.first_local) as usize)
    }

    pub fn symbol(&self, id: SymbolId) -> Symbol {
        self.globals.get(id.index()).copied().unwrap_or_else(|| {
            let (object, referent) = self.owner(id);
            object.own_symbol(referent)
        })
    }

    #[inline]
    pub fn name(&self, id: SymbolId) -> &'a [u8] {
        self.names.all().get(id.index()).copied().unwrap_or_else(|| {
            let (object, referent) = self.owner(id);
            object.name(referent)
        })
    }

    /// Advice about a name that nothing defines.
    pub fn near_miss(&self, name: &[u8]) -> Option<String> {
        let all = self.names.all().iter().zip(&self.globals);
        let defined = all.filter(|(_, symbol)| symbol.place != Place::Undefined);
        near_miss(self.plan.wording, name, defined.map(|(name, _)| *name))
    }

    /// The libraries that the image loads, in order.
    pub fn loaded(&self) -> impl Iterator<Item = &Library> {
        self.libraries.values().filter(|library| library.ordinal != 0)
    }

    /// Where dyld is to look for a symbol, coalescing aside.
    pub fn ordinal(&self, symbol: Symbol) -> macho::BindDylib {
        match symbol.place {
            Place::Library(index) if !self.options.flat_namespace => match &self.libraries[index as usize] {
                Library { host: true, .. } => macho::BIND_SPECIAL_DYLIB_MAIN_EXECUTABLE,
                library => macho::BindDylib(library.ordinal as i32),
            },
            // An interposable export is bound to the image itself, since dyld interposes only on binds.
            Place::Atom(..) if !self.options.flat_namespace => macho::BIND_SPECIAL_DYLIB_SELF,
            _ => macho::BIND_SPECIAL_DYLIB_FLAT_LOOKUP,
        }
    }

    /// The global symbols with any of these flags.
    pub fn having(&self, flags: Flags) -> impl Iterator<Item = (SymbolId, &Symbol)> {
        (0..).map(SymbolId).zip(&self.globals).filter(move |(_, symbol)| symbol.is(flags))
    }
}

/// The globals that some object refers to, and that nothing defines so far.
pub fn undefined<'a, 'g>(
    names: &Names<'a>,
    globals: &'g mut [Symbol],
) -> impl Iterator<Item = (SymbolId, &'a [u8], &'g mut Symbol)> {
    let all = names.all().iter().zip(globals).zip(0..).map(|((&name, symbol), id)| (SymbolId(id), name, symbol));
    all.filter(|(.., symbol)| symbol.place == Place::Undefined && symbol.is(Flags::USED))
}
