//! What ELF's processor supplements each say differently, and the terms in which they describe a relocation.
//!
//! The values are in `relocations/`, one file for each processor.

use object::LittleEndian;
use object::elf::{self, DynamicTag, GnuPropertyType, RelocationType};
use object::write::elf::Encoder;

use crate::lowering::arch::{PltCode, ThunkCode};
use crate::model::field::{Around, Field, Rewrite};
use crate::model::target::Arch;
use crate::tls::block::Variant;
use crate::tls::policy::Model;

/// One processor.
pub struct Machine {
    pub arch: Arch,
    pub number: elf::Machine,
    /// The size of an address.
    pub word: u64,
    /// The largest page that a system may use, and the usual one.
    pub max_page_size: u64,
    pub common_page_size: u64,
    /// Where an executable lies if its address is fixed.
    pub image_base: u64,
    /// `trap` fills the gaps in code. `nop` fills those in `.init` and `.fini`, which execution falls through.
    pub trap: u8,
    pub nop: &'static [u8],
    /// The section flag of the large code model (`SHF_X86_64_LARGE`), or 0.
    pub large: elf::SectionFlags,
    /// How far apart ordinary code and its data may lie.
    pub reach: u64,
    /// The compilers' flags for code that reaches further.
    pub wider_models: &'static str,
    pub tls: Variant,
    /// The offset in a TLS block that DTPOFF values count from (0x800 on RISC-V).
    pub dtpoff_bias: u64,
    /// The GNU property whose feature bits (IBT, BTI and so on) are ANDed over all inputs.
    pub features: GnuPropertyType,
    /// The bits of `features` that the linker's own code, such as the PLT, supports.
    pub known_features: u32,
    /// The PLT's code, and the dynamic tags that announce that kind of PLT.
    pub plt: fn(is_guarded: bool, is_signed: bool) -> (&'static PltCode, &'static [DynamicTag]),
    /// The dynamic tag that says that some PLT entry's function has a variant calling convention.
    pub variant_calls: Option<DynamicTag>,
    /// Whether GOT-relative relocations count from `.got.plt`, and not from `.got`. The section that they count from
    /// starts with the address of the dynamic section.
    pub counts_from_got_plt: bool,
    pub got_addend: GotAddend,
    /// What each relocation type means.
    pub row: fn(RelocationType) -> Option<&'static Row>,
    pub name: fn(RelocationType) -> Option<&'static str>,
    /// For a type with no row that the psABI does define, the feature that it belongs to.
    pub unsupported: fn(RelocationType) -> Option<&'static str>,
    /// Rewrites the code at a relocation to achieve the `Goal`. Returns `None` if the code has no form that allows it.
    pub relax: fn(RelocationType, i64, Around<'_>, Goal) -> Option<Relaxed>,
    pub thunks: Option<&'static ThunkCode>,
    /// Whether the linker takes bytes out of code. Distances in code are then stated by pairs of relocations.
    pub shrinks_code: bool,
    pub dynamic: DynamicTypes,
}

/// What an addend means in an instruction that reaches a GOT entry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum GotAddend {
    /// It is added to the entry's address.
    ToEntry,
    /// It is added to what the entry holds, so each addend has an entry of its own.
    InEntry,
    Forbidden,
}

/// The types of the dynamic relocations.
pub struct DynamicTypes {
    pub relative: RelocationType,
    pub address: RelocationType,
    pub glob_dat: RelocationType,
    pub jump_slot: RelocationType,
    pub copy: RelocationType,
    pub irelative: RelocationType,
    pub dtpmod: RelocationType,
    pub dtpoff: RelocationType,
    pub tpoff: RelocationType,
    pub tlsdesc: RelocationType,
}

impl Machine {
    pub fn encoder(&self) -> Encoder<LittleEndian> {
        Encoder::new(LittleEndian, self.word == 8, self.number)
    }

    pub fn push_word(&self, out: &mut Vec<u8>, value: u64) {
        out.extend_from_slice(&value.to_le_bytes()[..self.word as usize]);
    }
}

/// What a relocation type means: its operand, less its base, is stored in its field.
#[derive(Clone, Copy, Debug)]
pub struct Row {
    pub operand: Operand,
    pub base: Base,
    pub field: Field,
}

/// What a relocation asks about its symbol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Nothing,
    Address,
    /// Any address that leads to the function.
    Call,
    /// The address of the GOT entry that holds the symbol's address.
    GotEntry,
    /// The address of the GOT, whatever the symbol.
    Got,
    Size,
    /// The TLS model's GOT entry or, for local-exec, the distance from the thread pointer.
    Tls(Model),
    /// The distance from the start of its thread-local block.
    Dtpoff,
    /// The symbol's address, as one term of a difference (RISC-V's `ADD`, `SUB` and `SET` types).
    Term,
    /// RISC-V's low parts: the symbol labels an `auipc`, and the operand is that of the relocation on it.
    Paired,
}

/// What the operand is counted from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Base {
    Zero,
    Place,
    Got,
    /// `Page`, `GotPage` and `OwnPage`: the start of the 4 KiB page of the place, of the GOT, and of the operand.
    Page,
    GotPage,
    OwnPage,
    /// The address of the `auipc` that an `Operand::Paired` relocation names.
    Label,
    /// RISC-V's `__global_pointer$`.
    GlobalPointer,
}

/// What a relaxation is to achieve.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Goal {
    /// Reach the symbol without its GOT entry.
    Direct,
    /// Make an undefined weak symbol read as 0.
    Absent,
    Tls(Model),
}

/// New code, and the relocation that it takes.
#[derive(Clone, Copy, Debug)]
pub struct Relaxed {
    pub rewrite: Rewrite,
    pub row: &'static Row,
    pub addend: i64,
}

impl Row {
    pub const NOTHING: Self = Self::new(Operand::Nothing, Base::Zero, Field::NONE);

    pub const fn new(operand: Operand, base: Base, field: Field) -> Self {
        Self { operand, base, field }
    }
}
