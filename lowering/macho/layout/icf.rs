//! What identical code folding and order files ask of Mach-O. Both run on packed sections, whose literals are merged.
//!
//! A record of `__eh_frame` is an atom, so it is folded like any other. An FDE and its function refer to each other,
//! and so go together.

use std::ops::Range;

use foldhash::{HashMap, HashSet};
use rayon::prelude::*;

use super::sections::Sections;
use crate::lowering::link::icf::folds::Folds;
use crate::lowering::link::icf::{self, Atoms, Candidate, Description};
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::inputs::Origin;
use crate::lowering::link::job::Job;
use crate::lowering::link::order::{self, Naming, Ranks};
use crate::lowering::link::pack::Align;
use crate::lowering::macho::read::LE;
use crate::lowering::macho::read::atoms::Class;
use crate::lowering::macho::read::object::{Object, RECORD};
use crate::lowering::macho::read::relocations::{Kind, Referent};
use crate::lowering::macho::read::symbol::{Flags, Place};
use crate::lowering::macho::symbols::program::Program;
use crate::lowering::plan::size::Icf;
use crate::model::error::Result;
use crate::model::names::text;

pub fn fold<'a>(job: &mut Job<'_>, program: &Program<'a>, sections: &Sections<'a>) -> Result<Folds> {
    let settings = &job.plan.size;
    let only = (settings.icf == Icf::None && settings.deduplicate).then(|| hideable(program));
    if !settings.folds() || only.as_ref().is_some_and(HashSet::is_empty) {
        return Ok(Folds::default());
    }
    let named = program.objects.iter().filter(|_| settings.list_folds).flat_map(definitions);
    let names = named.map(|(name, atom)| (atom, name)).collect();
    icf::fold(job, &Folding { program, sections, only, names })
}

pub fn ranks(job: &mut Job<'_>, program: &Program<'_>) -> Result<Ranks> {
    let naming = Naming { prefix: "_", arch: program.shape.cpu.name() };
    let mut ranks = order::ranks(job, naming, &program.folds, &program.objects, |it| (it.file, definitions(it)))?;
    ranks.retain(|&atom, _| program.object(atom).section_of(program.atom(atom)).class == Class::Plain);
    Ok(ranks)
}

fn definitions<'a>(object: &Object<'a>) -> impl Iterator<Item = (&'a [u8], AtomId)> {
    (0..object.syms.len()).filter_map(|index| Some((object.name(index), object.atom_id(object.home(index)?.0))))
}

/// What ld64 folds unasked: the functions all of whose names are `.weak_def_can_be_hidden`, with their unwind data.
fn hideable(program: &Program<'_>) -> HashSet<AtomId> {
    let globals = || program.globals.par_iter().with_min_len(1 << 14);
    let is_hideable = |flags: Flags| flags & (Flags::UNSHARED | Flags::EXPORTED) == Flags::UNSHARED;
    let functions: Vec<_> = globals().filter(|it| is_hideable(it.flags)).filter_map(|it| it.atom()).collect();
    let mut atoms = HashSet::default();
    for id in functions {
        let object = program.object(id);
        let frames = object.frames(id.index).flat_map(|frame| {
            let lsda = frame.lsda.and_then(|(lsda, _)| program.resolve(object, lsda).1.atom());
            lsda.into_iter().chain(frame.fde.map(|fde| object.atom_id(fde)))
        });
        atoms.extend(frames.chain([id]));
    }
    if !atoms.is_empty() {
        let others = globals().filter(|it| !is_hideable(it.flags)).filter_map(|it| it.atom());
        let aliased: Vec<_> = others.filter(|atom| atoms.contains(atom)).collect();
        aliased.iter().for_each(|atom| _ = atoms.remove(atom));
    }
    atoms
}

struct Folding<'f, 'a> {
    program: &'f Program<'a>,
    sections: &'f Sections<'a>,
    /// The only candidates, if the settings leave the choice to the dialect. Their addresses are not significant.
    only: Option<HashSet<AtomId>>,
    /// The atoms' names, if they are to be listed.
    names: HashMap<AtomId, &'a [u8]>,
}

