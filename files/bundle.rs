//! A product that is a folder, such as a `.dSYM` bundle. It takes an old one's place whole.
//!
//! No rename replaces a folder that holds files. So the new bundle is put together in a temporary folder beside its
//! path, the old one moves into that folder, and the new one moves out.

use std::path::{Path, PathBuf};
use std::{fs, io};

use tempfile::TempDir;

use super::is_stream;
use super::temporary::{PREFIX, Temporary, folder_of};
use crate::model::error::{Error, Result, problem};

/// Where a `.dSYM` bundle holds its DWARF.
pub const DWARF_FOLDER: &str = "Contents/Resources/DWARF";

const NEW: &str = "new";
const OLD: &str = "old";

/// Refuses a path at which a bundle would destroy more than a product does: any folder but an old bundle.
pub(super) fn check_replaceable(path: &Path) -> Result<()> {
    // Finder leaves `.DS_Store` wherever it has looked.
    let is_part = |entry: fs::DirEntry| match entry.file_name().to_str() {
        Some("Contents") => path.join(DWARF_FOLDER).is_dir(),
        name => name == Some(".DS_Store"),
    };
    if is_stream(path) || fs::read_dir(path).is_ok_and(|entries| !entries.flatten().all(is_part)) {
        let problem = problem!("it is not a .dSYM bundle, so it is not replaced by one", "name the bundle itself");
        return Err(Error::input(path.display(), problem));
    }
    Ok(())
}

/// The files under a folder, at any depth.
pub(super) fn contents(path: &Path) -> Vec<PathBuf> {
    let (mut all, mut folders) = (Vec::new(), vec![path.to_owned()]);
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let list = if entry.file_type().is_ok_and(|kind| kind.is_dir()) { &mut folders } else { &mut all };
            list.push(entry.path());
        }
    }
    all
}

/// A bundle that has reached its path. Unless it is kept, dropping it brings the old one back.
pub(super) struct Placed {
    path: PathBuf,
    work: TempDir,
    has_old: bool,
    has_new: bool,
}

impl Placed {
    /// `members` are the bundle's files, each with its path inside the bundle.
    pub fn new(path: &Path, members: Vec<(PathBuf, Temporary)>) -> io::Result<Self> {
        let work = tempfile::Builder::new().prefix(PREFIX).tempdir_in(folder_of(path))?;
        let [new, old] = [NEW, OLD].map(|name| work.path().join(name));
        for (inside, file) in members {
            let place = new.join(inside);
            fs::create_dir_all(folder_of(&place))?;
            file.replace(&place)?;
        }
        let has_old = path.symlink_metadata().is_ok();
        if has_old {
            fs::rename(path, old)?;
        }
        let mut placed = Self { path: path.into(), work, has_old, has_new: false };
        fs::rename(new, path)?;
        placed.has_new = true;
        Ok(placed)
    }

    pub fn keep(mut self) {
        (self.has_old, self.has_new) = (false, false);
    }
}

/// Errors are ignored, since the failure that led here is the one to report.
impl Drop for Placed {
    fn drop(&mut self) {
        if self.has_new {
            _ = fs::rename(&self.path, self.work.path().join(NEW));
        }
        if self.has_old && fs::rename(self.work.path().join(OLD), &self.path).is_err() {
            self.work.disable_cleanup(true);
        }
    }
}
