//! The records of structs, unions, tagged unions and enums, with their members.
//!
//! CodeView has no variants. A tagged union is a union of its tag and of a struct for each variant, and the tag's
//! values have the variants' names. Every debugger shows that with no visualizer.

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::files::joined;
use super::output::Output;
use super::table::Fields;
use super::types::Types;
use crate::codeview::flags::member::{GENERATED, INTRODUCES_SLOT, PRIVATE, PROTECTED, PUBLIC, STATIC, VIRTUAL};
use crate::codeview::kinds::*;
use crate::codeview::record::{MAX_RECORD, Put, Tag};
use crate::codeview::scalars::{is_integer, storage_unit};
use crate::codeview::simple;
use crate::model::object::encoding::Encoding;
use crate::model::object::ids::TypeId;
use crate::model::object::layout::Layout;
use crate::model::object::member::{Access, Member, MemberKind, Variant};
use crate::model::object::types::{Enumerator, Shape, Type};

/// What a forward reference and a definition have in common.
struct Heading {
    kind: u16,
    properties: u16,
    name: String,
    unique_name: Option<String>,
}

impl Heading {
    /// The heading of a type that is made up for use within this one.
    fn nested(&self, kind: u16, name: &str) -> Self {
        let hashed = |outer| blake3::hash(format!("{outer} {kind} {name}").as_bytes()).to_hex()[..32].into();
        let (name, unique_name) = (format!("{}::{name}", self.name), self.unique_name.as_ref().map(hashed));
        Self { kind, properties: Tag::IS_NESTED, name, unique_name }
    }

    fn start<'o>(&self, out: &'o mut Output, count: u16, more: u16) -> &'o mut Output {
        out.u16(count).u16(self.properties | more | if self.unique_name.is_some() { Tag::HAS_UNIQUE_NAME } else { 0 })
    }

    fn end<'o>(&self, out: &'o mut Output) -> &'o mut Output {
        self.unique_name.iter().fold(out.name(&self.name), |out, name| out.name(name))
    }
}

