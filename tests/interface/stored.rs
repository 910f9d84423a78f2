//! Files that version 0.1.0 wrote or read. They never change, and every later version must open them.

use downhaul::{Carrier, Format, Interface, Link};
use pretty_assertions::assert_eq;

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
    let summary = Carrier::verify_bytes("build.json", crate::carrier(&linked)).unwrap().summary(None).unwrap();
    assert!(summary.contains(r#""layout":"board.layout""#), "{summary}");
}
