//! ELF's relocation types, and the neutral kinds that they are.

use object::elf::*;

use crate::lowering::neutral::kinds::{Row, to_neutral};
use crate::model::field::Around;
use crate::model::object::instruction::aarch64::{self as a, MOVE, MOVK, SIGNED_MOVE, memory, quarter};
use crate::model::object::instruction::{Pattern, riscv as r};
use crate::model::object::reloc::Reloc::{self, *};
use crate::model::target::Arch;

const ANY: Pattern = Pattern::ANY;

pub fn rows(arch: Arch) -> &'static [Row<RelocationType>] {
    match arch {
        Arch::X86_64 => X86_64,
        Arch::Aarch64 => AARCH64,
        Arch::Riscv64 | Arch::Riscv32 => RISCV,
        Arch::Arm64ec | Arch::Wasm32 | Arch::Spirv => &[],
    }
}

/// What ELF's addend has beyond the neutral one. x86-64 counts a displacement from the field's end, and ELF from its
/// start.
#[inline]
pub fn bias(arch: Arch, kind: Reloc) -> i64 {
    let is_displacement = matches!(kind, Call | Pc32 | GotLoad | GotPc32)
        || matches!(kind, TlsGeneralDynamic | TlsLocalDynamic | TlsInitialExec | TlsDescriptor);
    if arch == Arch::X86_64 && is_displacement { -4 } else { 0 }
}

/// The kind of a native relocation, and what to add to its addend. `code` is `None` outside a section of code.
pub fn neutral(arch: Arch, r_type: RelocationType, code: Option<Around<'_>>) -> Option<(Reloc, i64)> {
    to_neutral(rows(arch), arch, r_type, code).next().map(|kind| (kind, -bias(arch, kind)))
}

const X86_64: &[Row<RelocationType>] = &[
    (Call, ANY, R_X86_64_PLT32),
    (Pc32, ANY, R_X86_64_PC32),
    (Abs64, ANY, R_X86_64_64),
    (GotLoad, ANY, R_X86_64_REX_GOTPCRELX),
    (GotPc32, ANY, R_X86_64_GOTPCREL),
    (GotPc32, ANY, R_X86_64_GOTPCRELX),
    (GotPc32, ANY, R_X86_64_REX_GOTPCRELX),
    (Rel32, ANY, R_X86_64_PC32),
    (Abs32, ANY, R_X86_64_32),
    (Abs32Signed, ANY, R_X86_64_32S),
    (Abs16, ANY, R_X86_64_16),
    (Abs8, ANY, R_X86_64_8),
    (Rel64, ANY, R_X86_64_PC64),
    (Rel16, ANY, R_X86_64_PC16),
    (Rel8, ANY, R_X86_64_PC8),
    (Plt32, ANY, R_X86_64_PLT32),
    (GotRel32, ANY, R_X86_64_GOTPCREL),
    (GotRel64, ANY, R_X86_64_GOTPCREL64),
    (GotBase32, ANY, R_X86_64_GOTPC32),
    (GotBase64, ANY, R_X86_64_GOTPC64),
    (FromGot64, ANY, R_X86_64_GOTOFF64),
    (PltFromGot64, ANY, R_X86_64_PLTOFF64),
    (GotEntry32, ANY, R_X86_64_GOT32),
    (GotEntry64, ANY, R_X86_64_GOT64),
    (GotEntry64, ANY, R_X86_64_GOTPLT64),
    (Size32, ANY, R_X86_64_SIZE32),
    (Size64, ANY, R_X86_64_SIZE64),
    (TlsGeneralDynamic, ANY, R_X86_64_TLSGD),
    (TlsLocalDynamic, ANY, R_X86_64_TLSLD),
    (TlsBlockOffset, ANY, R_X86_64_DTPOFF32),
    (TlsBlockOffset64, ANY, R_X86_64_DTPOFF64),
    (TlsInitialExec, ANY, R_X86_64_GOTTPOFF),
    (TlsLocalExec, ANY, R_X86_64_TPOFF32),
    (TlsLocalExec64, ANY, R_X86_64_TPOFF64),
    (TlsDescriptor, ANY, R_X86_64_GOTPC32_TLSDESC),
    (TlsDescriptorCall, ANY, R_X86_64_TLSDESC_CALL),
];

