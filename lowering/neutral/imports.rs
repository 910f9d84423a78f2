//! Imports, with the names by which the target's loader knows their libraries.

use std::borrow::Cow;

use foldhash::HashMap;

use crate::lowering::libc::{Entry, Libc};
use crate::model::error::{Result, problem};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{self, Library, Symbol, SymbolKind};
use crate::model::target::{Env, Target};

/// A symbol that a shared library provides, though the link may have no file for that library.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Import {
    /// A soname, an install name, a DLL's name or a wasm module.
    pub library: String,
    pub name: String,
    pub version: Option<String>,
    pub kind: SymbolKind,
}

pub fn imports(object: &Object, target: Target) -> Result<Vec<Import>> {
    let imported = object.symbols.iter().filter_map(|symbol| Some((symbol, symbol.import.as_ref()?)));
    let lowered = imported.map(|(symbol, import)| {
        lower_import(&symbol.name, symbol.kind, import, target).ok_or_else(|| {
            symbol.error(problem!("{target} has no shared C library", "declare it, and link a static one"))
        })
    });
    lowered.collect()
}

/// Gives `None` if the target has no such library.
pub(super) fn lower_import(name: &str, kind: SymbolKind, import: &symbol::Import, target: Target) -> Option<Import> {
    // musl has no versions, so that one object serves both C libraries.
    let unversioned = target.env == Env::Musl && !matches!(import.library, Library::Named(_));
    let version = if unversioned { None } else { import.version.clone() };
    Some(Import { library: library_name(&import.library, target)?.into(), name: name.into(), version, kind })
}

fn library_name(library: &Library, target: Target) -> Option<&str> {
    match library {
        Library::Named(name) => Some(name),
        part => Libc::of(target, None).map(|libc| libc.file(part)),
    }
}

/// Does to an object what the C library's headers do to C: sends its references to `sscanf` to `__isoc99_sscanf`, and so
/// on. The plain names stay imported, for the link's other inputs.
pub(super) fn redirect(object: &mut Cow<'_, Object>, target: Target) -> Result<()> {
    let Some(libc) = Libc::of(target, None) else { return Ok(()) };
    let redirection = |(id, symbol): (SymbolId, &Symbol)| match symbol.import.as_ref()? {
        symbol::Import { library: Library::C | Library::Math, version: None } => match libc.entry(&symbol.name) {
            Entry::Redirected(name) => Some((id, name)),
            _ => None,
        },
        _ => None,
    };
    let mut redirected = HashMap::default();
    for (id, name) in object.symbols().filter_map(redirection).collect::<Vec<_>>() {
        let (&Symbol { kind, binding, .. }, known) = (object.symbol(id), object.find(name));
        let other = known.map_or_else(|| object.to_mut().import(Library::C, name, kind), Ok)?;
        if known.is_none() {
            object.to_mut().set_binding(other, binding)?;
        }
        redirected.insert(id, other);
    }
    if !redirected.is_empty() {
        let sections = &mut object.to_mut().sections;
        for index in 0..sections.len() {
            for relocation in &mut sections[index].relocations {
                relocation.symbol = redirected.get(&relocation.symbol).copied().unwrap_or(relocation.symbol);
            }
        }
    }
    Ok(())
}
