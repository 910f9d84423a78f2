//! What is known of a frame at one instruction, and how an instruction changes that.

use super::{Function, Obstacle};
use crate::model::object::code::{Effect, Instruction, Operand, Transfer, stack_pointer};
use crate::model::object::frame::{State, Step, mask};
use crate::model::object::register::Register;

/// What is true on every path to an instruction. Sets of registers are bit masks, as in `State::saved`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Facts {
    /// How far the stack pointer lies below the CFA. It may be unknown only while the frame register is set.
    pub depth: Option<i64>,
    /// Whether the frame register is set.
    pub has_base: bool,
    /// Whether the return address is signed (AArch64's pointer authentication).
    pub signed: bool,
    /// The registers whose stack slots hold the caller's values.
    stored: u128,
    /// The stored registers that have not been restored since.
    changed: u128,
    /// Whether some step of the prologue has run.
    pub has_begun: bool,
}

impl Facts {
    pub fn of(state: State) -> Self {
        let State { depth, base, saved, signed } = state;
        Self { depth: Some(depth), has_base: base.is_some(), signed, stored: saved, changed: saved, has_begun: false }
    }

    /// Merges the facts of two paths that join. `None` if no single row of an unwind table is true of both.
    pub fn meet(self, other: Self) -> Option<Self> {
        let (stored, changed) = (self.stored & other.stored, self.changed | other.changed);
        // With a frame register the stack pointer may be unknown, and then a restore from the stack goes unnoticed. So
        // only paths with no frame register must agree on the depth and on the saved registers.
        let agree = self.has_base || self.depth == other.depth && changed & !stored == 0;
        (agree && (self.has_base, self.signed) == (other.has_base, other.signed)).then(|| Self {
            depth: if self.depth == other.depth { self.depth } else { None },
            stored: stored | changed,
            changed,
            has_begun: self.has_begun && other.has_begun,
            ..self
        })
    }

    /// The unwind table's row for these facts. Until the frame starts to shrink, that is `body`: a register that has
    /// been restored still has the same value in its slot.
    pub fn state(self, body: State) -> State {
        let is_as_deep = self.depth.is_none_or(|depth| depth == body.depth || self.has_base && depth > body.depth);
        if is_as_deep && (self.has_base, self.signed, self.stored) == (body.base.is_some(), body.signed, body.saved) {
            return body;
        }
        let base = if self.has_base { body.base } else { None };
        State { depth: self.depth.unwrap_or(body.depth), base, saved: self.changed, signed: self.signed }
    }

    /// Whether `row` unwinds correctly at an instruction that has these facts.
    pub fn allow(self, row: State) -> bool {
        let finds_cfa = if row.base.is_some() { self.has_base } else { self.depth == Some(row.depth) };
        finds_cfa && self.signed == row.signed && row.saved & !self.stored == 0 && self.changed & !row.saved == 0
    }

    /// Moves the stack pointer to `depth`. A register whose slot is popped is taken to have been restored.
    pub fn move_stack(&mut self, depth: Option<i64>, homes: &[(Register, i64)]) {
        let (before, after) = (self.depth.unwrap_or(i64::MAX), depth.filter(|&depth| i32::try_from(depth).is_ok()));
        if let Some(after) = after.filter(|&after| after < before) {
            for &(register, _) in homes.iter().filter(|(_, offset)| (-before..-after).contains(offset)) {
                self.stored &= !mask(&[register]);
            }
            self.changed &= self.stored;
        }
        self.depth = after;
    }
}

/// What a register is known to hold.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Value {
    Number(i64),
    /// An address, as an offset from the CFA.
    Stack(i64),
    /// An address, as an offset in the function.
    Place(i64),
}

impl Value {
    fn plus(self, number: i64) -> Self {
        match self {
            Self::Number(own) => Self::Number(own.wrapping_add(number)),
            Self::Stack(own) => Self::Stack(own.wrapping_add(number)),
            Self::Place(own) => Self::Place(own.wrapping_add(number)),
        }
    }
}

/// Interprets one straight run of code. It tracks the values of integer registers too, since large frames and far jumps
/// compute their sizes and targets in them.
pub struct Run<'f> {
    function: &'f Function<'f>,
    pub facts: Facts,
    values: [Value; 32],
    /// Bit `n` is set if `values[n]` is the current value of register `n`.
    known: u32,
}

