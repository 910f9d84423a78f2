//! The global offset table, and the stubs that jump through its second part.

use indexmap::{IndexMap, IndexSet};
use object::elf::{DynamicTag, RelocationType};
use rayon::prelude::*;

use super::image::Image;
use super::made::Made;
use super::program::Program;
use super::symbol::{Traits, VARIANT_CALL};
use crate::lowering::arch::{LazyStubs, Stub};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::slots;
use crate::model::error::{Error, Result, problem};

/// The lists that a symbol can be entered in.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    Address,
    ThreadOffset,
    /// The argument of `__tls_get_addr`, for one variable and for the whole block.
    ModuleAndOffset,
    Module,
    Descriptor,
    /// Stubs that the loader binds by name, and those that it binds by calling a resolver.
    Stub,
    Indirect,
    /// The symbol's stub is its address in the whole process.
    Canonical,
    Copy,
    /// The loader stores its address in some section.
    Named,
}

pub type Slots = slots::Slots<{ Table::Named as usize + 1 }>;

/// A GOT entry for a symbol plus an addend.
pub type OffsetEntry = (SymbolId, Table, i64);

/// The loader numbers the executable's block first.
const EXECUTABLE_MODULE: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Address,
    ThreadOffset,
    Module,
    BlockOffset,
    Descriptor,
    /// The address of the dynamic section, as the link gave it. A loader finds from this how far it has moved.
    Dynamic,
    Nothing,
}

/// The words of each entry, by table.
const ENTRIES: [(Table, &[Holds]); 5] = [
    (Table::Address, &[Holds::Address]),
    (Table::ThreadOffset, &[Holds::ThreadOffset]),
    (Table::ModuleAndOffset, &[Holds::Module, Holds::BlockOffset]),
    (Table::Module, &[Holds::Module, Holds::Nothing]),
    (Table::Descriptor, &[Holds::Descriptor, Holds::Nothing]),
];

pub struct Word {
    pub symbol: SymbolId,
    holds: Holds,
    addend: i64,
    /// How the loader fills it, if it does.
    pub fix: Option<RelocationType>,
    /// Whether the loader looks the symbol up.
    pub is_named: bool,
}

pub struct Got {
    pub words: Vec<Word>,
    /// The first word of each table.
    starts: [u64; ENTRIES.len()],
    /// The first word of each of these, which lie after the tables.
    offset_entries: IndexMap<OffsetEntry, u64>,
    /// Those that are bound by name come first, since a resolver may call them.
    pub stubs: Vec<SymbolId>,
    pub named_stubs: usize,
    code: &'static LazyStubs,
    /// What the dynamic section says of the stubs.
    pub tags: Vec<DynamicTag>,
    word: u64,
}

impl Got {
    /// `is_named` says that something refers to the table itself.
    pub fn new(program: &Program<'_>, slots: &Slots, with_addends: IndexSet<OffsetEntry>, is_named: bool) -> Self {
        let has_entries = ENTRIES.iter().any(|&(table, _)| !slots.table(table as usize).is_empty());
        let mut words = Vec::new();
        if program.machine.got == Made::Got && (is_named || (has_entries && program.shape.has_dynamic_section())) {
            words.push(Word::new(program, program.no_symbol(), Holds::Dynamic, 0));
        }
        let starts = ENTRIES.map(|(table, entry)| {
            let start = words.len() as u64;
            let symbols = slots.table(table as usize);
            let word = |index: usize| Word::new(program, symbols[index / entry.len()], entry[index % entry.len()], 0);
            words.par_extend((0..symbols.len() * entry.len()).into_par_iter().with_min_len(1 << 12).map(word));
            start
        });
        let mut offset_entries = IndexMap::new();
        for entry @ (id, table, addend) in with_addends {
            offset_entries.insert(entry, words.len() as u64);
            words.extend(ENTRIES[table as usize].1.iter().map(|&holds| Word::new(program, id, holds, addend)));
        }
        let [named, indirect] = [Table::Stub, Table::Indirect].map(|table| slots.table(table as usize));
        let machine = program.machine;
        let (code, tags) = (machine.stubs)(program.checks_branch_targets(), program.plan.elf.signed_stubs);
        let is_variant = |id: &SymbolId| program.symbol(*id).other.0 & VARIANT_CALL != 0;
        let tags = tags.iter().copied().chain(machine.variant_calls.filter(|_| named.iter().any(is_variant))).collect();
        let (stubs, named_stubs) = ([named, indirect].concat(), named.len());
        Self { words, starts, offset_entries, stubs, named_stubs, code, tags, word: machine.word }
    }

    /// The section and offset of the entry with this index in one of the tables that lie here.
    #[inline]
    pub fn entry(&self, table: Table, index: u64) -> (Made, u64) {
        match ENTRIES.get(table as usize) {
            Some((_, entry)) => (Made::Got, (self.starts[table as usize] + index * entry.len() as u64) * self.word),
            None if table == Table::Indirect => self.plt_entry(self.named_stubs as u64 + index),
            None => self.plt_entry(index),
        }
    }

