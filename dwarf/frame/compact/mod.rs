//! Apple's compact unwind data: a word that describes a function's frame, and the table of those words.
//!
//! An FDE takes some 30 bytes, and has to be interpreted. But nearly all functions have one of a few prologues, and
//! an exception passes through a function only at a call, when the frame is whole. So Apple describes just the body,
//! in a word of 32 bits that it calls an *encoding*. The reference is its header `mach-o/compact_unwind_encoding.h`.
//!
//! Bit 30 says that the function has an LSDA, bits 28 and 29 number its personality (so an image can have only three),
//! and bits 24 to 27 give the mode, on which the low 24 bits depend:
//!
//! | Mode | x86-64 | arm64 |
//! |---|---|---|
//! | 1 | rbp is the frame pointer: how far below it the saves start, and five registers of 3 bits | |
//! | 2 | no frame pointer: the size in 8s, up to 2,040, and the order of the pushes | the size in 16s, up to 65,520 |
//! | 3 | the same, but with where in the code the `sub` holds the size | the offset of an FDE |
//! | 4 | the offset of an FDE | x29 is the frame pointer |
//!
//! Six pushes at 3 bits each would not fit beside the size, so their order is given as the number of a permutation:
//! there are at most 720, which takes 10 bits. arm64's modes 2 and 4 have only a bit for each pair of registers, from
//! x19 and x20 to d14 and d15, so the pairs have to lie in that order. Any other frame gets an FDE in `__eh_frame`.
//!
//! For example, `push rbp; mov rbp, rsp; push r15; push r14; push rbx` is 0x0103_0161: mode 1, the lowest save 3 words
//! below rbp, and from there up the registers 1, 4 and 5 (0o541).
//!
//! An object lists its words in `__LD,__compact_unwind`, 32 bytes for each function. The linker does not copy that
//! section, but builds `__TEXT,__unwind_info` from it:
//!
//! ```text
//! header          version 1, and where the next three lie and how many they hold
//! common words    up to 127 that many functions use
//! personalities   where the GOT entry of each lies
//! index           for each page: its first function, where it lies, and where its LSDAs start; then the code's end
//! LSDAs           pairs of a function and its LSDA
//! pages           up to 4 KiB each: entries of 4 bytes, then the words that only this page uses
//! ```
//!
//! An entry holds the number of a word in 8 bits, and its distance from the page's first function in 24. It has no
//! length, but holds until the next. So a run of functions with one word takes one entry, and code with no unwind data
//! needs an entry with the word 0.

pub mod read;

use foldhash::fast::RandomState;
use indexmap::{IndexMap, IndexSet};

use super::flow::Function;
use super::shape::{self, Shape};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::code::Effect;
use crate::model::object::frame::{Frame, State};
use crate::model::object::ids::SymbolId;
use crate::model::object::register::{Machine, Register};
use crate::model::target::Arch;

pub const HAS_LSDA: u32 = 1 << 30;
/// The bits of a word that hold its personality's index in the table, counted from 1.
pub const PERSONALITY: u32 = 3 << 28;
pub const MOST_PERSONALITIES: usize = 3;
const MODE: u32 = 0xf << 24;
/// The bits of a DWARF-mode word that hold the FDE's offset in `__eh_frame`.
pub const FDE_OFFSET: u32 = (1 << 24) - 1;

const X86_64_RBP: u32 = 1 << 24;
const FRAMELESS: u32 = 2 << 24;
/// The frame's size is read from the function's own code.
const X86_64_SIZE_IN_CODE: u32 = 3 << 24;
const ARM64_X29: u32 = 4 << 24;

/// The registers that a word can name, by their numbers in DWARF: rbx, r12 to r15 and rbp.
const X86_64_SAVED: [u8; 6] = [3, 12, 13, 14, 15, 6];
/// For each pair of registers, its bit in a word and its first register's DWARF number: x19 to x28, then d8 to d15.
const ARM64_PAIRS: [(u32, u8); 9] =
    [(1, 19), (2, 21), (4, 23), (8, 25), (0x10, 27), (0x100, 72), (0x200, 74), (0x400, 76), (0x800, 78)];

pub fn dwarf_mode(arch: Arch) -> u32 {
    if arch == Arch::X86_64 { 4 << 24 } else { 3 << 24 }
}

pub fn needs_dwarf(arch: Arch, word: u32) -> bool {
    word & MODE == dwarf_mode(arch)
}

/// Whether one row with this word can serve a run of functions.
pub fn is_shareable(arch: Arch, word: u32) -> bool {
    word & HAS_LSDA == 0 && !needs_dwarf(arch, word) && (arch, word & MODE) != (Arch::X86_64, X86_64_SIZE_IN_CODE)
}

