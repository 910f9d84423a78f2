//! Decides which files are in the link, and reads them.
//!
//! Objects ask for more libraries and more symbols, so taking members and reading directives alternate. Only when
//! neither has anything left to do is a missing name's stand-in sought.

use std::path::PathBuf;

use hashbrown::HashMap;
use object::read::coff::{ImportName, ImportType};

use super::machine::Machine;
use super::program::{Program, is_mingw};
use super::read::import::{self, Import, Imports};
use super::read::object::{External, Object, Opener};
use super::read::pieces::Reader;
use super::read::resource::{self, Resource};
use super::read::{self, Sort};
use super::requests::Requests;
use super::{delay, entry, guard, supplied};
use crate::exports::pe::SLOT_PREFIX;
use crate::lowering::link::ids::{FileId, ObjectId, SymbolId};
use crate::lowering::link::inputs::{Conventions, File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::resolve::{Mentions, Resolver, Role};
use crate::lowering::plan::{Input, Mode, Source, Strip};
use crate::lowering::timing::{self, Cell};
use crate::model::error::Result;
use crate::model::object::symbol::SymbolKind;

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
    found: Resolved,
    /// By name.
    is_defined: Vec<bool>,
    is_needed: Vec<bool>,
    /// How many of the files have been offered, and how many of those taken have been read.
    offered: usize,
    read: usize,
    /// The imports that neutral objects state. No member is taken in their place.
    stated: Imports<'a>,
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
    let opener = Opener { reader, machine, is_mingw: is_mingw(plan), wraps: wraps(job) };
    let (import_names, unmet, missing_libraries, cells, is_defined, is_needed) = Default::default();
    let found = Resolved { requests: Requests::new(plan, &mut inputs), import_names, unmet, missing_libraries, cells };
    let (stated, resolver) = (stated_imports(job, &inputs), Resolver::new());
    let mut gather =
        Gather { job, inputs, resolver, opener, found, is_defined, is_needed, offered: 0, read: 0, stated };
    gather.settle(conventions)?;
    gather.demand_own()?;
    loop {
        gather.settle(conventions)?;
        let stand_ins = gather.stand_ins();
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

fn stated_imports<'a>(job: &Job<'a>, inputs: &Inputs<'a>) -> Imports<'a> {
    let (mut imports, mut mentions) = Imports::default();
    for stated in &inputs.imports {
        let slot = job.store.keep([SLOT_PREFIX, stated.name.as_bytes()].concat());
        let kind = if stated.kind == SymbolKind::Function { ImportType::Code } else { ImportType::Data };
        let (dll, name) = (job.store.keep(stated.library.clone().into()), ImportName::Name(&slot[SLOT_PREFIX.len()..]));
        imports.push(Import { dll, name, hint: 0, kind });
        import::mention(slot, kind, &mut mentions);
    }
    (imports, mentions)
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
                let own: Vec<_> = supplied::names().chain(self.stated.1.definitions()).collect();
                self.resolver.mention(&own, Role::Defines)?;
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
        ids.into_iter().for_each(|id| self.is_needed[id.index()] = true);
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
            for (external, id) in object.externals.iter().zip(&taken.symbols) {
                match external {
                    External::Undefined => self.is_needed[id.index()] = true,
                    External::Signature { .. } => {}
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
            match default_library(self.job, &name) {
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
    fn stand_ins(&self) -> Vec<&'a [u8]> {
        let (names, options) = (self.resolver.names(), &self.found.requests.options);
        let is_unmet = |id: SymbolId| self.is_needed[id.index()] && !self.is_defined[id.index()];
        let alternates =
            options.alternates.iter().filter(|(from, _)| names.find(from.as_bytes()).is_some_and(is_unmet));
        let mut wanted = self.job.store.keep_names(alternates.map(|(_, to)| &**to));
        let other_spelling = |id: SymbolId| match names.all()[id.index()].strip_prefix(SLOT_PREFIX) {
            Some(plain) => names.find(plain),
            None if options.auto_import == Some(false) => None,
            None => names.find(&[SLOT_PREFIX, names.all()[id.index()]].concat()),
        };
        wanted.extend(self.unmet().filter_map(other_spelling).map(|id| names.all()[id.index()]));
        wanted.retain(|name| names.find(name).is_none_or(|id| !self.is_needed[id.index()]));
        wanted
    }

    fn finish(mut self) -> Result<(Program<'a>, Resolved)> {
        self.found.unmet = self.unmet().collect();
        let Self { job, inputs, mut resolver, opener, mut found, stated: (mut imports, stated), .. } = self;
        found.import_names = resolver.mention(&stated.definitions().collect::<Vec<_>>(), Role::Defines)?;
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
        let (mut objects, mut resources) = (Vec::new(), Vec::new());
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
        let (options, globals) = (std::mem::take(&mut found.requests.options), Vec::new());
        let is_collected = false;
        Ok((
            Program { plan, store, machine, options, objects, imports, resources, names, globals, is_collected },
            found,
        ))
    }
}

/// MinGW's libraries have other names than the directives of the same source would give them.
fn default_library(&Job { plan, store, .. }: &Job<'_>, name: &str) -> Option<PathBuf> {
    let stem = name.strip_suffix(".lib").filter(|_| is_mingw(plan));
    let others = stem.into_iter().flat_map(|stem| [format!("lib{stem}.dll.a"), format!("lib{stem}.a")]);
    [name.into()].into_iter().chain(others).find_map(|name| store.find_in_any_case(name.as_ref(), &plan.library_paths))
}
