//! The few instructions of which epilogues are made.

use crate::model::object::register::{Machine, Register};
use crate::model::target::Arch;

pub struct Decoder {
    /// Reads the instruction at the start of the code, if it may leave the function.
    pub exit: fn(&[u8]) -> Option<Exit>,
    /// The sizes that `undo` may accept.
    pub sizes: &'static [usize],
    /// Reads exactly one instruction.
    pub undo: fn(&[u8], &Machine) -> Option<Undo>,
}

pub struct Exit {
    pub size: usize,
    /// Of a jump: where a relocation lies if it is a tail call.
    pub field: Option<usize>,
}

pub enum Undo {
    /// Loads from the stack pointer plus `offset`, and then raises it.
    Load {
        first: Register,
        second: Option<Register>,
        offset: i32,
        shrink: u32,
    },
    Shrink(u32),
    /// Sets the stack pointer from a register.
    Reset {
        base: Register,
        offset: i32,
    },
    /// The same with no offset, and then pops that register.
    Leave(Register),
    Authenticate,
}

impl Decoder {
    pub fn of(arch: Arch) -> Option<&'static Self> {
        match arch {
            Arch::X86_64 => Some(&Self { exit: x86_exit, sizes: &[7, 4, 3, 2, 1], undo: x86_undo }),
            Arch::Aarch64 | Arch::Arm64ec => Some(&Self { exit: aarch64_exit, sizes: &[4], undo: aarch64_undo }),
            Arch::Riscv64 | Arch::Riscv32 => Some(&Self { exit: riscv_exit, sizes: &[4, 2], undo: riscv_undo }),
            Arch::Wasm32 | Arch::Spirv => None,
        }
    }
}

fn load(first: Register, offset: i32, shrink: u32) -> Undo {
    Undo::Load { first, second: None, offset, shrink }
}

fn bits(instruction: u32, low: u32, count: u32) -> u32 {
    instruction >> low & ((1 << count) - 1)
}

fn signed_bits(instruction: u32, low: u32, count: u32) -> i32 {
    (instruction as i32) << (32 - low - count) >> (32 - count)
}

fn x86_exit(code: &[u8]) -> Option<Exit> {
    match code {
        [0xc3, ..] => Some(Exit { size: 1, field: None }),
        // ret n, and a jump through r10 or r11. These are narrow, so as not to match across two other instructions.
        [0xc2, low, ..8, ..] if low % 8 == 0 => Some(Exit { size: 3, field: None }),
        [0x41, 0xff, 0xe2 | 0xe3, ..] => Some(Exit { size: 3, field: None }),
        [0xe9, _, _, _, _, ..] => Some(Exit { size: 5, field: Some(1) }),
        _ => None,
    }
}

fn x86_undo(instruction: &[u8], _: &Machine) -> Option<Undo> {
    let pop = |number| load(Register::general(Arch::X86_64, number), 0, 8);
    let from_rbp = |offset| Undo::Reset { base: Register::RBP, offset };
    Some(match *instruction {
        [opcode @ 0x58..=0x5f] => pop(opcode - 0x58),
        [0x41, opcode @ 0x58..=0x5f] => pop(opcode - 0x50),
        [0xc9] => Undo::Leave(Register::RBP),
        // add rsp, n
        [0x48, 0x83, 0xc4, bytes @ ..0x80] => Undo::Shrink(bytes.into()),
        [0x48, 0x81, 0xc4, a, b, c, d @ ..0x80] => Undo::Shrink(u32::from_le_bytes([a, b, c, d])),
        // mov rsp, rbp; lea rsp, [rbp + n]
        [0x48, 0x89, 0xec] | [0x48, 0x8b, 0xe5] => from_rbp(0),
        [0x48, 0x8d, 0x65, offset] => from_rbp((offset as i8).into()),
        [0x48, 0x8d, 0xa5, a, b, c, d] => from_rbp(i32::from_le_bytes([a, b, c, d])),
        _ => return None,
    })
}

fn aarch64_exit(code: &[u8]) -> Option<Exit> {
    match u32::from_le_bytes(*code.first_chunk()?) {
        // ret, retaa, retab
        0xd65f_03c0 | 0xd65f_0bff | 0xd65f_0fff => Some(Exit { size: 4, field: None }),
        // br
        word if word & !0x3e0 == 0xd61f_0000 => Some(Exit { size: 4, field: None }),
        // b
        0x1400_0000..0x1800_0000 => Some(Exit { size: 4, field: Some(0) }),
        _ => None,
    }
}

