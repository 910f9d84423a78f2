//! Writes an image and the debug file that its `.gnu_debuglink` names, for ELF and PE.
//!
//! Each depends on the other. Both hold one build id, which has to follow the contents of both, or two builds with the
//! same code and other types would share it. And the image holds the CRC-32 of the debug file, id and all. So both are
//! written with zeros in those places, which are filled in last.
//!
//! No byte is read twice for that, since a CRC is linear: a file's is the XOR of what each run of its bytes adds, and
//! zeros add nothing. That also lets the threads sum their runs in any order.

use std::ops::Range;
use std::path::Path;

use zlib_rs::crc32::{crc32, crc32_combine};

use super::job::Job;
use super::output::{self, Chunk};
use crate::lowering::plan::BuildId;
use crate::model::error::Result;

pub const SECTION: &[u8] = b".gnu_debuglink";

/// A file that is ready to be written.
pub struct Draft<'c> {
    pub chunks: Vec<Chunk<'c>>,
    pub size: u64,
    /// Where the build id lies, if it is a hash.
    pub id_at: Option<u64>,
}

/// What ties an image to its debug file.
pub struct DebugLink<'p> {
    pub path: &'p Path,
    /// Where the image's `.gnu_debuglink` ends. Its last four bytes are the checksum.
    pub end: u64,
    /// Where the image's loaded sections lie. The id covers no more of the image, so that stripping leaves it the same.
    pub loaded: Range<u64>,
}

/// Bytes that took the place of zeros in the image, with their offset.
pub type Patch = (u64, Vec<u8>);

/// The section's contents: the file's name, zeros up to a multiple of four bytes, and room for the checksum.
pub fn section(path: &Path) -> Vec<u8> {
    let mut bytes = path.file_name().unwrap_or_default().as_encoded_bytes().to_vec();
    bytes.resize((bytes.len() + 1).next_multiple_of(4) + 4, 0);
    bytes
}

pub fn write(job: &mut Job<'_>, image: Draft<'_>, debug: Draft<'_>, link: &DebugLink<'_>) -> Result<Vec<Patch>> {
    let plan = job.plan;
    let (loaded, rest) = image.chunks.into_iter().partition(|chunk| link.loaded.contains(&chunk.offset));
    let staged = job.stage(&plan.output, image.size, true)?;
    // The rest goes first, since a write fills the short gaps between its chunks with zeros.
    output::write(rest, staged, false)?;
    let mut hasher = blake3::Hasher::new();
    hasher.update(&output::write(loaded, staged, true)?.unwrap_or_default());

    let (staged, size) = (job.stage(link.path, debug.size, false)?, debug.size);
    let mut checksum = checksum_of_zeros(size);
    let see = |offset, bytes: &[u8]| (blake3::hash(bytes), checksum_share(size, offset, bytes));
    for (digest, share) in output::write_with(debug.chunks, staged, see)? {
        hasher.update(digest.as_bytes());
        checksum ^= share;
    }
    let mut patches = Vec::new();
    if let (&BuildId::Hash(length), Some(in_image), Some(in_debug)) = (&plan.build_id, image.id_at, debug.id_at) {
        let id = hasher.finalize().as_bytes()[..length].to_vec();
        staged.write_at(in_debug, &id)?;
        checksum ^= checksum_share(size, in_debug, &id);
        patches.push((in_image, id));
    }
    patches.push((link.end - 4, checksum.to_le_bytes().into()));
    let staged = job.staged(&plan.output)?;
    patches.iter().try_for_each(|(offset, bytes)| staged.write_at(*offset, bytes))?;
    Ok(patches)
}

/// A CRC-32's register starts as all ones, and is inverted at the end.
fn checksum_of_zeros(size: u64) -> u32 {
    !crc32_combine(!0, 0, size)
}

/// How these bytes, in place of zeros, change the CRC-32 of a file of this size.
fn checksum_share(size: u64, offset: u64, bytes: &[u8]) -> u32 {
    crc32_combine(!crc32(!0, bytes), 0, size - offset - bytes.len() as u64)
}
