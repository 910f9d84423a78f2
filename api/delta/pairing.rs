//! Pairs each export of the old library with the export of the new library that its clients would be bound to.

use std::collections::BTreeMap;

use foldhash::HashMap;

use crate::model::interface::{Entry, Surface};

/// One name's exports in each library, the default version first.
#[derive(Default)]
pub struct Name<'s> {
    pub old: Vec<&'s Entry>,
    pub new: Vec<&'s Entry>,
}

pub fn by_name<'s>(old: &'s Surface, new: &'s Surface) -> BTreeMap<&'s str, Name<'s>> {
    let mut names = BTreeMap::<_, Name<'_>>::new();
    let all = |surface: &'s Surface| surface.exports.iter().chain(&surface.other_versions);
    all(old).for_each(|entry| names.entry(&*entry.0.name).or_default().old.push(entry));
    all(new).for_each(|entry| names.entry(&*entry.0.name).or_default().new.push(entry));
    names
}

pub fn version(entry: &Entry) -> Option<&str> {
    entry.0.version.as_ref().map(|version| &*version.name)
}

fn by_version<'s>(entries: &[&'s Entry]) -> HashMap<Option<&'s str>, &'s Entry> {
    entries.iter().map(|&entry| (version(entry), entry)).collect()
}

impl<'s> Name<'s> {
    /// Each old export, with the new export to which the ELF loader would bind its clients. `first` is the first
    /// version that the new library defines, which the loader gives to unversioned references.
    pub fn successors(&self, first: Option<&'s str>) -> impl Iterator<Item = (&'s Entry, Option<&'s Entry>)> {
        let (new, default) = (by_version(&self.new), self.new.first().copied().filter(|it| !it.0.is_retired()));
        self.old.iter().map(move |&old| match version(old) {
            None => (old, new.get(&None).or(new.get(&first)).copied().or(default)),
            version => (old, new.get(&version).copied()),
        })
    }

    /// The old and the new export of each version that came, went, or became or ceased to be the default.
    pub fn differing_versions(&self) -> Vec<[Option<&'s Entry>; 2]> {
        let (old, new) = (by_version(&self.old), by_version(&self.new));
        let kept = self.old.iter().map(|&entry| [Some(entry), new.get(&version(entry)).copied()]);
        let added =
            self.new.iter().filter(|entry| !old.contains_key(&version(entry))).map(|&entry| [None, Some(entry)]);
        let is_retired = |entry: Option<&Entry>| Some(!entry?.0.version.as_ref()?.is_default);
        kept.chain(added).filter(|&[old, new]| is_retired(old) != is_retired(new)).collect()
    }
}
