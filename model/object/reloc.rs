//! References from bytes to symbols.

use serde::{Deserialize, Serialize};

use super::ids::SymbolId;
use crate::model::target::Arch;
use crate::model::words::spelled_as_json;

/// How a field refers to `symbol + addend`. What the field holds beforehand is overwritten.
///
/// On x86-64 a relocation's offset is where the field starts, and on AArch64 and RISC-V where the instruction does.
/// On RISC-V an instruction that completes an `auipc` names the same symbol and addend, and comes after it.
/// On wasm the offset is where the field starts, and an instruction's operand takes five bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Reloc {
    /// The address, in eight bytes.
    Abs64,
    /// The address, in four bytes. On wasm, a function's is its place in the table.
    Abs32,
    /// The distance from the field itself, in four bytes, as in a jump table.
    Rel32,
    /// A call or a jump: `call` or `jmp`; `bl` or `b`; `auipc` with its `jalr`. It may go through a stub.
    Call,
    /// x86-64: the distance from the field's end, for an instruction's last four bytes. Where an immediate follows
    /// the field, take its size from the addend.
    Pc32,
    /// x86-64: the last four bytes of a `mov` that loads the symbol's address, wherever that is defined. wasm: the
    /// `global.get` that does.
    GotLoad,
    /// x86-64: the last four bytes of any other instruction that reads the symbol's address from memory.
    GotPc32,
    /// The upper part of the distance: `adrp`, or `auipc`.
    Page,
    /// The rest of the address, in an `add` or `addi`.
    PageOffsetAdd,
    /// The rest of the address, in a load or a store.
    PageOffsetMemory,
    /// The upper part of the distance to where the symbol's address is kept: `adrp`, or `auipc`.
    GotPage,
    /// The `ldr` or `ld` that then loads the address.
    GotOffsetLoad,
    /// ELF: the argument of `__tls_get_addr` for one variable: `@tlsgd`, or `%tls_gd_pcrel_hi`. wasm: a `global.get`
    /// of the variable's address.
    TlsGeneralDynamic,
    /// ELF on x86-64: the argument of `__tls_get_addr` for the image's block: `@tlsld`.
    TlsLocalDynamic,
    /// ELF on x86-64: the variable's offset in that block: `@dtpoff`. wasm: its offset from `__tls_base`, in an
    /// `i32.const`.
    TlsBlockOffset,
    /// ELF: where the offset from the thread pointer is kept: `@gottpoff`, `:gottprel:` or `%tls_ie_pcrel_hi`.
    TlsInitialExec,
    /// ELF: the `ldr` or `ld` that then loads that offset.
    TlsInitialExecLoad,
    /// ELF: the offset from the thread pointer: `@tpoff`, or its upper part, `:tprel_hi12:` or `%tprel_hi`.
    TlsLocalExec,
    /// ELF: the rest of that offset, in an `add` or `addi`.
    TlsLocalExecAdd,
    /// ELF: the variable's descriptor: `@tlsdesc`, `:tlsdesc:` or `%tlsdesc_hi`.
    TlsDescriptor,
    /// ELF: the load of the descriptor's function.
    TlsDescriptorLoad,
    /// ELF: the `add` or `addi` that completes the descriptor's address.
    TlsDescriptorAdd,
    /// ELF: the call of the descriptor's function. The offset is the instruction's, on x86-64 too.
    TlsDescriptorCall,
    /// wasm: the address, in an `i32.const`.
    I32Const,
    /// wasm: a variable's address, as the offset of a load or a store.
    MemoryOffset,
    /// wasm: a global, in `global.get` or `global.set`. One that is declared as plain data is a mutable `i32`.
    Global,
    /// wasm: the type of a `call_indirect`, as that of any function with the same signature.
    Signature,
    /// Mach-O: where the address of the variable's descriptor is kept: `@TLVP` in a `mov`, or `@TLVPPAGE`.
    TlsVariable,
    /// Mach-O: the `ldr` that then loads that address.
    TlsVariableLoad,
    /// wasm: a tag, in `throw`, `catch` or a clause of `try_table`.
    Tag,
    /// wasm: a table, in `call_indirect` or an instruction such as `table.get`.
    Table,
    /// wasm: in an `i32.const`, a variable's address less `__memory_base`, or a function's less `__table_base`.
    BaseOffset,
    /// wasm: the index of a function or a global, in four bytes.
    Index32,
    /// wasm: a place in one of this object's functions, as an offset in the module's code section, in four bytes.
    CodeOffset32,
}

spelled_as_json!(Reloc);

#[derive(Clone, Copy, Debug)]
pub struct Relocation {
    /// From the section's start.
    pub offset: u32,
    pub kind: Reloc,
    pub symbol: SymbolId,
    pub addend: i64,
}

