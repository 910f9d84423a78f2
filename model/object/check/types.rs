//! Types name only what exists, their parts fit in them, and none is made of itself.

use foldhash::HashSet;

use super::storage::Site;
use super::{Checked, name, require, text};
use crate::model::error::{Problem, Result, problem};
use crate::model::limits::MAX_TYPE_NESTING;
use crate::model::object::Object;
use crate::model::object::encoding::Encoding;
use crate::model::object::ids::TypeId;
use crate::model::object::layout::Layout;
use crate::model::object::member::{Member, MemberKind, Variant};
use crate::model::object::types::{Enumerator, Generic, Length, Shape, Type};

const NEEDS_BASE: &str = "an enum's values need an integer base type, or a typedef of one";

fn holds_itself() -> Problem {
    problem!("it holds itself", "put a pointer between")
}

fn known(object: &Object, ty: TypeId) -> Result<&Type, Problem> {
    ty.0.within(object.tag, |index| object.types.get(index), "type")
}

pub fn completion(object: &Object, opaque: TypeId) -> Checked {
    let is_opaque = matches!(known(object, opaque)?.shape, Shape::Opaque { .. });
    require!(is_opaque, "it is complete already", "only an opaque type can be completed");
    Ok(())
}

/// Checks a type that is to be stored at `index`. A type that holds an opaque one is checked again by `whole`.
pub fn ty(object: &Object, ty: &Type, index: usize) -> Checked {
    text(ty.name())?;
    ty.mentions().try_for_each(|part| known(object, part).map(drop))?;
    let layout = object.layouts.of(ty, index);
    let is_itself = |part: TypeId| object.layouts.get(part) == Layout::Open(index);
    let is_open = layout == Layout::Open(index) && !matches!(ty.shape, Shape::Opaque { .. });
    if is_open || ty.all_members().any(|member| member.is_held() && is_itself(member.ty)) {
        return Err(holds_itself());
    }
    require!(layout.size().is_none_or(|size| size.checked_mul(8).is_some()), "it is too large to count in bits");
    let is_name = |part: TypeId| object.layouts.get(part) == Layout::Name;
    let is_using = matches!(ty.shape, Shape::Using { .. });
    require!(is_using || !ty.parts().into_iter().any(is_name), "it is made of a namespace, which is no type");
    details(object, ty)?;
    for each in ty.all_members() {
        member(object, each, layout.size())
            .map_err(|problem| problem.after(format_args!("member {}: ", each.name.escape_debug())))?;
    }
    shape(object, ty)
}

fn details(object: &Object, ty: &Type) -> Checked {
    if let Some(holder) = ty.within.map(|holder| known(object, holder)).transpose()? {
        let may_hold = holder.is_namespace() || holder.members().is_some() && !ty.is_namespace();
        require!(may_hold, "what it is within cannot hold it", "give a namespace, or for a type a struct or a union");
    }
    ty.declared.iter().try_for_each(|position| name(&position.file))?;
    alignment(ty.align)?;
    let is_plain = ty.generics.is_empty() && ty.trivial.is_none() && ty.table_of.is_none();
    require!(is_plain || ty.members().is_some(), "only a struct or a union is generic, trivial or a virtual table");
    generics(object, &ty.generics)
}

fn shape(object: &Object, ty: &Type) -> Checked {
    let element = |of| value(object, of).map_err(|problem| problem.after("its element: "));
    match &ty.shape {
        &Shape::Base { encoding, size, .. } => {
            // Rust's `()` is an unsigned type of no bytes.
            require!(size > 0 || encoding == Encoding::Unsigned, "its size is 0");
            require!(encoding != Encoding::Complex || size % 2 == 0, "its {size} bytes are not two equal halves");
            name(ty.name())
        }
        Shape::Typedef { .. } | Shape::Opaque { .. } | Shape::Unspecified { .. } => name(ty.name()),
        Shape::Slice { of, .. } => element(*of).and_then(|_| name(ty.name())),
        Shape::Array { of, count, length, .. } => {
            require!(count.is_none() || length.is_none(), "it has both a count and a length", "keep one");
            if let Some(Length::Computed(operations)) = length {
                Site::of_type(object).operations(operations).map_err(|problem| problem.after("its length: "))?;
            }
            element(*of).map(drop)
        }
        Shape::Vector { of, count } => {
            require!(*count > 0, "it has no element");
            element(*of).map(drop)
        }
        Shape::MemberPointer { class, size, .. } => {
            require!(*size > 0, "its size is 0");
            value(object, *class).map(drop).map_err(|problem| problem.after("its class: "))
        }
        Shape::Enum { of, values, .. } => enumerators(object.layouts.get(*of), values),
        Shape::Function { returns, parameters, .. } => {
            result(object, *returns)?;
            let is_void = |&parameter: &TypeId| object.layouts.get(parameter) == Layout::Void;
            require!(!parameters.iter().any(is_void), "a parameter is void", "leave it out");
            Ok(())
        }
        Shape::TaggedUnion { tag, variants, .. } => {
            name(ty.name()).and_then(|()| tagged(object, tag.as_deref(), variants))
        }
        _ => Ok(()),
    }
}

