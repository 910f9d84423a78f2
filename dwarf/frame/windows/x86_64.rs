//! Windows' unwind codes on x86-64: `UNWIND_INFO`.
//!
//! The reference is Microsoft's "x64 exception handling", under "struct UNWIND_INFO", "struct UNWIND_CODE" and "Unwind
//! procedure". A header of four bytes gives the version and flags, the prologue's length, the number of two-byte slots,
//! and the frame register with its offset in 16s. A code takes one slot: the offset at which its instruction ends, an
//! operation and an operand of four bits each. A larger operand takes one or two more slots. The byte-sized fields are
//! the reason for the limits: a prologue of 255 bytes, and 255 slots.
//!
//! ```text
//! 0  push rbp          01 0a 03 25   version 1; 10 bytes; 3 slots; register 5 (rbp) at 2 * 16
//! 1  sub rsp, 48       0a 03         ends at 10: UWOP_SET_FPREG
//! 5  lea rbp, [rsp+32] 05 52         ends at 5: UWOP_ALLOC_SMALL, of 5 * 8 + 8
//!                      01 50         ends at 1: UWOP_PUSH_NONVOL, of register 5
//!                      00 00         padding, to whole words
//! ```
//!
//! In the body, the unwinder undoes every code. In the prologue it skips those whose instruction has not yet run.
//! Epilogues have no codes at all: the unwinder reads the instructions ahead, and if they are the tail of `add rsp` or
//! `lea rsp`, some `pop`s and a return or a jump, it carries them out itself. So an epilogue may hold nothing else.
//!
//! A register that is stored, not pushed, is found from the frame's *base*: the stack pointer after the prologue or,
//! with a frame register, a point up to 240 bytes below that register. A store is therefore stated no earlier than the
//! instruction that fixes the base, and the base is put low enough for all that is saved after the frame register is set.

use super::function::Function;
use crate::model::error::{Problem, problem};
use crate::model::object::frame::{State, Step, slots};
use crate::model::object::register::{Machine, Register};
use crate::model::target::Arch;

pub const MACHINE: &Machine = Machine::of(Arch::X86_64);
const MAX_PROLOGUE: u32 = 255;
const MAX_FRAME_OFFSET: i64 = 240;

pub const PUSH_NONVOL: u8 = 0;
pub const ALLOC_LARGE: u8 = 1;
pub const ALLOC_SMALL: u8 = 2;
pub const SET_FPREG: u8 = 3;
/// For both `SAVE_` operations, the next number is the `_FAR` form, whose offset takes four bytes and is not scaled.
pub const SAVE_NONVOL: u8 = 4;
pub const SAVE_XMM128: u8 = 8;

/// Version 1, and the flags that have the handler called both to search and to unwind.
pub const VERSION: u8 = 1;
pub const HANDLES: u8 = 3 << 3;
/// The flag that says that an entry of `.pdata` follows the codes, whose own are undone next.
pub const CHAINED: u8 = 4 << 3;

pub fn encode(Function { frame, has_handler, .. }: Function<'_>) -> Result<Vec<u8>, Problem> {
    let steps = &frame.prologue[..];
    let length = steps.last().map_or(0, Step::end);
    if length > MAX_PROLOGUE {
        return Err(problem!("its prologue takes {length} bytes, past Win64's limit of {MAX_PROLOGUE}", "shorten it"));
    }
    let base = Base::of(steps)?;
    let (mut codes, mut state, mut waiting) = (Codes::default(), State::at_entry(MACHINE), Vec::new());
    for (index, step) in steps.iter().enumerate() {
        codes.end = step.end() as u8;
        let after = state.after(step);
        match *step {
            Step::Save { ref registers, cfa_offset, grow: 8, .. }
                if state.base.is_none() && i64::from(cfa_offset) == -after.depth && is_one_general(registers) =>
            {
                codes.add(PUSH_NONVOL, registers[0].number, &[]);
            }
            Step::Save { ref registers, cfa_offset, grow, .. } => {
                codes.allocate(grow.into())?;
                waiting.extend(slots(MACHINE, registers, cfa_offset));
            }
            Step::SetFrame { .. } => codes.allocate(base.depth - after.depth)?,
            _ => codes.allocate(after.depth - state.depth)?,
        }
        if index >= base.fixed_by {
            waiting.drain(..).try_for_each(|(register, offset)| codes.store(register, base.depth + offset))?;
        }
        if matches!(step, Step::SetFrame { .. }) {
            codes.add(SET_FPREG, 0, &[]);
        }
        state = after;
    }
    let count = u8::try_from(codes.bytes.len() / 2).map_err(|_| "it passes Win64's limit of 255 unwind codes")?;
    let mut out = vec![VERSION | if has_handler { HANDLES } else { 0 }, length as u8, count, base.field];
    out.extend(codes.bytes.iter().rev());
    out.resize(out.len().next_multiple_of(4), 0);
    Ok(out)
}

