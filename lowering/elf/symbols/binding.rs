//! Decides what the image exports, under which versions, and which symbols the loader may bind elsewhere.

use std::collections::{HashMap, HashSet};
use std::ops::Range;

use object::elf;
use rayon::prelude::*;

use super::directives::{self, Directed, exported_twice};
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
use crate::lowering::link::parallel::gather;
use crate::lowering::link::report::refuse_missing;
use crate::lowering::plan::elf::Symbolic;
use crate::lowering::plan::severity::Severity;
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::export::Export;
use crate::model::names::text;
use crate::model::target::Env;
use crate::model::words::choices;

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
    only_listed: bool,
    /// The definitions in `stated` that are versions of a name which a directive exports.
    listed_versions: HashSet<SymbolId, foldhash::fast::FixedState>,
    /// By symbol, where it matters: whether a directive gives its own name a version, so that directives alone export it.
    has_directed_version: Vec<bool>,
}

pub fn bind<'a>(job: &Job<'a>, program: &mut Program<'a>, directives: &[Export]) -> Result<()> {
    if program.shape.relocatable {
        return directives::state_in_visibility(job, program, directives);
    }
    let mut rules = Rules::read(job, program, directives)?;
    let directed = directives::resolve(job, program, &rules.script, directives)?;
    records::retire_second_symbols(&directed, &program.names, &mut program.globals, &mut program.objects);
    let mut exports = Exports { versions: rules.script.versions().to_vec(), ..Exports::default() };
    if program.plan.elf.default_version {
        let (name, versions) = (text(request(program).name).into_owned(), &mut exports.versions);
        let known = versions.iter().position(|version| version.name == name);
        rules.usual = Version::defined(known.unwrap_or(versions.len()), false);
        versions.extend(known.is_none().then(|| version_script::Version { name, parents: Vec::new() }));
    }
    rules.read_stated_versions(program, &mut exports)?;
    rules.note_directed(program, &directed)?;
    directed.iter().for_each(|it| program.globals[it.symbol.index()].traits |= Traits::DIRECTED);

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

    rules.add_directed(program, &directed, &mut exports)?;
    program.exports = exports;
    rules.check_script_names(program, directives)
}

impl Rules {
    fn read(job: &Job<'_>, program: &Program<'_>, directives: &[Export]) -> Result<Self> {
        let options = &job.plan.elf;
        let (mut script, mut listed) = (job.version_script()?, NameSet::default());
        script.add_directives(directives)?;
        for path in options.dynamic_lists.iter().chain(&options.export_dynamic_lists) {
            listed.add_list(job.store.open(path)?.1, &path.display().to_string())?;
        }
        options.export_dynamic_symbols.iter().for_each(|glob| listed.add_glob(glob));
        let is_excluded = |object: &Object<'_>| object.file.is_member_of(&job.plan.excluded_archives);
        let excluded: Vec<_> = program.objects.iter().map(is_excluded).collect();
        let hidden = program.objects.par_iter().filter(|object| excluded[object.id.index()]);
        let excluded_symbols = hidden.flat_map_iter(|object| sectionless_definitions(program, object)).collect();
        Ok(Self {
            script,
            listed,
            stated: HashMap::default(),
            excluded,
            excluded_symbols,
            usual: Version::NONE,
            only_listed: job.plan.exports_only_listed(),
            listed_versions: HashSet::default(),
            has_directed_version: Vec::new(),
        })
    }

    /// Fills `listed_versions` and `has_directed_version`, and refuses a `SINCE` that a `.symver` contradicts.
    fn note_directed(&mut self, program: &Program<'_>, list: &[Directed<'_, '_>]) -> Result<()> {
        let versioned = || list.iter().filter(|it| it.version.is_some());
        if !(self.only_listed && program.shape.shared) && versioned().next().is_some() {
            self.has_directed_version = vec![false; program.globals.len()];
            versioned().for_each(|it| self.has_directed_version[it.symbol.index()] |= it.export.is_own_name());
        }
        if self.stated.is_empty() {
            return Ok(());
        }
        let names: foldhash::HashSet<_> = list.iter().map(|it| it.name).collect();
        let is_listed = |id: &SymbolId| names.contains(split_version(program.name(*id)).0);
        self.listed_versions = self.stated.keys().copied().filter(is_listed).collect();
        for &Directed { export, symbol, version, .. } in versioned().filter(|it| !it.is_compat) {
            let stated = self.stated.get(&symbol).copied().flatten();
            let differs = export.is_own_name() && stated.is_some() && stated != version;
            let is_hidden = |id: &SymbolId| *id != symbol && self.stated.contains_key(id);
            if let Some(id) =
                differs.then_some(symbol).or(directives::hidden_version(program, export).filter(is_hidden))
            {
                let what = format!("the export {export} contradicts a .symver in {}", directives::home(program, id));
                return Err(export.stated_at.error(Problem::new(what, "state the version in one place")));
            }
        }
        Ok(())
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
                    let message = problem!(
                        "{name} has the version {version}",
                        "define that in a --version-script, or with SINCE or COMPAT"
                    );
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
        let Some((name, version)) = self.version(id, name, symbol).filter(|it| self.is_in_scope(program, id, it.0))
        else {
            symbol.traits |= Traits::LOCALISED;
            return None;
        };
        let is_wanted = program.shape.shared
            || program.plan.export_dynamic
            || symbol.is(Traits::SHARED)
            || self.listed_versions.contains(&id);
        if !(program.shape.has_dynamic_section() && (is_wanted || self.listed.contains(name))) {
            return None;
        }
        symbol.traits |= Traits::EXPORTED;
        symbol.traits.set(Traits::PREEMPTIBLE, self.is_preemptible(program, name, symbol));
        Some(version)
    }

