//! Writes an image, on all threads.
//!
//! An image is a list of chunks, each of which knows how to make its bytes. A thread makes a batch of neighbours in
//! a buffer that it reuses, hashes them while they are in cache, and hands them to the file. Unlike a mapped output,
//! that takes no page fault for each page and holds none of the image in memory.

pub mod write_queue;

use self::write_queue::WriteQueue;
use super::parallel::try_map_with;
use crate::files::{Staged, reserve};
use crate::model::error::{Error, Result};

/// A good size for a chunk: its bytes stay in a core's own cache.
pub const CHUNK_SIZE: u64 = 256 << 10;
/// A wider gap between chunks is left as a hole in the file.
const WIDEST_GAP: u64 = 4 << 10;

type Fill<'a> = Box<dyn Fn(&mut Vec<u8>) -> Result<()> + Send + Sync + 'a>;

pub struct Chunk<'a> {
    pub offset: u64,
    pub size: u64,
    fill: Fill<'a>,
}

impl<'a> Chunk<'a> {
    /// `fill` appends exactly `size` bytes.
    pub fn new(offset: u64, size: u64, fill: impl Fn(&mut Vec<u8>) -> Result<()> + Send + Sync + 'a) -> Self {
        Self { offset, size, fill: Box::new(fill) }
    }

    pub fn bytes(offset: u64, bytes: impl AsRef<[u8]> + Send + Sync + 'a) -> Self {
        Self::new(offset, bytes.as_ref().len() as u64, move |out| {
            out.extend_from_slice(bytes.as_ref());
            Ok(())
        })
    }

    /// Bytes that are already made, as chunks of a good size.
    pub fn slices(offset: u64, bytes: &'a [u8]) -> impl Iterator<Item = Self> {
        Self::row_groups(offset, 1, bytes, |part, out| out.extend_from_slice(part))
    }

    /// Parts that are already made, end to end.
    pub fn parts(mut offset: u64, parts: impl IntoIterator<Item = Vec<u8>>) -> impl Iterator<Item = Self> {
        parts.into_iter().map(move |part| {
            let chunk = Self::bytes(offset, part);
            offset = chunk.end();
            chunk
        })
    }

    /// A table of rows of one size, as chunks of a good size.
    pub fn rows<T: Sync>(
        offset: u64,
        row_size: u64,
        rows: &'a [T],
        write: impl Fn(&T, &mut Vec<u8>) + Copy + Send + Sync + 'a,
    ) -> impl Iterator<Item = Self> {
        Self::row_groups(offset, row_size, rows, move |rows, out| rows.iter().for_each(|row| write(row, out)))
    }

    /// Like `rows`, for a writer that takes many rows at once.
    pub fn row_groups<T: Sync>(
        offset: u64,
        row_size: u64,
        rows: &'a [T],
        write: impl Fn(&[T], &mut Vec<u8>) + Copy + Send + Sync + 'a,
    ) -> impl Iterator<Item = Self> {
        let count = CHUNK_SIZE / row_size;
        rows.chunks(count as usize).zip(0..).map(move |(rows, index)| {
            Self::new(offset + index * count * row_size, rows.len() as u64 * row_size, move |out| {
                write(rows, out);
                Ok(())
            })
        })
    }

    fn end(&self) -> u64 {
        self.offset + self.size
    }
}

/// Replaces `out` with the bytes of these sorted chunks, from the start of the first. Gaps are zeros.
pub fn render(chunks: &[Chunk<'_>], out: &mut Vec<u8>) -> Result<()> {
    out.clear();
    let (Some(first), Some(last)) = (chunks.first(), chunks.last()) else { return Ok(()) };
    reserve(out, last.end() - first.offset)?;
    for chunk in chunks {
        let overlaps = first.offset + out.len() as u64 > chunk.offset;
        out.resize((chunk.offset - first.offset) as usize, 0);
        (chunk.fill)(out)?;
        if overlaps || first.offset + out.len() as u64 != chunk.end() {
            return Err(Error::internal(format!("the bytes at {:#x} do not fit the room made for them", chunk.offset)));
        }
    }
    Ok(())
}

/// Writes the chunks. With `hash`, returns a digest of them all that no thread count changes.
pub fn write(chunks: Vec<Chunk<'_>>, file: &Staged, hash: bool) -> Result<Option<[u8; 32]>> {
    let digests = write_with(chunks, file, |_, bytes| hash.then(|| blake3::hash(bytes)))?;
    let mut hasher = blake3::Hasher::new();
    digests.iter().flatten().for_each(|digest| _ = hasher.update(digest.as_bytes()));
    Ok(hash.then(|| hasher.finalize().into()))
}

/// Writes the chunks. Calls `see` with each batch's offset and bytes, and returns its results in file order.
pub fn write_with<T: Send>(
    mut chunks: Vec<Chunk<'_>>,
    file: &Staged,
    see: impl Fn(u64, &[u8]) -> T + Sync,
) -> Result<Vec<T>> {
    chunks.retain(|chunk| chunk.size != 0);
    chunks.sort_by_key(|chunk| chunk.offset);
    let queue = WriteQueue::new(|offset, bytes: &[u8]| file.write_at(offset, bytes));
    try_map_with(&batches(&chunks), |buffer, batch| {
        render(batch, buffer)?;
        let seen = see(batch[0].offset, buffer);
        queue.send(batch[0].offset, buffer).map(|()| seen)
    })
}

fn batches<'c, 'a>(mut chunks: &'c [Chunk<'a>]) -> Vec<&'c [Chunk<'a>]> {
    let mut batches = Vec::new();
    while let Some(first) = chunks.first() {
        let joins = |pair: &&[Chunk<'_>]| {
            pair[1].offset <= pair[0].end() + WIDEST_GAP && pair[1].end() <= first.offset + CHUNK_SIZE
        };
        let count = 1 + chunks.windows(2).take_while(joins).count();
        batches.extend(chunks.split_off(..count));
    }
    batches
}
