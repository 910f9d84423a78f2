//! COFF's relocation types, and the neutral kinds that they are.

use object::pe::*;

use crate::lowering::neutral::kinds::{Row, to_neutral};
use crate::model::field::Around;
use crate::model::object::instruction::{Pattern, aarch64 as a};
use crate::model::object::reloc::Refers;
use crate::model::object::reloc::Reloc::{self, *};
use crate::model::target::Arch;

const ANY: Pattern = Pattern::ANY;

pub fn rows(arch: Arch) -> &'static [Row<RelocationType>] {
    match arch {
        Arch::X86_64 => X86_64,
        Arch::Aarch64 => AARCH64,
        Arch::Arm64ec | Arch::Riscv64 | Arch::Riscv32 | Arch::Wasm32 | Arch::Spirv => &[],
    }
}

/// What COFF's addend has beyond the neutral one. `REL32` counts from the field's end, and these kinds from its start.
#[inline]
pub fn bias(kind: Reloc) -> i64 {
    if matches!(kind, Rel32 | Plt32 | GotRel32) { 4 } else { 0 }
}

/// The kind of a native relocation, and what to add to the addend in its field. `code` is `None` outside a section of
/// code.
pub fn neutral(
    arch: Arch,
    typ: RelocationType,
    is_thread_local: bool,
    code: Option<Around<'_>>,
) -> Option<(Reloc, i64)> {
    // `REL32_1` to `REL32_5` allow for an immediate of that many bytes.
    let (typ, immediate) = match typ.0.wrapping_sub(IMAGE_REL_AMD64_REL32.0) {
        immediate @ 1..=5 if arch == Arch::X86_64 => (IMAGE_REL_AMD64_REL32, immediate.into()),
        _ => (typ, 0_i64),
    };
    let suits = |kind: &Reloc| kind.refers() == if is_thread_local { Refers::ThreadLocal } else { Refers::Address };
    to_neutral(rows(arch), arch, typ, code).find(suits).map(|kind| (kind, -bias(kind) - immediate))
}

/// COFF has no GOT, so the kinds that use one name a pointer instead.
const X86_64: &[Row<RelocationType>] = &[
    (Call, ANY, IMAGE_REL_AMD64_REL32),
    (Pc32, ANY, IMAGE_REL_AMD64_REL32),
    (Abs64, ANY, IMAGE_REL_AMD64_ADDR64),
    (Rel32, ANY, IMAGE_REL_AMD64_REL32),
    (GotLoad, ANY, IMAGE_REL_AMD64_REL32),
    (GotPc32, ANY, IMAGE_REL_AMD64_REL32),
    (GotRel32, ANY, IMAGE_REL_AMD64_REL32),
    (Plt32, ANY, IMAGE_REL_AMD64_REL32),
    (Abs32, ANY, IMAGE_REL_AMD64_ADDR32),
    (ImageRel32, ANY, IMAGE_REL_AMD64_ADDR32NB),
    (SectionRel32, ANY, IMAGE_REL_AMD64_SECREL),
    (SectionIndex, ANY, IMAGE_REL_AMD64_SECTION),
    (TlsBlockOffset, ANY, IMAGE_REL_AMD64_SECREL),
];

const AARCH64: &[Row<RelocationType>] = &[
    (Call, ANY, IMAGE_REL_ARM64_BRANCH26),
    (Page, ANY, IMAGE_REL_ARM64_PAGEBASE_REL21),
    (PageOffsetAdd, ANY, IMAGE_REL_ARM64_PAGEOFFSET_12A),
    (PageOffsetMemory, ANY, IMAGE_REL_ARM64_PAGEOFFSET_12L),
    (Abs64, ANY, IMAGE_REL_ARM64_ADDR64),
    (GotPage, ANY, IMAGE_REL_ARM64_PAGEBASE_REL21),
    (GotOffsetLoad, ANY, IMAGE_REL_ARM64_PAGEOFFSET_12L),
    (Abs32, ANY, IMAGE_REL_ARM64_ADDR32),
    (Rel32, ANY, IMAGE_REL_ARM64_REL32),
    (GotRel32, ANY, IMAGE_REL_ARM64_REL32),
    (Plt32, ANY, IMAGE_REL_ARM64_REL32),
    (Branch, a::TBZ, IMAGE_REL_ARM64_BRANCH14),
    (Branch, ANY, IMAGE_REL_ARM64_BRANCH19),
    (Near, a::ADR, IMAGE_REL_ARM64_REL21),
    (ImageRel32, ANY, IMAGE_REL_ARM64_ADDR32NB),
    (SectionRel32, ANY, IMAGE_REL_ARM64_SECREL),
    (SectionIndex, ANY, IMAGE_REL_ARM64_SECTION),
    (TlsBlockOffset, ANY, IMAGE_REL_ARM64_SECREL_HIGH12A),
    (TlsBlockOffsetAdd, ANY, IMAGE_REL_ARM64_SECREL_LOW12A),
    (TlsBlockOffsetMemory, ANY, IMAGE_REL_ARM64_SECREL_LOW12L),
];
