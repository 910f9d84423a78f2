//! Reads what the public files declare, whether or not an export reaches it.

use std::collections::BTreeMap;

use foldhash::{HashMap, HashSet};

use super::conventions::size_of;
use super::fault::Reading;
use super::macros;
use super::preprocessor::{self, Declarations, Operand, Value};
use super::types::Reader;
use crate::model::c_types::{CType, Label, Ty};
use crate::model::interface::{Macro, Public};

pub fn read(reader: &mut Reader<'_, '_>) -> Reading<Public> {
    let index = reader.index;
    let types = index.public.values().map(|&at| reader.type_at(at)).collect::<Reading<Vec<_>>>()?;
    let mut known = Known { reader, enumerators: HashMap::default() };
    types.iter().for_each(|&ty| known.learn(ty));
    let macros = integer_macros(&mut known)?;
    Ok(Public { types, macros, has_files: index.sources.has_public(), omits_unused: index.omits_unused })
}

/// Evaluates each public macro in the first unit that has its definition. `None` if no unit lists macros.
fn integer_macros<'a>(known: &mut Known<'_, '_, 'a>) -> Reading<Option<BTreeMap<String, Macro>>> {
    let (units, index, model) = (known.reader.units, known.reader.index, known.reader.types.model);
    let (mut all, mut seen) = (None::<BTreeMap<String, Macro>>, HashSet::default());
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
            let Macro { values, unknown } = all.entry(name.into()).or_default();
            match preprocessor::value(name, &definition, known, model) {
                Some(Value::Integer(value)) => {
                    if let Err(place) = values.binary_search_by_key(&value.value, |other| other.value) {
                        values.insert(place, value);
                    }
                }
                Some(Value::Unknown(text)) => _ = unknown.insert(text),
                None => {}
            }
        }
        seen.extend(new);
    }
    Ok(all)
}

struct Known<'k, 'r, 'a> {
    reader: &'k mut Reader<'r, 'a>,
    enumerators: HashMap<String, i128>,
}

impl Known<'_, '_, '_> {
    /// Notes the enumerators of `ty`, if it is an enum.
    fn learn(&mut self, ty: Ty) {
        let CType::Enum(enumeration) = &self.reader.types[ty] else { return };
        let Label { scope, name: tag, .. } = &enumeration.label;
        for (name, value) in &enumeration.values {
            for name in [enumeration.full_name(name), format!("{scope}{tag}::{name}")] {
                self.enumerators.entry(name).or_insert(*value);
            }
        }
    }

    fn operand(&self, ty: Ty) -> Option<Operand> {
        let types = &self.reader.types;
        let class = match &types[types.resolve(ty)] {
            CType::Scalar(scalar) => Some(scalar.class),
            CType::Enum(enumeration) => Some(enumeration.base.class),
            _ => None,
        };
        Some(Operand { size: size_of(types, ty)?, class, ty: Some(ty) })
    }
}

impl Declarations for Known<'_, '_, '_> {
    fn enumerator(&mut self, name: &str) -> Option<i128> {
        if !self.enumerators.contains_key(name) {
            let at = *self.reader.index.global_enumerators.get(name.as_bytes())?;
            let ty = self.reader.type_at(at).ok()?;
            self.learn(ty);
        }
        self.enumerators.get(name).copied()
    }

    fn type_named(&mut self, name: &str, is_tag: bool) -> Option<Operand> {
        let at = *self.reader.index.global_types.get(name.as_bytes())?.get(usize::from(is_tag))?;
        let ty = self.reader.type_at(at?).ok()?;
        self.operand(ty)
    }

    fn member(&mut self, record: Ty, name: &str) -> Option<(u64, Operand)> {
        self.reader.fill_records().ok()?;
        let types = &self.reader.types;
        let CType::Record(record) = &types[types.resolve(record)] else { return None };
        let member = record.members.iter().find(|member| &*member.name == name)?;
        Some((member.offset / 8, self.operand(member.ty)?))
    }
}
