//! Decides which files are in the link, and reads them.
//!
//! An object's directives may ask for more libraries and more symbols, so extracting members and reading directives
//! take turns. Only when neither has anything left to do is a fallback sought for a name that is still missing: its
//! alternate name, its spelling with or without `__imp_`, or its decoration.

use std::path::PathBuf;

use hashbrown::HashMap;

use super::program::{Program, is_mingw};
use super::requests::Requests;
use super::runtime::{self, Lack};
use super::{entry, linker_defined, neutral_imports, undecorated};
use crate::exports::pe::IMP_PREFIX;
use crate::lowering::constant_time::{self, Cell};
use crate::lowering::link::extract::in_order::{Extractor, Rules};
use crate::lowering::link::ids::{FileId, ObjectId, SymbolId};
use crate::lowering::link::inputs::{Conventions, File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::mentions::{Mentions, Role};
use crate::lowering::link::unused;
use crate::lowering::pe::machine::Machine;
use crate::lowering::pe::read::library::{self, Import};
use crate::lowering::pe::read::object::{External, Object};
use crate::lowering::pe::read::resource::{self, Resource};
use crate::lowering::pe::read::search::Search;
use crate::lowering::pe::read::sections::Opener;
use crate::lowering::pe::read::{self, Sort};
use crate::lowering::plan::{Input, Mode, Source};
use crate::lowering::runtime::MAIN;
use crate::model::error::Result;

enum Opened<'a> {
    Object(Box<Object<'a>>),
    Imports(Vec<Import<'a>>),
    Resources(Vec<Resource<'a>>),
}

impl<'a> Opened<'a> {
    fn object(&self) -> Option<&Object<'a>> {
        if let Self::Object(object) = self { Some(object) } else { None }
    }
}

/// What resolving has found, besides the program.
#[derive(Default)]
pub struct Resolved {
    pub requests: Requests,
    /// The ids of each import's names, in order.
    pub import_names: Vec<SymbolId>,
    /// The ids of the names that neutral objects import, two for each import.
    pub neutral_imports: Vec<SymbolId>,
    /// The names that are needed, and that no file defines.
    pub unmet: Vec<SymbolId>,
    /// The cells that hold the constant-time mode, which the linker defines.
    pub cells: Vec<Cell>,
}

struct Resolver<'g, 'a> {
    job: &'g mut Job<'a>,
    inputs: Inputs<'a>,
    extractor: Extractor<'a, Opened<'a>>,
    opener: Opener<'a>,
    search: Search<'a>,
    found: Resolved,
    /// Both are indexed by `SymbolId`.
    is_defined: Vec<bool>,
    is_needed: Vec<bool>,
    /// How many input files the extractor knows of, and how many of the taken files `read_taken` has seen.
    lined_up: usize,
    read: usize,
    unanswered: Unanswered<'a>,
    has_runtime: bool,
}

/// The state of the search for fallbacks, so that each round resumes where the last stopped.
#[derive(Default)]
struct Unanswered<'a> {
    /// The needed names for which no fallback has been sought yet.
    fresh: Vec<SymbolId>,
    /// The names for which a fallback has been sought. They are tried again when a library is added.
    tried: Vec<SymbolId>,
    /// Each name's `/ALTERNATENAME`, from the first `alternates_read` pairs in the options.
    alternates: HashMap<&'a [u8], &'a [u8]>,
    alternates_read: usize,
}

/// Gives a program whose globals have ids, and no definitions yet.
pub fn take_files<'a>(
    job: &mut Job<'a>,
    machine: &'static Machine,
    mut inputs: Inputs<'a>,
    conventions: &Conventions,
) -> Result<(Program<'a>, Resolved)> {
    let (plan, store) = (job.plan, job.store);
    let (strip_debug, is_mingw) = (plan.skips_dwarf(), is_mingw(plan));
    let opener = Opener { store, strip_debug, machine, target: job.target, is_mingw, wraps: wraps(job) };
    let found = Resolved { requests: Requests::new(plan, &mut inputs), ..Resolved::default() };
    let (is_defined, is_needed, lined_up, read, unanswered, has_runtime) = Default::default();
    let (objects_first, allows_duplicates) = (!is_mingw, plan.allow_multiple_definition);
    let extractor = Extractor::new(Rules { objects_first, allows_duplicates, ..Rules::default() });
    let search = Search::new(store, &plan.library_paths);
    let mut resolver = Resolver {
        job,
        inputs,
        extractor,
        opener,
        search,
        found,
        is_defined,
        is_needed,
        lined_up,
        read,
        unanswered,
        has_runtime,
    };
    resolver.start(conventions)?;
    resolver.settle(conventions)?;
    resolver.demand_own()?;
    loop {
        resolver.settle(conventions)?;
        let mut fallbacks = resolver.fallbacks();
        if fallbacks.is_empty() {
            if resolver.add_runtime(conventions)? {
                continue;
            }
            fallbacks = resolver.decorations()?;
        }
        if fallbacks.is_empty() {
            return resolver.finish();
        }
        resolver.demand(&fallbacks)?;
    }
}

