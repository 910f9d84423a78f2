//! Spells exports, types and members for a report of differences.

use std::borrow::Cow;

use super::spell::Speller;
use crate::model::c_types::{CType, CTypes, Member, Ty, Virtual};
use crate::model::interface::{Entry, ExportKind};

/// An export as its source declares it, or its kind and name if that is not known.
pub fn show_export(types: &CTypes, (export, described): &Entry) -> String {
    match described.as_ref().and_then(|described| described.ty) {
        Some(ty) => show(types, |c| c.export(ty, &export.name, export.kind == ExportKind::Tls)),
        None => format!("{} ({})", export.name, export.kind),
    }
}

pub(super) fn show(types: &CTypes, with: impl FnOnce(&Speller) -> String) -> String {
    let name_of = |ty| Some(title(types, ty).unwrap_or("{...}".into()));
    with(&Speller { types, name_of: &name_of, may_name_parameter: &|_| true })
}

pub fn title(types: &CTypes, ty: Ty) -> Option<Cow<'_, str>> {
    let (keyword, name) = match &types[ty] {
        CType::Typedef(typedef) => return Some(Cow::Borrowed(&typedef.label.name)),
        CType::Enum(enumeration) => ("enum", &enumeration.label.name),
        CType::Record(record) => (record.keyword(), &record.label.name),
        _ => return None,
    };
    (!name.is_empty()).then(|| format!("{keyword} {name}").into())
}

pub fn show_member(types: &CTypes, member: &Member) -> String {
    let declaration = show(types, |c| c.declare(member.ty, &member.name));
    match member.width {
        Some(width) => format!("{declaration} : {width};  /* at bit {} */", member.offset),
        None => format!("{declaration};  /* at byte {} */", member.offset / 8),
    }
}

pub fn show_virtual(types: &CTypes, Virtual { name, slot, is_pure, ty }: &Virtual) -> String {
    let declaration = if *ty == Ty::VOID { name.to_string() } else { show(types, |c| c.declare(*ty, name)) };
    let pure = if *is_pure == Some(true) { " = 0" } else { "" };
    format!("virtual {declaration}{pure};{}", slot.map(|slot| format!("  /* in slot {slot} */")).unwrap_or_default())
}
