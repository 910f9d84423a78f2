//! Windows' unwind codes on ARM64: the `.xdata` record.
//!
//! The reference is Microsoft's "ARM64 exception handling", under ".xdata records" and "Unwind codes". Instructions all
//! take four bytes, so a code needs no offset, as it does on x86-64. Instead each instruction of a prologue or an
//! epilogue has exactly one code, which is `nop` if it leaves the frame alone. Part of the way through, the unwinder
//! counts instructions to learn how many codes to skip. A code takes one to four bytes, and its first tells how many.
//!
//! The prologue's codes are listed last instruction first, which is the order in which an epilogue undoes them. So an
//! epilogue is only an offset and an index into the same bytes, and one that mirrors the prologue adds no codes:
//!
//! ```text
//! prologue                     code                    epilogue
//! stp x29, x30, [sp, -16]!     81  save_fplr_x 16      ldp x29, x30, [sp], 16
//! mov x29, sp                  e1  set_fp              mov sp, x29
//! sub sp, sp, 32               02  alloc_s 32          add sp, sp, 32
//!
//! stored as 02 e1 81 e4, where e4 is `end`, and in an epilogue stands for the `ret`
//! ```
//!
//! The record is a header, a word for each epilogue, the codes, and then any handler. The header gives the function's
//! length in 18 bits, so less than 1 MiB, and counts the epilogues and the words of codes in 5 bits each. If either
//! passes 31, a second word counts up to 65,535 and 255.
//!
//! A function whose prologue has one standard shape can do without a record: 30 bits of its `.pdata` entry describe it.
//! downhaul reads that packed form, but does not write it.

use super::function::Function;
use crate::model::error::{Problem, problem};
use crate::model::object::frame::{Epilogue, State, Step};
use crate::model::object::register::{Bank, Machine, Register};
use crate::model::target::Arch;

pub const MACHINE: &Machine = Machine::of(Arch::Aarch64);
pub const MAX_FUNCTION: u64 = (1 << 20) - 4;
pub const MAX_CODES: usize = 255 * 4;

pub const SET_FP: u32 = 0xe1;
pub const ADD_FP: u32 = 0xe200;
pub const NOP: u32 = 0xe3;
pub const END: u32 = 0xe4;
pub const END_CHAINED: u32 = 0xe5;
pub const SAVE_ANY_REG: u32 = 0xe7_0000;
pub const PAC_SIGN_LR: u32 = 0xfc;

/// The codes that move the stack pointer, and how many bits each has for the amount.
pub const ALLOCATIONS: [(u32, u32); 3] = [(0, 5), (0xc000, 11), (0xe000_0000, 24)];

/// A code for saving callee-saved registers. Its lowest `bits` are the amount, and those above choose the register.
pub struct Form {
    pub code: u32,
    pub bits: u32,
    /// Whether the store also lowers the stack pointer (the `_x` codes).
    pub moves: bool,
    /// The first register that the code can name, and how many values its register field may take.
    first: Register,
    count: u32,
    second: Second,
}

/// The second register that a code saves: none, the next by number, or the link register.
#[derive(Clone, Copy, PartialEq)]
enum Second {
    None,
    Next,
    Link,
}

pub const SAVES: [Form; 11] = {
    const fn form(code: u32, bits: u32, moves: bool, (first, count): (Register, u32), second: Second) -> Form {
        Form { code, bits, moves, first, count, second }
    }
    let (x19, d8) = (Register::general(Arch::Aarch64, 19), Register::float(Arch::Aarch64, 8));
    [
        form(0x40, 6, false, (Register::X29, 1), Second::Next),
        form(0x80, 6, true, (Register::X29, 1), Second::Next),
        form(0xc800, 6, false, (x19, 10), Second::Next),
        form(0xcc00, 6, true, (x19, 10), Second::Next),
        form(0xd000, 6, false, (x19, 12), Second::None),
        form(0xd400, 5, true, (x19, 12), Second::None),
        form(0xd600, 6, false, (x19, 5), Second::Link),
        form(0xd800, 6, false, (d8, 7), Second::Next),
        form(0xda00, 6, true, (d8, 7), Second::Next),
        form(0xdc00, 6, false, (d8, 8), Second::None),
        form(0xde00, 5, true, (d8, 8), Second::None),
    ]
};

impl Form {
    pub fn register_bits(&self) -> u32 {
        self.count.next_power_of_two().ilog2()
    }

    /// The register or the pair that a value of its register field stands for.
    pub fn registers(&self, choice: u32) -> (Register, Option<Register>) {
        let nth = |index: u32| Register { number: self.first.number + index as u8, ..self.first };
        match self.second {
            Second::None => (nth(choice), None),
            Second::Next => (nth(choice), Some(nth(choice + 1))),
            Second::Link => (nth(2 * choice), Some(Register::X30)),
        }
    }
}

