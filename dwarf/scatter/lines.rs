//! Cuts a line program into a sequence for each piece.

use std::ops::Range;

use gimli::{ColumnType, LineRow, constants as dw};

use super::{Rewritten, pieces_from};
use crate::dwarf::line;
use crate::dwarf::read::{Slice, Unit};
use crate::model::object::source::{Line, Marks};

/// Appends the unit's program, which lies in `section`. Its tables of folders and files stay as they are.
pub fn rewrite(
    unit: Unit<'_, '_>,
    section: Slice<'_>,
    pieces: &[Range<u64>],
    new: &mut Rewritten,
) -> gimli::Result<()> {
    let Some(program) = unit.line_program.clone() else { return Ok(()) };
    let header = program.header();
    let counts = header.standard_opcode_lengths();
    let tables = counts.offset_from(section) + counts.len()..header.raw_program_buf().offset_from(section);
    let (length, header_length) = line::start_header(&mut new.out, header.version().max(4), 8);
    new.out.put(&section[tables]);
    new.out.close(header_length);

    let (mut rows, mut sequence) = (program.rows(), Vec::new());
    while let Some((_, &row)) = rows.next_row()? {
        if row.end_sequence() {
            cut(&sequence, row.address(), pieces, new);
            sequence.clear();
        } else {
            sequence.push(row);
        }
    }
    new.out.close(length);
    Ok(())
}

/// Writes the rows of one sequence, which ends at `end`.
fn cut(mut rows: &[LineRow], end: u64, pieces: &[Range<u64>], new: &mut Rewritten) {
    while let Some(first) = rows.first().filter(|row| row.address() < end)
        && let Some(piece) = pieces_from(pieces, first.address()).first()
    {
        let end = end.min(piece.end);
        let before = rows.split_off(..rows.partition_point(|row| row.address() < end)).unwrap_or_default();
        let own = &before[before.partition_point(|row| row.address() < piece.start)..];
        if !own.is_empty() {
            new.out.put(&[0, 9, dw::DW_LNE_set_address.0]);
            new.address(piece.start);
            let own = own.iter().map(|row| (row.file_index() as u32, convert(row, piece.start)));
            line::finish_sequence(&mut new.out, (end - piece.start) as u32, own);
        }
    }
}

fn convert(row: &LineRow, start: u64) -> Line {
    let mut marks = Marks::empty();
    marks.set(Marks::STATEMENT, row.is_stmt());
    marks.set(Marks::PROLOGUE_END, row.prologue_end());
    marks.set(Marks::EPILOGUE_BEGIN, row.epilogue_begin());
    Line {
        offset: (row.address() - start) as u32,
        line: row.line().map_or(0, |line| line.get() as u32),
        column: if let ColumnType::Column(column) = row.column() { column.get() as u32 } else { 0 },
        discriminator: row.discriminator().try_into().unwrap_or(0),
        marks,
    }
}
