//! References from bytes to symbols.

use serde::{Deserialize, Serialize};

use super::ids::SymbolId;
use crate::model::target::Arch;
use crate::model::words::spelled_as_json;

/// How a field refers to `symbol + addend`. What the field holds beforehand is overwritten.
///
/// On x86-64 a relocation's offset is where the field starts, and on AArch64 and RISC-V where the instruction does.
/// On RISC-V an instruction that completes an `auipc` names the same symbol and addend, and comes after it, unless its
/// kind is `Paired`.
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
    /// x86-64: the field of any other instruction that reads the symbol's address from memory. Where an immediate
    /// follows the field, the addend is minus its size.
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
    /// ELF: the argument of `__tls_get_addr` for one variable: `@tlsgd`, `:tlsgd:` or `%tls_gd_pcrel_hi`. wasm: a `global.get`
    /// of the variable's address.
    TlsGeneralDynamic,
    /// ELF: the argument of `__tls_get_addr` for the image's block: `@tlsld`, or `:tlsldm:`.
    TlsLocalDynamic,
    /// The variable's offset in the image's block: ELF's `@dtpoff` and Windows' `@secrel32`, or on AArch64 its upper
    /// part. wasm: its offset from `__tls_base`, in an `i32.const`.
    TlsBlockOffset,
    /// ELF: where the offset from the thread pointer is kept: `@gottpoff`, `:gottprel:` or `%tls_ie_pcrel_hi`.
    TlsInitialExec,
    /// ELF: the `ldr` or `ld` that then loads that offset.
    TlsInitialExecLoad,
    /// ELF: the offset from the thread pointer: `@tpoff`, or its upper part, `:tprel_hi12:` or `%tprel_hi`. In an
    /// AArch64 `add` with no shift, all of it.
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
    /// ELF on x86-64: the address, in one byte.
    Abs8,
    /// ELF: the address, in two bytes.
    Abs16,
    /// x86-64: the address, in four bytes that the processor sign-extends.
    Abs32Signed,
    /// ELF on x86-64: the distance from the field itself, in one byte.
    Rel8,
    /// ELF: the distance from the field itself, in two bytes.
    Rel16,
    /// ELF and Mach-O: the distance from the field itself, in eight bytes.
    Rel64,
    /// The distance from the field itself to a function or to a stub for it, in four bytes.
    Plt32,
    /// The distance from the field itself to where the symbol's address is kept, plus the addend, in four bytes.
    GotRel32,
    /// ELF on x86-64: the same, in eight bytes.
    GotRel64,
    /// ELF on x86-64: the distance from the field itself to the GOT, in four bytes. Name `_GLOBAL_OFFSET_TABLE_`.
    GotBase32,
    /// ELF on x86-64: the same, in eight bytes.
    GotBase64,
    /// ELF on AArch64: the distance from the GOT, in four bytes.
    FromGot32,
    /// ELF: the distance from the GOT, in eight bytes: `@GOTOFF`.
    FromGot64,
    /// ELF on x86-64: the distance from the GOT to a function or to a stub for it, in eight bytes: `@PLTOFF`.
    PltFromGot64,
    /// ELF on x86-64: the distance from the GOT to where the symbol's address is kept, in four bytes.
    GotEntry32,
    /// ELF on x86-64: the same, in eight bytes: `@GOT`.
    GotEntry64,
    /// ELF on x86-64: the symbol's size, in four bytes.
    Size32,
    /// ELF on x86-64: the symbol's size, in eight bytes.
    Size64,
    /// Windows: the distance from the image's base, in four bytes.
    ImageRel32,
    /// Windows: the distance from the start of the symbol's output section, in four bytes.
    SectionRel32,
    /// Windows: the number of the symbol's output section, in two bytes.
    SectionIndex,
    /// ELF and Windows: a short branch: `b.cond`, `cbz` or `tbz` and their opposites; `beq` and its like, or `jal`.
    Branch,
    /// RISC-V: a compressed jump or branch.
    ShortBranch,
    /// AArch64: the whole distance, in an `adr` or, on ELF, in the load of a literal.
    Near,
    /// ELF on AArch64: the whole distance to where the symbol's address is kept, in the load of a literal.
    GotNear,
    /// ELF on AArch64: the distance from the GOT's page to where the symbol's address is kept, in an `ldr`.
    GotPageEntry,
    /// ELF on AArch64: the 16 bits of the address that a `movz` or a `movk` sets.
    AbsMove,
    /// The same, where the address must have no higher bits.
    AbsMoveTop,
    /// ELF on AArch64: the 16 bits of the distance that a `movn`, a `movz` or a `movk` sets.
    RelMove,
    /// RISC-V: the upper part of the address, in a `lui`.
    AbsHigh,
    /// RISC-V: the rest of the address, in an `addi`, a `jalr`, a load or a store.
    AbsLow,
    /// RISC-V: the rest of whatever an `auipc` of this section began. `symbol + addend` is that `auipc` itself.
    Paired,
    /// ELF: the `add` or `addi` that completes a `TlsGeneralDynamic`.
    TlsGeneralDynamicAdd,
    /// ELF on AArch64: the `add` that completes a `TlsLocalDynamic`.
    TlsLocalDynamicAdd,
    /// AArch64: the rest of a `TlsBlockOffset`, in an `add`.
    TlsBlockOffsetAdd,
    /// AArch64: the rest of a `TlsBlockOffset`, in a load or a store.
    TlsBlockOffsetMemory,
    /// ELF on x86-64: the variable's offset in the image's block, in eight bytes.
    TlsBlockOffset64,
    /// ELF: the rest of a `TlsLocalExec`, in a load or a store.
    TlsLocalExecMemory,
    /// ELF on AArch64: the 16 bits of the offset from the thread pointer that a `movn`, a `movz` or a `movk` sets.
    TlsLocalExecMove,
    /// ELF on x86-64: the offset from the thread pointer, in eight bytes.
    TlsLocalExec64,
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

