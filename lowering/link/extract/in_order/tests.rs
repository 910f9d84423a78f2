use std::collections::BTreeSet;
use std::path::PathBuf;

use proptest::collection::vec;
use proptest::prelude::*;

use super::*;
use crate::lowering::link::inputs::{File, Repeat};
use crate::lowering::plan::{Group, Mode};
use crate::model::testing::seeded;

const NAMES: [&[u8]; 8] = [b"a", b"b", b"c", b"d", b"e", b"f", b"g", b"h"];

/// The names that a file defines, and those that it needs.
type Unit = (Vec<usize>, Vec<usize>);

/// An input on the command line, which is a list of groups of these.
#[derive(Clone, Debug)]
enum Item {
    Object(Unit),
    /// The index of one of a few archives, so that some are named twice.
    Archive(usize),
}

fn unit() -> impl Strategy<Value = Unit> {
    (vec(0..NAMES.len(), 0..3), vec(0..NAMES.len(), 0..3))
}

fn item() -> impl Strategy<Value = Item> {
    prop_oneof![1 => unit().prop_map(Item::Object), 3 => (0..4usize).prop_map(Item::Archive)]
}

struct Line<'a> {
    inputs: Inputs<'a>,
    units: Vec<Unit>,
    /// For each group, the files of each of its items.
    groups: Vec<Vec<Vec<usize>>>,
}

fn line<'a>(groups: &[Vec<Item>], archives: &[Vec<Unit>], paths: &'a [PathBuf]) -> Line<'a> {
    let mut line = Line { inputs: Inputs::default(), units: Vec::new(), groups: Vec::new() };
    let mut firsts = [None; 4];
    for items in groups {
        let mut steps = Vec::new();
        for (place, item) in items.iter().enumerate() {
            let (next, group) = (line.units.len(), if place == 0 { Group::Opens } else { Group::Continues });
            let mode = Mode { group, lazy: matches!(item, Item::Archive(_)), ..Mode::default() };
            let (first, units, file) = match *item {
                Item::Object(ref unit) => (next, std::slice::from_ref(unit), File { mode, ..File::synthetic("a.o") }),
                Item::Archive(at) => {
                    let member = File { mode, path: &paths[at], member: Some(b"member"), ..File::synthetic("") };
                    (*firsts[at].get_or_insert(next), &archives[at][..], member)
                }
            };
            if first == next {
                line.inputs.files.extend(units.iter().map(|_| file));
                line.units.extend_from_slice(units);
            } else {
                line.inputs.repeats.push(Repeat { first: FileId::new(first), before: FileId::new(next), group });
            }
            steps.push((first..first + units.len()).collect());
        }
        line.groups.push(steps);
    }
    line
}

/// The reference algorithm: passes over every member, repeated until a pass extracts nothing.
fn by_plain_passes(line: &Line<'_>) -> Vec<usize> {
    fn repeat(taken: &mut Vec<usize>, mut once: impl FnMut(&mut Vec<usize>)) {
        let mut before = usize::MAX;
        while replace(&mut before, taken.len()) != taken.len() {
            once(taken);
        }
    }
    let visit = |taken: &mut Vec<usize>, file: usize| {
        let defined: BTreeSet<_> = taken.iter().flat_map(|&it| &line.units[it].0).collect();
        let needed: BTreeSet<_> = taken.iter().flat_map(|&it| &line.units[it].1).collect();
        let is_wanted = line.units[file].0.iter().any(|name| needed.contains(name) && !defined.contains(name));
        if !taken.contains(&file) && (is_wanted || !line.inputs.files[file].mode.lazy) {
            taken.push(file);
        }
    };
    let step = |taken: &mut _, files: &[usize]| repeat(taken, |taken| files.iter().for_each(|&it| visit(taken, it)));
    let group = |taken: &mut _, steps: &[Vec<_>]| repeat(taken, |taken| steps.iter().for_each(|it| step(taken, it)));
    let mut taken = Vec::new();
    repeat(&mut taken, |taken| line.groups.iter().for_each(|steps| group(taken, steps)));
    taken
}

fn by_extractor(line: &Line<'_>) -> Vec<usize> {
    let open = |file: FileId| {
        let ((defined, needed), mut mentions) = (&line.units[file.index()], Mentions::default());
        defined.iter().for_each(|&name| _ = mentions.push(NAMES[name], Role::DefinesWeakly));
        needed.iter().for_each(|&name| _ = mentions.push(NAMES[name], Role::Needs));
        Ok(((), mentions))
    };
    let members = line.inputs.select(|file| file.mode.lazy).into_iter();
    let lazy_symbols = members.flat_map(|file| line.units[file.index()].0.iter().map(move |&name| (NAMES[name], file)));
    let mut extractor = Extractor::new(Rules::default());
    extractor.line_up(&line.inputs, &lazy_symbols.collect::<Vec<_>>()).unwrap();
    extractor.extract(&open).unwrap();
    extractor.recorded().iter().map(|taken| taken.file.index()).collect()
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn members_come_in_the_order_of_plain_passes(
        groups in vec(vec(item(), 1..4), 1..6), archives in vec(vec(unit(), 1..5), 4)
    ) {
        let paths = ["a.a", "b.a", "c.a", "d.a"].map(PathBuf::from);
        let line = line(&groups, &archives, &paths);
        prop_assert_eq!(by_extractor(&line), by_plain_passes(&line));
    }
}
