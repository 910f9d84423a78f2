//! A link's settings, whole and checked. The builder and every dialect end in this one type.

pub mod elf;
pub mod libc;
pub mod macho;
pub mod pdb;
pub mod pe;
pub mod pe_syntax;
mod section_rules;
pub mod severity;
pub mod size;
pub mod timing;
pub mod wasm;
pub mod wording;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::elf::{ElfOptions, Interpreter};
use self::libc::Release;
use self::macho::MachoOptions;
use self::pe::PeOptions;
use self::severity::Severity;
use self::size::Size;
use self::timing::TimingOptions;
use self::wasm::WasmOptions;
use self::wording::Wording;
use crate::dwarf::compress::Compression;
use crate::model::export::{Export, ExportScope, LibraryVersion};
use crate::model::isa::Isa;
use crate::model::names::os_string;
use crate::model::object::Object;
use crate::model::target::{CodeModel, Format, Kind, Linkage, Target};

#[derive(Clone, Debug)]
pub struct Plan {
    pub target: Target,
    /// Whether the architecture is to be the first object's, because the arguments named none.
    pub infer_target: bool,
    pub format: Format,
    pub kind: Kind,
    /// How an executable is linked. It may be `Dynamic` or `Pie` even if it uses no shared library.
    pub linkage: Linkage,
    /// The ABI, instruction set and code model, where the settings narrow the target to one.
    pub abi: Option<String>,
    pub isa: Option<Isa>,
    pub code_model: Option<CodeModel>,
    pub inputs: Vec<Input>,
    /// Whether a file with nothing in it is a script with no commands, as it is to GNU ld.
    pub allow_empty_inputs: bool,
    pub library_paths: Vec<PathBuf>,
    pub sysroot: Option<PathBuf>,
    pub output: PathBuf,
    /// The name that a shared library records for itself; none is recorded without it.
    pub name: Option<OsString>,
    pub rpaths: Vec<OsString>,
    /// A symbol or a number. Without it, an executable starts at its system's usual symbol.
    pub entry: Option<String>,
    /// Symbols that extract their archive member, are roots of garbage collection, and must be defined.
    pub keep: Vec<String>,
    /// Like `keep`, but these symbols may stay undefined.
    pub undefined: Vec<String>,
    pub exports: Vec<Export>,
    pub def_files: Vec<PathBuf>,
    /// By default `Listed` if there is a `.def` file, and otherwise `Visible`.
    pub export_scope: Option<ExportScope>,
    /// It takes the place of a `.def` file's `VERSION`.
    pub library_version: Option<LibraryVersion>,
    /// Whether a program exports all its visible symbols, as a library does.
    pub export_dynamic: bool,
    /// Version scripts, which can hide symbols that would be exported by default.
    pub version_scripts: Vec<PathBuf>,
    /// The archives whose symbols are not exported by default (`--exclude-libs`): file names, or `ALL`.
    pub excluded_archives: HashSet<String>,
    /// How an undefined symbol is reported. By default an error, except in an ELF library.
    pub unresolved: Option<Severity>,
    /// A reference to such a `NAME` leads to `__wrap_NAME`, and one to `__real_NAME` leads to `NAME`.
    pub wrap: Vec<String>,
    pub layout: Option<PathBuf>,
    pub gc_sections: bool,
    pub size: Size,
    pub allow_multiple_definition: bool,
    pub strip: Strip,
    /// Where the debug information goes, in place of the image. `strip` then applies only to the image.
    pub debug_file: Option<PathBuf>,
    pub compression: Compression,
    pub build_id: BuildId,
    /// Whether a shared library may use the thread-local models that call into the loader.
    pub any_tls: bool,
    /// The oldest glibc that imports are to be found in.
    pub libc_version: Option<Release>,
    /// Whether the output says that it must not run without the processor's constant-time mode.
    pub require_timing_mode: bool,
    pub timing: TimingOptions,
    pub interface: Option<PathBuf>,
    pub map: Option<PathBuf>,
    /// Lists for `Report::listing`.
    pub listings: Listings,
    pub fatal_warnings: bool,
    pub wording: Wording,
    /// The files that the plan itself was read from, such as `@file`s. No product may replace one.
    pub argument_files: Vec<PathBuf>,
    pub elf: ElfOptions,
    pub wasm: WasmOptions,
    pub macho: MachoOptions,
    pub pe: PeOptions,
}

impl Plan {
    /// Whether the output can use no shared library.
    pub fn is_static(&self) -> bool {
        self.kind == Kind::Object || (self.kind == Kind::Bin && self.linkage == Linkage::Static)
    }

    /// Whether the output runs with no dynamic loader. A static PIE does: its dynamic section is only for relocating
    /// itself.
    pub fn has_no_loader(&self) -> bool {
        self.is_static() || (self.kind == Kind::Bin && self.elf.interpreter == Interpreter::None)
    }

    /// Whether a visible symbol stays inside unless a directive names it.
    pub fn exports_only_listed(&self) -> bool {
        self.export_scope.map_or(!self.def_files.is_empty(), |scope| scope == ExportScope::Listed)
    }

    /// The name at which the output starts, if it has one.
    pub fn entry(&self) -> Option<&str> {
        self.entry.as_deref().or((self.kind == Kind::Bin).then(|| self.target.entry()))
    }

    /// The debug file, if it is a program database.
    pub fn pdb_file(&self) -> Option<&Path> {
        let is_pdb = |path: &&Path| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pdb"));
        self.debug_file.as_deref().filter(|path| self.format == Format::Coff && is_pdb(path))
    }

