//! COFF's types for neutral relocations. The addend goes into the field.

use object::pe::{self, RelocationType};

use super::Emitter;
use super::file::{Home, Section, To};
use crate::exports::pe::IMP_PREFIX;
use crate::lowering::pe::machine::Shape;
use crate::lowering::pe::read::sections::CONSTANT;
use crate::model::error::Result;
use crate::model::field::aarch64::low12_of;
use crate::model::field::{Field, Misfit};
use crate::model::names::text;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::{Refers, Reloc, Relocation};
use crate::model::object::symbol::Binding;
use crate::model::target::Arch;

impl Emitter<'_> {
    pub fn relocate(&mut self, index: usize) -> Result<()> {
        let object = self.object;
        let mut relocations = Vec::with_capacity(object.sections[index].relocations.len());
        for &Relocation { offset, kind, symbol, addend } in &object.sections[index].relocations {
            let error = |problem: &str| object.error_at(index, offset, format!("the {kind} relocation {problem}"));
            let number = number(object.arch(), kind).and_then(|number| Some((number, self.machine.row(number)?.shape)));
            let (number, shape) = number.ok_or_else(|| error("has no form in COFF"))?;
            // COFF's `REL32` counts from the field's end, and the neutral `Rel32` from its start.
            let bias = if kind == Reloc::Rel32 { 4 } else { 0 };
            let mut to =
                if kind.refers() == Refers::Got { self.got_entry(symbol) } else { self.symbols[symbol.index()] };
            let (bytes, mut addend) = (&object.sections[index].bytes, addend);
            if !holds(shape, bytes, offset.into(), addend.saturating_add(bias)) {
                to = self.label(symbol, addend).ok_or_else(|| error("has an addend that COFF has no room for"))?;
                addend = 0;
            }
            let bytes = self.file.sections[index].bytes.to_mut();
            put_addend(shape, bytes, offset.into(), addend + bias)
                .map_err(|_| error("does not fit its instruction"))?;
            relocations.push((offset, number, to));
        }
        self.file.sections[index].relocations = relocations;
        Ok(())
    }

    /// COFF has no GOT. `__imp_NAME` stands in for the entry of any symbol that may be imported, since the link makes a
    /// local import if the image defines `NAME`. Other symbols get a pointer in `.rdata`.
    fn got_entry(&mut self, id: SymbolId) -> To {
        let symbol = self.object.symbol(id);
        *self.got_entries.entry(id).or_insert_with(|| {
            let may_be_null = symbol.binding == Binding::Weak && symbol.import.is_none();
            if symbol.place.is_none() && !symbol.hidden && symbol.binding != Binding::Local && !may_be_null {
                let name = format!("{}{}", text(IMP_PREFIX), symbol.name);
                return self.file.symbol(name, Home::Elsewhere, pe::IMAGE_SYM_CLASS_EXTERNAL, false);
            }
            let mut pointer = Section::new(".rdata", CONSTANT, 8, Vec::new());
            pointer.field(self.machine.address, 8, self.symbols[id.index()], 0);
            To::Section(self.file.add(pointer))
        })
    }

    /// A new local symbol at `id` plus `addend`, for an addend that its field cannot hold. `None` if the definition is
    /// not in this object, or could be replaced at link time.
    fn label(&mut self, id: SymbolId, addend: i64) -> Option<To> {
        let (symbol, sections) = (self.object.symbol(id), &self.object.sections);
        let place =
            symbol.place.filter(|it| symbol.binding != Binding::Weak && sections[it.section].comdat.is_none())?;
        let offset = place.offset.checked_add_signed(addend).filter(|&offset| offset <= u32::MAX.into())?;
        Some(self.file.symbol("$label", Home::At(place.section, offset), pe::IMAGE_SYM_CLASS_STATIC, false))
    }
}

/// Whether a field has room for an addend. Other linkers read no addend from a branch.
fn holds(shape: Shape, bytes: &[u8], at: u64, addend: i64) -> bool {
    match shape {
        Shape::Long => true,
        Shape::Word(_) => i32::try_from(addend).is_ok(),
        Shape::Bits(_, field) => field.reaches(addend as u64),
        Shape::Low12 => low12_of(bytes, at).and_then(|field| field.write(&mut [0; 4], 0, addend as u64)).is_ok(),
        Shape::Branch(_) | Shape::Nothing => addend == 0,
    }
}

fn put_addend(shape: Shape, bytes: &mut [u8], at: u64, addend: i64) -> Result<(), Misfit> {
    let field = match shape {
        Shape::Long => Field::BITS64,
        Shape::Word(_) => Field::signed(4),
        Shape::Branch(field) | Shape::Bits(_, field) => *field,
        Shape::Low12 => low12_of(bytes, at)?,
        Shape::Nothing => Field::NONE,
    };
    field.write(bytes, at, addend as u64)
}

/// COFF's type for a neutral kind. The thread-local kinds come only from the access sequences that lowering splices in.
fn number(arch: Arch, kind: Reloc) -> Option<RelocationType> {
    use Reloc::*;
    Some(match (arch, kind) {
        (Arch::X86_64, Abs64) => pe::IMAGE_REL_AMD64_ADDR64,
        (Arch::X86_64, Abs32) => pe::IMAGE_REL_AMD64_ADDR32,
        (Arch::X86_64, Rel32 | Call | Pc32 | GotLoad | GotPc32) => pe::IMAGE_REL_AMD64_REL32,
        (Arch::X86_64, TlsBlockOffset) => pe::IMAGE_REL_AMD64_SECREL,
        (Arch::Aarch64, Abs64) => pe::IMAGE_REL_ARM64_ADDR64,
        (Arch::Aarch64, Abs32) => pe::IMAGE_REL_ARM64_ADDR32,
        (Arch::Aarch64, Rel32) => pe::IMAGE_REL_ARM64_REL32,
        (Arch::Aarch64, Call) => pe::IMAGE_REL_ARM64_BRANCH26,
        (Arch::Aarch64, Page | GotPage) => pe::IMAGE_REL_ARM64_PAGEBASE_REL21,
        (Arch::Aarch64, PageOffsetAdd) => pe::IMAGE_REL_ARM64_PAGEOFFSET_12A,
        (Arch::Aarch64, PageOffsetMemory | GotOffsetLoad) => pe::IMAGE_REL_ARM64_PAGEOFFSET_12L,
        (Arch::Aarch64, TlsLocalExec) => pe::IMAGE_REL_ARM64_SECREL_HIGH12A,
        (Arch::Aarch64, TlsLocalExecAdd) => pe::IMAGE_REL_ARM64_SECREL_LOW12A,
        (Arch::X86_64 | Arch::Aarch64, _) => return None,
        (Arch::Arm64ec | Arch::Riscv64 | Arch::Riscv32 | Arch::Wasm32 | Arch::Spirv, _) => return None,
    })
}