const AARCH64: &[Row<RelocationType>] = &[
    (Call, a::BL, R_AARCH64_CALL26),
    (Call, a::B, R_AARCH64_JUMP26),
    (Page, ANY, R_AARCH64_ADR_PREL_PG_HI21),
    (PageOffsetAdd, ANY, R_AARCH64_ADD_ABS_LO12_NC),
    (Abs64, ANY, R_AARCH64_ABS64),
    (GotPage, ANY, R_AARCH64_ADR_GOT_PAGE),
    (GotOffsetLoad, ANY, R_AARCH64_LD64_GOT_LO12_NC),
    (PageOffsetMemory, a::MEMORY128, R_AARCH64_LDST128_ABS_LO12_NC),
    (PageOffsetMemory, memory(0), R_AARCH64_LDST8_ABS_LO12_NC),
    (PageOffsetMemory, memory(1), R_AARCH64_LDST16_ABS_LO12_NC),
    (PageOffsetMemory, memory(2), R_AARCH64_LDST32_ABS_LO12_NC),
    (PageOffsetMemory, memory(3), R_AARCH64_LDST64_ABS_LO12_NC),
    (Abs32, ANY, R_AARCH64_ABS32),
    (Abs16, ANY, R_AARCH64_ABS16),
    (Rel64, ANY, R_AARCH64_PREL64),
    (Rel32, ANY, R_AARCH64_PREL32),
    (Rel16, ANY, R_AARCH64_PREL16),
    (Plt32, ANY, R_AARCH64_PLT32),
    (GotRel32, ANY, R_AARCH64_GOTPCREL32),
    (FromGot32, ANY, R_AARCH64_GOTREL32),
    (FromGot64, ANY, R_AARCH64_GOTREL64),
    (Branch, a::TBZ, R_AARCH64_TSTBR14),
    (Branch, ANY, R_AARCH64_CONDBR19),
    (Near, a::ADR, R_AARCH64_ADR_PREL_LO21),
    (Near, a::LITERAL, R_AARCH64_LD_PREL_LO19),
    (GotNear, ANY, R_AARCH64_GOT_LD_PREL19),
    (GotPageEntry, ANY, R_AARCH64_LD64_GOTPAGE_LO15),
    (AbsMove, quarter(MOVE, 0), R_AARCH64_MOVW_UABS_G0_NC),
    (AbsMove, quarter(MOVE, 1), R_AARCH64_MOVW_UABS_G1_NC),
    (AbsMove, quarter(MOVE, 2), R_AARCH64_MOVW_UABS_G2_NC),
    (AbsMove, quarter(MOVE, 3), R_AARCH64_MOVW_UABS_G3),
    (AbsMoveTop, quarter(MOVE, 0), R_AARCH64_MOVW_UABS_G0),
    (AbsMoveTop, quarter(MOVE, 1), R_AARCH64_MOVW_UABS_G1),
    (AbsMoveTop, quarter(MOVE, 2), R_AARCH64_MOVW_UABS_G2),
    (AbsMoveTop, quarter(MOVE, 3), R_AARCH64_MOVW_UABS_G3),
    (RelMove, quarter(MOVK, 0), R_AARCH64_MOVW_PREL_G0_NC),
    (RelMove, quarter(MOVK, 1), R_AARCH64_MOVW_PREL_G1_NC),
    (RelMove, quarter(MOVK, 2), R_AARCH64_MOVW_PREL_G2_NC),
    (RelMove, quarter(SIGNED_MOVE, 0), R_AARCH64_MOVW_PREL_G0),
    (RelMove, quarter(SIGNED_MOVE, 1), R_AARCH64_MOVW_PREL_G1),
    (RelMove, quarter(SIGNED_MOVE, 2), R_AARCH64_MOVW_PREL_G2),
    (RelMove, quarter(SIGNED_MOVE, 3), R_AARCH64_MOVW_PREL_G3),
    (TlsDescriptor, a::ADRP, R_AARCH64_TLSDESC_ADR_PAGE21),
    (TlsDescriptor, a::ADR, R_AARCH64_TLSDESC_ADR_PREL21),
    (TlsDescriptorLoad, a::LDR64, R_AARCH64_TLSDESC_LD64_LO12),
    (TlsDescriptorLoad, a::LITERAL, R_AARCH64_TLSDESC_LD_PREL19),
    (TlsDescriptorAdd, ANY, R_AARCH64_TLSDESC_ADD_LO12),
    (TlsDescriptorCall, ANY, R_AARCH64_TLSDESC_CALL),
    (TlsInitialExec, a::ADRP, R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21),
    (TlsInitialExec, a::LITERAL, R_AARCH64_TLSIE_LD_GOTTPREL_PREL19),
    (TlsInitialExecLoad, ANY, R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC),
    (TlsLocalExec, a::ADD_HIGH, R_AARCH64_TLSLE_ADD_TPREL_HI12),
    (TlsLocalExec, a::ADD, R_AARCH64_TLSLE_ADD_TPREL_LO12),
    (TlsLocalExecAdd, ANY, R_AARCH64_TLSLE_ADD_TPREL_LO12_NC),
    (TlsLocalExecMemory, a::MEMORY128, R_AARCH64_TLSLE_LDST128_TPREL_LO12_NC),
    (TlsLocalExecMemory, memory(0), R_AARCH64_TLSLE_LDST8_TPREL_LO12_NC),
    (TlsLocalExecMemory, memory(1), R_AARCH64_TLSLE_LDST16_TPREL_LO12_NC),
    (TlsLocalExecMemory, memory(2), R_AARCH64_TLSLE_LDST32_TPREL_LO12_NC),
    (TlsLocalExecMemory, memory(3), R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC),
    (TlsLocalExecMove, quarter(MOVK, 0), R_AARCH64_TLSLE_MOVW_TPREL_G0_NC),
    (TlsLocalExecMove, quarter(MOVK, 1), R_AARCH64_TLSLE_MOVW_TPREL_G1_NC),
    (TlsLocalExecMove, quarter(SIGNED_MOVE, 0), R_AARCH64_TLSLE_MOVW_TPREL_G0),
    (TlsLocalExecMove, quarter(SIGNED_MOVE, 1), R_AARCH64_TLSLE_MOVW_TPREL_G1),
    (TlsLocalExecMove, quarter(SIGNED_MOVE, 2), R_AARCH64_TLSLE_MOVW_TPREL_G2),
    (TlsGeneralDynamic, a::ADRP, R_AARCH64_TLSGD_ADR_PAGE21),
    (TlsGeneralDynamic, a::ADR, R_AARCH64_TLSGD_ADR_PREL21),
    (TlsGeneralDynamicAdd, ANY, R_AARCH64_TLSGD_ADD_LO12_NC),
    (TlsLocalDynamic, a::ADRP, R_AARCH64_TLSLD_ADR_PAGE21),
    (TlsLocalDynamic, a::ADR, R_AARCH64_TLSLD_ADR_PREL21),
    (TlsLocalDynamicAdd, ANY, R_AARCH64_TLSLD_ADD_LO12_NC),
    (TlsBlockOffset, ANY, R_AARCH64_TLSLD_ADD_DTPREL_HI12),
    (TlsBlockOffsetAdd, ANY, R_AARCH64_TLSLD_ADD_DTPREL_LO12_NC),
    (TlsBlockOffsetMemory, a::MEMORY128, R_AARCH64_TLSLD_LDST128_DTPREL_LO12_NC),
    (TlsBlockOffsetMemory, memory(0), R_AARCH64_TLSLD_LDST8_DTPREL_LO12_NC),
    (TlsBlockOffsetMemory, memory(1), R_AARCH64_TLSLD_LDST16_DTPREL_LO12_NC),
    (TlsBlockOffsetMemory, memory(2), R_AARCH64_TLSLD_LDST32_DTPREL_LO12_NC),
    (TlsBlockOffsetMemory, memory(3), R_AARCH64_TLSLD_LDST64_DTPREL_LO12_NC),
];

