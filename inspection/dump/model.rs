//! A file as tables of records. Each field remembers where it lay, so the file can be encoded again from the fields;
//! the bytes that no field covers are the payloads and the gaps.

use std::fmt::Display;

use super::field::{Field, INDEX, Layout, SYMBOL, Style, Value};
use super::records::Records;
use crate::model::names::printable;

/// The outcome of reading. An error is a sentence that names the place and the damage.
pub type Reading<T = ()> = Result<T, String>;

/// Bytes of the file, and where they start in it.
#[derive(Clone, Copy, Default)]
pub struct Span<'a> {
    pub at: u64,
    pub bytes: &'a [u8],
}

/// A file, an archive's member or a slice of a fat file.
#[derive(Default)]
pub struct Part<'a> {
    pub format: &'static str,
    pub name: &'a [u8],
    pub span: Span<'a>,
    pub style: Style,
    pub tables: Vec<Table<'a>>,
    pub members: Vec<Part<'a>>,
    /// Its lines and frames, if they were asked for. A PDB always has its lines.
    pub decoded: Option<Records>,
    /// How many more records may be read. Without a cap, overlapping tables or huge counts could exhaust memory.
    allowance: usize,
}

pub struct Table<'a> {
    /// The kind of record. A kind that starts with `_` is not shown, and one that ends with `header` has one record.
    pub kind: &'static str,
    /// Distinguishes tables of the same kind, for example by the name of their section.
    pub title: &'a [u8],
    pub style: Style,
    pub cells: Vec<Cell<'a>>,
    /// The index in `cells` of each record's first cell.
    starts: Vec<usize>,
    allowance: usize,
}

pub struct Cell<'a> {
    pub field: &'static Field,
    /// Where it lies in the file, or `DERIVED`.
    pub at: u64,
    pub value: Value<'a>,
}

/// The `Cell::at` of a value that is not stored in the file but derived, such as the name of a relocation's symbol.
pub const DERIVED: u64 = u64::MAX;

#[derive(Clone, Copy, Default)]
pub struct Record<'t, 'a>(pub &'t [Cell<'a>]);

impl<'a> Span<'a> {
    pub fn len(self) -> u64 {
        self.bytes.len() as u64
    }

    pub fn is_empty(self) -> bool {
        self.bytes.is_empty()
    }

    /// The bytes from `offset` on. Past the end the span is empty, and the error comes when a field is read from it.
    pub fn from(self, offset: u64) -> Self {
        let bytes = usize::try_from(offset).ok().and_then(|offset| self.bytes.get(offset..)).unwrap_or_default();
        Self { at: self.at.saturating_add(offset), bytes }
    }

    /// The first `size` bytes, or as many as there are.
    pub fn upto(self, size: u64) -> Self {
        Self { bytes: &self.bytes[..size.min(self.len()) as usize], ..self }
    }
}

impl<'a> Part<'a> {
    pub fn new(format: &'static str, name: &'a [u8], span: Span<'a>) -> Self {
        let allowance = span.bytes.len().saturating_mul(2).saturating_add(1 << 12);
        Self { format, name, span, allowance, ..Self::default() }
    }

