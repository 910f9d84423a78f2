//! The frames that every kind of unwind data can speak of: a CFA above a register, and registers saved near it.

use foldhash::HashSet;

use crate::model::error::Problem;
use crate::model::object::code::{Decoder, Effect, Instruction};
use crate::model::object::frame::{Frame, State, Step};
use crate::model::object::register::{Machine, Register};
use crate::model::object::rule::{Change, Column, FrameRow};
use crate::model::target::Arch;

/// How the caller is found from one instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shape {
    /// The CFA lies `offset` above this register, or else above the stack pointer.
    pub base: Option<Register>,
    pub offset: i64,
    /// Each saved register's offset from the CFA, the lowest first.
    pub saved: Vec<(i64, Register)>,
    pub signed: bool,
}

/// Each shape of a function, with the offset from which it holds. The offsets rise from 0.
pub type Shapes = Vec<(u32, Shape)>;

impl Shape {
    pub fn at_entry(machine: &Machine) -> Self {
        Self { base: None, offset: machine.call_depth.into(), saved: Vec::new(), signed: false }
    }

    /// The shape of a state of `frame`.
    pub fn of(machine: &Machine, frame: &Frame, state: State) -> Self {
        let saved = frame.homes(machine).filter(|&(register, _)| state.has_saved(register));
        let (base, offset) = state.cfa();
        Self { base, offset, saved: saved.map(|(register, at)| (at, register)).collect(), signed: state.signed }
            .sorted()
    }

    pub fn sorted(mut self) -> Self {
        self.saved.sort_by_key(|&(offset, register)| (offset, register.dwarf()));
        self
    }

    pub fn cfa(&self) -> (Option<Register>, i64) {
        (self.base, self.offset)
    }

    /// The saves that `earlier` lacks.
    pub fn saved_since(&self, earlier: &Self) -> Vec<(i64, Register)> {
        self.saved.iter().copied().filter(|slot| !earlier.saved.contains(slot)).collect()
    }

    /// Whether this has all of `earlier`'s frame, so that more steps of a prologue can lead here.
    pub fn extends(&self, earlier: &Self) -> bool {
        let keeps_cfa = match (earlier.base, self.base) {
            (None, None) => self.offset >= earlier.offset,
            (None, Some(_)) => true,
            (Some(_), _) => self.cfa() == earlier.cfa(),
        };
        keeps_cfa && self.signed >= earlier.signed && earlier.saved.iter().all(|slot| self.saved.contains(slot))
    }

    /// The steps that lead here from `earlier`, at which the stack pointer lies `depth` below the CFA. They all end at
    /// `end`. `None` if they would have to raise the stack pointer.
    pub fn steps(&self, machine: &Machine, earlier: &Self, depth: i64, end: u32, key_b: bool) -> Option<Vec<Step>> {
        let (new, mut steps) = (self.saved_since(earlier), Vec::new());
        let deepest = new.first().map_or(0, |&(offset, _)| -offset);
        let goal = if self.base.is_some() { depth.max(deepest).max(self.offset) } else { self.offset };
        let mut grow = u32::try_from(goal - depth).ok()?;
        if self.signed && !earlier.signed {
            steps.push(Step::SignReturn { end, key_b });
        }
        for run in new.chunk_by(|&(low, register), &(high, _)| low + i64::from(machine.size(register)) == high) {
            let (registers, grow) = (run.iter().map(|&(_, register)| register).collect(), std::mem::take(&mut grow));
            steps.push(Step::Save { end, registers, cfa_offset: run[0].0 as i32, grow });
        }
        if grow != 0 {
            steps.push(Step::Grow { end, bytes: grow });
        }
        if let (Some(register), None) = (self.base, earlier.base) {
            steps.push(Step::SetFrame { end, register, offset: u32::try_from(goal - self.offset).ok()? });
        }
        Some(steps)
    }

    /// A frame that has this shape from its first instruction on.
    pub fn as_frame(&self, machine: &Machine) -> Option<Frame> {
        let entry = Self::at_entry(machine);
        Some(Frame { prologue: self.steps(machine, &entry, entry.offset, 0, true)?, ..Frame::new() })
    }
}

/// Appends a shape. It replaces one at the same offset, and is left out if it changes nothing.
pub fn add(shapes: &mut Shapes, offset: u32, shape: Shape) {
    shapes.pop_if(|last| last.0 == offset);
    if shapes.last().is_none_or(|last| last.1 != shape) {
        shapes.push((offset, shape));
    }
}

pub fn shape_at(shapes: &[(u32, Shape)], offset: u32) -> &Shape {
    &shapes[shapes.partition_point(|row| row.0 <= offset) - 1].1
}

