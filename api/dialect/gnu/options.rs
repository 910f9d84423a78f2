//! The options. Each may have one dash or two.

use std::num::NonZeroUsize;

use super::{State, help, keywords, values};
use crate::api::dialect::table::Action::{
    Checked, CheckedPath, Flag, Ignored, IgnoredValue, Optional, Path, Refused, Text,
};
use crate::api::dialect::table::{REMOVE, Row};
use crate::lowering::plan::elf::{Discard, Interpreter, Symbolic};
use crate::lowering::plan::severity::Severity;
use crate::lowering::plan::size::{Icf, OrderSyntax};
use crate::lowering::plan::{BuildId, Source, Strip};

pub const TABLES: &[&[Row<State>]] =
    &[INPUTS, OUTPUT, SYMBOLS, LOADING, CONTENTS, SIZE, REPORTS, NO_EFFECT, UNSUPPORTED];

const INPUTS: &[Row<State>] = &[
    ("l library", Path(|s, name| s.input(Source::Library(name.into())))),
    ("L library-path", Path(|s, path| s.plan.library_paths.push(path))),
    ("T script", Path(State::script)),
    ("sysroot", Path(|s, path| s.plan.sysroot = Some(path).filter(|path| !path.as_os_str().is_empty()))),
    ("nostdlib", Flag(|s| s.system_folders = false)),
    ("Bstatic static dn non_shared", Flag(|s| s.mode.static_only = true)),
    ("Bdynamic dy call_shared", Flag(|s| s.mode.static_only = false)),
    ("as-needed", Flag(|s| s.mode.as_needed = true)),
    ("no-as-needed", Flag(|s| s.mode.as_needed = false)),
    ("whole-archive", Flag(|s| s.mode.whole_archive = true)),
    ("no-whole-archive", Flag(|s| s.mode.whole_archive = false)),
    ("start-lib", Flag(|s| s.mode.lazy = true)),
    ("end-lib", Flag(|s| s.mode.lazy = false)),
    ("( start-group", Flag(State::open_group)),
    (") end-group", Flag(State::close_group)),
    ("rpath-link", Path(|s, folders| s.plan.elf.link_paths.push(folders.into()))),
    ("dependent-libraries", Flag(|s| s.plan.elf.dependent_libraries = true)),
    ("no-dependent-libraries", Flag(|s| s.plan.elf.dependent_libraries = false)),
    ("push-state", Flag(|s| s.pushed.push(s.mode))),
    ("pop-state", Optional("", values::pop_state)),
    ("b format", Checked(values::input_format)),
];

const OUTPUT: &[Row<State>] = &[
    ("o output", Path(|s, path| s.plan.output = path)),
    ("m", Checked(values::emulation)),
    ("oformat", Checked(values::elf_format)),
    ("shared Bshareable", Flag(|s| s.shared = true)),
    ("pie pic-executable", Flag(|s| s.pie = true)),
    ("no-pie no-pic-executable", Flag(|s| s.pie = false)),
    ("r i relocatable Ur", Flag(|s| s.relocatable = true)),
    ("e entry", Text(|s, name| s.plan.entry = Some(name))),
    ("image-base", Checked(|s, value| value.number().map(|base| s.plan.elf.image_base = Some(base)))),
    ("Ttext-segment", Checked(|s, value| values::address(value).map(|base| s.plan.elf.image_base = Some(base)))),
    ("section-start", Checked(values::section_start)),
    ("Ttext", Checked(|s, value| values::start(s, ".text", value))),
    ("Tdata", Checked(|s, value| values::start(s, ".data", value))),
    ("Tbss", Checked(|s, value| values::start(s, ".bss", value))),
    ("threads", Optional("0", values::threads)),
    ("thread-count", Checked(values::threads)),
    ("no-threads", Flag(|s| s.invocation.threads = Some(NonZeroUsize::MIN))),
    ("z", Checked(keywords::apply)),
];

