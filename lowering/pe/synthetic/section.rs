//! The atoms that a link makes. They have ordinary relocations, so every later phase treats them like an input's.

use object::pe::{RelocationType, SectionFlags};

use super::guard;
use crate::dwarf::frame::windows::{Function, unwind_data};
use crate::lowering::link::ids::AtomId;
use crate::lowering::pe::machine::Stub;
use crate::lowering::pe::read::frames;
use crate::lowering::pe::read::object::Entry;
use crate::lowering::pe::read::sections::{CONSTANT, Class, InputSection, Relocation};
use crate::lowering::pe::records::within_limit;
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::{Error, Result};
use crate::model::names::text;
use crate::model::object::frame::Frame;
use crate::model::target::Arch;

/// The contents of an atom, as they are written.
pub struct SyntheticSection {
    pub atom: AtomId,
    pub bytes: Vec<u8>,
    fields: Vec<(u32, Option<RelocationType>, u8, Symbol)>,
    /// What each function starts on, and what fills the gap before it.
    stride: usize,
    trap: u8,
}

impl SyntheticSection {
    /// Where the next byte will lie.
    pub fn here(&self) -> Symbol {
        Symbol::At(self.atom, self.bytes.len() as u32)
    }

    pub fn put(&mut self, bytes: impl AsRef<[u8]>) -> &mut Self {
        self.bytes.extend_from_slice(bytes.as_ref());
        self
    }

    pub fn word(&mut self, word: u32) -> &mut Self {
        self.put(word.to_le_bytes())
    }

    pub fn address(&mut self, symbol: Symbol) -> &mut Self {
        self.fields.push((self.bytes.len() as u32, None, 8, symbol));
        self.put([0; 8])
    }

    /// One that counts from the image's base.
    pub fn relative(&mut self, symbol: Symbol) -> &mut Self {
        self.fields.push((self.bytes.len() as u32, None, 4, symbol));
        self.word(0)
    }

    /// Appends code, and returns where it starts.
    pub fn code(&mut self, code: &[u8], fields: impl IntoIterator<Item = (u32, RelocationType, Symbol)>) -> Symbol {
        self.bytes.resize(self.bytes.len().next_multiple_of(self.stride), self.trap);
        let (start, at) = (self.here(), self.bytes.len() as u32);
        self.fields.extend(fields.into_iter().map(|(offset, kind, symbol)| (at + offset, Some(kind), 0, symbol)));
        self.put(code);
        start
    }

    pub fn stub(&mut self, stub: &Stub, operands: &[Symbol]) -> Symbol {
        self.code(stub.code, stub.fields.iter().map(|&(offset, kind, operand)| (offset, kind, operands[operand])))
    }
}

impl<'a> Program<'a> {
    /// Makes room for zeros, or for bytes that are known only after the layout.
    pub fn reserve(&mut self, name: &'a [u8], flags: SectionFlags, align: u64, size: usize) -> Result<AtomId> {
        Ok(self.add(InputSection { size: atom_size(name, size)?, ..InputSection::new(name, flags, align, &[]) }))
    }

    /// Starts an atom, which others may refer to before it is finished.
    pub fn draft(&mut self, name: &'a [u8], flags: SectionFlags, align: u64) -> SyntheticSection {
        let stride = if self.options.guard.calls { guard::TARGET_ALIGN } else { 1 };
        let atom = self.add(InputSection::new(name, flags, align, &[]));
        SyntheticSection { atom, bytes: Vec::new(), fields: Vec::new(), stride, trap: self.machine.trap }
    }

    pub fn finish(&mut self, SyntheticSection { atom, bytes, fields, .. }: SyntheticSection) -> Result<Symbol> {
        let mut relocations = Vec::with_capacity(fields.len() * size_of::<Relocation>());
        for (offset, kind, size, symbol) in fields {
            let kind = kind.unwrap_or(if size == 8 { self.machine.address } else { self.machine.relative_address });
            let id = self.add_unnamed(symbol);
            let own = self.own();
            let row = own.entries.len() as u32;
            own.entries.push(Entry::Global(row));
            own.ids.push(id);
            let relocation =
                Relocation { virtual_address: offset.into(), symbol_table_index: row.into(), typ: kind.into() };
            relocations.extend_from_slice(object::bytes_of(&relocation));
        }
        let relocations = object::slice_from_all_bytes(self.store.keep(relocations)).unwrap_or_default();
        let (size, bytes) = (atom_size(self.atom(atom).name, bytes.len())?, self.store.keep(bytes));
        *self.atom_mut(atom) = InputSection { bytes, relocations, size, ..*self.atom(atom) };
        Ok(Symbol::start(atom))
    }

    /// Appends a function that has a frame, and gives it its entry in the function table.
    pub fn framed(
        &mut self,
        code: &mut SyntheticSection,
        stub: &Stub,
        frame: &Frame,
        operands: &[Symbol],
    ) -> Result<Symbol> {
        let (arch, start) = (self.machine.arch, code.stub(stub, operands));
        let function =
            Function { frame, epilogues: &frame.epilogues, size: stub.code.len() as u64, has_handler: false };
        let (mut unwind, mut entry) = (self.draft(b".xdata", CONSTANT, 4), self.draft(b".pdata", CONSTANT, 4));
        unwind.put(unwind_data(arch, function).map_err(|problem| Error::internal(problem.into_text()))?);
        entry.relative(start);
        if arch == Arch::X86_64 {
            entry.relative(code.here());
        }
        entry.relative(self.finish(unwind)?);
        let atom = entry.atom;
        self.finish(entry)?;
        self.atom_mut(atom).class = Class::Frames;
        frames::divide(self.own(), atom.index as usize, arch).map(|()| start)
    }

    /// Changes some bytes of what a symbol names, if it has so many.
    pub fn patch(&mut self, symbol: Symbol, offset: usize, new: &[u8]) -> Option<()> {
        let Symbol::At(atom, start) = symbol else { return None };
        let mut bytes = self.atom(atom).bytes.to_vec();
        bytes.get_mut(start as usize + offset..)?.get_mut(..new.len())?.copy_from_slice(new);
        self.atom_mut(atom).bytes = self.store.keep(bytes);
        Some(())
    }
}

fn atom_size(name: &[u8], size: usize) -> Result<u32> {
    within_limit(text(name), size as u64)
}
