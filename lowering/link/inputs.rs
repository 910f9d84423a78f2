//! Turns the plan's inputs into a flat list of files: finds libraries, opens archives, follows scripts and lowers
//! neutral objects.

use std::collections::{HashMap, HashSet};
use std::fmt::{self, Display};
use std::mem::{replace, take};
use std::path::Path;

use super::forecast::{self, Forecast, Neutral};
use super::ids::FileId;
use super::job::Job;
use super::load::{Loader, check_file_count};
use super::parallel::try_map;
use super::resolve::Mentions;
use crate::exports::{def, directive};
use crate::lowering::neutral::{Emitted, ExportStyle, Import, Lowering};
use crate::lowering::plan::{Group, Input, Mode, Source};
use crate::model::error::{Error, Problem, Result};
use crate::model::export::Export;
use crate::model::names::text;
use crate::model::object::Object;
use crate::model::target::{Arch, Kind};

/// What a format has to say about inputs.
pub struct Conventions<'c> {
    /// The prefixes and suffixes of what `-l` looks for in each folder.
    pub shared_libraries: &'c [(&'c str, &'c str)],
    pub static_libraries: &'c [(&'c str, &'c str)],
    /// Whether these bytes are for the format's own reader.
    pub is_native: fn(&[u8]) -> bool,
    /// The architecture that such a file states, if any. One that downhaul does not have is an error.
    pub arch: fn(File<'_>) -> Result<Option<Arch>>,
    /// Whether `-l` looks further when it finds a library for another machine.
    pub skips_foreign_libraries: bool,
    pub lower: &'c (dyn Fn(&Object, Lowering<'_>) -> Result<Emitted> + Sync),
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
    /// A shared library that no input names, and another needs.
    Indirect,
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

impl File<'_> {
    /// Whether it is a member of one of these archives: `ALL`, or a file's name with or without its extension.
    pub fn is_member_of(&self, archives: &HashSet<String>) -> bool {
        let spellings = || [Some("ALL".as_ref()), self.path.file_name(), self.path.file_stem()].into_iter().flatten();
        self.member.is_some() && spellings().any(|name| name.to_str().is_some_and(|name| archives.contains(name)))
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

/// Whether a file is LLVM's own form of code, bare or wrapped. A format claims it, so as to refuse it by name.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    matches!(bytes, [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..])
}

/// A further mention of an archive, whose members are listed only once.
#[derive(Clone, Copy)]
pub struct Repeat {
    /// Its first member.
    pub first: FileId,
    /// The file that is named next.
    pub before: FileId,
    pub group: Group,
}

#[derive(Clone, Default)]
pub struct Inputs<'a> {
    /// By `FileId`. Those whose mode is lazy join the link only if they are needed.
    pub files: Vec<File<'a>>,
    /// What the archives' indexes say that each member defines, until `take_offers` hands it on.
    pub offers: Vec<(&'a [u8], FileId)>,
    pub repeats: Vec<Repeat>,
    /// Every export directive, merged.
    pub exports: Vec<Export>,
    /// What neutral objects take from shared libraries that the link may have no file for.
    pub imports: Vec<Import>,
    /// The names that scripts ask for.
    pub undefined: Vec<String>,
    /// What `.def` files say besides their exports.
    pub images: Vec<def::Image>,
    /// If these are the members of one archive, to be taken as needed: how many names its index has.
    pub(super) index_size: Option<usize>,
    /// The neutral objects whose files have no bytes yet.
    pub(super) unlowered: Vec<Neutral>,
    /// How many of the files `take_offers` has spoken for.
    pub(super) offered: usize,
}

impl<'a> Inputs<'a> {
    /// Opens the plan's inputs, and settles the job's target.
    pub fn load(job: &mut Job<'a>, conventions: &Conventions<'_>) -> Result<Self> {
        if let Some((mut inputs, objects)) = job.forecast.take_correction() {
            inputs.lower(job, conventions, &objects)?;
            return Ok(inputs);
        }
        let plan = job.plan;
        let mut inputs = Self { exports: plan.exports.clone(), ..Self::default() };
        for path in &plan.def_files {
            let (path, bytes) = job.store.open(path)?;
            let def::Definitions { image, exports } = def::parse(bytes, &path.display().to_string())?;
            inputs.exports.extend(exports);
            inputs.images.push(image);
        }
        inputs.join(super::target::load_and_settle(job, conventions)?)?;

        let (mut objects, is_image) = (take(&mut inputs.unlowered), !matches!(plan.kind, Kind::Static | Kind::Object));
        if is_image && plan.gc_sections {
            let all: Vec<_> = objects.iter().map(|neutral| neutral.object.clone()).collect();
            let exported = all.iter().flat_map(|object| &object.exports).filter_map(Export::symbol_name);
            let named = plan.keep.iter().chain(&plan.undefined).map(String::as_str);
            // A C runtime's start file calls `main`.
            let entries = plan.entry().into_iter().chain((plan.kind == Kind::Bin).then_some("main"));
            forecast::predict(&mut objects, exported.chain(inputs.exported()).chain(named).chain(entries));
        }
        inputs.lower_new(job, conventions, &objects)?;
        inputs.exports = directive::merge(inputs.exports)?;
        if is_image {
            job.forecast = Forecast::new(&inputs, objects);
        }
        job.lap("open");
        Ok(inputs)
    }

