//! The AArch64 psABI.

use object::elf::{self, DynamicTag, RelocationType};

use super::row_of;
use crate::lowering::arch::PltCode;
use crate::lowering::arch::aarch64::{NOP, THUNKS, plt_code};
use crate::lowering::elf::machine::Operand::{Address, Call, Dtpoff, GotEntry, Tls};
use crate::lowering::elf::machine::{Base, DynamicTypes, Goal, GotAddend, Machine, Relaxed, Row};
use crate::model::field::aarch64::{
    ADR, ADRP, BRANCH14, BRANCH19, BRANCH26, HIGH12, LOW12, SCALED15, keeping_move, scaled_low12, signed_move,
    unsigned_move,
};
use crate::model::field::{Around, Field, Rewrite};
use crate::model::target::Arch;
use crate::tls::block::Variant;
use crate::tls::policy::Model::{self, Descriptor, GeneralDynamic, InitialExec, LocalDynamic, LocalExec};
use crate::tls::relax::aarch64::{self as sequences, Step};

pub static MACHINE: Machine = Machine {
    arch: Arch::Aarch64,
    number: elf::EM_AARCH64,
    word: 8,
    max_page_size: 64 << 10,
    common_page_size: 4096,
    image_base: 0x40_0000,
    trap: 0,
    nop: &NOP.to_le_bytes(),
    large: elf::SectionFlags(0),
    reach: 4 << 30,
    wider_models: "-mcmodel=large or -fPIC",
    tls: Variant::I { reserved: 16 },
    dtpoff_bias: 0,
    features: elf::GNU_PROPERTY_AARCH64_FEATURE_1_AND,
    known_features: !0,
    plt,
    variant_calls: Some(elf::DT_AARCH64_VARIANT_PCS),
    counts_from_got_plt: false,
    got_addend: GotAddend::InEntry,
    row,
    name: |kind| elf::NAMES_R_AARCH64.name(kind),
    unsupported,
    relax,
    thunks: Some(&THUNKS),
    shrinks_code: false,
    dynamic: DynamicTypes {
        relative: elf::R_AARCH64_RELATIVE,
        address: elf::R_AARCH64_ABS64,
        glob_dat: elf::R_AARCH64_GLOB_DAT,
        jump_slot: elf::R_AARCH64_JUMP_SLOT,
        copy: elf::R_AARCH64_COPY,
        irelative: elf::R_AARCH64_IRELATIVE,
        dtpmod: elf::R_AARCH64_TLS_DTPMOD,
        dtpoff: elf::R_AARCH64_TLS_DTPREL,
        tpoff: elf::R_AARCH64_TLS_TPREL,
        tlsdesc: elf::R_AARCH64_TLSDESC,
    },
};

fn plt(is_guarded: bool, is_signed: bool) -> (&'static PltCode, &'static [DynamicTag]) {
    match (is_guarded, is_signed) {
        (false, false) => (&const { plt_code::<false, false>() }, &[]),
        (true, false) => (&const { plt_code::<true, false>() }, &[elf::DT_AARCH64_BTI_PLT]),
        (false, true) => (&const { plt_code::<false, true>() }, &[elf::DT_AARCH64_PAC_PLT]),
        (true, true) => (&const { plt_code::<true, true>() }, &[elf::DT_AARCH64_BTI_PLT, elf::DT_AARCH64_PAC_PLT]),
    }
}

/// A low-12 field that checks for overflow, since no other instruction holds the higher bits.
const fn all_in_low12(scale: usize) -> Field {
    scaled_low12(scale).within_unsigned(12)
}

