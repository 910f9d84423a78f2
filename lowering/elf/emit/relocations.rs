//! ELF's numbers for neutral relocations.

use foldhash::HashMap;
use object::elf::{self, FileFlags, RelocationType};
use object::write::elf::Rel;

use super::symbols::Symbols;
use crate::lowering::elf::read::attributes::riscv_abi;
use crate::model::error::{Error, Result};
use crate::model::object::Object;
use crate::model::object::register::Machine;
use crate::model::object::reloc::{Reloc, Relocation};
use crate::model::target::{Arch, System, Target};

/// A relocation's type and what to add to its addend, given the four bytes at its offset.
type Number = fn(Reloc, u32) -> Option<(RelocationType, i64)>;

pub struct Numbering {
    pub machine: elf::Machine,
    pub flags: FileFlags,
    pub word: u8,
    /// The 32-bit and the 64-bit absolute relocation types.
    absolute: [RelocationType; 2],
    pub distance: RelocationType,
    /// For debuggers: a thread-local's offset in its block, with the addend that cancels any bias.
    pub dtpoff: (RelocationType, u64),
    number: Number,
}

impl Numbering {
    /// If `abi` is `None`, RISC-V gets the system's default ABI.
    pub fn of(target: Target, abi: Option<&str>) -> Result<Self> {
        let (word, none) = (Machine::of(target.arch).word, FileFlags(0));
        let (machine, number, absolute, distance, dtpoff): (_, Number, _, _, _) = match target.arch {
            Arch::X86_64 => {
                let absolute = [elf::R_X86_64_32, elf::R_X86_64_64];
                (elf::EM_X86_64, x86_64, absolute, elf::R_X86_64_PC32, (elf::R_X86_64_DTPOFF64, 0))
            }
            Arch::Aarch64 => {
                let absolute = [elf::R_AARCH64_ABS32, elf::R_AARCH64_ABS64];
                (elf::EM_AARCH64, aarch64, absolute, elf::R_AARCH64_PREL32, (elf::R_AARCH64_TLS_DTPREL, 0))
            }
            Arch::Riscv64 | Arch::Riscv32 => {
                let dtpoff = if word == 8 { elf::R_RISCV_TLS_DTPREL64 } else { elf::R_RISCV_TLS_DTPREL32 };
                (elf::EM_RISCV, riscv, [elf::R_RISCV_32, elf::R_RISCV_64], elf::R_RISCV_32_PCREL, (dtpoff, 0x800))
            }
            arch @ (Arch::Arm64ec | Arch::Wasm32 | Arch::Spirv) => {
                return Err(Error::usage(format!("ELF has no architecture {arch}")));
            }
        };
        let flags = match (abi.and_then(|abi| riscv_abi::flags(target.arch, abi)), target.system) {
            _ if machine != elf::EM_RISCV => none,
            (stated, System::Linux) => stated.unwrap_or(elf::EF_RISCV_FLOAT_ABI_DOUBLE) | elf::EF_RISCV_RVC,
            (stated, _) => stated.unwrap_or(none),
        };
        Ok(Self { machine, flags, word, absolute, distance, dtpoff, number })
    }

    pub fn absolute(&self, size: u8) -> RelocationType {
        self.absolute[usize::from(size == 8)]
    }

    /// Whether the relocation is on a RISC-V `auipc`, which the matching low-part relocations name by a label.
    pub fn is_anchor(&self, kind: Reloc) -> bool {
        use Reloc::*;
        self.machine == elf::EM_RISCV
            && matches!(kind, Page | GotPage | TlsGeneralDynamic | TlsInitialExec | TlsDescriptor)
    }

