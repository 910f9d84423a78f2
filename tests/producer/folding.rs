//! Identical code folding of neutral objects, whose relocations show whose addresses they take.

use downhaul::{Definition, Icf, Kind, Link, Object, Reloc};

use crate::{calling, returning};

const PAIRS: [&str; 3] = ["leaf", "caller", "taken"];

fn twins(target: &str) -> Object {
    let mut object = Object::new(target.parse().unwrap());
    for twin in ["a", "b"] {
        let leaf = object.define(returning(&format!("leaf_{twin}"), 1)).unwrap();
        object.define(calling(&format!("caller_{twin}")).relocation(2, Reloc::Call, leaf, 0)).unwrap();
        let taken = object.define(returning(&format!("taken_{twin}"), 2)).unwrap();
        let pointer = Definition::data(format!("pointer_{twin}"), [0; 8]).align(8);
        object.define(pointer.relocation(0, Reloc::Abs64, taken, 0).export()).unwrap();
    }
    object
}

/// The pairs that the map shows at one address.
fn folded(link: Link, icf: Icf) -> Vec<&'static str> {
    let link = link.configure(|settings| {
        (settings.icf, settings.map, settings.no_gc_sections) = (Some(icf), Some("map.txt".into()), true);
    });
    let linked = link.run().unwrap();
    let (_, map) = linked.files().find(|(path, _)| path.ends_with("map.txt")).unwrap();
    let map = str::from_utf8(map).unwrap();
    let address = |name: String| map.lines().find(|line| line.ends_with(&name)).unwrap().split(' ').next();
    PAIRS.into_iter().filter(|pair| address(format!("{pair}_a")) == address(format!("{pair}_b"))).collect()
}

#[test]
fn safe_folding_spares_only_the_functions_whose_address_is_taken() {
    for target in ["linux-x86_64", "windows-x86_64", "darwin-x86_64"] {
        let direct = || Link::shared("twins").object(twins(target));
        assert_eq!(folded(direct(), Icf::None), [""; 0], "{target}");
        assert_eq!(folded(direct(), Icf::Safe), ["leaf", "caller"], "{target}");
        assert_eq!(folded(direct(), Icf::All), PAIRS, "{target}");

        let lowered = Link::named("twins", Kind::Object).object(twins(target)).run().unwrap();
        let later = Link::shared("twins").target(target.parse().unwrap()).bytes("twins.o", lowered.bytes());
        assert_eq!(folded(later, Icf::Safe), ["leaf", "caller"], "{target}");
    }
}

#[test]
fn constant_time_code_is_never_folded() {
    for target in ["linux-x86_64", "windows-x86_64", "darwin-x86_64"] {
        let mut object = twins(target);
        object.set_needs_dit(true);
        assert_eq!(folded(Link::shared("twins").object(object), Icf::All), [""; 0], "{target}");
    }
}
