//! Reads the fields of a record or a subsection, one after another.

use super::kinds::*;
use super::record::{Record, past_number, string};
use crate::model::error::Problem;

pub type Reading<T> = Result<T, Problem>;

#[derive(Clone, Copy)]
pub struct Fields<'a>(pub &'a [u8]);

fn cut_short() -> Problem {
    "it is cut short".into()
}

impl<'a> Fields<'a> {
    pub fn of(record: Record<'a>) -> Self {
        Self(&record.bytes[4..])
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn take(&mut self, count: usize) -> Reading<&'a [u8]> {
        self.0.split_off(..count).ok_or_else(cut_short)
    }

    pub fn skip(&mut self, count: usize) -> Reading<&mut Self> {
        self.take(count)?;
        Ok(self)
    }

    pub fn u8(&mut self) -> Reading<u8> {
        Ok(self.take(1)?[0])
    }

    pub fn u16(&mut self) -> Reading<u16> {
        Ok(little_endian(self.take(2)?) as u16)
    }

    pub fn u32(&mut self) -> Reading<u32> {
        Ok(little_endian(self.take(4)?) as u32)
    }

    /// An offset and a section's number. In an `Image`, the offset is the whole address.
    pub fn address(&mut self) -> Reading<u64> {
        Ok(little_endian(&self.take(6)?[..4]))
    }

    /// A numeric leaf. `None` unless it is an integer of at most 64 bits.
    pub fn number(&mut self) -> Reading<Option<i64>> {
        let mut leaf = Self(self.take(past_number(self.0, 0).ok_or_else(cut_short)?)?);
        let kind = leaf.u16()?;
        let above = 64_usize.saturating_sub(8 * leaf.0.len());
        Ok(match kind {
            ..LF_CHAR => Some(kind.into()),
            LF_CHAR | LF_SHORT | LF_LONG | LF_QUADWORD => Some((little_endian(leaf.0) << above) as i64 >> above),
            LF_USHORT | LF_ULONG | LF_UQUADWORD => Some(little_endian(leaf.0) as i64),
            _ => None,
        })
    }

    pub fn size(&mut self) -> Reading<u64> {
        self.number()?.and_then(|size| size.try_into().ok()).ok_or_else(|| "a size or an offset is out of range".into())
    }

    pub fn name(&mut self) -> Reading<String> {
        let name = string(self.0, 0).ok_or_else(cut_short)?;
        self.skip(name.len() + 1)?;
        Ok(String::from_utf8_lossy(name).into())
    }
}

fn little_endian(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |number, &byte| number << 8 | u64::from(byte))
}

/// What holds a name, if anything does, and the name within that.
pub fn split_name(name: &str) -> (Option<&str>, &str) {
    let (mut depth, mut last) = (0_usize, None);
    for (at, pair) in name.as_bytes().windows(2).enumerate() {
        match pair {
            [b'<' | b'(' | b'[' | b'`', _] => depth += 1,
            [b'>' | b')' | b']' | b'\'', _] => depth = depth.saturating_sub(1),
            b"::" if depth == 0 && at > 0 && at + 2 < name.len() => last = Some(at),
            _ => {}
        }
    }
    last.map_or((None, name), |at| (Some(&name[..at]), &name[at + 2..]))
}
