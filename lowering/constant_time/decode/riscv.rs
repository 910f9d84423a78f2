//! RISC-V's instructions, by the opcode maps of the unprivileged manual.
//!
//! No crate decodes the vector and cryptography extensions, which constant-time code uses most. But every standard
//! extension keeps its divisions and its floating point under a few major opcodes, so those are enough to go by. The
//! branches and sums come from the decoder that frames use.

use super::{Address, Destination, Flow, Instruction, Memory, Source, bits};
use crate::model::object::code::{Decoder, Effect, Operand};
use crate::model::target::Arch;

const ZERO: u8 = 0;
const RA: u8 = 1;
const SP: u8 = 2;
const T0: u8 = 5;
const EBREAK: [u32; 2] = [0x0010_0073, 0x9002];

/// An instruction's size, from its first byte. No standard one is longer than 4 bytes.
pub fn size(first: u8) -> Option<usize> {
    match first & 0x1f {
        0x1f => None,
        low => Some(if low & 3 == 3 { 4 } else { 2 }),
    }
}

pub fn decode(bytes: &[u8], at: i64, arch: Arch) -> Option<Instruction> {
    let size = size(*bytes.first()?)?;
    let word = bytes.get(..size)?.iter().rev().fold(0, |word, &byte| word << 8 | u32::from(byte));
    let mut instruction = if size == 4 { full(word, arch)? } else { compressed(word, arch) };
    instruction.size = size;
    // A call is decoded as the jump that it would be if it set no register.
    let jump = match (size, word & 0x7f) {
        (4, 0x67 | 0x6f) => word & !0xf80,
        (2, _) if arch == Arch::Riscv32 && word & 0xe003 == 0x2001 => word | 0x8000,
        (2, _) if word & 0xf07f == 0x9002 && word != 0x9002 => word & !0x1000,
        _ => word,
    };
    let leave = if jump == word { Flow::Jump } else { Flow::Call };
    match Decoder::new(arch, &jump.to_le_bytes()).at(0)?.effect {
        Effect::Jump(distance) => instruction.flow = leave(Destination::Place(at + distance)),
        Effect::Branch(distance) => instruction.flow = Flow::Branch(at + distance),
        Effect::Indirect(Operand::Offset(base, offset)) => {
            instruction.flow = leave(Destination::Register(base, offset))
        }
        Effect::Return if jump != word => instruction.flow = Flow::Call(Destination::Register(RA, 0)),
        Effect::Trap if EBREAK.contains(&word) => instruction.flow = Flow::Pause,
        Effect::Return | Effect::Trap => instruction.flow = Flow::Stop,
        Effect::Nop => instruction.is_padding = matches!(word, 0x01 | 0x13),
        // libgcc's divisions keep their return address there, over a call.
        Effect::Set(T0, Operand::Offset(RA, 0)) => instruction.result = Some((T0, Source::Return)),
        Effect::Set(target, operand) => {
            instruction.clobbers |= 1 << target;
            instruction.result = instruction.result.or(source(operand, at).map(|source| (target, source)));
        }
        _ => {}
    }
    Some(instruction)
}

fn source(operand: Operand, at: i64) -> Option<Source> {
    Some(match operand {
        Operand::Constant(_) => Source::Constant,
        Operand::Place(distance) => Source::Place(at + distance),
        Operand::Offset(base, offset) => Source::Offset(base, offset),
        Operand::Sum(first, second) => Source::Sum(first, second, 0),
        _ => return None,
    })
}

/// A load of `1 << width` bytes. On RV32 a word is a whole address, and so has no sign.
fn load(target: u8, base: u8, offset: i32, width: u32, is_signed: bool, arch: Arch) -> Instruction {
    let address = Address::Registers([Some(base), None], offset.into());
    let is_signed = is_signed && width < if arch == Arch::Riscv64 { 3 } else { 2 };
    let memory = Some(Memory { address, size: 1 << width, is_signed });
    Instruction { memory, result: (target != ZERO).then_some((target, Source::Memory)), ..Instruction::default() }
}

