//! Turns the plan's inputs into a flat list of files: finds libraries, opens archives, follows scripts and lowers
//! neutral objects.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fmt::{self, Display};
use std::path::{Path, PathBuf};

use super::ids::FileId;
use super::job::Job;
use super::parallel::try_map;
use super::resolve::Mentions;
use super::winners::MAX_FILES;
use crate::exports::{def, directive};
use crate::lowering::archive::read::{self as archive, Archive};
use crate::lowering::archive::universal;
use crate::lowering::files::{self, Store};
use crate::lowering::neutral::{Emitted, Import};
use crate::lowering::plan::{Input, Mode, Plan, Source};
use crate::lowering::script;
use crate::model::error::{Error, Result};
use crate::model::export::Export;
use crate::model::limits::MAX_NESTING;
use crate::model::names::text;
use crate::model::object::Object;

/// What a format has to say about inputs.
pub struct Conventions<'c> {
    /// The prefixes and suffixes of what `-l` looks for in each folder.
    pub shared_libraries: &'c [(&'c str, &'c str)],
    pub static_libraries: &'c [(&'c str, &'c str)],
    /// Whether these bytes are for the format's own reader.
    pub is_native: fn(&[u8]) -> bool,
    pub lower: &'c (dyn Fn(&Object) -> Result<Emitted> + Sync),
}

/// An object, an archive's member or a shared library.
#[derive(Clone, Copy)]
pub struct File<'a> {
    pub path: &'a Path,
    pub member: Option<&'a [u8]>,
    /// When a member was last changed, as its archive says.
    pub date: Option<u64>,
    pub bytes: &'a [u8],
    pub mode: Mode,
    pub origin: Origin,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Named,
    /// Found along the library paths.
    Searched,
    /// Lowered from a neutral object.
    Neutral,
    /// Made from neutral objects' imports. It lists only those, and knows no sizes.
    Imports,
    /// A member that its archive's index speaks for.
    Indexed,
    /// A member of an archive with no index.
    Unindexed,
}

impl File<'static> {
    /// Stands for the source of what the link makes itself.
    pub fn made(name: &'static str) -> Self {
        Self { path: name.as_ref(), member: None, date: None, bytes: &[], mode: Mode::default(), origin: Origin::Named }
    }
}

impl Display for File<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.member {
            Some(member) => write!(f, "{}({})", self.path.display(), text(member)),
            None => self.path.display().fmt(f),
        }
    }
}

#[derive(Default)]
pub struct Inputs<'a> {
    /// By `FileId`. Those whose mode is lazy join the link only if they are needed.
    pub files: Vec<File<'a>>,
    /// What the archives' indexes say that each member defines.
    pub offers: Vec<(&'a [u8], FileId)>,
    /// Every export directive, merged.
    pub exports: Vec<Export>,
    /// What neutral objects take from shared libraries that the link may have no file for.
    pub imports: Vec<Import>,
    /// The names that scripts ask for.
    pub undefined: Vec<String>,
    /// What `.def` files say besides their exports.
    pub images: Vec<def::Image>,
}

impl<'a> Inputs<'a> {
    pub fn load(job: &Job<'a>, conventions: &Conventions<'_>) -> Result<Self> {
        let mut inputs = Self { exports: job.plan.exports.clone(), ..Self::default() };
        for path in &job.plan.def_files {
            let (path, bytes) = job.store.open(path)?;
            let def::Definitions { image, exports } = def::parse(bytes, &path.display().to_string())?;
            inputs.exports.extend(exports);
            inputs.images.push(image);
        }
        inputs.extend(job, conventions, &job.plan.inputs)?;
        inputs.exports = directive::merge(inputs.exports)?;
        Ok(inputs)
    }

    /// Adds an input that an object asks for, unless it is a library that no folder holds.
    pub fn add_if_found(&mut self, job: &Job<'a>, conventions: &Conventions<'_>, input: &Input) -> Result<()> {
        let loader = Loader { plan: job.plan, store: job.store, conventions };
        let scope = Scope { paths: job.plan.library_paths.clone(), script: None, depth: 0 };
        if !matches!(&input.source, Source::Library(name) if loader.search(name, input.mode, &scope).is_err()) {
            loader.load(input, &scope)?.into_iter().for_each(|part| self.append(part));
        }
        Ok(())
    }

    /// Adds more, such as the libraries that objects ask for.
    pub fn extend(&mut self, job: &Job<'a>, conventions: &Conventions<'_>, more: &[Input]) -> Result<()> {
        let loader = Loader { plan: job.plan, store: job.store, conventions };
        let scope = Scope { paths: job.plan.library_paths.clone(), script: None, depth: 0 };
        // The first mention of an archive already offers all that a later one could.
        let mut archives = HashSet::new();
        for part in loader.load_all(more, &scope)? {
            let lazy_member = part.files.first().filter(|file| file.member.is_some() && file.mode.lazy);
            if lazy_member.is_none_or(|file| archives.insert((file.path, part.offers.len()))) {
                self.append(part);
            }
        }
        if self.files.len() > MAX_FILES {
            return Err(Error::usage(format!("the link has more files than the limit of {MAX_FILES}; split it")));
        }
        Ok(())
    }

