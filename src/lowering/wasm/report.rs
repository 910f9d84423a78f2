//! Says where in the inputs something lies, and what type it has.

use std::fmt::Display;

use wasmparser::{BinaryReader, FuncType, GlobalType, Table};

use super::object::{Object, Piece, Space, Symbol};
use crate::dwarf::locate;
use crate::lowering::link::report::{Wording, place};

/// Of a byte of a piece.
pub fn site(wording: Wording, object: &Object<'_>, piece: &Piece<'_>, offset: u32) -> String {
    place(wording, object.file, Some(piece.name.as_bytes()), source(object, piece, offset))
}

pub fn definition(wording: Wording, object: &Object<'_>, symbol: &Symbol<'_>) -> String {
    place(
        wording,
        object.file,
        None,
        object.piece_of(symbol).and_then(|piece| source(object, piece, piece.size_prefix.into())),
    )
}

/// An object's fields already hold the values that are true of the object alone, so its lines can be read as they are.
fn source(object: &Object<'_>, piece: &Piece<'_>, offset: u32) -> Option<String> {
    let section = |name: &str| {
        let section = object.pieces.iter().rfind(|piece| piece.space == Space::Section && piece.name == name);
        section.map_or(&[][..], |section| section.bytes)
    };
    let address = u64::from(piece.start) + u64::from(offset);
    (piece.space == Space::Function).then(|| locate::source_of(&section, address))?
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
