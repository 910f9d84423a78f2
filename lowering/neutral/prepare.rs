//! Turns all that a neutral object leaves to downhaul into plain definitions and relocations.

use std::borrow::Cow;

use crate::dwarf::exceptions;
use crate::model::error::{Error, Result, problem};
use crate::model::object::Object;
use crate::model::object::reloc::Relocation;
use crate::model::object::symbol::{Section, Splice, TlsModel};
use crate::model::target::{Format, Target};
use crate::tls::access::{Operand, Sequence, accessor};

/// The object, checked, with its accessors defined, its call sites in tables, its splices filled, and each section's
/// relocations in order.
pub fn prepare(object: &Object, target: Target, format: Format) -> Result<Cow<'_, Object>> {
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
