use std::path::PathBuf;

use pretty_assertions::assert_eq;
use proptest::prelude::*;

use super::*;
use crate::model::testing::{assert_refused, jumble, seeded};

fn plan(line: &str) -> Result<Plan> {
    Ok(parse(&line.split(' ').map(Into::into).collect::<Vec<_>>())?.plan.unwrap())
}

#[test]
fn options_take_either_prefix_in_any_case_and_paths_may_start_with_a_slash() {
    let plan = plan("/DLL -Opt:NoRef /tmp/first.obj /Machine:ARM64 /b.obj /tmp/first.obj").unwrap();
    assert_eq!(
        (plan.kind, plan.target.arch, plan.gc_sections, plan.inputs.len()),
        (Kind::Shared, Arch::Aarch64, false, 2)
    );
    assert_eq!((plan.output, plan.pe.usual_interface), (PathBuf::from("first.dll"), Some("first.lib".into())));
}

#[test]
fn debug_information_turns_collection_off_unless_it_is_asked_for() {
    let settings = |line| plan(line).map(|it| (it.gc_sections, it.strip, it.pe.pdb.is_wanted)).unwrap();
    assert_eq!(settings("a.obj"), (true, Strip::All, false));
    assert_eq!(settings("a.obj /debug:dwarf"), (false, Strip::Nothing, false));
    assert_eq!(settings("a.obj /opt:ref,icf=2 /debug"), (true, Strip::Nothing, true));
}

#[test]
fn a_wrong_option_is_named() {
    assert_refused(plan("a.obj /frobnicate:1"), 1, &["/frobnicate"]);
    assert_refused(plan("a.obj /OUT b.exe"), 1, &["/OUT", "needs a value"]);
    assert_refused(plan("a.obj /base:0x1234"), 1, &["/base", "0x10000"]);
    assert_refused(plan("a.obj /noentry"), 1, &["/DLL"]);
    assert_refused(plan("a.obj /machine:arm64ec"), 2, &["arm64ec"]);
    assert_refused(plan("a.obj /GENPROFILE"), 2, &["/GENPROFILE"]);
}

#[test]
fn a_response_file_may_be_utf16() {
    let text = "\u{feff}/out:\"é ü.exe\"\r\nC:\\a.obj";
    for order in [u16::to_le_bytes, u16::to_be_bytes] {
        let bytes: Vec<_> = text.encode_utf16().flat_map(order).collect();
        assert_eq!(split(&bytes).unwrap(), ["/out:é ü.exe", "C:\\a.obj"]);
    }
    assert!(split(b"a\0b\0").is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn any_value_is_taken_or_refused(value in jumble(&["", ",", "=", "é", "no", "0x10000", "1.2", "embed", "!", "@", "."])) {
        for name in options::TABLES.iter().copied().flatten().flat_map(|(names, _)| names.split(' ')) {
            if let Err(error) = parse(&["a.obj".into(), format!("/{name}:{value}").into()]) {
                prop_assert!(error.to_string().to_lowercase().contains(name), "{error}");
            }
        }
    }
}
