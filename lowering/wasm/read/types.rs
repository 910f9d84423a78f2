//! Decodes the types that atoms keep in their encoded form.

use std::fmt::Display;

use wasmparser::{BinaryReader, FuncType, GlobalType, Table};

use super::object::{Atom, Object};
use crate::lowering::wasm::machine::Space;

pub fn function_type(encoded: &[u8]) -> FuncType {
    BinaryReader::new(&encoded[1..], 0).read().unwrap_or_else(|_| FuncType::new([], []))
}

/// The size of a defined `v128` global: its type, whether it is mutable, a `v128.const` and `end`.
const VECTOR_GLOBAL_SIZE: usize = 21;

/// The first value of a defined global, if that is a `v128`.
pub fn vector_value(global: &[u8]) -> Option<&[u8]> {
    match global {
        [0x7b, 0 | 1, 0xfd, 0x0c, value @ .., 0x0b] if global.len() == VECTOR_GLOBAL_SIZE => Some(value),
        _ => None,
    }
}

/// The type of a function, a tag, a global or a table, for a message.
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
