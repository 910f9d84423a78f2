//! Identical code folding: stores atoms that do the same once.
//!
//! Templates and generics make many functions that compile to the same instructions. Two atoms are *twins* if their
//! bytes and unwind data are equal, and their relocations lead to the same places in atoms that are the same or are
//! twins in turn. That definition is circular, as recursion is, so atoms count as twins until something parts them:
//!
//! 1. Each candidate's bytes are hashed. Most atoms are alone with their hash, and their relocations are never read.
//! 2. The others are the *nodes*. The format gives each a `Description`, and those with equal keys form a class.
//! 3. `partition` splits the classes until the references of all the members of each agree.
//!
//! The first member of a class is kept, and the others are placed where it lies. Their symbols and debug information
//! therefore lead to its code. Nothing is folded on the strength of a hash, and no thread count changes the outcome.
//!
//! Folding makes the addresses of twins equal, which C forbids. An address is *significant* if a program might compare
//! it. `Icf::Safe` spares such functions. Constants with significant addresses are always spared.

mod description;
pub mod folds;
mod partition;

use std::hash::BuildHasher;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use foldhash::fast::FixedState;
use rayon::prelude::*;

pub use self::description::Description;
use self::description::UNIQUE;
use self::folds::Folds;
use super::ids::{AtomId, ObjectId, PerAtom};
use super::intern::Interner;
use super::job::Job;
use crate::lowering::plan::size::Icf;
use crate::model::error::{DiagnosticKind, Result, problem};

/// How many nodes one task describes.
const BATCH: usize = 1 << 9;

/// What kind of atom may be folded.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Candidate {
    /// A function, or the unwind data or exception table of one.
    Code,
    Constant,
}

/// What folding asks of a format.
pub trait Atoms: Sync {
    /// The number of atoms of each object.
    fn counts(&self) -> impl Iterator<Item = usize>;

    /// `None` for an atom that is not in the output, is writable, lies in a named section or is marked constant-time.
    fn candidate(&self, atom: AtomId) -> Option<Candidate>;

    /// Marks each atom whose address this object's code may compare.
    fn mark_significant(&self, object: ObjectId, mark: impl Fn(AtomId));

    /// The atoms whose addresses other images may compare.
    fn exported(&self) -> impl Iterator<Item = AtomId>;

    fn bytes(&self, atom: AtomId) -> &[u8];

    /// The parts of `bytes` that relocations overwrite, if they may differ between twins.
    fn fields(&self, _atom: AtomId) -> impl Iterator<Item = Range<usize>> {
        std::iter::empty()
    }

