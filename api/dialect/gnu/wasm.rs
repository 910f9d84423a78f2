//! wasm-ld's command line, which is a GNU one with other options.

use std::ffi::OsString;

use super::{STYLE, State, help, options, paths};
use crate::api::dialect::invocation::Invocation;
use crate::api::dialect::table::Action::{Checked, Flag, Ignored, IgnoredValue, Optional, Path, Refused, Text};
use crate::api::dialect::table::{Parser, REMOVE, Row, Value};
use crate::lowering::plan::Plan;
use crate::lowering::plan::severity::Severity;
use crate::lowering::plan::wasm::{MemoryOptions, USUAL_MEMORY, USUAL_MODULE};
use crate::model::error::Result;
use crate::model::target::{Arch, Env, Format, Kind, Linkage, System, Target};

/// The rows of GNU ld's tables that wasm-ld shares, each identified by its first name.
const SHARED: &str = "l L whole-archive no-whole-archive start-lib end-lib o e threads no-threads u h \
    allow-multiple-definition no-allow-multiple-definition require-timing-mode gc-sections no-gc-sections s S \
    needs-dit timing-report deny-timing-hazards allow-timing-hazard \
    version v t verbose y print-gc-sections no-print-gc-sections M Map dependency-file stats fatal-warnings \
    no-fatal-warnings E no-export-dynamic Bstatic Bdynamic wrap build-id warn-unresolved-symbols error-unresolved-symbols \
    def O error-limit demangle no-demangle";

const NO_DYNAMIC: &str = "dynamic linking is not supported for wasm, so link one module";

const ROWS: &[Row<State>] = &[
    ("help", Flag(|s| s.invocation.answer(page()))),
    ("V", Flag(|s| s.invocation.banner = help::VERSION.into())),
    ("m", Checked(|_, value| value.only(&["wasm32"]))),
    ("z", Checked(keyword)),
    ("rsp-quoting", Checked(|_, value| value.only(&["posix", "windows"]))),
    ("no-entry", Flag(|s| (s.plan.kind, s.plan.entry) = (Kind::Module, None))),
    ("export", Text(|s, name| s.plan.wasm.exported.push(name))),
    ("export-if-defined", Text(|s, name| s.plan.wasm.exported_if_defined.push(name))),
    ("export-all", Flag(|s| s.plan.wasm.export_all = true)),
    ("allow-undefined", Flag(|s| (s.plan.wasm.import_undefined, s.plan.unresolved) = (true, Some(Severity::Ignore)))),
    ("allow-undefined-file", Path(|s, path| s.plan.wasm.import_lists.push(path))),
    ("import-undefined", Flag(|s| s.plan.wasm.import_undefined = true)),
    ("unresolved-symbols", Checked(unresolved)),
    ("import-memory", Optional(USUAL_MEMORY, import_memory)),
    ("export-memory", Optional(USUAL_MEMORY, |s, value| value.parse().map(|name| memory(s).export = Some(name)))),
    ("shared-memory", Flag(|s| memory(s).shared = true)),
    ("initial-memory", Checked(|s, value| size(value).map(|size| memory(s).initial = size))),
    ("initial-heap", Checked(|s, value| value.number().map(|size| memory(s).initial_heap = size))),
    ("max-memory", Checked(|s, value| size(value).map(|size| memory(s).maximum = size))),
    ("no-growable-memory", Flag(|s| memory(s).growable = false)),
    ("page-size", Checked(|s, value| value.choose(PAGE_SIZES).map(|size| memory(s).page_size = size))),
    ("stack-first", Flag(|s| memory(s).stack_first = true)),
    ("no-stack-first", Flag(|s| memory(s).stack_first = false)),
    ("global-base", Checked(|s, value| value.number().map(|base| memory(s).global_base = Some(base)))),
    ("merge-data-segments", Flag(|s| memory(s).merge_segments = true)),
    ("no-merge-data-segments", Flag(|s| memory(s).merge_segments = false)),
    ("import-table", Flag(|s| s.plan.wasm.import_table = true)),
    ("export-table", Flag(|s| s.plan.wasm.export_table = true)),
    ("growable-table", Flag(|s| s.plan.wasm.growable_table = true)),
    // Slot 0 is reserved for the null function pointer, so a base of 0 means the default, 1.
    ("table-base", Checked(|s, value| value.parse().map(|base: u32| s.plan.wasm.table_base = base.max(1)))),
    ("features", Text(|s, list| s.plan.wasm.features = Some(features(&list).collect()))),
    ("extra-features", Text(|s, list| s.plan.wasm.extra_features.extend(features(&list)))),
    ("check-features", Flag(|s| s.plan.wasm.check_features = true)),
    ("no-check-features", Flag(|s| s.plan.wasm.check_features = false)),
    ("keep-section", Text(|s, name| s.plan.wasm.kept_sections.push(name))),
    // Optimisations.
    ("mllvm lto-partitions thinlto-cache-dir thinlto-cache-policy thinlto-jobs", IgnoredValue),
    ("compress-relocations lto-O0 lto-O1 lto-O2 lto-O3 lto-CGO0 lto-CGO1 lto-CGO2 lto-CGO3", Ignored),
    // These ask for the default behaviour, or matter only to shared libraries.
    ("( ) start-group end-group no-pie", Ignored),
    ("Bsymbolic experimental-pic no-shlib-sigcheck", Ignored),
    // How messages look.
    ("color-diagnostics no-color-diagnostics", Ignored),
    ("shared pie rpath", Refused(NO_DYNAMIC)),
    ("r relocatable", Refused("make an archive with `downhaul link -k static`")),
    ("noinhibit-exec", Refused("use --warn-unresolved-symbols")),
    ("why-extract", Refused("use -Map or --trace-symbol")),
    ("emit-relocs reproduce save-temps lto-debug-pass-manager", Refused(REMOVE)),
];