    /// What each lazy file from the `first` on would define, if no index speaks for it. Those have to be opened.
    pub fn unindexed_offers(
        &self,
        first: usize,
        open: impl Fn(File<'a>) -> Result<Mentions<'a>> + Sync,
    ) -> Result<impl Iterator<Item = (&'a [u8], FileId)>> {
        let mut unindexed = self.select(|file| file.mode.lazy && file.origin != Origin::Indexed);
        unindexed.retain(|file| file.index() >= first);
        let offers = |id: FileId| Ok(open(self.files[id.index()])?.definitions().map(|name| (name, id)).collect());
        Ok(try_map::<_, Vec<_>>(unindexed, offers)?.into_iter().flatten())
    }

    fn append(&mut self, other: Self) {
        let base = self.files.len();
        self.offers.extend(other.offers.into_iter().map(|(name, file)| (name, FileId::new(base + file.index()))));
        self.files.extend(other.files);
        self.exports.extend(other.exports);
        self.imports.extend(other.imports);
        self.undefined.extend(other.undefined);
    }

    /// The files that pass a test, in order.
    pub fn select(&self, test: impl Fn(&File<'a>) -> bool) -> Vec<FileId> {
        self.files.iter().zip(0..).filter(|(file, _)| test(file)).map(|(_, id)| FileId(id)).collect()
    }
}

/// Where names are looked up.
struct Scope<'a> {
    paths: Vec<PathBuf>,
    /// The script that names the inputs.
    script: Option<&'a Path>,
    depth: usize,
}

struct Loader<'a, 'c> {
    plan: &'a Plan,
    store: &'a Store,
    conventions: &'c Conventions<'c>,
}

impl<'a> Loader<'a, '_> {
    fn load_all(&self, inputs: &[Input], scope: &Scope<'_>) -> Result<Vec<Inputs<'a>>> {
        let parts = match (scope.script, &self.store.recording) {
            (None, None) => try_map(inputs, |input| self.load(input, scope))?,
            // In order: a carrier lists them so, and a script that names itself twice fails before it has multiplied.
            _ => inputs.iter().map(|input| self.load(input, scope)).collect::<Result<_>>()?,
        };
        Ok(parts.into_iter().flatten().collect())
    }

    fn load(&self, input: &Input, scope: &Scope<'_>) -> Result<Vec<Inputs<'a>>> {
        let ((path, bytes), origin) = match &input.source {
            Source::File(path) => {
                let (path, origin) = self.locate(path, scope);
                (self.store.open(&path)?, origin)
            }
            Source::Library(name) => (self.store.open(&self.search(name, input.mode, scope)?)?, Origin::Searched),
            Source::Bytes { name, bytes } => (self.store.supply(name, bytes.clone())?, Origin::Named),
            Source::Object { name, object } => return Ok(vec![self.neutral(name, object, input.mode)?]),
        };
        let bytes = universal::slice(bytes, self.plan.target.arch).map_err(|it| Error::input(path.display(), it))?;
        let file = File { path, member: None, date: None, bytes, mode: input.mode, origin };
        if (self.conventions.is_native)(bytes) {
            Ok(vec![Inputs { files: vec![file], ..Inputs::default() }])
        } else if archive::is_archive(bytes) {
            Ok(vec![self.archive(file, 0)?])
        } else if bytes.iter().find(|byte| byte.is_ascii_graphic()) == Some(&b'{') {
            let object = Object::from_json(bytes).map_err(|error| in_file(file, error))?;
            Ok(vec![self.neutral(&file.to_string(), &object, input.mode)?])
        } else {
            self.script(file, scope)
        }
    }

    fn neutral(&self, name: &str, object: &Object, mode: Mode) -> Result<Inputs<'a>> {
        let Emitted { bytes, exports, imports } =
            (self.conventions.lower)(object).map_err(|error| in_file(name, error))?;
        let (path, bytes) = self.store.hold(name, bytes.into());
        let file = File { path, member: None, date: None, bytes, mode, origin: Origin::Neutral };
        Ok(Inputs { files: vec![file], exports, imports, ..Inputs::default() })
    }

    fn archive(&self, file: File<'a>, depth: usize) -> Result<Inputs<'a>> {
        check_nesting(file, depth, "archives")?;
        let mode = Mode { lazy: !file.mode.whole_archive, ..file.mode };
        let archive = Archive::parse(file.bytes, mode.lazy).map_err(|problem| Error::input(file, problem))?;
        let origin = if archive.index.is_empty() { Origin::Unindexed } else { Origin::Indexed };
        let mut inputs = Inputs::default();
        let mut ids = Vec::with_capacity(archive.members.len());
        for member in &archive.members {
            let (path, bytes) = match member.bytes {
                Some(bytes) => (file.path, bytes),
                None => {
                    self.store.open(&file.path.with_file_name(&*text(member.name))).map_err(|e| in_file(file, e))?
                }
            };
            let member = File { member: Some(member.name), date: member.date, bytes, mode, origin, ..file };
            let is_native = (self.conventions.is_native)(bytes);
            ids.push(is_native.then_some(FileId::new(inputs.files.len())));
            if is_native {
                inputs.files.push(member);
            } else if archive::is_archive(bytes) {
                inputs.append(self.archive(File { path, mode: file.mode, ..member }, depth + 1)?);
            }
            // Anything else is a compiler's own metadata, or the like.
        }
        for &(name, member) in &archive.index {
            let damaged = || {
                Error::input(
                    file,
                    format!("{} is not an object; rebuild the archive", text(archive.members[member].name)),
                )
            };
            inputs.offers.push((name, ids[member].ok_or_else(damaged)?));
        }
        Ok(inputs)
    }

    fn script(&self, file: File<'a>, scope: &Scope<'_>) -> Result<Vec<Inputs<'a>>> {
        check_nesting(file, scope.depth, "scripts")?;
        let script = script::parse(file.bytes, &file.to_string(), file.mode)?;
        let paths = [scope.paths.clone(), script.search_dirs].concat();
        let scope = Scope { paths, script: Some(file.path), depth: scope.depth + 1 };
        let mut parts = self.load_all(&script.inputs, &scope)?;
        parts.push(Inputs { undefined: script.undefined, ..Inputs::default() });
        Ok(parts)
    }

    /// A script's files lie in the system root if the script does; else beside it, here, or along the library paths.
    fn locate(&self, path: &Path, scope: &Scope<'_>) -> (PathBuf, Origin) {
        let Some(script) = scope.script else { return (path.into(), Origin::Named) };
        let root = self.plan.sysroot.as_deref().filter(|root| files::lies_within(script, root));
        if let Ok(inside) = path.strip_prefix("/") {
            return (root.map_or(path.into(), |root| root.join(inside)), Origin::Named);
        }
        let near = [(self.rooted(path), Origin::Named), (script.with_file_name(path), Origin::Searched)];
        let far = scope.paths.iter().map(|folder| (self.rooted(folder).join(path), Origin::Searched));
        near.into_iter().chain(far).find(|(path, _)| self.store.exists(path)).unwrap_or((path.into(), Origin::Named))
    }

    fn search(&self, name: &OsStr, mode: Mode, scope: &Scope<'_>) -> Result<PathBuf> {
        let shared = if mode.static_only { &[] } else { self.conventions.shared_libraries };
        let spell = |&(prefix, suffix): &(&str, &str)| [prefix.as_ref(), name, suffix.as_ref()].into_iter().collect();
        let names: Vec<OsString> = match name.to_str().and_then(|name| name.strip_prefix(':')) {
            Some(exact) => vec![exact.into()],
            None => shared.iter().chain(self.conventions.static_libraries).map(spell).collect(),
        };
        let folders = scope.paths.iter().map(|folder| self.rooted(folder));
        let mut paths = folders.flat_map(|folder| names.iter().map(move |name| folder.join(name)));
        paths.find(|path| self.store.exists(path)).ok_or_else(|| {
            let names = names.join(" or ".as_ref());
            let message = format!("no library folder holds {}; add its folder with -L", names.display());
            Error::input(format!("-l{}", name.display()), message)
        })
    }

    /// A leading `=` or `$SYSROOT` stands for the system root.
    fn rooted(&self, path: &Path) -> PathBuf {
        let inside = path.to_str().and_then(|path| path.strip_prefix('=').or(path.strip_prefix("$SYSROOT")));
        let root = self.plan.sysroot.as_deref().unwrap_or("/".as_ref());
        inside.map_or(path.into(), |inside| root.join(inside.trim_start_matches('/')))
    }
}

fn check_nesting(file: File<'_>, depth: usize, things: &str) -> Result<()> {
    if depth >= MAX_NESTING {
        return Err(Error::input(
            file,
            format!("{things} nest past the limit of {MAX_NESTING}; does one name itself?"),
        ));
    }
    Ok(())
}

/// Adds a file's name to an error about something inside it.
fn in_file(file: impl Display, error: Error) -> Error {
    match error {
        Error::Record { place, message } => Error::record(format!("{file}: {place}"), message),
        Error::Usage { .. } | Error::Input { .. } => Error::input(file, error),
        Error::Unsupported { message } => Error::unsupported(format!("{file}: {message}")),
        other => other,
    }
}
