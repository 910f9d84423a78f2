//! Says where in the inputs something lies, and what type it has.

use std::fmt::Display;

use wasmparser::{BinaryReader, FuncType, GlobalType, Table};

use super::object::{Atom, Object, Space, Symbol};
use crate::dwarf::locate;
use crate::lowering::link::report::place;
use crate::lowering::plan::wording::Wording;

/// Of a byte of an atom.
pub fn site(wording: Wording, object: &Object<'_>, atom: &Atom<'_>, offset: u32) -> String {
    place(wording, object.file, Some(atom.name.as_bytes()), source(object, atom, offset))
}

pub fn definition(wording: Wording, object: &Object<'_>, symbol: &Symbol<'_>) -> String {
    place(
        wording,
        object.file,
        None,
        object.atom_of(symbol).and_then(|atom| source(object, atom, atom.size_prefix.into())),
    )
}

/// An object's fields already hold the values that are true of the object alone, so its lines can be read as they are.
fn source(object: &Object<'_>, atom: &Atom<'_>, offset: u32) -> Option<String> {
    let section = |name: &str| {
        let section = object.atoms.iter().rfind(|atom| atom.space == Space::Section && atom.name == name);
        section.map_or(&[][..], |section| section.bytes)
    };
    let address = u64::from(atom.start) + u64::from(offset);
    (atom.space == Space::Function).then(|| locate::source_of(&section, address))?
}

pub fn function_type(encoded: &[u8]) -> FuncType {
    BinaryReader::new(&encoded[1..], 0).read().unwrap_or_else(|_| FuncType::new([], []))
}

/// Of a function, a tag, a global or a table.
pub fn type_of(object: &Object<'_>, atom: &Atom<'_>) -> String {
    let mut reader = BinaryReader::new(atom.bytes, 0);
    let global = |ty: GlobalType| format!("{}{}", if ty.mutable { "mut " } else { "" }, ty.content_type);
    match atom.space {
        Space::Global => reader.read().map(global).unwrap_or_default(),
        Space::Table => reader.read().map(|table: Table<'_>| table.ty.element_type.to_string()).unwrap_or_default(),
        _ => {
            let ty = function_type(object.signature(atom));
            format!("({}) -> ({})", list(ty.params()), list(ty.results()))
        }
    }
}

fn list(items: &[impl Display]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
