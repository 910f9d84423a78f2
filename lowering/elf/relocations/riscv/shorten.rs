//! RISC-V's relaxations: the compiler writes the longest form, and marks where a shorter one may be put.

use object::elf::{self, RelocationType};

use crate::lowering::arch::riscv::{JAL, NOP, RA, SHORT_JAL, SHORT_JUMP, SHORT_NOP, TP, destination, with_base};
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::elf::relocations::refusal::Refusal;
use crate::lowering::elf::shrink::{Edit, Spot};
use crate::lowering::link::pack::Align;
use crate::model::field::{Misfit, riscv as fields};
use crate::model::limits::MAX_ALIGNMENT;

pub fn shorten(spot: &Spot<'_, '_, '_>) -> Result<Option<Edit>, Refusal> {
    let kind = spot.relocation.r_type(LE, false);
    if kind == elf::R_RISCV_ALIGN {
        return align(spot).map(Some);
    }
    let is_permit =
        |next: &Rela| next.r_type(LE, false) == elf::R_RISCV_RELAX && next.r_offset == spot.relocation.r_offset;
    Ok(match kind {
        _ if !spot.object.relaxes(spot.image.program.atom(spot.atom)) || !spot.next.is_some_and(is_permit) => None,
        elf::R_RISCV_CALL | elf::R_RISCV_CALL_PLT => call(spot),
        elf::R_RISCV_TPREL_HI20 | elf::R_RISCV_TPREL_ADD if is_near_thread_pointer(spot) => {
            Some(Edit::new(4, &[], elf::R_RISCV_NONE))
        }
        elf::R_RISCV_TPREL_LO12_I | elf::R_RISCV_TPREL_LO12_S if is_near_thread_pointer(spot) => {
            spot.code.word(0).map(|old| Edit::new(4, &with_base(old, TP).to_le_bytes(), kind))
        }
        _ => None,
    })
}

fn is_near_thread_pointer(spot: &Spot<'_, '_, '_>) -> bool {
    spot.thread_offset().is_some_and(|offset| fields::LOW12.within_signed(12).reaches(offset))
}

fn call(spot: &Spot<'_, '_, '_>) -> Option<Edit> {
    let (link, distance) = (destination(spot.code.word(1)?), spot.furthest_distance()?);
    let short = match link {
        _ if spot.object.flags.0 & elf::EF_RISCV_RVC.0 == 0 || !fields::SHORT_JUMP.reaches(distance) => None,
        0 => Some(SHORT_JUMP),
        RA if spot.image.program.machine.word == 4 => Some(SHORT_JAL),
        _ => None,
    };
    let edit = |bytes: &[u8], kind: RelocationType| Edit::new(8, bytes, kind);
    match short {
        Some(jump) => Some(edit(&jump.to_le_bytes(), elf::R_RISCV_RVC_JUMP)),
        None => fields::JUMP.reaches(distance).then(|| edit(&(JAL | link << 7).to_le_bytes(), elf::R_RISCV_JAL)),
    }
}

/// The assembler has put as many nops as could be needed, and the addend counts their bytes.
fn align(spot: &Spot<'_, '_, '_>) -> Result<Edit, Refusal> {
    let room = spot.relocation.r_addend.get(LE) as u64;
    if room > spot.code.after.len() as u64 || room >= MAX_ALIGNMENT {
        return Err(Misfit::Outside.into());
    }
    let align = Align::of((room + 1).next_power_of_two());
    let needed = (align.up(spot.new_offset) - spot.new_offset) as usize;
    if needed as u64 > room {
        return Err(Refusal::NoRoomToAlign);
    }
    let mut nops = NOP.to_le_bytes().repeat(needed / 4);
    nops.splice(..0, [0].into_iter().take(needed % 2).chain(SHORT_NOP.into_iter().take(needed & 2)));
    Ok(Edit { align, ..Edit::new(room, &nops, elf::R_RISCV_NONE) })
}
