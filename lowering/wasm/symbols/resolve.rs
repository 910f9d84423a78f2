//! Decides which files, groups and definitions are in the link.

use rayon::prelude::*;
use wasmparser::SymbolFlags;

use super::definitions::{align_weak, check_conflicts, claims};
use super::linker_defined::{self, CALL_CONSTRUCTORS, CALL_DESTRUCTORS};
use super::program::Program;
use crate::lowering::constant_time;
use crate::lowering::link::extract::all_at_once::Resolver;
use crate::lowering::link::ids::{FileId, ObjectId, SymbolId, running_totals};
use crate::lowering::link::inputs::{File, Inputs};
use crate::lowering::link::intern::Interner;
use crate::lowering::link::job::Job;
use crate::lowering::link::mentions::{Mentions, Role};
use crate::lowering::link::placement::Placements;
use crate::lowering::link::winners::Winners;
use crate::lowering::neutral::record::Record;
use crate::lowering::plan::Plan;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read;
use crate::lowering::wasm::read::library::{Stubs, is_stub};
use crate::lowering::wasm::read::object::{Object, Traits};
use crate::model::error::Result;
use crate::model::export::Export;

pub fn take_files<'a>(job: &mut Job<'a>, inputs: &mut Inputs<'a>) -> Result<Program<'a>> {
    let (plan, store) = (job.plan, job.store);
    let mut stubs = Stubs::default();
    let (mut resolver, constructors_are_called) = take_members(job, inputs, &mut stubs)?;
    let own = linker_defined::object(&plan.wasm);
    let own_names: Vec<_> = own.symbols.iter().map(|symbol| symbol.name.as_bytes()).collect();
    let own_ids = resolver.mention(&own_names, Role::Mentions)?;
    let (names, taken) = resolver.finish();
    let all: Vec<_> =
        [(own, own_ids)].into_iter().chain(taken.into_iter().map(|it| (it.contents, it.symbols))).collect();
    let mut objects: Vec<_> = all.into_par_iter().enumerate().map(number).collect();
    job.lap("resolve");

    discard(plan, &mut objects)?;
    linker_defined::define_boundaries(job, &mut objects, &names);
    constant_time::spread(
        job,
        &inputs.files,
        objects.iter_mut().map(|object| (object.file, &mut object.is_constant_time)),
    )?;
    linker_defined::define_cells(job, &mut objects, &names);
    let winners = Winners::choose(names.all().len(), objects.len(), |file| claims(&objects[file]));
    let options = &plan.wasm;
    let placements = Placements::new(std::iter::empty());
    let mut program = Program {
        stubs,
        plan,
        options,
        store,
        objects,
        names,
        winners,
        placements,
        folds: Default::default(),
        constructors_are_called,
    };
    check_conflicts(&program)?;
    align_weak(&mut program)?;
    Ok(program)
}

/// Takes the named objects and extracts members. Also returns whether an input or the host runs the constructors.
fn take_members<'a>(
    job @ &Job { plan, store, .. }: &Job<'a>,
    inputs: &mut Inputs<'a>,
    stubs: &mut Stubs<'a>,
) -> Result<(Resolver<'a, Object<'a>>, bool)> {
    let outline = |file: File<'a>| if read::is_wasm(file.bytes) { Ok(open(file)?.1) } else { Ok(Mentions::default()) };
    let mut resolver = Resolver::new();
    resolver.add_lazy_symbols(&inputs.take_lazy_symbols(outline)?)?;
    inputs.files.iter().filter(|file| is_stub(file.bytes)).for_each(|&file| stubs.add(store, file));

    let named = plan.keep.iter().chain(&plan.undefined).chain(&inputs.undefined).chain(&plan.wasm.exported);
    let named = named.chain(&plan.wasm.exported_if_defined);
    let needed = named.map(String::as_str).chain(inputs.exported()).chain(plan.entry());
    resolver.mention(&store.keep_names(needed), Role::Needs)?;
    let objects = inputs.select(|file| !file.mode.lazy && !is_stub(file.bytes));
    take(job, inputs, &mut resolver, objects, stubs)?;

    let is_known = |resolver: &Resolver<'_, _>, name: &str| resolver.names().find(name.as_bytes()).is_some();
    let wrapped = plan.wrap.iter().filter(|name| is_known(&resolver, name));
    let mut more: Vec<_> = wrapped.flat_map(|name| [name.clone(), format!("__wrap_{name}")]).collect();
    let constructors_are_called = is_known(&resolver, CALL_CONSTRUCTORS) || plan.wasm.export_all;
    if !constructors_are_called && Program::is_command(plan) {
        more.push(CALL_DESTRUCTORS.into());
    }
    resolver.mention(&store.keep_names(more.iter().map(String::as_str)), Role::Needs)?;
    take(job, inputs, &mut resolver, Vec::new(), stubs)?;
    Ok((resolver, constructors_are_called))
}

