//! Which sections are marked as constant-time.

use super::program::{Program, Symbol};
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::job::Job;
use crate::lowering::pe::read::object::External;
use crate::model::error::{DiagnosticKind, problem};

/// Where the definitions lie that won the names which marked objects define.
pub fn kept_copies(program: &Program<'_>) -> Vec<(AtomId, u32)> {
    let kept = program.objects.iter().filter(|object| object.is_constant_time).flat_map(move |object| {
        let defines = move |external: &External| match *external {
            External::Defined { .. } => true,
            // A weak definition is a weak external whose default lies in the object.
            External::Weak { default } => program.symbol(object, object.own_entry(default)).atom().is_some(),
            _ => false,
        };
        object
            .globals()
            .filter(move |(_, external, _)| defines(external))
            .map(move |(.., id)| program.globals[id.index()])
    });
    kept.filter_map(|symbol| if let Symbol::At(atom, offset) = symbol { Some((atom, offset)) } else { None }).collect()
}

/// Marks the sections of marked objects, and the copies in other objects that were kept in place of theirs.
pub fn mark(job: &mut Job<'_>, program: &mut Program<'_>) {
    if !job.marked().is_empty() && !std::mem::take(&mut program.options.delay_loaded).is_empty() {
        let problem =
            problem!("no DLL is delay-loaded, since constant-time code is bound at load", "leave out /DELAYLOAD");
        job.warn(DiagnosticKind::ConstantTime, problem);
    }
    for object in program.objects.iter_mut().filter(|object| object.is_constant_time) {
        object.atoms.iter_mut().for_each(|atom| atom.is_constant_time = true);
    }
    let mut kept: Vec<_> = kept_copies(program).into_iter().map(|(atom, _)| atom).collect();
    // A function's cold part may lie in a section that is associated with its own.
    while let Some(id) = kept.pop() {
        if !std::mem::replace(&mut program.atom_mut(id).is_constant_time, true) {
            let object = program.object(id);
            kept.extend(object.followers(program.atom(id)).map(|index| object.atom_id(index)));
        }
    }
}
