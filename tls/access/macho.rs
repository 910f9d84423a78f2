//! Mach-O's one model: a call through the variable's descriptor, which keeps nearly every register.

use super::Sequence;
use crate::model::object::register::Register;
use crate::model::object::reloc::Reloc;
use crate::model::target::Arch;

pub fn x86_64() -> Sequence {
    Sequence::default()
        .calling()
        .clobbering(Arch::X86_64, Register::general, [7])
        .clobbering(Arch::X86_64, Register::vector, 0..16)
        .ending(&[0x48, 0x8b, 0x3d], Reloc::TlsVariable) // mov rdi, [rip]
        .plain([0xff, 0x17]) // call [rdi]
}

pub fn aarch64() -> Sequence {
    Sequence::default()
        .calling()
        .clobbering(Arch::Aarch64, Register::general, [16, 17, 30])
        .word(0x9000_0000, Reloc::TlsVariable) // adrp x0
        .word(0xf940_0000, Reloc::TlsVariableLoad) // ldr x0, [x0]
        .word(0xf940_0010, None) // ldr x16, [x0]
        .word(0xd63f_0200, None) // blr x16
}
