//! Windows' one model: each thread has an array of TLS blocks, and `_tls_index` holds this image's index into the
//! array.

use super::{Operand, Sequence};
use crate::model::object::register::Register;
use crate::model::object::reloc::Reloc;
use crate::model::object::symbol::SymbolKind;
use crate::model::target::Arch;
use crate::tls::pe::INDEX;

const IMAGE_INDEX: Operand = Operand::Runtime(INDEX, SymbolKind::Data);

pub fn x86_64() -> Sequence {
    Sequence::default()
        // mov eax, [_tls_index]; mov r11, gs:[0x58]; mov rax, [r11 + 8 * rax]; lea rax, [rax + variable]
        .plain([0x8b, 0x05])
        .field([0; 4], Reloc::Pc32, IMAGE_INDEX)
        .plain([0x65, 0x4c, 0x8b, 0x1c, 0x25, 0x58, 0, 0, 0, 0x49, 0x8b, 0x04, 0xc3])
        .ending(&[0x48, 0x8d, 0x80], Reloc::TlsBlockOffset)
        .clobbering(Arch::X86_64, Register::general, [11])
}

pub fn aarch64() -> Sequence {
    Sequence::default()
        // adrp x0, _tls_index; ldr w0, [x0, _tls_index]; ldr x16, [x18, 0x58]; ldr x0, [x16, x0, lsl 3]
        .field(0x9000_0000_u32.to_le_bytes(), Reloc::Page, IMAGE_INDEX)
        .field(0xb940_0000_u32.to_le_bytes(), Reloc::PageOffsetMemory, IMAGE_INDEX)
        .word(0xf940_2e50, None)
        .word(0xf860_7a00, None)
        // add x0, x0, variable, in two halves
        .word(0x9140_0000, Reloc::TlsBlockOffset)
        .word(0x9100_0000, Reloc::TlsBlockOffsetAdd)
        .clobbering(Arch::Aarch64, Register::general, [16])
}
