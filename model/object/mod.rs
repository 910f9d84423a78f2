//! The neutral object: what a compiler knows of its code, in no format's terms.
//!
//! Every record is checked as it is added, so an `Object` holds no id that it did not give out and no offset past an
//! end. What only the whole can show is left to [`Object::check_whole`].

mod check;
pub mod chunked;
pub mod code;
pub mod definition;
pub mod frame;
pub mod ids;
mod json;
pub mod layout;
pub mod register;
pub mod reloc;
pub mod scope;
pub mod signature;
pub mod source;
pub mod symbol;
pub mod types;

use std::collections::BTreeMap;
use std::hash::{BuildHasher, Hash};
use std::sync::Arc;

use foldhash::HashSet;
use hashbrown::HashTable;

use self::chunked::ChunkedVec;
use self::definition::Definition;
use self::frame::Frame;
use self::ids::{Id, SymbolId, Tag, TypeId, UnitId};
use self::layout::Layouts;
use self::register::Machine;
use self::signature::{Signature, ValueType};
use self::source::Unit;
use self::symbol::{Accessor, Binding, Hook, Import, Library, Place, Section, Symbol, SymbolKind, TlsModel};
use self::types::Type;
use super::error::{Error, Problem, Result};
use super::export::Export;
use super::target::{Arch, Target};

/// Code and data with their exports, lines, types, frames and thread-locals, ready to link for any format.
///
/// Declare what functions refer to, build each [`Definition`] on any thread, and [`define`](Self::define) them in the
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
    /// JSON names only an architecture.
    pub(crate) target: Option<Target>,
    needs_dit: bool,
    pub(crate) dwarf_frames: bool,
    pub(crate) sections: ChunkedVec<Section>,
    pub(crate) symbols: ChunkedVec<Symbol>,
    /// Each symbol's index, with the hash of its name.
    names: HashTable<(u32, u32)>,
    /// What most functions have in common with others is held once.
    files: HashSet<Arc<str>>,
    frames: HashSet<Arc<Frame>>,
    pub(crate) exports: Vec<Export>,
    pub(crate) constructors: Vec<Hook>,
    pub(crate) destructors: Vec<Hook>,
    pub(crate) accessors: Vec<Accessor>,
    pub(crate) units: Vec<Unit>,
    pub(crate) types: Vec<Type>,
    pub(crate) layouts: Layouts,
    /// Whether a type was completed after some definition, which could not be checked against it.
    has_late_types: bool,
    /// The text of source files, by path.
    pub(crate) sources: BTreeMap<String, String>,
}

impl Object {
    /// An empty object. It links for any target of the same architecture, unless it splices in thread-local access.
    pub fn new(target: Target) -> Self {
        Self { target: Some(target), ..Self::for_arch(target.arch) }
    }

    fn for_arch(arch: Arch) -> Self {
        Self {
            tag: Tag::fresh(),
            arch,
            target: None,
            needs_dit: false,
            dwarf_frames: false,
            sections: ChunkedVec::new(),
            symbols: ChunkedVec::new(),
            names: HashTable::new(),
            files: HashSet::default(),
            frames: HashSet::default(),
            exports: Vec::new(),
            constructors: Vec::new(),
            destructors: Vec::new(),
            accessors: Vec::new(),
            units: Vec::new(),
            types: Vec::new(),
            layouts: Layouts::new(Machine::of(arch).word),
            has_late_types: false,
            sources: BTreeMap::new(),
        }
    }

    /// The architecture of the object's code.
    pub fn arch(&self) -> Arch {
        self.arch
    }

    pub(crate) fn needs_dit(&self) -> bool {
        self.needs_dit
    }

    /// Marks the code as constant-time: the linker leaves its instructions alone, and sets `__mach_dit_required`.
    pub fn set_needs_dit(&mut self, needs_dit: bool) {
        self.needs_dit = needs_dit;
    }

    /// Asks for frames in `.debug_frame` too, where the format's own unwind data is not DWARF.
    pub fn set_dwarf_frames(&mut self, dwarf_frames: bool) {
        self.dwarf_frames = dwarf_frames;
    }

    /// The id of a symbol that is defined here, earlier or later, or by another input. One name has one id.
    pub fn declare(&mut self, name: &str, kind: SymbolKind) -> Result<SymbolId> {
        match self.find_as(name, kind)? {
            Some(id) => Ok(id),
            None => self.add_symbol(Symbol::new(name.into(), kind)),
        }
    }

    /// Declares a symbol that a shared library provides at run time. The link needs no file for that library.
    pub fn import(&mut self, library: Library, name: &str, kind: SymbolKind) -> Result<SymbolId> {
        self.add_import(name, kind, Import { library, version: None })
    }

