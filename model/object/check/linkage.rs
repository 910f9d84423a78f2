//! Checks sections' traits, and symbols that are more than a name for bytes.

use std::collections::HashSet;

use super::{Checked, name, require, undefined};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::section::{Difference, Merge, Selection};
use crate::model::object::symbol::{Binding, Equate, Section, SectionKind, Symbol, SymbolKind, Visibility};
use crate::model::target::Arch;

pub fn traits(object: &Object, section: &Section) -> Checked {
    let traits = section.traits();
    traits.name.iter().chain(&traits.comdat_name).try_for_each(|each| name(each))?;
    require!(traits.name.as_deref() != Some(".neutral"), "the section .neutral is downhaul's own", "rename it");
    let needs_name = matches!(section.kind, SectionKind::Unloaded | SectionKind::Note);
    require!(!needs_name || traits.name.is_some(), "a section of that kind needs a name", "give its link_name");
    if section.kind == SectionKind::Note {
        require!(matches!(section.align, 4 | 8), "a note is aligned to 4 or 8 bytes");
        require!(holds_notes(&section.bytes, section.align), "its bytes are not whole notes");
    }
    traits.merge.iter().try_for_each(|&each| merge(section, each))?;
    traits.differences.iter().try_for_each(|each| difference(object, section, each))
}

/// A note is the sizes of its owner's name and of its contents, its type, and then those two, each padded.
fn holds_notes(bytes: &[u8], align: u64) -> bool {
    let word = |at: u64| Some(u64::from(u32::from_le_bytes(*bytes.get(at as usize..)?.first_chunk()?)));
    let next =
        |&at: &u64| Some(((at + 12 + word(at)?).next_multiple_of(align) + word(at + 4)?).next_multiple_of(align));
    std::iter::successors(Some(0), next).last() == Some(bytes.len() as u64)
}

fn merge(section: &Section, merge: Merge) -> Checked {
    let (unit, bytes) = (merge.unit() as usize, &section.bytes);
    let is_constant = matches!(section.kind, SectionKind::Rodata | SectionKind::Unloaded);
    require!(is_constant, "only a constant can be merged");
    let has_fields = !section.relocations.is_empty() || !section.traits().differences.is_empty();
    require!(!has_fields, "it has relocations, so it cannot be merged");
    require!(unit != 0 && bytes.len().is_multiple_of(unit), "its size is not a multiple of {unit}, the unit to merge");
    if let Merge::Strings(_) = merge {
        require!(matches!(unit, 1 | 2 | 4), "a character has 1, 2 or 4 bytes, not {unit}");
        require!(bytes.iter().rev().take(unit).all(|&byte| byte == 0), "its last string does not end with a zero");
    }
    Ok(())
}

pub fn difference(object: &Object, section: &Section, difference: &Difference) -> Checked {
    let offset = difference.offset;
    require!(difference.size(&section.bytes).is_some(), "the difference at offset {offset} runs past the end");
    for id in [difference.to, difference.from] {
        let Symbol { name, kind, .. } = object.own(id)?;
        require!(!kind.is_thread_local(), "the difference at offset {offset} names the thread-local {name}");
    }
    Ok(())
}

/// Checks a defined symbol's own flags.
pub fn definition(symbol: &Symbol, section: &Section) -> Checked {
    require!(!symbol.indirect || symbol.kind == SymbolKind::Function, "only a function can be indirect");
    if symbol.common {
        let is_plain = section.kind == SectionKind::Zeroed && section.comdat.is_none() && section.traits.is_none();
        require!(is_plain, "it is common, so it lies in plain zeros, with no name and no COMDAT group");
        require!(symbol.size() == section.size() && symbol.size() != 0, "it is common, so it fills its section");
        require!(symbol.binding == Binding::Global, "it is common, so it can be neither local nor weak");
    }
    Ok(())
}

pub fn alias(target: &Symbol, own_name: &str, offset: u64) -> Checked {
    let name = &target.name;
    require!(name != own_name, "it stands for itself");
    require!(!target.common, "{name} is common, and has no place until the link");
    require!(offset <= target.size(), "{name} is not defined here with {offset} bytes or more");
    require!(offset == 0 || !target.indirect, "{name} is indirect, and has no code to hold a label");
    Ok(())
}

