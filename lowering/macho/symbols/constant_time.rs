//! Which atoms are marked as constant-time.

use crate::lowering::constant_time::spread;
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::lowering::macho::read::object::{Entry, Object};
use crate::lowering::macho::read::symbol::Symbol;
use crate::model::error::Result;

/// Marks the atoms of marked objects, and those that were kept in place of theirs.
pub fn mark<'a>(job: &mut Job<'_>, objects: &mut [Object<'a>], globals: &[Symbol], files: &[File<'a>]) -> Result<()> {
    spread(job, files, objects.iter_mut().map(|object| (object.file, &mut object.is_constant_time)))?;
    let mut kept = Vec::new();
    for object in objects.iter_mut().filter(|object| object.is_constant_time) {
        object.atoms.iter_mut().for_each(|atom| atom.is_constant_time = true);
        let defined = object.globals().filter(|(_, sym, _)| Entry::of(sym) == Entry::Definition);
        kept.extend(defined.filter_map(|(.., id)| globals[id.index()].atom()));
    }
    kept.into_iter().for_each(|atom| objects[atom.object.index()].atoms[atom.index as usize].is_constant_time = true);
    Ok(())
}
