//! The files that a link has been given, as one flat list in which each archive is replaced by its members.

pub mod archive;
pub mod forecast;
pub mod lto;

use std::collections::HashSet;
use std::fmt::{self, Display};
use std::mem::{replace, take};
use std::path::Path;

use self::forecast::Neutral;
use super::ids::FileId;
use super::mentions::Mentions;
use super::parallel::try_map;
use crate::exports::def;
use crate::lowering::neutral::{Emitted, Import, Lowering};
use crate::lowering::plan::{Group, Mode, Plan};
use crate::model::error::Result;
use crate::model::export::{Export, LibraryVersion, StatedAt};
use crate::model::names::text;
use crate::model::object::Object;
use crate::model::target::Arch;

/// How a format finds, recognises and lowers its inputs.
pub struct Conventions {
    /// The prefixes and suffixes of what `-l` looks for in each folder.
    pub shared_libraries: &'static [(&'static str, &'static str)],
    pub static_libraries: &'static [(&'static str, &'static str)],
    /// Whether these bytes are for the format's own reader.
    pub is_native: fn(&[u8]) -> bool,
    /// The architecture that a native file states, if any. An architecture that downhaul lacks is an error.
    pub arch: fn(File<'_>) -> Result<Option<Arch>>,
    /// Whether `-l` looks further when it finds a library for another machine.
    pub skips_foreign_libraries: bool,
    pub lower: fn(&Object, Lowering<'_>, &Plan) -> Result<Emitted>,
}

/// The name of the object that holds downhaul's own start-up code and parts of the C library.
pub const RUNTIME: &str = "<C runtime>";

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
    /// A stub library made from neutral objects' imports. It lists only the imported symbols, with no sizes.
    Imports,
    /// A shared library that is not on the command line, but is a dependency of another.
    Indirect,
    /// A member whose lazy symbols are known from its archive's index.
    Indexed,
    /// A member of an archive with no index.
    Unindexed,
}

impl Default for File<'_> {
    fn default() -> Self {
        File::synthetic("")
    }
}

impl File<'static> {
    /// A file with no contents, to stand as the source of synthetic sections and linker-defined symbols.
    pub fn synthetic(name: &'static str) -> Self {
        Self { path: name.as_ref(), member: None, date: None, bytes: &[], mode: Mode::default(), origin: Origin::Named }
    }
}

impl File<'_> {
    pub fn is_runtime(&self) -> bool {
        self.origin == Origin::Neutral && self.path.as_os_str() == RUNTIME
    }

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

/// Whether a file is LLVM bitcode, bare or wrapped. A format counts it as native, so that its error can name LTO.
pub fn is_bitcode(bytes: &[u8]) -> bool {
    matches!(bytes, [b'B', b'C', 0xc0, 0xde, ..] | [0xde, 0xc0, 0x17, 0x0b, ..])
}

/// A name, and a file that would define it if it were extracted.
pub type LazySymbol<'a> = (&'a [u8], FileId);

/// An archive that the command line names again. `Inputs::files` lists its members only for the first time.
#[derive(Clone, Copy)]
pub struct Repeat {
    /// The archive's first member.
    pub first: FileId,
    /// The file that follows the repeat on the command line.
    pub before: FileId,
    pub group: Group,
}

#[derive(Clone, Default)]
pub struct Inputs<'a> {
    /// By `FileId`. A file whose mode is lazy joins the link only if it is needed.
    pub files: Vec<File<'a>>,
    /// What the archives' indexes list, until `take_lazy_symbols` hands it on.
    pub lazy_symbols: Vec<LazySymbol<'a>>,
    pub repeats: Vec<Repeat>,
    /// Every export directive, merged.
    pub exports: Vec<Export>,
    /// What neutral objects take from shared libraries that the link may have no file for.
    pub imports: Vec<Import>,
    /// The names that linker scripts list in `EXTERN`.
    pub undefined: Vec<String>,
    /// What `.def` files say besides their exports.
    pub images: Vec<def::Image>,
    /// The number of names in the archive's index, if `files` are the lazy members of one archive.
    pub(super) index_size: Option<usize>,
    /// The neutral objects that are not lowered yet, and whose entries in `files` therefore have no bytes.
    pub(super) unlowered: Vec<Neutral>,
    /// How many of the files `take_lazy_symbols` has covered.
    pub(super) listed: usize,
}

impl<'a> Inputs<'a> {
    /// Stands for this archive where it is named again. It has only the first member, by which `join` tells a repeat.
    pub(super) fn mention(&self, Mode { group, .. }: Mode) -> Self {
        let first = self.files.first().map(|&file| File { mode: Mode { group, ..file.mode }, ..file });
        Self { files: Vec::from_iter(first), index_size: self.index_size, ..Self::default() }
    }

    /// The lazy symbols of the files added since the last call. `open` reads the files that no archive index covers.
    pub fn take_lazy_symbols(
        &mut self,
        open: impl Fn(File<'a>) -> Result<Mentions<'a>> + Sync,
    ) -> Result<Vec<LazySymbol<'a>>> {
        let (mut lazy_symbols, first) = (take(&mut self.lazy_symbols), replace(&mut self.listed, self.files.len()));
        lazy_symbols.extend(self.unindexed_lazy_symbols(first, open)?);
        Ok(lazy_symbols)
    }

    /// The lazy symbols of the files from index `first` on that no archive index covers. Each such file is opened.
    pub fn unindexed_lazy_symbols(
        &self,
        first: usize,
        open: impl Fn(File<'a>) -> Result<Mentions<'a>> + Sync,
    ) -> Result<impl Iterator<Item = LazySymbol<'a>>> {
        let mut unindexed = self.select(|file| file.mode.lazy && file.origin != Origin::Indexed);
        unindexed.retain(|file| file.index() >= first);
        let lazy_symbols =
            |id: FileId| Ok(open(self.files[id.index()])?.definitions().map(|name| (name, id)).collect());
        Ok(try_map::<_, Vec<_>>(unindexed, lazy_symbols)?.into_iter().flatten())
    }

    pub(super) fn append(&mut self, other: Self) {
        let base = self.files.len();
        self.lazy_symbols
            .extend(other.lazy_symbols.into_iter().map(|(name, file)| (name, FileId::new(base + file.index()))));
        self.files.extend(other.files);
        let moved = |neutral: Neutral| Neutral { file: FileId::new(base + neutral.file.index()), ..neutral };
        self.unlowered.extend(other.unlowered.into_iter().map(moved));
        self.undefined.extend(other.undefined);
    }

    /// The symbols that the directives export.
    pub fn exported(&self) -> impl Iterator<Item = &str> + Clone {
        self.exports.iter().filter_map(Export::symbol_name)
    }

    /// The release's version: that of the settings, or else of the first `.def` file that has one.
    pub fn library_version(&self, plan: &Plan) -> Option<(LibraryVersion, StatedAt)> {
        let given = plan.library_version.map(|version| (version, StatedAt::default()));
        given.or_else(|| self.images.iter().find_map(|image| image.version.clone()))
    }

    /// The bytes of a neutral object that is the only input, and so is already the object that the link would make.
    pub fn lone_neutral(&self) -> Option<&'a [u8]> {
        match self.files[..] {
            [file] if file.origin == Origin::Neutral && self.exports.is_empty() => Some(file.bytes),
            _ => None,
        }
    }

    /// The files that pass a test, in order.
    pub fn select(&self, test: impl Fn(&File<'a>) -> bool) -> Vec<FileId> {
        self.files.iter().zip(0..).filter(|(file, _)| test(file)).map(|(_, id)| FileId(id)).collect()
    }
}
