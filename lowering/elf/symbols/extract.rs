//! Decides which files are in the link: the archives' members, and the libraries that objects and libraries name.

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;

use indexmap::IndexMap;
use object::elf;
use object::read::elf::FileHeader as _;
use rayon::prelude::*;

use super::runtime;
use crate::files::Store;
use crate::lowering::constant_time;
use crate::lowering::elf::machine::Machine;
use crate::lowering::elf::read::library::{Library, VersionedNames};
use crate::lowering::elf::read::object::{Object, Renaming};
use crate::lowering::elf::read::search::{Search, reads_indirect_libraries};
use crate::lowering::elf::read::{self, LE, split_version};
use crate::lowering::link::extract::Open;
use crate::lowering::link::extract::in_order::{Extractor, Rules};
use crate::lowering::link::ids::{FileId, SymbolId};
use crate::lowering::link::inputs::{Conventions, File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::mentions::{Mentions, Role};
use crate::lowering::link::names::Names;
use crate::lowering::plan::{Input, Mode, Plan, Source};
use crate::lowering::runtime::{MAIN, linux, needs_main};
use crate::model::error::{Error, Problem, Result};
use crate::model::names::os_string;
use crate::model::target::{Kind, Target};

pub struct Files<'a> {
    pub names: Names<'a>,
    pub objects: Vec<Object<'a>>,
    pub libraries: Vec<Library<'a>>,
    pub roots: Vec<SymbolId>,
}

enum Opened<'a> {
    Object(Box<Object<'a>>),
    Library(Box<Library<'a>>),
}

struct Opener<'a> {
    plan: &'a Plan,
    store: &'a Store,
    target: Target,
    machine: &'static Machine,
    renaming: Renaming<'a>,
    /// Set when a library, or an object with versioned names, is opened. `Line::mention_versions` then has work to do.
    has_news_of_versions: AtomicBool,
}

/// The command line's files, as they are read in order.
struct Line<'l, 'a> {
    job: &'l Job<'a>,
    inputs: &'l mut Inputs<'a>,
    opener: Opener<'a>,
    extractor: Extractor<'a, Opened<'a>>,
    versioned: VersionedNames<'a>,
    /// How many of the extractor's taken files `note_new_files` has seen.
    asked: usize,
    /// The libraries that objects name in `.deplibs`, and whether each was found.
    dependent_libraries: IndexMap<&'a [u8], bool>,
    /// How many of `dependent_libraries` have been looked for.
    sought: usize,
    /// The library that each `DT_NEEDED` name refers to, or `None` if the search for it failed.
    known: foldhash::HashMap<&'a [u8], Option<FileId>>,
    /// The libraries whose `DT_NEEDED` entries have yet to be followed, by index among the taken files.
    unloaded: Vec<usize>,
    loaded: HashSet<FileId>,
}

/// Chooses and opens the files. The files that this adds to `inputs` on the way are taken out again.
pub fn choose<'a>(
    job: &Job<'a>,
    machine: &'static Machine,
    inputs: &mut Inputs<'a>,
    conventions: &Conventions,
) -> Result<Files<'a>> {
    let given = (inputs.files.len(), inputs.lazy_symbols.len(), inputs.repeats.len());
    let mut line = Line::new(job, machine, inputs);
    let search = Search::new(job);
    line.line_up(0, 0)?;
    let roots = line.mention_settings()?;
    line.settle(conventions, &search)?;
    line.add_runtime(conventions, &search)?;
    line.mention_versions()?;
    let files = line.finish(roots);
    inputs.files.truncate(given.0);
    inputs.lazy_symbols.truncate(given.1);
    inputs.repeats.truncate(given.2);
    Ok(files)
}

impl<'l, 'a> Line<'l, 'a> {
    fn new(job: &'l Job<'a>, machine: &'static Machine, inputs: &'l mut Inputs<'a>) -> Self {
        let (plan, store, target) = (job.plan, job.store, job.target);
        let renaming = Renaming { wraps: job.wraps().collect(), keep_versions: plan.kind == Kind::Object };
        let opener = Opener { plan, store, target, machine, renaming, has_news_of_versions: false.into() };
        let extractor = Extractor::new(Rules {
            objects_first: false,
            allows_duplicates: plan.allow_multiple_definition,
            libraries_reach_back: reads_indirect_libraries(plan),
        });
        let (versioned, asked, dependent_libraries, sought, known, unloaded, loaded) = Default::default();
        Self { job, inputs, opener, extractor, versioned, asked, dependent_libraries, sought, known, unloaded, loaded }
    }

