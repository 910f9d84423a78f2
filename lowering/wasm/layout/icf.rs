//! What identical code folding and order files ask of wasm. Both concern functions alone, and run once data is placed.
//!
//! A folded function takes its twin's index, and so its slot in the table, which is its address. Only a relocation can
//! name a function, so every object shows whose addresses it takes.

use std::ops::Range;

use foldhash::HashSet;

use crate::lowering::link::icf::folds::Folds;
use crate::lowering::link::icf::{self, Atoms, Candidate, Description};
use crate::lowering::link::ids::{AtomId, ObjectId};
use crate::lowering::link::job::Job;
use crate::lowering::link::order::{self, Naming, Ranks};
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Target, Traits};
use crate::lowering::wasm::read::relocation_types::Operand;
use crate::lowering::wasm::relocations::scan::Needs;
use crate::lowering::wasm::symbols::exports::Exports;
use crate::lowering::wasm::symbols::program::Program;
use crate::model::error::Result;

pub fn fold(job: &mut Job<'_>, program: &Program<'_>, needs: &[Needs], exports: &Exports<'_>) -> Result<Folds> {
    if !job.plan.size.folds() {
        return Ok(Folds::default());
    }
    let marked = program.objects.iter().filter(|object| object.is_constant_time).flat_map(|object| {
        let defined = object
            .symbols
            .iter()
            .zip(&object.bindings)
            .filter(|(it, _)| object.atom_of(it).is_some_and(|atom| !atom.is(Traits::IMPORT)));
        defined.filter_map(|(_, binding)| binding.target.atom())
    });
    let exported = exports.values().filter_map(|target| target.atom()).collect();
    icf::fold(job, &Folding { program, needs, exported, marked: marked.collect() })
}

pub fn ranks(job: &mut Job<'_>, program: &Program<'_>) -> Result<Ranks> {
    order::ranks(job, Naming::default(), &program.folds, program.inputs(), |object| {
        let defined = object.symbols.iter().filter(|symbol| object.defines(symbol));
        let definitions = defined.filter_map(move |symbol| {
            // Compilers rename a `main` that has parameters.
            let name = if symbol.name == "__main_argc_argv" { "main" } else { symbol.name };
            Some((name.as_bytes(), object.atom_id(symbol.atom?)))
        });
        (object.file, definitions)
    })
}

struct Folding<'f, 'a> {
    program: &'f Program<'a>,
    needs: &'f [Needs],
    exported: Vec<AtomId>,
    /// What the definitions of constant-time objects stand for, which may be another object's copies.
    marked: HashSet<AtomId>,
}

impl Atoms for Folding<'_, '_> {
    fn counts(&self) -> impl Iterator<Item = usize> {
        self.program.atom_counts()
    }

    fn candidate(&self, id: AtomId) -> Option<Candidate> {
        let (object, atom) = (self.program.object(id), self.program.atom(id));
        let is_defined = atom.space == Space::Function && atom.is(Traits::KEPT) && !atom.is(Traits::IMPORT);
        // The linker's own functions have no bodies yet.
        let is_fixed = id.object == ObjectId(0) || object.is_constant_time || self.marked.contains(&id);
        (is_defined && !is_fixed).then_some(Candidate::Code)
    }

    fn mark_significant(&self, object: ObjectId, mark: impl Fn(AtomId)) {
        self.needs[object.index()].slots.iter().copied().for_each(mark);
    }

    fn exported(&self) -> impl Iterator<Item = AtomId> {
        self.exported.iter().copied()
    }

    fn bytes(&self, atom: AtomId) -> &[u8] {
        self.program.atom(atom).bytes
    }

    fn fields(&self, id: AtomId) -> impl Iterator<Item = Range<usize>> {
        let relocations = self.program.object(id).relocations_of(self.program.atom(id)).iter();
        relocations.map(|it| it.offset as usize..it.offset as usize + it.field.size())
    }

    fn describe(&self, id: AtomId, description: &mut Description<'_>) {
        let (program, object, atom) = (self.program, self.program.object(id), self.program.atom(id));
        description.add(object.signature(atom));
        for relocation in object.relocations_of(atom) {
            description.add((relocation.offset, relocation.operand as u8, relocation.field as u8, relocation.addend));
            let target = match relocation.operand {
                Operand::Type => {
                    description.add(object.types[relocation.index as usize]);
                    continue;
                }
                Operand::Function => object.callee(relocation.index),
                // These depend on where the function itself lies.
                Operand::Distance | Operand::CodeOffset | Operand::SectionOffset => return description.add(id),
                _ => object.bindings[relocation.index as usize].target,
            };
            match target {
                Target::Atom(..) if program.is(target, Traits::STRINGS) => {
                    description.add((b'm', program.place(target)))
                }
                Target::Atom(atom, offset) => {
                    description.refer(atom);
                    description.add(offset);
                }
                _ => description.add((b's', target)),
            }
        }
    }

    fn find(&self, name: &str) -> Option<AtomId> {
        self.program.definition(name).and_then(|(object, symbol)| object.own_target(symbol).atom())
    }

    fn label(&self, atom: AtomId) -> String {
        format!("{}:({})", self.program.object(atom).file, self.program.atom(atom).name)
    }
}
