//! Lifts a wasm object, as the linker's reader has cut it into atoms.
//!
//! Each defined atom becomes a section: a function, a segment, a global, a tag, a table or a custom section. Only
//! DWARF's sections do not: they are relocated into an image, for the reader that all formats share.

mod dwarf;
mod relocations;
mod sections;
mod signatures;
mod symbols;

use wasm_encoder::Encode;
use wasmparser::{Parser, Payload};

use super::faults::refused;
use super::image::Image;
use super::places::Places;
use crate::lowering::wasm::read;
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Section, SectionKind};
use crate::model::target::Arch;

/// The priority of a constructor that asks for none.
const LAST: u16 = u16::MAX;

pub fn lift(bytes: &[u8]) -> Result<(Object, Image<'_>, Places)> {
    if is_linked(bytes) {
        let problem = problem!("it is a linked module, not a relocatable object", "lift the objects that made it");
        return Err(Error::new(DiagnosticKind::Input, problem));
    }
    let native = read::lone_object(bytes)?;
    let mut object = Object::for_arch(Arch::Wasm32);
    object.set_needs_dit(native.is_constant_time);
    for &(name, is_used) in &native.features {
        if is_used { object.use_feature(name)? } else { object.forbid_feature(name)? }
    }
    let sections = sections::add(&native, &mut object)?;
    let symbols = symbols::add(&native, &sections, &mut object)?;
    relocations::add(&native, &sections, &symbols, &mut object)?;
    constructors(&native, &symbols, &mut object)?;
    producers(&native, &mut object);
    let (image, places) = dwarf::image(&native, &symbols, &object)?;
    Ok((object, image, places))
}

/// Whether the file is a sound module with no `linking` section.
fn is_linked(bytes: &[u8]) -> bool {
    Parser::new(0).parse_all(bytes).all(|payload| match payload {
        Ok(Payload::CustomSection(section)) => section.name() != "linking",
        other => other.is_ok(),
    })
}

fn constructors(native: &read::object::Object<'_>, symbols: &[Option<SymbolId>], object: &mut Object) -> Result<()> {
    for constructor in &native.constructors {
        let Some(function) = symbols[constructor.symbol_index as usize] else { continue };
        let Ok(priority) = u16::try_from(constructor.priority) else {
            let name = &object.symbol(function).name;
            return Err(refused(format!("the priority of the constructor {name} is past {LAST}")));
        };
        object.add_constructor(function, (priority != LAST).then_some(priority))?;
    }
    Ok(())
}

/// States the section `producers` again, which the reader has taken apart.
fn producers(native: &read::object::Object<'_>, object: &mut Object) {
    if native.producers.is_empty() {
        return;
    }
    let (fields, mut bytes) = (|| native.producers.chunk_by(|a, b| a[0] == b[0]), Vec::new());
    fields().count().encode(&mut bytes);
    for tools in fields() {
        tools[0][0].encode(&mut bytes);
        tools.len().encode(&mut bytes);
        tools.iter().flat_map(|tool| &tool[1..]).for_each(|text| text.encode(&mut bytes));
    }
    let mut section = Section::new(SectionKind::Unloaded, 1, bytes);
    section.traits_mut().name = Some("producers".into());
    object.sections.push(section);
}
