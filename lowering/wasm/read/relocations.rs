//! The `reloc.*` sections.

use std::ops::Range;

use wasmparser::BinaryReader;

use super::object::{Atom, Object, Traits};
use super::relocation_types::{Operand, Relocation};
use super::sections::{Section, Sections};
use super::{Fault, Parsed, damaged};
use crate::lowering::wasm::machine::Space;

pub fn read<'a>(sections: &Sections<'a>, object: &mut Object<'a>) -> Parsed<()> {
    for mut contents in sections.relocations.iter().cloned() {
        let index = contents.read_var_u32()?;
        match sections.all.get(index as usize) {
            Some(Section::Code) => deal(contents, sections.atoms(Space::Function), object)?,
            Some(Section::Data) => deal(contents, sections.atoms(Space::Data), object)?,
            Some(&Section::Custom(index)) => {
                object.atoms[sections.atom(Space::Section, index)? as usize].traits.remove(Traits::STRINGS);
                object.section_relocations[index as usize] = contents.read_bytes(contents.bytes_remaining())?;
            }
            Some(Section::Dropped) => {}
            Some(Section::Other) | None => return Err(damaged(format!("section {index} cannot have relocations"))),
        }
    }
    Ok(())
}

/// Reads the relocations of the code or data section, and assigns each to the atom in `atoms` that it lies in.
fn deal(mut contents: BinaryReader<'_>, atoms: Range<usize>, object: &mut Object<'_>) -> Parsed<()> {
    let (count, mut next) = (contents.read_var_u32()?, object.relocations.len());
    object.relocations.reserve((count as usize).min(contents.bytes_remaining() / 3));
    for _ in 0..count {
        let relocation = checked(&mut contents, object)?;
        if relocation.operand == Operand::Function {
            object.symbols[relocation.index as usize].called = true;
        }
        object.relocations.push(relocation);
    }
    if !object.relocations[next..].is_sorted_by_key(|relocation| relocation.offset) {
        object.relocations[next..].sort_by_key(|relocation| relocation.offset);
    }
    for atom in &mut object.atoms[atoms] {
        let (first, end) = (next, atom.start as usize + atom.bytes.len());
        while let Some(relocation) = object.relocations.get_mut(next).filter(|relocation| relocation.end() <= end) {
            relocation.offset = relocation.offset.checked_sub(atom.start).ok_or_else(|| astray(relocation))?;
            next += 1;
        }
        atom.relocations = first as u32..next as u32;
        if first != next {
            atom.traits.remove(Traits::STRINGS);
        }
    }
    object.relocations.get(next).map_or(Ok(()), |relocation| Err(astray(relocation)))
}

/// Decodes the relocations of a custom section, and hands on each.
#[inline]
pub fn section_relocations(object: &Object<'_>, atom: &Atom<'_>, mut each: impl FnMut(Relocation)) -> Parsed<()> {
    let mut contents = BinaryReader::new(object.section_relocations[atom.detail as usize], 0);
    for _ in 0..contents.read_var_u32()? {
        let relocation = checked(&mut contents, object)?;
        if relocation.end() > atom.bytes.len() {
            return Err(astray(&relocation));
        }
        each(relocation);
    }
    Ok(())
}

#[inline(always)]
fn checked(contents: &mut BinaryReader<'_>, object: &Object<'_>) -> Parsed<Relocation> {
    let relocation = Relocation::read(contents)?;
    let Relocation { offset, index, operand, .. } = relocation;
    let is_sound = match operand {
        Operand::Type => (index as usize) < object.types.len(),
        _ => object.symbols.get(index as usize).is_some_and(|symbol| operand.suits(symbol.space)),
    };
    if is_sound { Ok(relocation) } else { Err(damaged(format!("the relocation at {offset:#x} has no such operand"))) }
}

fn astray(relocation: &Relocation) -> Fault {
    damaged(format!("the relocation at {:#x} lies in no function, segment or section", relocation.offset))
}
