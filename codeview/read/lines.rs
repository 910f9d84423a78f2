//! A module's source files and its tables of lines.

use super::symbols::Place;
use super::{Database, Module};
use crate::codeview::fields::{Fields, Reading};
use crate::codeview::kinds::{DEBUG_S_FILECHKSMS, DEBUG_S_LINES};
use crate::codeview::record::subsections;
use crate::model::error::Problem;
use crate::model::names::printable;

pub struct File<'d> {
    /// The number by which lines refer to it.
    pub id: u32,
    pub name: &'d [u8],
    pub checksum: &'d [u8],
}

/// The lines of one range of code.
pub struct Table {
    pub start: Place,
    pub size: u32,
    /// Each file's id, with the rows that come from it.
    pub blocks: Vec<(u32, Vec<Row>)>,
}

pub struct Row {
    /// From the table's start.
    pub offset: u32,
    pub line: u32,
    pub column: u16,
}

impl Module<'_> {
    pub fn blame(&self, problem: Problem) -> Problem {
        problem.after(format_args!("module {}: ", printable(&self.name)))
    }

    /// In rising order of id.
    pub fn files<'d>(&'d self, database: &'d Database<'_>) -> Reading<Vec<File<'d>>> {
        let mut files = Vec::new();
        self.each_subsection(DEBUG_S_FILECHKSMS, "the list of files", |mut fields| {
            let size = fields.0.len();
            while !fields.is_empty() {
                let (id, name, length) = ((size - fields.0.len()) as u32, fields.u32()?, usize::from(fields.u8()?));
                files.push(File { id, name: database.string(name)?, checksum: fields.skip(1)?.take(length)? });
                fields.skip(((6 + length).wrapping_neg() % 4).min(fields.0.len()))?;
            }
            Ok(())
        })?;
        Ok(files)
    }

    pub fn line_tables(&self) -> Reading<Vec<Table>> {
        let mut tables = Vec::new();
        self.each_subsection(DEBUG_S_LINES, "the table of lines", |fields| {
            Table::read(fields).map(|it| tables.push(it))
        })?;
        Ok(tables)
    }

    fn each_subsection<'d>(
        &'d self,
        kind: u32,
        noun: &str,
        mut read: impl FnMut(Fields<'d>) -> Reading<()>,
    ) -> Reading<()> {
        for subsection in subsections(&self.stream[self.lines.clone()], 0) {
            let subsection = subsection.map_err(|damage| self.blame(damage.into()))?;
            if subsection.kind == kind {
                let at = self.lines.start + subsection.offset;
                read(Fields(subsection.bytes))
                    .map_err(|it| self.blame(it.after(format_args!("{noun} at {at:#x}: "))))?;
            }
        }
        Ok(())
    }
}

impl Table {
    pub fn read(mut fields: Fields<'_>) -> Reading<Self> {
        let (offset, section, has_columns) = (fields.u32()?, fields.u16()?, fields.u16()? & 1 != 0);
        let (size, mut blocks) = (fields.u32()?, Vec::new());
        while !fields.is_empty() {
            let (file, count) = (fields.u32()?, fields.u32()? as usize);
            let mut lines = Fields(fields.skip(4)?.take(count.saturating_mul(8))?);
            let row = |_| {
                let column = if has_columns { fields.u32()? as u16 } else { 0 };
                Ok(Row { offset: lines.u32()?, line: lines.u32()? & 0xff_ffff, column })
            };
            blocks.push((file, (0..count).map(row).collect::<Reading<_>>()?));
        }
        Ok(Self { start: (section, offset), size, blocks })
    }
}
