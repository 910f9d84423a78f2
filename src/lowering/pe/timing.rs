//! Which pieces are marked as constant-time.

use super::program::Program;
use super::read::object::External;

/// Marks the pieces of marked objects, and those that were kept in place of theirs.
pub fn mark(program: &mut Program<'_>) {
    let mut kept = Vec::new();
    for object in program.objects.iter_mut().filter(|object| object.is_marked) {
        object.pieces.iter_mut().for_each(|piece| piece.is_marked = true);
    }
    for object in program.objects.iter().filter(|object| object.is_marked) {
        let defines = |external: &External| match *external {
            External::Defined { .. } => true,
            // A weak definition is a weak external whose default lies in the object.
            External::Weak { default } => program.symbol(object, object.own_entry(default)).piece().is_some(),
            _ => false,
        };
        let defined = object.globals().filter(|(_, external, _)| defines(external));
        kept.extend(defined.filter_map(|(.., id)| program.globals[id.index()].piece()));
    }
    // A function's cold part may lie in a section that is associated with its own.
    while let Some(id) = kept.pop() {
        if !std::mem::replace(&mut program.piece_mut(id).is_marked, true) {
            let object = program.object(id);
            kept.extend(object.followers(program.piece(id)).map(|index| object.piece_id(index)));
        }
    }
}
