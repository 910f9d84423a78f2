//! Registers, and what else frames and locations need to know of an architecture.

use std::fmt::{self, Display};
use std::str::FromStr;

use crate::model::error::{Error, Problem, problem};
use crate::model::target::Arch;
use crate::model::words::as_text;

/// A register that a frame saves or that holds a variable.
///
/// It prints and parses as the assembler's name: `rbx` or `xmm6`; `x19`, `d8` or `q8`; `s0`, `ra` or `fs0`. The stack
/// pointer has none, since frames and locations have their own words for it. A number that names no register is
/// refused by [`Object::define`](crate::Object::define).
///
/// ```
/// use downhaul::{Arch, Register};
///
/// assert_eq!("r12".parse::<Register>()?, Register::general(Arch::X86_64, 12));
/// assert_eq!(Register::float(Arch::Aarch64, 8).to_string(), "d8");
/// # Ok::<(), downhaul::Error>(())
/// ```
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Register {
    pub(crate) bank: Bank,
    /// As instructions encode it.
    pub(crate) number: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Bank {
    X86General,
    X86Vector,
    ArmGeneral,
    ArmDouble,
    ArmVector,
    RiscvGeneral,
    RiscvFloat,
    /// Stands for a bank that the architecture does not have.
    Absent,
}

/// The names of a bank's registers, by number. An empty name marks one that producers cannot use, such as `rsp`.
enum Names {
    Listed(&'static [&'static str]),
    Numbered(&'static str, u8),
}

#[rustfmt::skip]
const NAMES: [(Bank, Names); 7] = [
    (Bank::X86General, Names::Listed(&[
        "rax", "rcx", "rdx", "rbx", "", "rbp", "rsi", "rdi", "r8", "r9", "r10", "r11", "r12", "r13", "r14", "r15",
    ])),
    (Bank::X86Vector, Names::Numbered("xmm", 16)),
    (Bank::ArmGeneral, Names::Numbered("x", 31)),
    (Bank::ArmDouble, Names::Numbered("d", 32)),
    (Bank::ArmVector, Names::Numbered("q", 32)),
    (Bank::RiscvGeneral, Names::Listed(&[
        "", "ra", "", "gp", "tp", "t0", "t1", "t2", "s0", "s1", "a0", "a1", "a2", "a3", "a4", "a5",
        "a6", "a7", "s2", "s3", "s4", "s5", "s6", "s7", "s8", "s9", "s10", "s11", "t3", "t4", "t5", "t6",
    ])),
    (Bank::RiscvFloat, Names::Listed(&[
        "ft0", "ft1", "ft2", "ft3", "ft4", "ft5", "ft6", "ft7", "fs0", "fs1", "fa0", "fa1", "fa2", "fa3", "fa4", "fa5",
        "fa6", "fa7", "fs2", "fs3", "fs4", "fs5", "fs6", "fs7", "fs8", "fs9", "fs10", "fs11", "ft8", "ft9", "ft10", "ft11",
    ])),
];

/// What frames and locations need to know of an architecture.
pub struct Machine {
    /// The size of an address.
    pub word: u8,
    /// What an instruction's address is a multiple of.
    pub instruction_align: u8,
    /// How many bytes a call instruction pushes: the return address on x86-64, and none elsewhere.
    pub call_depth: u8,
    /// The DWARF numbers of the stack pointer and of the return address's column.
    pub stack_pointer: u8,
    pub return_address: u8,
    /// The banks of its general, floating-point and vector registers.
    banks: [Bank; 3],
}

const X86_64: Machine = Machine {
    word: 8,
    instruction_align: 1,
    call_depth: 8,
    stack_pointer: 7,
    return_address: 16,
    banks: [Bank::X86General, Bank::X86Vector, Bank::X86Vector],
};

const AARCH64: Machine = Machine {
    word: 8,
    instruction_align: 4,
    call_depth: 0,
    stack_pointer: 31,
    return_address: 30,
    banks: [Bank::ArmGeneral, Bank::ArmDouble, Bank::ArmVector],
};

const RISCV64: Machine = Machine {
    word: 8,
    instruction_align: 2,
    call_depth: 0,
    stack_pointer: 2,
    return_address: 1,
    banks: [Bank::RiscvGeneral, Bank::RiscvFloat, Bank::Absent],
};

const VIRTUAL: Machine = Machine {
    word: 4,
    instruction_align: 1,
    call_depth: 0,
    stack_pointer: 0,
    return_address: 0,
    banks: [Bank::Absent; 3],
};

impl Machine {
    pub const fn of(arch: Arch) -> &'static Self {
        match arch {
            Arch::X86_64 => &X86_64,
            Arch::Aarch64 | Arch::Arm64ec => &AARCH64,
            Arch::Riscv64 => &RISCV64,
            Arch::Riscv32 => &Self { word: 4, ..RISCV64 },
            Arch::Wasm32 | Arch::Spirv => &VIRTUAL,
        }
    }

    /// Whether code has registers and a stack that frames can describe.
    pub fn has_frames(&self) -> bool {
        self.banks[0] != Bank::Absent
    }

    pub fn check(&self, register: Register) -> Result<(), Problem> {
        if self.banks.contains(&register.bank) && register.exists() {
            Ok(())
        } else {
            Err(format!("the object's architecture offers no register {register}").into())
        }
    }

    pub fn is_general(&self, register: Register) -> bool {
        register.bank == self.banks[0]
    }

    /// How many bytes a register takes where it is saved.
    pub fn size(&self, register: Register) -> u8 {
        match register.bank {
            Bank::X86Vector | Bank::ArmVector => 16,
            Bank::RiscvGeneral => self.word,
            _ => 8,
        }
    }
}

