//! Which sections are marked as constant-time.

use super::program::Program;
use crate::lowering::pe::read::object::External;

/// Marks the sections of marked objects, and the copies in other objects that were kept in place of theirs.
pub fn mark(program: &mut Program<'_>) {
    let mut kept = Vec::new();
    for object in program.objects.iter_mut().filter(|object| object.is_constant_time) {
        object.atoms.iter_mut().for_each(|atom| atom.is_constant_time = true);
    }
    for object in program.objects.iter().filter(|object| object.is_constant_time) {
        let defines = |external: &External| match *external {
            External::Defined { .. } => true,
            // A weak definition is a weak external whose default lies in the object.
            External::Weak { default } => program.symbol(object, object.own_entry(default)).atom().is_some(),
            _ => false,
        };
        let defined = object.globals().filter(|(_, external, _)| defines(external));
        kept.extend(defined.filter_map(|(.., id)| program.globals[id.index()].atom()));
    }
    // A function's cold part may lie in a section that is associated with its own.
    while let Some(id) = kept.pop() {
        if !std::mem::replace(&mut program.atom_mut(id).is_constant_time, true) {
            let object = program.object(id);
            kept.extend(object.followers(program.atom(id)).map(|index| object.atom_id(index)));
        }
    }
}
