//! The inputs of one link, and the one way to read a file.

use std::ffi::{OsStr, OsString};
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};

use foldhash::HashMap;
use rayon::prelude::*;

use super::contents::Contents;
use super::replay::{Recording, Replay, Retained};
use super::source::Source;
use super::staged::{Destination, Staged};
use super::{Mapping, changed, is_stream, lock, unreadable};
use crate::model::error::{Error, Result};

/// Linux lets a process hold 65,530 mappings by default, and the threads and the allocator need some too.
const MOST_MAPPED: usize = 60_000;

/// Maps each name in a folder, in lower case, to its real spelling.
type Spellings = HashMap<OsString, OsString>;

/// Owns the bytes that a link borrows, until it ends.
#[derive(Default)]
pub struct Store {
    source: Source,
    opened: boxcar::Vec<(PathBuf, Contents)>,
    /// Each path's index in `opened`. A file is read once, so that even a pipe gives the same bytes every time.
    places: Mutex<HashMap<OsString, usize>>,
    folders: Mutex<HashMap<PathBuf, Spellings>>,
    /// Inputs that were given in memory, and bytes that the link made.
    held: boxcar::Vec<(PathBuf, Arc<Vec<u8>>)>,
    texts: boxcar::Vec<String>,
    mapping: Option<Mapping>,
    mapped: AtomicUsize,
}

impl Store {
    pub fn new(mapping: Option<Mapping>) -> Self {
        Self::of(Source::Disk, mapping)
    }

    /// Keeps a copy of each input, for a carrier. It never maps, since that would save nothing.
    pub fn recording() -> Self {
        Self::of(Source::Recording(Recording::default()), None)
    }

    /// Serves a carrier's files in place of the disk. No product may be larger than `room`.
    pub fn replaying(files: &[Retained], room: u64) -> Self {
        Self::of(Source::Replay(Replay::new(files, room), Recording::default()), None)
    }

    fn of(source: Source, mapping: Option<Mapping>) -> Self {
        let mut store = Self::default();
        (store.source, store.mapping) = (source, mapping);
        store
    }

    /// Whether inputs must be opened one after another, since a carrier lists them in that order.
    pub fn needs_order(&self) -> bool {
        self.source.recording().is_some()
    }

    /// Notes which file `-l` found, and the names that it tried, best first.
    pub fn note_search(&self, library: &OsStr, names: &[OsString], found: &Path) {
        self.source.recording().inspect(|recording| recording.note_search(library, names, found));
    }

    /// The file that `-l` found, if a replay would find another.
    pub fn shadowed(&self, library: &str) -> Option<String> {
        self.source.recording()?.shadowed(library)
    }

    /// The inputs that a carrier is to hold, in order.
    pub fn take_retained(&self) -> Vec<Retained> {
        self.source.recording().map(Recording::take).unwrap_or_default()
    }

    /// Whether the path names a plain file.
    pub fn exists(&self, path: &Path) -> bool {
        self.source.exists(path)
    }

    /// Whether the path names a device, a pipe or a descriptor.
    pub fn is_stream(&self, path: &Path) -> bool {
        !matches!(self.source, Source::Replay(..)) && is_stream(path)
    }

    /// Finds a file as Windows' tools do: here, then in each folder, and with its name in any case if need be.
    pub fn find_in_any_case(&self, name: &Path, folders: &[PathBuf]) -> Option<PathBuf> {
        let paths = || [name.into()].into_iter().chain(folders.iter().map(|folder| folder.join(name)));
        paths().find(|path| self.exists(path)).or_else(|| paths().find_map(|path| self.respelled(&path)))
    }

    fn respelled(&self, path: &Path) -> Option<PathBuf> {
        let (wanted, mut folders) = (path.file_name()?.to_ascii_lowercase(), lock(&self.folders));
        let spellings = folders.entry(path.parent()?.into()).or_insert_with_key(|folder| {
            let mut names = self.names_in(folder).unwrap_or_default();
            names.sort_unstable();
            names.into_iter().rev().map(|name| (name.to_ascii_lowercase(), name)).collect()
        });
        spellings.get(&wanted).map(|name| path.with_file_name(name))
    }

