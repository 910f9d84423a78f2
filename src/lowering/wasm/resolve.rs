//! Decides which files, groups and definitions are in the link.

use rayon::prelude::*;
use wasmparser::SymbolFlags;

use super::made::{self, CALL_CONSTRUCTORS, CALL_DESTRUCTORS};
use super::object::{Object, Space, Symbol, Traits};
use super::options::USUAL_MODULE;
use super::program::Program;
use super::{read, report};
use crate::lowering::link::ids::{FileId, ObjectId, SymbolId, running_totals};
use crate::lowering::link::inputs::{File, Inputs};
use crate::lowering::link::intern::Interner;
use crate::lowering::link::job::Job;
use crate::lowering::link::report::{Finding, duplicate};
use crate::lowering::link::resolve::{Mentions, Resolver, Role};
use crate::lowering::link::winners::{Claim, Rank, Winners};
use crate::lowering::plan::{Plan, Strip};
use crate::lowering::timing;
use crate::model::error::Result;
use crate::model::export::Exported;

pub fn resolve<'a>(job: &mut Job<'a>, inputs: &Inputs<'a>) -> Result<Program<'a>> {
    let (plan, store) = (job.plan, job.store);
    let offered = |file: File<'a>| if read::is_wasm(file.bytes) { Ok(open(file)?.1) } else { Ok(Mentions::default()) };
    let offers: Vec<_> = inputs.offers.iter().copied().chain(inputs.unindexed_offers(0, offered)?).collect();
    let open = |file: FileId| open(inputs.files[file.index()]);
    let mut resolver = Resolver::new();
    resolver.offer(&offers)?;
    let exported = inputs.exports.iter().filter_map(|export| match &export.source {
        Exported::Symbol(name) => Some(name),
        Exported::Forward(_) => None,
    });
    let named = plan.keep.iter().chain(&plan.undefined).chain(&inputs.undefined).chain(&plan.wasm.exported);
    let named = named.chain(&plan.wasm.exported_if_defined);
    let needed = named.chain(exported).map(String::as_str).chain(Program::entry(plan));
    resolver.mention(&store.keep_names(needed), Role::Needs)?;
    resolver.take(inputs.select(|file| !file.mode.lazy), open)?;

    let is_known = |resolver: &Resolver<'_, _>, name: &str| resolver.names().find(name.as_bytes()).is_some();
    let wrapped = plan.wasm.wrap.iter().filter(|name| is_known(&resolver, name));
    let mut more: Vec<_> = wrapped.flat_map(|name| [name.clone(), format!("__wrap_{name}")]).collect();
    let constructors_are_called = is_known(&resolver, CALL_CONSTRUCTORS) || plan.wasm.export_all;
    if !constructors_are_called && Program::is_command(plan) {
        more.push(CALL_DESTRUCTORS.into());
    }
    resolver.mention(&store.keep_names(more.iter().map(String::as_str)), Role::Needs)?;
    resolver.take(Vec::new(), open)?;

    let own = made::object(&plan.wasm);
    let own_names: Vec<_> = own.symbols.iter().map(|symbol| symbol.name.as_bytes()).collect();
    let own_ids = resolver.mention(&own_names, Role::Mentions)?;
    let (names, taken) = resolver.finish();
    let all: Vec<_> =
        [(own, own_ids)].into_iter().chain(taken.into_iter().map(|it| (it.contents, it.symbols))).collect();
    let mut objects: Vec<_> = all.into_par_iter().enumerate().map(number).collect();
    job.lap("resolve");

    discard(plan, &mut objects)?;
    made::define_boundaries(job, &mut objects, &names);
    made::define_cells(job, &mut objects, &names);
    let winners = Winners::choose(names.all().len(), objects.len(), |file| claims(&objects[file]));
    let options = &plan.wasm;
    let program =
        Program { plan, options, store, objects, names, winners, merged: Vec::new(), constructors_are_called };
    refuse_duplicates(&program)?;
    Ok(program)
}

