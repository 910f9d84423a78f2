//! A new file that takes an old one's place in one step, on each host.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};

use tempfile::{NamedTempFile, TempPath};

use crate::model::error::{Error, Result};

/// How the name of each temporary file and folder starts.
pub const PREFIX: &str = ".downhaul-";

/// A product's file until it is renamed into place. Dropping the value removes the file.
pub struct Temporary {
    file: File,
    /// `None` for Linux's `O_TMPFILE`, a file with no name, which leaves nothing behind even if the process is killed.
    name: Option<TempPath>,
}

impl Temporary {
    /// An empty file of this size, in the folder of `path`.
    pub fn beside(path: &Path, size: u64, executable: bool) -> io::Result<Self> {
        let mode = if executable { 0o777 } else { 0o666 };
        let (file, name) = match nameless::create(folder_of(path), mode) {
            Some(file) => (file, None),
            None => {
                let (file, name) = with_new_name(path, |name| create(name, mode))?.into_parts();
                (file, Some(name))
            }
        };
        file.set_len(size)?;
        Ok(Self { file, name })
    }

    pub fn name(&self) -> Option<&Path> {
        self.name.as_deref()
    }

    /// Any number of threads may write at once.
    #[cfg(unix)]
    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> io::Result<()> {
        std::os::unix::fs::FileExt::write_all_at(&self.file, bytes, offset)
    }

    /// Any number of threads may write at once: `seek_write` moves the file's cursor, but no write depends on it.
    #[cfg(windows)]
    pub fn write_at(&self, mut offset: u64, mut bytes: &[u8]) -> io::Result<()> {
        while !bytes.is_empty() {
            match std::os::windows::fs::FileExt::seek_write(&self.file, bytes, offset)? {
                0 => return Err(io::ErrorKind::WriteZero.into()),
                written => (offset, bytes) = (offset + written as u64, &bytes[written..]),
            }
        }
        Ok(())
    }

    pub fn replace(self, path: &Path) -> io::Result<()> {
        let name = match self.name {
            Some(name) => name,
            None => with_new_name(path, |name| nameless::link(&self.file, name))?.into_temp_path(),
        };
        // A file that is open for writing cannot be run.
        drop(self.file);
        match name.persist(path) {
            Err(failure) if cfg!(windows) && path.is_file() => replace_in_use(failure.path, path),
            outcome => Ok(outcome?),
        }
    }
}

/// Renames each file to its path, in order. If one fails, the earlier paths get their old contents back.
pub fn replace_all(files: Vec<(PathBuf, Temporary)>) -> Result<()> {
    let (count, mut replaced) = (files.len(), Vec::<(PathBuf, _)>::new());
    for (path, file) in files {
        // Nothing can fail after the last rename, so that path needs no backup.
        let earlier = if replaced.len() + 1 == count { Ok(None) } else { keep_earlier(&path) };
        match earlier.and_then(|earlier| file.replace(&path).map(|()| earlier)) {
            Ok(earlier) => replaced.push((path, earlier)),
            Err(source) => {
                replaced.into_iter().for_each(|(path, earlier)| restore(&path, earlier));
                return Err(Error::Io { path, source });
            }
        }
    }
    Ok(())
}

/// Backs up the file at a path under a temporary name. `None` if there is no such file.
fn keep_earlier(path: &Path) -> io::Result<Option<TempPath>> {
    let linked = with_new_name(path, |name| fs::hard_link(path, name)).map(NamedTempFile::into_temp_path);
    // Not every file system has hard links.
    match linked.or_else(|_| copy_beside(path)) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(None),
        kept => kept.map(Some),
    }
}

/// Undoes a replacement. Errors are ignored, since the failure that led here is the one to report.
fn restore(path: &Path, earlier: Option<TempPath>) {
    match earlier {
        Some(kept) => _ = kept.persist(path),
        None => _ = fs::remove_file(path),
    }
}

/// Copies a file to a temporary name, with its modification time, by which build tools judge it.
fn copy_beside(path: &Path) -> io::Result<TempPath> {
    let mut original = File::open(path)?;
    let metadata = original.metadata()?;
    let mut copy = with_new_name(path, |name| create(name, 0o666))?;
    io::copy(&mut original, copy.as_file_mut())?;
    copy.as_file().set_modified(metadata.modified()?)?;
    // A file system that has no hard links may have no permissions either.
    _ = copy.as_file().set_permissions(metadata.permissions());
    Ok(copy.into_temp_path())
}

/// Windows does not replace a file that is loaded or mapped, but lets it be moved aside.
fn replace_in_use(new: TempPath, path: &Path) -> io::Result<()> {
    let old = with_new_name(path, |name| fs::rename(path, name))?.into_temp_path();
    Ok(new.persist(path).inspect_err(|_| restore(path, Some(old)))?)
}

/// Has `make` make a file beside `path`, under a name that is not in use.
fn with_new_name<T>(path: &Path, make: impl FnMut(&Path) -> io::Result<T>) -> io::Result<NamedTempFile<T>> {
    tempfile::Builder::new().prefix(PREFIX).make_in(folder_of(path), make)
}

pub fn folder_of(path: &Path) -> &Path {
    path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(".".as_ref())
}

#[cfg(unix)]
fn create(name: &Path, mode: u32) -> io::Result<File> {
    std::os::unix::fs::OpenOptionsExt::mode(File::options().write(true).create_new(true), mode).open(name)
}

#[cfg(windows)]
fn create(name: &Path, _mode: u32) -> io::Result<File> {
    File::create_new(name)
}

#[cfg(target_os = "linux")]
mod nameless {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, Mode, OFlags};

    use super::{File, Path, PathBuf, io};

    /// Opens an `O_TMPFILE`. Gives `None` if the file system lacks those, or if `/proc`, which `link` needs, is
    /// missing.
    pub fn create(folder: &Path, mode: u32) -> Option<File> {
        let flags = OFlags::TMPFILE | OFlags::WRONLY | OFlags::CLOEXEC;
        let file = File::from(rustix::fs::open(folder, flags, Mode::from(mode)).ok()?);
        descriptor(&file).exists().then_some(file)
    }

    pub fn link(file: &File, name: &Path) -> io::Result<()> {
        Ok(rustix::fs::linkat(CWD, descriptor(file), CWD, name, AtFlags::SYMLINK_FOLLOW)?)
    }

    fn descriptor(file: &File) -> PathBuf {
        format!("/proc/self/fd/{}", file.as_raw_fd()).into()
    }
}

#[cfg(not(target_os = "linux"))]
mod nameless {
    use super::{File, Path, io};

    pub fn create(_folder: &Path, _mode: u32) -> Option<File> {
        None
    }

    pub fn link(_file: &File, _name: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }
}
