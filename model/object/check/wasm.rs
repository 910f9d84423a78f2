//! Checks what only wasm has.

use super::{Checked, name, require, text};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::signature::{Signature, TableType};
use crate::model::object::symbol::{Section, Symbol, SymbolKind};
use crate::model::target::Arch;

/// Whether a symbol may be given this signature.
pub fn signature(arch: Arch, symbol: &Symbol, signature: &Signature) -> Checked {
    let noun = signature.noun();
    if let Signature::Function { .. } = signature {
        require!(arch == Arch::Wasm32 && symbol.kind == SymbolKind::Function, "only a wasm function has a signature");
    } else {
        require!(arch == Arch::Wasm32, "it is a {noun}, which only wasm has");
        require!(symbol.kind == SymbolKind::Data, "it cannot also be a {noun}");
        let is_in_memory = symbol.place.is_some() && symbol.signature.is_none();
        require!(!is_in_memory, "it is defined in memory, so it cannot also be a {noun}");
    }
    if let Signature::Table(TableType { element, minimum, maximum }) = *signature {
        require!(element.size() == 0, "a table holds references, and no {element}");
        require!(maximum.is_none_or(|maximum| minimum <= maximum), "its minimum, {minimum}, is past its maximum");
    }
    if let Some(old) = symbol.signature.as_deref() {
        require!(old == signature, "it has two signatures, `{old}` and `{signature}`", "keep one");
    }
    Ok(())
}

/// Checks a definition that has a signature. The section of a global, a tag or a table holds only its first value.
pub fn definition(arch: Arch, symbol: &Symbol, section: &Section, stated: &Signature) -> Checked {
    signature(arch, symbol, stated)?;
    let wanted = match stated {
        Signature::Function { .. } => return Ok(()),
        Signature::Global(global) => global.ty.size(),
        Signature::Tag(_) | Signature::Table(_) => 0,
    };
    let (noun, found) = (stated.noun(), section.size());
    require!(found == wanted, "this {noun} takes {wanted} bytes, and has {found}");
    require!(symbol.place.is_none_or(|place| place.offset == 0), "a {noun} starts its section");
    require!(section.relocations.is_empty(), "a global cannot start as an address", "set it in a constructor");
    Ok(())
}

pub fn import_name(object: &Object, symbol: SymbolId, name: &str) -> Checked {
    require!(object.arch == Arch::Wasm32, "only wasm imports a symbol by another name, such as {name}");
    let is_new = object.import_names.get(&symbol.index()).is_none_or(|old| old == name);
    require!(is_new, "it is imported by two names", "keep one");
    text(name)
}

pub fn feature(object: &Object, feature: &str, is_used: bool) -> Checked {
    require!(object.arch == Arch::Wasm32, "only wasm has target features");
    require!(object.features.get(feature) != Some(&!is_used), "it is both used and forbidden", "keep one");
    name(feature)
}
