//! Field lists: the members of a struct, and the values of an enum.

use super::Lifter;
use crate::codeview::fields::{Fields, Reading};
use crate::codeview::flags::member::{ACCESS, GENERATED, PRIVATE, PROTECTED};
use crate::codeview::kinds::*;
use crate::codeview::read::members::{Entry, Method};
use crate::codeview::simple;
use crate::model::object::check;
use crate::model::object::ids::TypeId;
use crate::model::object::member::{Access, Member, MemberKind};
use crate::model::object::types::Enumerator;

/// A member, unless it has no type, and for a method the record of that.
type Found = (Option<Member>, Option<u32>);

impl Lifter<'_, '_> {
    /// Calls `read` with each entry and its attributes.
    fn each_entry(&mut self, list: u32, mut read: impl FnMut(&mut Self, Entry, u16) -> Reading<()>) -> Reading<()> {
        let mut next = Some(list);
        while let Some(mut fields) = next.take().and_then(|list| self.types.fields(list, LF_FIELDLIST)) {
            self.spend(fields.0.len())?;
            while let Some((entry, attributes)) = Entry::take(&mut fields)? {
                match entry {
                    Entry::Continuation(list) => next = Some(list),
                    entry => read(self, entry, attributes)?,
                }
            }
        }
        Ok(())
    }

    pub(super) fn enumerators(&mut self, list: u32, of: TypeId) -> Reading<Vec<Enumerator>> {
        let (mut values, layout) = (Vec::new(), self.object.layouts.get(of));
        self.each_entry(list, |lifter, entry, _| {
            let Entry::Enumerator(name, value) = entry else { return Ok(()) };
            lifter.omitted.debug("values of enums that do not fit 64 bits", value.is_none().into());
            values.extend(value.map(|value| Enumerator { name, value: layout.wrapped(value) }));
            Ok(())
        })?;
        Ok(values)
    }

    /// Gives a struct or a union those of a list's members that the model takes.
    pub(super) fn fill(&mut self, class: TypeId, list: u32) -> Reading<()> {
        let (mut found, mut members) = (Vec::new(), Vec::new());
        self.each_entry(list, |lifter, entry, attributes| lifter.entry(entry, attributes, &mut found))?;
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

    fn entry(&mut self, entry: Entry, attributes: u16, found: &mut Vec<Found>) -> Reading<()> {
        let member = match entry {
            Entry::Field { ty, offset, name } => self.field(ty, offset, name)?,
            Entry::Base { ty, offset } => self.type_of(ty).map(|ty| Member::base(ty, offset)),
            Entry::Static { ty, name } => self.type_of(ty).map(|ty| Member::static_member(name, ty)),
            Entry::VirtualTable => {
                self.type_of(simple::POINTER | simple::VOID).map(|ty| Member::new("__vfptr", ty, 0).artificial())
            }
            Entry::Method(name, method) => {
                found.push(self.method(name, method));
                return Ok(());
            }
            Entry::Overloads(name, list) => {
                let mut list = self.types.fields(list, LF_METHODLIST).unwrap_or(Fields(&[]));
                while !list.is_empty() {
                    self.spend(size_of::<Member>() + name.len())?;
                    found.push(self.method(name.clone(), Method::take(&mut list)?));
                }
                return Ok(());
            }
            // The model finds a virtual base through the Itanium ABI's table, and this is found through Microsoft's.
            Entry::VirtualBase { .. } => None,
            // A nested type's own name says what holds it.
            Entry::Other | Entry::Enumerator(..) | Entry::Continuation(_) => return Ok(()),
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

    fn method(&mut self, name: String, method: Method) -> Found {
        let kind = match () {
            () if method.is_virtual() => MemberKind::VirtualMethod,
            () if method.is_static() => MemberKind::Static,
            () => MemberKind::Method,
        };
        let slot = method.slot_offset.map(|offset| offset / 8);
        let member = self.type_of(method.ty).map(|ty| Member { kind, slot, ..Member::new(name, ty, 0) });
        (member.map(|member| with_attributes(member, method.attributes)), Some(method.ty))
    }
}

fn with_attributes(member: Member, attributes: u16) -> Member {
    let access = match attributes & ACCESS {
        PRIVATE => Access::Private,
        PROTECTED => Access::Protected,
        _ => Access::Public,
    };
    Member { access, artificial: member.artificial || attributes & GENERATED != 0, ..member }
}
