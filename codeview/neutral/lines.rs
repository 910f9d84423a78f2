//! Lines, as CodeView divides them among a function and the calls that were inlined into it.
//!
//! A neutral row gives the innermost line. In CodeView the function's own table gives the outermost, which in inlined
//! code is the line of the call. Each inlined call then has a table of the same kind, as *binary annotations*.

use std::ops::Range;

use super::files::Files;
use super::output::Output;
use super::ranges::{Ranged, until_next, within};
use crate::codeview::annotations::{self as op, LAST_LINE, put, signed};
use crate::codeview::record::{MAX_RECORD, Put};
use crate::model::object::Object;
use crate::model::object::body::Body;
use crate::model::object::ids::SymbolId;
use crate::model::object::position::Position;
use crate::model::object::source::Marks;

/// How many rows are sure to fit in one inlined call's record. A row takes at most five annotations of five bytes.
pub const MOST_ROWS: usize = (MAX_RECORD - 32) / 25;

#[derive(Clone, Copy, Default, PartialEq)]
pub struct Source<'a> {
    pub file: &'a str,
    /// 0 if no line accounts for the code.
    pub line: u32,
    column: u16,
    is_statement: bool,
}

impl<'a> Source<'a> {
    pub fn new(file: &'a str, line: u32, column: u32) -> Self {
        Self {
            file,
            line: if line > LAST_LINE { 0 } else { line },
            column: column.try_into().unwrap_or(0),
            is_statement: true,
        }
    }

    pub fn of(position: &'a Position) -> Self {
        Self::new(&position.file, position.line, position.column)
    }
}

/// The neutral rows of a function and of its parts, which cover all of its code.
pub fn innermost<'a>(object: &'a Object, body: &Body) -> Ranged<Source<'a>> {
    let mut starts = Vec::new();
    for (id, code) in body.parts() {
        starts.push((code.start, Source::default()));
        for lines in &object.symbol(*id).lines {
            starts.extend(lines.rows.iter().map(|row| {
                let is_statement = row.marks.contains(Marks::STATEMENT);
                (code.start + row.offset, Source { is_statement, ..Source::new(&lines.file, row.line, row.column) })
            }));
        }
    }
    starts.sort_by_key(|&(offset, _)| offset);
    until_next(starts, body.whole().end)
}

/// The rows of a function or of an inlined call, which has this `code` and makes these `calls`.
///
/// Microsoft's debuggers take line 0 for the top of the file. So code that has no line goes on with the row before, or
/// else gets the `declared` line.
pub fn of_frame<'a>(
    code: &[Range<u32>],
    calls: &[(Range<u32>, Source<'a>)],
    innermost: &[(Range<u32>, Source<'a>)],
    declared: Source<'a>,
) -> Ranged<Source<'a>> {
    let mut rows = Ranged::<Source<'a>>::new();
    let mut add = |(code, &source): (Range<u32>, &Source<'a>)| match rows.last_mut() {
        _ if source.line != 0 => rows.push((code, source)),
        Some((last, _)) if last.end == code.start => last.end = code.end,
        Some(&mut (_, last)) => rows.push((code, last)),
        None => rows.push((code, declared)),
    };
    for range in code {
        let mut start = range.start;
        for call in within(calls, range) {
            within(innermost, &(start..call.0.start)).for_each(&mut add);
            start = call.0.end;
            add(call);
        }
        within(innermost, &(start..range.end)).for_each(&mut add);
    }
    rows
}

/// The contents of the `DEBUG_S_LINES` of a symbol that has this `code`. They are empty if no row has a line.
pub fn table<'a>(
    symbol: SymbolId,
    code: &Range<u32>,
    rows: &[(Range<u32>, Source<'a>)],
    files: &mut Files<'a>,
) -> Output {
    let rows: Vec<_> = rows.iter().filter(|(_, source)| source.line != 0).collect();
    let (mut out, has_columns) = (Output::default(), rows.iter().any(|(_, source)| source.column != 0));
    if !rows.is_empty() {
        out.address(symbol, 0).u16(has_columns.into()).u32(code.end - code.start);
    }
    for block in rows.chunk_by(|a, b| a.1.file == b.1.file) {
        let size = 12 + block.len() * if has_columns { 12 } else { 8 };
        out.u32(files.number(block[0].1.file)).u32(block.len() as u32).u32(size as u32);
        for (own, source) in block {
            out.u32(own.start - code.start).u32(source.line | u32::from(source.is_statement) << 31);
        }
        if has_columns {
            block.iter().for_each(|(_, source)| _ = out.u16(source.column).u16(0));
        }
    }
    out
}

/// The annotations of an inlined call. They count from the `start` of its procedure, and from the number of the file
/// and the line that declare its function.
pub fn annotations<'a>(
    rows: &[(Range<u32>, Source<'a>)],
    start: u32,
    (mut file, mut line): (u32, u32),
    files: &mut Files<'a>,
) -> Vec<u8> {
    let (mut out, mut offset, mut column) = (Vec::new(), start, 0);
    for (index, (code, source)) in rows.iter().enumerate() {
        let own = files.number(source.file);
        if std::mem::replace(&mut file, own) != own {
            put(&mut out, op::CHANGE_FILE, own);
        }
        if std::mem::replace(&mut column, source.column) != source.column {
            put(&mut out, op::CHANGE_COLUMN_START, column.into());
        }
        // A change of offset starts a row.
        match (signed(source.line as i32 - line as i32), code.start - offset) {
            (lines @ ..8, bytes @ ..16) => put(&mut out, op::CHANGE_CODE_OFFSET_AND_LINE_OFFSET, lines << 4 | bytes),
            (0, bytes) => put(&mut out, op::CHANGE_CODE_OFFSET, bytes),
            (lines, bytes) => {
                put(&mut out, op::CHANGE_LINE_OFFSET, lines);
                put(&mut out, op::CHANGE_CODE_OFFSET, bytes);
            }
        }
        (offset, line) = (code.start, source.line);
        if rows.get(index + 1).is_none_or(|(next, _)| next.start != code.end) {
            put(&mut out, op::CHANGE_CODE_LENGTH, code.end - code.start);
            offset = code.end;
        }
    }
    out
}
