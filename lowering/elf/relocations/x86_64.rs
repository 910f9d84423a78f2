//! The x86-64 psABI.

use object::elf::{self, RelocationType};

use super::row_of;
use crate::lowering::arch::x86_64::{IBT_PLT, NOP, PLT, TRAP, as_constant, relax_got_load};
use crate::lowering::elf::machine::Operand::{Address, Call, Dtpoff, Got, GotEntry, Size, Tls};
use crate::lowering::elf::machine::{Base, DynamicTypes, Goal, GotAddend, Machine, Relaxed, Row};
use crate::model::field::{Around, Field};
use crate::model::target::Arch;
use crate::tls::block::Variant;
use crate::tls::policy::Model::{Descriptor, GeneralDynamic, InitialExec, LocalDynamic, LocalExec};
use crate::tls::relax::x86_64 as sequences;

pub static MACHINE: Machine = Machine {
    arch: Arch::X86_64,
    number: elf::EM_X86_64,
    word: 8,
    max_page_size: 4096,
    common_page_size: 4096,
    image_base: 0x40_0000,
    trap: TRAP,
    nop: &[NOP],
    large: elf::SectionFlags(0x1000_0000),
    reach: 2 << 30,
    wider_models: "-mcmodel=medium or -mcmodel=large",
    tls: Variant::II,
    dtpoff_bias: 0,
    features: elf::GNU_PROPERTY_X86_FEATURE_1_AND,
    known_features: !0,
    plt: |is_guarded, _| (if is_guarded { &IBT_PLT } else { &PLT }, &[]),
    variant_calls: None,
    counts_from_got_plt: true,
    got_addend: GotAddend::ToEntry,
    row,
    name: |kind| elf::NAMES_R_X86_64.name(kind),
    unsupported: |_| None,
    relax,
    thunks: None,
    shrinks_code: false,
    dynamic: DynamicTypes {
        relative: elf::R_X86_64_RELATIVE,
        address: elf::R_X86_64_64,
        glob_dat: elf::R_X86_64_GLOB_DAT,
        jump_slot: elf::R_X86_64_JUMP_SLOT,
        copy: elf::R_X86_64_COPY,
        irelative: elf::R_X86_64_IRELATIVE,
        dtpmod: elf::R_X86_64_DTPMOD64,
        dtpoff: elf::R_X86_64_DTPOFF64,
        tpoff: elf::R_X86_64_TPOFF64,
        tlsdesc: elf::R_X86_64_TLSDESC,
    },
};

// For APX instructions, whose longer prefixes reach 32 registers.
const CODE_4_GOTPCRELX: RelocationType = RelocationType(43);
const CODE_4_GOTTPOFF: RelocationType = RelocationType(44);
const CODE_4_GOTPC32_TLSDESC: RelocationType = RelocationType(45);
const CODE_5_GOTPCRELX: RelocationType = RelocationType(46);
const CODE_5_GOTTPOFF: RelocationType = RelocationType(47);
const CODE_5_GOTPC32_TLSDESC: RelocationType = RelocationType(48);
const CODE_6_GOTPCRELX: RelocationType = RelocationType(49);
const CODE_6_GOTTPOFF: RelocationType = RelocationType(50);
const CODE_6_GOTPC32_TLSDESC: RelocationType = RelocationType(51);
// Obsolete hints for garbage collection of vtables, which are ignored.
const GNU_VTINHERIT: RelocationType = RelocationType(250);
const GNU_VTENTRY: RelocationType = RelocationType(251);

const I32: Field = Field::signed(4);
const I64: Field = Field::BITS64;
const NEAR: &Row = &Row::new(Address, Base::Place, I32);
const TPOFF: &Row = &Row::new(Tls(LocalExec), Base::Zero, I32);
const GOT_TPOFF: &Row = &Row::new(Tls(InitialExec), Base::Place, I32);

