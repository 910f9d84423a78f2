//! The streams of types (TPI) and of ids (IPI), which have one form.

use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use super::container::write::Stream;
use super::merge::Merged;
use super::{NO_STREAM, hash};
use crate::codeview::kinds::FIRST_INDEX;
use crate::codeview::record::{Damage, Put, records, word};
use crate::codeview::references::{References, Space};

const VERSION: u32 = 20040203;
const HEADER_SIZE: u32 = 56;
const BUCKETS: u32 = 0x3ffff;

const RUNS_IN_PART: usize = 32;

/// Where in such a stream the records lie.
pub fn records_in(stream: &[u8]) -> Result<Range<usize>, Damage> {
    if stream.is_empty() {
        return Ok(0..0);
    }
    let range = || {
        let (start, first, size) = (word(stream, 4)? as usize, word(stream, 8)?, word(stream, 16)? as usize);
        Some(start..start.checked_add(size)?).filter(|range| range.end <= stream.len() && first == FIRST_INDEX)
    };
    range().ok_or_else(|| Damage::new("the header of a stream of types does not match its records"))
}

/// The stream of records, and its companion, whose number is `hash_stream`. The companion holds each record's hash, and
/// the offsets of some.
pub fn streams<'a>(merged: &'a Merged<'a>, space: Space, hash_stream: u16) -> [Stream<'a>; 2] {
    let (runs, mut offsets, mut count, mut size) = (merged.runs(space), Vec::new(), 0, 0);
    for run in runs {
        offsets.words([FIRST_INDEX + count as u32, size as u32]);
        (count, size) = (count + run.count, size + run.size);
    }
    let (mut header, hashes_size, offsets_size) = (Vec::new(), (4 * count) as u32, offsets.len() as u32);
    header.words([VERSION, HEADER_SIZE, FIRST_INDEX, FIRST_INDEX + count as u32, size as u32]);
    header.halves([hash_stream, NO_STREAM]).words([4, BUCKETS, 0, hashes_size, hashes_size, offsets_size]);
    header.words([hashes_size.wrapping_add(offsets_size), 0]);

    // A hash is of the renumbered record, so it is taken while that is in cache, and written later.
    let hashes: Arc<[AtomicU32]> = (0..count).map(|_| AtomicU32::new(0)).collect();
    let (mut stream, mut next) = (Stream::of(header), 0);
    for runs in runs.chunks(RUNS_IN_PART) {
        let (hashes, first) = (hashes.clone(), next);
        next += runs.iter().map(|run| run.count).sum::<usize>();
        stream.push(runs.iter().map(|run| run.size).sum(), move |out| {
            let (start, mut references) = (out.len(), References::default());
            runs.iter().for_each(|run| merged.write(run, space, &mut references, out));
            for (record, slot) in records(out, start).flatten().zip(&hashes[first..]) {
                slot.store(hash::of_type(record) % BUCKETS, Relaxed);
            }
        });
    }
    let mut companion = Stream { is_late: true, ..Stream::default() };
    companion.push(4 * count, move |out| _ = out.words(hashes.iter().map(|hash| hash.load(Relaxed))));
    [stream, companion.and(offsets)]
}