    /// Like [`import`](Self::import), for one version of the symbol, such as `GLIBC_2.14`. Only ELF has versions.
    pub fn import_version(
        &mut self,
        library: Library,
        name: &str,
        version: &str,
        kind: SymbolKind,
    ) -> Result<SymbolId> {
        self.add_import(name, kind, Import { library, version: Some(version.into()) })
    }

    fn add_import(&mut self, name: &str, kind: SymbolKind, import: Import) -> Result<SymbolId> {
        let fresh = Symbol::new(name.into(), kind);
        let symbol = self.find_as(name, kind)?.map_or(&fresh, |id| self.symbol(id));
        check::import(symbol, &import).map_err(|problem| symbol.error(problem))?;
        let id = self.declare(name, kind)?;
        self.symbol_mut(id).import = Some(import);
        Ok(id)
    }

    /// Says what a declared wasm function takes and returns. Code cannot call one without that.
    pub fn set_signature(&mut self, function: SymbolId, parameters: &[ValueType], results: &[ValueType]) -> Result<()> {
        self.own(function).map_err(|problem| Error::record("signature", problem))?;
        let (symbol, signature) = (self.symbol(function), Signature::new(parameters, results));
        check::signature(self.arch, symbol, &signature).map_err(|problem| symbol.error(problem))?;
        self.symbol_mut(function).signature = Some(signature);
        Ok(())
    }

    /// Sets how a symbol resolves. A weak one that nothing defines has the address 0.
    pub fn set_binding(&mut self, symbol: SymbolId, binding: Binding) -> Result<()> {
        let found = self.own(symbol).map_err(|problem| Error::record("binding", problem))?;
        check::importable(found.import.is_some(), binding, found.hidden).map_err(|problem| found.error(problem))?;
        self.symbol_mut(symbol).binding = binding;
        Ok(())
    }

    /// Promises that the link itself defines a declared symbol, so that it is never sought in a shared library.
    /// Definitions are hidden already, unless they are exported.
    pub fn hide(&mut self, symbol: SymbolId) -> Result<()> {
        let found = self.own(symbol).map_err(|problem| Error::record("hidden symbol", problem))?;
        check::importable(found.import.is_some(), found.binding, true).map_err(|problem| found.error(problem))?;
        self.symbol_mut(symbol).hidden = true;
        Ok(())
    }

    /// Adds a function or a variable, which a link keeps or collects on its own.
    pub fn define(&mut self, definition: Definition) -> Result<SymbolId> {
        let Definition { mut symbol, mut section, exported, leads_comdat } = definition;
        section.align = section.align.max(check::least_align(self.arch, section.kind));
        symbol.place = Some(Place { section: self.sections.len(), offset: 0, size: section.size() });
        let checked = check::section(self, &section).and_then(|()| check::symbol(self, &symbol, &section));
        let checked = checked.and_then(|()| check::visibility(self, &symbol, &section, exported, leads_comdat));
        checked.map_err(|problem| symbol.error(problem))?;
        symbol.lines.iter_mut().for_each(|lines| share(&mut self.files, &mut lines.file));
        symbol.frame.iter_mut().for_each(|frame| share(&mut self.frames, frame));
        let id = match self.find_as(&symbol.name, symbol.kind)? {
            None => self.add_symbol(symbol)?,
            Some(id) => {
                let declared = self.symbol(id);
                check::undefined(declared).map_err(|problem| symbol.error(problem))?;
                if let Some(signature) = &declared.signature {
                    check::signature(self.arch, &symbol, signature).map_err(|problem| symbol.error(problem))?;
                    symbol.signature = Some(signature.clone());
                }
                if symbol.binding == Binding::Global {
                    symbol.binding = declared.binding;
                }
                *self.symbol_mut(id) = symbol;
                id
            }
        };
        if leads_comdat {
            section.comdat = Some(id);
        }
        self.sections.push(section);
        if exported {
            self.exports.push(Export::new(&self.symbol(id).name));
        }
        Ok(id)
    }

    /// Exports a symbol under another name or with an ordinal, or forwards an export to another library.
    /// [`Definition::export`] serves for the rest.
    pub fn export(&mut self, export: Export) -> Result<()> {
        check::export(self, &export)?;
        self.exports.push(export);
        Ok(())
    }

    /// Has the loader call a function when the image is loaded. Lower priorities run first, and `None` last.
    pub fn add_constructor(&mut self, function: SymbolId, priority: Option<u16>) -> Result<()> {
        check::hook(self, function).map_err(|problem| Error::record("constructor", problem))?;
        self.constructors.push(Hook { function, priority });
        Ok(())
    }

    /// Has the loader call a function when the image is unloaded. Lower priorities run last, and `None` first.
    pub fn add_destructor(&mut self, function: SymbolId, priority: Option<u16>) -> Result<()> {
        check::hook(self, function).map_err(|problem| Error::record("destructor", problem))?;
        self.destructors.push(Hook { function, priority });
        Ok(())
    }

