//! Lines. A function's table gives the outermost line of each address, and a neutral row the innermost. So the table is
//! laid down first, and each inlined call's rows then cover those of its caller.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use foldhash::HashMap;
use foldhash::fast::RandomState;
use indexmap::IndexMap;

use super::Lifter;
use crate::codeview::annotations::{self as op, LAST_LINE};
use crate::codeview::fields::{Fields, Reading};
use crate::codeview::read::lines::{Row, Table};
use crate::model::object::position::Position;
use crate::model::object::source::{Line, Lines};

#[derive(Clone, Copy, PartialEq)]
pub struct Source {
    /// The offset of the file's checksum.
    file: u32,
    line: u32,
    column: u32,
}

#[derive(Default)]
pub struct Rows {
    files: BTreeMap<u32, Arc<str>>,
    /// Where each inlined function is declared, by its id.
    inlinees: HashMap<u32, Source>,
    /// What holds from each address on.
    starts: BTreeMap<u64, Option<Source>>,
}

impl Rows {
    pub fn first_file(&self) -> Option<&str> {
        self.files.values().next().map(|name| &**name)
    }

    fn file(&self, number: u32) -> Reading<&Arc<str>> {
        self.files.get(&number).ok_or_else(|| "a line is in a file that the list lacks".into())
    }

    pub fn position(&self, Source { file, line, column }: Source) -> Reading<Position> {
        Ok(Position { file: self.file(file)?.to_string(), line, column })
    }

    pub fn at(&self, address: u64) -> Option<Source> {
        *self.starts.range(..=address).next_back()?.1
    }

    pub fn inlinee(&self, id: u32) -> Option<Source> {
        self.inlinees.get(&id).copied()
    }

    pub fn cover(&mut self, code: Range<u64>, source: Source) {
        if !code.is_empty() {
            let (after, line) = (self.at(code.end), if source.line > LAST_LINE { 0 } else { source.line });
            self.starts.extract_if(code.clone(), |_, _| true).for_each(drop);
            self.starts.extend([(code.start, Some(Source { line, ..source })), (code.end, after)]);
        }
    }

    pub fn add_inlinees(&mut self, mut fields: Fields<'_>) -> Reading<()> {
        let has_more_files = fields.u32()? == 1;
        while !fields.is_empty() {
            self.inlinees.insert(fields.u32()?, Source { file: fields.u32()?, line: fields.u32()?, column: 0 });
            let more = if has_more_files { fields.u32()? } else { 0 };
            fields.skip((more as usize).saturating_mul(4))?;
        }
        Ok(())
    }

    /// clang marks no row as a statement, so that mark is passed over.
    pub fn add_table(&mut self, fields: Fields<'_>) -> Reading<()> {
        let Table { start: (_, start), size, blocks } = Table::read(fields)?;
        let (start, mut rows) = (u64::from(start), Vec::new());
        for (file, block) in blocks {
            for Row { offset, line, column } in block {
                rows.push((start + u64::from(offset.min(size)), Source { file, line, column: column.into() }));
            }
        }
        rows.sort_by_key(|&(address, _)| address);
        rows.into_iter().for_each(|(address, source)| self.cover(address..start + u64::from(size), source));
        Ok(())
    }
}

/// The rows of an inlined call whose function is `declared` there. Their offsets count from the procedure's start.
pub fn annotated(mut bytes: &[u8], declared: Source) -> Reading<Vec<(Range<u32>, Source)>> {
    let (mut rows, mut offset, mut source) = (Vec::<(Range<u32>, Source)>::new(), 0_u32, declared);
    // A row is open until a length or the next row ends it.
    let mut open = None;
    let operand = |bytes: &mut &[u8]| op::take(bytes).ok_or("an annotation is cut short");
    while let Some(&opcode @ 1..) = bytes.split_off_first() {
        let first = operand(&mut bytes)?;
        let (lines, advance, length) = match opcode {
            op::CHANGE_CODE_OFFSET => (0, Some(first), None),
            op::CHANGE_CODE_LENGTH => (0, None, Some(first)),
            op::CHANGE_LINE_OFFSET => (first, None, None),
            op::CHANGE_CODE_OFFSET_AND_LINE_OFFSET => (first >> 4, Some(first & 15), None),
            op::CHANGE_CODE_LENGTH_AND_CODE_OFFSET => (0, Some(operand(&mut bytes)?), Some(first)),
            _ => (0, None, None),
        };
        source.line = source.line.wrapping_add_signed(op::to_signed(lines));
        match opcode {
            op::CHANGE_FILE => source.file = first,
            op::CHANGE_COLUMN_START => source.column = first,
            _ => {}
        }
        if let Some(advance) = advance {
            offset = offset.saturating_add(advance);
            rows.extend(open.replace((offset, source)).map(|(start, source)| (start..offset, source)));
        }
        if let Some(length) = length {
            let end = offset.saturating_add(length);
            rows.extend(open.take().map(|(start, source)| (start..end, source)));
            // Where one annotation gives both, the next offset counts from the row's start.
            offset = if advance.is_some() { offset } else { end };
        }
    }
    Ok(rows)
}

impl Lifter<'_, '_> {
    pub(super) fn files(&mut self, checksums: &[u8], strings: &[u8]) -> Reading<()> {
        let mut at = 0;
        while let Some(rest @ [_, ..]) = checksums.get(at..) {
            let mut entry = Fields(rest);
            let name = Fields(strings).skip(entry.u32()? as usize)?.name()?;
            self.spend(name.len())?;
            self.rows.files.insert(at as u32, if name.is_empty() { "<unknown>".into() } else { name.into() });
            at = (at + 6 + usize::from(entry.u8()?)).next_multiple_of(4);
        }
        Ok(())
    }

    /// Gives each function the rows of its code.
    pub(super) fn state_lines(&mut self) -> Reading<()> {
        let places = self.places;
        for (id, start) in places.functions_in(0..u64::MAX) {
            let (size, mut lists) = (self.object.symbol(id).size(), IndexMap::<_, Vec<_>, RandomState>::default());
            let later = self.rows.starts.range(start + 1..).map(|(&address, &source)| (address - start, source));
            for (offset, source) in [(0, self.rows.at(start))].into_iter().chain(later).take_while(|row| row.0 < size) {
                self.spend(1)?;
                if let Some(Source { file, line, column }) = source {
                    lists.entry(file).or_default().push(Line::new(offset as u32, line).column(column));
                }
            }
            for (file, rows) in lists {
                let file = self.rows.file(file)?.clone();
                self.object.symbol_mut(id).lines.push(Lines { file, rows });
            }
        }
        Ok(())
    }
}
