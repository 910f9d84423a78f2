//! MinGW's options. With `-m i386pep` or `-m arm64pe` they extend GNU ld's, and override any of the same name.

use std::ffi::OsString;
use std::path::PathBuf;

use object::pe::{self, DllFlags};

use super::{State, help, options};
use crate::api::dialect::table::Action::{Checked, Flag, Ignored, IgnoredValue, Path, Refused, Text};
use crate::api::dialect::table::{REMOVE, Row, Value};
use crate::lowering::plan::Plan;
use crate::lowering::plan::pe::{Habits, Header};
use crate::lowering::plan::pe_syntax::{Parsed, alignment, image_base, sizes};
use crate::model::error::Result;
use crate::model::target::{Arch, Env, Format, Kind, Linkage, System, Target};

pub const TABLES: &[&[Row<State>]] = &[OUTPUT, SYMBOLS, HEADER, OTHERS];

pub const EMULATIONS: [(&str, Arch); 4] =
    [("i386pep", Arch::X86_64), ("arm64pe", Arch::Aarch64), ("aarch64pe", Arch::Aarch64), ("arm64ecpe", Arch::Arm64ec)];

const OUTPUT: &[Row<State>] = &[
    ("m", Checked(|s, value| value.choose(&EMULATIONS).map(|arch| s.plan.target.arch = arch))),
    ("help", Flag(|s| s.invocation.answer(page()))),
    ("dll", Flag(|s| s.shared = true)),
    ("out-implib", Path(|s, path| s.plan.interface = Some(path))),
    ("output-def", Path(|s, path| s.plan.pe.output_def = Some(path))),
    ("delayload", Text(|s, name| s.plan.pe.delay_loaded.push(name))),
    (
        "pdb",
        Path(|s, path| {
            s.plan.pe.pdb.is_wanted = true;
            s.plan.pe.pdb.path = Some(path).filter(|path| !path.as_os_str().is_empty());
        }),
    ),
    ("enable-long-section-names", Flag(|s| s.plan.pe.long_section_names = true)),
    ("guard-cf", Flag(|s| (s.plan.pe.guard.calls, s.plan.pe.guard.long_jumps) = (true, true))),
    ("no-guard-cf", Flag(|s| s.plan.pe.guard.calls = false)),
    ("guard-longjmp", Flag(|s| s.plan.pe.guard.long_jumps = true)),
    ("no-guard-longjmp", Flag(|s| s.plan.pe.guard.long_jumps = false)),
    ("b format oformat", Checked(|_, value| value.only(&["pe-x86-64", "pei-x86-64", "pei-aarch64-little", "default"]))),
];

const SYMBOLS: &[Row<State>] = &[
    ("export-all-symbols export-all", Flag(|s| s.plan.pe.automatic.wanted = Some(true))),
    ("exclude-all-symbols", Flag(|s| s.plan.pe.automatic.wanted = Some(false))),
    ("exclude-symbols", Text(|s, names| s.plan.pe.automatic.excluded_symbols.extend(list(&names)))),
    ("enable-auto-import", Flag(|s| s.plan.pe.auto_import = None)),
    ("disable-auto-import", Flag(|s| s.plan.pe.auto_import = Some(false))),
    ("enable-runtime-pseudo-reloc enable-runtime-pseudo-reloc-v2", Flag(|s| s.plan.pe.no_pseudo_relocations = false)),
    ("disable-runtime-pseudo-reloc", Flag(|s| s.plan.pe.no_pseudo_relocations = true)),
    ("kill-at", Flag(|s| s.plan.pe.stdcall_option = Some("--kill-at"))),
    ("add-stdcall-alias", Flag(|s| s.plan.pe.stdcall_option = Some("--add-stdcall-alias"))),
    ("noinhibit-exec", Flag(|s| s.warn_unresolved = true)),
];

const HEADER: &[Row<State>] = &[
    ("subsystem", Checked(|s, value| s.plan.pe.header.set_subsystem(value.text).map_err(|it| value.wrong(it)))),
    ("image-base", Checked(|s, value| set(s, value, image_base, |header, base| header.image_base = Some(base)))),
    ("stack", Checked(|s, value| set(s, value, sizes, |header, sizes| header.stack = Some(sizes)))),
    ("heap", Checked(|s, value| set(s, value, sizes, |header, sizes| header.heap = Some(sizes)))),
    ("section-alignment", Checked(|s, value| set(s, value, alignment, |header, it| header.section_align = it))),
    ("file-alignment", Checked(|s, value| set(s, value, alignment, |header, it| header.file_align = it))),
    ("major-os-version", Checked(|s, value| set(s, value, part, |header, it| header.os_version[0] = Some(it)))),
    ("minor-os-version", Checked(|s, value| set(s, value, part, |header, it| header.os_version[1] = Some(it)))),
    ("major-subsystem-version", Checked(|s, value| set(s, value, part, |h, it| h.subsystem_version[0] = Some(it)))),
    ("minor-subsystem-version", Checked(|s, value| set(s, value, part, |h, it| h.subsystem_version[1] = Some(it)))),
    ("major-image-version", Checked(|s, v| set(s, v, part, |h, it| h.image_version.get_or_insert_default()[0] = it))),
    ("minor-image-version", Checked(|s, v| set(s, v, part, |h, it| h.image_version.get_or_insert_default()[1] = it))),
    ("enable-reloc-section", Flag(|s| s.plan.pe.header.fixed = false)),
    ("disable-reloc-section", Flag(|s| s.plan.pe.header.fixed = true)),
    ("dynamicbase", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE, true))),
    ("disable-dynamicbase no-dynamicbase", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_DYNAMIC_BASE, false))),
    ("high-entropy-va", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_HIGH_ENTROPY_VA, true))),
    ("disable-high-entropy-va", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_HIGH_ENTROPY_VA, false))),
    ("nxcompat", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_NX_COMPAT, true))),
    ("disable-nxcompat", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_NX_COMPAT, false))),
    ("tsaware", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_TERMINAL_SERVER_AWARE, true))),
    ("disable-tsaware", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_TERMINAL_SERVER_AWARE, false))),
    ("forceinteg", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_FORCE_INTEGRITY, true))),
    ("disable-forceinteg", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_FORCE_INTEGRITY, false))),
    ("no-isolation", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_NO_ISOLATION, true))),
    ("disable-no-isolation", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_NO_ISOLATION, false))),
    ("no-seh", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_NO_SEH, true))),
    ("disable-no-seh", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_NO_SEH, false))),
    ("no-bind", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_NO_BIND, true))),
    ("disable-no-bind", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_NO_BIND, false))),
    ("wdmdriver", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_WDM_DRIVER, true))),
    ("appcontainer", Flag(|s| flag(s, pe::IMAGE_DLLCHARACTERISTICS_APPCONTAINER, true))),
    ("large-address-aware", Flag(|s| s.plan.pe.header.set_file_flag(pe::IMAGE_FILE_LARGE_ADDRESS_AWARE, true))),
    (
        "disable-large-address-aware",
        Flag(|s| s.plan.pe.header.set_file_flag(pe::IMAGE_FILE_LARGE_ADDRESS_AWARE, false)),
    ),
];

