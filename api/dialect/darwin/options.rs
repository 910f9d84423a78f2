//! The options.

use super::{State, VERSION, help, values};
use crate::api::dialect::table::Action::{
    Checked, CheckedPath, Flag, Ignored, IgnoredValue, Path, Refused, Several, Text,
};
use crate::api::dialect::table::{REMOVE, Row};
use crate::lowering::plan::macho::Undefined;
use crate::lowering::plan::severity::Severity;
use crate::lowering::plan::size::{Icf, OrderSyntax};
use crate::lowering::plan::{LoadKind, Source, Strip};
use crate::model::target::{Kind, Linkage};

pub const TABLES: &[&[Row<State>]] =
    &[INPUTS, OUTPUT, SYMBOLS, LOADING, SECTIONS, DEBUGGING, REPORTS, CHECKS, NO_EFFECT, UNSUPPORTED];

const INPUTS: &[Row<State>] = &[
    ("l l*", Path(|s, name| s.library(name, LoadKind::Plain))),
    ("weak-l*", Path(|s, name| s.library(name, LoadKind::Weak))),
    ("needed-l*", Path(|s, name| s.library(name, LoadKind::Needed))),
    ("reexport-l*", Path(|s, name| s.library(name, LoadKind::Reexported))),
    ("upward-l*", Path(|s, name| s.library(name, LoadKind::Upward))),
    ("hidden-l*", Path(|s, name| s.library(name, LoadKind::Hidden))),
    ("lazy-l*", Path(|s, name| s.lazy("-lazy-l", name.display()).library(name, LoadKind::Plain))),
    ("lazy_library", Path(|s, path| s.lazy("-lazy_library ", path.display()).file(path, LoadKind::Plain))),
    ("lazy_framework", Text(|s, name| s.lazy("-lazy_framework ", &name).framework(name, LoadKind::Plain))),
    ("weak_library", Path(|s, path| s.file(path, LoadKind::Weak))),
    ("needed_library", Path(|s, path| s.file(path, LoadKind::Needed))),
    ("reexport_library", Path(|s, path| s.file(path, LoadKind::Reexported))),
    ("upward_library", Path(|s, path| s.file(path, LoadKind::Upward))),
    ("load_hidden", Path(|s, path| s.file(path, LoadKind::Hidden))),
    ("bundle_loader", Path(|s, path| s.file(path, LoadKind::Host))),
    ("framework", Text(|s, name| s.framework(name, LoadKind::Plain))),
    ("weak_framework", Text(|s, name| s.framework(name, LoadKind::Weak))),
    ("needed_framework", Text(|s, name| s.framework(name, LoadKind::Needed))),
    ("reexport_framework", Text(|s, name| s.framework(name, LoadKind::Reexported))),
    ("upward_framework", Text(|s, name| s.framework(name, LoadKind::Upward))),
    ("force_load", Path(|s, path| s.input(Source::File(path), LoadKind::Plain).whole_archive = true)),
    ("all_load", Flag(|s| s.all_load = true)),
    ("noall_load", Flag(|s| s.all_load = false)),
    ("ObjC", Flag(|s| s.plan.macho.load_objc = true)),
    ("filelist", CheckedPath(values::file_list)),
    ("L L*", Path(|s, path| s.plan.library_paths.push(path))),
    ("F F*", Path(|s, path| s.plan.macho.framework_paths.push(path))),
    ("Z", Flag(|s| s.system_folders = false)),
    ("syslibroot", Path(|s, path| s.roots.push(path))),
    ("dylib_file", Checked(values::dylib_file)),
    ("ignore_auto_link", Flag(|s| s.plan.macho.ignore_linker_options = true)),
];

