//! `.debug_aranges`: which unit describes each address.
//!
//! Apple's compilers write none, but dsymutil always does. So in a `.dSYM` lldb looks nowhere else, and a unit that the
//! table leaves out has no lines and no variables.

use std::ops::Range;

use gimli::{AttributeValue, constants as dw};

use super::read::{Dwarf, Unit};

const VERSION: u16 = 2;
/// The size of an address, and of a segment selector; then padding, which aligns the pairs to their own size.
const SIZES: [u8; 6] = [8, 0, 0, 0, 0, 0];

/// The table for one object's units, whose addresses have been relocated. `start` is where its `.debug_info` lies in
/// the joined section.
pub fn table(dwarf: &Dwarf<'_>, start: u64) -> gimli::Result<Vec<u8>> {
    let (mut out, mut headers) = (Vec::new(), dwarf.units());
    while let Some(header) = headers.next()? {
        let mut ranges = live_ranges(dwarf.unit(header)?.unit_ref(dwarf))?;
        if ranges.is_empty() {
            continue;
        }
        // A pair of zeros ends the list.
        ranges.push(0..0);
        out.extend((12 + 16 * ranges.len() as u32).to_le_bytes());
        out.extend(VERSION.to_le_bytes());
        out.extend(((start + header.offset().0 as u64) as u32).to_le_bytes());
        out.extend(SIZES);
        out.extend(ranges.iter().flat_map(|range| [range.start, range.end - range.start]).flat_map(u64::to_le_bytes));
    }
    Ok(out)
}

/// The unit's code, less what was dropped. gimli's `unit_ranges` would overflow as it added a length to a tombstone.
fn live_ranges(unit: Unit<'_, '_>) -> gimli::Result<Vec<Range<u64>>> {
    let (root, mut ranges) = (unit.entry(unit.header.root_offset())?, Vec::new());
    if let Some(value) = root.attr_value(dw::DW_AT_ranges) {
        for range in unit.attr_ranges(value)?.into_iter().flatten() {
            ranges.push(range.map(|range| range.begin..range.end)?);
        }
    } else if let Some(value) = root.attr_value(dw::DW_AT_high_pc) {
        let end = match value {
            AttributeValue::Udata(length) => unit.low_pc.checked_add(length),
            address => unit.attr_address(address)?,
        };
        ranges.extend(end.map(|end| unit.low_pc..end));
    }
    ranges.retain(|range| !range.is_empty() && !unit.header.is_tombstone_address(range.start));
    Ok(ranges)
}