const SYMBOLS: &[Row<State>] = &[
    ("u undefined", Text(|s, name| s.plan.undefined.push(name))),
    ("require-defined", Text(|s, name| s.plan.keep.push(name))),
    ("wrap", Text(|s, name| s.plan.wrap.push(name))),
    ("defsym", Checked(|s, value| values::defsym(value).map(|defsym| s.plan.elf.defsyms.push(defsym)))),
    ("allow-multiple-definition", Flag(|s| s.plan.allow_multiple_definition = true)),
    ("no-allow-multiple-definition", Flag(|s| s.plan.allow_multiple_definition = false)),
    ("no-undefined", Flag(|s| s.plan.unresolved = Some(Severity::Fail))),
    ("allow-shlib-undefined", Flag(|s| s.plan.elf.undefined_in_libraries = Some(Severity::Ignore))),
    ("no-allow-shlib-undefined", Flag(|s| s.plan.elf.undefined_in_libraries = Some(Severity::Fail))),
    ("unresolved-symbols", Checked(values::unresolved_symbols)),
    ("warn-unresolved-symbols", Flag(|s| s.warn_unresolved = true)),
    ("error-unresolved-symbols", Flag(|s| s.warn_unresolved = false)),
    ("E export-dynamic", Flag(|s| s.plan.export_dynamic = true)),
    ("no-export-dynamic", Flag(|s| s.plan.export_dynamic = false)),
    ("export-dynamic-symbol", Text(|s, glob| s.plan.elf.export_dynamic_symbols.push(glob))),
    ("export-dynamic-symbol-list", Path(|s, path| s.plan.elf.export_dynamic_lists.push(path))),
    ("dynamic-list", Path(|s, path| s.plan.elf.dynamic_lists.push(path))),
    ("def", Path(State::export_list)),
    ("version-script", Path(|s, path| s.plan.version_scripts.push(path))),
    ("default-symver", Flag(|s| s.plan.elf.default_version = true)),
    ("undefined-version", Flag(|s| s.plan.elf.allow_undefined_version = true)),
    ("no-undefined-version", Flag(|s| s.plan.elf.allow_undefined_version = false)),
    ("exclude-libs", Text(|s, names| s.plan.excluded_archives.extend(names.split([',', ':']).map(String::from)))),
    ("Bsymbolic", Flag(|s| s.plan.elf.symbolic = Symbolic::All)),
    ("Bsymbolic-functions", Flag(|s| s.plan.elf.symbolic = Symbolic::Functions)),
    ("Bsymbolic-non-weak", Flag(|s| s.plan.elf.symbolic = Symbolic::NonWeak)),
    ("Bsymbolic-non-weak-functions", Flag(|s| s.plan.elf.symbolic = Symbolic::NonWeakFunctions)),
    ("Bno-symbolic", Flag(|s| s.plan.elf.symbolic = Symbolic::None)),
];

const LOADING: &[Row<State>] = &[
    ("h soname", Path(|s, name| s.plan.name = Some(name.into()))),
    ("I dynamic-linker", Path(|s, path| s.plan.elf.interpreter = Interpreter::Named(path.into()))),
    ("no-dynamic-linker", Flag(|s| s.plan.elf.interpreter = Interpreter::None)),
    ("rpath", Path(|s, folder| s.plan.rpaths.push(folder.into()))),
    ("R", CheckedPath(values::rpath_or_symbols)),
    ("enable-new-dtags", Flag(|s| s.plan.elf.new_dtags = true)),
    ("disable-new-dtags", Flag(|s| s.plan.elf.new_dtags = false)),
    ("init", Text(|s, name| s.plan.elf.init = name)),
    ("fini", Text(|s, name| s.plan.elf.fini = name)),
    ("F filter", Path(|s, name| s.plan.elf.filters.push(name.into()))),
    ("f auxiliary", Path(|s, name| s.plan.elf.auxiliaries.push(name.into()))),
    ("spare-dynamic-tags", Checked(|s, value| value.parse().map(|count| s.plan.elf.spare_dynamic_tags = count))),
    ("hash-style", Checked(values::hash_style)),
    ("pack-dyn-relocs", Checked(values::pack_dyn_relocs)),
    ("require-timing-mode", Flag(|s| s.plan.require_timing_mode = true)),
    ("needs-dit", Text(|s, glob| s.plan.timing.needs_dit.push(glob))),
    ("timing-report", Path(|s, path| s.plan.timing.report = Some(path))),
    ("deny-timing-hazards", Flag(|s| s.plan.timing.denies_hazards = true)),
    ("allow-timing-hazard", Text(|s, glob| s.plan.timing.allowed.push(glob))),
];

