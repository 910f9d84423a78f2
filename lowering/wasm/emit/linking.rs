//! Writes the `linking` section. wasm-encoder can write only its symbol table, and no section symbols.

use std::ops::Range;

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use wasm_encoder::Encode;
use wasmparser::SymbolFlags;

use super::numbers::{Numbers, Role};
use super::sections;
use crate::lowering::neutral::Stated;
use crate::lowering::wasm::encode::List;
use crate::lowering::wasm::machine::Space;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::Binding;

const VERSION: u8 = 2;
const SEGMENT_INFO: u8 = 5;
const INIT_FUNCS: u8 = 6;
const COMDAT_INFO: u8 = 7;
const SYMBOL_TABLE: u8 = 8;

/// The numbers that stand for a space in the symbol table, and among the members of a COMDAT group.
fn kinds(space: Space) -> (u8, u8) {
    match space {
        Space::Function => (0, 1),
        Space::Data => (1, 0),
        Space::Global => (2, 2),
        Space::Section => (3, 5),
        Space::Tag => (4, 3),
        Space::Table => (5, 4),
    }
}

/// The symbol table lists the object's own symbols, a symbol for each section in `custom`, and then the aliases.
pub fn section(object: &Object, numbers: &Numbers, stated: &Stated, custom: Range<u32>) -> Result<Vec<u8>> {
    let mut symbols = List::default();
    for ((id, own), &exported) in object.symbols().zip(&stated.visible) {
        let bound = sections::bound(object, id);
        symbol(object, numbers, (id, bound.as_ref().unwrap_or(&own.name), exported), &mut symbols);
    }
    for section in custom.clone() {
        let out = symbols.item();
        out.push(kinds(Space::Section).0);
        [SymbolFlags::BINDING_LOCAL.bits(), section].iter().for_each(|number| number.encode(out));
    }
    stated.aliases.iter().for_each(|(name, id)| symbol(object, numbers, (*id, name, true), &mut symbols));
    let constructors = List::of(&object.constructors, |hook, out| {
        hook.priority.map_or(u32::from(u16::MAX), u32::from).encode(out);
        numbers.entry(hook.function).encode(out);
    });
    let mut out = vec![VERSION];
    symbols.section(SYMBOL_TABLE, &mut out)?;
    segments(object, numbers).section(SEGMENT_INFO, &mut out)?;
    constructors.section(INIT_FUNCS, &mut out)?;
    groups(object, numbers, custom).section(COMDAT_INFO, &mut out)?;
    Ok(out)
}

fn symbol(object: &Object, numbers: &Numbers, (id, name, exported): (SymbolId, &str, bool), table: &mut List) {
    let (symbol, role) = (object.symbol(id), numbers.roles[id.index()]);
    let mut flags = if exported { SymbolFlags::EXPORTED } else { SymbolFlags::VISIBILITY_HIDDEN };
    // LLVM reads no group that holds a global, a tag or a table. Of weak copies too, the first wins.
    let is_grouped = symbol.place.is_some_and(|place| object.sections[place.section].comdat.is_some());
    let gives_way = is_grouped && symbol.binding == Binding::Global && matches!(role, Role::Item(..));
    flags.set(SymbolFlags::BINDING_WEAK, symbol.binding == Binding::Weak || gives_way);
    flags.set(SymbolFlags::BINDING_LOCAL, symbol.binding == Binding::Local && symbol.place.is_some());
    flags.set(SymbolFlags::UNDEFINED, symbol.place.is_none());
    flags.set(SymbolFlags::EXPLICIT_NAME, symbol.import.is_some());
    flags.set(SymbolFlags::TLS, symbol.kind.is_thread_local());
    flags.set(SymbolFlags::NO_STRIP, symbol.place.is_some_and(|place| object.sections[place.section].is_kept()));
    let (space, index) = match role {
        Role::Function { index, .. } => (Space::Function, Some(index)),
        Role::Item(space, index) => (space, Some(index)),
        Role::Data => (Space::Data, None),
        Role::Type(_) | Role::Custom(..) | Role::Absent => return,
    };
    let out = table.item();
    out.push(kinds(space).0);
    flags.bits().encode(out);
    index.iter().for_each(|index| index.encode(out));
    if index.is_none() || symbol.place.is_some() || symbol.import.is_some() {
        name.encode(out);
    }
    if let Some((place, segment)) = symbol.place.and_then(|place| Some((place, numbers.segment(place.section)?))) {
        [segment as u64, place.offset, place.size].iter().for_each(|number| number.encode(out));
    }
}

fn segments(object: &Object, numbers: &Numbers) -> List {
    List::of(&numbers.segments, |&(index, _), out| {
        let section = &object.sections[index];
        let (name, flags) = sections::segment(section, index);
        name.encode(out);
        section.align.ilog2().encode(out);
        flags.bits().encode(out);
    })
}

fn groups(object: &Object, numbers: &Numbers, custom: Range<u32>) -> List {
    let functions = numbers.functions.iter().zip(numbers.imported(Space::Function)..);
    let functions = functions.map(|(function, index)| (function.section, Space::Function, index));
    let segments = numbers.segments.iter().zip(0..).map(|(&(section, _), index)| (section, Space::Data, index));
    let customs = numbers.customs.iter().zip(custom).map(|(&section, index)| (section, Space::Section, index));
    let mut groups = IndexMap::<_, List, RandomState>::default();
    for (section, space, index) in functions.chain(segments).chain(customs) {
        if let Some(leader) = object.sections[section].comdat {
            let out = groups.entry(leader).or_default().item();
            out.push(kinds(space).1);
            index.encode(out);
        }
    }
    List::of(groups, |(leader, members), out| {
        let leader = object.symbol(leader);
        let own = leader.place.and_then(|place| object.sections[place.section].traits().comdat_name.as_ref());
        own.unwrap_or(&leader.name).encode(out);
        out.push(0);
        members.encode(out);
    })
}
