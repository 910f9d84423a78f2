//! Searches the marked code and all that it reaches, breadth first, so that each function is found by a shortest path.

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use crate::lowering::constant_time::code::{Code, Place, Referent, Target, hot_name};
use crate::lowering::constant_time::scan::{Finding, Function, scan};
use crate::lowering::link::ids::ObjectId;
use crate::model::target::Arch;

#[derive(Default)]
pub struct Search<'a> {
    /// The functions that are reached. The marked ones come first.
    pub visits: Vec<Visit<'a>>,
    pub hazards: Vec<Hazard<'a>>,
}

#[derive(Clone, Copy)]
pub struct Visit<'a> {
    pub start: Place,
    pub name: &'a [u8],
    /// The visit that calls it, unless it is marked.
    pub caller: Option<usize>,
    /// The marked function from which it is reached, and how many calls away that is.
    pub root: usize,
    pub depth: usize,
}

pub struct Hazard<'a> {
    pub visit: usize,
    pub offset: u64,
    pub kind: Kind,
    /// The callee's name, if it has one.
    pub target: &'a [u8],
}

#[derive(PartialEq, Eq)]
pub enum Kind {
    Instruction(String),
    Unmarked,
    Import,
    Indirect,
    Undecoded,
}

/// The functions of each object that has been scanned.
struct Scans<'a>(HashMap<ObjectId, Vec<Function<'a>>>);

impl<'a> Scans<'a> {
    fn add(&mut self, arch: Arch, code: &dyn Code<'a>, objects: impl Iterator<Item = ObjectId>) {
        let new: HashSet<_> = objects.filter(|object| !self.0.contains_key(object)).collect();
        let each = |object| (object, scan(arch, code.atoms(object), code.labels(object)));
        self.0.extend(Vec::from_iter(new).into_par_iter().map(each).collect::<Vec<_>>());
    }

    /// The function that holds a place, if that is in code.
    fn find(&self, place: Place) -> Option<&Function<'a>> {
        let functions = self.0.get(&place.atom.object)?;
        let before = &functions[..functions.partition_point(|function| function.start <= place)];
        before.last().filter(|function| function.start.atom == place.atom)
    }

    fn findings(&self, visit: &Visit<'_>) -> &[(u64, Finding<'a>)] {
        self.find(visit.start).map_or(&[], |function| &function.findings)
    }
}

struct Searcher<'a> {
    search: Search<'a>,
    /// By its start, each function's index in `visits`.
    visited: HashMap<Place, usize>,
}

pub fn search<'a>(arch: Arch, code: &dyn Code<'a>, marked: &[ObjectId]) -> Search<'a> {
    let (mut scans, mut searcher) =
        (Scans(HashMap::default()), Searcher { search: Search::default(), visited: HashMap::default() });
    let mut copies = code.copies();
    copies.retain(|(atom, _)| marked.binary_search(&atom.object).is_err());
    let mut owners: Vec<_> = copies.iter().map(|(atom, _)| atom.object).collect();
    owners.sort_unstable();
    owners.dedup();
    scans.add(arch, code, marked.iter().chain(&owners).copied());

    marked.iter().flat_map(|object| &scans.0[object]).for_each(|function| _ = searcher.reach(function, None));
    let copies: HashSet<_> = copies.into_iter().collect();
    for functions in owners.iter().map(|object| &scans.0[object]) {
        let is_copy =
            |it: &Function<'_>| [None, Some(it.start.offset)].iter().any(|&at| copies.contains(&(it.start.atom, at)));
        let names: HashSet<_> = functions.iter().filter(|it| is_copy(it)).map(|it| it.name).collect();
        let is_marked = |it: &&Function<'_>| is_copy(it) || hot_name(it.name).is_some_and(|name| names.contains(name));
        functions.iter().filter(is_marked).for_each(|function| _ = searcher.reach(function, None));
    }

    let mut done = 0;
    while done < searcher.search.visits.len() {
        let wave = done..searcher.search.visits.len();
        let findings = searcher.search.visits[wave.clone()].iter().flat_map(|visit| scans.findings(visit));
        let callees = findings.filter_map(|(_, it)| if let Finding::Transfer(to) = it { to.place() } else { None });
        let objects: Vec<_> = callees.map(|place| place.atom.object).collect();
        scans.add(arch, code, objects.into_iter());
        done = wave.end;
        wave.for_each(|visit| searcher.visit(&scans, visit));
    }
    searcher.search
}

impl<'a> Searcher<'a> {
    /// Returns whether the function is marked.
    fn reach(&mut self, function: &Function<'a>, caller: Option<usize>) -> bool {
        let visits = &mut self.search.visits;
        let index = *self.visited.entry(function.start).or_insert_with(|| {
            let (root, depth) = caller.map_or((visits.len(), 0), |it| (visits[it].root, visits[it].depth + 1));
            visits.push(Visit { start: function.start, name: function.name, caller, root, depth });
            visits.len() - 1
        });
        visits[index].caller.is_none()
    }

    fn visit(&mut self, scans: &Scans<'a>, visit: usize) {
        let Visit { start, name, .. } = self.search.visits[visit];
        // A retpoline with no size is split where it calls itself, and its second part has no name.
        let before = || scans.find(Place { offset: start.offset.saturating_sub(1), ..start });
        let is_in_retpoline = is_retpoline(if name.is_empty() { before().map_or(name, |it| it.name) } else { name });
        for (offset, finding) in scans.findings(&self.search.visits[visit]) {
            let hazard = match finding {
                Finding::Instruction(mnemonic) => Some((Kind::Instruction(mnemonic.clone()), &b""[..])),
                Finding::Indirect if is_in_retpoline => None,
                Finding::Indirect => Some((Kind::Indirect, &b""[..])),
                Finding::Undecoded => Some((Kind::Undecoded, &b""[..])),
                Finding::Transfer(referent) => self.transfer(scans, visit, *referent),
            };
            self.search.hazards.extend(hazard.map(|(kind, target)| Hazard { visit, offset: *offset, kind, target }));
        }
    }

    /// Follows a call or a jump. Returns the hazard that it is, if any, and the callee's name.
    fn transfer(&mut self, scans: &Scans<'a>, caller: usize, referent: Referent<'a>) -> Option<(Kind, &'a [u8])> {
        let place = match referent.target {
            Target::Here(place) | Target::Replaceable(place) => place,
            Target::Import => return Some((Kind::Import, referent.name)),
            Target::Chosen | Target::Unknown => return Some((Kind::Indirect, referent.name)),
            Target::Nowhere => return None,
        };
        let Some(callee) = scans.find(place).filter(|callee| callee.is_code || callee.start != place) else {
            return Some((Kind::Undecoded, referent.name));
        };
        // Of a function's several names, the caller's is the one that its author knows.
        let name = if referent.name.is_empty() { callee.name } else { referent.name };
        if is_retpoline(name) {
            return Some((Kind::Indirect, b""));
        }
        let is_marked = self.reach(callee, Some(caller));
        match referent.target {
            Target::Replaceable(_) => Some((Kind::Import, name)),
            _ => (!is_marked && self.search.visits[caller].caller.is_none()).then_some((Kind::Unmarked, name)),
        }
    }
}

/// A call of a retpoline is a call through a register, and is listed in the caller.
fn is_retpoline(name: &[u8]) -> bool {
    let starts = ["__x86_indirect_thunk", "__llvm_retpoline", "__llvm_external_retpoline"];
    starts.iter().any(|start| name.starts_with(start.as_bytes()))
}
