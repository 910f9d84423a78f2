//! The system's routines for exceptions, and the libraries that have them.

use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::exceptions::CallSite;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::{Library, SymbolKind};
use crate::model::target::{System, Target};

/// C's personality only cleans up, and comes with the unwinder. The rest takes C++'s. So does all on macOS, which
/// always has that one, and whose compact unwind table has room for only three.
pub fn gnu_personality(object: &mut Object, sites: &[CallSite], target: Target) -> Result<SymbolId> {
    let ending = if target.system == System::Windows { "seh0" } else { "v0" };
    if target.system != System::Darwin && sites.iter().all(CallSite::only_cleans_up) {
        return provide(object, &format!("__gcc_personality_{ending}"), unwinder(target));
    }
    let library = shared_library(target, "libstdc++.so.6", "/usr/lib/libc++abi.dylib", "libstdc++-6.dll");
    provide(object, &format!("__gxx_personality_{ending}"), library)
}

pub fn unwinder(target: Target) -> Option<Library> {
    shared_library(target, "libgcc_s.so.1", "/usr/lib/libSystem.B.dylib", "libgcc_s_seh-1.dll")
}

fn shared_library(target: Target, linux: &str, darwin: &str, windows: &str) -> Option<Library> {
    let names = [(System::Linux, linux), (System::Darwin, darwin), (System::Windows, windows)];
    names.into_iter().find(|&(system, _)| system == target.system).map(|(_, name)| Library::Named(name.into()))
}

/// Imports a routine from `library`, unless the object says where it is. An input that defines it still comes first.
pub fn provide(object: &mut Object, name: &str, library: Option<Library>) -> Result<SymbolId> {
    let id = object.declare(name, SymbolKind::Function)?;
    let symbol = object.symbol(id);
    match library {
        Some(library) if symbol.place.is_none() && symbol.import.is_none() && !symbol.hidden => {
            object.import(library, name, SymbolKind::Function)
        }
        _ => Ok(id),
    }
}
