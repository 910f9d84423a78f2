//! Imports point one way between folders, circles of files are small, and the shared phases of a link know no format.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::fs;
use std::path::Path;

use proc_macro2::{Delimiter, TokenStream, TokenTree};

/// The library's folders, and what each may use. The compiler keeps `cli`, a crate of its own, on top.
const LAYERS: [(&str, &[&str]); 9] = [
    ("api", &["inspection", "lowering", "exports", "dwarf", "codeview", "tls", "files", "model"]),
    ("inspection", &["lowering", "exports", "dwarf", "codeview", "tls", "files", "model"]),
    ("lowering", &["exports", "dwarf", "codeview", "tls", "files", "model"]),
    ("exports", &["model"]),
    ("dwarf", &["model"]),
    ("codeview", &["model"]),
    ("tls", &["model"]),
    ("files", &["model"]),
    ("model", &[]),
];

const LARGEST_CIRCLE: usize = 12;

const FORMATS: [&str; 7] = ["elf", "coff", "pe", "mach", "macho", "wasm", "spirv"];

#[test]
fn each_layer_uses_only_those_below_it() {
    let is_allowed = |Import { from, to, .. }: &Import| {
        let (user, used) = (step(from, 0), step(to, 0));
        user == used || LAYERS.iter().any(|(layer, below)| *layer == user && below.contains(&used))
    };
    refuse(imports(&library()).iter().filter(|import| !is_allowed(import)).map(Import::describe));
}

#[test]
fn imports_point_one_way_between_folders() {
    refuse(two_way_folders(&imports(&library())));
}

#[test]
fn no_circle_holds_more_than_a_dozen_files() {
    refuse(large_circles(&imports(&library()), LARGEST_CIRCLE));
}

#[test]
fn shared_phases_name_no_format() {
    let library = library();
    let shared = library.iter().filter(|(path, _)| path.starts_with("lowering/link/"));
    refuse(shared.flat_map(|(path, code)| formats_named(code).into_iter().map(move |it| format!("{path} names {it}"))));
}

#[test]
fn a_broken_rule_is_reported_with_its_imports() {
    let files = [
        ("a/mod.rs", "mod one; mod two; pub mod x; fn f() { one::g() }"),
        ("a/one/mod.rs", "use super::{two::{self, deep::T}, x};"),
        ("a/two/mod.rs", "pub mod deep;"),
        ("a/two/deep.rs", "use crate::a::one; fn f() { super::super::x::h::<u8>() }"),
        ("a/x.rs", "// use super::one;"),
    ];
    let imports = imports(&files.map(|(path, code)| (path.into(), code.parse().unwrap())).into());
    let edges: Vec<_> = imports.iter().map(|import| format!("{} {}", import.from, import.to)).collect();
    let from_one = ["a/one/mod.rs a/two/mod.rs", "a/one/mod.rs a/two/deep.rs", "a/one/mod.rs a/x.rs"];
    assert_eq!(edges[0], "a/mod.rs a/one/mod.rs");
    assert_eq!(edges[1..], [&from_one[..], &["a/two/deep.rs a/one/mod.rs", "a/two/deep.rs a/x.rs"]].concat());
    for report in [two_way_folders(&imports), large_circles(&imports, 1)] {
        assert!(report.len() == 1 && report[0].contains("a/two/deep.rs uses crate::a::one"), "{report:?}");
    }
    assert_eq!(large_circles(&imports, 2), [""; 0]);
}

#[test]
fn formats_are_seen_in_any_spelling() {
    let code = "Self::is_elf(&self, Type, MachOFile, PE_MAGIC, Wasm32)".parse().unwrap();
    assert_eq!(formats_named(&code), ["elf", "mach", "pe", "wasm"]);
}

fn refuse(offences: impl IntoIterator<Item = String>) {
    let offences: Vec<_> = offences.into_iter().collect();
    assert!(offences.is_empty(), "\n{}\n", offences.join("\n"));
}

