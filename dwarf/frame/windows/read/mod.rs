//! Reads Windows' unwind data back into neutral frames.

mod aarch64;
mod covered;
mod x86_64;

pub use self::covered::Covered;
use self::covered::Memory;
pub use self::x86_64::with_epilogues;
use crate::dwarf::frame::decoded::{CONTINUES, Decoded, Stop, foreign};
use crate::model::target::Arch;

/// The function's address and its frame, from an entry of `.pdata`. `at` gives the bytes from an address on.
pub fn entry<'a>(arch: Arch, entry: &[u8], at: impl Fn(u32) -> &'a [u8]) -> Option<(u32, Decoded)> {
    let [start, data] = [entry.first_chunk()?, entry.last_chunk()?].map(|&word| u32::from_le_bytes(word));
    let decoded = Decoded::by(|frame| match (arch, data % 4) {
        (Arch::X86_64, 0) => x86_64::decode(at(data), frame),
        (Arch::X86_64, _) => foreign(CONTINUES),
        (Arch::Aarch64 | Arch::Arm64ec, 0) => aarch64::decode(at(data), frame),
        (Arch::Aarch64 | Arch::Arm64ec, _) => aarch64::decode_packed(data, frame),
        (Arch::Riscv64 | Arch::Riscv32 | Arch::Wasm32 | Arch::Spirv, _) => Err(Stop::Damaged),
    });
    Some((start, decoded))
}

/// What an entry of `.pdata` says of each instruction, fragments and chained entries included.
pub fn covered(arch: Arch, entry: &[u8], at: Memory<'_, '_>) -> Result<Covered, Stop> {
    let words: Vec<_> = entry.as_chunks().0.iter().map(|&word| u32::from_le_bytes(word)).collect();
    let mut covered = match (arch, &words[..]) {
        (Arch::X86_64, &[start, end, data]) => x86_64::covered(end.checked_sub(start).ok_or(Stop::Damaged)?, data, at)?,
        (Arch::Aarch64 | Arch::Arm64ec, &[_, data]) => aarch64::covered(data, at)?,
        _ => return Err(Stop::Damaged),
    };
    covered.shapes.retain(|row| row.0 == 0 || row.0 < covered.size);
    Ok(covered)
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;
    use proptest::prelude::*;

    use super::*;
    use crate::dwarf::frame::windows::{Function, unwind_data};
    use crate::model::object::frame::Frame;
    use crate::model::object::register::Register;
    use crate::model::testing::seeded;

    fn decoded(arch: Arch, word: u32, data: &[u8]) -> Decoded {
        entry(arch, [[0; 4], word.to_le_bytes()].as_flattened(), |_| data).unwrap().1
    }

    #[track_caller]
    fn assert_same(decoded: Decoded, frame: &Frame) {
        let Decoded { frame: Frame { prologue, epilogues, .. }, stop } = decoded;
        assert_eq!((&prologue, &epilogues, stop), (&frame.prologue, &frame.epilogues, None));
    }

    #[track_caller]
    fn assert_comes_back(arch: Arch, frame: &Frame) {
        let data = unwind_data(arch, Function { frame, epilogues: &frame.epilogues, size: 64, has_handler: false });
        assert_same(decoded(arch, 0, &data.unwrap()), frame);
    }

    #[test]
    fn a_packed_word_stands_for_its_instructions() {
        let (x, d) = (|n| Register::general(Arch::Aarch64, n), |n| Register::float(Arch::Aarch64, n));
        // 64 bytes of code; d8 and d9, x19 to x21, a frame record, and 80 bytes in all.
        let word = 1 | 16 << 2 | 1 << 13 | 3 << 16 | 3 << 21 | 5 << 23;
        let frame =
            Frame::new().save(4, [x(19), x(20)], -48, 48).save(8, [x(21)], -32, 0).save(12, [d(8), d(9)], -24, 0);
        let frame = frame.save(16, [x(29), x(30)], -80, 32).set_frame(20, x(29), 0).epilogue(44..64);
        let frame = frame.restore(48, [x(29), x(30)], 32).restore(52, [d(8), d(9)], 0).restore(56, [x(21)], 0);
        assert_same(decoded(Arch::Aarch64, word, &[]), &frame.restore(60, [x(19), x(20)], 48));
    }

    proptest! {
        #![proptest_config(seeded())]

        #[test]
        fn x86_64_frames_come_back(number in 6..16_u8, size in prop_oneof![2..20_u32, 2..0x2_0000_u32], offset in 0..3_u32) {
            let (register, size) = (Register::general(Arch::X86_64, number), 16 * size);
            let frame = Frame::new().push(1, Register::RBP).grow(8, size).set_frame(13, Register::RBP, 16 * offset);
            let frame = frame.save(18, [Register::vector(Arch::X86_64, number)], -32, 0).save(23, [register], 8, 0);
            assert_comes_back(Arch::X86_64, &frame);
        }

        #[test]
        fn aarch64_frames_come_back(bank in 0..3_usize, number in 0..27_u8, count in 1..3_u8, size in 1..0x1_0000_u32) {
            let bank = [Register::general, Register::float, Register::vector][bank];
            let [first, second] = [number, (number + 2) % 27].map(|n| Vec::from_iter((n..n + count).map(|n| bank(Arch::Aarch64, n))));
            let frame = Frame::new().sign_return_with_key_b(4).save(8, first.clone(), -96, 96).save(12, second.clone(), -64, 0);
            let frame = frame.grow(20, 16 * size).epilogue(40..60).shrink(44, 16 * size).restore(48, second, 0);
            assert_comes_back(Arch::Aarch64, &frame.restore(52, first, 96).authenticate_return(56));
        }

        #[test]
        fn any_bytes_are_read_or_refused(is_x86: bool, word: u32, data in prop::collection::vec(any::<u8>(), 0..80)) {
            let arch = if is_x86 { Arch::X86_64 } else { Arch::Aarch64 };
            for Decoded { frame, .. } in [decoded(arch, word, &data), decoded(arch, 0, &data)] {
                prop_assert!(frame.epilogues.iter().all(|epilogue| epilogue.start < epilogue.end));
            }
        }
    }
}
