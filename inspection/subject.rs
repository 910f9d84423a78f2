//! The file that is being inspected, on the disk or in memory.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::files::{Mapping, Store};
use crate::model::error::Result;

#[derive(Clone, Debug)]
pub struct Subject {
    /// Its path, or only a name for messages if it is in memory.
    pub name: PathBuf,
    bytes: Option<Arc<Vec<u8>>>,
    pub mapping: Option<Mapping>,
}

impl Subject {
    pub fn new(name: PathBuf, bytes: Option<Vec<u8>>) -> Self {
        Self { name, bytes: bytes.map(Arc::new), mapping: None }
    }

    pub fn path_on_disk(&self) -> Option<&Path> {
        self.bytes.is_none().then_some(&self.name)
    }

    /// The file's name and bytes, for as long as the store lasts.
    pub fn open<'s>(&self, store: &'s Store) -> Result<(&'s Path, &'s [u8])> {
        self.bytes.as_ref().map_or_else(|| store.open(&self.name), |bytes| store.supply(&self.name, bytes.clone()))
    }

    /// Calls `then` with the file's bytes, and a store for opening related files.
    /// Fails if a mapped file changes meanwhile.
    pub fn read<T>(&self, then: impl FnOnce(&[u8], &Store) -> Result<T>) -> Result<T> {
        let store = Store::new(self.mapping);
        let outcome = match &self.bytes {
            Some(bytes) => then(bytes, &store),
            None => then(store.open(&self.name)?.1, &store),
        };
        store.check_unchanged().and(outcome)
    }
}
