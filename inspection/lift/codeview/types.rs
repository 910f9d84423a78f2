//! Type records. Each names only earlier ones, so one pass restates them. A struct gets its members in a second.

use foldhash::HashMap;

use super::Lifter;
use crate::codeview::fields::{Fields, Reading, split_name};
use crate::codeview::flags::modifier;
use crate::codeview::flags::pointer::{self, Mode};
use crate::codeview::kinds::*;
use crate::codeview::record::{Record, Tag, records};
use crate::codeview::simple;
use crate::model::limits::MAX_TYPE_NESTING;
use crate::model::object::ids::TypeId;
use crate::model::object::types::{Shape, Type};

/// Records go by their indexes.
#[derive(Default)]
pub struct Types<'a> {
    records: Vec<Record<'a>>,
    /// The neutral type of each record that has one so far.
    ids: HashMap<u32, TypeId>,
    /// The first record that defines each struct, union and enum, by its unique name or else its name.
    definitions: HashMap<&'a [u8], u32>,
    /// The types that may be asked for again, each held once.
    made: HashMap<Type, TypeId>,
    /// The structs and unions, by their whole names.
    pub classes: HashMap<String, TypeId>,
    /// The index of each method and static in its class: by the class, the name, and a method's record.
    pub members: HashMap<(TypeId, String, Option<u32>), u32>,
}

impl<'a> Types<'a> {
    pub fn record(&self, index: u32) -> Option<Record<'a>> {
        self.records.get(index.checked_sub(FIRST_INDEX)? as usize).copied()
    }

    /// A record's fields, if it is of this kind.
    pub fn fields(&self, index: u32, kind: u16) -> Option<Fields<'a>> {
        self.record(index).filter(|record| record.kind == kind).map(Fields::of)
    }

    pub fn string(&self, index: u32) -> Reading<String> {
        self.fields(index, LF_STRING_ID).map_or(Ok(String::new()), |mut fields| fields.skip(4)?.name())
    }
}

fn is_tagged(kind: u16) -> bool {
    matches!(kind, LF_CLASS | LF_STRUCTURE | LF_INTERFACE | LF_UNION | LF_ENUM)
}

