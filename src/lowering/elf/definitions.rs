//! Chooses each global's definition, and gathers what all its mentions say about it.

use std::sync::atomic::{AtomicU16, Ordering::Relaxed};

use indexmap::IndexMap;
use object::elf::{self, SymbolInfo};
use object::read::elf::Sym as _;
use rayon::iter::Either;
use rayon::prelude::*;

use super::program::Program;
use super::read::object::Object;
use super::read::{LE, split_version};
use super::symbol::{Place, Symbol, Traits, VARIANT_CALL};
use super::{commons, report};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::parallel::filled;
use crate::lowering::link::report::{gather, refuse_duplicates};
use crate::lowering::link::winners::{Claim, Rank, Winner, Winners};
use crate::model::error::{Error, Result};
use crate::model::names::text;

const COMMON: Rank = Rank(1);
const WEAK: Rank = Rank(2);
const IMPORTED: Rank = Rank(3);

/// Fills in `program.globals`.
pub fn choose(program: &mut Program<'_>) -> Result<()> {
    let Program { objects, libraries, .. } = &*program;
    let count = program.names.all().len();
    let winners = Winners::choose(count, objects.len() + libraries.len(), |file| match objects.get(file) {
        Some(object) => Either::Left(claims(object)),
        None => {
            let defined = libraries[file - objects.len()].mentions().filter(|(_, sym, _)| !sym.is_undefined(LE));
            Either::Right(defined.map(|(index, _, name)| Claim { name, rank: IMPORTED, index }))
        }
    });
    if !program.plan.allow_multiple_definition {
        check_conflicts(program, &winners.conflicts)?;
    }
    let traits = traits(program).into_par_iter().with_min_len(1 << 12).enumerate();
    let global = |(id, traits): (usize, AtomicU16)| {
        global(program, winners.of(SymbolId::new(id)), Traits::from_bits_retain(traits.into_inner()))
    };
    program.globals = traits.map(global).collect();
    if !program.shape.relocatable {
        bind_versioned_references(program);
    }
    commons::place(program)
}

fn claims(object: &Object<'_>) -> impl Iterator<Item = Claim> {
    object.globals_ids().filter_map(|(index, name)| {
        let symbol = object.own_symbol(index);
        let rank = match (symbol.place, symbol.info.st_bind()) {
            (Place::Undefined | Place::Dropped, _) => return None,
            (Place::Common, _) => COMMON,
            (_, elf::STB_GLOBAL) => Rank::EXCLUSIVE,
            _ => WEAK,
        };
        Some(Claim { name, rank, index })
    })
}

fn check_conflicts(program: &Program<'_>, conflicts: &[SymbolId]) -> Result<()> {
    if conflicts.is_empty() {
        return Ok(());
    }
    let mut rivals: IndexMap<_, Vec<Symbol>> = conflicts.iter().map(|&id| (id, Vec::new())).collect();
    let mut places = Vec::new();
    for object in &program.objects {
        for claim in claims(object).filter(|claim| claim.rank == Rank::EXCLUSIVE) {
            let symbol = object.own_symbol(claim.index);
            // Two names for one place, such as `f` and `f@@V1`, are one definition.
            let is_same = |other: &Symbol| (other.place, other.value) == (symbol.place, symbol.value);
            if let Some(rivals) = rivals.get_mut(&claim.name).filter(|rivals| !rivals.iter().any(is_same)) {
                rivals.push(symbol);
                places.push((program.name(claim.name), (object, symbol)));
            }
        }
    }
    refuse_duplicates(program.plan.wording, gather(places), |(object, symbol)| {
        report::definition(program, object, symbol)
    })
}

fn traits(program: &Program<'_>) -> Vec<AtomicU16> {
    let all = filled(program.names.all().len(), AtomicU16::default);
    let add = |id: SymbolId, traits: Traits| {
        // Most mentions add nothing, and a plain load leaves the cache line shared.
        if all[id.index()].load(Relaxed) & traits.bits() != traits.bits() {
            all[id.index()].fetch_or(traits.bits(), Relaxed);
        }
    };
    program.objects.par_iter().for_each(|object| {
        for (index, id) in object.globals_ids() {
            let sym = &object.syms[index];
            let mut traits = match sym.st_visibility() {
                elf::STV_DEFAULT => Traits::USED,
                elf::STV_PROTECTED => Traits::USED | Traits::PROTECTED,
                _ => Traits::USED | Traits::HIDDEN,
            };
            traits.set(Traits::STRONG, sym.st_bind() != elf::STB_WEAK);
            traits.set(Traits::THREAD_LOCAL, sym.st_type() == elf::STT_TLS);
            traits.set(Traits::VARIANT, sym.st_other.0 & VARIANT_CALL != 0);
            add(id, traits);
        }
    });
    program.libraries.par_iter().for_each(|library| library.ids.iter().for_each(|&id| add(id, Traits::SHARED)));
    program.roots.iter().for_each(|&id| add(id, Traits::USED | Traits::STRONG));
    all
}

