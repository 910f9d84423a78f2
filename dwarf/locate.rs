//! Finds the place in the source that an address came from, for error messages and reports.

use std::collections::BTreeSet;

use gimli::{AttributeValue, Operation};

use super::read::{self, Entry, Unit};

/// `file:line` of the code at `address`, or of the variable that starts there.
///
/// A damaged unit is skipped, so that the error being reported is not lost for want of a line number.
pub fn source_of<'a>(sections: &dyn Fn(&str) -> &'a [u8], address: u64) -> Option<String> {
    let dwarf = read::load(sections);
    let mut headers = dwarf.units();
    std::iter::from_fn(|| headers.next().ok()?).find_map(|header| {
        let unit = dwarf.unit(header).ok()?;
        let unit = unit.unit_ref(&dwarf);
        let (file, line) = code_at(unit, address).or_else(|| variable_at(unit, address))?;
        Some(format!("{}:{line}", read::file_name(unit, file)?))
    })
}

/// A place in the source.
#[derive(Clone)]
pub struct Source {
    pub file: String,
    pub line: u64,
}

/// The source of the code at each address, from one pass over the line tables. A damaged unit is skipped.
pub fn sources_of<'a>(
    sections: &dyn Fn(&str) -> &'a [u8],
    addresses: impl Iterator<Item = u64>,
) -> Vec<Option<Source>> {
    let mut wanted: BTreeSet<_> = addresses.zip(0usize..).collect();
    let (mut sources, dwarf) = (vec![None; wanted.len()], read::load(sections));
    let mut headers = dwarf.units();
    while let Ok(Some(header)) = headers.next() {
        let Ok(unit) = dwarf.unit(header) else { continue };
        let Some(mut rows) = unit.line_program.clone().map(|program| program.rows()) else { continue };
        let mut covering: Option<(u64, u64, u64)> = None;
        while let Ok(Some((_, row))) = rows.next_row() {
            if let Some((start, file, line)) = covering.filter(|&(start, ..)| start < row.address()) {
                for (_, index) in wanted.extract_if((start, 0)..(row.address(), 0), |_| true) {
                    sources[index] = read::file_name(unit.unit_ref(&dwarf), file).map(|file| Source { file, line });
                }
            }
            // A row of line 0 is skipped, so its code keeps the line of the row before.
            let own = row.line().map(|line| (row.address(), row.file_index(), line.get()));
            covering = own.or(covering).filter(|_| !row.end_sequence());
        }
    }
    sources
}

/// The path of the first unit's source file.
pub fn first_source<'a>(sections: &dyn Fn(&str) -> &'a [u8]) -> Option<String> {
    // Only the unit's first entry is wanted, and not its line program.
    let dwarf = read::load(sections);
    let header = dwarf.units().next().ok()??;
    let abbreviations = dwarf.abbreviations(&header).ok()?;
    let mut entries = header.entries(&abbreviations);
    let root = entries.next_dfs().ok()??;
    let string = |name| match (root.attr_value(name)?, root.attr_value(gimli::DW_AT_str_offsets_base)) {
        (AttributeValue::DebugStrOffsetsIndex(index), Some(AttributeValue::DebugStrOffsetsBase(base))) => {
            dwarf.string(dwarf.debug_str_offsets.get_str_offset(header.format(), base, index).ok()?).ok()
        }
        (value, _) => dwarf.attr_line_string(value).ok(),
    };
    let name = string(gimli::DW_AT_name)?.to_string_lossy();
    let folder = if name.starts_with('/') { None } else { string(gimli::DW_AT_comp_dir) };
    Some(folder.map_or(name.to_string(), |folder| format!("{}/{name}", folder.to_string_lossy().trim_end_matches('/'))))
}

/// The file's index and the line of the row that covers `address`.
fn code_at(unit: Unit, address: u64) -> Option<(u64, u64)> {
    let mut rows = unit.line_program.clone()?.rows();
    let mut covering = None;
    while let Some((_, row)) = rows.next_row().ok()? {
        if row.address() > address && covering.is_some() {
            return covering;
        }
        if row.end_sequence() || row.address() > address {
            covering = None;
        } else if let Some(line) = row.line() {
            // A row of line 0 is skipped, so its code keeps the line of the row before.
            covering = Some((row.file_index(), line.get()));
        }
    }
    None
}

/// The file's index and the line at which the variable at `address` is declared.
fn variable_at(unit: Unit, address: u64) -> Option<(u64, u64)> {
    let mut entries = unit.entries();
    while let Some(entry) = entries.next_dfs().ok()? {
        if entry.tag() != gimli::DW_TAG_variable || address_of(unit, entry) != Some(address) {
            continue;
        }
        // A definition states only what differs from its earlier declaration.
        let declaration = match entry.attr_value(gimli::DW_AT_specification) {
            Some(AttributeValue::UnitRef(offset)) => unit.entry(offset).ok(),
            _ => None,
        };
        let number = |name| entry.attr(name).or_else(|| declaration.as_ref()?.attr(name))?.udata_value();
        return Some((number(gimli::DW_AT_decl_file)?, number(gimli::DW_AT_decl_line)?));
    }
    None
}

fn address_of<'a>(unit: Unit<'_, 'a>, variable: &Entry<'a>) -> Option<u64> {
    let expression = variable.attr(gimli::DW_AT_location)?.exprloc_value()?;
    let mut operations = expression.operations(unit.encoding());
    let address = match operations.next().ok()?? {
        Operation::Address { address } => address,
        Operation::AddressIndex { index } => unit.address(index).ok()?,
        _ => return None,
    };
    // If more operations follow, the address is the variable's value or part of a computation, and not its location.
    operations.next().ok()?.is_none().then_some(address)
}