/// Each register that a frame saves, with its offset from the CFA.
type Homes = [(Register, i64)];

pub fn encode(Function { frame, epilogues, size, has_handler }: Function<'_>) -> Result<Vec<u8>, Problem> {
    if size > MAX_FUNCTION {
        return Err(problem!("it takes {size} bytes, past Windows' limit of {MAX_FUNCTION} for one frame", "split it"));
    }
    let homes: Vec<_> = frame.homes(MACHINE).collect();
    let (prologue, body) = codes(&frame.prologue, 0, State::at_entry(MACHINE), &homes)?;
    let mut record = Record::new(bytes(prologue.into_iter().rev()));
    for &Epilogue { start, end, ref steps } in epilogues {
        let (mut codes, _) = codes(steps, start, body, &homes)?;
        // Pad with `nop`s up to the last instruction, the return, for which the `end` code stands.
        codes.resize(codes.len().max((end - start) as usize / 4 - 1), NOP);
        record.add_epilogue(start, &bytes(codes.into_iter()));
        if record.codes.len() > MAX_CODES {
            break;
        }
    }
    if record.codes.len() > MAX_CODES || record.scopes.len() > u16::MAX.into() {
        let limits = format!("{MAX_CODES} bytes of unwind codes, or of 65535 epilogues");
        return Err(format!("it passes Windows' limit of {limits}").into());
    }
    Ok(record.finish(size as u32, has_handler))
}

/// An `.xdata` record that is being written.
pub struct Record {
    pub codes: Vec<u8>,
    pub scopes: Vec<u32>,
}

impl Record {
    pub fn new(prologue: Vec<u8>) -> Self {
        Self { codes: prologue, scopes: Vec::new() }
    }

    pub fn add_epilogue(&mut self, start: u32, codes: &[u8]) {
        let index = memchr::memmem::find(&self.codes, codes).unwrap_or_else(|| {
            self.codes.extend(codes);
            self.codes.len() - codes.len()
        });
        self.scopes.push((start / 4) | ((index as u32) << 22));
    }

    pub fn finish(self, size: u32, has_handler: bool) -> Vec<u8> {
        let Self { mut codes, scopes } = self;
        codes.resize(codes.len().next_multiple_of(4), NOP as u8);
        let start = (size / 4) | (u32::from(has_handler) << 20);
        let (count, words) = (scopes.len() as u32, codes.len() as u32 / 4);
        let header = if count.max(words) < 32 {
            vec![start | count << 22 | words << 27]
        } else {
            vec![start, count | words << 16]
        };
        header.into_iter().chain(scopes).flat_map(u32::to_le_bytes).chain(codes).collect()
    }
}

/// The codes and an `end`. Each is written highest byte first, with no leading zero bytes.
pub fn bytes(codes: impl Iterator<Item = u32>) -> Vec<u8> {
    let bytes = |code: u32| code.to_be_bytes().into_iter().skip((code | 1).leading_zeros() as usize / 8);
    codes.chain([END]).flat_map(bytes).collect()
}

/// One code for each instruction from `start` to the last step, and the state after them.
fn codes(steps: &[Step], start: u32, mut state: State, homes: &Homes) -> Result<(Vec<u32>, State), Problem> {
    let mut codes = Vec::new();
    for steps in steps.chunk_by(|a, b| a.end() == b.end()) {
        let (end, after) = (steps[0].end(), steps.iter().fold(state, State::after));
        // A step that ends at `start` was done by earlier code: it changes the state, but gets no unwind code.
        if let Some(index) = ((end - start) as usize / 4).checked_sub(1) {
            let problem = |what| format!("Windows has no unwind code for the instruction that ends at {end}: {what}");
            codes.resize(index, NOP);
            codes.push(code(steps, state, after, homes).map_err(problem)?);
        }
        state = after;
    }
    Ok((codes, state))
}

fn code(steps: &[Step], before: State, after: State, homes: &Homes) -> Result<u32, &'static str> {
    let is_plain = |step: &Step| {
        matches!(step, Step::Save { .. } | Step::Restore { .. } | Step::Grow { .. } | Step::Shrink { .. })
    };
    match *steps {
        [Step::SetFrame { register: Register::X29, offset, .. }] => frame_pointer(offset.into()),
        [Step::SetFrame { .. }] => Err("only x29 can be the frame register"),
        [Step::ResetStack { offset, .. }] => frame_pointer(-i64::from(offset)),
        [Step::SignReturn { key_b: false, .. }] => Err("sign the return address with key B"),
        [Step::SignReturn { .. } | Step::AuthenticateReturn { .. }] => Ok(PAC_SIGN_LR),
        _ if steps.iter().all(is_plain) => {
            let (moved, depth) = (after.depth.abs_diff(before.depth) as u32, after.depth.max(before.depth));
            let changed =
                homes.iter().filter(|&&(register, _)| before.has_saved(register) != after.has_saved(register));
            let mut changed: Vec<_> = changed.map(|&(register, offset)| (register, depth + offset)).collect();
            changed.sort_by_key(|&(_, offset)| offset);
            match changed[..] {
                [] => allocation(moved),
                [(first, offset)] => save(first, None, offset, moved),
                [(first, offset), (second, next)] if next == offset + i64::from(MACHINE.size(first)) => {
                    save(first, Some(second), offset, moved)
                }
                _ => Err("it moves more than two registers, or two that lie apart"),
            }
        }
        _ => Err("it does two things"),
    }
}

