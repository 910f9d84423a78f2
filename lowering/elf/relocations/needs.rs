//! What the relocations ask of the synthetic sections: the scan's result.

use indexmap::IndexSet;

use crate::lowering::elf::read::Rela;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::slots;

/// The lists that a symbol can be entered in. The first five lie in the GOT.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Table {
    /// The symbol's address.
    Got,
    /// The symbol's TPOFF, for the initial-exec model.
    GotTpoff,
    /// The argument of `__tls_get_addr`: `TlsGd` for one variable, and `TlsLd` for the image's whole block.
    TlsGd,
    TlsLd,
    TlsDesc,
    /// PLT entries that the loader binds by name, and those that it binds by calling an ifunc's resolver.
    Plt,
    Ifunc,
    /// The symbol's PLT entry is its address in the whole process.
    CanonicalPlt,
    /// It has a copy relocation.
    Copy,
    /// A symbolic dynamic relocation stores its address in some input section.
    Symbolic,
}

/// Which symbols are in each table, and at what index.
pub type Slots = slots::Slots<{ Table::Symbolic as usize + 1 }>;

/// A GOT entry for a symbol plus an addend.
pub type OffsetEntry = (SymbolId, Table, i64);

/// A relocation, and the input section that it belongs to.
#[derive(Clone, Copy)]
pub struct Site<'a> {
    pub atom: AtomId,
    pub relocation: &'a Rela,
}

pub struct Needs<'a> {
    pub slots: Slots,
    pub offset_entries: IndexSet<OffsetEntry>,
    /// The sites of `Value::Relative` and of `Value::Symbolic`.
    pub relative: Vec<Site<'a>>,
    pub symbolic: Vec<Site<'a>>,
    /// Whether any relocation counts from the GOT.
    pub got: bool,
}
