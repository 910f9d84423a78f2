//! Field lists: the members of a struct, and the values of an enum.

use super::Lifter;
use crate::codeview::fields::{Fields, Reading};
use crate::codeview::kinds::*;
use crate::codeview::simple;
use crate::model::object::check;
use crate::model::object::ids::TypeId;
use crate::model::object::member::{Access, Member, MemberKind};
use crate::model::object::types::Enumerator;

/// A member, unless it has no type, and for a method the record of that.
type Found = (Option<Member>, Option<u32>);

impl<'a> Lifter<'a, '_> {
    /// Calls `read` with the kind and the first field of each entry, and it takes the rest.
    fn each_entry(
        &mut self,
        list: u32,
        mut read: impl FnMut(&mut Self, u16, u16, &mut Fields<'a>) -> Reading<()>,
    ) -> Reading<()> {
        let mut next = Some(list);
        while let Some(mut fields) = next.take().and_then(|list| self.types.fields(list, LF_FIELDLIST)) {
            self.spend(fields.0.len())?;
            while let Some(&first) = fields.0.first() {
                if first >= 0xf0 {
                    fields.skip(1)?;
                    continue;
                }
                match (fields.u16()?, fields.u16()?) {
                    (LF_INDEX, _) => next = Some(fields.u32()?),
                    (kind, attributes) => read(self, kind, attributes, &mut fields)?,
                }
            }
        }
        Ok(())
    }

    pub(super) fn enumerators(&mut self, list: u32, of: TypeId) -> Reading<Vec<Enumerator>> {
        let (mut values, layout) = (Vec::new(), self.object.layouts.get(of));
        self.each_entry(list, |lifter, _, _, fields| {
            let (value, name) = (fields.number()?, fields.name()?);
            lifter.omitted.debug("values of enums that do not fit 64 bits", value.is_none().into());
            values.extend(value.map(|value| Enumerator { name, value: layout.wrapped(value) }));
            Ok(())
        })?;
        Ok(values)
    }

    /// Gives a struct or a union those of a list's members that the model takes.
    pub(super) fn fill(&mut self, class: TypeId, list: u32) -> Reading<()> {
        let (mut found, mut members) = (Vec::new(), Vec::new());
        self.each_entry(list, |lifter, kind, attributes, fields| lifter.entry(kind, attributes, fields, &mut found))?;
        let size = self.object.layouts.get(class).size();
        for (member, method) in found {
            let Some(member) = member.filter(|member| check::member(self.object, member, size).is_ok()) else {
                self.omitted.debug("members of types", 1);
                continue;
            };
            if !member.is_held() {
                self.types.members.insert((class, member.name.clone(), method), members.len() as u32);
            }
            members.push(member);
        }
        if let Some(own) = self.object.types[class.index()].members_mut() {
            *own = members;
        }
        Ok(())
    }

    fn entry(&mut self, kind: u16, attributes: u16, fields: &mut Fields<'a>, found: &mut Vec<Found>) -> Reading<()> {
        let index = fields.u32()?;
        let ty = self.type_of(index);
        let member = match kind {
            LF_MEMBER => self.field(index, fields.size()?, fields.name()?)?,
            LF_BCLASS | LF_BINTERFACE => ty.zip(Some(fields.size()?)).map(|(ty, offset)| Member::base(ty, offset)),
            LF_STMEMBER => ty.zip(Some(fields.name()?)).map(|(ty, name)| Member::static_member(name, ty)),
            LF_VFUNCTAB => {
                self.type_of(simple::POINTER | simple::VOID).map(|ty| Member::new("__vfptr", ty, 0).artificial())
            }
            LF_ONEMETHOD => {
                let slot = slot(attributes, fields)?;
                found.push(self.method(fields.name()?, attributes, index, slot));
                return Ok(());
            }
            LF_METHOD => {
                let (name, mut list) = (fields.name()?, self.types.fields(index, LF_METHODLIST).unwrap_or(Fields(&[])));
                while !list.is_empty() {
                    self.spend(size_of::<Member>() + name.len())?;
                    let (attributes, index) = (list.u16()?, list.skip(2)?.u32()?);
                    found.push(self.method(name.clone(), attributes, index, slot(attributes, &mut list)?));
                }
                return Ok(());
            }
            // The model finds a virtual base through the Itanium ABI's table, and this is found through Microsoft's.
            LF_VBCLASS | LF_IVBCLASS => {
                fields.skip(4)?.number()?;
                fields.number()?;
                None
            }
            // A nested type's own name says what holds it.
            LF_NESTTYPE | LF_NESTTYPEEX | LF_FRIENDFCN | LF_MEMBERMODIFY => return fields.name().map(drop),
            LF_FRIENDCLS => return Ok(()),
            _ => return Err(format!("a member is of the unknown kind {kind:#x}").into()),
        };
        found.push((member.map(|member| with_attributes(member, attributes)), None));
        Ok(())
    }

    fn field(&mut self, index: u32, offset: u64, name: String) -> Reading<Option<Member>> {
        let Some(mut fields) = self.types.fields(index, LF_BITFIELD) else {
            return Ok(self.type_of(index).map(|ty| Member::new(name, ty, offset)));
        };
        let (ty, bits, below) = (self.type_of(fields.u32()?), fields.u8()?, fields.u8()?);
        let ty = ty.filter(|&ty| self.object.layouts.get(ty).size().is_some());
        Ok(ty.map(|ty| Member::new(name, ty, offset).bit_field(below.into(), bits.into())))
    }

    fn method(&mut self, name: String, attributes: u16, index: u32, slot: Option<u32>) -> Found {
        let kind = match attributes >> 2 & 7 {
            0 => MemberKind::Method,
            2 | 3 => MemberKind::Static,
            _ => MemberKind::VirtualMethod,
        };
        let member = self.type_of(index).map(|ty| Member { kind, slot, ..Member::new(name, ty, 0) });
        (member.map(|member| with_attributes(member, attributes)), Some(index))
    }
}

/// Only a method that introduces a slot of the virtual table has this field.
fn slot(attributes: u16, fields: &mut Fields<'_>) -> Reading<Option<u32>> {
    matches!(attributes >> 2 & 7, 4 | 6).then(|| Ok(fields.u32()? / 8)).transpose()
}

fn with_attributes(member: Member, attributes: u16) -> Member {
    let access = match attributes & 3 {
        1 => Access::Private,
        2 => Access::Protected,
        _ => Access::Public,
    };
    Member { access, artificial: member.artificial || attributes & 0x100 != 0, ..member }
}
