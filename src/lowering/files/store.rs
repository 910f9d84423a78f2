//! The inputs of one link.

use std::ffi::OsString;
use std::fs::{self, File};
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use memmap2::Mmap;

use super::{is_same, unreadable};
use crate::lowering::journal::{Recording, Replay};
use crate::model::error::Result;

/// A smaller file is read: that is as fast, and a process may hold only so many mappings.
const SMALLEST_MAPPED: u64 = 16 << 10;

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

    /// What a folder on the disk holds, unless it cannot be listed. One that is not there holds nothing.
    pub fn names_in(&self, folder: &Path) -> Option<Vec<OsString>> {
        match fs::read_dir(folder.join(".")) {
            Ok(entries) => Some(entries.flatten().map(|entry| entry.file_name()).collect()),
            Err(error) => (error.kind() == io::ErrorKind::NotFound).then(Vec::new),
        }
    }

    fn names_beside(&self, path: &Path) -> Option<Vec<OsString>> {
        self.replay.as_ref().map(Replay::names).or_else(|| self.names_in(path.parent()?))
    }

    pub fn open(&self, path: &Path) -> Result<(&Path, &[u8])> {
        if let Some(replay) = &self.replay {
            let (path, bytes) = replay.read(path)?;
            return self.supply(path, bytes);
        }
        let contents = Contents::of(path).map_err(|error| unreadable(path, error))?;
        let (path, contents) = &self.opened[self.opened.push((path.into(), contents))];
        self.noted(path, contents.bytes())
    }

    /// Whether this file was opened, by any path.
    pub fn has_opened(&self, path: &Path) -> bool {
        let Ok(size) = path.metadata().map(|metadata| metadata.len()) else { return false };
        // The size spares thousands of inputs the system calls.
        self.opened.iter().any(|(_, (input, contents))| contents.bytes().len() as u64 == size && is_same(input, path))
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

    fn bytes(&self) -> &[u8] {
        match self {
            Self::Mapped(bytes) => bytes,
            Self::Read(bytes) => bytes,
        }
    }
}
