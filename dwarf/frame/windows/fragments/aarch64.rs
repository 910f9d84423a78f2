//! Fragments on ARM64, from "Function fragments" in Microsoft's "ARM64 exception handling".
//!
//! The frame that a fragment starts with follows its prologue's codes, after `end_c`. Those codes stand for no
//! instructions, so the unwinder always undoes them all. An epilogue scope lists its own codes down to the return, and
//! so describes any straight run that takes a frame down, and code with no frame as a run of `nop`s.

use super::{Code, Fragment};
use crate::dwarf::frame::shape::Shape;
use crate::dwarf::frame::windows::aarch64::{
    END_CHAINED, MACHINE, MAX_CODES, MAX_FUNCTION, NOP, PAC_SIGN_LR, Record, allocation, bytes, frame_pointer, save,
};
use crate::model::error::{Problem, problem};
use crate::model::object::code::Effect;
use crate::model::object::register::Register;
use crate::model::target::Arch;

/// The most instructions in a prologue, in an epilogue until its frame is gone, and in an epilogue after that.
const LONGEST_PROLOGUE: usize = 128;
const LONGEST_EPILOGUE: usize = 64;
const MOST_FRAMELESS: usize = 16;
/// `sub sp, sp, x15, lsl 4`, which follows the call that probes the stack for a prologue.
const AFTER_PROBE: [u8; 4] = 0xcb2f_73ff_u32.to_le_bytes();

pub fn fragments(code: &Code<'_>) -> Result<Vec<Fragment>, Problem> {
    if !code.function.frame.signs_with_key_b() && code.shapes.iter().any(|row| row.1.signed) {
        return Err(problem!("it signs the return address with key A", "use key B"));
    }
    let (mut done, mut start) = (Vec::new(), 0);
    while start < code.instructions.len() {
        let (mut record, body) = prologue(code, start)?;
        let end = extend(code, start, body, &mut record);
        let range = 4 * start as u32..if end == code.instructions.len() { code.size } else { 4 * end as u32 };
        let data = record.finish(range.len() as u32, code.function.has_handler);
        done.push(Fragment { code: range, data, is_chained: false });
        start = end;
    }
    Ok(done)
}

impl Code<'_> {
    /// The shape at the instruction that has this index.
    fn shape(&self, index: usize) -> Option<&Shape> {
        self.instructions.get(index).map(|it| it.2)
    }

    /// Whether the unwinder must call the handler there, which it does in no prologue or epilogue.
    fn needs_handler(&self, index: usize) -> bool {
        let is_probe = self.function.code.get(4 * index + 4..).is_some_and(|rest| rest.starts_with(&AFTER_PROBE));
        self.function.has_handler && self.instructions[index].1.effect == Effect::Call && !is_probe
    }
}

/// The record of a fragment that starts at an instruction, with as long a prologue as codes can state, and the index of
/// the body's first instruction.
fn prologue(code: &Code<'_>, start: usize) -> Result<(Record, usize), Problem> {
    let mut codes = Vec::new();
    for index in (start..start + LONGEST_PROLOGUE).take_while(|&index| !code.needs_handler(index)) {
        let Some(next) = code.shape(index + 1).and_then(|after| undo(after, code.instructions[index].2)) else { break };
        codes.push(next);
    }
    while codes.pop_if(|last| *last == NOP).is_some() {}
    let body = start + codes.len();
    codes.reverse();
    let earlier = undo_all(code.instructions[start].2).map_err(|what| format!("at offset {}, {what}", 4 * start))?;
    if !earlier.is_empty() {
        codes.push(END_CHAINED);
        codes.extend(earlier);
    }
    Ok((Record::new(bytes(codes.into_iter())), body))
}