fn row(kind: RelocationType) -> Option<&'static Row> {
    Some(match kind {
        elf::R_AARCH64_NONE | RelocationType(256) => &Row::NOTHING,
        elf::R_AARCH64_ABS64 => row_of!(Address, Zero, Field::BITS64),
        elf::R_AARCH64_ABS32 => row_of!(Address, Zero, Field::either(4)),
        elf::R_AARCH64_ABS16 => row_of!(Address, Zero, Field::either(2)),
        elf::R_AARCH64_PREL64 => row_of!(Address, Place, Field::BITS64),
        elf::R_AARCH64_PREL32 => row_of!(Address, Place, Field::either(4)),
        elf::R_AARCH64_PREL16 => row_of!(Address, Place, Field::either(2)),
        elf::R_AARCH64_PLT32 => row_of!(Call, Place, Field::signed(4)),
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 => row_of!(Call, Place, BRANCH26),
        elf::R_AARCH64_CONDBR19 => row_of!(Call, Place, BRANCH19),
        elf::R_AARCH64_TSTBR14 => row_of!(Call, Place, BRANCH14),
        elf::R_AARCH64_LD_PREL_LO19 => row_of!(Address, Place, BRANCH19),
        elf::R_AARCH64_ADR_PREL_LO21 => row_of!(Address, Place, ADR),
        elf::R_AARCH64_ADR_PREL_PG_HI21 => row_of!(Address, Page, ADRP),
        elf::R_AARCH64_ADR_PREL_PG_HI21_NC => row_of!(Address, Page, ADRP.within_signed(64)),
        elf::R_AARCH64_ADD_ABS_LO12_NC | elf::R_AARCH64_LDST8_ABS_LO12_NC => row_of!(Address, OwnPage, LOW12),
        elf::R_AARCH64_LDST16_ABS_LO12_NC => row_of!(Address, OwnPage, scaled_low12(1)),
        elf::R_AARCH64_LDST32_ABS_LO12_NC => row_of!(Address, OwnPage, scaled_low12(2)),
        elf::R_AARCH64_LDST64_ABS_LO12_NC => row_of!(Address, OwnPage, scaled_low12(3)),
        elf::R_AARCH64_LDST128_ABS_LO12_NC => row_of!(Address, OwnPage, scaled_low12(4)),
        elf::R_AARCH64_MOVW_UABS_G0 => row_of!(Address, Zero, unsigned_move(0)),
        elf::R_AARCH64_MOVW_UABS_G1 => row_of!(Address, Zero, unsigned_move(1)),
        elf::R_AARCH64_MOVW_UABS_G2 => row_of!(Address, Zero, unsigned_move(2)),
        elf::R_AARCH64_MOVW_UABS_G3 => row_of!(Address, Zero, unsigned_move(3)),
        elf::R_AARCH64_MOVW_UABS_G0_NC => row_of!(Address, Zero, keeping_move(0)),
        elf::R_AARCH64_MOVW_UABS_G1_NC => row_of!(Address, Zero, keeping_move(1)),
        elf::R_AARCH64_MOVW_UABS_G2_NC => row_of!(Address, Zero, keeping_move(2)),
        elf::R_AARCH64_MOVW_SABS_G0 => row_of!(Address, Zero, signed_move(0)),
        elf::R_AARCH64_MOVW_SABS_G1 => row_of!(Address, Zero, signed_move(1)),
        elf::R_AARCH64_MOVW_SABS_G2 => row_of!(Address, Zero, signed_move(2)),
        elf::R_AARCH64_MOVW_PREL_G0 => row_of!(Address, Place, signed_move(0)),
        elf::R_AARCH64_MOVW_PREL_G1 => row_of!(Address, Place, signed_move(1)),
        elf::R_AARCH64_MOVW_PREL_G2 => row_of!(Address, Place, signed_move(2)),
        elf::R_AARCH64_MOVW_PREL_G3 => row_of!(Address, Place, signed_move(3)),
        elf::R_AARCH64_MOVW_PREL_G0_NC => row_of!(Address, Place, keeping_move(0)),
        elf::R_AARCH64_MOVW_PREL_G1_NC => row_of!(Address, Place, keeping_move(1)),
        elf::R_AARCH64_MOVW_PREL_G2_NC => row_of!(Address, Place, keeping_move(2)),
        elf::R_AARCH64_GOTREL64 => row_of!(Address, Got, Field::BITS64),
        elf::R_AARCH64_GOTREL32 => row_of!(Address, Got, Field::signed(4)),
        elf::R_AARCH64_ADR_GOT_PAGE => row_of!(GotEntry, Page, ADRP),
        elf::R_AARCH64_LD64_GOT_LO12_NC => row_of!(GotEntry, OwnPage, scaled_low12(3)),
        elf::R_AARCH64_GOT_LD_PREL19 => row_of!(GotEntry, Place, BRANCH19),
        elf::R_AARCH64_GOTPCREL32 => row_of!(GotEntry, Place, Field::signed(4)),
        elf::R_AARCH64_LD64_GOTOFF_LO15 => row_of!(GotEntry, Got, SCALED15),
        elf::R_AARCH64_LD64_GOTPAGE_LO15 => row_of!(GotEntry, GotPage, SCALED15),
        elf::R_AARCH64_MOVW_GOTOFF_G0 => row_of!(GotEntry, Got, signed_move(0)),
        elf::R_AARCH64_MOVW_GOTOFF_G1 => row_of!(GotEntry, Got, signed_move(1)),
        elf::R_AARCH64_MOVW_GOTOFF_G2 => row_of!(GotEntry, Got, signed_move(2)),
        elf::R_AARCH64_MOVW_GOTOFF_G3 => row_of!(GotEntry, Got, signed_move(3)),
        elf::R_AARCH64_MOVW_GOTOFF_G0_NC => row_of!(GotEntry, Got, keeping_move(0)),
        elf::R_AARCH64_MOVW_GOTOFF_G1_NC => row_of!(GotEntry, Got, keeping_move(1)),
        elf::R_AARCH64_MOVW_GOTOFF_G2_NC => row_of!(GotEntry, Got, keeping_move(2)),
        _ => return thread_local_row(kind),
    })
}