    /// The debug file, if it is of a kind that takes the DWARF.
    pub fn dwarf_file(&self) -> Option<&Path> {
        if self.pdb_file().is_some() { None } else { self.debug_file.as_deref() }
    }

    /// Whether the inputs' DWARF reaches no product.
    pub fn drops_dwarf(&self) -> bool {
        self.strip >= Strip::Debug && self.dwarf_file().is_none()
    }

    /// Whether the inputs' DWARF need not be read. An audit wants its lines, and drops it afterwards.
    pub fn skips_dwarf(&self) -> bool {
        self.drops_dwarf() && (!self.timing.is_audited() || self.kind == Kind::Object)
    }

    /// Puts the system root in place of a path's leading `=` or `$SYSROOT`.
    pub fn rooted(&self, path: &Path) -> PathBuf {
        let bytes = path.as_os_str().as_encoded_bytes();
        let Some(inside) = bytes.strip_prefix(b"=").or(bytes.strip_prefix(b"$SYSROOT")) else { return path.into() };
        let root = self.sysroot.as_deref().unwrap_or("/".as_ref());
        root.join(os_string(&inside[inside.iter().take_while(|&&byte| byte == b'/').count()..]))
    }

    /// A plan with no inputs and no option set.
    pub fn new(target: Target, format: Format, kind: Kind, linkage: Linkage) -> Self {
        Self {
            target,
            format,
            kind,
            linkage,
            infer_target: false,
            abi: None,
            isa: None,
            code_model: None,
            inputs: Vec::new(),
            allow_empty_inputs: false,
            library_paths: Vec::new(),
            sysroot: None,
            output: PathBuf::new(),
            name: None,
            rpaths: Vec::new(),
            entry: None,
            keep: Vec::new(),
            undefined: Vec::new(),
            exports: Vec::new(),
            def_files: Vec::new(),
            export_scope: None,
            library_version: None,
            export_dynamic: false,
            version_scripts: Vec::new(),
            excluded_archives: HashSet::new(),
            unresolved: None,
            wrap: Vec::new(),
            layout: None,
            gc_sections: false,
            size: Size::default(),
            allow_multiple_definition: false,
            strip: Strip::Nothing,
            debug_file: None,
            compression: Compression::None,
            build_id: BuildId::None,
            any_tls: false,
            libc_version: None,
            require_timing_mode: false,
            timing: TimingOptions::default(),
            interface: None,
            map: None,
            listings: Listings::default(),
            fatal_warnings: false,
            wording: Wording::default(),
            argument_files: Vec::new(),
            elf: ElfOptions::default(),
            wasm: WasmOptions::default(),
            macho: MachoOptions::default(),
            pe: PeOptions::default(),
        }
    }
}

/// One input, with the switches that were in force where it was named.
#[derive(Clone, Debug)]
pub struct Input {
    pub source: Source,
    pub mode: Mode,
}

#[derive(Clone, Debug)]
pub enum Source {
    File(PathBuf),
    /// What follows `-l`: a library's short name, or `:` and a file name.
    Library(OsString),
    /// A file's contents, with the name that messages give it.
    Bytes {
        name: String,
        bytes: Arc<Vec<u8>>,
    },
    /// A neutral object, with the name that messages give it.
    Object {
        name: String,
        object: Arc<Object>,
    },
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Mode {
    /// Extract every member of an archive.
    pub whole_archive: bool,
    /// Record a shared library only if it is used.
    pub as_needed: bool,
    /// Take no shared library.
    pub static_only: bool,
    /// Extract an object only if it is needed, like an archive's member.
    pub lazy: bool,
    /// Take a file's bytes as data, whatever they are.
    pub raw: bool,
    pub load_kind: LoadKind,
    pub group: Group,
}

/// An input's place in a `--start-group`, whose archives are searched again and again until none adds a member.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Group {
    #[default]
    None,
    Opens,
    Continues,
}

impl Group {
    /// Returns the value for the next input, and moves on, so that only the first input of a group opens it.
    pub fn take_turn(&mut self) -> Self {
        std::mem::replace(self, if *self == Self::None { Self::None } else { Self::Continues })
    }
}

/// How the output depends on a library.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum LoadKind {
    #[default]
    Plain,
    /// It may be missing at run time.
    Weak,
    /// The library is loaded even if no symbol is imported from it.
    Needed,
    /// The output re-exports the library's symbols.
    Reexported,
    /// The library depends on the output in turn.
    Upward,
    /// The input is the program that loads the output.
    Host,
    /// The input is an archive whose symbols are not to be exported.
    Hidden,
}

/// What an image is stripped of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Strip {
    /// Nothing is left out.
    Nothing,
    /// Debug information.
    Debug,
    /// Debug information and the symbol table.
    All,
}

#[derive(Clone, Debug, Default)]
pub struct Listings {
    /// Each file that joins the link.
    pub inputs: bool,
    /// Each file that defines or uses one of these symbols.
    pub symbols: Vec<String>,
    /// Each section that garbage collection removes.
    pub gc_sections: bool,
    /// The map.
    pub map: bool,
    /// A makefile rule to write, by which the output depends on every file read.
    pub dependency_file: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum BuildId {
    None,
    /// This many bytes, at most 32, of a hash of the output.
    Hash(usize),
    Given(Vec<u8>),
}

impl BuildId {
    /// The id as it is first written: a hash is all zeros until the output is whole.
    pub fn placeholder(&self) -> Option<Vec<u8>> {
        match self {
            Self::None => None,
            Self::Hash(length) => Some(vec![0; *length]),
            Self::Given(id) => Some(id.clone()),
        }
    }
}