    /// Adds all else that decides what the atom does: its output section, its relocations and its unwind data.
    fn describe(&self, atom: AtomId, description: &mut Description<'_>);

    /// The atom that defines a global symbol.
    fn find(&self, name: &str) -> Option<AtomId>;

    /// The atom's file and name, for people.
    fn label(&self, atom: AtomId) -> String;
}

pub fn fold(job: &mut Job<'_>, atoms: &impl Atoms) -> Result<Folds> {
    let counts: Vec<_> = atoms.counts().collect();
    let nodes = with_repeated_bytes(atoms, candidates(job, atoms, &counts));
    let mut numbers = PerAtom::new(counts.into_iter(), || UNIQUE);
    nodes.iter().zip(0..).for_each(|(&atom, number)| numbers[atom] = number);

    let describe = |(batch, nodes): (usize, &[AtomId])| {
        let (mut description, mut scratch) = (Description::new(&numbers, (batch * BATCH) as u32), Vec::new());
        for &atom in nodes {
            description.add(without_fields(atoms, atom, &mut scratch));
            atoms.describe(atom, &mut description);
            description.finish();
        }
        description
    };
    let batches: Vec<_> = nodes.par_chunks(BATCH).enumerate().map(describe).collect();
    let lengths = batches.iter().map(Description::count);
    let firsts = Interner::default().intern(lengths, |batch, index| batches[batch].key(index))?;
    let mut edges: Vec<_> = batches.into_iter().flat_map(|batch| batch.edges).collect();
    edges.par_sort_unstable();

    let pairs =
        nodes.iter().zip(partition::refine(&firsts, &edges)).map(|(&atom, first)| (atom, nodes[first as usize]));
    let folds: Folds = pairs.filter(|(atom, kept)| atom != kept).collect();
    list(job, atoms, &folds);
    job.lap("fold");
    Ok(folds)
}

/// The atoms that the settings allow to be folded, in order.
fn candidates(job: &mut Job<'_>, atoms: &impl Atoms, counts: &[usize]) -> Vec<AtomId> {
    let (settings, mut unique) = (&job.plan.size, foldhash::HashSet::default());
    for name in &settings.keep_unique {
        match atoms.find(name) {
            Some(atom) => _ = unique.insert(atom),
            None => {
                job.warn(DiagnosticKind::NoEffect, problem!("--keep-unique: no object defines {name}", "leave it out"))
            }
        }
    }
    let objects = || (0..counts.len()).into_par_iter().map(ObjectId::new);
    let significant = PerAtom::new(counts.iter().copied(), AtomicBool::default);
    let mark = |atom: AtomId| significant[atom].store(true, Relaxed);
    rayon::join(|| atoms.exported().for_each(mark), || objects().for_each(|it| atoms.mark_significant(it, mark)));

    let may_fold = |&atom: &AtomId| {
        let is_free = |kind| (kind == Candidate::Code && settings.icf == Icf::All) || !significant[atom].load(Relaxed);
        atoms.candidate(atom).is_some_and(is_free) && !unique.contains(&atom)
    };
    let all = |object: ObjectId| (0..counts[object.index()] as u32).map(move |index| AtomId { object, index });
    objects().flat_map_iter(|object| all(object).filter(may_fold)).collect()
}

/// The candidates whose bytes hash like another's, in order.
fn with_repeated_bytes(atoms: &impl Atoms, candidates: Vec<AtomId>) -> Vec<AtomId> {
    let hash =
        |scratch: &mut Vec<u8>, atom| (FixedState::default().hash_one(without_fields(atoms, atom, scratch)), atom);
    let mut hashed: Vec<_> = candidates.into_par_iter().map_init(Vec::new, hash).collect();
    hashed.par_sort_unstable_by_key(|&(hash, _)| hash);
    let repeated = hashed.chunk_by(|a, b| a.0 == b.0).filter(|alike| alike.len() > 1);
    let mut nodes: Vec<_> = repeated.flatten().map(|&(_, atom)| atom).collect();
    nodes.par_sort_unstable();
    nodes
}

/// An atom's bytes, with zeros in its `fields`.
fn without_fields<'b>(atoms: &'b impl Atoms, atom: AtomId, scratch: &'b mut Vec<u8>) -> &'b [u8] {
    let (bytes, mut fields) = (atoms.bytes(atom), atoms.fields(atom).peekable());
    if fields.peek().is_none() {
        return bytes;
    }
    bytes.clone_into(scratch);
    fields.for_each(|field| scratch.get_mut(field).unwrap_or_default().fill(0));
    scratch
}

/// `--print-icf-sections`, in the form that lld's users know.
fn list(job: &mut Job<'_>, atoms: &impl Atoms, folds: &Folds) {
    if !job.plan.size.list_folds {
        return;
    }
    let mut pairs: Vec<_> = folds.iter().map(|(folded, kept)| (kept, folded)).collect();
    pairs.sort_unstable();
    for twins in pairs.chunk_by(|a, b| a.0 == b.0) {
        job.list(format_args!("selected section {}", atoms.label(twins[0].0)));
        twins
            .iter()
            .for_each(|&(_, folded)| job.list(format_args!("  removing identical section {}", atoms.label(folded))));
    }
}

/// The symbol indexes in one of LLVM's address-significance tables, which are ULEB128s. `None` if it is damaged.
pub fn significant_symbols(table: &[u8], symbol_count: usize) -> Option<Vec<usize>> {
    let (mut reader, mut indexes) = (gimli::EndianSlice::new(table, gimli::LittleEndian), Vec::new());
    while !reader.is_empty() {
        let index = gimli::Reader::read_uleb128(&mut reader).ok().filter(|&index| index < symbol_count as u64)?;
        indexes.push(index as usize);
    }
    Some(indexes)
}
