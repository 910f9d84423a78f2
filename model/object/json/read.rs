//! From JSON's names to the object's ids.

use foldhash::HashMap;

use super::records::{self, Document};
use crate::model::error::{Diagnostic, Error, Problem, Result, problem};
use crate::model::object::frame::Frame;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::Relocation;
use crate::model::object::section::{Difference, Traits};
use crate::model::object::source::Lines;
use crate::model::object::symbol::{Equate, Handler, Import, Place, Section, SectionKind, Splice, Symbol, SymbolKind};
use crate::model::object::types::natural_align;
use crate::model::object::{Object, check};

pub fn object(document: Document) -> Result<Object> {
    let arch = document.arch.parse().map_err(|error: Error| Error::record("arch", error.problem()))?;
    let (needs_dit, dwarf_frames) = (document.needs_dit, document.dwarf_frames);
    let mut object = Object { needs_dit, dwarf_frames, types: document.types, ..Object::for_arch(arch) };
    object.exports_as_symbols = document.exports_as_symbols;
    (0..object.types.len()).for_each(|index| object.layouts.settle(&object.types, index));
    let mut reader = Reader { object, sections: HashMap::default(), comdats: Vec::new(), equates: Vec::new() };
    if document.unit.is_some() && !document.units.is_empty() {
        return Err(Error::record("units", "give either unit or units"));
    }
    reader.each("units", document.unit.into_iter().chain(document.units), |r, unit| r.object.add_unit(unit))?;
    reader.each("features", document.features, |r, name| r.object.use_feature(&name))?;
    reader.each("forbidden_features", document.forbidden_features, |r, name| r.object.forbid_feature(&name))?;
    reader.each("sources", document.sources, |r, source| r.object.embed_source(source.file, source.text))?;
    reader.each("sections", document.sections, Reader::section)?;
    reader.each("symbols", document.symbols, Reader::symbol)?;
    let comdats = std::mem::take(&mut reader.comdats);
    reader.each("sections", comdats.into_iter().enumerate(), Reader::comdat)?;
    for (id, equate) in std::mem::take(&mut reader.equates) {
        reader.equate(id, equate).map_err(|error| within("symbols", id.index(), error))?;
    }
    reader.each("relocations", document.relocations, Reader::relocation)?;
    reader.each("differences", document.differences, Reader::difference)?;
    reader.each("imports", document.imports, Reader::import)?;
    reader.each("exports", document.exports, Reader::export)?;
    reader
        .each("constructors", document.constructors, |r, h| r.object.add_constructor(r.id(&h.function)?, h.priority))?;
    reader.each("destructors", document.destructors, |r, h| r.object.add_destructor(r.id(&h.function)?, h.priority))?;
    reader.each("tls_accesses", document.tls_accesses, Reader::tls_access)?;
    reader.each("tls_accessors", document.tls_accessors, |r, accessor| {
        r.object.add_tls_accessor(&accessor.function, r.id(&accessor.variable)?, accessor.model)
    })?;
    reader.each("lines", document.lines, Reader::lines)?;
    reader.each("frames", document.frames, Reader::frame)?;
    reader.each("call_sites", document.call_sites, |r, sites| super::call_sites::read(&mut r.object, sites))?;
    check_together(&reader.object)?;
    Ok(reader.object)
}

/// Checks the records that JSON spreads over several lists.
pub fn check_together(object: &Object) -> Result<()> {
    for (index, ty) in object.types.iter().enumerate() {
        check::ty(object, ty, index).map_err(|problem| ty.error(index, problem))?;
    }
    for (index, section) in object.sections.iter().enumerate() {
        check::overlaps(object, section).map_err(|problem| Error::record(format!("sections[{index}]"), problem))?;
    }
    for (index, symbol) in object.symbols.iter().enumerate() {
        let Some(place) = symbol.place else { continue };
        let checked = check::symbol(object, symbol, &object.sections[place.section]);
        checked.map_err(|problem| within("symbols", index, symbol.error(problem)))?;
    }
    object.check_whole()
}

/// A problem whose place is the record being read.
fn here(problem: impl Into<Problem>) -> Error {
    Error::record("", problem)
}