impl Register {
    /// The frame pointer of x86-64.
    pub const RBP: Self = Self::general(Arch::X86_64, 5);
    /// The first callee-saved register of x86-64.
    pub const RBX: Self = Self::general(Arch::X86_64, 3);
    /// The frame pointer of AArch64.
    pub const X29: Self = Self::general(Arch::Aarch64, 29);
    /// The link register of AArch64.
    pub const X30: Self = Self::general(Arch::Aarch64, 30);
    /// The frame pointer of RISC-V.
    pub const S0: Self = Self::general(Arch::Riscv64, 8);
    /// The link register of RISC-V.
    pub const RA: Self = Self::general(Arch::Riscv64, 1);

    /// An integer register, by the number that instructions encode.
    pub const fn general(arch: Arch, number: u8) -> Self {
        Self { bank: Machine::of(arch).banks[0], number }
    }

    /// A floating-point register, as the C convention saves it: `xmm6` whole, but of `v8` only `d8`.
    pub const fn float(arch: Arch, number: u8) -> Self {
        Self { bank: Machine::of(arch).banks[1], number }
    }

    /// All 16 bytes of a vector register.
    pub const fn vector(arch: Arch, number: u8) -> Self {
        Self { bank: Machine::of(arch).banks[2], number }
    }

    /// The number that instructions encode.
    pub fn number(self) -> u8 {
        self.number
    }

    /// DWARF's number, below 128, for a register that exists.
    pub(crate) fn dwarf(self) -> u8 {
        match self.bank {
            Bank::X86General => [0, 2, 1, 3, 7, 6, 4, 5].get(usize::from(self.number)).map_or(self.number, |n| *n),
            Bank::X86Vector => 17 + self.number,
            Bank::ArmDouble | Bank::ArmVector => 64 + self.number,
            Bank::RiscvFloat => 32 + self.number,
            Bank::ArmGeneral | Bank::RiscvGeneral | Bank::Absent => self.number,
        }
    }

    /// The register with this DWARF number. AArch64's vector registers are given in their 8-byte form: `d8` for `v8`.
    pub(crate) fn from_dwarf(arch: Arch, number: u16) -> Option<Self> {
        let mut all = (0..32).flat_map(|number| [Self::general(arch, number), Self::float(arch, number)]);
        all.find(|register| u16::from(register.dwarf()) == number && register.exists())
    }

    fn names(self) -> Option<&'static Names> {
        NAMES.iter().find(|(bank, _)| *bank == self.bank).map(|(_, names)| names)
    }

    fn exists(self) -> bool {
        self.names().is_some_and(|names| match names {
            Names::Listed(names) => names.get(usize::from(self.number)).is_some_and(|name| !name.is_empty()),
            Names::Numbered(_, count) => self.number < *count,
        })
    }
}

impl Display for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.names() {
            Some(Names::Numbered(prefix, _)) => write!(f, "{prefix}{}", self.number),
            Some(Names::Listed(names)) if self.exists() => f.write_str(names[usize::from(self.number)]),
            _ => write!(f, "number {}", self.number),
        }
    }
}

impl fmt::Debug for Register {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        Display::fmt(self, f)
    }
}

as_text!(Register, "description": "A register, by its assembler's name: `rbx` or `xmm6`; `x19`, `d8` or `q8`; `s0`, `ra` or `fs0`.");

impl FromStr for Register {
    type Err = Error;

    fn from_str(name: &str) -> Result<Self, Error> {
        let mut named = NAMES.iter().filter_map(|(bank, names)| {
            let number = match names {
                Names::Listed(names) => names.iter().position(|known| *known == name)? as u8,
                Names::Numbered(prefix, _) => name.strip_prefix(prefix)?.parse().ok()?,
            };
            Some(Self { bank: *bank, number })
        });
        let way_out = "names are like rbx and xmm6, x19 and d8, or s1 and fs0";
        let unknown = || Error::usage(problem!("no register is named {name:?}", "{way_out}"));
        named.find(|register| register.exists()).ok_or_else(unknown)
    }
}
