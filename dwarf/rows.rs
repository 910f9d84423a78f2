//! Reads line tables back into neutral rows, and the names of the functions that they describe.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::rc::Rc;

use gimli::{ColumnType, UnitType};

use super::read::{self, Dwarf, Unit};
use crate::model::object::source::{Line, Marks};

/// A row of a line table. Its `line.offset` stays 0 until the caller knows which function holds `address`.
pub struct Row {
    pub address: u64,
    pub file: Rc<str>,
    pub line: Line,
}

#[derive(Default)]
pub struct Rows {
    /// The rows of each sequence, which covers one contiguous range of code.
    pub sequences: Vec<Vec<Row>>,
    /// Each function's address and name.
    pub functions: Vec<(u64, String)>,
}

/// Reads every unit's rows and functions. An error comes with the offset of the unit at fault.
pub fn read(dwarf: &Dwarf<'_>) -> Result<Rows, (usize, gimli::Error)> {
    let (mut all, mut headers, mut offset) = (Rows::default(), dwarf.units(), 0);
    while let Some(header) = headers.next().map_err(|error| (offset, error))? {
        let start = offset;
        offset += header.length_including_self();
        // A type unit shares a compilation unit's line table, which must not be read twice.
        if !matches!(header.type_(), UnitType::Type { .. }) {
            dwarf.unit(header).and_then(|unit| all.add(unit.unit_ref(dwarf))).map_err(|error| (start, error))?;
        }
    }
    Ok(all)
}

impl Rows {
    fn add(&mut self, unit: Unit<'_, '_>) -> gimli::Result<()> {
        let mut entries = unit.entries();
        while let Some(entry) = entries.next_dfs()? {
            let names = [gimli::DW_AT_linkage_name, gimli::DW_AT_description, gimli::DW_AT_name];
            let name = names.into_iter().find_map(|name| entry.attr_value(name));
            if let (gimli::DW_TAG_subprogram, Some(name), Some(start)) =
                (entry.tag(), name, entry.attr_value(gimli::DW_AT_low_pc))
                && let (Ok(name), Some(start)) = (unit.attr_string(name), unit.attr_address(start)?)
            {
                self.functions.push((start, name.to_string_lossy().into_owned()));
            }
        }
        let Some(program) = unit.line_program.clone() else { return Ok(()) };
        let (mut rows, mut files, mut sequence) = (program.rows(), HashMap::new(), Vec::<Row>::new());
        while let Some((_, row)) = rows.next_row()? {
            let (address, index) = (row.address(), row.file_index());
            if row.end_sequence() {
                // A row at the very end describes no code.
                sequence.retain(|row| row.address < address);
                self.sequences.push(std::mem::take(&mut sequence));
                continue;
            }
            let file = files.entry(index).or_insert_with(|| Rc::from(read::file_name(unit, index).unwrap_or_default()));
            let line = Line {
                column: if let ColumnType::Column(column) = row.column() { column.get() as u32 } else { 0 },
                marks: Marks::of(row.is_stmt(), row.prologue_end(), row.epilogue_begin()),
                ..Line::new(0, row.line().map_or(0, NonZeroU64::get) as u32)
            };
            sequence.push(Row { address, file: Rc::clone(file), line });
        }
        Ok(())
    }
}
