//! From wasm's relocations to neutral ones.

use super::signatures;
use super::symbols::unused_name;
use crate::inspection::lift::faults::{damaged, refused};
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read;
use crate::lowering::wasm::read::object::{Atom, Object as Native};
use crate::lowering::wasm::read::relocation_types::{self, Field, Operand};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::reloc::{Reloc, Relocation};
use crate::model::object::signature::Signature;
use crate::model::object::symbol::{Symbol, SymbolKind};

/// Adds the relocations of each atom that has a section.
pub fn add(
    native: &Native<'_>,
    sections: &[Option<usize>],
    symbols: &[Option<SymbolId>],
    object: &mut Object,
) -> Result<()> {
    let mut lenders = vec![None; native.types.len()];
    for (atom, section) in native.atoms.iter().zip(sections).filter_map(|(atom, section)| Some((atom, (*section)?))) {
        let (space, name) = (atom.space, atom.name);
        for each in of_atom(native, atom)? {
            let relocation_types::Relocation { offset, index, addend, operand, field } = each;
            let offset = offset.checked_sub(atom.size_prefix.into());
            let offset = offset.ok_or_else(|| damaged(format!("the size of the function {name} is relocated")))?;
            let symbol = match operand {
                Operand::Type if lenders[index as usize].is_none() => {
                    let signature = signatures::function(native.types[index as usize]);
                    lenders[index as usize] = signature.map(|signature| lender(object, signature)).transpose()?;
                    lenders[index as usize]
                }
                Operand::Type => lenders[index as usize],
                _ => symbols[index as usize],
            };
            let unstated = || refused(format!("what the {space} {name} refers to at offset {offset} cannot be stated"));
            let symbol = symbol.ok_or_else(unstated)?;
            let kind = kind(operand, field, object.symbol(symbol));
            let section = &mut object.sections[section];
            field.write(&mut section.bytes[offset as usize..], 0);
            section.relocations.push(Relocation { offset, kind, symbol, addend: addend.into() });
        }
    }
    Ok(())
}

/// An atom's relocations, each of which lies within it.
pub fn of_atom(native: &Native<'_>, atom: &Atom<'_>) -> Result<Vec<relocation_types::Relocation>> {
    if atom.space != Space::Section {
        return Ok(native.relocations_of(atom).into());
    }
    let mut all = Vec::new();
    read::section_relocations(native, atom, |each| all.push(each)).map_err(read::Fault::unplaced)?;
    Ok(all)
}

/// Declares a function that only lends its type to `Reloc::Signature`.
fn lender(object: &mut Object, signature: Signature) -> Result<SymbolId> {
    let name = unused_name(object, &format!(".type {signature}"), object.symbols.len());
    object.add_symbol(Symbol { signature: Some(Box::new(signature)), ..Symbol::new(name, SymbolKind::Function) })
}

fn kind(operand: Operand, field: Field, symbol: &Symbol) -> Reloc {
    match (operand, field) {
        (Operand::Function | Operand::Global, Field::Word) => Reloc::Index32,
        (Operand::Function, _) => Reloc::Call,
        (Operand::Address | Operand::TableIndex, Field::Word) | (Operand::SectionOffset, _) => Reloc::Abs32,
        (Operand::Address | Operand::TableIndex, Field::Signed) => Reloc::I32Const,
        (Operand::Address | Operand::TableIndex, Field::Unsigned) => Reloc::MemoryOffset,
        (Operand::AddressFromBase | Operand::TableIndexFromBase, _) => Reloc::BaseOffset,
        (Operand::DtpOff, _) => Reloc::TlsBlockOffset,
        (Operand::Distance, _) => Reloc::Rel32,
        (Operand::Type, _) => Reloc::Signature,
        (Operand::Global, _) if symbol.is_wasm_global() => Reloc::Global,
        (Operand::Global, _) if symbol.kind.is_thread_local() => Reloc::TlsGeneralDynamic,
        (Operand::Global, _) => Reloc::GotLoad,
        (Operand::Tag, _) => Reloc::Tag,
        (Operand::Table, _) => Reloc::Table,
        (Operand::CodeOffset, _) => Reloc::CodeOffset32,
    }
}
