//! What the timing audit asks of ELF.

use object::elf;

use super::machine::{Base, Operand};
use super::read::object::Object;
use super::read::sections::{InputSection, is_debug};
use super::read::symbol::{self, Symbol, Traits};
use super::read::{LE, Rela};
use super::relocations::decide::{Decision, Rules, Value};
use super::symbols::program::Program;
use super::symbols::sites;
use crate::dwarf::locate::Source;
use crate::lowering::constant_time::audit::Audit;
use crate::lowering::constant_time::code::{Atom, Code, Form, Label, LabelKind, Place, Reference, Referent, Target};
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::model::target::Arch;

/// Also drops the debug sections that were read only for the hazards' lines.
pub fn audit<'a>(job: &mut Job<'_>, program: &Program<'a>, live: &mut Live) -> Option<Audit<'a>> {
    if !job.plan.timing.is_audited() || program.shape.relocatable {
        return None;
    }
    let audit = Audit::new(job, &Linked { program, live });
    if job.plan.drops_dwarf() {
        let atoms = program.objects.iter().flat_map(Object::atoms);
        atoms.filter(|(_, atom)| is_debug(atom.name) && !atom.is(elf::SHF_ALLOC)).for_each(|(id, _)| live.remove(id));
    }
    Some(audit)
}

struct Linked<'l, 'a> {
    program: &'l Program<'a>,
    live: &'l Live,
}

fn place(symbol: &Symbol) -> Option<Place> {
    if let symbol::Place::Atom(atom) = symbol.place { Some(Place { atom, offset: symbol.value }) } else { None }
}

impl<'a> Code<'a> for Linked<'_, 'a> {
    fn objects(&self) -> Vec<(File<'a>, bool)> {
        self.program.objects.iter().map(|object| (object.file, object.is_marked)).collect()
    }

    fn copies(&self) -> Vec<(AtomId, Option<u64>)> {
        let mut copies = Vec::new();
        for object in &self.program.objects {
            if object.is_marked {
                let defined =
                    object.globals_ids().filter(|&(index, _)| object.syms[index].st_shndx.get(LE) != elf::SHN_UNDEF);
                let kept = defined.filter_map(|(_, id)| place(&self.program.globals[id.index()]));
                copies.extend(kept.map(|place| (place.atom, Some(place.offset))));
            } else {
                let groups = object.atoms().filter(|(_, atom)| atom.is(elf::SHF_GROUP) && object.marks(atom));
                copies.extend(groups.map(|(id, _)| (id, None)));
            }
        }
        copies
    }

    fn atoms(&self, object: ObjectId) -> Vec<Atom<'a>> {
        let all = self.program.objects[object.index()].atoms();
        let kept = all.filter(|&(id, atom)| self.live.has(id) && atom.is(elf::SHF_ALLOC) && !atom.is_frames);
        let atom = |(id, atom): (_, &InputSection<'a>)| Atom {
            id,
            is_code: atom.is(elf::SHF_EXECINSTR),
            bytes: atom.bytes,
            references: self.references(id, atom.relocations),
        };
        kept.map(atom).collect()
    }

    fn labels(&self, object: ObjectId) -> Vec<Label<'a>> {
        let object = &self.program.objects[object.index()];
        let has_mappings = self.program.machine.arch != Arch::X86_64;
        let symbols = (1..object.syms.len()).filter_map(|index| {
            let (symbol, is_global) = (object.own_symbol(index), index >= object.first_global);
            let name = if is_global { self.program.name(object.global_id(index)) } else { object.symbol_name(index) };
            let kind = match (symbol.kind(), name) {
                (elf::STT_FUNC | elf::STT_GNU_IFUNC, _) => LabelKind::Function,
                (elf::STT_OBJECT, _) => LabelKind::Variable,
                (elf::STT_NOTYPE, _) if is_global => LabelKind::Untyped,
                (elf::STT_NOTYPE, [b'$', b'd', ..]) if has_mappings => LabelKind::DataStart,
                (elf::STT_NOTYPE, [b'$', b'x', ..]) if has_mappings => LabelKind::CodeStart,
                (elf::STT_NOTYPE, _) if !name.starts_with(b".L") => LabelKind::Local,
                _ => return None,
            };
            Some(Label { place: place(&symbol)?, size: symbol.size, name, kind, is_global })
        });
        let frames = object.contents.fdes.iter().filter_map(|fde| {
            let start = fde.span.relocations.first()?;
            let function = place(&object.own_symbol(start.r_sym(LE, false) as usize))?;
            Some(Label::nameless(LabelKind::Frame, function.plus(start.r_addend.get(LE)), 0))
        });
        symbols.chain(frames).collect()
    }

    fn sources(&self, object: ObjectId, places: &[Place]) -> Vec<Option<Source>> {
        sites::sources(
            self.program,
            &self.program.objects[object.index()],
            places.iter().map(|it| (it.atom, it.offset)),
        )
    }
}

