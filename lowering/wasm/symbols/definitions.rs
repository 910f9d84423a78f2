//! Ranks the symbols that claim a name, and refuses a name that is defined twice.

use rayon::prelude::*;
use wasmparser::SymbolFlags;

use super::program::Program;
use super::sites;
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::pack::Align;
use crate::lowering::link::report::{gather, refuse_duplicates};
use crate::lowering::link::winners::{Claim, Rank};
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Object, Symbol, Traits};
use crate::model::error::{Error, Result, problem};

pub fn claims<'o>(object: &'o Object<'_>) -> impl Iterator<Item = Claim> + 'o {
    let globals = object.symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_global());
    globals.map(|(index, symbol)| Claim { name: symbol.id, rank: rank(object, symbol), index })
}

/// References claim their name too: if nothing defines it, the best of them becomes the import.
fn rank(object: &Object<'_>, symbol: &Symbol<'_>) -> Rank {
    let weak = symbol.is(SymbolFlags::BINDING_WEAK);
    if symbol.is(SymbolFlags::UNDEFINED) {
        let implicit = object.stated_import(symbol).is_none();
        Rank(3 + 4 * u8::from(weak) + 2 * u8::from(implicit) + u8::from(!symbol.called))
    } else if object.is_discarded(symbol) {
        Rank(11)
    } else if object.id == ObjectId(0) {
        Rank(2)
    } else {
        if weak { Rank(1) } else { Rank::EXCLUSIVE }
    }
}

/// Gives the winning copy of a weak or COMDAT variable the strictest alignment of all copies, since each object's code
/// may count on its own copy's.
pub fn align_weak(program: &mut Program<'_>) -> Result<()> {
    let found = program.objects.par_iter().flat_map_iter(|object| {
        let variables = object.symbols.iter().filter(|symbol| symbol.space == Space::Data && symbol.is_global());
        let copies = variables.filter(|symbol| symbol.is(SymbolFlags::BINDING_WEAK) || object.is_discarded(symbol));
        copies.filter_map(|copy| stricter(program, object, copy))
    });
    for found in found.collect::<Vec<_>>() {
        let (kept, wanted) = found?;
        let atom = program.atom_mut(kept);
        atom.align = atom.align.max(wanted);
        atom.traits.remove(Traits::STRINGS);
    }
    Ok(())
}

/// If `copy` is aligned more strictly than the winning copy: the winner's segment, and the alignment that it needs.
fn stricter(program: &Program<'_>, object: &Object<'_>, copy: &Symbol<'_>) -> Option<Result<(AtomId, Align)>> {
    let (own, (home, winner)) = (object.atom_of(copy)?, program.winner(copy.id)?);
    let (wanted, kept) = (align_at(own, copy.offset), home.atom_of(winner)?);
    if winner.space != Space::Data || kept.is(Traits::MARKER) || align_at(kept, winner.offset) >= wanted {
        return None;
    }
    if u64::from(winner.offset).is_multiple_of(wanted.bytes()) {
        return Some(Ok((home.atom_id(winner.atom?), wanted)));
    }
    // A copy that shares its segment may be aligned only by chance, so only a copy that fills its own is an error.
    (copy.size as usize == own.bytes.len()).then(|| {
        let name = program.plan.wording.symbol(copy.name.as_bytes());
        let problem = format!("{name} is aligned to {} here, and cannot be in {}", wanted.bytes(), home.file);
        Err(Error::input(object.file, problem!("{problem}", "align both alike")))
    })
}

fn align_at(segment: &Atom<'_>, offset: u32) -> Align {
    Align::of(segment.align.bytes() | u64::from(offset))
}

pub fn check_conflicts(program: &Program<'_>) -> Result<()> {
    let conflicts = &program.winners.conflicts;
    if conflicts.is_empty() || program.plan.allow_multiple_definition {
        return Ok(());
    }
    let places = program.objects.iter().flat_map(|object| {
        let rivals =
            claims(object).filter(|it| it.rank == Rank::EXCLUSIVE && conflicts.binary_search(&it.name).is_ok());
        rivals.map(move |claim| (object.symbols[claim.index].name.as_bytes(), (object, claim.index)))
    });
    refuse_duplicates(program.plan.wording, gather(places), |&(object, index)| {
        sites::definition(program.plan.wording, object, &object.symbols[index])
    })
}