pub fn equate(object: &Object, symbol: &Symbol, equate: &Equate) -> Checked {
    undefined(symbol)?;
    match equate {
        Equate::Alias(target) => object.expect(*target, symbol.kind),
        Equate::Absolute(value) => {
            require!(!symbol.kind.is_thread_local(), "a thread-local cannot be absolute");
            let is_narrow = matches!(object.arch, Arch::Riscv32 | Arch::Wasm32);
            require!(!is_narrow || u32::try_from(*value).is_ok(), "{value:#x} is past the target's addresses");
            Ok(())
        }
        Equate::Start(section) | Equate::End(section) => {
            require!(symbol.kind == SymbolKind::Data, "a section's bound is data");
            name(section)
        }
    }
}

pub fn whole(object: &Object) -> Result<()> {
    for (&id, equate) in &object.equates {
        equated(object, object.symbol(id), equate).map_err(|problem| object.symbol(id).error(problem))?;
    }
    let (mut exported, mut commons) = (None, HashSet::new());
    for symbol in object.symbols.iter().filter(|symbol| symbol.common || symbol.visibility != Visibility::Default) {
        let exported = exported.get_or_insert_with(|| own_exports(object));
        flagged(object, symbol, exported).map_err(|problem| symbol.error(problem))?;
        commons.extend(symbol.place.filter(|_| symbol.common).map(|place| place.section));
    }
    if !commons.is_empty() {
        let mut seen = HashSet::new();
        let mut inside = object.symbols.iter().filter_map(|symbol| Some((symbol, symbol.place?.section)));
        if let Some((symbol, _)) = inside.find(|(_, section)| commons.contains(section) && !seen.insert(*section)) {
            return Err(symbol.error("a common symbol shares its section with no other"));
        }
    }
    let mut has_unloaded = false;
    for (index, section) in object.sections.iter().enumerate().filter(|(_, section)| section.traits.is_some()) {
        stated(object, index, section).map_err(|problem| object.error_in(index, problem))?;
        has_unloaded |= section.kind == SectionKind::Unloaded;
    }
    if has_unloaded { references_to_unloaded(object) } else { Ok(()) }
}

fn equated(object: &Object, symbol: &Symbol, equate: &Equate) -> Checked {
    match *equate {
        Equate::Alias(target) => {
            let name = &object.symbol(target).name;
            require!(object.equated(target).is_none(), "it stands for {name}, which has no bytes of its own");
            alias(object.symbol(target), &symbol.name, 0)
        }
        Equate::Start(_) | Equate::End(_) => {
            require!(symbol.binding == Binding::Local, "it is a section's bound", "make it local");
            Ok(())
        }
        Equate::Absolute(_) => Ok(()),
    }
}

/// The names of the symbols that are exported as themselves.
fn own_exports(object: &Object) -> HashSet<&str> {
    object.exports.iter().filter_map(|export| export.symbol_name().filter(|&name| name == export.name)).collect()
}

fn flagged(object: &Object, symbol: &Symbol, exported: &HashSet<&str>) -> Checked {
    let Some(place) = symbol.place else { return Err("it is common or has a visibility, but has no section".into()) };
    let is_visible = symbol.visibility != Visibility::Protected || exported.contains(&*symbol.name);
    require!(is_visible, "it is protected, but other images do not see it", "export it under its own name");
    let is_local = symbol.binding == Binding::Local;
    require!(!is_local || symbol.visibility == Visibility::Default, "it is local, so it has no visibility");
    definition(symbol, &object.sections[place.section])
}

/// Checks the traits of a section against the records that JSON adds after them.
fn stated(object: &Object, index: usize, section: &Section) -> Checked {
    let traits = section.traits();
    traits.merge.iter().try_for_each(|&each| merge(section, each))?;
    let leads = section.comdat.and_then(|leader| object.symbol(leader).place).is_some_and(|it| it.section == index);
    let is_usual = traits.selection == Selection::Any && traits.comdat_name.is_none();
    require!(leads || is_usual, "only the section of a COMDAT group's leader has a selection or a comdat_name");
    for &Difference { offset, from, .. } in &traits.differences {
        let Symbol { name, place, common, .. } = object.symbol(from);
        require!(place.is_some() && !common, "the difference at offset {offset} counts from {name}, which is not here");
    }
    Ok(())
}

fn references_to_unloaded(object: &Object) -> Result<()> {
    for (index, section) in object.sections.iter().enumerate().filter(|(_, it)| it.kind != SectionKind::Unloaded) {
        for relocation in &section.relocations {
            let Symbol { name, place, .. } = object.symbol(relocation.symbol);
            if place.is_some_and(|place| object.sections[place.section].kind == SectionKind::Unloaded) {
                return Err(object.error_at(index, relocation.offset, format!("{name} is not loaded")));
            }
        }
    }
    Ok(())
}
