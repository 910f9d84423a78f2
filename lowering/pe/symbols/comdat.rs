//! COMDAT selection: keeps one of the sections that several objects define under one name.
//!
//! An inline function, a template's instance or a string literal is compiled into every object that uses it. ELF wraps
//! the copies in section groups. COFF marks each section `IMAGE_SCN_LNK_COMDAT`, and the next symbol in it after the
//! section's own, here called its leader, gives it its name. The section symbol's auxiliary record states what is to
//! happen when two sections have the same (PE Format, "COMDAT Sections"):
//!
//! ```text
//! 1  NODUPLICATES  an error. Compilers use it for an ordinary function, only so that it can be collected as garbage
//! 2  ANY           one is kept: here, the first in the order of the inputs
//! 3  SAME_SIZE     the same, but sizes that differ are an error
//! 4  EXACT_MATCH   the same, but contents that differ are an error
//! 5  ASSOCIATIVE   it has no name, and is kept exactly when the section that the record names is
//! 6  LARGEST       the largest is kept
//! ```
//!
//! Associative sections take the place of a group's other members: that is how a function's unwind data is kept or
//! dropped with it.
//!
//! Selection comes before symbols are bound, and a discarded copy defines nothing. A copy that breaks its rule is
//! simply not discarded, and so is then reported like any other duplicate definition.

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

    // The copies to discard. Each comes with the winner if the winner is less strictly aligned, and so has to be
    // raised: the code in the loser's object may rely on the loser's alignment.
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

/// Whether the selection lets `copy` be discarded in favour of `winner`.
fn yields(copy: &InputSection<'_>, winner: &InputSection<'_>, is_mingw: bool) -> bool {
    match copy.selection {
        pe::IMAGE_COMDAT_SELECT_NODUPLICATES => false,
        // MinGW allows sizes to differ, since GNU as pads sections and clang does not.
        pe::IMAGE_COMDAT_SELECT_SAME_SIZE => is_mingw || copy.size == winner.size,
        pe::IMAGE_COMDAT_SELECT_EXACT_MATCH => (copy.size, copy.bytes) == (winner.size, winner.bytes),
        _ => true,
    }
}