fn alignment(align: Option<u32>) -> Checked {
    require!(align.is_none_or(u32::is_power_of_two), "its alignment is not a power of two");
    Ok(())
}

pub fn generics(object: &Object, generics: &[Generic]) -> Checked {
    generics.iter().try_for_each(|each| {
        generic(object, each).map_err(|problem| problem.after(format_args!("generic {}: ", each.name.escape_debug())))
    })
}

fn generic(object: &Object, generic: &Generic) -> Checked {
    text(&generic.name)?;
    match (generic.ty, generic.value) {
        (Some(ty), Some(number)) => fits(number, value(object, ty)?),
        (Some(ty), None) => {
            require!(!known(object, ty)?.is_namespace(), "its type is a namespace");
            Ok(())
        }
        (None, Some(_)) => Err("its value has no type".into()),
        (None, None) => Ok(()),
    }
}

/// Checks what a definition or an inlined function is within.
pub fn holder(object: &Object, within: Option<TypeId>, member: Option<u32>, is_function: bool) -> Checked {
    let holder = within.map(|ty| known(object, ty)).transpose()?;
    let Some(index) = member else {
        require!(holder.is_none_or(Type::is_namespace), "it is within a type", "say which member of that it is");
        return Ok(());
    };
    let member = holder.and_then(Type::members).and_then(|members| members.get(index as usize));
    let member = member.ok_or_else(|| format!("what it is within has no member {index}"))?;
    let declares_it = !member.is_held() && (object.layouts.get(member.ty) == Layout::Function) == is_function;
    require!(declares_it, "member {index} of its type is no method or static of its kind");
    Ok(())
}

fn tagged(object: &Object, tag: Option<&Member>, variants: &[Variant]) -> Checked {
    let layout = tag.map(|tag| object.layouts.get(tag.ty));
    let is_number = |layout| is_integer(layout) || matches!(layout, Layout::Enum(..) | Layout::Open(_));
    require!(layout.is_none_or(is_number), "its tag is neither an integer nor an enum");
    let mut fields = tag.into_iter().chain(variants.iter().flat_map(|variant| &variant.fields));
    require!(fields.all(|field| field.kind == MemberKind::Field), "a tag and a variant hold only fields");
    let mut values = HashSet::default();
    for Variant { name: own, value, .. } in variants {
        name(own)?;
        let own = own.escape_debug();
        if let Some(value) = *value {
            let layout = layout.ok_or_else(|| format!("variant {own} has a value, and the union has no tag"))?;
            fits(value, layout).map_err(|problem| problem.after(format_args!("variant {own}: ")))?;
        }
        let bits = value.zip(layout).map(|(value, layout)| layout.unsigned(value));
        require!(values.insert(bits), "variant {own} has the value of an earlier one, or like it has none");
    }
    Ok(())
}

/// The layout of a type, unless no variable or member could have it.
pub fn value(object: &Object, ty: TypeId) -> Result<Layout, Problem> {
    known(object, ty)?;
    let layout = object.layouts.get(ty);
    require!(layout != Layout::Void, "its type is void");
    require!(layout != Layout::Function, "its type is a function's", "use a pointer to that");
    require!(layout != Layout::Name, "its type is a namespace");
    Ok(layout)
}

