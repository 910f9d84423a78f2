//! The index of a neutral object. It is made from the entries once they are written, so that a lowering which asks for
//! no index pays nothing.

use gimli::constants as dw;
use gimli::{Abbreviations, AttributeValue, Encoding, Operation, SectionId, UnitHeader, UnitType};

use super::{Entry, Index, Parent, Unit};
use crate::dwarf::output::{Output, Pending};
use crate::dwarf::read::{self, Slice};
use crate::model::error::{Error, Result};

/// `.debug_names` and `.debug_str` for the sections that `unit::describe` has written; nothing if it wrote none.
pub fn of_object(sections: &[Output]) -> Result<Vec<Output>> {
    let section = |name: &str| sections.iter().find(|it| it.id.name() == name).map_or(&[][..], |it| &it.bytes[..]);
    let mut index = Index::default();
    index.add_units(&read::load(&section)).map_err(Error::internal)?;
    if index.names.is_empty() {
        return Ok(Vec::new());
    }
    // The entries hold their names inline, but an index can only point into `.debug_str`.
    let mut strings = Output::new(SectionId::DebugStr);
    for (text, name) in &mut index.names {
        name.offset = strings.position();
        strings.put(text);
        strings.byte(0);
    }
    // lld merges only numbers of a fixed size.
    let names = index.write(dw::DW_FORM_data4, |out, section, offset| out.pending(4, Pending::Offset(section), offset));
    Ok(vec![names.checked()?, strings.checked()?])
}

impl<'a> Index<'a> {
    fn add_units(&mut self, dwarf: &read::Dwarf<'a>) -> gimli::Result<()> {
        // The units share one table.
        let abbreviations = dwarf.debug_abbrev.abbreviations(gimli::DebugAbbrevOffset(0))?;
        for header in dwarf.units() {
            let header = header?;
            if header.type_() == UnitType::Compilation {
                self.add_unit(&header, &abbreviations)?;
            }
        }
        Ok(())
    }

    fn add_unit(&mut self, header: &UnitHeader<Slice<'a>>, abbreviations: &Abbreviations) -> gimli::Result<()> {
        let unit = Unit::Compilation(self.units.len() as u32);
        self.units.push(header.offset().0 as u32);
        let (mut entries, mut function_depth) = (header.entries(abbreviations), None);
        while let Some(entry) = entries.next_dfs()? {
            let (tag, depth) = (entry.tag(), entry.depth());
            let enclosing = function_depth.filter(|&outer| outer < depth);
            function_depth = enclosing.or((tag == dw::DW_TAG_subprogram).then_some(depth));
            if !is_listed(entry, enclosing.is_some(), header.encoding()) {
                continue;
            }
            let names = match entry.attr_value(dw::DW_AT_abstract_origin) {
                Some(AttributeValue::UnitRef(origin)) => names(&header.entry(abbreviations, origin)?),
                _ => names(entry),
            };
            for name in names.into_iter().flatten() {
                self.add(name, 0, Entry { tag, unit, offset: entry.offset().0 as u32, parent: Parent::Unstated });
            }
        }
        Ok(())
    }
}

/// Whether DWARF 5, 6.1.1.1, wants the entry in an index. Globals with no address are listed too, as clang's are.
fn is_listed(entry: &read::Entry<'_>, is_in_function: bool, encoding: Encoding) -> bool {
    match entry.tag() {
        _ if entry.has_attr(dw::DW_AT_declaration) => false,
        dw::DW_TAG_subprogram | dw::DW_TAG_inlined_subroutine | dw::DW_TAG_label => {
            entry.has_attr(dw::DW_AT_low_pc) || entry.has_attr(dw::DW_AT_ranges)
        }
        dw::DW_TAG_variable => !is_in_function || is_static(entry, encoding),
        dw::DW_TAG_compile_unit
        | dw::DW_TAG_formal_parameter
        | dw::DW_TAG_member
        | dw::DW_TAG_enumerator
        | dw::DW_TAG_template_type_parameter
        | dw::DW_TAG_template_value_parameter => false,
        _ => true,
    }
}

fn is_static(variable: &read::Entry<'_>, encoding: Encoding) -> bool {
    let Some(AttributeValue::Exprloc(location)) = variable.attr_value(dw::DW_AT_location) else { return false };
    let mut operations = location.operations(encoding);
    std::iter::from_fn(|| operations.next().ok()?).any(|it| matches!(it, Operation::Address { .. } | Operation::TLS))
}

/// The entry's name, and its linkage name if that differs.
fn names<'a>(entry: &read::Entry<'a>) -> [Option<&'a [u8]>; 2] {
    let [name, linkage] = [dw::DW_AT_name, dw::DW_AT_linkage_name].map(|name| match entry.attr_value(name) {
        Some(AttributeValue::String(text)) => Some(text.slice()),
        _ => None,
    });
    let anonymous = (entry.tag() == dw::DW_TAG_namespace).then_some(&b"(anonymous namespace)"[..]);
    [name.or(anonymous), linkage.filter(|_| linkage != name)]
}
