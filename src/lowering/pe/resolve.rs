//! Decides which files are in the link, and reads them.
//!
//! Objects ask for more libraries and more symbols, so taking members and reading directives alternate. Only when
//! neither has anything left to do is a missing name's stand-in sought.

use std::path::PathBuf;

use hashbrown::HashMap;

use super::machine::Machine;
use super::program::{Program, is_mingw};
use super::read::import::{self, Import};
use super::read::object::{External, Object, Opener};
use super::read::pieces::Reader;
use super::read::resource::{self, Resource};
use super::read::{self, Sort};
use super::requests::Requests;
use super::search::Search;
use super::{delay, entry, guard, stated, supplied, undecorated};
use crate::exports::pe::SLOT_PREFIX;
use crate::lowering::link::ids::{FileId, ObjectId, SymbolId};
use crate::lowering::link::inputs::{Conventions, File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::resolve::{Mentions, Resolver, Role};
use crate::lowering::link::unused;
use crate::lowering::plan::{Input, Mode, Source, Strip};
use crate::lowering::timing::{self, Cell};
use crate::model::error::Result;

enum Opened<'a> {
    Object(Box<Object<'a>>),
    Imports(Vec<Import<'a>>),
    Resources(Vec<Resource<'a>>),
}

/// What resolving has found, besides the program.
pub struct Resolved {
    pub requests: Requests,
    /// Each import's names, in order.
    pub import_names: Vec<SymbolId>,
    /// The same for the imports that neutral objects state.
    pub stated_names: Vec<SymbolId>,
    /// The names that are needed, and that no file defines.
    pub unmet: Vec<SymbolId>,
    /// The default libraries that were not found.
    pub missing_libraries: Vec<String>,
    pub cells: Vec<Cell>,
}

struct Gather<'g, 'a> {
    job: &'g mut Job<'a>,
    inputs: Inputs<'a>,
    resolver: Resolver<'a, Opened<'a>>,
    opener: Opener<'a>,
    search: Search<'a>,
    found: Resolved,
    /// By name.
    is_defined: Vec<bool>,
    is_needed: Vec<bool>,
    /// How many of the files have been offered, and how many of those taken have been read.
    offered: usize,
    read: usize,
    /// The needs for which no stand-in has been sought.
    fresh_needs: Vec<SymbolId>,
    /// What may stand for each name, by the first of the options' alternates that have been read.
    alternates: HashMap<&'a [u8], &'a [u8]>,
    alternates_read: usize,
}

/// Gives a program whose globals have ids, and no definitions yet.
pub fn take_files<'a>(
    job: &mut Job<'a>,
    machine: &'static Machine,
    mut inputs: Inputs<'a>,
    conventions: &Conventions<'_>,
) -> Result<(Program<'a>, Resolved)> {
    let (plan, store) = (job.plan, job.store);
    let reader = Reader { store, strip_debug: plan.strip >= Strip::Debug };
    let opener = Opener { reader, machine, target: job.target, is_mingw: is_mingw(plan), wraps: wraps(job) };
    let (import_names, stated_names, unmet, missing_libraries, cells) = Default::default();
    let requests = Requests::new(plan, &mut inputs);
    let found = Resolved { requests, import_names, stated_names, unmet, missing_libraries, cells };
    let (is_defined, is_needed, offered, read, fresh_needs, alternates, alternates_read) = Default::default();
    let (resolver, search) = (Resolver::new(), Search::new(store, &plan.library_paths));
    let mut gather = Gather {
        job,
        inputs,
        resolver,
        opener,
        search,
        found,
        is_defined,
        is_needed,
        offered,
        read,
        fresh_needs,
        alternates,
        alternates_read,
    };
    gather.settle(conventions)?;
    gather.demand_own()?;
    loop {
        gather.settle(conventions)?;
        let mut stand_ins = gather.stand_ins();
        if stand_ins.is_empty() {
            stand_ins = gather.decorations()?;
        }
        if stand_ins.is_empty() {
            return gather.finish();
        }
        gather.demand(&stand_ins)?;
    }
}

/// A function that is imported is wrapped through its slot.
fn wraps<'a>(job: &Job<'a>) -> HashMap<&'a [u8], &'a [u8]> {
    let slot = |name| job.store.keep([SLOT_PREFIX, name].concat());
    let slots = job.wraps().filter(|(_, to)| to.starts_with(b"__wrap_")).map(|(from, to)| (slot(from), slot(to)));
    job.wraps().chain(slots).collect()
}

fn open<'a>(file: File<'a>, opener: &Opener<'a>) -> Result<(Opened<'a>, Mentions<'a>)> {
    let imports = |(imports, mentions)| (Opened::Imports(imports), mentions);
    match read::check(file, opener.machine)? {
        Sort::Import => import::member(file, opener.reader.store).map(imports),
        Sort::Image => import::image(file, opener.reader.store).map(imports),
        Sort::Resources => Ok((Opened::Resources(resource::from_file(file)?), Mentions::default())),
        sort => Object::open(file, sort, opener).map(|(object, mentions)| (Opened::Object(object.into()), mentions)),
    }
}

