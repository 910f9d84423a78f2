//! The entries of structs, classes and unions, among which are Rust's enums and slices.

use gimli::Operation;
use gimli::constants as dw;

use super::tree::{Die, Lineage, Reading};
use super::types::{is_record, number_type};
use super::{Lifter, language};
use crate::dwarf::read::Slice;
use crate::model::object::check;
use crate::model::object::encoding::Encoding;
use crate::model::object::ids::TypeId;
use crate::model::object::member::{Access, Member, MemberKind, Variant};
use crate::model::object::register::Machine;
use crate::model::object::source::Language;
use crate::model::object::types::{Shape, Type};

impl<'a> Lifter<'a, '_> {
    pub(super) fn record(&mut self, id: TypeId, die: Die<'a>, name: String) -> Type {
        if let Some(of) = self.slice_element(die).filter(|_| !name.is_empty()) {
            let text = name.ends_with(" str") || name.ends_with("&str");
            return Shape::Slice { name, of, text }.into_type();
        }
        let (entries, members) = self.members(die);
        self.types.member_entries.insert(id.index(), entries);
        let size = die.number(dw::DW_AT_byte_size).filter(|_| !die.flag(dw::DW_AT_declaration));
        let (union, class) = (die.tag() == dw::DW_TAG_union_type, die.tag() == dw::DW_TAG_class_type);
        let shape = match (size, die.children().find(|child| child.tag() == dw::DW_TAG_variant_part)) {
            (None, _) => {
                Shape::Opaque { name: if name.is_empty() { "<unnamed>".into() } else { name }, members, union }
            }
            (Some(size), Some(part)) => {
                let tag = part.reference(dw::DW_AT_discr).and_then(|tag| self.member(tag)).map(Box::new);
                let variants = part.children().filter(|child| child.tag() == dw::DW_TAG_variant);
                let variants = variants.filter_map(|variant| self.variant(variant)).collect();
                Shape::TaggedUnion { name, size, tag, variants, members }
            }
            (Some(size), None) if union => Shape::Union { name, size, members },
            (Some(size), None) => Shape::Struct { name, size, members, class },
        };
        let trivial = die.number(dw::DW_AT_calling_convention).map(|code| dw::DwCc(code) == dw::DW_CC_pass_by_value);
        // In C++ this names the base that has the pointer to the table, which debuggers find for themselves.
        let table_of = die.reference(dw::DW_AT_containing_type).filter(|_| language(die.root()) == Language::Rust);
        Type {
            generics: self.generics(die),
            trivial,
            table_of: table_of.map(|of| self.type_id(of)),
            ..shape.into_type()
        }
    }

    /// rustc's slice is a struct of `data_ptr` and `length`.
    fn slice_element(&mut self, die: Die<'a>) -> Option<TypeId> {
        let (word, mut children) = (Machine::of(self.object.arch()).word, die.children());
        if die.number(dw::DW_AT_byte_size) != Some(2 * word) || language(die.root()) != Language::Rust {
            return None;
        }
        let mut field = |name: &str, offset: u8| {
            let is_it =
                |child: &Die<'a>| child.number(dw::DW_AT_data_member_location) == Some(offset) && child.name() == name;
            children.next().filter(is_it)?.reference(dw::DW_AT_type)
        };
        let (pointer, length) = (field("data_ptr", 0)?, field("length", word)?);
        let is_slice =
            pointer.tag() == dw::DW_TAG_pointer_type && number_type(length) == Some((Encoding::Unsigned, word));
        if is_slice && !pointer.has(dw::DW_AT_name) && children.next().is_none() { self.type_of(pointer) } else { None }
    }

    /// A record's members, and their entries.
    fn members(&mut self, record: Die<'a>) -> (Vec<u32>, Vec<Member>) {
        let is_member = |child: &Die<'a>| {
            matches!(
                child.tag(),
                dw::DW_TAG_member | dw::DW_TAG_inheritance | dw::DW_TAG_variable | dw::DW_TAG_subprogram
            )
        };
        let lift = |child: Die<'a>| {
            let member = self.member(child);
            self.omitted.debug("members of types", member.is_none().into());
            Some((child.index, member?))
        };
        // gcc defines a local class's methods inside it, after their declarations.
        let declares = |child: &Die<'a>| !child.has(dw::DW_AT_specification) && !child.has(dw::DW_AT_abstract_origin);
        record.children().filter(is_member).filter(declares).filter_map(lift).unzip()
    }

    /// rustc's variant is one member, whose type is a struct with the variant's name and fields.
    fn variant(&mut self, die: Die<'a>) -> Option<Variant> {
        let value = die.integer(dw::DW_AT_discr_value);
        let member = die.children().find(|child| child.tag() == dw::DW_TAG_member);
        let payload = member.and_then(|member| member.reference(dw::DW_AT_type)).filter(|&ty| is_record(ty));
        let is_whole = member.is_some_and(|member| member.number(dw::DW_AT_data_member_location).unwrap_or(0) == 0_u64);
        let has_value = value.is_some() || !die.has(dw::DW_AT_discr_value) && !die.has(dw::DW_AT_discr_list);
        let Some(payload) = payload.filter(|_| is_whole && has_value) else {
            self.omitted.debug("variants of tagged unions", 1);
            return None;
        };
        Some(Variant { name: payload.name(), value, fields: self.members(payload).1 })
    }

    fn member(&mut self, die: Die<'a>) -> Option<Member> {
        let is_virtual = die.number(dw::DW_AT_virtuality).is_some_and(|kind: u8| kind != dw::DW_VIRTUALITY_none.0);
        let mut member = match die.tag() {
            dw::DW_TAG_subprogram => self.method(die, is_virtual),
            dw::DW_TAG_inheritance if is_virtual => Member::virtual_base(self.type_of(die)?, virtual_base_offset(die)?),
            dw::DW_TAG_inheritance => Member::base(self.type_of(die)?, byte_offset(die)?),
            dw::DW_TAG_member if !die.flag(dw::DW_AT_declaration) => field(die, self.type_of(die)?)?,
            _ => Member {
                value: die.integer(dw::DW_AT_const_value),
                ..Member::static_member(die.name(), self.type_of(die)?)
            },
        };
        member.linkage_name = die.lineage().linkage_name();
        member.artificial = die.flag(dw::DW_AT_artificial);
        member.access = match die.number(dw::DW_AT_accessibility).map(dw::DwAccess) {
            Some(dw::DW_ACCESS_private) => Access::Private,
            Some(dw::DW_ACCESS_protected) => Access::Protected,
            None if die.parent().tag() == dw::DW_TAG_class_type && die.unit().version() > 2 => Access::Private,
            _ => Access::Public,
        };
        Some(member)
    }

    fn method(&mut self, die: Die<'a>, is_virtual: bool) -> Member {
        let signature = self.signature(die);
        let first = die.children().find(|child| child.tag() == dw::DW_TAG_formal_parameter);
        let kind = match first.is_some_and(|parameter| parameter.flag(dw::DW_AT_artificial)) {
            true if is_virtual => MemberKind::VirtualMethod,
            true => MemberKind::Method,
            false => MemberKind::Static,
        };
        let slot = match operations(die, dw::DW_AT_vtable_elem_location)[..] {
            [Operation::UnsignedConstant { value }] if kind == MemberKind::VirtualMethod => value.try_into().ok(),
            _ => None,
        };
        Member { kind, slot, ..Member::new(die.name(), self.made(signature.into_type()), 0) }
    }

    /// What a function or a global is within, and if that is a record, which member of it.
    pub(super) fn membership(&mut self, lineage: &Lineage<'a>) -> Reading<(Option<TypeId>, Option<u32>)> {
        let source = lineage.source();
        let holder = self.holder(source);
        self.finish_types()?;
        let Some(record) = holder.filter(|_| is_record(source.parent())) else { return Ok((holder, None)) };
        let member = match self.types.members.get(&source.index) {
            Some(&member) => Some(member),
            None => self.late_member(record, source)?,
        };
        let is_function = source.tag() == dw::DW_TAG_subprogram;
        let is_sound = member.is_some() && check::holder(self.object, holder, member, is_function).is_ok();
        Ok(if is_sound { (holder, member) } else { (None, None) })
    }

    /// Where a class is in a type unit, a compilation unit declares again the members that it defines, and those that
    /// the type unit lacks.
    fn late_member(&mut self, record: TypeId, die: Die<'a>) -> Reading<Option<u32>> {
        let Some(member) = self.member(die) else { return Ok(None) };
        self.finish_types()?;
        let mut index = self.types.named_members.get(&(record.index(), identity(&member))).copied();
        // clang declares a virtual table as a static, which a debugger would print with every value.
        if index.is_none()
            && !(member.artificial && member.kind == MemberKind::Static)
            && check::member(self.object, &member, None).is_ok()
            && let Some(members) = self.object.types[record.index()].members_mut()
        {
            index = Some(members.len() as u32);
            members.push(member);
        }
        self.types.members.extend(index.map(|index| (die.index, index)));
        Ok(index)
    }
}