/// A function that is imported is wrapped through its `__imp_` name too.
fn wraps<'a>(job: &Job<'a>) -> HashMap<&'a [u8], &'a [u8]> {
    let imp = |name| job.store.keep([IMP_PREFIX, name].concat());
    let imports = job.wraps().filter(|(_, to)| to.starts_with(b"__wrap_")).map(|(from, to)| (imp(from), imp(to)));
    job.wraps().chain(imports).collect()
}

fn open<'a>(file: File<'a>, opener: &Opener<'a>) -> Result<(Opened<'a>, Mentions<'a>)> {
    let imports = |(imports, mentions)| (Opened::Imports(imports), mentions);
    match read::check(file, opener.machine)? {
        Sort::Import => library::member(file, opener.store).map(imports),
        Sort::Image => library::image(file, opener.store).map(imports),
        Sort::Resources => Ok((Opened::Resources(resource::from_file(file)?), Mentions::default())),
        sort => Object::open(file, sort, opener).map(|(object, mentions)| (Opened::Object(object.into()), mentions)),
    }
}

impl<'a> Resolver<'_, 'a> {
    /// Reads the named objects' directives before any library is searched, as link.exe does.
    fn start(&mut self, conventions: &Conventions) -> Result<()> {
        let plan = self.job.plan;
        self.extractor.mention(&linker_defined::names().collect::<Vec<_>>(), Role::Defines)?;
        self.line_up()?;
        let is_known = |name: &&str| !plan.pe.no_entry && self.extractor.names().find(name.as_bytes()).is_some();
        self.demand(plan.entry.as_deref().filter(is_known).map(str::as_bytes).as_slice())?;
        let (files, opener) = (&self.inputs.files, &self.opener);
        self.extractor.look_ahead(&|file: FileId| open(files[file.index()], opener))?;
        self.read_taken()?;
        self.add_libraries(conventions)
    }

    /// Tells the extractor of the files and the names that have been asked for since the last call.
    fn line_up(&mut self) -> Result<()> {
        if std::mem::replace(&mut self.lined_up, self.inputs.files.len()) < self.lined_up {
            let lazy = self.inputs.take_lazy_symbols(|file| Ok(open(file, &self.opener)?.1))?;
            self.extractor.line_up(&self.inputs, &lazy)?;
            self.unanswered.fresh.append(&mut self.unanswered.tried);
        }
        let demands = self.job.store.keep_names(self.found.requests.new_demands());
        self.demand(&demands)
    }

    /// Takes files until no directive asks for more.
    fn settle(&mut self, conventions: &Conventions) -> Result<()> {
        loop {
            self.line_up()?;
            let (files, opener, taken) = (&self.inputs.files, &self.opener, self.read);
            self.extractor.extract(&|file: FileId| open(files[file.index()], opener))?;
            self.read_taken()?;
            self.add_libraries(conventions)?;
            if (self.read, self.lined_up) == (taken, self.inputs.files.len()) {
                return Ok(());
            }
        }
    }

    fn demand(&mut self, names: &[&'a [u8]]) -> Result<()> {
        let ids = self.extractor.mention(names, Role::Needs)?;
        self.grow();
        let is_fresh = |id: &SymbolId| !std::mem::replace(&mut self.is_needed[id.index()], true);
        self.unanswered.fresh.extend(ids.into_iter().filter(is_fresh));
        Ok(())
    }

    fn grow(&mut self) {
        let count = self.extractor.names().all().len();
        [&mut self.is_defined, &mut self.is_needed].into_iter().for_each(|flags| flags.resize(count, false));
    }

    fn read_taken(&mut self) -> Result<()> {
        self.grow();
        let all = self.extractor.recorded_mut();
        let start = std::mem::replace(&mut self.read, all.len());
        for taken in &mut all[start..] {
            let Opened::Object(object) = &mut taken.contents else {
                taken.symbols.iter().for_each(|id| self.is_defined[id.index()] = true);
                continue;
            };
            for (&external, &id) in object.externals.iter().zip(&taken.symbols) {
                match external {
                    External::Undefined if !std::mem::replace(&mut self.is_needed[id.index()], true) => {
                        self.unanswered.fresh.push(id);
                    }
                    External::Undefined | External::Signature { .. } => {}
                    _ if object.is_weak_reference(external) => {}
                    _ => self.is_defined[id.index()] = true,
                }
            }
            for directive in std::mem::take(&mut object.directives) {
                self.found.requests.add(self.job, object.file, directive)?;
            }
        }
        Ok(())
    }

    /// Adds the default libraries. As in link.exe, a missing one is reported only if a symbol then stays undefined.
    fn add_libraries(&mut self, conventions: &Conventions) -> Result<()> {
        let mut libraries = Vec::new();
        for name in self.found.requests.new_libraries() {
            match default_library(&mut self.search, &name, self.opener.is_mingw) {
                Some(path) => libraries.push(Input { source: Source::File(path), mode: Mode::default() }),
                None => self.found.requests.missing_libraries.push(name),
            }
        }
        self.inputs.extend(self.job, conventions, &libraries)
    }

    /// Asks for the entry point, and for the other symbols that a runtime has to supply though no object names them.
    fn demand_own(&mut self) -> Result<()> {
        let names = self.extractor.names();
        let is_defined = |name: &str| names.find(name.as_bytes()).is_some_and(|id| self.is_defined[id.index()]);
        let is_known = |name: &str| names.find(name.as_bytes()).is_some();
        let requests = &mut self.found.requests;
        entry::infer(self.job.plan, requests, is_defined, is_known);
        let helper = (!requests.options.delay_loaded.is_empty()).then_some(linker_defined::DELAY_HELPER);
        let own = requests.entry.as_deref().into_iter().chain(helper).chain([linker_defined::LOAD_CONFIG]);
        let own = self.job.store.keep_names(own);
        self.demand(&own)
    }

    /// Takes the next step towards a whole C runtime. Returns whether there was one to take.
    fn add_runtime(&mut self, conventions: &Conventions) -> Result<bool> {
        if self.has_runtime {
            return Ok(false);
        }
        let objects = self.extractor.recorded().iter().filter_map(|taken| taken.contents.object());
        let (entry, imports) = (self.found.requests.entry.as_deref(), objects.flat_map(|object| &object.imports));
        match runtime::lack(self.job, entry, |name| self.extractor.standing(name), imports)? {
            Lack::Main => self.demand(&[MAIN.as_bytes()])?,
            Lack::Runtime(input) => {
                self.has_runtime = true;
                self.inputs.extend(self.job, conventions, &[input])?;
            }
            Lack::Nothing => return Ok(false),
        }
        Ok(true)
    }

    fn unmet(&self) -> impl Iterator<Item = SymbolId> {
        let states = self.is_needed.iter().zip(&self.is_defined).zip(0..);
        states.filter(|((is_needed, is_defined), _)| **is_needed && !**is_defined).map(|(_, id)| SymbolId(id))
    }

    /// The fallbacks not yet asked for: undefined names' alternates, and their spellings with or without `__imp_`.
    fn fallbacks(&mut self) -> Vec<&'a [u8]> {
        let (names, options) = (self.extractor.names(), &self.found.requests.options);
        let Unanswered { fresh, tried, alternates, alternates_read } = &mut self.unanswered;
        for (from, to) in &options.alternates[std::mem::replace(alternates_read, options.alternates.len())..] {
            let [from, to] = [from, to].map(|name| self.job.store.keep(name.as_bytes().into()));
            alternates.entry(from).or_insert(to);
            fresh.extend(names.find(from).filter(|id| self.is_needed[id.index()]));
        }
        let other_spelling = |name: &[u8]| match name.strip_prefix(IMP_PREFIX) {
            Some(plain) => names.find(plain),
            None if options.auto_import == Some(false) => None,
            None => names.find(&[IMP_PREFIX, name].concat()),
        };
        let mut wanted = Vec::new();
        for id in fresh.drain(..).filter(|id| !self.is_defined[id.index()]) {
            let name = names.all()[id.index()];
            tried.push(id);
            wanted.extend(alternates.get(name));
            wanted.extend(other_spelling(name).map(|id| names.all()[id.index()]));
        }
        wanted.retain(|name| names.find(name).is_none_or(|id| !self.is_needed[id.index()]));
        wanted
    }

    /// The decorated symbols that the exports and the entry point mean, where their plain names are undefined.
    fn decorations(&mut self) -> Result<Vec<&'a [u8]>> {
        let names = self.extractor.names();
        if self.unmet().all(|id| names.all()[id.index()] == linker_defined::LOAD_CONFIG.as_bytes()) {
            return Ok(Vec::new());
        }
        let requests = &mut self.found.requests;
        let is_missing = |name: &str| {
            let is_defined = names.find(name.as_bytes()).is_some_and(|id| self.is_defined[id.index()]);
            !is_defined && !self.unanswered.alternates.contains_key(name.as_bytes())
        };
        let states = names.all().iter().zip(self.is_defined.iter().zip(&self.is_needed));
        let candidates = states.filter(|(_, (is_defined, is_needed))| **is_defined || !**is_needed);
        let candidates = candidates.map(|(name, (is_defined, _))| (*name, *is_defined));
        undecorated::resolve(requests, self.job.plan.wording, is_missing, candidates)
    }

    /// Gives ids to the names that neutral objects import, in the order of the inputs.
    fn name_imports(&mut self) -> Result<()> {
        let mut objects: Vec<_> =
            self.extractor.recorded().iter().filter_map(|it| Some((it.file, it.contents.object()?))).collect();
        objects.sort_unstable_by_key(|&(file, _)| file);
        let imports = objects.iter().flat_map(|(_, object)| &object.imports);
        let names: Vec<_> = imports.flat_map(|import| neutral_imports::names(self.job.store, import)).collect();
        self.found.neutral_imports = self.extractor.mention(&names, Role::Mentions)?;
        Ok(())
    }

    fn finish(mut self) -> Result<(Program<'a>, Resolved)> {
        self.found.unmet = self.unmet().collect();
        self.name_imports()?;
        let Self { job, inputs, mut extractor, opener, mut found, .. } = self;
        let objects = extractor.recorded().iter().filter_map(|taken| Some(taken.contents.object()?.file));
        unused::archives(job, &inputs.files, objects, !found.requests.exports.is_empty());
        found.requests.warn_of_conflicts(job, &inputs.files);
        let objects = extractor.recorded_mut().iter_mut().filter_map(|taken| match &mut taken.contents {
            Opened::Object(object) => Some((object.file, &mut object.is_constant_time)),
            _ => None,
        });
        constant_time::spread(job, &inputs.files, objects)?;
        let names = extractor.names();
        let is_used =
            |name: &str| [b"", IMP_PREFIX].iter().any(|it| names.find(&[it, name.as_bytes()].concat()).is_some());
        found.cells = constant_time::cells(job, is_used);
        extractor.mention(&found.cells.iter().map(|cell| cell.name.as_bytes()).collect::<Vec<_>>(), Role::Defines)?;
        let (names, taken) = extractor.finish();
        let (mut objects, mut imports, mut resources) = (Vec::new(), Vec::new(), Vec::new());
        for taken in taken {
            if job.plan.listings.inputs {
                job.list(inputs.files[taken.file.index()]);
            }
            match taken.contents {
                Opened::Object(object) => {
                    resources.extend(resource::from_object(&object)?);
                    objects.push(Object { id: ObjectId::new(objects.len()), ids: taken.symbols, ..*object });
                }
                Opened::Imports(more) => {
                    imports.extend(more);
                    found.import_names.extend(taken.symbols);
                }
                Opened::Resources(more) => resources.extend(more),
            }
        }
        let (file, id) = (File::synthetic("<linker>"), ObjectId::new(objects.len()));
        objects.push(Object { file, id, has_hook_lists: true, ..Object::default() });
        let (plan, store, machine) = (job.plan, job.store, opener.machine);
        let (options, globals) = (found.requests.take_options(), Vec::new());
        let folds = Default::default();
        Ok((Program { plan, store, machine, options, objects, imports, resources, names, globals, folds }, found))
    }
}

/// Finds a default library. For MinGW, a directive's `x.lib` may also be `libx.dll.a` or `libx.a`.
fn default_library(search: &mut Search<'_>, name: &str, is_mingw: bool) -> Option<PathBuf> {
    let stem = if is_mingw { name.strip_suffix(".lib") } else { None };
    let others = stem.into_iter().flat_map(|stem| [format!("lib{stem}.dll.a"), format!("lib{stem}.a")]);
    [name.into()].into_iter().chain(others).find_map(|name| search.find(name.as_ref()))
}
