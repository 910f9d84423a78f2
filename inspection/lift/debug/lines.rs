//! A unit's line program, as the rows of each function.

use std::collections::BTreeSet;
use std::sync::Arc;

use foldhash::HashMap;
use gimli::{ColumnType, LineRow};
use indexmap::IndexMap;

use super::Lifter;
use super::tree::{Die, Reading};
use crate::dwarf::paths::split_absolute;
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Machine;
use crate::model::object::scope::Description;
use crate::model::object::source::{Line, Lines, Marks};

/// Each function's rows, with the numbers of their files.
type Rows = IndexMap<SymbolId, Vec<(u64, Line)>, foldhash::fast::RandomState>;

impl<'a> Lifter<'a, '_> {
    pub(super) fn lines(&mut self, root: Die<'a>) -> Reading<()> {
        let Some(program) = root.unit().line_program.clone().filter(|_| self.units[root.unit_index()].is_some()) else {
            return Ok(());
        };
        self.tree.spend(program.header().unit_length())?;
        self.sources(root)?;
        let (mut rows, mut sequence, mut found) = (program.rows(), Vec::new(), Rows::default());
        while let Some((_, &row)) = rows.next_row()? {
            if row.end_sequence() {
                self.sequence(&sequence, row.address(), &mut found)?;
                sequence.clear();
            } else {
                sequence.push(row);
            }
        }
        let unit = self.stated_unit(root);
        for (function, mut rows) in found {
            rows.sort_by_key(|(_, row)| row.offset);
            let symbol = self.object.symbol_mut(function);
            symbol.lines.extend(by_file(root, &rows)?);
            if unit.is_some() && symbol.description.is_none() && !self.parts.contains(&function) {
                symbol.description = Some(Box::new(Description { unit, ..Description::default() }));
            }
        }
        Ok(())
    }

    /// Keeps the text that `-gembed-source` puts in the table of files.
    fn sources(&mut self, root: Die<'a>) -> Reading<()> {
        let unit = root.unit();
        let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else { return Ok(()) };
        for (number, file) in (0..).zip(header.file_names()) {
            let (Some(source), Some(name)) = (file.source(), root.file(number)) else { continue };
            let text = unit.attr_string(source)?.to_string_lossy();
            self.tree.spend_on_text(text.len())?;
            if !text.is_empty() {
                self.object.sources.entry(name.to_string()).or_insert_with(|| text.into_owned());
            }
        }
        Ok(())
    }

    fn sequence(&mut self, rows: &[LineRow], end: u64, found: &mut Rows) -> Reading<()> {
        let align = u32::from(Machine::of(self.object.arch()).instruction_align);
        let ends = rows.iter().skip(1).map(LineRow::address).chain([end]);
        // A row at the very end has no code, though another section's function may start there.
        for (row, next) in rows.iter().zip(ends).filter(|(row, _)| row.address() < end) {
            let line = self.line(row);
            let own = self.places.function_at(row.address()).map(|(id, offset)| (id, Line { offset, ..line }));
            // A row holds on into any function that starts before the next.
            let marks = line.marks & Marks::STATEMENT;
            let later = self.places.functions_in(row.address() + 1..next).map(|(id, _)| (id, Line { marks, ..line }));
            for (function, line) in own.into_iter().chain(later) {
                self.tree.spend(1)?;
                if u64::from(line.offset) < self.object.symbol(function).size() && line.offset.is_multiple_of(align) {
                    found.entry(function).or_default().push((row.file_index(), line));
                }
            }
        }
        Ok(())
    }

    fn line(&mut self, row: &LineRow) -> Line {
        let narrow = |number: u64| u32::try_from(number).unwrap_or(0);
        let discriminator = u16::try_from(row.discriminator()).unwrap_or_else(|_| {
            self.omitted.debug("discriminators past 65535", 1);
            0
        });
        Line {
            offset: 0,
            line: row.line().map_or(0, |line| narrow(line.get())),
            column: if let ColumnType::Column(column) = row.column() { narrow(column.get()) } else { 0 },
            discriminator,
            marks: Marks::of(row.is_stmt(), row.prologue_end(), row.epilogue_begin()),
        }
    }
}

/// The absolute paths that a unit's table of files does not split. Where clang lists one both ways, it uses the later.
pub fn whole_paths(root: Die<'_>) -> BTreeSet<&str> {
    let (unit, mut paths) = (root.unit(), BTreeSet::new());
    let Some(header) = unit.line_program.as_ref().map(|program| program.header()) else { return paths };
    for number in u64::from(header.version() < 5)..=header.file_names().len() as u64 {
        let (Some(file), Some(path)) = (header.file(number), root.file(number)) else { continue };
        let is_whole = unit.attr_string(file.path_name()).is_ok_and(|name| name.slice() == path.as_bytes());
        if is_whole && split_absolute(path).is_some() {
            paths.insert(&**path);
        } else {
            paths.remove(&**path);
        }
    }
    paths
}

/// Of several rows at one offset the last holds, and lowering takes such rows in the order of their lists. So a file
/// gets a further list where its row must follow that of a later list.
fn by_file(root: Die<'_>, rows: &[(u64, Line)]) -> Reading<Vec<Lines>> {
    let (mut lists, mut latest, mut previous) = (Vec::new(), HashMap::<u64, usize>::default(), None);
    for &(file, row) in rows {
        let is_in_order =
            |list: &usize| previous.is_none_or(|(offset, earlier)| offset < row.offset || earlier <= *list);
        let list = match latest.get(&file).copied().filter(is_in_order) {
            Some(list) => list,
            None => {
                let name: &Arc<str> = root.file(file).ok_or("a line is in a file that its table lacks")?;
                lists.push(Lines { file: name.clone(), rows: Vec::new() });
                latest.insert(file, lists.len() - 1);
                lists.len() - 1
            }
        };
        lists[list].rows.push(row);
        previous = Some((row.offset, list));
    }
    Ok(lists)
}
