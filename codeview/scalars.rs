//! The numbers and pointers within a type. CodeView gives a piece of a variable no size: it stands for the member at
//! its offset.

use foldhash::{HashMap, HashSet};

use super::simple;
use crate::model::object::Object;
use crate::model::object::ids::TypeId;
use crate::model::object::layout::Layout;
use crate::model::object::member::{Member, MemberKind};
use crate::model::object::types::Shape;

/// Remembers its answers.
#[derive(Default)]
pub struct Scalars(HashMap<(TypeId, u64), u64>);

impl Scalars {
    /// The size of the widest number or pointer that starts at an offset of a type, or 0 if none does.
    pub fn at(&mut self, object: &Object, ty: TypeId, offset: u64) -> u64 {
        *self.0.entry((ty, offset)).or_insert_with(|| widest(object, ty, offset))
    }
}

fn widest(object: &Object, ty: TypeId, offset: u64) -> u64 {
    let (mut waiting, mut seen, mut widest) = (vec![(ty, offset)], HashSet::default(), 0);
    let size_of = |ty| object.layouts.get(ty).size().unwrap_or(0);
    while let Some((id, offset)) = waiting.pop() {
        let ty = &object.types[id.index()];
        match ty.shape {
            _ if offset >= size_of(id) || !seen.insert((id, offset)) => {}
            Shape::Const { of }
            | Shape::Volatile { of }
            | Shape::Restrict { of }
            | Shape::Atomic { of }
            | Shape::Typedef { of, .. } => waiting.extend(of.map(|of| (of, offset))),
            Shape::Array { of, .. } | Shape::Vector { of, .. } => {
                waiting.extend(offset.checked_rem(size_of(of)).map(|rest| (of, rest)));
            }
            Shape::Slice { .. } => widest = widest.max(if offset.is_multiple_of(8) { 8 } else { 0 }),
            _ if ty.members().is_some() => {
                for member in ty.all_members().filter(|it| matches!(it.kind, MemberKind::Field | MemberKind::Base)) {
                    let start = storage_unit(member, object.layouts.get(member.ty)).map_or(member.offset, |it| it.0);
                    waiting.extend(offset.checked_sub(start).map(|rest| (member.ty, rest)));
                }
            }
            _ => widest = widest.max(if offset == 0 { size_of(id) } else { 0 }),
        }
    }
    widest
}

/// Whether a type is an integer, a character, a truth value or an enum, of a size that CodeView has.
pub fn is_integer(layout: Layout) -> bool {
    matches!(layout, Layout::Base(encoding, size) | Layout::Enum(encoding, size)
        if encoding.is_integer() && simple::number("", encoding, size).is_some())
}

/// The offset of the integer that holds a bit-field, and how many bits lie below the field in that.
pub fn storage_unit(member: &Member, layout: Layout) -> Option<(u64, u8)> {
    let (bits, unit) = (u64::from(member.bits?), 8 * layout.size().filter(|_| is_integer(layout))?);
    let first = 8 * member.offset + u64::from(member.bit_offset);
    let below = if first % unit + bits <= unit { first % unit } else { first % 8 };
    Some(((first - below) / 8, below as u8))
}
