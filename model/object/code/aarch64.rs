//! The classes of A64 that branch or can write the stack pointer, from the Arm ARM's "A64 instruction set encoding".

use super::{Effect, Operand, Transfer, bits, signed_bits};
use crate::model::object::register::Register;
use crate::model::target::Arch;

/// The stack pointer's number. In most classes of instruction, 31 is the zero register instead.
const SP: u8 = 31;

pub fn decode(word: u32, offset: i64) -> Effect {
    match bits(word, 25, 4) {
        0 if word >> 16 == 0 => Effect::Trap,
        0b1010 | 0b1011 => branch_or_system(word, offset),
        0b1000 | 0b1001 => immediate(word, offset),
        group if group & 0b0101 == 0b0100 => load_or_store(word, offset),
        _ => other(word),
    }
}

fn register(word: u32, low: u32) -> u8 {
    bits(word, low, 5) as u8
}

fn branch_or_system(word: u32, offset: i64) -> Effect {
    let target = |low, count| offset + 4 * i64::from(signed_bits(word, low, count));
    match word >> 24 {
        0x14..=0x17 => Effect::Jump(target(0, 26)),
        0x94..=0x97 => Effect::Call,
        // b.cond, cbz and cbnz; tbz and tbnz
        0x54 | 0x34 | 0x35 | 0xb4 | 0xb5 => Effect::Branch(target(5, 19)),
        0x36 | 0x37 | 0xb6 | 0xb7 => Effect::Branch(target(5, 14)),
        0xd6 | 0xd7 => match bits(word, 21, 3) {
            0 => Effect::Indirect(Operand::Offset(register(word, 5), 0)),
            1 => Effect::Call,
            _ => Effect::Return,
        },
        // brk
        0xd4 if bits(word, 21, 3) == 1 => Effect::Trap,
        _ if word == 0xd503_201f => Effect::Nop,
        // autiaz, autiasp, autibz, autibsp
        _ if word & !0x60 == 0xd503_239f => Effect::Authenticate,
        _ => Effect::Other,
    }
}

fn immediate(word: u32, offset: i64) -> Effect {
    let (target, source, is_wide) = (register(word, 0), register(word, 5), word >> 31 == 1);
    let number = i64::from(bits(word, 10, 12) << (12 * bits(word, 22, 1)));
    let (half, shift) = (bits(word, 5, 16), 16 * bits(word, 21, 2));
    let operand = match (bits(word, 23, 3), bits(word, 29, 2)) {
        // add and sub
        (2, 0) if is_wide => Operand::Offset(source, number),
        (2, 2) if is_wide => Operand::Offset(source, -number),
        // The 32-bit and tagged forms of add and sub; and, orr and eor.
        (2 | 3, 0 | 2) | (4, 0..=2) => Operand::Unknown,
        _ if target == SP => return Effect::Other,
        // adr
        (0 | 1, low) if !is_wide => Operand::Place(offset + i64::from(signed_bits(word, 5, 19) << 2 | low as i32)),
        // movn, movz and movk
        (5, 0) if is_wide => Operand::Constant(!(i64::from(half) << shift)),
        (5, 2) => Operand::Constant(i64::from(half) << shift),
        (5, 3) => Operand::Insert { into: target, shift: shift as u8, bits: half as u16 },
        _ => return Effect::Other,
    };
    Effect::Set(target, operand)
}

fn other(word: u32) -> Effect {
    let (target, first, second) = (register(word, 0), register(word, 5), register(word, 16));
    // add and sub, with an extended register
    if word & 0x3fe0_0000 == 0x0b20_0000 {
        let is_whole = word >> 31 == 1 && bits(word, 10, 5) == 0b11000 && second != SP;
        let operand = match bits(word, 30, 1) {
            _ if !is_whole => Operand::Unknown,
            0 => Operand::Sum(first, second),
            _ => Operand::Difference(first, second),
        };
        return Effect::Set(target, operand);
    }
    // addvl, addpl, addsvl and addspl; irg
    let may_write_stack = word & 0xffa0_f000 == 0x0420_5000 || word & 0xffe0_fc00 == 0x9ac0_1000;
    if may_write_stack { Effect::Set(target, Operand::Unknown) } else { Effect::Other }
}

fn load_or_store(word: u32, offset: i64) -> Effect {
    let (is_vector, size) = (bits(word, 26, 1) == 1, word >> 30);
    match (bits(word, 28, 2), bits(word, 24, 1), bits(word, 21, 1)) {
        (1, 0, _) => {
            let size = if is_vector { 4 << size } else { 4 << (size & 1) };
            Effect::Literal { at: offset + 4 * i64::from(signed_bits(word, 5, 19)), size }
        }
        (2, ..) => pair(word),
        (3, 1, _) | (3, 0, 0) => single(word),
        // SIMD structure loads and stores, `ldraa` and `ldrab`, and tag stores, in forms that write the base back.
        _ if word & 0xbe80_0000 == 0x0c80_0000
            || word & 0xff20_0c00 == 0xf820_0c00
            || word & 0xff20_0400 == 0xd920_0400 =>
        {
            if register(word, 5) == SP {
                Effect::Set(SP, Operand::Unknown)
            } else {
                Effect::Other
            }
        }
        _ => Effect::Other,
    }
}

/// The register that a load or a store of `bytes` bytes moves, if that is a whole register that a frame could save.
fn savable(number: u8, is_vector: bool, bytes: i32) -> Option<Register> {
    match (is_vector, bytes) {
        (false, 8) if number != SP => Some(Register::general(Arch::Aarch64, number)),
        (true, 8) => Some(Register::float(Arch::Aarch64, number)),
        (true, 16) => Some(Register::vector(Arch::Aarch64, number)),
        _ => None,
    }
}

fn pair(word: u32) -> Effect {
    let (is_vector, is_load) = (bits(word, 26, 1) == 1, bits(word, 22, 1) == 1);
    let bytes = match (is_vector, word >> 30) {
        (true, size) => 4 << size,
        (false, 2) => 8,
        // stgp
        (false, 1) if !is_load => 16,
        (false, _) => 4,
    };
    let first = savable(register(word, 0), is_vector, bytes);
    let second = first.and(savable(register(word, 10), is_vector, bytes));
    transfer(word, [first, second], is_load, bits(word, 23, 2), signed_bits(word, 15, 7) * bytes)
}

fn single(word: u32) -> Effect {
    let (is_vector, operation) = (bits(word, 26, 1) == 1, bits(word, 22, 2));
    let bytes = if is_vector && operation >= 2 { 16 } else { 1 << (word >> 30) };
    // For integer registers, operations 2 and 3 are sign-extending loads and prefetches, which restore nothing.
    let moved = if is_vector || operation < 2 { savable(register(word, 0), is_vector, bytes) } else { None };
    let is_load = operation & 1 == 1 || !is_vector && operation == 2;
    match bits(word, 24, 1) {
        1 => transfer(word, [moved, None], is_load, 0, bits(word, 10, 12) as i32 * bytes),
        _ => transfer(word, [moved, None], is_load, bits(word, 10, 2), signed_bits(word, 12, 9)),
    }
}

/// An `indexing` of 1 adds the amount to the base afterwards, and one of 3 beforehand.
fn transfer(word: u32, registers: [Option<Register>; 2], is_load: bool, indexing: u32, amount: i32) -> Effect {
    let (offset, step) = (if indexing == 1 { 0 } else { amount }, if indexing & 1 == 1 { amount } else { 0 });
    let transfer = Transfer { registers, base: register(word, 5), offset, step };
    if is_load { Effect::Load(transfer) } else { Effect::Store(transfer) }
}
