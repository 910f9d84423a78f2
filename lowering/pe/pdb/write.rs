//! Writes a PDB's streams, on all threads.

use crate::codeview::pdb::container::write::{Layout, Part, Stream};
use crate::codeview::pdb::hash::fingerprint;
use crate::files::Staged;
use crate::lowering::link::output::write_queue::WriteQueue;
use crate::lowering::link::parallel::try_map_with;
use crate::model::error::{Error, Result};

/// Writes the whole file, and returns the hashes of its parts, which no thread count changes.
pub fn write(streams: &[Stream<'_>], layout: &Layout, file: &Staged) -> Result<Vec<u8>> {
    let queue = WriteQueue::new(|position, bytes: &[u8]| write_at(file, layout, position, bytes));
    let write_part = |buffer: &mut Vec<u8>, &(position, part): &(u64, &Part<'_>)| {
        buffer.clear();
        (part.fill)(buffer);
        if buffer.len() != part.size {
            return Err(Error::internal("a part of the PDB does not fit the room made for it"));
        }
        let digest = fingerprint(buffer).to_le_bytes();
        queue.send(position, buffer).map(|()| digest)
    };
    let mut digests = Vec::new();
    for is_late in [false, true] {
        let mut parts = Vec::new();
        for (number, stream) in streams.iter().enumerate().filter(|(_, stream)| stream.is_late == is_late) {
            let mut position = layout.position(number);
            for part in &stream.parts {
                parts.push((position, part));
                position += part.size as u64;
            }
        }
        digests.extend(try_map_with(&parts, write_part)?.into_iter().flatten());
    }
    layout.write_frame(|offset, bytes| file.write_at(offset, bytes)).map(|()| digests)
}

pub fn write_at(file: &Staged, layout: &Layout, position: u64, bytes: &[u8]) -> Result<()> {
    layout.spans(position, bytes).try_for_each(|(offset, bytes)| file.write_at(offset, bytes))
}
