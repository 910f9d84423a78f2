//! Finds the prologue that says the same as a compiler's unwind data, if there is one.

use super::flow::{Function, state_at};
use super::shape::{Shape, Shapes, add, instructions};
use crate::model::object::Object;
use crate::model::object::code::{Decoder, Effect, Operand, stack_pointer};
use crate::model::object::frame::{Frame, State, Step};
use crate::model::object::ids::SymbolId;
use crate::model::object::register::Machine;
use crate::model::target::Arch;

/// How many instructions `from_code` reads before it gives up.
const LONGEST: usize = 512;

/// The steps for as long as the shapes grow.
pub fn from_shapes(machine: &Machine, shapes: &[(u32, Shape)], key_b: bool) -> Option<Frame> {
    let (mut frame, mut state, entry) = (Frame::new(), State::at_entry(machine), Shape::at_entry(machine));
    let earlier = [&entry].into_iter().chain(shapes.iter().map(|row| &row.1));
    for (before, (end, shape)) in earlier.zip(shapes).take_while(|(before, row)| row.1.extends(before)) {
        let steps = shape.steps(machine, before, state.depth, *end, key_b)?;
        state = steps.iter().fold(state, State::after);
        frame.prologue.extend(steps);
    }
    Some(frame)
}

/// The steps of the first instructions that build `body`, for unwind data that describes nothing but the body.
pub fn from_code(arch: Arch, code: &[u8], body: &Shape) -> Option<Frame> {
    let (machine, stack, mut decoder) = (Machine::of(arch), stack_pointer(arch), Decoder::new(arch, code));
    let (mut frame, mut state, mut end) = (Frame::new(), State::at_entry(machine), 0);
    for _ in 0..LONGEST {
        if Shape::of(machine, &frame, state) == *body {
            return Some(frame);
        }
        let instruction = decoder.at(end)?;
        end += instruction.size;
        let grow = u32::try_from(-instruction.effect.rise(arch).unwrap_or(0)).ok()?;
        let saves: Vec<_> = match instruction.effect {
            Effect::Store(transfer) if transfer.base == stack => {
                let slots = transfer.slots(machine).map(|(register, offset)| (offset - state.depth, register));
                slots.filter(|slot| body.saved.contains(slot) && !state.has_saved(slot.1)).collect()
            }
            _ => Vec::new(),
        };
        let step = match (instruction.effect, body.base, saves.first()) {
            (_, _, Some(&(offset, _))) => Step::Save {
                end,
                registers: saves.iter().map(|slot| slot.1).collect(),
                cfa_offset: offset as i32,
                grow,
            },
            (Effect::Set(target, Operand::Offset(source, offset)), Some(register), _)
                if (target, source) == (register.number, stack) =>
            {
                Step::SetFrame { end, register, offset: offset.try_into().ok()? }
            }
            _ if grow > 0 => Step::Grow { end, bytes: grow },
            _ => continue,
        };
        state = state.after(&step);
        frame.prologue.push(step);
    }
    None
}

/// The shapes that a function's checked prologue gives, with the epilogues that are inferred for it.
pub fn to_shapes(object: &Object, id: SymbolId) -> Option<Shapes> {
    let (function, mut shapes) = (Function::new(object, id)?, Shapes::new());
    for row in function.flow().ok()?.rows {
        add(&mut shapes, row.offset, Shape::of(function.machine, function.frame, row.state));
    }
    Some(shapes)
}

/// Whether a function's checked prologue, with the epilogues that are inferred for it, finds the caller as `shapes` do:
/// at each call, and unless `only_calls` is set, at every other instruction.
pub fn agrees(object: &Object, id: SymbolId, shapes: &[(u32, Shape)], only_calls: bool) -> bool {
    let Some(function) = Function::new(object, id) else { return false };
    let Ok(flow) = function.flow() else { return false };
    let body = Shape::of(function.machine, function.frame, function.body);
    if !shapes.iter().all(|(_, shape)| shape.saved_since(&body).is_empty()) {
        return false;
    }
    instructions(function.arch, function.code, shapes).into_iter().all(|(offset, instruction, shape)| {
        let state = state_at(&flow.rows, offset);
        // Compilers differ in how soon they leave the frame register, and in how soon they say that a register is
        // restored. Either row is true meanwhile.
        let has_cfa = shape.cfa() == state.cfa() || shape.cfa() == (None, state.depth);
        let has_saves = || Shape::of(function.machine, function.frame, state).saved == shape.saved;
        match instruction.effect {
            Effect::Call => has_cfa && shape.signed == state.signed && has_saves(),
            Effect::Nop | Effect::Trap => true,
            _ => only_calls || has_cfa && shape.signed == state.signed,
        }
    })
}