impl<'a> Lifter<'a, '_> {
    pub(super) fn all_types(&mut self, section: &'a [u8]) -> Reading<()> {
        let all: Result<Vec<_>, _> = records(section, 4).collect();
        let all = all.map_err(|at| format!("the type at {at:#x} of .debug$T is cut short"))?;
        if all.first().is_some_and(|first| matches!(first.kind, LF_TYPESERVER2 | LF_PRECOMP)) {
            self.omitted.debug("tables of types that lie in another file", 1);
            return Ok(());
        }
        let indexes = FIRST_INDEX..FIRST_INDEX + all.len() as u32;
        for (record, index) in all.iter().zip(indexes.clone()).filter(|(record, _)| is_tagged(record.kind)) {
            let tag = record.tag().ok_or_else(|| format!("type {index:#x} is cut short"))?;
            if tag.properties & Tag::IS_DECLARATION == 0 {
                self.types.definitions.entry(tag.unique_name.unwrap_or(tag.name)).or_insert(index);
            }
        }
        self.types.records = all;
        for pass in [Self::first_pass, Self::second_pass] {
            for index in indexes.clone() {
                pass(self, index).map_err(|problem| problem.after(format_args!("type {index:#x}: ")))?;
            }
        }
        Ok(())
    }

    fn first_pass(&mut self, index: u32) -> Reading<()> {
        let Some(record) = self.types.record(index) else { return Ok(()) };
        let mut fields = Fields::of(record);
        let id = match record.kind {
            LF_MODIFIER => {
                let (of, flags) = (self.type_of(fields.u32()?), fields.u16()?);
                self.qualified(of, flags & modifier::CONST != 0, flags & modifier::VOLATILE != 0)
            }
            LF_POINTER => self.pointer(fields)?,
            LF_ARRAY => {
                let (of, size) = (self.type_of(fields.u32()?), fields.skip(4)?.size()?);
                let count = of.and_then(|of| size.checked_div(self.object.layouts.get(of).size()?));
                of.and_then(|of| self.made(Type::array(of, count.filter(|&count| count > 0))))
            }
            LF_PROCEDURE => self.function_type(fields.u32()?, T_NOTYPE, fields.skip(4)?.u32()?)?,
            LF_MFUNCTION => self.function_type(fields.u32()?, fields.skip(4)?.u32()?, fields.skip(4)?.u32()?)?,
            kind if is_tagged(kind) => self.tagged(index, record)?,
            _ => None,
        };
        self.types.ids.extend(id.map(|id| (index, id)));
        Ok(())
    }

    /// Gives a struct its members and what holds it, and a type the place of its declaration.
    fn second_pass(&mut self, index: u32) -> Reading<()> {
        if let Some(mut fields) = self.types.fields(index, LF_UDT_SRC_LINE) {
            let (id, file, line) = (self.type_of(fields.u32()?), self.types.string(fields.u32()?)?, fields.u32()?);
            self.spend(file.len())?;
            if let Some(ty) = id.filter(|_| !file.is_empty()).map(|id| &mut self.object.types[id.index()]) {
                *ty = std::mem::replace(ty, Type::pointer(None)).declared_at(file, line);
            }
        }
        let Some((record, &id)) = self.types.record(index).zip(self.types.ids.get(&index)) else { return Ok(()) };
        let Some(tag) = record.tag().filter(|tag| self.defining(index, tag) == index) else { return Ok(()) };
        let name = String::from_utf8_lossy(tag.name);
        self.object.types[id.index()].within = match split_name(&name).0 {
            Some(holder) if holder.matches("::").count() >= MAX_TYPE_NESTING / 2 => None,
            Some(holder) if let Some(&class) = self.types.classes.get(holder) => Some(class),
            holder => self.namespace(holder)?,
        };
        if record.kind != LF_ENUM && tag.properties & Tag::IS_DECLARATION == 0 {
            self.fill(id, Fields::of(record).skip(4)?.u32()?)?;
        }
        Ok(())
    }

    /// The record that a forward reference stands for, if the object has it. Any other record stands for itself.
    fn defining(&self, index: u32, tag: &Tag<'_>) -> u32 {
        let found = self.types.definitions.get(tag.unique_name.unwrap_or(tag.name));
        found.copied().filter(|_| tag.properties & Tag::IS_DECLARATION != 0).unwrap_or(index)
    }

    fn tagged(&mut self, index: u32, record: Record<'a>) -> Reading<Option<TypeId>> {
        let index = record.tag().map_or(index, |tag| self.defining(index, &tag));
        if let Some(&known) = self.types.ids.get(&index) {
            return Ok(Some(known));
        }
        let Some((record, tag)) = self.types.record(index).and_then(|it| Some((it, it.tag()?))) else {
            return Ok(None);
        };
        let (whole, mut fields) = (String::from_utf8_lossy(tag.name), Fields::of(record));
        let own = split_name(&whole).1;
        let is_unnamed = own.starts_with("<unnamed-") || own == "__unnamed";
        let (name, members) = (if is_unnamed { String::new() } else { own.into() }, Vec::new());
        let shape = match record.kind {
            LF_ENUM => {
                let Some(of) = self.type_of(fields.skip(4)?.u32()?) else { return Ok(None) };
                Shape::Enum { name, of, values: self.enumerators(fields.u32()?, of)?, scoped: false }
            }
            kind if tag.properties & Tag::IS_DECLARATION != 0 => {
                Shape::Opaque { name: own.into(), members, union: kind == LF_UNION }
            }
            LF_UNION => Shape::Union { name, size: fields.skip(8)?.size()?, members },
            kind => Shape::Struct { name, size: fields.skip(16)?.size()?, members, class: kind == LF_CLASS },
        };
        let id = self.added(shape.into_type());
        self.types.ids.extend(id.map(|id| (index, id)));
        self.types.classes.extend(id.filter(|_| record.kind != LF_ENUM).map(|id| (whole.into(), id)));
        Ok(id)
    }

    fn pointer(&mut self, mut fields: Fields<'a>) -> Reading<Option<TypeId>> {
        let (to, attributes) = (self.type_of(fields.u32()?), fields.u32()?);
        let ty = match (pointer::mode(attributes), to) {
            (Some(Mode::Reference), Some(to)) => Type::reference(to),
            (Some(Mode::RvalueReference), Some(to)) => Type::rvalue_reference(to),
            (Some(Mode::Field | Mode::Method), Some(to)) if let Some(class) = self.type_of(Fields(fields.0).u32()?) => {
                Type::member_pointer(class, to, pointer::size(attributes))
            }
            _ => Type::pointer(to),
        };
        let Some(mut id) = self.made(ty) else { return Ok(None) };
        if attributes & pointer::RESTRICT != 0 {
            id = self.made(Type::restrict(id)).unwrap_or(id);
        }
        Ok(self.qualified(Some(id), attributes & pointer::CONST != 0, attributes & pointer::VOLATILE != 0))
    }

    fn qualified(&mut self, of: Option<TypeId>, is_const: bool, is_volatile: bool) -> Option<TypeId> {
        let of = if is_volatile { self.made(Type::volatile(of)) } else { of };
        if is_const { self.made(Type::constant(of)) } else { of }
    }

    fn function_type(&mut self, returns: u32, this: u32, list: u32) -> Reading<Option<TypeId>> {
        let Some(mut list) = self.types.fields(list, LF_ARGLIST) else { return Ok(None) };
        let mut indexes = (0..list.u32()?).map(|_| list.u32()).collect::<Reading<Vec<_>>>()?;
        self.spend(indexes.len())?;
        let variadic = indexes.pop_if(|last| *last == T_NOTYPE).is_some();
        let parameters = [this].into_iter().chain(indexes).filter_map(|index| self.type_of(index)).collect();
        let shape = Shape::Function {
            returns: self.type_of(returns),
            parameters,
            variadic,
            unprototyped: false,
            convention: None,
        };
        Ok(self.made(shape.into_type()))
    }

    /// `None` for `void`, and for a type that is left out.
    pub(super) fn type_of(&mut self, index: u32) -> Option<TypeId> {
        if let Some(&known) = self.types.ids.get(&index) {
            return Some(known);
        }
        let ty = match index {
            simple::NULLPTR => Type::unspecified("decltype(nullptr)"),
            simple::POINTER..0x700 => Type::pointer(self.type_of(index & 0xff)),
            _ => simple::NUMBERS.iter().find(|row| row.0 == index).map(|row| Type::base(row.1, row.2, row.3))?,
        };
        let id = self.made(ty)?;
        Some(*self.types.ids.entry(index).or_insert(id))
    }

    /// The namespace that has this whole name. Only the innermost are kept of more than the model allows.
    pub(super) fn namespace(&mut self, name: Option<&str>) -> Reading<Option<TypeId>> {
        let chain = std::iter::successors(name.map(split_name), |&(holder, _)| holder.map(split_name));
        let names: Vec<_> = chain.take(MAX_TYPE_NESTING / 2 - 1).map(|(_, own)| own).collect();
        self.spend(name.map_or(0, str::len))?;
        Ok(names.into_iter().rev().fold(None, |within, own| {
            self.made(Type { within, ..Type::namespace(if own == "`anonymous namespace'" { "" } else { own }) })
        }))
    }

    pub(super) fn made(&mut self, ty: Type) -> Option<TypeId> {
        if let Some(&known) = self.types.made.get(&ty) {
            return Some(known);
        }
        let id = self.added(ty.clone())?;
        self.types.made.insert(ty, id);
        Some(id)
    }

    fn added(&mut self, ty: Type) -> Option<TypeId> {
        let id = self.object.add_type(ty).ok();
        self.omitted.debug("types", id.is_none().into());
        id
    }
}
