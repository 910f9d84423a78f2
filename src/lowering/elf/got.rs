//! The global offset table, and the stubs that jump through its second part.

use object::elf::{DynamicTag, RelocationType};
use rayon::prelude::*;

use super::image::Image;
use super::made::Made;
use super::program::Program;
use super::symbol::{Traits, VARIANT_CALL};
use crate::lowering::arch::{LazyStubs, Stub};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::slots;
use crate::model::error::{Error, Result};

/// The lists that a symbol can be entered in.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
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

/// The loader numbers the executable's block first.
const EXECUTABLE_MODULE: u64 = 1;

#[derive(Clone, Copy, PartialEq, Eq)]
enum Holds {
    Address,
    ThreadOffset,
    Module,
    BlockOffset,
    Descriptor,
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
    /// How the loader fills it, if it does.
    pub fix: Option<RelocationType>,
    /// Whether the loader looks the symbol up.
    pub is_named: bool,
}

pub struct Got {
    pub words: Vec<Word>,
    /// The first word of each table.
    starts: [u64; ENTRIES.len()],
    /// Those that are bound by name come first, since a resolver may call them.
    pub stubs: Vec<SymbolId>,
    pub named_stubs: usize,
    code: &'static LazyStubs,
    /// What the dynamic section says of the stubs.
    pub tags: Vec<DynamicTag>,
    word: u64,
}

impl Got {
    pub fn new(program: &Program<'_>, slots: &Slots) -> Self {
        let mut words = Vec::new();
        let starts = ENTRIES.map(|(table, entry)| {
            let start = words.len() as u64;
            let symbols = slots.table(table as usize);
            let word = |index: usize| Word::new(program, symbols[index / entry.len()], entry[index % entry.len()]);
            words.par_extend((0..symbols.len() * entry.len()).into_par_iter().with_min_len(1 << 12).map(word));
            start
        });
        let [named, indirect] = [Table::Stub, Table::Indirect].map(|table| slots.table(table as usize));
        let machine = program.machine;
        let (code, tags) = (machine.stubs)(program.checks_branch_targets(), program.plan.elf.signed_stubs);
        let is_variant = |id: &SymbolId| program.symbol(*id).other.0 & VARIANT_CALL != 0;
        let tags = tags.iter().copied().chain(machine.variant_calls.filter(|_| named.iter().any(is_variant))).collect();
        let (stubs, named_stubs) = ([named, indirect].concat(), named.len());
        Self { words, starts, stubs, named_stubs, code, tags, word: machine.word }
    }

    /// The section and offset of the entry with this index in one of the tables that lie here.
    #[inline]
    pub fn entry(&self, table: Table, index: u64) -> (Made, u64) {
        match ENTRIES.get(table as usize) {
            Some((_, entry)) => (Made::Got, (self.starts[table as usize] + index * entry.len() as u64) * self.word),
            None if table == Table::Indirect => (Made::Plt, self.stub_offset(self.named_stubs as u64 + index)),
            None => (Made::Plt, self.stub_offset(index)),
        }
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
        header.and(all).ok_or_else(|| Error::usage(".plt is too far from .got.plt to reach it; place them closer"))
    }

    pub fn write_stub_slots(&self, image: &Image<'_, '_>, out: &mut Vec<u8>) {
        let dynamic = if image.program.shape.has_dynamic_section() { image.start(Made::Dynamic) } else { 0 };
        let unbound = (0..self.stubs.len() as u64).map(|index| (self.code.unbound)(self.stub(image, index)));
        let reserved = (0..self.code.reserved_slots).map(|index| if index == 0 { dynamic } else { 0 });
        reserved.chain(unbound).for_each(|word| image.program.machine.push_word(out, word));
    }
}

impl Word {
    fn new(program: &Program<'_>, id: SymbolId, holds: Holds) -> Self {
        let (symbol, shape, types) = (program.symbol(id), program.shape, &program.machine.loader);
        let is_named = symbol.is(Traits::PREEMPTIBLE) && holds != Holds::Nothing;
        let fix = match holds {
            Holds::Address if is_named => Some(types.slot),
            Holds::Address => (shape.movable && !symbol.is_constant()).then_some(types.relative),
            Holds::ThreadOffset => (is_named || shape.shared).then_some(types.thread_offset),
            Holds::Module => (is_named || shape.shared).then_some(types.module),
            Holds::BlockOffset => is_named.then_some(types.block_offset),
            Holds::Descriptor => Some(types.descriptor),
            Holds::Nothing => None,
        };
        Self { symbol: id, holds, fix, is_named }
    }

    /// What the file holds, which is also the loader's addend.
    pub fn value(&self, image: &Image<'_, '_>) -> u64 {
        let symbol = image.program.symbol(self.symbol);
        match self.holds {
            _ if self.is_named => 0,
            Holds::Address => image.address(self.symbol, &symbol, 0),
            Holds::ThreadOffset if self.fix.is_none() => image.thread_offset(&symbol),
            Holds::ThreadOffset | Holds::Descriptor => image.block_offset(&symbol),
            Holds::BlockOffset => image.block_offset(&symbol).wrapping_sub(image.program.machine.block_bias),
            Holds::Module if self.fix.is_none() => EXECUTABLE_MODULE,
            Holds::Module | Holds::Nothing => 0,
        }
    }
}