const FOR_ELF: &str = "it is for ELF";

const OTHERS: &[Row<State>] = &[
    // These ask for the default behaviour, or matter only to 32-bit x86.
    ("no-insert-timestamp no-leading-underscore", Ignored),
    ("enable-auto-image-base disable-auto-image-base", Ignored),
    ("enable-stdcall-fixup disable-stdcall-fixup warn-duplicate-exports", Ignored),
    // ELF options that mean nothing for PE, but that MinGW's ld accepts.
    ("h soname rpath rpath-link hash-style I dynamic-linker", IgnoredValue),
    ("pie pic-executable no-pie no-undefined eh-frame-hdr Bsymbolic", Ignored),
    ("disable-long-section-names", Refused("use -S")),
    ("defsym", Refused("define the symbol in an object")),
    ("insert-timestamp", Refused("the same inputs give the same bytes")),
    ("exclude-modules-for-implib dll-search-prefix base-file compat-implib leading-underscore", Refused(REMOVE)),
    ("z section-start Ttext Tdata Tbss Ttext-segment q emit-relocs gdb-index init fini", Refused(FOR_ELF)),
    ("F filter f auxiliary dynamic-list export-dynamic-symbol pack-dyn-relocs unresolved-symbols", Refused(FOR_ELF)),
    ("export-dynamic-symbol-list retain-symbols-file package-metadata warn-common", Refused(FOR_ELF)),
    ("fix-cortex-a53-843419 fix-cortex-a53-835769 default-symver default-imported-symver", Refused(FOR_ELF)),
    ("spare-dynamic-tags warn-textrel warn-shared-textrel debug-names compress-sections", Refused(FOR_ELF)),
    ("warn-execstack error-execstack warn-rwx-segments error-rwx-segments", Refused(FOR_ELF)),
];

/// The architecture, if the arguments choose one of MinGW's emulations.
pub fn emulation(args: &[OsString]) -> Option<Arch> {
    let previous = [None].into_iter().chain(args.iter().map(Some));
    let mut names = args.iter().zip(previous).filter_map(|(arg, previous)| match previous {
        Some(previous) if previous == "-m" => arg.to_str(),
        _ => arg.to_str()?.strip_prefix("-m"),
    });
    names.find_map(|name| EMULATIONS.iter().find(|(known, _)| *known == name).map(|&(_, arch)| arch))
}

pub fn plan(arch: Arch) -> Plan {
    let target = Target { system: System::Windows, arch, env: Env::Gnu };
    let mut plan = Plan::new(target, Format::Coff, Kind::Bin, Linkage::Pie);
    (plan.output, plan.pe.habits) = ("a.exe".into(), Habits::Mingw);
    plan
}

/// The `--help` page, which libtool searches for `auto-import`.
fn page() -> String {
    let own = || TABLES.iter().copied().flatten();
    let is_kept =
        |row: &&Row<State>| !own().any(|(names, _)| names.split(' ').any(|it| row.0.split(' ').any(|name| name == it)));
    let lists = help::lists(own().chain(options::TABLES.iter().copied().flatten().filter(is_kept)), &[]);
    format!(
        "Usage: ld -m i386pep|arm64pe [OPTION]... FILE...\n\n\
         These options mean what they mean to MinGW's ld, with one dash or two:\n{lists}"
    )
}

/// Adds a positional argument, which MinGW's ld allows to be a `.def` file.
pub fn file(state: &mut State, path: PathBuf) {
    match path.extension() {
        Some(extension) if extension.eq_ignore_ascii_case("def") => state.plan.def_files.push(path),
        _ => state.file(path),
    }
}

fn list(names: &str) -> impl Iterator<Item = String> {
    names.split([',', ':']).map(String::from)
}

fn part(text: &str) -> Parsed<u16> {
    text.parse().map_err(|_| "expected a number up to 65535")
}

fn set<T>(state: &mut State, value: Value<'_>, parse: fn(&str) -> Parsed<T>, set: fn(&mut Header, T)) -> Result<()> {
    parse(value.text).map(|parsed| set(&mut state.plan.pe.header, parsed)).map_err(|problem| value.wrong(problem))
}

fn flag(state: &mut State, flag: DllFlags, on: bool) {
    state.plan.pe.header.set_dll_flag(flag, on);
}
