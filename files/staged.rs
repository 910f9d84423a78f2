//! Products on their way to their paths. None arrives until all are whole.

use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::temporary::{Temporary, replace_all};
use super::{is_same, is_stream, lock};
use crate::model::error::{Error, Result, problem};

/// Where a link's products go.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Destination {
    /// To the plan's paths. The path `-` stands for memory.
    Files,
    Memory,
}

/// A finished file in memory, with the path that the plan gave it.
#[derive(Debug)]
pub struct Product {
    pub path: PathBuf,
    pub bytes: Vec<u8>,
    pub executable: bool,
}

/// A product that is being written. Dropping it leaves no trace.
pub struct Staged {
    path: PathBuf,
    executable: bool,
    body: Body,
}

enum Body {
    /// To be renamed over the path: a process that has the old file mapped keeps the old bytes.
    Temporary(Temporary),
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
            Destination::Files => Body::Temporary(Temporary::beside(path, size, executable).map_err(refused)?),
        };
        Ok(Self { path: path.into(), executable, body })
    }

    /// A file whose bytes are already made.
    pub fn whole(path: &Path, bytes: &[u8], executable: bool) -> Result<Self> {
        let staged = Self::new(path, bytes.len() as u64, executable, Destination::Files)?;
        staged.write_at(0, bytes).map(|()| staged)
    }

    /// The temporary file that would be left behind if the process were killed.
    pub(super) fn temporary_path(&self) -> Option<&Path> {
        if let Body::Temporary(file) = &self.body { file.name() } else { None }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// The product, if it is meant for memory.
    pub fn into_product(self) -> std::result::Result<Product, Self> {
        match self.body {
            Body::Memory(bytes) => Ok(Product { path: self.path, bytes: whole(bytes), executable: self.executable }),
            _ => Err(self),
        }
    }

    pub fn write_at(&self, offset: u64, bytes: &[u8]) -> Result<()> {
        match &self.body {
            Body::Temporary(file) => {
                file.write_at(offset, bytes).map_err(|source| Error::Io { path: self.path.clone(), source })
            }
            Body::Stream(all) | Body::Memory(all) => {
                let mut all = lock(all);
                let room = all.get_mut(offset as usize..offset as usize + bytes.len());
                room.ok_or_else(|| Error::internal("a write lies past the output's end"))?.copy_from_slice(bytes);
                Ok(())
            }
        }
    }
}

/// Reserves capacity for a size that an input states. Running out of memory gives an error, and no abort.
pub fn reserve(buffer: &mut Vec<u8>, size: u64) -> Result<()> {
    let refused = || Error::Io { path: format!("{size} bytes").into(), source: io::ErrorKind::OutOfMemory.into() };
    buffer.try_reserve(usize::try_from(size).map_err(|_| refused())?).map_err(|_| refused())
}

fn whole(bytes: Mutex<Vec<u8>>) -> Vec<u8> {
    bytes.into_inner().unwrap_or_else(PoisonError::into_inner)
}

/// Puts every product in its place, or none. `is_input` tells the files that must not be replaced.
pub fn commit(staged: Vec<Staged>, is_input: impl Fn(&Path) -> bool) -> Result<()> {
    check_paths(&staged, is_input)?;
    put_in_place(staged)
}

/// Puts every product in its place, or none, once `check_paths` has passed them.
pub fn put_in_place(staged: Vec<Staged>) -> Result<()> {
    let mut files = Vec::new();
    for Staged { path, body, .. } in staged {
        match body {
            Body::Memory(_) => {}
            // A write to a stream cannot be undone, so every stream is written before any file is replaced.
            Body::Stream(bytes) => pour(&path, &whole(bytes)).map_err(|source| Error::Io { path, source })?,
            Body::Temporary(file) => files.push((path, file)),
        }
    }
    // The output goes last, so that a build tool that sees it changed finds its companions too.
    files.reverse();
    replace_all(files)
}

/// Refuses two products at one path, and a product that would replace an input.
pub fn check_paths(staged: &[Staged], is_input: impl Fn(&Path) -> bool) -> Result<()> {
    let files: Vec<_> = staged.iter().filter(|it| matches!(it.body, Body::Temporary(_))).map(|it| &*it.path).collect();
    for (index, &path) in files.iter().enumerate() {
        let refuse = |problem| Err(Error::input(path.display(), problem));
        if files[..index].iter().any(|other| is_same(path, other)) {
            return refuse(problem!("two products would be written to it", "give one another path"));
        } else if is_input(path) {
            return refuse(problem!("it is both an input and a product", "write to another path"));
        }
    }
    Ok(())
}

/// Writes to a stream. It appends to a descriptor that leads to a plain file, such as a log, whose lines must stay.
fn pour(path: &Path, bytes: &[u8]) -> io::Result<()> {
    File::options().write(true).append(path.is_file()).open(path)?.write_all(bytes)
}