/// Takes the files of `wave`, and extracts the members that they need. That includes members for the exports which
/// their `.neutral` records and the stub libraries ask for.
fn take<'a>(
    job: &Job<'a>,
    inputs: &mut Inputs<'a>,
    resolver: &mut Resolver<'a, Object<'a>>,
    mut wave: Vec<FileId>,
    stubs: &mut Stubs<'a>,
) -> Result<()> {
    loop {
        let (known_objects, known_exports) = (resolver.taken().len(), inputs.exports.len());
        resolver.extract(std::mem::take(&mut wave), |file| open(inputs.files[file.index()]))?;
        let new = || resolver.taken()[known_objects..].iter().map(|taken| &taken.contents);
        for object in new().filter(|object| !object.record.is_empty()) {
            inputs.exports.extend(Record::decode(object.file, object.record, job.target)?.exports);
        }
        let mut needed = stubs.examine(new());
        needed.extend(inputs.exports[known_exports..].iter().filter_map(Export::symbol_name));
        if needed.is_empty() {
            return Ok(());
        }
        resolver.mention(&job.store.keep_names(needed.into_iter()), Role::Needs)?;
    }
}

fn open(file: File<'_>) -> Result<(Object<'_>, Mentions<'_>)> {
    let object = read::object(file)?;
    let defined = object.symbols.iter().filter(|symbol| !symbol.is(SymbolFlags::UNDEFINED));
    for name in defined.map(|symbol| symbol.name.as_bytes()).filter(|name| constant_time::may_be_reserved(name)) {
        constant_time::refuse_global(object.file, name)?;
    }
    let mentions = object.mentions();
    Ok((object, mentions))
}

fn number((index, (mut object, ids)): (usize, (Object<'_>, Vec<SymbolId>))) -> Object<'_> {
    object.id = ObjectId::new(index);
    object.symbols.iter_mut().filter(|symbol| symbol.is_global()).zip(ids).for_each(|(symbol, id)| symbol.id = id);
    object
}

/// Discards all but the first COMDAT group of each name, and the sections that are stripped.
fn discard(plan: &Plan, objects: &mut [Object<'_>]) -> Result<()> {
    let counts = || objects.iter().map(|object| object.groups.len());
    let starts = running_totals(counts());
    let firsts = Interner::default().intern(counts(), |object, group| objects[object].groups[group].name.as_bytes())?;
    let is_stripped = |name: &str| name.starts_with(".debug_") && !plan.wasm.kept_sections.iter().any(|it| it == name);
    objects.par_iter_mut().zip(starts).for_each(|(object, start)| {
        let lost = object.groups.iter().zip(start..).filter(|&(_, number)| firsts[number] as usize != number);
        for &atom in lost.flat_map(|(group, _)| &group.atoms) {
            let atom = &mut object.atoms[atom as usize];
            atom.traits.set(Traits::DISCARDED, !atom.is(Traits::IMPORT));
        }
        if plan.drops_dwarf() {
            let stripped = object.atoms.iter_mut().filter(|it| it.space == Space::Section && is_stripped(it.name));
            stripped.for_each(|atom| atom.traits |= Traits::DISCARDED);
        }
    });
    Ok(())
}
