//! Rewrites a compiler's DWARF so that its functions can be folded, moved and dropped one by one.
//!
//! A Mach-O object has all its functions in one section, and its DWARF steps from one to the next with no relocation:
//! in the line program, in the unit's own range, and in the lists that count from the unit's start. Here those are cut
//! at the *pieces* into which the link divides the code, and each part starts with an address of its own. No entry of
//! `.debug_info` changes its size, so the references between entries stay as they are.

mod lines;
mod lists;

use std::ops::Range;

use gimli::{Attribute, Reader as _, SectionId, constants as dw};

use self::lists::Lists;
use super::output::Output;
use super::read::{self, Slice, Unit, slice};

/// Gives an object's sections by their ELF names. Their addresses are those in the object.
pub type Sections<'s, 'a> = &'s dyn Fn(&str) -> &'a [u8];

/// What takes the place of one of the object's sections.
pub struct Rewritten {
    pub out: Output,
    /// The offset of each new field of 8 bytes, and the address in the object that it stands for.
    pub addresses: Vec<(u32, u64)>,
    /// The stretches of the old section whose relocations carry over, each with its new offset.
    pub copies: Vec<(Range<usize>, u32)>,
}

/// Whether `scatter` can rewrite these sections. A unit that ends at an address, as an assembler's does and as all do
/// before DWARF 4, has no field of the right size for the offset of a range list.
pub fn is_possible(sections: Sections<'_, '_>) -> bool {
    let dwarf = read::load(sections);
    let fits = |header: gimli::UnitHeader<Slice<'_>>| -> gimli::Result<bool> {
        let root = header.entry(&header.abbreviations(&dwarf.debug_abbrev)?, header.root_offset())?;
        let has_room = root.attr(dw::DW_AT_high_pc).is_none_or(|it| it.form() == dw::DW_FORM_data4);
        Ok(has_room && header.version() >= 4 && (header.format(), header.address_size()) == (gimli::Format::Dwarf32, 8))
    };
    lists::have_one_table(sections) && dwarf.units().all(|header| header.and_then(fits).unwrap_or(false))
}

/// `pieces` are the addresses of the code that is kept, in order. What describes other code is left out.
pub fn scatter(sections: Sections<'_, '_>, pieces: &[Range<u64>]) -> gimli::Result<Vec<Rewritten>> {
    let copy = |id: SectionId| {
        let (mut copy, old) = (Rewritten::new(id), slice(sections(id.name())));
        copy.carry(old, old);
        copy
    };
    let mut scatter = Scatter {
        sections,
        pieces,
        info: copy(SectionId::DebugInfo),
        abbreviations: copy(SectionId::DebugAbbrev),
        lines: Rewritten::new(SectionId::DebugLine),
        lists: Lists::new(sections, pieces),
    };
    let dwarf = read::load(sections);
    for header in dwarf.units() {
        scatter.unit(dwarf.unit(header?)?.unit_ref(&dwarf))?;
    }
    // Readers take a unit's own ranges where `.debug_aranges` leaves it out.
    let rest = [scatter.info, scatter.abbreviations, scatter.lines, Rewritten::new(SectionId::DebugAranges)];
    Ok(scatter.lists.finish().chain(rest).collect())
}

struct Scatter<'s, 'a> {
    sections: Sections<'s, 'a>,
    pieces: &'s [Range<u64>],
    info: Rewritten,
    abbreviations: Rewritten,
    lines: Rewritten,
    lists: Lists<'s, 'a>,
}

impl<'a> Scatter<'_, 'a> {
    fn unit(&mut self, unit: Unit<'_, 'a>) -> gimli::Result<()> {
        let (start, mut entries) = (unit.header.offset().0, unit.entries_raw(None)?);
        while !entries.is_empty() {
            let is_root = entries.next_offset() == unit.header.root_offset();
            let Some(abbreviation) = entries.read_abbreviation()? else { continue };
            for &spec in abbreviation.attributes() {
                let attribute = entries.read_attribute(spec)?;
                let offset = match (spec.name(), attribute.form()) {
                    (dw::DW_AT_high_pc, dw::DW_FORM_data4) if is_root => {
                        self.use_ranges(unit, abbreviation.code())?;
                        Some(self.unit_ranges(unit, &attribute))
                    }
                    (dw::DW_AT_stmt_list, dw::DW_FORM_sec_offset) if is_root => {
                        let offset = self.lines.out.position();
                        lines::rewrite(unit, slice((self.sections)(".debug_line")), self.pieces, &mut self.lines)?;
                        Some(offset)
                    }
                    _ => self.lists.rewrite(unit, attribute.value())?,
                };
                if let Some(offset) = offset {
                    self.info.out.patch(start + entries.next_offset().0 - 4, offset);
                }
            }
        }
        Ok(())
    }

    fn unit_ranges(&mut self, unit: Unit<'_, '_>, length: &Attribute<Slice<'_>>) -> u32 {
        let end = unit.low_pc.saturating_add(length.udata_value().unwrap_or(0));
        self.lists.add_range(unit, gimli::Range { begin: unit.low_pc, end })
    }

    /// Makes the abbreviation's `DW_AT_high_pc` a `DW_AT_ranges`. Each name and each form takes one byte.
    fn use_ranges(&mut self, unit: Unit<'_, '_>, code: u64) -> gimli::Result<()> {
        let section = slice((self.sections)(".debug_abbrev"));
        let mut rest = section;
        rest.skip(unit.header.debug_abbrev_offset().0)?;
        loop {
            let is_wanted = rest.read_uleb128()? == code;
            // The tag, and whether it has children.
            rest.skip_leb128().and_then(|()| rest.skip(1))?;
            loop {
                let at = rest.offset_from(section);
                match (dw::DwAt(rest.read_uleb128_u16()?), dw::DwForm(rest.read_uleb128_u16()?)) {
                    (dw::DW_AT_null, _) => break,
                    (dw::DW_AT_high_pc, _) if is_wanted => {
                        let spec = [dw::DW_AT_ranges.0 as u8, dw::DW_FORM_sec_offset.0 as u8];
                        self.abbreviations.out.bytes[at..at + 2].copy_from_slice(&spec);
                        return Ok(());
                    }
                    (_, dw::DW_FORM_implicit_const) => rest.skip_leb128()?,
                    _ => {}
                }
            }
        }
    }
}

impl Rewritten {
    fn new(id: SectionId) -> Self {
        Self { out: Output::new(id), addresses: Vec::new(), copies: Vec::new() }
    }

    fn address(&mut self, address: u64) {
        self.addresses.push((self.out.position(), address));
        self.out.put(&[0; 8]);
    }

    /// Appends a part of the old section, with its relocations.
    fn carry(&mut self, section: Slice<'_>, part: Slice<'_>) {
        let start = part.offset_from(section);
        self.copies.push((start..start + part.len(), self.out.position()));
        self.out.put(&part);
    }
}

/// The pieces that end past an address.
fn pieces_from(pieces: &[Range<u64>], address: u64) -> &[Range<u64>] {
    &pieces[pieces.partition_point(|piece| piece.end <= address)..]
}
