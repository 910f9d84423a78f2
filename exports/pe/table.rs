//! The export table, `.edata` (PE Format, "The .edata Section").
//!
//! After a directory of 40 bytes comes the export address table: an RVA for each ordinal, from the lowest in use. Names
//! are an index beside it. The name pointer table is sorted, so that the loader can search it, and the ordinal table
//! gives each name's place in the address table. An address that lies inside the export table itself is that of a
//! forwarder's text, such as `kernel32.Sleep`, which sends the loader on to another DLL.

use std::fmt::Write;

use object::read::coff::ImportType;
use rayon::prelude::*;

use super::TypedExport;
use crate::model::error::{Error, Result, problem};
use crate::model::export::Exported;

const DIRECTORY_SIZE: usize = 40;
const MAX_EXPORTS: usize = u16::MAX as usize;

pub struct Table<'e> {
    pub library: &'e str,
    /// Sorted by name.
    pub rows: Vec<Row<'e>>,
    first_ordinal: u16,
    /// The number of entries in the export address table, and in the name pointer table.
    slots: usize,
    names: usize,
}

#[derive(Clone, Copy)]
pub struct Row<'e> {
    pub typed: TypedExport<'e>,
    /// The export's index in the list given to `Table::new`.
    index: u16,
    pub ordinal: u16,
}

impl<'e> Table<'e> {
    /// `exports` must have been through `directive::merge`, so that no two share a name or an ordinal.
    pub fn new(library: &'e str, exports: impl ExactSizeIterator<Item = TypedExport<'e>>) -> Result<Self> {
        if exports.len() > MAX_EXPORTS {
            let count = exports.len();
            let message = problem!("{library} has {count} exports, past PE's limit of {MAX_EXPORTS}", "export fewer");
            return Err(Error::export(message));
        }
        let row = |(it, index): (TypedExport<'e>, _)| Row { typed: it, index, ordinal: it.export.ordinal.unwrap_or(0) };
        let mut rows: Vec<_> = exports.zip(0..=u16::MAX).map(row).collect();
        rows.par_sort_unstable_by_key(|row| &row.typed.export.name);
        number(&mut rows);
        let ordinals = || rows.iter().map(|row| row.ordinal);
        let first_ordinal = ordinals().min().unwrap_or(1);
        let slots = ordinals().max().map_or(0, |last| usize::from(last - first_ordinal) + 1);
        let names = rows.iter().filter(|row| !row.typed.export.noname).count();
        Ok(Self { library, rows, first_ordinal, slots, names })
    }

    fn named(&self) -> impl Iterator<Item = &Row<'e>> {
        self.rows.iter().filter(|row| !row.typed.export.noname)
    }

    fn forwarders(&self) -> impl Iterator<Item = (&Row<'e>, &'e str)> {
        self.rows.iter().filter_map(|row| match &row.typed.export.source {
            Exported::Forward(to) => Some((row, &**to)),
            Exported::Symbol(_) => None,
        })
    }

    /// The table's strings, in the order in which they lie after the arrays.
    fn texts(&self) -> impl Iterator<Item = &str> {
        let names = self.named().map(|row| &*row.typed.export.name);
        [self.library].into_iter().chain(self.forwarders().map(|(_, to)| to)).chain(names)
    }

    fn arrays_end(&self) -> usize {
        DIRECTORY_SIZE + 4 * self.slots + 6 * self.names
    }

    pub fn size(&self) -> usize {
        self.arrays_end() + self.texts().map(|text| text.len() + 1).sum::<usize>()
    }

    /// The table as it lies at the RVA `start`. `address` maps an index in the list given to `new` to an export's RVA.
    pub fn bytes(&self, start: u32, address: impl Fn(usize) -> u32) -> Vec<u8> {
        let at = |offset: usize| start.wrapping_add(offset as u32);
        let mut end = self.arrays_end();
        let mut place = |text: &str| {
            end += text.len() + 1;
            at(end - text.len() - 1)
        };
        let slot = |row: &Row<'_>| row.ordinal - self.first_ordinal;
        let pointers = DIRECTORY_SIZE + 4 * self.slots;
        let counts = [self.first_ordinal.into(), self.slots as u32, self.names as u32];
        let arrays = [DIRECTORY_SIZE, pointers, pointers + 4 * self.names].map(at);
        let directory = [&[0, 0, 0, place(self.library)][..], &counts, &arrays].concat();

        let mut addresses = vec![0; self.slots];
        self.rows.iter().for_each(|row| addresses[usize::from(slot(row))] = address(row.index.into()));
        self.forwarders().for_each(|(row, to)| addresses[usize::from(slot(row))] = place(to));
        let names = self.named().map(|row| place(&row.typed.export.name));

        let mut out = Vec::with_capacity(self.size());
        directory.into_iter().chain(addresses).chain(names).for_each(|word| out.extend(word.to_le_bytes()));
        self.named().for_each(|row| out.extend(slot(row).to_le_bytes()));
        for text in self.texts() {
            out.extend_from_slice(text.as_bytes());
            out.push(0);
        }
        out
    }