    /// Gives the extractor the files from `first_file` on, and the lazy symbols from `first_lazy` on. A member that
    /// defines `f@@V1` is also extracted for `f` and for `f@V1`.
    fn line_up(&mut self, first_file: usize, first_lazy: usize) -> Result<()> {
        let mut lazy: Vec<_> =
            self.inputs.lazy_symbols[first_lazy..].par_iter().with_min_len(1 << 14).copied().collect();
        lazy.extend(self.inputs.unindexed_lazy_symbols(first_file, |file| Ok(self.opener.open(file)?.1))?);
        let shorten = |(name, file): &mut (&'a [u8], FileId)| {
            split_version(name).1?;
            Some((std::mem::replace(name, read::lookup_name(name)), *file))
        };
        let versioned: Vec<_> = lazy.par_iter_mut().with_min_len(1 << 12).filter_map(shorten).collect();
        for &(name, file) in versioned.iter().filter(|(name, _)| read::lookup_name(name) != *name) {
            lazy.extend([(name, file), (self.opener.reference_to(name), file)]);
        }
        self.extractor.line_up(self.inputs, &lazy)?;
        self.learn_versions(versioned.into_iter().map(|(name, _)| name).collect())
    }

    /// Reads the line until no file is left to take.
    fn settle(&mut self, conventions: &Conventions, search: &Search<'a>) -> Result<()> {
        loop {
            self.extractor.look_ahead(&self.opener.of(self.inputs))?;
            self.mention_versions()?;
            self.extractor.read_line(&self.opener.of(self.inputs))?;
            self.note_new_files();
            self.add_dependent_libraries(conventions)?;
            self.load_indirect_libraries(search)?;
            if self.extractor.is_settled() {
                return Ok(());
            }
        }
    }

    /// Adds what the inputs lack of a C runtime, and the stubs of the libraries that neutral objects import from.
    fn add_runtime(&mut self, conventions: &Conventions, search: &Search<'a>) -> Result<()> {
        let standing = |name: &str| self.extractor.standing(name.as_bytes());
        if linux::offers_start_up(self.job.plan) && needs_main(&standing, linux::ENTRY) {
            self.extractor.mention(&[MAIN.as_bytes()], Role::Needs)?;
            self.settle(conventions, search)?;
        }
        let standing = |name: &str| self.extractor.standing(name.as_bytes());
        let files = runtime::files(self.job, self.opener.machine, &standing, &mut self.inputs.imports)?;
        if files.is_empty() {
            return Ok(());
        }
        let (first_file, first_lazy) = (self.inputs.files.len(), self.inputs.lazy_symbols.len());
        self.inputs.files.extend(files);
        self.line_up(first_file, first_lazy)?;
        self.settle(conventions, search)
    }

    /// Enters the names that the settings define or refer to. Returns the ids of the required ones, which are roots.
    fn mention_settings(&mut self) -> Result<Vec<SymbolId>> {
        let (plan, store, inputs) = (self.job.plan, self.job.store, &*self.inputs);
        let bases = plan.elf.defsyms.iter().filter_map(|defsym| defsym.base.as_ref());
        let named = plan.keep.iter().chain(&plan.undefined).chain(&inputs.undefined).chain(bases);
        let needed = store.keep_names(named.map(String::as_str).chain(inputs.exported()).chain(plan.entry()));
        let defsyms: Vec<_> = plan.elf.defsyms.iter().map(|defsym| defsym.name.as_bytes()).collect();
        self.extractor.mention(&defsyms, Role::Defines)?;
        self.extractor.mention(linux::reserved(plan).map(str::as_bytes).as_slice(), Role::DefinesWeakly)?;
        let roots = self.extractor.mention(&needed, Role::Needs)?;
        self.extractor.mention(&constant_time::CELLS.map(str::as_bytes), Role::Mentions)?;
        let own = match plan.kind {
            Kind::Object => store.keep_names(inputs.exports.iter().map(|export| &*export.name)),
            _ => vec![&b"_DYNAMIC"[..]],
        };
        self.extractor.mention(&own, Role::Mentions)?;
        Ok(roots)
    }

