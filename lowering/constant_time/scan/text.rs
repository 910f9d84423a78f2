//! One object's code, laid end to end, with what is known of each byte. An *address* is an index into it.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;

use foldhash::HashMap;

use crate::lowering::constant_time::code::{Atom, Form, Label, LabelKind, Place, Reference};
use crate::model::target::Arch;

bitflags::bitflags! {
    #[derive(Clone, Copy, Default)]
    pub struct Facts: u16 {
        /// A key of `Text::starts`.
        const ENTRY = 1;
        /// It lies between two atoms.
        const END = 1 << 1;
        /// `DATA`, `CODE`: the object says so.
        const DATA = 1 << 2;
        const CODE = 1 << 3;
        /// It lies in a function whose size is stated.
        const SIZED = 1 << 4;
        /// Something takes its address.
        const TAKEN = 1 << 5;
        /// An instruction reads it.
        const READ = 1 << 6;
        /// Data of unknown size starts here.
        const TABLE = 1 << 7;
        /// `FIRST`, `INSIDE`: the first byte of an instruction, and any other.
        const FIRST = 1 << 8;
        const INSIDE = 1 << 9;
        /// The instruction before it falls through to it.
        const FALLEN = 1 << 10;
        /// What starts here was tried as code, and is none.
        const REJECTED = 1 << 11;
    }
}

/// What makes an address the start of a function.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Start {
    /// A typed symbol, an unwind table or a call.
    Certain,
    Untyped,
    /// An atom starts here.
    Atom,
    /// A function ends here, so what follows may be anything.
    Outside,
}

pub struct Text<'t, 'a> {
    pub arch: Arch,
    atoms: &'t [Atom<'a>],
    /// Each atom of code, after its address.
    parts: Vec<(usize, &'t Atom<'a>)>,
    pub facts: Vec<Facts>,
    pub starts: BTreeMap<usize, Start>,
    pub names: HashMap<usize, &'a [u8]>,
    /// The places whose addresses relocations take. A table ends at the next.
    pub taken: BTreeSet<Place>,
    /// The addresses to which relocations branch.
    pub branched_to: Vec<usize>,
}

impl<'t, 'a> Text<'t, 'a> {
    /// Also returns the bytes. `labels` are sorted.
    pub fn new(arch: Arch, atoms: &'t [Atom<'a>], labels: &[Label<'a>]) -> (Self, Vec<u8>) {
        let (mut bytes, mut parts, mut facts, mut starts) = (Vec::new(), Vec::new(), Vec::new(), BTreeMap::new());
        for atom in atoms.iter().filter(|atom| atom.is_code) {
            parts.push((bytes.len(), atom));
            starts.insert(bytes.len(), Start::Atom);
            bytes.extend_from_slice(atom.bytes);
            facts.resize(bytes.len(), Facts::empty());
            bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
            facts.resize(bytes.len(), Facts::END);
        }
        starts.keys().for_each(|&start| facts[start] |= Facts::ENTRY);
        let (names, taken, branched_to) = Default::default();
        let mut text = Self { arch, atoms, parts, facts, starts, names, taken, branched_to };
        let placed = labels.iter().filter_map(|label| Some((text.address(label.place)?, label)));
        let placed: Vec<_> = placed.filter(|&(at, _)| !text.is(at, Facts::END)).collect();
        text.note_functions(&placed);
        text.note_data(&placed);
        text.note_references();
        (text, bytes)
    }