    /// Adds an input that an object asks for, unless it is a library that no folder holds. Returns whether it did.
    pub fn add_if_found(&mut self, job: &Job<'a>, conventions: &Conventions<'_>, input: &Input) -> Result<bool> {
        let loader = Loader::new(job, conventions, &[]);
        if matches!(&input.source, Source::Library(name) if !loader.finds(name, input.mode)) {
            return Ok(false);
        }
        self.extend(job, conventions, std::slice::from_ref(input)).map(|()| true)
    }

    /// Adds more, such as the libraries that objects ask for.
    pub fn extend(&mut self, job: &Job<'a>, conventions: &Conventions<'_>, more: &[Input]) -> Result<()> {
        self.join(Loader::new(job, conventions, more).load_all(more)?)?;
        let objects = take(&mut self.unlowered);
        self.lower_new(job, conventions, &objects)
    }

    /// Enough of an archive's members for `join` to know it, when it is named again.
    pub(super) fn mention(&self, Mode { group, .. }: Mode) -> Self {
        let first = self.files.first().map(|&file| File { mode: Mode { group, ..file.mode }, ..file });
        Self { files: Vec::from_iter(first), index_size: self.index_size, ..Self::default() }
    }

    fn join(&mut self, parts: Vec<Vec<Self>>) -> Result<()> {
        // The first mention of an archive already offers all that a later one could.
        let mut archives = HashMap::new();
        for part in parts.into_iter().flatten() {
            let lazy_member = part.files.first().filter(|file| file.member.is_some() && file.mode.lazy);
            let before = FileId::new(self.files.len());
            let mut first_of = |file: &File<'a>| *archives.entry((file.path, part.index_size)).or_insert(before);
            match lazy_member.map(|file| (first_of(file), file.mode.group)) {
                Some((first, group)) if first != before => self.repeats.push(Repeat { first, before, group }),
                _ => self.append(part),
            }
        }
        check_file_count(self.files.len())
    }

    /// Lowers objects for the first time, and takes in what travels beside their bytes.
    fn lower_new(&mut self, job: &Job<'a>, conventions: &Conventions<'_>, objects: &[Neutral]) -> Result<()> {
        for (exports, imports) in self.lower(job, conventions, objects)? {
            self.exports.extend(exports);
            self.imports.extend(imports);
        }
        Ok(())
    }

    /// Gives each object's file its bytes.
    fn lower(
        &mut self,
        job: &Job<'a>,
        conventions: &Conventions<'_>,
        objects: &[Neutral],
    ) -> Result<Vec<(Vec<Export>, Vec<Import>)>> {
        let (target, style) = (job.target, ExportStyle::of(job.plan.kind));
        let emitted = try_map(objects, |Neutral { file, object, dropped }| {
            (conventions.lower)(object, Lowering { target, style, dropped })
                .map_err(|error| error.in_file(self.files[file.index()]))
        })?;
        let fill = |(neutral, Emitted { bytes, exports, imports }): (&Neutral, _)| {
            self.files[neutral.file.index()].bytes = job.store.keep(bytes);
            (exports, imports)
        };
        Ok(objects.iter().zip(emitted).map(fill).collect())
    }

    /// What each lazy file that was added since the last call would define. `open` reads those that have no index.
    pub fn take_offers(
        &mut self,
        open: impl Fn(File<'a>) -> Result<Mentions<'a>> + Sync,
    ) -> Result<Vec<(&'a [u8], FileId)>> {
        let (mut offers, first) = (take(&mut self.offers), replace(&mut self.offered, self.files.len()));
        offers.extend(self.unindexed_offers(first, open)?);
        Ok(offers)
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

    pub(super) fn append(&mut self, other: Self) {
        let base = self.files.len();
        self.offers.extend(other.offers.into_iter().map(|(name, file)| (name, FileId::new(base + file.index()))));
        self.files.extend(other.files);
        let moved = |neutral: Neutral| Neutral { file: FileId::new(base + neutral.file.index()), ..neutral };
        self.unlowered.extend(other.unlowered.into_iter().map(moved));
        self.undefined.extend(other.undefined);
    }

    /// The symbols that the directives export.
    pub fn exported(&self) -> impl Iterator<Item = &str> + Clone {
        self.exports.iter().filter_map(Export::symbol_name)
    }

    /// The bytes of a neutral object that is the only input, and so is already the object that the link would make.
    pub fn lone_neutral(&self) -> Option<&'a [u8]> {
        match self.files[..] {
            [file] if file.origin == Origin::Neutral && self.exports.is_empty() => Some(file.bytes),
            _ => None,
        }
    }

    /// For a format whose objects cannot be joined.
    pub fn stage_lone_neutral(&self, job: &mut Job<'_>) -> Result<()> {
        let plan = job.plan;
        let unbuilt = || {
            Error::unsupported(Problem::new(
                format!("joining {} objects is not supported", plan.format),
                "give one neutral object, with its own exports, or make an archive with -k static",
            ))
        };
        job.stage_bytes(&plan.output, self.lone_neutral().ok_or_else(unbuilt)?)
    }

    /// The files that pass a test, in order.
    pub fn select(&self, test: impl Fn(&File<'a>) -> bool) -> Vec<FileId> {
        self.files.iter().zip(0..).filter(|(file, _)| test(file)).map(|(_, id)| FileId(id)).collect()
    }
}
