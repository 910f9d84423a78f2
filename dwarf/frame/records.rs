//! Cuts an `.eh_frame` section into its records, so that a link can drop and share them.
//!
//! gimli would decode each record's pointers, which in an object are not yet filled in. Only the lengths matter here.

use std::ops::Range;

/// In an FDE, where the distance back to its CIE lies, and where its function's address does.
pub const CIE_POINTER: usize = 4;
pub const FUNCTION_POINTER: usize = 8;
/// Ends the section for readers that walk it.
pub const TERMINATOR: [u8; 4] = [0; 4];

pub struct Record {
    pub range: Range<usize>,
    /// For an FDE, where its CIE starts.
    pub cie: Option<usize>,
}

/// The records in order. Nothing follows an error.
pub fn records(section: &[u8]) -> impl Iterator<Item = Result<Record, String>> {
    let word = |at: usize| section.get(at..)?.first_chunk().map(|&bytes| u32::from_le_bytes(bytes) as usize);
    let record = move |start: usize| {
        let end = (start + 4).checked_add(word(start)?).filter(|&end| start + 8 <= end && end <= section.len())?;
        let cie = match word(start + CIE_POINTER)? {
            0 => None,
            distance => Some((start + CIE_POINTER).checked_sub(distance)?),
        };
        Some(Record { range: start..end, cie })
    };
    let mut next = 0;
    std::iter::from_fn(move || {
        // A partial link leaves its inputs' terminators between the records.
        while word(next) == Some(0) {
            next += TERMINATOR.len();
        }
        let start = Some(next).filter(|&start| start < section.len())?;
        let record = record(start);
        next = record.as_ref().map_or(section.len(), |record| record.range.end);
        Some(record.ok_or_else(|| format!("the frame record at {start:#x} does not fit its section")))
    })
}
