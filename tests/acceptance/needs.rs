//! Tells from a case's own words whether this machine can run it.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::Path;

use crate::common;

pub enum Machine {
    Foreign,
    /// With each missing package, and the words by which a case uses it, as `tests/setup` knows them.
    Native(Vec<(String, Vec<String>)>),
}

impl Machine {
    pub fn survey() -> Self {
        if !cfg!(all(target_os = "linux", target_arch = "x86_64")) {
            return Self::Foreign;
        }
        let rows = common::output(common::command(common::repository().join("tests/setup")).arg("--missing"));
        let row = |row: &str| {
            let mut words = row.split_whitespace().map(String::from);
            Some((words.next()?, words.collect()))
        };
        Self::Native(rows.lines().filter_map(row).collect())
    }

    /// Why the case cannot run here.
    pub fn obstacle(&self, case: &Path) -> Option<String> {
        let missing = match self {
            Self::Foreign => return Some("needs x86-64 Linux".into()),
            Self::Native(missing) if missing.is_empty() => return None,
            Self::Native(missing) => missing,
        };
        let words = words_reached(&fs::read_to_string(case).unwrap());
        let used = |pattern: &String| words.iter().any(|word| matches(pattern, word));
        let needed: Vec<_> = missing.iter().filter(|(_, uses)| uses.iter().any(used)).map(|row| &*row.0).collect();
        (!needed.is_empty()).then(|| format!("needs {}; run tests/setup", needed.join(", ")))
    }
}

fn matches(pattern: &str, word: &str) -> bool {
    match pattern.split_once('*') {
        Some((start, end)) => word.starts_with(start) && word.ends_with(end),
        None => word == pattern,
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_ascii_alphanumeric() && !"_.+-".contains(c))
}

/// The text of each support file that a script names, after that of the files which it sources in turn.
fn sourced(script: &str) -> Vec<String> {
    let mut files = Vec::new();
    for name in words(script).filter(|word| word.ends_with(".bash")) {
        if let Ok(text) = fs::read_to_string(crate::home().join("support").join(name)) {
            files.extend(text.lines().filter(|line| line.starts_with("source ")).flat_map(sourced));
            files.push(text);
        }
    }
    files
}

/// The words of a case, and of each helper that it calls, directly or not.
fn words_reached(case: &str) -> BTreeSet<String> {
    let mut files = sourced(case);
    files.splice(..0, sourced("lib.bash"));
    let helpers: BTreeMap<_, _> = files.iter().flat_map(|file| functions(file)).collect();

    let mut reached = BTreeSet::new();
    let mut unread = vec![case];
    while let Some(text) = unread.pop() {
        for word in words(text).filter(|&word| reached.insert(word.to_owned())) {
            unread.extend(helpers.get(word).into_iter().flatten());
        }
    }
    reached
}

/// Each function's name and lines. It is taken to end where the next begins.
fn functions(script: &str) -> Vec<(&str, Vec<&str>)> {
    let mut functions = Vec::new();
    for line in script.lines().filter(|line| !line.starts_with("# ")) {
        match line.split_once("() ") {
            Some((name, _)) if words(name).eq([name]) => functions.push((name, vec![line])),
            _ => functions.last_mut().into_iter().for_each(|(_, lines)| lines.push(line)),
        }
    }
    functions
}