const CONTENTS: &[Row<State>] = &[
    ("gc-sections", Flag(|s| s.plan.gc_sections = true)),
    ("no-gc-sections", Flag(|s| s.plan.gc_sections = false)),
    ("s strip-all", Flag(|s| s.plan.strip = Strip::All)),
    ("S strip-debug", Flag(|s| s.plan.strip = s.plan.strip.max(Strip::Debug))),
    ("x discard-all", Flag(|s| s.plan.elf.discard = Discard::All)),
    ("X discard-locals", Flag(|s| s.plan.elf.discard = Discard::Temporaries)),
    ("discard-none", Flag(|s| s.plan.elf.discard = Discard::Nothing)),
    ("retain-symbols-file", Path(|s, path| s.plan.elf.retained_symbols = Some(path))),
    ("package-metadata", Optional("", values::package)),
    ("q emit-relocs", Flag(|s| s.plan.elf.emit_relocs = true)),
    ("relax", Flag(|s| s.plan.elf.relax = true)),
    ("no-relax", Flag(|s| s.plan.elf.relax = false)),
    ("fix-cortex-a53-835769", Flag(|s| s.plan.elf.fix_erratum_835769 = true)),
    ("no-fix-cortex-a53-835769", Flag(|s| s.plan.elf.fix_erratum_835769 = false)),
    ("fix-cortex-a53-843419", Flag(|s| s.plan.elf.fix_erratum_843419 = true)),
    ("no-fix-cortex-a53-843419", Flag(|s| s.plan.elf.fix_erratum_843419 = false)),
    ("eh-frame-hdr", Flag(|s| s.plan.elf.eh_frame_hdr = true)),
    ("no-eh-frame-hdr", Flag(|s| s.plan.elf.eh_frame_hdr = false)),
    ("gdb-index", Flag(|s| s.plan.elf.gdb_index = true)),
    ("no-gdb-index", Flag(|s| s.plan.elf.gdb_index = false)),
    ("debug-names", Flag(|s| s.plan.elf.debug_names = true)),
    ("no-debug-names", Flag(|s| s.plan.elf.debug_names = false)),
    ("build-id", Optional("sha1", |s, value| values::build_id(value).map(|id| s.plan.build_id = id))),
    ("no-build-id", Flag(|s| s.plan.build_id = BuildId::None)),
    ("compress-debug-sections", Checked(values::compression)),
    (
        "compress-sections",
        Checked(|s, value| s.plan.elf.compressed_sections.add(value.text).map_err(|it| value.wrong(it))),
    ),
    ("sort-section", Checked(|_, value| value.only(&["alignment"]))),
    ("orphan-handling", Checked(|_, value| value.only(&["place"]))),
];

const SIZE: &[Row<State>] = &[
    ("O", Text(|s, level| s.plan.size.share_tails = level.parse().is_ok_and(|level: u32| level >= 2))),
    ("icf", Checked(|s, value| value.choose(FOLDING).map(|icf| s.plan.size.icf = icf))),
    ("no-icf", Flag(|s| s.plan.size.icf = Icf::None)),
    ("keep-unique", Text(|s, name| s.plan.size.keep_unique.push(name))),
    ("print-icf-sections", Flag(|s| s.plan.size.list_folds = true)),
    ("no-print-icf-sections", Flag(|s| s.plan.size.list_folds = false)),
    ("symbol-ordering-file", Path(|s, path| s.plan.size.order_files = vec![(path, OrderSyntax::Symbols)])),
    ("warn-symbol-ordering", Flag(|s| s.plan.size.allow_stale_order = false)),
    ("no-warn-symbol-ordering", Flag(|s| s.plan.size.allow_stale_order = true)),
    ("relax-gp", Flag(|s| s.plan.elf.relax_gp = true)),
    ("no-relax-gp", Flag(|s| s.plan.elf.relax_gp = false)),
];

const FOLDING: &[(&str, Icf)] = &[("none", Icf::None), ("safe", Icf::Safe), ("all", Icf::All)];

