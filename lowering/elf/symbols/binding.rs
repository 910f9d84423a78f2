//! Decides what the image exports, under which versions, and which symbols the loader may bind elsewhere.

use std::collections::{HashMap, HashSet};

use object::elf;
use rayon::prelude::*;

use super::exports::{DynamicExport, Exports, request};
use super::program::Program;
use super::records;
use crate::exports::elf::Version;
use crate::exports::version_script::{self, Assignment, NameSet, VersionScript};
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::split_version;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::link::parallel::gather;
use crate::lowering::link::report::refuse_missing;
use crate::lowering::plan::Plan;
use crate::lowering::plan::elf::Symbolic;
use crate::lowering::plan::severity::Severity;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::export::{Export, Exported};
use crate::model::names::text;

/// Each directive's name and symbol.
type Directed<'a> = Vec<(&'a [u8], SymbolId)>;

/// The settings that say what is exported.
struct Rules {
    script: VersionScript,
    /// The names in `--dynamic-list` and its like: exported from an executable, and left preemptible in a library.
    listed: NameSet,
    /// The version that `.symver` gives each definition. `None` makes it local: a script hides it, or it is the plain
    /// name behind an `f@V1` alias.
    stated: HashMap<SymbolId, Option<Version>, foldhash::fast::FixedState>,
    /// By object: whether `--exclude-libs` covers it.
    excluded: Vec<bool>,
    /// The common and absolute symbols of the excluded objects, which no input section ties to them.
    excluded_symbols: HashSet<SymbolId, foldhash::fast::FixedState>,
    /// The version of an export that is given none.
    usual: Version,
}

pub fn bind<'a>(job: &Job<'a>, program: &mut Program<'a>, directives: &[Export]) -> Result<()> {
    let directed = directed(job, program, directives)?;
    if program.shape.relocatable {
        return state_in_visibility(job.plan, &program.names, &mut program.globals, directed);
    }
    records::retire_second_symbols(&directed, &program.names, &mut program.globals, &mut program.objects);
    let mut rules = Rules::read(job, program)?;
    let mut exports = Exports { versions: rules.script.versions().to_vec(), ..Exports::default() };
    if program.plan.elf.default_version {
        let (name, versions) = (text(request(program).name).into_owned(), &mut exports.versions);
        let known = versions.iter().position(|version| version.name == name);
        rules.usual = Version::defined(known.unwrap_or(versions.len()), false);
        versions.extend(known.is_none().then(|| version_script::Version { name, parents: Vec::new() }));
    }
    rules.read_stated_versions(program, &mut exports)?;
    directed.iter().for_each(|&(_, id)| program.globals[id.index()].traits |= Traits::DIRECTED);

    let mut globals = std::mem::take(&mut program.globals);
    let each = globals.par_iter_mut().with_min_len(1 << 10).enumerate();
    let bound: Vec<_> = each.map(|(id, symbol)| rules.bind(program, SymbolId::new(id), symbol)).collect();
    program.globals = globals;
    exports.list = gather(bound.len(), directed.len(), |index| {
        let (symbol, version) = (SymbolId::new(index), bound[index]?);
        Some(DynamicExport { symbol, version, is_primary: true, is_renamed: rules.stated.contains_key(&symbol) })
    });
    let stated = exports.list.iter().enumerate().filter(|(_, export)| export.is_renamed);
    exports.renamed = stated.map(|(index, export)| (index, split_version(program.name(export.symbol)).0)).collect();

    rules.add_directed(program, directed, &mut exports)?;
    program.exports = exports;
    rules.check_script_names(program)
}

