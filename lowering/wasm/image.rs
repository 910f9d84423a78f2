//! The module once everything has its place: what each relocation comes to, and the bytes of each atom.

use super::globals::Holders;
use super::joined::Joined;
use super::memory::Memory;
use super::numbering::Numbering;
use super::object::{Atom, Object, Space, Target, Traits};
use super::program::Program;
use super::read;
use super::relocations::{Operand, Relocation};
use crate::dwarf::tombstone::tombstone;
use crate::lowering::link::pack::Run;
use crate::model::error::Result;

pub struct Image<'p, 'a> {
    pub program: &'p Program<'a>,
    pub numbering: &'p Numbering<'a>,
    pub memory: &'p Memory<'a>,
    pub holders: &'p Holders,
    /// The bodies, in order of index.
    pub code: Joined<'a>,
    /// The bytes that the count of bodies takes before them.
    pub code_start: u32,
    pub sections: Vec<Joined<'a>>,
    pub start: Option<u32>,
}

impl Image<'_, '_> {
    /// Appends some atoms, relocated, with the padding before each.
    pub fn write(&self, run: Run<'_>, out: &mut Vec<u8>) -> Result<()> {
        let base = out.len();
        for member in run.members {
            out.resize(base + (member.offset - run.start) as usize, 0);
            let (object, atom, start) = (self.program.object(member.atom), self.program.atom(member.atom), out.len());
            match atom.merged {
                Some(index) => self.program.merged[index as usize].write(out),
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
        // Offset 0 is not code, but a debugger would add to it and arrive in code.
        let absent = tombstone(atom.name.as_bytes(), true) as u32;
        let applied = read::section_relocations(object, atom, |each| {
            each.field.write(&mut bytes[each.offset as usize..], self.value(object, atom, &each).unwrap_or(absent));
        });
        applied.map_err(|fault| fault.of(object.file))
    }

    /// There is none if the operand is not in the output.
    #[inline(always)]
    fn value(&self, object: &Object<'_>, atom: &Atom<'_>, relocation: &Relocation) -> Option<u32> {
        let (program, &Relocation { offset, index, addend, operand, .. }) = (self.program, relocation);
        let (target, addend) = (|| object.bindings[index as usize].target, addend as u32);
        let address = || Some(program.place(target())?.wrapping_add(addend));
        let thread_offset = || Some(address()?.wrapping_sub(self.memory.thread_block().map_or(0, |it| it.address)));
        let slot = || target().atom().map_or(Some(0), |_| self.numbering.slot(program.place(target())?));
        match operand {
            Operand::SectionOffset => program.place(Target::Atom(target().atom()?, addend)),
            Operand::Function if atom.space == Space::Section => program.place(Target::Atom(target().atom()?, 0)),
            Operand::Function => program.place(object.callee(index)),
            // The object's own body is meant, whichever won the name.
            Operand::CodeOffset => {
                Some(self.code_offset(object.atom_of(&object.symbols[index as usize])?)?.wrapping_add(addend))
            }
            // DWARF adds `__tls_base` itself.
            Operand::Address if atom.space == Space::Section && program.is(target(), Traits::THREAD_LOCAL) => {
                thread_offset()
            }
            Operand::Address | Operand::AddressFromBase => address(),
            Operand::ThreadOffset => thread_offset(),
            Operand::Distance => Some(address()?.wrapping_sub(atom.place).wrapping_sub(offset)),
            Operand::Slot => slot(),
            Operand::SlotFromBase => Some(slot()?.wrapping_sub(program.options.table_base)),
            Operand::Type => self.numbering.type_index(object, index),
            Operand::Global if object.symbols[index as usize].space != Space::Global => {
                self.holders.get(&target()).copied()
            }
            Operand::Global | Operand::Tag | Operand::Table => program.place(target()),
        }
    }

    /// Where a function's locals start in the code section.
    #[inline]
    pub fn code_offset(&self, function: &Atom<'_>) -> Option<u32> {
        let index = (function.place as usize).checked_sub(self.numbering.imported(Space::Function).len());
        let member = &self.code.members[index.filter(|_| function.is(Traits::KEPT))?];
        Some((member.offset as u32).wrapping_add(self.code_start + u32::from(function.size_prefix)))
    }
}
