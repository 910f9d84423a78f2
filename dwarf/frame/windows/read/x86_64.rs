//! Reads `UNWIND_INFO` back.

use crate::dwarf::frame::decoded::{CONTINUES, Stop, foreign};
use crate::dwarf::frame::windows::x86_64::{
    ALLOC_LARGE, ALLOC_SMALL, PUSH_NONVOL, SAVE_NONVOL, SAVE_XMM128, SET_FPREG,
};
use crate::model::object::frame::{Frame, Step};
use crate::model::object::register::Register;
use crate::model::target::Arch;

/// Version 2 lists where the epilogues lie, but not what they do.
const EPILOG: u8 = 6;
const CHAINED: u8 = 4 << 3;

pub fn decode(info: &[u8], frame: &mut Frame) -> Result<(), Stop> {
    let &[flags, _, count, base, ref rest @ ..] = info else { return Err(Stop::Damaged) };
    if flags & CHAINED != 0 {
        return foreign(CONTINUES);
    } else if !matches!(flags & 7, 1 | 2) {
        return foreign(format!("its unwind data is of version {}", flags & 7));
    }
    let mut codes = rest.get(..2 * usize::from(count)).ok_or(Stop::Damaged)?;
    let mut steps = Vec::new();
    while let Some(&[end, code]) = codes.split_off(..2) {
        steps.extend(step(end.into(), code, base, &mut codes)?);
    }
    steps.reverse();

    // A store's offset counts from the stack pointer as it is when the frame register is set, or else after the
    // prologue.
    let growth = |step: &Step| match *step {
        Step::Save { grow: bytes, .. } | Step::Grow { bytes, .. } => bytes,
        _ => 0,
    };
    let fixed = steps.iter().take_while(|step| !matches!(step, Step::SetFrame { .. }));
    let (base, mut depth) = (fixed.map(growth).fold(8, i32::wrapping_add_unsigned), 8_i32);
    for step in &mut steps {
        depth = depth.wrapping_add_unsigned(growth(step));
        if let Step::Save { cfa_offset, grow, .. } = step {
            *cfa_offset = cfa_offset.wrapping_sub(if *grow == 0 { base } else { depth });
        }
    }
    frame.prologue = steps;
    Ok(())
}

/// Decodes one unwind code. A save's `cfa_offset` is still relative to the stack pointer, and `decode` corrects it.
fn step(end: u32, code: u8, base: u8, rest: &mut &[u8]) -> Result<Option<Step>, Stop> {
    let (operation, info) = (code & 15, code >> 4);
    let mut operand = |is_far: bool, scale: u32| match rest.split_off(..if is_far { 4 } else { 2 }) {
        Some(&[a, b]) => Ok(u32::from(u16::from_le_bytes([a, b])) * scale),
        Some(&[a, b, c, d]) => Ok(u32::from_le_bytes([a, b, c, d])),
        _ => Err(Stop::Damaged),
    };
    let general = |number| Register::general(Arch::X86_64, number);
    let save =
        |register, offset: u32, grow| Step::Save { end, registers: vec![register], cfa_offset: offset as i32, grow };
    let is_far = operation & 1 != 0;
    Ok(Some(match (operation, operation & !1) {
        (PUSH_NONVOL, _) => save(general(info), 0, 8),
        (ALLOC_LARGE, _) => Step::Grow { end, bytes: operand(info != 0, 8)? },
        (ALLOC_SMALL, _) => Step::Grow { end, bytes: 8 * u32::from(info) + 8 },
        (SET_FPREG, _) => Step::SetFrame { end, register: general(base & 15), offset: (base & !15).into() },
        (EPILOG, _) => return Ok(None),
        (_, SAVE_NONVOL) => save(general(info), operand(is_far, 8)?, 0),
        (_, SAVE_XMM128) => save(Register::vector(Arch::X86_64, info), operand(is_far, 16)?, 0),
        _ => return foreign(format!("its unwind code {operation} has no neutral step")),
    }))
}
