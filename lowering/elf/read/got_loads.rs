//! Finds the AArch64 GOT loads that cannot be relaxed.
//!
//! A load has two halves, `adrp x0, :got:s` and `ldr x0, [x0, :got_lo12:s]`. If the address of `s` is known, they may
//! become `adrp x0, s` and `add x0, x0, :lo12:s`, but only both at once. The psABI ("Relocation optimization") allows
//! that for neighbours with one register. A stray `adrp` may still branch to the `ldr` of such a pair, even from
//! another section, so one stray half rules out all the object's loads of that symbol.

use object::elf;

use super::sections::InputSection;
use super::{LE, Rela};
use crate::model::field::Around;

/// The indexes of the symbols that have a stray half, sorted.
pub fn split_symbols(atoms: &[InputSection<'_>]) -> Vec<u32> {
    let mut split = Vec::new();
    for atom in atoms.iter().filter(|atom| atom.is(elf::SHF_ALLOC)) {
        let mut rest = atom.relocations;
        while let Some(half) = rest.split_off_first() {
            if !matches!(half.r_type(LE, false), elf::R_AARCH64_ADR_GOT_PAGE | elf::R_AARCH64_LD64_GOT_LO12_NC) {
                continue;
            }
            match rest.split_first() {
                Some((next, after)) if is_pair(atom.bytes, half, next) => rest = after,
                _ => split.push(half.r_sym(LE, false)),
            }
        }
    }
    split.sort_unstable();
    split.dedup();
    split
}

fn is_pair(bytes: &[u8], first: &Rela, second: &Rela) -> bool {
    let at = first.r_offset.get(LE);
    let Some((adrp, ldr)) = Around::new(bytes, at).and_then(|code| code.word(0).zip(code.word(1))) else {
        return false;
    };
    let register = adrp & 31;
    (first.r_type(LE, false), second.r_type(LE, false))
        == (elf::R_AARCH64_ADR_GOT_PAGE, elf::R_AARCH64_LD64_GOT_LO12_NC)
        && second.r_offset.get(LE) == at + 4
        && first.r_sym(LE, false) == second.r_sym(LE, false)
        && (first.r_addend.get(LE), second.r_addend.get(LE)) == (0, 0)
        && adrp & 0x9f00_0000 == 0x9000_0000
        && ldr & 0xffc0_03ff == 0xf940_0000 | register << 5 | register
        && register != 31
}
