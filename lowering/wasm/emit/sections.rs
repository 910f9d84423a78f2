//! What the names and other traits of a neutral object's sections come to in wasm.

use std::borrow::Cow;

use foldhash::HashMap;
use wasmparser::SegmentFlags;

use crate::lowering::wasm::read::RETAIN;
use crate::lowering::wasm::symbols::linker_defined::{START_PREFIX, STOP_PREFIX};
use crate::model::error::{Error, Result, problem};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::section::Merge;
use crate::model::object::symbol::{Equate, Section, SectionKind};

/// The custom sections that describe an object to a linker, besides `reloc.*`.
const RESERVED: [&str; 5] = ["linking", "target_features", "name", "dylink", "dylink.0"];

pub const PRODUCERS: &str = "producers";

/// Whether it is `producers`. That has to follow the relocation sections, so it has no symbols and no relocations.
pub fn is_producers(section: &Section) -> bool {
    section.kind == SectionKind::Unloaded && name(section) == Some(PRODUCERS)
}

pub fn name(section: &Section) -> Option<&str> {
    section.traits().name.as_deref()
}

/// Refuses a custom section that would not reach the module as it is, and the export of what lies in one.
pub fn check_custom(object: &Object) -> Result<()> {
    let is_custom = |section: &Section| section.kind == SectionKind::Unloaded;
    let mut names = object.sections.iter().filter(|section| is_custom(section)).filter_map(name).peekable();
    if names.peek().is_none() {
        return Ok(());
    }
    if let Some(name) = names.find(|name| RESERVED.contains(name) || name.starts_with("reloc.")) {
        return Err(Error::unsupported(problem!("the custom section {name} is the linker's own", "rename it")));
    }
    if object.sections.iter().any(|section| is_producers(section) && !section.relocations.is_empty()) {
        return Err(Error::unsupported(format!("the custom section {PRODUCERS} cannot have relocations")));
    }
    let exported = object.exports.iter().filter_map(|export| object.find(export.symbol_name()?));
    let mut exported = exported.map(|id| object.symbol(id));
    match exported.find(|symbol| symbol.place.is_some_and(|place| is_custom(&object.sections[place.section]))) {
        Some(symbol) => Err(symbol.error("it is not loaded, so it cannot be exported")),
        None => Ok(()),
    }
}

/// Gives each section whose bounds are used a segment, without which linkers would not define them.
pub fn add_bounded(object: &mut Cow<'_, Object>) -> Result<()> {
    let bounded = object.equates.values().filter_map(|equate| match equate {
        Equate::Start(name) | Equate::End(name) => Some(name.clone()),
        _ => None,
    });
    let mut bounded: Vec<_> = bounded.collect();
    if bounded.is_empty() {
        return Ok(());
    }
    let mut in_segments = HashMap::default();
    for (section, name) in object.sections.iter().filter_map(|section| Some((section, name(section)?))) {
        *in_segments.entry(name).or_insert(true) &=
            matches!(section.kind, SectionKind::Data | SectionKind::Rodata | SectionKind::Zeroed);
    }
    if let Some(name) = bounded.iter().find(|name| in_segments.get(name.as_str()) == Some(&false)) {
        let problem = problem!("wasm has no bounds for the section {name}", "put only variables and constants there");
        return Err(Error::unsupported(problem));
    }
    bounded.retain(|name| !in_segments.contains_key(name.as_str()));
    bounded.dedup();
    for name in bounded {
        let mut empty = Section::new(SectionKind::Data, 1, Vec::new());
        empty.traits_mut().name = Some(name);
        object.to_mut().sections.push(empty);
    }
    Ok(())
}

/// If a symbol is a section's bound, the name under which linkers define it.
pub fn bound(object: &Object, id: SymbolId) -> Option<String> {
    match object.equated(id)? {
        Equate::Start(section) => Some(format!("{START_PREFIX}{section}")),
        Equate::End(section) => Some(format!("{STOP_PREFIX}{section}")),
        _ => None,
    }
}

/// The name and the flags of the segment that section `index` becomes.
pub fn segment(section: &Section, index: usize) -> (Cow<'_, str>, SegmentFlags) {
    let stem = match section.kind {
        SectionKind::Data => ".data",
        SectionKind::Zeroed => ".bss",
        SectionKind::ThreadData => ".tdata",
        SectionKind::ThreadZeroed => ".tbss",
        SectionKind::Rodata | SectionKind::Code | SectionKind::Unloaded | SectionKind::Note => ".rodata",
    };
    let mut flags = SegmentFlags::empty();
    flags.set(SegmentFlags::STRINGS, section.traits().merge == Some(Merge::Strings(1)) && section.align == 1);
    flags.set(SegmentFlags::TLS, section.kind.is_thread_local());
    flags.set(RETAIN, section.is_kept());
    (name(section).map_or_else(|| format!("{stem}.{index}").into(), Cow::from), flags)
}