fn full(word: u32, arch: Arch) -> Option<Instruction> {
    let [target, first, second] = [7, 15, 20].map(|low| bits(word, low, 5) as u8);
    let (minor, top) = (bits(word, 12, 3), word >> 25);
    let precision = ['s', 'd', 'h', 'q'][bits(word, 25, 2) as usize];
    let mut instruction = Instruction { clobbers: 1 << target, ..Instruction::default() };
    match word & 0x7f {
        0x03 => return Some(load(target, first, word as i32 >> 20, minor & 3, minor < 4, arch)),
        0x07 => return Some(load(ZERO, first, word as i32 >> 20, minor.min(4), false, arch)),
        major @ (0x33 | 0x3b) if top == 1 && minor >= 4 => {
            let name = ["div", "divu", "rem", "remu"][minor as usize - 4];
            instruction.hazard = Some(format!("{name}{}", if major == 0x3b { "w" } else { "" }));
        }
        major @ (0x33 | 0x3b) if !is_standard_operation(major == 0x3b, top, minor) => return None,
        // sh1add, sh2add and sh3add
        0x33 | 0x3b if top == 0x10 && target != ZERO && matches!(minor, 2 | 4 | 6) => {
            instruction.result = Some((target, Source::Sum(second, first, minor as u8 / 2)));
        }
        0x43 | 0x47 | 0x4b | 0x4f => {
            let name = ["fmadd", "fmsub", "fnmsub", "fnmadd"][bits(word, 2, 2) as usize];
            (instruction.hazard, instruction.clobbers) = (Some(format!("{name}.{precision}")), 0);
        }
        0x53 => instruction.hazard = float(word, precision)?,
        0x57 => instruction.hazard = vector(word)?,
        // Stores, branches and fences.
        0x23 | 0x27 | 0x63 | 0x0f => instruction.clobbers = 0,
        // sret and mret
        0x73 if matches!(word, 0x1020_0073 | 0x3020_0073) => instruction.flow = Flow::Stop,
        // ecall
        0x73 if word == 0x73 => instruction.flow = Flow::Pause,
        // The rest of the integer instructions, and vector cryptography.
        0x13 | 0x17 | 0x1b | 0x2f | 0x33 | 0x37 | 0x3b | 0x6f | 0x73 | 0x77 => {}
        0x67 if minor == 0 => {}
        _ => return None,
    }
    Some(instruction)
}

/// Whether an extension defines this `funct7` and `funct3` under `OP` or `OP-32`. The next division would lie there.
fn is_standard_operation(is_word: bool, top: u32, minor: u32) -> bool {
    let minors: u8 = match (is_word, top) {
        (false, 0x00 | 0x01) => 0b1111_1111,
        (false, 0x04) => 0b1001_0000,
        (false, 0x05) => 0b1111_1110,
        (false, 0x07) => 0b1010_0000,
        (false, 0x14) => 0b0001_0110,
        (false, 0x20) | (true, 0x01) => 0b1111_0001,
        (false, 0x24) | (_, 0x30) => 0b0010_0010,
        (false, 0x34) => 0b0000_0010,
        (_, 0x10) => 0b0101_0100,
        (true, 0x00) => 0b0010_0011,
        (true, 0x04) => 0b0001_0001,
        (true, 0x20) => 0b0010_0001,
        _ => 0,
    };
    // AES on RV64 and SHA-512 on RV32; then AES on RV32 and SM4, whose top two bits select a byte.
    let is_cryptography = matches!(top, 0x19 | 0x1b | 0x1d | 0x1f | 0x3f | 0x28..=0x2b | 0x2e | 0x2f)
        || matches!(top & 0x1f, 0x11 | 0x13 | 0x15 | 0x17 | 0x18 | 0x1a);
    minors >> minor & 1 != 0 || (is_cryptography && !is_word && minor == 0)
}

