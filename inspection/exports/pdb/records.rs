//! Structs, classes, unions and enums.

use super::definitions::Language;
use super::tags::{Body, is_unnamed};
use super::types::Reader;
use crate::codeview::fields::{Fields, Reading, split_name};
use crate::codeview::kinds::*;
use crate::codeview::read::members::{Entry, Method};
use crate::codeview::record::{self, Tag};
use crate::dwarf::prototypes::{Owner, size_of};
use crate::model::c_types::{CType, Class, Enum, Label, Member, Name, Quirks, Record, Ty, Typedef, Virtual};

/// What a field list says of its class.
struct Contents {
    members: Vec<Member>,
    virtuals: Vec<Virtual>,
    quirks: Quirks,
}

impl Reader<'_, '_> {
    /// Adds an enum, or a struct with no members yet. `fill` reads those later, since they may refer back to it.
    pub(super) fn tagged(&mut self, index: u32, record: record::Record<'_>) -> Reading<Ty> {
        let (tag, body) = (record.tag().ok_or("it is cut short")?, Body::of(record)?);
        let (is_declared, definition) = (tag.properties & Tag::IS_DECLARATION != 0, self.tags.definition(&tag));
        if let (true, Some(Some(definition))) = (is_declared, definition) {
            let ty = self.type_at(definition)?;
            let CType::Record(record) = &self.types[ty] else { return Ok(ty) };
            return Ok(self.with_typedef(ty, index, record.label.clone()));
        }
        let label = self.label(index, &tag);
        let ty = match record.kind {
            LF_ENUM if label.name.as_ref() == "c_void" && self.language == Language::Rust => return Ok(Ty::VOID),
            LF_ENUM => self.enumeration(label.clone(), &body, is_declared)?,
            kind => {
                // C++ compilers describe a class only beside its virtual table or its constructors, which may be
                // elsewhere. Definitions that disagree do not matter if all are private.
                let may_be_known =
                    if definition.is_some() { !self.tags.has_choice } else { self.language == Language::Cpp };
                let quirks = if is_declared && may_be_known { Quirks::UNDESCRIBED } else { Quirks::empty() };
                let (is_union, size) =
                    (matches!(kind, LF_UNION | LF_UNION2), (!is_declared).then_some(body.size_or_base));
                let ((align, members, virtuals, defined_as), label) = (Default::default(), label.clone());
                let ty = self.add(CType::Record(
                    Record { label, is_union, size, align, members, virtuals, quirks, defined_as }.into(),
                ));
                self.waiting.extend((!is_declared).then_some((ty, index)));
                ty
            }
        };
        Ok(self.with_typedef(ty, index, label))
    }

    /// A record never names a typedef. But a type with no tag can only have been used through one, and those of the C
    /// library, such as `FILE`, are known by theirs.
    fn with_typedef(&mut self, of: Ty, index: u32, label: Label) -> Ty {
        match self.typedefs.get(&index) {
            Some(name) if label.name.is_empty() && !label.is_private || label.is_system && *label.name != **name => {
                let label = Label { name: name.as_str().into(), ..label };
                self.add(CType::Typedef(Typedef { label, of, align: None }.into()))
            }
            _ => of,
        }
    }

    fn label(&self, index: u32, tag: &Tag<'_>) -> Label {
        let (whole, owner) = (String::from_utf8_lossy(tag.name), self.tags.owner(index));
        let (scope, name) = split_name(&whole);
        // C has no scopes, but compilers name a type there after the struct that it lies in.
        let scope = scope.filter(|_| !is_unnamed(name) || self.language != Language::C);
        Label {
            name: if is_unnamed(name) { Name::default() } else { name.into() },
            scope: scope.map(|scope| format!("{scope}::").into()).unwrap_or_default(),
            line: self.tags.line(index).into(),
            is_system: owner == Owner::System,
            is_private: owner == Owner::Private,
        }
    }

    fn each_entry(&mut self, list: u32, mut visit: impl FnMut(&mut Self, Entry) -> Reading<()>) -> Reading<()> {
        let mut next = Some(list).filter(|&list| list != T_NOTYPE);
        while let Some(list) = next.take() {
            let mut fields = self.list(list, LF_FIELDLIST)?;
            while let Some((entry, _)) = Entry::take(&mut fields)? {
                match entry {
                    Entry::Continuation(list) => next = Some(list),
                    entry => visit(self, entry)?,
                }
            }
        }
        Ok(())
    }

    fn enumeration(&mut self, label: Label, body: &Body, is_declared: bool) -> Reading<Ty> {
        let (base, mut values) = (self.type_at(body.size_or_base as u32)?, Vec::new());
        let base = match self.types[base] {
            CType::Scalar(base) if base.is_integer() && base.size <= 8 && !is_declared => base,
            _ => return Ok(self.foreign(&format!("enum {}", label.name), &[])),
        };
        // Compilers give a value's bits, with or without its sign.
        let unused = 64 - 8 * base.size;
        let widen = |top: i64| {
            if base.class == Class::Signed { i128::from(top >> unused) } else { i128::from(top as u64 >> unused) }
        };
        self.each_entry(body.list, |_, entry| {
            if let Entry::Enumerator(name, value) = entry {
                values.push((name.into(), widen(value.ok_or("a value does not fit its enum")? << unused)));
            }
            Ok(())
        })?;
        let is_scoped = self.language == Language::Rust;
        Ok(self.add(CType::Enum(Enum { label, base, is_scoped, values }.into())))
    }