/// A function's word, if there is one that describes all of its code outside the prologue and the epilogues.
pub fn word(object: &Object, id: SymbolId) -> Result<Option<u32>> {
    let Some(function) = Function::new(object, id) else { return Ok(None) };
    if function.frame.rare.is_some() {
        return Ok(word_of_rules(&function));
    }
    let Some(word) = encode(function.arch, function.frame) else { return Ok(None) };
    Ok(function.flow()?.is_plain.then_some(word))
}

fn word_of_rules(function: &Function<'_>) -> Option<u32> {
    let (arch, rows) = (function.arch, function.frame.rows());
    if function.frame.is_signal() || function.frame.pushes_arguments() {
        return None;
    }
    let shapes = shape::from_rules(arch, rows).ok()?;
    let size = |shape: &Shape| (shape.saved.len(), shape.base.is_some(), shape.offset);
    let (prologue_end, body) = shapes.iter().rev().max_by_key(|row| size(&row.1))?;
    let word = encode(arch, &body.as_frame(function.machine)?)?;
    // Past the prologue, code without the whole frame must be an epilogue, which only the body falls into.
    let mut is_fallen_into = true;
    for (offset, instruction, shape) in shape::instructions(arch, function.code, &shapes) {
        let is_epilogue = is_fallen_into && body.extends(shape) || instruction.effect == Effect::Nop;
        if shape != body && (instruction.effect == Effect::Call || offset >= *prologue_end && !is_epilogue) {
            return None;
        }
        is_fallen_into = instruction.effect.goes_on() && (is_fallen_into || shape == body);
    }
    Some(word)
}

fn encode(arch: Arch, frame: &Frame) -> Option<u32> {
    let machine = Machine::of(arch);
    let body = frame.prologue.iter().fold(State::at_entry(machine), State::after);
    let mut saved: Vec<_> = frame.homes(machine).map(|(register, offset)| (-offset, register)).collect();
    saved.sort_by_key(|&(below, _)| below);
    match arch {
        _ if body.signed => None,
        Arch::X86_64 => x86_64(body, &saved),
        Arch::Aarch64 | Arch::Arm64ec => arm64(body, &saved),
        Arch::Riscv64 | Arch::Riscv32 | Arch::Wasm32 | Arch::Spirv => None,
    }
}

/// `saved` lists how far below the CFA each register lies, the nearest first.
fn x86_64(body: State, saved: &[(i64, Register)]) -> Option<u32> {
    let number = |register: Register| X86_64_SAVED.iter().position(|&it| it == register.dwarf());
    match (body.base, saved) {
        (Some((Register::RBP, 16)), [(16, Register::RBP), others @ ..]) => {
            // The word holds how far below rbp the lowest save lies, and the registers in five slots upward from there.
            let lowest = others.last().map_or(16, |&(below, _)| below);
            let word = X86_64_RBP | u32::from(u8::try_from((lowest - 16) / 8).ok()?) << 16;
            others.iter().try_fold(word, |word, &(below, register)| {
                let slot = Some((lowest - below) / 8).filter(|&slot| slot < 5 && below % 8 == 0)?;
                Some(word | (number(register)? as u32 + 1) << (3 * slot))
            })
        }
        (None, _) if body.depth % 8 == 0 && saved.iter().zip(2..).all(|(&(below, _), slot)| below == 8 * slot) => {
            // The order of the pushes, lowest first, as a number whose digits choose among the registers still left.
            let (mut left, mut order) = (vec![0, 1, 2, 3, 4, 5], 0);
            for &(_, register) in saved.iter().rev() {
                let digit = left.iter().position(|&it| Some(it) == number(register))?;
                order = order * left.len() + digit;
                left.remove(digit);
            }
            let size = u32::from(u8::try_from(body.depth / 8).ok()?);
            Some(FRAMELESS | size << 16 | (saved.len() as u32) << 10 | order as u32)
        }
        _ => None,
    }
}

fn arm64(body: State, saved: &[(i64, Register)]) -> Option<u32> {
    let is_packed = saved.iter().zip(1..).all(|(&(below, _), slot)| below == 8 * slot);
    let (word, pairs) = match (body.base, saved) {
        _ if !is_packed => return None,
        (Some((Register::X29, 16)), [(_, Register::X30), (_, Register::X29), pairs @ ..]) => (ARM64_X29, pairs),
        (None, _) if body.depth % 16 == 0 && body.depth < 1 << 16 => {
            (FRAMELESS | (body.depth as u32 / 16) << 12, saved)
        }
        _ => return None,
    };
    let mut bits = 0;
    for pair in pairs.chunks(2) {
        let &[(_, first), (_, second)] = pair else { return None };
        let is_this = |&(_, number): &(u32, u8)| [first.dwarf(), second.dwarf()] == [number, number + 1];
        let (bit, _) = ARM64_PAIRS.into_iter().find(is_this)?;
        bits = (bit > bits).then_some(bits | bit)?;
    }
    Some(word | bits)
}

/// The word that holds from `start` up to the next row's. `start` and `lsda` are offsets from the image's header.
#[derive(Clone, Copy)]
pub struct Row {
    pub start: u32,
    pub word: u32,
    pub lsda: u32,
}

