//! Frames, as what each instruction does. DWARF's states would lose what Windows needs to know.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::register::{Machine, Register};
use super::rule::{Change, FrameRow, Rare, Rule};
use crate::model::words::is_default;

/// How a function builds its frame and takes it down, so that a stack can be walked from any instruction.
///
/// Each step says what one instruction does, and `end` is the offset at which that instruction ends. Steps belong to
/// the prologue until [`epilogue`](Self::epilogue) is called. The *CFA* is where the stack pointer stood before the
/// call. A frame that no one prologue describes has [`rules`](Self::rules) in place of steps.
///
/// ```
/// use downhaul::{Frame, Register};
///
/// let frame = Frame::new()
///     .push(1, Register::RBP) //          push rbp
///     .set_frame(4, Register::RBP, 0) //  mov rbp, rsp
///     .grow(8, 32) //                     sub rsp, 32
///     .epilogue(13..19)
///     .shrink(17, 32) //                  add rsp, 32
///     .pop(18, Register::RBP); //         pop rbp; ret
/// ```
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
#[must_use]
pub struct Frame {
    pub(crate) prologue: Vec<Step>,
    pub(crate) epilogues: Vec<Epilogue>,
    pub(crate) rare: Option<Box<Rare>>,
}

/// The instructions from `start` up to `end` take the frame down and leave the function.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Epilogue {
    pub start: u32,
    pub end: u32,
    #[serde(default)]
    pub steps: Vec<Step>,
}

/// What the instruction that ends at `end` does. One that does two things has two steps.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "op", rename_all = "snake_case", deny_unknown_fields)]
pub enum Step {
    /// Lowers the stack pointer by `grow`, and stores `registers` upward from `cfa_offset`.
    Save {
        end: u32,
        registers: Vec<Register>,
        cfa_offset: i32,
        #[serde(default, skip_serializing_if = "is_default")]
        grow: u32,
    },
    /// Sets `register` to the stack pointer plus `offset`. From here on the stack pointer may move freely.
    SetFrame {
        end: u32,
        register: Register,
        #[serde(default, skip_serializing_if = "is_default")]
        offset: u32,
    },
    /// Lowers the stack pointer.
    Grow { end: u32, bytes: u32 },
    /// Raises the stack pointer.
    Shrink { end: u32, bytes: u32 },
    /// Sets the stack pointer to the frame register plus `offset`.
    ResetStack {
        end: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        offset: i32,
    },
    /// Loads `registers` from where they were saved, and raises the stack pointer by `shrink`.
    Restore {
        end: u32,
        registers: Vec<Register>,
        #[serde(default, skip_serializing_if = "is_default")]
        shrink: u32,
    },
    /// AArch64: signs the return address, with key A unless `key_b` is set.
    SignReturn {
        end: u32,
        #[serde(default, skip_serializing_if = "is_default")]
        key_b: bool,
    },
    /// AArch64: checks and removes that signature.
    AuthenticateReturn { end: u32 },
}

impl Step {
    pub fn end(&self) -> u32 {
        match *self {
            Self::Save { end, .. }
            | Self::SetFrame { end, .. }
            | Self::Grow { end, .. }
            | Self::Shrink { end, .. }
            | Self::ResetStack { end, .. }
            | Self::Restore { end, .. }
            | Self::SignReturn { end, .. }
            | Self::AuthenticateReturn { end } => end,
        }
    }
}

impl Frame {
    /// The frame of a function that saves nothing and leaves the stack pointer alone.
    pub fn new() -> Self {
        Self::default()
    }

    /// x86-64's `push`, before any step that moves the stack pointer by an amount not told.
    pub fn push(self, end: u32, register: Register) -> Self {
        let grown = self.prologue.iter().fold(16, |depth: i32, step| match *step {
            Step::Save { grow: bytes, .. } | Step::Grow { bytes, .. } => depth.saturating_add_unsigned(bytes),
            _ => depth,
        });
        self.save(end, [register], -grown, 8)
    }

