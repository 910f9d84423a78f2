//! The GOT, the PLT and the other dynamic-linking tables, as `layout/sizes.rs` plans them and `write/` reads them.

use super::copy_relocations::Copies;
use super::dynamic::Dynamic;
use super::dynamic_relocations::DynamicRelocations;
use super::dynsym::DynamicSymbols;
use super::got::Got;
use super::plt::Plt;
use crate::lowering::elf::relocations::needs::Slots;

pub struct Tables<'a> {
    pub slots: Slots,
    pub got: Got,
    pub plt: Plt,
    pub copies: Copies,
    pub relocations: DynamicRelocations<'a>,
    pub symbols: Option<DynamicSymbols<'a>>,
    pub dynamic: Dynamic,
}
