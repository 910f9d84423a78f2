//! Finds what one input names, and opens it: a library along the paths, an archive's members, a script's inputs.

use std::cell::Cell;
use std::ffi::{OsStr, OsString};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use foldhash::{HashMap, HashMapExt};

use super::script;
use super::search::Folders;
use crate::files::{self, Store};
use crate::lowering::link::ids::FileId;
use crate::lowering::link::inputs::archive::{self, Archive};
use crate::lowering::link::inputs::forecast::Neutral;
use crate::lowering::link::inputs::{Conventions, File, Inputs, Origin};
use crate::lowering::link::job::Job;
use crate::lowering::link::parallel::try_map;
use crate::lowering::plan::{Input, Mode, Plan, Source};
use crate::lowering::universal;
use crate::model::error::{Error, Result, problem};
use crate::model::limits::{MAX_FILES, MAX_NESTED_FILES, MAX_NESTING};
use crate::model::names::{os_string, text};
use crate::model::object::Object;
use crate::model::target::{Arch, Kind};
use crate::model::text::{decode, is_json};

/// Where names are looked up, besides the plan's folders.
#[derive(Default)]
struct Scope<'a> {
    /// The folders that linker scripts have added with `SEARCH_DIR`.
    paths: Vec<PathBuf>,
    /// The linker script whose inputs are being loaded, if any.
    script: Option<&'a Path>,
}

/// Counts the scripts and archives nested under one input. A limit on depth alone would let thirty small files name a
/// billion.
#[derive(Clone, Copy)]
struct Nesting<'n> {
    depth: usize,
    /// How many scripts and inner archives have been opened.
    entered: &'n Cell<usize>,
    /// How many inputs and members the scripts and archives have listed.
    listed: &'n Cell<usize>,
}

pub struct Loader<'a, 'c> {
    plan: &'a Plan,
    store: &'a Store,
    conventions: &'c Conventions,
    folders: Folders<'a>,
    /// `None` until the target is settled. A universal file is then left whole, and a library for any machine is
    /// accepted.
    pub arch: Option<Arch>,
}

impl<'a, 'c> Loader<'a, 'c> {
    pub fn new(job: &Job<'a>, conventions: &'c Conventions, inputs: &[Input]) -> Self {
        let (plan, store) = (job.plan, job.store);
        Self { plan, store, conventions, folders: Folders::new(plan, store, inputs), arch: Some(job.target.arch) }
    }