fn is_one_general(registers: &[Register]) -> bool {
    matches!(registers, [register] if MACHINE.is_general(*register))
}

/// The frame's base: the address from which the offsets of stored registers count.
struct Base {
    /// How far the base lies below the CFA.
    depth: i64,
    /// The index of the prologue step after which the base no longer moves.
    fixed_by: usize,
    /// The frame register and its offset, as the header holds them.
    field: u8,
}

impl Base {
    fn of(steps: &[Step]) -> Result<Self, Problem> {
        let after = |count: usize| steps[..count].iter().fold(State::at_entry(MACHINE), State::after);
        let body = after(steps.len());
        let set = steps.iter().position(|step| matches!(step, Step::SetFrame { .. }));
        let (Some(fixed_by), Some((register, below))) = (set, body.base) else {
            let moves = |step: &Step| !matches!(step, Step::Save { grow: 0, .. });
            return Ok(Self { depth: body.depth, fixed_by: steps.iter().rposition(moves).unwrap_or(0), field: 0 });
        };
        let saves = steps.iter().filter_map(|step| match *step {
            Step::Save { cfa_offset, .. } => Some(-i64::from(cfa_offset)),
            _ => None,
        });
        let offset = (saves.fold(after(fixed_by).depth, i64::max) - below + 15) / 16 * 16;
        if offset > MAX_FRAME_OFFSET {
            return Err(problem!(
                "its frame reaches {offset} bytes below {register}, past Win64's limit of {MAX_FRAME_OFFSET}",
                "save registers nearer to it"
            ));
        } else if register.number == 0 {
            return Err(problem!("Win64 cannot state rax as a frame register", "use rbp"));
        }
        Ok(Self { depth: below + offset, fixed_by, field: register.number | offset as u8 })
    }
}

#[derive(Default)]
struct Codes {
    /// In reverse, since the record lists the last instruction first.
    bytes: Vec<u8>,
    /// Where the current instruction ends.
    end: u8,
}

impl Codes {
    fn add(&mut self, operation: u8, info: u8, operand: &[u8]) {
        self.bytes.extend([self.end, operation | info << 4].iter().chain(operand).rev());
    }

    fn allocate(&mut self, bytes: i64) -> Result<(), Problem> {
        match (bytes / 8, bytes % 8) {
            (0, 0) => {}
            (words @ 1..=16, 0) => self.add(ALLOC_SMALL, words as u8 - 1, &[]),
            (words @ ..=0xffff, 0) => self.add(ALLOC_LARGE, 0, &(words as u16).to_le_bytes()),
            (_, 0) => self.add(ALLOC_LARGE, 1, &(bytes as u32).to_le_bytes()),
            _ => Err(format!("it moves the stack pointer by {bytes}, and Win64 states only multiples of 8"))?,
        }
        Ok(())
    }

    fn store(&mut self, register: Register, offset: i64) -> Result<(), Problem> {
        let (operation, scale) = if MACHINE.is_general(register) { (SAVE_NONVOL, 8) } else { (SAVE_XMM128, 16) };
        let offset = u32::try_from(offset)
            .map_err(|_| format!("it saves {register} below the stack pointer, and Win64 has no red zone"))?;
        match u16::try_from(offset / scale) {
            Ok(scaled) if offset % scale == 0 => self.add(operation, register.number, &scaled.to_le_bytes()),
            _ => self.add(operation + 1, register.number, &offset.to_le_bytes()),
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;
    use crate::model::object::frame::Frame;

    fn encoded(frame: Frame) -> Result<String, String> {
        encode(Function { frame: &frame, epilogues: &[], size: 1000, has_handler: false })
            .map(hex::encode)
            .map_err(Problem::into_text)
    }

    #[test]
    fn pushes_and_allocations_are_listed_backwards() {
        let frame = Frame::new().push(1, Register::RBX).grow(8, 4096).grow(15, 1 << 20);
        assert_eq!(encoded(frame).unwrap(), "010f06000f1100001000080100020130");
    }

    #[test]
    fn a_store_above_the_return_address_waits_for_the_base() {
        let frame = Frame::new().save(5, [Register::RBX], 0, 0).grow(9, 40);
        assert_eq!(encoded(frame).unwrap(), "010903000934060009420000");
    }

    #[test]
    fn what_is_pushed_after_the_frame_register_is_found_from_it() {
        let frame = || Frame::new().push(1, Register::RBP).set_frame(4, Register::RBP, 0);
        assert_eq!(encoded(frame().push(5, Register::RBX)).unwrap(), "01050615053401000502040304120150");
        assert!(encoded(frame().grow(11, 256).push(12, Register::RBX)).unwrap_err().contains("240"));
    }
}
