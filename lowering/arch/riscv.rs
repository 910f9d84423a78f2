//! RISC-V's PLT entries, for addresses of `WORD` bytes, and the instructions that relaxation writes.

use super::{Code, PltCode, PltEntry};
use crate::model::field::riscv::{LOW12, high20};

pub const NOP: u32 = 0x13;
pub const SHORT_NOP: [u8; 2] = [1, 0];
pub const JAL: u32 = 0x6f;
pub const SHORT_JUMP: u16 = 0xa001;
/// `c.jal`, which only RV32 has.
pub const SHORT_JAL: u16 = 0x2001;
const LUI: u32 = 0x37;
const AUIPC: u32 = 0x17;

pub const RA: u32 = 1;
pub const GP: u32 = 3;
pub const TP: u32 = 4;
const T0: u32 = 5;
const T1: u32 = 6;
const T2: u32 = 7;
const T3: u32 = 28;

const HEADER_SIZE: u32 = 32;

pub const fn plt_code<const WORD: u8>() -> PltCode {
    PltCode {
        header_size: HEADER_SIZE as u64,
        entry_size: 16,
        reserved_got_entries: 2,
        header: header::<WORD>,
        entry: entry::<WORD>,
        second_entry: None,
        lazy_target: |entry| entry.plt,
    }
}

/// A PLT entry leaves its return address in t1 and this header's address in t3. The header works out the entry's index
/// from their difference.
fn header<const WORD: u8>(out: &mut Vec<u8>, plt: u64, got_plt: u64) -> Option<()> {
    const SUBTRACT_T3_FROM_T1: u32 = 0x41c3_0333;
    let distance = got_plt.wrapping_sub(plt);
    Code::at(plt, out)
        .with(AUIPC | T2 << 7, high20(WORD), distance)?
        .word(SUBTRACT_T3_FROM_T1)
        .with(load(WORD, T3, T2), LOW12, distance)?
        .word(add(T1, T1) | (HEADER_SIZE + 12).wrapping_neg() << 20)
        .with(add(T0, T2), LOW12, distance)?
        .word(shift_right(T1, T1) | (16 / u32::from(WORD)).ilog2() << 20)
        .with(load(WORD, T0, T0), LOW12, WORD.into())?
        .word(jump(0, T3));
    Some(())
}

fn entry<const WORD: u8>(out: &mut Vec<u8>, entry: PltEntry) -> Option<()> {
    let distance = entry.got_entry.wrapping_sub(entry.address);
    let code = Code::at(entry.address, out).with(AUIPC | T3 << 7, high20(WORD), distance)?;
    code.with(load(WORD, T3, T3), LOW12, distance)?.word(jump(T1, T3)).word(NOP);
    Some(())
}

const fn i_type(opcode: u32, function: u32, to: u32, from: u32) -> u32 {
    opcode | to << 7 | function << 12 | from << 15
}

fn load(word: u8, to: u32, base: u32) -> u32 {
    i_type(0x03, word.ilog2(), to, base)
}

fn add(to: u32, from: u32) -> u32 {
    i_type(0x13, 0, to, from)
}

fn shift_right(to: u32, from: u32) -> u32 {
    i_type(0x13, 5, to, from)
}

fn jump(link: u32, base: u32) -> u32 {
    i_type(0x67, 0, link, base)
}

/// The register that an instruction writes.
pub fn destination(instruction: u32) -> u32 {
    instruction >> 7 & 31
}

pub fn with_base(instruction: u32, base: u32) -> u32 {
    instruction & !(31 << 15) | base << 15
}

/// Turns an `auipc` into a `lui`, whose result is absolute.
pub fn as_lui(auipc: u32) -> Option<u32> {
    (auipc & 0x7f == AUIPC).then_some(auipc & !0x7f | LUI)
}

/// Turns an `addi` into a load from the address that it would have computed.
pub fn as_load(addi: u32, word: u8) -> u32 {
    load(word, destination(addi), addi >> 15 & 31)
}
