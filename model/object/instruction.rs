//! The instructions that each kind of relocation belongs in.

use super::reloc::Reloc;
use crate::model::field::Around;
use crate::model::target::Arch;

/// The instructions of AArch64 or RISC-V that have certain bits under a mask.
#[derive(Clone, Copy, Debug)]
pub struct Pattern {
    mask: u64,
    bits: u64,
}

const fn pattern(mask: u64, bits: u64) -> Pattern {
    Pattern { mask, bits }
}

impl Pattern {
    /// Any instruction, or data.
    pub const ANY: Self = pattern(0, 0);

    pub fn matches(self, instruction: u64) -> bool {
        instruction & self.mask == self.bits
    }
}

/// The first eight of these bytes, or as many as there are, as a number.
#[inline]
pub fn instruction(code: &[u8]) -> u64 {
    match code.first_chunk() {
        Some(&bytes) => u64::from_le_bytes(bytes),
        None => code.iter().rfold(0, |word, &byte| word << 8 | u64::from(byte)),
    }
}

pub mod aarch64 {
    use super::{Pattern, pattern};

    pub const B: Pattern = pattern(0xfc00_0000, 0x1400_0000);
    pub const BL: Pattern = pattern(0xfc00_0000, 0x9400_0000);
    pub const B_COND: Pattern = pattern(0xff00_0000, 0x5400_0000);
    /// `cbz` and `cbnz`.
    pub const CBZ: Pattern = pattern(0x7e00_0000, 0x3400_0000);
    /// `tbz` and `tbnz`.
    pub const TBZ: Pattern = pattern(0x7e00_0000, 0x3600_0000);
    pub const BLR: Pattern = pattern(0xffff_fc1f, 0xd63f_0000);
    pub const ADR: Pattern = pattern(0x9f00_0000, 0x1000_0000);
    pub const ADRP: Pattern = pattern(0x9f00_0000, 0x9000_0000);
    /// A load from a distance.
    pub const LITERAL: Pattern = pattern(0x3b00_0000, 0x1800_0000);
    pub const ADD: Pattern = pattern(0x7fc0_0000, 0x1100_0000);
    /// `add` with `lsl 12`.
    pub const ADD_HIGH: Pattern = pattern(0x7fc0_0000, 0x1140_0000);
    /// A load or a store with an unsigned offset.
    pub const MEMORY: Pattern = pattern(0x3b00_0000, 0x3900_0000);
    /// The same, of 16 bytes. These also match `memory(0)`, so a table lists them first.
    pub const MEMORY128: Pattern = pattern(0xff80_0000, 0x3d80_0000);
    pub const LDR64: Pattern = pattern(0xffc0_0000, 0xf940_0000);
    pub const MOVZ: Pattern = pattern(0x7f80_0000, 0x5280_0000);
    pub const MOVK: Pattern = pattern(0x7f80_0000, 0x7280_0000);
    /// `movn` or `movz`. For a signed value an assembler leaves either, and the link chooses.
    pub const SIGNED_MOVE: Pattern = pattern(0x3f80_0000, 0x1280_0000);
    /// `movn`, `movz` or `movk`.
    pub const MOVE: Pattern = pattern(0x1f80_0000, 0x1280_0000);

    /// A load or a store of `1 << scale` bytes.
    pub const fn memory(scale: u64) -> Pattern {
        pattern(MEMORY.mask | 3 << 30, MEMORY.bits | scale << 30)
    }

    /// Those of the `moves` that set one 16-bit quarter of a register.
    pub const fn quarter(moves: Pattern, quarter: u64) -> Pattern {
        pattern(moves.mask | 3 << 21, moves.bits | quarter << 21)
    }

    /// The bits of an instruction that a link fills in.
    pub fn field_mask(instruction: u64) -> u32 {
        let fields: [(&[Pattern], u32); 6] = [
            (&[B, BL], 0x03ff_ffff),
            (&[ADR, ADRP], 0x60ff_ffe0),
            (&[ADD, ADD_HIGH, MEMORY], 0x003f_fc00),
            (&[B_COND, CBZ, LITERAL], 0x00ff_ffe0),
            (&[TBZ], 0x0007_ffe0),
            (&[MOVE], 0x001f_ffe0),
        ];
        let found = fields.into_iter().find(|(patterns, _)| patterns.iter().any(|it| it.matches(instruction)));
        found.map_or(0, |(_, mask)| mask)
    }
}