/// Each file's code, less comments and tests, by its path.
type Sources = BTreeMap<String, TokenStream>;

fn library() -> Sources {
    fn read(root: &Path, path: String, sources: &mut Sources) {
        if let Ok(entries) = fs::read_dir(root.join(&path)) {
            entries.for_each(|entry| read(root, format!("{path}/{}", entry.unwrap().file_name().display()), sources));
        } else if path.ends_with(".rs") && !path.ends_with("/tests.rs") {
            let text = fs::read_to_string(root.join(&path)).unwrap().replace("\r\n", "\n");
            let lines = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code: Vec<_> = lines.filter(|line| !line.trim_start().starts_with("//")).collect();
            sources.insert(path, code.join("\n").parse().unwrap());
        }
    }
    let mut sources = Sources::new();
    LAYERS.iter().for_each(|&(layer, _)| read(Path::new(env!("CARGO_MANIFEST_DIR")), layer.into(), &mut sources));
    sources
}

/// One file's mention of something in another.
struct Import {
    from: String,
    to: String,
    written: String,
}

impl Import {
    fn describe(&self) -> String {
        format!("{} uses {}", self.from, self.written)
    }
}

fn module(file: &str) -> Vec<String> {
    file.trim_end_matches(".rs").trim_end_matches("/mod").split('/').map(String::from).collect()
}

/// The folder or file at this depth of a path.
fn step(file: &str, depth: usize) -> &str {
    file.split('/').nth(depth).unwrap()
}

fn imports(sources: &Sources) -> Vec<Import> {
    let files: BTreeMap<_, _> = sources.keys().map(|file| (module(file), file)).collect();
    let mut imports = Vec::new();
    for (from, code) in sources {
        let own = module(from);
        // The modules that a path may start with: the file's children, and those that it has imported.
        let children = files.keys().filter(|path| path[..path.len() - 1] == own);
        let mut named: BTreeMap<_, _> = children.map(|path| (path[own.len()].clone(), path.clone())).collect();
        for written in paths(code.clone()) {
            let start = match &*written[0] {
                "crate" => Vec::new(),
                "self" => own.clone(),
                "super" => own[..own.len() - 1].to_vec(),
                name if named.contains_key(name) => named[name].clone(),
                _ => continue,
            };
            let mut path = start;
            for name in written[1..].iter().filter(|name| *name != "self") {
                if name == "super" { _ = path.pop() } else { path.push(name.clone()) }
            }
            let to = (1..=path.len()).rev().find_map(|length| files.get(&path[..length])).map_or("lib.rs", |to| to);
            if let Some(name) = path.last().filter(|_| files.contains_key(&path)) {
                named.insert(name.clone(), path.clone());
            }
            if to != from {
                imports.push(Import { from: from.clone(), to: to.into(), written: written.join("::") });
            }
        }
    }
    imports
}

/// Every path of two names or more, with the groups of `use` spelled out.
fn paths(code: TokenStream) -> Vec<Vec<String>> {
    let mut all = names_and_paths(code);
    all.retain(|path| path.len() > 1);
    all
}

fn names_and_paths(code: TokenStream) -> Vec<Vec<String>> {
    let (mut found, mut colons): (Vec<Vec<String>>, _) = (Vec::new(), 0);
    for token in code {
        let continues = colons == 2 && !found.is_empty();
        colons = if matches!(&token, TokenTree::Punct(mark) if mark.as_char() == ':') { colons + 1 } else { 0 };
        match token {
            TokenTree::Ident(name) if continues => found.last_mut().unwrap().push(name.to_string()),
            TokenTree::Ident(name) => found.push(vec![name.to_string()]),
            TokenTree::Group(group) if continues && group.delimiter() == Delimiter::Brace => {
                let stem = found.pop().unwrap();
                found.extend(names_and_paths(group.stream()).into_iter().map(|rest| [stem.clone(), rest].concat()));
            }
            TokenTree::Group(group) => found.extend(names_and_paths(group.stream())),
            // What follows such a mark is no part of the path before it.
            TokenTree::Punct(mark) if mark.as_char() != ':' => found.push(vec![String::new()]),
            _ => {}
        }
    }
    found.retain(|path| !path[0].is_empty() && path != &["as"]);
    found
}