    /// The names in a folder, or `None` if it cannot be listed. A folder that does not exist is empty.
    pub fn names_in(&self, folder: &Path) -> Option<Vec<OsString>> {
        self.source.names_in(folder)
    }

    /// Reads a small file that is not an input, such as a list of arguments. Nothing is kept, and no thread starts.
    pub fn peek(&self, path: &Path) -> Result<Vec<u8>> {
        match self.source {
            Source::Disk | Source::Recording(_) => fs::read(path).map_err(|error| unreadable(path, error)),
            Source::Replay(..) => Err(Error::internal("a replay reads only the inputs that its carrier holds")),
        }
    }

    /// Opens a candidate of a search, if it can be read and `fits` accepts it. A rejected file is not recorded for a
    /// carrier.
    pub fn open_if(&self, path: &Path, fits: impl Fn(&[u8]) -> bool) -> Option<(&Path, &[u8])> {
        if matches!(self.source, Source::Recording(_)) && !fits(&self.peek(path).ok()?) {
            return None;
        }
        self.open(path).ok().filter(|(_, bytes)| fits(bytes))
    }

    /// Reads an input, and gives its path and its bytes for as long as the link lasts.
    pub fn open(&self, path: &Path) -> Result<(&Path, &[u8])> {
        if let Source::Replay(replay, _) = &self.source {
            let (path, bytes) = replay.read(path)?;
            return self.supply(path, bytes);
        }
        let known = lock(&self.places).get(path.as_os_str()).copied();
        let (path, contents) = &self.opened[known.map_or_else(|| self.add(path), Ok)?];
        self.noted(path, contents.bytes())
    }

    fn add(&self, path: &Path) -> Result<usize> {
        let may_map = || self.mapping.is_some() && self.mapped.fetch_add(1, Relaxed) < MOST_MAPPED;
        let contents = Contents::of(path, may_map).map_err(|error| unreadable(path, error))?;
        // Another thread may have opened it meanwhile.
        Ok(*lock(&self.places).entry(path.into()).or_insert_with(|| {
            if let (Some(mapping), Contents::Mapped(bytes, _)) = (self.mapping, &contents) {
                (mapping.on_map)(path, bytes);
            }
            self.opened.push((path.into(), contents))
        }))
    }

    /// Starts a product.
    pub fn stage(&self, path: &Path, size: u64, executable: bool, destination: Destination) -> Result<Staged> {
        self.start(path, size, || Staged::new(path, size, executable, destination))
    }

    /// Starts a file of a bundle.
    pub fn stage_member(&self, bundle: &Path, path: &Path, size: u64, destination: Destination) -> Result<Staged> {
        self.start(path, size, || Staged::member(bundle, path, size, destination))
    }

    /// Makes a staged file if there is room for it, and passes its temporary path to `Mapping::on_temporary`.
    fn start(&self, path: &Path, size: u64, make: impl FnOnce() -> Result<Staged>) -> Result<Staged> {
        if matches!(&self.source, Source::Replay(replay, _) if size > replay.room) {
            return Err(Error::input(path.display(), "it is larger than the carrier that should hold it"));
        }
        let staged = make()?;
        if let (Some(mapping), Some(temporary)) = (self.mapping, staged.temporary_path()) {
            (mapping.on_temporary)(temporary);
        }
        Ok(staged)
    }

