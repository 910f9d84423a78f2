//! Export directives: the symbol and the version that each means, and what a relocatable object keeps of them.

use foldhash::{HashMap, HashSet};
use object::elf;
use rayon::prelude::*;

use super::exports::{DynamicExport, Exports};
use super::program::Program;
use crate::exports::elf::Version;
use crate::exports::version_script::VersionScript;
use crate::lowering::elf::read::split_version;
use crate::lowering::elf::read::symbol::{Place, Symbol};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::job::Job;
use crate::lowering::link::report::refuse_missing;
use crate::lowering::neutral::record::Record;
use crate::lowering::plan::Plan;
use crate::model::error::{Error, Problem, Result};
use crate::model::export::{Export, Exported};
use crate::model::names::text;

/// A directive, with its definition.
#[derive(Clone, Copy)]
pub struct Directed<'a, 'e> {
    pub export: &'e Export,
    pub name: &'a [u8],
    pub symbol: SymbolId,
    /// The version of its `SINCE` or `COMPAT`.
    pub version: Option<Version>,
    pub is_compat: bool,
    /// Whether `name` is not the symbol's own.
    pub is_renamed: bool,
}

/// Finds each directive's definition. `script` has to hold the directives' versions.
pub fn resolve<'a, 'e>(
    job: &Job<'a>,
    program: &Program<'a>,
    script: &VersionScript,
    directives: &'e [Export],
) -> Result<Vec<Directed<'a, 'e>>> {
    let names = job.store.keep_names(directives.iter().map(|directive| &*directive.name));
    let find = |(export, name): (&'e Export, &'a [u8])| {
        let is_compat = export.is_compat();
        // The object may have made the old definition itself, with `.symver`.
        let old = if is_compat && export.is_own_name() { hidden_version(program, export) } else { None };
        let symbol = old.or_else(|| program.defined(export.symbol_name()?))?;
        let version = export.version.as_ref().and_then(|version| script.index(&version.name));
        let version = version.map(|index| Version::defined(index, is_compat));
        Some(Directed { export, name, symbol, version, is_compat, is_renamed: program.name(symbol) != name })
    };
    let found: Vec<_> = directives.par_iter().zip(names).with_min_len(1 << 10).map(find).collect();
    let mut missing = Vec::new();
    for (directive, _) in directives.iter().zip(&found).filter(|(_, found)| found.is_none()) {
        match &directive.source {
            Exported::Symbol(symbol) => missing.push((symbol.as_bytes(), directive.stated_at.mention(&directive.name))),
            Exported::Forward(to) => {
                let problem = format!("ELF has no forwarders, and the export {} forwards to {to}", directive.name);
                return Err(Error::unsupported(problem));
            }
        }
    }
    let place = |name: &str| program.names.find(name.as_bytes()).map(|id| program.globals[id.index()].place);
    let kept = job.plan.keep.iter().filter(|name| place(name).is_none_or(|place| place == Place::Undefined));
    missing.extend(kept.map(|name| (name.as_bytes(), "the list of symbols to keep".to_owned())));
    refuse_missing(program.plan.wording, missing, |name| program.near_miss(name))?;
    // Nothing is missing by now. Unlike `flatten`, this reuses the vector.
    Ok(found.into_iter().map_while(|found| found).collect())
}

/// The definition `NAME@VERSION`, for a directive's name and version.
pub fn hidden_version(program: &Program<'_>, export: &Export) -> Option<SymbolId> {
    program.defined(&format!("{}@{}", export.name, export.version.as_ref()?.name))
}

