//! Reads ARM64's `.xdata` record back, and the packed word that may stand for one.

use super::covered::{Covered, Memory, shapes_of};
use crate::dwarf::frame::decoded::{CONTINUES, Stop, foreign};
use crate::dwarf::frame::shape::{self, Shape, shape_at};
use crate::dwarf::frame::windows::aarch64::{
    ADD_FP, ALLOCATIONS, END, END_CHAINED, MACHINE, NOP, PAC_SIGN_LR, SAVE_ANY_REG, SAVES, SET_FP,
};
use crate::model::object::frame::{Epilogue, Frame, Step};
use crate::model::object::register::{Bank, Machine, Register};
use crate::model::target::Arch;

const SAVE_R19R20_X: u32 = 0x20;
const SAVE_NEXT: u32 = 0xe6;

/// What an instruction of a prologue does.
#[derive(Clone)]
enum Code {
    Allocate(u32),
    /// Stores `registers` at `offset` above the stack pointer, after lowering the stack pointer by `moved`.
    Save {
        registers: Vec<Register>,
        offset: u32,
        moved: u32,
    },
    /// Stores the next pair of registers, just above the pair that the previous instruction stored.
    SaveNext,
    FramePointer(u32),
    Sign,
    /// Earlier fragments have done what comes before this.
    Chain,
    Other,
}

/// The parts of an `.xdata` record.
struct Record<'a> {
    size: u32,
    bytes: &'a [u8],
    /// Each epilogue's offset, unless it ends the function, and the index of its first code.
    scopes: Vec<(Option<u32>, u32)>,
    /// How far into the record the handler's address lies.
    handler: Option<u32>,
}

impl<'a> Record<'a> {
    fn read(record: &'a [u8]) -> Result<Self, Stop> {
        let mut words = record.as_chunks().0;
        let all = words.len();
        let mut next = || words.split_off_first().map(|&word| u32::from_le_bytes(word)).ok_or(Stop::Damaged);
        let header = next()?;
        let (count, code_words) = match header >> 22 {
            0 => next().map(|word| (word & 0xffff, word >> 16 & 0xff))?,
            counts => (counts & 31, counts >> 5),
        };
        // The E bit: there is one epilogue, at the function's end, and `count` is the index of its first code.
        let scopes = match header >> 21 & 1 {
            0 => {
                (0..count).map(|_| next().map(|it| (Some(4 * (it & 0x3_ffff)), it >> 22))).collect::<Result<_, _>>()?
            }
            _ => vec![(None, count)],
        };
        let bytes = words.get(..code_words as usize).ok_or(Stop::Damaged)?.as_flattened();
        let handler = (header >> 20 & 1 != 0).then_some(4 * ((all - words.len()) as u32 + code_words));
        Ok(Self { size: 4 * (header & 0x3_ffff), bytes, scopes, handler })
    }
}

pub fn decode(record: &[u8], frame: &mut Frame) -> Result<(), Stop> {
    let Record { size, bytes, scopes, .. } = Record::read(record)?;
    let whole =
        |index| codes(bytes, index).and_then(|all| if inherited(&all) == 0 { Ok(all) } else { foreign(CONTINUES) });
    frame.prologue = prologue(whole(0)?);
    for (start, index) in scopes {
        let codes = whole(index)?;
        frame.epilogues.push(match start {
            Some(start) => epilogue(codes, start),
            None => last_epilogue(codes, size),
        });
    }
    Ok(())
}

/// What the second word of an entry of `.pdata` says of its code.
pub fn covered(word: u32, at: Memory<'_, '_>) -> Result<Covered, Stop> {
    let size = 4 * (word >> 2 & 0x7ff);
    match word & 3 {
        0 => {
            let Record { size, bytes, scopes, handler } = Record::read(at(word))?;
            let epilogues = scopes.into_iter().map(|(start, index)| Ok((start, codes(bytes, index)?)));
            let handler = handler.map(|offset| word.saturating_add(offset));
            Ok(Covered { handler, records: vec![word], ..cover(size, codes(bytes, 0)?, epilogues)? })
        }
        1 => {
            let codes = packed(word)?;
            cover(size, codes.clone(), [Ok((None, packed_epilogue(codes)))].into_iter())
        }
        2 => cover(size, [packed(word)?, vec![Code::Chain]].concat(), [].into_iter()),
        _ => Err(Stop::Damaged),
    }
}

