//! What an instruction does to the stack and to the flow of control, in the same words for every architecture.

mod aarch64;
mod riscv;
mod x86_64;

use super::register::{Machine, Register};
use crate::model::target::Arch;

/// Stands for any place outside the function.
pub const ELSEWHERE: i64 = i64::MIN / 2;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub size: u32,
    pub effect: Effect,
}

/// Integer registers go by the numbers that instructions encode, and places by their offsets in the function.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Effect {
    /// Any other instruction. It leaves the stack pointer alone, may change any other register, and falls through.
    Other,
    Nop,
    /// Sets an integer register, which may be the stack pointer.
    Set(u8, Operand),
    Load(Transfer),
    Store(Transfer),
    /// Reads `size` bytes at a PC-relative address, as from a literal pool.
    Literal {
        at: i64,
        size: u32,
    },
    /// x86-64's `leave`.
    Leave,
    /// Removes the return address's signature.
    Authenticate,
    Call,
    Jump(i64),
    /// A conditional jump.
    Branch(i64),
    /// Jumps to an address that it computes.
    Indirect(Operand),
    Return,
    Trap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    Unknown,
    Constant(i64),
    /// The address of a place in the function.
    Place(i64),
    /// A register plus a number.
    Offset(u8, i64),
    Sum(u8, u8),
    Difference(u8, u8),
    /// A register with the 16 bits from `shift` on replaced.
    Insert {
        into: u8,
        shift: u8,
        bits: u16,
    },
}

/// Moves whole registers to or from `base + offset`, and then adds `step` to `base`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    /// In rising order of address. An operand that no frame could save is `None`.
    pub registers: [Option<Register>; 2],
    pub base: u8,
    pub offset: i32,
    pub step: i32,
}

impl Transfer {
    fn one(register: Register, base: u8, offset: i32) -> Self {
        Self { registers: [Some(register), None], base, offset, step: 0 }
    }

    /// Each register, with its offset from what `base` held before.
    pub fn slots(&self, machine: &Machine) -> impl Iterator<Item = (Register, i64)> {
        let first = i64::from(self.offset);
        let second = first + self.registers[0].map_or(0, |register| machine.size(register).into());
        self.registers.into_iter().zip([first, second]).filter_map(|(register, offset)| Some((register?, offset)))
    }
}

impl Effect {
    /// How far the instruction raises the stack pointer, if it alone tells. A call does not: the callee may pop
    /// arguments.
    pub fn rise(&self, arch: Arch) -> Option<i64> {
        let stack_pointer = stack_pointer(arch);
        match *self {
            Self::Set(target, Operand::Offset(source, bytes)) if [target, source] == [stack_pointer; 2] => Some(bytes),
            Self::Set(target, _) if target == stack_pointer => None,
            Self::Load(transfer) | Self::Store(transfer) if transfer.base == stack_pointer => {
                Some(transfer.step.into())
            }
            Self::Leave | Self::Call | Self::Return => None,
            _ => Some(0),
        }
    }

    /// Whether execution always falls through to the next instruction.
    pub fn goes_on(&self) -> bool {
        !matches!(self, Self::Call | Self::Jump(_) | Self::Branch(_) | Self::Indirect(_) | Self::Return | Self::Trap)
    }
}

/// The number by which instructions name the stack pointer.
pub fn stack_pointer(arch: Arch) -> u8 {
    if arch == Arch::X86_64 { x86_64::SP } else { Machine::of(arch).stack_pointer }
}

/// Reads a function's instructions, in any order.
pub enum Decoder<'a> {
    X86(Box<iced_x86::Decoder<'a>>),
    Aarch64(&'a [u8]),
    Riscv(&'a [u8], Arch),
    /// The architecture has no frames.
    Absent,
}

impl<'a> Decoder<'a> {
    /// The first decoder for x86-64 in a process builds iced's tables, so do not make one that may go unused.
    pub fn new(arch: Arch, code: &'a [u8]) -> Self {
        match arch {
            Arch::X86_64 => Self::X86(Box::new(iced_x86::Decoder::new(64, code, iced_x86::DecoderOptions::NONE))),
            Arch::Aarch64 | Arch::Arm64ec => Self::Aarch64(code),
            Arch::Riscv64 | Arch::Riscv32 => Self::Riscv(code, arch),
            Arch::Wasm32 | Arch::Spirv => Self::Absent,
        }
    }

    /// The instruction at `offset`. `None` if the bytes there are no instruction, or if it runs past the end.
    pub fn at(&mut self, offset: u32) -> Option<Instruction> {
        match self {
            Self::X86(decoder) => x86_64::decode(decoder, offset),
            Self::Aarch64(code) => {
                let word = u32::from_le_bytes(*code.get(offset as usize..)?.first_chunk()?);
                Some(Instruction { size: 4, effect: aarch64::decode(word, offset.into()) })
            }
            Self::Riscv(code, arch) => riscv::decode(code.get(offset as usize..)?, offset.into(), *arch),
            Self::Absent => None,
        }
    }
}

fn bits(instruction: u32, low: u32, count: u32) -> u32 {
    instruction >> low & ((1 << count) - 1)
}

fn signed_bits(instruction: u32, low: u32, count: u32) -> i32 {
    (instruction as i32) << (32 - low - count) >> (32 - count)
}
