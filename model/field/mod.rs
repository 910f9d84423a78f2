//! The places in code and data that a link fills in.

pub mod aarch64;
pub mod riscv;

use riscv::Term;

/// How a number is stored. Fields belong to an architecture; each format numbers them in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// In bytes.
    pub size: u8,
    pub min: i64,
    pub max: i64,
    /// A mask of the value's low bits that must be 0.
    zeros: u8,
    form: Form,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Form {
    /// All of its bytes, lowest first.
    Whole,
    /// Some bits of an instruction.
    Bits(&'static [Bits]),
    /// Like `Bits`, for the number's low 12 bits alone.
    PageOffset(&'static [Bits]),
    /// Like `Bits`, in an instruction that becomes `movz` or `movn` by the number's sign.
    SignedMove(&'static [Bits]),
    /// RISC-V: the first instruction takes the number's top 20 bits, rounded. Any `Bits` place the low 12 in the next.
    Rounded(&'static [Bits]),
    /// The low `bits` bits of the field, which the number replaces, is added to or is subtracted from.
    Term {
        bits: u8,
        term: Term,
    },
    LebTerm(Term),
}

/// `count` bits of a number, from bit `from` up, which lie at bit `to` of an instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Bits {
    from: u8,
    count: u8,
    to: u8,
}

impl Bits {
    const fn new(from: u8, count: u8, to: u8) -> Self {
        Self { from, count, to }
    }

    fn mask(self) -> u64 {
        u64::MAX >> (64 - self.count)
    }

    fn store(runs: &[Self], old: u64, value: u64) -> u64 {
        runs.iter().fold(old, |word, run| word & !(run.mask() << run.to) | (value >> run.from & run.mask()) << run.to)
    }
}

/// Why a field could not be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// The field does not lie within the section's bytes.
    Outside,
    Range {
        value: i64,
        min: i64,
        max: i64,
    },
    /// The field has no room for the value's low bits.
    Unaligned {
        value: i64,
        multiple: u64,
    },
}

impl Field {
    /// Takes any value and stores none.
    pub const NONE: Self = Self { size: 0, ..Self::BITS64 };
    pub const BITS64: Self = Self::signed(8);

    pub const fn signed(size: u8) -> Self {
        let unused = 64 - 8 * size;
        Self { size, min: i64::MIN >> unused, max: i64::MAX >> unused, zeros: 0, form: Form::Whole }
    }

    pub const fn unsigned(size: u8) -> Self {
        Self { min: 0, max: (1 << (8 * size)) - 1, ..Self::signed(size) }
    }

    /// For a number that its reader may take as signed or not.
    pub const fn either(size: u8) -> Self {
        Self { min: Self::signed(size).min, ..Self::unsigned(size) }
    }

    /// Part of an instruction of four bytes. It takes any value.
    const fn bits(runs: &'static [Bits]) -> Self {
        Self { size: 4, form: Form::Bits(runs), ..Self::BITS64 }
    }

    /// The same field, for signed numbers of this many bits.
    pub const fn within_signed(self, bits: u8) -> Self {
        Self { min: i64::MIN >> (64 - bits), max: i64::MAX >> (64 - bits), ..self }
    }

    pub const fn within_unsigned(self, bits: u8) -> Self {
        Self { min: 0, max: (1 << bits) - 1, ..self }
    }

    const fn multiple_of(self, bytes: u8) -> Self {
        Self { zeros: bytes - 1, ..self }
    }

    /// Whether it is a plain number of this many bytes.
    #[inline(always)]
    pub fn is_word(&self, size: u64) -> bool {
        u64::from(self.size) == size && matches!(self.form, Form::Whole)
    }

    #[inline(always)]
    pub fn reaches(&self, value: u64) -> bool {
        (self.min..=self.max).contains(&(value as i64))
    }

    /// The number that the field holds, for formats that keep an addend there.
    pub fn read(&self, bytes: &[u8], at: u64) -> Result<i64, Misfit> {
        let word = self.load(bytes, at)?;
        let (value, bits) = match self.form {
            Form::Whole | Form::Rounded(_) | Form::Term { .. } | Form::LebTerm(_) => (word, 8 * self.size),
            Form::Bits(runs) | Form::PageOffset(runs) | Form::SignedMove(runs) => {
                runs.iter().fold((0, 0), |(value, bits), run| {
                    (value | (word >> run.to & run.mask()) << run.from, bits.max(run.from + run.count))
                })
            }
        };
        let is_signed = self.min < 0 && self.min != i64::MIN;
        Ok(if is_signed { (value as i64) << (64 - bits) >> (64 - bits) } else { value as i64 })
    }

    fn load(&self, bytes: &[u8], at: u64) -> Result<u64, Misfit> {
        let held = bytes.get(at as usize..).and_then(|rest| rest.get(..self.size.into())).ok_or(Misfit::Outside)?;
        Ok(held.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)))
    }

    #[inline(always)]
    pub fn write(&self, bytes: &mut [u8], at: u64, value: u64) -> Result<(), Misfit> {
        if !self.reaches(value) {
            return Err(Misfit::Range { value: value as i64, min: self.min, max: self.max });
        }
        self.write_truncated(bytes, at, value)
    }

    #[inline(always)]
    pub fn write_truncated(&self, bytes: &mut [u8], at: u64, value: u64) -> Result<(), Misfit> {
        if matches!(self.form, Form::Whole) { self.store(bytes, at, value) } else { self.merge(bytes, at, value) }
    }

    #[inline(always)]
    fn store(&self, bytes: &mut [u8], at: u64, value: u64) -> Result<(), Misfit> {
        let rest = bytes.get_mut(at as usize..).ok_or(Misfit::Outside)?;
        // Spelling out the usual sizes makes each a single store.
        match self.size {
            4 => *rest.first_chunk_mut().ok_or(Misfit::Outside)? = (value as u32).to_le_bytes(),
            8 => *rest.first_chunk_mut().ok_or(Misfit::Outside)? = value.to_le_bytes(),
            size => {
                let room = rest.get_mut(..size.into()).ok_or(Misfit::Outside)?;
                room.iter_mut().zip(value.to_le_bytes()).for_each(|(byte, new)| *byte = new);
            }
        }
        Ok(())
    }

    /// Writes a field that shares its bytes with other bits, such as an opcode, and preserves those.
    fn merge(&self, bytes: &mut [u8], at: u64, value: u64) -> Result<(), Misfit> {
        const MOVZ: u64 = 1 << 30;
        if value & u64::from(self.zeros) != 0 {
            return Err(Misfit::Unaligned { value: value as i64, multiple: u64::from(self.zeros) + 1 });
        }
        let old = self.load(bytes, at)?;
        let new = match self.form {
            Form::Whole => value,
            Form::Bits(runs) => Bits::store(runs, old, value),
            Form::PageOffset(runs) => Bits::store(runs, old, value & 0xfff),
            Form::SignedMove(runs) if (value as i64) < 0 => Bits::store(runs, old & !MOVZ, !value),
            Form::SignedMove(runs) => Bits::store(runs, old | MOVZ, value),
            Form::Rounded(runs) => {
                Bits::store(runs, Bits::store(&[Bits::new(12, 20, 12)], old, value.wrapping_add(0x800)), value)
            }
            Form::Term { bits, term } => Bits::store(&[Bits::new(0, bits, 0)], old, term.apply(old, value)),
            Form::LebTerm(term) => return term.apply_to_leb(&mut bytes[at as usize..], value).ok_or(Misfit::Outside),
        };
        self.store(bytes, at, new)
    }
}

