//! Decides what each name stands for.
//!
//! In order of precedence: a definition, a common symbol, an import, a linker-defined symbol, a weak external's
//! default, an alternate name, a neutral object's import, the same name with or without `__imp_`, and last a weak
//! reference's null.

use foldhash::fast::RandomState;
use indexmap::IndexMap;
use object::read::coff::ImportType;
use rayon::prelude::*;

use super::program::{Program, Symbol};
use super::requests::Requests;
use super::resolve::Resolved;
use super::{linker_defined, neutral_imports, sites};
use crate::exports::pe::IMP_PREFIX;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::job::Job;
use crate::lowering::link::pack::Align;
use crate::lowering::link::report::{gather, refuse_duplicates};
use crate::lowering::link::winners::{Claim, Rank, Winners};
use crate::lowering::pe::read::library::Import;
use crate::lowering::pe::read::object::{Entry, External, Object};
use crate::lowering::pe::read::sections::{Hold, InputSection, State, ZEROED};
use crate::model::error::{Error, Problem, Result};
use crate::model::limits::MAX_NESTING;
use crate::model::names::text;

pub fn choose(program: &mut Program<'_>, resolved: &Resolved) -> Result<()> {
    let objects = &program.objects;
    let winners = Winners::choose(program.names.all().len(), objects.len(), |file| {
        let rank = if objects[file].is_import { Rank(1) } else { Rank::EXCLUSIVE };
        definitions(&objects[file]).map(move |(index, name, _)| Claim { name, rank, index })
    });
    let chosen = |id: usize| {
        let winner = winners.of(SymbolId::new(id))?;
        own_symbol(&objects[winner.file], objects[winner.file].externals[winner.index])
    };
    let ids = (0..program.names.all().len()).into_par_iter().with_min_len(1 << 12);
    program.globals = ids.map(|id| chosen(id).unwrap_or(Symbol::Undefined)).collect();
    if !program.plan.allow_multiple_definition {
        check_conflicts(program, &winners.conflicts)?;
    }
    let tentative = program.objects.par_iter().flat_map_iter(|object| {
        let is_tentative = |it: &External| matches!(it, External::Common { .. } | External::Weak { .. });
        let found = object.globals().filter(move |(_, it, _)| is_tentative(it));
        found.map(|(mention, external, id)| Tentative { object: object.id.index(), mention, external, id })
    });
    let tentative: Vec<_> = tentative.collect();
    commons(program, &tentative, &resolved.requests);
    imports(&mut program.globals, &program.imports, &resolved.import_names);
    linker_defined::define(program, &resolved.cells);
    aliases(program, &tentative);
    neutral_imports::bind(program, &resolved.neutral_imports);
    let weak = tentative.iter().filter(|it| program.objects[it.object].is_weak_reference(it.external));
    other_spellings(program, &resolved.unmet.iter().copied().chain(weak.map(|it| it.id)).collect::<Vec<_>>())?;
    weak_references(program, &tentative, &resolved.unmet);
    align_weak_definitions(program, &tentative);
    Ok(())
}

#[inline]
fn own_symbol(object: &Object<'_>, external: External) -> Option<Symbol> {
    match external {
        External::Defined { atom, value, .. } if object.atoms[atom as usize].state != State::Discarded => {
            Some(Symbol::At(object.atom_id(atom), value))
        }
        External::Absolute(value) => Some(Symbol::Absolute(value)),
        _ => None,
    }
}

fn definitions(object: &Object<'_>) -> impl Iterator<Item = (usize, SymbolId, Symbol)> {
    object.globals().filter_map(|(index, external, id)| Some((index, id, own_symbol(object, external)?)))
}

fn check_conflicts(program: &Program<'_>, conflicts: &[SymbolId]) -> Result<()> {
    let objects = program.objects.iter().filter(|object| !conflicts.is_empty() && !object.is_import);
    let mut findings = gather(objects.flat_map(|object| {
        let rivals = definitions(object).filter(|(_, id, _)| conflicts.binary_search(id).is_ok());
        rivals.map(move |(_, id, symbol)| (program.name(id), (object, symbol)))
    }));
    // Absolute symbols with equal values are not duplicates.
    findings.retain(|it| it.places.windows(2).any(|pair| pair[0].1 != pair[1].1 || pair[0].1.atom().is_some()));
    refuse_duplicates(program.plan.wording, findings, |&(object, symbol)| sites::definition(program, object, symbol))
}

