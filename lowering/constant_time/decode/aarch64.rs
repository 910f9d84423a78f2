//! A64's instructions, as yaxpeax decodes them. It lacks SVE and the memory copies, which are sorted here by their
//! groups in the Arm ARM's "A64 instruction set encoding".

use yaxpeax_arch::{Decoder as _, U8Reader};
use yaxpeax_arm::armv8::a64::{InstDecoder, Opcode, Operand, SizeCode};

use super::{Address, Destination, Flow, Instruction, Memory, Source, bits};

type Decoded = yaxpeax_arm::armv8::a64::Instruction;

const NOP: u32 = 0xd503_201f;
const MOV_X15_X30: u32 = 0xaa1e_03ef;
/// The zero register, or the stack pointer.
const ZERO: u16 = 31;
const LINK: u8 = 30;

pub fn decode(word: u32, at: i64) -> Option<Instruction> {
    let plain = Instruction { size: 4, ..Instruction::default() };
    let field = |low| 1 << bits(word, low, 5);
    if bits(word, 25, 4) == 0b0010 {
        return Some(Instruction { hazard: scalable(word)?.map(String::from), clobbers: field(0), ..plain });
    } else if word & 0x3b20_0c00 == 0x1900_0400 {
        // The `cpy` and `set` families.
        return Some(Instruction { clobbers: field(0) | field(5) | field(16), ..plain });
    }
    let decoded = InstDecoder::default().decode(&mut U8Reader::new(&word.to_le_bytes())).ok()?;
    (decoded.opcode != Opcode::Invalid).then(|| Instruction {
        hazard: hazard(word, decoded.opcode),
        is_padding: word == NOP,
        flow: flow(&decoded, at),
        memory: memory(&decoded, at),
        result: result(word, &decoded, at),
        clobbers: clobbers(&decoded),
        ..plain
    })
}

fn hazard(word: u32, opcode: Opcode) -> Option<String> {
    use Opcode::*;
    let is_simd_or_float = bits(word, 25, 3) == 0b111;
    match opcode {
        SDIV | UDIV | SCVTF | UCVTF | BFCVT | URECPE | URSQRTE => Some(opcode.to_string()),
        FMOV | FCSEL | FABS | FNEG => None,
        // yaxpeax misnames these.
        FMLAL | FMLSL if bits(word, 29, 1) == 1 => Some(format!("{opcode}2")),
        FMINMNP => Some("fminnmp".into()),
        _ => is_simd_or_float.then(|| opcode.to_string()).filter(|name| name.starts_with('f')),
    }
}

