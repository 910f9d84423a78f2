//! The traces that options ask for: files (`-t`), symbols (`-y`) and garbage collection (`--print-gc-sections`).
//!
//! A format passes lazy iterators, which are not run unless the plan asks.

use std::fmt::Display;
use std::hash::Hash;

use indexmap::IndexMap;

use super::inputs::File;
use super::job::Job;

pub fn files(job: &mut Job<'_>, files: impl Iterator<Item: Display>) {
    if job.plan.listings.inputs {
        files.for_each(|file| job.list(file));
    }
}

/// How the lines of `symbols` are sorted.
#[derive(PartialEq)]
pub enum Order {
    ByFile,
    BySymbol,
}

/// Each mention is a symbol, its file, and whether it is undefined there. `find` gives the symbol of a name.
pub fn symbols<'j: 'n, 'n, 'a, Symbol: Hash + Eq>(
    job: &mut Job<'j>,
    order: Order,
    find: impl Fn(&'n str) -> Option<Symbol>,
    mentions: impl Iterator<Item = (Symbol, File<'a>, bool)>,
) {
    let traced: IndexMap<_, _> = job.plan.listings.symbols.iter().filter_map(|it| Some((find(it)?, it))).collect();
    if traced.is_empty() {
        return;
    }
    let mut lines: Vec<_> = mentions.filter_map(|it| Some((traced.get_index_of(&it.0)?, it))).collect();
    if order == Order::BySymbol {
        lines.sort_by_key(|&(index, _)| index);
    }
    for (index, (_, file, is_undefined)) in lines {
        let mention = if is_undefined { "reference to" } else { "definition of" };
        job.list(format_args!("{file}: {mention} {}", traced[index]));
    }
}

/// Lists the atoms that garbage collection removed. Each comes with its file, the word for its kind, and its name.
pub fn removed<'a>(job: &mut Job<'_>, atoms: impl Iterator<Item = (File<'a>, impl Display, impl Display)>) {
    if job.plan.listings.gc_sections {
        atoms.for_each(|(file, kind, name)| job.list(format_args!("removing unused {kind} {name} in {file}")));
    }
}
