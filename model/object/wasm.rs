//! The methods for what only wasm has: globals, tags and tables, the names of imports, and target features.
//!
//! A global, a tag or a table is a symbol of the kind `Data` with a signature. One that is defined has a section, as a
//! variable does, so it is bound, exported and grouped in the same way.

use super::definition::Definition;
use super::ids::SymbolId;
use super::signature::{GlobalType, Signature, TableType, ValueType};
use super::symbol::{Import, Library, Symbol, SymbolKind};
use super::{Object, check};
use crate::model::error::{Error, Result};

impl Definition {
    /// A mutable wasm global, which starts as the little-endian `value`. A reference has no bytes, and starts as null.
    pub fn global(name: impl Into<String>, ty: ValueType, value: impl Into<Vec<u8>>) -> Self {
        Self::data(name, value).with(Signature::Global(GlobalType { ty, mutable: true }))
    }

    /// Like [`global`](Self::global), but no code can set it.
    pub fn immutable_global(name: impl Into<String>, ty: ValueType, value: impl Into<Vec<u8>>) -> Self {
        Self::data(name, value).with(Signature::Global(GlobalType { ty, mutable: false }))
    }

    /// A wasm tag: a kind of exception, which carries these values.
    pub fn tag(name: impl Into<String>, parameters: &[ValueType]) -> Self {
        Self::data(name, []).with(Signature::Tag(parameters.into()))
    }

    /// A wasm table, which starts with `minimum` null references.
    pub fn table(name: impl Into<String>, element: ValueType, minimum: u32, maximum: Option<u32>) -> Self {
        Self::data(name, []).with(Signature::Table(TableType { element, minimum, maximum }))
    }

    fn with(mut self, signature: Signature) -> Self {
        self.symbol.signature = Some(Box::new(signature));
        self
    }
}

impl Object {
    /// Declares a mutable wasm global, such as `__stack_pointer`.
    pub fn declare_global(&mut self, name: &str, ty: ValueType) -> Result<SymbolId> {
        self.declare_signed(name, Signature::Global(GlobalType { ty, mutable: true }))
    }

    /// Declares a wasm global that no code can set, such as `__memory_base`.
    pub fn declare_immutable_global(&mut self, name: &str, ty: ValueType) -> Result<SymbolId> {
        self.declare_signed(name, Signature::Global(GlobalType { ty, mutable: false }))
    }

    /// Declares a wasm tag, such as `__cpp_exception`.
    pub fn declare_tag(&mut self, name: &str, parameters: &[ValueType]) -> Result<SymbolId> {
        self.declare_signed(name, Signature::Tag(parameters.into()))
    }

    /// Declares a wasm table, such as `__indirect_function_table`.
    pub fn declare_table(
        &mut self,
        name: &str,
        element: ValueType,
        minimum: u32,
        maximum: Option<u32>,
    ) -> Result<SymbolId> {
        self.declare_signed(name, Signature::Table(TableType { element, minimum, maximum }))
    }

    fn declare_signed(&mut self, name: &str, signature: Signature) -> Result<SymbolId> {
        let fresh = Symbol::new(name.into(), SymbolKind::Data);
        let symbol = self.find(name).map_or(&fresh, |id| self.symbol(id));
        check::signature(self.arch, symbol, &signature).map_err(|problem| symbol.error(problem))?;
        let id = self.declare(name, SymbolKind::Data)?;
        self.symbol_mut(id).signature = Some(Box::new(signature));
        Ok(id)
    }

    /// Has a wasm module import a declared function, global, tag or table, by a name that need not be the symbol's.
    pub fn import_as(&mut self, symbol: SymbolId, module: &str, name: &str) -> Result<()> {
        let found = self.own(symbol).map_err(|problem| Error::record("import", problem))?;
        let import = Import { library: Library::Named(module.into()), version: None };
        let checked = check::wasm::import_name(self, symbol, name).and_then(|()| check::import(found, &import));
        checked.map_err(|problem| found.error(problem))?;
        self.symbol_mut(symbol).import = Some(import);
        self.import_names.insert(symbol.index(), name.into());
        Ok(())
    }

    /// States that the code uses a wasm feature, by LLVM's name for it, such as `simd128`.
    pub fn use_feature(&mut self, name: &str) -> Result<()> {
        self.add_feature(name, true)
    }

    /// Has a link fail if any object uses this wasm feature. Forbid `shared-mem` where code is not safe for threads.
    pub fn forbid_feature(&mut self, name: &str) -> Result<()> {
        self.add_feature(name, false)
    }

    fn add_feature(&mut self, name: &str, is_used: bool) -> Result<()> {
        let checked = check::wasm::feature(self, name, is_used);
        checked.map_err(|problem| Error::record(format!("feature {}", name.escape_debug()), problem))?;
        self.features.insert(name.into(), is_used);
        Ok(())
    }
}

impl Symbol {
    pub fn is_wasm_global(&self) -> bool {
        matches!(self.signature.as_deref(), Some(Signature::Global(_)))
    }
}