/// The code for setting x29 to `offset` above the stack pointer.
pub fn frame_pointer(offset: i64) -> Result<u32, &'static str> {
    match (offset / 8, offset % 8) {
        (0, 0) => Ok(SET_FP),
        (words @ 1..256, 0) => Ok(ADD_FP | words as u32),
        _ => Err("x29 must lie above the stack pointer by a multiple of 8, up to the limit of 2040"),
    }
}

pub fn allocation(bytes: u32) -> Result<u32, &'static str> {
    let units = bytes / 16;
    let form = ALLOCATIONS.into_iter().find(|(_, bits)| bytes.is_multiple_of(16) && units >> bits == 0);
    form.map(|(code, _)| code | units)
        .ok_or("the stack pointer must move by a multiple of 16, below the limit of 256 MiB")
}

/// The code for a store at `offset` above the stack pointer, which the same instruction lowers by `moved` bytes.
pub fn save(first: Register, second: Option<Register>, offset: i64, moved: u32) -> Result<u32, &'static str> {
    const FAR: &str = "it is unaligned, or past the limit of 504 bytes above the stack pointer";
    let offset = u32::try_from(offset).ok().filter(|&offset| offset == 0 || moved == 0).ok_or(FAR)?;
    let (number, moves) = (u32::from(first.number), moved != 0);
    let is_next = second.is_some_and(|second| (second.bank, second.number) == (first.bank, first.number + 1));
    // The scaled offset must fit in `bits` bits. A code that moves the stack pointer stores its amount less 1.
    let amount = |scale: u32, bits: u32| {
        let bytes = offset + moved;
        bytes.is_multiple_of(scale).then(|| bytes / scale - u32::from(moves)).filter(|amount| amount >> bits == 0)
    };
    let short = |form: &Form| {
        let choice = (0..form.count).find(|&choice| form.registers(choice) == (first, second))?;
        Some(form.code | choice << form.bits | amount(8, form.bits)?)
    };
    if let Some(code) = SAVES.iter().filter(|form| form.moves == moves).find_map(short) {
        return Ok(code);
    } else if second.is_some() && !is_next {
        return Err("a pair must be two registers in a row, or one of x19, x21, ... with x30");
    }
    let bank = u32::from(first.bank == Bank::ArmDouble) | u32::from(first.bank == Bank::ArmVector) << 1;
    let amount = amount(if moves || is_next || first.bank == Bank::ArmVector { 16 } else { 8 }, 6).ok_or(FAR)?;
    Ok(SAVE_ANY_REG | u32::from(is_next) << 14 | u32::from(moves) << 13 | number << 8 | bank << 6 | amount)
}

#[cfg(test)]
mod tests {
    use pretty_assertions::assert_eq;

    use super::*;
    use crate::model::object::frame::Frame;

    const RECORD: [Register; 2] = [Register::X29, Register::X30];

    fn encoded(frame: Frame) -> Result<String, String> {
        encode(Function { frame: &frame, epilogues: &frame.epilogues, size: 64, has_handler: false })
            .map(hex::encode)
            .map_err(Problem::into_text)
    }

    #[test]
    fn an_epilogue_shares_the_prologues_codes_and_gaps_are_nops() {
        let frame = Frame::new().save(4, RECORD, -16, 16).set_frame(12, Register::X29, 0).grow(16, 4096);
        let frame = frame.epilogue(48..64).reset_stack(52, 0).restore(60, RECORD, 16);
        assert_eq!(encoded(frame).unwrap(), "100040100c008000c100e1e381e4e3e3");
    }

    #[test]
    fn what_has_no_code_is_refused() {
        let pair = [19, 21].map(|number| Register::general(Arch::Aarch64, number));
        assert!(encoded(Frame::new().save(4, pair, -16, 16)).unwrap_err().contains("in a row"));
        assert!(encoded(Frame::new().grow(4, 8)).unwrap_err().contains("multiple of 16"));
        assert!(encoded(Frame::new().sign_return(4)).unwrap_err().contains("key B"));
    }
}