/// No `R_RISCV_RELAX` is emitted, so no linker moves an instruction, and offsets in line and frame tables stay true.
///
/// A native low part names its `auipc`, so `Paired` comes before the kinds that name the same symbol as that does.
const RISCV: &[Row<RelocationType>] = &[
    (Call, ANY, R_RISCV_CALL_PLT),
    (Call, ANY, R_RISCV_CALL),
    (Page, ANY, R_RISCV_PCREL_HI20),
    (GotPage, ANY, R_RISCV_GOT_HI20),
    (Paired, r::STORE, R_RISCV_PCREL_LO12_S),
    (Paired, ANY, R_RISCV_PCREL_LO12_I),
    (Paired, ANY, R_RISCV_TLSDESC_LOAD_LO12),
    (Paired, ANY, R_RISCV_TLSDESC_ADD_LO12),
    (Paired, ANY, R_RISCV_TLSDESC_CALL),
    (PageOffsetAdd, ANY, R_RISCV_PCREL_LO12_I),
    (PageOffsetMemory, r::STORE, R_RISCV_PCREL_LO12_S),
    (PageOffsetMemory, ANY, R_RISCV_PCREL_LO12_I),
    (GotOffsetLoad, ANY, R_RISCV_PCREL_LO12_I),
    (Abs64, ANY, R_RISCV_64),
    (Abs32, ANY, R_RISCV_32),
    (Rel32, ANY, R_RISCV_32_PCREL),
    (Plt32, ANY, R_RISCV_PLT32),
    (GotRel32, ANY, R_RISCV_GOT32_PCREL),
    (Branch, r::JAL, R_RISCV_JAL),
    (Branch, r::BRANCH, R_RISCV_BRANCH),
    (ShortBranch, r::SHORT_JUMP, R_RISCV_RVC_JUMP),
    (ShortBranch, r::SHORT_BRANCH, R_RISCV_RVC_BRANCH),
    (AbsHigh, ANY, R_RISCV_HI20),
    (AbsLow, r::STORE, R_RISCV_LO12_S),
    (AbsLow, ANY, R_RISCV_LO12_I),
    (TlsGeneralDynamic, ANY, R_RISCV_TLS_GD_HI20),
    (TlsGeneralDynamicAdd, ANY, R_RISCV_PCREL_LO12_I),
    (TlsInitialExec, ANY, R_RISCV_TLS_GOT_HI20),
    (TlsInitialExecLoad, ANY, R_RISCV_PCREL_LO12_I),
    (TlsLocalExec, ANY, R_RISCV_TPREL_HI20),
    (TlsLocalExecAdd, ANY, R_RISCV_TPREL_LO12_I),
    (TlsLocalExecMemory, r::STORE, R_RISCV_TPREL_LO12_S),
    (TlsLocalExecMemory, ANY, R_RISCV_TPREL_LO12_I),
    (TlsDescriptor, ANY, R_RISCV_TLSDESC_HI20),
    (TlsDescriptorLoad, ANY, R_RISCV_TLSDESC_LOAD_LO12),
    (TlsDescriptorAdd, ANY, R_RISCV_TLSDESC_ADD_LO12),
    (TlsDescriptorCall, ANY, R_RISCV_TLSDESC_CALL),
];
