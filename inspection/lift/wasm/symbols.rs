//! Symbols, with their imports, exports and COMDAT groups.

use foldhash::{HashMap, HashSet};
use wasmparser::SymbolFlags;

use super::signatures;
use crate::inspection::lift::faults::{damaged, refused};
use crate::lowering::neutral::record::Record;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{self as native, Group, Object as Native, Traits};
use crate::lowering::wasm::read::relocation_types::Operand;
use crate::model::error::Result;
use crate::model::export::Export;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Binding, Place, Symbol, SymbolKind};

/// Adds the symbols, and returns the id of each. `sections` has each atom's section.
pub fn add(native: &Native<'_>, sections: &[Option<usize>], object: &mut Object) -> Result<Vec<Option<SymbolId>>> {
    // Older compilers mark an undefined thread-local only by the relocations that name it.
    let thread_locals = native.relocations.iter().filter(|it| it.operand == Operand::DtpOff).map(|it| it.index);
    let thread_locals: HashSet<_> = thread_locals.collect();
    let mut ids = vec![None; native.symbols.len()];
    // Global symbols come first, so that only a local one may have to change its name.
    let (globals, locals): (Vec<_>, Vec<_>) = native.symbols.iter().zip(0..).partition(|(it, _)| it.is_global());
    for (symbol, index) in globals.into_iter().chain(locals) {
        let section = symbol.atom.and_then(|atom| sections[atom as usize]);
        if symbol.space == Space::Section && section.is_none() {
            continue;
        }
        let mut lifted = convert(native, symbol, section, thread_locals.contains(&index))?;
        if !symbol.is_global() {
            lifted.name = unused_name(object, &lifted.name, index as usize);
        } else if object.find(symbol.name).is_some() {
            return Err(damaged(format!("two symbols are named {}", symbol.name)));
        }
        let id = object.add_symbol(lifted)?;
        if let Some((module, name)) = native.stated_import(symbol) {
            object.import_as(id, module, name)?;
        }
        if let Some(section) = section.filter(|_| symbol.is(SymbolFlags::NO_STRIP)) {
            object.sections[section].traits_mut().kept = true;
        }
        ids[index as usize] = Some(id);
    }
    exports(native, object)?;
    groups(native, sections, object)?;
    Ok(ids)
}

fn convert(native: &Native<'_>, symbol: &native::Symbol<'_>, section: Option<usize>, in_tls: bool) -> Result<Symbol> {
    if symbol.is(SymbolFlags::ABSOLUTE) {
        return Err(refused(format!("{} is an absolute symbol", symbol.name)));
    }
    let atom = native.atom_of(symbol);
    let is_thread_local = atom.map_or(in_tls || symbol.is(SymbolFlags::TLS), |atom| atom.is(Traits::THREAD_LOCAL));
    let kind = match symbol.space {
        Space::Function => SymbolKind::Function,
        Space::Data if is_thread_local => SymbolKind::ThreadLocal,
        _ => SymbolKind::Data,
    };
    let binding = match symbol.is(SymbolFlags::BINDING_WEAK) {
        _ if !symbol.is_global() => Binding::Local,
        true => Binding::Weak,
        false => Binding::Global,
    };
    let signature = atom.map(|atom| signatures::of_atom(native, atom)).transpose()?.flatten();
    let size = match (symbol.space, atom) {
        (Space::Function, Some(atom)) => (atom.bytes.len() - usize::from(atom.size_prefix)) as u64,
        (Space::Global, Some(atom)) if section.is_some() => signatures::first_value(atom)?.len() as u64,
        (Space::Data, _) => symbol.size.into(),
        _ => 0,
    };
    let place = section.map(|section| Place { section, offset: symbol.offset.into(), size });
    Ok(Symbol { binding, place, signature, ..Symbol::new(symbol.name.into(), kind) })
}

/// `name`, or that with a number if it is empty or taken.
pub fn unused_name(object: &Object, name: &str, number: usize) -> String {
    let mut unused = if name.is_empty() { format!(".L{number}") } else { name.into() };
    while object.find(&unused).is_some() {
        unused = format!("{unused}.{number}");
    }
    unused
}

/// Exports the definitions that are visible or that ask for it, and what the record of a lowered object names.
fn exports(native: &Native<'_>, object: &mut Object) -> Result<()> {
    let recorded = Record::decode("its record", native.record, "freestanding-wasm32".parse()?)?.exports;
    let taken: HashSet<_> = recorded.iter().map(|export| export.name.as_str()).collect();
    let offered = native.symbols.iter().filter(|symbol| {
        let is_offered = symbol.is(SymbolFlags::EXPORTED) || !symbol.is(SymbolFlags::VISIBILITY_HIDDEN);
        is_offered && symbol.is_global() && !symbol.is(SymbolFlags::UNDEFINED)
    });
    // Aliases of a function that has an export name all go by that name.
    let mut bodies = HashSet::default();
    for symbol in offered {
        let name = native.export_name(symbol);
        if !taken.contains(name) && bodies.insert((name, symbol.atom)) {
            object.export(Export::new(name).symbol(symbol.name))?;
        }
    }
    recorded.into_iter().try_for_each(|export| object.export(export))
}

fn groups(native: &Native<'_>, sections: &[Option<usize>], object: &mut Object) -> Result<()> {
    // Global symbols have the first ids, so a section's first symbol is global if any is.
    let mut firsts = HashMap::default();
    for (id, place) in object.symbols().filter_map(|(id, symbol)| Some((id, symbol.place?))) {
        firsts.entry(place.section).or_insert(id);
    }
    for Group { name, atoms } in &native.groups {
        let members: Vec<_> = atoms.iter().filter_map(|&atom| sections[atom as usize]).collect();
        let Some(&first) = members.first() else { continue };
        let place = |id: SymbolId| object.symbol(id).place.filter(|place| members.contains(&place.section));
        let named = object.find(name).filter(|&id| place(id).is_some());
        let leader = match named.or_else(|| members.iter().filter_map(|it| firsts.get(it)).min().copied()) {
            Some(leader) => leader,
            None => label(object, first)?,
        };
        members.iter().for_each(|&member| object.sections[member].comdat = Some(leader));
        let Symbol { binding, place, .. } = *object.symbol(leader);
        if let Some(place) = place.filter(|_| named.is_none() || binding == Binding::Local) {
            object.sections[place.section].traits_mut().comdat_name = Some((*name).into());
        }
    }
    Ok(())
}

/// Adds a local symbol at the start of a section that has none.
fn label(object: &mut Object, section: usize) -> Result<SymbolId> {
    let (name, place) = (unused_name(object, "", object.symbols.len()), Place { section, offset: 0, size: 0 });
    object.add_symbol(Symbol { binding: Binding::Local, place: Some(place), ..Symbol::new(name, SymbolKind::Data) })
}
