//! Imports point one way, and the shared phases of a link know no format.

use std::fs;
use std::path::{Path, PathBuf};

use pretty_assertions::assert_eq;

/// The layers below `lowering`, and what each may use. The compiler keeps `cli`, a crate of its own, on top.
const LAYERS: [(&str, &[&str]); 4] = [
    ("model", &["model"]),
    ("exports", &["exports", "model"]),
    ("dwarf", &["dwarf", "model"]),
    ("tls", &["tls", "model"]),
];

const FORMATS: [&str; 7] = ["elf", "coff", "pe", "mach", "macho", "wasm", "spirv"];

#[test]
fn imports_point_one_way() {
    let mut offences = Vec::new();
    for (layer, allowed) in LAYERS {
        for (path, code) in sources(Path::new(layer)) {
            let depth = path.components().count() - usize::from(path.ends_with("mod.rs"));
            let used = names_from_root(&code, depth).into_iter().filter(|name| !allowed.contains(&&**name));
            offences.extend(used.map(|name| format!("{} uses {name}", path.display())));
        }
    }
    assert_eq!(offences, [""; 0]);
}

#[test]
fn shared_phases_name_no_format() {
    let mut offences = Vec::new();
    for (path, code) in sources(Path::new("lowering/link")) {
        offences.extend(formats_named(&code).iter().map(|format| format!("{} names {format}", path.display())));
    }
    assert_eq!(offences, [""; 0]);
}

#[test]
fn every_way_to_the_root_is_seen() {
    let code =
        "use crate::{model::{A, B}, tls}; use super::x; pub(crate) fn f() { super::super::dwarf::g(crate::Error) }";
    assert_eq!(names_from_root(code, 2), ["model", "tls", "Error", "dwarf"]);
}

#[test]
fn formats_are_seen_in_any_spelling() {
    assert_eq!(formats_named("Self::is_elf(&self, Type, MachOFile, PE_MAGIC, Wasm32)"), ["elf", "mach", "pe", "wasm"]);
}

/// Each file under a folder of `src`: its path from there, and its code less comments and tests.
fn sources(folder: &Path) -> Vec<(PathBuf, String)> {
    let root = Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let mut found = Vec::new();
    for entry in fs::read_dir(root.join(folder)).unwrap() {
        let path = folder.join(entry.unwrap().file_name());
        if root.join(&path).is_dir() {
            found.extend(sources(&path));
        } else if path.extension() == Some("rs".as_ref()) && !path.ends_with("tests.rs") {
            let text = fs::read_to_string(root.join(&path)).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            found.push((path, code.map(|line| line.split("//").next().unwrap()).collect::<Vec<_>>().join(" ")));
        }
    }
    found
}

/// What code in a module `depth` below the crate's root takes from the root.
fn names_from_root(code: &str, depth: usize) -> Vec<String> {
    let roots = ["crate::".to_owned(), "super::".repeat(depth)];
    let paths = roots.iter().flat_map(|root| code.split(root.as_str()).skip(1));
    paths.flat_map(first_names).collect()
}

/// The first name of a path, or of each path in a `{group}`.
fn first_names(path: &str) -> Vec<String> {
    let name =
        |text: &str| text.trim_start().chars().take_while(|&c| c.is_alphanumeric() || "_*".contains(c)).collect();
    let mut names: Vec<String> = vec![name(path)];
    let mut depth = 0;
    for (at, character) in path.char_indices() {
        depth += i32::from(character == '{') - i32::from(character == '}');
        match (depth, character) {
            (..=0, _) => break,
            (1, '{' | ',') => names.push(name(&path[at + 1..])),
            _ => {}
        }
    }
    names.retain(|name| !name.is_empty());
    names
}

fn formats_named(code: &str) -> Vec<String> {
    let mut spaced = String::new();
    for character in code.chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    let words = spaced.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase);
    words.filter(|word| FORMATS.contains(&&**word)).collect()
}