    pub(super) fn fill(&mut self, ty: Ty, index: u32) -> Reading<()> {
        let name = self.types.label(ty).map(|label| label.name.clone()).unwrap_or_default();
        let mut contents = Contents { members: Vec::new(), virtuals: Vec::new(), quirks: Quirks::empty() };
        let list = Body::of(self.records.get(index)?)?.list;
        self.each_entry(list, |reader, entry| reader.entry(entry, (ty, &*name), &mut contents))?;
        // rustc names so its enums, slices and tuples, which have no fixed layout.
        if name.contains("$<") {
            contents.quirks |= Quirks::FOREIGN;
        }
        if self.language == Language::Rust {
            contents.members.retain(|member| size_of(self.types, member.ty) != Some(0));
            // The struct may be `repr(transparent)`, and is then passed as its float is.
            let is_float = |ty| matches!(self.types[ty], CType::Scalar(scalar) if scalar.class == Class::Float);
            contents.quirks.set(Quirks::NOT_PASSED_AS_C, matches!(&contents.members[..], [only] if is_float(only.ty)));
        } else {
            self.filled.push(ty);
        }
        if let CType::Record(record) = &mut self.types[ty] {
            (record.members, record.virtuals, record.quirks) = (contents.members, contents.virtuals, contents.quirks);
        }
        Ok(())
    }

    fn entry(&mut self, entry: Entry, class: (Ty, &str), contents: &mut Contents) -> Reading<()> {
        let (name, ty, offset, quirks) = match entry {
            Entry::Field { ty, offset, name } => {
                return self.field(ty, offset, &name).map(|it| contents.members.push(it));
            }
            Entry::Base { ty, offset } => ("", self.type_at(ty)?, offset, Quirks::FOREIGN),
            Entry::VirtualBase { ty, is_direct: true } => {
                ("<virtual base>", self.type_at(ty)?, 0, Quirks::FOREIGN | Quirks::NOT_PASSED_AS_C)
            }
            Entry::VirtualTable => ("_vptr", self.add(CType::Pointer(Ty::VOID)), 0, Quirks::FOREIGN),
            Entry::Method(name, method) => return self.method(&name, method, class, contents),
            Entry::Overloads(name, list) => {
                let mut list = self.list(list, LF_METHODLIST)?;
                while !list.is_empty() {
                    self.method(&name, Method::take(&mut list)?, class, contents)?;
                }
                return Ok(());
            }
            _ => return Ok(()),
        };
        contents.quirks |= quirks;
        contents.members.push(Member {
            name: name.into(),
            ty,
            offset: offset.saturating_mul(8),
            width: None,
            align: None,
        });
        Ok(())
    }

    fn field(&mut self, mut ty: u32, offset: u64, name: &str) -> Reading<Member> {
        let (mut offset, mut width) = (offset.saturating_mul(8), None);
        if ty >= FIRST_INDEX && self.records.get(ty)?.kind == LF_BITFIELD {
            let mut fields = self.records.fields(ty, LF_BITFIELD)?;
            (ty, width) = (fields.u32()?, Some(fields.u8()?.into()));
            offset = offset.saturating_add(fields.u8()?.into());
        }
        Ok(Member { name: name.into(), ty: self.type_at(ty)?, offset, width, align: None })
    }

    fn method(&mut self, name: &str, method: Method, class: (Ty, &str), contents: &mut Contents) -> Reading<()> {
        if method.is_artificial() {
            return Ok(());
        }
        let (is_constructor, is_destructor) =
            (name.split('<').next() == class.1.split('<').next(), name.starts_with('~'));
        if is_constructor || is_destructor || name == "operator=" || method.is_virtual() {
            contents.quirks |= Quirks::NOT_PASSED_AS_C;
        }
        if is_destructor || is_constructor && self.takes_own_class(method.ty, class.0)? {
            contents.quirks |= Quirks::NOT_TRIVIAL;
        }
        if method.is_virtual() {
            let slot = method.slot_offset.map(|offset| u64::from(offset) / self.types.model.pointer);
            contents.virtuals.push(match is_destructor {
                true => Virtual { name: "destructor".into(), slot: None, is_pure: None, ty: Ty::VOID },
                false => {
                    Virtual { name: name.into(), slot, is_pure: Some(method.is_pure()), ty: self.type_at(method.ty)? }
                }
            });
        }
        Ok(())
    }

    /// Whether a constructor copies or moves. Other parameters' types are not read, since no export reaches them.
    fn takes_own_class(&mut self, constructor: u32, class: Ty) -> Reading<bool> {
        let mut list = self.list(self.records.fields(constructor, LF_MFUNCTION)?.skip(16)?.u32()?, LF_ARGLIST)?;
        let mut index = if list.u32()? == 1 { list.u32()? } else { T_NOTYPE };
        // The way is from the parameter through a reference and its qualifiers to the class.
        for _ in 0..3 {
            let Ok(record) = self.records.get(index) else { break };
            let mut fields = Fields::of(record);
            match (record.kind, record.tag()) {
                (_, Some(tag)) => {
                    let name = String::from_utf8_lossy(tag.name);
                    return Ok(self.types.label(class).is_some_and(|label| *label.name == *split_name(&name).1));
                }
                (LF_POINTER, _) if Fields(fields.0).skip(4)?.u32()? >> 5 & 7 == 0 => break,
                (LF_POINTER | LF_MODIFIER, _) => index = fields.u32()?,
                _ => break,
            }
        }
        Ok(false)
    }
}
