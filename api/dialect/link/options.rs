//! The options, in lower case.

use std::num::NonZeroUsize;

use object::pe;

use super::values::{self, dll_flag, file_flag, parsed};
use super::{State, VERSION, help};
use crate::api::dialect::table::Action::{Checked, Flag, Ignored, IgnoredValue, Optional, Path, Refused, Text};
use crate::api::dialect::table::{REMOVE, Row};
use crate::lowering::plan::pe::SectionRule;
use crate::lowering::plan::pe_syntax::{alignment, pair, sizes, version};
use crate::model::target::Kind;

pub const TABLES: &[&[Row<State>]] = &[INPUTS, OUTPUT, PDB, SYMBOLS, HEADER, MANIFEST, REPORTS, NO_EFFECT, UNSUPPORTED];

const INPUTS: &[Row<State>] = &[
    ("libpath", Path(|s, folder| s.plan.library_paths.push(folder))),
    ("lldignoreenv", Flag(|s| s.searches_lib = false)),
    ("defaultlib", Text(|s, name| s.plan.pe.default_libraries.push(name))),
    ("nodefaultlib", Optional("", values::no_default_library)),
    ("wholearchive", Optional("", values::whole_archive)),
    ("delayload", Text(|s, name| s.plan.pe.delay_loaded.push(name))),
    ("delay", Checked(values::delay)),
];

const OUTPUT: &[Row<State>] = &[
    ("out", Path(|s, path| s.plan.output = path)),
    ("dll", Flag(|s| s.plan.kind = Kind::Shared)),
    ("lib", Flag(|s| s.plan.kind = Kind::Static)),
    ("machine", Checked(values::machine)),
    ("implib", Path(|s, path| s.plan.pe.usual_interface = Some(path))),
    ("noimplib", Flag(|s| s.has_interface = false)),
    ("output-def", Path(|s, path| s.plan.pe.output_def = Some(path))),
    ("debug", Optional("full", values::debug)),
    ("opt", Checked(values::optimise)),
    ("order", Checked(values::order)),
    ("merge", Checked(|s, value| parsed(value, pair).map(|pair| s.plan.pe.merges.push(pair)))),
    ("section", Checked(|s, value| parsed(value, SectionRule::parse).map(|it| s.plan.pe.section_rules.push(it)))),
    ("align", Checked(|s, value| parsed(value, alignment).map(|align| s.plan.pe.header.section_align = align))),
    ("filealign", Checked(|s, value| parsed(value, alignment).map(|align| s.plan.pe.header.file_align = align))),
    ("functionpadmin", Optional("", values::function_padding)),
    ("profile", Flag(|s| s.profile = true)),
    ("guard", Checked(values::guard)),
    ("require-timing-mode", Flag(|s| s.plan.require_timing_mode = true)),
    ("needs-dit", Text(|s, glob| s.plan.timing.needs_dit.push(glob))),
    ("timing-report", Path(|s, path| s.plan.timing.report = Some(path))),
    ("deny-timing-hazards", Flag(|s| s.plan.timing.denies_hazards = true)),
    ("allow-timing-hazard", Text(|s, glob| s.plan.timing.allowed.push(glob))),
    ("threads", Checked(|s, value| value.parse().map(|count| s.invocation.threads = NonZeroUsize::new(count)))),
];

const PDB: &[Row<State>] = &[
    ("pdb", Path(|s, path| s.plan.pe.pdb.path = Some(path))),
    ("pdbaltpath", Text(|s, path| s.plan.pe.pdb.alternate_path = Some(path))),
    ("pdbsourcepath", Text(|s, folder| s.plan.pe.pdb.source_folder = Some(folder))),
    ("pdbpagesize", Checked(values::pdb_page_size)),
    ("pdbstripped", Path(|s, _| s.plan.pe.pdb.asks_for_stripped = true)),
    ("natvis", Path(|s, path| s.plan.pe.pdb.visualisers.push(path))),
    ("sourcelink", Path(|s, path| s.plan.pe.pdb.source_links.push(path))),
];

const SYMBOLS: &[Row<State>] = &[
    ("entry", Text(|s, name| s.plan.entry = Some(name))),
    ("noentry", Flag(|s| s.plan.pe.no_entry = true)),
    ("def", Path(|s, path| s.plan.def_files.push(path))),
    ("export", Checked(values::export)),
    ("include", Text(|s, name| s.plan.keep.push(name))),
    ("includeoptional", Text(|s, name| s.plan.undefined.push(name))),
    ("alternatename", Checked(|s, value| parsed(value, pair).map(|pair| s.plan.pe.alternates.push(pair)))),
    ("wrap", Text(|s, name| s.plan.wrap.push(name))),
    ("force", Optional("", values::force)),
];

