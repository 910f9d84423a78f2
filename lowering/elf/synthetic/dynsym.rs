//! The dynamic symbol table: the image's exports, and the imports that the loader is asked for.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use rayon::prelude::*;

use super::copy_relocations::Copies;
use crate::exports::elf::{Entry, Needs, Strings, Tables, Version};
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::elf::relocations::needs::{Slots, Table};
use crate::lowering::elf::symbols::exports::{DynamicExport, request};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::output::Chunk;
use crate::lowering::link::parallel::{cut, filled};
use crate::model::error::Result;

/// glibc defines this version if it supports `DT_RELR`. Requiring it makes an older glibc refuse the image.
const RELR_VERSION: &[u8] = b"GLIBC_ABI_DT_RELR";

/// The names that one chunk holds.
const NAMES_PER_CHUNK: usize = 1 << 12;

pub struct DynamicSymbols<'a> {
    pub tables: Tables<SymbolId>,
    /// The imports' names, which precede the exports' in `.dynstr`.
    imports: Vec<&'a [u8]>,
    /// Each global's index in the table, or 0.
    indexes: Vec<AtomicU32>,
}

impl<'a> DynamicSymbols<'a> {
    pub fn new(
        program: &Program<'a>,
        slots: &Slots,
        copies: &Copies,
        is_packed: bool,
        strings: Strings,
    ) -> Result<Self> {
        let request = request(program);
        let mut needs = Needs::new(request);
        let (imports, wanted) = imports(program, slots, copies, &mut needs);
        let libc = program.libraries.iter().find(|library| library.is_needed && library.name.starts_with(b"libc.so."));
        if let Some(libc) = libc
            && is_packed
            && needs.names().any(|name| name.starts_with(b"GLIBC_2."))
        {
            needs.add(libc.name, RELR_VERSION);
        }
        let exports = &program.exports.list;
        let count = imports.len() + exports.len();
        let entry = |index: usize| {
            wanted.get(index).copied().unwrap_or_else(|| {
                let DynamicExport { version, symbol, .. } = exports[index - wanted.len()];
                Entry { version, is_findable: true, symbol }
            })
        };
        let tables = Tables::build(request, count, |index| name(&imports, program, index), entry, &needs, strings)?;

        // Relocations use a symbol's primary name. The rows are reordered for hashing, so the other names' rows are
        // recognised by their `.dynstr` offsets, which are collected here in ascending order.
        let secondary = exports.par_iter().zip(&tables.name_starts[imports.len()..]).with_min_len(1 << 14);
        let secondary: Vec<_> = secondary.filter(|(export, _)| !export.is_primary).map(|(_, &name)| name).collect();
        let indexes = filled(program.globals.len(), AtomicU32::default);
        tables.rows.par_iter().enumerate().with_min_len(1 << 12).for_each(|(index, row)| {
            if secondary.binary_search(&row.name).is_err() {
                indexes[row.symbol.index()].store(index as u32 + 1, Relaxed);
            }
        });
        Ok(Self { tables, imports, indexes })
    }

    /// The index by which a dynamic relocation names a symbol.
    pub fn index(&self, id: SymbolId) -> u32 {
        self.indexes.get(id.index()).map_or(0, |index| index.load(Relaxed))
    }

    pub fn names<'i>(&'i self, program: &'i Program<'a>, offset: u64) -> impl Iterator<Item = Chunk<'i>> {
        let starts = &self.tables.name_starts;
        let names = cut(0..self.tables.rows.len(), NAMES_PER_CHUNK).map(move |range| {
            let (start, end) = (u64::from(starts[range.start]), u64::from(starts[range.end]));
            Chunk::new(offset + start, end - start, move |out| {
                for index in range.clone() {
                    out.extend_from_slice(name(&self.imports, program, index));
                    out.push(0);
                }
                Ok(())
            })
        });
        names.chain(Chunk::slices(offset, &self.tables.strings))
    }
}

#[inline]
fn name<'a>(imports: &[&'a [u8]], program: &Program<'a>, index: usize) -> &'a [u8] {
    imports.get(index).copied().unwrap_or_else(|| program.exports.name(program, index - imports.len()))
}

fn imports<'a>(
    program: &Program<'a>,
    slots: &Slots,
    copies: &Copies,
    needs: &mut Needs<'a>,
) -> (Vec<&'a [u8]>, Vec<Entry<SymbolId>>) {
    let is_import = |&(id, symbol): &(SymbolId, &Symbol)| {
        symbol.is(Traits::PREEMPTIBLE) && !symbol.is_defined() && (slots.has(id) || copies.homes.contains_key(&id))
    };
    let globals = program.globals.par_iter().with_min_len(1 << 14).enumerate();
    let imports: Vec<_> = globals.map(|(index, symbol)| (SymbolId::new(index), symbol)).filter(is_import).collect();
    let mut entry = |id, symbol| Entry {
        version: needed(program, symbol).map_or(Version::NONE, |(library, name)| needs.add(library, name)),
        is_findable: copies.homes.contains_key(&id) || slots.index(id, Table::CanonicalPlt as usize).is_some(),
        symbol: id,
    };
    // Use the library's own spelling, since the link's name for the symbol may end in `@VERSION`.
    let name = |id, symbol: &Symbol| match symbol.place {
        Place::Library { library, index } => program.libraries[library as usize].symbol_name(index as usize),
        _ => program.name(id),
    };
    imports.into_iter().map(|(id, symbol)| (name(id, symbol), entry(id, symbol))).unzip()
}

/// The library and the version that an import is bound to.
fn needed<'a>(program: &Program<'a>, symbol: &Symbol) -> Option<(&'a [u8], &'a [u8])> {
    let Place::Library { library, index } = symbol.place else { return None };
    let library = &program.libraries[library as usize];
    Some((library.name, library.version(index as usize)?))
}