pub mod riscv {
    use super::{Pattern, pattern};

    pub const AUIPC: Pattern = pattern(0x7f, 0x17);
    pub const LUI: Pattern = pattern(0x7f, 0x37);
    pub const ADDI: Pattern = pattern(0x707f, 0x13);
    pub const ADDIW: Pattern = pattern(0x707f, 0x1b);
    pub const JALR: Pattern = pattern(0x707f, 0x67);
    /// `auipc`, and then `jalr`.
    pub const CALL: Pattern = pattern(0x707f_0000_007f, 0x0067_0000_0017);
    pub const JAL: Pattern = pattern(0x7f, 0x6f);
    pub const BRANCH: Pattern = pattern(0x7f, 0x63);
    /// `c.j`, and RV32's `c.jal`.
    pub const SHORT_JUMP: Pattern = pattern(0x6003, 0x2001);
    /// `c.beqz` and `c.bnez`.
    pub const SHORT_BRANCH: Pattern = pattern(0xc003, 0xc001);
    /// A load of an integer.
    pub const LOAD: Pattern = pattern(0x7f, 0x03);
    /// A store of an integer or a float.
    pub const STORE: Pattern = pattern(0x7b, 0x23);
    /// Any load or store that is not compressed.
    pub const MEMORY: Pattern = pattern(0x5b, 0x03);
}

/// What a message calls some instructions, and their patterns.
type Choice = (&'static str, &'static [Pattern]);