    /// An empty table, to `add` once it is read.
    pub fn table(&self, kind: &'static str, title: &'a [u8]) -> Table<'a> {
        Table { kind, title, style: self.style, cells: Vec::new(), starts: Vec::new(), allowance: self.allowance }
    }

    pub fn add(&mut self, tables: impl IntoIterator<Item = Table<'a>>) {
        for table in tables.into_iter().filter(|table| !table.cells.is_empty()) {
            self.allowance = self.allowance.saturating_sub(table.starts.len());
            self.tables.push(table);
        }
    }

    /// Adds a table of one record.
    pub fn single(&mut self, kind: &'static str, span: &mut Span<'a>, layout: Layout) -> Reading<Record<'_, 'a>> {
        let mut table = self.table(kind, b"");
        table.record(span, layout)?;
        self.add([table]);
        Ok(self.tables.last().map(Table::last).unwrap_or_default())
    }

    /// Adds a table of records of one layout, as many as fill `span`.
    pub fn array(&mut self, kind: &'static str, title: &'a [u8], mut span: Span<'a>, layout: Layout) -> Reading {
        let mut table = self.table(kind, title);
        while !span.is_empty() {
            table.record(&mut span, layout)?;
        }
        self.add([table]);
        Ok(())
    }

    /// Encodes the file again from its fields, and copies the bytes that no field covers.
    pub fn to_bytes(&self) -> Vec<u8> {
        let (mut out, mut covered) = (vec![0; self.span.bytes.len()], Vec::new());
        self.encode(&mut out, &mut covered);
        covered.push((out.len(), out.len()));
        covered.sort();
        let mut done = 0;
        for (start, end) in covered {
            if let Some((to, from)) = out.get_mut(done..start).zip(self.span.bytes.get(done..start)) {
                to.copy_from_slice(from);
            }
            done = done.max(end);
        }
        out
    }

    fn encode(&self, out: &mut [u8], covered: &mut Vec<(usize, usize)>) {
        for table in &self.tables {
            for cell in table.cells.iter().filter(|cell| cell.at != DERIVED) {
                let start = cell.at as usize;
                let end = start + cell.field.size(&cell.value, table.style);
                let Some(room) = out.get_mut(start..end) else { continue };
                cell.field.encode(&cell.value, table.style, room);
                match covered.last_mut() {
                    Some(last) if (last.0..=last.1).contains(&start) => last.1 = last.1.max(end),
                    _ => covered.push((start, end)),
                }
            }
        }
        self.members.iter().for_each(|member| member.encode(out, covered));
    }
}

impl<'a> Table<'a> {
    pub fn len(&self) -> u64 {
        self.starts.len() as u64
    }

    pub fn get(&self, index: u64) -> Option<Record<'_, 'a>> {
        let index = usize::try_from(index).ok()?;
        let start = *self.starts.get(index)?;
        Some(Record(&self.cells[start..self.starts.get(index + 1).map_or(self.cells.len(), |end| *end)]))
    }

    pub fn records(&self) -> impl Iterator<Item = Record<'_, 'a>> {
        (0..self.len()).filter_map(|index| self.get(index))
    }

    pub fn last(&self) -> Record<'_, 'a> {
        Record(&self.cells[self.starts.last().map_or(0, |start| *start)..])
    }

    /// The value of the last record's numeric field `name`.
    pub fn number(&self, name: &str) -> u64 {
        self.last().number(name)
    }

    /// Makes room at once, since growing by steps copies a large table several times.
    pub fn reserve(&mut self, records: u64, cells_each: usize) {
        self.starts.reserve(records as usize);
        self.cells.reserve(records as usize * cells_each);
    }

    /// Starts a record.
    pub fn start(&mut self) -> Reading<&mut Self> {
        if self.starts.len() >= self.allowance {
            return Err(self.fault("there are more records than the file has room for"));
        }
        self.starts.push(self.cells.len());
        Ok(self)
    }

    /// Starts a record with an `index` field, where the table's first record has the index `first`.
    pub fn numbered(&mut self, first: u64) -> Reading<&mut Self> {
        let index = first + self.len();
        Ok(self.start()?.note(INDEX, index))
    }

    /// Starts a record with fields that it takes from the front of `span`.
    pub fn record(&mut self, span: &mut Span<'a>, layout: Layout) -> Reading<Record<'_, 'a>> {
        self.start()?.read(span, layout)
    }

    /// Reads fields from the front of `span` into the last record, and returns only the new fields.
    pub fn read(&mut self, span: &mut Span<'a>, layout: Layout) -> Reading<Record<'_, 'a>> {
        let first = self.cells.len();
        for field in layout {
            let previous = self.cells.last().map_or(0, |cell| cell.value.number());
            let Some(value) = field.decode(span.bytes, self.style, previous) else {
                let name = field.name.trim_start_matches('_');
                return Err(self.fault(format!("`{name}`, at offset {:#x}, is out of bounds", span.at)));
            };
            let size = if field.wire.shares_with_next() { 0 } else { field.size(&value, self.style) };
            self.cells.push(Cell { field, at: span.at, value });
            *span = span.from(size as u64);
        }
        Ok(Record(&self.cells[first..]))
    }