    /// Loads each input. A linker script gives several parts, and any other input one.
    pub fn load_all(&self, inputs: &[Input]) -> Result<Vec<Vec<Inputs<'a>>>> {
        if self.store.needs_order() {
            return inputs.iter().map(|input| self.load(input)).collect();
        }
        // Build tools name an archive again for each of its users, so it is read only where it is first named.
        let mut mentions = HashMap::with_capacity(inputs.len());
        let first_mention = |(at, input)| name_of(input).map_or(at, |name| *mentions.entry(name).or_insert(at));
        let firsts: Vec<_> = inputs.iter().enumerate().map(first_mention).collect();
        let mut loaded =
            try_map(0..inputs.len(), |at| if firsts[at] == at { self.load(&inputs[at]) } else { Ok(Vec::new()) })?;
        let later: Vec<_> = (0..inputs.len()).filter(|&at| firsts[at] != at).collect();
        let again = try_map(&later, |&at| match &loaded[firsts[at]][..] {
            [archive @ Inputs { index_size: Some(_), .. }] => Ok(vec![archive.mention(inputs[at].mode)]),
            _ => self.load(&inputs[at]),
        })?;
        later.into_iter().zip(again).for_each(|(at, parts)| loaded[at] = parts);
        Ok(loaded)
    }

    pub fn load(&self, input: &Input) -> Result<Vec<Inputs<'a>>> {
        self.input(input, &Scope::default(), Nesting { depth: 0, entered: &Cell::new(0), listed: &Cell::new(0) })
    }

    pub fn finds(&self, library: &OsStr, mode: Mode) -> bool {
        self.folders.find(&self.library_names(library, mode), &[]).next().is_some()
    }

    /// Whether a file is known to be for another machine.
    pub fn is_foreign(&self, file: File<'_>) -> bool {
        match (self.conventions.arch)(file) {
            Ok(found) => found.zip(self.arch).is_some_and(|(found, wanted)| found != wanted),
            Err(error) => matches!(error, Error::Unsupported { .. }),
        }
    }

    fn input(&self, input: &Input, scope: &Scope<'_>, nesting: Nesting<'_>) -> Result<Vec<Inputs<'a>>> {
        let mode = input.mode;
        match &input.source {
            Source::File(path) => {
                let (path, origin) = self.locate(path, scope);
                let opened = if scope.script.is_some() { self.open_named(&path) } else { self.store.open(&path) };
                self.file(opened?, mode, origin, scope, nesting)
            }
            Source::Library(name) => self.library(name, mode, scope, nesting),
            Source::Bytes { name, bytes } => {
                self.file(self.store.supply(name, bytes.clone())?, mode, Origin::Named, scope, nesting)
            }
            Source::Object { name, object } => Ok(vec![self.neutral(name, object.clone(), mode)]),
        }
    }

    /// Loads the first library of that name that is for this machine. If all are for other machines, the first is
    /// loaded, and is refused later if the link needs anything of it.
    fn library(&self, name: &OsStr, mode: Mode, scope: &Scope<'_>, nesting: Nesting<'_>) -> Result<Vec<Inputs<'a>>> {
        let (names, mut foreign) = (self.library_names(name, mode), None);
        for path in self.folders.find(&names, &scope.paths) {
            let parts = self.file(self.store.open(&path)?, mode, Origin::Searched, scope, nesting)?;
            let first = parts.iter().find_map(|part| part.files.first().copied());
            if !(self.conventions.skips_foreign_libraries && first.is_some_and(|file| self.is_foreign(file))) {
                self.store.note_search(name, &names, &path);
                return Ok(parts);
            }
            foreign.get_or_insert(parts);
        }
        foreign.ok_or_else(|| {
            let names = names.join(" or ".as_ref()).display().to_string();
            Error::input(
                format!("-l{}", name.display()),
                problem!("no library folder holds {names}", "add its folder with -L"),
            )
        })
    }

    fn file(
        &self,
        (path, bytes): (&'a Path, &'a [u8]),
        mode: Mode,
        origin: Origin,
        scope: &Scope<'_>,
        nesting: Nesting<'_>,
    ) -> Result<Vec<Inputs<'a>>> {
        let whole = File { path, member: None, date: None, bytes, mode, origin };
        if mode.raw || (self.arch.is_none() && universal::is_universal(bytes)) {
            return Ok(vec![Inputs { files: vec![whole], ..Inputs::default() }]);
        }
        let slice = self.arch.map_or(Ok(bytes), |arch| universal::slice(bytes, arch));
        let bytes = slice.map_err(|problem| Error::input(path.display(), problem))?;
        let file = File { bytes, ..whole };
        if (self.conventions.is_native)(bytes) {
            Ok(vec![Inputs { files: vec![file], ..Inputs::default() }])
        } else if archive::is_archive(bytes) {
            Ok(vec![self.archive(file, nesting)?])
        } else if is_json(bytes) {
            let object = Object::from_json(bytes).map_err(|error| error.in_file(file))?;
            Ok(vec![self.neutral(path, object.into(), mode)])
        } else {
            self.script(file, scope, nesting.enter(file, "scripts")?)
        }
    }

    /// Adds a neutral object as a file with no bytes, since it is lowered only once the target is settled.
    fn neutral(&self, name: impl Into<PathBuf>, object: Arc<Object>, mode: Mode) -> Inputs<'a> {
        let (path, bytes) = self.store.hold(name, Arc::default());
        let file = File { path, member: None, date: None, bytes, mode, origin: Origin::Neutral };
        let unlowered = vec![Neutral { file: FileId(0), object, dropped: Vec::new() }];
        Inputs { files: vec![file], unlowered, ..Inputs::default() }
    }

    fn archive(&self, file: File<'a>, nesting: Nesting<'_>) -> Result<Inputs<'a>> {
        let mode = Mode { lazy: !file.mode.whole_archive, ..file.mode };
        let archive = Archive::parse(file.bytes, mode.lazy).map_err(|problem| Error::input(file, problem))?;
        nesting.list(file, archive.members.len())?;
        let mut is_indexed = vec![false; archive.members.len()];
        archive.index.iter().for_each(|&(_, member)| is_indexed[member] = true);
        let mut inputs = Inputs::default();
        let mut ids = Vec::with_capacity(archive.members.len());
        for (member, is_indexed) in archive.members.iter().zip(is_indexed) {
            let (path, bytes) = match member.bytes {
                Some(bytes) => (file.path, bytes),
                None => {
                    self.open_named(&file.path.with_file_name(os_string(member.name))).map_err(|e| e.in_file(file))?
                }
            };
            let mut member = File { member: Some(member.name), date: member.date, bytes, mode, ..file };
            let is_native = (self.conventions.is_native)(bytes);
            ids.push(is_native.then_some(FileId::new(inputs.files.len())));
            if is_native {
                // An archiver leaves out of the index the members that it cannot read, and those for another machine.
                let is_spoken_for = is_indexed || (!archive.index.is_empty() && self.is_foreign(member));
                member.origin = if is_spoken_for { Origin::Indexed } else { Origin::Unindexed };
                inputs.files.push(member);
            } else if archive::is_archive(bytes) {
                let inner = File { path, mode: file.mode, ..member };
                inputs.append(self.archive(inner, nesting.enter(inner, "archives")?)?);
            } else if (!mode.lazy || self.plan.kind == Kind::Static) && !is_metadata(member) {
                let problem = problem!(
                    "the whole archive is wanted, and this is no object for the target",
                    "rebuild or remove it"
                );
                return Err(Error::input(member, problem));
            }
        }
        inputs.index_size = mode.lazy.then_some(archive.index.len());
        for &(name, member) in &archive.index {
            let Some(id) = ids[member] else {
                let member = text(archive.members[member].name);
                return Err(Error::input(file, problem!("{member} is not an object", "rebuild the archive")));
            };
            inputs.lazy_symbols.push((name, id));
        }
        Ok(inputs)
    }

    fn script(&self, file: File<'a>, scope: &Scope<'_>, nesting: Nesting<'_>) -> Result<Vec<Inputs<'a>>> {
        let may_be_empty = self.plan.allow_empty_inputs
            && file.path.extension().is_none_or(|extension| !extension.eq_ignore_ascii_case("json"));
        if !may_be_empty && decode(file.bytes).trim().is_empty() {
            return Err(Error::input(file, problem!("it is empty", "make it again, or leave it out")));
        }
        let script = script::parse(file.bytes, &file.to_string(), file.mode)?;
        nesting.list(file, script.inputs.len())?;
        let paths = [scope.paths.clone(), script.search_dirs].concat();
        let scope = Scope { paths, script: Some(file.path) };
        let mut parts = Vec::new();
        for input in &script.inputs {
            parts.extend(self.input(input, &scope, nesting)?);
        }
        parts.push(Inputs { undefined: script.undefined, ..Inputs::default() });
        Ok(parts)
    }

    /// Opens a path that a script or a thin archive names. A device or a pipe might never end, so it is accepted only
    /// from the command line.
    fn open_named(&self, path: &Path) -> Result<(&'a Path, &'a [u8])> {
        if self.store.is_stream(path) {
            let problem = problem!("a script or an archive may name only plain files", "correct it");
            return Err(Error::input(path.display(), problem));
        }
        self.store.open(path)
    }

    /// Finds a file that a script names. An absolute path lies in the system root if the script does. A relative path
    /// is tried in the working folder, beside the script, and then along the library paths.
    fn locate(&self, path: &Path, scope: &Scope<'_>) -> (PathBuf, Origin) {
        let Some(script) = scope.script else { return (path.into(), Origin::Named) };
        let root = self.plan.sysroot.as_deref().filter(|root| files::lies_within(script, root));
        if let Ok(inside) = path.strip_prefix("/") {
            return (root.map_or(path.into(), |root| root.join(inside)), Origin::Named);
        }
        let near = [(self.plan.rooted(path), Origin::Named), (script.with_file_name(path), Origin::Searched)];
        let far = || self.folders.find(&[path.into()], &scope.paths).next().map(|path| (path, Origin::Searched));
        near.into_iter().find(|(path, _)| self.store.exists(path)).or_else(far).unwrap_or((path.into(), Origin::Named))
    }

    fn library_names(&self, name: &OsStr, mode: Mode) -> Vec<OsString> {
        let shared = if mode.static_only { &[] } else { self.conventions.shared_libraries };
        let spell = |&(prefix, suffix): &(&str, &str)| [prefix.as_ref(), name, suffix.as_ref()].into_iter().collect();
        match name.as_encoded_bytes().strip_prefix(b":") {
            Some(exact) => vec![os_string(exact)],
            None => shared.iter().chain(self.conventions.static_libraries).map(spell).collect(),
        }
    }
}

