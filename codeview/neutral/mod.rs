//! A neutral object's lines, functions, variables and types as a COFF object's `.debug$S` and `.debug$T`.
//!
//! The records are those that clang writes, so every linker and debugger that reads its objects reads these. What
//! CodeView cannot say of a variable is left out, and a debugger shows the variable as optimized out there.

mod files;
mod functions;
mod lines;
mod names;
pub mod output;
mod places;
mod ranges;
mod records;
mod scopes;
mod table;
mod types;
mod variables;

use foldhash::fast::RandomState;
use indexmap::IndexMap;

use self::files::Files;
use self::output::Output;
use self::places::{Base, Place, Places};
use self::types::Types;
use super::kinds::*;
use super::record::Put;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::{SymbolId, TypeId};
use crate::model::object::kept::Kept;
use crate::model::object::rule::CfaRow;
use crate::model::object::scope::Variable;
use crate::model::object::source::{Language, Unit};
use crate::model::object::symbol::{Binding, SymbolKind};
use crate::model::target::Arch;

pub struct Described {
    /// Each `.debug$S`. The first is the whole object's. Each other goes with the COMDAT section of its index, so that
    /// a link drops both.
    pub symbols: Vec<(Option<usize>, Output)>,
    /// `.debug$T`.
    pub types: Vec<u8>,
}

/// The CodeView of an object that has passed `check_whole`; `None` if it says nothing of its source.
///
/// The definitions in sections that a link drops leave no trace. `is_kept` takes a section's index. CodeView has no
/// word for the CFA, so `find_cfa` tells where that lies in a function.
pub fn describe(
    object: &Object,
    is_kept: &dyn Fn(usize) -> bool,
    find_cfa: &dyn Fn(SymbolId) -> Vec<CfaRow>,
) -> Result<Option<Described>> {
    let Some(kept) = Kept::find(object, is_kept) else { return Ok(None) };
    let implied = [kept.implied_unit(object)];
    let units = if object.units.is_empty() { &implied[..] } else { &object.units };
    let (types, files) = (Types::new(object, &kept), Files::new(&object.sources));
    let mut writer =
        Writer { object, find_cfa, types, files, inlinees: IndexMap::default(), sections: IndexMap::default() };
    // To CodeView an object is one unit, so it takes after the first.
    writer.compilation(&units[kept.units.first().map_or(0, |(unit, _)| *unit)]);
    let mut unused_types = &kept.unused_types[..];
    for (unit, members) in &kept.units {
        writer.unit(&units[*unit], members, std::mem::take(&mut unused_types))?;
    }
    Ok(Some(writer.finish()))
}

struct Writer<'a> {
    object: &'a Object,
    find_cfa: &'a dyn Fn(SymbolId) -> Vec<CfaRow>,
    types: Types<'a>,
    files: Files<'a>,
    /// The number of the file and the line that declare each inlined function, by its id.
    inlinees: IndexMap<u32, (u32, u32), RandomState>,
    sections: IndexMap<Option<usize>, Output, RandomState>,
}

impl<'a> Writer<'a> {
    fn section(&mut self, comdat: Option<usize>) -> &mut Output {
        self.sections.entry(comdat).or_insert_with(Output::section)
    }

    /// The `.debug$S` that is kept or dropped with a definition.
    fn section_of(&mut self, id: SymbolId) -> &mut Output {
        let object = self.object;
        let leader = object.symbol(id).place.and_then(|place| object.sections[place.section].comdat);
        self.section(leader.and_then(|leader| object.symbol(leader).place).map(|place| place.section))
    }

    fn compilation(&mut self, unit: &Unit) {
        // Windows' debuggers read C++'s expressions for any language, and only those have `::`.
        let language = match unit.language {
            Language::C => 0,
            Language::Rust => 0x15,
            _ => 1,
        };
        let machine = if self.object.arch() == Arch::X86_64 { 0xd0 } else { 0xf6 };
        let strings =
            [&unit.directory[..], &unit.producer, &unit.name, "", ""].map(|text| self.types.table.string(text));
        let build = self.types.table.add(LF_BUILDINFO, |out| strings.into_iter().fold(out.u16(5), Output::u32));
        let mut symbols = Output::default();
        symbols.record(S_OBJNAME, |out| out.u32(0).name(""));
        // The producer's name is all that is known of its versions.
        symbols.record(S_COMPILE3, |out| out.u32(language).u16(machine).put(&[0; 16]).name(&unit.producer));
        symbols.record(S_BUILDINFO, |out| out.u32(build));
        self.section(None).subsection(DEBUG_S_SYMBOLS, &symbols);
    }

    /// Writes a unit's `members` and globals, with `types` and each type that those use.
    fn unit(&mut self, unit: &'a Unit, members: &[SymbolId], types: &[usize]) -> Result<()> {
        (self.files.directory, self.types.directory) = (&unit.directory[..], &unit.directory[..]);
        self.files.number(&unit.name);
        for &id in members {
            if self.object.symbol(id).kind == SymbolKind::Function { self.function(id)? } else { self.data(id) }
        }
        unit.variables.iter().for_each(|variable| self.global(variable));
        types.iter().for_each(|&index| _ = self.types.index(TypeId::at(index)));
        let mut symbols = Output::default();
        self.types.finish(&mut symbols);
        self.section(None).subsection(DEBUG_S_SYMBOLS, &symbols);
        Ok(())
    }

    fn data(&mut self, id: SymbolId) {
        let symbol = self.object.symbol(id);
        if let Some(description) = &symbol.description
            && let Some(ty) = description.ty
        {
            let name = description.name.as_ref().unwrap_or(&symbol.name);
            self.variable(description.within, name, ty, Place::Memory(Base::Symbol(id), 0), symbol.binding);
        }
    }

    /// A global that has no address in this object and is no constant is left out.
    fn global(&mut self, Variable { name, ty, within, location, .. }: &Variable) {
        let size = self.object.layouts.get(*ty).size().unwrap_or(0);
        if let Some(place) = location.as_ref().and_then(|held| Places::new(self.object, &[]).place(held, size)) {
            self.variable(*within, name, *ty, place, Binding::Local);
        }
    }

    fn variable(&mut self, within: Option<TypeId>, name: &str, ty: TypeId, place: Place, binding: Binding) {
        let (name, mut symbols) = (self.types.names.qualified(within, name), Output::default());
        variables::fixed(&name, ty, place, binding, &mut self.types, &mut symbols);
        let section =
            if let Place::Memory(Base::Symbol(id), _) = place { self.section_of(id) } else { self.section(None) };
        section.subsection(DEBUG_S_SYMBOLS, &symbols);
    }

    fn finish(mut self) -> Described {
        let first = self.sections.entry(None).or_default();
        if !self.inlinees.is_empty() {
            // The signature 0 says that each function lies in one file.
            let mut inlinees = Output::default();
            self.inlinees.iter().fold(inlinees.u32(0), |out, (&id, &(file, line))| out.u32(id).u32(file).u32(line));
            first.subsection(DEBUG_S_INLINEELINES, &inlinees);
        }
        self.files.finish(first);
        Described { symbols: self.sections.into_iter().collect(), types: self.types.table.finish() }
    }
}
