//! The entries of structs, unions and tagged unions, with their members.
//!
//! A tagged union is a `DW_TAG_variant_part`, but lldb reads that only in a unit of Rust, and elsewhere shows an empty
//! struct. So in other languages it is a union of its tag and its variants, and the tag's values have the variants'
//! names.

use gimli::constants as dw;

use super::Writer;
use super::entries::{Attribute, Value};
use super::expressions::Expression;
use super::references::Later;
use super::types::sized;
use crate::model::object::layout::Layout;
use crate::model::object::member::{Access, Member, MemberKind, Variant};
use crate::model::object::types::Shape;

impl<'a> Writer<'a, '_> {
    pub(super) fn record(&mut self, index: usize) {
        let (ty, is_rust) = (&self.object.types[index], self.entries.language == dw::DW_LANG_Rust);
        let (tag, size) = match ty.shape {
            Shape::Struct { size, class: true, .. } => (dw::DW_TAG_class_type, Some(size)),
            Shape::Struct { size, .. } => (dw::DW_TAG_structure_type, Some(size)),
            Shape::TaggedUnion { size, .. } if is_rust => (dw::DW_TAG_structure_type, Some(size)),
            Shape::Union { size, .. } | Shape::TaggedUnion { size, .. } => (dw::DW_TAG_union_type, Some(size)),
            Shape::Opaque { union: true, .. } => (dw::DW_TAG_union_type, None),
            _ => (dw::DW_TAG_structure_type, None),
        };
        let passing = ty.trivial.map(|it| if it { dw::DW_CC_pass_by_value } else { dw::DW_CC_pass_by_reference });
        let attributes = [
            size.map_or((dw::DW_AT_declaration, Value::Present), sized),
            (dw::DW_AT_calling_convention, passing.map_or(Value::Absent, |it| Value::Number(it.0.into()))),
            (dw::DW_AT_containing_type, self.entries.type_of(ty.table_of).1),
        ];
        let members = ty.members().unwrap_or_default();
        let nested = self.kept.nested.get(&index).map_or(&[][..], Vec::as_slice);
        let is_tagged = matches!(ty.shape, Shape::TaggedUnion { .. });
        let has_children = is_tagged || !(members.is_empty() && nested.is_empty() && ty.generics.is_empty());
        self.open_type(index, tag, has_children, &attributes);
        self.generics(&ty.generics);
        let usual = if tag == dw::DW_TAG_class_type { Access::Private } else { Access::Public };
        for (number, member) in (0..).zip(members) {
            if !member.is_held() {
                self.entries.place(Later::Member(index, number));
            }
            self.member(member, usual);
        }
        if let Shape::TaggedUnion { size, ref tag, ref variants, .. } = ty.shape {
            if is_rust {
                self.variant_part(index, size, tag.as_deref(), variants);
            } else {
                self.variants_as_union(index, size, tag.as_deref(), variants);
            }
        }
        nested.iter().for_each(|&each| self.ty(each));
        self.entries.end(has_children);
    }

    fn member(&mut self, member: &Member, usual: Access) {
        let code = match member.access {
            Access::Public => dw::DW_ACCESS_public,
            Access::Protected => dw::DW_ACCESS_protected,
            Access::Private => dw::DW_ACCESS_private,
        };
        let access = (
            dw::DW_AT_accessibility,
            if member.access == usual { Value::Absent } else { Value::Number(code.0.into()) },
        );
        let is_virtual = matches!(member.kind, MemberKind::VirtualBase | MemberKind::VirtualMethod);
        let virtuality =
            (dw::DW_AT_virtuality, Value::counted(if is_virtual { dw::DW_VIRTUALITY_virtual.0.into() } else { 0 }));
        let ty = self.entries.type_of(Some(member.ty));
        match member.kind {
            MemberKind::Field => self.field(member, &member.name, ty.1, [access, artificial(member.artificial)]),
            MemberKind::Base | MemberKind::VirtualBase => {
                let offset = member.offset;
                let offset =
                    if is_virtual { Value::Expression(Expression::VirtualBase(offset)) } else { Value::Number(offset) };
                self.entries
                    .leaf(dw::DW_TAG_inheritance, &[ty, (dw::DW_AT_data_member_location, offset), access, virtuality]);
            }
            MemberKind::Method | MemberKind::VirtualMethod | MemberKind::Static => {
                self.declaration(member, [access, virtuality])
            }
        }
    }

    fn field(&mut self, field: &Member, name: &str, ty: Value<'_>, [access, artificial]: [Attribute<'_>; 2]) {
        let place = match field.bits {
            Some(_) => (dw::DW_AT_data_bit_offset, Value::Number(field.offset * 8 + u64::from(field.bit_offset))),
            None => (dw::DW_AT_data_member_location, Value::Number(field.offset)),
        };
        let attributes = [
            (dw::DW_AT_name, Value::name(name)),
            (dw::DW_AT_type, ty),
            (dw::DW_AT_bit_size, Value::counted(field.bits.unwrap_or(0))),
            place,
            (dw::DW_AT_alignment, Value::counted(field.align.unwrap_or(0))),
            access,
            artificial,
        ];
        self.entries.leaf(dw::DW_TAG_member, &attributes);
    }

    /// Declares a method or a static.
    fn declaration(&mut self, member: &Member, [access, virtuality]: [Attribute<'_>; 2]) {
        let slot = member.slot.map(|slot| Value::Expression(Expression::Slot(slot)));
        let value = member.value.map(|value| self.constant(value, member.ty));
        let attributes = |ty, convention| {
            [
                (dw::DW_AT_name, Value::Text(&member.name)),
                (dw::DW_AT_linkage_name, member.linkage_name.as_deref().map_or(Value::Absent, Value::Text)),
                self.entries.type_of(ty),
                (dw::DW_AT_calling_convention, Value::convention(convention)),
                (dw::DW_AT_external, Value::Present),
                (dw::DW_AT_declaration, Value::Present),
                (dw::DW_AT_const_value, value.unwrap_or(Value::Absent)),
                (dw::DW_AT_vtable_elem_location, slot.unwrap_or(Value::Absent)),
                access,
                virtuality,
                artificial(member.artificial),
            ]
        };
        let Shape::Function { returns, ref parameters, variadic, convention, .. } =
            self.object.types[member.ty.index()].shape
        else {
            let attributes = attributes(Some(member.ty), None);
            return self.entries.leaf(dw::DW_TAG_variable, &attributes);
        };
        let (attributes, has_children) = (attributes(returns, convention), variadic || !parameters.is_empty());
        self.entries.entry(dw::DW_TAG_subprogram, has_children, &attributes);
        self.parameters(parameters, member.kind != MemberKind::Static, variadic);
        self.entries.end(has_children);
    }

    /// As rustc writes it: each variant is one member, whose type is a struct that has the variant's name.
    fn variant_part(&mut self, index: usize, size: u64, tag: Option<&Member>, variants: &[Variant]) {
        let discriminant = (dw::DW_AT_discr, tag.map_or(Value::Absent, |_| Value::Entry(Later::Tag(index))));
        let has_children = tag.is_some() || !variants.is_empty();
        self.entries.entry(dw::DW_TAG_variant_part, has_children, &[discriminant]);
        if let Some(tag) = tag {
            self.entries.place(Later::Tag(index));
            self.field(tag, "", self.entries.type_of(Some(tag.ty)).1, [NO_ACCESS, artificial(true)]);
        }
        for (number, variant) in variants.iter().enumerate() {
            let value = variant.value.zip(tag).map_or(Value::Absent, |(value, tag)| self.constant(value, tag.ty));
            self.entries.entry(dw::DW_TAG_variant, true, &[(dw::DW_AT_discr_value, value)]);
            self.synthetic_field(&variant.name, Later::Variant(index, number), 0);
            self.entries.end(true);
        }
        self.entries.end(has_children);
        for (number, variant) in variants.iter().enumerate() {
            self.variant(Later::Variant(index, number), &variant.name, size, &variant.fields);
        }
    }

    fn variants_as_union(&mut self, index: usize, size: u64, tag: Option<&Member>, variants: &[Variant]) {
        if let Some(tag) = tag {
            let (layout, stated) = (self.object.layouts.get(tag.ty), self.entries.type_of(Some(tag.ty)));
            let named = || variants.iter().filter_map(|variant| Some((&variant.name, variant.value?)));
            let needs_names = !matches!(layout, Layout::Enum(..)) && named().next().is_some();
            if needs_names {
                self.entries.place(Later::Tag(index));
                self.entries.entry(dw::DW_TAG_enumeration_type, true, &[stated, sized(layout.size().unwrap_or(0))]);
                named().for_each(|(name, value)| self.enumerator(name, value, tag.ty));
                self.entries.end(true);
            }
            let ty = if needs_names { Value::Entry(Later::Tag(index)) } else { stated.1 };
            self.field(tag, if tag.name.is_empty() { "tag" } else { &tag.name }, ty, [NO_ACCESS, artificial(false)]);
        }
        for (number, variant) in variants.iter().enumerate().filter(|(_, variant)| !variant.fields.is_empty()) {
            self.variant(Later::Variant(index, number), "", size, &variant.fields);
            self.synthetic_field(&variant.name, Later::Variant(index, number), 0);
        }
    }

    fn variant(&mut self, entry: Later, name: &str, size: u64, fields: &[Member]) {
        self.entries.place(entry);
        self.entries.entry(
            dw::DW_TAG_structure_type,
            !fields.is_empty(),
            &[(dw::DW_AT_name, Value::name(name)), sized(size)],
        );
        fields.iter().for_each(|field| self.member(field, Access::Public));
        self.entries.end(!fields.is_empty());
    }
}

const NO_ACCESS: Attribute<'static> = (dw::DW_AT_accessibility, Value::Absent);

fn artificial(is_artificial: bool) -> Attribute<'static> {
    (dw::DW_AT_artificial, Value::flag(is_artificial))
}