fn row(kind: RelocationType) -> Option<&'static Row> {
    Some(match kind {
        elf::R_X86_64_NONE | GNU_VTINHERIT | GNU_VTENTRY => &Row::NOTHING,
        elf::R_X86_64_64 => row_of!(Address, Zero, I64),
        elf::R_X86_64_32 => row_of!(Address, Zero, Field::unsigned(4)),
        elf::R_X86_64_32S => row_of!(Address, Zero, I32),
        elf::R_X86_64_16 => row_of!(Address, Zero, Field::either(2)),
        elf::R_X86_64_8 => row_of!(Address, Zero, Field::either(1)),
        elf::R_X86_64_PC64 => row_of!(Address, Place, I64),
        elf::R_X86_64_PC32 => NEAR,
        elf::R_X86_64_PC16 => row_of!(Address, Place, Field::either(2)),
        elf::R_X86_64_PC8 => row_of!(Address, Place, Field::signed(1)),
        elf::R_X86_64_GOTOFF64 => row_of!(Address, Got, I64),
        elf::R_X86_64_PLT32 => row_of!(Call, Place, I32),
        elf::R_X86_64_PLTOFF64 => row_of!(Call, Got, I64),
        elf::R_X86_64_GOTPCREL | elf::R_X86_64_GOTPCRELX | elf::R_X86_64_REX_GOTPCRELX => row_of!(GotEntry, Place, I32),
        CODE_4_GOTPCRELX | CODE_5_GOTPCRELX | CODE_6_GOTPCRELX => row_of!(GotEntry, Place, I32),
        elf::R_X86_64_GOTPCREL64 => row_of!(GotEntry, Place, I64),
        elf::R_X86_64_GOT32 => row_of!(GotEntry, Got, I32),
        elf::R_X86_64_GOT64 | elf::R_X86_64_GOTPLT64 => row_of!(GotEntry, Got, I64),
        elf::R_X86_64_GOTPC32 => row_of!(Got, Place, I32),
        elf::R_X86_64_GOTPC64 => row_of!(Got, Place, I64),
        elf::R_X86_64_SIZE32 => row_of!(Size, Zero, Field::unsigned(4)),
        elf::R_X86_64_SIZE64 => row_of!(Size, Zero, I64),
        elf::R_X86_64_TLSGD => row_of!(Tls(GeneralDynamic), Place, I32),
        elf::R_X86_64_TLSLD => row_of!(Tls(LocalDynamic), Place, I32),
        elf::R_X86_64_GOTPC32_TLSDESC | CODE_4_GOTPC32_TLSDESC | CODE_5_GOTPC32_TLSDESC | CODE_6_GOTPC32_TLSDESC => {
            row_of!(Tls(Descriptor), Place, I32)
        }
        elf::R_X86_64_TLSDESC_CALL => row_of!(Tls(Descriptor), Zero, Field::NONE),
        elf::R_X86_64_GOTTPOFF | CODE_4_GOTTPOFF | CODE_5_GOTTPOFF | CODE_6_GOTTPOFF => GOT_TPOFF,
        elf::R_X86_64_TPOFF32 => TPOFF,
        elf::R_X86_64_TPOFF64 => row_of!(Tls(LocalExec), Zero, I64),
        elf::R_X86_64_DTPOFF32 => row_of!(Dtpoff, Zero, I32),
        elf::R_X86_64_DTPOFF64 => row_of!(Dtpoff, Zero, I64),
        _ => return None,
    })
}

fn relax(kind: RelocationType, addend: i64, code: Around<'_>, goal: Goal) -> Option<Relaxed> {
    // A PC-relative addend includes -4, to count from the instruction's end. A TPOFF is absolute, so that is undone.
    let (row, new_addend) = match goal {
        Goal::Absent => return absent(kind, addend, code),
        Goal::Direct => (NEAR, addend),
        Goal::Tls(InitialExec) => (GOT_TPOFF, addend),
        Goal::Tls(_) => (TPOFF, addend.wrapping_add(4)),
    };
    let is_move = matches!(code.before, [.., 0x8b, _]);
    let (rewrite, row) = match (kind, goal) {
        // With another addend, the instruction reads part of the GOT entry.
        (_, Goal::Direct) if addend != -4 => return None,
        (elf::R_X86_64_GOTPCRELX, Goal::Direct) => (relax_got_load(code)?, row),
        (elf::R_X86_64_REX_GOTPCRELX | CODE_4_GOTPCRELX, Goal::Direct) if is_move => (relax_got_load(code)?, row),
        (elf::R_X86_64_TLSGD, Goal::Tls(to)) => (sequences::general_dynamic(code, to)?, row),
        (elf::R_X86_64_TLSLD, Goal::Tls(_)) => (sequences::local_dynamic(code)?, &Row::NOTHING),
        (elf::R_X86_64_GOTTPOFF, Goal::Tls(_)) => (sequences::initial_exec(code)?, row),
        (elf::R_X86_64_GOTPC32_TLSDESC, Goal::Tls(to)) => (sequences::descriptor_load(code, to, false)?, row),
        (CODE_4_GOTPC32_TLSDESC, Goal::Tls(to)) => (sequences::descriptor_load(code, to, true)?, row),
        (elf::R_X86_64_TLSDESC_CALL, Goal::Tls(_)) => (sequences::descriptor_call(code)?, &Row::NOTHING),
        _ => return None,
    };
    Some(Relaxed { rewrite, row, addend: new_addend })
}

/// For an undefined weak symbol, a RIP-relative `lea` becomes a `mov` of the constant.
fn absent(kind: RelocationType, addend: i64, code: Around<'_>) -> Option<Relaxed> {
    let rewrite = if kind == elf::R_X86_64_PC32 { as_constant(code)? } else { return None };
    Some(Relaxed { rewrite, row: row_of!(Address, Zero, I32), addend: addend.wrapping_add(4) })
}
