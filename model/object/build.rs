//! The methods that add records to an object. Each checks its record first, and changes nothing if that is wrong.

use std::hash::Hash;
use std::sync::Arc;

use foldhash::HashSet;

use super::definition::Definition;
use super::ids::{Id, SymbolId, TypeId, UnitId};
use super::signature::{Signature, ValueType};
use super::source::Unit;
use super::symbol::{Accessor, Binding, Hook, Import, Library, Place, Symbol, SymbolKind, TlsModel};
use super::types::Type;
use super::{Object, check, exceptions, hash_name, spread};
use crate::model::error::{Error, Problem, Result};
use crate::model::export::Export;

impl Object {
    /// Marks the code as constant-time: the linker leaves its instructions alone, and sets `__mach_dit_required`.
    pub fn set_needs_dit(&mut self, needs_dit: bool) {
        self.needs_dit = needs_dit;
    }

    /// Asks for frames in `.debug_frame` too, where the format's own unwind data is not DWARF.
    pub fn set_dwarf_frames(&mut self, dwarf_frames: bool) {
        self.dwarf_frames = dwarf_frames;
    }

    /// On ELF and Mach-O, makes each definition that is exported under its own name, with no version, a mere visible
    /// symbol, as a C compiler's are. A link's lists and version scripts can then hide it, and an ELF program drops it.
    pub fn set_exports_as_symbols(&mut self, exports_as_symbols: bool) {
        self.exports_as_symbols = exports_as_symbols;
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

    pub(super) fn add_import(&mut self, name: &str, kind: SymbolKind, import: Import) -> Result<SymbolId> {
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
        let Definition { mut symbol, mut section, exported, leads_comdat, call_sites } = definition;
        section.align = section.align.max(check::least_align(self.arch, section.kind));
        symbol.place = Some(Place { section: self.sections.len(), offset: 0, size: section.size() });
        let checked = check::section(self, &section).and_then(|()| check::symbol(self, &symbol, &section));
        let checked = checked.and_then(|()| check::visibility(self, &symbol, &section, exported, leads_comdat));
        let checked = checked.and_then(|()| exceptions::check(self, &symbol, &call_sites));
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
        if !call_sites.is_empty() {
            self.call_sites.insert(id, call_sites);
        }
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
    pub(crate) fn add_symbol(&mut self, symbol: Symbol) -> Result<SymbolId> {
        check::name(&symbol.name).map_err(|problem| symbol.error(problem))?;
        let id = SymbolId(Id::new(self.tag, self.symbols.len())?);
        let hash = hash_name(&symbol.name);
        self.names.insert_unique(spread(hash), (id.index() as u32, hash), |&(_, hash)| spread(hash));
        self.symbols.push(symbol);
        Ok(id)
    }
}

/// Interns `value`: replaces it with an equal one from `seen`, or else adds it there.
fn share<T: Eq + Hash + ?Sized>(seen: &mut HashSet<Arc<T>>, value: &mut Arc<T>) {
    match seen.get(value) {
        Some(earlier) => *value = earlier.clone(),
        None => _ = seen.insert(value.clone()),
    }
}
