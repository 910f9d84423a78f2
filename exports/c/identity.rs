//! Finds which types from different compilation units are the same type.
//!
//! As in C, a struct with a tag is known by that tag alone. If the units disagree about what it holds, it has no
//! definition, and a header leaves it incomplete.

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexSet;

use crate::model::c_types::{CType, CTypes, Class, Label, Name, Qualifiers, Record, Ty};
use crate::model::limits::MAX_TYPE_NESTING;

pub type Id = usize;

#[derive(PartialEq, Eq, Hash)]
enum Key<'t> {
    Scalar(Class, u64),
    Pointer(Id),
    Qualified(Qualifiers, Id),
    Array(Id, Option<u64>),
    Function(Vec<Id>, bool),
    Enum(&'t str, u64, &'t [(Name, i128)]),
    Tag(&'t str, &'t str, bool),
    Anonymous(u64, Shape<'t>),
    Foreign(&'t str),
    Alone(Ty),
}

#[derive(PartialEq, Eq, Hash)]
struct Shape<'t> {
    is_union: bool,
    size: Option<u64>,
    members: Vec<(&'t str, Id, u64, Option<u64>)>,
}

pub struct Identities<'t> {
    pub types: &'t CTypes,
    keys: IndexSet<Key<'t>, RandomState>,
    /// Indexed by `Ty`.
    ids: Vec<Option<Id>>,
    /// Each record's first definition, or `None` if a later definition conflicts with it.
    definitions: HashMap<Id, Option<(&'t Record, Shape<'t>)>>,
    /// One representative of each distinct typedef, enum and record that was reached.
    pub reached: Vec<Ty>,
}

impl<'t> Identities<'t> {
    /// Gives an id to every type that is reachable from `waiting`.
    pub fn new(types: &'t CTypes, mut waiting: Vec<Ty>) -> Self {
        let (keys, definitions, reached) = Default::default();
        let mut all = Self { types, keys, ids: vec![None; types.count()], definitions, reached };
        let (mut is_seen, mut labels) = (vec![false; types.count()], foldhash::HashSet::default());
        while let Some(ty) = waiting.pop() {
            if std::mem::replace(&mut is_seen[ty.index()], true) {
                continue;
            }
            let is_private = matches!(&types[ty], CType::Record(record) if record.label.is_private);
            if !is_private {
                types.each_part(ty, |part| waiting.push(part));
            }
            let id = all.identify(ty, 0);
            let label = match &types[ty] {
                CType::Typedef(typedef) => &typedef.label,
                CType::Enum(enumeration) => &enumeration.label,
                CType::Record(record) if is_private => &record.label,
                CType::Record(record) => all.define(id, record),
                _ => continue,
            };
            all.reached.extend(labels.insert((id, &label.name, matches!(types[ty], CType::Typedef(_)))).then_some(ty));
        }
        all
    }

    /// A typedef has the id of what it stands for.
    pub fn id(&self, ty: Ty) -> Id {
        self.ids[ty.index()].unwrap_or(Id::MAX)
    }

    pub fn definition(&self, record: Ty) -> Option<&'t Record> {
        self.definitions.get(&self.id(record))?.as_ref().map(|&(record, _)| record)
    }

    fn define(&mut self, id: Id, record: &'t Record) -> &'t Label {
        if record.size.is_some() {
            let shape = self.shape(record, 0);
            match self.definitions.get_mut(&id) {
                None => _ = self.definitions.insert(id, Some((record, shape))),
                // Feature macros rename the members of the C library's structs, so equal sizes are enough.
                Some(Some((first, _)))
                    if first.label.is_system && record.label.is_system && first.size == record.size => {}
                Some(known) => _ = known.take_if(|(_, first)| *first != shape),
            }
        }
        &record.label
    }

    fn identify(&mut self, ty: Ty, depth: usize) -> Id {
        if let Some(id) = self.ids[ty.index()] {
            return id;
        }
        let types = self.types;
        let mut part = |part| self.identify(part, depth + 1);
        let key = match &types[ty] {
            _ if depth > 2 * MAX_TYPE_NESTING => Key::Alone(ty),
            CType::Void => Key::Alone(ty),
            CType::Scalar(scalar) => Key::Scalar(scalar.class, scalar.size),
            CType::Pointer(to) => Key::Pointer(part(*to)),
            CType::Qualified(qualifiers, of) => Key::Qualified(*qualifiers, part(*of)),
            CType::Array(of, count) => Key::Array(part(*of), *count),
            CType::Function(function) => Key::Function(function.types().map(part).collect(), function.is_variadic),
            CType::Enum(enumeration) => Key::Enum(&enumeration.label.name, enumeration.base.size, &enumeration.values),
            CType::Foreign(description, _) => Key::Foreign(description),
            CType::Record(record) if record.label.name.is_empty() => {
                Key::Anonymous(record.label.line, self.shape(record, depth + 1))
            }
            CType::Record(record) => Key::Tag(&record.label.scope, &record.label.name, record.is_union),
            CType::Typedef(typedef) => {
                let id = part(typedef.of);
                return *self.ids[ty.index()].get_or_insert(id);
            }
        };
        let id = self.keys.insert_full(key).0;
        *self.ids[ty.index()].get_or_insert(id)
    }

    fn shape(&mut self, record: &'t Record, depth: usize) -> Shape<'t> {
        let members = record.members.iter().map(|it| (&*it.name, self.identify(it.ty, depth), it.offset, it.width));
        Shape { is_union: record.is_union, size: record.size, members: members.collect() }
    }
}
