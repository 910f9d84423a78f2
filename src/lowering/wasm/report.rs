//! Says where in the inputs something lies, and what type it has.

use std::fmt::Display;

use wasmparser::{BinaryReader, FuncType, GlobalType, Table};

use super::object::{Object, Piece, Space, Symbol};
use super::program::Program;
use crate::dwarf::locate;
use crate::lowering::link::report::{Finding, SYMBOLS_SHOWN, near_miss};
use crate::model::names::demangled;

/// Of a byte of a piece.
pub fn site(object: &Object<'_>, piece: &Piece<'_>, offset: u32) -> String {
    format!("{} in {}{}", object.file, demangled(piece.name.as_bytes()), source(object, piece, offset))
}

pub fn definition(object: &Object<'_>, symbol: &Symbol<'_>) -> String {
    let source = object.piece_of(symbol).map(|piece| source(object, piece, piece.size_prefix.into()));
    format!("{}{}", object.file, source.unwrap_or_default())
}

/// An object's fields already hold the values that are true of the object alone, so its lines can be read as they are.
fn source(object: &Object<'_>, piece: &Piece<'_>, offset: u32) -> String {
    let section = |name: &str| {
        let section = object.pieces.iter().rfind(|piece| piece.space == Space::Section && piece.name == name);
        section.map_or(&[][..], |section| section.bytes)
    };
    let address = u64::from(piece.start) + u64::from(offset);
    let source = (piece.space == Space::Function).then(|| locate::source_of(&section, address));
    source.flatten().map(|source| format!(" at {source}")).unwrap_or_default()
}

/// Undefined names with the places that use them. Those that a message has room for get a suggestion.
pub fn missing<'n, P>(program: &Program<'_>, names: impl Iterator<Item = (&'n str, Vec<P>)>) -> Vec<Finding<'n, P>> {
    let finding = |(index, (name, places)): (usize, (&'n str, _))| {
        let defined = program.definitions().map(|(_, symbol)| symbol.name.as_bytes());
        let advice = (index < SYMBOLS_SHOWN).then(|| near_miss(name.as_bytes(), defined)).flatten();
        Finding { name: name.as_bytes(), places, advice }
    };
    names.enumerate().map(finding).collect()
}

pub fn function_type(encoded: &[u8]) -> FuncType {
    BinaryReader::new(&encoded[1..], 0).read().unwrap_or_else(|_| FuncType::new([], []))
}

/// Of a function, a tag, a global or a table.
pub fn type_of(object: &Object<'_>, piece: &Piece<'_>) -> String {
    let mut reader = BinaryReader::new(piece.bytes, 0);
    let global = |ty: GlobalType| format!("{}{}", if ty.mutable { "mut " } else { "" }, ty.content_type);
    match piece.space {
        Space::Global => reader.read().map(global).unwrap_or_default(),
        Space::Table => reader.read().map(|table: Table<'_>| table.ty.element_type.to_string()).unwrap_or_default(),
        _ => {
            let ty = function_type(object.signature(piece));
            format!("({}) -> ({})", list(ty.params()), list(ty.results()))
        }
    }
}

fn list(items: &[impl Display]) -> String {
    items.iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}