    /// Has downhaul define `void *name(void)`, in the C convention, which returns the address of this thread's
    /// `variable`. It serves a code generator that cannot splice in a [`tls_access`](Self::tls_access).
    pub fn add_tls_accessor(&mut self, name: &str, variable: SymbolId, model: TlsModel) -> Result<SymbolId> {
        let error = |problem| Error::record(format!("function {name}"), problem);
        self.expect(variable, SymbolKind::ThreadLocal).map_err(error)?;
        let function = self.declare(name, SymbolKind::Function)?;
        check::undefined(self.symbol(function)).map_err(error)?;
        self.symbol_mut(function).generated = true;
        self.accessors.push(Accessor { function, variable, model });
        Ok(function)
    }

    /// Adds a compilation unit. Definitions belong to the first unless they name another, and an object that adds
    /// none has one, named after its first source file.
    pub fn add_unit(&mut self, unit: Unit) -> Result<UnitId> {
        check::unit(&unit).map_err(|problem| Error::record(format!("unit {}", unit.name), problem))?;
        let id = UnitId(Id::new(self.tag, self.units.len())?);
        self.units.push(unit);
        Ok(id)
    }

    /// Puts the text of a source file into the debug information, for code that has no file on disk.
    pub fn embed_source(&mut self, file: impl Into<String>, text: impl Into<String>) -> Result<()> {
        let (file, text) = (file.into(), text.into());
        check::source(self, &file, &text).map_err(|problem| Error::record(format!("source {file}"), problem))?;
        self.sources.insert(file, text);
        Ok(())
    }

    /// Adds a type. For a recursive one, add [`Type::opaque`] and [`complete`](Self::complete_type) it later.
    pub fn add_type(&mut self, ty: Type) -> Result<TypeId> {
        check::ty(self, &ty, self.types.len()).map_err(|problem| ty.error(self.types.len(), problem))?;
        let id = TypeId(Id::new(self.tag, self.types.len())?);
        self.types.push(ty);
        self.layouts.settle(&self.types, id.index());
        Ok(id)
    }

    /// Replaces an opaque type with its definition. A link checks earlier records that hold the type against its size.
    pub fn complete_type(&mut self, opaque: TypeId, ty: Type) -> Result<()> {
        let checked = check::completion(self, opaque).and_then(|()| check::ty(self, &ty, opaque.index()));
        checked.map_err(|problem| ty.error(opaque.index(), problem))?;
        self.types[opaque.index()] = ty;
        self.layouts.settle(&self.types, opaque.index());
        self.has_late_types |= self.sections.len() > 0;
        Ok(())
    }

    /// Checks what no single record shows. Lowering starts with this.
    pub(crate) fn check_whole(&self) -> Result<()> {
        check::whole(self)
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

    pub(crate) fn find(&self, name: &str) -> Option<SymbolId> {
        let hash = hash_name(name);
        let found = self.names.find(spread(hash), |&(i, h)| h == hash && self.symbols[i as usize].name == name);
        found.map(|&(index, _)| SymbolId(Id::known(self.tag, index)))
    }

    fn find_as(&self, name: &str, kind: SymbolKind) -> Result<Option<SymbolId>> {
        let found = self.find(name);
        match found.map(|id| self.symbol(id)) {
            Some(symbol) if symbol.kind != kind => {
                Err(symbol.error(Problem::new(format!("a {} has the same name", kind.noun()), "rename one")))
            }
            _ => Ok(found),
        }
    }

    /// Adds a symbol whose name is new.
    fn add_symbol(&mut self, symbol: Symbol) -> Result<SymbolId> {
        check::name(&symbol.name).map_err(|problem| symbol.error(problem))?;
        let id = SymbolId(Id::new(self.tag, self.symbols.len())?);
        let hash = hash_name(&symbol.name);
        self.names.insert_unique(spread(hash), (id.index() as u32, hash), |&(_, hash)| spread(hash));
        self.symbols.push(symbol);
        Ok(id)
    }

    fn own(&self, id: SymbolId) -> Result<&Symbol, Problem> {
        id.0.within(self.tag, |index| self.symbols.get(index), "symbol")
    }

    pub(crate) fn expect(&self, id: SymbolId, kind: SymbolKind) -> Result<(), Problem> {
        let Symbol { name, kind: found, .. } = self.own(id)?;
        if *found == kind { Ok(()) } else { Err(format!("{name} is a {}, not a {}", found.noun(), kind.noun()).into()) }
    }
}

/// Replaces a value with an equal one that was seen before.
fn share<T: Eq + Hash + ?Sized>(seen: &mut HashSet<Arc<T>>, value: &mut Arc<T>) {
    match seen.get(value) {
        Some(earlier) => *value = earlier.clone(),
        None => _ = seen.insert(value.clone()),
    }
}

fn hash_name(name: &str) -> u32 {
    foldhash::fast::FixedState::default().hash_one(name) as u32
}

/// The table looks at both ends of a hash.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
}