    /// Lowers the stack pointer by `grow`, and stores `registers` upward from `cfa_offset`.
    pub fn save(self, end: u32, registers: impl IntoIterator<Item = Register>, cfa_offset: i32, grow: u32) -> Self {
        self.step(Step::Save { end, registers: registers.into_iter().collect(), cfa_offset, grow })
    }

    /// Sets `register` to the stack pointer plus `offset`. From here on the stack pointer may move freely.
    pub fn set_frame(self, end: u32, register: Register, offset: u32) -> Self {
        self.step(Step::SetFrame { end, register, offset })
    }

    /// Lowers the stack pointer.
    pub fn grow(self, end: u32, bytes: u32) -> Self {
        self.step(Step::Grow { end, bytes })
    }

    /// AArch64's `paciasp`: signs the return address with key A.
    pub fn sign_return(self, end: u32) -> Self {
        self.step(Step::SignReturn { end, key_b: false })
    }

    /// AArch64's `pacibsp`: signs the return address with key B.
    pub fn sign_return_with_key_b(self, end: u32) -> Self {
        self.step(Step::SignReturn { end, key_b: true })
    }

    /// Starts an epilogue: `code` takes the frame down, and ends with the return or the tail call.
    ///
    /// A frame that states none gets those that downhaul finds by following the code, or is refused by the link.
    pub fn epilogue(mut self, code: Range<u32>) -> Self {
        self.epilogues.push(Epilogue { start: code.start, end: code.end, steps: Vec::new() });
        self
    }

    /// Raises the stack pointer.
    pub fn shrink(self, end: u32, bytes: u32) -> Self {
        self.step(Step::Shrink { end, bytes })
    }

    /// Sets the stack pointer to the frame register plus `offset`.
    pub fn reset_stack(self, end: u32, offset: i32) -> Self {
        self.step(Step::ResetStack { end, offset })
    }

    /// x86-64's `pop`.
    pub fn pop(self, end: u32, register: Register) -> Self {
        self.restore(end, [register], 8)
    }

    /// Loads `registers` from where they were saved, and raises the stack pointer by `shrink`.
    pub fn restore(self, end: u32, registers: impl IntoIterator<Item = Register>, shrink: u32) -> Self {
        self.step(Step::Restore { end, registers: registers.into_iter().collect(), shrink })
    }

    /// AArch64's `autiasp` or `autibsp`: checks and removes the return address's signature.
    pub fn authenticate_return(self, end: u32) -> Self {
        self.step(Step::AuthenticateReturn { end })
    }

    /// Changes how the caller is found, from the instruction at `offset` on. Offsets must not fall.
    ///
    /// Rules can state any frame at any instruction, but nothing is inferred from the code or checked against it. A
    /// frame has steps or rules, and not both.
    ///
    /// ```
    /// use downhaul::{Column::StackPointer, Frame, Register, Rule};
    ///
    /// // A function's cold part, which is entered with rbx pushed: pop rbx; ret
    /// let frame = Frame::new()
    ///     .rules(0, [Rule::cfa(StackPointer, 16), Rule::saved(Register::RBX, -16)])
    ///     .rules(1, [Rule::cfa(StackPointer, 8), Rule::restored(Register::RBX)]);
    /// ```
    pub fn rules(mut self, offset: u32, rules: impl IntoIterator<Item = Rule>) -> Self {
        let rules = rules.into_iter().map(|rule| rule.0).collect();
        self.rare.get_or_insert_default().rows.push(FrameRow { offset, rules });
        self
    }

    /// Marks the frame of a signal's trampoline: its caller was interrupted, and made no call.
    pub fn signal(mut self) -> Self {
        self.rare.get_or_insert_default().is_signal = true;
        self
    }

    pub(crate) fn with_rows(self, rows: Vec<FrameRow>, is_signal: bool) -> Self {
        Self { rare: (is_signal || !rows.is_empty()).then(|| Box::new(Rare { rows, is_signal })), ..self }
    }