/// A key that is equal for two inputs that name the same file. An input that is taken whole or raw has none.
fn name_of(Input { source, mode }: &Input) -> Option<(&OsStr, Option<bool>)> {
    match source {
        _ if mode.whole_archive || mode.raw => None,
        Source::File(path) => Some((path.as_os_str(), None)),
        Source::Library(name) => Some((name, Some(mode.static_only))),
        Source::Bytes { .. } | Source::Object { .. } => None,
    }
}

/// Whether a member is the metadata that rustc or Go keeps beside a library's code.
fn is_metadata(file: File<'_>) -> bool {
    file.member.is_some_and(|name| name.starts_with(b"lib.rmeta") || name == b"__.PKGDEF")
}

impl Nesting<'_> {
    fn enter(self, file: File<'_>, things: &str) -> Result<Self> {
        self.entered.update(|count| count + 1);
        let problem = if self.depth >= MAX_NESTING {
            problem!("{things} nest past the limit of {MAX_NESTING}", "does one name itself?")
        } else if self.entered.get() > MAX_NESTED_FILES {
            problem!("one input leads to more {things} than the limit of {MAX_NESTED_FILES}", "join some")
        } else {
            return Ok(Self { depth: self.depth + 1, ..self });
        };
        Err(Error::input(file, problem))
    }

    fn list(self, file: File<'_>, count: usize) -> Result<()> {
        self.listed.update(|earlier| earlier + count);
        check_file_count(self.listed.get()).map_err(|error| error.in_file(file))
    }
}

pub fn check_file_count(count: usize) -> Result<()> {
    if count > MAX_FILES {
        return Err(Error::limit(problem!("the link has more files than the limit of {MAX_FILES}", "split it")));
    }
    Ok(())
}
