//! A neutral object's exports mean the same in a direct link, through JSON, and after `-k object` or `-k static`.

use downhaul::inspect::Interface;
use downhaul::{Definition, Export, ExportScope, Kind, Link, Object, Target};
use object::read::elf::ElfFile64;
use object::{Endianness, Object as _, ObjectSymbol as _};
use pretty_assertions::assert_eq;

fn defining(target: Target, names: &[&str]) -> Object {
    let mut object = Object::new(target);
    for name in names {
        object.define(Definition::data(*name, [1; 4])).unwrap();
    }
    object
}

/// The library that each way gives, from an object with these exports and one that defines `elsewhere`.
fn each_way(target: &str, kind: Kind, exports: &[Export], more: impl Fn(Link) -> Link) -> Vec<Vec<u8>> {
    let target = target.parse().unwrap();
    let mut object = defining(target, &["first", "second", "third"]);
    exports.iter().for_each(|export| object.export(export.clone()).unwrap());
    let object = Object::from_json(object.to_json().unwrap()).unwrap();
    let lowered =
        |kind, object| Link::named("part", kind).target(target).object(object).run().unwrap().bytes().to_vec();
    let start = || {
        let link = Link::named("demo", kind).target(target).configure(|settings| {
            (settings.keep, settings.export_scope) = (vec!["first".into()], Some(ExportScope::Listed));
        });
        more(link.bytes("other.a", lowered(Kind::Static, defining(target, &["elsewhere"]))))
    };
    let later = [Kind::Object, Kind::Static].map(|kind| start().bytes("part", lowered(kind, object.clone())));
    later.into_iter().chain([start().object(object)]).map(|link| link.run().unwrap().bytes().to_vec()).collect()
}

fn names(library: Vec<u8>) -> Vec<String> {
    Interface::bytes("library", library).exports().unwrap().rows.into_iter().map(|row| row.name).collect()
}

fn exports() -> [Export; 5] {
    [
        Export::new("first").symbol("second").since("V2"),
        Export::new("first").compat("V1"),
        Export::new("third").compat("V1"),
        Export::new("borrowed").symbol("elsewhere"),
        Export::new("a,b").symbol("second").since("V1").ordinal(7),
    ]
}

#[test]
fn elf_has_every_version() {
    for library in each_way("linux-x86_64", Kind::Shared, &exports(), |link| link) {
        let file = ElfFile64::<Endianness>::parse(&*library).unwrap();
        let (endian, sections) = (file.endian(), file.elf_section_table());
        let versions = sections.versions(endian, &*library).unwrap().unwrap();
        let mut found = Vec::new();
        for symbol in file.dynamic_symbols() {
            let index = versions.version_index(endian, symbol.index());
            let version = versions.version(index.index()).unwrap().map_or(&[][..], |version| version.name());
            let mark = if index.is_hidden() { "@" } else { "@@" };
            found.push((format!("{}{mark}{}", symbol.name().unwrap(), version.escape_ascii()), symbol.address()));
        }
        found.sort();
        let (names, addresses): (Vec<_>, Vec<_>) = found.into_iter().unzip();
        assert_eq!(names, ["a,b@@V1", "borrowed@@", "first@@V2", "first@V1", "third@V1"]);
        assert!(addresses[0] == addresses[2] && addresses[2] != addresses[3]);
    }
}

#[test]
fn other_formats_have_the_default_versions() {
    let targets =
        [("windows-x86_64", Kind::Shared), ("darwin-aarch64", Kind::Shared), ("freestanding-wasm32", Kind::Module)];
    for (target, kind) in targets {
        for library in each_way(target, kind, &exports(), |link| link) {
            assert_eq!(names(library), ["a,b", "borrowed", "first"], "{target}");
        }
    }
}

#[test]
fn a_dylib_forwards() {
    let target = "darwin-aarch64".parse().unwrap();
    let behind = Link::shared("behind").object(defining(target, &["far"])).export(Export::new("far")).run().unwrap();
    let exports = [Export::new("near").forward("libbehind", "far")];
    let with_library = |link: Link| link.bytes("libbehind.dylib", behind.bytes());
    for library in each_way("darwin-aarch64", Kind::Shared, &exports, with_library) {
        assert_eq!(names(library), ["near"]);
    }
}
