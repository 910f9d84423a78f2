//! Keeps one of the COMDATs that share a name.
//!
//! A copy that breaks its selection's rule is kept too, and so is then reported as a duplicate.

use hashbrown::HashMap;
use object::pe;
use rayon::prelude::*;

use super::program::{Program, is_mingw};
use crate::lowering::link::ids::{AtomId, ObjectId, SymbolId};
use crate::lowering::link::winners::{Claim, Rank, Winners};
use crate::lowering::pe::read::object::{External, Object};
use crate::lowering::pe::read::sections::InputSection;

pub fn select(program: &mut Program<'_>) {
    let objects = &program.objects;
    let winners = Winners::choose(program.names.all().len(), objects.len(), |file| {
        leaders(&objects[file]).map(|(name, atom)| Claim { name, rank: Rank(1), index: atom as usize })
    });
    let first = |name| winners.of(name).map(|it| AtomId { object: ObjectId::new(it.file), index: it.index as u32 });
    let sized = objects.par_iter().flat_map_iter(|object| {
        let is_sized = |atom: u32| object.atoms[atom as usize].selection == pe::IMAGE_COMDAT_SELECT_LARGEST;
        leaders(object).filter(move |&(_, atom)| is_sized(atom)).map(|(name, atom)| (name, object.atom_id(atom)))
    });
    let mut largest = HashMap::new();
    for (name, atom) in sized.collect::<Vec<_>>() {
        let best = largest.entry(name).or_insert(first(name).unwrap_or(atom));
        if program.atom(atom).size > program.atom(*best).size {
            *best = atom;
        }
    }

    // Each with the winner, if that is less strictly aligned: the code beside a copy may rely on the copy's alignment.
    let losers = |object: &Object<'_>| -> Vec<(u32, Option<AtomId>)> {
        let loses = |(name, atom): (SymbolId, u32)| {
            let winner = largest.get(&name).copied().or(first(name)).filter(|&it| it != object.atom_id(atom))?;
            let (copy, kept) = (&object.atoms[atom as usize], program.atom(winner));
            yields(copy, kept, is_mingw(program.plan)).then_some((atom, (kept.align < copy.align).then_some(winner)))
        };
        leaders(object).filter_map(loses).collect()
    };
    let losers: Vec<_> = objects.par_iter().map(losers).collect();
    for (object, losers) in losers.iter().enumerate() {
        for (atom, winner) in losers.iter().filter_map(|&(atom, winner)| Some((atom, winner?))) {
            let align = program.objects[object].atoms[atom as usize].align;
            program.atom_mut(winner).align = align.max(program.atom(winner).align);
        }
    }
    let objects = program.objects.par_iter_mut().zip(losers);
    objects.for_each(|(object, losers)| losers.into_iter().for_each(|(atom, _)| object.discard(atom)));
}

fn leaders(object: &Object<'_>) -> impl Iterator<Item = (SymbolId, u32)> {
    object.globals().filter_map(|(_, external, name)| match external {
        External::Defined { atom, leads: true, .. } | External::Signature { atom } => Some((name, atom)),
        _ => None,
    })
}

fn yields(copy: &InputSection<'_>, winner: &InputSection<'_>, is_mingw: bool) -> bool {
    match copy.selection {
        pe::IMAGE_COMDAT_SELECT_NODUPLICATES => false,
        // GNU as pads sections, and clang does not.
        pe::IMAGE_COMDAT_SELECT_SAME_SIZE => is_mingw || copy.size == winner.size,
        pe::IMAGE_COMDAT_SELECT_EXACT_MATCH => (copy.size, copy.bytes) == (winner.size, winner.bytes),
        _ => true,
    }
}
