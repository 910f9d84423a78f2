//! ELF's sequences, spelled as each psABI has them, since linkers match the bytes in order to relax them.

use super::{Operand, Sequence};
use crate::model::object::register::Register;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::{SymbolKind, TlsModel};
use crate::model::target::Arch;

const GET_ADDRESS: Operand = Operand::Runtime("__tls_get_addr", SymbolKind::Function);

pub fn x86_64(model: TlsModel) -> Sequence {
    const MOV_RAX_FS: [u8; 9] = [0x64, 0x48, 0x8b, 0x04, 0x25, 0, 0, 0, 0];
    const ADD_RAX_FS: [u8; 9] = [0x64, 0x48, 0x03, 0x04, 0x25, 0, 0, 0, 0];
    const ADD_RAX_RIP: &[u8] = &[0x48, 0x03, 0x05];
    const LEA_RAX_RAX: &[u8] = &[0x48, 0x8d, 0x80];
    const LEA_RAX_RIP: &[u8] = &[0x48, 0x8d, 0x05];
    const LEA_RDI_RIP: &[u8] = &[0x48, 0x8d, 0x3d];
    // glibc before 2.40 may clobber the vector registers even in a TLSDESC call, so every call lists them.
    let calling = Sequence::default().calling().clobbering(Arch::X86_64, Register::vector, 0..16);
    let c_call = calling.clone().clobbering(Arch::X86_64, Register::general, [1, 2, 6, 7, 8, 9, 10, 11]);
    match model {
        TlsModel::InitialExec => Sequence::default().plain(MOV_RAX_FS).ending(ADD_RAX_RIP, Reloc::TlsInitialExec),
        TlsModel::LocalExec => Sequence::default().plain(MOV_RAX_FS).ending(LEA_RAX_RAX, Reloc::TlsLocalExec),
        TlsModel::GeneralDynamic => c_call
            .plain([0x66])
            .ending(LEA_RDI_RIP, Reloc::TlsGeneralDynamic)
            .plain([0x66, 0x66, 0x48, 0xe8])
            .field([0; 4], Reloc::Call, GET_ADDRESS),
        TlsModel::LocalDynamic => c_call
            .ending(LEA_RDI_RIP, Reloc::TlsLocalDynamic)
            .plain([0xe8])
            .field([0; 4], Reloc::Call, GET_ADDRESS)
            .ending(LEA_RAX_RAX, Reloc::TlsBlockOffset),
        TlsModel::Descriptor => calling
            .ending(LEA_RAX_RIP, Reloc::TlsDescriptor)
            .field([0xff, 0x10], Reloc::TlsDescriptorCall, Operand::Variable)
            .plain(ADD_RAX_FS),
    }
}

/// Descriptors serve both dynamic models here, as they do in every compiler.
pub fn aarch64(model: TlsModel) -> Sequence {
    const ADRP_X0: u32 = 0x9000_0000;
    const LDR_X0: u32 = 0xf940_0000;
    const ADD_X0: u32 = 0x9100_0000;
    const ADD_X0_X1: u32 = 0x8b00_0020;
    const MRS_X1_TPIDR: u32 = 0xd53b_d041;
    let with_x1 = Sequence::default().clobbering(Arch::Aarch64, Register::general, [1]);
    let offset = match model {
        TlsModel::LocalExec => {
            return Sequence::default()
                .word(0xd53b_d040, None) // mrs x0, tpidr_el0
                .word(0x9140_0000, Reloc::TlsLocalExec) // add x0, x0, #0, lsl 12
                .word(ADD_X0, Reloc::TlsLocalExecAdd);
        }
        TlsModel::InitialExec => with_x1.word(ADRP_X0, Reloc::TlsInitialExec).word(LDR_X0, Reloc::TlsInitialExecLoad),
        TlsModel::GeneralDynamic | TlsModel::LocalDynamic | TlsModel::Descriptor => with_x1
            .calling()
            .clobbering(Arch::Aarch64, Register::general, [30])
            .word(ADRP_X0, Reloc::TlsDescriptor)
            .word(0xf940_0001, Reloc::TlsDescriptorLoad) // ldr x1, [x0]
            .word(ADD_X0, Reloc::TlsDescriptorAdd)
            .word(0xd63f_0020, Reloc::TlsDescriptorCall), // blr x1
    };
    offset.word(MRS_X1_TPIDR, None).word(ADD_X0_X1, None)
}

/// RISC-V's psABI has no local-dynamic relocations, so that model gets the general-dynamic sequence.
pub fn riscv(arch: Arch, model: TlsModel) -> Sequence {
    const AUIPC_A0: u32 = 0x0000_0517;
    const ADDI_A0: u32 = 0x0005_0513;
    const ADD_A0_TP: u32 = 0x0045_0533;
    let load_from_a0 = |target: u32| if arch == Arch::Riscv32 { 0x0005_2003 } else { 0x0005_3003 } | target << 7;
    let start = Sequence::default();
    match model {
        TlsModel::InitialExec => start
            .word(AUIPC_A0, Reloc::TlsInitialExec)
            .word(load_from_a0(10), Reloc::TlsInitialExecLoad)
            .word(ADD_A0_TP, None),
        TlsModel::LocalExec => start
            .word(0x0000_0537, Reloc::TlsLocalExec) // lui a0
            .word(ADD_A0_TP, None)
            .word(ADDI_A0, Reloc::TlsLocalExecAdd),
        TlsModel::GeneralDynamic | TlsModel::LocalDynamic => start
            .calling()
            .clobbering(arch, Register::general, [1, 5, 6, 7].into_iter().chain(11..18).chain(28..32))
            .clobbering(arch, Register::float, (0..8).chain(10..18).chain(28..32))
            .word(AUIPC_A0, Reloc::TlsGeneralDynamic)
            .word(ADDI_A0, Reloc::PageOffsetAdd)
            .field([0x97, 0, 0, 0, 0xe7, 0x80, 0, 0], Reloc::Call, GET_ADDRESS), // auipc ra; jalr ra
        TlsModel::Descriptor => start
            .calling()
            .clobbering(arch, Register::general, [5, 11])
            .word(AUIPC_A0, Reloc::TlsDescriptor)
            .word(load_from_a0(11), Reloc::TlsDescriptorLoad)
            .word(ADDI_A0, Reloc::TlsDescriptorAdd)
            .word(0x0005_82e7, Reloc::TlsDescriptorCall) // jalr t0, a1
            .word(ADD_A0_TP, None),
    }
}