    /// For a RISC-V low-part relocation, the kind of relocation on the `auipc` that it pairs with.
    fn anchor_of(&self, kind: Reloc, is_thread_local: bool) -> Option<Reloc> {
        use Reloc::*;
        match kind {
            _ if self.machine != elf::EM_RISCV => None,
            PageOffsetAdd if is_thread_local => Some(TlsGeneralDynamic),
            PageOffsetAdd | PageOffsetMemory => Some(Page),
            GotOffsetLoad => Some(GotPage),
            TlsInitialExecLoad => Some(TlsInitialExec),
            TlsDescriptorLoad | TlsDescriptorAdd | TlsDescriptorCall => Some(TlsDescriptor),
            _ => None,
        }
    }

    /// Appends the relocations of one section.
    pub fn translate(&self, object: &Object, index: usize, symbols: &Symbols, out: &mut Vec<Rel>) -> Result<()> {
        let section = &object.sections[index];
        // The label of the latest `auipc` by kind, symbol, addend and destination register (`None` for any register).
        let (mut anchors, mut next_label) = (HashMap::default(), symbols.first_label(index));
        for &Relocation { offset, kind, symbol, addend } in &section.relocations {
            let error = |problem: &str| object.error_at(index, offset, format!("the {kind} relocation {problem}"));
            let instruction =
                section.bytes[offset as usize..].first_chunk().map_or(0, |bytes| u32::from_le_bytes(*bytes));
            let (r_type, bias) = (self.number)(kind, instruction).ok_or_else(|| error("has no form in ELF"))?;
            let (mut r_sym, start) =
                if kind == Reloc::Call { symbols.callee(object, symbol) } else { (symbols.used(symbol), 0) };
            let mut r_addend = start + addend + bias;
            if self.is_anchor(kind) {
                anchors.extend([Some(instruction >> 7 & 31), None].map(|to| ((kind, symbol, addend, to), next_label)));
                next_label += 1;
            } else if let Some(anchor) = self.anchor_of(kind, object.symbol(symbol).kind.is_thread_local()) {
                let latest = |from| anchors.get(&(anchor, symbol, addend, from));
                let label = latest(Some(instruction >> 15 & 31)).or_else(|| latest(None));
                let label =
                    label.ok_or_else(|| error(&format!("follows no {anchor} of the same symbol and addend")))?;
                (r_sym, r_addend) = (*label, 0);
            }
            out.push(Rel { r_offset: offset.into(), r_sym, r_type, r_addend });
        }
        Ok(())
    }
}

/// The processor counts a displacement from the field's end, and ELF from its start: hence the addends of -4.
fn x86_64(kind: Reloc, _: u32) -> Option<(RelocationType, i64)> {
    Some(match kind {
        Reloc::Abs64 => (elf::R_X86_64_64, 0),
        Reloc::Abs32 => (elf::R_X86_64_32, 0),
        Reloc::Rel32 => (elf::R_X86_64_PC32, 0),
        Reloc::Call => (elf::R_X86_64_PLT32, -4),
        Reloc::Pc32 => (elf::R_X86_64_PC32, -4),
        Reloc::GotLoad => (elf::R_X86_64_REX_GOTPCRELX, -4),
        Reloc::GotPc32 => (elf::R_X86_64_GOTPCREL, -4),
        Reloc::TlsGeneralDynamic => (elf::R_X86_64_TLSGD, -4),
        Reloc::TlsLocalDynamic => (elf::R_X86_64_TLSLD, -4),
        Reloc::TlsBlockOffset => (elf::R_X86_64_DTPOFF32, 0),
        Reloc::TlsInitialExec => (elf::R_X86_64_GOTTPOFF, -4),
        Reloc::TlsLocalExec => (elf::R_X86_64_TPOFF32, 0),
        Reloc::TlsDescriptor => (elf::R_X86_64_GOTPC32_TLSDESC, -4),
        Reloc::TlsDescriptorCall => (elf::R_X86_64_TLSDESC_CALL, 0),
        _ => return None,
    })
}

