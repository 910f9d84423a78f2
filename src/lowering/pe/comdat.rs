//! Keeps one of the COMDATs that share a name.
//!
//! A copy that breaks its selection's rule is kept too, and so is then reported as a duplicate.

use hashbrown::HashMap;
use object::pe;
use rayon::prelude::*;

use super::program::{Program, is_mingw};
use super::read::object::{External, Object};
use super::read::pieces::Piece;
use crate::lowering::link::ids::{ObjectId, PieceId, SymbolId};
use crate::lowering::link::winners::{Claim, Rank, Winners};

pub fn select(program: &mut Program<'_>) {
    let objects = &program.objects;
    let winners = Winners::choose(program.names.all().len(), objects.len(), |file| {
        leaders(&objects[file]).map(|(name, piece)| Claim { name, rank: Rank(1), index: piece as usize })
    });
    let first = |name| winners.of(name).map(|it| PieceId { object: ObjectId::new(it.file), index: it.index as u32 });
    let sized = objects.par_iter().flat_map_iter(|object| {
        let is_sized = |piece: u32| object.pieces[piece as usize].selection == pe::IMAGE_COMDAT_SELECT_LARGEST;
        leaders(object).filter(move |&(_, piece)| is_sized(piece)).map(|(name, piece)| (name, object.piece_id(piece)))
    });
    let mut largest = HashMap::new();
    for (name, piece) in sized.collect::<Vec<_>>() {
        let best = largest.entry(name).or_insert(first(name).unwrap_or(piece));
        if program.piece(piece).size > program.piece(*best).size {
            *best = piece;
        }
    }

    // Each with the winner, if that is less strictly aligned: the code beside a copy may rely on the copy's alignment.
    let losers = |object: &Object<'_>| -> Vec<(u32, Option<PieceId>)> {
        let loses = |(name, piece): (SymbolId, u32)| {
            let winner = largest.get(&name).copied().or(first(name)).filter(|&it| it != object.piece_id(piece))?;
            let (copy, kept) = (&object.pieces[piece as usize], program.piece(winner));
            yields(copy, kept, is_mingw(program.plan)).then_some((piece, (kept.align < copy.align).then_some(winner)))
        };
        leaders(object).filter_map(loses).collect()
    };
    let losers: Vec<_> = objects.par_iter().map(losers).collect();
    for (object, losers) in losers.iter().enumerate() {
        for (piece, winner) in losers.iter().filter_map(|&(piece, winner)| Some((piece, winner?))) {
            let align = program.objects[object].pieces[piece as usize].align;
            program.piece_mut(winner).align = align.max(program.piece(winner).align);
        }
    }
    let objects = program.objects.par_iter_mut().zip(losers);
    objects.for_each(|(object, losers)| losers.into_iter().for_each(|(piece, _)| object.discard(piece)));
}

fn leaders(object: &Object<'_>) -> impl Iterator<Item = (SymbolId, u32)> {
    object.globals().filter_map(|(_, external, name)| match external {
        External::Defined { piece, leads: true, .. } | External::Signature { piece } => Some((name, piece)),
        _ => None,
    })
}

fn yields(copy: &Piece<'_>, winner: &Piece<'_>, is_mingw: bool) -> bool {
    match copy.selection {
        pe::IMAGE_COMDAT_SELECT_NODUPLICATES => false,
        // GNU as pads sections, and clang does not.
        pe::IMAGE_COMDAT_SELECT_SAME_SIZE => is_mingw || copy.size == winner.size,
        pe::IMAGE_COMDAT_SELECT_EXACT_MATCH => (copy.size, copy.bytes) == (winner.size, winner.bytes),
        _ => true,
    }
}