impl Reloc {
    /// Checks the code around the field. The error names the instructions that it belongs in.
    pub(crate) fn check_instruction(self, arch: Arch, code: Around<'_>) -> Result<(), &'static str> {
        let choice = match arch {
            Arch::X86_64 => return self.on_x86_64(code),
            Arch::Aarch64 | Arch::Arm64ec => self.on_aarch64(),
            Arch::Riscv64 | Arch::Riscv32 => self.on_riscv(),
            Arch::Wasm32 | Arch::Spirv => None,
        };
        let Some((name, patterns)) = choice else { return Ok(()) };
        let found = instruction(code.after);
        if patterns.iter().any(|pattern| pattern.matches(found)) { Ok(()) } else { Err(name) }
    }

    fn on_aarch64(self) -> Option<Choice> {
        use Reloc::*;

        use self::aarch64::*;
        Some(match self {
            Call => ("`bl` or `b`", &[B, BL]),
            Branch => ("a conditional branch", &[B_COND, CBZ, TBZ]),
            Page | GotPage | TlsVariable => ("`adrp`", &[ADRP]),
            TlsDescriptor | TlsGeneralDynamic | TlsLocalDynamic => ("`adrp` or `adr`", &[ADRP, ADR]),
            TlsInitialExec => ("`adrp` or the load of a literal", &[ADRP, LITERAL]),
            Near => ("`adr` or the load of a literal", &[ADR, LITERAL]),
            GotNear => ("the load of a literal", &[LITERAL]),
            PageOffsetAdd | TlsLocalExecAdd | TlsDescriptorAdd | TlsBlockOffsetAdd | TlsGeneralDynamicAdd
            | TlsLocalDynamicAdd => ("`add`", &[ADD]),
            TlsLocalExec => ("`add`", &[ADD_HIGH, ADD]),
            TlsBlockOffset => ("`add` with `lsl 12`", &[ADD_HIGH]),
            PageOffsetMemory | TlsBlockOffsetMemory | TlsLocalExecMemory => {
                ("a load or a store with an unsigned offset", &[MEMORY])
            }
            GotOffsetLoad | GotPageEntry | TlsInitialExecLoad | TlsVariableLoad => ("a 64-bit `ldr`", &[LDR64]),
            TlsDescriptorLoad => ("a 64-bit `ldr`", &[LDR64, LITERAL]),
            TlsDescriptorCall => ("`blr`", &[BLR]),
            AbsMove | AbsMoveTop => ("`movz` or `movk`", &[MOVZ, MOVK]),
            RelMove | TlsLocalExecMove => ("`movn`, `movz` or `movk`", &[SIGNED_MOVE, MOVK]),
            _ => return None,
        })
    }

    fn on_riscv(self) -> Option<Choice> {
        use Reloc::*;

        use self::riscv::*;
        Some(match self {
            Call => ("`auipc` and `jalr`", &[CALL]),
            Branch => ("`jal` or a conditional branch", &[JAL, BRANCH]),
            ShortBranch => ("a compressed jump or branch", &[SHORT_JUMP, SHORT_BRANCH]),
            Page | GotPage | TlsGeneralDynamic | TlsInitialExec | TlsDescriptor => ("`auipc`", &[AUIPC]),
            PageOffsetAdd | TlsLocalExecAdd | TlsDescriptorAdd | TlsGeneralDynamicAdd => ("`addi`", &[ADDI]),
            AbsHigh | TlsLocalExec => ("`lui`", &[LUI]),
            PageOffsetMemory | TlsLocalExecMemory => ("a load or a store that is not compressed", &[MEMORY]),
            AbsLow | Paired => ("`addi`, `jalr`, a load or a store", &[ADDI, ADDIW, JALR, MEMORY]),
            GotOffsetLoad | TlsInitialExecLoad | TlsDescriptorLoad => ("a load", &[LOAD]),
            TlsDescriptorCall => ("`jalr`", &[JALR]),
            _ => return None,
        })
    }

    /// Linkers relax some of these instructions, and assume that a RIP-relative field ends its instruction.
    fn on_x86_64(self, Around { before, after }: Around<'_>) -> Result<(), &'static str> {
        use Reloc::*;
        let is_branch = matches!(before, [.., 0xe8 | 0xe9] | [.., 0x0f, 0x80..=0x8f]);
        let is_relative = matches!(before, [.., _, operand] if operand & 0xc7 == 0x05);
        let is_wide = |opcode| is_relative && matches!(*before, [.., 0x48 | 0x4c, found, _] if found == opcode);
        let (fits, instruction) = match self {
            Call => (is_branch, "the operand of a `call` or a jump"),
            Pc32 => (is_relative || is_branch, "an operand `[rip + ...]`, or that of a `call` or a jump"),
            GotLoad => (is_wide(0x8b), "a 64-bit `mov` from `[rip + ...]` (other instructions take got_pc32)"),
            TlsVariable => (is_wide(0x8b), "a 64-bit `mov` from `[rip + ...]`"),
            GotPc32 => (is_relative, "an instruction that ends with `[rip + ...]`, or with an immediate after that"),
            TlsInitialExec => {
                (is_relative && x86_immediate(before) == 0, "an instruction that ends with `[rip + ...]`")
            }
            TlsGeneralDynamic | TlsLocalDynamic | TlsDescriptor => (is_wide(0x8d), "a 64-bit `lea` of `[rip + ...]`"),
            TlsDescriptorCall => (after.starts_with(&[0xff, 0x10]), "`call [rax]`"),
            TlsLocalExec | TlsBlockOffset => (!before.is_empty(), "an instruction's operand"),
            _ => return Ok(()),
        };
        if fits { Ok(()) } else { Err(instruction) }
    }
}

/// The size of the immediate after an operand `[rip + ...]`, given the code before its field. It knows the instructions
/// that can take a whole address from memory: 64-bit arithmetic, and `pinsrq` in both its encodings.
pub fn x86_immediate(before: &[u8]) -> i64 {
    match before {
        [.., 0x48 | 0x4c, 0x6b | 0x83, _] | [.., 0x0f, 0x3a, 0x22, _] | [.., 0xc4, _, _, 0x22, _] => 1,
        [.., 0x62, _, _, _, 0x22, _] => 1,
        [.., 0x48 | 0x4c, 0x69 | 0x81 | 0xc7 | 0xf7, _] => 4,
        _ => 0,
    }
}
