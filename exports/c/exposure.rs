//! Finds the private records whose layout clients depend on all the same.

use foldhash::HashSet;

use crate::model::c_types::CType;
use crate::model::interface::Surface;

/// Makes public each record that is held by value: as a variable, an argument, a result, an array's element, or a
/// member of a record that is public itself.
pub fn expose_held_records(Surface { exports, other_versions, types, public, .. }: &mut Surface) {
    let Some(public) = public else { return };
    let exported = exports.iter().chain(&*other_versions).filter_map(|(_, described)| described.as_ref()?.ty);
    let mut waiting: Vec<_> = exported.map(|ty| (ty, true)).chain(public.types.iter().map(|&ty| (ty, false))).collect();
    let mut seen = HashSet::default();
    while let Some((ty, is_held)) = waiting.pop() {
        if !seen.insert((ty, is_held)) {
            continue;
        }
        let holds_parts = match &mut types[ty] {
            CType::Record(record) => {
                waiting.extend(record.defined_as.map(|definition| (definition, is_held)));
                record.label.is_private &= !is_held;
                if record.label.is_private {
                    continue;
                }
                waiting.extend(record.virtuals.iter().map(|function| (function.ty, true)));
                true
            }
            CType::Typedef(_) | CType::Qualified(..) => is_held,
            CType::Pointer(_) => false,
            CType::Foreign(kind, _) => !kind.ends_with("reference") && &**kind != "ptr_to_member",
            _ => true,
        };
        types.each_part(ty, |part| waiting.push((part, holds_parts)));
    }
}
