//! What the timing audit asks of Mach-O.

use super::read::LE;
use super::read::atoms::{Class, is_code};
use super::read::object::{Entry, Object};
use super::read::relocations::{Kind, Relocation};
use super::read::symbol::{self, Symbol};
use super::symbols::program::Program;
use crate::dwarf::locate::{Source, sources_of};
use crate::lowering::constant_time::audit::Audit;
use crate::lowering::constant_time::code::{Atom, Code, Form, Label, LabelKind, Place, Reference, Referent, Target};
use crate::lowering::link::gc::Live;
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;

pub fn audit<'a>(job: &mut Job<'_>, program: &Program<'a>, live: &Live) -> Option<Audit<'a>> {
    job.plan.timing.is_audited().then(|| Audit::new(job, &Linked { program, live }))
}

struct Linked<'l, 'a> {
    program: &'l Program<'a>,
    live: &'l Live,
}

fn place(symbol: Symbol) -> Option<Place> {
    if let symbol::Place::Atom(atom, offset) = symbol.place {
        Some(Place { atom, offset: offset.into() })
    } else {
        None
    }
}

fn c_name(name: &[u8]) -> &[u8] {
    name.strip_prefix(b"_").unwrap_or(name)
}

impl<'a> Code<'a> for Linked<'_, 'a> {
    fn objects(&self) -> Vec<(File<'a>, bool)> {
        self.program.objects.iter().map(|object| (object.file, object.is_constant_time)).collect()
    }

    fn copies(&self) -> Vec<(AtomId, Option<u64>)> {
        let marked = self.program.objects.iter().filter(|object| object.is_constant_time);
        let defined = marked.flat_map(Object::globals).filter(|(_, sym, _)| Entry::of(sym) == Entry::Definition);
        let kept = defined.filter_map(|(.., id)| place(self.program.globals[id.index()]));
        kept.map(|place| (place.atom, Some(place.offset))).collect()
    }

    fn atoms(&self, object: ObjectId) -> Vec<Atom<'a>> {
        let object = &self.program.objects[object.index()];
        let atoms = object.atoms.iter().zip(0..).filter_map(|(atom, index)| {
            let (id, section) = (object.atom_id(index), object.section_of(atom));
            (self.live.has(id) && section.class == Class::Plain).then(|| Atom {
                id,
                is_code: is_code(section.flags),
                bytes: object.bytes(atom),
                references: self.references(object, id, object.relocations(atom)),
            })
        });
        atoms.collect()
    }

    fn labels(&self, object: ObjectId) -> Vec<Label<'a>> {
        let object = &self.program.objects[object.index()];
        let at = |atom: u32, offset: u64| Place { atom: object.atom_id(atom), offset };
        let named =
            (0..object.syms.len()).filter(|&index| !object.syms[index].n_type.is_stab() && !object.is_label(index));
        let symbols = named.filter_map(|index| {
            let (name, is_global) = (c_name(object.name(index)), object.syms[index].n_type.is_ext());
            Some(Label { place: place(object.own_symbol(index))?, size: 0, name, kind: LabelKind::Untyped, is_global })
        });
        let frames = object.frames.iter().map(|it| Label::nameless(LabelKind::Frame, at(it.atom, it.offset.into()), 0));
        let data = object.data_in_code.iter().filter(|entry| entry.length.get(LE) != 0).filter_map(|entry| {
            let (atom, offset) = object.locate_anywhere(entry.offset.get(LE).into())?;
            Some(Label::nameless(LabelKind::Variable, at(atom, offset as u64), entry.length.get(LE).into()))
        });
        symbols.chain(frames).chain(data).collect()
    }

    fn sources(&self, object: ObjectId, places: &[Place]) -> Vec<Option<Source>> {
        let object = &self.program.objects[object.index()];
        let address = |it: &Place| object.address(&object.atoms[it.atom.index as usize]).wrapping_add(it.offset);
        sources_of(&|name| object.dwarf(name), places.iter().map(address))
    }
}

impl<'a> Linked<'_, 'a> {
    fn references(&self, object: &Object<'a>, atom: AtomId, relocations: &[Relocation]) -> Vec<Reference<'a>> {
        let (mut references, mut minus) = (Vec::new(), None);
        for relocation in relocations {
            let (id, symbol) = self.program.resolve(object, relocation.referent);
            let (offset, addend) = (u64::from(relocation.offset), relocation.addend);
            let meaning = match relocation.kind {
                Kind::Minus => {
                    minus = place(symbol).map(|place| place.plus(addend));
                    continue;
                }
                // A table's entry counts from the table's start.
                Kind::Difference32 | Kind::Difference64 => (minus.take().filter(|start| start.atom == atom))
                    .map(|start| (Form::Relative, addend.wrapping_add(offset.wrapping_sub(start.offset) as i64))),
                Kind::Pointer | Kind::Absolute32 | Kind::Page | Kind::PageOffset => Some((Form::Absolute, addend)),
                Kind::Branch => Some((Form::Branch, addend)),
                Kind::Call | Kind::Relative32 | Kind::Relative64 => Some((Form::Relative, addend)),
                Kind::Got32 | Kind::GotLoad | Kind::GotPage | Kind::GotPageOffset => Some((Form::Slot, 0)),
                Kind::Backward32 | Kind::TlvLoad | Kind::TlvPage | Kind::TlvPageOffset => None,
            };
            let target = match (meaning, place(symbol)) {
                (None, _) => Target::Unknown,
                (Some((_, addend)), Some(place)) if symbol.is_bound() => Target::Replaceable(place.plus(addend)),
                (Some((_, addend)), Some(place)) => Target::Here(place.plus(addend)),
                (_, None) if symbol.place == symbol::Place::Absolute([0; 8]) => Target::Nowhere,
                (_, None) => Target::Import,
            };
            let name = self.program.names.all().get(id.index()).map_or(&b""[..], |name| c_name(name));
            let form = meaning.map_or(Form::Absolute, |(form, _)| form);
            references.push(Reference { offset, form, referent: Referent { target, name } });
        }
        references
    }
}
