//! The settings that only ELF has. The defaults are those of `downhaul link`.

use std::ffi::OsString;
use std::path::PathBuf;

use object::elf;

use super::section_rules::SectionRules;
use super::severity::Severity;
use crate::dwarf::compress::Codec;
use crate::dwarf::names;

#[derive(Clone, Debug)]
pub struct ElfOptions {
    /// Whether an entry point that nothing defines is an error, and not a warning.
    pub require_entry: bool,
    /// Whether the link stands in for a compiler's driver, and so adds the static parts of the C library itself.
    pub supplies_runtime: bool,
    /// Whether the build id is only the default, which gives way to a layout file's regions.
    pub build_id_is_default: bool,
    pub interpreter: Interpreter,
    /// Globs for the symbols that an executable exports, and that a library leaves preemptible.
    pub export_dynamic_symbols: Vec<String>,
    /// Files that list more globs for `export_dynamic_symbols`.
    pub export_dynamic_lists: Vec<PathBuf>,
    pub dynamic_lists: Vec<PathBuf>,
    /// Whether a version script may name a symbol that nothing defines.
    pub allow_undefined_version: bool,
    pub symbolic: Symbolic,
    /// Like `Plan::unresolved`, for the symbols that shared libraries use.
    pub undefined_in_libraries: Option<Severity>,
    /// Lists of folders in which to look for the libraries that others need: `-rpath-link`, and `LD_LIBRARY_PATH`.
    pub link_paths: Vec<OsString>,
    pub loader_path: Option<OsString>,
    /// Whether `ld.so.conf` and the system's usual folders are searched after `link_paths` and `loader_path`.
    pub searches_system: bool,
    /// Whether objects may ask for libraries, in `.deplibs`.
    pub dependent_libraries: bool,
    /// Whether an export with no version gets the image's name as one.
    pub default_version: bool,
    pub spare_dynamic_tags: u16,
    pub defsyms: Vec<Defsym>,
    pub init: String,
    pub fini: String,
    /// `DT_FILTER` and `DT_AUXILIARY` entries.
    pub filters: Vec<OsString>,
    pub auxiliaries: Vec<OsString>,
    pub gnu_hash: bool,
    pub sysv_hash: bool,
    pub eh_frame_hdr: bool,
    pub gdb_index: bool,
    /// Whether neutral objects get an index of names, and an image one index for all of its inputs.
    pub debug_names: bool,
    /// These overrule `Plan::compression`.
    pub compressed_sections: SectionRules<Codec>,
    pub tombstones: SectionRules<u64>,
    pub emit_relocs: bool,
    pub discard: Discard,
    /// A file that lists the only definitions that the symbol table is to hold.
    pub retained_symbols: Option<PathBuf>,
    /// The JSON that says which package the image belongs to.
    pub package: Option<Vec<u8>>,
    pub warn_common: bool,
    pub warn_text_relocations: bool,
    /// Whether to warn of objects with no `.note.GNU-stack`, for which GNU ld would make the stack executable.
    pub warn_unstated_stack: bool,
    pub executable_stack: Hazard,
    pub writable_code: Hazard,
    /// Whether instructions may be rewritten to shorter or faster ones.
    pub relax: bool,
    /// Whether RISC-V code may be rewritten to reach data from the global pointer.
    pub relax_gp: bool,
    pub image_base: Option<u64>,
    pub section_starts: Vec<(String, u64)>,
    pub max_page_size: Option<u64>,
    pub common_page_size: Option<u64>,
    /// Whether code gets file pages of its own.
    pub separate_code: bool,
    /// Whether every segment gets file pages of its own.
    pub separate_segments: bool,
    pub relro: bool,
    pub bind_now: bool,
    /// Whether the stack is executable. With `None`, it is only if an input asks for that.
    pub exec_stack: Option<bool>,
    pub stack_size: u64,
    /// Whether the loader may be asked to relocate read-only sections.
    pub text_relocations: bool,
    pub copy_relocations: bool,
    pub pack_relative_relocs: bool,
    /// Whether a reference to `__start_X` or `__stop_X` leaves the sections named X open to garbage collection.
    pub start_stop_gc: bool,
    /// The visibility of `__start_X` and `__stop_X`.
    pub start_stop_visibility: elf::SymbolVisibility,
    /// Whether the loader may still bind a weak symbol that nothing in the link defines.
    pub dynamic_undefined_weak: bool,
    /// `DT_RUNPATH` in place of `DT_RPATH`.
    pub new_dtags: bool,
    /// Further bits of `DT_FLAGS` and `DT_FLAGS_1`.
    pub flags: u64,
    pub flags_1: u64,
    /// Bits of the architecture's `FEATURE_1_AND` property to set, whatever the inputs say.
    pub force_features: u32,
    /// How to report an object that is not marked for x86-64's IBT and shadow stack.
    pub cet_report: Severity,
    /// How to report an object that is not marked for AArch64's BTI. With `None`, forcing BTI on warns.
    pub bti_report: Option<Severity>,
    /// Bits of the `ISA_1_NEEDED` property to set.
    pub x86_64_levels: u32,
    /// Whether PLT entries authenticate the addresses that the loader gives them.
    pub signed_stubs: bool,
    /// Whether to keep AArch64 code clear of these errata of the Cortex-A53.
    pub fix_erratum_843419: bool,
    pub fix_erratum_835769: bool,
}