/// Prefixes `list[index]` to a record error's place.
fn within(list: &str, index: usize, error: Error) -> Error {
    let Error::Record { place, .. } = &error else { return error };
    let place = format!("{list}[{index}]{}{place}", if place.is_empty() { "" } else { ", " });
    Error::record(place, Problem::of(Diagnostic { place: None, ..error.diagnostic() }))
}

struct Reader {
    object: Object,
    sections: HashMap<String, usize>,
    /// Each section's COMDAT leader, by name. The names are resolved once the symbols have been read.
    comdats: Vec<Option<String>>,
    /// These too may name a later symbol.
    equates: Vec<(SymbolId, records::Equate)>,
}

impl Reader {
    fn each<T, U>(
        &mut self,
        list: &str,
        records: impl IntoIterator<Item = T>,
        read: impl Fn(&mut Self, T) -> Result<U>,
    ) -> Result<()> {
        for (index, record) in records.into_iter().enumerate() {
            read(self, record).map_err(|error| within(list, index, error))?;
        }
        Ok(())
    }

    fn id(&self, name: &str) -> Result<SymbolId> {
        self.object.find(name).ok_or_else(|| here(problem!("no symbol is named {name:?}", "add it to symbols")))
    }

    fn section_index(&self, name: &str) -> Result<usize> {
        self.sections.get(name).copied().ok_or_else(|| here(format!("no section is named {name:?}")))
    }

    fn defined_function(&mut self, name: &str) -> Result<&mut Symbol> {
        let id = self.id(name)?;
        self.object.expect(id, SymbolKind::Function).map_err(here)?;
        let symbol = self.object.symbol_mut(id);
        if symbol.place.is_none() { Err(symbol.error("it has no section")) } else { Ok(symbol) }
    }

    fn section(&mut self, record: records::Section) -> Result<()> {
        let records::Section { name, kind, align, bytes, size, comdat, selection, comdat_name, link_name, keep, merge } =
            record;
        if kind.is_zeroed() && !bytes.is_empty() {
            return Err(here("a zeroed section has a size, and no bytes"));
        }
        if !kind.is_zeroed() && size.is_some() {
            return Err(here(problem!("only a zeroed section has a size", "give its bytes")));
        }
        let mut section = Section { zeros: size.unwrap_or(0), ..Section::new(kind, 0, bytes) };
        let traits = Traits { name: link_name, kept: keep, merge, selection, comdat_name, differences: Vec::new() };
        section.traits = (traits != *section.traits()).then(|| traits.into());
        section.align = align.unwrap_or(match kind {
            SectionKind::Code => 16,
            SectionKind::Note => 4,
            SectionKind::Unloaded => 1,
            _ => natural_align(section.size()),
        });
        check::section(&self.object, &section).map_err(here)?;
        section.align = section.align.max(check::least_align(self.object.arch, kind));
        if self.sections.insert(name, self.object.sections.len()).is_some() {
            return Err(here("an earlier section has the same name"));
        }
        self.object.sections.push(section);
        self.comdats.push(comdat);
        Ok(())
    }

    fn comdat(&mut self, (section, leader): (usize, Option<String>)) -> Result<()> {
        let leader = leader.map(|name| self.id(&name)).transpose()?;
        self.object.sections[section].comdat = leader;
        Ok(())
    }

    fn symbol(&mut self, record: records::Symbol) -> Result<SymbolId> {
        let records::Symbol { name, kind, section, offset, size, binding, hidden, signature, debug, .. } = record;
        let records::Symbol { visibility, indirect, common, equals, .. } = record;
        let section = section.map(|name| self.section_index(&name)).transpose()?;
        let place = section.map(|section| Place { section, offset, size });
        let symbol = Symbol { binding, hidden, place, signature, description: debug, ..Symbol::new(name, kind) };
        let symbol = Symbol { visibility, indirect, common, ..symbol };
        if let Some(signature) = &symbol.signature {
            check::signature(self.object.arch, &symbol, signature).map_err(|problem| symbol.error(problem))?;
        }
        if place.is_none() && (offset != 0 || size != 0 || symbol.description.is_some()) {
            return Err(symbol.error("it has an offset, a size or a description, but no section"));
        }
        if place.is_none() && indirect {
            return Err(symbol.error("it is indirect, but has no section"));
        }
        if self.object.find(&symbol.name).is_some() {
            return Err(symbol.error("an earlier symbol has the same name"));
        }
        let id = self.object.add_symbol(symbol)?;
        self.equates.extend(equals.map(|equate| (id, equate)));
        Ok(id)
    }

