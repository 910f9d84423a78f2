//! Which definition stands behind each export.
//!
//! Neither a name nor an address is proof alone. An export may be renamed, a static function may share its name, and a
//! linker may fold functions of different types into one. Where the two clues disagree and nothing settles it, the
//! export gets no definition.

use foldhash::HashMap;

use super::index::Definition;
use crate::model::interface::{ExportKind, ImageExport};

type Candidates<'d, 'a> = Vec<&'d Definition<'a>>;

pub fn pair<'d, 'a>(exports: &[ImageExport], definitions: &'d [Definition<'a>]) -> Vec<Option<&'d Definition<'a>>> {
    // A name's default version comes first in `exports`. Reversing lets its address win in the map.
    let exported: HashMap<_, _> = exports.iter().rev().map(|export| (export.name.as_bytes(), export.address)).collect();
    let mut by_name: HashMap<_, Candidates> = HashMap::default();
    let mut by_address: HashMap<_, Candidates> = HashMap::default();
    for definition in definitions {
        if definition.is_external && exported.contains_key(definition.symbol) {
            by_name.entry(definition.symbol).or_default().push(definition);
        }
        for &address in &definition.addresses {
            by_address.entry((definition.kind as u8, address)).or_default().push(definition);
        }
    }
    // Several units may describe the one copy of an inline function.
    by_address.values_mut().for_each(|here| here.dedup_by_key(|definition| definition.symbol));

    let choose = |export: &ImageExport| {
        let is_code = |kind| kind == ExportKind::Function;
        let named = by_name.get(export.name.as_bytes()).into_iter().flatten().copied();
        let named: Candidates = named.filter(|definition| is_code(definition.kind) == is_code(export.kind)).collect();
        let is_there = |definition: &&Definition| export.address.is_some_and(|at| definition.addresses.contains(&at));
        if let Some(exact) = named.iter().copied().find(is_there) {
            return Some(exact);
        }
        // Formats and compilers differ in what they give as a thread-local's place.
        let is_placeless = |definition: &&Definition| definition.addresses.is_empty() || export.kind == ExportKind::Tls;
        let placeless = if named.iter().all(is_placeless) { named.first().copied() } else { None };
        let here = export.address.and_then(|address| by_address.get(&(export.kind as u8, address)));
        let here = here.map_or(&[][..], Vec::as_slice);
        let is_exported_here = |definition: &Definition| exported.get(definition.symbol) == Some(&export.address);
        match (placeless, here) {
            // Ambiguous: the named function was folded into `other`, or was dropped and `other` renamed to it.
            (Some(_), [other]) if other.is_external && !is_exported_here(other) && is_code(export.kind) => None,
            (Some(folded), _) => (export.kind != ExportKind::Tls || here.is_empty()).then_some(folded),
            (None, [only]) if only.may_stand_for_others && (is_exported_here(only) || is_mangled(only.symbol)) => None,
            (None, [only]) => Some(*only).filter(|only| is_code(export.kind) || only.is_external && !is_marker(export)),
            (None, _) => None,
        }
    };
    exports.iter().map(|export| if export.kind == ExportKind::Forwarder { None } else { choose(export) }).collect()
}

fn is_mangled(symbol: &[u8]) -> bool {
    symbol.starts_with(b"_Z") || symbol.starts_with(b"_R")
}

/// A symbol such as `__data_start` lies where a variable does, and is not that variable.
fn is_marker(export: &ImageExport) -> bool {
    export.size.map_or(export.name.starts_with("__"), |size| size == 0)
}