fn directed<'a>(job: &Job<'a>, program: &Program<'a>, directives: &[Export]) -> Result<Directed<'a>> {
    let names = job.store.keep_names(directives.iter().map(|directive| &*directive.name));
    let find = |directive: &Export| program.defined(directive.symbol_name()?);
    let ids: Vec<_> = directives.par_iter().with_min_len(1 << 10).map(find).collect();
    let mut missing = Vec::new();
    for (directive, _) in directives.iter().zip(&ids).filter(|(_, id)| id.is_none()) {
        match &directive.source {
            Exported::Symbol(symbol) => missing.push((symbol.as_bytes(), format!("the export {}", directive.name))),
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
    Ok(names.into_iter().zip(ids.into_iter().flatten()).collect())
}

fn exported_twice(plan: &Plan, name: &[u8], symbol: &[u8]) -> Error {
    let (name, symbol) = (text(name), plan.wording.symbol(symbol));
    let problem = format!("{name} would be exported both as itself and for {symbol}");
    Error::export(Problem::new(problem, "hide it, or choose another name"))
}

impl Rules {
    fn read(job: &Job<'_>, program: &Program<'_>) -> Result<Self> {
        let options = &job.plan.elf;
        let (script, mut listed) = (job.version_script()?, NameSet::default());
        for path in options.dynamic_lists.iter().chain(&options.export_dynamic_lists) {
            listed.add_list(job.store.open(path)?.1, &path.display().to_string())?;
        }
        options.export_dynamic_symbols.iter().for_each(|glob| listed.add_glob(glob));
        let is_excluded = |object: &Object<'_>| object.file.is_member_of(&job.plan.excluded_archives);
        let excluded: Vec<_> = program.objects.iter().map(is_excluded).collect();
        let hidden = program.objects.par_iter().filter(|object| excluded[object.id.index()]);
        let excluded_symbols = hidden.flat_map_iter(|object| sectionless_definitions(program, object)).collect();
        Ok(Self { script, listed, stated: HashMap::default(), excluded, excluded_symbols, usual: Version::NONE })
    }

    /// Fills `stated` from the `.symver` names. Adds any new versions to `exports`, and the `f@@V1` name of each
    /// default.
    fn read_stated_versions<'a>(&mut self, program: &Program<'a>, exports: &mut Exports<'a>) -> Result<()> {
        let Exports { versions, versioned_names, .. } = exports;
        let mut indexes: HashMap<_, usize> = versions.iter().map(|it| it.name.as_bytes().to_vec()).zip(0..).collect();

        for (object, &index) in program.objects.iter().flat_map(|it| it.versioned.iter().map(move |at| (it, at))) {
            let (id, own) = (object.global_id(index), object.own_symbol(index));
            let is_here = |id: SymbolId| {
                own.is_defined()
                    && (program.globals[id.index()].place, program.globals[id.index()].value) == (own.place, own.value)
            };
            let whole = object.symbol_name(index);
            let (name, Some(version)) = split_version(whole) else { continue };
            if !is_here(id) {
                continue;
            }
            let hidden = program.name(id) != name;
            let known = indexes.get(version).copied();
            let is_scripted = known.is_some_and(|index| index < self.script.versions().len());
            let index = match known {
                _ if version.is_empty() => None,
                Some(index) => Some(index),
                None if own.visibility() == elf::STV_HIDDEN => continue,
                None if program.shape.shared => {
                    let (name, version) = (program.plan.wording.symbol(name), text(version));
                    let message = problem!("{name} has the version {version}", "define that in a --version-script");
                    return Err(Error::input(object.file, message));
                }
                None => {
                    indexes.insert(version.to_vec(), versions.len());
                    versions.push(version_script::Version { name: text(version).into(), parents: Vec::new() });
                    Some(versions.len() - 1)
                }
            };
            let is_hidden_by_script = is_scripted && index.is_some_and(|index| self.script.hides_in(index, name));
            let version = index.map_or(Version::base(hidden), |index| Version::defined(index, hidden));
            self.stated.insert(id, (!is_hidden_by_script).then_some(version));
            if !hidden {
                versioned_names.insert(id, whole);
            }
            if let Some(plain) = program.names.find(name).filter(|&plain| hidden && is_here(plain)) {
                self.stated.entry(plain).or_insert(None);
            }
        }
        Ok(())
    }

    /// Sets the symbol's traits, and returns its version if it is exported.
    fn bind(&self, program: &Program<'_>, id: SymbolId, symbol: &mut Symbol) -> Option<Version> {
        if !symbol.is_defined() {
            bind_import(program, symbol);
            return None;
        }
        let name = program.names.all()[id.index()];
        let Some((name, version)) = self.version(id, name, symbol) else {
            symbol.traits |= Traits::LOCALISED;
            return None;
        };
        let is_wanted = program.shape.shared || program.plan.export_dynamic || symbol.is(Traits::SHARED);
        if !(program.shape.has_dynamic_section() && (is_wanted || self.listed.contains(name))) {
            return None;
        }
        symbol.traits |= Traits::EXPORTED;
        symbol.traits.set(Traits::PREEMPTIBLE, self.is_preemptible(program, name, symbol));
        Some(version)
    }

    /// The name and version under which a definition may be exported, unless it is to be local.
    fn version<'a>(&self, id: SymbolId, name: &'a [u8], symbol: &Symbol) -> Option<(&'a [u8], Version)> {
        let is_excluded = matches!(symbol.place, Place::Atom(atom) if self.excluded[atom.object.index()])
            || (!self.excluded_symbols.is_empty() && self.excluded_symbols.contains(&id));
        if symbol.visibility() == elf::STV_HIDDEN || is_excluded {
            return None;
        }
        if let Some(&stated) = self.stated.get(&id) {
            return Some((split_version(name).0, stated?));
        }
        match self.script.assign(name) {
            Some(Assignment::Local) => None,
            Some(Assignment::Version(index)) => Some((name, Version::defined(index, false))),
            Some(Assignment::Global) | None => Some((name, self.usual)),
        }
    }

    fn is_preemptible(&self, program: &Program<'_>, name: &[u8], symbol: &Symbol) -> bool {
        let options = &program.plan.elf;
        let is_bound_here = match options.symbolic {
            // An `STB_GNU_UNIQUE` symbol must have one definition in the whole process, so it is never bound locally.
            _ if symbol.info.st_bind() == elf::STB_GNU_UNIQUE => false,
            _ if !options.dynamic_lists.is_empty() => true,
            Symbolic::None => false,
            Symbolic::NonWeakFunctions => symbol.is_function() && !symbol.is_weak(),
            Symbolic::Functions => symbol.is_function(),
            Symbolic::NonWeak => !symbol.is_weak(),
            Symbolic::All => true,
        };
        program.shape.shared
            && symbol.visibility() == elf::STV_DEFAULT
            && (!is_bound_here || self.listed.contains(name))
    }

    /// Adds the names that export directives ask for, unless they are exported already.
    fn add_directed<'a>(&self, program: &mut Program<'a>, list: Directed<'a>, exports: &mut Exports<'a>) -> Result<()> {
        let undirected = exports.list.len();
        for (name, id) in list {
            let same_name =
                program.names.find(name).filter(|other| program.globals[other.index()].is(Traits::EXPORTED));
            match same_name {
                Some(other) if other == id => continue,
                Some(_) => return Err(exported_twice(program.plan, name, program.name(id))),
                None => {}
            }
            let version = match self.script.assign(name) {
                Some(Assignment::Version(index)) => Version::defined(index, false),
                _ => self.usual,
            };
            let is_renamed = program.name(id) != name;
            exports.renamed.extend(is_renamed.then_some((exports.list.len(), name)));
            exports.list.push(DynamicExport { symbol: id, version, is_primary: !is_renamed, is_renamed });
        }
        // A symbol is preempted under one name only, its primary: its own name, if that is exported. Otherwise a
        // variable's first renamed export is primary, so that the library follows a client's copy relocation.
        for is_renamed in [false, true] {
            for index in undirected..exports.list.len() {
                let (name, export) = (exports.name(program, index), &mut exports.list[index]);
                let mut symbol = program.globals[export.symbol.index()];
                let is_due = export.is_renamed == is_renamed && (!is_renamed || symbol.kind() == elf::STT_OBJECT);
                if is_due && !symbol.is(Traits::EXPORTED) {
                    symbol.traits.remove(Traits::LOCALISED);
                    symbol.traits.insert(Traits::EXPORTED);
                    symbol.set_visibility(elf::STV_DEFAULT);
                    symbol.traits.set(Traits::PREEMPTIBLE, self.is_preemptible(program, name, &symbol));
                    (program.globals[export.symbol.index()], export.is_primary) = (symbol, true);
                }
            }
        }
        Ok(())
    }

    fn check_script_names(&self, program: &Program<'_>) -> Result<()> {
        if program.plan.elf.allow_undefined_version {
            return Ok(());
        }
        let versioned: HashSet<_> = self.stated.keys().map(|&id| split_version(program.name(id)).0).collect();
        let is_missing = |name: &&str| program.defined(name).is_none() && !versioned.contains(name.as_bytes());
        let missing = self.script.exact_names().filter(is_missing).map(|name| (name.as_bytes(), "the version script"));
        refuse_missing(program.plan.wording, missing, |_| {
            Some("remove it from the script, or pass --undefined-version".into())
        })
    }
}

