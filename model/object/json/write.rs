//! From the object's ids to JSON's names.

use super::records::{self, Document, Schema};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Equate, Hook, Section, Symbol};

pub fn document(object: &Object) -> Document {
    let name = |id: SymbolId| object.symbol(id).name.clone();
    let hook = |hook: &Hook| records::Hook { function: name(hook.function), priority: hook.priority };
    let sections = || object.sections.iter().enumerate();
    let symbols = || object.symbols.iter();
    let source = |(file, text): (&String, &String)| records::Source { file: file.clone(), text: text.clone() };
    let accessors = object.accessors.iter().map(|accessor| records::TlsAccessor {
        function: name(accessor.function),
        variable: name(accessor.variable),
        model: accessor.model,
    });
    let features = |wanted| object.features.iter().filter(move |it| *it.1 == wanted).map(|it| it.0.clone()).collect();
    Document {
        schema: Schema::V1,
        arch: object.arch.to_string(),
        needs_dit: object.needs_dit,
        dwarf_frames: object.dwarf_frames,
        exports_as_symbols: object.exports_as_symbols,
        features: features(true),
        forbidden_features: features(false),
        unit: None,
        units: object.units.clone(),
        sources: object.sources.iter().map(source).collect(),
        types: object.types.clone(),
        sections: sections().map(|(index, each)| section(object, index, each)).collect(),
        symbols: object.symbols().map(|(id, each)| symbol(object, id, each)).collect(),
        relocations: sections().flat_map(|(index, each)| relocations(object, index, each)).collect(),
        differences: sections().flat_map(|(index, each)| differences(object, index, each)).collect(),
        imports: object.symbols().filter_map(|(id, _)| import(object, id)).collect(),
        exports: object.exports.iter().map(records::Export::of).collect(),
        constructors: object.constructors.iter().map(hook).collect(),
        destructors: object.destructors.iter().map(hook).collect(),
        tls_accesses: sections().flat_map(|(index, each)| tls_accesses(object, index, each)).collect(),
        tls_accessors: accessors.collect(),
        lines: symbols().flat_map(lines).collect(),
        frames: symbols().filter_map(|each| frame(object, each)).collect(),
        call_sites: super::call_sites::write(object),
    }
}

fn handle(section: usize) -> String {
    format!("s{section}")
}

fn section(object: &Object, index: usize, section: &Section) -> records::Section {
    records::Section {
        name: handle(index),
        kind: section.kind,
        align: Some(section.align),
        bytes: section.bytes.clone(),
        size: section.kind.is_zeroed().then_some(section.zeros),
        comdat: section.comdat.map(|leader| object.symbol(leader).name.clone()),
        selection: section.traits().selection,
        comdat_name: section.traits().comdat_name.clone(),
        link_name: section.traits().name.clone(),
        keep: section.traits().kept,
        merge: section.traits().merge,
    }
}

fn symbol(object: &Object, id: SymbolId, symbol: &Symbol) -> records::Symbol {
    let equals = object.equated(id).cloned().map(|equate| match equate {
        Equate::Absolute(value) => records::Equate::Absolute(value),
        Equate::Alias(target) => records::Equate::Alias(object.symbol(target).name.clone()),
        Equate::Start(section) => records::Equate::Start(section),
        Equate::End(section) => records::Equate::End(section),
    });
    records::Symbol {
        name: symbol.name.clone(),
        kind: symbol.kind,
        section: symbol.place.map(|place| handle(place.section)),
        offset: symbol.place.map_or(0, |place| place.offset),
        size: symbol.size(),
        binding: symbol.binding,
        hidden: symbol.hidden,
        visibility: symbol.visibility,
        indirect: symbol.indirect,
        common: symbol.common,
        equals,
        signature: symbol.signature.clone(),
        debug: symbol.description.clone(),
    }
}

fn relocations(object: &Object, index: usize, section: &Section) -> impl Iterator<Item = records::Relocation> {
    section.relocations.iter().map(move |relocation| records::Relocation {
        section: handle(index),
        offset: relocation.offset,
        kind: relocation.kind,
        symbol: object.symbol(relocation.symbol).name.clone(),
        addend: relocation.addend,
    })
}

fn differences(object: &Object, index: usize, section: &Section) -> impl Iterator<Item = records::Difference> {
    section.traits().differences.iter().map(move |difference| records::Difference {
        section: handle(index),
        offset: difference.offset,
        width: difference.width,
        to: object.symbol(difference.to).name.clone(),
        from: object.symbol(difference.from).name.clone(),
        addend: difference.addend,
    })
}

fn tls_accesses(object: &Object, index: usize, section: &Section) -> impl Iterator<Item = records::TlsAccess> {
    section.splices.iter().map(move |splice| records::TlsAccess {
        section: handle(index),
        offset: splice.offset,
        size: splice.size,
        variable: object.symbol(splice.variable).name.clone(),
        model: splice.model,
    })
}

fn import(object: &Object, id: SymbolId) -> Option<records::Import> {
    let symbol = object.symbol(id);
    let import = symbol.import.clone()?;
    let name = object.import_names.get(&id.index()).filter(|&name| *name != symbol.name).cloned();
    Some(records::Import { symbol: symbol.name.clone(), library: import.library.into(), version: import.version, name })
}

fn lines(symbol: &Symbol) -> impl Iterator<Item = records::Lines> {
    let function = || symbol.name.clone();
    symbol.lines.iter().cloned().map(move |lines| records::Lines {
        function: function(),
        file: lines.file.to_string(),
        rows: lines.rows,
    })
}

fn frame(object: &Object, symbol: &Symbol) -> Option<records::Frame> {
    let frame = symbol.frame.as_deref()?.clone();
    let name = |id: SymbolId| object.symbol(id).name.clone();
    Some(records::Frame {
        function: symbol.name.clone(),
        rows: frame.rows().to_vec(),
        signal: frame.is_signal(),
        prologue: frame.prologue,
        epilogues: frame.epilogues,
        personality: symbol.handler.map(|handler| name(handler.personality)),
        lsda: symbol.handler.and_then(|handler| handler.data).map(name),
    })
}
