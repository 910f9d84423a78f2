//! Where each function starts, and what a producer would call it.

use std::collections::BTreeMap;
use std::ops::Range;

use object::read::{ExportTarget, NameOrOrdinal, Object, ObjectSymbol};
use object::{BinaryFormat, SymbolKind};

use super::memory::Memory;
use crate::model::names::text;

pub struct Functions<'m, 'a> {
    memory: &'m Memory<'a>,
    /// Each function's name by its start address. A stripped function has `None`.
    starts: BTreeMap<u64, Option<String>>,
}

impl<'m, 'a> Functions<'m, 'a> {
    /// Names come from symbols first, then from exports, then from `described`, which holds DWARF's functions.
    pub fn new(memory: &'m Memory<'a>, described: Vec<(u64, String)>) -> Self {
        let (file, format) = (&memory.file, memory.file.format());
        let prefix: &[u8] = if format == BinaryFormat::MachO { b"_" } else { b"" };
        let c_name = |name: &[u8]| text(name.strip_prefix(prefix).unwrap_or(name)).into_owned();
        // The prefixes of assemblers' local labels and mapping symbols, which are not functions.
        let labels: &[&[u8]] = if format == BinaryFormat::MachO { &[b"l", b"L"] } else { &[b"$", b"."] };
        let symbols = file.symbols().chain(file.dynamic_symbols()).filter_map(|symbol| {
            let name = symbol.name_bytes().ok().filter(|name| !name.is_empty())?;
            let is_function = symbol.kind() == SymbolKind::Text || symbol.is_global() && format != BinaryFormat::Wasm;
            let counts =
                is_function && symbol.section_index().is_some() && !labels.iter().any(|label| name.starts_with(label));
            counts.then(|| (memory.address_of(&symbol), c_name(name)))
        });
        let exports = file.exports().into_iter().flatten().map_while(Result::ok).filter_map(|export| {
            match (export.target(), export.name()) {
                (ExportTarget::Address { address }, NameOrOrdinal::Name(name)) => Some((address, c_name(name))),
                _ => None,
            }
        });
        let mut starts = BTreeMap::new();
        for (address, name) in symbols.chain(exports).chain(described).filter(|&(address, _)| memory.is_code(address)) {
            starts.entry(address).or_insert(Some(name));
        }
        Self { memory, starts }
    }

    /// States that a function starts here.
    pub fn add(&mut self, address: u64) {
        self.starts.entry(address).or_default();
    }

    pub fn name(&self, start: u64) -> String {
        self.starts.get(&start).cloned().flatten().unwrap_or_else(|| self.memory.describe(start))
    }

    /// The start of the function that holds an address.
    pub fn around(&self, address: u64) -> u64 {
        self.starts.range(..=address).next_back().map_or(address, |(start, _)| *start)
    }

    /// The starts of the functions in a run of code. The first is the start of the run.
    pub fn within(&self, code: Range<u64>) -> impl Iterator<Item = u64> {
        let later =
            self.starts.range(code.start..).map(|(start, _)| *start).skip_while(move |&start| start == code.start);
        std::iter::once(code.start).chain(later.take_while(move |&start| start < code.end))
    }
}