/// What tells a method or a static from the others of its record.
pub fn identity(member: &Member) -> String {
    member.linkage_name.clone().unwrap_or_else(|| member.name.clone())
}

fn field(die: Die<'_>, ty: TypeId) -> Option<Member> {
    let (start, bits) = (byte_offset(die)?.checked_mul(8)?, die.number(dw::DW_AT_bit_size));
    let first_bit = match die.integer(dw::DW_AT_bit_offset) {
        // Before DWARF 4, a bit-field's offset counts down from the top of its storage unit, and may be negative.
        Some(from_top) => {
            let top = start.checked_add(die.number::<u64>(dw::DW_AT_byte_size)?.checked_mul(8)?)?;
            top.checked_add_signed(from_top.checked_neg()?)?.checked_sub(u64::from(bits?))?
        }
        None => die.number(dw::DW_AT_data_bit_offset).unwrap_or(start),
    };
    let align = die.number::<u32>(dw::DW_AT_alignment).filter(|align| align.is_power_of_two());
    Some(Member { bit_offset: (first_bit % 8) as u32, bits, align, ..Member::new(die.name(), ty, first_bit / 8) })
}

fn byte_offset(die: Die<'_>) -> Option<u64> {
    match operations(die, dw::DW_AT_data_member_location)[..] {
        [Operation::PlusConstant { value }] => Some(value),
        _ if die.has(dw::DW_AT_data_member_location) => die.number(dw::DW_AT_data_member_location),
        _ => Some(0),
    }
}

/// How far below the virtual table a base's offset lies, by the Itanium ABI's expression.
fn virtual_base_offset(die: Die<'_>) -> Option<u64> {
    use Operation::{Deref, Minus, Pick, Plus, UnsignedConstant};
    match operations(die, dw::DW_AT_data_member_location)[..] {
        [Pick { index: 0 }, Deref { .. }, UnsignedConstant { value }, Minus, Deref { .. }, Plus] => Some(value),
        _ => None,
    }
}

/// The first few operations of an attribute.
fn operations<'a>(die: Die<'a>, name: dw::DwAt) -> Vec<Operation<Slice<'a>>> {
    let all = die.expression(name).into_iter().flat_map(|expression| expression.operations(die.unit().encoding()));
    all.map_while(Result::ok).take(8).collect()
}
