//! Neutral relocations as Mach-O's, whose addends lie in the field or, in arm64 code, in an entry of their own.

use object::macho::{self, RelocationInfo, RelocationType};

use super::symbols::Symbols;
use super::{Emitter, against, kinds};
use crate::lowering::macho::machine::Cpu;
use crate::lowering::neutral::kinds::to_native;
use crate::lowering::neutral::{clear_field, unsupported};
use crate::model::error::{Problem, Result, problem};
use crate::model::object::reloc::{Reloc, Relocation};
use crate::model::object::section::{Difference, Width};

const UNSIGNED: RelocationType = RelocationType(0);

impl Emitter<'_> {
    pub(super) fn relocate(&mut self, index: usize, symbols: &Symbols) -> Result<()> {
        let (object, cpu, (group, start)) = (self.object, self.cpu, self.spots[index]);
        let section = &object.sections[index];
        for &Relocation { offset, kind, symbol, addend } in &section.relocations {
            let native = to_native(kinds::rows(cpu), kind, &section.bytes[offset as usize..]);
            let has_no_room = cpu == Cpu::Arm64 && kind == Reloc::GotRel32 && addend != 0;
            let (r_type, r_length, r_pcrel) = native.filter(|_| !has_no_room).ok_or_else(|| {
                let problem = format!("the {kind} relocation has no form in Mach-O");
                unsupported(object.error_at(index, offset, problem + if has_no_room { " with an addend" } else { "" }))
            })?;
            let at = start + u64::from(offset);
            let symbol = if kind == Reloc::Call { symbols.callee(symbol) } else { symbols.index(symbol) };
            let entry = against(at, symbol, r_type, r_length, r_pcrel);
            let written = if is_distance(kind) {
                self.subtract(index, entry, symbols.label(index), addend.saturating_sub(offset.into()))
            } else if cpu == Cpu::X86_64 || kind.is_data() {
                self.file.relocate(group, [entry]);
                self.put_addend(index, entry, addend.saturating_add(kinds::bias(cpu, kind)))
            } else {
                clear_field(self.file.bytes((group, at)));
                self.in_instruction(index, entry, addend)
            };
            written.map_err(|problem| object.error_at(index, offset, problem))?;
        }
        for &Difference { offset, width, to, from, addend } in &section.traits().differences {
            // The origin is this object's own definition, whichever wins its name.
            let Some(origin) = object.symbol(from).place else { continue };
            let r_length = if width == Width::Bits64 { 3 } else { 2 };
            let entry = against(start + u64::from(offset), symbols.index(to), UNSIGNED, r_length, false);
            let addend = addend.saturating_sub_unsigned(origin.offset);
            let written = self.subtract(index, entry, symbols.label(origin.section), addend);
            written.map_err(|problem| object.error_at(index, offset, problem))?;
        }
        Ok(())
    }

    fn subtract(&mut self, section: usize, entry: RelocationInfo, minus: u32, addend: i64) -> Result<(), Problem> {
        let r_type =
            if self.cpu == Cpu::X86_64 { macho::X86_64_RELOC_SUBTRACTOR } else { macho::ARM64_RELOC_SUBTRACTOR };
        self.file.relocate(self.spots[section].0, [RelocationInfo { r_symbolnum: minus, r_type, ..entry }, entry]);
        self.put_addend(section, entry, addend)
    }

    fn put_addend(&mut self, section: usize, entry: RelocationInfo, addend: i64) -> Result<(), Problem> {
        let size = 1 << entry.r_length;
        self.file.put((self.spots[section].0, entry.r_address.into()), size, addend as u64);
        fits(addend, 8 * size)
    }

    fn in_instruction(&mut self, section: usize, entry: RelocationInfo, addend: i64) -> Result<(), Problem> {
        let group = self.spots[section].0;
        if addend == 0 {
            self.file.relocate(group, [entry]);
        } else {
            let own = against(entry.r_address.into(), addend as u32, macho::ARM64_RELOC_ADDEND, 2, false);
            self.file.relocate(group, [RelocationInfo { r_extern: false, ..own }, entry]);
        }
        fits(addend, 24)
    }
}

/// Whether the kind is a `SUBTRACTOR` of the label at its section's start.
pub fn is_distance(kind: Reloc) -> bool {
    matches!(kind, Reloc::Rel32 | Reloc::Rel64 | Reloc::Plt32)
}

fn fits(addend: i64, bits: u8) -> Result<(), Problem> {
    match addend >> (bits - 1) {
        0 | -1 => Ok(()),
        _ => Err(problem!("the addend {addend} does not fit Mach-O's {bits} bits", "name a nearer symbol")),
    }
}