fn thread_local_row(kind: RelocationType) -> Option<&'static Row> {
    Some(match kind {
        elf::R_AARCH64_TLSGD_ADR_PREL21 => row_of!(Tls(GeneralDynamic), Place, ADR),
        elf::R_AARCH64_TLSGD_ADR_PAGE21 => row_of!(Tls(GeneralDynamic), Page, ADRP),
        elf::R_AARCH64_TLSGD_ADD_LO12_NC => row_of!(Tls(GeneralDynamic), OwnPage, LOW12),
        elf::R_AARCH64_TLSGD_MOVW_G1 => row_of!(Tls(GeneralDynamic), Got, signed_move(1)),
        elf::R_AARCH64_TLSGD_MOVW_G0_NC => row_of!(Tls(GeneralDynamic), Got, keeping_move(0)),
        elf::R_AARCH64_TLSLD_ADR_PREL21 => row_of!(Tls(LocalDynamic), Place, ADR),
        elf::R_AARCH64_TLSLD_ADR_PAGE21 => row_of!(Tls(LocalDynamic), Page, ADRP),
        elf::R_AARCH64_TLSLD_ADD_LO12_NC => row_of!(Tls(LocalDynamic), OwnPage, LOW12),
        elf::R_AARCH64_TLSLD_MOVW_G1 => row_of!(Tls(LocalDynamic), Got, signed_move(1)),
        elf::R_AARCH64_TLSLD_MOVW_G0_NC => row_of!(Tls(LocalDynamic), Got, keeping_move(0)),
        elf::R_AARCH64_TLSLD_LD_PREL19 => row_of!(Tls(LocalDynamic), Place, BRANCH19),
        elf::R_AARCH64_TLS_DTPREL => row_of!(Dtpoff, Zero, Field::BITS64),
        elf::R_AARCH64_TLSLD_MOVW_DTPREL_G2 => row_of!(Dtpoff, Zero, signed_move(2)),
        elf::R_AARCH64_TLSLD_MOVW_DTPREL_G1 => row_of!(Dtpoff, Zero, signed_move(1)),
        elf::R_AARCH64_TLSLD_MOVW_DTPREL_G0 => row_of!(Dtpoff, Zero, signed_move(0)),
        elf::R_AARCH64_TLSLD_MOVW_DTPREL_G1_NC => row_of!(Dtpoff, Zero, keeping_move(1)),
        elf::R_AARCH64_TLSLD_MOVW_DTPREL_G0_NC => row_of!(Dtpoff, Zero, keeping_move(0)),
        elf::R_AARCH64_TLSLD_ADD_DTPREL_HI12 => row_of!(Dtpoff, Zero, HIGH12),
        elf::R_AARCH64_TLSLD_ADD_DTPREL_LO12 => row_of!(Dtpoff, Zero, all_in_low12(0)),
        elf::R_AARCH64_TLSLD_LDST8_DTPREL_LO12 => row_of!(Dtpoff, Zero, all_in_low12(0)),
        elf::R_AARCH64_TLSLD_LDST16_DTPREL_LO12 => row_of!(Dtpoff, Zero, all_in_low12(1)),
        elf::R_AARCH64_TLSLD_LDST32_DTPREL_LO12 => row_of!(Dtpoff, Zero, all_in_low12(2)),
        elf::R_AARCH64_TLSLD_LDST64_DTPREL_LO12 => row_of!(Dtpoff, Zero, all_in_low12(3)),
        elf::R_AARCH64_TLSLD_LDST128_DTPREL_LO12 => row_of!(Dtpoff, Zero, all_in_low12(4)),
        elf::R_AARCH64_TLSLD_ADD_DTPREL_LO12_NC => row_of!(Dtpoff, Zero, LOW12),
        elf::R_AARCH64_TLSLD_LDST8_DTPREL_LO12_NC => row_of!(Dtpoff, Zero, LOW12),
        elf::R_AARCH64_TLSLD_LDST16_DTPREL_LO12_NC => row_of!(Dtpoff, Zero, scaled_low12(1)),
        elf::R_AARCH64_TLSLD_LDST32_DTPREL_LO12_NC => row_of!(Dtpoff, Zero, scaled_low12(2)),
        elf::R_AARCH64_TLSLD_LDST64_DTPREL_LO12_NC => row_of!(Dtpoff, Zero, scaled_low12(3)),
        elf::R_AARCH64_TLSLD_LDST128_DTPREL_LO12_NC => row_of!(Dtpoff, Zero, scaled_low12(4)),
        elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21 => row_of!(Tls(InitialExec), Page, ADRP),
        elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC => row_of!(Tls(InitialExec), OwnPage, scaled_low12(3)),
        elf::R_AARCH64_TLSIE_LD_GOTTPREL_PREL19 => row_of!(Tls(InitialExec), Place, BRANCH19),
        elf::R_AARCH64_TLSIE_MOVW_GOTTPREL_G1 => row_of!(Tls(InitialExec), Got, signed_move(1)),
        elf::R_AARCH64_TLSIE_MOVW_GOTTPREL_G0_NC => row_of!(Tls(InitialExec), Got, keeping_move(0)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G2 => row_of!(Tls(LocalExec), Zero, signed_move(2)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G1 => row_of!(Tls(LocalExec), Zero, signed_move(1)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G0 => row_of!(Tls(LocalExec), Zero, signed_move(0)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G1_NC => row_of!(Tls(LocalExec), Zero, keeping_move(1)),
        elf::R_AARCH64_TLSLE_MOVW_TPREL_G0_NC => row_of!(Tls(LocalExec), Zero, keeping_move(0)),
        elf::R_AARCH64_TLSLE_ADD_TPREL_HI12 => row_of!(Tls(LocalExec), Zero, HIGH12),
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12 => row_of!(Tls(LocalExec), Zero, all_in_low12(0)),
        elf::R_AARCH64_TLSLE_LDST8_TPREL_LO12 => row_of!(Tls(LocalExec), Zero, all_in_low12(0)),
        elf::R_AARCH64_TLSLE_LDST16_TPREL_LO12 => row_of!(Tls(LocalExec), Zero, all_in_low12(1)),
        elf::R_AARCH64_TLSLE_LDST32_TPREL_LO12 => row_of!(Tls(LocalExec), Zero, all_in_low12(2)),
        elf::R_AARCH64_TLSLE_LDST64_TPREL_LO12 => row_of!(Tls(LocalExec), Zero, all_in_low12(3)),
        elf::R_AARCH64_TLSLE_LDST128_TPREL_LO12 => row_of!(Tls(LocalExec), Zero, all_in_low12(4)),
        elf::R_AARCH64_TLSLE_ADD_TPREL_LO12_NC => row_of!(Tls(LocalExec), Zero, LOW12),
        elf::R_AARCH64_TLSLE_LDST8_TPREL_LO12_NC => row_of!(Tls(LocalExec), Zero, LOW12),
        elf::R_AARCH64_TLSLE_LDST16_TPREL_LO12_NC => row_of!(Tls(LocalExec), Zero, scaled_low12(1)),
        elf::R_AARCH64_TLSLE_LDST32_TPREL_LO12_NC => row_of!(Tls(LocalExec), Zero, scaled_low12(2)),
        elf::R_AARCH64_TLSLE_LDST64_TPREL_LO12_NC => row_of!(Tls(LocalExec), Zero, scaled_low12(3)),
        elf::R_AARCH64_TLSLE_LDST128_TPREL_LO12_NC => row_of!(Tls(LocalExec), Zero, scaled_low12(4)),
        elf::R_AARCH64_TLSDESC_ADR_PAGE21 => row_of!(Tls(Descriptor), Page, ADRP),
        elf::R_AARCH64_TLSDESC_LD64_LO12 => row_of!(Tls(Descriptor), OwnPage, scaled_low12(3)),
        elf::R_AARCH64_TLSDESC_ADD_LO12 => row_of!(Tls(Descriptor), OwnPage, LOW12),
        elf::R_AARCH64_TLSDESC_LD_PREL19 => row_of!(Tls(Descriptor), Place, BRANCH19),
        elf::R_AARCH64_TLSDESC_ADR_PREL21 => row_of!(Tls(Descriptor), Place, ADR),
        elf::R_AARCH64_TLSDESC_OFF_G1 => row_of!(Tls(Descriptor), Got, signed_move(1)),
        elf::R_AARCH64_TLSDESC_OFF_G0_NC => row_of!(Tls(Descriptor), Got, keeping_move(0)),
        elf::R_AARCH64_TLSDESC_LDR | elf::R_AARCH64_TLSDESC_ADD | elf::R_AARCH64_TLSDESC_CALL => {
            row_of!(Tls(Descriptor), Zero, Field::NONE)
        }
        _ => return None,
    })
}

fn unsupported(kind: RelocationType) -> Option<&'static str> {
    match kind.0 {
        316 | 317 => Some("pointer field protection"),
        580..=597 => Some("the PAuth ABI"),
        _ => None,
    }
}

fn relax(kind: RelocationType, addend: i64, code: Around<'_>, goal: Goal) -> Option<Relaxed> {
    let (rewrite, kind) = match goal {
        Goal::Direct => direct(kind, code)?,
        Goal::Absent => return absent(kind, addend, code),
        Goal::Tls(to) => thread_local(kind, code, to)?,
    };
    Some(Relaxed { rewrite, row: row(kind)?, addend })
}

/// Has each half of a GOT load compute its half of the address. `read/got_loads.rs` has checked the instructions.
fn direct(kind: RelocationType, code: Around<'_>) -> Option<(Rewrite, RelocationType)> {
    const ADD: u32 = 0x9100_0000;
    const REGISTERS: u32 = 0x3ff;
    let (new, kind) = match kind {
        elf::R_AARCH64_ADR_GOT_PAGE => (code.word(0)?, elf::R_AARCH64_ADR_PREL_PG_HI21),
        elf::R_AARCH64_LD64_GOT_LO12_NC => (ADD | code.word(0)? & REGISTERS, elf::R_AARCH64_ADD_ABS_LO12_NC),
        _ => return None,
    };
    Some((Rewrite::words(&[new]), kind))
}

/// For an undefined weak symbol: a branch becomes a `nop`. `adr` and `adrp` may not reach address 0, so they become a
/// move of the addend.
fn absent(kind: RelocationType, addend: i64, code: Around<'_>) -> Option<Relaxed> {
    const MOVZ: u32 = 0xd280_0000;
    let addend = match kind {
        elf::R_AARCH64_CALL26 | elf::R_AARCH64_JUMP26 | elf::R_AARCH64_CONDBR19 | elf::R_AARCH64_TSTBR14 => {
            return Some(Relaxed { rewrite: Rewrite::words(&[NOP]), row: &Row::NOTHING, addend });
        }
        elf::R_AARCH64_ADR_PREL_PG_HI21 => addend & !0xfff,
        elf::R_AARCH64_ADR_PREL_LO21 => addend,
        _ => return None,
    };
    let row = row(elf::R_AARCH64_MOVW_SABS_G0).filter(|row| row.field.reaches(addend as u64))?;
    Some(Relaxed { rewrite: Rewrite::words(&[MOVZ | code.word(0)? & 31]), row, addend })
}

fn thread_local(kind: RelocationType, code: Around<'_>, to: Model) -> Option<(Rewrite, RelocationType)> {
    let (from, step) = match kind {
        elf::R_AARCH64_TLSGD_ADR_PAGE21 => (GeneralDynamic, Step::First),
        elf::R_AARCH64_TLSGD_ADD_LO12_NC => (GeneralDynamic, Step::Second),
        elf::R_AARCH64_TLSLD_ADR_PAGE21 => (LocalDynamic, Step::First),
        elf::R_AARCH64_TLSLD_ADD_LO12_NC => (LocalDynamic, Step::Second),
        elf::R_AARCH64_TLSDESC_ADR_PAGE21 | elf::R_AARCH64_TLSDESC_OFF_G1 => (Descriptor, Step::First),
        elf::R_AARCH64_TLSDESC_LD64_LO12 | elf::R_AARCH64_TLSDESC_OFF_G0_NC => (Descriptor, Step::Second),
        elf::R_AARCH64_TLSDESC_LD_PREL19 => (Descriptor, Step::NearFirst),
        elf::R_AARCH64_TLSDESC_ADR_PREL21 => (Descriptor, Step::NearSecond),
        elf::R_AARCH64_TLSDESC_ADD_LO12
        | elf::R_AARCH64_TLSDESC_LDR
        | elf::R_AARCH64_TLSDESC_ADD
        | elf::R_AARCH64_TLSDESC_CALL => (Descriptor, Step::Spare),
        _ => return None,
    };
    let kind = match (step, to) {
        _ if from == LocalDynamic => elf::R_AARCH64_NONE,
        (Step::First | Step::NearFirst, LocalExec) => elf::R_AARCH64_TLSLE_MOVW_TPREL_G1,
        (Step::Second | Step::NearSecond, LocalExec) => elf::R_AARCH64_TLSLE_MOVW_TPREL_G0_NC,
        (Step::First, _) => elf::R_AARCH64_TLSIE_ADR_GOTTPREL_PAGE21,
        (Step::Second, _) => elf::R_AARCH64_TLSIE_LD64_GOTTPREL_LO12_NC,
        (Step::NearFirst, _) => elf::R_AARCH64_TLSIE_LD_GOTTPREL_PREL19,
        (Step::NearSecond | Step::Spare, _) => elf::R_AARCH64_NONE,
    };
    let rewrite =
        if from == Descriptor { sequences::descriptor(step, to) } else { sequences::call(code, step, from, to)? };
    Some((rewrite, kind))
}
