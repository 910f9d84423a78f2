//! Which pieces the image holds.

use std::collections::HashMap;

use object::macho;

use super::program::Program;
use super::read::object::Object;
use super::read::pieces::{Class, Section};
use super::symbol::Flags;
use crate::lowering::link::collect::{Live, Marker};
use crate::lowering::link::ids::PieceId;

/// Without dead stripping, only what lost to another definition goes, and the FDEs that are not needed.
pub fn mark(program: &Program<'_>) -> Live {
    let supporters = supporters(program);
    let roots = |seed: usize, marker: &mut Marker<'_>| match program.objects.get(seed) {
        Some(object) => own_roots(program, object, marker),
        None => program.roots.iter().filter_map(|&id| program.symbol(id).piece()).for_each(|piece| marker.keep(piece)),
    };
    let edges = |id: PieceId, marker: &mut Marker<'_>| {
        let (object, piece) = program.object_and_piece(id);
        let follow = |marker: &mut Marker<'_>, referent| {
            if let Some(piece) = program.resolve(object, referent).1.piece() {
                marker.keep(piece);
            }
        };
        object.relocations(piece).iter().for_each(|relocation| follow(marker, relocation.referent));
        for frame in object.frames(id.index) {
            frame.personality.into_iter().chain(frame.lsda.map(|(lsda, _)| lsda)).for_each(|it| follow(marker, it));
            frame.fde.into_iter().for_each(|fde| marker.keep(object.piece_id(fde)));
        }
        if !supporters.is_empty() {
            supporters.get(&id).into_iter().flatten().for_each(|&piece| marker.keep(piece));
        }
    };
    Live::reachable(program.piece_counts(), program.objects.len() + 1, roots, edges)
}

/// The C names of an object's definitions that the image lacks.
pub fn dropped<'o, 'a>(object: &'o Object<'a>, live: &'o Live) -> impl Iterator<Item = &'a [u8]> + 'o {
    let is_dropped = |&index: &usize| object.home(index).is_some_and(|(piece, _)| !live.has(object.piece_id(piece)));
    (0..object.syms.len()).filter(is_dropped).filter_map(|index| object.name(index).strip_prefix(b"_"))
}

fn own_roots(program: &Program<'_>, object: &Object<'_>, marker: &mut Marker<'_>) {
    let (options, strips) = (program.options, program.plan.gc_sections);
    let has_clients = !program.shape.is_program() || program.plan.export_dynamic || options.exported.is_some();
    let mut lost = vec![false; object.pieces.len()];
    for (index, _, id) in object.globals() {
        let Some((home, _)) = object.home(index) else { continue };
        let (piece, symbol) = (object.piece_id(home), program.globals[id.index()]);
        if symbol.piece() != Some(piece) {
            lost[home as usize] = true;
        } else if !strips
            || object.pieces[home as usize].is_kept
            || symbol.is(Flags::EXPORTED) && (has_clients || symbol.is(Flags::OVERRIDES))
        {
            marker.keep(piece);
        }
    }
    for section in object.sections.iter().filter(|section| section.class != Class::Frames) {
        let all = !strips || is_root(section);
        let kept =
            section.pieces.clone().filter(|&it| (all || object.pieces[it as usize].is_kept) && !lost[it as usize]);
        kept.for_each(|index| marker.keep(object.piece_id(index)));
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

/// Sanitizers and profilers describe a piece in another, which is to live as long as what it refers to.
fn supporters(program: &Program<'_>) -> HashMap<PieceId, Vec<PieceId>> {
    let mut supporters = HashMap::<_, Vec<_>>::new();
    for object in &program.objects {
        let supports = |it: &&Section<'_>| it.flags.contains(macho::S_ATTR_LIVE_SUPPORT) && it.class == Class::Plain;
        for index in object.sections.iter().filter(supports).flat_map(|section| section.pieces.clone()) {
            let relocations = object.relocations(&object.pieces[index as usize]).iter();
            for target in relocations.filter_map(|relocation| program.resolve(object, relocation.referent).1.piece()) {
                supporters.entry(target).or_default().push(object.piece_id(index));
            }
        }
    }
    supporters
}
