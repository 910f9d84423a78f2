//! The RISC-V psABI, for addresses of `WORD` bytes.

use object::elf::{self, RelocationType};

use super::row_of;
use crate::lowering::arch::riscv::{NOP, SHORT_NOP, as_load, as_lui, plt_code};
use crate::lowering::elf::machine::Operand::{Address, Call, Dtpoff, GotEntry, Paired, Term, Tls};
use crate::lowering::elf::machine::{Base, DynamicTypes, Goal, GotAddend, Machine, Relaxed, Row};
use crate::model::field::riscv::Term::{Add, Set, Subtract};
use crate::model::field::riscv::{
    BRANCH, JUMP, LOW12, SHORT_BRANCH, SHORT_JUMP, STORE_LOW12, call, high20, leb_term, term,
};
use crate::model::field::{Around, Field, Rewrite};
use crate::model::target::Arch;
use crate::tls::block::Variant;
use crate::tls::policy::Model::{Descriptor, GeneralDynamic, InitialExec, LocalExec};

pub static MACHINE64: Machine = machine::<8>();
pub static MACHINE32: Machine = machine::<4>();

/// The only feature bit that is passed on. The others need landing pads, which these PLT entries lack.
const SHADOW_STACK: u32 = 2;

const fn machine<const WORD: u8>() -> Machine {
    let address = if WORD == 8 { elf::R_RISCV_64 } else { elf::R_RISCV_32 };
    Machine {
        arch: if WORD == 8 { Arch::Riscv64 } else { Arch::Riscv32 },
        number: elf::EM_RISCV,
        word: WORD as u64,
        max_page_size: 4096,
        common_page_size: 4096,
        image_base: 0x1_0000,
        trap: 0,
        nop: &SHORT_NOP,
        large: elf::SectionFlags(0),
        reach: 2 << 30,
        wider_models: "-mcmodel=medany",
        tls: Variant::I { reserved: 0 },
        dtpoff_bias: 0x800,
        features: elf::GnuPropertyType(0xc000_0000),
        known_features: SHADOW_STACK,
        plt: |_, _| (&const { plt_code::<WORD>() }, &[]),
        variant_calls: Some(elf::DT_RISCV_VARIANT_CC),
        counts_from_got_plt: false,
        got_addend: GotAddend::Forbidden,
        row: row::<WORD>,
        name: |kind| elf::NAMES_R_RISCV.name(kind),
        unsupported: |kind| (191..=255).contains(&kind.0).then_some("a vendor's extension"),
        relax: relax::<WORD>,
        thunks: None,
        shrinks_code: true,
        dynamic: DynamicTypes {
            relative: elf::R_RISCV_RELATIVE,
            address,
            glob_dat: address,
            jump_slot: elf::R_RISCV_JUMP_SLOT,
            copy: elf::R_RISCV_COPY,
            irelative: elf::R_RISCV_IRELATIVE,
            dtpmod: if WORD == 8 { elf::R_RISCV_TLS_DTPMOD64 } else { elf::R_RISCV_TLS_DTPMOD32 },
            dtpoff: if WORD == 8 { elf::R_RISCV_TLS_DTPREL64 } else { elf::R_RISCV_TLS_DTPREL32 },
            tpoff: if WORD == 8 { elf::R_RISCV_TLS_TPREL64 } else { elf::R_RISCV_TLS_TPREL32 },
            tlsdesc: elf::R_RISCV_TLSDESC,
        },
    }
}

/// On RV32 addresses wrap, so a 32-bit field cannot overflow.
const fn four_bytes(word: u8, field: Field) -> Field {
    if word == 4 { field.within_signed(64) } else { field }
}

