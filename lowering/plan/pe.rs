//! What a link can ask of a PE image.

use std::path::PathBuf;

use object::pe::{self, DllFlags, FileFlags, SectionFlags, Subsystem};
use object::read::coff::ImportType;

use super::pdb::PdbOptions;
use crate::model::export::Export;

/// Whose defaults a link has, where linkers differ.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Habits {
    #[default]
    Own,
    Link,
    Mingw,
}

#[derive(Clone, Debug, Default)]
pub struct PeOptions {
    pub habits: Habits,
    pub no_entry: bool,
    pub header: Header,
    pub default_libraries: Vec<String>,
    pub no_default_libraries: bool,
    /// Default libraries that are passed over.
    pub excluded_libraries: Vec<String>,
    /// `/ALTERNATENAME`: a name that may be undefined, and the symbol that then stands for it.
    pub alternates: Vec<(String, String)>,
    /// `/MERGE`: a section, and the section that it is merged into.
    pub merges: Vec<(String, String)>,
    pub section_rules: Vec<SectionRule>,
    /// The DLLs that are loaded on first use.
    pub delay_loaded: Vec<String>,
    /// Whether delay-loaded DLLs can be unloaded again.
    pub delay_unload: bool,
    pub automatic: Automatic,
    /// Whether a DLL's variable may be used without `dllimport`. By default, with MinGW's runtime.
    pub auto_import: Option<bool>,
    /// Whether automatic import is limited to references that an IAT entry serves, with no pseudo-relocations.
    pub no_pseudo_relocations: bool,
    /// The exports that are said to be `DATA` or `CONSTANT`.
    pub export_kinds: Vec<(String, ImportType)>,
    /// The option that asks for `@N` to be cut from exports' names.
    pub stdcall_option: Option<&'static str>,
    /// The bytes that are left free before each function, for a patch to jump from.
    pub function_padding: Option<Padding>,
    /// Whether loaded sections keep names of over eight bytes.
    pub long_section_names: bool,
    /// Whether the symbol table is left out, though debug sections stay.
    pub no_symbols: bool,
    pub output_def: Option<PathBuf>,
    /// Where the import library goes if the image has exports, and `Plan::interface` names no place.
    pub usual_interface: Option<PathBuf>,
    pub manifest: Manifest,
    /// Whether the image lists the targets of indirect calls, for Control Flow Guard.
    pub guard: Guard,
    /// Whether the object or the archive that is made gives neutral objects CodeView, in place of DWARF.
    pub codeview: bool,
    pub pdb: PdbOptions,
}

impl PeOptions {
    pub fn note_export(&mut self, export: &Export, kind: Option<ImportType>) {
        self.export_kinds.extend(kind.map(|kind| (export.name.clone(), kind)));
    }
}

#[derive(Clone, Copy, Debug)]
pub enum Padding {
    /// Room for the machine's jump.
    Usual,
    Bytes(u16),
}

/// Which globals MinGW exports unasked.
#[derive(Clone, Debug, Default)]
pub struct Automatic {
    /// Whether to export globals automatically. By default, only a DLL that names no export does so.
    pub wanted: Option<bool>,
    pub excluded_symbols: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Guard {
    pub calls: bool,
    pub long_jumps: bool,
    pub continuations: bool,
}

#[derive(Clone, Debug, Default)]
pub struct Manifest {
    pub home: ManifestHome,
    pub file: Option<PathBuf>,
    pub inputs: Vec<PathBuf>,
    /// The attributes of each assembly that the image depends on.
    pub dependencies: Vec<String>,
    /// The attributes of the UAC privileges that the image asks for. An empty string asks for none.
    pub privileges: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ManifestHome {
    /// Decided by what the manifest would contain.
    #[default]
    Unstated,
    Nowhere,
    Beside,
    /// In the image's resources, with the resource id if it is not the default.
    Embedded(Option<u16>),
}

#[derive(Clone, Debug)]
pub struct Header {
    pub subsystem: Option<Subsystem>,
    pub subsystem_version: [Option<u16>; 2],
    pub os_version: [Option<u16>; 2],
    pub image_version: Option<[u16; 2]>,
    pub image_base: Option<u64>,
    /// The size that the image is not meant to exceed.
    pub expected_size: Option<u64>,
    pub stack: Option<Sizes>,
    pub heap: Option<Sizes>,
    pub section_align: u32,
    pub file_align: u32,
    pub dll_flags: DllFlags,
    pub file_flags: FileFlags,
    /// Whether base relocations are left out.
    pub fixed: bool,
    pub time_stamp: u32,
    pub checksum: bool,
    /// Whether the image says that it works with a shadow stack.
    pub shadow_stack: bool,
    pub dependent_load_flags: Option<u16>,
}

impl Default for Header {
    fn default() -> Self {
        Self {
            subsystem: None,
            subsystem_version: [None; 2],
            os_version: [None; 2],
            image_version: None,
            image_base: None,
            expected_size: None,
            stack: None,
            heap: None,
            section_align: 4096,
            file_align: 512,
            dll_flags: pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE
                | pe::IMAGE_DLLCHARACTERISTICS_HIGH_ENTROPY_VA
                | pe::IMAGE_DLLCHARACTERISTICS_NX_COMPAT
                | pe::IMAGE_DLLCHARACTERISTICS_TERMINAL_SERVER_AWARE,
            file_flags: pe::IMAGE_FILE_EXECUTABLE_IMAGE | pe::IMAGE_FILE_LARGE_ADDRESS_AWARE,
            fixed: false,
            time_stamp: 0,
            checksum: false,
            shadow_stack: false,
            dependent_load_flags: None,
        }
    }
}

impl Header {
    pub fn set_dll_flag(&mut self, flag: DllFlags, on: bool) {
        self.dll_flags = if on { self.dll_flags.with(flag) } else { self.dll_flags.without(flag) };
    }

    pub fn set_file_flag(&mut self, flag: FileFlags, on: bool) {
        self.file_flags = if on { self.file_flags.with(flag) } else { self.file_flags.without(flag) };
    }
}

/// The bytes that are reserved, and those that are committed.
pub type Sizes = (u64, Option<u64>);

/// Changes a section's attributes.
#[derive(Clone, Debug)]
pub struct SectionRule {
    pub name: String,
    pub set: SectionFlags,
    pub clear: SectionFlags,
    pub align: u32,
}
