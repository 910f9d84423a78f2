//! Prints the model for people.

use std::io::{self, Write};
use std::ops::Range;

use rayon::prelude::*;

use super::decode;
use super::field::{Look, Value};
use super::model::{Cell, Part, Table};
use crate::lowering::link::parallel::cut;
use crate::model::names::{printable, push_printable};

pub const BUFFER_SIZE: usize = 64 << 10;

/// The rows that one task formats.
const BLOCK: usize = 1 << 10;

/// The rows that are formatted in parallel while those before them are written.
const ROUND: usize = 1 << 14;

/// The most text that a block buffers. Its remaining rows are formatted as they are written.
const MOST_HELD: usize = 1 << 20;

/// The cap on a column's width. A longer value shifts the rest of its own line to the right.
const WIDEST_COLUMN: usize = 40;

/// A table with more distinct fields than this is printed as `name=value` lists, not as a grid.
const MOST_COLUMNS: usize = 15;

pub fn push_number<const BASE: u64>(mut number: u64, out: &mut Vec<u8>) {
    let (mut digits, mut start) = ([0; 20], 20);
    while start == 20 || number != 0 {
        start -= 1;
        digits[start] = b"0123456789abcdef"[(number % BASE) as usize];
        number /= BASE;
    }
    out.extend_from_slice(&digits[start..]);
}

fn push_hex(number: u64, out: &mut Vec<u8>) {
    out.extend_from_slice(b"0x");
    push_number::<16>(number, out);
}

/// Appends a cell's value. Flags are joined by `|`.
pub fn push_value(cell: &Cell, machine: u32, out: &mut Vec<u8>) {
    let (number, start) = (cell.value.number(), out.len());
    match (&cell.value, cell.field.look) {
        (Value::Bytes(_) | Value::Owned(_), Look::Hex) => {
            for &byte in cell.value.bytes() {
                [byte >> 4, byte & 15].into_iter().for_each(|digit| push_number::<16>(digit.into(), out));
            }
        }
        (Value::Bytes(_) | Value::Owned(_), _) => push_printable(cell.value.bytes(), out),
        (_, Look::Signed) if (number as i64) < 0 => {
            out.push(b'-');
            push_number::<10>(number.wrapping_neg(), out);
        }
        (_, Look::Plain | Look::Signed) => push_number::<10>(number, out),
        (_, Look::Hex) => push_hex(number, out),
        (_, Look::Named(name)) => match name(number, machine) {
            Some(name) => out.extend_from_slice(name.as_bytes()),
            None => push_hex(number, out),
        },
        (_, Look::Flags(names)) => {
            let unnamed = names(number, machine, &mut |name| out.extend(name.bytes().chain(*b"|")));
            if unnamed != 0 { push_hex(unnamed, out) } else { out.truncate(start.max(out.len().saturating_sub(1))) }
        }
    }
}

/// Prints a part and its members. `path` names it.
pub fn write(part: &Part, path: &str, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{path}: {}", part.format)?;
    let tables = part.tables.par_iter().filter(|table| !table.kind.starts_with('_'));
    for (table, columns) in tables.map(|table| (table, columns(table))).collect::<Vec<_>>() {
        write!(out, "\n{}", table.kind.replace('_', " "))?;
        if !table.title.is_empty() {
            write!(out, " in {}", printable(table.title))?;
        }
        if table.kind.ends_with("header") {
            writeln!(out)?;
            write_fields(table, out)?;
        } else {
            writeln!(out, " ({})", table.len())?;
            if columns.len() > MOST_COLUMNS { write_list(table, out) } else { write_grid(table, &columns, out) }?;
        }
    }
    part.decoded.iter().try_for_each(|decoded| decode::text::write(decoded, out))?;
    for member in &part.members {
        writeln!(out)?;
        write(member, &format!("{path}({})", printable(member.name)), out)?;
    }
    Ok(())
}

pub fn shown<'t, 'a>(cells: &'t [Cell<'a>]) -> impl Iterator<Item = &'t Cell<'a>> {
    cells.iter().filter(|cell| cell.field.is_shown())
}

fn end_line(line: &mut Vec<u8>, out: &mut dyn Write) -> io::Result<()> {
    line.truncate(line.trim_ascii_end().len());
    line.push(b'\n');
    out.write_all(line).map(|()| line.clear())
}

/// Prints a table of one record, with a line for each field.
fn write_fields(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let width = shown(&table.cells).map(|cell| cell.field.name.len()).max().unwrap_or(0);
    let mut line = Vec::new();
    for cell in shown(&table.cells) {
        write!(line, "  {:width$}  ", cell.field.name)?;
        push_value(cell, table.style.machine, &mut line);
        end_line(&mut line, out)?;
    }
    Ok(())
}