    /// Gives each new versioned name an id under its `f@V1` spelling, and adds it to `versioned`.
    fn learn_versions(&mut self, mut names: Vec<&'a [u8]>) -> Result<()> {
        let key = |name: &'a [u8]| (split_version(name).0, split_version(name).1.unwrap_or_default());
        names.retain(|name| !self.versioned.contains_key(&key(name)));
        if !names.is_empty() {
            let references: Vec<_> = names.iter().map(|name| self.opener.reference_to(name)).collect();
            let ids = self.extractor.mention(&references, Role::Mentions)?;
            self.versioned.extend(names.into_iter().map(key).zip(ids));
        }
        Ok(())
    }

    /// Enters a library's symbol under the name `f@V1` too, but only if an object or an archive uses that name. Few do,
    /// so the names of the libraries' other versioned symbols are never built.
    fn mention_versions(&mut self) -> Result<()> {
        if !self.opener.has_news_of_versions.swap(false, Relaxed) {
            return Ok(());
        }
        let mut names = Vec::new();
        for file in self.extractor.open_files() {
            if let Opened::Object(object) = &file.contents {
                names.extend(object.versioned.iter().map(|&index| object.symbol_name(index)));
            }
        }
        self.learn_versions(names)?;
        for file in self.extractor.open_files() {
            if let Opened::Library(library) = &mut file.contents {
                library.mention_versions(&self.versioned).into_iter().for_each(|(id, role)| file.push(id, role));
            }
        }
        Ok(())
    }

    /// For the files taken since the last call: records each shared library's names, and each object's `.deplibs`.
    fn note_new_files(&mut self) {
        let taken = self.extractor.recorded();
        for (index, taken) in taken.iter().enumerate().skip(std::mem::replace(&mut self.asked, taken.len())) {
            match &taken.contents {
                Opened::Object(object) => {
                    for &name in &object.dependent_libraries {
                        self.dependent_libraries.entry(name).or_insert(true);
                    }
                }
                Opened::Library(library) if library.is_import_stub() => {}
                Opened::Library(library) => {
                    library.names().for_each(|name| _ = self.known.entry(name).or_insert(Some(taken.file)));
                    self.unloaded.push(index);
                }
            }
        }
    }

    /// Adds the libraries that objects name with `#pragma comment(lib)`. GNU ld ignores those, so they come last and
    /// resolve only the symbols that are still undefined.
    fn add_dependent_libraries(&mut self, conventions: &Conventions) -> Result<()> {
        let (job, first_file, first_lazy) = (self.job, self.inputs.files.len(), self.inputs.lazy_symbols.len());
        if !job.plan.elf.dependent_libraries || job.plan.kind == Kind::Object {
            return Ok(());
        }
        let mode = Mode { as_needed: true, static_only: job.plan.is_static(), ..Mode::default() };
        let first = std::mem::replace(&mut self.sought, self.dependent_libraries.len());
        for (&name, is_found) in &mut self.dependent_libraries[first..] {
            let mut add = |source| self.inputs.add_if_found(job, conventions, &Input { source, mode });
            let path = PathBuf::from(os_string(name));
            *is_found = add(Source::Library(os_string(name)))?
                || add(Source::Library(os_string(&[b":", name].concat())))?
                || (job.store.exists(&path) && add(Source::File(path))?);
        }
        if self.inputs.files.len() > first_file { self.line_up(first_file, first_lazy) } else { Ok(()) }
    }

