//! Copies atoms into the module, and applies their relocations.

use crate::dwarf::tombstone::tombstone;
use crate::lowering::link::pack::Run;
use crate::lowering::wasm::layout::image::Image;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read;
use crate::lowering::wasm::read::object::{Atom, Object, Target, Traits};
use crate::lowering::wasm::read::relocation_types::{Operand, Relocation};
use crate::model::error::Result;

impl Image<'_, '_> {
    /// Appends some atoms, relocated, with the padding before each.
    pub fn write(&self, run: Run<'_>, out: &mut Vec<u8>) -> Result<()> {
        let base = out.len();
        for member in run.members {
            out.resize(base + (member.offset - run.start) as usize, 0);
            let (object, atom, start) = (self.program.object(member.atom), self.program.atom(member.atom), out.len());
            match self.program.merged(member.atom, atom) {
                Some(merged) => merged.write(out),
                None => {
                    out.extend_from_slice(atom.bytes);
                    self.relocate(object, atom, &mut out[start..])?;
                }
            }
        }
        Ok(())
    }

    fn relocate(&self, object: &Object<'_>, atom: &Atom<'_>, bytes: &mut [u8]) -> Result<()> {
        if atom.space != Space::Section {
            for each in object.relocations_of(atom) {
                each.field.write(&mut bytes[each.offset as usize..], self.value(object, atom, each).unwrap_or(0));
            }
            return Ok(());
        }
        // DWARF for dropped code gets a tombstone. 0 would not do: a debugger would add an offset and arrive in live
        // code.
        let absent = tombstone(atom.name.as_bytes(), true) as u32;
        let applied = read::section_relocations(object, atom, |each| {
            each.field.write(&mut bytes[each.offset as usize..], self.value(object, atom, &each).unwrap_or(absent));
        });
        applied.map_err(|fault| fault.of(object.file))
    }

    /// What a relocation comes to, or nothing if its operand is not in the output.
    #[inline(always)]
    fn value(&self, object: &Object<'_>, atom: &Atom<'_>, relocation: &Relocation) -> Option<u32> {
        let (program, &Relocation { offset, index, addend, operand, .. }) = (self.program, relocation);
        let (target, addend) = (|| object.bindings[index as usize].target, addend as u32);
        let address = || Some(program.place(target())?.wrapping_add(addend));
        let tls_offset = || Some(address()?.wrapping_sub(self.memory.thread_base()));
        let slot = || target().atom().map_or(Some(0), |_| self.numbering.table_index(program.place(target())?));
        match operand {
            Operand::SectionOffset => program.place(Target::Atom(target().atom()?, addend)),
            Operand::Function if atom.space == Space::Section => program.place(Target::Atom(target().atom()?, 0)),
            Operand::Function => program.place(object.callee(index)),
            // Debug information describes the object's own body, even if another definition won the name.
            Operand::CodeOffset => {
                Some(self.code_offset(object.atom_of(&object.symbols[index as usize])?)?.wrapping_add(addend))
            }
            // DWARF adds `__tls_base` itself.
            Operand::Address if atom.space == Space::Section && program.is(target(), Traits::THREAD_LOCAL) => {
                tls_offset()
            }
            Operand::Address | Operand::AddressFromBase => address(),
            Operand::DtpOff => tls_offset(),
            Operand::Distance => Some(address()?.wrapping_sub(atom.place).wrapping_sub(offset)),
            Operand::TableIndex => slot(),
            Operand::TableIndexFromBase => Some(slot()?.wrapping_sub(program.options.table_base)),
            Operand::Type => self.numbering.type_index(object, index),
            Operand::Global if object.symbols[index as usize].space != Space::Global => {
                self.got.get(&target()).copied()
            }
            Operand::Global | Operand::Tag | Operand::Table => program.place(target()),
        }
    }
}