const HEADER: &[Row<State>] = &[
    ("subsystem", Checked(|s, value| parsed(value, |text| s.plan.pe.header.set_subsystem(text)))),
    ("version", Checked(|s, value| parsed(value, version).map(|it| s.plan.pe.header.image_version = Some(it)))),
    ("osversion", Checked(|s, value| parsed(value, version).map(|it| s.plan.pe.header.os_version = it.map(Some)))),
    ("base", Checked(values::base)),
    ("stack", Checked(|s, value| parsed(value, sizes).map(|sizes| s.plan.pe.header.stack = Some(sizes)))),
    ("heap", Checked(|s, value| parsed(value, sizes).map(|sizes| s.plan.pe.header.heap = Some(sizes)))),
    ("fixed", Optional("", |s, value| values::is_on(value).map(|on| s.plan.pe.header.fixed = on))),
    ("dynamicbase", Optional("", |s, value| dll_flag(s, value, pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE))),
    ("highentropyva", Optional("", |s, value| dll_flag(s, value, pe::IMAGE_DLLCHARACTERISTICS_HIGH_ENTROPY_VA))),
    ("nxcompat", Optional("", |s, value| dll_flag(s, value, pe::IMAGE_DLLCHARACTERISTICS_NX_COMPAT))),
    ("tsaware", Optional("", |s, value| dll_flag(s, value, pe::IMAGE_DLLCHARACTERISTICS_TERMINAL_SERVER_AWARE))),
    ("appcontainer", Optional("", |s, value| dll_flag(s, value, pe::IMAGE_DLLCHARACTERISTICS_APPCONTAINER))),
    ("integritycheck", Optional("", |s, value| dll_flag(s, value, pe::IMAGE_DLLCHARACTERISTICS_FORCE_INTEGRITY))),
    ("allowbind", Optional("", |s, value| values::allow(s, value, pe::IMAGE_DLLCHARACTERISTICS_NO_BIND))),
    ("allowisolation", Optional("", |s, value| values::allow(s, value, pe::IMAGE_DLLCHARACTERISTICS_NO_ISOLATION))),
    ("largeaddressaware", Optional("", |s, value| file_flag(s, value, pe::IMAGE_FILE_LARGE_ADDRESS_AWARE))),
    ("swaprun", Checked(values::swap_run)),
    ("cetcompat", Optional("", |s, value| values::is_on(value).map(|on| s.plan.pe.header.shadow_stack = on))),
    ("build-id", Optional("", |s, value| values::build_id(value).map(|id| s.plan.build_id = id))),
    ("dependentloadflag", Optional("0", values::dependent_load_flags)),
    ("timestamp", Checked(|s, value| value.parse().map(|stamp| s.plan.pe.header.time_stamp = stamp))),
    ("release", Flag(|s| s.plan.pe.header.checksum = true)),
];

const MANIFEST: &[Row<State>] = &[
    ("manifest", Optional("", values::manifest)),
    ("manifestfile", Path(|s, path| s.plan.pe.manifest.file = Some(path))),
    ("manifestinput", Path(|s, path| s.plan.pe.manifest.inputs.push(path))),
    ("manifestdependency", Text(|s, attributes| s.plan.pe.manifest.dependencies.push(attributes))),
    ("manifestuac", Optional("", values::privileges)),
];

/// The number of link.exe's warning that an order file names what nothing defines.
const STALE_ORDER: &str = "4037";

const REPORTS: &[Row<State>] = &[
    ("? help -help", Flag(|s| s.invocation.answer(help()))),
    ("-version", Flag(|s| s.invocation.answer(VERSION.into()))),
    ("map lldmap", Optional("", values::map)),
    ("verbose", Optional("", values::verbose)),
    ("time", Flag(|s| s.invocation.list_times = true)),
    ("errorlimit", Checked(|s, value| value.parse().map(|limit| s.plan.wording.error_limit = limit))),
    ("demangle", Optional("", |s, value| values::is_on(value).map(|on| s.plan.wording.demangle = on))),
    ("ignore", Text(|s, numbers| s.plan.size.allow_stale_order |= numbers.split(',').any(|it| it == STALE_ORDER))),
    ("wx", Optional("", |s, value| values::is_on(value).map(|on| s.plan.fatal_warnings = on))),
];

const NO_EFFECT: &[Row<State>] = &[
    // Optimisations, of the output or of the link itself.
    ("call-graph-ordering-file cgthreads ilk", IgnoredValue),
    ("incremental call-graph-profile-sort", Ignored),
    // These matter only to how a PDB is stored, or to LTO, whose inputs are refused.
    ("debugtype ltcgout pgd mllvm", IgnoredValue),
    ("ltcg pdbcompress fastfail lldltocache lldltocachepolicy emittoolversioninfo", Ignored),
    // These ask for the default behaviour.
    ("brepro experimental safeseh nologo noexp noassembly nocoffgrpinfo novcfeature inferasanlibs", Ignored),
    // This turns off link.exe's check for an Arm64 erratum. downhaul makes no such check.
    ("arm64hazardfree", Ignored),
    // These matter only to managed code and to type libraries.
    ("tlbid tlbout idlout ignoreidl clrthreadattribute clrimagetype clrunmanagedcodecheck", Ignored),
    // How messages look.
    ("errorreport mapinfo", IgnoredValue),
    ("-color-diagnostics -no-color-diagnostics", Ignored),
];

const UNSUPPORTED: &[Row<State>] = &[
    ("driver kernel", Refused("use /SUBSYSTEM:NATIVE and /ENTRY")),
    ("winsysroot vctoolsdir winsdkdir", Refused("name each folder with /LIBPATH")),
    ("lldmingw", Refused("use the gnu flavor, with -m i386pep")),
    ("hotpatchcompatible genprofile fastgenprofile useprofile stub enclave", Refused(REMOVE)),
    ("assemblydebug assemblymodule assemblyresource assemblylinkresource keyfile keycontainer", Refused(REMOVE)),
    ("delaysign winmd winmdfile midl linkrepro reproduce defarm64native arm64xsameaddress", Refused(REMOVE)),
];