impl<'f> Run<'f> {
    pub fn new(function: &'f Function<'f>, facts: Facts) -> Self {
        Self { function, facts, values: [Value::Number(0); 32], known: 0 }
    }

    fn is_stack_pointer(&self, number: u8) -> bool {
        number == stack_pointer(self.function.arch)
    }

    /// How far below the CFA register `number` points, if it currently serves as the frame register.
    fn base(&self, number: u8) -> Option<i64> {
        let (register, below) = self.function.body.base?;
        (self.facts.has_base && register.number == number).then_some(below)
    }

    fn register(&self, number: u8) -> Option<Value> {
        if self.is_stack_pointer(number) {
            return self.facts.depth.map(|depth| Value::Stack(-depth));
        }
        let plain = (self.known >> number & 1 == 1).then(|| self.values[usize::from(number)]);
        self.base(number).map(|below| Value::Stack(-below)).or(plain)
    }

    pub fn value(&self, operand: Operand) -> Option<Value> {
        let number = |register| match self.register(register)? {
            Value::Number(number) => Some(number),
            _ => None,
        };
        match operand {
            Operand::Unknown => None,
            Operand::Constant(number) => Some(Value::Number(number)),
            Operand::Place(offset) => Some(Value::Place(offset)),
            Operand::Offset(register, number) => Some(self.register(register)?.plus(number)),
            Operand::Sum(first, second) => match number(second) {
                Some(second) => Some(self.register(first)?.plus(second)),
                None => Some(self.register(second)?.plus(number(first)?)),
            },
            Operand::Difference(first, second) => Some(self.register(first)?.plus(number(second)?.wrapping_neg())),
            Operand::Insert { into, shift, bits } => {
                Some(Value::Number(number(into)? & !(0xffff << shift) | i64::from(bits) << shift))
            }
        }
    }

    fn set(&mut self, number: u8, value: Option<Value>) {
        if self.is_stack_pointer(number) {
            let depth = if let Some(Value::Stack(offset)) = value { offset.checked_neg() } else { None };
            return self.facts.move_stack(depth, &self.function.homes);
        }
        if self.base(number).is_some_and(|below| value != Some(Value::Stack(-below))) {
            self.facts.has_base = false;
        }
        self.known = self.known & !(1 << number) | u32::from(value.is_some()) << number;
        self.values[usize::from(number)] = value.unwrap_or(Value::Number(0));
    }

    /// Updates the facts for the instruction at `offset`.
    pub fn take(&mut self, offset: u32, Instruction { size, effect }: Instruction) -> Result<(), Obstacle> {
        let (before, function) = (self.facts, self.function);
        self.apply(effect).map_err(|what| Obstacle::doubt(offset, what))?;
        if offset < function.prologue_end {
            self.take_steps(offset + size, before, effect)?;
        } else if let Effect::Store(transfer) = effect {
            self.save_again(transfer, before);
        }
        let call_depth = function.machine.call_depth.into();
        match self.facts.depth {
            _ if self.facts.has_base => Ok(()),
            None => {
                let what = "the stack pointer moves by an amount that is not known, and no frame register is set";
                Err(if function.is_stated(offset) {
                    Obstacle::doubt(offset, what)
                } else {
                    Obstacle::sure(offset, what)
                })
            }
            Some(depth) if depth >= call_depth => Ok(()),
            // In some conventions the callee pops its stack arguments. They are no part of the frame, so clamp the
            // depth.
            Some(_) if call_depth == 0 || before.depth == Some(call_depth) && matches!(effect, Effect::Set(..)) => {
                self.facts.depth = Some(call_depth);
                Ok(())
            }
            Some(_) => Err(Obstacle::doubt(offset, "the code gives back more stack than it took")),
        }
    }

