//! Extracts the archive members that initialise a common symbol. No undefined symbol would extract such a member, and
//! Fortran's `BLOCK DATA` relies on this when it lies in a library.

use foldhash::HashSet;

use crate::lowering::link::ids::FileId;
use crate::model::error::Result;

/// An object's global variables, by name.
pub trait Variables<'a> {
    fn commons(&self) -> impl Iterator<Item = &'a [u8]>;

    /// The variables that the object defines with a value, and not as common symbols.
    fn initialised(&self) -> impl Iterator<Item = &'a [u8]>;
}

/// For each variable that the objects leave common, the first member that gives it a value.
pub fn initialisers<'o, 'a, T: Variables<'a> + 'o>(
    objects: impl Iterator<Item = (FileId, &'o T)> + Clone,
    lazy_symbols: &[(&'a [u8], FileId)],
    open: impl Fn(FileId) -> Result<Option<T>>,
) -> Result<Vec<FileId>> {
    let mut wanted: HashSet<_> = objects.clone().flat_map(|(_, object)| object.commons()).collect();
    if wanted.is_empty() {
        return Ok(Vec::new());
    }
    let mut taken = Vec::new();
    for (file, object) in objects {
        taken.push(file);
        object.initialised().for_each(|name| _ = wanted.remove(name));
    }
    taken.sort_unstable();
    let mut members = Vec::new();
    for &(name, file) in lazy_symbols {
        if wanted.contains(name)
            && taken.binary_search(&file).is_err()
            && let Some(member) = open(file)?
            && member.initialised().any(|other| other == name)
        {
            member.initialised().for_each(|name| _ = wanted.remove(name));
            members.push(file);
        }
    }
    Ok(members)
}
