//! Chooses each global's definition, and gathers what all its mentions say about it.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::AtomicU16;
use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexMap;
use object::elf::{self, SymbolInfo};
use object::read::elf::Sym as _;
use rayon::iter::Either;
use rayon::prelude::*;

use super::program::Program;
use super::{commons, sites};
use crate::lowering::elf::read::library::Library;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits, VARIANT_CALL};
use crate::lowering::elf::read::{LE, Sym, split_version};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::names::Names;
use crate::lowering::link::parallel::filled;
use crate::lowering::link::report::{gather, refuse_duplicates};
use crate::lowering::link::winners::{Claim, Rank, Winner, Winners};
use crate::lowering::plan::elf::Defsym;
use crate::model::error::{Error, Result, problem};

const COMMON: Rank = Rank(1);
const WEAK: Rank = Rank(2);
const IMPORTED: Rank = Rank(3);
/// The rank of a definition in a dormant library: an `--as-needed` one that resolved no reference.
const DORMANT: Rank = Rank(4);

/// Fills in `program.globals`.
pub fn choose(program: &mut Program<'_>) -> Result<()> {
    let Program { objects, libraries, .. } = &*program;
    let count = program.names.all().len();
    let winners = Winners::choose(count, objects.len() + libraries.len(), |file| match objects.get(file) {
        Some(object) => Either::Left(claims(object)),
        None => {
            let library = &libraries[file - objects.len()];
            let defined = library.mentions().filter(|(_, sym, _)| !sym.is_undefined(LE) && !library.is_indirect());
            let rank = if library.is_dormant { DORMANT } else { IMPORTED };
            Either::Right(defined.map(move |(index, _, name)| Claim { name, rank, index }))
        }
    });
    if !program.plan.allow_multiple_definition {
        check_conflicts(program, &winners.conflicts)?;
    }
    let traits = traits(program, &winners).into_par_iter().with_min_len(1 << 12).enumerate();
    let global = |(id, traits): (usize, AtomicU16)| {
        global(program, winners.of(SymbolId::new(id)), Traits::from_bits_retain(traits.into_inner()))
    };
    program.globals = traits.map(global).collect();
    if !program.shape.relocatable {
        join_default_versions(program)?;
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
    let (mut seen, mut places) = (HashSet::new(), Vec::new());
    for object in &program.objects {
        let exclusive = claims(object).filter(|claim| claim.rank == Rank::EXCLUSIVE);
        for claim in exclusive.filter(|claim| conflicts.binary_search(&claim.name).is_ok()) {
            let symbol = object.own_symbol(claim.index);
            // Two names for one place, such as `f` and `f@@V1`, are one definition.
            if seen.insert((claim.name, symbol.place, symbol.value)) {
                places.push((program.name(claim.name), (object, symbol)));
            }
        }
    }
    refuse_duplicates(program.plan.wording, gather(places), |(object, symbol)| {
        sites::definition(program, object, symbol)
    })
}

fn traits(program: &Program<'_>, winners: &Winners) -> Vec<AtomicU16> {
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
        object.versioned.iter().for_each(|&index| add(object.global_id(index), Traits::VERSIONED));
    });
    program.libraries.par_iter().filter(|library| library.is_loaded).for_each(|library| {
        for (index, sym, id) in library.mentions() {
            let own = winners.of(id).and_then(|it| program.objects.get(it.file)?.syms.get(it.index));
            // A program's variable that shares a versioned function's name, such as `times`, is not exported to preempt
            // it.
            if own.is_none_or(|own| is_same_kind(own, sym) || library.version(index).is_none()) {
                add(id, Traits::SHARED);
            }
        }
    });
    program.roots.iter().for_each(|&id| add(id, Traits::USED | Traits::STRONG));
    all
}

/// Whether the two symbols' types are compatible. `STT_NOTYPE` matches any.
fn is_same_kind(a: &Sym, b: &Sym) -> bool {
    let kind = |sym: &Sym| match sym.st_type() {
        elf::STT_GNU_IFUNC => elf::STT_FUNC,
        elf::STT_COMMON => elf::STT_OBJECT,
        kind => kind,
    };
    kind(a) == kind(b) || kind(a) == elf::STT_NOTYPE || kind(b) == elf::STT_NOTYPE
}