impl<'a> Gather<'_, 'a> {
    /// Takes files until no directive asks for more.
    fn settle(&mut self, conventions: &Conventions<'_>) -> Result<()> {
        loop {
            let fresh = std::mem::replace(&mut self.offered, self.inputs.files.len());
            if fresh < self.offered {
                self.resolver.offer(&self.inputs.take_offers(|file| Ok(open(file, &self.opener)?.1))?)?;
                self.resolver.mention(&supplied::names().collect::<Vec<_>>(), Role::Defines)?;
                self.fresh_needs = self.unmet().collect();
            }
            let demands = self.job.store.keep_names(self.found.requests.new_demands());
            self.demand(&demands)?;
            let (files, opener, taken) = (&self.inputs.files, &self.opener, self.read);
            let named = (fresh..files.len()).filter(|&index| !files[index].mode.lazy).map(FileId::new).collect();
            self.resolver.take(named, |file| open(files[file.index()], opener))?;
            self.read_taken()?;
            self.add_libraries(conventions)?;
            if (self.read, self.offered) == (taken, self.inputs.files.len()) {
                return Ok(());
            }
        }
    }

    fn demand(&mut self, names: &[&'a [u8]]) -> Result<()> {
        let ids = self.resolver.mention(names, Role::Needs)?;
        self.grow();
        let is_fresh = |id: &SymbolId| !std::mem::replace(&mut self.is_needed[id.index()], true);
        self.fresh_needs.extend(ids.into_iter().filter(is_fresh));
        Ok(())
    }

    fn grow(&mut self) {
        let count = self.resolver.names().all().len();
        [&mut self.is_defined, &mut self.is_needed].into_iter().for_each(|flags| flags.resize(count, false));
    }

    fn read_taken(&mut self) -> Result<()> {
        self.grow();
        let all = self.resolver.taken_mut();
        let start = std::mem::replace(&mut self.read, all.len());
        for taken in &mut all[start..] {
            let Opened::Object(object) = &mut taken.contents else {
                taken.symbols.iter().for_each(|id| self.is_defined[id.index()] = true);
                continue;
            };
            for (&external, &id) in object.externals.iter().zip(&taken.symbols) {
                match external {
                    External::Undefined if !std::mem::replace(&mut self.is_needed[id.index()], true) => {
                        self.fresh_needs.push(id);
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

    /// Like link.exe, this misses a default library only if a symbol then stays undefined.
    fn add_libraries(&mut self, conventions: &Conventions<'_>) -> Result<()> {
        let mut libraries = Vec::new();
        for name in self.found.requests.new_libraries() {
            match default_library(&mut self.search, &name, self.opener.is_mingw) {
                Some(path) => libraries.push(Input { source: Source::File(path), mode: Mode::default() }),
                None => self.found.missing_libraries.push(name),
            }
        }
        self.inputs.extend(self.job, conventions, &libraries)
    }

    /// The entry point, and what else a runtime has to supply though no object names it.
    fn demand_own(&mut self) -> Result<()> {
        let names = self.resolver.names();
        let is_defined = |name: &str| names.find(name.as_bytes()).is_some_and(|id| self.is_defined[id.index()]);
        let is_known = |name: &str| names.find(name.as_bytes()).is_some();
        let requests = &mut self.found.requests;
        entry::infer(self.job.plan, requests, is_defined, is_known);
        let helper = (!requests.options.delay_loaded.is_empty()).then_some(delay::HELPER);
        let own = requests.entry.as_deref().into_iter().chain(helper).chain([guard::LOAD_CONFIG]);
        let own = self.job.store.keep_names(own);
        self.demand(&own)
    }

    fn unmet(&self) -> impl Iterator<Item = SymbolId> {
        let states = self.is_needed.iter().zip(&self.is_defined).zip(0..);
        states.filter(|((is_needed, is_defined), _)| **is_needed && !**is_defined).map(|(_, id)| SymbolId(id))
    }

    /// What would do for the names that nothing defines, and has not been asked for.
    fn stand_ins(&mut self) -> Vec<&'a [u8]> {
        let (names, options) = (self.resolver.names(), &self.found.requests.options);
        for (from, to) in &options.alternates[std::mem::replace(&mut self.alternates_read, options.alternates.len())..]
        {
            let [from, to] = [from, to].map(|name| self.job.store.keep(name.as_bytes().into()));
            self.alternates.entry(from).or_insert(to);
            self.fresh_needs.extend(names.find(from).filter(|id| self.is_needed[id.index()]));
        }
        let other_spelling = |name: &[u8]| match name.strip_prefix(SLOT_PREFIX) {
            Some(plain) => names.find(plain),
            None if options.auto_import == Some(false) => None,
            None => names.find(&[SLOT_PREFIX, name].concat()),
        };
        let mut wanted = Vec::new();
        for id in self.fresh_needs.drain(..).filter(|id| !self.is_defined[id.index()]) {
            let name = names.all()[id.index()];
            wanted.extend(self.alternates.get(name));
            wanted.extend(other_spelling(name).map(|id| names.all()[id.index()]));
        }
        wanted.retain(|name| names.find(name).is_none_or(|id| !self.is_needed[id.index()]));
        wanted
    }

    /// The symbols that the exports and the entry point mean, where nothing else answers their names.
    fn decorations(&mut self) -> Result<Vec<&'a [u8]>> {
        let (names, requests) = (self.resolver.names(), &mut self.found.requests);
        let is_missing = |name: &str| {
            let is_defined = names.find(name.as_bytes()).is_some_and(|id| self.is_defined[id.index()]);
            !is_defined && !self.alternates.contains_key(name.as_bytes())
        };
        let states = names.all().iter().zip(self.is_defined.iter().zip(&self.is_needed));
        let candidates = states.filter(|(_, (is_defined, is_needed))| **is_defined || !**is_needed);
        let candidates = candidates.map(|(name, (is_defined, _))| (*name, *is_defined));
        undecorated::resolve(requests, self.job.plan.wording, is_missing, candidates)
    }

    fn finish(mut self) -> Result<(Program<'a>, Resolved)> {
        self.found.unmet = self.unmet().collect();
        let Self { job, inputs, mut resolver, opener, mut found, .. } = self;
        let mut objects: Vec<_> = resolver
            .taken()
            .iter()
            .filter_map(|taken| match &taken.contents {
                Opened::Object(object) => Some((taken.file, object)),
                _ => None,
            })
            .collect();
        objects.sort_unstable_by_key(|&(file, _)| file);
        let has_exports = !found.requests.exports.is_empty();
        unused::archives(job, &inputs.files, objects.iter().map(|(_, object)| object.file), has_exports);
        found.requests.warn_of_conflicts(job, &inputs.files);
        let imports = objects.iter().flat_map(|(_, object)| &object.imports);
        let stated: Vec<_> = imports.flat_map(|import| stated::names(job.store, import)).collect();
        found.stated_names = resolver.mention(&stated, Role::Mentions)?;
        let objects = resolver.taken_mut().iter_mut().filter_map(|taken| match &mut taken.contents {
            Opened::Object(object) => Some((object.file, &mut object.is_marked)),
            _ => None,
        });
        timing::spread(job, &inputs.files, objects);
        let names = resolver.names();
        let is_used =
            |name: &str| [b"", SLOT_PREFIX].iter().any(|it| names.find(&[it, name.as_bytes()].concat()).is_some());
        found.cells = timing::cells(job, is_used);
        resolver.mention(&found.cells.iter().map(|cell| cell.name.as_bytes()).collect::<Vec<_>>(), Role::Defines)?;
        let (names, taken) = resolver.finish();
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
        objects.push(Object { id: ObjectId::new(objects.len()), ..Object::empty(File::made("<linker>")) });
        let (plan, store, machine) = (job.plan, job.store, opener.machine);
        let (options, globals) = (found.requests.take_options(), Vec::new());
        let is_collected = false;
        Ok((
            Program { plan, store, machine, options, objects, imports, resources, names, globals, is_collected },
            found,
        ))
    }
}

/// MinGW's libraries have other names than the directives of the same source would give them.
fn default_library(search: &mut Search<'_>, name: &str, is_mingw: bool) -> Option<PathBuf> {
    let stem = name.strip_suffix(".lib").filter(|_| is_mingw);
    let others = stem.into_iter().flat_map(|stem| [format!("lib{stem}.dll.a"), format!("lib{stem}.a")]);
    [name.into()].into_iter().chain(others).find_map(|name| search.find(name.as_ref()))
}
