//! Turns all that a neutral object leaves to downhaul into plain definitions and relocations.

use std::borrow::Cow;

use super::{differences, holds, imports};
use crate::dwarf::exceptions;
use crate::model::error::{Error, Result, problem};
use crate::model::object::Object;
use crate::model::object::reloc::Relocation;
use crate::model::object::section::Spelling;
use crate::model::object::symbol::{Equate, Section, SectionKind, Splice, TlsModel};
use crate::model::target::{Format, Target};
use crate::tls::access::{Operand, Sequence, accessor};

/// The object, checked, with its accessors defined, its call sites in tables, its splices filled, and each section's
/// relocations in order.
///
/// Aliases of its own symbols have their places, a common symbol's section is empty, and the differences that remain
/// are those that the format has a pair of relocations for.
pub fn prepare(object: &Object, target: Target, format: Format) -> Result<Cow<'_, Object>> {
    let mut object = complete(object, target, format)?;
    imports::redirect(&mut object, target)?;
    place_symbols(&mut object);
    write_out_zeros(&mut object);
    differences::simplify(&mut object)?;
    holds::check(&object, format)?;
    Ok(object)
}

/// Other linkers set zeros apart from the data of the same name, and so outside its bounds. An entry of a registry is
/// therefore written out, whereas a large buffer still takes no room.
fn write_out_zeros(object: &mut Cow<'_, Object>) {
    const LARGEST_ENTRY: u64 = 4096;
    for index in 0..object.sections.len() {
        let section = &object.sections[index];
        let is_portable = section.traits().name.as_deref().map(Spelling::of) == Some(Spelling::Portable);
        if is_portable && section.kind == SectionKind::Zeroed && section.zeros <= LARGEST_ENTRY {
            let section = &mut object.to_mut().sections[index];
            (section.kind, section.bytes) = (SectionKind::Data, vec![0; std::mem::take(&mut section.zeros) as usize]);
        }
    }
}

fn place_symbols(object: &mut Cow<'_, Object>) {
    let aliases = object.equates.iter().filter_map(|(&alias, equate)| match *equate {
        Equate::Alias(target) => Some((alias, target, object.symbol(target).place?, object.symbol(target).indirect)),
        _ => None,
    });
    for (alias, target, place, indirect) in aliases.collect::<Vec<_>>() {
        object.to_mut().equates.remove(&alias);
        object.to_mut().place_alias(alias, target, place, indirect);
    }
    let commons = object.symbols.iter().filter(|symbol| symbol.common).filter_map(|symbol| symbol.place);
    for place in commons.collect::<Vec<_>>() {
        object.to_mut().sections[place.section].zeros = 0;
    }
}

/// Checks the object, and adds the code that it leaves to downhaul.
fn complete(object: &Object, target: Target, format: Format) -> Result<Cow<'_, Object>> {
    let (found, wanted) = (object.arch(), target.arch);
    if found != wanted {
        let problem = problem!("it is built for {found}, and the link is for {wanted}", "rebuild it for {wanted}");
        return Err(Error::usage(problem));
    }
    object.check_whole()?;
    let is_ready = |section: &Section| section.splices.is_empty() && section.relocations.is_sorted_by_key(|r| r.offset);
    if object.accessors.is_empty() && object.call_sites.is_empty() && object.sections.iter().all(is_ready) {
        return Ok(Cow::Borrowed(object));
    }
    let mut object = object.clone();
    for each in std::mem::take(&mut object.accessors) {
        let function = object.symbol_mut(each.function);
        function.generated = false;
        let definition = accessor(&function.name, &each, format, wanted)?;
        object.define(definition)?;
    }
    exceptions::lower(&mut object, target)?;
    for index in 0..object.sections.len() {
        if !is_ready(&object.sections[index]) {
            for splice in std::mem::take(&mut object.sections[index].splices) {
                fill(&mut object, index, splice, format)?;
            }
            object.sections[index].relocations.sort_by_key(|relocation| relocation.offset);
        }
    }
    Ok(Cow::Owned(object))
}

fn fill(object: &mut Object, section: usize, splice: Splice, format: Format) -> Result<()> {
    let (arch, Splice { offset, size, variable, model }) = (object.arch(), splice);
    // Local-dynamic reaches only this image's thread-locals. General-dynamic can replace it, since it fits in the same
    // room and clobbers the same registers.
    let may_be_foreign = object.symbol(variable).place.is_none() && !object.symbol(variable).hidden;
    let model = if model == TlsModel::LocalDynamic && may_be_foreign { TlsModel::GeneralDynamic } else { model };
    let sequence = Sequence::new(format, arch, model)?;
    for &(at, kind, operand) in &sequence.fields {
        let symbol = match operand {
            Operand::Variable => variable,
            Operand::Runtime(name, kind) => object.declare(name, kind)?,
        };
        let relocation = Relocation { offset: offset.saturating_add(at), kind, symbol, addend: 0 };
        object.sections[section].relocations.push(relocation);
    }
    let room = &mut object.sections[section].bytes[offset as usize..][..size as usize];
    sequence
        .fill(arch, room)
        .map_err(|problem| object.error_at(section, offset, problem.after("a thread-local access: ")))
}