impl Atoms for Folding<'_, '_> {
    fn counts(&self) -> impl Iterator<Item = usize> {
        self.program.atom_counts()
    }

    fn candidate(&self, id: AtomId) -> Option<Candidate> {
        let (object, atom) = self.program.object_and_atom(id);
        if !self.sections.has(id) || atom.is_constant_time || self.only.as_ref().is_some_and(|it| !it.contains(&id)) {
            return None;
        }
        let section = object.section_of(atom);
        match (section.segment, section.name) {
            _ if section.is_literal() || object.bytes(atom).is_empty() => None,
            (b"__TEXT", b"__text" | b"__gcc_except_tab" | b"__eh_frame") => Some(Candidate::Code),
            (b"__TEXT" | b"__DATA" | b"__DATA_CONST", b"__const") if self.only.is_none() => Some(Candidate::Constant),
            _ => None,
        }
    }

    fn mark_significant(&self, id: ObjectId, mark: impl Fn(AtomId)) {
        if self.only.is_some() {
            return;
        }
        let object = &self.program.objects[id.index()];
        let mark_referent = |referent| self.program.resolve(object, referent).1.atom().into_iter().for_each(&mark);
        let atoms = object.atoms.iter().zip(0..).map(|(atom, index)| (object.atom_id(index), atom));
        if is_neutral(object) {
            // A neutral object's relocations show each address that it takes.
            let live =
                atoms.filter(|&(id, atom)| self.sections.has(id) && object.section_of(atom).class != Class::Frames);
            let relocations = live.flat_map(|(_, atom)| object.relocations(atom));
            relocations
                .filter(|it| !matches!(it.kind, Kind::Call | Kind::Branch))
                .for_each(|it| mark_referent(it.referent));
        } else if let Some(listed) = significant_symbols(object) {
            listed.into_iter().for_each(mark_referent);
        } else {
            object.globals().for_each(|(index, ..)| mark_referent(Referent::new(index)));
            atoms.for_each(|(id, _)| mark(id));
        }
    }

    fn exported(&self) -> impl Iterator<Item = AtomId> {
        let aliases = self.program.export_aliases.iter().map(|alias| &alias.symbol);
        self.program.having(Flags::EXPORTED).map(|(_, symbol)| symbol).chain(aliases).filter_map(|it| it.atom())
    }

    /// An atom runs up to the next symbol, so a function's includes the padding before the next function. That is left
    /// out, where its end is known.
    fn bytes(&self, id: AtomId) -> &[u8] {
        let (object, atom) = self.program.object_and_atom(id);
        let bytes = object.bytes(atom);
        let end = match object.frames(id.index).last() {
            Some(last) if last.length != 0 => last.offset as usize + last.length as usize,
            None if object.section_of(atom).name == b"__text" && is_neutral(object) => {
                bytes.iter().rposition(|&byte| byte != 0).map_or(bytes.len(), |last| last + 1)
            }
            _ => bytes.len(),
        };
        match bytes.split_at_checked(end) {
            // x86-64's jump tables follow their function too.
            Some((code, rest)) if is_padding(rest, object.section_of(atom).align) => code,
            _ => bytes,
        }
    }

    /// A field that is no instruction may hold an address in the object.
    fn fields(&self, id: AtomId) -> impl Iterator<Item = Range<usize>> {
        use Kind::*;
        let relocations = self.program.object(id).relocations(self.program.atom(id)).iter();
        let whole = relocations.filter(|it| {
            !matches!(it.kind, Branch | Page | PageOffset | GotPage | GotPageOffset | TlvPage | TlvPageOffset)
        });
        whole.map(|it| it.offset as usize..it.offset as usize + it.kind.size() as usize)
    }