/// Adds the `COMPAT` definitions, less those that `.symver` has added already.
pub fn add_compat<'a>(
    program: &Program<'a>,
    script: &VersionScript,
    list: &[Directed<'a, '_>],
    exports: &mut Exports<'a>,
) -> Result<()> {
    let compat = || list.iter().filter(|it| it.is_compat).filter_map(|it| Some((it, it.version?)));
    let mut open: HashMap<_, _> = compat().map(|(it, version)| ((it.name, version.unhidden()), it)).collect();
    if open.is_empty() {
        return Ok(());
    }
    let key = |index: usize| (exports.name(program, index), exports.list[index].version.unhidden());
    let indexes = (0..exports.list.len()).into_par_iter().with_min_len(1 << 12);
    for index in indexes.filter(|&index| open.contains_key(&key(index))).collect::<Vec<_>>() {
        let (twin, Some(old)) = (exports.list[index], open.remove(&key(index))) else { continue };
        let [one, other] = [twin.symbol, old.symbol].map(|id| program.globals[id.index()]);
        if Some(twin.version) != old.version || (one.place, one.value) != (other.place, other.value) {
            let is_scripted = Some(twin.version) != old.version;
            let place = script.place_of(old.name).filter(|_| is_scripted).unwrap_or_else(|| home(program, twin.symbol));
            let what = format!("{place} already gives `{}` the version of its COMPAT", old.export.name);
            return Err(old.export.stated_at.error(Problem::new(what, "keep one definition for each version")));
        }
    }
    for (old, version) in compat().filter(|(it, version)| open.contains_key(&(it.name, version.unhidden()))) {
        exports.renamed.insert(exports.list.len(), old.name);
        exports.list.push(DynamicExport { symbol: old.symbol, version, is_primary: false, is_renamed: true });
    }
    Ok(())
}

/// The file that defines a symbol.
pub fn home(program: &Program<'_>, id: SymbolId) -> String {
    match program.globals[id.index()].place {
        Place::Atom(atom) => program.objects[atom.object.index()].file.to_string(),
        _ => "an object".into(),
    }
}

pub fn exported_twice(plan: &Plan, name: &[u8], symbol: &[u8]) -> Error {
    let (name, symbol) = (text(name), plan.wording.symbol(symbol));
    let problem = format!("{name} would be exported both as itself and for {symbol}");
    Error::export(Problem::new(problem, "hide it, or choose another name"))
}

/// The `.neutral` section that hands a relocatable link's directives on to the final link, with their versions.
pub fn record(plan: &Plan, directives: &[Export]) -> Result<Vec<u8>> {
    // With the rest hidden, the object is like a lowered one.
    Record::encode_joined(directives.iter().cloned(), !plan.exports_only_listed())
}

/// In a relocatable object, an export is a symbol of default visibility.
pub fn state_in_visibility<'a>(job: &Job<'a>, program: &mut Program<'a>, directives: &[Export]) -> Result<()> {
    let directed = resolve(job, program, &VersionScript::default(), directives)?;
    if job.plan.exports_only_listed() {
        hide_unlisted(job, program, directives)?;
    }
    let Program { names, globals, .. } = program;
    for Directed { name, symbol: id, .. } in directed.into_iter().filter(|it| !it.is_compat) {
        let Some(own) = names.find(name) else { continue };
        let (symbol, existing) = (globals[id.index()], globals[own.index()]);
        if existing.is_defined() && (existing.place, existing.value) != (symbol.place, symbol.value) {
            return Err(exported_twice(job.plan, name, names.all()[id.index()]));
        }
        globals[own.index()] = Symbol { other: symbol.other.with_visibility(elf::STV_DEFAULT), ..symbol };
    }
    Ok(())
}

/// Hides each definition that neither the link's directives nor those in its objects' records name.
fn hide_unlisted(job: &Job<'_>, program: &mut Program<'_>, directives: &[Export]) -> Result<()> {
    let records = program.objects.iter().filter_map(|it| Some(Record::decode(it.file, it.record?, job.target)));
    let records = records.collect::<Result<Vec<_>>>()?;
    let all = directives.iter().chain(records.iter().flat_map(|record| &record.exports));
    let listed: HashSet<_> = all.map(|export| export.name.as_bytes()).collect();
    for (symbol, &name) in program.globals.iter_mut().zip(program.names.all()) {
        if symbol.is_defined() && !listed.contains(name) && !listed.contains(split_version(name).0) {
            symbol.set_visibility(elf::STV_HIDDEN);
        }
    }
    Ok(())
}