/// A line for each record, with its fields' names.
fn write_list(table: &Table, out: &mut dyn Write) -> io::Result<()> {
    let mut line = Vec::new();
    for record in table.records() {
        line.push(b' ');
        for cell in shown(record.0) {
            write!(line, " {}=", cell.field.name)?;
            push_value(cell, table.style.machine, &mut line);
        }
        end_line(&mut line, out)?;
    }
    Ok(())
}

struct Column {
    name: &'static str,
    width: usize,
    /// The last number that was measured.
    measured: Option<u64>,
}

impl Column {
    fn holds(&self, cell: &Cell) -> bool {
        std::ptr::eq(self.name, cell.field.name) || self.name == cell.field.name
    }

    /// Widens the column to fit `cell`.
    /// A number is formatted only if it might be the widest; text is measured unescaped.
    fn fit(&mut self, cell: &Cell, machine: u32, scratch: &mut Vec<u8>) {
        let number = Some(cell.value.number());
        let width = match (&cell.value, cell.field.look) {
            (Value::Bytes(_) | Value::Owned(_), how) => cell.value.bytes().len() << u8::from(matches!(how, Look::Hex)),
            (_, Look::Plain | Look::Hex) if number < self.measured => return,
            _ if number == self.measured => return,
            _ => {
                self.measured = number;
                scratch.clear();
                push_value(cell, machine, scratch);
                scratch.len()
            }
        };
        self.width = self.width.max(width.min(WIDEST_COLUMN));
    }
}

/// The columns of a table. Names come last, so that a long one pushes no other column along.
fn columns(table: &Table) -> Vec<Column> {
    let (mut columns, mut scratch) = (Vec::<Column>::new(), Vec::new());
    for record in table.records() {
        let mut next = 0;
        for cell in shown(record.0) {
            let known = (next..columns.len()).chain(0..next).find(|&index| columns[index].holds(cell));
            let index = known.unwrap_or(next);
            if known.is_none() {
                columns.insert(next, Column { name: cell.field.name, width: cell.field.name.len(), measured: None });
            }
            columns[index].fit(cell, table.style.machine, &mut scratch);
            next = index + 1;
        }
    }
    columns.sort_by_key(|column| match column.name {
        "index" => 0,
        "name" if matches!(table.kind, "sections" | "segments") => 1,
        "flags" => 3,
        "name" | "symbol" => 4,
        _ => 2,
    });
    columns
}

fn write_grid(table: &Table, columns: &[Column], out: &mut dyn Write) -> io::Result<()> {
    let mut line = Vec::new();
    for Column { name, width, .. } in columns {
        write!(line, "  {name:width$}")?;
    }
    end_line(&mut line, out)?;
    // Formats a round in parallel. Each block yields its text, and the rows left over once `MOST_HELD` was reached.
    let prepare = |round: Range<usize>| -> Vec<_> {
        let blocks: Vec<_> = cut(round, BLOCK).collect();
        blocks.into_par_iter().map(|mut rows| (spell(table, columns, &mut rows), rows)).collect()
    };
    let mut rounds = cut(0..table.len() as usize, ROUND);
    let mut next = rounds.next().map(prepare);
    while let Some(blocks) = next.take() {
        rayon::in_place_scope(|scope| {
            if let Some(round) = rounds.next() {
                scope.spawn(|_| next = Some(prepare(round)));
            }
            blocks.into_iter().try_for_each(|(lines, mut rest)| {
                out.write_all(&lines)?;
                while !rest.is_empty() {
                    out.write_all(&spell(table, columns, &mut rest))?;
                }
                Ok::<_, io::Error>(())
            })
        })?;
    }
    Ok(())
}

/// Formats rows from the front of `rows`, until none is left or the text reaches `MOST_HELD`.
fn spell(table: &Table, columns: &[Column], rows: &mut Range<usize>) -> Vec<u8> {
    let mut lines = Vec::with_capacity(rows.len() * 128);
    for record in rows.filter_map(|index| table.get(index as u64)) {
        // Padding is added only where a value follows it.
        let mut start = lines.len() + 2;
        for column in columns {
            if let Some(cell) = record.0.iter().find(|cell| column.holds(cell)) {
                lines.resize(start, b' ');
                push_value(cell, table.style.machine, &mut lines);
            }
            start = lines.len().max(start + column.width) + 2;
        }
        while lines.pop_if(|last| *last == b' ').is_some() {}
        lines.push(b'\n');
        if lines.len() >= MOST_HELD {
            break;
        }
    }
    lines
}
