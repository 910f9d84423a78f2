//! Reads `UNWIND_INFO` back.

use super::covered::{Covered, Memory, shapes_of};
use crate::dwarf::frame::decoded::{CONTINUES, Stop, foreign};
use crate::dwarf::frame::flow::Function;
use crate::dwarf::frame::shape::{self, Shape, Shapes};
use crate::dwarf::frame::windows::rules::end_of_epilogue;
use crate::dwarf::frame::windows::x86_64::{
    ALLOC_LARGE, ALLOC_SMALL, CHAINED, HANDLES, MACHINE, PUSH_NONVOL, SAVE_NONVOL, SAVE_XMM128, SET_FPREG,
};
use crate::model::object::Object;
use crate::model::object::code::Effect;
use crate::model::object::frame::{Frame, Step};
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Register;
use crate::model::target::Arch;

/// Version 2 lists where the epilogues lie, but not what they do.
const EPILOG: u8 = 6;
/// As many records as Windows follows in one chain.
const LONGEST_CHAIN: usize = 32;

pub fn decode(info: &[u8], frame: &mut Frame) -> Result<(), Stop> {
    if info.first().is_some_and(|flags| flags & CHAINED != 0) {
        return foreign(CONTINUES);
    }
    frame.prologue = prologue(info, Vec::new(), true)?;
    Ok(())
}

/// What the record at `address`, and those that it is chained to, say of `size` bytes of code.
pub fn covered(size: u32, mut address: u32, at: Memory<'_, '_>) -> Result<Covered, Stop> {
    let word = |address: u32| at(address).first_chunk().map(|&word| u32::from_le_bytes(word)).ok_or(Stop::Damaged);
    let mut records = Vec::new();
    let handler = loop {
        if !address.is_multiple_of(4) {
            return foreign("its entry stands for another");
        }
        records.push(address);
        let [flags, _, count, _] = word(address)?.to_le_bytes();
        let after = address.saturating_add(4 + 2 * u32::from(count).next_multiple_of(2));
        if flags & CHAINED == 0 {
            break (flags & HANDLES != 0).then(|| word(after).map(|_| after)).transpose()?;
        } else if records.len() > LONGEST_CHAIN {
            return Err(Stop::Damaged);
        }
        address = word(after.saturating_add(8))?;
    };
    let mut chain = records.iter().enumerate().rev();
    let steps = chain.try_fold(Vec::new(), |done, (index, &record)| prologue(at(record), done, index == 0))?;
    Ok(Covered { size, shapes: shapes_of(MACHINE, steps)?, continues: records.len() > 1, handler, records })
}

/// The shapes of a function whose rules leave out its epilogues, with those that the unwinder would recognise.
pub fn with_epilogues(object: &Object, id: SymbolId) -> Option<Shapes> {
    let function = Function::new(object, id)?;
    let stated = shape::from_rules(function.arch, function.frame.rows()).ok()?;
    let all = shape::instructions(function.arch, function.code, &stated);
    let (mut shapes, mut index) = (Vec::new(), 0);
    while let Some(&(offset, _, body)) = all.get(index) {
        let end = end_of_epilogue(&function, offset).unwrap_or(offset);
        let run = &all[index..all.partition_point(|it| it.0 < end).max(index)];
        // A jump on its own stays in the frame, unless the instruction before has just taken that down.
        let before = index.checked_sub(1).map(|before| all[before].1.effect).filter(Effect::goes_on);
        let is_gone = before.is_some_and(|effect| effect.rise(function.arch).is_none_or(|rise| rise > 0));
        let count =
            if run.len() > 1 || is_gone || run.iter().any(|it| it.1.effect == Effect::Return) { run.len() } else { 0 };
        shape::add(&mut shapes, offset, body.clone());
        for (&(offset, instruction, _), left) in run[..count].iter().zip((1..=count as i64).rev()) {
            if !matches!(instruction.effect, Effect::Set(..)) {
                let saved = body.saved.iter().copied().filter(|slot| (-8 * left..0).contains(&slot.0)).collect();
                shape::add(&mut shapes, offset, Shape { base: None, offset: 8 * left, saved, signed: false });
            }
        }
        index += count.max(1);
    }
    Some(shapes)
}

/// The steps of `done`, and then those of a record. Unless the record `is_own`, they have all run before the code starts.
fn prologue(info: &[u8], mut done: Vec<Step>, is_own: bool) -> Result<Vec<Step>, Stop> {
    let &[flags, _, count, base, ref rest @ ..] = info else { return Err(Stop::Damaged) };
    if !matches!(flags & 7, 1 | 2) {
        return foreign(format!("its unwind data is of version {}", flags & 7));
    }
    let mut codes = rest.get(..2 * usize::from(count)).ok_or(Stop::Damaged)?;
    let mut steps = Vec::new();
    while let Some(&[end, code]) = codes.split_off(..2) {
        steps.extend(step(if is_own { end.into() } else { 0 }, code, base, &mut codes)?);
    }
    steps.reverse();

    // A store's offset counts from the stack pointer as it is when the frame register is set, or else after the
    // prologue.
    let growth = |step: &Step| match *step {
        Step::Save { grow: bytes, .. } | Step::Grow { bytes, .. } => bytes,
        _ => 0,
    };
    let fixed = done.iter().chain(&steps).take_while(|step| !matches!(step, Step::SetFrame { .. }));
    let base = fixed.map(growth).fold(8, i32::wrapping_add_unsigned);
    let mut depth = done.iter().map(growth).fold(8, i32::wrapping_add_unsigned);
    for step in &mut steps {
        depth = depth.wrapping_add_unsigned(growth(step));
        if let Step::Save { cfa_offset, grow, .. } = step {
            *cfa_offset = cfa_offset.wrapping_sub(if *grow == 0 { base } else { depth });
        }
    }
    done.extend(steps);
    Ok(done)
}

/// Decodes one unwind code. A save's `cfa_offset` is still relative to the stack pointer, and `prologue` corrects it.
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
