//! What identical code folding and order files ask of PE. Folding runs before the tables that list functions are made.

use object::pe;

use crate::dwarf::frame::windows::entry_size;
use crate::lowering::arch::x86_64;
use crate::lowering::link::icf::{self, Atoms, Candidate, Description};
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::job::Job;
use crate::lowering::link::order::{self, Naming, Ranks};
use crate::lowering::pe::machine::Shape;
use crate::lowering::pe::read::object::{Entry, Object};
use crate::lowering::pe::read::sections::{Class, Hold, InputSection, Relocation, State};
use crate::lowering::pe::read::unwind::Frame;
use crate::lowering::pe::read::{LE, number};
use crate::lowering::pe::symbols::exports::Exports;
use crate::lowering::pe::symbols::program::{Program, Symbol, is_mingw};
use crate::model::error::Result;
use crate::model::field::Around;
use crate::model::names::text;
use crate::model::target::Arch;

pub fn fold(job: &mut Job<'_>, program: &mut Program<'_>, exports: &Exports) -> Result<()> {
    if job.plan.size.folds() {
        let folds = icf::fold(job, &Folding { program, exports, is_mingw: is_mingw(job.plan) })?;
        folds.iter().for_each(|(folded, _)| program.atom_mut(folded).state = State::Folded);
        program.folds = folds;
    }
    Ok(())
}

pub fn ranks(job: &mut Job<'_>, program: &Program<'_>) -> Result<Ranks> {
    let mut ranks = order::ranks(job, Naming::default(), &program.folds, program.inputs(), |object| {
        let definitions = object.table.rows().filter(|row| !row.is_section()).filter_map(move |row| {
            let atom = program.symbol(object, object.entries[row.index]).atom().filter(|it| it.object == object.id)?;
            Some((object.table.name(&row)?, atom))
        });
        (object.file, definitions)
    })?;
    // A program may walk any other section from one atom to the next.
    ranks.retain(|&atom, _| program.atom(atom).is_ordinary());
    Ok(ranks)
}

struct Folding<'f, 'a> {
    program: &'f Program<'a>,
    exports: &'f Exports,
    is_mingw: bool,
}

impl Atoms for Folding<'_, '_> {
    fn counts(&self) -> impl Iterator<Item = usize> {
        self.program.atom_counts()
    }

    fn candidate(&self, id: AtomId) -> Option<Candidate> {
        let (object, atom) = (self.program.object(id), self.program.atom(id));
        // As in link.exe, only what garbage collection could drop is folded: COMDATs, in its dialect.
        let is_free = atom.is_live() && atom.class == Class::Loaded && atom.hold != Hold::Always;
        let is_fixed = atom.is(pe::IMAGE_SCN_MEM_WRITE) || atom.is_constant_time || object.is_import || self.is_own(id);
        if !is_free || is_fixed || atom.bytes.is_empty() {
            return None;
        }
        let kind = match atom.stem() {
            b".text" | b".xdata" | b".gcc_except_table" => Candidate::Code,
            b".rdata" => Candidate::Constant,
            _ => return None,
        };
        // A table that the program walks would list the one address twice.
        let mut followers = object.followers(atom).map(|index| &object.atoms[index as usize]);
        followers.all(|it| it.class != Class::Loaded || it.is_ordinary()).then_some(kind)
    }

    fn mark_significant(&self, id: ObjectId, mark: impl Fn(AtomId)) {
        let object = &self.program.objects[id.index()];
        let mark_entry = |entry: Entry| self.program.symbol(object, entry).atom().into_iter().for_each(&mark);
        if object.is_neutral {
            let taking = object.live_relocations().filter(|&(_, atom, it)| self.takes_address(atom, it));
            taking.for_each(|(.., relocation)| mark_entry(object.entry(relocation)));
        } else if let Some(listed) = significant_symbols(object) {
            listed.into_iter().for_each(|row| mark_entry(object.entries[row]));
        } else {
            object.ids.iter().filter_map(|id| self.program.globals[id.index()].atom()).for_each(&mark);
            object.atoms().for_each(|(atom, _)| mark(atom));
        }
    }

    fn exported(&self) -> impl Iterator<Item = AtomId> {
        self.exports.symbols.iter().flatten().filter_map(|id| self.program.globals[id.index()].atom())
    }

    fn bytes(&self, atom: AtomId) -> &[u8] {
        self.program.atom(atom).bytes
    }

    fn describe(&self, id: AtomId, description: &mut Description<'_>) {
        let (object, atom) = (self.program.object(id), self.program.atom(id));
        // What follows the `$` orders a section, unless MinGW's compilers put the symbol's name there.
        let (stem, suffix) = atom.split_name();
        let group = if self.is_mingw || matches!(suffix, b"$mn") { &[] } else { suffix };
        let flags = atom.flags.without(pe::IMAGE_SCN_LNK_COMDAT).0 & !ALIGNMENT_BITS;
        description.add((stem, group, flags, atom.relocations.len()));
        for relocation in atom.relocations {
            description.add((relocation.virtual_address.get(LE), relocation.typ.get(LE).0));
            self.referent(object, object.entry(relocation), 0, description);
        }
        object.frames_of(atom).for_each(|frame| self.frame(object, frame, description));
    }