const OUTPUT: &[Row<State>] = &[
    ("o", Path(|s, path| s.plan.output = path)),
    ("arch", Checked(values::arch)),
    ("platform_version", Several(3, values::platform_version)),
    ("macos_version_min macosx_version_min", Checked(values::oldest)),
    ("sdk_version", Checked(values::sdk)),
    ("execute", Flag(|s| (s.plan.kind, s.plan.macho.bundle) = (Kind::Bin, false))),
    ("dylib", Flag(|s| (s.plan.kind, s.plan.macho.bundle) = (Kind::Shared, false))),
    ("bundle", Flag(|s| (s.plan.kind, s.plan.macho.bundle) = (Kind::Shared, true))),
    ("static", Flag(|s| s.plan.linkage = Linkage::Static)),
    ("pie", Flag(|s| s.plan.linkage = Linkage::Pie)),
    ("no_pie", Flag(|s| s.plan.linkage = Linkage::Dynamic)),
    ("e", Text(|s, name| s.plan.macho.entry = Some(name))),
    ("install_name dylib_install_name", Path(|s, name| s.plan.name = Some(name.into()))),
    ("final_output", Path(|s, name| s.final_output = Some(name.into()))),
    (
        "current_version dylib_current_version",
        Checked(|s, it| values::version(it).map(|it| s.plan.macho.current_version = Some(it))),
    ),
    (
        "compatibility_version dylib_compatibility_version",
        Checked(|s, it| values::version(it).map(|it| s.plan.macho.compatibility_version = Some(it))),
    ),
    ("source_version", Checked(values::source_version)),
    ("umbrella", Text(|s, name| s.plan.macho.umbrella = Some(name))),
    ("client_name", Text(|s, name| s.plan.macho.client_name = Some(name))),
    ("no_source_version", Flag(|s| s.plan.macho.source_version = None)),
    ("objc_abi_version", Checked(|_, value| value.only(&["2"]))),
    ("allowable_client", Text(|s, name| s.plan.macho.clients.push(name))),
    ("threads threads=*", Checked(|s, it| it.parse().map(|count| s.invocation.threads = Some(count)))),
    ("require-timing-mode", Flag(|s| s.plan.require_timing_mode = true)),
    ("needs-dit", Text(|s, glob| s.plan.timing.needs_dit.push(glob))),
    ("timing-report", Path(|s, path| s.plan.timing.report = Some(path))),
    ("deny-timing-hazards", Flag(|s| s.plan.timing.denies_hazards = true)),
    ("allow-timing-hazard", Text(|s, glob| s.plan.timing.allowed.push(glob))),
];

const SYMBOLS: &[Row<State>] = &[
    ("def", Path(|s, path| s.plan.def_files.push(path))),
    ("exported_symbol", Text(|s, name| s.plan.macho.exported.get_or_insert_default().patterns.push(name))),
    ("exported_symbols_list", Path(|s, path| s.plan.macho.exported.get_or_insert_default().files.push(path))),
    ("no_exported_symbols", Flag(|s| s.plan.macho.exported = Some(Default::default()))),
    ("unexported_symbol", Text(|s, name| s.plan.macho.unexported.patterns.push(name))),
    ("unexported_symbols_list", Path(|s, path| s.plan.macho.unexported.files.push(path))),
    ("reexported_symbols_list", Path(|s, path| s.plan.macho.reexported.files.push(path))),
    ("export_dynamic", Flag(|s| s.plan.export_dynamic = true)),
    ("u", Text(|s, name| s.plan.macho.required.push(name))),
    ("U", Text(|s, name| s.plan.macho.looked_up.push(name))),
    ("undefined", Checked(|s, value| value.choose(TREATMENTS).map(|it| s.plan.macho.undefined = it))),
    ("alias", Several(2, values::alias)),
    ("flat_namespace", Flag(|s| s.plan.macho.flat_namespace = true)),
    ("twolevel_namespace", Flag(|s| s.plan.macho.flat_namespace = false)),
    ("interposable", Flag(|s| s.plan.macho.interposable.patterns.push("*".into()))),
    ("interposable_list", Path(|s, path| s.plan.macho.interposable.files.push(path))),
    ("init", Text(|s, name| s.plan.macho.initializer = Some(name))),
    ("weak_reference_mismatches", Checked(|_, value| value.only(&["non-weak"]))),
    ("commons", Checked(|_, value| value.only(&["ignore_dylibs"]))),
    ("dead_strip", Flag(|s| s.plan.gc_sections = true)),
];

const TREATMENTS: &[(&str, Undefined)] = &[
    ("error", Undefined::Fail),
    ("warning", Undefined::Warn),
    ("suppress", Undefined::LookUp),
    ("dynamic_lookup", Undefined::LookUp),
];

