//! Looks for files along the library folders.

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::files::Store;
use crate::lowering::plan::{Input, Plan, Source};

/// Past this many pairs of a library and a folder, listing each folder once is cheaper than trying every pair.
const MOST_PROBES: usize = 1024;

pub struct Folders<'a> {
    plan: &'a Plan,
    store: &'a Store,
    listing: Option<Listing>,
}

/// Which library folders hold which files. A folder is given by its index in `Plan::library_paths`.
#[derive(Default)]
struct Listing {
    /// The folders that hold a file, by its name in lower case, since a file system may ignore case.
    holders: HashMap<OsString, Vec<usize>>,
    /// The folders that can be searched but not listed.
    unlisted: Vec<usize>,
}

impl<'a> Folders<'a> {
    /// The plan's folders, ready for the search of these inputs.
    pub fn new(plan: &'a Plan, store: &'a Store, inputs: &[Input]) -> Self {
        let libraries = inputs.iter().filter(|input| matches!(input.source, Source::Library(_))).count();
        let is_long = libraries * plan.library_paths.len() > MOST_PROBES;
        Self { plan, store, listing: is_long.then(|| Listing::new(plan, store)) }
    }

    /// The files of these names, folder by folder: first the plan's folders, and then `more`.
    pub fn find<'s>(&'s self, names: &'s [OsString], more: &'s [PathBuf]) -> impl Iterator<Item = PathBuf> + 's {
        let has_folder = |name| Path::new(name).components().count() > 1;
        let places: Vec<_> = match &self.listing {
            Some(listing) if !names.iter().any(has_folder) => listing.candidates(names),
            _ => (0..self.plan.library_paths.len()).collect(),
        };
        let folders = places.into_iter().map(|place| &self.plan.library_paths[place]).chain(more);
        let paths = folders.flat_map(move |folder| names.iter().map(move |name| self.plan.rooted(folder).join(name)));
        paths.filter(|path| self.store.exists(path))
    }
}

impl Listing {
    fn new(plan: &Plan, store: &Store) -> Self {
        let mut listing = Self::default();
        for (place, folder) in plan.library_paths.iter().enumerate() {
            match store.names_in(&plan.rooted(folder)) {
                None => listing.unlisted.push(place),
                Some(names) => names
                    .iter()
                    .for_each(|name| listing.holders.entry(name.to_ascii_lowercase()).or_default().push(place)),
            }
        }
        listing
    }

    fn candidates(&self, names: &[OsString]) -> Vec<usize> {
        let holders = names.iter().filter_map(|name| self.holders.get(&name.to_ascii_lowercase())).flatten();
        let mut places: Vec<_> = holders.chain(&self.unlisted).copied().collect();
        places.sort_unstable();
        places.dedup();
        places
    }
}
