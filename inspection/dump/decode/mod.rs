//! Lines and frames, read back into the records of a neutral object.

mod frames;
mod functions;
mod memory;
pub mod text;

use std::collections::HashMap;

use indexmap::IndexMap;
use object::read::Object;

use self::functions::Functions;
use self::memory::Memory;
use super::model::{Part, Reading};
use super::records::{Frame, Lines, Records};
use crate::dwarf::frame::decoded::Stop;
use crate::dwarf::rows::{Row, Rows};
use crate::dwarf::{self, rows};
use crate::model::object::source::Line;

/// Decodes a part's lines and frames. Returns `None` for a big-endian file.
pub fn decode(part: &Part<'_>) -> Reading<Option<Records>> {
    if part.format == "spirv" {
        return super::spirv::lines(part).map(|lines| Some(Records { lines, frames: Vec::new() }));
    } else if part.tables.iter().all(|table| table.kind != "sections") {
        return Ok(Some(Records::default()));
    }
    let memory = Memory::new(part.span.bytes).map_err(|error| error.to_string())?;
    if !memory.file.is_little_endian() {
        return Ok(None);
    }
    let Rows { sequences, functions } = line_tables(&memory)?;
    let mut functions = Functions::new(&memory, functions);
    let mut frames = Vec::new();
    for (table, start, decoded) in frames::read(&memory, &mut functions)? {
        let function = functions.name(start);
        let beyond = match decoded.stop {
            Some(Stop::Damaged) => {
                return Err(format!("{table}: the frame of {} is cut short", function.escape_debug()));
            }
            Some(Stop::Foreign(what)) => Some(what),
            None => None,
        };
        let (prologue, epilogues) = (decoded.frame.prologue, decoded.frame.epilogues);
        frames.push(Frame { table, function, prologue, epilogues, beyond });
    }
    let live = sequences.into_iter().filter(|rows| rows.first().is_some_and(|first| memory.is_code(first.address)));
    Ok(Some(Records { lines: by_function(live.flatten(), &functions), frames }))
}

/// The DWARF sections that lines and the names of functions are read from.
const NEEDED: [&str; 7] = [
    ".debug_info",
    ".debug_abbrev",
    ".debug_line",
    ".debug_line_str",
    ".debug_str",
    ".debug_str_offsets",
    ".debug_addr",
];

fn line_tables(memory: &Memory<'_>) -> Reading<Rows> {
    let mut sections = HashMap::new();
    for name in NEEDED {
        // In an object, each type unit has its own section of this name, ahead of the compilation
        // unit's. Take the last.
        if let Some(section) = memory.named(name).next_back() {
            sections.insert(name, memory.contents(section)?);
        }
    }
    let dwarf = dwarf::read::load(&|name| sections.get(name).map_or(&[], |bytes| bytes));
    rows::read(&dwarf).map_err(|(offset, error)| format!(".debug_info: the unit at {offset:#x}, or its lines: {error}"))
}

fn by_function(rows: impl Iterator<Item = Row>, functions: &Functions<'_, '_>) -> Vec<Lines> {
    let mut groups = IndexMap::<_, Vec<_>>::new();
    for Row { address, file, line } in rows {
        let start = functions.around(address);
        groups.entry((start, file)).or_default().push(Line { offset: (address - start) as u32, ..line });
    }
    let named = groups.into_iter().map(|((start, file), rows)| (functions.name(start), file.to_string(), rows));
    named.map(|(function, file, rows)| Lines { function, file, rows }).collect()
}