    fn apply(&mut self, effect: Effect) -> Result<(), &'static str> {
        match effect {
            Effect::Set(target, operand) => self.set(target, self.value(operand)),
            Effect::Store(transfer) => self.step_base(transfer),
            Effect::Load(transfer) => self.load(transfer)?,
            Effect::Leave => {
                let (stack, base) = (stack_pointer(self.function.arch), Register::RBP);
                self.set(stack, self.register(base.number));
                self.load(Transfer { registers: [Some(base), None], base: stack, offset: 0, step: 8 })?;
            }
            Effect::Authenticate => self.facts.signed = false,
            Effect::Call => (self.known, self.facts.changed) = (0, self.facts.stored),
            Effect::Other | Effect::Literal { .. } => self.known = 0,
            Effect::Nop | Effect::Jump(_) | Effect::Branch(_) | Effect::Indirect(_) | Effect::Return | Effect::Trap => {
            }
        }
        Ok(())
    }

    /// Applies a load's or store's write-back to its base register, as in a push or a pop.
    fn step_base(&mut self, Transfer { base, step, .. }: Transfer) {
        if step != 0 {
            self.set(base, self.value(Operand::Offset(base, step.into())));
        }
    }

    /// A path that skipped a step of the prologue may save the register itself, in the same slot.
    fn save_again(&mut self, transfer: Transfer, before: Facts) {
        let (Some(depth), true) = (before.depth, self.is_stack_pointer(transfer.base)) else { return };
        for (register, offset) in transfer.slots(self.function.machine) {
            if self.function.homes.contains(&(register, offset - depth)) {
                self.facts.stored |= mask(&[register]);
                self.facts.changed |= mask(&[register]);
            }
        }
    }

    fn load(&mut self, transfer: Transfer) -> Result<(), &'static str> {
        let Function { machine, homes, body, .. } = self.function;
        let home =
            |register: Register| homes.iter().find(|(own, _)| own.dwarf() == register.dwarf()).map(|home| home.1);
        // Reloading the frame register from its slot reveals where the stack pointer is, even if that was unknown.
        for (register, offset) in transfer.slots(machine) {
            let is_base = machine.is_general(register) && self.base(register.number).is_some();
            if is_base && self.is_stack_pointer(transfer.base) {
                self.facts.depth = None;
                self.facts.move_stack(home(register).map(|home| offset - home), homes);
            }
        }
        let (from, before) = (self.register(transfer.base), self.facts);
        for (register, offset) in transfer.slots(machine) {
            let bit = mask(&[register]);
            if home(register).is_some_and(|home| from.map(|from| from.plus(offset)) == Some(Value::Stack(home))) {
                if before.state(*body).saved & bit == 0 {
                    return Err("a register is loaded from its slot after it seemed to be restored");
                }
                self.facts.changed &= !bit;
            }
            if machine.is_general(register) {
                self.set(register.number, None);
            }
        }
        if transfer.registers[0].is_none() {
            self.known = 0;
        }
        self.step_base(transfer);
        Ok(())
    }

    /// Applies the stated prologue steps of the instruction that ends at `end`. It fails if the code contradicts them.
    pub fn take_steps(&mut self, end: u32, before: Facts, effect: Effect) -> Result<(), Obstacle> {
        let (steps, stated_before, stated) = self.function.steps_that_end(end);
        if steps.is_empty() {
            return Ok(());
        }
        // A call in a prologue, such as a stack probe, may move the stack pointer.
        let is_depth_unknown = self.facts.depth.is_none() || effect == Effect::Call;
        match self.facts.depth {
            _ if before.has_base && is_depth_unknown => {
                let grown = stated.depth - stated_before.depth;
                self.facts.depth = if grown > 0 { before.depth.map(|depth| depth + grown) } else { None };
            }
            _ if before.has_base => {}
            Some(depth) if !is_depth_unknown && depth != stated.depth => {
                let told = stated.depth;
                let what = format!("the stack pointer is {depth} bytes below the CFA, and the frame says {told}");
                return Err(Obstacle::sure(end, what));
            }
            _ => self.facts.depth = Some(stated.depth),
        }
        let saved = stated.saved & !stated_before.saved;
        let sets_base = steps.iter().any(|step| matches!(step, Step::SetFrame { .. }));
        if self.facts.changed & saved != 0 || sets_base && self.facts.has_base {
            return Err(Obstacle::doubt(end, "a step of the prologue runs twice"));
        }
        if sets_base
            && let Some((register, below)) = stated.base
            && self.register(register.number).is_some_and(|value| value != Value::Stack(-below))
        {
            return Err(Obstacle::sure(end, format!("{register} does not point where the frame says")));
        }
        let facts = &mut self.facts;
        (facts.stored, facts.changed) = (facts.stored | saved, facts.changed | saved);
        facts.has_base |= sets_base;
        facts.signed |= stated.signed && !stated_before.signed;
        facts.has_begun = true;
        Ok(())
    }
}
