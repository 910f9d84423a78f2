//! The fields of AArch64 instructions. Each takes its value in bytes, and does any scaling itself.

use super::{Bits, Field, Form, Misfit};

/// `b` and `bl`.
pub const BRANCH26: Field = Field::bits(const { &[Bits::new(2, 26, 0)] }).within_signed(28).multiple_of(4);
/// `b.cond`, `cbz`, `cbnz`, and a load of a literal.
pub const BRANCH19: Field = Field::bits(const { &[Bits::new(2, 19, 5)] }).within_signed(21).multiple_of(4);
/// `tbz` and `tbnz`.
pub const BRANCH14: Field = Field::bits(const { &[Bits::new(2, 14, 5)] }).within_signed(16).multiple_of(4);

pub const ADR: Field = Field::bits(const { &[Bits::new(0, 2, 29), Bits::new(2, 19, 5)] }).within_signed(21);
/// `adrp`. The field drops the value's low 12 bits, so the value to pass is `address - page(place)`.
pub const ADRP: Field = Field::bits(const { &[Bits::new(12, 2, 29), Bits::new(14, 19, 5)] }).within_signed(33);

/// An address's offset in its page, in an `add`.
pub const LOW12: Field = scaled_low12(0);
/// Bits 12 to 23 of a value, in an `add` with `lsl 12`.
pub const HIGH12: Field = Field::bits(const { &[Bits::new(12, 12, 10)] }).within_unsigned(24);
/// The whole unsigned offset of an 8-byte load: a multiple of 8, below 32 KiB.
pub const SCALED15: Field = Field::bits(const { &[Bits::new(3, 12, 10)] }).within_unsigned(15).multiple_of(8);

pub const fn page(address: u64) -> u64 {
    address & !0xfff
}

/// An address's offset in its page, in a load or store of `1 << scale` bytes, up to 16.
pub const fn scaled_low12(scale: usize) -> Field {
    const fn bits(scale: u8) -> [Bits; 1] {
        [Bits::new(scale, 12, 10)]
    }
    const ALL: &[[Bits; 1]; 5] = &[bits(0), bits(1), bits(2), bits(3), bits(4)];
    Field { form: Form::PageOffset(&ALL[scale]), ..Field::bits(&[]).multiple_of(1 << scale) }
}

/// The `scaled_low12` field for the instruction at `at`, for formats whose relocation types do not give the scale.
pub fn low12_of(code: &[u8], at: u64) -> Result<Field, Misfit> {
    let instruction = Field::unsigned(4).load(code, at)?;
    Ok(scaled_low12(match instruction {
        _ if instruction & 0x3b00_0000 != 0x3900_0000 => 0,
        _ if instruction & 0x0480_0000 == 0x0480_0000 => 4,
        _ => instruction as usize >> 30,
    }))
}

const QUARTERS: &[[Bits; 1]; 4] =
    &[[Bits::new(0, 16, 5)], [Bits::new(16, 16, 5)], [Bits::new(32, 16, 5)], [Bits::new(48, 16, 5)]];

/// One of a number's four 16-bit quarters, in a `movk`.
pub const fn keeping_move(quarter: usize) -> Field {
    Field::bits(&QUARTERS[quarter])
}

/// A 16-bit quarter in a `movz`. The number must have no bits set above that quarter.
pub const fn unsigned_move(quarter: usize) -> Field {
    if quarter == 3 { keeping_move(3) } else { keeping_move(quarter).within_unsigned(16 * quarter as u8 + 16) }
}

pub const fn signed_move(quarter: usize) -> Field {
    let field = Field { form: Form::SignedMove(&QUARTERS[quarter]), ..keeping_move(quarter) };
    if quarter == 3 { field } else { field.within_signed(16 * quarter as u8 + 17) }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;

    fn written(field: Field, instruction: u32, value: i64) -> Result<u32, Misfit> {
        let mut bytes = instruction.to_le_bytes();
        field.write(&mut bytes, 0, value as u64).map(|()| u32::from_le_bytes(bytes))
    }

    #[test]
    fn fields_give_an_assembler_s_words() {
        assert_eq!(written(BRANCH26, 0x9400_0000, -4), Ok(0x97ff_ffff));
        assert_eq!(written(ADRP, 0x9000_0010, 0x5123), Ok(0xb000_0030));
        assert_eq!(written(scaled_low12(3), 0xf97f_fe11, 0x7018), Ok(0xf940_0e11));
        assert_eq!(written(signed_move(0), 0xd280_0000, -2), Ok(0x9280_0020));
        assert_eq!(written(scaled_low12(3), 0, 4), Err(Misfit::Unaligned { value: 4, multiple: 8 }));
        assert!(matches!(written(BRANCH26, 0, 1 << 27), Err(Misfit::Range { .. })));
    }

    #[test]
    fn a_field_reads_back_its_extremes() {
        for (field, step) in [(BRANCH26, 4), (BRANCH19, 4), (BRANCH14, 4), (ADR, 1), (ADRP, 4096), (HIGH12, 4096)] {
            for value in [field.min, 0, step, field.max + 1 - step] {
                assert_eq!(field.read(&written(field, !0, value).unwrap().to_le_bytes(), 0), Ok(value));
            }
        }
    }

    #[test]
    fn an_instruction_tells_its_scale() {
        for (instruction, scale) in [(0x9100_0000u32, 0), (0x7940_0000, 1), (0xf940_0000, 3), (0x3dc0_0000, 4)] {
            assert_eq!(low12_of(&instruction.to_le_bytes(), 0), Ok(scaled_low12(scale)));
        }
    }
}