impl Types<'_> {
    fn heading(&mut self, index: usize) -> Heading {
        let ty = &self.object.types[index];
        let kind = match &ty.shape {
            Shape::Enum { .. } => LF_ENUM,
            Shape::Struct { class: true, .. } => LF_CLASS,
            // No union has a base.
            Shape::TaggedUnion { members, .. } | Shape::Union { members, .. }
                if members.iter().all(|member| member.kind != MemberKind::Base) =>
            {
                LF_UNION
            }
            Shape::Opaque { union: true, .. } => LF_UNION,
            _ => LF_STRUCTURE,
        };
        let is_nested = ty.within.is_some_and(|holder| !self.object.types[holder.index()].is_namespace());
        // With no unique name, an opaque type resolves to any definition of its name.
        let unique_name = (!is_opaque(ty)).then(|| self.names.unique(index).into());
        Heading {
            kind,
            properties: if is_nested { Tag::IS_NESTED } else { 0 },
            name: self.names.of_type(index),
            unique_name,
        }
    }

    /// With no fields, the record is a forward reference.
    fn record(&mut self, heading: &Heading, contents: Option<(&Fields, u64)>) -> u32 {
        let (list, count, size, more) = match contents {
            Some((fields, size)) => (self.table.field_list(fields), fields.count, size, 0),
            None => (T_NOTYPE, 0, 0, Tag::IS_DECLARATION),
        };
        self.table.add(heading.kind, |out| {
            // A struct also names its derived classes and the shape of its virtual table, which are not known.
            let unknown = if heading.kind == LF_UNION { &[][..] } else { &[0; 8] };
            heading.end(heading.start(out, count, more).u32(list).put(unknown).unsigned(size))
        })
    }

    pub(super) fn forward(&mut self, index: usize) -> u32 {
        self.due.extend((!is_opaque(&self.object.types[index])).then_some(index));
        let heading = self.heading(index);
        self.record(&heading, None)
    }

    /// A struct that stands for a type of another kind. Each field has a name, a type and an offset.
    pub(super) fn wrapper(&mut self, name: &str, size: u64, members: &[(&str, u32, u64)]) -> u32 {
        let mut fields = Fields::default();
        members.iter().for_each(|&(name, ty, offset)| add_field(&mut fields, PUBLIC, ty, offset, name));
        let heading = Heading { kind: LF_STRUCTURE, properties: 0, name: name.into(), unique_name: None };
        self.record(&heading, Some((&fields, size)))
    }

    /// `None` unless the type is a struct or a union whose fields are told.
    pub(super) fn definition(&mut self, index: usize) -> Option<u32> {
        let (ty, kept) = (&self.object.types[index], self.kept);
        let (members, size) = (ty.members()?, self.object.layouts.get(TypeId::at(index)).size()?);
        if let Some(&known) = self.definitions.get(&index) {
            return Some(known);
        }
        let (mut heading, mut fields) = (self.heading(index), Fields::default());
        for base in members.iter().filter(|member| member.kind == MemberKind::Base) {
            let ty = self.core(base.ty).filter(|&core| self.object.types[core.index()].members().is_some());
            match ty.map(|ty| self.index(ty)) {
                Some(ty) => fields.add(LF_BCLASS, |out| out.u16(attributes(base)).u32(ty).unsigned(base.offset)),
                None => self.field(base, "base", 0, &mut fields),
            }
        }
        if let Shape::TaggedUnion { tag, variants, .. } = &ty.shape {
            tag.iter().for_each(|tag| self.tag(&heading, tag, variants, &mut fields));
            self.variants(&heading, size, variants, &mut fields);
        }
        self.fields(members, &mut fields);
        self.declarations(TypeId::at(index), members, &mut fields);
        let has_name = |&&nested: &&usize| !self.object.types[nested].name().is_empty();
        for &nested in Vec::from_iter(kept.nested.get(&index).into_iter().flatten().filter(has_name)) {
            let (own, name) = (self.index(TypeId::at(nested)), self.names.own(nested));
            fields.add(LF_NESTTYPE, |out| out.u16(0).u32(own).name(&name));
            heading.properties |= Tag::HAS_NESTED;
        }
        heading.properties |= if ty.trivial == Some(false) { Tag::HAS_CONSTRUCTOR } else { 0 };
        let definition = self.record(&heading, Some((&fields, size)));
        self.declared(ty, definition);
        self.definitions.insert(index, definition);
        Some(definition)
    }

    fn declared(&mut self, ty: &Type, definition: u32) {
        if let Some(position) = &ty.declared {
            let file = self.table.string(&joined(self.directory, &position.file));
            self.table.add(LF_UDT_SRC_LINE, |out| out.u32(definition).u32(file).u32(position.line));
        }
    }

    /// As compilers do, this lists the fields of an anonymous struct or union among those of what holds it.
    fn fields(&mut self, members: &[Member], fields: &mut Fields) {
        let (object, mut listed) = (self.object, HashSet::default());
        let mut open = vec![(members.iter(), 0)];
        while let Some((members, start)) = open.last_mut() {
            let (Some(member), start) = (members.find(|member| member.kind == MemberKind::Field), *start) else {
                open.pop();
                continue;
            };
            let core = self.bare(member.ty);
            match &object.types[core.index()].shape {
                Shape::Struct { name, members, .. } | Shape::Union { name, members, .. }
                    if member.name.is_empty() && name.is_empty() && listed.insert(core.index()) =>
                {
                    open.push((members.iter(), start + member.offset));
                }
                _ => self.field(member, &member.name, start, fields),
            }
        }
    }

    /// A type less one qualifier. Unlike `core`, this writes no record for it.
    fn bare(&self, ty: TypeId) -> TypeId {
        match self.object.types[ty.index()].shape {
            Shape::Const { of: Some(of) } | Shape::Volatile { of: Some(of) } => of,
            _ => ty,
        }
    }

    /// Adds a field of something that lies `start` bytes into the record.
    fn field(&mut self, member: &Member, name: &str, start: u64, fields: &mut Fields) {
        let ty = self.index(member.ty);
        self.field_as(member, name, ty, start, fields);
    }

    fn field_as(&mut self, member: &Member, name: &str, ty: u32, start: u64, fields: &mut Fields) {
        let Some(bits) = member.bits else {
            return add_field(fields, attributes(member), ty, start + member.offset, name);
        };
        let layout = self.object.layouts.get(member.ty);
        let Some((offset, position)) = storage_unit(member, layout) else { return };
        // In a packed struct, the bits may straddle any unit of their own type.
        let fits = u64::from(position) + u64::from(bits) <= 8 * layout.size().unwrap_or(0);
        let wide = || integer(layout.is_signed(), 8).filter(|_| u32::from(position) + bits <= 64);
        if let Some(ty) = if fits { Some(ty) } else { wide() } {
            let ty = self.table.add(LF_BITFIELD, |out| out.u32(ty).u8(bits as u8).u8(position));
            add_field(fields, attributes(member), ty, start + offset, name);
        }
    }

    /// Declares the statics and the methods.
    fn declarations(&mut self, class: TypeId, members: &[Member], fields: &mut Fields) {
        let mut methods = IndexMap::<_, Vec<_>, RandomState>::default();
        for member in members.iter().filter(|member| !member.is_held()) {
            match self.method(class, member.ty, member.kind != MemberKind::Static) {
                Some(ty) => methods.entry(&member.name).or_default().push((member, ty)),
                None => {
                    let ty = self.index(member.ty);
                    fields.add(LF_STMEMBER, |out| out.u16(attributes(member)).u32(ty).name(&member.name));
                }
            }
        }
        let slot = |out: &mut Output, method: &Member| _ = method.slot.map(|slot| out.u32(slot.wrapping_mul(8)));
        for (name, overloads) in methods {
            if let [(only, ty)] = overloads[..] {
                fields.add(LF_ONEMETHOD, |out| {
                    slot(out.u16(method_attributes(only)).u32(ty), only);
                    out.name(name)
                });
                continue;
            }
            for some in overloads.chunks(MAX_RECORD / 12 - 1) {
                let list = self.table.add(LF_METHODLIST, |out| {
                    some.iter().for_each(|&(each, ty)| slot(out.u16(method_attributes(each)).u16(0).u32(ty), each));
                    out
                });
                fields.add(LF_METHOD, |out| out.u16(some.len() as u16).u32(list).name(name));
                fields.count = fields.count.saturating_add(some.len() as u16 - 1);
            }
        }
    }

    /// Writes a symbol for each static of a type whose value is known.
    pub(super) fn constants(&mut self, index: usize, out: &mut Output) {
        for member in self.object.types[index].members().unwrap_or_default() {
            if let Some(value) = member.value.filter(|_| self.is_integral(member.ty)) {
                let name = self.names.qualified(Some(TypeId::at(index)), &member.name);
                self.constant(&name, member.ty, value, out);
            }
        }
    }

    /// Whether a constant can have this type. Debuggers do not agree on how to read any other.
    pub fn is_integral(&mut self, ty: TypeId) -> bool {
        let (object, layout) = (self.object, self.object.layouts.get(ty));
        let is_pointer = |core: TypeId| matches!(object.types[core.index()].shape, Shape::Pointer { .. });
        is_integer(layout) && layout.size() <= Some(8) || self.core(ty).is_some_and(is_pointer)
    }

    pub fn constant(&mut self, name: &str, ty: TypeId, value: i64, out: &mut Output) {
        let (index, layout) = (self.index(ty), self.object.layouts.get(ty));
        out.record(S_CONSTANT, |out| number(out.u32(index), value, layout).name(name));
    }

    fn tag(&mut self, union: &Heading, tag: &Member, variants: &[Variant], fields: &mut Fields) {
        let layout = self.object.layouts.get(tag.ty);
        let mut named = variants.iter().filter_map(|variant| Some((&*variant.name, variant.value?))).peekable();
        let needs_names = !matches!(layout, Layout::Enum(..)) && named.peek().is_some();
        let ty = needs_names.then(|| self.values(&union.nested(LF_ENUM, "Tag$"), layout, named)).flatten();
        let ty = ty.unwrap_or_else(|| self.index(tag.ty));
        let tag = Member { access: Access::Public, artificial: false, ..tag.clone() };
        self.field_as(&tag, if tag.name.is_empty() { "tag" } else { &tag.name }, ty, 0, fields);
    }

    fn variants(&mut self, union: &Heading, size: u64, variants: &[Variant], fields: &mut Fields) {
        for variant in variants.iter().filter(|variant| !variant.fields.is_empty()) {
            let mut own = Fields::default();
            self.fields(&variant.fields, &mut own);
            let ty = self.record(&union.nested(LF_STRUCTURE, &format!("{}$", variant.name)), Some((&own, size)));
            add_field(fields, PUBLIC, ty, 0, &variant.name);
        }
    }

    pub(super) fn enumeration(&mut self, index: usize, of: TypeId, values: &[Enumerator]) -> u32 {
        let (heading, layout) = (self.heading(index), self.object.layouts.get(of));
        let Some(own) = self.values(&heading, layout, values.iter().map(|it| (&*it.name, it.value))) else {
            return self.index(of);
        };
        self.declared(&self.object.types[index], own);
        self.due.push(index);
        own
    }

    /// An enum, if CodeView has an integer of its size.
    fn values<'n>(
        &mut self,
        heading: &Heading,
        layout: Layout,
        values: impl Iterator<Item = (&'n str, i64)>,
    ) -> Option<u32> {
        let (base, mut fields) = (integer(layout.is_signed(), layout.size()?)?, Fields::default());
        values.for_each(|(name, value)| {
            fields.add(LF_ENUMERATE, |out| number(out.u16(PUBLIC), value, layout).name(name))
        });
        let list = self.table.field_list(&fields);
        Some(self.table.add(LF_ENUM, |out| heading.end(heading.start(out, fields.count, 0).u32(base).u32(list))))
    }
}

