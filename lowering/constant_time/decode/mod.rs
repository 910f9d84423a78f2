//! What the audit needs to know of an instruction, in the same words for every architecture.

mod aarch64;
mod riscv;
mod x86_64;

use crate::model::target::Arch;

/// Integer registers go by the numbers that instructions encode, and places by their offsets in the decoder's bytes.
#[derive(Default)]
pub struct Instruction {
    pub size: usize,
    /// Its mnemonic, if its time may depend on its data.
    pub hazard: Option<String>,
    /// Whether assemblers fill gaps with it.
    pub is_padding: bool,
    /// Whether only system software has a use for it, so that it is more likely to be data.
    pub is_unlikely: bool,
    pub flow: Flow,
    pub memory: Option<Memory>,
    /// A register that it sets to what may be an address.
    pub result: Option<(u8, Source)>,
    /// A bit for each other register that it may change.
    pub clobbers: u32,
}

#[derive(Clone, Copy, Default)]
pub enum Flow {
    #[default]
    Next,
    Call(Destination),
    Jump(Destination),
    /// A conditional jump.
    Branch(i64),
    /// A breakpoint, after which a debugger may go on.
    Pause,
    /// A return, or a trap that is final.
    Stop,
}

#[derive(Clone, Copy)]
pub enum Destination {
    Place(i64),
    /// A register plus a number.
    Register(u8, i64),
    /// What the instruction reads from memory.
    Memory,
}

#[derive(Clone, Copy)]
pub enum Source {
    /// A number, which is an address only if a relocation fills it in.
    Constant,
    Place(i64),
    /// A register plus a number.
    Offset(u8, i64),
    /// The first register, plus the second shifted left.
    Sum(u8, u8, u8),
    Memory,
    /// The address to which the function returns.
    Return,
}

#[derive(Clone, Copy)]
pub struct Memory {
    pub address: Address,
    pub size: u8,
    /// Whether a load extends the sign.
    pub is_signed: bool,
}

#[derive(Clone, Copy)]
pub enum Address {
    Place(i64),
    /// A base, an index and a displacement.
    Registers([Option<u8>; 2], i64),
}

pub enum Decoder<'a> {
    X86(Box<x86_64::Decoder<'a>>),
    Aarch64(&'a [u8]),
    Riscv(&'a [u8], Arch),
}

impl<'a> Decoder<'a> {
    pub fn new(arch: Arch, bytes: &'a [u8]) -> Self {
        match arch {
            Arch::X86_64 => Self::X86(Box::new(x86_64::Decoder::new(bytes))),
            Arch::Riscv64 | Arch::Riscv32 => Self::Riscv(bytes, arch),
            _ => Self::Aarch64(bytes),
        }
    }

    /// The instruction at an offset, if it is known. `clobbers` is costly, and may be left out unless it is wanted.
    pub fn at(&mut self, at: usize, wants_clobbers: bool) -> Option<Instruction> {
        match self {
            Self::X86(decoder) => decoder.at(at, wants_clobbers),
            Self::Aarch64(bytes) => aarch64::decode(u32::from_le_bytes(*bytes.get(at..)?.first_chunk()?), at as i64),
            Self::Riscv(bytes, arch) => riscv::decode(bytes.get(at..)?, at as i64, *arch),
        }
    }

    /// The size of an instruction that is not known, where the architecture tells it.
    pub fn size_of_unknown(&self, at: usize) -> Option<usize> {
        match self {
            Self::X86(_) => None,
            Self::Aarch64(_) => Some(4),
            Self::Riscv(bytes, _) => riscv::size(*bytes.get(at)?),
        }
    }

    /// Every instruction starts at a multiple of this.
    pub fn alignment(&self) -> usize {
        match self {
            Self::X86(_) => 1,
            Self::Aarch64(_) => 4,
            Self::Riscv(..) => 2,
        }
    }

    /// The registers in which a call leaves something new. Compiled code reads no other that a call may have changed.
    pub fn set_by_calls(&self) -> u32 {
        let registers: &[u32] = match self {
            Self::X86(_) => &[0, 2],
            Self::Aarch64(_) => &[0, 1, 16, 17, 30],
            Self::Riscv(..) => &[1, 10, 11],
        };
        registers.iter().map(|register| 1 << register).sum()
    }

    /// A second register in which a function may be given its return address: RISC-V's `t0`.
    pub fn alternate_link(&self) -> Option<u8> {
        matches!(self, Self::Riscv(..)).then_some(5)
    }
}

fn bits(word: u32, low: u32, count: u32) -> u32 {
    word >> low & ((1 << count) - 1)
}
