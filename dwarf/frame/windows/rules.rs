//! What Windows' unwinders assume of a function's code, beyond what their codes say.
//!
//! Within the prologue, an unwinder goes by the offset alone. After it, the unwinder assumes the whole frame, except in
//! an epilogue. On x86-64 it recognises an epilogue by its instructions. On ARM64 the unwind data lists the epilogues.

use crate::dwarf::frame::flow::{Flow, Function, Row, state_at};
use crate::model::error::{Problem, Result, problem};
use crate::model::object::Object;
use crate::model::object::code::{Decoder, Effect, Instruction};
use crate::model::object::frame::{Epilogue, State, Step, mask};
use crate::model::object::ids::SymbolId;
use crate::model::target::Arch;

/// ARM64 states code that runs with no frame as the tail of an epilogue, at one `nop` code for each instruction. This
/// is the most such instructions that one epilogue covers.
const MOST_FRAMELESS: u32 = 16;

/// The epilogues for a function's unwind data, or the rule of Windows that its code breaks.
pub fn epilogues(object: &Object, id: SymbolId) -> Result<Vec<Epilogue>> {
    let Some(function) = Function::new(object, id) else { return Ok(Vec::new()) };
    let flow = function.flow()?;
    let found = prologue(&function, &flow).and_then(|()| calls(&flow)).and_then(|()| match function.arch {
        Arch::X86_64 => x86_64(&function, &flow).map(|()| Vec::new()),
        Arch::Aarch64 | Arch::Arm64ec => aarch64(&function, &flow),
        Arch::Riscv64 | Arch::Riscv32 | Arch::Wasm32 | Arch::Spirv => Ok(Vec::new()),
    });
    found.map_err(|problem| object.symbol(id).error(problem))
}

fn prologue(function: &Function<'_>, flow: &Flow) -> Result<(), Problem> {
    if flow.is_as_stated {
        return Ok(());
    }
    let stated = function.stated_rows();
    // Compare the CFA's rule and not the depth: with a frame register, a frame may omit moves of the stack pointer.
    let rule = |state: State| (state.cfa(), state.saved, state.signed);
    let offsets = flow.rows.iter().chain(&stated).map(|row| row.offset).filter(|&at| at < function.prologue_end);
    match offsets.filter(|&at| rule(state_at(&flow.rows, at)) != rule(state_at(&stated, at))).min() {
        Some(offset) => Err(problem!(
            "at offset {offset} the frame is not what the steps before it build, and Windows reads a \
                 prologue in order",
            "state each of its instructions, and put the prologue first"
        )),
        None => Ok(()),
    }
}

/// Checks that the CFA's rule is the same at each call and just after it. The unwinder looks a caller's frame up by the
/// return address, even if the call never returns.
fn calls(flow: &Flow) -> Result<(), Problem> {
    let changes = |&&end: &&u32| state_at(&flow.rows, end - 1).cfa() != state_at(&flow.rows, end).cfa();
    flow.calls.iter().find(changes).map_or(Ok(()), |end| {
        Err(problem!("the call that ends at {end} is followed by code with another frame", "put a trap between them"))
    })
}

/// The rows after the prologue, each with its end.
fn stretches(function: &Function<'_>, rows: &[Row]) -> impl Iterator<Item = (Row, u32)> {
    let ends = rows.iter().skip(1).map(|row| row.offset).chain([function.code.len() as u32]);
    let later = rows.iter().zip(ends).filter(|&(_, end)| end > function.prologue_end);
    later.map(|(row, end)| (Row { offset: row.offset.max(function.prologue_end), ..*row }, end))
}