    /// Its offset in the GOT.
    pub fn offset_entry(&self, entry: OffsetEntry) -> u64 {
        self.offset_entries.get(&entry).map_or(0, |first| first * self.word)
    }

    /// The section that calls go to.
    pub fn plt(&self) -> Made {
        if self.code.second_entry.is_some() { Made::SecondPlt } else { Made::Plt }
    }

    fn plt_entry(&self, index: u64) -> (Made, u64) {
        match self.plt() {
            Made::Plt => (Made::Plt, self.stub_offset(index)),
            second => (second, index * self.code.entry_size),
        }
    }

    pub fn second_plt_size(&self) -> u64 {
        self.code.second_entry.map_or(0, |_| self.stubs.len() as u64 * self.code.entry_size)
    }

    fn stub_offset(&self, index: u64) -> u64 {
        self.code.header_size + index * self.code.entry_size
    }

    pub fn stubs_size(&self) -> u64 {
        if self.stubs.is_empty() { 0 } else { self.stub_offset(self.stubs.len() as u64) }
    }

    pub fn stub_slots_size(&self) -> u64 {
        (self.code.reserved_slots + self.stubs.len() as u64) * self.word
    }

    pub fn stub(&self, image: &Image<'_, '_>, index: u64) -> Stub {
        let (table, slot) =
            (image.start(Made::Plt), image.start(Made::GotPlt) + (self.code.reserved_slots + index) * self.word);
        Stub { table, index, address: table + self.stub_offset(index), slot }
    }

    pub fn write_stubs(&self, image: &Image<'_, '_>, out: &mut Vec<u8>) -> Result<()> {
        let header = (self.code.header)(out, image.start(Made::Plt), image.start(Made::GotPlt));
        let all = (0..self.stubs.len() as u64).try_for_each(|index| (self.code.entry)(out, self.stub(image, index)));
        header.and(all).ok_or_else(too_far)
    }

    pub fn write_second_plt(&self, image: &Image<'_, '_>, out: &mut Vec<u8>) -> Result<()> {
        let written = (0..self.stubs.len() as u64).try_for_each(|index| {
            let address = image.start(Made::SecondPlt) + self.plt_entry(index).1;
            self.code.second_entry?(out, Stub { address, ..self.stub(image, index) })
        });
        written.ok_or_else(too_far)
    }

    pub fn write_stub_slots(&self, image: &Image<'_, '_>, out: &mut Vec<u8>) {
        let dynamic = dynamic_section(image);
        let unbound = (0..self.stubs.len() as u64).map(|index| (self.code.unbound)(self.stub(image, index)));
        let reserved = (0..self.code.reserved_slots).map(|index| if index == 0 { dynamic } else { 0 });
        reserved.chain(unbound).for_each(|word| image.program.machine.push_word(out, word));
    }
}

fn too_far() -> Error {
    Error::placement(problem!(".plt is too far from .got.plt to reach it", "place them closer"))
}

fn dynamic_section(image: &Image<'_, '_>) -> u64 {
    if image.program.shape.has_dynamic_section() { image.start(Made::Dynamic) } else { 0 }
}

impl Word {
    fn new(program: &Program<'_>, id: SymbolId, holds: Holds, addend: i64) -> Self {
        let (symbol, shape, types) = (program.symbol(id), program.shape, &program.machine.loader);
        let is_named = symbol.is(Traits::PREEMPTIBLE) && holds != Holds::Nothing;
        let fix = match holds {
            Holds::Address if is_named => Some(types.slot),
            Holds::Address => (shape.movable && !symbol.is_constant()).then_some(types.relative),
            Holds::ThreadOffset => (is_named || shape.shared).then_some(types.thread_offset),
            Holds::Module => (is_named || shape.shared).then_some(types.module),
            Holds::BlockOffset => is_named.then_some(types.block_offset),
            Holds::Descriptor => Some(types.descriptor),
            Holds::Dynamic | Holds::Nothing => None,
        };
        Self { symbol: id, holds, addend, fix, is_named }
    }

    /// What the file holds, which is also the loader's addend.
    pub fn value(&self, image: &Image<'_, '_>) -> u64 {
        let symbol = image.program.symbol(self.symbol);
        let offset = match self.holds {
            Holds::Dynamic => return dynamic_section(image),
            Holds::Module if self.fix.is_none() => return EXECUTABLE_MODULE,
            Holds::Module | Holds::Nothing => return 0,
            _ if self.is_named => 0,
            Holds::Address => return image.address(self.symbol, &symbol, self.addend),
            Holds::ThreadOffset if self.fix.is_none() => image.thread_offset(&symbol),
            Holds::ThreadOffset | Holds::Descriptor => image.block_offset(&symbol),
            Holds::BlockOffset => image.block_offset(&symbol).wrapping_sub(image.program.machine.block_bias),
        };
        offset.wrapping_add_signed(self.addend)
    }
}