    pub(crate) fn rows(&self) -> &[FrameRow] {
        self.rare.as_ref().map_or(&[], |rare| &rare.rows)
    }

    pub(crate) fn is_signal(&self) -> bool {
        self.rare.as_ref().is_some_and(|rare| rare.is_signal)
    }

    pub(crate) fn pushes_arguments(&self) -> bool {
        self.rows().iter().flat_map(|row| &row.rules).any(|rule| matches!(rule, Change::PushedArguments { bytes: 1.. }))
    }

    pub(crate) fn signs_with_key_b(&self) -> bool {
        self.prologue.iter().any(|step| matches!(step, Step::SignReturn { key_b: true, .. }))
            || self.rows().iter().any(|row| row.rules.contains(&Change::SignReturn { key_b: true }))
    }

    /// Each register that the prologue saves, with its offset from the CFA.
    pub(crate) fn homes(&self, machine: &Machine) -> impl Iterator<Item = (Register, i64)> {
        self.prologue.iter().flat_map(|step| match step {
            Step::Save { registers, cfa_offset, .. } => slots(machine, registers, *cfa_offset),
            _ => slots(machine, &[], 0),
        })
    }

    fn step(mut self, step: Step) -> Self {
        self.epilogues.last_mut().map_or(&mut self.prologue, |epilogue| &mut epilogue.steps).push(step);
        self
    }
}

/// Where a function stands between two steps.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct State {
    /// How far the stack pointer lies below the CFA.
    pub depth: i64,
    /// The frame register, and how far it points below the CFA.
    pub base: Option<(Register, i64)>,
    /// A bit for each saved register, by its DWARF number.
    pub saved: u128,
    pub signed: bool,
}

impl State {
    pub fn at_entry(machine: &Machine) -> Self {
        Self { depth: machine.call_depth.into(), base: None, saved: 0, signed: false }
    }

    /// The state after a step whose registers exist.
    pub fn after(mut self, step: &Step) -> Self {
        match step {
            Step::Save { registers, grow, .. } => {
                self.depth += i64::from(*grow);
                self.saved |= mask(registers);
            }
            Step::SetFrame { register, offset, .. } => self.base = Some((*register, self.depth - i64::from(*offset))),
            Step::Grow { bytes, .. } => self.depth += i64::from(*bytes),
            Step::Shrink { bytes, .. } => self.depth -= i64::from(*bytes),
            Step::ResetStack { offset, .. } => {
                self.depth = self.base.map_or(self.depth, |(_, below)| below - i64::from(*offset));
            }
            Step::Restore { registers, shrink, .. } => {
                self.depth -= i64::from(*shrink);
                self.saved &= !mask(registers);
                self.base = self.base.filter(|(base, _)| !registers.contains(base));
            }
            Step::SignReturn { .. } => self.signed = true,
            Step::AuthenticateReturn { .. } => self.signed = false,
        }
        self
    }

    /// The register from which the CFA is found, unless that is the stack pointer, and how far above it the CFA lies.
    pub fn cfa(&self) -> (Option<Register>, i64) {
        (self.base.map(|(register, _)| register), self.base.map_or(self.depth, |(_, below)| below))
    }

    pub fn has_saved(&self, register: Register) -> bool {
        self.saved & mask(&[register]) != 0
    }
}

pub fn mask(registers: &[Register]) -> u128 {
    registers.iter().fold(0, |mask, register| mask | 1 << register.dwarf())
}

/// Each register of a `Step::Save`, with its offset from the CFA.
pub fn slots(machine: &Machine, registers: &[Register], cfa_offset: i32) -> impl Iterator<Item = (Register, i64)> {
    registers.iter().scan(i64::from(cfa_offset), |next, &register| {
        let offset = *next;
        *next += i64::from(machine.size(register));
        Some((register, offset))
    })
}
