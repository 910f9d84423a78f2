//! Checks RISC-V's `ADD`, `SUB` and `SET` relocations. Only the sum of all those at one offset shows whether the field
//! overflows, or depends on the load address.

use object::elf::{self, RelocationType};

use super::apply;
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::elf::relocations::decide::Value;
use crate::lowering::elf::relocations::refusal::Refusal;
use crate::lowering::link::ids::AtomId;
use crate::model::error::Result;
use crate::model::field::Misfit;

/// `bytes` are the atom's, once relocated.
pub fn check(image: &Image<'_, '_>, id: AtomId, bytes: &[u8]) -> Result<()> {
    let atom = image.program.atom(id);
    let is_loaded = atom.is(elf::SHF_ALLOC);
    for terms in atom.relocations.chunk_by(|a, b| a.r_offset == b.r_offset) {
        let (last, kind) = (&terms[terms.len() - 1], terms[terms.len() - 1].r_type(LE, false));
        // In debug sections only ULEB128s are checked: the rest number millions, and the assembler sized their fields.
        if sign(kind) != 0 && (is_loaded || kind == elf::R_RISCV_SUB_ULEB128) {
            let field = bytes.get(last.r_offset.get(LE) as usize..).unwrap_or_default();
            check_sum(image, id, terms, field).map_err(|(term, refusal)| refusal.explain(image.program, id, term))?;
        }
    }
    Ok(())
}

fn sign(kind: RelocationType) -> i64 {
    match kind {
        elf::R_RISCV_SET6 | elf::R_RISCV_SET8 | elf::R_RISCV_SET16 | elf::R_RISCV_SET32 | elf::R_RISCV_SET_ULEB128 => 1,
        elf::R_RISCV_ADD8 | elf::R_RISCV_ADD16 | elf::R_RISCV_ADD32 | elf::R_RISCV_ADD64 => 1,
        elf::R_RISCV_SUB6 | elf::R_RISCV_SUB8 | elf::R_RISCV_SUB16 | elf::R_RISCV_SUB32 | elf::R_RISCV_SUB64 => -1,
        elf::R_RISCV_SUB_ULEB128 => -1,
        _ => 0,
    }
}

fn check_sum<'r>(
    image: &Image<'_, '_>,
    id: AtomId,
    terms: &'r [Rela],
    field: &[u8],
) -> Result<(), (&'r Rela, Refusal)> {
    let (program, is_loaded) = (image.program, image.program.atom(id).is(elf::SHF_ALLOC));
    // `bases` is the net count of load addresses in the sum. `fixed` is a term that does not move with the image.
    let (mut sum, mut bases, mut fixed) = (0i64, 0, None);
    for term in terms {
        let Some((value, moves)) = value(image, id, term, is_loaded) else { return Ok(()) };
        let sign = sign(term.r_type(LE, false));
        sum = sum.wrapping_add(sign.wrapping_mul(value as i64));
        if moves {
            bases += sign;
        } else {
            fixed = Some(term);
        }
    }
    if is_loaded && program.shape.pic && bases != 0 {
        return Err(fixed.map_or((&terms[0], Refusal::NotPositionIndependent), |term| (term, Refusal::Absolute)));
    }
    let (min, max) = match terms[terms.len() - 1].r_type(LE, false) {
        elf::R_RISCV_SUB6 => (0, 63),
        elf::R_RISCV_SUB8 => (i8::MIN.into(), u8::MAX.into()),
        elf::R_RISCV_SUB16 => (i16::MIN.into(), u16::MAX.into()),
        elf::R_RISCV_SUB32 if program.machine.word == 8 => (i32::MIN.into(), u32::MAX.into()),
        elf::R_RISCV_SUB_ULEB128 => match 1 + field.iter().take_while(|&byte| byte & 0x80 != 0).count() {
            length @ ..9 => (0, (1 << (7 * length)) - 1),
            _ => return Ok(()),
        },
        _ => return Ok(()),
    };
    if terms.len() > 1 && !(min..=max).contains(&sum) {
        return Err((&terms[0], Misfit::Range { value: sum, min, max }.into()));
    }
    Ok(())
}

/// A term's value, and whether it moves with the image. There is none if its symbol was dropped.
fn value(image: &Image<'_, '_>, id: AtomId, term: &Rela, is_loaded: bool) -> Option<(u64, bool)> {
    if is_loaded {
        let decision = image.rules.decide_one(id, term).ok()?;
        let moves = decision.value != Value::Address || !decision.symbol.is_constant();
        return Some((image.operand(&decision)?, moves));
    }
    let row = (image.program.machine.row)(term.r_type(LE, false))?;
    let target = apply::described(image, image.program.object(id), term.r_sym(LE, false) as usize, row).ok()??;
    Some((target.at(term.r_addend.get(LE)), true))
}
