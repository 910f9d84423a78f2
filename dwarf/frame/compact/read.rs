//! Reads `__unwind_info` and its words back. A word has no code offsets, so every decoded step has an `end` of 0.

use std::ops::Range;

use super::*;
use crate::dwarf::frame::decoded::{Decoded, Stop, foreign};

const REGULAR_PAGE: u32 = 2;

/// Each run of code that has one word, as offsets from the image's header.
pub fn runs(table: &[u8]) -> Option<Vec<(Range<u32>, u32)>> {
    let word = |start: u32, index: u32| {
        let at = usize::try_from(u64::from(start) + 4 * u64::from(index)).ok()?;
        table.get(at..)?.first_chunk().copied().map(u32::from_le_bytes)
    };
    let (common, common_count, index, page_count) = (word(0, 1)?, word(0, 2)?, word(0, 5)?, word(0, 6)?);
    let mut rows = Vec::new();
    for number in 0..page_count {
        let (first, page) = (word(index, number.checked_mul(3)?)?, word(index, number * 3 + 1)?);
        if page == 0 {
            rows.push((first, 0));
            break;
        }
        let (kind, entries) = (word(page, 0)?, page.checked_add(word(page, 1)? & 0xffff)?);
        for entry in 0..word(page, 1)? >> 16 {
            rows.push(match (kind, word(entries, entry)?) {
                (REGULAR_PAGE, _) => (word(entries, 2 * entry)?, word(entries, 2 * entry + 1)?),
                (COMPRESSED_PAGE, entry) => {
                    let own = |number| word(page.checked_add(word(page, 2)? & 0xffff)?, number);
                    let found =
                        (entry >> 24).checked_sub(common_count).map_or_else(|| word(common, entry >> 24), own)?;
                    (first.checked_add(entry & 0xff_ffff)?, found)
                }
                _ => return None,
            });
        }
        // A row takes at least four bytes, so more rows than this would mean that pages overlap.
        (rows.len() <= table.len() / 4).then_some(())?;
    }
    rows.is_sorted_by_key(|row| row.0)
        .then(|| rows.array_windows().map(|&[(start, word), (end, _)]| (start..end, word)).collect())
}

/// The frame of the function that has this code, unless the word leaves it to DWARF or states none.
pub fn frame(arch: Arch, word: u32, code: &[u8]) -> Option<Decoded> {
    let read = |frame: &mut Frame| {
        *frame = match arch {
            Arch::X86_64 => x86_64(word, code)?,
            Arch::Aarch64 | Arch::Arm64ec => arm64(word)?,
            Arch::Riscv64 | Arch::Riscv32 | Arch::Wasm32 | Arch::Spirv => unknown(word)?,
        };
        Ok(())
    };
    (word & MODE != 0 && !needs_dwarf(arch, word)).then(|| Decoded::by(read))
}

fn x86_64(word: u32, code: &[u8]) -> Result<Frame, Stop> {
    let register = |number: u8| Register::from_dwarf(Arch::X86_64, number.into()).ok_or(Stop::Damaged);
    let field = word >> 16 & 0xff;
    let size = match word & MODE {
        X86_64_RBP => {
            let (mut frame, mut depth) = (Frame::new().push(0, Register::RBP).set_frame(0, Register::RBP, 0), 16);
            for slot in (0..5).rev() {
                let Some(number) = (word >> (3 * slot) & 7).checked_sub(1) else { continue };
                let saved = register(*X86_64_SAVED.get(number as usize).ok_or(Stop::Damaged)?)?;
                let below = 16 + 8 * (field as i32 - slot);
                frame = frame.save(0, [saved], -below, (below - depth).max(0) as u32);
                depth = depth.max(below);
            }
            return Ok(frame);
        }
        FRAMELESS => 8 * field,
        X86_64_SIZE_IN_CODE => {
            let operand = code.get(field as usize..).and_then(<[u8]>::first_chunk).ok_or(Stop::Damaged)?;
            u32::from_le_bytes(*operand).saturating_add(8 * (word >> 13 & 7))
        }
        _ => return unknown(word),
    };
    let (count, mut order, mut left) = ((word >> 10 & 7).min(6) as usize, word as usize & 0x3ff, X86_64_SAVED.to_vec());
    let mut digits = vec![0; count];
    for (index, digit) in digits.iter_mut().enumerate().rev() {
        (*digit, order) = (order % (6 - index), order / (6 - index));
    }
    let lowest_first = digits.into_iter().map(|digit| register(left.remove(digit))).collect::<Result<Vec<_>, _>>()?;
    let frame = lowest_first.into_iter().rev().fold(Frame::new(), |frame, saved| frame.push(0, saved));
    Ok(grown(frame, size.saturating_sub(8 + 8 * count as u32)))
}

fn arm64(word: u32) -> Result<Frame, Stop> {
    let (mut frame, mut below, grow) = match word & MODE {
        ARM64_X29 => {
            (Frame::new().save(0, [Register::X29, Register::X30], -16, 16).set_frame(0, Register::X29, 0), 16, 16)
        }
        FRAMELESS => (grown(Frame::new(), 16 * (word >> 12 & 0xfff)), 0, 0),
        _ => return unknown(word),
    };
    for (_, first) in ARM64_PAIRS.into_iter().filter(|(bit, _)| word & bit != 0) {
        let pair =
            [first + 1, first].into_iter().filter_map(|number| Register::from_dwarf(Arch::Aarch64, number.into()));
        below += 16;
        frame = frame.save(0, Vec::from_iter(pair), -below, grow);
    }
    Ok(frame)
}

fn grown(frame: Frame, bytes: u32) -> Frame {
    if bytes == 0 { frame } else { frame.grow(0, bytes) }
}

fn unknown(word: u32) -> Result<Frame, Stop> {
    foreign(format!("the word {word:#x} is of an unknown kind"))
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;
    use proptest::prelude::*;

    use super::*;
    use crate::model::testing::seeded;

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn a_word_comes_back_from_its_frame(
            numbers in prop::sample::subsequence(vec![3, 12, 13, 14, 15], 0..=5).prop_shuffle(),
            is_framed: bool,
            size in 0..40_u32,
            pairs in 0..0x1000_u32,
        ) {
            let start = if is_framed { Frame::new().push(0, Register::RBP).set_frame(0, Register::RBP, 0) } else { Frame::new() };
            let pushed = numbers.iter().fold(start, |frame, &number| frame.push(0, Register::general(Arch::X86_64, number)));
            let stated = grown(pushed, if is_framed { 0 } else { 8 * size });
            let word = encode(Arch::X86_64, &stated).unwrap();
            assert_eq!(frame(Arch::X86_64, word, &[]).unwrap().frame.prologue, stated.prologue);

            let word = pairs & 0xf1f | if is_framed { ARM64_X29 } else { FRAMELESS | (size + 9) << 12 };
            assert_eq!(encode(Arch::Aarch64, &frame(Arch::Aarch64, word, &[]).unwrap().frame), Some(word));
        }
    }

    #[test]
    fn a_table_of_many_pages_comes_back() {
        let rows = Vec::from_iter((0..3000).map(|index| Row { start: 16 * index, word: index % 700, lsda: 0 }));
        let expected = Vec::from_iter(rows.iter().map(|row| (row.start..row.start + 16, row.word)));
        assert_eq!(runs(&table(&rows, 16 * 3000, &[])), Some(expected));
    }
}
