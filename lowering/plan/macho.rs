//! The settings that only a Mach-O link has. Symbols are named here as objects spell them, with the underscore.

use std::path::PathBuf;

use object::macho::{Version, VmProt};

use super::severity::Severity;

/// arm64's page size. That of x86-64 is 4 KiB.
pub const LARGEST_PAGE: u64 = 16 << 10;

/// A segment's name, and the name of a section in it.
pub type SectionName = (String, String);

#[derive(Clone, Debug, Default)]
pub struct MachoOptions {
    /// Whether a shared library is a bundle, which is only ever opened by `dlopen`.
    pub bundle: bool,
    /// The oldest macOS that runs the output, and the SDK's version. By default, the newest that an object states.
    pub versions: Option<(Version, Version)>,
    /// The oldest macOS alone. It takes the place of that in `versions`, and leaves the SDK's version as it is.
    pub oldest: Option<Version>,
    /// A dylib's own versions. By default they follow from the library's version, or are 0.
    pub current_version: Option<Version>,
    pub compatibility_version: Option<Version>,
    pub source_version: Option<u64>,
    /// The framework that alone may link against this one, and the other clients that may.
    pub umbrella: Option<String>,
    pub clients: Vec<String>,
    /// What the output is called among a library's clients, in place of its file's name.
    pub client_name: Option<String>,

    pub framework_paths: Vec<PathBuf>,
    /// Where to find re-exported libraries, by their install names.
    pub library_files: Vec<(String, PathBuf)>,
    pub ignore_linker_options: bool,
    /// Whether every archive member that holds Objective-C or Swift metadata is extracted.
    pub load_objc: bool,
    /// The options that ask for a library to be loaded on first use, which no dyld does any more.
    pub lazy_libraries: Vec<String>,
    /// Whether to list why each member is extracted.
    pub why_load: bool,

    pub entry: Option<String>,
    /// A function to run before the constructors.
    pub initializer: Option<String>,
    /// Symbols that must be defined, and are kept.
    pub required: Vec<String>,
    /// Pairs of an existing symbol and a further name for it.
    pub aliases: Vec<(String, String)>,
    /// If this list is given, only what it matches is exported.
    pub exported: Option<Listed>,
    pub unexported: Listed,
    pub reexported: Listed,
    pub undefined: Undefined,
    /// Symbols that are left to dyld if nothing defines them.
    pub looked_up: Vec<String>,
    /// Whether a weak reference that nothing defines is undefined like any other, rather than null.
    pub define_weak_references: bool,
    pub flat_namespace: bool,
    /// The exports that the image's own code reaches through dyld, so that another image can replace them.
    pub interposable: Listed,
    /// Whether the image's own code reaches its exported functions directly, even weak ones.
    pub bind_local: bool,

    /// Whether to use chained fix-ups. By default they are used from macOS 12 on.
    pub chained_fixups: Option<bool>,
    pub bind_at_load: bool,
    /// Whether to sign the image. By default it is signed on arm64, which runs nothing unsigned.
    pub sign: Option<bool>,
    /// Whether what only dyld writes goes in `__DATA_CONST`. By default it does from macOS 10.15 on.
    pub data_const: Option<bool>,
    pub application_extension: bool,
    pub dead_strippable: bool,
    pub header_pad: Option<u64>,
    /// Whether the header has room for every library's path to grow to the longest.
    pub pad_for_paths: bool,
    pub page_zero_size: Option<u64>,
    /// The address of the header, before dyld slides it.
    pub image_base: Option<u64>,
    pub stack_size: u64,
    pub omit_uuid: bool,
    /// A UUID to use in place of the one that follows from the contents.
    pub uuid: Option<[u8; 16]>,
    pub omit_function_starts: bool,
    pub omit_data_in_code: bool,
    pub omit_locals: bool,
    /// Whether every FDE is kept, in place of `__unwind_info`.
    pub omit_compact_unwind: bool,
    /// Whether every FDE is kept, beside `__unwind_info`.
    pub keep_dwarf_unwind: bool,
    pub omit_thunks: bool,
    /// Whether DTrace is not meant to see the probes.
    pub omit_probes: bool,

    /// Sections to create, each with a file's contents or empty.
    pub created: Vec<(SectionName, Option<PathBuf>)>,
    pub alignments: Vec<(SectionName, u64)>,
    pub section_names: Vec<(SectionName, SectionName)>,
    pub segment_names: Vec<(String, String)>,
    /// A segment's maximum and initial protections.
    pub protections: Vec<(String, [VmProt; 2])>,
    /// Whether the zero-fill sections of `__DATA` are merged into one.
    pub merge_zeros: bool,

    /// With a debug map, the image points to its objects for their DWARF. Without one, the image holds the DWARF.
    pub debug_map: Option<DebugMap>,
    /// A file to write that lists what the link read, in Xcode's form.
    pub dependency_info: Option<PathBuf>,
    pub checks: Checks,
}

/// The diagnostics that options turn on, or change.
#[derive(Clone, Debug, Default)]
pub struct Checks {
    pub refuse_weak_imports: bool,
    pub refuse_initializers: bool,
    pub weak_exports: Option<Severity>,
    /// By default, unaligned pointers get a warning if they make the link give up chained fix-ups.
    pub unaligned_pointers: Option<Severity>,
    pub warn_commons: bool,
    pub warn_compact_unwind: bool,
    pub warn_duplicate_libraries: bool,
    pub warn_unused_libraries: bool,
}

/// Names and patterns, given one by one or in files.
#[derive(Clone, Debug, Default)]
pub struct Listed {
    pub patterns: Vec<String>,
    pub files: Vec<PathBuf>,
}

/// What becomes of a symbol that nothing defines.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Undefined {
    #[default]
    Fail,
    /// Warn, and then do as for `LookUp`.
    Warn,
    /// dyld looks for it in every image.
    LookUp,
}

#[derive(Clone, Debug, Default)]
pub struct DebugMap {
    /// What to take off the front of the objects' paths.
    pub prefix: Option<PathBuf>,
    pub omit_times: bool,
    /// Swift's modules, for its debugger.
    pub modules: Vec<PathBuf>,
}