/// For an instruction under `OP-FP` that is known: its mnemonic, if it is a hazard.
fn float(word: u32, precision: char) -> Option<Option<String>> {
    let (minor, second) = (bits(word, 12, 3) as usize, bits(word, 20, 5) as usize);
    let integer = ["w", "wu", "l", "lu"].get(second);
    let name = match word >> 27 {
        operation @ 0..=3 => ["fadd", "fsub", "fmul", "fdiv"][operation as usize],
        0x0b => "fsqrt",
        0x05 => ["fmin", "fmax", "fminm", "fmaxm"].get(minor).copied()?,
        0x14 => ["fle", "flt", "feq", "", "fleq", "fltq"].get(minor).copied().filter(|name| !name.is_empty())?,
        0x08 if second == 4 => "fround",
        0x08 if second == 5 => "froundnx",
        0x08 => return Some(Some(format!("fcvt.{precision}.{}", ['s', 'd', 'h', 'q'].get(second)?))),
        0x18 if second == 8 => "fcvtmod.w",
        0x18 => return Some(Some(format!("fcvt.{}.{precision}", integer?))),
        0x1a => return Some(Some(format!("fcvt.{precision}.{}", integer?))),
        // Sign injections, moves and fclass.
        0x04 | 0x16 | 0x1c | 0x1e => return Some(None),
        _ => return None,
    };
    Some(Some(format!("{name}.{precision}")))
}

/// For an instruction under `OP-V` that is known: its mnemonic, if it is a hazard.
fn vector(word: u32) -> Option<Option<String>> {
    /// By `funct6`. A `-` only moves bits, and a `?` is not known.
    const FLOATS: &str = "vfadd vfredusum vfsub vfredosum vfmin vfredmin vfmax vfredmax - - - ? ? ? - - \
        - ? ? ? ? ? ? - vmfeq vmfle ? vmflt vmfne vmfgt ? vmfge \
        vfdiv vfrdiv ? ? vfmul ? ? vfrsub vfmadd vfnmadd vfmsub vfnmsub vfmacc vfnmacc vfmsac vfnmsac \
        vfwadd vfwredusum vfwsub vfwredosum ? ? ? ? vfwmul ? ? ? vfwmacc vfwnmacc vfwmsac vfwnmsac";
    const CONVERSIONS: [&str; 8] = ["xu.f", "x.f", "f.xu", "f.x", "f.f", "rod.f.f", "rtz.xu.f", "rtz.x.f"];
    let (operation, minor, first) = (word as usize >> 26, bits(word, 12, 3), bits(word, 15, 5) as usize);
    let last = ['v', 'v', 'v', 'i', 'x', 'f', 'x', ' '][minor as usize];
    Some(Some(match (minor, operation) {
        (2 | 6, 0x20..=0x23) => format!("{}.v{last}", ["vdivu", "vdiv", "vremu", "vrem"][operation - 0x20]),
        (1, 0x12) => {
            let (name, ending) = [("vfcvt", 'v'), ("vfwcvt", 'v'), ("vfncvt", 'w')].get(first / 8)?;
            format!("{name}.{}.{ending}", CONVERSIONS[first % 8])
        }
        (1, 0x13) => match first {
            0 => "vfsqrt.v".into(),
            4 => "vfrsqrt7.v".into(),
            5 => "vfrec7.v".into(),
            _ => return (first == 16).then_some(None),
        },
        (1 | 5, 0x34 | 0x36) => format!("vfw{}.w{last}", if operation == 0x34 { "add" } else { "sub" }),
        (1 | 5, _) => match FLOATS.split_whitespace().nth(operation)? {
            "?" => return None,
            "-" => return Some(None),
            name => format!("{name}.v{}", if name.contains("red") { 's' } else { last }),
        },
        _ => return Some(None),
    }))
}

/// No compressed instruction is a hazard. The frames' decoder knows what the others set.
fn compressed(half: u32, arch: Arch) -> Instruction {
    let ([low, base], target) = ([2, 7].map(|at| 8 + bits(half, at, 3) as u8), bits(half, 7, 5) as u8);
    let (offset, is_wide) = (bits(half, 10, 3) << 3 | bits(half, 5, 1) << 6, arch == Arch::Riscv64);
    let changes = |register: u8| Instruction { clobbers: 1 << register, ..Instruction::default() };
    match (half & 3, half >> 13) {
        // c.lw and c.ld
        (0, 2) => load(low, base, (offset | bits(half, 6, 1) << 2) as i32, 2, true, arch),
        (0, 3) if is_wide => load(low, base, (offset | bits(half, 6, 1) << 7) as i32, 3, false, arch),
        // Zcb's loads; shifts and logic
        (0, 4) => changes(low),
        (1, 4) => changes(base),
        // c.lwsp and c.ldsp
        (2, width @ (2 | 3)) if is_wide || width == 2 => load(target, SP, 0, width, true, arch),
        _ => Instruction::default(),
    }
}
