//! `__got`: a pointer for each symbol whose address code loads, since it cannot compute it.
//!
//! Code is shared between processes, so dyld never writes to it. A compiler that cannot tell whether a symbol will lie
//! in its own image therefore loads the address from a GOT entry, which dyld binds. Where the symbol turns out to be
//! the image's own, the link relaxes the load to an `add` or a `lea`, and makes no entry.

use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::slots::Slots;
use crate::lowering::macho::read::symbol::{Place, Symbol};
use crate::lowering::macho::relocations::scan::{Fixup, GOT};
use crate::lowering::macho::symbols::program::Program;

/// The GOT's fix-ups: a bind if only dyld knows the symbol's address, none if it is absolute, and otherwise a rebase.
pub fn fixups(program: &Program<'_>, slots: &Slots<4>) -> Vec<Fixup> {
    let fixup = |(&id, index): (&SymbolId, u64)| match program.symbol(id) {
        Symbol { place: Place::Absolute(_), .. } => None,
        symbol => Some(Fixup { at: 8 * index, addend: 0, bound: symbol.is_bound().then_some(id) }),
    };
    slots.table(GOT).iter().zip(0..).filter_map(fixup).collect()
}

pub fn contents(slots: &Slots<4>, address: impl Fn(SymbolId) -> u64) -> Vec<u8> {
    slots.table(GOT).iter().flat_map(|&id| address(id).to_le_bytes()).collect()
}
