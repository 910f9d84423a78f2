//! The places in code and data that a link fills in.

/// How a number is stored. Fields belong to an architecture; each format numbers them in its own way.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Field {
    /// In bytes.
    pub size: u8,
    pub min: i64,
    pub max: i64,
}

/// Why a field could not be written.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Misfit {
    /// It does not lie within the bytes.
    Outside,
    Range {
        value: i64,
        min: i64,
        max: i64,
    },
}

impl Field {
    /// Takes any value and stores none.
    pub const NONE: Self = Self { size: 0, min: i64::MIN, max: i64::MAX };
    pub const BITS64: Self = Self::signed(8);

    pub const fn signed(size: u8) -> Self {
        let unused = 64 - 8 * size;
        Self { size, min: i64::MIN >> unused, max: i64::MAX >> unused }
    }

    pub const fn unsigned(size: u8) -> Self {
        Self { size, min: 0, max: (1 << (8 * size)) - 1 }
    }

    /// For a number that its reader may take as signed or not.
    pub const fn either(size: u8) -> Self {
        Self { min: Self::signed(size).min, ..Self::unsigned(size) }
    }

    #[inline(always)]
    pub fn write(self, bytes: &mut [u8], at: u64, value: u64) -> Result<(), Misfit> {
        if !(self.min..=self.max).contains(&(value as i64)) {
            return Err(Misfit::Range { value: value as i64, min: self.min, max: self.max });
        }
        self.write_truncated(bytes, at, value)
    }

    #[inline(always)]
    pub fn write_truncated(self, bytes: &mut [u8], at: u64, value: u64) -> Result<(), Misfit> {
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
}

/// New instructions for those around a field. Offsets count from that field.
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
}
