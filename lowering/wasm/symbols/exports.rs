//! Gathers what the module exports, from every source of directives.

use foldhash::HashSet;
use foldhash::fast::RandomState;
use indexmap::IndexMap;
use rayon::prelude::*;
use wasmparser::SymbolFlags;

use super::features::Features;
use super::linker_defined::LinkerDefined;
use super::program::Program;
use crate::lowering::link::ids::ObjectId;
use crate::lowering::link::job::Job;
use crate::lowering::link::report::refuse_missing;
use crate::lowering::plan::severity::Severity;
use crate::lowering::wasm::machine::{FUNCTION_TABLE, Space};
use crate::lowering::wasm::read::object::{Object, Symbol, Target};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::export::{Export, Exported};

/// The exports, by the name that the host sees. The memory is not among them.
pub type Exports<'e> = IndexMap<&'e str, Target, RandomState>;

pub fn refuse_forwarders(directives: &[Export]) -> Result<()> {
    let forwarder = directives.iter().find(|export| matches!(export.source, Exported::Forward(_)));
    let Some(Export { name, .. }) = forwarder else { return Ok(()) };
    let problem = format!("the export {name} is a forwarder, which wasm lacks");
    Err(Error::unsupported(Problem::new(problem, "export a function that calls the import")))
}

pub fn gather<'e, 'a: 'e>(
    job: &mut Job<'_>,
    program: &Program<'a>,
    features: &Features<'_>,
    directives: &'e [Export],
) -> Result<Exports<'e>> {
    let (options, mut all) = (program.options, named(job, program, directives)?);
    let optional = options.exported_if_defined.iter().filter_map(|name| program.definition(name));
    all.extend(optional.map(|(object, symbol)| as_stated(object, symbol)));
    all.extend(options.export_table.then_some((FUNCTION_TABLE, Target::Atom(LinkerDefined::Table.atom(), 0))));
    // A lowered object states a renamed export as an alias, whose definition may have lost to another object's. The
    // directive from its record is used instead.
    let directed: HashSet<_> = directives.iter().map(|export| &*export.name).collect();
    all.par_extend(program.objects.par_iter().flat_map_iter(|object| {
        let exported =
            program.definitions_in(object).filter(|symbol| is_exported_anyway(program, features, object, symbol));
        let stated = exported.map(|symbol| as_stated(object, symbol));
        stated.filter(|(name, _)| object.record.is_empty() || !directed.contains(name))
    }));
    merge(all, options.memory.export_name())
}

/// The exports that the settings, the directives and the stub libraries name. Each has to be defined.
fn named<'e, 'a: 'e>(
    job: &mut Job<'_>,
    program: &Program<'a>,
    directives: &'e [Export],
) -> Result<Vec<(&'e str, Target)>> {
    let (plan, options, mut all) = (program.plan, program.options, Vec::new());
    let (mut required, mut wanted) = (Vec::new(), Vec::new());
    let entry = plan.entry();
    for name in entry.into_iter().chain(options.exported.iter().map(String::as_str)) {
        match program.definition(name) {
            Some((object, symbol)) => all.push(as_stated(object, symbol)),
            None if Some(name) == entry => required.push((name, "the entry point; name another, or ask for none")),
            None => wanted.push((name, "--export")),
        }
    }
    for Export { name, source, stated_at, .. } in directives {
        let Exported::Symbol(source) = source else { continue };
        match program.definition(source) {
            Some((object, symbol)) => all.push((name, object.own_target(symbol))),
            None => required.push((source, program.store.keep_text(stated_at.mention(name)))),
        }
    }
    for (import, line) in program.stubs.imports() {
        for name in line.exports() {
            match program.definition(name) {
                Some((object, symbol)) => all.push(as_stated(object, symbol)),
                None => required.push((name, program.store.keep_text(format!("{import} in {}", line.file)))),
            }
        }
    }
    required.extend(plan.keep.iter().filter(|name| program.definition(name).is_none()).map(|name| (&**name, "--keep")));
    match plan.unresolved.unwrap_or(Severity::Fail) {
        Severity::Fail => required.append(&mut wanted),
        Severity::Warn => require(program, &wanted).unwrap_or_else(|warning| job.tolerate(warning)),
        Severity::Ignore => {}
    }
    require(program, &required)?;
    if let Some((object, symbol)) = entry.and_then(|name| program.definition(name))
        && symbol.space != Space::Function
    {
        let name = symbol.name;
        return Err(Error::input(object.file, problem!("the entry point {name} is no function", "name one")));
    }
    Ok(all)
}

/// Whether a definition is exported with no directive naming it.
fn is_exported_anyway(
    program: &Program<'_>,
    features: &Features<'_>,
    object: &Object<'_>,
    symbol: &Symbol<'_>,
) -> bool {
    let options = program.options;
    let exports_visible = program.plan.export_dynamic && !program.plan.exports_only_listed();
    if object.id != ObjectId(0) {
        let is_visible = exports_visible && !symbol.is(SymbolFlags::VISIBILITY_HIDDEN);
        return symbol.is(SymbolFlags::EXPORTED) || options.export_all || is_visible;
    }
    let is = |own: LinkerDefined| symbol.atom == Some(own as u32);
    if is(LinkerDefined::StackPointer) {
        return (options.export_all || exports_visible) && features.has("mutable-globals");
    }
    let is_for_threads =
        is(LinkerDefined::ThreadBase) || is(LinkerDefined::ThreadSize) || is(LinkerDefined::ThreadAlign);
    options.export_all && !is(LinkerDefined::Table) && (options.memory.shared || !is_for_threads)
}

/// A definition, under the name that its object gives it.
fn as_stated<'a>(object: &Object<'a>, symbol: &Symbol<'a>) -> (&'a str, Target) {
    (object.export_name(symbol), object.own_target(symbol))
}

fn merge<'e>(all: Vec<(&'e str, Target)>, memory: Option<&str>) -> Result<Exports<'e>> {
    let mut exports = Exports::with_capacity_and_hasher(all.len(), RandomState::default());
    for (name, target) in all {
        if *exports.entry(name).or_insert(target) != target || Some(name) == memory {
            return Err(Error::export(problem!("the export `{name}` stands for two things", "rename one")));
        }
    }
    Ok(exports)
}

fn require(program: &Program<'_>, missing: &[(&str, &str)]) -> Result<()> {
    refuse_missing(program.plan.wording, missing.iter().map(|&(name, need)| (name.as_bytes(), need)), |name| {
        program.near_miss(name)
    })
}
