//! What there is to describe once a link has dropped some sections.

use foldhash::{HashMap, HashSet};

use super::Object;
use super::ids::{SymbolId, TypeId};
use super::source::Unit;
use super::symbol::Symbol;
use super::types::Shape;

pub struct Kept {
    /// Each unit's index, and its definitions. A unit that had only dropped ones is not here.
    pub units: Vec<(usize, Vec<SymbolId>)>,
    /// The types that no definition uses, kept or dropped. They are there for a debugger to cast to.
    pub unused_types: Vec<usize>,
    /// The types that are within each struct or union.
    pub nested: HashMap<usize, Vec<usize>>,
    /// The types that member pointers point to.
    pub method_types: HashSet<usize>,
}

impl Kept {
    /// `None` if the object has no debug records, or if all that they describe is dropped.
    pub fn find(object: &Object, is_kept: &dyn Fn(usize) -> bool) -> Option<Self> {
        let count = object.units.len().max(1);
        let (mut members, mut has_dropped) = (vec![Vec::new(); count], vec![false; count]);
        let mut parts = HashSet::default();
        for (id, symbol) in object.symbols().filter(|(_, symbol)| is_described(symbol)) {
            let unit = symbol.description.as_ref().and_then(|description| description.unit);
            let unit = unit.map_or(0, |unit| unit.index());
            if symbol.place.is_some_and(|place| is_kept(place.section)) {
                members[unit].push(id);
                let own = symbol.description.iter().flat_map(|description| &description.parts);
                parts.extend(own.filter_map(|name| object.find(name)));
            } else {
                has_dropped[unit] = true;
            }
        }
        if !parts.is_empty() {
            // A part is described with its function.
            members.iter_mut().for_each(|members| members.retain(|id| !parts.contains(id)));
        }
        if members.iter().all(Vec::is_empty) && (object.types.is_empty() || has_dropped.contains(&true)) {
            return None;
        }
        let units = members.into_iter().enumerate().filter(|(unit, kept)| !kept.is_empty() || !has_dropped[*unit]);
        let (mut nested, mut method_types) = (HashMap::<_, Vec<_>>::default(), HashSet::default());
        for (index, ty) in object.types.iter().enumerate() {
            if let Some(holder) = ty.within.filter(|holder| !object.types[holder.index()].is_namespace()) {
                nested.entry(holder.index()).or_default().push(index);
            }
            if let Shape::MemberPointer { to, .. } = ty.shape {
                method_types.insert(to.index());
            }
        }
        Some(Self { units: units.collect(), unused_types: unused_types(object), nested, method_types })
    }

    /// The compilation unit for an object that states none. It is named after the first definition's file.
    pub fn implied_unit(&self, object: &Object) -> Unit {
        let members = self.units.iter().flat_map(|(_, members)| members);
        let mut files = members.filter_map(|&id| declaration(object.symbol(id)));
        Unit::new(files.next().map_or("<generated>", |(file, _)| file))
    }
}

/// The file and line that declare a symbol: as stated, or else those of its first code.
pub fn declaration(symbol: &Symbol) -> Option<(&str, u32)> {
    if let Some(stated) = symbol.description.as_ref().and_then(|description| description.declared.as_ref()) {
        return Some((&stated.file, stated.line));
    }
    let firsts = symbol.lines.iter().filter_map(|lines| Some((&*lines.file, lines.rows.first()?)));
    firsts.min_by_key(|(_, row)| row.offset).map(|(file, row)| (file, row.line))
}

/// The files that a symbol's code and its inlined functions come from, and the one that declares it.
pub fn files(symbol: &Symbol) -> impl Iterator<Item = &str> {
    let inlined = symbol.description.iter().flat_map(|it| &it.scopes).filter_map(|scope| scope.inlined.as_deref());
    let declared = inlined.map(|call| &*call.declared.file).chain(declaration(symbol).map(|(file, _)| file));
    symbol.lines.iter().map(|lines| &*lines.file).chain(declared)
}

fn is_described(symbol: &Symbol) -> bool {
    symbol.description.is_some() || symbol.lines.iter().any(|lines| !lines.rows.is_empty())
}

fn unused_types(object: &Object) -> Vec<usize> {
    if object.types.is_empty() {
        return Vec::new();
    }
    let descriptions = object.symbols.iter().filter_map(|symbol| symbol.description.as_deref());
    let globals = object.units.iter().flat_map(|unit| &unit.variables).map(|variable| variable.ty);
    let (mut is_used, mut reached) = (vec![false; object.types.len()], Vec::<TypeId>::new());
    for used in descriptions.flat_map(|description| description.types()).chain(globals) {
        reached.push(used);
        while let Some(ty) = reached.pop() {
            if !std::mem::replace(&mut is_used[ty.index()], true) {
                reached.extend(object.types[ty.index()].mentions());
            }
        }
    }
    // A function type has no name to cast to, and a type that is within a struct comes with that.
    let stands_alone = |index: &usize| {
        let ty = &object.types[*index];
        !matches!(ty.shape, Shape::Function { .. })
            && ty.within.is_none_or(|it| object.types[it.index()].is_namespace())
    };
    (0..is_used.len()).filter(|&index| !is_used[index]).filter(stands_alone).collect()
}
