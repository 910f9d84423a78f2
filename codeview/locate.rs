//! Finds the source line of a byte of an object's code. For inlined code, that is the line of the outermost call.

use std::collections::BTreeMap;

use super::annotations::LAST_LINE;
use super::fields::{Fields, Reading};
use super::kinds::{DEBUG_S_FILECHKSMS, DEBUG_S_LINES, DEBUG_S_STRINGTABLE};
use super::record::{string, subsections, word};
use crate::model::names::text;

#[derive(Default)]
pub struct Lines<'a> {
    strings: &'a [u8],
    checksums: &'a [u8],
    /// By the section and the offset at which each starts.
    rows: BTreeMap<(u32, u64), Row>,
}

struct Row {
    /// The offset of the file's checksum.
    file: u32,
    line: u32,
    /// The end of the code that its table covers.
    end: u64,
}

impl<'a> Lines<'a> {
    /// Reads what it can of a `.debug$S`. `target` gives the section and the offset of the symbol that relocates a field.
    pub fn add(&mut self, section: &'a [u8], target: impl Fn(u32) -> Option<(u32, u32)>) {
        for subsection in subsections(section, 4).flatten() {
            match (subsection.kind, target(subsection.offset as u32)) {
                (DEBUG_S_STRINGTABLE, _) => self.strings = subsection.bytes,
                (DEBUG_S_FILECHKSMS, _) => self.checksums = subsection.bytes,
                (DEBUG_S_LINES, Some(code)) => _ = self.add_table(code, Fields(subsection.bytes)),
                _ => {}
            }
        }
    }

    fn add_table(&mut self, (section, symbol): (u32, u32), mut fields: Fields<'_>) -> Reading<()> {
        let start = u64::from(symbol) + fields.address()?;
        let end = start + u64::from(fields.skip(2)?.u32()?);
        while !fields.is_empty() {
            let (file, count, size) = (fields.u32()?, fields.u32()?, fields.u32()? as usize);
            let mut block = Fields(fields.take(size.saturating_sub(12))?);
            for _ in 0..count {
                let (offset, line) = (block.u32()?, block.u32()? & 0xff_ffff);
                // Code with no line keeps that of the row before.
                if (1..=LAST_LINE).contains(&line) {
                    self.rows.insert((section, start + u64::from(offset)), Row { file, line, end });
                }
            }
        }
        Ok(())
    }

    /// The file and the line.
    pub fn source(&self, section: u32, offset: u64) -> Option<(String, u64)> {
        let (_, row) = self.rows.range((section, 0)..=(section, offset)).next_back()?;
        let name = string(self.strings, word(self.checksums, row.file as usize)? as usize)?;
        (offset < row.end).then(|| (text(name).into_owned(), row.line.into()))
    }
}