fn aarch64(kind: Reloc, instruction: u32) -> Option<(RelocationType, i64)> {
    let number = match kind {
        Reloc::Abs64 => elf::R_AARCH64_ABS64,
        Reloc::Abs32 => elf::R_AARCH64_ABS32,
        Reloc::Rel32 => elf::R_AARCH64_PREL32,
        Reloc::Call if instruction >> 31 == 0 => elf::R_AARCH64_JUMP26,
        Reloc::Call => elf::R_AARCH64_CALL26,
        Reloc::Page => elf::R_AARCH64_ADR_PREL_PG_HI21,
        Reloc::PageOffsetAdd => elf::R_AARCH64_ADD_ABS_LO12_NC,
        Reloc::PageOffsetMemory => match instruction >> 30 {
            0 if instruction & 0x0480_0000 == 0x0480_0000 => elf::R_AARCH64_LDST128_ABS_LO12_NC,
            0 => elf::R_AARCH64_LDST8_ABS_LO12_NC,
            1 => elf::R_AARCH64_LDST16_ABS_LO12_NC,
            2 => elf::R_AARCH64_LDST32_ABS_LO12_NC,
            _ => elf::R_AARCH64_LDST64_ABS_LO12_NC,
        },
        Reloc::GotPage => elf::R_AARCH64_ADR_GOT_PAGE,
        Reloc::GotOffsetLoad => elf::R_AARCH64_LD64_GOT_LO12_NC,
        Reloc::TlsInitialExec => elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21,
        Reloc::TlsInitialExecLoad => elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC,
        Reloc::TlsLocalExec => elf::R_AARCH64_TLSLE_ADD_TPREL_HI12,
        Reloc::TlsLocalExecAdd => elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC,
        Reloc::TlsDescriptor => elf::R_AARCH64_TLSDESC_ADR_PAGE21,
        Reloc::TlsDescriptorLoad => elf::R_AARCH64_TLSDESC_LD64_LO12,
        Reloc::TlsDescriptorAdd => elf::R_AARCH64_TLSDESC_ADD_LO12,
        Reloc::TlsDescriptorCall => elf::R_AARCH64_TLSDESC_CALL,
        _ => return None,
    };
    Some((number, 0))
}

/// No `R_RISCV_RELAX` is emitted, so no linker moves an instruction, and offsets in line and frame tables stay true.
fn riscv(kind: Reloc, instruction: u32) -> Option<(RelocationType, i64)> {
    let is_store = matches!(instruction & 0x7f, 0x23 | 0x27);
    let number = match kind {
        Reloc::Abs64 => elf::R_RISCV_64,
        Reloc::Abs32 => elf::R_RISCV_32,
        Reloc::Rel32 => elf::R_RISCV_32_PCREL,
        Reloc::Call => elf::R_RISCV_CALL_PLT,
        Reloc::Page => elf::R_RISCV_PCREL_HI20,
        Reloc::PageOffsetMemory if is_store => elf::R_RISCV_PCREL_LO12_S,
        Reloc::PageOffsetAdd | Reloc::PageOffsetMemory | Reloc::GotOffsetLoad | Reloc::TlsInitialExecLoad => {
            elf::R_RISCV_PCREL_LO12_I
        }
        Reloc::GotPage => elf::R_RISCV_GOT_HI20,
        Reloc::TlsGeneralDynamic => elf::R_RISCV_TLS_GD_HI20,
        Reloc::TlsInitialExec => elf::R_RISCV_TLS_GOT_HI20,
        Reloc::TlsLocalExec => elf::R_RISCV_TPREL_HI20,
        Reloc::TlsLocalExecAdd => elf::R_RISCV_TPREL_LO12_I,
        Reloc::TlsDescriptor => elf::R_RISCV_TLSDESC_HI20,
        Reloc::TlsDescriptorLoad => elf::R_RISCV_TLSDESC_LOAD_LO12,
        Reloc::TlsDescriptorAdd => elf::R_RISCV_TLSDESC_ADD_LO12,
        Reloc::TlsDescriptorCall => elf::R_RISCV_TLSDESC_CALL,
        _ => return None,
    };
    Some((number, 0))
}
