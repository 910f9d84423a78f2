//! Products on their way to their paths. None arrives until all are whole.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::bundle::{self, Placed};
use super::temporary::{Temporary, folder_of, replace_all};
use super::{is_same, is_stream, lies_within, lock};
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
    /// The bundle that the file is a member of. `path` then starts with it.
    pub bundle: Option<PathBuf>,
}

impl Product {
    /// Starts the file on its way to its path, taken from a folder.
    pub fn stage_in(&self, folder: &Path) -> Result<Staged> {
        let path = folder.join(&self.path);
        let Some(bundle) = &self.bundle else { return Staged::whole(&path, &self.bytes, self.executable) };
        let staged = Staged::member(&folder.join(bundle), &path, self.bytes.len() as u64, Destination::Files)?;
        staged.write_at(0, &self.bytes).map(|()| staged)
    }
}

/// A product that is being written. Dropping it leaves no trace.
pub struct Staged {
    path: PathBuf,
    executable: bool,
    bundle: Option<PathBuf>,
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
        Ok(Self { path: path.into(), executable, bundle: None, body })
    }

    /// A file of a bundle, which is a folder that replaces an earlier one whole. `path` starts with the bundle's.
    pub fn member(bundle: &Path, path: &Path, size: u64, destination: Destination) -> Result<Self> {
        let body = match destination {
            Destination::Memory => Self::new(path, size, false, destination)?.body,
            Destination::Files => {
                bundle::check_replaceable(bundle)?;
                let file = Temporary::beside(bundle, size, false);
                Body::Temporary(file.map_err(|source| Error::Io { path: bundle.into(), source })?)
            }
        };
        Ok(Self { path: path.into(), executable: false, bundle: Some(bundle.into()), body })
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
            Body::Memory(bytes) => {
                Ok(Product { path: self.path, bytes: whole(bytes), executable: self.executable, bundle: self.bundle })
            }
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
    let (mut files, mut bundles) = (Vec::new(), BTreeMap::<_, Vec<_>>::new());
    for Staged { path, bundle, body, .. } in staged {
        match body {
            Body::Memory(_) => {}
            // A write to a stream cannot be undone, so every stream is written before any file is replaced.
            Body::Stream(bytes) => pour(&path, &whole(bytes)).map_err(|source| Error::Io { path, source })?,
            Body::Temporary(file) => match bundle {
                Some(bundle) => {
                    let inside = path.strip_prefix(&bundle).map_err(Error::internal)?.to_owned();
                    bundles.entry(bundle).or_default().push((inside, file));
                }
                None => files.push((path, file)),
            },
        }
    }
    let place =
        |(path, members): (PathBuf, _)| Placed::new(&path, members).map_err(|source| Error::Io { path, source });
    let placed = bundles.into_iter().map(place).collect::<Result<Vec<_>>>()?;
    // The output goes last, so that a build tool that sees it changed finds its companions too.
    files.reverse();
    replace_all(files)?;
    placed.into_iter().for_each(Placed::keep);
    Ok(())
}

/// Refuses two products at one path, and a product that would replace an input.
pub fn check_paths(staged: &[Staged], is_input: impl Fn(&Path) -> bool) -> Result<()> {
    let on_disk = || staged.iter().filter(|it| matches!(it.body, Body::Temporary(_)));
    let mut bundles: Vec<_> = on_disk().filter_map(|it| it.bundle.as_deref()).collect();
    bundles.dedup();
    let files = on_disk().filter(|it| it.bundle.is_none()).map(|it| &*it.path);
    let paths: Vec<_> = bundles.iter().copied().chain(files).collect();
    for (index, &path) in paths.iter().enumerate() {
        let refuse = |problem| Err(Error::input(path.display(), problem));
        let is_bundle = index < bundles.len();
        if paths[..index].iter().any(|other| is_same(path, other)) {
            return refuse(problem!("two products would be written to it", "give one another path"));
        } else if bundles.iter().any(|bundle| lies_within(folder_of(path), bundle)) {
            return refuse(problem!("it lies in a bundle that the link replaces", "write to another path"));
        } else if is_input(path) {
            return refuse(problem!("it is both an input and a product", "write to another path"));
        } else if is_bundle && bundle::contents(path).iter().any(|file| is_input(file)) {
            return refuse(problem!("it holds an input, which replacing it would destroy", "move that out"));
        }
    }
    Ok(())
}

/// Writes to a stream. It appends to a descriptor that leads to a plain file, such as a log, whose lines must stay.
fn pour(path: &Path, bytes: &[u8]) -> io::Result<()> {
    File::options().write(true).append(path.is_file()).open(path)?.write_all(bytes)
}
