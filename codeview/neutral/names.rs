//! The names of types and definitions. CodeView has no record for a namespace, so a name spells out all that holds it.
//!
//! A struct is named through a *forward reference*, which a debugger resolves by name across the whole program. Two
//! structs may share a name, so each also has a *unique name*: a hash of its layout, the same in every object.

use std::fmt::Write;

use foldhash::HashMap;

use crate::model::object::Object;
use crate::model::object::ids::TypeId;
use crate::model::object::types::Shape;

/// How far the hash of a struct looks into its members' types: through so many pointers, and at so many of the members
/// of a struct that has no name.
const DEPTH: usize = 16;

pub struct Names<'a> {
    object: &'a Object,
    /// The first typedef of each type that has no name. As in Microsoft's compiler, it lends its own.
    lent: HashMap<usize, &'a str>,
    unique: HashMap<usize, String>,
}

impl<'a> Names<'a> {
    pub fn new(object: &'a Object) -> Self {
        let typedefs = object.types.iter().rev().filter_map(|ty| match ty.shape {
            Shape::Typedef { of: Some(of), .. } => Some((of.index(), &object.types[of.index()], ty)),
            _ => None,
        });
        let lending = typedefs.filter(|(_, of, typedef)| of.name().is_empty() && of.within == typedef.within);
        let lent = lending.map(|(index, _, typedef)| (index, typedef.name())).collect();
        Self { object, lent, unique: HashMap::default() }
    }

    /// A type's name within what holds it.
    pub fn own(&mut self, index: usize) -> String {
        let ty = &self.object.types[index];
        match (ty.name(), self.lent.get(&index).copied()) {
            ("", _) if ty.is_namespace() => "`anonymous namespace'".into(),
            ("", None) => format!("<unnamed-type-{}>", &self.unique(index)[..8]),
            ("", Some(name)) | (name, _) => name.into(),
        }
    }

    pub fn of_type(&mut self, index: usize) -> String {
        let own = self.own(index);
        self.qualified(self.object.types[index].within, &own)
    }

    pub fn qualified(&mut self, within: Option<TypeId>, name: &str) -> String {
        let holders: Vec<_> = holders(self.object, within).collect();
        holders.into_iter().rev().map(|holder| self.own(holder.index()) + "::").chain([name.into()]).collect()
    }

    pub fn unique(&mut self, index: usize) -> &str {
        self.unique.entry(index).or_insert_with(|| {
            let outline = outline(self.object, index) + self.lent.get(&index).copied().unwrap_or_default();
            blake3::hash(outline.as_bytes()).to_hex()[..32].into()
        })
    }
}

fn holders(object: &Object, within: Option<TypeId>) -> impl Iterator<Item = TypeId> {
    std::iter::successors(within, |holder| object.types[holder.index()].within)
}

/// Text that differs between two structs or enums that a debugger must not confuse.
fn outline(object: &Object, index: usize) -> String {
    let ty = &object.types[index];
    let mut text = format!("{} {:?}", ty.name(), object.layouts.get(TypeId::at(index)));
    holders(object, ty.within).for_each(|holder| _ = write!(text, " in {}", object.types[holder.index()].name()));
    match &ty.shape {
        Shape::Union { .. } => text += " union",
        Shape::Enum { values, .. } => values.iter().for_each(|it| _ = write!(text, ", {} {}", it.name, it.value)),
        Shape::TaggedUnion { variants, .. } => {
            variants.iter().for_each(|it| _ = write!(text, ", {} {:?}", it.name, it.value));
        }
        _ => {}
    }
    for member in ty.all_members().filter(|member| member.is_held()) {
        let place = (member.offset, member.bit_offset, member.bits, object.layouts.get(member.ty).size());
        _ = write!(text, "; {} {place:?}", member.name);
        spell(object, member.ty, &mut text);
    }
    text
}

/// Appends the first name that a type leads to.
fn spell(object: &Object, mut id: TypeId, text: &mut String) {
    for _ in 0..DEPTH {
        let ty = &object.types[id.index()];
        *text += " ";
        *text += ty.name();
        match (ty.name(), ty.members()) {
            ("", None) if let Some(&part) = ty.parts().first() => id = part,
            ("", Some(members)) => {
                let spelled = members.iter().take(DEPTH).map(|it| (&it.name, object.types[it.ty.index()].name()));
                return spelled.for_each(|member| _ = write!(text, "{member:?}"));
            }
            _ => return,
        }
    }
}
