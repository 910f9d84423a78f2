//! The only module that touches the file system.

use std::io;
use std::path::Path;

use crate::model::error::{Error, Result};

/// Reads a small input whole.
pub fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|error| unreadable(path, error))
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
