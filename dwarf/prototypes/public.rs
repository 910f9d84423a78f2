//! Reads what the public files declare, whether or not an export reaches it.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::conventions::size_of;
use super::fault::Reading;
use super::macros;
use super::preprocessor::{self, Declarations, Operand};
use super::types::Reader;
use crate::model::c_types::{CType, Integer, Name};
use crate::model::interface::Public;

pub fn read(reader: &mut Reader<'_, '_>) -> Reading<Public> {
    let index = reader.index;
    let types = index.public.values().map(|&at| reader.type_at(at)).collect::<Reading<Vec<_>>>()?;
    let mut enumerators = HashMap::default();
    for &ty in &types {
        if let CType::Enum(enumeration) = &reader.types[ty]
            && !enumeration.is_scoped
        {
            enumerators.extend(enumeration.values.iter().cloned());
        }
    }
    let macros = integer_macros(&mut Known { reader, enumerators })?;
    Ok(Public { types, macros, has_files: index.sources.has_public(), omits_unused: index.omits_unused })
}

/// Evaluates each public macro in the first unit that has its definition. `None` if no unit lists macros.
fn integer_macros<'a>(known: &mut Known<'_, '_, 'a>) -> Reading<Option<BTreeMap<String, Vec<Integer>>>> {
    let (units, index, model) = (known.reader.units, known.reader.index, known.reader.types.model);
    let (mut all, mut seen) = (None::<BTreeMap<String, Vec<Integer>>>, HashSet::default());
    for unit in 0..units.count() {
        let root = units.root(unit)?;
        if !macros::are_listed(&root) {
            continue;
        }
        let (all, public) = (all.get_or_insert_default(), macros::public(&root, &index.sources)?);
        let is_new = |it: &(&'a str, &'a str)| !it.1.starts_with('(') && !seen.contains(it);
        let mut new: Vec<_> = public.iter().map(|(&name, &rest)| (name, rest)).filter(is_new).collect();
        if new.is_empty() {
            continue;
        }
        new.sort_unstable();
        let others = macros::others(&root, &index.sources)?;
        let definition = |name: &str| public.get(name).or_else(|| others.get(name)).copied();
        for &(name, _) in &new {
            let (values, value) =
                (all.entry(name.into()).or_default(), preprocessor::value(name, &definition, known, model));
            if let Some(value) = value
                && let Err(place) = values.binary_search_by_key(&value.value, |other| other.value)
            {
                values.insert(place, value);
            }
        }
        seen.extend(new);
    }
    Ok(all)
}

struct Known<'k, 'r, 'a> {
    reader: &'k mut Reader<'r, 'a>,
    enumerators: HashMap<Name, i128>,
}

impl Declarations for Known<'_, '_, '_> {
    fn enumerator(&self, name: &str) -> Option<i128> {
        self.enumerators.get(name).copied()
    }

    fn type_named(&mut self, name: &str, is_tag: bool) -> Option<Operand> {
        let at = *self.reader.index.global_types.get(name.as_bytes())?.get(usize::from(is_tag))?;
        let (ty, types) = (self.reader.type_at(at?).ok()?, &self.reader.types);
        let class = match &types[types.resolve(ty)] {
            CType::Scalar(scalar) => Some(scalar.class),
            CType::Enum(enumeration) => Some(enumeration.base.class),
            _ => None,
        };
        Some(Operand { size: size_of(types, ty)?, class })
    }
}
