//! `.gdb_index`, which tells gdb the unit to read for a name or an address.
//!
//! gdb trusts the index: what it lacks cannot be found, and a type unit that it does not list cannot be followed.
//! The layout is in the appendix ".gdb_index section format" of gdb's manual.

use std::ops::Range;

use gimli::{UnitHeader, UnitType};
use indexmap::IndexMap;
use rayon::prelude::*;

use super::read::{self, Dwarf, Slice};
use super::unit_names::{self, Name};
use crate::model::error::Problem;

/// Version 9 adds only a shortcut to `main`, and gdb before 15 ignores an index of that version.
const VERSION: u32 = 8;

/// An entry of a name's CU vector holds a unit's index in this many bits, and the symbol's kind above them.
const UNIT_BITS: u32 = 24;

type Header<'a> = UnitHeader<Slice<'a>>;

/// Each name's CU vector, which lists the units that define it. Names are in the order in which they were first seen.
type Uses<'n> = IndexMap<&'n [u8], Vec<u32>, foldhash::fast::FixedState>;

/// Indexes an image. `sections` gives a section's relocated bytes by its ELF name, and nothing for one that is absent.
/// Unless `zero_is_live`, code at address 0 is code that was dropped.
pub fn build<'a>(sections: &(dyn Fn(&str) -> &'a [u8] + Sync), zero_is_live: bool) -> Result<Vec<u8>, Problem> {
    let damaged = |error: gimli::Error| format!("the debug information is damaged: {error}");
    let dwarf = read::load(sections);
    let units = units(&dwarf).map_err(damaged)?;
    if units.len() > 1 << UNIT_BITS {
        return Err(format!("the index holds at most {} units", 1 << UNIT_BITS).into());
    }
    let (code_units, type_units) = units.split_at(units.partition_point(|unit| type_of(unit).is_none()));
    if type_units.first().map(Header::section) != type_units.last().map(Header::section) {
        let mixed = "the index cannot hold type units of both DWARF 4 and DWARF 5";
        return Err(Problem::new(mixed, "compile with one version"));
    }

    let (ranges, names) = rayon::join(
        || code_units.par_iter().map(|unit| live_ranges(&dwarf, unit, zero_is_live)).collect::<Vec<_>>(),
        || unit_names::of_units(&dwarf, sections, &units),
    );
    let ranges = ranges.into_iter().collect::<Result<Vec<_>, _>>().map_err(damaged)?;
    let (table, pool) = symbol_table(&uses(&names.map_err(damaged)?));
    join([code_unit_list(code_units), type_unit_list(type_units), address_list(&ranges), table, pool])
        .ok_or_else(|| "the index would be larger than its limit of 4 GiB".into())
}

/// All units in the order in which the index numbers them: type units last.
fn units<'a>(dwarf: &Dwarf<'a>) -> gimli::Result<Vec<Header<'a>>> {
    let mut units = dwarf.units().chain(dwarf.type_units()).collect::<gimli::Result<Vec<_>>>()?;
    units.sort_by_key(|unit| type_of(unit).is_some());
    Ok(units)
}

/// A type unit's type: its offset in the unit, and its signature.
fn type_of(unit: &Header) -> Option<[u64; 2]> {
    match unit.type_() {
        UnitType::Type { type_signature, type_offset } | UnitType::SplitType { type_signature, type_offset } => {
            Some([type_offset.0 as u64, type_signature.0])
        }
        _ => None,
    }
}

fn live_ranges<'a>(dwarf: &Dwarf<'a>, header: &Header<'a>, zero_is_live: bool) -> gimli::Result<Vec<Range<u64>>> {
    let mut live = Vec::new();
    for range in dwarf.unit_ranges(&dwarf.unit(*header)?)? {
        let gimli::Range { begin, end } = range?;
        if (zero_is_live || begin != 0) && begin < end && !header.is_tombstone_address(begin) {
            live.push(begin..end);
        }
    }
    Ok(live)
}

fn code_unit_list(units: &[Header]) -> Vec<u8> {
    let words = units.iter().flat_map(|unit| [unit.offset().0 as u64, unit.length_including_self() as u64]);
    words.flat_map(u64::to_le_bytes).collect()
}

fn type_unit_list(units: &[Header]) -> Vec<u8> {
    let rows = units.iter().filter_map(|unit| type_of(unit).map(|[at, hash]| [unit.offset().0 as u64, at, hash]));
    rows.flatten().flat_map(u64::to_le_bytes).collect()
}

fn address_list(ranges: &[Vec<Range<u64>>]) -> Vec<u8> {
    let mut list = Vec::new();
    for (unit, ranges) in (0u32..).zip(ranges) {
        for range in ranges {
            list.extend(range.start.to_le_bytes());
            list.extend(range.end.to_le_bytes());
            list.extend(unit.to_le_bytes());
        }
    }
    list
}

fn uses<'n>(names: &'n [Vec<Name>]) -> Uses<'n> {
    let mut uses = Uses::default();
    for (unit, names) in (0u32..).zip(names) {
        for name in names {
            let all = uses.entry(&*name.text).or_default();
            let this = u32::from(name.flags) << UNIT_BITS | unit;
            if all.last() != Some(&this) {
                all.push(this);
            }
        }
    }
    uses
}

/// The hash table, and the constant pool of CU vectors and names that it points into.
fn symbol_table(uses: &Uses) -> (Vec<u8>, Vec<u8>) {
    let mut pool = Vec::new();
    let mut lists = Vec::with_capacity(uses.len());
    for all in uses.values() {
        lists.push(pool.len() as u32);
        pool.extend((all.len() as u32).to_le_bytes());
        pool.extend(all.iter().flat_map(|one| one.to_le_bytes()));
    }

    let mut slots = vec![None; (uses.len() * 4 / 3 + 2).next_power_of_two()];
    let mask = slots.len() - 1;
    for (name, list) in uses.keys().zip(lists) {
        let hash = hash(name) as usize;
        let step = hash.wrapping_mul(17) & mask | 1;
        let mut slot = hash & mask;
        while slots[slot].is_some() {
            slot = (slot + step) & mask;
        }
        slots[slot] = Some([pool.len() as u32, list]);
        pool.extend_from_slice(name);
        pool.push(0);
    }
    (slots.into_iter().flat_map(Option::unwrap_or_default).flat_map(u32::to_le_bytes).collect(), pool)
}

fn hash(name: &[u8]) -> u32 {
    name.iter()
        .fold(0, |sum: u32, byte| sum.wrapping_mul(67).wrapping_add(byte.to_ascii_lowercase().into()).wrapping_sub(113))
}

/// Puts the header before the areas, unless an offset would not fit its 32 bits.
fn join<const N: usize>(areas: [Vec<u8>; N]) -> Option<Vec<u8>> {
    let mut index = VERSION.to_le_bytes().to_vec();
    let mut offset = 4 * (N as u32 + 1);
    for area in &areas {
        index.extend(offset.to_le_bytes());
        offset = offset.checked_add(area.len().try_into().ok()?)?;
    }
    areas.into_iter().for_each(|area| index.extend(area));
    Some(index)
}