    fn describe(&self, id: AtomId, description: &mut Description<'_>) {
        let (object, atom) = self.program.object_and_atom(id);
        let (relocations, skew) = (object.relocations(atom), (atom.skew != 0).then_some((atom.skew, atom.align)));
        description.add((self.sections.placement(id).section, skew, relocations.len()));
        for relocation in relocations {
            description.add((relocation.offset, relocation.kind as u8));
            self.referent(object, relocation.kind, relocation.referent, relocation.addend, description);
        }
        for frame in object.frames(id.index) {
            let parts = (frame.personality.is_some(), frame.lsda.is_some(), frame.fde.is_some());
            description.add((frame.offset, frame.word, parts));
            for (referent, addend) in frame.personality.map(|it| (it, 0)).into_iter().chain(frame.lsda) {
                self.referent(object, Kind::Pointer, referent, addend.into(), description);
            }
            frame.fde.into_iter().for_each(|fde| description.refer(object.atom_id(fde)));
        }
    }

    fn find(&self, name: &str) -> Option<AtomId> {
        self.program.globals[self.program.names.find(name.as_bytes())?.index()].atom()
    }

    fn label(&self, id: AtomId) -> String {
        let (object, atom) = self.program.object_and_atom(id);
        format!("{}:({})", object.file, text(self.names.get(&id).copied().unwrap_or(object.section_of(atom).name)))
    }
}

impl Folding<'_, '_> {
    fn referent(
        &self,
        object: &Object<'_>,
        kind: Kind,
        referent: Referent,
        addend: i64,
        description: &mut Description<'_>,
    ) {
        let (id, symbol) = self.program.resolve(object, referent);
        // The halves of a load from the GOT may lie in different functions, so the entry of a twin will not do.
        let is_half = matches!(kind, Kind::GotPage | Kind::GotPageOffset | Kind::TlvPage | Kind::TlvPageOffset);
        let (Place::Atom(atom, offset), false) = (symbol.place, is_half || symbol.is_bound()) else {
            return description.add((b's', id, addend));
        };
        let section = self.program.object(atom).section_of(self.program.atom(atom));
        if self.sections.has(atom) && (section.is_literal() || section.holds_cfstrings()) {
            let placement = self.sections.placement(atom);
            description.add((b'm', placement.section, placement.offset));
        } else {
            description.refer(atom);
        }
        match kind {
            Kind::Got32 | Kind::GotLoad | Kind::TlvLoad => description.add((offset, addend)),
            _ => description.add(addend.wrapping_add(offset.into())),
        }
    }
}

/// Whether these are `int3`s, or the `nop`s with which assemblers pad code for x86-64 or arm64.
fn is_nops(mut bytes: &[u8]) -> bool {
    loop {
        bytes = match bytes {
            [] => return true,
            [0xcc | 0x90 | 0x66 | 0x2e, rest @ ..]
            | [0x0f, 0x1f, 0, rest @ ..]
            | [0x0f, 0x1f, 0x40, 0, rest @ ..]
            | [0x0f, 0x1f, 0x44, 0, 0, rest @ ..]
            | [0x0f, 0x1f, 0x80, 0, 0, 0, 0, rest @ ..]
            | [0x0f, 0x1f, 0x84, 0, 0, 0, 0, 0, rest @ ..]
            | [0x1f, 0x20, 0x03, 0xd5, rest @ ..] => rest,
            _ => return false,
        };
    }
}

fn is_padding(bytes: &[u8], align: Align) -> bool {
    (bytes.len() as u64) < align.bytes() && (bytes.iter().all(|&byte| byte == 0) || is_nops(bytes))
}

fn is_neutral(object: &Object<'_>) -> bool {
    object.file.origin == Origin::Neutral || object.debug(RECORD.as_bytes()).is_some()
}

/// The symbols that the relocations of the object's `__llvm_addrsig` name.
fn significant_symbols(object: &Object<'_>) -> Option<Vec<Referent>> {
    let table = object.sections.iter().find(|section| section.name == b"__llvm_addrsig")?;
    let entries = table.relocations.iter().map(|entry| entry.info(LE));
    let index = |is_symbol: bool, index: usize| (is_symbol && index < object.syms.len()).then(|| Referent::new(index));
    entries.map(|entry| index(entry.r_extern, entry.r_symbolnum as usize)).collect()
}