/// The object's common and absolute symbols that won resolution.
fn sectionless_definitions(program: &Program<'_>, object: &Object<'_>) -> impl Iterator<Item = SymbolId> {
    let is_chosen = |&(index, id): &(usize, SymbolId)| {
        let (own, chosen) = (object.own_symbol(index), &program.globals[id.index()]);
        match (own.place, chosen.place) {
            (Place::Common, Place::Atom(atom)) => atom.object.index() + 1 == program.objects.len(),
            (Place::Absolute, Place::Absolute) => own.value == chosen.value,
            _ => false,
        }
    };
    object.globals_ids().filter(is_chosen).map(|(_, id)| id)
}

fn bind_import(program: &Program<'_>, symbol: &mut Symbol) {
    // The loader cannot resolve an undefined symbol that is hidden or protected, or whose version no library defines.
    let is_hopeless =
        symbol.place == Place::Undefined && (symbol.visibility() != elf::STV_DEFAULT || symbol.is(Traits::VERSIONED));
    let is_zero = symbol.place == Place::Undefined && symbol.is_weak() && !program.plan.elf.dynamic_undefined_weak;
    symbol.traits.set(Traits::PREEMPTIBLE, program.shape.loaded && !is_hopeless && !is_zero);
    let is_reported = is_hopeless || program.severity(program.plan.unresolved) != Severity::Ignore;
    symbol.traits.set(Traits::MISSING, symbol.place == Place::Undefined && is_reported);
}

/// In a relocatable object, an export is a symbol of default visibility.
fn state_in_visibility(plan: &Plan, names: &Names<'_>, globals: &mut [Symbol], directed: Directed<'_>) -> Result<()> {
    for (name, id) in directed {
        let Some(own) = names.find(name) else { continue };
        let (symbol, existing) = (globals[id.index()], globals[own.index()]);
        if existing.is_defined() && (existing.place, existing.value) != (symbol.place, symbol.value) {
            return Err(exported_twice(plan, name, names.all()[id.index()]));
        }
        globals[own.index()] = Symbol { other: symbol.other.with_visibility(elf::STV_DEFAULT), ..symbol };
    }
    Ok(())
}
