use std::collections::HashSet;

use pretty_assertions::assert_eq;

use super::*;
use crate::model::testing::assert_refused;

fn invocation(line: &str) -> Result<Invocation> {
    parse(&line.split_whitespace().map(OsString::from).collect::<Vec<_>>())
}

fn plan(line: &str) -> Plan {
    invocation(line).unwrap().plan.unwrap()
}

#[test]
fn a_library_runs_into_its_option_unless_that_spells_another() {
    let plan = plan("-Z -lto_library x -lz -weak-lw -l y -reexport_library r -lazy-lq -L a -Lb -lcrt1.o -O2");
    let inputs: Vec<_> =
        plan.inputs.iter().map(|input| format!("{:?} {:?}", input.source, input.mode.load_kind)).collect();
    let expected = r#"Library("z") Plain, Library("w") Weak, Library("y") Plain, File("r") Reexported, Library("q") Plain, Library(":crt1.o") Plain"#;
    assert_eq!(inputs.join(", "), expected);
    assert_eq!(plan.library_paths, ["a", "b"].map(PathBuf::from));
}

#[test]
fn numbers_are_read_as_ld64_reads_them() {
    let options = plan("-headerpad 100 -source_version 1.2 -platform_version macos 10.15 14.2.1").macho;
    assert_eq!((options.header_pad, options.source_version), (Some(0x100), Some(1 << 40 | 2 << 30)));
    assert_eq!(format!("{:?}", options.versions), "Some((10.15.0, 14.2.1))");
}

#[test]
fn mistakes_are_named() {
    assert_refused(invocation("-order_xyz a.o"), 1, &["unknown option -order_xyz"]);
    assert_refused(invocation("-sectcreate a b"), 1, &["-sectcreate needs 3 values"]);
    assert_refused(invocation("-current_version 1.256"), 1, &["-current_version 1.256"]);
    assert_refused(invocation("-bundle_loader main"), 1, &["needs -bundle"]);
    assert_refused(invocation("-arch arm64e"), 2, &["arm64e"]);
    assert_refused(invocation("-merge-lz"), 2, &["-merge-l is not supported", "archive"]);
    assert_refused(invocation("-platform_version ios 15 15"), 2, &["ios", "macOS"]);
}

#[test]
fn each_option_has_one_row_and_those_with_no_effect_are_documented() {
    let (manual, mut seen) = (include_str!("../../../docs/macos.md"), HashSet::new());
    for (names, action) in options::TABLES.iter().copied().flatten() {
        for name in names.split_whitespace() {
            assert!(seen.insert(name), "{name}");
            let is_ignored = matches!(action, Action::Ignored | Action::IgnoredValue);
            assert!(!is_ignored || manual.contains(&format!("`-{}`", name.trim_end_matches(['*', '=']))), "{name}");
        }
    }
}