const LOADING: &[Row<State>] = &[
    ("rpath", Path(|s, path| s.plan.rpaths.push(path.into()))),
    ("dead_strip_dylibs", Flag(|s| s.strip_dylibs = true)),
    ("mark_dead_strippable_dylib", Flag(|s| s.plan.macho.dead_strippable = true)),
    ("application_extension", Flag(|s| s.plan.macho.application_extension = true)),
    ("no_application_extension", Flag(|s| s.plan.macho.application_extension = false)),
    ("fixup_chains", Flag(|s| s.plan.macho.chained_fixups = Some(true))),
    ("no_fixup_chains", Flag(|s| s.plan.macho.chained_fixups = Some(false))),
    ("bind_at_load", Flag(|s| s.plan.macho.bind_at_load = true)),
    ("adhoc_codesign", Flag(|s| s.plan.macho.sign = Some(true))),
    ("no_adhoc_codesign", Flag(|s| s.plan.macho.sign = Some(false))),
    ("headerpad", Checked(|s, it| values::size(it, 1 << 24).map(|size| s.plan.macho.header_pad = Some(size)))),
    ("headerpad_max_install_names", Flag(|s| s.plan.macho.pad_for_paths = true)),
    ("pagezero_size", Checked(|s, it| values::size(it, 1 << 46).map(|size| s.plan.macho.page_zero_size = Some(size)))),
    ("stack_size", Checked(values::stack_size)),
    (
        "image_base seg1addr",
        Checked(|s, it| values::size(it, 1 << 46).map(|base| s.plan.macho.image_base = Some(base))),
    ),
    ("read_only_relocs", Checked(|_, value| value.only(&["error"]))),
];

const SECTIONS: &[Row<State>] = &[
    ("data_const", Flag(|s| s.plan.macho.data_const = Some(true))),
    ("no_data_const", Flag(|s| s.plan.macho.data_const = Some(false))),
    ("sectcreate segcreate", Several(3, values::create)),
    ("add_empty_section", Several(2, values::create)),
    ("sectalign", Several(3, values::align)),
    ("rename_section", Several(4, values::rename_section)),
    ("rename_segment", Several(2, |s, names| values::names(names).map(|names| s.plan.macho.segment_names.push(names)))),
    ("segprot", Several(3, values::protection)),
    ("merge_zero_fill_sections", Flag(|s| s.plan.macho.merge_zeros = true)),
    ("no_branch_islands", Flag(|s| s.plan.macho.omit_thunks = true)),
    ("order_file", Path(|s, path| s.plan.size.order_files.push((path, OrderSyntax::Ld64)))),
    ("icf=*", Checked(|s, value| value.choose(FOLDING).map(|icf| s.plan.size.set_icf(icf)))),
    ("deduplicate", Flag(|s| s.plan.size.deduplicate = true)),
    ("no_deduplicate", Flag(|s| s.plan.size.deduplicate = false)),
    ("verbose_deduplicate", Flag(|s| s.plan.size.list_folds = true)),
];

const DEBUGGING: &[Row<State>] = &[
    ("S", Flag(|s| s.plan.strip = Strip::Debug)),
    ("x", Flag(|s| s.plan.macho.omit_locals = true)),
    ("s", Flag(|s| (s.plan.strip, s.plan.macho.omit_locals) = (Strip::Debug, true))),
    ("oso_prefix", Path(|s, path| s.debug_map.prefix = Some(path))),
    ("reproducible", Flag(|s| s.debug_map.omit_times = true)),
    ("add_ast_path", Path(|s, path| s.debug_map.modules.push(path))),
    ("no_compact_unwind", Flag(|s| s.plan.macho.omit_compact_unwind = true)),
    ("keep_dwarf_unwind", Flag(|s| s.plan.macho.keep_dwarf_unwind = true)),
    ("no_dtrace_dof", Flag(|s| s.plan.macho.omit_probes = true)),
    ("random_uuid", Flag(|s| s.plan.macho.uuid = Some(values::random_uuid()))),
    ("no_uuid", Flag(|s| s.plan.macho.omit_uuid = true)),
    ("function_starts", Flag(|s| s.plan.macho.omit_function_starts = false)),
    ("no_function_starts", Flag(|s| s.plan.macho.omit_function_starts = true)),
    ("data_in_code_info", Flag(|s| s.plan.macho.omit_data_in_code = false)),
    ("no_data_in_code_info", Flag(|s| s.plan.macho.omit_data_in_code = true)),
];