/// Takes in the body and its epilogues, and returns the index of the first instruction that is neither.
fn extend(code: &Code<'_>, start: usize, body: usize, record: &mut Record) -> usize {
    let (shape, mut index, mut free) = (code.instructions[body].2, body + 1, body);
    let limit = start + MAX_FUNCTION as usize / 4 - 2 * LONGEST_EPILOGUE;
    while let Some(here) = code.shape(index).filter(|_| index < limit) {
        if here == shape {
            index += 1;
            continue;
        }
        // Start at the instruction that left the body's frame, if it has a code, so as to share the prologue's.
        let starts = (free.max(index - 1)..=index).filter_map(|first| Some((first, epilogue(code, first)?)));
        let Some((first, codes)) = starts.into_iter().next() else { break };
        let (end, codes) = (first + codes.len() + 1, bytes(codes.into_iter()));
        if record.codes.len() + codes.len() > MAX_CODES || record.scopes.len() == usize::from(u16::MAX) {
            break;
        }
        record.add_epilogue(4 * (first - start) as u32, &codes);
        (index, free) = (end, end);
    }
    index
}

/// The codes of an epilogue that starts at an instruction, but for that of its last, if the frame is taken down there.
fn epilogue(code: &Code<'_>, first: usize) -> Option<Vec<u32>> {
    let (entry, end) = (Shape::at_entry(MACHINE), code.instructions.len());
    let gone = (first..end.min(first + LONGEST_EPILOGUE)).find(|&index| code.shape(index) == Some(&entry))?;
    let (mut after, mut codes) = (entry.clone(), Vec::new());
    for index in (first..gone).rev() {
        let (_, instruction, stated) = code.instructions[index];
        let mut before = stated.clone();
        // The codes of loads count from the stack pointer. Working backwards tells where that is.
        if let (Some(_), None, Some(rise)) = (before.base, after.base, instruction.effect.rise(Arch::Aarch64))
            && instruction.effect.goes_on()
        {
            (before.base, before.offset) = (None, after.offset + rise);
        }
        codes.push(undo(&before, &after).filter(|_| !code.needs_handler(index))?);
        after = before;
    }
    codes.reverse();
    let frameless = (gone + 1..end).take(MOST_FRAMELESS - 1).take_while(|&index| code.shape(index) == Some(&entry));
    codes.extend(frameless.map(|_| NOP));
    Some(codes)
}

/// The one code that leads from `shape` back to `earlier`, if any does.
fn undo(shape: &Shape, earlier: &Shape) -> Option<u32> {
    let (new, moved) = (shape.saved_since(earlier), shape.offset - earlier.offset);
    if shape == earlier {
        return Some(NOP);
    } else if !shape.extends(earlier) {
        return None;
    } else if shape.signed != earlier.signed {
        // The code strips the signature from x30, so x30 must not be loaded after it.
        return (new.is_empty() && shape.cfa() == earlier.cfa() && shape.saved.is_empty()).then_some(PAC_SIGN_LR);
    }
    let moved_by = || u32::try_from(moved).ok();
    match (earlier.base, shape.base, &new[..]) {
        (None, Some(Register::X29), []) => frame_pointer(-moved).ok(),
        (None, None, []) => allocation(moved_by()?).ok(),
        (None, None, &[(at, first)]) => save(first, None, at + shape.offset, moved_by()?).ok(),
        (None, None, &[(at, first), (next, second)]) if next == at + i64::from(MACHINE.size(first)) => {
            save(first, Some(second), at + shape.offset, moved_by()?).ok()
        }
        _ => None,
    }
}

/// The codes that lead from `shape` back to a function's entry.
fn undo_all(shape: &Shape) -> Result<Vec<u32>, &'static str> {
    let (mut codes, mut depth) = (Vec::new(), shape.offset);
    match shape.base {
        Some(Register::X29) => {
            depth = (shape.saved.first().map_or(0, |slot| -slot.0).max(depth) + 15) / 16 * 16;
            codes.push(frame_pointer(depth - shape.offset)?);
        }
        Some(_) => return Err("only x29 can be the frame register"),
        None => {}
    }
    for &(at, register) in &shape.saved {
        if at + depth < 0 {
            return Err("a register is saved below the stack pointer");
        } else if save(register, None, at + depth, 0).is_err() {
            // The slot is out of the code's reach, so raise the stack pointer to it first.
            let rise = (at.min(0) + depth) / 16 * 16;
            codes.push(allocation(rise as u32)?);
            depth -= rise;
        }
        codes.push(save(register, None, at + depth, 0)?);
    }
    if depth != 0 {
        codes.push(allocation(u32::try_from(depth).map_err(|_| "it has left its stack")?)?);
    }
    codes.extend(shape.signed.then_some(PAC_SIGN_LR));
    Ok(codes)
}
