//! Cranelift's relocations as neutral ones.

use std::collections::HashMap;

use anyhow::{Result, anyhow, bail};
use cranelift_codegen::binemit::Reloc as Kind;
use cranelift_module::{ModuleReloc, ModuleRelocTarget};
use downhaul::{Definition, Reloc, SymbolId};

use crate::symbols::Symbols;

/// A neutral relocation, less its offset.
type Reference = (Reloc, SymbolId, i64);

/// The offset, kind, symbol and addend of each relocation of some bytes.
pub struct Relocations(Vec<(u32, Reference)>);

impl Relocations {
    pub fn new(symbols: &mut Symbols, bytes: &[u8], all: &[ModuleReloc]) -> Result<Self> {
        let is_upper =
            |each: &&ModuleReloc| matches!(each.kind, Kind::RiscvGotHi20 | Kind::RiscvPCRelHi20 | Kind::RiscvTlsGdHi20);
        let uppers: HashMap<_, _> = all.iter().filter(is_upper).map(|each| (each.offset, each)).collect();
        let mut translate = |this: &ModuleReloc| match (this.kind, &this.name) {
            // RISC-V names the `auipc` that an instruction completes, where downhaul takes the symbol again.
            (Kind::RiscvPCRelLo12I, ModuleRelocTarget::FunctionOffset(_, offset)) => {
                let upper = uppers.get(offset).ok_or_else(|| anyhow!("no `auipc` at offset {offset} is relocated"))?;
                let (kind, symbol, addend) = reference(symbols, bytes, upper)?;
                Ok((if kind == Reloc::GotPage { Reloc::GotOffsetLoad } else { Reloc::PageOffsetAdd }, symbol, addend))
            }
            _ => reference(symbols, bytes, this),
        };
        all.iter().map(|each| Ok((each.offset, translate(each)?))).collect::<Result<_>>().map(Self)
    }

    pub fn add_to(self, definition: Definition) -> Definition {
        let all = self.0.into_iter();
        all.fold(definition, |it, (offset, (kind, symbol, addend))| it.relocation(offset, kind, symbol, addend))
    }
}

fn reference(symbols: &mut Symbols, bytes: &[u8], this: &ModuleReloc) -> Result<Reference> {
    let (symbol, offset) = symbols.resolve(&this.name)?;
    let before = bytes.get(..this.offset as usize).unwrap_or_default();
    // Cranelift's addends on x86-64 hold the distance to the instruction's end, and downhaul's do not.
    let (kind, bias) = match this.kind {
        Kind::Abs4 => (Reloc::Abs32, 0),
        Kind::Abs8 => (Reloc::Abs64, 0),
        // Cranelift gives a `lea` the kind of a call, so only the instruction tells them apart.
        Kind::X86PCRel4 | Kind::X86CallPCRel4 | Kind::X86CallPLTRel4 => match before {
            [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f] => (Reloc::Call, 4),
            [.., _, operand] if operand & 0xc7 == 0x05 => (Reloc::Pc32, 4),
            _ => (Reloc::Rel32, 0),
        },
        Kind::X86GOTPCRel4 if matches!(before, [.., 0x48 | 0x4c, 0x8b, _]) => (Reloc::GotLoad, 4),
        Kind::X86GOTPCRel4 => (Reloc::GotPc32, 4),
        Kind::X86SecRel => (Reloc::TlsBlockOffset, 0),
        Kind::ElfX86_64TlsGd => (Reloc::TlsGeneralDynamic, 4),
        Kind::MachOX86_64Tlv => (Reloc::TlsVariable, 4),
        Kind::Arm64Call | Kind::RiscvCallPlt => (Reloc::Call, 0),
        Kind::Aarch64AdrPrelPgHi21 | Kind::RiscvPCRelHi20 => (Reloc::Page, 0),
        Kind::Aarch64AddAbsLo12Nc => (Reloc::PageOffsetAdd, 0),
        Kind::Aarch64AdrGotPage21 | Kind::RiscvGotHi20 => (Reloc::GotPage, 0),
        Kind::Aarch64Ld64GotLo12Nc => (Reloc::GotOffsetLoad, 0),
        Kind::Aarch64TlsDescAdrPage21 => (Reloc::TlsDescriptor, 0),
        Kind::Aarch64TlsDescLd64Lo12 => (Reloc::TlsDescriptorLoad, 0),
        Kind::Aarch64TlsDescAddLo12 => (Reloc::TlsDescriptorAdd, 0),
        Kind::Aarch64TlsDescCall => (Reloc::TlsDescriptorCall, 0),
        Kind::MachOAarch64TlsAdrPage21 => (Reloc::TlsVariable, 0),
        Kind::MachOAarch64TlsAdrPageOff12 => (Reloc::TlsVariableLoad, 0),
        Kind::RiscvTlsGdHi20 => (Reloc::TlsGeneralDynamic, 0),
        other => bail!("the relocation {other} to {} at offset {} is not supported", this.name, this.offset),
    };
    Ok((kind, symbol, this.addend.wrapping_add(bias + i64::from(offset))))
}
