//! Puts an object's CodeView in its sections.

use object::pe;

use super::Emitter;
use super::file::{Comdat, Section};
use crate::codeview::neutral::Described;
use crate::codeview::neutral::output::{Address, Output};
use crate::lowering::pe::read::sections::DISCARDABLE;
use crate::model::object::symbol::Binding;
use crate::model::target::Arch;

impl Emitter<'_> {
    pub(super) fn codeview(&mut self, Described { symbols, types }: Described) {
        let is_x86 = self.object.arch() == Arch::X86_64;
        let section_number = if is_x86 { pe::IMAGE_REL_AMD64_SECTION } else { pe::IMAGE_REL_ARM64_SECTION };
        for (leader, Output { mut bytes, addresses }) in symbols {
            let mut relocations = Vec::with_capacity(2 * addresses.len());
            for Address { field, symbol, offset } in addresses {
                // Readers tell functions apart by their symbols. A weak one may stand for another object's definition.
                let is_weak = self.object.symbol(symbol).binding == Binding::Weak;
                let (to, start) = if is_weak { self.own(symbol) } else { (self.symbols[symbol.index()], 0) };
                bytes[field as usize..][..4].copy_from_slice(&(start + u64::from(offset)).to_le_bytes()[..4]);
                relocations.extend([(field, self.machine.section_offset, to), (field + 4, section_number, to)]);
            }
            let comdat = leader.map(Comdat::With);
            self.file.add(Section { relocations, comdat, ..Section::new(".debug$S", DISCARDABLE, 4, bytes) });
        }
        self.file.add(Section::new(".debug$T", DISCARDABLE, 4, types));
    }
}
