//! Compresses sections a shard at a time, so that no section is ever held whole before compression.

use super::pack::{Member, Run, runs};
use super::parallel::try_map_with;
use crate::dwarf::compress::{Codec, Compression, Compressor, SHARD_SIZE, Shard, join};
use crate::files::reserve;
use crate::model::error::{Error, Result};

/// Each section's compressed stream, in parts. `write` appends one run of the section with that index, uncompressed.
pub fn streams(
    codec: Codec,
    sections: &[&[Member]],
    write: impl Fn(usize, Run<'_>, &mut Vec<u8>) -> Result<()> + Sync,
) -> Result<Vec<Vec<Vec<u8>>>> {
    let tasks = sections.iter().enumerate().flat_map(|(index, it)| runs(it, SHARD_SIZE).map(move |run| (index, run)));
    let tasks: Vec<_> = tasks.collect();
    let shards = try_map_with(&tasks, |(compressor, plain): &mut (Compressor, Vec<u8>), &(index, run)| {
        plain.clear();
        reserve(plain, run.end - run.start)?;
        write(index, run, plain)?;
        shard(compressor, codec, plain)
    })?;
    let mut by_section: Vec<_> = sections.iter().map(|_| Vec::new()).collect();
    tasks.iter().zip(shards).for_each(|(&(index, _), shard)| by_section[index].push(shard));
    Ok(by_section.into_iter().map(|shards| join(codec.method, shards)).collect())
}

/// The stream of a section that has been made whole, in parts.
pub fn whole(codec: Codec, plain: Vec<u8>) -> Result<Vec<Vec<u8>>> {
    if codec.method == Compression::None {
        return Ok(vec![plain]);
    }
    let parts: Vec<_> = plain.chunks(SHARD_SIZE as usize).collect();
    Ok(join(codec.method, try_map_with(&parts, |compressor, part| shard(compressor, codec, part))?))
}

fn shard(compressor: &mut Compressor, codec: Codec, plain: &[u8]) -> Result<Shard> {
    compressor.shard(codec, plain).map_err(|error| Error::internal(&error).unless_out_of_memory(&error))
}
