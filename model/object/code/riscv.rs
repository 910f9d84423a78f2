//! RISC-V's instructions that branch, move whole registers or can write the stack pointer.

use super::{Effect, Instruction, Operand, Transfer, bits, signed_bits};
use crate::model::object::register::Register;
use crate::model::target::Arch;

const ZERO: u8 = 0;
const RA: u8 = 1;
const SP: u8 = 2;

pub fn decode(code: &[u8], offset: i64, arch: Arch) -> Option<Instruction> {
    let half = u16::from_le_bytes(*code.first_chunk()?);
    Some(match half & 0x1f {
        0x1f => return None,
        low if low & 3 == 3 => {
            Instruction { size: 4, effect: full(u32::from_le_bytes(*code.first_chunk()?), offset, arch) }
        }
        _ => Instruction { size: 2, effect: compressed(half.into(), offset, arch) },
    })
}

/// Gathers an immediate. Each part is where its bits lie, how many they are, and where they go.
fn gather(instruction: u32, parts: &[(u32, u32, u32)]) -> i32 {
    parts.iter().fold(0, |number, &(low, count, to)| number | bits(instruction, low, count) << to) as i32
}

/// Like `gather`, for a signed immediate whose sign bit lies at bit `sign.0` and goes to bit `sign.1`.
fn gather_signed(instruction: u32, sign: (u32, u32), parts: &[(u32, u32, u32)]) -> i64 {
    (signed_bits(instruction, sign.0, 1) << sign.1 | gather(instruction, parts)).into()
}

fn set(target: u8, operand: Operand) -> Effect {
    match operand {
        _ if target == ZERO => Effect::Nop,
        Operand::Offset(ZERO, number) => Effect::Set(target, Operand::Constant(number)),
        _ => Effect::Set(target, operand),
    }
}

fn load(target: u8, base: u8, offset: i32, arch: Arch) -> Effect {
    match target {
        ZERO | SP => set(target, Operand::Unknown),
        _ => Effect::Load(Transfer::one(Register::general(arch, target), base, offset)),
    }
}

fn jump_through(link: u8, source: u8, offset: i64) -> Effect {
    match (link, source, offset) {
        (ZERO, RA, 0) => Effect::Return,
        (ZERO, ..) => Effect::Indirect(Operand::Offset(source, offset)),
        _ => Effect::Call,
    }
}

fn full(word: u32, offset: i64, arch: Arch) -> Effect {
    let [target, first, second] = [7, 15, 20].map(|low| bits(word, low, 5) as u8);
    let (number, upper) = (signed_bits(word, 20, 12), i64::from(word as i32 & !0xfff));
    let stored_at = signed_bits(word, 25, 7) << 5 | i32::from(target);
    let whole = if arch == Arch::Riscv64 { 3 } else { 2 };
    match (bits(word, 0, 7), bits(word, 12, 3)) {
        // lui, auipc, addi and addiw
        (0x37, _) => set(target, Operand::Constant(upper)),
        (0x17, _) => set(target, Operand::Place(offset + upper)),
        (0x13 | 0x1b, 0) => set(target, Operand::Offset(first, number.into())),
        (0x33, 0) if word >> 25 == 0 && second == ZERO => set(target, Operand::Offset(first, 0)),
        (0x33, 0) if word >> 25 == 0 && first == ZERO => set(target, Operand::Offset(second, 0)),
        (0x33, 0) if word >> 25 == 0 => set(target, Operand::Sum(first, second)),
        (0x33, 0) if word >> 25 == 0x20 => set(target, Operand::Difference(first, second)),
        // Loads and stores, of integers and of floating-point numbers.
        (0x03, width) if width == whole => load(target, first, number, arch),
        (0x07, 2 | 3) => Effect::Load(Transfer::one(Register::float(arch, target), first, number)),
        (0x23, width) if width == whole => {
            Effect::Store(Transfer::one(Register::general(arch, second), first, stored_at))
        }
        (0x27, 2 | 3) => Effect::Store(Transfer::one(Register::float(arch, second), first, stored_at)),
        (0x63, _) => Effect::Branch(offset + gather_signed(word, (31, 12), &[(25, 6, 5), (8, 4, 1), (7, 1, 11)])),
        (0x6f, _) if target == ZERO => {
            Effect::Jump(offset + gather_signed(word, (31, 20), &[(21, 10, 1), (20, 1, 11), (12, 8, 12)]))
        }
        (0x6f, _) => Effect::Call,
        (0x67, _) => jump_through(target, first, number.into()),
        // ebreak and unimp
        _ if matches!(word, 0x0010_0073 | 0xc000_1073) => Effect::Trap,
        // The other classes that write an integer register.
        (0x03 | 0x13 | 0x1b | 0x2f | 0x33 | 0x3b | 0x73, _) if target != ZERO => set(target, Operand::Unknown),
        _ => Effect::Other,
    }
}