fn global(program: &Program<'_>, winner: Option<Winner>, traits: Traits) -> Symbol {
    let is_restricted = traits.intersects(Traits::HIDDEN | Traits::PROTECTED);
    let mut symbol = match winner.map(|winner| (winner.file.checked_sub(program.objects.len()), winner)) {
        Some((None, winner)) => program.objects[winner.file].own_symbol(winner.index),
        Some((Some(library), winner)) if !is_restricted => imported(&program.libraries, library, winner.index, traits),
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

pub fn imported(libraries: &[Library<'_>], library: usize, index: usize, traits: Traits) -> Symbol {
    let sym = &libraries[library].syms[index];
    let kind = if sym.st_type() == elf::STT_GNU_IFUNC { elf::STT_FUNC } else { sym.st_type() };
    let place = Place::Library { library: library as u32, index: index as u32 };
    let other = elf::SymbolOther(sym.st_other.0 & VARIANT_CALL);
    Symbol { info: reference(kind, traits), other, traits, size: sym.st_size(LE), ..Symbol::new(place, kind, 0) }
}

/// A definition of `f@@V1` also defines `f@V1`. Redirects references from `f@V1` to `f`, and reports a separate
/// definition of `f@V1` as a duplicate.
fn join_default_versions(program: &mut Program<'_>) -> Result<()> {
    let versioned = |object: &Object<'_>| object.versioned.iter().map(|&index| (object.id, index)).collect::<Vec<_>>();
    let versioned: Vec<_> = program.objects.iter().flat_map(versioned).collect();
    let mut defaults = HashMap::new();
    for &(object, index) in &versioned {
        let object = &program.objects[object.index()];
        let (id, name) = (object.global_id(index), object.symbol_name(index));
        if object.own_symbol(index).is_defined() && program.name(id) != name {
            defaults.entry(split_version(name)).or_insert((id, object.id));
        }
    }
    let mut clashes = Vec::new();
    for (object, index) in versioned {
        let id = program.objects[object.index()].global_id(index);
        let Some(&(default, home)) = defaults.get(&split_version(program.name(id))) else { continue };
        let (own, other) = (program.objects[object.index()].own_symbol(index), program.globals[default.index()]);
        let is_rival = own.is_defined() && (own.place, own.value) != (other.place, other.value);
        if is_rival && !own.is_weak() && !other.is_weak() && !program.plan.allow_multiple_definition {
            clashes.extend([(home, other), (object, own)].map(|place| (program.name(id), place)));
        } else if is_rival && other.is_weak() && !own.is_weak() {
            program.globals[default.index()] = Symbol { traits: other.traits, ..own };
        }
        let object = &mut program.objects[object.index()];
        object.ids[index - object.first_global] = default;
        program.globals[id.index()] = Symbol::UNDEFINED;
    }
    refuse_duplicates(program.plan.wording, gather(clashes), |(object, symbol)| {
        sites::definition(program, &program.objects[object.index()], symbol)
    })
}

/// Applies `--defsym`, which overrides any other definition. A `--defsym` may refer to one that is given later.
pub fn define_aliases(defsyms: &[Defsym], names: &Names<'_>, globals: &mut [Symbol]) -> Result<()> {
    // Of several with one name, the last counts.
    let mut waiting: HashMap<_, _> = defsyms.iter().map(|defsym| (&defsym.name, defsym)).collect();
    for first in defsyms {
        let mut chain = IndexMap::new();
        let mut next = Some(&first.name);
        while let Some(defsym) = next.and_then(|name| waiting.remove(name)) {
            chain.insert(&defsym.name, defsym);
            next = defsym.base.as_ref();
        }
        if let Some(name) = next.filter(|name| chain.contains_key(name)) {
            return Err(Error::usage(problem!("--defsym defines {name} by itself", "give it a value")));
        }
        chain.into_values().rev().try_for_each(|defsym| define_alias(defsym, names, globals))?;
    }
    Ok(())
}

fn define_alias(defsym: &Defsym, names: &Names<'_>, globals: &mut [Symbol]) -> Result<()> {
    let defined = |name: &str| names.find(name.as_bytes()).map(|id| globals[id.index()]).filter(Symbol::is_defined);
    let base = match &defsym.base {
        None => Symbol::new(Place::Absolute, elf::STT_NOTYPE, 0),
        Some(base) => defined(base).ok_or_else(|| {
            let name = &defsym.name;
            Error::usage(problem!("--defsym defines {name} by {base}, which no object defines", "add one that does"))
        })?,
    };
    if let Some(id) = names.find(defsym.name.as_bytes()) {
        let Symbol { other, traits, .. } = globals[id.index()];
        let alias = Symbol::new(base.place, base.kind(), base.value.wrapping_add(defsym.offset));
        let size = if defsym.offset == 0 { base.size } else { 0 };
        globals[id.index()] = Symbol { other, traits: traits | Traits::USED, size, ..alias };
    }
    Ok(())
}
