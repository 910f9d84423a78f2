//! Finds the fields by which one DWARF section points into another.
//!
//! Mach-O objects give those fields no relocations, since their sections were never meant to be joined. So a link that
//! joins them has to read the DWARF to learn what to adjust.

use gimli::{Reader, SectionId, constants as dw};

use super::read::{Slice, slice};

/// Calls `found` with the position of each cross-section offset in `bytes`, and the section that it points into. The
/// offsets take four bytes: 64-bit DWARF is refused.
pub fn each(
    id: SectionId,
    bytes: &[u8],
    abbreviations: &[u8],
    found: impl FnMut(usize, SectionId),
) -> gimli::Result<()> {
    let mut finder = Finder { section: slice(bytes), found };
    let units = |finder: &mut Finder<'_, _>, read: fn(&mut Finder<'_, _>, Slice<'_>) -> gimli::Result<()>| {
        let mut rest = slice(bytes);
        while !rest.is_empty() {
            let length = rest.read_u32()?;
            read(finder, rest.split(length as usize)?)?;
        }
        Ok(())
    };
    match id {
        SectionId::DebugInfo => finder.info(abbreviations),
        SectionId::DebugLine => units(&mut finder, |finder, unit| finder.line_header(unit)),
        SectionId::DebugStrOffsets => units(&mut finder, |finder, unit| finder.string_offsets(unit)),
        SectionId::DebugAranges => units(&mut finder, |finder, mut unit| {
            unit.skip(2)?;
            finder.field(&mut unit, SectionId::DebugInfo)
        }),
        SectionId::DebugFrame => units(&mut finder, |finder, mut record| match record.starts_with(&[0xff; 4]) {
            true => Ok(()),
            false => finder.field(&mut record, SectionId::DebugFrame),
        }),
        SectionId::DebugMacro => finder.macros(),
        _ => Ok(()),
    }
}

struct Finder<'a, F> {
    section: Slice<'a>,
    found: F,
}