/// The code's instructions in order, each with its offset and its shape. Bytes that are no instruction pass for one.
pub fn instructions<'s>(arch: Arch, code: &[u8], shapes: &'s [(u32, Shape)]) -> Vec<(u32, Instruction, &'s Shape)> {
    let (mut decoder, mut found) = (Decoder::new(arch, code), Vec::new());
    let unknown = Instruction { size: Machine::of(arch).instruction_align.into(), effect: Effect::Other };
    let ends = shapes.iter().skip(1).map(|row| row.0).chain([code.len() as u32]);
    for (&(mut offset, ref shape), end) in shapes.iter().zip(ends) {
        while offset < end {
            let instruction = decoder.at(offset).filter(|it| it.size <= end - offset).unwrap_or(unknown);
            found.push((offset, instruction, shape));
            offset += instruction.size;
        }
    }
    found
}

/// The shapes that checked rules give, or the first rule that has none.
pub fn from_rules(arch: Arch, rows: &[FrameRow]) -> Result<Shapes, Problem> {
    let mut shape = Shape::at_entry(Machine::of(arch));
    let (mut shapes, mut remembered, mut were_on_stack) = (vec![(0, shape.clone())], Vec::new(), HashSet::default());
    for FrameRow { offset, rules } in rows {
        for rule in rules {
            apply(arch, rule, &mut shape, &mut remembered).map_err(|what| format!("at offset {offset}, {what}"))?;
        }
        // Compilers seldom say that a popped register is restored.
        let mut now = shape.clone().sorted();
        now.saved.retain(|&slot| {
            let is_on_stack = shape.base.is_some() || slot.0 >= -shape.offset;
            were_on_stack.extend(is_on_stack.then_some(slot));
            is_on_stack || !were_on_stack.contains(&slot)
        });
        add(&mut shapes, *offset, now);
    }
    Ok(shapes)
}

fn apply(arch: Arch, rule: &Change, shape: &mut Shape, remembered: &mut Vec<Shape>) -> Result<(), String> {
    let machine = Machine::of(arch);
    let forget = |shape: &mut Shape, column: Column| shape.saved.retain(|it| it.1.dwarf() != column.number(machine));
    match *rule {
        Change::Cfa { register, offset } => {
            shape.offset = offset.into();
            shape.base = match register.canonical(arch) {
                Column::StackPointer => None,
                Column::Register(register) if machine.is_general(register) => Some(register),
                other => return Err(format!("the CFA counts from {other}")),
            };
        }
        Change::Saved { register, cfa_offset } => match register.canonical(arch) {
            Column::ReturnAddress if cfa_offset == -i32::from(machine.call_depth) => {}
            Column::Register(saved) => {
                forget(shape, register);
                shape.saved.push((cfa_offset.into(), saved));
            }
            other => return Err(format!("{other} is saved at {cfa_offset}")),
        },
        Change::Undefined { register } if register.number(machine) == machine.return_address => {
            return Err("the function has no caller".into());
        }
        Change::Restored { register } | Change::Undefined { register } => forget(shape, register),
        Change::CfaExpression { .. } => return Err("the CFA is found by an expression".into()),
        Change::SavedAt { register, .. } | Change::Address { register, .. } | Change::Computed { register, .. } => {
            return Err(format!("{register} is computed"));
        }
        Change::InRegister { register, holder } => return Err(format!("{register} is kept in {holder}")),
        Change::SignReturn { .. } => shape.signed = true,
        Change::AuthenticateReturn {} => shape.signed = false,
        Change::PushedArguments { .. } => {}
        Change::Remember {} => remembered.push(shape.clone()),
        Change::Recall {} => remembered.pop().into_iter().for_each(|earlier| *shape = earlier),
    }
    Ok(())
}

/// The rules that give these shapes. The first row is always there, so that the frame is known to have rules.
pub fn to_rules(machine: &Machine, shapes: &[(u32, Shape)], key_b: bool) -> Vec<FrameRow> {
    let (entry, mut rows) = (Shape::at_entry(machine), Vec::new());
    let earlier = [&entry].into_iter().chain(shapes.iter().map(|row| &row.1));
    for (before, &(offset, ref shape)) in earlier.zip(shapes) {
        let mut rules = Vec::new();
        if offset == 0 || shape.cfa() != before.cfa() {
            let register = shape.base.map_or(Column::StackPointer, Column::Register);
            rules.push(Change::Cfa { register, offset: shape.offset as i32 });
        }
        rules.extend(before.saved_since(shape).into_iter().map(|(_, it)| Change::Restored { register: it.into() }));
        let saved = shape.saved_since(before).into_iter();
        rules.extend(saved.map(|(at, it)| Change::Saved { register: it.into(), cfa_offset: at as i32 }));
        match (before.signed, shape.signed) {
            (false, true) => rules.push(Change::SignReturn { key_b }),
            (true, false) => rules.push(Change::AuthenticateReturn {}),
            _ => {}
        }
        rows.push(FrameRow { offset, rules });
    }
    rows
}
