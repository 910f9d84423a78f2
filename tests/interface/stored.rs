//! Files that released versions wrote or read. They never change, and every later version must open them.

use std::collections::BTreeSet;
use std::fs;

use downhaul::inspect::{Carrier, Interface};
use downhaul::{Format, Kind, Link, Object};
use pretty_assertions::assert_eq;
use serde_json::Value;

use crate::common::repository;

pub const OBJECT: &str = include_str!("../stored/0.1.0/object.json");

#[test]
fn the_carrier_opens() {
    let path = repository().join("tests/stored/0.1.0/carrier.json");
    // Only a later version may make other bytes of it, and then it says which version did not.
    if let Err(error) = Carrier::verify_file(&path) {
        assert!(error.exit_status() == 2 && error.to_string().contains("downhaul 0.1.0"), "{error}");
    }
    let link = Link::shared("demo").target("linux-x86_64".parse().unwrap()).bytes("object.json", OBJECT);
    let today = link.configure(|settings| settings.carrier = Some("today.json".into())).run().unwrap();
    let delta = Interface::file(path).diff(&Interface::bytes("today.json", crate::carrier(&today))).unwrap();
    assert_eq!((delta.exports, delta.inputs), Default::default());
}

#[test]
fn the_neutral_object_links() {
    let link = Link::shared("demo").target("linux-x86_64".parse().unwrap()).bytes("object.json", OBJECT);
    let header = Interface::bytes("libdemo.so", link.run().unwrap().bytes()).header().unwrap();
    assert!(header.text.contains("struct point {\n    int x;\n    int y;\n};"), "{}", header.text);
}

#[test]
fn the_layout_file_places_an_image() {
    let link = Link::executable("demo").target("freestanding-x86_64".parse().unwrap()).bytes("object.json", OBJECT);
    let link = link.configure(|settings| {
        settings.layout = Some(repository().join("tests/stored/0.1.0/board.layout"));
        (settings.format, settings.entry) = (Some(Format::Flat), Some("first".into()));
        (settings.keep, settings.carrier) = (vec!["origin".into()], Some("build.json".into()));
    });
    let linked = link.run().unwrap();
    let image = linked.bytes();
    assert_eq!((image.len(), &image[..4]), (0x200, &b"\x55\x48\x89\xe5"[..]));
    assert_eq!(image[0x100..0x109], [3, 0, 0, 0, 4, 0, 0, 0, 0xff]);
    let summary = Carrier::verify_bytes("build.json", crate::carrier(&linked)).unwrap().summary_json();
    assert!(summary.contains(r#""layout":"board.layout""#), "{summary}");
}

#[test]
fn every_key_of_a_neutral_object_is_read_and_written_again() {
    for (file, target, kind, exports) in [
        ("x86_64.json", "linux-x86_64", Kind::Shared, &["choice", "misses_address", "run"][..]),
        ("aarch64.json", "windows-aarch64", Kind::Shared, &["nap", "signs"]),
        ("wasm32.json", "freestanding-wasm32", Kind::Module, &["same"]),
    ] {
        let object = Object::from_json(fs::read(repository().join("tests/stored/0.1.0").join(file)).unwrap()).unwrap();
        let again = Object::from_json(object.to_json().unwrap()).unwrap();
        let link = |object| Link::named("demo", kind).target(target.parse().unwrap()).object(object).run().unwrap();
        let [first, second] = [object, again].map(link);
        assert!(first.bytes() == second.bytes(), "{file}");
        let rows = Interface::bytes(file, first.bytes()).exports().unwrap().rows;
        assert_eq!(rows.iter().map(|row| &row.name).collect::<Vec<_>>(), exports);
    }
}

#[test]
fn every_key_of_a_plan_is_read() {
    Link::from_plan_file(repository().join("tests/stored/0.1.0/plan.json")).map(drop).unwrap();
}

#[test]
fn a_lowered_object_keeps_its_imports() {
    let link = Link::shared("root").target("linux-x86_64".parse().unwrap());
    let linked = link.file(repository().join("tests/stored/0.2.0/importing.o")).run().unwrap();
    let holds = |text: &str| linked.bytes().windows(text.len()).any(|window| window == text.as_bytes());
    assert!(holds("libm.so.6") && holds("GLIBC_2.2.5") && holds("cube_root"));
}

/// So a version that adds a key stores a file that uses it.
#[test]
fn the_stored_files_use_every_published_key() {
    let read = |path| serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    let versions = fs::read_dir(repository().join("tests/stored")).unwrap();
    let files = versions.flat_map(|version| fs::read_dir(version.unwrap().path()).unwrap());
    let stored = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "json"));
    let stored = Value::Array(stored.map(read).collect());
    let used: BTreeSet<_> = entries(&stored).into_iter().map(|(key, _)| key).collect();
    for name in ["object", "plan", "build"] {
        let schema = read(repository().join(format!("docs/schemas/{name}.v1.json")));
        let lists = entries(&schema).into_iter().filter(|&(key, _)| key == "properties");
        let keys = lists.filter_map(|(_, list)| list.as_object()).flat_map(|list| list.keys());
        assert_eq!(keys.filter(|key| !used.contains(key)).collect::<Vec<_>>(), [""; 0], "{name}");
    }
}

/// At any depth.
fn entries(json: &Value) -> Vec<(&String, &Value)> {
    match json {
        Value::Object(own) => own.iter().chain(own.values().flat_map(entries)).collect(),
        Value::Array(items) => items.iter().flat_map(entries).collect(),
        _ => Vec::new(),
    }
}
