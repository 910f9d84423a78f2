//! Builds synthetic sections. They have ordinary relocations, so every later phase treats them like an input's.
//!
//! A *maker* is a function that `Program::extend` runs. It only reads the program, and records its changes in a
//! `Builder`, which is applied when the maker returns. So a maker sees the work of all earlier makers, and none of its
//! own.

use foldhash::HashMap;
use object::pe::{RelocationType, SectionFlags};

use crate::dwarf::frame::windows::{Function, unwind_data};
use crate::lowering::link::ids::{AtomId, ObjectId, SymbolId};
use crate::lowering::pe::machine::{Framed, Machine, Stub};
use crate::lowering::pe::read::object::Entry;
use crate::lowering::pe::read::sections::{CONSTANT, Class, InputSection, Relocation, State};
use crate::lowering::pe::read::unwind;
use crate::lowering::pe::records::within_limit;
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::{Error, Result};
use crate::model::names::text;
use crate::model::target::Arch;

/// Control Flow Guard tracks call targets in blocks of this many bytes. A target anywhere but at a block's start makes
/// the whole block valid.
pub const GUARD_ALIGN: usize = 16;

/// A synthetic section while its contents are appended.
pub struct SyntheticSection {
    atom: AtomId,
    pub bytes: Vec<u8>,
    relocations: Vec<(u32, RelocationType, Symbol)>,
    /// The alignment of each function in it.
    stride: usize,
    machine: &'static Machine,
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
        self.relocations.push((self.bytes.len() as u32, self.machine.address, symbol));
        self.put([0; 8])
    }

    /// Appends a symbol's RVA: its address relative to the image's base.
    pub fn rva(&mut self, symbol: Symbol) -> &mut Self {
        self.relocations.push((self.bytes.len() as u32, self.machine.rva, symbol));
        self.word(0)
    }

    /// Appends code that refers to these operands, and returns where it starts.
    pub fn stub(&mut self, Stub { code, fields }: &Stub, operands: &[Symbol]) -> Symbol {
        self.bytes.resize(self.bytes.len().next_multiple_of(self.stride), self.machine.trap);
        let (start, at) = (self.here(), self.bytes.len() as u32);
        self.relocations.extend(fields.iter().map(|&(offset, kind, operand)| (at + offset, kind, operands[operand])));
        self.put(code);
        start
    }
}

/// What one maker adds to a program, or changes in it.
pub struct Builder<'p, 'a> {
    pub program: &'p Program<'a>,
    pub definitions: Vec<(SymbolId, Symbol)>,
    added: Vec<InputSection<'a>>,
    finished: Vec<SyntheticSection>,
    edited: HashMap<AtomId, InputSection<'a>>,
}

