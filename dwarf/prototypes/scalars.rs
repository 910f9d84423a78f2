//! Base types and enumerations.

use gimli::constants as dw;
use gimli::{AttributeValue, DwAte};

use super::fault::Reading;
use super::types::Reader;
use super::units::{Dialect, Die};
use crate::model::c_types::{CType, Class, DataModel, Enum, Scalar};
use crate::model::names::text;

/// A base type as a C scalar, if all of the target's C and C++ compilers have one for it.
pub fn scalar(name: &str, encoding: DwAte, size: u64, model: DataModel) -> Option<Scalar> {
    let class = match encoding {
        dw::DW_ATE_signed | dw::DW_ATE_signed_char => Class::Signed,
        dw::DW_ATE_unsigned | dw::DW_ATE_unsigned_char | dw::DW_ATE_UTF => Class::Unsigned,
        dw::DW_ATE_boolean => Class::Boolean,
        dw::DW_ATE_float if matches!(name, "__float128" | "_Float128") => Class::Quad,
        dw::DW_ATE_float => Class::Float,
        dw::DW_ATE_complex_float => Class::Complex,
        _ => return None,
    };
    let is_long = name.ends_with("long double");
    let spelling = match (class, size) {
        _ if name.contains("_BitInt") => return None,
        (Class::Boolean, 1) => "_Bool",
        (Class::Float, 4) => "float",
        (Class::Float, 8 | 12 | 16) if is_long => "long double",
        (Class::Float, 8) => "double",
        (Class::Quad, 16) if model.has_float128 => "__float128",
        (Class::Complex, 8) => "float _Complex",
        (Class::Complex, 16 | 24 | 32) if is_long => "long double _Complex",
        (Class::Complex, 16) => "double _Complex",
        (Class::Float | Class::Quad | Class::Complex, _) => return None,
        _ => keywords(name, class, size, model).or(exact_width(class, size))?,
    };
    Some(Scalar { spelling, class, size })
}

/// The source's own name for an integer, if it means the same to the target's C compiler.
fn keywords(name: &str, class: Class, size: u64, model: DataModel) -> Option<&'static str> {
    let mut words: Vec<_> = name.split(' ').filter(|word| !matches!(*word, "signed" | "unsigned")).collect();
    if words.len() > 1 {
        words.retain(|&word| word != "int");
    }
    let (signed, unsigned, usual_size) = match words[..] {
        ["char"] if name == "char" => ("char", "char", 1),
        ["char"] => ("signed char", "unsigned char", 1),
        ["short"] => ("short", "unsigned short", 2),
        [] | ["int"] => ("int", "unsigned int", 4),
        ["long"] => ("long", "unsigned long", if model.is_windows { 4 } else { model.pointer }),
        ["long", "long"] => ("long long", "unsigned long long", 8),
        ["wchar_t"] => ("wchar_t", "wchar_t", if model.is_windows { 2 } else { 4 }),
        ["isize" | "usize"] => ("ptrdiff_t", "size_t", model.pointer),
        _ => return None,
    };
    (size == usual_size).then_some(if class == Class::Signed { signed } else { unsigned })
}

fn exact_width(class: Class, size: u64) -> Option<&'static str> {
    let names = match class {
        Class::Signed => ["int8_t", "int16_t", "int32_t", "int64_t", "__int128"],
        _ => ["uint8_t", "uint16_t", "uint32_t", "uint64_t", "unsigned __int128"],
    };
    if size.is_power_of_two() { names.get(size.trailing_zeros() as usize).copied() } else { None }
}

impl<'a> Reader<'_, 'a> {
    pub(super) fn base_type(&mut self, die: &Die<'_, 'a>) -> CType {
        let (name, size) = (text(die.name()), die.number(dw::DW_AT_byte_size).unwrap_or(0));
        let known = match die.value(dw::DW_AT_encoding) {
            Some(AttributeValue::Encoding(encoding)) => scalar(&name, encoding, size, self.types.model),
            _ => None,
        };
        known.map_or_else(|| CType::Foreign(self.intern(die.name()), [].into()), CType::Scalar)
    }

    pub(super) fn enumeration(&mut self, die: &Die<'_, 'a>) -> Reading<CType> {
        let stated = self.type_of(die)?;
        let stated = if let CType::Scalar(base) = self.types[self.types.resolve(stated)] { Some(base) } else { None };
        let size = die.number(dw::DW_AT_byte_size).or(stated.map(|base| base.size)).unwrap_or(0);
        let mut values = Vec::new();
        self.units.each_child(die.at, |child| {
            if child.entry.tag == dw::DW_TAG_enumerator {
                values.push(enumerator(child, stated).map(|value| (self.intern(child.name()), value)));
            }
            Ok(())
        })?;
        let values = values.into_iter().collect::<Option<Vec<_>>>();
        let class = if values.iter().flatten().any(|&(_, value)| value < 0) { Class::Signed } else { Class::Unsigned };
        let implied = exact_width(class, size).map(|spelling| Scalar { spelling, class, size });
        let base = stated.filter(|base| base.size == size && base.is_integer()).or(implied);
        let label = self.label(die);
        Ok(match (base, values) {
            (Some(base), Some(values)) if size <= 8 && !die.flag(dw::DW_AT_declaration) => {
                let is_scoped = die.flag(dw::DW_AT_enum_class) || self.units.dialect(die.at) == Dialect::Rust;
                CType::Enum(Enum { label, base, is_scoped, values }.into())
            }
            _ => CType::Foreign(format!("enum {}", label.name).into(), [].into()),
        })
    }
}

/// An enumerator's value. GCC uses a signed form only for negative values; other compilers may give the raw bits, at
/// the enumeration's width.
fn enumerator(die: &Die, base: Option<Scalar>) -> Option<i128> {
    let value = match die.value(dw::DW_AT_const_value)? {
        AttributeValue::Sdata(value) => value as u64,
        other => other.udata_value()?,
    };
    let Some(base) = base.filter(|base| (1..=8).contains(&base.size)) else {
        return Some(if die.number(dw::DW_AT_const_value).is_some() { value.into() } else { (value as i64).into() });
    };
    let unused = 64 - 8 * base.size;
    let top = value << unused;
    Some(if base.class == Class::Signed { (top as i64 >> unused).into() } else { (top >> unused).into() })
}
