//! The only module that touches the file system.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use memmap2::Mmap;
use tempfile::NamedTempFile;

use super::driver::{Destination, Product};
use super::journal::{Recording, Replay};
use super::link::output::reserve;
use crate::model::error::{Error, Result};

/// A smaller file is read: that is as fast, and a process may hold only so many mappings.
const SMALLEST_MAPPED: u64 = 16 << 10;

/// Reads a small input whole.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    fs::read(path).map_err(|error| unreadable(path, error))
}

pub fn is_folder(path: &Path) -> bool {
    path.is_dir()
}

pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

/// In seconds since 1970; 0 if it is not known.
pub fn modified(path: &Path) -> u64 {
    let time = path.metadata().and_then(|metadata| metadata.modified()).ok();
    time.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok()).map_or(0, |age| age.as_secs())
}

pub fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    let has_bit = |metadata: fs::Metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0;
    #[cfg(not(unix))]
    let has_bit = |_| false;
    path.metadata().is_ok_and(has_bit)
}

/// Whether the path names a device or a pipe, which is written to and never replaced.
pub fn is_stream(path: &Path) -> bool {
    path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

pub fn lies_within(path: &Path, folder: &Path) -> bool {
    matches!((path.canonicalize(), folder.canonicalize()), (Ok(path), Ok(folder)) if path.starts_with(&folder))
}

/// Naming a file that is not there is the user's mistake; any other refusal is the machine's.
fn unreadable(path: &Path, source: io::Error) -> Error {
    use io::ErrorKind::{InvalidFilename, InvalidInput, IsADirectory, NotADirectory, NotFound};
    match source.kind() {
        NotFound => Error::input(path.display(), "no such file; check the path"),
        IsADirectory | NotADirectory | InvalidFilename | InvalidInput => Error::input(path.display(), source),
        _ => Error::Io { path: path.into(), source },
    }
}

/// Owns the bytes that a link borrows, until it ends.
#[derive(Default)]
pub struct Store {
    opened: boxcar::Vec<(PathBuf, Contents)>,
    held: boxcar::Vec<(PathBuf, Arc<Vec<u8>>)>,
    texts: boxcar::Vec<String>,
    /// Notes each file that is read.
    pub recording: Option<Recording>,
    /// Stands in for the disk.
    pub replay: Option<Replay>,
}

enum Contents {
    Mapped(Mmap),
    Read(Vec<u8>),
}

impl Store {
    pub fn for_carrier(replay: Option<Replay>) -> Self {
        let mut store = Self::default();
        (store.recording, store.replay) = (Some(Recording::default()), replay);
        store
    }

    pub fn exists(&self, path: &Path) -> bool {
        self.replay.as_ref().map_or_else(|| path.is_file(), |replay| replay.holds(path))
    }

    /// Finds a file as Windows' tools do: here, then in each folder, and with its name in any case if need be.
    pub fn find_in_any_case(&self, name: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
        let paths = || [name.into()].into_iter().chain(folders.iter().map(|folder| folder.join(name)));
        let respelled = |path: PathBuf| {
            let (wanted, names) = (path.file_name()?, self.names_beside(&path)?.into_iter());
            names.filter(|name| name.eq_ignore_ascii_case(wanted)).min().map(|name| path.with_file_name(name))
        };
        paths().find(|path| self.exists(path)).or_else(|| paths().find_map(respelled))
    }

    fn names_beside(&self, path: &Path) -> Option<Vec<OsString>> {
        let on_disk =
            || fs::read_dir(path.with_file_name(".")).ok().map(|all| all.flatten().map(|it| it.file_name()).collect());
        self.replay.as_ref().map(Replay::names).or_else(on_disk)
    }

    pub fn open(&self, path: &Path) -> Result<(&Path, &[u8])> {
        if let Some(replay) = &self.replay {
            let (path, bytes) = replay.read(path)?;
            return self.supply(path, bytes);
        }
        let contents = Contents::of(path).map_err(|error| unreadable(path, error))?;
        match &self.opened[self.opened.push((path.into(), contents))] {
            (path, Contents::Mapped(bytes)) => self.noted(path, bytes),
            (path, Contents::Read(bytes)) => self.noted(path, bytes),
        }
    }

    /// Takes an input that is already in memory.
    pub fn supply(&self, name: impl Into<PathBuf>, bytes: Arc<Vec<u8>>) -> Result<(&Path, &[u8])> {
        let (path, bytes) = self.hold(name, bytes);
        self.noted(path, bytes)
    }

    fn noted<'a>(&self, path: &'a Path, bytes: &'a [u8]) -> Result<(&'a Path, &'a [u8])> {
        self.recording.iter().try_for_each(|recording| recording.note(path, bytes)).map(|()| (path, bytes))
    }

    /// Keeps bytes that stand for a file of this name.
    pub fn hold(&self, name: impl Into<PathBuf>, bytes: Arc<Vec<u8>>) -> (&Path, &[u8]) {
        let (path, bytes) = &self.held[self.held.push((name.into(), bytes))];
        (path, bytes)
    }

    /// Keeps bytes that were made during the link.
    pub fn keep(&self, bytes: Vec<u8>) -> &[u8] {
        self.hold("", bytes.into()).1
    }

    pub fn keep_text(&self, text: String) -> &str {
        &self.texts[self.texts.push(text)]
    }

    pub fn keep_names<'n>(&self, names: impl Iterator<Item = &'n str> + Clone) -> Vec<&[u8]> {
        let mut all = self.keep(names.clone().collect::<String>().into());
        names.filter_map(|name| all.split_off(..name.len())).collect()
    }

    /// Every file that was opened, sorted.
    pub fn paths(&self) -> Vec<&Path> {
        let mut paths: Vec<_> = self.opened.iter().map(|(_, (path, _))| path.as_path()).collect();
        paths.sort();
        paths.dedup();
        paths
    }
}