fn row<const WORD: u8>(kind: RelocationType) -> Option<&'static Row> {
    Some(match kind {
        elf::R_RISCV_NONE | elf::R_RISCV_RELAX | elf::R_RISCV_ALIGN => &Row::NOTHING,
        elf::R_RISCV_64 => row_of!(Address, Zero, Field::BITS64),
        elf::R_RISCV_32 => row_of!(Address, Zero, four_bytes(WORD, Field::either(4))),
        elf::R_RISCV_32_PCREL => row_of!(Address, Place, four_bytes(WORD, Field::signed(4))),
        elf::R_RISCV_PLT32 => row_of!(Call, Place, four_bytes(WORD, Field::signed(4))),
        elf::R_RISCV_GOT32_PCREL => row_of!(GotEntry, Place, four_bytes(WORD, Field::signed(4))),
        elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT => row_of!(Call, Place, call(WORD)),
        elf::R_RISCV_JAL => row_of!(Call, Place, JUMP),
        elf::R_RISCV_BRANCH => row_of!(Call, Place, BRANCH),
        elf::R_RISCV_RVC_JUMP => row_of!(Call, Place, SHORT_JUMP),
        elf::R_RISCV_RVC_BRANCH => row_of!(Call, Place, SHORT_BRANCH),
        elf::R_RISCV_HI20 => row_of!(Address, Zero, high20(WORD)),
        elf::R_RISCV_LO12_I => row_of!(Address, Zero, LOW12),
        elf::R_RISCV_LO12_S => row_of!(Address, Zero, STORE_LOW12),
        elf::R_RISCV_GPREL_I => row_of!(Address, GlobalPointer, LOW12.within_signed(12)),
        elf::R_RISCV_GPREL_S => row_of!(Address, GlobalPointer, STORE_LOW12.within_signed(12)),
        elf::R_RISCV_PCREL_HI20 => row_of!(Address, Place, high20(WORD)),
        elf::R_RISCV_GOT_HI20 => row_of!(GotEntry, Place, high20(WORD)),
        elf::R_RISCV_PCREL_LO12_I | elf::R_RISCV_TLSDESC_LOAD_LO12 | elf::R_RISCV_TLSDESC_ADD_LO12 => {
            row_of!(Paired, Label, LOW12)
        }
        elf::R_RISCV_PCREL_LO12_S => row_of!(Paired, Label, STORE_LOW12),
        elf::R_RISCV_TLSDESC_CALL => row_of!(Paired, Label, Field::NONE),
        elf::R_RISCV_TLSDESC_HI20 => row_of!(Tls(Descriptor), Place, high20(WORD)),
        elf::R_RISCV_TLS_GD_HI20 => row_of!(Tls(GeneralDynamic), Place, high20(WORD)),
        elf::R_RISCV_TLS_GOT_HI20 => row_of!(Tls(InitialExec), Place, high20(WORD)),
        elf::R_RISCV_TPREL_HI20 => row_of!(Tls(LocalExec), Zero, high20(WORD)),
        elf::R_RISCV_TPREL_ADD => row_of!(Tls(LocalExec), Zero, Field::NONE),
        elf::R_RISCV_TPREL_LO12_I => row_of!(Tls(LocalExec), Zero, LOW12),
        elf::R_RISCV_TPREL_LO12_S => row_of!(Tls(LocalExec), Zero, STORE_LOW12),
        elf::R_RISCV_TLS_DTPREL32 => row_of!(Dtpoff, Zero, Field::either(4)),
        elf::R_RISCV_TLS_DTPREL64 => row_of!(Dtpoff, Zero, Field::BITS64),
        elf::R_RISCV_SET6 => row_of!(Term, Zero, term(6, Set)),
        elf::R_RISCV_SET8 => row_of!(Term, Zero, term(8, Set)),
        elf::R_RISCV_SET16 => row_of!(Term, Zero, term(16, Set)),
        elf::R_RISCV_SET32 => row_of!(Term, Zero, term(32, Set)),
        elf::R_RISCV_SET_ULEB128 => row_of!(Term, Zero, leb_term(Set)),
        elf::R_RISCV_ADD8 => row_of!(Term, Zero, term(8, Add)),
        elf::R_RISCV_ADD16 => row_of!(Term, Zero, term(16, Add)),
        elf::R_RISCV_ADD32 => row_of!(Term, Zero, term(32, Add)),
        elf::R_RISCV_ADD64 => row_of!(Term, Zero, term(64, Add)),
        elf::R_RISCV_SUB6 => row_of!(Term, Zero, term(6, Subtract)),
        elf::R_RISCV_SUB8 => row_of!(Term, Zero, term(8, Subtract)),
        elf::R_RISCV_SUB16 => row_of!(Term, Zero, term(16, Subtract)),
        elf::R_RISCV_SUB32 => row_of!(Term, Zero, term(32, Subtract)),
        elf::R_RISCV_SUB64 => row_of!(Term, Zero, term(64, Subtract)),
        elf::R_RISCV_SUB_ULEB128 => row_of!(Term, Zero, leb_term(Subtract)),
        _ => return None,
    })
}

/// For TLSDESC, the `auipc` and `addi` become the pair that gives the TPOFF, and the load and call become nops. For an
/// undefined weak symbol, `auipc` becomes `lui`, since address 0 may be out of PC-relative reach.
fn relax<const WORD: u8>(kind: RelocationType, addend: i64, code: Around<'_>, goal: Goal) -> Option<Relaxed> {
    let old = code.word(0)?;
    let (new, kind) = match (kind, goal) {
        (elf::R_RISCV_PCREL_HI20, Goal::Absent) => (as_lui(old)?, elf::R_RISCV_HI20),
        (elf::R_RISCV_PCREL_LO12_I, Goal::Absent) => (old, elf::R_RISCV_LO12_I),
        (elf::R_RISCV_PCREL_LO12_S, Goal::Absent) => (old, elf::R_RISCV_LO12_S),
        (elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT, Goal::Absent) => (as_lui(old)?, elf::R_RISCV_NONE),
        (elf::R_RISCV_TLSDESC_HI20, Goal::Tls(LocalExec)) => (as_lui(old)?, elf::R_RISCV_TPREL_HI20),
        (elf::R_RISCV_TLSDESC_HI20, Goal::Tls(_)) => (old, elf::R_RISCV_TLS_GOT_HI20),
        (elf::R_RISCV_TLSDESC_ADD_LO12, Goal::Tls(LocalExec)) => (old, elf::R_RISCV_TPREL_LO12_I),
        (elf::R_RISCV_TLSDESC_ADD_LO12, Goal::Tls(_)) => (as_load(old, WORD), elf::R_RISCV_PCREL_LO12_I),
        (elf::R_RISCV_TLSDESC_LOAD_LO12 | elf::R_RISCV_TLSDESC_CALL, Goal::Tls(_)) => (NOP, elf::R_RISCV_NONE),
        _ => return None,
    };
    Some(Relaxed { rewrite: Rewrite::words(&[new]), row: row::<WORD>(kind)?, addend })
}