/// What a relocation's symbol may be.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Refers {
    /// Anything with one address.
    Address,
    /// Like `Address`, but through a GOT entry, and so with no addend in an instruction.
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
            Self::TlsGeneralDynamic => (ThreadLocalGot, [4, 4, 4, 5]),
            Self::TlsLocalDynamic => (ThreadLocalGot, [4, 4, 0, 0]),
            Self::TlsBlockOffset => (ThreadLocal, [4, 4, 0, 5]),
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
            Self::Abs8 | Self::Rel8 => (Address, [1, 0, 0, 0]),
            Self::Abs16 | Self::Rel16 | Self::SectionIndex => (Address, [2, 2, 0, 0]),
            Self::Abs32Signed | Self::GotBase32 | Self::Size32 => (Address, [4, 0, 0, 0]),
            Self::GotBase64 | Self::PltFromGot64 | Self::Size64 => (Address, [8, 0, 0, 0]),
            Self::Rel64 | Self::FromGot64 => (Address, [8, 8, 0, 0]),
            Self::Plt32 => (Address, [4, 4, 4, 0]),
            Self::ImageRel32 | Self::SectionRel32 => (Address, [4, 4, 0, 0]),
            Self::FromGot32 | Self::Near | Self::AbsMove | Self::AbsMoveTop | Self::RelMove => (Address, [0, 4, 0, 0]),
            Self::Branch => (Address, [0, 4, 4, 0]),
            Self::ShortBranch => (Address, [0, 0, 2, 0]),
            Self::AbsHigh | Self::AbsLow | Self::Paired => (Address, [0, 0, 4, 0]),
            Self::GotRel32 => (Got, [4, 4, 4, 0]),
            Self::GotEntry32 => (Got, [4, 0, 0, 0]),
            Self::GotRel64 | Self::GotEntry64 => (Got, [8, 0, 0, 0]),
            Self::GotNear | Self::GotPageEntry => (Got, [0, 4, 0, 0]),
            Self::TlsGeneralDynamicAdd => (ThreadLocalGot, [0, 4, 4, 0]),
            Self::TlsLocalDynamicAdd => (ThreadLocalGot, [0, 4, 0, 0]),
            Self::TlsBlockOffsetAdd | Self::TlsBlockOffsetMemory | Self::TlsLocalExecMove => {
                (ThreadLocal, [0, 4, 0, 0])
            }
            Self::TlsLocalExecMemory => (ThreadLocal, [0, 4, 4, 0]),
            Self::TlsBlockOffset64 | Self::TlsLocalExec64 => (ThreadLocal, [8, 0, 0, 0]),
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

    /// Whether the field is a number by itself, which needs no particular instruction around it.
    pub(crate) fn is_data(self) -> bool {
        use Reloc::*;
        self.is_absolute()
            || matches!(self, Rel8 | Rel16 | Rel32 | Rel64 | Plt32 | GotRel32 | GotRel64 | GotBase32 | GotBase64)
            || matches!(self, FromGot32 | FromGot64 | PltFromGot64 | GotEntry32 | GotEntry64 | Size32 | Size64)
            || matches!(self, ImageRel32 | SectionRel32 | SectionIndex | TlsBlockOffset64 | TlsLocalExec64)
            || matches!(self, Index32 | CodeOffset32)
    }

    /// Whether the field holds an address, which the loader may have to set.
    pub(crate) fn is_absolute(self) -> bool {
        matches!(self, Self::Abs64 | Self::Abs32 | Self::Abs32Signed | Self::Abs16 | Self::Abs8)
    }

    /// Whether the instruction passes control to the symbol.
    pub(crate) fn is_branch(self) -> bool {
        matches!(self, Self::Call | Self::Branch | Self::ShortBranch)
    }

    /// Whether the instruction holds the whole distance to the symbol itself.
    pub(crate) fn is_direct(self) -> bool {
        self.is_branch() || matches!(self, Self::Pc32 | Self::Near)
    }
}