const REPORTS: &[Row<State>] = &[
    ("map", Path(|s, path| s.plan.map = Some(path))),
    ("dependency_info", Path(|s, path| s.plan.macho.dependency_info = Some(path))),
    ("t", Flag(|s| s.plan.listings.inputs = true)),
    ("why_load whyload", Flag(|s| s.plan.macho.why_load = true)),
    ("print_statistics", Flag(|s| s.invocation.list_times = true)),
    ("w", Flag(|s| s.invocation.hide_warnings = true)),
    ("fatal_warnings", Flag(|s| s.plan.fatal_warnings = true)),
    ("error-limit error-limit=*", Checked(|s, it| it.parse().map(|limit| s.plan.wording.error_limit = limit))),
    ("demangle", Flag(|s| s.plan.wording.demangle = true)),
    ("v", Flag(|s| s.invocation.banner = VERSION.into())),
    ("version", Flag(|s| s.invocation.answer(VERSION.into()))),
    ("help", Flag(|s| s.invocation.answer(help()))),
];

const CHECKS: &[Row<State>] = &[
    ("no_weak_imports", Flag(|s| s.plan.macho.checks.refuse_weak_imports = true)),
    ("no_inits", Flag(|s| s.plan.macho.checks.refuse_initializers = true)),
    ("no_weak_exports", Flag(|s| s.plan.macho.checks.weak_exports = Some(Severity::Fail))),
    ("warn_weak_exports", Flag(|s| _ = s.plan.macho.checks.weak_exports.get_or_insert(Severity::Warn))),
    (
        "unaligned_pointers",
        Checked(|s, it| it.choose(SEVERITIES).map(|it| s.plan.macho.checks.unaligned_pointers = Some(it))),
    ),
    ("warn_commons", Flag(|s| s.plan.macho.checks.warn_commons = true)),
    ("warn_compact_unwind", Flag(|s| s.plan.macho.checks.warn_compact_unwind = true)),
    ("warn_duplicate_libraries", Flag(|s| s.plan.macho.checks.warn_duplicate_libraries = true)),
    ("no_warn_duplicate_libraries", Flag(|s| s.plan.macho.checks.warn_duplicate_libraries = false)),
    ("warn_unused_dylibs", Flag(|s| s.plan.macho.checks.warn_unused_libraries = true)),
    ("no_warn_unused_dylibs", Flag(|s| s.plan.macho.checks.warn_unused_libraries = false)),
];

/// lld's `safe_thunks` promises no more than `safe` does.
const FOLDING: &[(&str, Icf)] =
    &[("none", Icf::None), ("safe", Icf::Safe), ("safe_thunks", Icf::Safe), ("all", Icf::All)];

const SEVERITIES: &[(&str, Severity)] =
    &[("error", Severity::Fail), ("warning", Severity::Warn), ("suppress", Severity::Ignore)];

const NO_EFFECT: &[Row<State>] = &[
    ("dynamic search_paths_first single_module arch_multiple arch_errors_fatal no_implicit_dylibs", Ignored),
    ("O* ignore_optimization_hints no_objc_category_merging objc_stubs_fast", Ignored),
    ("init_offsets no_init_offsets no_objc_relative_method_lists objc_relative_method_lists const_selrefs", Ignored),
    ("no_warn_inits no_warn_eh_frame_too_large debug_variant", Ignored),
    ("objc_stubs_small no_order_inits no_order_data X no_eh_labels no_encryption version_load_command", Ignored),
    ("no_warn_reduced_unwind order_file_statistics keep-icf-stabs", Ignored),
    ("ld_classic ld64 ld_new ld_prime prebind noprebind no_dead_strip_inits_and_terms force_cpusubtype_ALL", Ignored),
    ("lto_library mllvm mcpu object_path_lto cache_path_lto prune_interval_lto prune_after_lto", IgnoredValue),
    ("max_relative_cache_size_lto multiply_defined multiply_defined_unused", IgnoredValue),
    ("d no_const_selrefs not_for_dyld_shared_cache no_shared_cache_eligible", Ignored),
    ("new_main allow_sub_type_mismatches twolevel_namespace_hints", Ignored),
    ("no_arch_warnings warn_stabs", Ignored),
    ("flto-codegen-only save-temps", Ignored),
    ("dirty_data_list", IgnoredValue),
    // Obsolete options, which ld64 ignores too.
    ("seglinkedit noseglinkedit nofixprebinding prebind_all_twolevel_modules noprebind_all_twolevel_modules", Ignored),
    ("prebind_allow_overlap run_init_lazily multi_module nomultidefs private_bundle sectorder_detail", Ignored),
    ("read_only_stubs slow_stubs b m M Sn Si Sp y*", Ignored),
    ("Y sect_diff_relocs seg_addr_table_filename executable_path", IgnoredValue),
];