    /// Opens the libraries in the `DT_NEEDED` entries of the link's libraries, breadth first, as the loader does.
    fn load_indirect_libraries(&mut self, search: &Search<'a>) -> Result<()> {
        let taken = self.extractor.recorded();
        let is_awake = |index: &mut usize| !taken[*index].is_dormant;
        let mut queue: Vec<_> = self.unloaded.extract_if(.., is_awake).collect();
        queue.retain(|&index| self.loaded.insert(taken[index].file));
        let mut next = 0;
        while let Some(&index) = queue.get(next) {
            next += 1;
            let Opened::Library(library) = &self.extractor.recorded()[index].contents else { continue };
            let mut needed = Vec::new();
            for &name in &library.needs {
                if !self.known.contains_key(name) {
                    let found = search.find(name, library);
                    self.known.insert(name, found.map(|_| FileId::new(self.inputs.files.len())));
                    self.inputs.files.extend(found);
                }
                needed.extend(self.known[name]);
            }
            self.extractor.line_up(self.inputs, &[])?;
            for file in needed {
                if self.loaded.insert(file) {
                    queue.push(self.extractor.load_indirectly(file, &self.opener.of(self.inputs))?);
                }
            }
        }
        self.asked = self.extractor.recorded().len();
        Ok(())
    }

    fn finish(self, roots: Vec<SymbolId>) -> Files<'a> {
        let (names, taken) = self.extractor.finish();
        let (mut objects, mut libraries) = (Vec::new(), Vec::new());
        for taken in taken {
            match taken.contents {
                Opened::Object(mut object) => {
                    object.dependent_libraries.retain(|name| self.dependent_libraries.get(name) == Some(&false));
                    objects.push_mut(*object).ids = taken.symbols;
                }
                Opened::Library(library) => {
                    let library = libraries.push_mut(*library);
                    (library.is_dormant, library.is_loaded) = (taken.is_dormant, self.loaded.contains(&taken.file));
                    // With `--gc-sections`, only references from live code count, so `libraries::settle` decides later.
                    library.is_needed |= !taken.is_dormant && !self.job.plan.gc_sections;
                    library.ids = taken.symbols;
                }
            }
        }
        Files { names, objects, libraries, roots }
    }
}

impl<'a> Opener<'a> {
    /// `open` as the callback that the extractor takes, which names a file by its id.
    fn of(&self, inputs: &Inputs<'a>) -> impl Open<'a, Opened<'a>> {
        |file: FileId| self.open(inputs.files[file.index()])
    }

    fn open(&self, file: File<'a>) -> Result<(Opened<'a>, Mentions<'a>)> {
        let (file, header) = read::header(file, self.machine, self.store)?;
        let refuse = |problem: &str, way_out: &str| Err(Error::input(file, Problem::new(problem, way_out)));
        match header.e_type(LE) {
            elf::ET_REL => {
                let (mut object, mut mentions) = Object::open(file, header, &self.renaming)?;
                if !object.versioned.is_empty() {
                    object.keep_whole_names(&mut mentions, self.target)?;
                    self.mention_default_versions(&object, &mut mentions);
                }
                Ok((Opened::Object(object.into()), mentions))
            }
            elf::ET_DYN if self.plan.is_static() || file.mode.static_only => {
                refuse("a static link cannot take a shared library", "name its archive, or link dynamically")
            }
            elf::ET_DYN if self.machine.word == 4 => Err(Error::unsupported(format!(
                "{file} is a 32-bit shared library, and linking against one is not supported"
            ))),
            elf::ET_DYN => {
                self.has_news_of_versions.store(true, Relaxed);
                Library::open(file, header).map(|(library, names)| (Opened::Library(library.into()), names))
            }
            _ => refuse("it is neither an object nor a shared library", "link what it was made from"),
        }
    }

    /// A definition of `f@@V1` meets a need for `f@V1` too.
    fn mention_default_versions(&self, object: &Object<'a>, mentions: &mut Mentions<'a>) {
        self.has_news_of_versions.store(true, Relaxed);
        for &index in object.versioned.iter().filter(|&&index| object.syms[index].st_shndx.get(LE) != elf::SHN_UNDEF) {
            let name = object.symbol_name(index);
            if read::lookup_name(name) != name {
                mentions.push(self.reference_to(name), Role::Defines);
            }
        }
    }

    /// Turns `f@@V1` into `f@V1`, which is how a reference spells it. Any other name is returned unchanged.
    fn reference_to(&self, name: &'a [u8]) -> &'a [u8] {
        match split_version(name) {
            (plain, Some(version)) if read::lookup_name(name) != name => {
                self.store.keep([plain, b"@", version].concat())
            }
            _ => name,
        }
    }
}
