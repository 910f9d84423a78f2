//! Exports, headers, carriers and diffs, through the library.

#[path = "../common/mod.rs"]
pub mod common;
mod debug_files;
#[cfg(target_os = "linux")]
mod gate;
mod layouts;
mod stored;

use std::sync::LazyLock;

use common::Scratch;
use downhaul::inspect::{Carrier, Exclusion, ExportKind, Interface};
use downhaul::{Link, Linked, Object};
use pretty_assertions::assert_eq;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;

fn seeded(cases: u32) -> ProptestConfig {
    ProptestConfig { cases, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() }
}

/// A link of the stored neutral object, with one piece of its JSON replaced.
fn demo(from: &str, to: &str) -> Link {
    let object = Object::from_json(stored::OBJECT.replace(from, to).as_bytes()).unwrap();
    Link::shared("demo").target("linux-x86_64".parse().unwrap()).object(object)
}

fn carried(link: Link) -> Linked {
    link.configure(|settings| settings.carrier = Some("build.json".into())).run().unwrap()
}

fn carrier(linked: &Linked) -> &[u8] {
    linked.files().last().unwrap().1
}

#[test]
fn a_neutral_objects_library_describes_itself() {
    let library = Interface::bytes("libdemo.so", demo("", "").run().unwrap().bytes());
    let exports: Vec<_> = library.exports().unwrap().rows.into_iter().map(|row| (row.name, row.kind)).collect();
    let (function, data) = (ExportKind::Function, ExportKind::Data);
    assert_eq!(exports, [("bare".into(), function), ("origin".into(), data), ("run".into(), function)]);
    let rows = library.header().unwrap().rows;
    assert_eq!(rows[0].reason, Some(Exclusion::NoPrototype));
    assert_eq!(rows[1].prototype.as_deref(), Some("extern struct point origin;"));
    assert_eq!(
        (rows[2].symbol.as_deref(), rows[2].prototype.as_deref()),
        (Some("first"), Some("int run(struct point *p);"))
    );
}

#[test]
fn a_link_in_memory_is_carried_and_compared() {
    let (old, new) = (carried(demo("", "")), carried(demo(r#""name": "y""#, r#""name": "z""#)));
    assert_eq!(old.bytes(), demo("", "").run().unwrap().bytes());
    assert!(Carrier::verify_bytes("old", carrier(&old)).unwrap().summary_json().contains("demo.toy"));
    let delta = Interface::bytes("old", carrier(&old)).diff(&Interface::bytes("new", carrier(&new))).unwrap();
    assert_eq!(
        (&delta.exports.changed, &delta.inputs.changed),
        (&vec!["origin".into(), "run".into()], &vec!["demo.toy".into()])
    );
    assert!(delta.to_string().contains("- int y;  /* at byte 4 */\n      + int z;"), "{delta}");
    assert!(!delta.breaking && delta.check().is_ok());
}

#[test]
fn a_plan_is_the_same_link_as_the_builders() {
    let plan = "\u{feff}{\"target\": \"linux-x86_64\",\r\n\"kind\": \"shared\", \"output\": \"libdemo.so\"}";
    let link = Link::from_plan(plan.as_bytes()).unwrap().bytes("demo.json", stored::OBJECT);
    assert_eq!(link.run().unwrap().bytes(), demo("", "").run().unwrap().bytes());
    let error = Link::from_plan(br#"{"inputs": [{"file": "a.o"}, {"folder": "b"}]}"#).unwrap_err();
    assert!(error.to_string().starts_with("plan.inputs[1]: unknown variant `folder`"), "{error}");
}

#[test]
fn no_name_becomes_code() {
    let scratch = Scratch::default();
    for name in ["*/ #error /*", "x; } int y = z; struct {", "??/", "\\\n#error", "__attribute__", "int", "9", "é"] {
        for part in ["point", "x", "p", "run", "int"] {
            let link = demo(&format!(r#""name": "{part}""#), &format!(r#""name": {}"#, serde_json::Value::from(name)));
            let header = Interface::bytes(name, link.run().unwrap().bytes()).header().unwrap();
            assert!(header.rows.iter().any(|row| row.name == "origin" && row.reason.is_none()));
            scratch.write(&format!("{}.c", blake3::hash(header.text.as_bytes())), header.text);
        }
    }
    scratch.run("cc -std=c11 -Wall -Werror -fsyntax-only ./*.c");
}

static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(|| demo("", "").run().unwrap().bytes().into());
static CARRIER: LazyLock<Vec<u8>> = LazyLock::new(|| carrier(&carried(demo("", ""))).into());

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn a_damaged_library_is_read_or_refused(changes in prop::collection::vec((any::<Index>(), any::<u8>()), 1..4)) {
        // Zeros are mostly padding.
        let (mut bytes, places) = (LIBRARY.clone(), Vec::from_iter((0..LIBRARY.len()).filter(|&at| LIBRARY[at] != 0)));
        changes.iter().for_each(|(place, byte)| bytes[*place.get(&places)] = *byte);
        let damaged = Interface::bytes("damaged", bytes);
        let outcomes = [damaged.header().err(), damaged.diff(&Interface::bytes("sound", &**LIBRARY)).err()];
        for error in outcomes.into_iter().flatten() {
            prop_assert!(error.to_string().contains("damaged") && error.exit_status() <= 2, "{error}");
        }
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn no_changed_carrier_verifies(place in any::<Index>(), flip in 1..128u8) {
        let mut bytes = CARRIER.clone();
        *place.get_mut(&mut bytes) ^= flip;
        prop_assert_eq!(Carrier::verify_bytes("changed", &bytes).unwrap_err().exit_status(), 1);
    }
}