impl ElfOptions {
    /// What the user has chosen to stand for a dropped address in a section. An index of names has no addresses, and
    /// keeps the one value by which its readers know a dropped unit.
    pub fn stated_tombstone(&self, section: &[u8]) -> Option<u64> {
        self.tombstones.get(section).filter(|_| section != names::SECTION)
    }
}

impl Default for ElfOptions {
    fn default() -> Self {
        Self {
            require_entry: true,
            supplies_runtime: true,
            build_id_is_default: false,
            interpreter: Interpreter::Usual,
            export_dynamic_symbols: Vec::new(),
            export_dynamic_lists: Vec::new(),
            dynamic_lists: Vec::new(),
            allow_undefined_version: true,
            symbolic: Symbolic::None,
            undefined_in_libraries: None,
            link_paths: Vec::new(),
            loader_path: None,
            searches_system: false,
            dependent_libraries: true,
            default_version: false,
            spare_dynamic_tags: 0,
            defsyms: Vec::new(),
            init: "_init".into(),
            fini: "_fini".into(),
            filters: Vec::new(),
            auxiliaries: Vec::new(),
            gnu_hash: true,
            sysv_hash: false,
            eh_frame_hdr: true,
            gdb_index: false,
            debug_names: false,
            compressed_sections: SectionRules::default(),
            tombstones: SectionRules::default(),
            emit_relocs: false,
            discard: Discard::Temporaries,
            retained_symbols: None,
            package: None,
            warn_common: false,
            warn_text_relocations: false,
            warn_unstated_stack: false,
            executable_stack: Hazard::default(),
            writable_code: Hazard::default(),
            relax: true,
            relax_gp: false,
            image_base: None,
            section_starts: Vec::new(),
            max_page_size: None,
            common_page_size: None,
            separate_code: false,
            separate_segments: false,
            relro: true,
            bind_now: false,
            exec_stack: None,
            stack_size: 0,
            text_relocations: false,
            copy_relocations: true,
            pack_relative_relocs: false,
            start_stop_gc: false,
            start_stop_visibility: elf::STV_PROTECTED,
            dynamic_undefined_weak: true,
            new_dtags: true,
            flags: 0,
            flags_1: 0,
            force_features: 0,
            cet_report: Severity::Ignore,
            bti_report: None,
            x86_64_levels: 0,
            signed_stubs: false,
            fix_erratum_843419: false,
            fix_erratum_835769: false,
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Interpreter {
    /// The dynamic loader of the target's C runtime.
    Usual,
    Named(OsString),
    /// The executable relocates itself, if it needs to.
    None,
}

/// Which of a shared library's own definitions its code binds to, so that nothing can preempt them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Symbolic {
    None,
    NonWeakFunctions,
    Functions,
    NonWeak,
    All,
}

/// `name = base + offset`, or `name = offset`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Defsym {
    pub name: String,
    pub base: Option<String>,
    /// Wraps, so it may stand for a negative number.
    pub offset: u64,
}

/// Which local symbols stay out of the symbol table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Discard {
    Nothing,
    /// The assembler's `.L` labels.
    Temporaries,
    All,
}

/// How to report something that makes an image easier to attack.
#[derive(Clone, Copy, Debug, Default)]
pub struct Hazard {
    /// Whether to report it, if the settings say.
    pub is_reported: Option<bool>,
    pub is_fatal: bool,
}
