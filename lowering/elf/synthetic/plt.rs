//! The procedure linkage table (PLT), and `.got.plt`, through which its entries jump.
//!
//! A compiler writes a call as a direct branch, since most callees end up in the same image. When one does not, the
//! instruction has no room for a load from the GOT. So the linker points it at a PLT entry: a few instructions that
//! jump through a word of `.got.plt`, which a `JUMP_SLOT` relocation in `.rela.plt` has the loader fill. (The x86-64
//! psABI, chapter 5, "Program Loading and Dynamic Linking".)
//!
//! The loader may put off looking a name up until the first call, which is *lazy binding*. On x86-64:
//!
//! ```text
//! header:   push [.got.plt + 8]          the loader's handle for this image
//!           jmp  [.got.plt + 16]         the loader's resolver
//! entry n:  jmp  [.got.plt + 24 + 8n]    at first, this word leads to the next instruction
//!           push n                       which relocation of .rela.plt to apply
//!           jmp  header
//! ```
//!
//! The resolver stores the function's address in the word and goes there, so a later call costs one indirect jump. With
//! `-z now` the loader fills every word at once, and `.got.plt` can be made read-only.
//!
//! ```text
//!          header    entry                           words reserved in .got.plt
//! x86-64   16 bytes  16                              3
//! AArch64  32        16, or 24 with BTI or signing   3
//! RISC-V   32        16                              2
//! ```
//!
//! With x86-64's indirect branch tracking, both halves of an entry need an `endbr64`, and no longer fit in 16 bytes.
//! The first jump then lies in a second table, `.plt.sec`, to which calls go.
//!
//! An entry has two more uses. An *ifunc*'s symbol names a resolver, which picks an implementation for the processor at
//! hand: its word gets an `IRELATIVE` relocation, which a static program's C library applies itself. And when code that
//! is not position-independent takes an imported function's address, the entry becomes that address for the whole
//! process, so that pointers still compare equal. Such an entry is *canonical*, and `.dynsym` says so by giving the
//! undefined symbol a value.

use crate::lowering::elf::machine::Machine;
use object::elf::DynamicTag;

use super::sections::Synthetic;
use crate::lowering::arch::{PltCode, PltEntry};
use crate::lowering::elf::read::symbol::VARIANT_CALL;
use crate::lowering::elf::relocations::needs::{Slots, Table};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::ids::SymbolId;
use crate::model::error::{Error, Result, problem};

pub struct Plt {
    /// Each entry's symbol. `JUMP_SLOT` entries come before the ifuncs, since an ifunc's resolver may call them.
    pub symbols: Vec<SymbolId>,
    pub first_ifunc: usize,
    /// The dynamic tags that describe this PLT, such as `DT_AARCH64_BTI_PLT`.
    pub tags: Vec<DynamicTag>,
    code: &'static PltCode,
    machine: &'static Machine,
}

/// The addresses of `.plt` and `.got.plt`.
#[derive(Clone, Copy)]
pub struct Starts {
    pub plt: u64,
    pub got: u64,
}

impl Plt {
    pub fn new(program: &Program<'_>, slots: &Slots) -> Self {
        let [named, ifuncs] = [Table::Plt, Table::Ifunc].map(|table| slots.table(table as usize));
        let machine = program.machine;
        let (code, tags) = (machine.plt)(program.checks_branch_targets(), program.plan.elf.signed_stubs);
        let is_variant = |id: &SymbolId| program.symbol(*id).other.0 & VARIANT_CALL != 0;
        let variant = if named.iter().any(is_variant) { machine.variant_calls } else { None };
        let tags = tags.iter().copied().chain(variant).collect();
        Self { symbols: [named, ifuncs].concat(), first_ifunc: named.len(), tags, code, machine }
    }

    /// The section and offset that a call to the entry with this index goes to.
    #[inline]
    pub fn entry(&self, index: u64) -> (Synthetic, u64) {
        match self.code.second_entry {
            Some(_) => (Synthetic::PltSec, index * self.code.entry_size),
            None => (Synthetic::Plt, self.offset(index)),
        }
    }

    fn offset(&self, index: u64) -> u64 {
        self.code.header_size + index * self.code.entry_size
    }

    pub fn size(&self) -> u64 {
        if self.symbols.is_empty() { 0 } else { self.offset(self.symbols.len() as u64) }
    }

    pub fn second_size(&self) -> u64 {
        self.code.second_entry.map_or(0, |_| self.symbols.len() as u64 * self.code.entry_size)
    }

    pub fn got_size(&self) -> u64 {
        (self.code.reserved_got_entries + self.symbols.len() as u64) * self.machine.word
    }

    /// Where each entry lies, and its word of `.got.plt`.
    pub fn entries(&self, starts: Starts) -> impl Iterator<Item = PltEntry> {
        (0..self.symbols.len() as u64).map(move |index| {
            let got_entry = starts.got + (self.code.reserved_got_entries + index) * self.machine.word;
            PltEntry { plt: starts.plt, index, address: starts.plt + self.offset(index), got_entry }
        })
    }

    /// Writes `.plt`: the header, and each PLT entry. The instructions are in `lowering/arch`.
    pub fn write(&self, starts: Starts, out: &mut Vec<u8>) -> Result<()> {
        (self.code.header)(out, starts.plt, starts.got).ok_or_else(too_far)?;
        self.entries(starts).try_for_each(|entry| (self.code.entry)(out, entry)).ok_or_else(too_far)
    }

    /// Writes `.plt.sec`, which lies at `start`.
    pub fn write_second(&self, starts: Starts, start: u64, out: &mut Vec<u8>) -> Result<()> {
        let mut entries = self.entries(starts).map(|it| PltEntry { address: start + self.entry(it.index).1, ..it });
        entries.try_for_each(|entry| self.code.second_entry?(out, entry)).ok_or_else(too_far)
    }

    /// Writes `.got.plt`. `dynamic` is the address of the dynamic section.
    pub fn write_got(&self, starts: Starts, dynamic: u64, out: &mut Vec<u8>) {
        let reserved = (0..self.code.reserved_got_entries).map(|index| if index == 0 { dynamic } else { 0 });
        reserved.chain(self.entries(starts).map(self.code.lazy_target)).for_each(|it| self.machine.push_word(out, it));
    }
}

fn too_far() -> Error {
    Error::placement(problem!(".plt is too far from .got.plt to reach it", "place them closer"))
}
