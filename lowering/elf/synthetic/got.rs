//! The global offset table (GOT).
//!
//! Code is shared between processes only if the loader never writes to it, and yet it needs addresses that only the
//! loader knows: where a library was mapped, and which image's definition of a name won. So those addresses are kept in
//! a table of words in the image's own data. The table is at a fixed distance from the code, which loads an entry by
//! that distance, and a dynamic relocation has the loader fill the entry in. One entry serves every use of a symbol.
//! (The x86-64 psABI, chapter 5, "Program Loading and Dynamic Linking".)
//!
//! ```text
//! table     words  holds                                   dynamic relocation
//! Got       1      the symbol's address                    GLOB_DAT if preemptible, else RELATIVE if the image moves
//! GotTpoff  1      its distance from the thread pointer    TPOFF
//! TlsGd     2      its block's number, and its DTPOFF      DTPMOD, and DTPOFF if preemptible
//! TlsLd     2      this image's block's number, and 0      DTPMOD
//! TlsDesc   2      a function and its argument             TLSDESC
//! ```
//!
//! A symbol is *preemptible* if the loader chooses its definition: an import, or a shared library's export of default
//! visibility. Where the link knows the value, as it does for an executable's own thread-locals, it stores that and
//! asks for no relocation. The `tls` folder explains the last four tables.
//!
//! A compiler cannot know where a symbol will be defined, so it asks for more entries than are needed. On x86-64, a
//! `GOTPCRELX` relocation permits the linker to turn the load into a `lea`, and such a symbol never gets here.
//!
//! The processors differ on `symbol@GOT + 8`. On x86-64 the 8 is added to the entry's address. On AArch64 it is added
//! to what the entry holds, so each addend needs an entry of its own. RISC-V forbids it.
//!
//! `.got` is complete once the image is loaded, and is then made read-only (RELRO). The words that are filled on a
//! function's first call cannot be, so they lie apart, in `.got.plt`: see `plt.rs`. This file chooses the words, and
//! `write/synthetic.rs` gives them their values.

use indexmap::{IndexMap, IndexSet};
use object::elf::RelocationType;
use rayon::prelude::*;

use crate::lowering::elf::read::symbol::Traits;
use crate::lowering::elf::relocations::needs::{OffsetEntry, Slots, Table};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::ids::SymbolId;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Holds {
    Address,
    Tpoff,
    Dtpmod,
    Dtpoff,
    TlsDesc,
    /// The link-time address of `.dynamic`, from which a loader works out its own load bias.
    Dynamic,
    Nothing,
}

/// The words of each entry, by table.
const ENTRIES: [(Table, &[Holds]); 5] = [
    (Table::Got, &[Holds::Address]),
    (Table::GotTpoff, &[Holds::Tpoff]),
    (Table::TlsGd, &[Holds::Dtpmod, Holds::Dtpoff]),
    (Table::TlsLd, &[Holds::Dtpmod, Holds::Nothing]),
    (Table::TlsDesc, &[Holds::TlsDesc, Holds::Nothing]),
];

pub struct Word {
    pub symbol: SymbolId,
    pub holds: Holds,
    pub addend: i64,
    /// The dynamic relocation that fills it, if any does.
    pub dynamic: Option<RelocationType>,
    /// Whether the loader looks the symbol up.
    pub is_symbolic: bool,
}

pub struct Got {
    pub words: Vec<Word>,
    /// The first word of each table.
    starts: [u64; ENTRIES.len()],
    /// The first word of each entry for a symbol plus an addend. These entries follow the tables.
    offset_entries: IndexMap<OffsetEntry, u64>,
    /// Whether something refers to the table itself.
    pub is_named: bool,
    word: u64,
}

impl Got {
    pub fn new(program: &Program<'_>, slots: &Slots, with_addends: IndexSet<OffsetEntry>, is_named: bool) -> Self {
        let has_entries = ENTRIES.iter().any(|&(table, _)| !slots.table(table as usize).is_empty());
        let mut words = Vec::new();
        if !program.machine.counts_from_got_plt && (is_named || (has_entries && program.shape.has_dynamic_section())) {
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
        Self { words, starts, offset_entries, is_named, word: program.machine.word }
    }

    /// The offset in `.got` of entry `index` of `table`.
    #[inline]
    pub fn entry(&self, table: Table, index: u64) -> u64 {
        (self.starts[table as usize] + index * ENTRIES[table as usize].1.len() as u64) * self.word
    }

    /// The offset in `.got` of the entry for a symbol plus an addend.
    pub fn offset_entry(&self, entry: OffsetEntry) -> u64 {
        self.offset_entries.get(&entry).map_or(0, |first| first * self.word)
    }
}

impl Word {
    fn new(program: &Program<'_>, id: SymbolId, holds: Holds, addend: i64) -> Self {
        let (symbol, shape, types) = (program.symbol(id), program.shape, &program.machine.dynamic);
        let is_symbolic = symbol.is(Traits::PREEMPTIBLE) && holds != Holds::Nothing;
        let dynamic = match holds {
            Holds::Address if is_symbolic => Some(types.glob_dat),
            Holds::Address => (shape.pic && !symbol.is_constant()).then_some(types.relative),
            Holds::Tpoff => (is_symbolic || shape.shared).then_some(types.tpoff),
            Holds::Dtpmod => (is_symbolic || shape.shared).then_some(types.dtpmod),
            Holds::Dtpoff => is_symbolic.then_some(types.dtpoff),
            Holds::TlsDesc => Some(types.tlsdesc),
            Holds::Dynamic | Holds::Nothing => None,
        };
        Self { symbol: id, holds, addend, dynamic, is_symbolic }
    }
}
