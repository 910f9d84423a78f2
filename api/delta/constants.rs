//! Compares the enumerators and the integer macros of two libraries' public files.
//!
//! Both kinds go by name and value alone, so a macro may become an enumerator.

use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashSet;

use crate::model::c_types::CType;
use crate::model::interface::{Macro, Surface};

#[derive(Default)]
pub struct Compared {
    /// Each constant that differs, with its old and new declarations.
    pub differing: Vec<(String, [Option<String>; 2])>,
    /// The constants of one library, of which the other's debug information cannot tell. Sorted.
    pub uncompared: Vec<String>,
}

#[derive(Default)]
struct Constant {
    /// None for a macro that is no integer, and several if the library's units disagree.
    values: BTreeSet<i128>,
    /// For an enumerator, the place of its enum among the public types.
    enumeration: Option<usize>,
}

pub fn compare(old: &Surface, new: &Surface) -> Compared {
    let ([before, after], mut compared) = ([old, new].map(constants), Compared::default());
    let kept_enums: HashSet<_> =
        before.iter().filter(|(name, _)| after.contains_key(*name)).filter_map(|(_, it)| it.enumeration).collect();
    let would_show = |constant: &Constant| match (&new.public, constant.enumeration) {
        (None, _) => false,
        (Some(public), None) => public.macros.is_some(),
        (Some(public), Some(place)) => !public.omits_unused || kept_enums.contains(&place),
    };
    for (name, constant) in before.iter().filter(|(_, constant)| !constant.values.is_empty()) {
        let now = match after.get(name) {
            Some(now) if now.values == constant.values => continue,
            Some(now) if !now.values.is_empty() => Some(now.declaration(name)),
            None if would_show(constant) => None,
            _ => {
                compared.uncompared.push(name.clone());
                continue;
            }
        };
        compared.differing.push((name.clone(), [Some(constant.declaration(name)), now]));
    }
    for (name, constant) in after.iter().filter(|(_, constant)| !constant.values.is_empty()) {
        let may_be_older = old.public.as_ref().is_none_or(|it| constant.enumeration.is_none() && it.macros.is_none());
        match before.get(name) {
            None if !may_be_older => compared.differing.push((name.clone(), [None, Some(constant.declaration(name))])),
            Some(before) if !before.values.is_empty() => {}
            _ => compared.uncompared.push(name.clone()),
        }
    }
    compared.uncompared.extend(rewritten_macros(old, new).cloned());
    compared.uncompared.sort();
    compared.uncompared.dedup();
    compared
}

/// The macros whose values neither library tells, and whose texts differ.
fn rewritten_macros<'s>(old: &'s Surface, new: &'s Surface) -> impl Iterator<Item = &'s String> {
    let [old, new] = [old, new].map(|surface| surface.public.as_ref().and_then(|public| public.macros.as_ref()));
    old.into_iter().flatten().filter_map(move |(name, before)| {
        let after = new?.get(name)?;
        (before.values.is_empty() && after.values.is_empty() && before.unknown != after.unknown).then_some(name)
    })
}

fn constants(Surface { types, public, .. }: &Surface) -> BTreeMap<String, Constant> {
    let mut all = BTreeMap::<String, Constant>::new();
    for (place, &ty) in public.iter().flat_map(|public| &public.types).enumerate() {
        let CType::Enum(enumeration) = &types[ty] else { continue };
        for (name, value) in &enumeration.values {
            let constant = all.entry(enumeration.full_name(name)).or_default();
            constant.values.insert(*value);
            constant.enumeration = Some(place);
        }
    }
    for (name, Macro { values, .. }) in public.iter().flat_map(|public| &public.macros).flatten() {
        all.entry(name.clone()).or_default().values.extend(values.iter().map(|integer| integer.value));
    }
    all
}

impl Constant {
    fn declaration(&self, name: &str) -> String {
        format!("{name} = {}", self.values.iter().map(i128::to_string).collect::<Vec<_>>().join(" or "))
    }
}