/// For each node, the nodes that it uses, each with the imports that say so.
type Graph<'i> = BTreeMap<&'i str, BTreeMap<&'i str, Vec<&'i Import>>>;

/// Within each folder, no circle among what it holds may pass through a folder.
fn two_way_folders(imports: &[Import]) -> Vec<String> {
    let mut graphs = BTreeMap::<String, Graph<'_>>::new();
    for import in imports {
        let shared = import.from.split('/').zip(import.to.split('/')).take_while(|(a, b)| a == b);
        let folder: Vec<_> = shared.map(|(name, _)| name).collect();
        let (from, to) = (step(&import.from, folder.len()), step(&import.to, folder.len()));
        graphs.entry(folder.join("/")).or_default().entry(from).or_default().entry(to).or_default().push(import);
    }
    let mut offences = Vec::new();
    for (folder, graph) in &graphs {
        for circle in circles(graph) {
            if let Some(inner) = circle.iter().find(|name| !name.ends_with(".rs")) {
                offences.push(format!("in {folder}/, {circle:?} use each other:\n{}", way_round(graph, inner)));
            }
        }
    }
    offences
}

fn large_circles(imports: &[Import], most: usize) -> Vec<String> {
    let mut graph = Graph::new();
    imports.iter().for_each(|it| graph.entry(&it.from).or_default().entry(&it.to).or_default().push(it));
    let describe = |circle: Vec<&str>| {
        format!("{} files use each other: {circle:?}. One way round:\n{}", circle.len(), way_round(&graph, circle[0]))
    };
    circles(&graph).into_iter().filter(|circle| circle.len() > most).map(describe).collect()
}

/// Each node that can be reached from the start, with the one before it on the shortest way.
fn reached<'i>(graph: &Graph<'i>, start: &'i str) -> BTreeMap<&'i str, &'i str> {
    let (mut before, mut waiting) = (BTreeMap::new(), VecDeque::from([start]));
    while let Some(node) = waiting.pop_front() {
        for &next in graph.get(node).into_iter().flat_map(BTreeMap::keys) {
            before.entry(next).or_insert_with(|| {
                waiting.push_back(next);
                node
            });
        }
    }
    before
}

/// The sets of nodes that all reach each other.
fn circles<'i>(graph: &Graph<'i>) -> BTreeSet<Vec<&'i str>> {
    let all: BTreeMap<_, _> = graph.keys().map(|&node| (node, reached(graph, node))).collect();
    let leads_back = |other: &str, node: &str| all.get(other).is_some_and(|reached| reached.contains_key(node));
    let circle = |node: &str| all[node].keys().copied().filter(|other| leads_back(other, node)).collect::<Vec<_>>();
    all.keys().map(|node| circle(node)).filter(|circle| !circle.is_empty()).collect()
}

/// The first few imports of each step on the shortest way from a node back to it.
fn way_round<'i>(graph: &Graph<'i>, start: &'i str) -> String {
    let (before, mut node, mut lines) = (reached(graph, start), start, Vec::new());
    loop {
        lines.extend(graph[before[node]][node].iter().take(3).map(|import| format!("    {}", import.describe())));
        node = before[node];
        if node == start {
            lines.reverse();
            return lines.join("\n");
        }
    }
}

fn formats_named(code: &TokenStream) -> Vec<String> {
    let mut spaced = String::new();
    for character in code.to_string().chars() {
        if character.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(character);
    }
    let words = spaced.split(|c: char| !c.is_alphabetic()).map(str::to_lowercase);
    words.filter(|word| FORMATS.contains(&&**word)).collect()
}
