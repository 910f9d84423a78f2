//! COFF's types for neutral relocations. The addend goes into the field.

use object::pe;

use super::file::{Comdat, Home, Section, To};
use super::{Emitter, kinds};
use crate::exports::pe::IMP_PREFIX;
use crate::lowering::neutral::kinds::to_native;
use crate::lowering::neutral::unsupported;
use crate::lowering::pe::machine::Shape;
use crate::lowering::pe::read::sections::CONSTANT;
use crate::model::error::Result;
use crate::model::field::aarch64::low12_of;
use crate::model::field::{Field, Misfit};
use crate::model::names::text;
use crate::model::object::exceptions::RESUME;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::{Refers, Relocation};
use crate::model::object::symbol::Binding;

impl Emitter<'_> {
    pub fn relocate(&mut self, index: usize) -> Result<()> {
        let object = self.object;
        let mut relocations = Vec::with_capacity(object.sections[index].relocations.len());
        for &Relocation { offset, kind, symbol, addend } in &object.sections[index].relocations {
            let error = |problem: &str| object.error_at(index, offset, format!("the {kind} relocation {problem}"));
            let number = to_native(kinds::rows(object.arch()), kind, &object.sections[index].bytes[offset as usize..]);
            let number = number.and_then(|number| Some((number, self.machine.row(number)?.shape)));
            let (number, shape) = number.ok_or_else(|| unsupported(error("has no form in COFF")))?;
            let bias = kinds::bias(kind);
            let mut to =
                if kind.refers() == Refers::Got { self.got_entry(symbol) } else { self.symbols[symbol.index()] };
            let (bytes, mut addend) = (&object.sections[index].bytes, addend);
            if !holds(shape, bytes, offset.into(), addend.saturating_add(bias)) {
                to = self
                    .label(index, symbol, addend)
                    .ok_or_else(|| error("has an addend that COFF has no room for"))?;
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
    ///
    /// GNU ld makes no local imports. So unless the symbol is a stated import, it gets MinGW's pointer, `.refptr.NAME`.
    /// So does the routine that resumes, which a program may have from a static library.
    fn got_entry(&mut self, id: SymbolId) -> To {
        let symbol = self.object.symbol(id);
        *self.got_entries.entry(id).or_insert_with(|| {
            let may_be_null = symbol.binding == Binding::Weak && symbol.import.is_none();
            let is_own = symbol.place.is_some() || symbol.generated || symbol.hidden;
            let mut pointer = Section::new(".rdata", CONSTANT, 8, Vec::new());
            pointer.field(self.machine.address, 8, self.symbols[id.index()], 0);
            if is_own || symbol.binding == Binding::Local || may_be_null {
                return To::Section(self.file.add(pointer));
            } else if !self.is_for_mingw || symbol.import.is_some() && symbol.name != RESUME {
                let name = format!("{}{}", text(IMP_PREFIX), symbol.name);
                return self.file.symbol(name, Home::Elsewhere, pe::IMAGE_SYM_CLASS_EXTERNAL, false);
            }
            let name = format!(".refptr.{}", symbol.name);
            if let Some(stated) = self.object.find(&name) {
                return self.symbols[stated.index()];
            }
            let comdat = Some(Comdat::Leads(pe::IMAGE_COMDAT_SELECT_ANY));
            let section = self.file.add(Section { name: format!(".rdata${name}").into(), comdat, ..pointer });
            self.file.symbol(name, Home::At(section, 0), pe::IMAGE_SYM_CLASS_EXTERNAL, false)
        })
    }

    /// A new local symbol at `id` plus `addend`, for a field in the section `from` that cannot hold the addend.
    /// `None` if the definition is not in this object, or could be replaced at link time.
    fn label(&mut self, from: usize, id: SymbolId, addend: i64) -> Option<To> {
        let symbol = self.object.symbol(id);
        let may_give_way = symbol.binding == Binding::Weak || symbol.common;
        // Nothing that replaces a function has its inner labels.
        let place = symbol
            .place
            .filter(|it| it.section == from || !may_give_way && self.file.sections[it.section].comdat.is_none())?;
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