const REPORTS: &[Row<State>] = &[
    ("help", Flag(|s| s.invocation.answer(help::page()))),
    ("version", Flag(|s| s.invocation.answer(help::VERSION.into()))),
    ("v", Flag(|s| s.invocation.banner = help::SHORT_VERSION.into())),
    ("V", Flag(|s| s.invocation.banner = help::version_and_emulations())),
    ("t trace", Flag(|s| s.plan.listings.inputs = true)),
    ("verbose", Optional("", values::verbose)),
    ("y trace-symbol", Text(|s, name| s.plan.listings.symbols.push(name))),
    ("print-gc-sections", Flag(|s| s.plan.listings.gc_sections = true)),
    ("no-print-gc-sections", Flag(|s| s.plan.listings.gc_sections = false)),
    ("M print-map", Flag(|s| s.plan.listings.map = true)),
    ("Map", Path(|s, path| if path == *"-" { s.plan.listings.map = true } else { s.plan.map = Some(path) })),
    ("dependency-file", Path(|s, path| s.plan.listings.dependency_file = Some(path))),
    ("stats", Flag(|s| s.invocation.list_times = true)),
    ("fatal-warnings", Flag(|s| s.plan.fatal_warnings = true)),
    ("no-fatal-warnings", Flag(|s| s.plan.fatal_warnings = false)),
    ("warn-common", Flag(|s| s.plan.elf.warn_common = true)),
    ("no-warn-common", Flag(|s| s.plan.elf.warn_common = false)),
    ("warn-textrel warn-shared-textrel", Flag(|s| s.plan.elf.warn_text_relocations = true)),
    ("warn-execstack", Flag(|s| s.plan.elf.executable_stack.is_reported = Some(true))),
    ("no-warn-execstack", Flag(|s| s.plan.elf.executable_stack.is_reported = Some(false))),
    ("error-execstack", Flag(|s| s.plan.elf.executable_stack.is_fatal = true)),
    ("no-error-execstack", Flag(|s| s.plan.elf.executable_stack.is_fatal = false)),
    ("warn-rwx-segments", Flag(|s| s.plan.elf.writable_code.is_reported = Some(true))),
    ("no-warn-rwx-segments", Flag(|s| s.plan.elf.writable_code.is_reported = Some(false))),
    ("error-rwx-segments", Flag(|s| s.plan.elf.writable_code.is_fatal = true)),
    ("no-error-rwx-segments", Flag(|s| s.plan.elf.writable_code.is_fatal = false)),
    ("error-limit", Checked(|s, value| value.parse().map(|limit| s.plan.wording.error_limit = limit))),
    ("demangle", Optional("auto", values::demangle)),
    ("no-demangle", Flag(|s| s.plan.wording.demangle = false)),
    ("w no-warnings", Flag(|s| s.invocation.hide_warnings = true)),
];

const NO_EFFECT: &[Row<State>] = &[
    // Optimisations of the output.
    ("call-graph-ordering-file G gpsize", IgnoredValue),
    ("sort-common ignore-data-address-equality", Ignored),
    ("ignore-function-address-equality call-graph-profile-sort no-call-graph-profile-sort", Ignored),
    ("rosegment no-rosegment", Ignored),
    // Optimisations of the link itself.
    ("hash-size max-cache-size", IgnoredValue),
    ("no-keep-memory reduce-memory-overheads fork no-fork mmap-output-file no-mmap-output-file", Ignored),
    // These matter only to LTO, which is not supported: an input that holds only LTO code is refused.
    ("plugin plugin-opt mllvm thinlto-cache-dir thinlto-cache-policy thinlto-jobs lto-partitions", IgnoredValue),
    ("flto flto-partition fno-lto fuse-ld lto-O0 lto-O1 lto-O2 lto-O3", Ignored),
    // These ask for the default behaviour.
    ("EL g Qy no-omagic no-nmagic no-copy-dt-needed-entries no-add-needed", Ignored),
    ("check-sections no-check-sections gnu-unique no-apply-dynamic-relocs no-ld-generated-unwind-info", Ignored),
    ("pic-veneer no-accept-unknown-input-arch strip-discarded warn-once", Ignored),
    ("no-warn-mismatch no-warn-search-mismatch no-warn-backrefs", Ignored),
    // How messages look.
    ("color-diagnostics no-color-diagnostics", Ignored),
];

const UNSUPPORTED: &[Row<State>] = &[
    ("n nmagic N omagic dT default-script mri-script Trodata-segment Tldata-segment", Refused(values::USE_LAYOUT)),
    ("unique enable-non-contiguous-regions print-memory-usage", Refused(values::USE_LAYOUT)),
    ("copy-dt-needed-entries add-needed", Refused("name each library that the objects use")),
    ("just-symbols", Refused("use --defsym")),
    ("undefined-glob", Refused("name each symbol with --undefined")),
    ("noinhibit-exec ignore-unresolved-symbol", Refused("use --warn-unresolved-symbols")),
    ("default-imported-symver", Refused("use --version-script")),
    ("dynamic-list-data dynamic-list-cpp-new dynamic-list-cpp-typeinfo", Refused("use --dynamic-list")),
    ("out-implib", Refused("use `downhaul link --interface`")),
    ("cref why-extract why-live print-archive-stats", Refused("use -Map or --trace-symbol")),
    ("EB", Refused("every target is little-endian")),
    ("d dc dp no-define-common force-group-allocation gc-keep-exported Bgroup audit depaudit", Refused(REMOVE)),
    ("apply-dynamic-relocs no-gnu-unique execute-only", Refused(REMOVE)),
    ("accept-unknown-input-arch traditional-format warn-backrefs", Refused(REMOVE)),
    ("warn-section-align warn-constructors error-handling-script ld-generated-unwind-info", Refused(REMOVE)),
    ("print-output-format print-sysroot reproduce shuffle-sections split-by-file split-by-reloc", Refused(REMOVE)),
];
