//! Where a link's files come from. Only `Store` looks at this, so no phase of a link depends on it.

use std::ffi::OsString;
use std::path::Path;
use std::{fs, io};

use super::replay::{Recording, Replay};

#[derive(Default)]
pub enum Source {
    #[default]
    Disk,
    /// The disk, with a copy kept of each input, for a carrier.
    Recording(Recording),
    /// A carrier's files in memory, with no disk at all. It records too, to tell which of them the link reads.
    Replay(Replay, Recording),
}

impl Source {
    pub fn recording(&self) -> Option<&Recording> {
        match self {
            Self::Disk => None,
            Self::Recording(recording) | Self::Replay(_, recording) => Some(recording),
        }
    }

    pub fn exists(&self, path: &Path) -> bool {
        match self {
            Self::Disk | Self::Recording(_) => path.is_file(),
            Self::Replay(replay, _) => replay.holds(path),
        }
    }

    /// A replay knows its files by their names alone, so each of its folders holds them all.
    pub fn names_in(&self, folder: &Path) -> Option<Vec<OsString>> {
        if let Self::Replay(replay, _) = self {
            return Some(replay.names());
        }
        match fs::read_dir(folder.join(".")) {
            Ok(entries) => Some(entries.flatten().map(|entry| entry.file_name()).collect()),
            Err(error) => (error.kind() == io::ErrorKind::NotFound).then(Vec::new),
        }
    }
}
