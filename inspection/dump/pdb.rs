//! A program database: its modules, with their files, symbols and lines, and then its globals and publics.
//!
//! A stream's pages may lie anywhere in the file, so no field here has a place, and writing back is a copy.

use std::collections::{BTreeMap, VecDeque};

use object::{LittleEndian as LE, pe};

use super::field::{ADDRESS, KIND, NAME, OFFSET, SECTION, SIZE, layouts, named};
use super::model::{self, Part, Table};
use super::records::{Lines, Records};
use crate::codeview::annotations::LAST_LINE;
use crate::codeview::fields::{Fields, Reading};
use crate::codeview::kinds::*;
use crate::codeview::read::symbols::{Detail, Place, Symbol};
use crate::codeview::read::{Database, Module, identity, types};
use crate::model::error::Problem;
use crate::model::names::text;
use crate::model::object::source::{Line, Marks};

layouts! {
    GUID { guid: Terminated }
    AGE { age: U32 }
    MACHINE { machine: U16 => named!(pe::Machine) }
    TYPE_COUNT { type_count: U32 }
    CONTAINER { container: Terminated }
    MODULE { module: U32 }
    CHECKSUM { checksum: Rest => Hex }
    DEPTH { depth: U32 }
    TYPE { type: U32 => Hex }
}

/// The limit on the total length of the names that are printed, as a multiple of the file's size. Records share names.
const MAX_EXPANSION: usize = 64;

pub fn read(part: &mut Part<'_>) -> model::Reading {
    read_all(part).map_err(Problem::into_text)
}

fn read_all(part: &mut Part<'_>) -> Reading<()> {
    let (database, (guid, age)) = (Database::parse(part.span.bytes)?, identity(part.span.bytes)?);
    let mut header = part.table("header", b"");
    header.start()?.note(GUID, spell_guid(guid)).note(AGE, u64::from(age)).note(MACHINE, u64::from(database.machine));
    header.note(TYPE_COUNT, database.types()?.all().count() as u64);
    let (mut sections, mut modules) = (part.table("sections", b""), part.table("modules", b""));
    for section in object::slice_from_all_bytes::<pe::ImageSectionHeader>(&database.sections).unwrap_or_default() {
        sections.numbered(1)?.note(NAME, section.raw_name().to_vec());
        sections.note(ADDRESS, u64::from(section.virtual_address.get(LE)));
        sections.note(SIZE, u64::from(section.virtual_size.get(LE)));
    }
    let (mut files, mut symbols) = (part.table("files", b""), part.table("symbols", b"modules"));
    let budget = part.span.bytes.len().saturating_mul(MAX_EXPANSION);
    let mut reader = Reader { database: &database, ids: database.ids()?, budget, lines: Vec::new() };
    for (module, number) in database.modules.iter().zip(0..) {
        modules.numbered(0)?.note(NAME, module.name.clone()).note(CONTAINER, module.container.clone());
        reader.module(module, number, &mut files, &mut symbols)?;
    }
    let mut globals = part.table("symbols", b"globals");
    database.each_global(|symbol| reader.symbol(symbol, globals.start()?))?;
    part.add([header, sections, modules, files, symbols, globals]);
    part.decoded = Some(Records { lines: reader.lines, frames: Vec::new() });
    Ok(())
}

struct Reader<'d, 'a> {
    database: &'d Database<'a>,
    ids: types::Records<'a>,
    budget: usize,
    lines: Vec<Lines>,
}

/// A module's procedures, by where they start: each one's size and name. Folded ones share a start.
type Procedures = BTreeMap<Place, VecDeque<(u32, String)>>;

impl Reader<'_, '_> {
    fn spend(&mut self, bytes: usize) -> Reading<()> {
        self.budget = self.budget.checked_sub(bytes).ok_or("its records share names without end")?;
        Ok(())
    }

