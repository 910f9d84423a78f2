//! The entries of types.

use gimli::constants::{self as dw, DwTag};

use super::entries::{Entries, Value};
use crate::model::object::Object;
use crate::model::object::ids::TypeId;
use crate::model::object::register::Machine;
use crate::model::object::types::{Encoding, Enumerator, Member, Shape};

pub fn write(object: &Object, index: usize, out: &mut Entries) {
    let ty = &object.types[index];
    let name = (dw::DW_AT_name, Value::name(ty.name()));
    let sized = |size| (dw::DW_AT_byte_size, Value::Number(size));
    match ty.0 {
        Shape::Base { encoding: kind, size, .. } => {
            let encoding = (dw::DW_AT_encoding, Value::Number(encoding(kind).0.into()));
            out.leaf(dw::DW_TAG_base_type, &[name, encoding, sized(size.into())]);
        }
        Shape::Pointer { to } => {
            out.leaf(dw::DW_TAG_pointer_type, &[out.type_of(to), sized(Machine::of(object.arch()).word.into())]);
        }
        Shape::Const { of } => out.leaf(dw::DW_TAG_const_type, &[out.type_of(of)]),
        Shape::Volatile { of } => out.leaf(dw::DW_TAG_volatile_type, &[out.type_of(of)]),
        Shape::Typedef { of, .. } => out.leaf(dw::DW_TAG_typedef, &[name, out.type_of(of)]),
        Shape::Array { of, count } => {
            out.entry(dw::DW_TAG_array_type, true, &[out.type_of(Some(of))]);
            out.leaf(dw::DW_TAG_subrange_type, &[(dw::DW_AT_count, count.map_or(Value::Absent, Value::Number))]);
            out.end(true);
        }
        Shape::Enum { of, ref values, .. } => enumeration(object, ty.name(), of, values, out),
        Shape::Function { returns, ref parameters, variadic } => function(returns, parameters, variadic, out),
        Shape::Opaque { .. } => out.leaf(dw::DW_TAG_structure_type, &[name, (dw::DW_AT_declaration, Value::Present)]),
        Shape::Struct { size, ref members, .. } => aggregate(dw::DW_TAG_structure_type, ty.name(), size, members, out),
        Shape::Union { size, ref members, .. } => aggregate(dw::DW_TAG_union_type, ty.name(), size, members, out),
    }
}

fn encoding(encoding: Encoding) -> dw::DwAte {
    match encoding {
        Encoding::Signed => dw::DW_ATE_signed,
        Encoding::Unsigned => dw::DW_ATE_unsigned,
        Encoding::Float => dw::DW_ATE_float,
        Encoding::Complex => dw::DW_ATE_complex_float,
        Encoding::Boolean => dw::DW_ATE_boolean,
        Encoding::SignedChar => dw::DW_ATE_signed_char,
        Encoding::UnsignedChar => dw::DW_ATE_unsigned_char,
        Encoding::Unicode => dw::DW_ATE_UTF,
    }
}

fn enumeration(object: &Object, name: &str, of: TypeId, values: &[Enumerator], out: &mut Entries) {
    let base = object.layouts.get(of);
    let size = base.size().unwrap_or(4);
    let attributes =
        [(dw::DW_AT_name, Value::name(name)), out.type_of(Some(of)), (dw::DW_AT_byte_size, Value::Number(size))];
    out.entry(dw::DW_TAG_enumeration_type, !values.is_empty(), &attributes);
    for &Enumerator { ref name, value } in values {
        let value = match size {
            1..=8 if !base.is_signed() => Value::Number(value as u64 & u64::MAX >> (64 - 8 * size)),
            _ => Value::Signed(value),
        };
        out.leaf(dw::DW_TAG_enumerator, &[(dw::DW_AT_name, Value::Text(name)), (dw::DW_AT_const_value, value)]);
    }
    out.end(!values.is_empty());
}

fn function(returns: Option<TypeId>, parameters: &[TypeId], variadic: bool, out: &mut Entries) {
    let has_children = variadic || !parameters.is_empty();
    let attributes = [(dw::DW_AT_prototyped, Value::Present), out.type_of(returns)];
    out.entry(dw::DW_TAG_subroutine_type, has_children, &attributes);
    for &parameter in parameters {
        out.leaf(dw::DW_TAG_formal_parameter, &[out.type_of(Some(parameter))]);
    }
    if variadic {
        out.leaf(dw::DW_TAG_unspecified_parameters, &[]);
    }
    out.end(has_children);
}

fn aggregate(tag: DwTag, name: &str, size: u64, members: &[Member], out: &mut Entries) {
    let attributes = [(dw::DW_AT_name, Value::name(name)), (dw::DW_AT_byte_size, Value::Number(size))];
    out.entry(tag, !members.is_empty(), &attributes);
    for member in members {
        let place = match member.bits {
            Some(_) => (dw::DW_AT_data_bit_offset, Value::Number(member.offset * 8 + u64::from(member.bit_offset))),
            None => (dw::DW_AT_data_member_location, Value::Number(member.offset)),
        };
        let attributes = [
            (dw::DW_AT_name, Value::name(&member.name)),
            out.type_of(Some(member.ty)),
            (dw::DW_AT_bit_size, Value::counted(member.bits.unwrap_or(0))),
            place,
        ];
        out.leaf(dw::DW_TAG_member, &attributes);
    }
    out.end(!members.is_empty());
}