fn x86_64(function: &Function<'_>, flow: &Flow) -> Result<(), Problem> {
    let (body, mut offset) = (function.body, 0);
    if let Some(end) = flow.calls.iter().find(|&&end| function.has_handler && end_of_epilogue(function, end).is_some())
    {
        return Err(problem!(
            "the call that ends at {end} returns into an epilogue, where Win64 does not call a personality",
            "put a `nop` after the call"
        ));
    }
    for (row, end) in stretches(function, &flow.rows) {
        if row.state.base.is_some() || body.base.is_none() && row.state.depth == body.depth {
            continue;
        }
        offset = row.offset.max(offset);
        while offset < end {
            offset = end_of_epilogue(function, offset).ok_or_else(|| {
                if row.state.depth > body.depth && body.base.is_none() {
                    let consequence = problem!("Win64 then needs a frame register", "set one in the prologue");
                    return moves_stack(offset, consequence);
                }
                problem!(
                    "the code at offset {offset} runs without the whole frame, and is no epilogue to Win64: after \
                 `add rsp` or `lea rsp` it knows only `pop`s and then `ret`, a `jmp` to another function or a \
                 `jmp` with REX.W",
                    "move the rest into the body"
                )
            })?;
        }
    }
    Ok(())
}

fn moves_stack(offset: u32, consequence: Problem) -> Problem {
    consequence.after(format!("its body has moved the stack pointer at offset {offset}, and "))
}

/// Where the epilogue at `start` ends, if the unwinder, which matches bytes, would recognise one there.
pub fn end_of_epilogue(function: &Function<'_>, start: u32) -> Option<u32> {
    let rest = |offset: u32| function.code.get(offset as usize..).unwrap_or_default();
    let mut offset = match rest(start) {
        [0x48, 0x83, 0xc4, ..] => start + 4,
        [0x48, 0x81, 0xc4, ..] => start + 7,
        // lea rsp, [reg + n]
        [0x48 | 0x49, 0x8d, 0x60..=0x63 | 0x65..=0x67, ..] => start + 4,
        [0x48 | 0x49, 0x8d, 0xa0..=0xa3 | 0xa5..=0xa7, ..] => start + 7,
        _ => start,
    };
    loop {
        let (size, distance) = match *rest(offset) {
            [0x58..=0x5f, ..] => (1, None),
            [0x40..=0x4f, 0x58..=0x5f, ..] => (2, None),
            [0xc3, ..] => return Some(offset + 1),
            [0xf2 | 0xf3, 0xc3, ..] => return Some(offset + 2),
            [0xc2, _, _, ..] => return Some(offset + 3),
            [0xeb, distance, ..] => (2, Some((distance as i8).into())),
            [0xe9, a, b, c, d, ..] => (5, Some(i32::from_le_bytes([a, b, c, d]))),
            // A tail call: a jump through memory with ModRM's mod 0, or any with REX.W. A jump table's has neither.
            [0xff, 0x20..=0x27, ..]
            | [0x48..=0x4f, 0xff, 0x20..=0x27 | 0x60..=0x67 | 0xa0..=0xa7 | 0xe0..=0xe7, ..] => {
                return Some(offset + Decoder::new(Arch::X86_64, function.code).at(offset)?.size);
            }
            _ => return None,
        };
        if let Some(distance) = distance {
            let effect = Effect::Jump(i64::from(offset + size) + i64::from(distance));
            let stays = |target| (1..function.code.len() as i64).contains(&target);
            let effect = function.relocated(offset, Instruction { size, effect }).effect;
            return (!matches!(effect, Effect::Jump(target) if stays(target))).then_some(offset + size);
        }
        offset += size;
    }
}