impl<'a> Builder<'_, 'a> {
    /// Garbage collection is over, so whatever is added is live.
    pub fn add(&mut self, section: InputSection<'a>) -> AtomId {
        let object = self.program.inputs().len();
        let index = (self.program.objects[object].atoms.len() + self.added.len()) as u32;
        self.added.push(InputSection { state: State::Live, ..section });
        AtomId { object: ObjectId::new(object), index }
    }

    /// Makes room for zeros, or for bytes that are known only after the layout.
    pub fn reserve(&mut self, name: &'a [u8], flags: SectionFlags, align: u64, size: usize) -> Result<AtomId> {
        let size = within_limit(text(name), size as u64)?;
        Ok(self.add(InputSection { size, ..InputSection::new(name, flags, align, &[]) }))
    }

    /// Starts a section. Other sections may refer to it before it is passed to `finish`.
    pub fn start(&mut self, name: &'a [u8], flags: SectionFlags, align: u64) -> SyntheticSection {
        let stride = if self.program.options.guard.calls { GUARD_ALIGN } else { 1 };
        let atom = self.add(InputSection::new(name, flags, align, &[]));
        SyntheticSection { atom, bytes: Vec::new(), relocations: Vec::new(), stride, machine: self.program.machine }
    }

    pub fn finish(&mut self, sections: impl IntoIterator<Item = SyntheticSection>) {
        self.finished.extend(sections);
    }

    /// Appends a function that has a frame, and gives it its entry in the function table.
    pub fn framed(&mut self, code: &mut SyntheticSection, (stub, frame): &Framed, to: &[Symbol]) -> Result<Symbol> {
        let (arch, start, frame) = (self.program.machine.arch, code.stub(stub, to), &frame());
        let function =
            Function { frame, epilogues: &frame.epilogues, size: stub.code.len() as u64, has_handler: false };
        let (mut unwind, mut entry) = (self.start(b".xdata", CONSTANT, 4), self.start(b".pdata", CONSTANT, 4));
        self.added.last_mut().into_iter().for_each(|entry| entry.class = Class::Frames);
        entry.rva(start);
        if arch == Arch::X86_64 {
            entry.rva(code.here());
        }
        entry.rva(unwind.here());
        unwind.put(unwind_data(arch, function).map_err(|problem| Error::internal(problem.into_text()))?);
        self.finish([unwind, entry]);
        Ok(start)
    }

    /// Sets what a name stands for, if anything has mentioned it.
    pub fn define(&mut self, name: impl AsRef<[u8]>, symbol: Symbol) {
        self.definitions.extend(self.program.names.find(name.as_ref()).map(|id| (id, symbol)));
    }

    /// An editable copy of one of the program's sections. It replaces the original when the maker returns.
    pub fn edit(&mut self, atom: AtomId) -> &mut InputSection<'a> {
        self.edited.entry(atom).or_insert(*self.program.atom(atom))
    }

    /// Overwrites the bytes at `offset` past a symbol. Gives `None` if they do not lie in an input section's contents.
    pub fn patch(&mut self, symbol: Symbol, offset: usize, new: &[u8]) -> Option<()> {
        let Symbol::At(atom, start) = symbol else { return None };
        let mut bytes = self.edit(atom).bytes.to_vec();
        bytes.get_mut(start as usize + offset..)?.get_mut(..new.len())?.copy_from_slice(new);
        self.edit(atom).bytes = self.program.store.keep(bytes);
        Some(())
    }
}

impl<'a> Program<'a> {
    /// Runs `make`, and then applies what it has put in the builder.
    pub fn extend<T>(&mut self, make: impl FnOnce(&mut Builder<'_, 'a>) -> Result<T>) -> Result<T> {
        let (definitions, added, finished, edited) = Default::default();
        let mut builder = Builder { program: self, definitions, added, finished, edited };
        let result = make(&mut builder)?;
        let Builder { definitions, added, finished, edited, .. } = builder;
        definitions.into_iter().for_each(|(id, symbol)| self.globals[id.index()] = symbol);
        edited.into_iter().for_each(|(id, section)| *self.atom_mut(id) = section);
        self.own().atoms.extend(added);
        finished.into_iter().try_for_each(|section| self.install(section)).map(|()| result)
    }

    /// Stores a finished section's bytes and relocations. Each relocation gets an unnamed symbol in the linker's
    /// object.
    fn install(&mut self, SyntheticSection { atom, bytes, relocations, .. }: SyntheticSection) -> Result<()> {
        let mut records = Vec::with_capacity(relocations.len() * size_of::<Relocation>());
        for (offset, kind, symbol) in relocations {
            let (id, own) = (self.add_unnamed(symbol), self.own());
            let row = own.entries.len() as u32;
            own.entries.push(Entry::Global(row));
            own.ids.push(id);
            let record =
                Relocation { virtual_address: offset.into(), symbol_table_index: row.into(), typ: kind.into() };
            records.extend_from_slice(object::bytes_of(&record));
        }
        let (store, arch, section) = (self.store, self.machine.arch, self.atom_mut(atom));
        section.size = within_limit(text(section.name), bytes.len() as u64)?;
        section.bytes = store.keep(bytes);
        section.relocations = object::slice_from_all_bytes(store.keep(records)).unwrap_or_default();
        unwind::divide(self.own(), atom.index as usize, arch)
    }
}
