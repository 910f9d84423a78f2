//! Fills in a relocation's field, once the addresses are known.

use crate::lowering::macho::read::relocations::{Kind, Relocation};
use crate::model::error::{Problem, problem};
use crate::model::field::aarch64::{ADRP, BRANCH26, low12_of, page};
use crate::model::field::{Field, Misfit};

const LEA: u8 = 0x8d;
const ADD: u32 = 0x9100_0000;
/// The two registers of an `ldr`, which lie where those of an `add` do.
const REGISTERS: u32 = 0x3ff;

/// `bytes` are the atom's, `place` is the field's address, and `target` includes the addend. `minus` passes the base of
/// a difference from its first relocation to its second.
#[inline(always)]
pub fn apply(
    &Relocation { kind, offset, .. }: &Relocation,
    bytes: &mut [u8],
    place: u64,
    target: u64,
    minus: &mut u64,
    find_thunk: impl FnOnce() -> Option<u64>,
) -> Result<(), Misfit> {
    let (distance, at) = (target.wrapping_sub(place), u64::from(offset));
    match kind {
        Kind::Minus => {
            *minus = target;
            Ok(())
        }
        Kind::Pointer => Field::BITS64.write(bytes, at, target),
        Kind::Absolute32 => const { Field::either(4) }.write(bytes, at, target),
        Kind::Difference32 => const { Field::either(4) }.write(bytes, at, target.wrapping_sub(*minus)),
        Kind::Difference64 => Field::BITS64.write(bytes, at, target.wrapping_sub(*minus)),
        Kind::Relative64 => Field::BITS64.write(bytes, at, distance),
        Kind::Backward32 => const { Field::unsigned(4) }.write(bytes, at, distance.wrapping_neg()),
        Kind::Relative32 | Kind::Got32 | Kind::Call | Kind::GotLoad | Kind::TlvLoad => {
            const { Field::signed(4) }.write(bytes, at, distance)
        }
        Kind::Branch if BRANCH26.reaches(distance) => BRANCH26.write(bytes, at, distance),
        Kind::Branch => BRANCH26.write(bytes, at, find_thunk().unwrap_or(target).wrapping_sub(place)),
        Kind::Page | Kind::GotPage | Kind::TlvPage => ADRP.write(bytes, at, target.wrapping_sub(page(place))),
        Kind::PageOffset | Kind::GotPageOffset | Kind::TlvPageOffset => {
            low12_of(bytes, at).and_then(|field| field.write(bytes, at, target))
        }
    }
}

/// Relaxes a load from the GOT to a `lea` or an `add`. The reader has checked that the instruction is such a load.
#[inline]
pub fn relax(kind: Kind, bytes: &mut [u8], at: usize) {
    match kind {
        Kind::GotLoad | Kind::TlvLoad => bytes.get_mut(at.wrapping_sub(2)).into_iter().for_each(|opcode| *opcode = LEA),
        Kind::GotPageOffset | Kind::TlvPageOffset => {
            if let Some(word) = bytes[at..].first_chunk_mut() {
                *word = (ADD | u32::from_le_bytes(*word) & REGISTERS).to_le_bytes();
            }
        }
        _ => {}
    }
}

pub fn explain(misfit: Misfit) -> Problem {
    match misfit {
        Misfit::Outside => problem!("is referred to from outside the section", "rebuild the object"),
        Misfit::Range { value, min, max } => {
            problem!("is out of reach: {value} is not from {min} to {max}", "split the image")
        }
        Misfit::Unaligned { multiple, .. } => {
            problem!("is not aligned to the {multiple} bytes that this instruction needs", "align it")
        }
    }
}