fn cover(
    size: u32,
    codes: Vec<Code>,
    epilogues: impl Iterator<Item = Result<(Option<u32>, Vec<Code>), Stop>>,
) -> Result<Covered, Stop> {
    let (continues, built, mut shapes) = (inherited(&codes) > 0, stages(codes)?, Vec::new());
    (0..).step_by(4).zip(&built).for_each(|(offset, it)| shape::add(&mut shapes, offset, it.clone()));
    let mut free = 4 * (built.len() as u32 - 1);
    for epilogue in epilogues {
        let (start, codes) = epilogue?;
        let undone = stages(codes)?;
        let length = 4 * undone.len() as u32;
        let start = start.or(size.checked_sub(length)).filter(|start| (free..size).contains(start));
        let start = start.ok_or(Stop::Damaged)?;
        let rows = undone.into_iter().rev().chain(built.last().cloned());
        (start..).step_by(4).zip(rows).for_each(|(offset, it)| shape::add(&mut shapes, offset, it));
        free = start + length;
    }
    Ok(Covered { size, shapes, continues, handler: None, records: Vec::new() })
}

/// How many of the codes stand for no instruction of this fragment.
fn inherited(codes: &[Code]) -> usize {
    codes.iter().rposition(|code| matches!(code, Code::Chain)).map_or(0, |index| index + 1)
}

/// The shape before each of a fragment's own codes, and after the last.
fn stages(codes: Vec<Code>) -> Result<Vec<Shape>, Stop> {
    let counts = inherited(&codes) as u32..=codes.len() as u32;
    let shapes = shapes_of(MACHINE, prologue(codes))?;
    Ok(counts.map(|count| shape_at(&shapes, 4 * count).clone()).collect())
}

/// The codes from an index to the next end, in the order of a prologue's instructions.
fn codes(bytes: &[u8], index: u32) -> Result<Vec<Code>, Stop> {
    let (mut rest, mut codes) = (bytes.get(index as usize..).unwrap_or_default(), Vec::new());
    loop {
        let size = match rest.first() {
            Some(0xc0..0xe0 | 0xe2) => 2,
            Some(0xe7) => 3,
            Some(0xe0) => 4,
            _ => 1,
        };
        match rest.split_off(..size).ok_or(Stop::Damaged)?.iter().fold(0, |code, &byte| code << 8 | u32::from(byte)) {
            END => break,
            END_CHAINED => codes.push(Code::Chain),
            number if let Some(code) = code(number) => codes.push(code),
            number => return foreign(format!("its unwind code {number:#x} has no neutral step")),
        }
    }
    codes.reverse();
    for index in 1..codes.len() {
        if let [Code::Save { registers, offset, .. }, Code::SaveNext] = &codes[index - 1..=index] {
            let first = match registers[0] {
                Register { bank: Bank::ArmGeneral, number: 27 } => Register::float(Arch::Aarch64, 8),
                last => Register { number: last.number.wrapping_add(2), ..last },
            };
            let offset = offset + 2 * u32::from(Machine::of(Arch::Aarch64).size(first));
            codes[index] = Code::Save { registers: run(first, 2), offset, moved: 0 };
        }
    }
    Ok(codes)
}

fn run(first: Register, count: u32) -> Vec<Register> {
    (0..count).map(|index| Register { number: first.number.wrapping_add(index as u8), ..first }).collect()
}

fn code(number: u32) -> Option<Code> {
    let low = |bits: u32| number & ((1 << bits) - 1);
    let save = |registers, amount: u32, scale: u32, moves| match moves {
        true => Code::Save { registers, offset: 0, moved: (amount + 1) * scale },
        false => Code::Save { registers, offset: amount * scale, moved: 0 },
    };
    if let Some(&(_, bits)) = ALLOCATIONS.iter().find(|&&(code, bits)| number - low(bits) == code) {
        return Some(Code::Allocate(16 * low(bits)));
    } else if let Some(form) = SAVES.iter().find(|form| number - low(form.bits + form.register_bits()) == form.code) {
        let (first, second) = form.registers((number - form.code) >> form.bits);
        return Some(save([first].into_iter().chain(second).collect(), low(form.bits), 8, form.moves));
    }
    Some(match number {
        SET_FP => Code::FramePointer(0),
        NOP => Code::Other,
        SAVE_NEXT => Code::SaveNext,
        PAC_SIGN_LR => Code::Sign,
        _ if number - low(8) == ADD_FP => Code::FramePointer(8 * low(8)),
        _ if number - low(5) == SAVE_R19R20_X => {
            Code::Save { registers: run(Register::general(Arch::Aarch64, 19), 2), offset: 0, moved: 8 * low(5) }
        }
        _ if number - low(15) == SAVE_ANY_REG => {
            let bank = *[Bank::ArmGeneral, Bank::ArmDouble, Bank::ArmVector].get(low(8) as usize >> 6)?;
            let (count, moves) = (1 + (low(15) >> 14), low(14) >> 13 != 0);
            let scale = if moves || count == 2 || bank == Bank::ArmVector { 16 } else { 8 };
            save(run(Register { bank, number: (low(13) >> 8) as u8 }, count), low(6), scale, moves)
        }
        _ => return None,
    })
}