fn is_opaque(ty: &Type) -> bool {
    matches!(ty.shape, Shape::Opaque { .. })
}

fn integer(is_signed: bool, size: u64) -> Option<u32> {
    simple::number("", if is_signed { Encoding::Signed } else { Encoding::Unsigned }, size.try_into().ok()?)
}

/// Writes the number that a type of this layout holds in the low bits of `value`.
fn number(out: &mut Output, value: i64, layout: Layout) -> &mut Output {
    if layout.is_signed() { out.signed(layout.wrapped(value)) } else { out.unsigned(layout.unsigned(value)) }
}

fn add_field(fields: &mut Fields, attributes: u16, ty: u32, offset: u64, name: &str) {
    fields.add(LF_MEMBER, |out| out.u16(attributes).u32(ty).unsigned(offset).name(name));
}

fn attributes(member: &Member) -> u16 {
    let access = match member.access {
        Access::Private => PRIVATE,
        Access::Protected => PROTECTED,
        Access::Public => PUBLIC,
    };
    access | if member.artificial { GENERATED } else { 0 }
}

/// Only a method that introduces its slot can give that, so an override is said to as well.
fn method_attributes(method: &Member) -> u16 {
    attributes(method)
        | match (method.kind, method.slot) {
            (MemberKind::VirtualMethod, Some(_)) => INTRODUCES_SLOT,
            (MemberKind::VirtualMethod, None) => VIRTUAL,
            (MemberKind::Static, _) => STATIC,
            _ => 0,
        }
}