fn global(program: &Program<'_>, winner: Option<Winner>, traits: Traits) -> Symbol {
    let is_restricted = traits.intersects(Traits::HIDDEN | Traits::PROTECTED);
    let mut symbol = match winner.map(|winner| (winner.file.checked_sub(program.objects.len()), winner)) {
        Some((None, winner)) => program.objects[winner.file].own_symbol(winner.index),
        Some((Some(library), winner)) if !is_restricted => imported(program, library, winner.index, traits),
        _ => {
            let kind = if traits.contains(Traits::THREAD_LOCAL) { elf::STT_TLS } else { elf::STT_NOTYPE };
            Symbol { info: reference(kind, traits), ..Symbol::UNDEFINED }
        }
    };
    symbol.traits = traits;
    if traits.contains(Traits::VARIANT) {
        symbol.other.0 |= VARIANT_CALL;
    }
    if is_restricted {
        symbol.set_visibility(if traits.contains(Traits::HIDDEN) { elf::STV_HIDDEN } else { elf::STV_PROTECTED });
    }
    symbol
}

/// A reference is weak only if every object's is.
fn reference(kind: elf::SymbolType, traits: Traits) -> SymbolInfo {
    SymbolInfo::new(if traits.contains(Traits::STRONG) { elf::STB_GLOBAL } else { elf::STB_WEAK }, kind)
}

fn imported(program: &Program<'_>, library: usize, index: usize, traits: Traits) -> Symbol {
    let sym = &program.libraries[library].syms[index];
    let kind = if sym.st_type() == elf::STT_GNU_IFUNC { elf::STT_FUNC } else { sym.st_type() };
    let place = Place::Library { library: library as u32, index: index as u32 };
    let other = elf::SymbolOther(sym.st_other.0 & VARIANT_CALL);
    Symbol { info: reference(kind, traits), other, traits, size: sym.st_size(LE), ..Symbol::new(place, kind, 0) }
}

/// A reference to `f@V1` is met by `f@@V1` too, or by that version in a library. Such references are few, so they are
/// looked up one by one, and the libraries' versioned names are never made.
fn bind_versioned_references(program: &mut Program<'_>) {
    let versioned = |object: &Object<'_>| object.versioned.iter().map(|&index| (object.id, index)).collect::<Vec<_>>();
    let versioned: Vec<_> = program.objects.iter().flat_map(versioned).collect();
    let mut defaults = IndexMap::new();
    for &(object, index) in &versioned {
        let object = &program.objects[object.index()];
        if object.own_symbol(index).is_defined() {
            defaults.entry(split_version(object.symbol_name(index))).or_insert(object.ids[index - object.first_global]);
        }
    }
    for (object, index) in versioned {
        let mention = index - program.objects[object.index()].first_global;
        let id = program.objects[object.index()].ids[mention];
        let Symbol { place: Place::Undefined, traits, .. } = program.globals[id.index()] else { continue };
        let (name, Some(version)) = split_version(program.name(id)) else { continue };
        let mut libraries = program.libraries.iter().enumerate();
        if let Some(&default) = defaults.get(&(name, Some(version))) {
            program.objects[object.index()].ids[mention] = default;
            program.globals[id.index()].traits = Traits::empty();
        } else if let Some((library, index)) =
            libraries.find_map(|(at, it)| Some((at, it.find_version(name, version)?)))
        {
            program.globals[id.index()] = imported(program, library, index, traits);
        }
    }
}

/// `--defsym`, which overrides any other definition. One may build on another that is given later.
pub fn define_aliases(program: &mut Program<'_>) -> Result<()> {
    let mut waiting: Vec<_> = program.plan.elf.defsyms.iter().collect();
    while let Some(first) = waiting.first().copied() {
        let is_waiting = |name: &String| waiting.iter().any(|defsym| defsym.name == *name);
        let ready = waiting.iter().position(|defsym| !defsym.base.as_ref().is_some_and(is_waiting));
        let circular = || Error::usage(format!("--defsym defines {} by itself; give it a value", first.name));
        let defsym = waiting.remove(ready.ok_or_else(circular)?);
        let base = match &defsym.base {
            None => Symbol::new(Place::Absolute, elf::STT_NOTYPE, 0),
            Some(base) => program.defined(base).map(|id| program.globals[id.index()]).ok_or_else(|| {
                let name = text(defsym.name.as_bytes());
                Error::usage(format!("--defsym defines {name} by {base}, which no object defines; add one that does"))
            })?,
        };
        if let Some(id) = program.names.find(defsym.name.as_bytes()) {
            let Symbol { other, traits, .. } = program.globals[id.index()];
            let alias = Symbol::new(base.place, base.kind(), base.value.wrapping_add(defsym.offset));
            let size = if defsym.offset == 0 { base.size } else { 0 };
            program.globals[id.index()] = Symbol { other, traits: traits | Traits::USED, size, ..alias };
        }
    }
    Ok(())
}