/// A relaxation: new instructions to replace those around a relocated field. Offsets count from that field.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Rewrite {
    start: i8,
    length: u8,
    bytes: [u8; 24],
    /// Where the field lies afterwards.
    pub field: i8,
}

impl Rewrite {
    pub fn new(start: i8, parts: &[&[u8]]) -> Self {
        let mut rewrite = Self { start, length: 0, bytes: [0; _], field: 0 };
        for (byte, &new) in rewrite.bytes.iter_mut().zip(parts.iter().copied().flatten()) {
            *byte = new;
            rewrite.length += 1;
        }
        rewrite
    }

    /// Instructions of four bytes, from the field on.
    pub fn words(words: &[u32]) -> Self {
        let mut rewrite = Self { length: 4 * words.len() as u8, ..Self::new(0, &[]) };
        rewrite.bytes.as_chunks_mut().0.iter_mut().zip(words).for_each(|(bytes, word)| *bytes = word.to_le_bytes());
        rewrite
    }

    pub fn with_field_at(self, field: i8) -> Self {
        Self { field, ..self }
    }

    /// Whether the new instructions replace the byte at this offset.
    pub fn covers(&self, offset: i64) -> bool {
        (i64::from(self.start)..i64::from(self.start) + i64::from(self.length)).contains(&offset)
    }

    pub fn write(&self, code: &mut [u8], at: u64) -> Result<(), Misfit> {
        let rest = code.get_mut(at.wrapping_add_signed(self.start.into()) as usize..);
        let room = rest.and_then(|rest| rest.get_mut(..self.length.into())).ok_or(Misfit::Outside)?;
        room.copy_from_slice(&self.bytes[..self.length.into()]);
        Ok(())
    }
}

/// The code around a field, for telling which instructions it is part of.
#[derive(Clone, Copy)]
pub struct Around<'a> {
    pub before: &'a [u8],
    /// From the field's first byte.
    pub after: &'a [u8],
}

impl<'a> Around<'a> {
    pub fn new(code: &'a [u8], at: u64) -> Option<Self> {
        code.split_at_checked(at as usize).map(|(before, after)| Self { before, after })
    }

    /// The four-byte instruction that lies `index` instructions after the field's, or before it if `index` is negative.
    pub fn word(&self, index: isize) -> Option<u32> {
        let (bytes, distance) = (if index < 0 { self.before } else { self.after }, 4 * index.unsigned_abs());
        let at = if index < 0 { bytes.len().checked_sub(distance)? } else { distance };
        Some(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?))
    }
}