    fn note_functions(&mut self, labels: &[(usize, &Label<'a>)]) {
        let mut sized_until = 0;
        for &(at, label) in labels.iter().filter(|(_, label)| label.kind <= LabelKind::Frame) {
            if !label.name.is_empty() {
                self.names.entry(at).or_insert(label.name);
            }
            let is_within = at < sized_until && !self.is(at, Facts::ENTRY);
            match label.kind {
                LabelKind::Local => continue,
                LabelKind::Frame if is_within => continue,
                LabelKind::Untyped if self.starts.get(&at) == Some(&Start::Certain) => {}
                LabelKind::Untyped => self.start(at, Start::Untyped),
                _ => self.start(at, Start::Certain),
            }
            let end = self.end_of(at, label.size);
            if label.size != 0 && end > sized_until {
                self.add(at.max(sized_until)..end, Facts::SIZED);
                sized_until = end;
                if !self.is(end, Facts::END) {
                    self.start(end, Start::Outside);
                }
            }
        }
    }

    fn note_data(&mut self, labels: &[(usize, &Label<'a>)]) {
        let mappings: Vec<_> = labels.iter().filter(|(_, label)| label.kind >= LabelKind::DataStart).collect();
        for (index, &&(at, label)) in mappings.iter().enumerate() {
            let end = mappings.get(index + 1).map_or(usize::MAX, |next| next.0).min(self.end_of(at, u64::MAX));
            self.add(at..end, if label.kind == LabelKind::DataStart { Facts::DATA } else { Facts::CODE });
        }
        let mut covered = 0;
        for &(at, label) in labels.iter().filter(|(_, label)| label.kind == LabelKind::Variable) {
            let end = if label.size == 0 { self.function(at).end } else { self.end_of(at, label.size) };
            self.add(at.max(covered)..end.max(covered), Facts::DATA);
            covered = covered.max(end);
        }
    }

    fn note_references(&mut self) {
        for (atom, reference) in self.atoms.iter().flat_map(|atom| atom.references.iter().map(move |it| (atom, it))) {
            let Some(mut place) = reference.referent.place() else { continue };
            let mut is_branch = atom.is_code && reference.form == Form::Branch;
            if reference.form == Form::Relative && !atom.is_code {
                // A table's entry counts from the table's start, which is not known here.
                continue;
            } else if reference.form == Form::Relative && self.arch == Arch::X86_64 {
                let before = atom.bytes.get(..reference.offset as usize).unwrap_or_default();
                (place, is_branch) = (place.plus(4), matches!(before, [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f]));
            }
            match self.address(place) {
                Some(at) if is_branch => self.branched_to.push(at),
                Some(at) => self.facts[at] |= Facts::TAKEN,
                None => _ = self.taken.insert(place),
            }
        }
    }

    pub fn start(&mut self, at: usize, start: Start) {
        self.starts.insert(at, start);
        self.facts[at] |= Facts::ENTRY;
    }

    /// Whether any of these facts holds. Past the last byte, only `END` does.
    pub fn is(&self, at: usize, any: Facts) -> bool {
        self.facts.get(at).unwrap_or(&Facts::END).intersects(any)
    }

    pub fn add(&mut self, range: Range<usize>, facts: Facts) {
        self.facts.get_mut(range).unwrap_or_default().iter_mut().for_each(|known| *known |= facts);
    }

    /// The atom that holds an address, after its own.
    pub fn part(&self, at: usize) -> (usize, &'t Atom<'a>) {
        self.parts[self.parts.partition_point(|&(start, _)| start <= at) - 1]
    }

    /// The end of `size` bytes at an address, or of their atom if that is sooner.
    pub fn end_of(&self, at: usize, size: u64) -> usize {
        let (start, atom) = self.part(at);
        at.saturating_add(size as usize).min(start + atom.bytes.len())
    }

    /// The address of a place in the code, or just past an atom of it.
    pub fn address(&self, place: Place) -> Option<usize> {
        let (start, atom) = self.parts[self.parts.binary_search_by_key(&place.atom, |(_, atom)| atom.id).ok()?];
        (place.offset <= atom.bytes.len() as u64).then(|| start + place.offset as usize)
    }

    pub fn place(&self, at: usize) -> Place {
        let (start, atom) = self.part(at);
        Place { atom: atom.id, offset: (at - start) as u64 }
    }

    /// The addresses of the function that holds this one.
    pub fn function(&self, at: usize) -> Range<usize> {
        let start = self.starts.range(..=at).next_back().map_or(0, |(&start, _)| start);
        let next = self.starts.range(at + 1..).next().map_or(usize::MAX, |(&next, _)| next);
        start..next.min(self.end_of(at, u64::MAX))
    }

    /// An atom's references, from a place on.
    pub fn references_from(&self, place: Place) -> &'t [Reference<'a>] {
        let atom = self.atoms.binary_search_by_key(&place.atom, |atom| atom.id).map(|index| &self.atoms[index]);
        let all = atom.map_or(&[][..], |atom| &atom.references);
        &all[all.partition_point(|reference| reference.offset < place.offset)..]
    }

    /// The first reference in the `size` bytes of an instruction, with its offset counted from the instruction.
    pub fn reference_in(&self, place: Place, size: usize) -> Option<Reference<'a>> {
        let first = self.references_from(place).first()?;
        let offset = Some(first.offset - place.offset).filter(|&offset| offset < size as u64)?;
        // x86-64 counts from the instruction's end.
        let is_biased = self.arch == Arch::X86_64 && first.form == Form::Relative;
        let referent = first.referent.plus(if is_biased { size as i64 - offset as i64 } else { 0 });
        Some(Reference { offset, referent, ..*first })
    }
}