/// SVE's hazards. Each class has a mask, what the mask leaves, and the lowest bit of the field that picks one of its names.
const SCALABLE_CLASSES: [(u32, u32, u32, &str); 31] = [
    (0xffbc_e000, 0x0494_0000, 16, "sdiv udiv sdivr udivr"),
    (0xfffe_e000, 0x4480_a000, 16, "urecpe ursqrte"),
    (0xff20_8000, 0x6400_0000, 0, "fcmla"),
    (0xff20_f800, 0x6420_0000, 10, "fmla fmls"),
    (0xff20_fc00, 0x6420_2000, 0, "fmul"),
    (0xff20_f000, 0x6500_0000, 10, "fadd fsub fmul ftsmul"),
    (0xff20_f800, 0x6500_1800, 10, "frecps frsqrts"),
    (0xff3f_e000, 0x6500_2000, 0, "faddv"),
    (0xff3c_e000, 0x6504_2000, 16, "fmaxnmv fminnmv fmaxv fminv"),
    (0xff3e_fc00, 0x650e_3000, 16, "frecpe frsqrte"),
    (0xff3f_e000, 0x6510_2000, 4, "fcmge fcmgt"),
    (0xff3f_e000, 0x6511_2000, 4, "fcmlt fcmle"),
    (0xff3e_e010, 0x6512_2000, 16, "fcmeq fcmne"),
    (0xff3f_e000, 0x6518_2000, 0, "fadda"),
    (0xff20_e000, 0x6500_4000, 4, "fcmge fcmgt"),
    (0xff20_e000, 0x6500_6000, 4, "fcmeq fcmne"),
    (0xff20_e000, 0x6500_c000, 4, "fcmuo facge"),
    (0xff20_e010, 0x6500_e010, 0, "facgt"),
    (0xff38_e000, 0x6500_8000, 16, "fadd fsub fmul fsubr fmaxnm fminnm fmax fmin"),
    (0xff3e_e000, 0x6508_8000, 16, "fabd fscale"),
    (0xff3e_e000, 0x650c_8000, 16, "fdivr fdiv"),
    (0xff38_e3c0, 0x6518_8000, 16, "fadd fsub fmul fsubr fmaxnm fminnm fmax fmin"),
    (0xff3c_e000, 0x6500_a000, 16, "frintn frintp frintm frintz"),
    (0xff3f_e000, 0x6504_a000, 0, "frinta"),
    (0xff3e_e000, 0x6506_a000, 16, "frintx frinti"),
    (0xffbe_e000, 0x6588_a000, 0, "fcvt"),
    (0xfffe_e000, 0x65ca_a000, 0, "fcvt"),
    (0xff3e_e000, 0x650c_a000, 16, "frecpx fsqrt"),
    (0xff38_e000, 0x6510_a000, 16, "scvtf ucvtf"),
    (0xff38_e000, 0x6518_a000, 16, "fcvtzs fcvtzu"),
    (0xff20_0000, 0x6520_0000, 13, "fmla fmls fnmla fnmls fmad fmsb fnmad fnmsb"),
];

/// An SVE instruction's mnemonic, if it is a hazard. The rarer floating-point ones are not known.
fn scalable(word: u32) -> Option<Option<&'static str>> {
    let is_float = word >> 29 == 0b011;
    match SCALABLE_CLASSES.iter().find(|&&(mask, class, ..)| word & mask == class && bits(word, 22, 2) != 0) {
        Some(&(.., low, names)) => names.split(' ').nth((word >> low) as usize % names.split(' ').count()).map(Some),
        None => (!is_float).then_some(None),
    }
}

fn register(operand: Operand) -> Option<u8> {
    use Operand::{RegShift, Register, RegisterOrSP};
    let (Register(_, number) | RegisterOrSP(_, number) | RegShift(.., number)) = operand else { return None };
    (number < ZERO).then_some(number as u8)
}

fn place(decoded: &Decoded, at: i64) -> Option<i64> {
    decoded
        .operands
        .iter()
        .find_map(|it| if let Operand::PCOffset(distance) = *it { Some(at + distance) } else { None })
}

fn flow(decoded: &Decoded, at: i64) -> Flow {
    use Opcode::*;
    let pointer = || Destination::Register(register(decoded.operands[0]).unwrap_or(ZERO as u8), 0);
    match (decoded.opcode, place(decoded, at)) {
        (B, Some(place)) => Flow::Jump(Destination::Place(place)),
        (BL, Some(place)) => Flow::Call(Destination::Place(place)),
        (Bcc(_) | BCcc(_) | CBZ | CBNZ | TBZ | TBNZ, Some(place)) => Flow::Branch(place),
        (BR | BRAA | BRAAZ | BRAB | BRABZ, _) => Flow::Jump(pointer()),
        (BLR | BLRAA | BLRAAZ | BLRAB | BLRABZ, _) => Flow::Call(pointer()),
        (RET, _) if register(decoded.operands[0]) != Some(LINK) => Flow::Jump(pointer()),
        (RET | RETAA | RETAB | RETAASPPC | RETABSPPC | RETAASPPCR | RETABSPPCR, _) => Flow::Stop,
        (ERET | ERETAA | ERETAB | DRPS | UDF, _) => Flow::Stop,
        (BRK | HLT | SVC, _) => Flow::Pause,
        _ => Flow::Next,
    }
}