fn aarch64(function: &Function<'_>, flow: &Flow) -> Result<Vec<Epilogue>, Problem> {
    // Saves made after x29 is set are undone first, relative to the stack pointer, so the body must not move it.
    let mut after_base = function.frame.prologue.iter().skip_while(|step| !matches!(step, Step::SetFrame { .. }));
    if let Some(offset) = flow.moves_stack
        && after_base.any(|step| matches!(step, Step::Save { .. }))
    {
        let consequence = problem!("Windows then cannot find what is saved after x29 is set", "set x29 last");
        return Err(moves_stack(offset, consequence));
    }
    if flow.is_as_stated {
        return Ok(function.frame.epilogues.clone());
    }
    let (body, entry, mut epilogues) = (function.body, function.entry(), Vec::new());
    let (mut open, mut before) = (None::<Epilogue>, body);
    for (Row { offset, state }, end) in stretches(function, &flow.rows) {
        let refusal = || match state.depth > body.depth && body.base.is_none() {
            true => moves_stack(offset, problem!("Windows then needs a frame register", "set x29 in the prologue")),
            false => problem!(
                "at offset {offset} the frame is only partly there, which Windows can state only in an epilogue \
                 that runs straight to its end",
                "give each path its own"
            ),
        };
        if state != body {
            let (mut epilogue, from) = match open.take() {
                Some(epilogue) => (epilogue, before),
                None => begin(function, Row { offset, state }, before == body).ok_or_else(refusal)?,
            };
            epilogue.steps.extend(steps(function, from, state, offset).ok_or_else(refusal)?);
            if state == entry {
                close(function, epilogue, offset, end, &mut epilogues);
            } else {
                open = Some(epilogue);
            }
        }
        if open.is_some() && (state == body || end as usize == function.code.len()) {
            return Err(refusal());
        }
        before = state;
    }
    Ok(epilogues)
}

/// Opens the epilogue that a row lies in, and gives the state at its start. What earlier code has already undone
/// is stated by steps that end at that start.
///
/// If it can, the epilogue starts at the instruction that left the body's state, so as to share the prologue's codes.
fn begin(function: &Function<'_>, row: Row, follows_body: bool) -> Option<(Epilogue, State)> {
    let (body, mut start, mut state) = (function.body, row.offset, row.state);
    if follows_body
        && row.offset >= function.prologue_end + 4
        && let Some(Instruction { effect, .. }) = Decoder::new(function.arch, function.code).at(row.offset - 4)
        && let Some(rise) = effect.rise(function.arch)
        && (rise > 0 || rise == 0 && matches!(effect, Effect::Load(_) | Effect::Authenticate))
    {
        if let Effect::Load(transfer) = effect {
            transfer.registers.into_iter().flatten().for_each(|loaded| state.saved |= body.saved & mask(&[loaded]));
        }
        state.base = body.base.filter(|&(base, _)| state.has_saved(base));
        state.signed |= effect == Effect::Authenticate && body.signed;
        state.depth += rise;
        start -= 4;
    }
    let mut earlier = Vec::new();
    if let Some((_, below)) = body.base
        && state.depth != body.depth
    {
        earlier.push(Step::ResetStack { end: start, offset: (below - state.depth) as i32 });
    }
    earlier.extend(steps(function, earlier.iter().fold(body, State::after), state, start)?);
    Some((Epilogue { start, end: start, steps: earlier }, state))
}

/// Extends `epilogue` over the frameless code from `start` to `end`, and adds it. A long stretch takes several
/// epilogues.
fn close(function: &Function<'_>, epilogue: Epilogue, start: u32, end: u32, epilogues: &mut Vec<Epilogue>) {
    let mut first = Some(epilogue);
    for offset in (start..end).step_by(4 * MOST_FRAMELESS as usize) {
        let next = || Some(begin(function, Row { offset, state: function.entry() }, false)?.0);
        let end = end.min(offset.saturating_add(4 * MOST_FRAMELESS)).next_multiple_of(4);
        epilogues.extend(first.take().or_else(next).map(|epilogue| Epilogue { end, ..epilogue }));
    }
}

/// The steps of an epilogue that lead from one state to another, if any do.
fn steps(function: &Function<'_>, from: State, to: State, end: u32) -> Option<Vec<Step>> {
    let saved = function.homes.iter().map(|&(register, _)| register);
    let registers: Vec<_> = saved.filter(|&register| from.has_saved(register) && !to.has_saved(register)).collect();
    let shrink = u32::try_from(from.depth - to.depth).ok()?;
    let mut steps = Vec::new();
    if !registers.is_empty() || shrink > 0 {
        steps.push(Step::Restore { end, registers, shrink });
    }
    if from.signed && !to.signed {
        steps.push(Step::AuthenticateReturn { end });
    }
    (steps.iter().fold(from, State::after) == to).then_some(steps)
}