const PAGE_SIZES: &[(&str, u64)] = &[("1", 1), ("65536", MemoryOptions::USUAL_PAGE)];

fn rows() -> impl Iterator<Item = &'static Row<State>> {
    let is_shared = |row: &&Row<State>| SHARED.split_whitespace().any(|name| row.0.split(' ').next() == Some(name));
    options::TABLES.iter().copied().flatten().filter(is_shared).chain(ROWS)
}

pub fn parse(args: &[OsString]) -> Result<Invocation> {
    let target = Target { system: System::Freestanding, arch: Arch::Wasm32, env: Env::None };
    let mut plan = Plan::new(target, Format::Wasm, Kind::Bin, Linkage::Static);
    (plan.output, plan.gc_sections, plan.wasm.always_command) = ("a.out".into(), true, true);
    plan.wasm.finds_stubs = true;
    let mut state = State { plan, ..State::new() };
    state.mode.static_only = true;
    Parser::of(&STYLE, rows()).run(args, &mut state, State::file)?;
    state.settle_severities();
    paths::name_map(&mut state.plan);
    Ok(Invocation { plan: (!state.invocation.is_question(&state.plan)).then_some(state.plan), ..state.invocation })
}

fn page() -> String {
    let lists = help::lists(rows(), &[]);
    format!(
        "Usage: wasm-ld [OPTION]... FILE...\n\n\
         These options mean what they mean to wasm-ld, with one dash or two:\n{lists}"
    )
}

fn memory(state: &mut State) -> &mut MemoryOptions {
    &mut state.plan.wasm.memory
}

/// A memory size, where 0 means that none is given.
fn size(value: Value<'_>) -> Result<Option<u64>> {
    value.number().map(|size| Some(size).filter(|&size| size != 0))
}

fn features(list: &str) -> impl Iterator<Item = String> {
    list.split(',').filter(|name| !name.is_empty()).map(String::from)
}

fn keyword(state: &mut State, value: Value<'_>) -> Result<()> {
    match value.text.split_once('=') {
        Some(("stack-size", size)) => memory(state).stack_size = value.part(size).number()?,
        None if value.text == "muldefs" => state.plan.allow_multiple_definition = true,
        _ => return Err(value.wrong("expected stack-size=SIZE or muldefs")),
    }
    Ok(())
}

fn unresolved(state: &mut State, value: Value<'_>) -> Result<()> {
    if value.text == "import-dynamic" {
        return Err(value.unsupported(NO_DYNAMIC));
    }
    state.plan.unresolved = Some(value.choose(&[("report-all", Severity::Fail), ("ignore-all", Severity::Ignore)])?);
    Ok(())
}

fn import_memory(state: &mut State, value: Value<'_>) -> Result<()> {
    let (module, field) = value.text.split_once(',').unwrap_or((USUAL_MODULE, value.text));
    memory(state).import = Some((module.into(), field.into()));
    Ok(())
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use pretty_assertions::assert_eq;

    use super::*;
    use crate::model::testing::assert_refused;

    fn plan(line: &str) -> Result<Plan> {
        parse(&line.split(' ').map(OsString::from).collect::<Vec<_>>()).map(|invocation| invocation.plan.unwrap())
    }

    #[test]
    fn every_shared_option_is_found() {
        assert_eq!(rows().count(), SHARED.split_whitespace().count() + ROWS.len());
    }

    #[test]
    fn the_manual_lists_every_option_that_has_no_effect() {
        let manual = include_str!("../../../docs/wasm.md");
        let listed: HashSet<_> = manual.split('`').map(|code| code.trim_start_matches('-')).collect();
        let ignored = rows().filter(|row| matches!(row.1, Ignored | IgnoredValue)).flat_map(|row| row.0.split(' '));
        assert_eq!(ignored.filter(|name| !listed.contains(name)).collect::<Vec<_>>(), [""; 0]);
    }

    #[test]
    fn a_memory_is_exported_unless_it_is_only_imported() {
        let names = |line| {
            let memory = plan(line).unwrap().wasm.memory;
            (memory.export_name().map(String::from), memory.import.map(|(module, field)| format!("{module}.{field}")))
        };
        assert_eq!(names("a.o"), (Some("memory".into()), None));
        assert_eq!(names("a.o --import-memory"), (None, Some("env.memory".into())));
        assert_eq!(names("a.o --import-memory=js,mem --export-memory=m"), (Some("m".into()), Some("js.mem".into())));
    }

    #[test]
    fn what_is_not_supported_or_is_wrong_is_named() {
        for option in ["-shared", "--pie", "-r", "--emit-relocs"] {
            assert_refused(plan(option), 2, &[option]);
        }
        assert_refused(plan("-mwasm64"), 2, &["wasm64"]);
        assert_refused(plan("-z stack-size=big"), 1, &["-z", "big"]);
        assert_refused(plan("--eh-frame-hdr"), 1, &["unknown option --eh-frame-hdr"]);
    }
}