fn aarch64_undo(instruction: &[u8], _: &Machine) -> Option<Undo> {
    const SP: u32 = 31;
    let word = u32::from_le_bytes(instruction.try_into().ok()?);
    let (target, source) = (bits(word, 0, 5), bits(word, 5, 5));
    let immediate = bits(word, 10, 12) << (12 * bits(word, 22, 1));
    let reset = |offset| Undo::Reset { base: Register::general(Arch::Aarch64, source as u8), offset };
    match (word >> 23, target, source) {
        // autiaz, autiasp, autibz, autibsp
        _ if word & !0x60 == 0xd503_239f => Some(Undo::Authenticate),
        // add and sub, with an immediate
        (0x122, SP, SP) => Some(Undo::Shrink(immediate)),
        (0x122, SP, _) => Some(reset(immediate as i32)),
        (0x1a2, SP, ..SP) => Some(reset(-(immediate as i32))),
        (_, _, SP) => aarch64_load(word),
        _ => None,
    }
}

/// `ldr` or `ldp`, with an offset or with the base raised afterwards.
fn aarch64_load(word: u32) -> Option<Undo> {
    let opcode = word >> 22;
    let (bank, size): (fn(Arch, u8) -> Register, i32) = match opcode {
        0x2a3 | 0x2a5 | 0x3e1 | 0x3e5 => (Register::general, 8),
        0x1b3 | 0x1b5 | 0x3f1 | 0x3f5 => (Register::float, 8),
        0x2b3 | 0x2b5 | 0x0f3 | 0x0f7 => (Register::vector, 16),
        _ => return None,
    };
    let register = |low| bank(Arch::Aarch64, bits(word, low, 5) as u8);
    let (is_pair, has_offset) = (opcode & 0x40 == 0, opcode & 4 != 0);
    let amount = match (is_pair, has_offset) {
        (true, _) => signed_bits(word, 15, 7) * size,
        (false, true) => bits(word, 10, 12) as i32 * size,
        (false, false) if word & 0x0020_0c00 == 0x400 => signed_bits(word, 12, 9),
        (false, false) => return None,
    };
    let (offset, shrink) = if has_offset { (amount, 0) } else { (0, amount.try_into().ok()?) };
    Some(Undo::Load { first: register(0), second: is_pair.then(|| register(10)), offset, shrink })
}

fn riscv_exit(code: &[u8]) -> Option<Exit> {
    match code {
        // jr and c.jr, which through ra are returns
        [0x67, 0 | 0x80, ..0x10, 0, ..] => Some(Exit { size: 4, field: None }),
        [0x02 | 0x82, 0x80..0x90, ..] => Some(Exit { size: 2, field: None }),
        // auipc, and a jalr that links no register
        &[auipc, _, _, _, 0x67, link, _, _, ..] if auipc & 0x7f == 0x17 && link & 0x7f == 0 => {
            Some(Exit { size: 8, field: Some(0) })
        }
        _ => None,
    }
}

fn riscv_undo(instruction: &[u8], machine: &Machine) -> Option<Undo> {
    const SP: u32 = 2;
    let word = match *instruction {
        [low, high] => return riscv_compressed(u16::from_le_bytes([low, high]).into(), machine),
        _ => u32::from_le_bytes(instruction.try_into().ok()?),
    };
    let (target, source, immediate) = (bits(word, 7, 5), bits(word, 15, 5), signed_bits(word, 20, 12));
    let word_width = machine.word.ilog2();
    Some(match (bits(word, 0, 7), bits(word, 12, 3), target, source) {
        // addi
        (0x13, 0, SP, SP) => Undo::Shrink(immediate.try_into().ok()?),
        (0x13, 0, SP, _) => Undo::Reset { base: Register::general(Arch::Riscv64, source as u8), offset: immediate },
        // ld or lw; fld
        (0x03, width, _, SP) if width == word_width => {
            load(Register::general(Arch::Riscv64, target as u8), immediate, 0)
        }
        (0x07, 3, _, SP) => load(Register::float(Arch::Riscv64, target as u8), immediate, 0),
        _ => return None,
    })
}

fn riscv_compressed(half: u32, machine: &Machine) -> Option<Undo> {
    let (target, top) = (bits(half, 7, 5) as u8, bits(half, 12, 1));
    let doubleword = (top << 5 | bits(half, 5, 2) << 3 | bits(half, 2, 3) << 6) as i32;
    let word = (top << 5 | bits(half, 4, 3) << 2 | bits(half, 2, 2) << 6) as i32;
    let general = Register::general(Arch::Riscv64, target);
    Some(match (bits(half, 0, 2), bits(half, 13, 3), machine.word) {
        // c.addi and c.addi16sp, upward
        (1, 0, _) if (target, top) == (2, 0) => Undo::Shrink(bits(half, 2, 5)),
        (1, 3, _) if (target, top) == (2, 0) => {
            Undo::Shrink(bits(half, 6, 1) << 4 | bits(half, 2, 1) << 5 | bits(half, 5, 1) << 6 | bits(half, 3, 2) << 7)
        }
        // c.fldsp, c.lwsp and c.ldsp
        (2, 1, _) => load(Register::float(Arch::Riscv64, target), doubleword, 0),
        (2, 2, 4) => load(general, word, 0),
        (2, 3, 8) => load(general, doubleword, 0),
        _ => return None,
    })
}
