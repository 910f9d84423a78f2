//! The types of functions and of variables.

use gimli::AttributeValue;
use gimli::constants as dw;

use super::conventions::RUST;
use super::fault::Reading;
use super::types::{Reader, va_list};
use super::units::{At, Dialect, Die};
use crate::model::c_types::{CType, Class, Convention, Function, Name, Processor, Qualifiers, Ty, Typedef};

impl<'a> Reader<'_, 'a> {
    /// The type of the function or variable at an entry, if the DWARF states it.
    pub(super) fn definition(&mut self, at: At) -> Reading<Option<Ty>> {
        let lineage = self.units.lineage(at)?;
        let stated = lineage.iter().find(|die| die.entry.has_attr(dw::DW_AT_type));
        let stated = stated.map(|die| self.type_of(die)).transpose()?;
        let Some(source) = source(&lineage) else { return Ok(None) };
        if source.entry.tag != dw::DW_TAG_subprogram {
            return Ok(stated.filter(|&ty| self.types.resolve(ty) != Ty::VOID));
        }
        let convention = lineage.iter().find_map(convention).unwrap_or(self.usual_convention(source.at));
        let function =
            Function { returns: self.unqualified(stated.unwrap_or(Ty::VOID)), convention, ..self.parameters(source)? };
        let is_stated = match self.units.dialect(source.at) {
            _ if lineage.iter().any(|die| die.flag(dw::DW_AT_prototyped)) => true,
            Dialect::Other => false,
            _ if !self.index.is_typed[source.at.unit] => false,
            // The callers of an old-style definition pass promoted arguments, which it does not describe.
            Dialect::C => !function.is_variadic && !function.parameters.iter().any(|&(_, ty)| self.is_promoted(ty)),
            Dialect::Cpp | Dialect::Rust => true,
        };
        Ok(is_stated.then(|| self.add(CType::Function(function.into()))))
    }

    pub(super) fn function_type(&mut self, die: &Die<'_, 'a>) -> Reading<Function> {
        let returns = self.type_of(die)?;
        let convention = convention(die).unwrap_or(self.usual_convention(die.at));
        Ok(Function { returns: self.unqualified(returns), convention, ..self.parameters(die)? })
    }

    /// The convention of an entry that states none.
    fn usual_convention(&self, at: At) -> Convention {
        let has_choice = self.index.is_from_gcc[at.unit] && self.types.model.processor != Processor::Other;
        if has_choice || self.units.dialect(at) == Dialect::Rust { Convention::Unstated } else { Convention::C }
    }

    /// Completes a function type with its convention and whether it is variadic. rustc states those only in the name of
    /// the pointer type, as in `unsafe extern "C" fn(i32, ...)`.
    pub(super) fn rust_function(&mut self, ty: Ty, pointer_name: &str) -> Ty {
        let CType::Function(function) = &self.types[ty] else { return ty };
        let (head, rest) = pointer_name.split_once("fn(").unwrap_or_default();
        let is_c = ["\"C\"", "\"C-unwind\"", "\"cdecl\""].iter().any(|abi| head.contains(abi))
            || head.contains("\"system\"") && self.types.model.pointer == 8;
        let mut depth = 1;
        let closes = |character| {
            depth += i32::from(character == '(') - i32::from(character == ')');
            depth == 0
        };
        self.add(CType::Function(Box::new(Function {
            returns: function.returns,
            parameters: function.parameters.clone(),
            is_variadic: rest.split(closes).next().is_some_and(|parameters| parameters.ends_with("...")),
            convention: if is_c { Convention::C } else { RUST },
        })))
    }

    fn parameters(&mut self, die: &Die<'_, 'a>) -> Reading<Function> {
        let mut function =
            Function { returns: Ty::VOID, parameters: Vec::new(), is_variadic: false, convention: Convention::C };
        self.units.each_child(die.at, |child| {
            let parameters = &mut function.parameters;
            match child.entry.tag {
                dw::DW_TAG_unspecified_parameters => function.is_variadic = true,
                dw::DW_TAG_formal_parameter => parameters.push((self.intern(child.name()), self.parameter(child)?)),
                dw::DW_TAG_GNU_formal_parameter_pack => parameters.push((Name::default(), self.foreign("pack", &[]))),
                _ => {}
            }
            Ok(())
        })?;
        Ok(function)
    }

    fn parameter(&mut self, die: &Die<'_, 'a>) -> Reading<Ty> {
        let stated = self.type_of(die)?;
        let ty = self.unqualified(stated);
        let is_tag = |ty: &CType| matches!(ty, CType::Record(record) if record.label.name.ends_with("__va_list_tag"));
        let is_bare_va_list = match &self.types[ty] {
            // Where `va_list` is an array, a parameter is described as what it decays to.
            CType::Pointer(to) => is_tag(&self.types[self.types.resolve(*to)]),
            CType::Record(record) => &*record.label.name == "__va_list",
            _ => false,
        };
        Ok(match self.types[ty] {
            _ if is_bare_va_list => self.add(CType::Typedef(Typedef { label: va_list(), of: ty, align: None }.into())),
            CType::Array(..) if self.units.dialect(die.at) == Dialect::Rust => self.foreign("by value", &[ty]),
            _ if self.types.resolve(ty) == Ty::VOID => self.foreign("untyped", &[]),
            _ => ty,
        })
    }

    /// A parameter's or a result's own qualifiers are no part of the function's type.
    fn unqualified(&mut self, ty: Ty) -> Ty {
        match self.types[ty] {
            CType::Qualified(qualifiers, of) if !qualifiers.contains(Qualifiers::ATOMIC) => of,
            _ => ty,
        }
    }

    fn is_promoted(&self, ty: Ty) -> bool {
        match &self.types[self.types.resolve(ty)] {
            CType::Scalar(scalar) => scalar.size < if scalar.class == Class::Float { 8 } else { 4 },
            CType::Enum(enumeration) => enumeration.base.size < 4,
            _ => false,
        }
    }
}

/// The entry that lists the source's parameters. A concrete instance lists only those that survived, in any order.
pub fn source<'l, 'u, 'a>(lineage: &'l [Die<'u, 'a>]) -> Option<&'l Die<'u, 'a>> {
    lineage.iter().find(|die| !die.entry.has_attr(dw::DW_AT_abstract_origin))
}

fn convention(die: &Die) -> Option<Convention> {
    match die.value(dw::DW_AT_calling_convention)? {
        AttributeValue::CallingConvention(convention) if convention != dw::DW_CC_normal => {
            Some(Convention::Other(convention.0))
        }
        _ => None,
    }
}
