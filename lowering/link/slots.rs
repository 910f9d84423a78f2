//! Numbers the entries of the synthetic tables that have one entry for a symbol: the GOT, the PLT and their like, and
//! the table of functions that are called indirectly.

use super::ids::SymbolId;

/// `TABLES` tables, each of which lists a symbol at most once.
pub struct Slots<const TABLES: usize> {
    /// By symbol: its row in `indexes` plus 1, or 0 if no table lists it. Few symbols have a row, so most of these
    /// pages are never touched.
    row_of: Vec<u32>,
    /// By table and row: the symbol's index in that table plus 1, or 0 if it is absent. An unused table has no rows.
    indexes: [Vec<u32>; TABLES],
    tables: [Vec<SymbolId>; TABLES],
}

impl<const TABLES: usize> Slots<TABLES> {
    /// Each request is for an entry in the table with that number. Entries are given in order of first request.
    pub fn allocate(symbols: usize, requests: impl Iterator<Item = (SymbolId, usize)>) -> Self {
        let (mut row_of, mut rows) = (vec![0; symbols], 0);
        let mut indexes = [const { Vec::new() }; TABLES];
        let mut tables = [const { Vec::new() }; TABLES];
        requests.for_each(|(symbol, table)| {
            let row = &mut row_of[symbol.index()];
            if *row == 0 {
                rows += 1;
                *row = rows;
            }
            if indexes[table].len() < *row as usize {
                indexes[table].resize((*row as usize).next_power_of_two(), 0);
            }
            let index = &mut indexes[table][*row as usize - 1];
            if *index == 0 {
                tables[table].push(symbol);
                *index = tables[table].len() as u32;
            }
        });
        Self { row_of, indexes, tables }
    }

    #[inline]
    pub fn index(&self, symbol: SymbolId, table: usize) -> Option<u64> {
        let row = self.row_of.get(symbol.index())?.checked_sub(1)?;
        self.indexes[table].get(row as usize)?.checked_sub(1).map(u64::from)
    }

    /// Whether any table lists the symbol.
    #[inline]
    pub fn has(&self, symbol: SymbolId) -> bool {
        self.row_of.get(symbol.index()).is_some_and(|&row| row != 0)
    }

    pub fn table(&self, table: usize) -> &[SymbolId] {
        &self.tables[table]
    }
}
