//! What the timing audit asks of wasm.

use foldhash::HashMap;

use super::machine::Space;
use super::read::object::{self, Object, Traits};
use super::read::relocation_types::{Operand, Relocation};
use super::symbols::program::Program;
use crate::dwarf::locate::{Source, sources_of};
use crate::lowering::constant_time::audit::Audit;
use crate::lowering::constant_time::code::{Atom, Code, Form, Label, LabelKind, Place, Reference, Referent, Target};
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;

pub fn audit<'a>(job: &mut Job<'_>, program: &Program<'a>) -> Option<Audit<'a>> {
    job.plan.timing.is_audited().then(|| Audit::new(job, program))
}

fn functions<'o, 'a>(object: &'o Object<'a>) -> impl Iterator<Item = (AtomId, &'o object::Atom<'a>)> {
    object.kept().filter(|(_, atom)| atom.space == Space::Function && !atom.is(Traits::IMPORT))
}

impl<'a> Code<'a> for Program<'a> {
    fn objects(&self) -> Vec<(File<'a>, bool)> {
        self.objects.iter().map(|object| (object.file, object.is_constant_time)).collect()
    }

    fn copies(&self) -> Vec<(AtomId, Option<u64>)> {
        let marked = self.objects.iter().filter(|object| object.is_constant_time).flat_map(|object| {
            let symbols = object.symbols.iter().zip(&object.bindings);
            symbols.filter(|(symbol, _)| object.atom_of(symbol).is_some_and(|atom| !atom.is(Traits::IMPORT)))
        });
        marked.filter_map(|(_, binding)| Some((binding.target.atom()?, None))).collect()
    }

    fn atoms(&self, object: ObjectId) -> Vec<Atom<'a>> {
        let object = &self.objects[object.index()];
        let atoms = functions(object).map(|(id, atom)| {
            let calls = object.relocations_of(atom).iter().filter(|relocation| relocation.operand == Operand::Function);
            Atom { id, is_code: true, bytes: atom.bytes, references: calls.map(|it| call(self, object, it)).collect() }
        });
        atoms.collect()
    }

    fn labels(&self, object: ObjectId) -> Vec<Label<'a>> {
        let labels = functions(&self.objects[object.index()]).map(|(id, atom)| Label {
            name: atom.name.as_bytes(),
            ..Label::nameless(LabelKind::Function, Place { atom: id, offset: 0 }, 0)
        });
        labels.collect()
    }

    fn sources(&self, object: ObjectId, places: &[Place]) -> Vec<Option<Source>> {
        let custom = self.objects[object.index()].atoms.iter().filter(|atom| atom.space == Space::Section);
        let sections: HashMap<_, _> = custom.map(|atom| (atom.name, atom.bytes)).collect();
        let addresses = places.iter().map(|place| u64::from(self.atom(place.atom).start) + place.offset);
        sources_of(&|name| sections.get(name).copied().unwrap_or_default(), addresses)
    }
}

fn call<'a>(program: &Program<'a>, object: &Object<'a>, relocation: &Relocation) -> Reference<'a> {
    let index = relocation.index as usize;
    let target = match object.callee(relocation.index).atom() {
        // A stub only traps.
        _ if object.bindings[index].stub.is_some() => Target::Nowhere,
        Some(atom) if !program.atom(atom).is(Traits::IMPORT) => Target::Here(Place { atom, offset: 0 }),
        _ => Target::Import,
    };
    let referent = Referent { target, name: object.symbols[index].name.as_bytes() };
    Reference { offset: relocation.offset.into(), form: Form::Branch, referent }
}
