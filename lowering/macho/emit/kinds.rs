//! Mach-O's relocation types, and the neutral kinds that they are.

use object::macho::*;

use crate::lowering::macho::machine::Cpu;
use crate::lowering::neutral::kinds::{Row, to_neutral};
use crate::model::field::Around;
use crate::model::object::instruction::Pattern;
use crate::model::object::reloc::Reloc::{self, *};

const ANY: Pattern = Pattern::ANY;

/// An entry's `r_type`, `r_length` and `r_pcrel`.
pub type Native = (RelocationType, u8, bool);

pub fn rows(cpu: Cpu) -> &'static [Row<Native>] {
    if cpu == Cpu::X86_64 { X86_64 } else { ARM64 }
}

/// What Mach-O's addend has beyond the neutral one. x86-64 counts from the field's end, even in data.
#[inline]
pub fn bias(cpu: Cpu, kind: Reloc) -> i64 {
    if cpu == Cpu::X86_64 && kind == GotRel32 { 4 } else { 0 }
}

/// The kind of a native relocation that names a symbol, and what to add to its addend. `code` is `None` outside a
/// section of code.
pub fn neutral(
    cpu: Cpu,
    r_type: RelocationType,
    r_length: u8,
    r_pcrel: bool,
    code: Option<Around<'_>>,
) -> Option<(Reloc, i64)> {
    let kind = to_neutral(rows(cpu), cpu.arch(), (r_type, r_length, r_pcrel), code).next()?;
    Some((kind, -bias(cpu, kind)))
}

/// A distance in data is an `UNSIGNED` that follows a `SUBTRACTOR`.
const X86_64: &[Row<Native>] = &[
    (Call, ANY, (X86_64_RELOC_BRANCH, 2, true)),
    (Pc32, ANY, (X86_64_RELOC_SIGNED, 2, true)),
    (Abs64, ANY, (X86_64_RELOC_UNSIGNED, 3, false)),
    (GotLoad, ANY, (X86_64_RELOC_GOT_LOAD, 2, true)),
    (GotPc32, ANY, (X86_64_RELOC_GOT, 2, true)),
    (GotPc32, ANY, (X86_64_RELOC_GOT_LOAD, 2, true)),
    (Pc32, ANY, (X86_64_RELOC_SIGNED_1, 2, true)),
    (Pc32, ANY, (X86_64_RELOC_SIGNED_2, 2, true)),
    (Pc32, ANY, (X86_64_RELOC_SIGNED_4, 2, true)),
    (Abs32, ANY, (X86_64_RELOC_UNSIGNED, 2, false)),
    (Rel32, ANY, (X86_64_RELOC_UNSIGNED, 2, false)),
    (Plt32, ANY, (X86_64_RELOC_UNSIGNED, 2, false)),
    (Rel64, ANY, (X86_64_RELOC_UNSIGNED, 3, false)),
    (GotRel32, ANY, (X86_64_RELOC_GOT, 2, true)),
    (TlsVariable, ANY, (X86_64_RELOC_TLV, 2, true)),
];

const ARM64: &[Row<Native>] = &[
    (Call, ANY, (ARM64_RELOC_BRANCH26, 2, true)),
    (Page, ANY, (ARM64_RELOC_PAGE21, 2, true)),
    (PageOffsetAdd, ANY, (ARM64_RELOC_PAGEOFF12, 2, false)),
    (PageOffsetMemory, ANY, (ARM64_RELOC_PAGEOFF12, 2, false)),
    (Abs64, ANY, (ARM64_RELOC_UNSIGNED, 3, false)),
    (GotPage, ANY, (ARM64_RELOC_GOT_LOAD_PAGE21, 2, true)),
    (GotOffsetLoad, ANY, (ARM64_RELOC_GOT_LOAD_PAGEOFF12, 2, false)),
    (Abs32, ANY, (ARM64_RELOC_UNSIGNED, 2, false)),
    (Rel32, ANY, (ARM64_RELOC_UNSIGNED, 2, false)),
    (Plt32, ANY, (ARM64_RELOC_UNSIGNED, 2, false)),
    (Rel64, ANY, (ARM64_RELOC_UNSIGNED, 3, false)),
    (GotRel32, ANY, (ARM64_RELOC_POINTER_TO_GOT, 2, true)),
    (TlsVariable, ANY, (ARM64_RELOC_TLVP_LOAD_PAGE21, 2, true)),
    (TlsVariableLoad, ANY, (ARM64_RELOC_TLVP_LOAD_PAGEOFF12, 2, false)),
];