/// For a load of one integer: its size, and whether it is signed.
fn load(decoded: &Decoded) -> Option<(u8, bool)> {
    Some(match (decoded.opcode, decoded.operands[0]) {
        (Opcode::LDR, Operand::Register(SizeCode::X, _)) => (8, false),
        (Opcode::LDR, Operand::Register(SizeCode::W, _)) => (4, false),
        (Opcode::LDRSW, _) => (4, true),
        (Opcode::LDRH | Opcode::LDRSH, _) => (2, decoded.opcode == Opcode::LDRSH),
        (Opcode::LDRB | Opcode::LDRSB, _) => (1, decoded.opcode == Opcode::LDRSB),
        _ => return None,
    })
}

fn memory(decoded: &Decoded, at: i64) -> Option<Memory> {
    let based = |base: u16, index: Option<u16>, displacement: i32| {
        Some(Address::Registers([Some(base as u8), index.map(|index| index as u8)], displacement.into()))
    };
    let address = decoded.operands.iter().find_map(|operand| match *operand {
        Operand::PCOffset(distance) if matches!(decoded.opcode, Opcode::LDR | Opcode::LDRSW) => {
            Some(Address::Place(at + distance))
        }
        Operand::RegRegOffset(base, index, ..) => based(base, Some(index), 0),
        Operand::RegPreIndex(base, displacement, _) => based(base, None, displacement),
        Operand::RegPostIndex(base, _) | Operand::RegPostIndexReg(base, _) => based(base, None, 0),
        _ => None,
    })?;
    let (size, is_signed) = match decoded.operands[0] {
        // The sizes are listed in order, from a byte on.
        Operand::SIMDRegister(size, _) => (1 << size as u8, false),
        _ => load(decoded).unwrap_or((4, false)),
    };
    Some(Memory { address, size, is_signed })
}

fn result(word: u32, decoded: &Decoded, at: i64) -> Option<(u8, Source)> {
    let [target, first, second, _] = decoded.operands;
    let source = match (decoded.opcode, second) {
        (Opcode::ADR, _) => Source::Place(place(decoded, at)?),
        (Opcode::ADRP | Opcode::MOVZ | Opcode::MOVK, _) => Source::Constant,
        (Opcode::ADD, Operand::Immediate(number)) => Source::Offset(register(first)?, number.into()),
        (Opcode::ADD, Operand::ImmShift(number, shift)) => Source::Offset(register(first)?, i64::from(number) << shift),
        (Opcode::ADD, Operand::RegShift(_, shift, ..)) => Source::Sum(register(first)?, register(second)?, shift),
        // glibc keeps its return address there, over a call.
        (Opcode::ORR, _) if word == MOV_X15_X30 => Source::Return,
        (Opcode::ORR, Operand::RegShift(_, 0, ..)) if register(first).is_none() => Source::Offset(register(second)?, 0),
        _ => load(decoded).map(|_| Source::Memory)?,
    };
    Some((register(target)?, source))
}

fn clobbers(decoded: &Decoded) -> u32 {
    use Opcode::*;
    let only_reads = matches!(decoded.opcode, STR | STRB | STRH | STUR | STP | CBZ | CBNZ | TBZ | TBNZ | CCMP | CCMN)
        || matches!(decoded.opcode, BR | BLR);
    // A pair's load and an atomic operation write their second operand.
    let has_second = matches!(decoded.operands[2], Operand::RegPreIndex(..) | Operand::RegPostIndex(..));
    let written = if only_reads { 0 } else { 1 + usize::from(has_second) };
    let bit = |number: u16| 1u32 << (number % 32);
    decoded.operands.iter().enumerate().fold(0, |mask, (index, operand)| match *operand {
        Operand::Register(_, number) | Operand::RegisterOrSP(_, number) if index < written => mask | bit(number),
        Operand::RegisterPair(_, number) => mask | bit(number) | bit(number + 1),
        Operand::RegPreIndex(base, _, true) | Operand::RegPostIndex(base, _) | Operand::RegPostIndexReg(base, _) => {
            mask | bit(base)
        }
        _ => mask,
    })
}
