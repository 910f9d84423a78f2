//! Finds what the kept atoms need of the link: types, table slots and GOT entries, and symbols that are not there.

use wasmparser::SymbolFlags;

use crate::lowering::link::ids::AtomId;
use crate::lowering::link::job::Job;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::report::refuse_undefined;
use crate::lowering::plan::severity::Severity;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read;
use crate::lowering::wasm::read::object::{Atom, Object, Target, Traits};
use crate::lowering::wasm::read::relocation_types::{Field, Operand, Relocation};
use crate::lowering::wasm::read::types::type_of;
use crate::lowering::wasm::symbols::program::Program;
use crate::lowering::wasm::symbols::{binding, sites};
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};

/// The opcode of `ref.func`. A module has to declare its operand in an element segment, so the function gets a slot.
const REF_FUNC: u8 = 0xd2;

/// What one object needs.
#[derive(Default)]
pub struct Needs {
    /// Which of its types are used.
    pub types: Vec<bool>,
    /// The functions whose address it takes.
    pub slots: Vec<AtomId>,
    /// The functions and variables whose address position-independent code takes from the GOT.
    pub got: Vec<Target>,
    /// Each use of an undefined symbol: the symbol, the atom and the offset.
    missing: Vec<(u32, AtomId, u32)>,
}

pub fn scan(job: &mut Job<'_>, program: &Program<'_>) -> Result<Vec<Needs>> {
    let needs = try_map(&program.objects, |object| Scanner::new(program, object).run())?;
    report_missing(job, program, &needs)?;
    program.inputs().iter().for_each(|object| warn_of_mismatches(job, program, object));
    Ok(needs)
}

struct Scanner<'p, 'a> {
    program: &'p Program<'a>,
    object: &'p Object<'a>,
    needs: Needs,
}

impl<'p, 'a> Scanner<'p, 'a> {
    fn new(program: &'p Program<'a>, object: &'p Object<'a>) -> Self {
        Self { program, object, needs: Needs { types: vec![false; object.types.len()], ..Needs::default() } }
    }

    fn run(mut self) -> Result<Needs> {
        let object = self.object;
        for (id, atom) in object.kept() {
            if atom.space.has_signature() {
                self.needs.types[atom.signature as usize] = true;
            }
            object.relocations_of(atom).iter().try_for_each(|relocation| self.relocation(id, atom, relocation))?;
            if atom.space == Space::Section && !atom.name.starts_with(".debug_") {
                self.section(atom)?;
            }
        }
        Ok(self.needs)
    }

    /// Scans a custom section. It keeps nothing alive, but needs table slots for its pointers to live functions.
    fn section(&mut self, atom: &Atom<'_>) -> Result<()> {
        let (program, object) = (self.program, self.object);
        let scanned = read::section_relocations(object, atom, |Relocation { operand, index, .. }| {
            let target = (operand == Operand::TableIndex).then(|| object.bindings[index as usize].target);
            self.needs.slots.extend(target.filter(|&target| program.is(target, Traits::KEPT)).and_then(Target::atom));
        });
        scanned.map_err(|fault| fault.of(object.file))
    }

    #[inline]
    fn relocation(&mut self, id: AtomId, atom: &Atom<'_>, relocation: &Relocation) -> Result<()> {
        let &Relocation { offset, index, operand, field, .. } = relocation;
        if operand == Operand::Type {
            self.needs.types[index as usize] = true;
            return Ok(());
        }
        let target = self.object.bindings[index as usize].target;
        if target == Target::Missing {
            self.needs.missing.push((index, id, offset));
        }
        match operand {
            Operand::TableIndex | Operand::TableIndexFromBase => self.needs.slots.extend(target.atom()),
            Operand::Function if field == Field::Unsigned && atom.bytes[..offset as usize].ends_with(&[REF_FUNC]) => {
                self.needs.slots.extend(self.object.callee(index).atom());
            }
            Operand::Global => match self.object.symbols[index as usize].space {
                Space::Global => {}
                space => {
                    self.needs.got.push(target);
                    self.needs.slots.extend(target.atom().filter(|_| space == Space::Function));
                }
            },
            Operand::Address | Operand::AddressFromBase | Operand::DtpOff => {
                return self.check_threads(atom, relocation, target);
            }
            _ => {}
        }
        Ok(())
    }

    /// In a shared memory, a relocation and its target must agree on whether it is thread-local. With one thread, a
    /// thread-local is a variable like any other.
    #[inline]
    fn check_threads(&self, atom: &Atom<'_>, relocation: &Relocation, target: Target) -> Result<()> {
        let expects_local = relocation.operand == Operand::DtpOff;
        let is_shared = self.program.options.memory.shared;
        let problem = match target {
            Target::Atom(home, _) if is_shared && self.program.is(target, Traits::THREAD_LOCAL) != expects_local => {
                let (here, there) = if expects_local { ("", " not") } else { (" not", "") };
                let file = self.program.object(home).file;
                problem!("is{here} thread-local here, but is{there} in {file}", "declare both alike")
            }
            Target::Absolute(_) if is_shared && expects_local => problem!(
                "is a thread-local that nothing defines, and no offset makes it null in every thread",
                "define it"
            ),
            _ => return Ok(()),
        };
        let name = self.program.plan.wording.symbol(self.object.symbols[relocation.index as usize].name.as_bytes());
        let site = sites::site(self.program.plan.wording, self.object, atom, relocation.offset);
        Err(Error::relocation(site, problem.after(format!("{name} "))))
    }
}

fn report_missing(job: &mut Job<'_>, program: &Program<'_>, needs: &[Needs]) -> Result<()> {
    let (mut errors, mut warnings) = (Vec::new(), Vec::new());
    for &(index, atom, offset) in needs.iter().flat_map(|needs| &needs.missing) {
        let symbol = &program.object(atom).symbols[index as usize];
        // An undefined thread-local cannot be null, since offset 0 belongs to another thread-local.
        let can_be_null = matches!(symbol.space, Space::Function | Space::Data) && !symbol.is(SymbolFlags::TLS);
        let list = match program.plan.unresolved {
            Some(Severity::Ignore) if can_be_null => continue,
            Some(Severity::Warn) if can_be_null => &mut warnings,
            _ => &mut errors,
        };
        list.push((binding::wrapped_name(program, symbol).as_bytes(), (atom, offset)));
    }
    let wording = program.plan.wording;
    let site = |&(atom, offset): &(AtomId, u32)| sites::site(wording, program.object(atom), program.atom(atom), offset);
    let refuse = |uses| refuse_undefined(wording, uses, |name| program.near_miss(name), site);
    job.tolerate_unless(false, refuse(warnings)).and_then(|()| refuse(errors))
}

fn warn_of_mismatches(job: &mut Job<'_>, program: &Program<'_>, object: &Object<'_>) {
    for (symbol, binding) in object.symbols.iter().zip(&object.bindings) {
        let stub = binding.stub.map(|stub| &object.atoms[stub as usize]).filter(|stub| stub.is(Traits::KEPT));
        if let (Some(stub), Some(callee)) = (stub, binding.target.atom()) {
            let home = program.object(callee);
            let problem = Problem::lines([
                format!("function signature mismatch: {}", program.plan.wording.symbol(symbol.name.as_bytes())),
                format!("  called as {} in {}", type_of(object, stub), object.file),
                format!("  but it is {} in {}", type_of(home, program.atom(callee)), home.file),
            ]);
            job.warn(DiagnosticKind::Input, problem.way_out("The call will trap. Correct the declaration."));
        }
    }
}
