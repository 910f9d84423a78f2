//! Chooses each global symbol's definition.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};

use object::macho;
use rayon::iter::Either;
use rayon::prelude::*;

use super::libraries::Provider;
use super::program::Program;
use super::sites;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::pack::Align;
use crate::lowering::link::report::{gather, refuse_duplicates};
use crate::lowering::link::winners::{Claim, Rank, Winner, Winners};
use crate::lowering::macho::read::LE;
use crate::lowering::macho::read::object::{Entry, Nlist, Object};
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::lowering::macho::read::thread_locals::MALLOC_ALIGNMENT;
use crate::lowering::plan::LoadKind;
use crate::model::error::Result;

const WEAK: Rank = Rank(1);
const COMMON: Rank = Rank(2);
const EXPLICIT_IMPORT: Rank = Rank(3);
const IMPORT: Rank = Rank(4);
const WEAK_IMPORT: Rank = Rank(5);

// The facts about a name, as bits. Each holds if it holds in any file.
const USED: u32 = 1;
const NEEDED: u32 = 1 << 1;
const VISIBLE: u32 = 1 << 2;
const SHARED: u32 = 1 << 3;
const WEAK_IN_LIBRARY: u32 = 1 << 4;
/// The bits from here up are the set of alignments that the name's weak definitions have.
const FIRST_ALIGNMENT: u32 = 16;

pub fn choose(program: &mut Program<'_>, providers: &[Provider]) -> Result<()> {
    let (objects, count) = (&program.objects, program.names.all().len());
    let facts: Vec<_> = (0..count).map(|_| AtomicU32::new(0)).collect();
    let note = |id: SymbolId, bits: u32| {
        if bits & !facts[id.index()].load(Relaxed) != 0 {
            facts[id.index()].fetch_or(bits, Relaxed);
        }
    };
    let claims = |file: usize| match objects.get(file) {
        Some(object) => Either::Left(object.globals().filter_map(move |(index, sym, name)| {
            let (rank, facts) = standing(object, index, sym);
            note(name, facts);
            Some(Claim { name, rank: rank?, index })
        })),
        None => {
            let Provider { ids, symbols, is_explicit } = &providers[file - objects.len()];
            Either::Right(ids.iter().zip(symbols).enumerate().map(move |(index, (&name, (nature, _)))| {
                note(name, if nature.weak { WEAK_IN_LIBRARY } else { 0 });
                let rank = if nature.weak { WEAK_IMPORT } else { IMPORT };
                Claim { name, rank: if *is_explicit { EXPLICIT_IMPORT } else { rank }, index }
            }))
        }
    };
    let winners = Winners::choose(count, objects.len() + providers.len(), claims);
    check_conflicts(program, &winners.conflicts)?;
    let symbol = |(index, facts): (usize, &AtomicU32)| {
        let winner = winners.of(SymbolId::new(index));
        merged(winner.map_or(Symbol::default(), |winner| won(program, providers, winner)), facts.load(Relaxed))
    };
    program.globals = facts.par_iter().enumerate().with_min_len(1 << 12).map(symbol).collect();
    widen_commons(&mut program.objects, &program.globals, &winners);
    let differs = |facts: &AtomicU32| (facts.load(Relaxed) >> FIRST_ALIGNMENT).count_ones() > 1;
    if facts.iter().any(differs) {
        align_weak(program, &winners, |id| differs(&facts[id.index()]));
    }
    Ok(())
}

/// The rank of a symbol's claim to its name, if it is a definition, and the facts that it adds about the name.
#[inline]
fn standing(object: &Object<'_>, index: usize, sym: &Nlist) -> (Option<Rank>, u32) {
    let desc = sym.n_desc.get(LE);
    match Entry::of(sym) {
        Entry::Reference | Entry::Stab => (None, if desc.contains(macho::N_WEAK_REF) { USED } else { USED | NEEDED }),
        Entry::Common => (Some(COMMON), 0),
        Entry::Definition if sym.n_type.typ() == macho::N_SECT && object.home(index).is_none() => (None, 0),
        Entry::Definition if desc.contains(macho::N_WEAK_DEF) => {
            let scope = match own(object, index) {
                symbol if symbol.is(Flags::HIDDEN) => 0,
                symbol if symbol.is(Flags::UNSHARED) => VISIBLE,
                _ => VISIBLE | SHARED,
            };
            let align = object.storage(index).map(|(atom, offset)| object.atoms[atom as usize].align_at(offset));
            (Some(WEAK), scope | (align.map_or(0, Align::bytes) as u32) << FIRST_ALIGNMENT)
        }
        Entry::Definition | Entry::Alias => (Some(Rank::EXCLUSIVE), 0),
    }
}

#[inline]
fn own(object: &Object<'_>, index: usize) -> Symbol {
    let mut symbol = object.own_symbol(index);
    if object.file.mode.load_kind == LoadKind::Hidden {
        symbol.flags |= Flags::HIDDEN;
    }
    symbol
}

