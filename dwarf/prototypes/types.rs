//! Turns the entries of types into C's types, each once.

use foldhash::HashMap;
use gimli::AttributeValue;
use gimli::constants as dw;

use super::fault::{Fault, Reading};
use super::index::Index;
use super::sources::Owner;
use super::units::{At, Dialect, Die, Units};
use crate::model::c_types::{
    CType, CTypes, Class, DataModel, IN_ANOTHER_FILE, Label, Name, Qualifiers, Scalar, TOO_LARGE, Ty, Typedef,
};
use crate::model::limits::MAX_TYPE_NESTING;
use crate::model::names::text;

/// How many parts a type may have when spelled out, each record counting as one.
const MAX_PARTS: usize = 4096;

pub struct Reader<'r, 'a> {
    pub units: &'r Units<'r, 'a>,
    pub index: &'r Index<'a>,
    pub types: CTypes,
    /// The records whose members are still to be read.
    pub waiting: Vec<(Ty, At)>,
    known: HashMap<At, Ty>,
    /// By `Ty`: how deep it nests, and how many parts it has.
    bulk: Vec<(usize, usize)>,
    depth: usize,
    names: HashMap<&'a [u8], Name>,
}

impl<'r, 'a> Reader<'r, 'a> {
    pub fn new(units: &'r Units<'r, 'a>, index: &'r Index<'a>, model: DataModel) -> Self {
        let (waiting, known, names) = Default::default();
        // The first type is `void`.
        let (types, bulk) = (CTypes::new(model), vec![(1, 1)]);
        Self { units, index, types, waiting, known, bulk, depth: 0, names }
    }

    pub fn finish(mut self) -> Reading<CTypes> {
        self.fill_records().map(|()| self.types)
    }

    /// Reads the members of every record so far. A record that is damaged stays waiting, so that `finish` fails too.
    pub fn fill_records(&mut self) -> Reading<()> {
        while let Some((record, at)) = self.waiting.pop() {
            self.fill(record, at).inspect_err(|_| self.waiting.push((record, at)))?;
        }
        Ok(())
    }

    pub fn intern(&mut self, name: &'a [u8]) -> Name {
        self.names.entry(name).or_insert_with(|| text(name).into()).clone()
    }

    pub fn add(&mut self, ty: CType) -> Ty {
        let (ty, mut height, mut parts) = (self.types.add(ty), 0, 0);
        self.types.each_part(ty, |part| {
            let (part_height, part_count) = self.bulk[part.index()];
            (height, parts) = (height.max(part_height), parts + part_count);
        });
        if height >= MAX_TYPE_NESTING || parts >= MAX_PARTS {
            (self.types[ty], height, parts) = (CType::Foreign(TOO_LARGE.into(), [].into()), 0, 0);
        }
        self.bulk.push((height + 1, parts + 1));
        ty
    }

    pub fn foreign(&mut self, description: impl Into<Name>, parts: &[Ty]) -> Ty {
        self.add(CType::Foreign(description.into(), parts.into()))
    }

    /// The type that an entry has, or is made of.
    pub fn type_of(&mut self, die: &Die<'_, 'a>) -> Reading<Ty> {
        self.follow(die, dw::DW_AT_type)
    }

    fn follow(&mut self, die: &Die<'_, 'a>, attribute: dw::DwAt) -> Reading<Ty> {
        match die.value(attribute).map(|reference| self.units.target(die.at, reference)) {
            None => Ok(Ty::VOID),
            Some(None) => Ok(self.foreign(IN_ANOTHER_FILE, &[])),
            Some(Some(at)) => self.type_at(at),
        }
    }

    pub fn type_at(&mut self, at: At) -> Reading<Ty> {
        if let Some(&ty) = self.known.get(&at) {
            return Ok(ty);
        }
        if self.depth >= MAX_TYPE_NESTING {
            return Err(Fault::TooDeep);
        }
        self.depth += 1;
        let ty = self.convert(&self.units.die(at)?)?;
        self.depth -= 1;
        self.known.insert(at, ty);
        Ok(ty)
    }

