//! A table between neutral relocation kinds and one format's types, which is read in both directions.

use crate::model::field::Around;
use crate::model::object::instruction::{Pattern, aarch64, instruction};
use crate::model::object::reloc::Reloc;
use crate::model::target::Arch;

/// A kind, the instructions for which the row holds, and the native type. In either direction the first row that fits
/// is taken, so the commonest come first.
pub type Row<T> = (Reloc, Pattern, T);

/// The type for a kind. `code` starts at the relocation's offset.
#[inline]
pub fn to_native<T: Copy>(rows: &[Row<T>], kind: Reloc, code: &[u8]) -> Option<T> {
    let found = instruction(code);
    rows.iter().find(|(own, pattern, _)| *own == kind && pattern.matches(found)).map(|row| row.2)
}

/// The kinds that a type may stand for, best first. `code` is `None` outside a section of code.
pub fn to_neutral<T: PartialEq>(
    rows: &[Row<T>],
    arch: Arch,
    native: T,
    code: Option<Around<'_>>,
) -> impl Iterator<Item = Reloc> {
    let fits = move |kind: Reloc, pattern: Pattern| {
        code.is_some_and(|code| pattern.matches(instruction(code.after)) && kind.check_instruction(arch, code).is_ok())
    };
    let rows = rows.iter().filter(move |row| row.2 == native && (row.0.is_data() || fits(row.0, row.1)));
    rows.map(|row| row.0)
}

/// Zeroes the bits that the link fills in, in the AArch64 instruction that starts `code`. Some linkers only set bits.
pub fn clear_field(code: &mut [u8]) {
    let mask = aarch64::field_mask(instruction(code));
    code.iter_mut().zip(mask.to_le_bytes()).for_each(|(byte, mask)| *byte &= !mask);
}
