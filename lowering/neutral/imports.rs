//! Imports, with the names by which the target's loader knows their libraries.

use crate::model::error::{Result, problem};
use crate::model::object::Object;
use crate::model::object::symbol::{self, Library, SymbolKind};
use crate::model::target::{Env, System, Target};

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
    Some(match (library, target.system, target.env) {
        (Library::Named(name), ..) => name,
        (_, System::Linux, Env::Musl) => "libc.so",
        (Library::C, System::Linux, _) => "libc.so.6",
        (Library::Math, System::Linux, _) => "libm.so.6",
        (_, System::Darwin, _) => "/usr/lib/libSystem.B.dylib",
        (_, System::Windows, Env::Gnu) => "msvcrt.dll",
        (_, System::Windows, _) => "ucrtbase.dll",
        _ => return None,
    })
}