fn compressed(half: u32, offset: i64, arch: Arch) -> Effect {
    let (target, is_wide) = (bits(half, 7, 5) as u8, arch == Arch::Riscv64);
    let number = gather_signed(half, (12, 5), &[(2, 5, 0)]);
    let signed = |sign, parts: &[_]| gather_signed(half, (12, sign), parts);
    match (bits(half, 0, 2), bits(half, 13, 3)) {
        _ if half == 0 => Effect::Trap,
        // c.addi4spn and c.ld
        (0, 0) => {
            let above = gather(half, &[(11, 2, 4), (7, 4, 6), (6, 1, 2), (5, 1, 3)]);
            set(8 + bits(half, 2, 3) as u8, Operand::Offset(SP, above.into()))
        }
        (0, 3) if is_wide => {
            load(8 + bits(half, 2, 3) as u8, 8 + (target & 7), gather(half, &[(10, 3, 3), (5, 2, 6)]), arch)
        }
        // c.jal, c.addi and c.addiw, c.li, c.addi16sp and c.lui
        (1, 1) if !is_wide => Effect::Call,
        (1, 0 | 1) => set(target, Operand::Offset(target, number)),
        (1, 2) => set(target, Operand::Constant(number)),
        (1, 3) if target == SP => {
            set(SP, Operand::Offset(SP, signed(9, &[(6, 1, 4), (5, 1, 6), (3, 2, 7), (2, 1, 5)])))
        }
        (1, 3) => set(target, Operand::Constant(number << 12)),
        // c.j, c.beqz and c.bnez
        (1, 5) => {
            let parts = [(11, 1, 4), (9, 2, 8), (8, 1, 10), (7, 1, 6), (6, 1, 7), (3, 3, 1), (2, 1, 5)];
            Effect::Jump(offset + signed(11, &parts))
        }
        (1, 6 | 7) => Effect::Branch(offset + signed(8, &[(10, 2, 3), (5, 2, 6), (3, 2, 1), (2, 1, 5)])),
        (2, _) => compressed_with_any_register(half, arch),
        _ => Effect::Other,
    }
}

/// Quadrant 2 of the compressed instructions, whose operands may be any of the 32 registers.
fn compressed_with_any_register(half: u32, arch: Arch) -> Effect {
    let (target, source, is_wide) = (bits(half, 7, 5) as u8, bits(half, 2, 5) as u8, arch == Arch::Riscv64);
    let (doubleword, word) = ([(12, 1, 5), (5, 2, 3), (2, 3, 6)], [(12, 1, 5), (4, 3, 2), (2, 2, 6)]);
    let store = |register, parts: &[_]| Effect::Store(Transfer::one(register, SP, gather(half, parts)));
    match (bits(half, 13, 3), bits(half, 12, 1), is_wide) {
        // c.fldsp, c.lwsp and c.ldsp; c.slli
        (1, ..) => Effect::Load(Transfer::one(Register::float(arch, target), SP, gather(half, &doubleword))),
        (2, _, false) => load(target, SP, gather(half, &word), arch),
        (3, _, true) => load(target, SP, gather(half, &doubleword), arch),
        (0 | 2, ..) => set(target, Operand::Unknown),
        // c.ebreak, c.jr and c.jalr, c.mv, c.add
        (4, ..) if (target, source) == (ZERO, ZERO) => Effect::Trap,
        (4, link, _) if source == ZERO => jump_through(link as u8, target, 0),
        (4, 0, _) => set(target, Operand::Offset(source, 0)),
        (4, ..) => set(target, Operand::Sum(target, source)),
        // Small cores give these encodings of c.fsdsp to Zcmp's pushes and pops.
        (5, 1, false) if bits(half, 11, 1) == 1 => set(SP, Operand::Unknown),
        // c.fsdsp, c.swsp and c.sdsp
        (5, ..) => store(Register::float(arch, source), &[(10, 3, 3), (7, 3, 6)]),
        (6, _, false) => store(Register::general(arch, source), &[(9, 4, 2), (7, 2, 6)]),
        (7, _, true) => store(Register::general(arch, source), &[(10, 3, 3), (7, 3, 6)]),
        _ => Effect::Other,
    }
}
