//! Lowered objects are lifted again through the library.

use downhaul::inspect::{Interface, Lift};
use downhaul::{ExportScope, Kind, Link, Object};

use crate::common::Scratch;
use crate::returning;

fn lowered(target: &str) -> Vec<u8> {
    let mut object = Object::new(target.parse().unwrap());
    object.define(returning("answer", 42).lines("answer.toy", [(0, 7)]).export()).unwrap();
    object.define(returning("inner", 1)).unwrap();
    Link::named("answer", Kind::Object).object(object).run().unwrap().bytes().to_vec()
}

#[test]
fn exports_and_lines_move_between_each_pair_of_systems() {
    let targets = ["linux-x86_64", "darwin-x86_64", "windows-x86_64"];
    for (from, to) in targets.into_iter().flat_map(|from| targets.map(|to| (from, to))) {
        let lifted = Lift::bytes("answer.o", lowered(from)).to(to.parse().unwrap()).run().unwrap();
        assert!(lifted.warnings().is_empty(), "{from} to {to}: {:?}", lifted.warnings());
        assert!(lifted.object().to_json().unwrap().contains("answer.toy"), "{from} to {to}");
        let library = Link::shared("answer").object(lifted.into_object()).run().unwrap();
        let rows = Interface::bytes("answer", library.bytes()).exports().unwrap().rows;
        assert_eq!(rows.iter().map(|row| &row.name).collect::<Vec<_>>(), ["answer"], "{from} to {to}");
    }
}

#[test]
fn a_cut_object_is_refused_by_name() {
    for target in ["linux-x86_64", "darwin-x86_64", "windows-x86_64"] {
        let whole = lowered(target);
        for size in [0, 3, 40, whole.len() / 2] {
            let error = Lift::bytes("cut.o", &whole[..size]).run().unwrap_err();
            assert!(error.exit_status() == 1 && error.to_string().contains("cut.o"), "{target}, {size}: {error}");
        }
    }
}

#[test]
fn the_json_never_replaces_its_object() {
    let (scratch, bytes) = (Scratch::default(), lowered("linux-x86_64"));
    scratch.write("answer.o", &bytes);
    let lifted = Lift::file(scratch.path("answer.o")).run().unwrap();
    lifted.write_to(scratch.path("answer.o")).unwrap_err();
    lifted.write_to(scratch.path("answer.json")).unwrap();
    assert!(scratch.read("answer.o") == bytes);
    assert!(scratch.read("answer.json") == lifted.object().to_json().unwrap().as_bytes());
}

#[test]
fn an_export_that_is_a_mere_symbol_stays_out_of_a_list() {
    for (scope, count) in [(ExportScope::Visible, 1), (ExportScope::Listed, 0)] {
        let link = Link::shared("answer").target("linux-x86_64".parse().unwrap());
        let link = link.bytes("lifted.json", include_str!("../stored/0.2.0/lifted.json"));
        let library = link.configure(|settings| settings.export_scope = Some(scope)).run().unwrap();
        assert_eq!(Interface::bytes("answer", library.bytes()).exports().unwrap().rows.len(), count);
    }
}