/// Decodes the packed form of a `.pdata` entry, which gives the register counts and size of a standard prologue.
pub fn decode_packed(word: u32, frame: &mut Frame) -> Result<(), Stop> {
    if word & 3 != 1 {
        return foreign(CONTINUES);
    }
    let codes = packed(word)?;
    frame.prologue = prologue(codes.clone());
    frame.epilogues.push(last_epilogue(packed_epilogue(codes), 4 * (word >> 2 & 0x7ff)));
    Ok(())
}

fn packed_epilogue(mut codes: Vec<Code>) -> Vec<Code> {
    codes.retain(|code| !matches!(code, Code::Other | Code::FramePointer(_)));
    codes
}

fn packed(word: u32) -> Result<Vec<Code>, Stop> {
    let field = |low: u32, bits: u32| word >> low & ((1 << bits) - 1);
    let (float_count, homes_arguments, link) = (field(13, 3), field(20, 1) != 0, field(21, 2));
    let mut generals = run(Register::general(Arch::Aarch64, 19), field(16, 4));
    generals.extend((link == 1).then_some(Register::X30));
    let floats = run(Register::float(Arch::Aarch64, 8), float_count + u32::from(float_count > 0));
    let saved = (8 * (generals.len() + floats.len()) as u32 + 64 * u32::from(homes_arguments)).next_multiple_of(16);
    let locals = (16 * field(23, 9)).checked_sub(saved).ok_or(Stop::Damaged)?;

    let (mut codes, mut offset, mut unmoved) = (Vec::from_iter((link == 2).then_some(Code::Sign)), 0, saved);
    // No code both moves the stack pointer and stores x19 with x30.
    if link == 1 && generals.len() == 2 {
        codes.push(Code::Allocate(std::mem::take(&mut unmoved)));
    }
    for registers in generals.chunks(2).chain(floats.chunks(2)) {
        codes.push(Code::Save { registers: registers.into(), offset, moved: std::mem::take(&mut unmoved) });
        offset += 8 * registers.len() as u32;
    }
    if homes_arguments {
        // Four `stp`s store x0 to x7. The first moves the stack pointer, if nothing has yet.
        codes.push(if unmoved == 0 { Code::Other } else { Code::Allocate(unmoved) });
        codes.resize(codes.len() + 3, Code::Other);
    }
    let pushed = if link >= 2 && locals <= 512 { locals } else { 0 };
    let (first, rest) = ((locals - pushed).min(4080), locals.saturating_sub(4080));
    codes.extend([first, rest].into_iter().filter(|&bytes| bytes != 0).map(Code::Allocate));
    if link >= 2 {
        codes
            .extend([Code::Save { registers: run(Register::X29, 2), offset: 0, moved: pushed }, Code::FramePointer(0)]);
    }
    Ok(codes)
}

fn prologue(codes: Vec<Code>) -> Vec<Step> {
    let mut depth = 0_i32;
    let step = |(code, end)| match code {
        Code::Allocate(bytes) => {
            depth = depth.wrapping_add_unsigned(bytes);
            Some(Step::Grow { end, bytes })
        }
        Code::Save { registers, offset, moved } => {
            depth = depth.wrapping_add_unsigned(moved);
            Some(Step::Save { end, registers, cfa_offset: (offset as i32).wrapping_sub(depth), grow: moved })
        }
        Code::FramePointer(offset) => Some(Step::SetFrame { end, register: Register::X29, offset }),
        Code::Sign => Some(Step::SignReturn { end, key_b: true }),
        Code::SaveNext | Code::Chain | Code::Other => None,
    };
    codes.into_iter().zip((4..).step_by(4)).filter_map(step).collect()
}

/// The epilogue that undoes a prologue's codes from `start` on, and ends with a return.
fn epilogue(codes: Vec<Code>, start: u32) -> Epilogue {
    let step = |(code, end)| match code {
        Code::Allocate(bytes) => Some(Step::Shrink { end, bytes }),
        Code::Save { registers, moved, .. } => Some(Step::Restore { end, registers, shrink: moved }),
        Code::FramePointer(offset) => Some(Step::ResetStack { end, offset: -(offset as i32) }),
        Code::Sign => Some(Step::AuthenticateReturn { end }),
        Code::SaveNext | Code::Chain | Code::Other => None,
    };
    let end = start + 4 * codes.len() as u32 + 4;
    Epilogue { start, end, steps: codes.into_iter().rev().zip((start + 4..).step_by(4)).filter_map(step).collect() }
}

fn last_epilogue(codes: Vec<Code>, size: u32) -> Epilogue {
    let start = size.saturating_sub(4 * codes.len() as u32 + 4);
    epilogue(codes, start)
}
