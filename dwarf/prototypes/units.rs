//! Every unit of a library, and the way from one entry to another.

use std::ops::Range;

use foldhash::HashMap;
use gimli::constants as dw;
use gimli::{AbbreviationsCacheStrategy, AttributeValue, DebugTypeSignature, DwAt, UnitOffset, UnitType};

use super::fault::{Fault, Reading};
use crate::dwarf::read::{self, Dwarf, Entry, Slice, Unit};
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

/// A file with DWARF: the library, its debug file, or an object that its debug map names.
pub struct DebugFile<'a> {
    dwarf: Dwarf<'a>,
    /// For an object, whose DWARF has addresses of its own: where the library has each of its symbols.
    pub addresses: Option<&'a HashMap<&'a [u8], u64>>,
}

impl<'a> DebugFile<'a> {
    /// `sections` gives a section by its ELF name.
    pub fn new(sections: &dyn Fn(&str) -> &'a [u8], addresses: Option<&'a HashMap<&'a [u8], u64>>) -> Self {
        let mut dwarf = read::load(sections);
        dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::Duplicates);
        Self { dwarf, addresses }
    }
}

pub struct Units<'d, 'a> {
    /// Each file, and which of `all` lie in its `.debug_info`.
    files: Vec<(&'d DebugFile<'a>, Range<usize>)>,
    /// For each file, the units of `.debug_info`, in order, and then those of `.debug_types`.
    all: Vec<gimli::Unit<Slice<'a>>>,
    /// By unit: its place in `files`, and its language.
    homes: Vec<(usize, Dialect)>,
    signatures: HashMap<DebugTypeSignature, At>,
}

impl<'d, 'a> Units<'d, 'a> {
    pub fn read(files: &'d [DebugFile<'a>]) -> Reading<Self> {
        let mut units = Self { files: Vec::new(), all: Vec::new(), homes: Vec::new(), signatures: HashMap::default() };
        for file in files {
            let (dwarf, mut in_info) = (&file.dwarf, units.all.len()..units.all.len());
            for header in dwarf.units().chain(dwarf.type_units()) {
                let (unit, index) = (dwarf.unit(header?)?, units.all.len());
                if let UnitType::Type { type_signature, type_offset } = unit.type_() {
                    units.signatures.insert(type_signature, At { unit: index, offset: type_offset.0 });
                }
                in_info.end += usize::from(unit.debug_info_offset().is_some());
                units.homes.push((units.files.len(), dialect(&unit.entry(unit.root_offset())?)));
                units.all.push(unit);
            }
            units.files.push((file, in_info));
        }
        Ok(units)
    }

    pub fn file(&self, unit: usize) -> &'d DebugFile<'a> {
        self.files[self.homes[unit].0].0
    }

    pub fn root(&self, unit: usize) -> Reading<Die<'_, 'a>> {
        self.die(At { unit, offset: self.unit(unit).root_offset().0 })
    }

    pub fn count(&self) -> usize {
        self.all.len()
    }

    pub fn unit(&self, index: usize) -> Unit<'_, 'a> {
        self.all[index].unit_ref(&self.file(index).dwarf)
    }

    pub fn dialect(&self, at: At) -> Dialect {
        self.homes[at.unit].1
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
        let mut depth_of_children = 1;
        while entries.next_depth() >= depth_of_children && !entries.is_empty() {
            if entries.next_depth() > depth_of_children {
                if let Some(abbreviation) = entries.read_abbreviation()? {
                    entries.skip_attributes(abbreviation.attributes())?;
                }
            } else if entries.read_entry(&mut die.entry)? {
                die.at.offset = die.entry.offset.0;
                visit(&die)?;
                // Functions' bodies are much of a unit, and GCC says where each ends.
                if die.entry.has_children
                    && let Some(AttributeValue::UnitRef(sibling)) = die.value(dw::DW_AT_sibling)
                    && sibling > entries.next_offset()
                {
                    (entries, depth_of_children) = (unit.entries_raw(Some(sibling))?, 0);
                }
            }
        }
        Ok(())
    }

    /// The entry that a reference names, unless that lies in another file.
    pub fn target(&self, from: At, reference: AttributeValue<Slice<'a>>) -> Option<At> {
        match reference {
            AttributeValue::UnitRef(offset) => Some(At { unit: from.unit, offset: offset.0 }),
            AttributeValue::DebugInfoRef(offset) => {
                let in_info = &self.files[self.homes[from.unit].0].1;
                let after = self.all[in_info.clone()].partition_point(|unit| unit.offset().0 <= offset.0);
                let unit = in_info.start + after.checked_sub(1)?;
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