pub fn result(object: &Object, ty: Option<TypeId>) -> Checked {
    let Some(ty) = ty else { return Ok(()) };
    known(object, ty)?;
    require!(object.layouts.get(ty) != Layout::Function, "it returns a function", "use a pointer");
    require!(object.layouts.get(ty) != Layout::Name, "it returns a namespace");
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

fn is_integer(layout: Layout) -> bool {
    matches!(layout, Layout::Base(kind, _) if kind.is_integer())
}

fn enumerators(base: Layout, values: &[Enumerator]) -> Checked {
    require!(is_integer(base) || matches!(base, Layout::Open(_)), "{NEEDS_BASE}");
    let mut names = HashSet::default();
    for Enumerator { name: own, value } in values {
        name(own)?;
        require!(names.insert(own), "it has two values named {}", own.escape_debug());
        fits(*value, base).map_err(|problem| problem.after(format_args!("value {}: ", own.escape_debug())))?;
    }
    Ok(())
}

/// Checks a member of a type that has this size, or is opaque.
pub fn member(object: &Object, member: &Member, size: Option<u64>) -> Checked {
    use MemberKind::{Base, Field, Method, Static, VirtualBase, VirtualMethod};
    let Member { kind, ty, .. } = *member;
    if member.is_held() { text(&member.name) } else { name(&member.name) }?;
    member.linkage_name.as_deref().map_or(Ok(()), name)?;
    alignment(member.align)?;
    require!(kind == Field || (member.bits, member.bit_offset) == (None, 0), "only a field can be a bit-field");
    require!(kind == VirtualMethod || member.slot.is_none(), "only a virtual method has a slot");
    require!(kind == Static || member.value.is_none(), "only a static has a value");
    match (kind, &known(object, ty)?.shape, size) {
        (Method | VirtualMethod, Shape::Function { parameters, .. }, _) if !parameters.is_empty() => Ok(()),
        (Method | VirtualMethod, ..) => {
            Err(problem!("its type is not a method's", "give a function type whose first parameter is the object"))
        }
        (Static, Shape::Function { .. }, _) if member.value.is_none() => Ok(()),
        (Static, ..) => value(object, ty).and_then(|layout| fits(member.value.unwrap_or(0), layout)),
        (_, _, None) => Err("an opaque type has only methods and statics".into()),
        (Field, _, Some(size)) => field(object, member, size),
        // A base's size may count virtual bases and padding that lie elsewhere, so only its start is checked.
        (Base | VirtualBase, _, Some(size)) => {
            require!(kind == VirtualBase || member.offset <= size, "it lies past the end, at {size} bytes");
            value(object, ty).map(drop)
        }
    }
}

fn field(object: &Object, &Member { ty, offset, bit_offset, bits, .. }: &Member, size: u64) -> Checked {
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
    match &ty.shape {
        Shape::Enum { of, .. } => require!(!is_open(*of), "{NEEDS_BASE}"),
        Shape::TaggedUnion { tag: Some(tag), .. } => require!(!is_open(tag.ty), "its tag's type is opaque"),
        _ => {}
    }
    for Member { name, ty, .. } in ty.all_members().filter(|member| member.bits.is_some()) {
        require!(!is_open(*ty), "member {}: it is a bit-field of an opaque type", name.escape_debug());
    }
    let mut holders = std::iter::successors(ty.within, |holder| object.types.get(holder.index())?.within);
    require!(
        holders.nth(MAX_TYPE_NESTING).is_none(),
        "it is within itself, or within more than {MAX_TYPE_NESTING} others"
    );
    Ok(())
}

/// Refuses a type that contains itself, or that refers to itself other than through a struct or a union. A debugger
/// would never finish printing either.
fn cycles(object: &Object) -> Result<()> {
    let types = &object.types;
    let holds = |ty: &Type| {
        use Shape::{Function, MemberPointer, Pointer, Reference, Slice};
        !matches!(ty.shape, Pointer { .. } | Reference { .. } | MemberPointer { .. } | Slice { .. } | Function { .. })
    };
    if let Some(index) = find_cycle(types, holds) {
        return Err(types[index].error(index, holds_itself()));
    }
    let spells = |ty: &Type| ty.members().is_none();
    if let Some(index) = find_cycle(types, spells) {
        return Err(types[index].error(index, "it refers to itself with no struct or union between"));
    }
    Ok(())
}

/// The index of a type on a cycle, searching only through the parts of types that `follow` accepts.
fn find_cycle(types: &[Type], follow: impl Fn(&Type) -> bool) -> Option<usize> {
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
            Mark::New if follow(&types[index]) => {
                marks[index] = Mark::Open;
                stack.push((index, true));
                stack.extend(types[index].parts().into_iter().map(|part| (part.index(), false)));
            }
            _ => marks[index] = Mark::Done,
        }
    }
    None
}