impl<F: FnMut(usize, SectionId)> Finder<'_, F> {
    fn field(&mut self, reader: &mut Slice<'_>, into: SectionId) -> gimli::Result<()> {
        let at = reader.as_ptr().addr() - self.section.as_ptr().addr();
        reader.skip(4).map(|()| (self.found)(at, into))
    }

    fn info(&mut self, abbreviations: &[u8]) -> gimli::Result<()> {
        let (mut units, all) = (gimli::DebugInfo::from(self.section).units(), slice(abbreviations).into());
        while let Some(unit) = units.next()? {
            let (start, version) = (unit.offset().0, unit.version());
            if unit.format() != gimli::Format::Dwarf32 {
                return Err(gimli::Error::UnsupportedOffsetSize(8));
            }
            (self.found)(start + if version >= 5 { 8 } else { 6 }, SectionId::DebugAbbrev);
            let abbreviations = unit.abbreviations(&all)?;
            let mut entries = unit.entries_raw(&abbreviations, None)?;
            while !entries.is_empty() {
                let Some(abbreviation) = entries.read_abbreviation()? else { continue };
                let mut passed = 0;
                for (index, spec) in abbreviation.attributes().iter().enumerate() {
                    if let Some(into) = pointee(spec.name(), spec.form(), version) {
                        entries.skip_attributes(&abbreviation.attributes()[passed..index])?;
                        (self.found)(start + entries.next_offset().0, into);
                        passed = index;
                    }
                }
                entries.skip_attributes(&abbreviation.attributes()[passed..])?;
            }
        }
        Ok(())
    }

    fn string_offsets(&mut self, mut unit: Slice<'_>) -> gimli::Result<()> {
        unit.skip(4)?;
        (0..unit.len() / 4).try_for_each(|_| self.field(&mut unit, SectionId::DebugStr))
    }

    /// Only from version 5 on do the tables of folders and files name their strings by offset.
    fn line_header(&mut self, mut unit: Slice<'_>) -> gimli::Result<()> {
        if unit.read_u16()? < 5 {
            return Ok(());
        }
        unit.skip(11)?;
        let opcode_base = unit.read_u8()?;
        unit.skip(opcode_base.saturating_sub(1).into())?;
        for _folders_then_files in 0..2 {
            let form = |unit: &mut Slice<'_>| unit.skip_leb128().and_then(|()| unit.read_uleb128_u16()).map(dw::DwForm);
            let forms = (0..unit.read_u8()?).map(|_| form(&mut unit)).collect::<gimli::Result<Vec<_>>>()?;
            for _ in 0..unit.read_uleb128()?.min(unit.len() as u64) {
                forms.iter().try_for_each(|&form| self.line_field(&mut unit, form))?;
            }
        }
        Ok(())
    }

    fn line_field(&mut self, unit: &mut Slice<'_>, form: dw::DwForm) -> gimli::Result<()> {
        match form {
            dw::DW_FORM_line_strp => self.field(unit, SectionId::DebugLineStr),
            dw::DW_FORM_strp => self.field(unit, SectionId::DebugStr),
            dw::DW_FORM_string => unit.read_null_terminated_slice().map(drop),
            dw::DW_FORM_udata => unit.skip_leb128(),
            dw::DW_FORM_block => unit.read_uleb128().and_then(|length| unit.skip(length as usize)),
            dw::DW_FORM_data1 => unit.skip(1),
            dw::DW_FORM_data2 => unit.skip(2),
            dw::DW_FORM_data4 => unit.skip(4),
            dw::DW_FORM_data8 => unit.skip(8),
            dw::DW_FORM_data16 => unit.skip(16),
            _ => Err(gimli::Error::UnknownForm(form)),
        }
    }

    fn macros(&mut self) -> gimli::Result<()> {
        const HAS_LINE_OFFSET: u8 = 2;
        let rest = &mut { self.section };
        while !rest.is_empty() {
            rest.skip(2)?;
            match rest.read_u8()? {
                0 => {}
                HAS_LINE_OFFSET => self.field(rest, SectionId::DebugLine)?,
                _ => return Err(gimli::Error::UnsupportedOpcodeOperandsTable),
            }
            while let opcode @ dw::DwMacro(1..) = dw::DwMacro(rest.read_u8()?) {
                self.macro_operands(rest, opcode)?;
            }
        }
        Ok(())
    }

    fn macro_operands(&mut self, rest: &mut Slice<'_>, opcode: dw::DwMacro) -> gimli::Result<()> {
        match opcode {
            dw::DW_MACRO_end_file => return Ok(()),
            dw::DW_MACRO_import => return self.field(rest, SectionId::DebugMacro),
            _ => rest.skip_leb128()?,
        }
        match opcode {
            dw::DW_MACRO_define | dw::DW_MACRO_undef => rest.read_null_terminated_slice().map(drop),
            dw::DW_MACRO_define_strp | dw::DW_MACRO_undef_strp => self.field(rest, SectionId::DebugStr),
            dw::DW_MACRO_start_file | dw::DW_MACRO_define_strx | dw::DW_MACRO_undef_strx => rest.skip_leb128(),
            _ => Err(gimli::Error::InvalidMacroType(opcode)),
        }
    }
}

/// The section into which an attribute points, if it does.
#[inline]
fn pointee(name: dw::DwAt, form: dw::DwForm, version: u16) -> Option<SectionId> {
    match form {
        dw::DW_FORM_strp => return Some(SectionId::DebugStr),
        dw::DW_FORM_line_strp => return Some(SectionId::DebugLineStr),
        dw::DW_FORM_ref_addr => return Some(SectionId::DebugInfo),
        dw::DW_FORM_sec_offset => {}
        dw::DW_FORM_data4 if version < 4 => {}
        _ => return None,
    }
    let by_version = |old, new| if version >= 5 { new } else { old };
    Some(match name {
        dw::DW_AT_stmt_list => SectionId::DebugLine,
        dw::DW_AT_ranges | dw::DW_AT_start_scope => by_version(SectionId::DebugRanges, SectionId::DebugRngLists),
        dw::DW_AT_str_offsets_base => SectionId::DebugStrOffsets,
        dw::DW_AT_addr_base | dw::DW_AT_GNU_addr_base => SectionId::DebugAddr,
        dw::DW_AT_rnglists_base => SectionId::DebugRngLists,
        dw::DW_AT_macro_info => SectionId::DebugMacinfo,
        dw::DW_AT_macros | dw::DW_AT_GNU_macros => SectionId::DebugMacro,
        // Before DWARF 4, `DW_FORM_data4` is an offset or a plain number, depending on the attribute.
        _ if form == dw::DW_FORM_data4 && !matches!(name, dw::DW_AT_location | dw::DW_AT_frame_base) => return None,
        _ => by_version(SectionId::DebugLoc, SectionId::DebugLocLists),
    })
}
