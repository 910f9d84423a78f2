//! x86-64's instructions, as iced decodes them.

use iced_x86::{Code, FlowControl, Mnemonic, OpKind};

use super::{ELSEWHERE, Effect, Instruction, Operand, Transfer};
use crate::model::object::register::Register;
use crate::model::target::Arch;

pub const SP: u8 = 4;

type Decoded = iced_x86::Instruction;

pub fn decode(decoder: &mut iced_x86::Decoder<'_>, offset: u32) -> Option<Instruction> {
    decoder.set_position(offset as usize).ok()?;
    decoder.set_ip(offset.into());
    let decoded = decoder.decode();
    (!decoded.is_invalid()).then(|| Instruction { size: decoded.len() as u32, effect: effect(&decoded) })
}

fn effect(decoded: &Decoded) -> Effect {
    let target = decoded.near_branch_target() as i64;
    match decoded.flow_control() {
        FlowControl::UnconditionalBranch => Effect::Jump(target),
        FlowControl::ConditionalBranch => Effect::Branch(target),
        FlowControl::XbeginXabortXend if decoded.mnemonic() == Mnemonic::Xbegin => Effect::Branch(target),
        FlowControl::IndirectBranch if decoded.is_ip_rel_memory_operand() => Effect::Jump(ELSEWHERE),
        FlowControl::IndirectBranch => {
            Effect::Indirect(whole(decoded, 0).map_or(Operand::Unknown, |register| Operand::Offset(register, 0)))
        }
        FlowControl::Return => Effect::Return,
        FlowControl::Call | FlowControl::IndirectCall => Effect::Call,
        FlowControl::Exception => Effect::Trap,
        FlowControl::Interrupt if decoded.mnemonic() == Mnemonic::Int3 => Effect::Trap,
        _ if decoded.mnemonic() == Mnemonic::Nop => Effect::Nop,
        _ => {
            push_or_pop(decoded).or_else(|| sets(decoded)).or_else(|| moves(decoded)).unwrap_or_else(|| other(decoded))
        }
    }
}

/// The number of an operand that is a 64-bit integer register.
fn whole(decoded: &Decoded, operand: u32) -> Option<u8> {
    let register = decoded.op_register(operand);
    register.is_gpr64().then(|| register.number() as u8)
}

/// An operand that a frame could save.
fn savable(decoded: &Decoded, operand: u32) -> Option<Register> {
    let register = decoded.op_register(operand);
    if register.is_xmm() {
        return Some(Register::float(Arch::X86_64, register.number() as u8));
    }
    whole(decoded, operand).filter(|&number| number != SP).map(|number| Register::general(Arch::X86_64, number))
}

/// A memory operand that is a register plus a number.
fn address(decoded: &Decoded) -> Option<(u8, i32)> {
    let (base, none) = (decoded.memory_base(), iced_x86::Register::None);
    let is_plain = base.is_gpr64() && decoded.memory_index() == none && decoded.segment_prefix() == none;
    is_plain.then(|| (base.number() as u8, decoded.memory_displacement64() as i32))
}

fn push_or_pop(decoded: &Decoded) -> Option<Effect> {
    if decoded.code() == Code::Leaveq {
        return Some(Effect::Leave);
    }
    let step = decoded.stack_pointer_increment();
    let transfer = |offset| Transfer { registers: [savable(decoded, 0), None], base: SP, offset, step };
    match step {
        0 => None,
        ..0 => Some(Effect::Store(transfer(step))),
        _ if whole(decoded, 0) == Some(SP) => Some(Effect::Set(SP, Operand::Unknown)),
        _ => Some(Effect::Load(transfer(0))),
    }
}

fn sets(decoded: &Decoded) -> Option<Effect> {
    if decoded.code() == Code::Mov_r32_imm32 {
        let target = decoded.op0_register().number() as u8;
        return Some(Effect::Set(target, Operand::Constant(decoded.immediate32().into())));
    }
    let (target, source) = (whole(decoded, 0)?, whole(decoded, 1));
    let immediate = decoded.try_immediate(1).ok().map(|number| number as i64);
    let operand = match (decoded.mnemonic(), source, immediate) {
        (Mnemonic::Mov, Some(source), _) => Operand::Offset(source, 0),
        (Mnemonic::Mov, _, Some(number)) => Operand::Constant(number),
        (Mnemonic::Add, Some(source), _) => Operand::Sum(target, source),
        (Mnemonic::Add, _, Some(number)) => Operand::Offset(target, number),
        (Mnemonic::Sub, Some(source), _) => Operand::Difference(target, source),
        (Mnemonic::Sub, _, Some(number)) => Operand::Offset(target, -number),
        (Mnemonic::Lea, ..) if decoded.is_ip_rel_memory_operand() => {
            Operand::Place(decoded.ip_rel_memory_address() as i64)
        }
        (Mnemonic::Lea, ..) => address(decoded).map(|(base, offset)| Operand::Offset(base, offset.into()))?,
        _ => return None,
    };
    Some(Effect::Set(target, operand))
}

/// A move of a whole register to or from memory.
fn moves(decoded: &Decoded) -> Option<Effect> {
    use Mnemonic::*;
    const LEGACY: [Mnemonic; 7] = [Mov, Movaps, Movups, Movapd, Movupd, Movdqa, Movdqu];
    const VEX: [Mnemonic; 6] = [Vmovaps, Vmovups, Vmovapd, Vmovupd, Vmovdqa, Vmovdqu];
    if !LEGACY.contains(&decoded.mnemonic()) && !VEX.contains(&decoded.mnemonic()) {
        return None;
    }
    let (base, offset) = address(decoded)?;
    Some(match decoded.op0_kind() {
        OpKind::Memory => Effect::Store(Transfer::one(savable(decoded, 1)?, base, offset)),
        _ => Effect::Load(Transfer::one(savable(decoded, 0)?, base, offset)),
    })
}

fn other(decoded: &Decoded) -> Effect {
    let is_stack_pointer = |operand| decoded.op_register(operand).full_register() == iced_x86::Register::RSP;
    let moves_stack = match decoded.mnemonic() {
        Mnemonic::Cmp | Mnemonic::Test | Mnemonic::Bt => false,
        Mnemonic::Xchg | Mnemonic::Xadd => is_stack_pointer(0) || is_stack_pointer(1),
        Mnemonic::Leave => true,
        _ => is_stack_pointer(0),
    };
    if moves_stack {
        Effect::Set(SP, Operand::Unknown)
    } else if decoded.is_ip_rel_memory_operand() {
        Effect::Literal { at: decoded.ip_rel_memory_address() as i64, size: decoded.memory_size().size() as u32 }
    } else {
        Effect::Other
    }
}
