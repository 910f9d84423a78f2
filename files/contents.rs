//! One file's bytes, mapped or read.

use std::fs::{File, Metadata};
use std::io::{self, Read};
use std::path::Path;

use memmap2::Mmap;

/// A smaller file is read: that is as fast, and a process may hold only so many mappings.
const SMALLEST_MAPPED: u64 = 16 << 10;

/// How many bytes one thread reads, or gives back to the system, at a time.
#[cfg(unix)]
pub const PART: usize = 4 << 20;

pub enum Contents {
    /// The mapping, and the file's metadata when it was made.
    Mapped(Mmap, Metadata),
    Read(Vec<u8>),
    /// A large file, read by several threads into an anonymous mapping.
    #[cfg(unix)]
    ReadInParts(memmap2::MmapMut),
}

impl Contents {
    /// `may_map` is asked only about a file that is worth mapping.
    #[allow(unsafe_code)]
    pub fn of(path: &Path, may_map: impl FnOnce() -> bool) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        let size = if metadata.is_file() { metadata.len() } else { 0 };
        if size >= SMALLEST_MAPPED && may_map() {
            // SAFETY: the caller of the unsafe `Mapping::new` has promised that the file does not change.
            if let Ok(map) = unsafe { Mmap::map(&file) } {
                return Ok(Self::Mapped(map, metadata));
            }
        }
        #[cfg(unix)]
        if let Ok(size @ PART..) = usize::try_from(size) {
            return read_in_parts(&file, size).map(Self::ReadInParts);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self::Read(bytes))
    }

    pub fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes, _) => bytes,
            Self::Read(bytes) => bytes,
            #[cfg(unix)]
            Self::ReadInParts(bytes) => bytes,
        }
    }

    /// Whether a mapped file was written since it was mapped. Only truncation by whole pages would raise `SIGBUS`.
    pub fn has_changed(&self, path: &Path) -> bool {
        let Self::Mapped(_, then) = self else { return false };
        path.metadata().is_ok_and(|now| {
            is_one_file(then, &now) && (now.len(), now.modified().ok()) != (then.len(), then.modified().ok())
        })
    }
}

/// Reads a large file on all threads, which share the cost of copying and of faulting in fresh memory.
#[cfg(unix)]
fn read_in_parts(file: &File, size: usize) -> io::Result<memmap2::MmapMut> {
    use std::os::unix::fs::FileExt;

    use rayon::prelude::*;

    let mut bytes = memmap2::MmapMut::map_anon(size)?;
    // Only a hint, which a kernel without huge pages refuses.
    #[cfg(target_os = "linux")]
    let _ = bytes.advise(memmap2::Advice::HugePage);
    let parts = bytes.par_chunks_mut(PART).enumerate().with_max_len(1);
    parts.try_for_each(|(index, part)| file.read_exact_at(part, (index * PART) as u64))?;
    Ok(bytes)
}

/// Whether both describe the same file. If another was renamed over the path, the mapping keeps the old bytes.
#[cfg(unix)]
fn is_one_file(a: &Metadata, b: &Metadata) -> bool {
    use std::os::unix::fs::MetadataExt;
    (a.dev(), a.ino()) == (b.dev(), b.ino())
}

#[cfg(not(unix))]
fn is_one_file(a: &Metadata, b: &Metadata) -> bool {
    a.created().ok() == b.created().ok()
}
