//! Records the files that a link reads, for a carrier, and replays them to a link that reads no disk.
//!
//! A carrier knows a file by its name alone. Where files of one name differ, it holds one for each time that the name
//! was read, in order. A link that is recorded or replayed therefore opens its files one after another.

use std::collections::{HashMap, VecDeque};
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::lock;
use crate::model::error::{Error, Result, problem};

#[derive(Clone)]
pub struct Retained {
    pub name: String,
    pub bytes: Arc<Vec<u8>>,
}

/// A file's name, less its folder.
pub fn bare_name(path: &Path) -> Result<&str> {
    let name = path.file_name().and_then(|name| name.to_str());
    let problem = || problem!("a carrier holds only files whose names are UTF-8", "rename it");
    name.ok_or_else(|| Error::input(path.display(), problem()))
}

#[derive(Default)]
pub struct Recording(Mutex<Reads>);

#[derive(Default)]
struct Reads {
    all: Vec<Retained>,
    /// The different contents that each name has had.
    contents: HashMap<String, Vec<Arc<Vec<u8>>>>,
    searches: Vec<Search>,
}

struct Search {
    /// What followed `-l`.
    library: OsString,
    /// The file names that the search tries, best first.
    names: Vec<OsString>,
    found: PathBuf,
}

impl Recording {
    pub fn note(&self, path: &Path, bytes: &[u8]) -> Result<()> {
        let (name, mut reads) = (bare_name(path)?.to_owned(), lock(&self.0));
        let known = reads.contents.entry(name.clone()).or_default();
        let same = known.iter().find(|other| ***other == bytes).cloned();
        let bytes = same.unwrap_or_else(|| known.push_mut(Arc::new(bytes.into())).clone());
        reads.all.push(Retained { name, bytes });
        Ok(())
    }

    pub fn note_search(&self, library: &OsStr, names: &[OsString], found: &Path) {
        lock(&self.0).searches.push(Search { library: library.into(), names: names.into(), found: found.into() });
    }

    /// The name of the file that `-l` found, if a replay, which sees all files in one folder, would find another first.
    pub fn shadowed(&self, library: &str) -> Option<String> {
        let reads = lock(&self.0);
        let search = reads.searches.iter().find(|search| search.library == library)?;
        let found = bare_name(&search.found).ok()?;
        let mut names = search.names.iter().filter_map(|name| bare_name(name.as_ref()).ok());
        (names.find(|name| reads.contents.contains_key(*name))? != found).then(|| found.into())
    }

    /// The reads in order. A name that always had the same contents is kept only once.
    pub fn take(&self) -> Vec<Retained> {
        let Reads { mut all, mut contents, .. } = std::mem::take(&mut *lock(&self.0));
        all.retain(|file| match contents.get(&file.name).map(Vec::len) {
            Some(1) => contents.remove(&file.name).is_some(),
            count => count.is_some(),
        });
        all
    }
}

pub struct Replay {
    /// For each name, the files still to be read. The last is served for every further read.
    waiting: Mutex<HashMap<String, VecDeque<Arc<Vec<u8>>>>>,
    /// The size of the largest product that the carrier has room for.
    pub room: u64,
}

impl Replay {
    pub fn new(files: &[Retained], room: u64) -> Self {
        let mut waiting = HashMap::<_, VecDeque<_>>::new();
        files.iter().for_each(|file| waiting.entry(file.name.clone()).or_default().push_back(file.bytes.clone()));
        Self { waiting: waiting.into(), room }
    }

    pub fn holds(&self, path: &Path) -> bool {
        bare_name(path).is_ok_and(|name| lock(&self.waiting).contains_key(name))
    }

    pub fn names(&self) -> Vec<OsString> {
        lock(&self.waiting).keys().map(Into::into).collect()
    }

    /// The next file of this name: a path that tells it from others of the name, and its bytes.
    pub fn read(&self, path: &Path) -> Result<(PathBuf, Arc<Vec<u8>>)> {
        let (name, mut waiting) = (bare_name(path)?, lock(&self.waiting));
        let next = waiting.get_mut(name).and_then(|files| match files.len() {
            1 => Some((name.into(), files.front()?.clone())),
            left => Some((format!("{left}/{name}").into(), files.pop_front()?)),
        });
        next.ok_or_else(|| Error::input(name, "the carrier holds no such file"))
    }
}