/// An entry indexes its word with one byte, which counts the common words first, and then the page's own.
const MOST_COMMON: usize = 127;
const MOST_WORDS: usize = 256;
/// How many entries and page-local words fit in a 4 KiB page, after its header.
const PAGE_ROOM: usize = (4096 - 12) / 4;
const COMPRESSED_PAGE: u32 = 3;

/// `__unwind_info`, for sorted rows, the last of which holds until `end`. `personalities` has the offset of each
/// personality's GOT entry from the image's header.
pub fn table(rows: &[Row], end: u32, personalities: &[u32]) -> Vec<u8> {
    let common = common_words(rows);
    let (mut index, mut lsdas, mut pages) = (Vec::new(), Vec::new(), Vec::new());
    let mut rest = rows;
    while let Some(first) = rest.first() {
        index.push([first.start, pages.len() as u32, lsdas.len() as u32]);
        let (done, later) = rest.split_at(page(rest, &common, &mut pages));
        lsdas.extend(done.iter().filter(|row| row.word & HAS_LSDA != 0).flat_map(|row| [row.start, row.lsda]));
        rest = later;
    }
    let counts = [common.len(), personalities.len(), index.len() + 1].map(|count| count as u32);
    let starts = [7, 7 + counts[0], 7 + counts[0] + counts[1]];
    let lsdas_at = starts[2] + 3 * counts[2];
    let pages_at = lsdas_at + lsdas.len() as u32;
    let mut words = vec![1];
    words.extend(starts.into_iter().zip(counts).flat_map(|(start, count)| [4 * start, count]));
    words.extend(common.iter().chain(personalities));
    words.extend(index.iter().flat_map(|&[start, page, lsda]| [start, 4 * (pages_at + page), 4 * (lsdas_at + lsda)]));
    words.extend([end, 0, 4 * pages_at]);
    words.iter().chain(&lsdas).chain(&pages).flat_map(|word| word.to_le_bytes()).collect()
}

fn common_words(rows: &[Row]) -> IndexSet<u32, RandomState> {
    let mut uses = IndexMap::<_, usize, RandomState>::default();
    rows.iter().for_each(|row| *uses.entry(row.word).or_default() += 1);
    uses.retain(|_, count| *count > 1);
    uses.sort_by(|_, a, _, b| b.cmp(a));
    uses.into_keys().take(MOST_COMMON).collect()
}

/// Writes as many rows as fit a page, and returns their number.
fn page(rows: &[Row], common: &IndexSet<u32, RandomState>, out: &mut Vec<u32>) -> usize {
    let (mut own, mut entries) = (IndexSet::<_, RandomState>::default(), Vec::new());
    for row in rows {
        let distance = row.start.wrapping_sub(rows[0].start);
        if distance >> 24 != 0 || entries.len() + own.len() + 2 > PAGE_ROOM || common.len() + own.len() == MOST_WORDS {
            break;
        }
        let number = common.get_index_of(&row.word).unwrap_or_else(|| common.len() + own.insert_full(row.word).0);
        entries.push((number as u32) << 24 | distance);
    }
    let (count, own_count) = (entries.len() as u32, own.len() as u32);
    out.extend([COMPRESSED_PAGE, 12 | count << 16, (12 + 4 * count) | own_count << 16]);
    out.extend(entries.iter().chain(&own));
    entries.len()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The words are those that clang gives the same prologues.
    #[test]
    fn frames_in_the_usual_order_have_a_word() {
        let r = |number| Register::general(Arch::X86_64, number);
        let framed = Frame::new().push(1, Register::RBP).set_frame(4, Register::RBP, 0);
        let pushes = |frame: Frame| frame.push(6, r(15)).push(8, r(14)).push(9, Register::RBX);
        for (frame, word) in [
            (Frame::new(), Some(0x0201_0000)),
            (pushes(framed.clone()), Some(0x0103_0161)),
            (pushes(Frame::new()), Some(0x0204_0c0a)),
            (Frame::new().grow(7, 4096), None),
            (framed.push(5, r(7)), None),
        ] {
            assert_eq!(encode(Arch::X86_64, &frame), word, "{frame:?}");
        }

        let (x, d) = (|n| Register::general(Arch::Aarch64, n), |n| Register::float(Arch::Aarch64, n));
        let framed = Frame::new().save(4, [x(29), x(30)], -16, 16).set_frame(8, x(29), 0);
        for (frame, word) in [
            (Frame::new().grow(4, 32), Some(0x0200_2000)),
            (framed.clone().save(12, [x(20), x(19)], -32, 16).save(16, [d(9), d(8)], -48, 16), Some(0x0400_0101)),
            (framed.save(12, [x(19), x(20)], -32, 16), None),
            (Frame::new().save(4, [x(29), x(30)], -16, 16), None),
        ] {
            assert_eq!(encode(Arch::Aarch64, &frame), word, "{frame:?}");
        }
    }
}
