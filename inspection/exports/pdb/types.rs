//! Turns type records into C's types, each once.

use foldhash::HashMap;

use super::anonymous;
use super::definitions::{Definition, Language};
use super::tags::{Tags, is_tagged};
use crate::codeview::fields::{Fields, Reading};
use crate::codeview::kinds::*;
use crate::codeview::read::types::Records;
use crate::codeview::simple;
use crate::dwarf::codes::encoding_code;
use crate::dwarf::prototypes::{RUST, judge, scalar, size_of};
use crate::model::c_types::{CType, CTypes, Convention, Function, Name, Qualifiers, TOO_LARGE, Ty};
use crate::model::limits::MAX_TYPE_NESTING;

/// How many parts a type may have when spelled out, each record counting as one.
const MAX_PARTS: usize = 4096;

/// How many bytes of lists may be read for each byte of the file. Records can share their lists without end.
const MAX_EXPANSION: usize = 16;

pub struct Reader<'r, 'a> {
    pub records: &'r Records<'a>,
    pub tags: &'r Tags<'r>,
    pub typedefs: &'r HashMap<u32, String>,
    pub types: &'r mut CTypes,
    /// The language of the definition that is being read. Type records do not state their own.
    pub language: Language,
    /// The structs whose members are still to be read, each with its record's index.
    pub waiting: Vec<(Ty, u32)>,
    /// The structs of C and C++ that have their members.
    pub filled: Vec<Ty>,
    known: HashMap<u32, Ty>,
    /// How deep each type nests, and how many parts it has.
    bulk: HashMap<Ty, (usize, usize)>,
    depth: usize,
    budget: usize,
}

impl<'r, 'a> Reader<'r, 'a> {
    pub fn new(
        records: &'r Records<'a>,
        tags: &'r Tags<'r>,
        typedefs: &'r HashMap<u32, String>,
        types: &'r mut CTypes,
        file_size: usize,
    ) -> Self {
        let ((language, waiting, filled, known, bulk), budget) =
            (Default::default(), file_size.saturating_mul(MAX_EXPANSION));
        Self { records, tags, typedefs, types, language, waiting, filled, known, bulk, depth: 0, budget }
    }

    pub fn finish(self) {
        anonymous::restore(self.types, &self.filled);
    }

    /// The type of a function or a variable, if the PDB states it.
    pub fn definition(&mut self, definition: &Definition) -> Reading<Option<Ty>> {
        let ty = self.whole(definition.ty, definition.language)?;
        let CType::Function(function) = &self.types[ty] else {
            return Ok(Some(ty).filter(|&ty| !definition.is_function && self.types.resolve(ty) != Ty::VOID));
        };
        if !definition.is_always_typed && function.returns == Ty::VOID && function.parameters.is_empty() {
            return Ok(None);
        }
        let count = function.parameters.len();
        let names = if definition.parameters.len() == count {
            Some(&definition.parameters[..])
        } else {
            definition.in_frame.get(..count)
        };
        let name = |index: usize| names.map_or_else(Name::default, |names| names[index].as_str().into());
        let parameters = function.parameters.iter().enumerate().map(|(index, &(_, ty))| (name(index), ty)).collect();
        let mut function = Function { parameters, ..**function };
        match definition.language {
            _ if function.convention.other().is_some() => {}
            Language::Rust => function.convention = judge(self.types, &function, true, &[]),
            Language::C | Language::Cpp => function.convention = Convention::C,
        }
        Ok(Some(self.add(CType::Function(function.into()))))
    }

    /// A type, with the members of all the structs that it reaches.
    pub fn whole(&mut self, index: u32, language: Language) -> Reading<Ty> {
        self.language = language;
        let ty = self.type_at(index)?;
        while let Some((record, index)) = self.waiting.pop() {
            self.fill(record, index).map_err(|problem| problem.after(format_args!("type record {index:#x}: ")))?;
        }
        Ok(ty)
    }