    /// Like `read`, but returns the number in the layout's last field.
    pub fn next(&mut self, span: &mut Span<'a>, layout: Layout) -> Reading<u64> {
        Ok(self.read(span, layout)?.0.last().map_or(0, |cell| cell.value.number()))
    }

    /// Like `read`, but returns the text in the layout's last field, and does not advance the caller's span.
    pub fn text(&mut self, mut span: Span<'a>, layout: Layout) -> Reading<&'a [u8]> {
        Ok(self.read(&mut span, layout)?.0.last().map_or(&[], Cell::borrowed))
    }

    /// Adds a derived value to the last record, as the first field of `layout`.
    pub fn note(&mut self, layout: Layout, value: impl Into<Value<'a>>) -> &mut Self {
        self.cells.extend(layout.first().map(|field| Cell { field, at: DERIVED, value: value.into() }));
        self
    }

    /// The `size` bytes at `offset` in `whole`. If they are out of bounds, the error blames the last record.
    pub fn claim(&self, whole: Span<'a>, offset: u64, size: u64) -> Reading<Span<'a>> {
        let span = whole.from(offset).upto(size);
        if span.len() < size {
            let end = whole.at.saturating_add(whole.len());
            return Err(self.fault(format!("its {size} bytes at offset {:#x} pass the end, at {end:#x}", span.at)));
        }
        Ok(span)
    }

    /// Splits `size` bytes off the front of `span`. If there are too few, the error blames the last record.
    pub fn take(&self, span: &mut Span<'a>, size: u64) -> Reading<Span<'a>> {
        let front = self.claim(*span, 0, size)?;
        *span = span.from(size);
        Ok(front)
    }

    /// `items[index]`. If the index is out of range, the error blames the last record and calls the item a `noun`.
    pub fn pick<T: Copy>(&self, items: &[T], index: u64, noun: &str) -> Reading<T> {
        let item = usize::try_from(index).ok().and_then(|index| items.get(index));
        item.copied().ok_or_else(|| self.fault(format!("there is no {noun} {index}")))
    }

    /// Adds the name of the symbol that the last record refers to.
    pub fn note_symbol(&mut self, symbols: &[&'a [u8]], index: u64) -> Reading {
        self.pick(symbols, index, "symbol").map(|name| _ = self.note(SYMBOL, name))
    }

    /// An error message for `damage`, prefixed with the table's name and the last record's number.
    pub fn fault(&self, damage: impl Display) -> String {
        let mut place = self.kind.trim_start_matches('_').replace('_', " ");
        if !self.title.is_empty() {
            place += &format!(" in {}", printable(self.title));
        }
        if !self.kind.ends_with("header") {
            place += &format!(", record {}", self.len().saturating_sub(1));
        }
        format!("{place}: {damage}")
    }
}

impl<'a> Cell<'a> {
    fn borrowed(&self) -> &'a [u8] {
        if let Value::Bytes(bytes) = self.value { bytes } else { &[] }
    }
}

impl<'t, 'a> Record<'t, 'a> {
    fn cell(self, name: &str) -> Option<&'t Cell<'a>> {
        self.0.iter().find(|cell| cell.field.name == name)
    }

    /// Zero if the record has no such field.
    pub fn number(self, name: &str) -> u64 {
        self.cell(name).map_or(0, |cell| cell.value.number())
    }

    pub fn numbers<const N: usize>(self, names: [&str; N]) -> [u64; N] {
        names.map(|name| self.number(name))
    }

    /// Empty if the record has no such field.
    pub fn bytes(self, name: &str) -> &'a [u8] {
        self.cell(name).map_or(&[], Cell::borrowed)
    }
}
