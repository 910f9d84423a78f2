//! Rewrites range lists and location lists, so that each entry counts from the start of its own piece.

use std::ops::Range;

use foldhash::HashMap;
use gimli::{AttributeValue, SectionId, constants as dw};

use super::{Rewritten, Sections, pieces_from};
use crate::dwarf::read::{Slice, Unit, slice};

/// The sections of ranges and of locations: first those of DWARF 4, and then those of DWARF 5, which have a header.
const SECTIONS: [SectionId; 4] =
    [SectionId::DebugRanges, SectionId::DebugLoc, SectionId::DebugRngLists, SectionId::DebugLocLists];
/// The header of a table with no offsets: its length, its version, the sizes of an address and of a segment selector,
/// and the number of offsets.
const EMPTY_HEADER: [u8; 12] = [0, 0, 0, 0, 5, 0, 8, 0, 0, 0, 0, 0];

/// A range, and in a location list its expression.
type Entry<'a> = (gimli::Range, Option<Slice<'a>>);

pub struct Lists<'s, 'a> {
    sections: Sections<'s, 'a>,
    pieces: &'s [Range<u64>],
    /// In the order of `SECTIONS`.
    new: [Rewritten; 4],
    /// Where each list went, by its section and its old offset. Entries may share one.
    moved: HashMap<(usize, usize), u32>,
}

/// Whether each section of DWARF 5 holds at most one table, to which lists can then be added.
pub fn have_one_table(sections: Sections<'_, '_>) -> bool {
    let is_one = |bytes: &[u8]| word(bytes, 0).is_some_and(|it| it + 4 == bytes.len()) && head(bytes).is_some();
    SECTIONS[2..].iter().map(|id| sections(id.name())).all(|bytes| bytes.is_empty() || is_one(bytes))
}

fn word(bytes: &[u8], at: usize) -> Option<usize> {
    Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?) as usize)
}

/// A table's header and its offsets.
fn head(table: &[u8]) -> Option<&[u8]> {
    table.get(..EMPTY_HEADER.len() + 4 * word(table, 8)?)
}

fn section_index(unit: Unit<'_, '_>, holds_locations: bool) -> usize {
    2 * usize::from(unit.header.version() >= 5) + usize::from(holds_locations)
}

impl<'s, 'a> Lists<'s, 'a> {
    pub fn new(sections: Sections<'s, 'a>, pieces: &'s [Range<u64>]) -> Self {
        let mut new = SECTIONS.map(Rewritten::new);
        for table in &mut new[2..] {
            table.out.put(head(sections(table.out.id.name())).unwrap_or(&EMPTY_HEADER));
        }
        Self { sections, pieces, new, moved: HashMap::default() }
    }

    /// Rewrites the list that an attribute names, if it names one. Returns what the attribute has to hold, unless that
    /// is an index, which stays.
    pub fn rewrite(&mut self, unit: Unit<'_, 'a>, value: AttributeValue<Slice<'a>>) -> gimli::Result<Option<u32>> {
        let new = if let Some(old) = unit.attr_ranges_offset(value)? {
            let entries = unit.ranges(old)?.map(|range| Ok((range?, None)));
            self.move_list(section_index(unit, false), old.0, entries)?
        } else if let Some(old) = unit.attr_locations_offset(value)? {
            let entries = unit.locations(old)?.map(|entry| entry.map(|it| (it.range, Some(it.data.0))));
            self.move_list(section_index(unit, true), old.0, entries)?
        } else {
            return Ok(None);
        };
        let (table, base, index) = match value {
            AttributeValue::DebugRngListsIndex(index) => (&mut self.new[2], unit.rnglists_base.0, index.0),
            AttributeValue::DebugLocListsIndex(index) => (&mut self.new[3], unit.loclists_base.0, index.0),
            _ => return Ok(Some(new)),
        };
        if base != EMPTY_HEADER.len() || word(&table.out.bytes, 8).is_none_or(|count| index >= count) {
            return Err(gimli::Error::OffsetOutOfBounds(index as u64));
        }
        table.out.patch(base + 4 * index, new.wrapping_sub(base as u32));
        Ok(None)
    }

    /// Adds a list for one range, and returns its offset.
    pub fn add_range(&mut self, unit: Unit<'_, '_>, range: gimli::Range) -> u32 {
        self.add(section_index(unit, false), &[(range, None)])
    }

    pub fn finish(mut self) -> impl Iterator<Item = Rewritten> {
        for table in &mut self.new[2..] {
            match table.out.bytes == EMPTY_HEADER {
                true => table.out.bytes.clear(),
                false => table.out.close(0),
            }
        }
        self.new.into_iter()
    }

    fn move_list(
        &mut self,
        section: usize,
        old: usize,
        entries: impl Iterator<Item = gimli::Result<Entry<'a>>>,
    ) -> gimli::Result<u32> {
        if let Some(&new) = self.moved.get(&(section, old)) {
            return Ok(new);
        }
        let new = self.add(section, &entries.collect::<gimli::Result<Vec<_>>>()?);
        self.moved.insert((section, old), new);
        Ok(new)
    }

    fn add(&mut self, section: usize, entries: &[Entry<'a>]) -> u32 {
        let (new, old) = (&mut self.new[section], slice((self.sections)(SECTIONS[section].name())));
        let (base_kind, pair_kind) = match new.out.id {
            SectionId::DebugRngLists => (&[dw::DW_RLE_base_address.0][..], Some(dw::DW_RLE_offset_pair.0)),
            SectionId::DebugLocLists => (&[dw::DW_LLE_base_address.0][..], Some(dw::DW_LLE_offset_pair.0)),
            _ => (&[0xff; 8][..], None),
        };
        let (start, mut base) = (new.out.position(), None);
        for &(range, expression) in entries.iter().filter(|(range, _)| range.begin < range.end) {
            for piece in pieces_from(self.pieces, range.begin).iter().take_while(|piece| piece.start < range.end) {
                if base.replace(piece.start) != Some(piece.start) {
                    new.out.put(base_kind);
                    new.address(piece.start);
                }
                let pair = [range.begin.max(piece.start), range.end.min(piece.end)].map(|at| at - piece.start);
                let length = expression.map(|expression| expression.len() as u64);
                if let Some(kind) = pair_kind {
                    new.out.byte(kind);
                    pair.into_iter().chain(length).for_each(|number| new.out.unsigned(number));
                } else {
                    new.out.put(pair.map(u64::to_le_bytes).as_flattened());
                    length.into_iter().for_each(|length| new.out.put(&(length as u16).to_le_bytes()));
                }
                expression.into_iter().for_each(|expression| new.carry(old, expression));
            }
        }
        new.out.put(if pair_kind.is_some() { &[0] } else { &[0; 16] });
        start
    }
}
