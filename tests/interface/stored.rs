//! Files that released versions wrote or read. They never change, and every later version must open them.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use downhaul::inspect::{Carrier, Interface};
use downhaul::{Definition, Format, Kind, Link, Object, Reloc, SymbolKind};
use pretty_assertions::assert_eq;
use serde_json::Value;

use crate::common::{Scratch, repository};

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

/// It has every key, so no one link can grant all of it: only a program has a linkage, only a library has an
/// interface, and ELF has no forwarders.
#[test]
fn the_plan_with_every_key_links_a_program_and_a_library() {
    let path = repository().join("tests/stored/0.1.0/plan.json");
    Link::from_plan_file(&path).map(drop).unwrap();
    for (kind, left_out, exporter) in [("bin", "interface", "demo"), ("shared", "linkage", "stub.so")] {
        let mut plan = read_json(&path);
        plan["kind"] = kind.into();
        plan.as_object_mut().unwrap().remove(left_out).unwrap();
        plan["exports"].as_array_mut().unwrap().retain(|export| export != "nap,FORWARD=kernel32.Sleep");
        let scratch = folder_for_the_plan();
        scratch.write("plan.json", plan.to_string());
        scratch.run("$DOWNHAUL link --plan plan.json");

        let exports = Interface::file(scratch.path(exporter)).exports().unwrap().rows;
        assert_eq!(exports.iter().map(|row| &row.name).collect::<Vec<_>>(), ["run", "table"], "{kind}");
        let map = String::from_utf8(scratch.read("demo.map")).unwrap();
        assert!(["libc.a", "__mach_timing_mode_required", "unused"].iter().all(|name| map.contains(name)), "{map}");
        let tables = scratch.run("$DOWNHAUL dump demo");
        let naming = if kind == "bin" { "/lib/ld-musl-riscv64.so.1" } else { "libdemo.so.1" };
        assert!([naming, "$ORIGIN", "0x40000"].iter().all(|text| tables.contains(text)), "{tables}");
        Carrier::verify_file(scratch.path("build.json")).unwrap();
    }
}

/// Holds the files that 0.1.0's plan names.
fn folder_for_the_plan() -> Scratch {
    let target = "linux-riscv64".parse().unwrap();
    let ret = 0x0000_8067u32.to_le_bytes();
    // auipc t1, 0; jr t1
    let tail_call = [0x0000_0317u32, 0x0003_0067].map(u32::to_le_bytes).concat();
    let [mut start, mut libc] = [target; 2].map(Object::new);
    libc.define(Definition::function("pause", ret)).unwrap();
    let pause = start.declare("pause", SymbolKind::Function).unwrap();
    start.define(Definition::function("begin", tail_call).relocation(0, Reloc::Call, pause, 0)).unwrap();
    start.define(Definition::function("demo_run", ret)).unwrap();
    start.define(Definition::function("unused", ret)).unwrap();
    start.define(Definition::zeroed("table", 8)).unwrap();

    let scratch = Scratch::default();
    fs::create_dir_all(scratch.path("root/opt/lib")).unwrap();
    for (path, kind, object) in [("start.o", Kind::Object, start), ("root/opt/lib/libc.a", Kind::Static, libc)] {
        scratch.write(path, Link::named("input", kind).object(object).run().unwrap().bytes());
    }
    scratch.write("demo.def", "EXPORTS\n  table DATA\n");
    scratch.write("board.layout", "base = 0x40000\n");
    scratch
}

#[test]
fn the_plan_for_a_glibc_release_links() {
    let (stored, scratch) = (repository().join("tests/stored/0.2.0"), Scratch::default());
    for name in ["plan.json", "importing.o"] {
        fs::copy(stored.join(name), scratch.path(name)).unwrap();
    }
    scratch.run("$DOWNHAUL link --plan plan.json");
    let exports = Interface::file(scratch.path("libroot.so")).exports().unwrap().rows;
    assert_eq!(exports.iter().map(|row| &row.name).collect::<Vec<_>>(), ["cube_root"]);
}

#[test]
fn the_plan_with_versioned_exports_links() {
    let (stored, scratch) = (repository().join("tests/stored/0.2.0"), Scratch::default());
    for name in ["versioned-plan.json", "versioned.json"] {
        fs::copy(stored.join(name), scratch.path(name)).unwrap();
    }
    let tables = scratch.run("$DOWNHAUL link --plan versioned-plan.json && $DOWNHAUL dump libfoo.so");
    assert!(tables.contains("FOO_1.0") && tables.contains("FOO_1.1"), "{tables}");
}

#[test]
fn the_plan_for_a_release_links() {
    let (stored, scratch) = (repository().join("tests/stored/0.2.0"), Scratch::default());
    for name in ["release-plan.json", "importing.o"] {
        fs::copy(stored.join(name), scratch.path(name)).unwrap();
    }
    scratch.write("root.map", "ROOT_1 { global: cube_root; };");
    scratch.run("$DOWNHAUL link importing.o -t linux-x86_64 -k static -o parts.a");
    let tables = scratch.run("$DOWNHAUL link --plan release-plan.json && $DOWNHAUL dump libroot.so");
    assert!(tables.contains("ROOT_1") && !tables.contains(".symtab"), "{tables}");
}

#[test]
fn the_plan_with_a_timing_report_links() {
    let (stored, scratch) = (repository().join("tests/stored/0.2.0"), Scratch::default());
    for name in ["timing-plan.json", "importing.o"] {
        fs::copy(stored.join(name), scratch.path(name)).unwrap();
    }
    let report = scratch.run("$DOWNHAUL link --plan timing-plan.json && cat timing.json");
    assert!(report.contains(r#""hazards":[],"marked":["importing.o"]"#), "{report}");
}

#[test]
fn the_plan_that_folds_and_orders_links() {
    let (stored, scratch) = (repository().join("tests/stored/0.2.0"), Scratch::default());
    for name in ["folding-plan.json", "importing.o", "order.txt"] {
        fs::copy(stored.join(name), scratch.path(name)).unwrap();
    }
    let exports = scratch.run("$DOWNHAUL link --plan folding-plan.json && $DOWNHAUL exports libroot.so");
    assert!(exports.contains("cube_root"), "{exports}");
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
    let versions = fs::read_dir(repository().join("tests/stored")).unwrap();
    let files = versions.flat_map(|version| fs::read_dir(version.unwrap().path()).unwrap());
    let stored = files.map(|file| file.unwrap().path()).filter(|path| path.extension().is_some_and(|it| it == "json"));
    let stored = Value::Array(stored.map(read_json).collect());
    let used: BTreeSet<_> = entries(&stored).into_iter().map(|(key, _)| key).collect();
    for name in ["object", "plan", "build"] {
        let schema = read_json(repository().join(format!("docs/schemas/{name}.v1.json")));
        let lists = entries(&schema).into_iter().filter(|&(key, _)| key == "properties");
        let keys = lists.filter_map(|(_, list)| list.as_object()).flat_map(|list| list.keys());
        assert_eq!(keys.filter(|key| !used.contains(key)).collect::<Vec<_>>(), [""; 0], "{name}");
    }
}

fn read_json(path: impl AsRef<Path>) -> Value {
    serde_json::from_slice(&fs::read(path).unwrap()).unwrap()
}

/// At any depth.
fn entries(json: &Value) -> Vec<(&String, &Value)> {
    match json {
        Value::Object(own) => own.iter().chain(own.values().flat_map(entries)).collect(),
        Value::Array(items) => items.iter().flat_map(entries).collect(),
        _ => Vec::new(),
    }
}
