//! The only module that touches the file system.
//!
//! Every read goes through a `Store`, whose source is the disk, a recording of it, or a replay from memory. Every
//! write goes through a `Staged` file. The functions here only answer questions about paths.

mod bundle;
mod contents;
mod mapping;
pub mod replay;
mod source;
mod staged;
mod store;
mod temporary;

use std::io;
use std::path::{Component, Path, PathBuf, Prefix};
use std::sync::{Mutex, MutexGuard, PoisonError};

pub use self::bundle::DWARF_FOLDER;
pub use self::mapping::Mapping;
pub use self::staged::{Destination, Product, Staged, check_paths, commit, put_in_place, reserve};
pub use self::store::Store;
use crate::model::error::{Error, problem};

/// The path that stands for standard output. The library does not print, so it hands such a product back.
pub const STANDARD_OUTPUT: &str = "-";

/// Paths that name the process's open descriptors, which may lead to plain files.
const DESCRIPTORS: [&str; 4] = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc/self/fd"];

pub fn size(path: &Path) -> Option<u64> {
    path.metadata().ok().map(|metadata| metadata.len())
}

pub fn is_folder(path: &Path) -> bool {
    path.is_dir()
}

pub fn absolute(path: &Path) -> PathBuf {
    std::path::absolute(path).unwrap_or_else(|_| path.into())
}

/// The time of the last change, in seconds since 1970; 0 if it is not known.
pub fn modified(path: &Path) -> u64 {
    let time = path.metadata().and_then(|metadata| metadata.modified()).ok();
    time.and_then(|time| time.duration_since(std::time::UNIX_EPOCH).ok()).map_or(0, |age| age.as_secs())
}

/// Whether `a` was last changed after `b` was.
pub fn is_newer(a: &Path, b: &Path) -> bool {
    let [a, b] = [a, b].map(|path| path.metadata().and_then(|metadata| metadata.modified()).ok());
    a.zip(b).is_some_and(|(a, b)| a > b)
}

pub fn is_executable(path: &Path) -> bool {
    #[cfg(unix)]
    let has_bit = |metadata: std::fs::Metadata| std::os::unix::fs::MetadataExt::mode(&metadata) & 0o100 != 0;
    #[cfg(not(unix))]
    let has_bit = |_| false;
    path.metadata().is_ok_and(has_bit)
}

/// Whether the path stands for something that is already open, and so says nothing of the file's name.
pub fn is_descriptor(path: &Path) -> bool {
    path == STANDARD_OUTPUT || DESCRIPTORS.iter().any(|name| path.starts_with(name))
}

/// Whether the path names a device, a pipe or a descriptor, which is written to and never replaced.
fn is_stream(path: &Path) -> bool {
    // Windows has no metadata for a device such as `NUL`, but makes its absolute path `\\.\NUL`.
    let is_device =
        |part: Component<'_>| matches!(part, Component::Prefix(it) if matches!(it.kind(), Prefix::DeviceNS(_)));
    DESCRIPTORS.iter().any(|name| path.starts_with(name))
        || cfg!(windows) && absolute(path).components().any(is_device)
        || path.metadata().is_ok_and(|found| !found.is_file() && !found.is_dir())
}

/// The path of a companion file, which `name` derives from the output's. Standard output and devices have none.
pub fn beside(output: &Path, name: impl FnOnce(&Path) -> PathBuf) -> Option<PathBuf> {
    (output != STANDARD_OUTPUT && !is_stream(output)).then(|| name(output))
}

/// The path with its symbolic links followed, if it leads anywhere.
pub fn real(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.into())
}

/// Whether two paths lead to one file, which need not exist yet.
pub fn is_same(a: &Path, b: &Path) -> bool {
    let in_real_folder = |path: &Path| Some(absolute(path).parent()?.canonicalize().ok()?.join(path.file_name()?));
    let real = |path: &Path| path.canonicalize().ok().or_else(|| in_real_folder(path)).unwrap_or_else(|| path.into());
    real(a) == real(b)
}

pub fn lies_within(path: &Path, folder: &Path) -> bool {
    matches!((path.canonicalize(), folder.canonicalize()), (Ok(path), Ok(folder)) if path.starts_with(&folder))
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn changed(path: &Path) -> Error {
    Error::input(path.display(), problem!("it changed while it was being read", "try again once it is whole"))
}

/// Naming a file that is not there is the user's mistake; any other refusal is the machine's.
fn unreadable(path: &Path, source: io::Error) -> Error {
    use io::ErrorKind::{InvalidFilename, InvalidInput, NotADirectory, NotFound, UnexpectedEof};
    match source.kind() {
        NotFound => Error::input(path.display(), problem!("no such file", "check the path")),
        UnexpectedEof => changed(path),
        // Systems differ in the error that they give for reading a directory.
        _ if path.is_dir() => Error::input(path.display(), problem!("it is a directory", "name a file")),
        NotADirectory | InvalidFilename | InvalidInput => Error::input(path.display(), source),
        _ => Error::Io { path: path.into(), source },
    }
}
