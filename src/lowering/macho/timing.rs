//! Which pieces are marked as constant-time.

use super::program::Program;
use super::read::object::Entry;
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::lowering::timing::spread;

/// Marks the pieces of marked objects, and those that were kept in place of theirs.
pub fn mark<'a>(job: &mut Job<'_>, program: &mut Program<'a>, files: &[File<'a>]) {
    spread(job, files, program.objects.iter_mut().map(|object| (object.file, &mut object.is_marked)));
    let mut kept = Vec::new();
    for object in program.objects.iter_mut().filter(|object| object.is_marked) {
        object.pieces.iter_mut().for_each(|piece| piece.is_marked = true);
        let defined = object.globals().filter(|(_, sym, _)| Entry::of(sym) == Entry::Definition);
        kept.extend(defined.filter_map(|(.., id)| program.globals[id.index()].piece()));
    }
    kept.into_iter().for_each(|piece| program.piece_mut(piece).is_marked = true);
}