impl Drop for Store {
    /// Unmapping goes page by page, and one mapping at a time. Giving the pages back first can use every thread.
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        #[cfg(target_os = "linux")]
        {
            use rayon::prelude::*;
            const PART: usize = 4 << 20;
            let maps = self.opened.iter().filter_map(|(_, (_, contents))| match contents {
                Contents::Mapped(map) if map.len() >= PART / 16 => Some(map),
                _ => None,
            });
            let parts: Vec<_> = maps.flat_map(|map| (0..map.len()).step_by(PART).map(move |at| (map, at))).collect();
            // Reading arguments drops a store too, before the caller has made its pool.
            if parts.is_empty() {
                return;
            }
            parts.into_par_iter().with_max_len(1).for_each(|(map, at)| {
                let (advice, length) = (memmap2::UncheckedAdvice::DontNeed, PART.min(map.len() - at));
                // SAFETY: the store is being dropped, so nothing borrows from the mapping.
                _ = unsafe { map.unchecked_advise_range(advice, at, length) };
            });
        }
    }
}

impl Contents {
    #[allow(unsafe_code)]
    fn of(path: &Path) -> io::Result<Self> {
        let mut file = File::open(path)?;
        let metadata = file.metadata()?;
        if metadata.is_file() && metadata.len() >= SMALLEST_MAPPED {
            // SAFETY: sound unless another process rewrites the file in place during the link. No portable call
            // prevents that, and reading every input instead would cost more than the rest of the link.
            return unsafe { Mmap::map(&file) }.map(Self::Mapped);
        }
        let mut bytes = Vec::new();
        file.read_to_end(&mut bytes)?;
        Ok(Self::Read(bytes))
    }
}

/// A product that is being written. Dropping it leaves no trace.
pub struct Staged {
    path: PathBuf,
    executable: bool,
    body: Body,
}

enum Body {
    /// Beside the path, to be renamed over it: a process that has the old file mapped keeps the old bytes.
    Temporary(NamedTempFile),
    /// For a device or a pipe, which is written to and never replaced.
    Stream(Mutex<Vec<u8>>),
    Memory(Mutex<Vec<u8>>),
}

impl Staged {
    pub fn new(path: &Path, size: u64, executable: bool, destination: Destination) -> Result<Self> {
        let zeros = || {
            let mut bytes = Vec::new();
            reserve(&mut bytes, size)?;
            bytes.resize(size as usize, 0);
            Ok::<_, Error>(Mutex::new(bytes))
        };
        let refused = |source| Error::Io { path: path.into(), source };
        let body = match destination {
            Destination::Memory => Body::Memory(zeros()?),
            Destination::Files if path.is_dir() => return Err(refused(io::ErrorKind::IsADirectory.into())),
            Destination::Files if is_stream(path) => Body::Stream(zeros()?),
            Destination::Files => Body::Temporary(temporary(path, size, executable).map_err(refused)?),
        };
        Ok(Self { path: path.into(), executable, body })
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        match &self.body {
            Body::Temporary(file) => {
                write_at(file.as_file(), offset, bytes).map_err(|source| Error::Io { path: self.path.clone(), source })
            }
            Body::Stream(all) | Body::Memory(all) => {
                let mut all = all.lock().unwrap_or_else(PoisonError::into_inner);
                let room = all.get_mut(offset as usize..offset as usize + bytes.len());
                room.ok_or_else(|| Error::internal("a write lies past the output's end"))?.copy_from_slice(bytes);
                Ok(())
            }
        }
    }

    /// Puts the product in its place, or returns it if that is memory.
    pub fn commit(self) -> Result<Option<Product>> {
        let Self { path, executable, body } = self;
        let whole = |bytes: Mutex<Vec<u8>>| bytes.into_inner().unwrap_or_else(PoisonError::into_inner);
        let done = match body {
            Body::Memory(bytes) => return Ok(Some(Product { path, bytes: whole(bytes), executable })),
            Body::Stream(bytes) => fs::write(&path, whole(bytes)),
            Body::Temporary(file) => file.persist(&path).map(drop).map_err(|failure| failure.error),
        };
        done.map(|()| None).map_err(|source| Error::Io { path, source })
    }
}

fn temporary(path: &Path, size: u64, executable: bool) -> io::Result<NamedTempFile> {
    let mut options = File::options();
    options.write(true).create_new(true);
    #[cfg(unix)]
    std::os::unix::fs::OpenOptionsExt::mode(&mut options, if executable { 0o777 } else { 0o666 });
    #[cfg(not(unix))]
    let _ = executable;
    let folder = path.parent().unwrap_or(path);
    let file = tempfile::Builder::new().prefix(".downhaul-").make_in(folder, |path| options.open(path))?;
    file.as_file().set_len(size)?;
    Ok(file)
}

#[cfg(unix)]
fn write_at(file: &File, offset: u64, bytes: &[u8]) -> io::Result<()> {
    std::os::unix::fs::FileExt::write_all_at(file, bytes, offset)
}

#[cfg(windows)]
fn write_at(file: &File, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
    while !bytes.is_empty() {
        match std::os::windows::fs::FileExt::seek_write(file, bytes, offset)? {
            0 => return Err(io::ErrorKind::WriteZero.into()),
            written => (offset, bytes) = (offset + written as u64, &bytes[written..]),
        }
    }
    Ok(())
}