impl Relocation {
    /// Zeroes the bits of an AArch64 instruction that the link fills in, since some linkers only set bits.
    pub fn clear_field(&self, arch: Arch, section: &mut [u8]) {
        use Reloc::*;
        let mask: u32 = match self.kind {
            _ if arch != Arch::Aarch64 || self.kind.is_data() => return,
            TlsDescriptorCall => return,
            Call => 0x03ff_ffff,
            Page | GotPage | TlsInitialExec | TlsDescriptor | TlsVariable => 0x60ff_ffe0,
            _ => 0x003f_fc00,
        };
        section[self.offset as usize..].iter_mut().zip(mask.to_le_bytes()).for_each(|(byte, mask)| *byte &= !mask);
    }
}

/// What a relocation's symbol may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refers {
    /// Anything with one address.
    Address,
    /// Like `Address`, but through a GOT entry, and so with no addend.
    Got,
    ThreadLocal,
    ThreadLocalGot,
}

impl Reloc {
    /// What the kind refers to, and the bytes that it covers on x86-64, AArch64, RISC-V and wasm; 0 where it is absent.
    fn row(self) -> (Refers, [u8; 4]) {
        use Refers::*;
        match self {
            Self::Abs64 => (Address, [8, 8, 8, 0]),
            Self::Abs32 => (Address, [4, 4, 4, 4]),
            Self::Rel32 => (Address, [4, 4, 4, 4]),
            Self::Call => (Address, [4, 4, 8, 5]),
            Self::Pc32 => (Address, [4, 0, 0, 0]),
            Self::GotLoad => (Got, [4, 0, 0, 5]),
            Self::GotPc32 => (Got, [4, 0, 0, 0]),
            Self::Page | Self::PageOffsetAdd | Self::PageOffsetMemory => (Address, [0, 4, 4, 0]),
            Self::GotPage | Self::GotOffsetLoad => (Got, [0, 4, 4, 0]),
            Self::TlsGeneralDynamic => (ThreadLocalGot, [4, 0, 4, 5]),
            Self::TlsLocalDynamic => (ThreadLocalGot, [4, 0, 0, 0]),
            Self::TlsBlockOffset => (ThreadLocal, [4, 0, 0, 5]),
            Self::TlsInitialExec | Self::TlsDescriptor => (ThreadLocalGot, [4, 4, 4, 0]),
            Self::TlsInitialExecLoad | Self::TlsDescriptorLoad | Self::TlsDescriptorAdd => {
                (ThreadLocalGot, [0, 4, 4, 0])
            }
            Self::TlsLocalExec => (ThreadLocal, [4, 4, 4, 0]),
            Self::TlsLocalExecAdd => (ThreadLocal, [0, 4, 4, 0]),
            Self::TlsVariable => (ThreadLocalGot, [4, 4, 0, 0]),
            Self::TlsVariableLoad => (ThreadLocalGot, [0, 4, 0, 0]),
            Self::TlsDescriptorCall => (ThreadLocalGot, [2, 4, 4, 0]),
            Self::I32Const | Self::MemoryOffset | Self::Global | Self::Signature => (Address, [0, 0, 0, 5]),
            Self::Tag | Self::Table | Self::BaseOffset => (Address, [0, 0, 0, 5]),
            Self::Index32 | Self::CodeOffset32 => (Address, [0, 0, 0, 4]),
        }
    }

    pub(crate) fn refers(self) -> Refers {
        self.row().0
    }

    /// How many bytes it covers, if the architecture has it.
    pub(crate) fn size(self, arch: Arch) -> Option<u8> {
        let column = match arch {
            Arch::X86_64 => 0,
            Arch::Aarch64 | Arch::Arm64ec => 1,
            Arch::Riscv64 | Arch::Riscv32 => 2,
            Arch::Wasm32 => 3,
            Arch::Spirv => return None,
        };
        Some(self.row().1[column]).filter(|&size| size > 0)
    }

