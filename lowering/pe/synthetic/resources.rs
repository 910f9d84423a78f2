//! Joins all resources into one tree, by type, name and language.

use super::builder::Builder;
use crate::lowering::pe::read::resource::{HIGH_BIT, Key, Resource};
use crate::lowering::pe::read::sections::{CONSTANT, InputSection};
use crate::lowering::pe::symbols::program::Symbol;
use crate::model::error::{Error, Problem, Result};

pub const TREE: &[u8] = b".rsrc$01";
pub const CONTENTS: &[u8] = b".rsrc$02";
pub const MANIFEST: Key = Key::Number(24);

const DIRECTORY_SIZE: usize = 16;
const ENTRY_SIZE: usize = 8;
const LEAF_SIZE: usize = 16;

pub fn make<'a>(builder: &mut Builder<'_, 'a>, mut all: Vec<Resource<'a>>) -> Result<()> {
    if all.is_empty() {
        return Ok(());
    }
    // MinGW's gcc adds a default manifest to every program. It gives way to any other manifest.
    let is_spare = |it: &Resource<'_>| it.file.path.ends_with("default-manifest.o");
    if all.iter().any(|it| it.path[0] == MANIFEST && !is_spare(it)) {
        all.retain(|it| !is_spare(it));
    }
    all.sort_by(|a, b| a.path.cmp(&b.path));
    if let Some([first, second]) = all.array_windows().find(|[a, b]| a.path == b.path) {
        let [kind, name, language] = &first.path;
        let what = format!("the resource {name} of type {kind} and language {language}");
        return Err(Error::input(second.file, Problem::new(format!("{what} is in {} too", first.file), "remove one")));
    }

    // The directories lie level by level, then the leaves, then the names.
    let directories = |level: usize| all.chunk_by(move |a, b| a.path[..level] == b.path[..level]);
    let levels = (0..3).flat_map(|level| directories(level).map(move |resources| (level, resources)));
    let size = |(level, resources)| DIRECTORY_SIZE + ENTRY_SIZE * children(level, resources).count();
    let mut starts = levels.clone().map(size).chain(all.iter().map(|_| LEAF_SIZE)).scan(0, |end, size| {
        *end += size;
        Some(*end as u32)
    });
    let names_start = levels.clone().map(size).sum::<usize>() + LEAF_SIZE * all.len();
    let (mut tree, mut names) = (builder.start(TREE, CONSTANT, 8), Vec::new());
    for (level, resources) in levels {
        let keys = || children(level, resources).map(|child| &child[0].path[level]);
        let named = keys().filter(|key| matches!(key, Key::Text(_))).count();
        let count = |count: usize| u16::try_from(count).map(u16::to_le_bytes);
        let counts = count(named).and_then(|first| Ok([first, count(keys().count() - named)?]));
        let full = |_| Error::input(resources[0].file, "a type has more resources than the limit of 65535");
        tree.put([0; 12]).put(counts.map_err(full)?.as_flattened());
        for (key, child) in keys().zip(&mut starts) {
            tree.word(key_word(key, names_start, &mut names)).word(if level < 2 { child | HIGH_BIT } else { child });
        }
    }
    for resource in &all {
        let contents = builder.add(InputSection::new(CONTENTS, CONSTANT, 8, resource.bytes));
        tree.rva(Symbol::start(contents)).word(resource.bytes.len() as u32).put([0; 8]);
    }
    tree.put(names);
    builder.finish([tree]);
    Ok(())
}

fn children<'r, 'a>(level: usize, resources: &'r [Resource<'a>]) -> impl Iterator<Item = &'r [Resource<'a>]> {
    resources.chunk_by(move |a, b| a.path[level] == b.path[level])
}

fn key_word(key: &Key, names_start: usize, names: &mut Vec<u8>) -> u32 {
    match key {
        Key::Number(number) => *number,
        Key::Text(units) => {
            let (start, units) = (names_start + names.len(), &units[..units.len().min(u16::MAX.into())]);
            names.extend([units.len() as u16].iter().chain(units).flat_map(|unit| unit.to_le_bytes()));
            start as u32 | HIGH_BIT
        }
    }
}
