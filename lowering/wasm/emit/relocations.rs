//! From a neutral object's relocations, and from the fix-ups of its DWARF, to wasm's.
//!
//! Each field gets its value within this object alone, as tools that read objects expect.

use super::numbers::{Numbers, Role};
use crate::dwarf::output::{Fixup, Output, Pending};
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::relocation_types::{Field, Operand, Relocation};
use crate::model::error::{Error, Problem, Result};
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::{self, Reloc};

pub struct Relocator<'o> {
    pub object: &'o Object,
    pub numbers: &'o Numbers,
    /// Where each body that has been written starts in the code section.
    pub code: Vec<u32>,
}

impl Relocator<'_> {
    /// Fills the field that `bytes` starts with. The relocation's offset is left to the caller.
    pub fn translate(&self, section: usize, relocation: &reloc::Relocation, bytes: &mut [u8]) -> Result<Relocation> {
        let &reloc::Relocation { offset, kind, symbol, addend } = relocation;
        let field = match kind {
            _ if kind.is_data() => Field::Word,
            Reloc::I32Const | Reloc::TlsBlockOffset | Reloc::BaseOffset => Field::Signed,
            _ => Field::Unsigned,
        };
        let found = match field.size() > bytes.len() {
            true => Err("runs past the function's end".into()),
            false => self.operand(section, relocation),
        };
        let (operand, index, value) = found.map_err(|problem| {
            self.object.error_at(section, offset, problem.after(format!("the {kind} relocation ")))
        })?;
        field.write(bytes, value);
        let start = if let Role::Custom(_, start) = self.numbers.roles[symbol.index()] { start } else { 0 };
        Ok(Relocation { offset, index, addend: (addend as i32).wrapping_add_unsigned(start), operand, field })
    }

    /// The relocation's operand, the index of its symbol or type, and its value.
    fn operand(&self, section: usize, relocation: &reloc::Relocation) -> Result<(Operand, u32, u32), Problem> {
        let (numbers, &reloc::Relocation { offset, kind, symbol: id, addend }) = (self.numbers, relocation);
        let (symbol, role) = (self.object.symbol(id), numbers.roles[id.index()]);
        let (name, address) = (&symbol.name, numbers.address(symbol).wrapping_add(addend as u32));
        let (operand, value) = match (kind, role) {
            (Reloc::Abs32 | Reloc::I32Const | Reloc::MemoryOffset, Role::Data) => (Operand::Address, address),
            (Reloc::TlsBlockOffset, Role::Data) => (Operand::DtpOff, address),
            (Reloc::BaseOffset, Role::Data) => (Operand::AddressFromBase, address),
            (Reloc::Rel32, Role::Data) if let Some(segment) = numbers.segment(section) => {
                (Operand::Distance, address.wrapping_sub(numbers.segments[segment].1).wrapping_sub(offset))
            }
            (Reloc::Abs32, Role::Custom(custom, start)) => {
                return Ok((Operand::SectionOffset, numbers.listed + custom, start.wrapping_add(addend as u32)));
            }
            (Reloc::CodeOffset32, Role::Function { .. }) if symbol.place.is_some() => {
                (Operand::CodeOffset, self.code_offset(id).wrapping_add(addend as u32))
            }
            (Reloc::CodeOffset32, _) => return Err(format!("cannot name {name}, which has no code here").into()),
            _ if addend != 0 => return Err(format!("takes no addend, since {name} has no address").into()),
            (Reloc::Call | Reloc::Signature, Role::Function { .. } | Role::Type(_)) if symbol.signature.is_none() => {
                return Err(Problem::new(format!("needs the signature of {name}"), "give it"));
            }
            (Reloc::Signature, Role::Function { ty, .. } | Role::Type(ty)) => return Ok((Operand::Type, ty, ty)),
            (Reloc::Call | Reloc::Index32, Role::Function { index, .. }) => (Operand::Function, index),
            (Reloc::Abs32 | Reloc::I32Const, Role::Function { .. }) => (Operand::TableIndex, 0),
            (Reloc::BaseOffset, Role::Function { .. }) => (Operand::TableIndexFromBase, 0),
            (Reloc::GotLoad | Reloc::TlsGeneralDynamic, Role::Function { .. } | Role::Data) => {
                (Operand::Global, numbers.got_entry(id))
            }
            (Reloc::Global | Reloc::Index32, Role::Item(Space::Global, index)) => (Operand::Global, index),
            (Reloc::Tag, Role::Item(Space::Tag, index)) => (Operand::Tag, index),
            (Reloc::Table, Role::Item(Space::Table, index)) => (Operand::Table, index),
            (_, Role::Item(space, _)) => return Err(format!("cannot name {name}, which is used as a {space}").into()),
            _ => return Err(format!("cannot name the {} {name}", symbol.kind.noun()).into()),
        };
        Ok((operand, numbers.entry(id), value))
    }

    /// Where a function starts in the code section.
    fn code_offset(&self, id: SymbolId) -> u32 {
        self.numbers.body(id).map_or(0, |body| self.code[body])
    }

    /// Fills the fields of one of the DWARF sections in `all`, which follow the other custom sections.
    pub fn debug(&self, output: &Output, all: &[Output]) -> Result<(Vec<u8>, Vec<Relocation>)> {
        let numbers = self.numbers;
        let (mut bytes, mut relocations) = (output.bytes.clone(), Vec::with_capacity(output.fixups.len()));
        for &Fixup { offset, addend, value, .. } in &output.fixups {
            let (operand, index, start) = match value {
                Pending::Address(id) | Pending::Dtpoff(id) => match numbers.roles[id.index()] {
                    Role::Function { .. } => (Operand::CodeOffset, numbers.entry(id), self.code_offset(id)),
                    Role::Item(Space::Global, index) => (Operand::Global, numbers.entry(id), index),
                    Role::Data => (Operand::Address, numbers.entry(id), numbers.address(self.object.symbol(id))),
                    _ => return Err(self.object.symbol(id).error("it has no address that a debugger could use")),
                },
                Pending::Offset(id) => {
                    let section = all.iter().position(|other| other.id == id).unwrap_or(0);
                    (Operand::SectionOffset, numbers.listed + (numbers.customs.len() + section) as u32, 0)
                }
                other => return Err(Error::internal(format!("wasm's DWARF cannot hold {other:?}"))),
            };
            Field::Word.write(&mut bytes[offset as usize..], start.wrapping_add(addend));
            relocations.push(Relocation { offset, index, addend: addend as i32, operand, field: Field::Word });
        }
        Ok((bytes, relocations))
    }
}