    /// A `.def` file that states the same table.
    pub fn definitions(&self) -> String {
        let mut out = String::from("EXPORTS\n");
        for &Row { typed: TypedExport { export, kind }, ordinal, .. } in &self.rows {
            _ = write!(out, "    {}", quoted(&export.name));
            match &export.source {
                Exported::Symbol(symbol) if *symbol == export.name => {}
                Exported::Symbol(to) | Exported::Forward(to) => _ = write!(out, " = {}", quoted(to)),
            }
            _ = write!(out, " @{ordinal}");
            let words = [
                (export.noname, " NONAME"),
                (kind == ImportType::Data, " DATA"),
                (kind == ImportType::Const, " CONSTANT"),
                (export.private, " PRIVATE"),
                (true, "\n"),
            ];
            out.extend(words.into_iter().filter_map(|(holds, word)| holds.then_some(word)));
        }
        out
    }
}

/// Gives a free ordinal to each row that has none, from the lowest stated one up, so the address table has few holes.
fn number(rows: &mut [Row<'_>]) {
    let mut is_taken = vec![false; MAX_EXPORTS + 1];
    rows.iter().for_each(|row| is_taken[usize::from(row.ordinal)] = true);
    let lowest = rows.iter().filter_map(|row| row.typed.export.ordinal).min().unwrap_or(1);
    let free = (lowest..=u16::MAX).chain((1..lowest).rev()).filter(|&ordinal| !is_taken[usize::from(ordinal)]);
    rows.iter_mut().filter(|row| row.ordinal == 0).zip(free).for_each(|(row, ordinal)| row.ordinal = ordinal);
}

/// Quotes keep a name from being read as a keyword, punctuation or a comment.
fn quoted(name: &str) -> String {
    let is_word = name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_?@$".contains(&byte));
    match name {
        _ if is_word && name.bytes().any(|byte| byte.is_ascii_lowercase()) => name.into(),
        _ if name.contains('"') => format!("'{}'", name.replace(['\n', '\''], "?")),
        _ => format!("\"{}\"", name.replace('\n', "?")),
    }
}

#[cfg(test)]
mod tests {
    use object::read::pe::{ExportOrdinal, ExportTable, ExportTarget};
    use pretty_assertions::assert_eq;
    use proptest::prelude::*;

    use super::*;
    use crate::exports::{def, directive};
    use crate::model::export::Export;
    use crate::model::testing::seeded;

    const DIRECTIVE: &str = "[abA]{1,3}(=x|,FORWARD=lib[.]f)?(,@([1-9]|6553[3-5])(,NONAME)?)?(,PRIVATE)?";

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_loader_finds_what_was_stated(texts in prop::collection::vec(DIRECTIVE, 1..6)) {
            let stated: Vec<Export> = texts.iter().map(|text| text.parse().unwrap()).collect();
            let Ok(exports) = directive::merge(stated) else { return Ok(()) };
            let typed = exports.iter().map(|export| TypedExport { export, kind: ImportType::Code });
            let table = Table::new("a.dll", typed).unwrap();
            let bytes = table.bytes(0x1000, |index| 1 + index as u32);
            assert_eq!(bytes.len(), table.size());

            let read = ExportTable::parse(&bytes, 0x1000).unwrap();
            let names: Vec<_> = read.name_iter().map(|(at, slot)| (read.name_from_pointer(at).unwrap(), slot)).collect();
            assert!(names.is_sorted_by_key(|(name, _)| name));
            for (export, address) in exports.iter().zip(1..) {
                let by_name = names.iter().find(|(name, _)| *name == export.name.as_bytes());
                assert_eq!(by_name.is_none(), export.noname);
                let by_name = by_name.map(|&(_, slot)| read.target_by_index(slot));
                for target in by_name.into_iter().chain(export.ordinal.map(|it| read.target_by_ordinal(ExportOrdinal(it)))) {
                    match (target.unwrap(), &export.source) {
                        (ExportTarget::Address(found), Exported::Symbol(_)) => assert_eq!(found, address),
                        (ExportTarget::ForwardByName(b"lib", b"f"), Exported::Forward(_)) => {}
                        other => panic!("{other:?}"),
                    }
                }
            }
            let back = def::parse(table.definitions().as_bytes(), "a.def").unwrap().exports;
            let numbered = |row: &Row<'_>| Export { ordinal: Some(row.ordinal), ..row.typed.export.clone() };
            assert_eq!(back, table.rows.iter().map(numbered).collect::<Vec<_>>());
        }
    }
}