    /// Gives the system back the memory of part of a mapped file. The bytes stay readable, and cost a fault if read.
    #[allow(unsafe_code)]
    #[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
    pub fn release(&self, path: &Path, part: &[u8]) {
        #[cfg(target_os = "linux")]
        {
            let index = lock(&self.places).get(path.as_os_str()).copied();
            if let Some((_, Contents::Mapped(map, _))) = index.map(|index| &self.opened[index])
                && let Some(start) = part.as_ptr().addr().checked_sub(map.as_ptr().addr())
                && start + part.len() <= map.len()
            {
                // SAFETY: the mapping is of a file and is never written, so a page that is read again is the same.
                _ = unsafe { map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, start, part.len()) };
            }
        }
    }

    /// Every file that was opened, with its bytes, in no fixed order.
    pub fn files(&self) -> impl Iterator<Item = (&Path, &[u8])> {
        self.opened.iter().map(|(_, (path, contents))| (path.as_path(), contents.bytes()))
    }

    /// Fails if a mapped file was written meanwhile, since nothing that was made of its bytes can then be trusted.
    pub fn check_unchanged(&self) -> Result<()> {
        let opened = self.opened.iter().map(|(_, file)| file);
        let mapped: Vec<_> = opened.filter(|(_, contents)| matches!(contents, Contents::Mapped(..))).collect();
        let changed_path = |(path, contents): &&(PathBuf, Contents)| contents.has_changed(path).then(|| path.clone());
        // Checking a few files is not worth waking other threads.
        let first = match mapped.len() {
            ..64 => mapped.iter().filter_map(changed_path).min(),
            _ => mapped.par_iter().filter_map(changed_path).min(),
        };
        first.map_or(Ok(()), |path| Err(changed(&path)))
    }

    /// Takes an input that is already in memory.
    pub fn supply(&self, name: impl Into<PathBuf>, bytes: Arc<Vec<u8>>) -> Result<(&Path, &[u8])> {
        let (path, bytes) = self.hold(name, bytes);
        self.noted(path, bytes)
    }

    fn noted<'a>(&self, path: &'a Path, bytes: &'a [u8]) -> Result<(&'a Path, &'a [u8])> {
        self.source.recording().map_or(Ok(()), |recording| recording.note(path, bytes)).map(|()| (path, bytes))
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
        let mut paths: Vec<_> = self.files().map(|(path, _)| path).collect();
        paths.sort();
        paths.dedup();
        paths
    }
}

impl Drop for Store {
    /// `munmap` frees pages on one thread. Releasing them first with `madvise` can use every thread.
    #[allow(unsafe_code)]
    fn drop(&mut self) {
        #[cfg(target_os = "linux")]
        {
            use super::contents::PART;
            let maps = self.opened.iter().filter_map(|(_, (_, contents))| match contents {
                Contents::Mapped(map, _) if map.len() >= PART / 16 => Some(map),
                _ => None,
            });
            let parts: Vec<_> = maps.flat_map(|map| (0..map.len()).step_by(PART).map(move |at| (map, at))).collect();
            // Parsing arguments drops a store too, and must not start rayon's global pool before the caller has set it
            // up.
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

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::testing::assert_refused;

    #[test]
    fn a_file_that_was_read_keeps_its_bytes_whatever_becomes_of_it() {
        let folder = tempfile::tempdir().unwrap();
        for size in [100_000, 9_000_001] {
            let (path, store) = (folder.path().join("input"), Store::default());
            let bytes: Vec<u8> = (0..size).map(|at| (at % 251) as u8).collect();
            fs::write(&path, &bytes).unwrap();
            let first = store.open(&path).unwrap().1;
            fs::write(&path, "").unwrap();
            assert!(first == bytes && store.open(&path).unwrap().1 == bytes);
            store.check_unchanged().unwrap();
        }
    }

    #[test]
    #[cfg(unix)]
    #[allow(unsafe_code)]
    fn a_mapped_file_may_be_replaced_but_not_written() {
        let folder = tempfile::tempdir().unwrap();
        let [replaced, cut, new] = ["replaced", "cut", "new"].map(|name| folder.path().join(name));
        // SAFETY: no mapped byte is read.
        let store = Store::new(Some(unsafe { Mapping::new() }));
        for path in [&replaced, &cut] {
            fs::write(path, [7; 20_000]).unwrap();
            store.open(path).unwrap();
        }
        fs::write(&new, "other").and_then(|()| fs::rename(&new, &replaced)).unwrap();
        store.check_unchanged().unwrap();
        fs::write(&cut, "").unwrap();
        assert_refused(store.check_unchanged(), 1, &["cut", "changed"]);
    }
}