const DYLD_PLACES: &str = "leave it out: dyld chooses the address";

const UNSUPPORTED: &[Row<State>] = &[
    ("r keep_private_externs", Refused("make an archive of the objects")),
    (
        "preload kext kernel dylinker dylinker_install_name fvmlib A",
        Refused("only programs, dylibs and bundles are linked"),
    ),
    ("ios_version_min iphoneos_version_min ios_simulator_version_min", Refused(values::ONLY_MACOS)),
    ("tvos_version_min watchos_version_min maccatalyst_version_min", Refused(values::ONLY_MACOS)),
    ("tvos_simulator_version_min watchos_simulator_version_min", Refused(values::ONLY_MACOS)),
    ("bridgeos_version_min driverkit_version_min uikitformac_version_min", Refused(values::ONLY_MACOS)),
    ("target", Refused("use -arch and -platform_version")),
    (
        "bitcode_bundle bitcode_hide_symbols bitcode_symbol_map bitcode_verify bitcode_process_mode",
        Refused("leave it out: Apple no longer takes bitcode"),
    ),
    ("segaddr segalign", Refused(DYLD_PLACES)),
    ("stack_addr seg_addr_table segs_read_only_addr segs_read_write_addr seg_page_size", Refused(DYLD_PLACES)),
    (
        "section_order segment_order fixup_chains_section fixup_chains_section_vm threaded_starts_section",
        Refused("leave it out: it is for firmware"),
    ),
    ("sectorder", Refused("use -order_file")),
    ("sectobjectsymbols", Refused("refer to section$start$SEGMENT$SECTION")),
    ("move_to_ro_segment move_to_rw_segment", Refused("give the symbols a section in their source")),
    ("max_default_common_align", Refused("compile with -fno-common")),
    ("image_suffix search_in_sparse_frameworks", Refused("name the library by its path")),
    ("delay-l* delay_library delay_framework", Refused("link the library plainly, or open it with dlopen")),
    (
        "assert-weak-l* assert_weak_library assert_weak_framework",
        Refused("use -weak-l, -weak_library or -weak_framework"),
    ),
    ("make_mergeable merge-l* merge_library merge_framework", Refused("link an archive of the objects")),
    ("add_mergeable_debug_hook no_merged_libraries_hook", Refused("link an archive of the objects")),
    (
        "force_symbols_weak_list force_symbols_not_weak_list force_symbols_coalesce_list",
        Refused("state that in the source"),
    ),
    ("dyld_env", Refused("set the variable when the program is run")),
    ("version_details", Refused("use -v")),
    ("force_flat_namespace", Refused("use -flat_namespace")),
    ("sub_library sub_umbrella", Refused("use -reexport_library or -reexport_framework")),
    ("search_dylibs_first", Refused("name the library by its path")),
    ("alias_list", Refused("use -alias")),
    ("non_global_symbols_strip_list non_global_symbols_no_strip_list", Refused("use -x, or strip")),
    ("why_live dot trace_symbol_layout trace_implicit_libraries", Refused("use -map or -t")),
    ("allow_stack_execute allow_heap_execute", Refused(REMOVE)),
    ("dtrace root_safe setuid_safe keep_relocs page_align_data_atoms no_zero_fill_sections", Refused(REMOVE)),
    (
        "add_source_version no_version_load_command no_new_main encryptable add_split_seg_info text_exec",
        Refused(REMOVE),
    ),
    ("sdk_imports exported_symbols_order objc_gc objc_gc_only", Refused(REMOVE)),
];