    fn equate(&mut self, id: SymbolId, record: records::Equate) -> Result<()> {
        let equate = match record {
            records::Equate::Absolute(value) => Equate::Absolute(value),
            records::Equate::Alias(name) => Equate::Alias(self.id(&name)?),
            records::Equate::Start(section) => Equate::Start(section),
            records::Equate::End(section) => Equate::End(section),
        };
        self.object.equate(id, equate)
    }

    fn difference(&mut self, record: records::Difference) -> Result<()> {
        let records::Difference { section, offset, width, to, from, addend } = record;
        let section = self.section_index(&section)?;
        let difference = Difference { offset, width, to: self.id(&to)?, from: self.id(&from)?, addend };
        check::difference(&self.object, &self.object.sections[section], &difference).map_err(here)?;
        self.object.sections[section].traits_mut().differences.push(difference);
        Ok(())
    }

    fn relocation(&mut self, record: records::Relocation) -> Result<()> {
        let records::Relocation { section, offset, kind, symbol, addend } = record;
        let (section, symbol) = (self.section_index(&section)?, self.id(&symbol)?);
        let relocation = Relocation { offset, kind, symbol, addend };
        check::relocation(&self.object, &self.object.sections[section], &relocation).map_err(here)?;
        self.object.sections[section].relocations.push(relocation);
        Ok(())
    }

    fn import(&mut self, records::Import { symbol, library, version, name }: records::Import) -> Result<()> {
        let (id, import) = (self.id(&symbol)?, Import { library: library.into(), version });
        if let Some(name) = name {
            let checked = check::wasm::import_name(&self.object, id, &name);
            checked.map_err(|problem| self.object.symbol(id).error(problem))?;
            self.object.import_names.insert(id.index(), name);
        }
        self.object.add_import(&symbol, self.object.symbol(id).kind, import).map(drop)
    }

    fn export(&mut self, record: records::Export) -> Result<()> {
        self.object.export(record.directive().map_err(here)?)
    }

    fn tls_access(&mut self, record: records::TlsAccess) -> Result<()> {
        let records::TlsAccess { section, offset, size, variable, model } = record;
        let (section, variable) = (self.section_index(&section)?, self.id(&variable)?);
        let splice = Splice { offset, size, variable, model };
        check::splice(&self.object, &self.object.sections[section], &splice).map_err(here)?;
        self.object.sections[section].splices.push(splice);
        Ok(())
    }

    fn lines(&mut self, records::Lines { function, file, rows }: records::Lines) -> Result<()> {
        let arch = self.object.arch;
        let (function, lines) = (self.defined_function(&function)?, Lines { file: file.into(), rows });
        check::lines(arch, &lines, function.size()).map_err(|problem| function.error(problem))?;
        function.lines.push(lines);
        Ok(())
    }

    fn frame(&mut self, record: records::Frame) -> Result<()> {
        let records::Frame { function, prologue, epilogues, rows, signal, personality, lsda } = record;
        let data = lsda.map(|name| self.id(&name)).transpose()?;
        let handler = match personality {
            Some(name) => Some(Handler { personality: self.id(&name)?, data }),
            None if data.is_some() => return Err(here("lsda needs a personality")),
            None => None,
        };
        let (arch, frame) = (self.object.arch, Frame { prologue, epilogues, rare: None }.with_rows(rows, signal));
        let function = self.defined_function(&function)?;
        check::frame(arch, &frame, function.size()).map_err(|problem| function.error(problem))?;
        function.handler = handler;
        function.frame.replace(frame.into()).map_or(Ok(()), |_| Err(function.error("it has two frames")))
    }
}