    fn convert(&mut self, die: &Die<'_, 'a>) -> Reading<Ty> {
        let is_rust = self.units.dialect(die.at) == Dialect::Rust;
        let qualifier = match die.entry.tag {
            dw::DW_TAG_const_type => Qualifiers::CONST,
            dw::DW_TAG_volatile_type => Qualifiers::VOLATILE,
            dw::DW_TAG_restrict_type => Qualifiers::RESTRICT,
            dw::DW_TAG_atomic_type => Qualifiers::ATOMIC,
            _ => Qualifiers::empty(),
        };
        let ty = match die.entry.tag {
            _ if die.entry.has_attr(dw::DW_AT_signature) => return self.follow(die, dw::DW_AT_signature),
            _ if die.is_named_elsewhere() => return Ok(self.foreign(IN_ANOTHER_FILE, &[])),
            _ if !qualifier.is_empty() => return self.type_of(die).map(|of| self.qualify(qualifier, of)),
            dw::DW_TAG_base_type if is_rust && matches!(die.name(), b"()" | b"!") => return Ok(Ty::VOID),
            dw::DW_TAG_enumeration_type if is_rust && die.name() == b"c_void" => return Ok(Ty::VOID),
            dw::DW_TAG_structure_type | dw::DW_TAG_class_type | dw::DW_TAG_union_type => return self.record(die),
            dw::DW_TAG_array_type => return self.array(die),
            dw::DW_TAG_base_type => self.base_type(die),
            dw::DW_TAG_enumeration_type => self.enumeration(die)?,
            dw::DW_TAG_subroutine_type => CType::Function(self.function_type(die)?.into()),
            dw::DW_TAG_pointer_type if is_rust => self.rust_pointer(die)?,
            dw::DW_TAG_pointer_type => CType::Pointer(self.type_of(die)?),
            dw::DW_TAG_typedef => {
                let (mut label, align) = (self.label(die), die.number(dw::DW_AT_alignment));
                if matches!(&*label.name, "__builtin_va_list" | "__gnuc_va_list") {
                    label = va_list();
                }
                let of = self.type_of(die)?;
                // A private typedef is replaced by what it names, unless that would lose its alignment.
                if label.is_private && align.is_none() {
                    return Ok(of);
                }
                CType::Typedef(Typedef { label, of, align }.into())
            }
            tag => {
                let kind =
                    tag.static_string().unwrap_or("unknown").trim_start_matches("DW_TAG_").trim_end_matches("_type");
                let of = self.type_of(die)?;
                return Ok(self.foreign(kind, Vec::from_iter((of != Ty::VOID).then_some(of)).as_slice()));
            }
        };
        Ok(self.add(ty))
    }

    fn qualify(&mut self, qualifiers: Qualifiers, of: Ty) -> Ty {
        let ty = match self.types[of] {
            CType::Qualified(others, of) => CType::Qualified(qualifiers | others, of),
            CType::Array(element, count) => CType::Array(self.qualify(qualifiers, element), count),
            CType::Function(_) => return of,
            _ => CType::Qualified(qualifiers, of),
        };
        self.add(ty)
    }

    /// Converts a Rust pointer. rustc states constness and calling convention only in the type's name, as in `*const
    /// T`.
    fn rust_pointer(&mut self, die: &Die<'_, 'a>) -> Reading<CType> {
        let (name, mut to) = (text(die.name()), self.type_of(die)?);
        match self.types[to] {
            CType::Function(_) => to = self.rust_function(to, &name),
            // rustc describes `c_char` as `i8`, so take a pointer to `i8` for `char *`.
            CType::Scalar(byte @ Scalar { class: Class::Signed, size: 1, .. }) if self.types.model.char_is_signed => {
                to = self.add(CType::Scalar(Scalar { spelling: "char", ..byte }));
            }
            _ => {}
        }
        let is_const = name.starts_with("*const ") || name.starts_with('&') && !name.starts_with("&mut ");
        Ok(CType::Pointer(if is_const { self.qualify(Qualifiers::CONST, to) } else { to }))
    }

    fn array(&mut self, die: &Die<'_, 'a>) -> Reading<Ty> {
        let (element, mut counts) = (self.type_of(die)?, Vec::new());
        self.units.each_child(die.at, |range| {
            let first = range.number(dw::DW_AT_lower_bound).unwrap_or(0);
            // An empty array's last index is -1, in a form of any width.
            let last = match range.value(dw::DW_AT_upper_bound) {
                Some(AttributeValue::Sdata(-1) | AttributeValue::Data4(u32::MAX)) => Some(u64::MAX),
                _ => range.number(dw::DW_AT_upper_bound),
            };
            let count = range.number(dw::DW_AT_count).filter(|&count| count != u64::MAX);
            counts.push(count.or(last.map(|last| last.wrapping_sub(first).wrapping_add(1))));
            Ok(())
        })?;
        let is_strided = die.entry.has_attr(dw::DW_AT_byte_stride) || die.entry.has_attr(dw::DW_AT_bit_stride);
        let array = counts.iter().rev().fold(element, |of, &count| self.add(CType::Array(of, count)));
        Ok(match die.flag(dw::DW_AT_GNU_vector) {
            true => self.foreign("vector", &[array]),
            false if is_strided || counts.is_empty() => self.foreign("array", &[array]),
            false => array,
        })
    }

    pub fn label(&mut self, die: &Die<'_, 'a>) -> Label {
        let owner = self.index.sources.owner_of(die);
        let name = self.intern(die.name());
        let is_system = owner == Owner::System || name.starts_with("__") && name.contains("_va_list");
        Label {
            scope: self.index.scopes.get(&die.at).cloned().unwrap_or_default(),
            line: die.number(dw::DW_AT_decl_line).unwrap_or(0),
            is_system,
            is_private: owner == Owner::Private && !is_system,
            name,
        }
    }
}

pub fn va_list() -> Label {
    Label { name: "va_list".into(), scope: Name::default(), line: 0, is_system: true, is_private: false }
}
