//! Debug files through the library: in memory, and written afterwards.

use downhaul::inspect::Interface;
use downhaul::{Link, Linked, Strip};

use crate::common::Scratch;
use crate::stored::OBJECT;

const KINDS: [(&str, &str); 3] =
    [("linux-x86_64", "demo.debug"), ("windows-x86_64", "demo.debug"), ("darwin-x86_64", "demo.dSYM")];

fn split(target: &str, debug_file: &str, json: &str) -> Linked {
    let link = Link::shared("demo").target(target.parse().unwrap()).output("demo").bytes("object.json", json);
    link.configure(|it| (it.debug_file, it.strip) = (Some(debug_file.into()), Some(Strip::All))).run().unwrap()
}

/// The stored object, with another tag for its struct.
fn renamed(tag: &str) -> String {
    OBJECT.replace("\"point\"", &format!("\"{tag}\""))
}

fn dwarf(linked: &Linked) -> &[u8] {
    linked.files().nth(1).unwrap().1
}

#[test]
fn a_debug_file_in_memory_describes_only_its_own_build() {
    for (target, name) in KINDS {
        let [own, other] = [OBJECT, &renamed("place")].map(|json| split(target, name, json));
        let library = Interface::bytes("demo", own.bytes());
        assert!(!library.header().unwrap().text.contains("struct point"), "{target}");
        let header = library.clone().debug_bytes(name, dwarf(&own)).header().unwrap();
        assert!(header.text.contains("int run(struct point *p);"), "{target}");
        assert_eq!(library.debug_bytes(name, dwarf(&other)).header().unwrap_err().exit_status(), 1, "{target}");
    }
}

#[test]
fn a_debug_file_is_written_with_its_image_and_replaces_an_old_one() {
    for (target, name) in KINDS {
        let scratch = Scratch::default();
        for tag in ["point", "place"] {
            split(target, name, &renamed(tag)).write_to(scratch.path("")).unwrap();
            let header = Interface::file(scratch.path("demo")).header().unwrap();
            assert!(header.text.contains(&format!("int run(struct {tag} *p);")), "{target}");
        }
    }
}