    /// On AArch64 and RISC-V: the instruction that it belongs in, by its name and by the bits under a mask.
    pub(crate) fn instruction(self, arch: Arch) -> Option<(&'static str, u64, u64)> {
        use Reloc::*;
        Some(match arch {
            Arch::Aarch64 | Arch::Arm64ec => match self {
                Call => ("`bl` or `b`", 0x7c00_0000, 0x1400_0000),
                Page | GotPage | TlsInitialExec | TlsDescriptor | TlsVariable => ("`adrp`", 0x9f00_0000, 0x9000_0000),
                PageOffsetAdd | TlsLocalExecAdd | TlsDescriptorAdd => ("`add`", 0x7fc0_0000, 0x1100_0000),
                TlsLocalExec => ("`add` with `lsl 12`", 0x7fc0_0000, 0x1140_0000),
                PageOffsetMemory => ("a load or a store with an unsigned offset", 0x3b00_0000, 0x3900_0000),
                GotOffsetLoad | TlsInitialExecLoad | TlsDescriptorLoad | TlsVariableLoad => {
                    ("a 64-bit `ldr`", 0xffc0_0000, 0xf940_0000)
                }
                TlsDescriptorCall => ("`blr`", 0xffff_fc1f, 0xd63f_0000),
                _ => return None,
            },
            Arch::Riscv64 | Arch::Riscv32 => match self {
                Call => ("`auipc` and `jalr`", 0x707f_0000_007f, 0x0067_0000_0017),
                Page | GotPage | TlsGeneralDynamic | TlsInitialExec | TlsDescriptor => ("`auipc`", 0x7f, 0x17),
                PageOffsetAdd | TlsLocalExecAdd | TlsDescriptorAdd => ("`addi`", 0x707f, 0x13),
                TlsLocalExec => ("`lui`", 0x7f, 0x37),
                PageOffsetMemory => ("a load or a store that is not compressed", 0x5b, 0x03),
                GotOffsetLoad | TlsInitialExecLoad | TlsDescriptorLoad => ("a load", 0x7f, 0x03),
                TlsDescriptorCall => ("`jalr`", 0x707f, 0x67),
                _ => return None,
            },
            Arch::X86_64 | Arch::Wasm32 | Arch::Spirv => return None,
        })
    }

    /// On x86-64: checks the bytes around the field. The error names the instruction that it belongs in.
    ///
    /// Linkers relax some of these instructions, and assume that a RIP-relative field ends its instruction.
    pub(crate) fn x86_instruction(self, (before, rest): (&[u8], &[u8])) -> Result<(), &'static str> {
        use Reloc::*;
        let is_branch = matches!(before, [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f]);
        let is_relative = matches!(before, [.., _, operand] if operand & 0xc7 == 0x05);
        let is_wide = |opcode| is_relative && matches!(*before, [.., 0x48 | 0x4c, found, _] if found == opcode);
        let has_immediate = [0x69, 0x6b, 0x81, 0x83, 0xc7].into_iter().any(is_wide);
        let (fits, instruction) = match self {
            Call => (is_branch, "the operand of a `call` or a jump"),
            Pc32 => (is_relative || is_branch, "an operand `[rip + ...]`, or that of a `call` or a jump"),
            GotLoad => (is_wide(0x8b), "a 64-bit `mov` from `[rip + ...]` (other instructions take got_pc32)"),
            TlsVariable => (is_wide(0x8b), "a 64-bit `mov` from `[rip + ...]`"),
            GotPc32 | TlsInitialExec => (is_relative && !has_immediate, "an instruction that ends with `[rip + ...]`"),
            TlsGeneralDynamic | TlsLocalDynamic | TlsDescriptor => (is_wide(0x8d), "a 64-bit `lea` of `[rip + ...]`"),
            TlsDescriptorCall => (rest.starts_with(&[0xff, 0x10]), "`call [rax]`"),
            TlsLocalExec | TlsBlockOffset => (!before.is_empty(), "an instruction's operand"),
            _ => return Ok(()),
        };
        if fits { Ok(()) } else { Err(instruction) }
    }

    /// On wasm: the name and the possible opcodes of the instruction whose first operand is this field. `MemoryOffset`
    /// and `Table` have none: other operands may come first, so the opcode cannot be found.
    pub(crate) fn wasm_opcodes(self) -> Option<(&'static str, &'static [u8])> {
        Some(match self {
            Self::Call => ("`call`, `return_call` or `ref.func`", &[0x10, 0x12, 0xd2]),
            Self::I32Const | Self::TlsBlockOffset | Self::BaseOffset => ("`i32.const`", &[0x41]),
            Self::GotLoad | Self::TlsGeneralDynamic => ("`global.get`", &[0x23]),
            Self::Tag => ("`throw`, `catch` or a clause of `try_table`", &[0x08, 0x07, 0x00, 0x01]),
            Self::Global => ("`global.get` or `global.set`", &[0x23, 0x24]),
            Self::Signature => ("an indirect call or a block", &[0x11, 0x13, 0x14, 0x15, 0x02, 0x03, 0x04, 0x06, 0x1f]),
            _ => return None,
        })
    }

    /// Whether the field is a number by itself, and no part of an instruction.
    pub(crate) fn is_data(self) -> bool {
        matches!(self, Self::Abs64 | Self::Abs32 | Self::Rel32 | Self::Index32 | Self::CodeOffset32)
    }

    /// Whether the field holds an address, which the loader may have to set.
    pub(crate) fn is_absolute(self) -> bool {
        matches!(self, Self::Abs64 | Self::Abs32)
    }
}