fn open(file: File<'_>) -> Result<(Object<'_>, Mentions<'_>)> {
    let object = read::object(file)?;
    let defined = object.symbols.iter().filter(|symbol| !symbol.is(SymbolFlags::UNDEFINED));
    for name in defined.map(|symbol| symbol.name.as_bytes()).filter(|name| timing::may_be_reserved(name)) {
        timing::refuse_global(object.file, name)?;
    }
    let mentions = object.mentions();
    Ok((object, mentions))
}

fn number((index, (mut object, ids)): (usize, (Object<'_>, Vec<SymbolId>))) -> Object<'_> {
    object.id = ObjectId::new(index);
    object.symbols.iter_mut().filter(|symbol| symbol.is_global()).zip(ids).for_each(|(symbol, id)| symbol.id = id);
    object
}

/// Of the COMDAT groups with one name, the first stays. Sections that are stripped go too.
fn discard(plan: &Plan, objects: &mut [Object<'_>]) -> Result<()> {
    let counts = || objects.iter().map(|object| object.groups.len());
    let starts = running_totals(counts());
    let firsts = Interner::default().intern(counts(), |object, group| objects[object].groups[group].name.as_bytes())?;
    let is_stripped = |name: &str| name.starts_with(".debug_") && !plan.wasm.kept_sections.iter().any(|it| it == name);
    objects.par_iter_mut().zip(starts).for_each(|(object, start)| {
        let lost = object.groups.iter().zip(start..).filter(|&(_, number)| firsts[number] as usize != number);
        for &piece in lost.flat_map(|(group, _)| &group.pieces) {
            let piece = &mut object.pieces[piece as usize];
            piece.traits.set(Traits::DISCARDED, !piece.is(Traits::IMPORT));
        }
        if plan.strip >= Strip::Debug {
            let stripped = object.pieces.iter_mut().filter(|it| it.space == Space::Section && is_stripped(it.name));
            stripped.for_each(|piece| piece.traits |= Traits::DISCARDED);
        }
    });
    Ok(())
}

fn claims<'o>(object: &'o Object<'_>) -> impl Iterator<Item = Claim> + 'o {
    let globals = object.symbols.iter().enumerate().filter(|(_, symbol)| symbol.is_global());
    globals.map(|(index, symbol)| Claim { name: symbol.id, rank: rank(object, symbol), index })
}

/// References claim their name too: if nothing defines it, the best of them becomes the import.
fn rank(object: &Object<'_>, symbol: &Symbol<'_>) -> Rank {
    let weak = symbol.is(SymbolFlags::BINDING_WEAK);
    if symbol.is(SymbolFlags::UNDEFINED) {
        let implicit = stated_import(object, symbol).is_none();
        Rank(3 + 4 * u8::from(weak) + 2 * u8::from(implicit) + u8::from(!symbol.called))
    } else if object.is_discarded(symbol) {
        Rank(11)
    } else if object.id == ObjectId(0) {
        Rank(2)
    } else {
        if weak { Rank(1) } else { Rank::EXCLUSIVE }
    }
}

/// The module and field of an undefined symbol whose source says that it is an import.
pub fn stated_import<'a>(object: &Object<'a>, symbol: &Symbol<'_>) -> Option<(&'a str, &'a str)> {
    let piece = object.piece_of(symbol).filter(|piece| piece.is(Traits::IMPORT))?;
    let (module, field) = object.imports[piece.detail as usize];
    (symbol.is(SymbolFlags::EXPLICIT_NAME) || module != USUAL_MODULE).then_some((module, field))
}

fn refuse_duplicates(program: &Program<'_>) -> Result<()> {
    let conflicts = &program.winners.conflicts;
    if conflicts.is_empty() || program.plan.allow_multiple_definition {
        return Ok(());
    }
    let finding = |id: &SymbolId| Finding { name: program.names.all()[id.index()], places: Vec::new(), advice: None };
    let mut findings: Vec<_> = conflicts.iter().map(finding).collect();
    for object in &program.objects {
        for claim in claims(object).filter(|claim| claim.rank == Rank::EXCLUSIVE) {
            if let Ok(at) = conflicts.binary_search(&claim.name) {
                findings[at].places.push((object, &object.symbols[claim.index]));
            }
        }
    }
    Err(duplicate(&findings, |(object, symbol)| report::definition(object, symbol)))
}
