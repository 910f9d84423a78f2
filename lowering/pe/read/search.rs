//! Finds files as Windows' tools do: in the current folder, then in each library folder, ignoring case.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::files::Store;

/// After this many searches, listing each folder once is cheaper than trying each for every name.
const MOST_PROBED: usize = 16;

/// The paths that have each name, by the name in lower case, in the folders' order.
type Listing = HashMap<OsString, Vec<PathBuf>>;

pub struct Search<'s> {
    store: &'s Store,
    folders: &'s [PathBuf],
    searches: usize,
    listing: Option<Listing>,
}

impl<'s> Search<'s> {
    pub fn new(store: &'s Store, folders: &'s [PathBuf]) -> Self {
        Self { store, folders, searches: 0, listing: None }
    }

    /// A file whose name matches exactly is preferred to one that differs in case.
    pub fn find(&mut self, name: &Path) -> Option<PathBuf> {
        if self.store.exists(name) {
            return Some(name.into());
        }
        self.searches += 1;
        if self.searches == MOST_PROBED {
            self.listing = self.list();
        }
        let Some(listing) = self.listing.as_ref().filter(|_| name.components().count() == 1) else {
            return self.store.find_in_any_case(name, self.folders);
        };
        let paths = listing.get(&name.as_os_str().to_ascii_lowercase())?;
        paths.iter().find(|path| path.ends_with(name) && self.store.exists(path)).or(paths.first()).cloned()
    }

    /// There is no listing if a folder can be searched but not listed.
    fn list(&self) -> Option<Listing> {
        let mut listing = Listing::default();
        for folder in [Path::new("")].into_iter().chain(self.folders.iter().map(PathBuf::as_path)) {
            let mut names = self.store.names_in(folder)?;
            names.sort();
            names.iter().for_each(|name| listing.entry(name.to_ascii_lowercase()).or_default().push(folder.join(name)));
        }
        Some(listing)
    }
}
