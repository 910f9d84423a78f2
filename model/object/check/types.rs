//! Types name only what exists, their parts fit in them, and none is made of itself.

use foldhash::HashSet;

use super::{Checked, name, require, text};
use crate::model::error::{Problem, Result, problem};
use crate::model::object::Object;
use crate::model::object::ids::TypeId;
use crate::model::object::layout::Layout;
use crate::model::object::types::{Encoding, Enumerator, Member, Shape, Type};

const NEEDS_BASE: &str = "an enum's values need an integer base type, or a typedef of one";

fn holds_itself() -> Problem {
    problem!("it holds itself", "put a pointer between")
}

fn known(object: &Object, ty: TypeId) -> Result<&Type, Problem> {
    ty.0.within(object.tag, |index| object.types.get(index), "type")
}

pub fn completion(object: &Object, opaque: TypeId) -> Checked {
    let is_opaque = matches!(known(object, opaque)?.0, Shape::Opaque { .. });
    require!(is_opaque, "it is complete already", "only an opaque type can be completed");
    Ok(())
}

/// Checks a type that is to be stored at `index`. A type that holds an opaque one is checked again by `whole`.
pub fn ty(object: &Object, ty: &Type, index: usize) -> Checked {
    text(ty.name())?;
    ty.parts().into_iter().try_for_each(|part| known(object, part).map(drop))?;
    let layout = object.layouts.of(ty, index);
    if layout == Layout::Open(index) && !matches!(ty.0, Shape::Opaque { .. }) {
        return Err(holds_itself());
    }
    require!(layout.size().is_none_or(|size| size.checked_mul(8).is_some()), "it is too large to count in bits");
    match &ty.0 {
        &Shape::Base { encoding, size, .. } => {
            require!(size > 0, "its size is 0");
            require!(encoding != Encoding::Complex || size % 2 == 0, "its {size} bytes are not two equal halves");
            name(ty.name())
        }
        Shape::Typedef { .. } | Shape::Opaque { .. } => name(ty.name()),
        Shape::Array { of, .. } => value(object, *of).map(drop).map_err(|problem| problem.after("its element: ")),
        Shape::Enum { of, values, .. } => enumerators(object.layouts.get(*of), values),
        Shape::Function { returns, parameters, .. } => {
            result(object, *returns)?;
            let is_void = |&parameter: &TypeId| object.layouts.get(parameter) == Layout::Void;
            require!(!parameters.iter().any(is_void), "a parameter is void", "leave it out");
            Ok(())
        }
        Shape::Struct { size, members, .. } | Shape::Union { size, members, .. } => {
            members.iter().try_for_each(|each| {
                if object.layouts.get(each.ty) == Layout::Open(index) {
                    return Err(holds_itself());
                }
                member(object, each, *size)
                    .map_err(|problem| problem.after(format_args!("member {}: ", each.name.escape_debug())))
            })
        }
        Shape::Pointer { .. } | Shape::Const { .. } | Shape::Volatile { .. } => Ok(()),
    }
}

/// The layout of a type, unless no variable or member could have it.
pub fn value(object: &Object, ty: TypeId) -> Result<Layout, Problem> {
    known(object, ty)?;
    let layout = object.layouts.get(ty);
    require!(layout != Layout::Void, "its type is void");
    require!(layout != Layout::Function, "its type is a function's", "use a pointer to that");
    Ok(layout)
}

pub fn result(object: &Object, ty: Option<TypeId>) -> Checked {
    let Some(ty) = ty else { return Ok(()) };
    known(object, ty)?;
    require!(object.layouts.get(ty) != Layout::Function, "it returns a function", "use a pointer");
    Ok(())
}

/// Checks that `number` fits a type. An unsigned type reads a negative number as its two's complement.
pub fn fits(number: i64, layout: Layout) -> Checked {
    let Some(size) = layout.size().filter(|&size| size < 8) else { return Ok(()) };
    let count = 1_i64 << (8 * size);
    let end = if layout.is_signed() { count / 2 } else { count };
    require!((-(count / 2)..end).contains(&number), "{number} does not fit its type, of {size} bytes");
    Ok(())
}

fn enumerators(base: Layout, values: &[Enumerator]) -> Checked {
    let is_integer = matches!(base, Layout::Base(kind, _) if !matches!(kind, Encoding::Float | Encoding::Complex));
    require!(is_integer || matches!(base, Layout::Open(_)), "{NEEDS_BASE}");
    let mut names = HashSet::default();
    for Enumerator { name: own, value } in values {
        name(own)?;
        require!(names.insert(own), "it has two values named {}", own.escape_debug());
        fits(*value, base).map_err(|problem| problem.after(format_args!("value {}: ", own.escape_debug())))?;
    }
    Ok(())
}

fn member(object: &Object, &Member { ref name, ty, offset, bit_offset, bits }: &Member, size: u64) -> Checked {
    text(name)?;
    let room = value(object, ty)?.size().map(|size| u128::from(size) * 8);
    require!(bits.is_some_and(|bits| bits > 0) || (bits, bit_offset) == (None, 0), "it is a bit-field with no bits");
    let bits = bits.map(u128::from);
    if let (Some(bits), Some(room)) = (bits, room) {
        require!(bits <= room, "it has {bits} bits, and its type only {room}");
    }
    let end = u128::from(offset) * 8 + u128::from(bit_offset) + bits.or(room).unwrap_or(0);
    require!(end <= u128::from(size) * 8, "it lies past the end, at {size} bytes");
    Ok(())
}

/// Checks what could not be known while some type was still opaque.
pub fn whole(object: &Object) -> Result<()> {
    cycles(object)?;
    for (index, each) in object.types.iter().enumerate() {
        ty(object, each, index).and_then(|()| is_closed(object, each)).map_err(|problem| each.error(index, problem))?;
    }
    Ok(())
}

fn is_closed(object: &Object, ty: &Type) -> Checked {
    let is_open = |ty| matches!(object.layouts.get(ty), Layout::Open(_));
    match &ty.0 {
        Shape::Enum { of, .. } => require!(!is_open(*of), "{NEEDS_BASE}"),
        Shape::Struct { members, .. } | Shape::Union { members, .. } => {
            for Member { name, ty, .. } in members.iter().filter(|member| member.bits.is_some()) {
                require!(!is_open(*ty), "member {}: it is a bit-field of an opaque type", name.escape_debug());
            }
        }
        _ => {}
    }
    Ok(())
}

/// Refuses a type that contains itself, or that refers to itself other than through a struct or a union. A debugger
/// would never finish printing either.
fn cycles(object: &Object) -> Result<()> {
    let types = &object.types;
    let holds = |shape: &Shape| !matches!(shape, Shape::Pointer { .. } | Shape::Function { .. });
    if let Some(index) = find_cycle(types, holds) {
        return Err(types[index].error(index, holds_itself()));
    }
    let spells = |shape: &Shape| !matches!(shape, Shape::Struct { .. } | Shape::Union { .. });
    if let Some(index) = find_cycle(types, spells) {
        return Err(types[index].error(index, "it refers to itself with no struct or union between"));
    }
    Ok(())
}

/// The index of a type on a cycle, searching only through the parts of types that `follow` accepts.
fn find_cycle(types: &[Type], follow: impl Fn(&Shape) -> bool) -> Option<usize> {
    #[derive(Clone, Copy, PartialEq)]
    enum Mark {
        New,
        Open,
        Done,
    }
    let mut marks = vec![Mark::New; types.len()];
    // A depth-first search from each type in order. An entry's flag is set if the search is leaving that type.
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
