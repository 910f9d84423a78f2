//! Neutral relocations as Mach-O's, whose addends lie in the field or, in arm64 code, in an entry of their own.

use object::macho::{self, RelocationInfo, RelocationType};

use super::symbols::Symbols;
use super::{Emitter, against};
use crate::lowering::macho::machine::Cpu;
use crate::model::error::{Problem, Result, problem};
use crate::model::object::reloc::{Reloc, Relocation};

const UNSIGNED: RelocationType = RelocationType(0);

impl Emitter<'_> {
    pub(super) fn relocate(&mut self, index: usize, symbols: &Symbols) -> Result<()> {
        let (object, (group, start)) = (self.object, self.spots[index]);
        let cpu = self.cpu;
        for relocation @ &Relocation { offset, kind, symbol, addend } in &object.sections[index].relocations {
            let refuse = |problem: Problem| object.error_at(index, offset, problem);
            let (r_type, r_pcrel) = number(cpu, kind).ok_or_else(|| {
                refuse(problem!("Mach-O has no relocation {kind}", "reach a thread-local by tls_access or an accessor"))
            })?;
            let (at, size) = (start + u64::from(offset), if kind == Reloc::Abs64 { 8 } else { 4 });
            let symbol = if kind == Reloc::Call { symbols.callee(symbol) } else { symbols.index(symbol) };
            let entry = against(at, symbol, r_type, if size == 8 { 3 } else { 2 }, r_pcrel);
            let is_in_field = cpu == Cpu::X86_64 || kind.is_data();
            let stored = if kind == Reloc::Rel32 { addend.saturating_sub(offset.into()) } else { addend };
            let bits = if is_in_field { 8 * size } else { 24 };
            if !matches!(stored >> (bits - 1), 0 | -1) {
                let problem = format!("the addend {addend} does not fit Mach-O's {bits} bits");
                return Err(refuse(problem!("{problem}", "name a nearer symbol")));
            }
            if is_in_field {
                self.file.put((group, at), size, stored as u64);
            } else {
                relocation.clear_field(cpu.arch(), self.file.bytes((group, start)));
            }
            if kind == Reloc::Rel32 {
                let r_type =
                    if cpu == Cpu::X86_64 { macho::X86_64_RELOC_SUBTRACTOR } else { macho::ARM64_RELOC_SUBTRACTOR };
                self.file.relocate(group, [against(at, symbols.label(index), r_type, 2, false), entry]);
            } else if is_in_field || addend == 0 {
                self.file.relocate(group, [entry]);
            } else {
                let addend = against(at, addend as u32, macho::ARM64_RELOC_ADDEND, 2, false);
                self.file.relocate(group, [RelocationInfo { r_extern: false, ..addend }, entry]);
            }
        }
        Ok(())
    }
}

/// Mach-O's relocation type for a neutral kind, and whether it is PC-relative.
fn number(cpu: Cpu, kind: Reloc) -> Option<(RelocationType, bool)> {
    Some(match (cpu, kind) {
        (_, Reloc::Abs64 | Reloc::Abs32 | Reloc::Rel32) => (UNSIGNED, false),
        (Cpu::X86_64, Reloc::Call) => (macho::X86_64_RELOC_BRANCH, true),
        (Cpu::X86_64, Reloc::TlsVariable) => (macho::X86_64_RELOC_TLV, true),
        (Cpu::X86_64, Reloc::Pc32) => (macho::X86_64_RELOC_SIGNED, true),
        (Cpu::X86_64, Reloc::GotLoad) => (macho::X86_64_RELOC_GOT_LOAD, true),
        (Cpu::X86_64, Reloc::GotPc32) => (macho::X86_64_RELOC_GOT, true),
        (Cpu::Arm64, Reloc::Call) => (macho::ARM64_RELOC_BRANCH26, true),
        (Cpu::Arm64, Reloc::Page) => (macho::ARM64_RELOC_PAGE21, true),
        (Cpu::Arm64, Reloc::PageOffsetAdd | Reloc::PageOffsetMemory) => (macho::ARM64_RELOC_PAGEOFF12, false),
        (Cpu::Arm64, Reloc::GotPage) => (macho::ARM64_RELOC_GOT_LOAD_PAGE21, true),
        (Cpu::Arm64, Reloc::GotOffsetLoad) => (macho::ARM64_RELOC_GOT_LOAD_PAGEOFF12, false),
        (Cpu::Arm64, Reloc::TlsVariable) => (macho::ARM64_RELOC_TLVP_LOAD_PAGE21, true),
        (Cpu::Arm64, Reloc::TlsVariableLoad) => (macho::ARM64_RELOC_TLVP_LOAD_PAGEOFF12, false),
        _ => return None,
    })
}