    /// The fields of a list, which other records may share.
    pub fn list(&mut self, index: u32, kind: u16) -> Reading<Fields<'r>> {
        let fields = self.records.fields(index, kind)?;
        self.budget = self.budget.checked_sub(fields.0.len()).ok_or("its lists are shared without end")?;
        Ok(fields)
    }

    pub fn add(&mut self, ty: CType) -> Ty {
        let (ty, mut height, mut parts) = (self.types.add(ty), 0, 0);
        self.types.each_part(ty, |part| {
            let (part_height, part_count) = self.bulk.get(&part).copied().unwrap_or((1, 1));
            (height, parts) = (height.max(part_height), parts + part_count);
        });
        if height >= MAX_TYPE_NESTING || parts >= MAX_PARTS {
            (self.types[ty], height, parts) = (CType::Foreign(TOO_LARGE.into(), [].into()), 0, 0);
        }
        self.bulk.insert(ty, (height + 1, parts + 1));
        ty
    }

    pub fn foreign(&mut self, description: &str, parts: &[Ty]) -> Ty {
        self.add(CType::Foreign(description.into(), parts.into()))
    }

    pub fn type_at(&mut self, index: u32) -> Reading<Ty> {
        if let Some(&ty) = self.known.get(&index) {
            return Ok(ty);
        } else if self.depth >= MAX_TYPE_NESTING {
            return Err(format!("type record {index:#x} nests past the limit of {MAX_TYPE_NESTING}").into());
        }
        self.depth += 1;
        let ty = if index < FIRST_INDEX { self.simple(index) } else { self.convert(index) };
        self.depth -= 1;
        // Only the outermost record is named, since a cycle would name each of its records many times.
        let ty =
            ty.map_err(|it| if self.depth == 0 { it.after(format_args!("type record {index:#x}: ")) } else { it })?;
        self.known.insert(index, ty);
        Ok(ty)
    }

    fn simple(&mut self, index: u32) -> Reading<Ty> {
        let pointer_mode = if self.types.model.pointer == 8 { simple::POINTER } else { 0x400 };
        let number = simple::NUMBERS.iter().find(|row| row.0 == index);
        Ok(match number {
            _ if matches!(index, T_NOTYPE | simple::VOID) => Ty::VOID,
            _ if index & !0xff == pointer_mode => {
                let to = self.type_at(index & 0xff)?;
                self.add(CType::Pointer(to))
            }
            Some(&(_, name, encoding, size)) => {
                let name = if name == "HRESULT" { "long" } else { name };
                match scalar(name, encoding_code(encoding), size.into(), self.types.model) {
                    Some(scalar) => self.add(CType::Scalar(scalar)),
                    None => self.foreign(name, &[]),
                }
            }
            None => self.foreign(&format!("the built-in type {index:#x}"), &[]),
        })
    }

    fn convert(&mut self, index: u32) -> Reading<Ty> {
        let record = self.records.get(index)?;
        let mut fields = Fields::of(record);
        Ok(match record.kind {
            LF_MODIFIER => {
                let of = self.type_at(fields.u32()?)?;
                // `const` and `volatile` have the same bits in both.
                self.qualify(Qualifiers::from_bits_truncate(fields.u16()? as u8 & 3), of)
            }
            LF_POINTER => self.pointer(fields)?,
            LF_ARRAY => {
                let (of, size) = (self.type_at(fields.u32()?)?, fields.skip(4)?.size()?);
                match size_of(self.types, of).filter(|&each| each != 0 && size.is_multiple_of(each)) {
                    Some(each) => self.add(CType::Array(of, (size != 0).then_some(size / each))),
                    None => self.foreign("array", &[of]),
                }
            }
            LF_PROCEDURE => self.function(fields.u32()?, T_NOTYPE, fields)?,
            LF_MFUNCTION => self.function(fields.u32()?, fields.skip(4)?.u32()?, fields)?,
            LF_ALIAS => self.type_at(fields.u32()?)?,
            kind if is_tagged(kind) => self.tagged(index, record)?,
            kind => self.foreign(&format!("a type of the kind {kind:#x}"), &[]),
        })
    }

    fn qualify(&mut self, qualifiers: Qualifiers, of: Ty) -> Ty {
        let ty = match self.types[of] {
            _ if qualifiers.is_empty() => return of,
            CType::Qualified(others, of) => CType::Qualified(qualifiers | others, of),
            CType::Array(element, count) => CType::Array(self.qualify(qualifiers, element), count),
            CType::Function(_) => return of,
            _ => CType::Qualified(qualifiers, of),
        };
        self.add(ty)
    }

    fn pointer(&mut self, mut fields: Fields<'_>) -> Reading<Ty> {
        let (to, attributes) = (self.type_at(fields.u32()?)?, fields.u32()?);
        // The kind says how wide it is: 0xa for 32 bits, and 0xc for 64.
        let is_usual = attributes & 0x1f == if self.types.model.pointer == 8 { 0xc } else { 0xa };
        let pointer = match attributes >> 5 & 7 {
            0 if is_usual => self.add(CType::Pointer(to)),
            0 => self.foreign("pointer of another size", &[to]),
            1 => self.foreign("reference", &[to]),
            4 => self.foreign("rvalue_reference", &[to]),
            _ => self.foreign("ptr_to_member", &[to]),
        };
        let bits = [(0x400, Qualifiers::CONST), (0x200, Qualifiers::VOLATILE), (0x1000, Qualifiers::RESTRICT)];
        Ok(self.qualify(bits.into_iter().filter(|(bit, _)| attributes & bit != 0).map(|(_, it)| it).collect(), pointer))
    }

    /// `fields` start at the calling convention.
    fn function(&mut self, returns: u32, this: u32, mut fields: Fields<'_>) -> Reading<Ty> {
        let convention = match fields.u8()? {
            0 if self.language == Language::Rust => Convention::Unstated,
            0 => Convention::C,
            // The numbers that clang gives `__fastcall`, `__stdcall`, `__thiscall` and `__vectorcall` in DWARF.
            0x04 => Convention::Other(0xb3),
            0x07 => Convention::Other(0xb1),
            0x0b => Convention::Other(0xb5),
            0x18 => Convention::Other(0xc0),
            _ => RUST,
        };
        let mut list = self.list(fields.skip(3)?.u32()?, LF_ARGLIST)?;
        let mut indexes = (0..list.u32()?).map(|_| list.u32()).collect::<Reading<Vec<_>>>()?;
        let is_variadic = indexes.pop_if(|last| *last == T_NOTYPE).is_some();
        let mut parameters = Vec::new();
        for index in (this != T_NOTYPE).then_some(this).into_iter().chain(indexes) {
            let ty = self.passed(index)?;
            parameters.push((Name::default(), if ty == Ty::VOID { self.foreign("untyped", &[]) } else { ty }));
        }
        let returns = self.passed(returns)?;
        Ok(self.add(CType::Function(Function { returns, parameters, is_variadic, convention }.into())))
    }

    /// The type of a parameter or a result, whose own qualifiers are no part of the function's type.
    fn passed(&mut self, index: u32) -> Reading<Ty> {
        let ty = self.type_at(index)?;
        Ok(match self.types[ty] {
            CType::Qualified(_, of) => of,
            // clang describes a vector so.
            CType::Array(..) => self.foreign("by value", &[ty]),
            _ => ty,
        })
    }
}
