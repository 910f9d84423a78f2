//! Every unit of a library, and the way from one entry to another.

use foldhash::HashMap;
use gimli::constants as dw;
use gimli::{AttributeValue, DebugTypeSignature, DwAt, UnitOffset, UnitType};

use super::{Fault, Reading};
use crate::dwarf::read::{Dwarf, Entry, Slice, Unit};
use crate::model::limits::MAX_TYPE_NESTING;

/// Where an entry lies.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct At {
    pub unit: usize,
    pub offset: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    C,
    Cpp,
    Rust,
    /// Any other language. Its parameters may be passed in ways that their types do not show, as Fortran's are.
    Other,
}

/// An entry, and the unit that gives its attributes their meaning.
pub struct Die<'u, 'a> {
    pub at: At,
    pub unit: Unit<'u, 'a>,
    pub entry: Entry<'a>,
}

pub struct Units<'d, 'a> {
    dwarf: &'d Dwarf<'a>,
    /// The units of `.debug_info`, in order, and then those of `.debug_types`.
    all: Vec<gimli::Unit<Slice<'a>>>,
    /// How many of `all` lie in `.debug_info`.
    in_info: usize,
    dialects: Vec<Dialect>,
    signatures: HashMap<DebugTypeSignature, At>,
}

impl<'d, 'a> Units<'d, 'a> {
    pub fn read(dwarf: &'d Dwarf<'a>) -> Reading<Self> {
        let mut units =
            Self { dwarf, all: Vec::new(), in_info: 0, dialects: Vec::new(), signatures: HashMap::default() };
        for header in dwarf.units().chain(dwarf.type_units()) {
            let (unit, index) = (dwarf.unit(header?)?, units.all.len());
            if let UnitType::Type { type_signature, type_offset } = unit.type_() {
                units.signatures.insert(type_signature, At { unit: index, offset: type_offset.0 });
            }
            units.in_info += usize::from(unit.debug_info_offset().is_some());
            units.dialects.push(dialect(&unit.entry(unit.root_offset())?));
            units.all.push(unit);
        }
        Ok(units)
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn unit(&self, index: usize) -> Unit<'_, 'a> {
        self.all[index].unit_ref(self.dwarf)
    }

    pub fn dialect(&self, at: At) -> Dialect {
        self.dialects[at.unit]
    }

    pub fn die(&self, at: At) -> Reading<Die<'_, 'a>> {
        let unit = self.unit(at.unit);
        Ok(Die { at, unit, entry: unit.entry(UnitOffset(at.offset))? })
    }

    pub fn each_child<'u>(&'u self, of: At, mut visit: impl FnMut(&Die<'u, 'a>) -> Reading<()>) -> Reading<()> {
        let unit = self.unit(of.unit);
        let mut entries = unit.entries_raw(Some(UnitOffset(of.offset)))?;
        let mut die = Die { at: of, unit, entry: Entry::null() };
        entries.read_entry(&mut die.entry)?;
        while entries.next_depth() > 0 && !entries.is_empty() {
            if entries.next_depth() > 1 {
                if let Some(abbreviation) = entries.read_abbreviation()? {
                    entries.skip_attributes(abbreviation.attributes())?;
                }
            } else if entries.read_entry(&mut die.entry)? {
                die.at.offset = die.entry.offset.0;
                visit(&die)?;
            }
        }
        Ok(())
    }

    /// The entry that a reference names, unless that lies in another file.
    pub fn target(&self, from: At, reference: AttributeValue<Slice<'a>>) -> Option<At> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(At { unit: from.unit, offset: offset.0 }),
            AttributeValue::DebugInfoRef(offset) => {
                let after = self.all[..self.in_info].partition_point(|unit| unit.offset().0 <= offset.0);
                let unit = after.checked_sub(1)?;
                Some(At { unit, offset: offset.to_unit_offset(&self.all[unit].header)?.0 })
            }
            AttributeValue::DebugTypesRef(signature) => self.signatures.get(&signature).copied(),
            _ => None,
        }
    }

    /// The entry, then each that it refers to by `DW_AT_abstract_origin` or `DW_AT_specification`, in turn. Empty if
    /// any of those lies in another file.
    pub fn lineage(&self, mut at: At) -> Reading<Vec<Die<'_, 'a>>> {
        let mut lineage = Vec::new();
        while lineage.len() < MAX_TYPE_NESTING {
            let die = lineage.push_mut(self.die(at)?);
            let Some(reference) = die.value(dw::DW_AT_abstract_origin).or(die.value(dw::DW_AT_specification)) else {
                return Ok(lineage);
            };
            let Some(origin) = self.target(at, reference) else { return Ok(Vec::new()) };
            at = origin;
        }
        Err(Fault::TooDeep)
    }
}

impl<'a> Die<'_, 'a> {
    pub fn value(&self, name: DwAt) -> Option<AttributeValue<Slice<'a>>> {
        self.entry.attr_value(name)
    }

    pub fn number(&self, name: DwAt) -> Option<u64> {
        self.entry.attr(name)?.udata_value()
    }

    pub fn flag(&self, name: DwAt) -> bool {
        self.value(name) == Some(AttributeValue::Flag(true))
    }

    pub fn text(&self, name: DwAt) -> Option<&'a [u8]> {
        Some(self.unit.attr_string(self.value(name)?).ok()?.slice())
    }

    pub fn name(&self) -> &'a [u8] {
        self.text(dw::DW_AT_name).unwrap_or_default()
    }

    /// Whether a supplementary file, such as dwz makes, holds its name.
    pub fn is_named_elsewhere(&self) -> bool {
        matches!(self.value(dw::DW_AT_name), Some(AttributeValue::DebugStrRefSup(_)))
    }
}

fn dialect(root: &Entry) -> Dialect {
    // A partial unit has no language of its own.
    let Some(AttributeValue::Language(language)) = root.attr_value(dw::DW_AT_language) else { return Dialect::C };
    match language.static_string().and_then(|name| name.strip_prefix("DW_LANG_")).unwrap_or_default() {
        "C" | "C89" | "C99" | "C11" | "C17" | "C23" | "ObjC" => Dialect::C,
        name if name.contains("plus_plus") => Dialect::Cpp,
        "Rust" => Dialect::Rust,
        _ => Dialect::Other,
    }
}