fn won(program: &Program<'_>, providers: &[Provider], Winner { file, index }: Winner) -> Symbol {
    if let Some(object) = program.objects.get(file) {
        return own(object, index);
    }
    let (nature, library) = providers[file - program.objects.len()].symbols[index];
    let mut flags = Flags::empty();
    flags.set(Flags::WEAK, nature.weak);
    flags.set(Flags::THREAD_LOCAL, nature.thread_local);
    flags.set(Flags::OPTIONAL, nature.optional || program.libraries[library as usize].weak);
    Symbol { place: Place::Library(library), flags }
}

fn merged(mut symbol: Symbol, facts: u32) -> Symbol {
    let is_own = !symbol.is_import() && symbol.place != Place::Undefined;
    symbol.flags.set(Flags::USED, facts & USED != 0);
    if !is_own && facts & (USED | NEEDED) == USED {
        symbol.flags |= Flags::OPTIONAL;
    } else if is_own && symbol.is(Flags::WEAK) {
        // The weak definition that wins takes the widest visibility that any copy has.
        symbol.flags.set(Flags::HIDDEN, facts & VISIBLE == 0);
        symbol.flags.set(Flags::UNSHARED, facts & SHARED == 0);
    } else if is_own && facts & WEAK_IN_LIBRARY != 0 {
        symbol.flags |= Flags::OVERRIDES;
    }
    symbol
}

/// Each object's code may count on the alignment of its own copy, so the copy that is kept gets the strictest.
fn align_weak(program: &mut Program<'_>, winners: &Winners, is_doubtful: impl Fn(SymbolId) -> bool + Sync) {
    let copies = program.objects.par_iter().flat_map_iter(|object| {
        let doubtful =
            object.globals().filter(|&(index, _, id)| is_doubtful(id) && object.own_symbol(index).is(Flags::WEAK));
        doubtful.map(|(index, _, id)| (id, Winner { file: object.id.index(), index }))
    });
    let storage = |program: &Program<'_>, Winner { file, index }| {
        let object = program.objects.get(file)?;
        object.storage(index).map(|(atom, offset)| (object.atom_id(atom), offset))
    };
    let mut replaced = HashMap::new();
    for (id, copy) in copies.collect::<Vec<_>>() {
        let winner = replaced.get(&id).copied().or(winners.of(id)).filter(|_| program.symbol(id).is(Flags::WEAK));
        let Some(((kept, offset), lost)) = winner.and_then(|it| storage(program, it)).zip(storage(program, copy))
        else {
            continue;
        };
        let (wanted, (object, atom)) = (program.atom(lost.0).align_at(lost.1), program.object_and_atom(kept));
        // The winner can be realigned only if that misaligns nothing else in its atom and, for a thread-local, stays
        // within dyld's limit. Otherwise the stricter copy replaces it.
        let can_move = atom.align_at(offset) == atom.align
            && match object.section_of(atom).symbol_flags {
                Flags::THREAD_DATA => wanted.bytes() <= MALLOC_ALIGNMENT,
                flags => flags.is_empty(),
            };
        if atom.align_at(offset) >= wanted {
            continue;
        }
        if can_move {
            let atom = program.atom_mut(kept);
            (atom.align, atom.skew) = (wanted, (u64::from(offset.wrapping_neg()) % wanted.bytes()) as u16);
        } else {
            program.globals[id.index()].place = program.objects[copy.file].own_symbol(copy.index).place;
            replaced.insert(id, copy);
        }
    }
}

/// The common symbol that wins takes the largest size and alignment that any object gives it.
fn widen_commons(objects: &mut [Object<'_>], globals: &[Symbol], winners: &Winners) {
    let is_common =
        |file: usize, index: usize| objects.get(file).is_some_and(|it| Entry::of(&it.syms[index]) == Entry::Common);
    let mut wanted = Vec::new();
    for object in objects.iter().filter(|it| it.may_have_commons()) {
        for (index, _, id) in object.globals().filter(|(_, sym, _)| Entry::of(sym) == Entry::Common) {
            if let (Some(winner), Some((own, _))) = (globals[id.index()].atom(), object.home(index))
                && winners.of(id).is_some_and(|winner| is_common(winner.file, winner.index))
            {
                wanted.push((winner, object.atoms[own as usize].size, object.atoms[own as usize].align));
            }
        }
    }
    for (winner, size, align) in wanted {
        let atom = &mut objects[winner.object.index()].atoms[winner.index as usize];
        (atom.size, atom.align) = (atom.size.max(size), atom.align.max(align));
    }
}

fn check_conflicts(program: &Program<'_>, conflicts: &[SymbolId]) -> Result<()> {
    let places = program.objects.iter().filter(|_| !conflicts.is_empty()).flat_map(|object| {
        let rivals = object.globals().filter(|&(index, sym, id)| {
            conflicts.binary_search(&id).is_ok() && standing(object, index, sym).0 == Some(Rank::EXCLUSIVE)
        });
        rivals.map(move |(index, _, id)| (program.name(id), (object, index)))
    });
    refuse_duplicates(program.plan.wording, gather(places), |&(object, index)| {
        sites::definition(program.plan.wording, object, index)
    })
}