    fn module(
        &mut self,
        module: &Module<'_>,
        number: u64,
        files: &mut Table<'_>,
        symbols: &mut Table<'_>,
    ) -> Reading<()> {
        let (sources, mut procedures) = (module.files(self.database)?, Procedures::new());
        for file in &sources {
            self.spend(file.name.len())?;
            files.start()?.note(MODULE, number).note(CHECKSUM, file.checksum.to_vec()).note(NAME, file.name.to_vec());
        }
        module.each_symbol(|symbol| {
            if let Some((place, size)) = symbol.place.zip(symbol.size).filter(|_| is_procedure(symbol.kind)) {
                procedures.entry(place).or_default().push_back((size, symbol.name.clone()));
            }
            let depth = symbol.depth as u64;
            self.symbol(symbol, symbols.start()?.note(MODULE, number).note(DEPTH, depth))
        })?;
        for table in module.line_tables()? {
            let (function, start) = owner(&mut procedures, table.start);
            for (id, rows) in table.blocks {
                let unlisted =
                    || module.blame(format!("the lines of {function:?} name a file that is not listed").into());
                let file = sources[sources.binary_search_by_key(&id, |it| it.id).map_err(|_| unlisted())?].name;
                self.spend(file.len() + function.len())?;
                // clang marks no row as a statement, so that mark is passed over.
                let rows = rows.into_iter().map(|row| Line {
                    offset: row.offset.wrapping_add(start),
                    line: if row.line > LAST_LINE { 0 } else { row.line },
                    column: row.column.into(),
                    discriminator: 0,
                    marks: Marks::STATEMENT,
                });
                self.lines.push(Lines { function: function.clone(), file: text(file).into(), rows: rows.collect() });
            }
        }
        Ok(())
    }

    /// Adds a symbol's fields to the table's last record.
    fn symbol(&mut self, mut symbol: Symbol, table: &mut Table<'_>) -> Reading<()> {
        if let Detail::Inlinee(id) = symbol.detail {
            // Microsoft's linker may mark an id as another module's.
            if let Ok(record) = self.ids.get(id) {
                symbol.name = Fields::of(record).skip(8)?.name()?;
            }
            self.spend(symbol.name.len())?;
        }
        table.note(KIND, kind_name(symbol.kind));
        if let Some((section, offset)) = symbol.place {
            table.note(SECTION, u64::from(section)).note(OFFSET, u64::from(offset));
        }
        for (layout, value) in [(SIZE, symbol.size), (TYPE, symbol.ty)] {
            value.into_iter().for_each(|value| _ = table.note(layout, u64::from(value)));
        }
        table.note(NAME, symbol.name);
        Ok(())
    }
}

/// The procedure in which a table of lines starts, and how far in. Folded ones have their tables in their own order.
fn owner(procedures: &mut Procedures, (section, offset): Place) -> (String, u32) {
    let found = procedures.range_mut((section, 0)..=(section, offset)).next_back().and_then(|(&(_, start), here)| {
        let (size, name) = if start == offset && here.len() > 1 { here.pop_front()? } else { here.front()?.clone() };
        (offset - start < size.max(1)).then_some((name, offset - start))
    });
    found.unwrap_or_else(|| (format!("{section}:{offset:#x}"), 0))
}

/// The form that Windows' tools show, whose first three parts are little-endian numbers.
fn spell_guid(mut guid: [u8; 16]) -> String {
    [0..4, 4..6, 6..8].into_iter().for_each(|part| guid[part].reverse());
    [0..4, 4..6, 6..8, 8..10, 10..16].map(|part| hex::encode_upper(&guid[part])).join("-")
}

fn kind_name(kind: u16) -> &'static str {
    macro_rules! names {
        ($($name:ident)*) => { match kind { $($name => stringify!($name),)* _ => "" } };
    }
    names!(
        S_GPROC32 S_LPROC32 S_GPROC32_ID S_LPROC32_ID S_GDATA32 S_LDATA32 S_GTHREAD32 S_LTHREAD32 S_PUB32 S_LABEL32
        S_BLOCK32 S_THUNK32 S_LOCAL S_UDT S_CONSTANT S_REGISTER S_BPREL32 S_REGREL32 S_COMPILE3 S_INLINESITE
        S_INLINESITE2 S_TRAMPOLINE
    )
}
