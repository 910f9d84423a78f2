//! Types name only what exists, and none is made of itself.

use super::{Checked, name, require, text};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::TypeId;
use crate::model::object::types::{Member, Shape, Type};

pub fn known(object: &Object, ty: TypeId) -> Checked {
    ty.0.within(object.tag, |index| object.types.get(index), "type").map(drop)
}

pub fn completion(object: &Object, opaque: TypeId) -> Checked {
    let earlier = opaque.0.within(object.tag, |index| object.types.get(index), "type")?;
    require!(matches!(earlier.0, Shape::Opaque { .. }), "it is complete already; only an opaque type can be completed");
    Ok(())
}

pub fn ty(object: &Object, ty: &Type) -> Checked {
    text(ty.name())?;
    ty.parts().into_iter().try_for_each(|part| known(object, part))?;
    match &ty.0 {
        Shape::Base { size, .. } => {
            require!(*size > 0, "its size is 0");
            name(ty.name())
        }
        Shape::Typedef { .. } | Shape::Opaque { .. } => name(ty.name()),
        Shape::Enum { values, .. } => values.iter().try_for_each(|value| name(&value.name)),
        Shape::Struct { size, members, .. } | Shape::Union { size, members, .. } => {
            require!(size.checked_mul(8).is_some(), "its size, {size}, is too large to count in bits");
            members.iter().try_for_each(|each| member(each, *size))
        }
        _ => Ok(()),
    }
}

fn member(Member { name, offset, bit_offset, bits, .. }: &Member, size: u64) -> Checked {
    text(name)?;
    require!(bits.is_some_and(|bits| bits > 0) || (*bits, *bit_offset) == (None, 0), "bit-field {name} has no bits");
    let end = u128::from(*offset) * 8 + u128::from(*bit_offset) + u128::from(bits.unwrap_or(0));
    require!(end <= u128::from(size) * 8, "member {name} lies past the end, at {size} bytes");
    Ok(())
}

/// A debugger would never finish printing a type that holds itself, or one that is spelled with itself.
pub fn cycles(object: &Object) -> Result<()> {
    let types = &object.types;
    let holds = |shape: &Shape| !matches!(shape, Shape::Pointer { .. } | Shape::Function { .. });
    if let Some(index) = find_cycle(types, holds) {
        return Err(types[index].error(index, "it holds itself; put a pointer between"));
    }
    let spells = |shape: &Shape| !matches!(shape, Shape::Struct { .. } | Shape::Union { .. });
    if let Some(index) = find_cycle(types, spells) {
        return Err(types[index].error(index, "it refers to itself with no struct or union between"));
    }
    for (index, ty) in types.iter().enumerate() {
        if matches!(ty.0, Shape::Enum { of, .. } if object.base_of(of).is_none()) {
            return Err(ty.error(index, "an enum's values need a base type, or a typedef of one"));
        }
    }
    Ok(())
}

/// A type that leads back to itself through types whose parts are followed.
fn find_cycle(types: &[Type], follow: impl Fn(&Shape) -> bool) -> Option<usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        Open,
        Done,
    }
    let mut marks = vec![Mark::New; types.len()];
    // Each type with whether its parts are done, the first time in the order of `types`.
    let mut stack: Vec<_> = (0..types.len()).rev().map(|index| (index, false)).collect();
    while let Some((index, leaving)) = stack.pop() {
        match marks[index] {
            Mark::Open if !leaving => return Some(index),
            Mark::New if follow(&types[index].0) => {
                marks[index] = Mark::Open;
                stack.push((index, true));
                stack.extend(types[index].parts().into_iter().map(|part| (part.index(), false)));
            }
            _ => marks[index] = Mark::Done,
        }
    }
    None
}
