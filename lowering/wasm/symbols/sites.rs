//! Says where in the inputs something lies.

use crate::dwarf::locate;
use crate::lowering::link::report::place;
use crate::lowering::plan::wording::Wording;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Object, Symbol};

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