    /// Whether a definition may be exported with no directive of its own. `add_directed` sees to the others.
    fn is_in_scope(&self, program: &Program<'_>, id: SymbolId, name: &[u8]) -> bool {
        if self.has_directed_version.get(id.index()) == Some(&true) && !self.stated.contains_key(&id) {
            return false;
        }
        // In a program, a dynamic list names exports too. A sanitizer's runtime depends on that.
        !self.only_listed || self.listed_versions.contains(&id) || (!program.shape.shared && self.listed.contains(name))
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
    fn add_directed<'a>(
        &self,
        program: &mut Program<'a>,
        list: &[Directed<'a, '_>],
        exports: &mut Exports<'a>,
    ) -> Result<()> {
        let undirected = exports.list.len();
        for &Directed { name, symbol: id, version, is_renamed, .. } in list.iter().filter(|it| !it.is_compat) {
            let namesake = if is_renamed { program.names.find(name) } else { Some(id) };
            match namesake.filter(|other| program.globals[other.index()].is(Traits::EXPORTED)) {
                Some(other) if other == id => continue,
                Some(_) => return Err(exported_twice(program.plan, name, program.name(id))),
                None => {}
            }
            let version = version.unwrap_or_else(|| match self.script.assign(name) {
                Some(Assignment::Version(index)) => Version::defined(index, false),
                _ => self.usual,
            });
            exports.renamed.extend(is_renamed.then_some((exports.list.len(), name)));
            exports.list.push(DynamicExport { symbol: id, version, is_primary: !is_renamed, is_renamed });
        }
        let defaults = exports.list.len();
        directives::add_compat(program, &self.script, list, exports)?;
        // musl's loader finds only default versions, so it would bind an old variable's uses to the new variable.
        let end = if program.target.env == Env::Musl { defaults } else { exports.list.len() };
        self.choose_primaries(program, exports, undirected..end);
        Ok(())
    }

    /// A symbol is preempted under one name only, its primary: its own name, if that is exported. Otherwise a
    /// variable's first renamed export is primary, so that the library follows a client's copy relocation.
    fn choose_primaries<'a>(&self, program: &mut Program<'a>, exports: &mut Exports<'a>, among: Range<usize>) {
        for is_renamed in [false, true] {
            for index in among.clone() {
                let (name, export) = (exports.name(program, index), &mut exports.list[index]);
                let mut symbol = program.globals[export.symbol.index()];
                let is_due = export.is_renamed == is_renamed && (!is_renamed || symbol.kind() == elf::STT_OBJECT);
                if is_due && !symbol.is(Traits::EXPORTED) {
                    symbol.traits.remove(Traits::LOCALISED);
                    symbol.traits.insert(Traits::EXPORTED);
                    if symbol.visibility() != elf::STV_PROTECTED {
                        symbol.set_visibility(elf::STV_DEFAULT);
                    }
                    symbol.traits.set(Traits::PREEMPTIBLE, self.is_preemptible(program, name, &symbol));
                    (program.globals[export.symbol.index()], export.is_primary) = (symbol, true);
                }
            }
        }
    }

    /// Refuses a name that a script exports, if the scope keeps it inside or nothing defines it.
    fn check_script_names(&self, program: &Program<'_>, directives: &[Export]) -> Result<()> {
        let allows_undefined = program.plan.elf.allow_undefined_version;
        if (allows_undefined && !self.only_listed) || self.script.exact_names().next().is_none() {
            return Ok(());
        }
        let directed: foldhash::HashSet<_> = directives.iter().map(|export| &*export.name).collect();
        let unlisted = || self.script.exact_names().filter(|name| !directed.contains(name));
        let versioned: HashSet<_> = self.stated.keys().map(|&id| split_version(program.name(id)).0).collect();
        let is_defined = |name: &&str| program.defined(name).is_some() || versioned.contains(name.as_bytes());
        if self.only_listed
            && let Some(name) = unlisted().find(is_defined)
        {
            let lists = program.plan.def_files.iter().map(|path| path.display().to_string());
            let lists = choices(lists.chain(program.plan.def_files.is_empty().then(|| "the directives".into())));
            let problem =
                problem!("it exports `{name}`, which is not in {lists}", "list it, or take it out of the script");
            return Err(Error::export(problem.at(self.script.place_of(name.as_bytes()).unwrap_or_default())));
        }
        let missing = unlisted().filter(|name| !allows_undefined && !is_defined(name));
        let missing = missing.map(|name| (name.as_bytes(), "the version script"));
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
