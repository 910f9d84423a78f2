//! Says where in the inputs something lies.

use crate::lowering::link::sites;
use crate::lowering::plan::wording::Wording;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Object, Symbol};

/// Describes where a byte of an atom lies, for a message.
pub fn site(wording: Wording, object: &Object<'_>, atom: &Atom<'_>, offset: u32) -> String {
    sites::describe(wording, object.file, Some(atom.name.as_bytes()), source(object, atom, offset), None)
}

pub fn definition(wording: Wording, object: &Object<'_>, symbol: &Symbol<'_>) -> String {
    let source = object.atom_of(symbol).and_then(|atom| source(object, atom, atom.size_prefix.into()));
    sites::describe(wording, object.file, None, source, None)
}

/// The source file and line. An object's DWARF needs no relocating, since its fields hold their values within the
/// object.
fn source(object: &Object<'_>, atom: &Atom<'_>, offset: u32) -> Option<String> {
    let sections = object.atoms.iter().filter(|it| it.space == Space::Section).map(|it| (it.name.as_bytes(), it.bytes));
    (atom.space == Space::Function).then(|| sites::source_line(sections, u64::from(atom.start) + u64::from(offset)))?
}
