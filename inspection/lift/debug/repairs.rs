//! Makes lifted types pass the model's checks, by leaving out as little as will do.

use super::Lifter;
use super::records::identity;
use super::tree::Reading;
use crate::model::object::check;
use crate::model::object::ids::TypeId;
use crate::model::object::layout::Layout;
use crate::model::object::member::{Member, MemberKind};
use crate::model::object::types::{Generic, Shape, Type};

fn has_no_value(ty: &Type) -> bool {
    ty.name() == "!" || matches!(&ty.shape, Shape::TaggedUnion { variants, .. } if variants.is_empty())
}

impl Lifter<'_, '_> {
    /// Gives layouts to the types that are new, and repairs them. A repair may add more.
    pub(super) fn settle(&mut self) -> Reading<()> {
        while self.types.settled < self.object.types.len() {
            let new = self.types.settled..self.object.types.len();
            self.types.settled = new.end;
            new.clone().for_each(|index| self.object.layouts.settle(&self.object.types, index));
            for index in new {
                self.repair(index)?;
            }
        }
        Ok(())
    }

    fn repair(&mut self, index: usize) -> Reading<()> {
        let mut ty = std::mem::replace(&mut self.object.types[index], Type::pointer(None));
        let (layouts, types) = (&self.object.layouts, &self.object.types);
        let layout = layouts.get(TypeId::at(index));
        if layout == Layout::Open(index) && !matches!(ty.shape, Shape::Opaque { .. }) {
            return Err("a type is made of itself".into());
        }
        ty.within = ty
            .within
            .filter(|holder| types[holder.index()].is_namespace() || types[holder.index()].members().is_some());
        match &mut ty.shape {
            Shape::Enum { values, .. } => values.iter_mut().for_each(|each| each.value = layout.wrapped(each.value)),
            Shape::TaggedUnion { tag, variants, .. } => {
                // With no tag, rustc still lists the variants that no value can have, as in `Option<Infallible>`.
                if tag.is_none() && variants.len() > 1 {
                    variants
                        .retain(|variant| !variant.fields.iter().any(|field| has_no_value(&types[field.ty.index()])));
                }
                let tag = tag.as_ref().map_or(Layout::Void, |tag| layouts.get(tag.ty));
                for variant in variants {
                    variant.value = variant.value.map(|value| tag.wrapped(value));
                    variant.fields.retain_mut(|field| self.repair_member(field, layout.size()));
                }
            }
            _ => {}
        }
        // A member may name the record itself, so that must be in its place while they are checked.
        let mut members = ty.members_mut().map(std::mem::take).unwrap_or_default();
        let mut generics = std::mem::take(&mut ty.generics);
        self.object.types[index] = ty;
        self.repair_generics(&mut generics);
        self.repair_members(index, &mut members, layout.size());
        let ty = &mut self.object.types[index];
        ty.generics = generics;
        ty.members_mut().into_iter().for_each(|own| *own = std::mem::take(&mut members));
        if check::ty(self.object, &self.object.types[index], index).is_err() {
            let name = self.object.types[index].name().to_owned();
            self.object.types[index] = self.unknown(name).into_type();
            self.object.layouts.settle(&self.object.types, index);
        }
        Ok(())
    }

    /// Notes where each method and static ends up, for the definitions that name them.
    fn repair_members(&mut self, record: usize, members: &mut Vec<Member>, size: Option<u64>) {
        let (mut entries, mut index) = (self.types.member_entries.remove(&record).unwrap_or_default().into_iter(), 0);
        members.retain_mut(|member| {
            let (entry, is_kept) = (entries.next(), self.repair_member(member, size));
            if is_kept && !member.is_held() {
                self.types.members.extend(entry.map(|entry| (entry, index)));
                if self.tree.has_type_units() {
                    self.types.named_members.insert((record, identity(member)), index);
                }
            }
            index += u32::from(is_kept);
            is_kept
        });
    }

    /// Returns whether the member can stay.
    fn repair_member(&mut self, member: &mut Member, size: Option<u64>) -> bool {
        let layout = self.object.layouts.get(member.ty);
        member.value = member.value.map(|value| layout.wrapped(value));
        if check::member(self.object, member, size).is_ok() {
            return true;
        }
        // rustc gives the field that ends an unsized struct the type of one element.
        let is_tail = member.kind == MemberKind::Field && member.bits.is_none() && layout.size().is_some();
        if is_tail && size.is_some_and(|size| member.offset <= size) {
            member.ty = self.made(Type::array(member.ty, None));
            return true;
        }
        self.omitted.debug("members of types", 1);
        false
    }

    pub(super) fn repair_generics(&mut self, generics: &mut Vec<Generic>) {
        for generic in generics.iter_mut() {
            let layout = generic.ty.map_or(Layout::Void, |ty| self.object.layouts.get(ty));
            generic.value = generic.value.map(|value| layout.wrapped(value));
        }
        if check::generics(self.object, generics).is_err() {
            self.omitted.debug("lists of generic parameters", 1);
            generics.clear();
        }
    }
}
