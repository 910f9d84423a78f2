//! Reads a unit's macros from `.debug_macro` (DWARF 5, section 6.3) or the older `.debug_macinfo`.
//!
//! Both list each `#define` and `#undef` in the order in which the compiler met them, between marks for the start and
//! the end of each file. GCC moves a header's run of definitions to a list of its own, which every unit imports.

use foldhash::{HashMap, HashSet};
use gimli::constants as dw;
use gimli::{DebugMacinfoOffset, DebugMacroOffset, MacroEntry, MacroIter, MacroString};

use super::fault::{Fault, Reading};
use super::sources::{Owner, Sources};
use super::units::Die;
use crate::dwarf::read::Slice;
use crate::model::limits::MAX_TYPE_NESTING;

/// By a macro's name, the rest of its definition: any parameters, a space, and its body.
pub type Table<'a> = HashMap<&'a str, &'a str>;

/// Whether the unit with this root lists its macros.
pub fn are_listed(root: &Die) -> bool {
    [dw::DW_AT_macros, dw::DW_AT_GNU_macros, dw::DW_AT_macro_info].into_iter().any(|name| root.entry.has_attr(name))
}

/// The macros that the unit's public files leave defined. What the library's own files do to them later is hidden
/// from clients.
pub fn public<'a>(root: &Die<'_, 'a>, sources: &Sources) -> Reading<Table<'a>> {
    read(root, sources, true)
}

/// The macros of the other files, of the command line and of the compiler, which public ones may be made of.
pub fn others<'a>(root: &Die<'_, 'a>, sources: &Sources) -> Reading<Table<'a>> {
    read(root, sources, false)
}

fn read<'a>(root: &Die<'_, 'a>, sources: &Sources, wants_public: bool) -> Reading<Table<'a>> {
    let offset = |name| {
        let value = root.entry.attr(name)?.raw_value();
        value.offset_value().or_else(|| value.udata_value()?.try_into().ok())
    };
    let mut list = match (offset(dw::DW_AT_macros).or(offset(dw::DW_AT_GNU_macros)), offset(dw::DW_AT_macro_info)) {
        (Some(offset), _) => root.unit.macros(DebugMacroOffset(offset))?,
        (None, Some(offset)) => root.unit.macinfo(DebugMacinfoOffset(offset))?,
        (None, None) => return Ok(Table::default()),
    };
    let mut reader = Reader { root, wants_public, table: Table::default(), imported: HashSet::default() };
    // For each file that is open: whether it is public.
    let mut open = Vec::new();
    while let Some(entry) = list.next()? {
        match entry {
            MacroEntry::StartFile { file, .. } => open.push(sources.owner(root.at.unit, file) == Owner::Public),
            MacroEntry::EndFile => _ = open.pop(),
            // Line 0 is the compiler's or the command line's, whichever file is open.
            MacroEntry::Define { line: 0, .. } if !wants_public => reader.apply(entry, 0)?,
            _ if (open.last() == Some(&true)) == wants_public => reader.apply(entry, 0)?,
            _ => {}
        }
    }
    Ok(reader.table)
}

struct Reader<'r, 'u, 'a> {
    root: &'r Die<'u, 'a>,
    wants_public: bool,
    table: Table<'a>,
    imported: HashSet<usize>,
}

impl<'a> Reader<'_, '_, 'a> {
    fn apply(&mut self, entry: MacroEntry<Slice<'a>>, depth: usize) -> Reading<()> {
        match entry {
            MacroEntry::Define { line: 0, .. } if self.wants_public => {}
            MacroEntry::Define { text, .. } => {
                let definition = self.text(&text)?.map(|it| it.split_at(it.find([' ', '(']).unwrap_or(it.len())));
                self.table.extend(definition);
            }
            MacroEntry::Undef { name, .. } if self.wants_public => {
                let name = self.text(&name)?.unwrap_or_default();
                self.table.remove(name.trim_end());
            }
            MacroEntry::Import { .. } if depth >= MAX_TYPE_NESTING => return Err(Fault::TooDeep),
            MacroEntry::Import { offset } if self.imported.insert(offset.0) => {
                self.import(self.root.unit.macros(offset)?, depth + 1)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn import(&mut self, mut list: MacroIter<Slice<'a>>, depth: usize) -> Reading<()> {
        // Where a linker has zeroed an import of a list that it dropped, that leads to the first unit's own list.
        while let Some(entry) = list.next()?.filter(|entry| !matches!(entry, MacroEntry::StartFile { .. })) {
            self.apply(entry, depth)?;
        }
        Ok(())
    }

    /// `None` for a text that lies in another file, or is not UTF-8.
    fn text(&self, text: &MacroString<Slice<'a>>) -> Reading<Option<&'a str>> {
        match text {
            MacroString::Supplementary(_) => Ok(None),
            _ => Ok(str::from_utf8(text.string(self.root.unit)?.slice()).ok()),
        }
    }
}