/// A mention that is a common symbol or a weak external.
#[derive(Clone, Copy)]
struct Tentative {
    object: usize,
    mention: usize,
    external: External,
    id: SymbolId,
}

fn commons(program: &mut Program<'_>, tentative: &[Tentative], requests: &Requests) {
    let mut sizes = IndexMap::<_, u32, RandomState>::default();
    for &Tentative { external, id, .. } in tentative {
        if let (External::Common { size }, Symbol::Undefined) = (external, program.globals[id.index()]) {
            sizes.entry(id).and_modify(|largest| *largest = size.max(*largest)).or_insert(size);
        }
    }
    for (id, size) in sizes {
        let atom = InputSection::new(b".bss", ZEROED, size.min(32).next_power_of_two().into(), &[]);
        let stated = requests.common_aligns.get(&*text(program.name(id))).copied().unwrap_or_default();
        let atom = program.add(InputSection { size, align: atom.align.max(stated), hold: Hold::Use, ..atom });
        program.globals[id.index()] = Symbol::start(atom);
    }
}

/// `names` has the `__imp_` name of each import and then, unless it is data, its plain name.
fn imports(globals: &mut [Symbol], imports: &[Import<'_>], names: &[SymbolId]) {
    let symbols = imports.iter().zip(0..).flat_map(|(import, index)| {
        let plain = if import.kind == ImportType::Code { Symbol::ImportThunk(index) } else { Symbol::IatEntry(index) };
        [Symbol::IatEntry(index)].into_iter().chain((import.kind != ImportType::Data).then_some(plain))
    });
    for (symbol, id) in symbols.zip(names) {
        if globals[id.index()] == Symbol::Undefined {
            globals[id.index()] = symbol;
        }
    }
}

/// What a weak external or an alternate name falls back on.
#[derive(Clone, Copy)]
enum Alias {
    Name(SymbolId),
    Symbol(Symbol),
}

fn aliases(program: &mut Program<'_>, tentative: &[Tentative]) {
    let weak = tentative.iter().filter_map(|&Tentative { object, external, id, .. }| {
        let (object, External::Weak { default }) = (&program.objects[object], external) else { return None };
        let alias = match object.entries[default as usize] {
            Entry::Global(mention) => Alias::Name(object.ids[mention as usize]),
            Entry::Local { atom, .. } if object.atoms[atom as usize].state == State::Discarded => return None,
            entry => Alias::Symbol(program.symbol(object, entry)),
        };
        Some((id, alias))
    });
    let find = |name: &String| program.names.find(name.as_bytes());
    let alternates =
        program.options.alternates.iter().filter_map(|(from, to)| Some((find(from)?, Alias::Name(find(to)?))));
    let mut all: Vec<_> = weak.chain(alternates).collect();
    // Weak references, whose default is 0, sort last, so that any other fallback for the same name wins.
    all.sort_by_key(|(_, alias)| matches!(alias, Alias::Symbol(Symbol::Absolute(_))));
    let mut first = IndexMap::<_, _, RandomState>::default();
    all.into_iter().for_each(|(id, alias)| _ = first.entry(id).or_insert(alias));
    for (&id, _) in first.iter().filter(|(_, alias)| !matches!(alias, Alias::Symbol(Symbol::Absolute(0)))) {
        let step = |alias: &Alias| match *alias {
            Alias::Name(id) if program.globals[id.index()] == Symbol::Undefined => first.get(&id).copied(),
            Alias::Name(id) => Some(Alias::Symbol(program.globals[id.index()])),
            Alias::Symbol(_) => None,
        };
        if let Some(Alias::Symbol(symbol)) = std::iter::successors(Some(Alias::Name(id)), step).take(MAX_NESTING).last()
        {
            program.globals[id.index()] = symbol;
        }
    }
}

/// Makes the weak references to an absent name null. If the name also has a strong reference, it stays undefined for
/// that one to be reported, and each weak reference gets an unnamed null symbol.
fn weak_references(program: &mut Program<'_>, tentative: &[Tentative], unmet: &[SymbolId]) {
    for &Tentative { object, mention, external, id } in tentative {
        if program.globals[id.index()] != Symbol::Undefined || !program.objects[object].is_weak_reference(external) {
            continue;
        }
        match unmet.binary_search(&id) {
            Ok(_) => program.objects[object].ids[mention] = program.add_unnamed(Symbol::Absolute(0)),
            Err(_) => program.globals[id.index()] = Symbol::Absolute(0),
        }
    }
}

/// Gives the winner the alignment of each weak definition that it replaces, since that object's code may rely on it.
fn align_weak_definitions(program: &mut Program<'_>, tentative: &[Tentative]) {
    for &Tentative { object, external, id, .. } in tentative {
        let (object, External::Weak { default }) = (&program.objects[object], external) else { continue };
        if let (Entry::Local { atom, value }, Symbol::At(kept, at)) =
            (object.own_entry(default), program.globals[id.index()])
        {
            let within =
                |align: Align, offset: u32| if offset == 0 { align } else { align.min(Align::of(offset.into())) };
            let wanted = within(within(object.atoms[atom as usize].align, value), at);
            let kept = program.atom_mut(kept);
            kept.align = kept.align.max(wanted);
        }
    }
}

/// Answers `__imp_f` with a local import if the image defines `f`, and `f` with an automatic import if a DLL does.
fn other_spellings(program: &mut Program<'_>, unmet: &[SymbolId]) -> Result<()> {
    for &id in unmet {
        let (name, symbol) = (program.name(id), |id: SymbolId| program.globals[id.index()]);
        let is_real =
            |&id: &SymbolId| matches!(symbol(id), Symbol::At(..) | Symbol::IatEntry(_) | Symbol::ImportThunk(_));
        let known = |name: &[u8]| program.names.find(name).filter(is_real);
        match (symbol(id), name.strip_prefix(IMP_PREFIX)) {
            (Symbol::Undefined, Some(name)) if let Some(plain) = known(name) => {
                if let Some(atom) = symbol(plain).atom().filter(|&atom| program.atom(atom).is_thread_local()) {
                    let name = program.plan.wording.symbol(name);
                    let what = format!("its {name} is thread-local, and is used as an ordinary variable");
                    return Err(Error::input(program.object(atom).file, Problem::new(what, "declare both alike")));
                }
                program.globals[id.index()] = Symbol::LocalImport(plain);
            }
            (Symbol::Undefined, None) if program.options.auto_import != Some(false) => {
                known(&[IMP_PREFIX, name].concat()).into_iter().for_each(|entry| auto_import(program, id, entry));
            }
            _ => {}
        }
    }
    Ok(())
}

/// Makes `name` an automatic import of the DLL's variable whose IAT entry is `entry`.
fn auto_import(program: &mut Program<'_>, name: SymbolId, entry: SymbolId) {
    program.globals[name.index()] = Symbol::AutoImport(entry);
    // MinGW's compilers reach a variable that may be imported through a pointer, `.refptr.NAME`. The IAT entry replaces
    // it.
    if let Some(pointer) = program.names.find(&[b".refptr.", program.name(name)].concat())
        && let Symbol::At(atom, 0) = program.globals[pointer.index()]
        && program.atom(atom).relocations.len() == 1
        && program.atom(atom).name.ends_with(program.name(pointer))
    {
        program.globals[pointer.index()] = program.globals[entry.index()];
        program.atom_mut(atom).state = State::Discarded;
    }
}

/// Refuses the names in `used` that are still undefined, or makes them null if the settings allow that.
pub fn require(job: &mut Job<'_>, program: &mut Program<'_>, used: &[SymbolId], requests: &Requests) -> Result<()> {
    let missing: Vec<_> = used.iter().copied().filter(|id| program.globals[id.index()] == Symbol::Undefined).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let required: Vec<_> = requests.required(&program.names).collect();
    let error = sites::undefined_symbols(program, &missing, &required, &requests.missing_libraries);
    if !program.allows_undefined() {
        return Err(error);
    }
    job.tolerate(error);
    missing.iter().for_each(|id| program.globals[id.index()] = Symbol::Absolute(0));
    Ok(())
}
