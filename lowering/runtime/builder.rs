//! Makes a neutral object of the parts that a link needs, and of those that they need in turn.

use super::code::{Code, Listing};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::definition::Definition;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{Binding, Library, SymbolKind};
use crate::model::target::Target;

/// The start of the names that no other object sees.
const PRIVATE: &str = "__crt_";

/// What a name stands for.
pub enum Part {
    Function(Code),
    Data(Box<Definition>),
    /// Another name for that part.
    Same(&'static str),
    /// That part is referred to in its place, and this name is not defined.
    Instead(&'static str),
    /// A function of the shared C library.
    Import,
    /// An input or the linker defines it.
    Elsewhere,
}

impl Part {
    pub fn listed(listing: Listing) -> Self {
        Self::Function(Code::of(listing))
    }

    pub fn data(definition: Definition) -> Self {
        Self::Data(definition.into())
    }

    pub fn zeros(name: &str, size: u64) -> Self {
        Self::data(Definition::zeroed(name, size))
    }
}

pub struct Builder<'p> {
    pub object: Object,
    part: &'p dyn Fn(&str) -> Part,
}

impl<'p> Builder<'p> {
    pub fn new(target: Target, part: &'p dyn Fn(&str) -> Part) -> Self {
        Self { object: Object::new(target), part }
    }

    /// Adds a part and all that it refers to, unless the object has it.
    pub fn add(&mut self, name: &str) -> Result<SymbolId> {
        self.refer(name, SymbolKind::Function)
    }

    pub fn has(&self, name: &str) -> bool {
        self.object.find(name).is_some()
    }

    /// `kind` is what the name is declared as, if it lies elsewhere.
    fn refer(&mut self, name: &str, kind: SymbolKind) -> Result<SymbolId> {
        if let Some(id) = self.object.find(name) {
            return Ok(id);
        }
        let binding = if name.starts_with(PRIVATE) { Binding::Local } else { Binding::Global };
        match (self.part)(name) {
            Part::Function(code) => {
                let function = self.function(name, code)?;
                self.object.define(function.binding(binding))
            }
            Part::Data(definition) => self.object.define(definition.binding(binding)),
            Part::Instead(other) => self.refer(other, kind),
            Part::Same(other) if binding == Binding::Local => self.refer(other, kind),
            Part::Same(other) => self.refer(other, kind).and_then(|other| self.object.add_alias(name, other, 0)),
            Part::Import => self.object.import(Library::C, name, SymbolKind::Function),
            Part::Elsewhere => self.object.declare(name, kind),
        }
    }

    fn function(&mut self, name: &str, code: Code) -> Result<Definition> {
        self.object.declare(name, SymbolKind::Function)?;
        let (relocations, frame) = (code.relocations(self.object.arch()), code.frame()?);
        let mut function = Definition::function(name, code.bytes).align(4).frame(frame);
        for (offset, reloc, symbol) in relocations {
            let is_address = matches!(reloc, Reloc::Pc32 | Reloc::Page | Reloc::PageOffsetAdd);
            let symbol = self.refer(symbol, if is_address { SymbolKind::Data } else { SymbolKind::Function })?;
            function = function.relocation(offset, reloc, symbol, 0);
        }
        Ok(function)
    }
}
