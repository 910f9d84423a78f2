//! The libraries of a link: what each provides, and which of them the image loads.

use object::macho;

use super::program::{Libraries, Library, Program, Shape};
use crate::exports::macho::{Identity, Nature, SYSTEM_LIBRARY};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::inputs::File;
use crate::lowering::macho::read::library::Dylib;
use crate::lowering::macho::read::symbol::{Flags, Place};
use crate::lowering::neutral::Import;
use crate::lowering::plan::{LoadKind, Plan};
use crate::model::error::{Error, Result, problem};
use crate::model::object::symbol::SymbolKind;

/// The symbols of one library file, or of neutral objects' imports.
#[derive(Default)]
pub struct Provider {
    pub ids: Vec<SymbolId>,
    /// For each of `ids`: the symbol's nature, and the index in `Program::libraries` of the library that has it.
    pub symbols: Vec<(Nature, u32)>,
    /// Whether these are neutral objects' imports. Each names its library, and so outranks any other library's symbol.
    pub is_explicit: bool,
}

/// The index of the library with this install name.
fn index_of(libraries: &mut Libraries, file: &str, identity: Identity) -> u32 {
    let entry = libraries.entry(identity.install_name.clone());
    let index = entry.index();
    entry.or_insert_with(|| Library { file: file.into(), identity, ..Library::default() });
    index as u32
}

/// The index of libSystem, whether or not the link has a file for it.
pub fn system(libraries: &mut Libraries) -> u32 {
    index_of(libraries, SYSTEM_LIBRARY, Identity::named(SYSTEM_LIBRARY))
}

/// Adds a library file. A library that is named twice gets the load kinds of both: weak if either is, and so on.
pub fn add(libraries: &mut Libraries, file: File<'_>, dylib: Dylib, ids: Vec<SymbolId>) -> Provider {
    let (Dylib { identities, mut symbols, is_strippable, .. }, load_kind) = (dylib, file.mode.load_kind);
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
pub fn stated(libraries: &mut Libraries, imports: &[Import], ids: Vec<SymbolId>) -> Provider {
    let symbol = |import: &Import| {
        let nature = Nature { thread_local: import.kind == SymbolKind::ThreadLocal, ..Nature::default() };
        (nature, index_of(libraries, &import.library, Identity::named(&import.library)))
    };
    Provider { ids, symbols: imports.iter().map(symbol).collect(), is_explicit: true }
}

/// For each library: `None` if the image takes no symbol from it, or else whether all that it takes are weak imports.
pub fn uses(program: &Program<'_>, imports: &[SymbolId]) -> Vec<Option<bool>> {
    let mut uses = vec![None; program.libraries.len()];
    for symbol in imports.iter().map(|&id| program.symbol(id)).chain(program.export_aliases.iter().map(|it| it.symbol))
    {
        if let Place::Library(index) = symbol.place {
            *uses[index as usize].get_or_insert(true) &= symbol.is(Flags::OPTIONAL);
        }
    }
    uses
}

/// Gives an ordinal to each library that the image loads.
pub fn number(libraries: &mut Libraries, uses: &[Option<bool>], plan: &Plan, shape: Shape) -> Result<()> {
    for (library, &all_optional) in libraries.values_mut().zip(uses) {
        library.needed = !library.host && (library.needed || all_optional.is_some());
        library.weak |= all_optional == Some(true) && library.identity.install_name != SYSTEM_LIBRARY;
    }
    let name = plan.name.as_deref().unwrap_or_default();
    let is_system = name == SYSTEM_LIBRARY || name.as_encoded_bytes().starts_with(b"/usr/lib/system/");
    match libraries.values().find(|library| library.needed) {
        Some(Library { file, .. }) if !shape.dynamic => {
            return Err(Error::input(file, problem!("a static program cannot load a library", "leave it out")));
        }
        // dyld refuses an image that loads nothing.
        None if shape.dynamic && !is_system => {
            let index = system(libraries);
            libraries[index as usize].needed = true;
        }
        _ => {}
    }
    let most: u32 = macho::MAX_LIBRARY_ORDINAL.into();
    for (library, ordinal) in libraries.values_mut().filter(|library| library.needed).zip(1..) {
        library.ordinal = ordinal;
        if ordinal > most {
            let problem = problem!("the image would load more libraries than the limit of {most}", "join some");
            return Err(Error::limit(problem));
        }
    }
    Ok(())
}
