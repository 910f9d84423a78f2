//! Copies atoms into the image, and fills in their fields.

use super::image::Image;
use super::read::atoms::is_code;
use super::read::relocations::{Kind, Relocation};
use super::report;
use super::route::{Route, route};
use super::sections::SectionId;
use crate::lowering::arch::x86_64;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::pack::{Member, Run};
use crate::lowering::link::thunks::Branch;
use crate::model::error::{Problem, Result, problem};
use crate::model::field::aarch64::{ADRP, BRANCH26, low12_of, page};
use crate::model::field::{Field, Misfit};
use crate::model::target::Arch;

const LEA: u8 = 0x8d;
const ADD: u32 = 0x9100_0000;
/// The two registers of an `ldr`, which lie where those of an `add` do.
const REGISTERS: u32 = 0x3ff;

pub fn write(image: &Image<'_, '_>, section: SectionId, run: Run<'_>, out: &mut Vec<u8>) -> Result<()> {
    let is_x86_code = image.program.shape.arch == Arch::X86_64 && is_code(image.sections[section].flags);
    let base = out.len();
    for member in run.members {
        let start = base + (member.offset - run.start) as usize;
        out.resize(start, if is_x86_code { x86_64::NOP } else { 0 });
        let (object, atom) = image.program.object_and_atom(member.atom);
        out.extend_from_slice(object.bytes(atom));
        out.resize(start + member.size as usize, 0);
        if !atom.relocations.is_empty() {
            relocate(image, section, member, &mut out[start..])?;
        }
    }
    Ok(())
}

fn relocate(image: &Image<'_, '_>, section: SectionId, member: &Member, bytes: &mut [u8]) -> Result<()> {
    let program = image.program;
    let (object, atom) = program.object_and_atom(member.atom);
    let (start, mut minus) = (image.layout[section].address, 0);
    for relocation @ &Relocation { kind, offset, referent, addend } in object.relocations(atom) {
        let (id, symbol) = program.resolve(object, referent);
        let refuse = |problem| report::refusal(program, member.atom, relocation, problem);
        let target =
            match route(program, object, atom, relocation, symbol).map_err(|refusal| refuse(refusal.explain()))? {
                Route::Direct | Route::Loader => image.address(symbol),
                Route::Hook if symbol.atom().is_some() => image.address(symbol),
                Route::Bypass => {
                    bypass(kind, bytes, offset as usize);
                    image.address(symbol)
                }
                Route::Slot => image.slot(id),
                Route::Stub | Route::Hook => image.callee(id),
                Route::BlockOffset => image.address(symbol).wrapping_sub(image.layout.block),
            };
        let (target, in_section) = (target.wrapping_add_signed(addend), member.offset + u64::from(offset));
        let (distance, at) = (target.wrapping_sub(start + in_section), u64::from(offset));
        let written = match kind {
            Kind::Minus => {
                minus = target;
                Ok(())
            }
            Kind::Pointer => Field::BITS64.write(bytes, at, target),
            Kind::Absolute32 => const { Field::either(4) }.write(bytes, at, target),
            Kind::Difference32 => const { Field::either(4) }.write(bytes, at, target.wrapping_sub(minus)),
            Kind::Difference64 => Field::BITS64.write(bytes, at, target.wrapping_sub(minus)),
            Kind::Relative64 => Field::BITS64.write(bytes, at, distance),
            Kind::Backward32 => const { Field::unsigned(4) }.write(bytes, at, distance.wrapping_neg()),
            Kind::Relative32 | Kind::Slot32 | Kind::Call | Kind::SlotLoad | Kind::ThreadLoad => {
                const { Field::signed(4) }.write(bytes, at, distance)
            }
            Kind::Branch if BRANCH26.reaches(distance) => BRANCH26.write(bytes, at, distance),
            Kind::Branch => {
                let thunk = image.sections[section].thunks.find(&branch(in_section, id, addend));
                BRANCH26.write(bytes, at, thunk.map_or(distance, |thunk| thunk.wrapping_sub(in_section)))
            }
            Kind::Page | Kind::SlotPage | Kind::ThreadPage => {
                ADRP.write(bytes, at, target.wrapping_sub(page(start + in_section)))
            }
            Kind::PageOffset | Kind::SlotOffset | Kind::ThreadOffset => {
                low12_of(bytes, at).and_then(|field| field.write(bytes, at, target))
            }
        };
        written.map_err(|misfit| refuse(explain(misfit)))?;
    }
    Ok(())
}

pub fn branch(offset: u64, id: SymbolId, addend: i64) -> Branch<(SymbolId, i64)> {
    Branch { offset, field: &BRANCH26, target: (id, addend) }
}

/// Makes a load from a slot compute the address instead. The reader has checked that it is such a load.
#[inline]
fn bypass(kind: Kind, bytes: &mut [u8], at: usize) {
    match kind {
        Kind::SlotLoad | Kind::ThreadLoad => {
            bytes.get_mut(at.wrapping_sub(2)).into_iter().for_each(|opcode| *opcode = LEA)
        }
        Kind::SlotOffset | Kind::ThreadOffset => {
            if let Some(word) = bytes[at..].first_chunk_mut() {
                *word = (ADD | u32::from_le_bytes(*word) & REGISTERS).to_le_bytes();
            }
        }
        _ => {}
    }
}

fn explain(misfit: Misfit) -> Problem {
    match misfit {
        Misfit::Outside => problem!("is referred to from outside the section", "rebuild the object"),
        Misfit::Range { value, min, max } => {
            problem!("is out of reach: {value} is not from {min} to {max}", "split the image")
        }
        Misfit::Unaligned { multiple, .. } => {
            problem!("is not aligned to the {multiple} bytes that this instruction needs", "align it")
        }
    }
}
