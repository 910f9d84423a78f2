//! Garbage collection, which ld64 calls dead stripping: which atoms the image holds.

use std::collections::HashMap;

use object::macho;

use super::program::Program;
use crate::lowering::link::gc::{Live, Marker};
use crate::lowering::link::ids::AtomId;
use crate::lowering::macho::read::atoms::{Class, Section};
use crate::lowering::macho::read::object::Object;
use crate::lowering::macho::read::symbol::Flags;

/// Finds the live atoms. Without dead stripping, only losing definitions and unneeded FDEs are dropped.
pub fn mark(program: &Program<'_>) -> Live {
    let supporters = supporters(program);
    let roots = |seed: usize, marker: &mut Marker<'_>| match program.objects.get(seed) {
        Some(object) => own_roots(program, object, marker),
        None => program.roots.iter().filter_map(|&id| program.symbol(id).atom()).for_each(|atom| marker.keep(atom)),
    };
    let edges = |id: AtomId, marker: &mut Marker<'_>| {
        let (object, atom) = program.object_and_atom(id);
        let follow = |marker: &mut Marker<'_>, referent| {
            if let Some(atom) = program.resolve(object, referent).1.atom() {
                marker.keep(atom);
            }
        };
        object.relocations(atom).iter().for_each(|relocation| follow(marker, relocation.referent));
        for frame in object.frames(id.index) {
            frame.personality.into_iter().chain(frame.lsda.map(|(lsda, _)| lsda)).for_each(|it| follow(marker, it));
            frame.fde.into_iter().for_each(|fde| marker.keep(object.atom_id(fde)));
        }
        if !supporters.is_empty() {
            supporters.get(&id).into_iter().flatten().for_each(|&atom| marker.keep(atom));
        }
    };
    Live::reachable(program.atom_counts(), program.objects.len() + 1, roots, edges)
}

/// The C names of an object's definitions that the image lacks.
pub fn dropped<'o, 'a>(object: &'o Object<'a>, live: &'o Live) -> impl Iterator<Item = &'a [u8]> + 'o {
    let is_dropped = |&index: &usize| object.home(index).is_some_and(|(atom, _)| !live.has(object.atom_id(atom)));
    (0..object.syms.len()).filter(is_dropped).filter_map(|index| object.name(index).strip_prefix(b"_"))
}

fn own_roots(program: &Program<'_>, object: &Object<'_>, marker: &mut Marker<'_>) {
    let (options, strips) = (program.options, program.plan.gc_sections);
    let has_clients = !program.shape.is_program() || program.plan.export_dynamic || options.exported.is_some();
    let mut lost = vec![false; object.atoms.len()];
    for (index, _, id) in object.globals() {
        let Some((home, _)) = object.home(index) else { continue };
        let (atom, symbol) = (object.atom_id(home), program.globals[id.index()]);
        if symbol.atom() != Some(atom) {
            lost[home as usize] = true;
        } else if !strips
            || object.atoms[home as usize].is_kept
            || symbol.is(Flags::EXPORTED) && (has_clients || symbol.is(Flags::OVERRIDES))
        {
            marker.keep(atom);
        }
    }
    for section in object.sections.iter().filter(|section| section.class != Class::Frames) {
        let all = !strips || is_root(section);
        let kept = section.atoms.clone().filter(|&it| (all || object.atoms[it as usize].is_kept) && !lost[it as usize]);
        kept.for_each(|index| marker.keep(object.atom_id(index)));
    }
}

/// Whether the runtime finds the section's contents by itself.
fn is_root(section: &Section<'_>) -> bool {
    section.flags.contains(macho::S_ATTR_NO_DEAD_STRIP)
        || section.holds_hooks()
        || section.flags.typ() == macho::S_INTERPOSING
        || section.flags.typ() == macho::S_THREAD_LOCAL_INIT_FUNCTION_POINTERS
        || section.name == b"__interpose"
}

/// Maps each atom to the `S_ATTR_LIVE_SUPPORT` atoms that refer to it, and that are live if it is. Sanitizers and
/// profilers keep their metadata so.
fn supporters(program: &Program<'_>) -> HashMap<AtomId, Vec<AtomId>> {
    let mut supporters = HashMap::<_, Vec<_>>::new();
    for object in &program.objects {
        let supports = |it: &&Section<'_>| it.flags.contains(macho::S_ATTR_LIVE_SUPPORT) && it.class == Class::Plain;
        for index in object.sections.iter().filter(supports).flat_map(|section| section.atoms.clone()) {
            let relocations = object.relocations(&object.atoms[index as usize]).iter();
            for target in relocations.filter_map(|relocation| program.resolve(object, relocation.referent).1.atom()) {
                supporters.entry(target).or_default().push(object.atom_id(index));
            }
        }
    }
    supporters
}
