//! Turns a difference of two symbols into what every format can state, where that is possible.
//!
//! No link moves the parts of a neutral section apart. So the difference of two symbols in one section is a constant,
//! and one that counts from the field's own section is a distance from the field. The rest need a pair of relocations.

use std::borrow::Cow;

use crate::model::error::Result;
use crate::model::field::Field;
use crate::model::field::riscv::{Term, leb_term};
use crate::model::object::Object;
use crate::model::object::reloc::{Reloc, Relocation};
use crate::model::object::section::{Difference, Width};
use crate::model::object::symbol::Binding;

pub fn simplify(object: &mut Cow<'_, Object>) -> Result<()> {
    for index in 0..object.sections.len() {
        if object.sections[index].traits().differences.is_empty() {
            continue;
        }
        let object = object.to_mut();
        for difference in std::mem::take(&mut object.sections[index].traits_mut().differences) {
            if let Some(value) = constant(object, &difference) {
                let written = write(&mut object.sections[index].bytes, &difference, value);
                let problem = || format!("the difference is {value}, which does not fit its field");
                written.ok_or_else(|| object.error_at(index, difference.offset, problem()))?;
            } else if let Some(relocation) = distance(object, index, &difference) {
                object.sections[index].relocations.push(relocation);
            } else {
                object.sections[index].traits_mut().differences.push(difference);
            }
        }
        object.sections[index].relocations.sort_by_key(|relocation| relocation.offset);
    }
    Ok(())
}

fn constant(object: &Object, &Difference { to, from, addend, .. }: &Difference) -> Option<i64> {
    let (target, origin) = (object.symbol(to), object.symbol(from).place?);
    let place = target.place.filter(|place| place.section == origin.section)?;
    let may_move = target.binding == Binding::Weak || target.indirect;
    let is_fixed = to == from || !may_move && object.sections[place.section].traits().merge.is_none();
    is_fixed.then(|| addend.wrapping_add(place.offset.wrapping_sub(origin.offset) as i64))
}

fn write(bytes: &mut [u8], difference: &Difference, value: i64) -> Option<()> {
    let field = match (difference.width, difference.size(bytes)?) {
        (Width::Uleb128, size) => leb_term(Term::Set).within_unsigned((7 * size).min(62)),
        (_, 8) => Field::BITS64,
        (_, size) => Field::either(size),
    };
    field.write(bytes, difference.offset.into(), value as u64).ok()
}

fn distance(object: &Object, section: usize, difference: &Difference) -> Option<Relocation> {
    let Difference { offset, width, to, from, addend } = *difference;
    let origin = object.symbol(from).place.filter(|place| place.section == section)?;
    let kind = match width {
        Width::Bits8 => Reloc::Rel8,
        Width::Bits16 => Reloc::Rel16,
        Width::Bits32 => Reloc::Rel32,
        Width::Bits64 => Reloc::Rel64,
        Width::Uleb128 => return None,
    };
    let addend = addend.wrapping_add(i64::from(offset) - origin.offset as i64);
    kind.size(object.arch()).map(|_| Relocation { offset, kind, symbol: to, addend })
}
