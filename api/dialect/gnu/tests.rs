use std::collections::HashSet;

use pretty_assertions::assert_eq;
use proptest::prelude::*;

use super::*;
use crate::api::dialect::table::{Action, Row};
use crate::lowering::plan::BuildId;
use crate::lowering::plan::elf::Defsym;
use crate::model::testing::{assert_refused, seeded};

fn invocation(line: &str) -> Result<Invocation> {
    parse(&line.split_whitespace().map(OsString::from).collect::<Vec<_>>())
}

fn plan(line: &str) -> Plan {
    invocation(line).unwrap().plan.unwrap()
}

fn rows() -> impl Iterator<Item = &'static Row<State>> {
    options::TABLES.iter().copied().flatten()
}

fn names(row: &Row<State>) -> impl Iterator<Item = &'static str> + use<> {
    row.0.split_whitespace()
}

#[test]
fn an_option_has_many_spellings() {
    for line in ["-soname x", "--soname x", "-soname=x", "--soname=x", "-h x", "-hx"] {
        assert_eq!(plan(line).name, Some("x".into()), "{line}");
    }
    assert_eq!(plan("-omagic").output, PathBuf::from("magic"));
    assert_eq!(plan("-oa=b").output, PathBuf::from("a=b"));
    assert_eq!(plan("-nostdlib -L=/lib -L x").library_paths, ["=/lib", "x"].map(PathBuf::from));
    assert_eq!(plan("-export-dynamic -emain").entry.as_deref(), Some("main"));
    assert_eq!(plan("-zstack-size=0x1000").elf.stack_size, 4096);
    assert_eq!(plan("--build-id a.o").inputs.len(), 1);
}

#[test]
fn each_input_keeps_the_switches_in_force() {
    let plan = plan("a --push-state --as-needed -Bstatic -lb --pop-state --whole-archive c --start-lib -( d -)");
    let modes =
        plan.inputs.iter().map(|Input { mode, .. }| [mode.as_needed, mode.static_only, mode.whole_archive, mode.lazy]);
    let modes: Vec<_> = modes.map(|switches| switches.map(u8::from)).collect();
    assert_eq!(modes, [[0, 0, 0, 0], [1, 1, 0, 0], [0, 0, 1, 0], [0, 0, 1, 1]]);
}

#[test]
fn compilers_ask_for_each_kind() {
    for (line, kind, linkage, interpreter) in [
        ("a.o -Bstatic -lm -Bdynamic -lc", Kind::Bin, Linkage::Dynamic, Interpreter::Usual),
        ("-static a.o -lc", Kind::Bin, Linkage::Static, Interpreter::None),
        ("-pie -dynamic-linker /ld.so a.o", Kind::Bin, Linkage::Pie, Interpreter::Named("/ld.so".into())),
        ("-static -pie --no-dynamic-linker -z text a.o", Kind::Bin, Linkage::Pie, Interpreter::None),
        ("-shared a.o", Kind::Shared, Linkage::Pie, Interpreter::Usual),
        ("-r a.o", Kind::Object, Linkage::Static, Interpreter::Usual),
    ] {
        let plan = plan(line);
        assert_eq!((plan.kind, plan.linkage, plan.elf.interpreter), (kind, linkage, interpreter), "{line}");
        assert!(plan.any_tls && !plan.gc_sections && plan.name.is_none());
    }
}

#[test]
fn values_are_read_as_gnu_ld_reads_them() {
    let defsym = |base: Option<&str>, offset| Defsym { name: "a".into(), base: base.map(String::from), offset };
    let defsyms = plan("--defsym a=4K --defsym=a=b+0x10-010 --defsym a=-1").elf.defsyms;
    assert_eq!(defsyms, [defsym(None, 4096), defsym(Some("b"), 8), defsym(None, u64::MAX)]);
    assert_eq!(plan("-Ttext=1 --section-start=.text=1000").elf.section_starts, [(".text".into(), 0x1000)]);
    assert_eq!(plan("--build-id").build_id, BuildId::Hash(20));
    assert_eq!(plan("--build-id=0xAb-01").build_id, BuildId::Given(vec![0xab, 1]));
    assert_eq!(plan("--warn-unresolved-symbols -shared -z defs").unresolved, Some(Severity::Warn));
    assert_eq!(plan("--warn-unresolved-symbols -shared").unresolved, None);
}

#[test]
fn what_is_wrong_exits_1_and_what_is_not_supported_exits_2() {
    let wrong = "--frobnicate, -nope, -z sideways, -o, --gc-sections=no, --pop-state, -m elf_vax, --hash-style=x, \
                 -z max-page-size=3, -z stack-size, --defsym a=1x, --defsym a=, --build-id=0xabc, -r -shared, -fPIC";
    let unsupported = "--cref, -N, -m i386pe, -m elf_i386, -b srec, -z retpolineplt, --defsym a=b*2, --defsym a=b+c";
    for (lines, status) in [(wrong, 1), (unsupported, 2)] {
        for line in lines.split(", ") {
            assert_refused(invocation(line), status, &[&line[..2]]);
        }
    }
}

#[test]
fn probes_get_an_answer_and_no_link() {
    for line in ["-v", "-V", "--version", "a.o --version -o x"] {
        let Invocation { plan, banner, .. } = invocation(line).unwrap();
        assert!(plan.is_none() && banner.contains("compatible with GNU linkers"), "{line}");
    }
    assert!(invocation("-v a.o").unwrap().plan.is_some());
    let page = invocation("--help").unwrap().banner;
    assert!(page.contains(": supported targets: elf") && page.contains("--no-whole-archive"));
}

#[test]
fn no_option_has_two_rows() {
    for table in [rows().collect::<Vec<_>>(), keywords::ROWS.iter().collect()] {
        let mut seen = HashSet::new();
        table.into_iter().flat_map(names).for_each(|name| assert!(seen.insert(name), "{name}"));
    }
}

#[test]
fn the_manual_lists_every_option_that_has_no_effect() {
    let manual = include_str!("../../../docs/gnu-dialect.md");
    let listed: HashSet<_> = manual.split('`').map(|code| code.trim_start_matches('-')).collect();
    let ignored = rows().chain(keywords::ROWS).filter(|row| matches!(row.1, Action::Ignored | Action::IgnoredValue));
    assert_eq!(ignored.flat_map(names).filter(|name| !listed.contains(name)).collect::<Vec<_>>(), [""; 0]);
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_value_is_taken_or_refused_with_a_message(value in "(0x)?[-+=0-9a-zéK.]{0,6}", joint in "[ =]?") {
        let keywords = keywords::ROWS.iter().filter(|row| row.1.needs_value()).flat_map(names);
        let options = rows().filter(|row| matches!(row.1, Action::Checked(_) | Action::Optional(..))).flat_map(names);
        for option in options.map(|name| format!("-{name}")).chain(keywords.map(|name| format!("-z{name}"))) {
            if let Err(error) = invocation(&format!("{option}{joint}{value}")) {
                prop_assert!(matches!(error, Error::Usage { .. } | Error::Unsupported { .. }), "{}", error);
            }
        }
    }
}