    fn find(&self, name: &str) -> Option<AtomId> {
        self.program.find(name).atom()
    }

    fn label(&self, atom: AtomId) -> String {
        format!("{}:({})", self.program.object(atom).file, text(self.program.atom(atom).name))
    }
}

/// `IMAGE_SCN_ALIGN_MASK`. The twin that is kept gets the strictest alignment.
const ALIGNMENT_BITS: u32 = 0x00f0_0000;

impl Folding<'_, '_> {
    fn is_own(&self, atom: AtomId) -> bool {
        atom.object.index() == self.program.inputs().len()
    }

    fn referent(&self, object: &Object<'_>, entry: Entry, addend: u32, description: &mut Description<'_>) {
        match (self.program.symbol(object, entry), entry) {
            (Symbol::At(atom, value), _) if !self.is_own(atom) => {
                description.refer(atom);
                description.add(value.wrapping_add(addend));
            }
            // Imports and linker-defined symbols get their meaning later, by name.
            (_, Entry::Global(mention)) => description.add((b's', object.ids[mention as usize], addend)),
            (symbol, _) => description.add((b'l', symbol, addend)),
        }
    }

    /// Describes an entry of `.pdata`, word by word.
    fn frame(&self, object: &Object<'_>, frame: &Frame<'_>, description: &mut Description<'_>) {
        let (bytes, arch) = (object.atoms[frame.atom as usize].bytes, self.program.machine.arch);
        for at in (frame.offset..frame.offset + entry_size(arch)).step_by(4) {
            let word = number::<4>(bytes, at as usize).unwrap_or(0);
            let Some(relocation) = frame.relocations.iter().find(|it| it.virtual_address.get(LE) == at) else {
                description.add((b'w', word));
                continue;
            };
            let entry = object.own_entry(relocation.symbol_table_index.get(LE));
            // Functions may share one `.xdata`, so a record that refers to nothing is compared by itself.
            let record = match entry {
                Entry::Local { atom, value } if at + 4 == frame.offset + entry_size(arch) => {
                    let rest = object.atoms[atom as usize].bytes.get(value.wrapping_add(word) as usize..);
                    rest.and_then(|rest| plain_record(arch, rest))
                }
                _ => None,
            };
            match record {
                Some(record) => description.add((b'r', record)),
                None => self.referent(object, entry, word, description),
            }
        }
    }

    /// Whether a neutral object's relocation lets the program see its symbol's address.
    fn takes_address(&self, atom: &InputSection<'_>, relocation: &Relocation) -> bool {
        let machine = self.program.machine;
        let is_branch = match machine.row(relocation.typ.get(LE)).map(|row| row.shape) {
            _ if machine.arch == Arch::X86_64 && relocation.typ.get(LE) == pe::IMAGE_REL_AMD64_REL32 => {
                let code = Around::new(atom.bytes, relocation.virtual_address.get(LE).into());
                atom.is_code() && code.is_some_and(x86_64::is_branch)
            }
            shape => matches!(shape, Some(Shape::Branch(_))),
        };
        !is_branch && atom.stem() != b".xdata"
    }
}

/// The record of unwind codes with which `bytes` start, unless it has a handler or is chained to another.
fn plain_record(arch: Arch, bytes: &[u8]) -> Option<&[u8]> {
    let header = number::<4>(bytes, 0)? as usize;
    let size = if arch == Arch::X86_64 {
        let (flags, code_count) = (header >> 3 & 31, header >> 16 & 0xff);
        (flags == 0).then_some(4 + 2 * code_count)?
    } else {
        let (has_handler, has_packed_epilogue) = (header >> 20 & 1 != 0, header >> 21 & 1 != 0);
        let (header_words, epilogues, code_words) = match header >> 22 {
            0 => number::<4>(bytes, 4).map(|more| (2, more as usize & 0xffff, more as usize >> 16 & 0xff))?,
            counts => (1, counts & 31, counts >> 5),
        };
        (!has_handler).then_some(4 * (header_words + code_words + if has_packed_epilogue { 0 } else { epilogues }))?
    };
    bytes.get(..size)
}

/// What the object's `.llvm_addrsig` lists.
fn significant_symbols(object: &Object<'_>) -> Option<Vec<usize>> {
    let index = object.atoms.iter().rposition(|atom| atom.name == b".llvm_addrsig")?;
    icf::significant_symbols(object.table.headers.get(index)?.coff_data(object.file.bytes).ok()?, object.entries.len())
}
