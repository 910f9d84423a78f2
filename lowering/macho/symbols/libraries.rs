//! The libraries of a link: what each provides, and which of them the image loads.

use std::ffi::OsString;

use indexmap::IndexMap;
use object::macho;

use super::program::{Library, Program};
use crate::exports::macho::{Identity, Nature, SYSTEM_LIBRARY};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::inputs::File;
use crate::lowering::macho::read::library::Dylib;
use crate::lowering::macho::read::symbol::{Flags, Place};
use crate::lowering::neutral::Import;
use crate::lowering::plan::LoadKind;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::object::symbol::SymbolKind;

/// The symbols of one library file, or of neutral objects' imports.
#[derive(Default)]
pub struct Provider {
    pub ids: Vec<SymbolId>,
    /// For each: what it is, and which of the program's libraries has it.
    pub symbols: Vec<(Nature, u32)>,
    /// Whether its library was named along with each symbol, so that no other will do.
    pub is_explicit: bool,
}

/// The index of the library with this install name.
fn index_of(libraries: &mut IndexMap<OsString, Library>, file: &str, identity: Identity) -> u32 {
    let entry = libraries.entry(identity.install_name.clone());
    let index = entry.index();
    entry.or_insert_with(|| Library { file: file.into(), identity, ..Library::default() });
    index as u32
}

/// A library that is named twice has the bonds of both mentions.
pub fn add(libraries: &mut IndexMap<OsString, Library>, file: File<'_>, offers: Dylib, ids: Vec<SymbolId>) -> Provider {
    let (Dylib { identities, mut symbols, is_strippable, .. }, load_kind) = (offers, file.mode.load_kind);
    let indices: Vec<_> =
        identities.into_iter().map(|identity| index_of(libraries, &file.to_string(), identity)).collect();
    indices.iter().for_each(|&index| libraries[index as usize].weak |= load_kind == LoadKind::Weak);
    if let Some(&index) = indices.first() {
        let library = &mut libraries[index as usize];
        library.reexported |= load_kind == LoadKind::Reexported;
        library.upward |= load_kind == LoadKind::Upward;
        library.host |= load_kind == LoadKind::Host;
        library.insisted |= load_kind == LoadKind::Needed;
        library.needed |=
            matches!(load_kind, LoadKind::Needed | LoadKind::Reexported) || !(file.mode.as_needed || is_strippable);
    }
    symbols.iter_mut().for_each(|(_, library)| *library = indices[*library as usize]);
    Provider { ids, symbols, is_explicit: false }
}

/// What neutral objects import. `ids` are those of their names.
pub fn stated(libraries: &mut IndexMap<OsString, Library>, imports: &[Import], ids: Vec<SymbolId>) -> Provider {
    let symbol = |import: &Import| {
        let nature = Nature { thread_local: import.kind == SymbolKind::ThreadLocal, ..Nature::default() };
        (nature, index_of(libraries, &import.library, Identity::named(&import.library)))
    };
    Provider { ids, symbols: imports.iter().map(symbol).collect(), is_explicit: true }
}

/// Numbers the libraries that the image loads, given the symbols that it imports.
pub fn settle(program: &mut Program<'_>, imports: &[SymbolId]) -> Result<()> {
    let used =
        imports.iter().map(|&id| program.symbol(id)).chain(program.export_aliases.iter().map(|offer| offer.symbol));
    let mut all_optional = vec![None; program.libraries.len()];
    for symbol in used {
        if let Place::Library(index) = symbol.place {
            *all_optional[index as usize].get_or_insert(true) &= symbol.is(Flags::OPTIONAL);
        }
    }
    for (library, all_optional) in program.libraries.values_mut().zip(all_optional) {
        library.needed = !library.host && (library.needed || all_optional.is_some());
        library.weak |= all_optional == Some(true) && library.identity.install_name != SYSTEM_LIBRARY;
    }
    let first_needed = program.libraries.values().find(|library| library.needed);
    let is_system = program
        .plan
        .name
        .as_ref()
        .is_some_and(|name| name == SYSTEM_LIBRARY || name.as_encoded_bytes().starts_with(b"/usr/lib/system/"));
    match first_needed {
        Some(library) if !program.shape.dynamic => {
            return Err(Error::input(
                &library.file,
                problem!("a static program cannot load a library", "leave it out"),
            ));
        }
        // dyld refuses an image that loads nothing.
        None if program.shape.dynamic && !is_system => {
            let index = index_of(&mut program.libraries, SYSTEM_LIBRARY, Identity::named(SYSTEM_LIBRARY));
            program.libraries[index as usize].needed = true;
        }
        _ => {}
    }
    program
        .libraries
        .values_mut()
        .filter(|library| library.needed)
        .zip(1..)
        .for_each(|(it, ordinal)| it.ordinal = ordinal);
    if program.loaded().count() > macho::MAX_LIBRARY_ORDINAL.into() {
        return Err(Error::limit(Problem::new(
            format!("the image would load more libraries than the limit of {}", macho::MAX_LIBRARY_ORDINAL),
            "join some",
        )));
    }
    Ok(())
}
