//! What there is to describe once a link has dropped some sections.

use super::definitions::declaration;
use crate::model::object::Object;
use crate::model::object::ids::{SymbolId, TypeId};
use crate::model::object::source::Unit;
use crate::model::object::symbol::Symbol;

pub struct Kept {
    /// Each unit's index, and its definitions. A unit that had only dropped ones is not here.
    pub units: Vec<(usize, Vec<SymbolId>)>,
    /// The types that no definition uses, kept or dropped. They are there for a debugger to cast to.
    pub unused_types: Vec<usize>,
}

impl Kept {
    /// `None` if the object has no debug records, or if all that they describe is dropped.
    pub fn find(object: &Object, is_kept: &dyn Fn(usize) -> bool) -> Option<Self> {
        let count = object.units.len().max(1);
        let (mut members, mut has_dropped) = (vec![Vec::new(); count], vec![false; count]);
        for (id, symbol) in object.symbols().filter(|(_, symbol)| is_described(symbol)) {
            let unit = symbol.description.as_ref().and_then(|description| description.unit);
            let unit = unit.map_or(0, |unit| unit.index());
            if symbol.place.is_some_and(|place| is_kept(place.section)) {
                members[unit].push(id);
            } else {
                has_dropped[unit] = true;
            }
        }
        if members.iter().all(Vec::is_empty) && (object.types.is_empty() || has_dropped.contains(&true)) {
            return None;
        }
        let units = members.into_iter().enumerate().filter(|(unit, kept)| !kept.is_empty() || !has_dropped[*unit]);
        Some(Self { units: units.collect(), unused_types: unused_types(object) })
    }

    /// The compilation unit for an object that states none. It is named after the first definition's file.
    pub fn implied_unit(&self, object: &Object) -> Unit {
        let members = self.units.iter().flat_map(|(_, members)| members);
        let mut files = members.filter_map(|&id| declaration(object.symbol(id)));
        Unit::new(files.next().map_or("<generated>", |(file, _)| file))
    }
}

fn is_described(symbol: &Symbol) -> bool {
    symbol.description.is_some() || symbol.lines.iter().any(|lines| !lines.rows.is_empty())
}

fn unused_types(object: &Object) -> Vec<usize> {
    if object.types.is_empty() {
        return Vec::new();
    }
    let (mut is_used, mut reached) = (vec![false; object.types.len()], Vec::<TypeId>::new());
    for description in object.symbols.iter().filter_map(|symbol| symbol.description.as_deref()) {
        reached.extend(description.ty.into_iter().chain(description.returns));
        reached.extend(description.all_variables().map(|variable| variable.ty));
        while let Some(ty) = reached.pop() {
            if !std::mem::replace(&mut is_used[ty.index()], true) {
                reached.extend(object.types[ty.index()].parts());
            }
        }
    }
    (0..is_used.len()).filter(|&index| !is_used[index]).collect()
}