impl<'a> Linked<'_, 'a> {
    fn references(&self, id: AtomId, relocations: &'a [Rela]) -> Vec<Reference<'a>> {
        // A relocation that is not decided is that of a call which a thread-local's relaxation swallows.
        let swallowed = Some((Form::Absolute, Referent::nameless(Target::Nowhere)));
        let mut all = vec![swallowed; relocations.len()];
        // The scan reports a relocation that is refused, and the link then fails.
        _ = Rules::new(self.program, u64::MAX).each(id, relocations, |relocation, decision| {
            relocations
                .element_offset(relocation)
                .into_iter()
                .for_each(|at| all[at] = self.meaning(id, relocation, decision));
            Ok(())
        });
        let references = relocations.iter().zip(all).filter_map(|(relocation, meaning)| {
            meaning.map(|(form, referent)| Reference { offset: relocation.r_offset.get(LE), form, referent })
        });
        let mut references: Vec<_> = references.collect();
        // Of the two terms of a difference on RISC-V, the first is the target.
        references.dedup_by_key(|reference| reference.offset);
        references
    }

    fn meaning(&self, atom: AtomId, relocation: &Rela, decision: &Decision) -> Option<(Form, Referent<'a>)> {
        let (program, symbol) = (self.program, &decision.symbol);
        let row = (program.machine.row)(relocation.r_type(LE, false))?;
        let form = match (row.operand, row.base) {
            // A TLS descriptor's call that is relaxed away.
            (Operand::Tls(_) | Operand::Paired, _) if row.field.size == 0 && decision.rewrite.is_some() => {
                return Some((Form::Absolute, Referent::nameless(Target::Nowhere)));
            }
            (Operand::Nothing | Operand::Paired, _) => return None,
            (Operand::GotEntry, _) => Form::Slot,
            (Operand::Call, Base::Place) if program.machine.arch != Arch::X86_64 => Form::Branch,
            (Operand::Address | Operand::Call, Base::Place) => Form::Relative,
            (Operand::Address | Operand::Term, base) if base != Base::Got => Form::Absolute,
            _ => return Some((Form::Absolute, Referent::nameless(Target::Unknown))),
        };
        let is_open =
            symbol.is(Traits::PREEMPTIBLE) && !(row.operand == Operand::Call && decision.value == Value::Address);
        let addend = if form == Form::Slot { 0 } else { relocation.r_addend.get(LE) };
        let target = match place(symbol).map(|place| place.plus(addend)) {
            Some(_) if symbol.is_ifunc() => Target::Chosen,
            Some(place) if is_open => Target::Replaceable(place),
            Some(place) => Target::Here(place),
            None if symbol.place == symbol::Place::Undefined && !is_open => Target::Nowhere,
            None => Target::Import,
        };
        let name = match program.names.all().get(decision.id.index()) {
            Some(&name) => name,
            // No function that is searched will lend a local ifunc its name.
            None if symbol.is_ifunc() => {
                program.objects[atom.object.index()].symbol_name(relocation.r_sym(LE, false) as usize)
            }
            None => b"",
        };
        Some((form, Referent { target, name }))
    }
}
