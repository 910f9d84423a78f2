//! x86-64's instructions, as iced decodes them.

use foldhash::HashMap;
use iced_x86::{
    DecoderOptions, FlowControl, InstructionInfoFactory, InstructionInfoOptions, Mnemonic, OpAccess, OpKind, Register,
};

use super::{Address, Destination, Flow, Instruction, Memory, Source};

type Decoded = iced_x86::Instruction;

/// How the names of x87's, 3DNow!'s and AMX's floating-point operations start, and those of conversions.
const WHOLE_FAMILIES: &str = "fadd fsub fmul fdiv fiadd fisub fimul fidiv fsqrt fprem fscale frndint fsin fcos fptan \
    fpatan f2xm1 fyl2x fxtract fcom fucom ficom ftst fild fist fbld fbstp pf pi2f tdpbf16 tdpfp16 tcmm cvt";
/// How the names of SSE's and AVX's start, less a `v`. One of `FLOAT_TYPES` ends each.
const TYPED_FAMILIES: &str = "add sub mul div sqrt rcp rsqrt min max hadd hsub dp round rndscale scalef get range reduce exp2 cmp comi comx ucom f 4f";
const FLOAT_TYPES: [&str; 7] = ["ps", "pd", "ph", "ss", "sd", "sh", "bf16"];

const RET: u8 = 0xc3;

pub struct Decoder<'a> {
    bytes: &'a [u8],
    decoder: iced_x86::Decoder<'a>,
    info: InstructionInfoFactory,
    hazards: HashMap<Mnemonic, Option<String>>,
}

impl<'a> Decoder<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        let decoder = iced_x86::Decoder::new(64, bytes, DecoderOptions::NONE);
        Self { bytes, decoder, info: InstructionInfoFactory::new(), hazards: HashMap::default() }
    }

    pub fn at(&mut self, at: usize, wants_clobbers: bool) -> Option<Instruction> {
        self.decoder.set_position(at).ok()?;
        self.decoder.set_ip(at as u64);
        let decoded = Some(self.decoder.decode()).filter(|decoded| !decoded.is_invalid())?;
        let mnemonic = decoded.mnemonic();
        let hazard = self.hazards.entry(mnemonic).or_insert_with(|| hazard(mnemonic)).as_ref();
        let returns_to = top_of_stack(&decoded).filter(|_| self.bytes.get(at + decoded.len()) == Some(&RET));
        Some(Instruction {
            size: decoded.len(),
            // `cmpsd` compares both doubles and strings.
            hazard: hazard.filter(|_| !decoded.is_string_instruction()).cloned(),
            is_padding: matches!(mnemonic, Mnemonic::Nop | Mnemonic::Int3),
            is_unlikely: decoded.is_privileged() || matches!(mnemonic, Mnemonic::Retf | Mnemonic::Iretd),
            // A retpoline jumps by returning.
            flow: returns_to.map_or_else(|| flow(&decoded), |it| Flow::Jump(Destination::Register(it, 0))),
            memory: memory(&decoded),
            result: result(&decoded),
            clobbers: if wants_clobbers { self.clobbers(&decoded) } else { 0 },
        })
    }

    fn clobbers(&mut self, decoded: &Decoded) -> u32 {
        let used = self.info.info_options(decoded, InstructionInfoOptions::NO_MEMORY_USAGE).used_registers();
        let written = used.iter().filter(|it| !matches!(it.access(), OpAccess::Read | OpAccess::CondRead));
        written.filter_map(|it| number(it.register())).fold(0, |mask, register| mask | 1 << register)
    }
}

fn hazard(mnemonic: Mnemonic) -> Option<String> {
    let name = format!("{mnemonic:?}").to_lowercase();
    let plain = name.strip_prefix('v').unwrap_or(&name);
    let is_of = |families: &str| families.split(' ').any(|start| plain.starts_with(start));
    let is_typed = FLOAT_TYPES.iter().any(|ending| plain.ends_with(ending));
    (matches!(plain, "div" | "idiv") || is_of(WHOLE_FAMILIES) || is_typed && is_of(TYPED_FAMILIES)).then_some(name)
}

fn number(register: Register) -> Option<u8> {
    register.is_gpr().then(|| register.full_register().number() as u8)
}

/// The register that an instruction leaves on top of the stack.
fn top_of_stack(decoded: &Decoded) -> Option<u8> {
    let address = || (decoded.memory_base(), decoded.memory_index(), decoded.memory_displacement64());
    match decoded.mnemonic() {
        Mnemonic::Push => number(decoded.op0_register()),
        Mnemonic::Mov if address() == (Register::RSP, Register::None, 0) => number(decoded.op1_register()),
        _ => None,
    }
}

fn flow(decoded: &Decoded) -> Flow {
    let target = decoded.near_branch_target() as i64;
    let is_near = matches!(decoded.op0_kind(), OpKind::NearBranch16 | OpKind::NearBranch32 | OpKind::NearBranch64);
    let pointer = || number(decoded.op0_register()).map_or(Destination::Memory, |it| Destination::Register(it, 0));
    match decoded.flow_control() {
        FlowControl::UnconditionalBranch => Flow::Jump(Destination::Place(target)),
        FlowControl::ConditionalBranch | FlowControl::XbeginXabortXend if is_near => Flow::Branch(target),
        FlowControl::Call if is_near => Flow::Call(Destination::Place(target)),
        FlowControl::IndirectBranch => Flow::Jump(pointer()),
        FlowControl::IndirectCall => Flow::Call(pointer()),
        FlowControl::Return | FlowControl::Exception => Flow::Stop,
        FlowControl::Interrupt => Flow::Pause,
        _ if decoded.mnemonic() == Mnemonic::Hlt => Flow::Pause,
        _ => Flow::Next,
    }
}

fn address(decoded: &Decoded) -> Address {
    if decoded.is_ip_rel_memory_operand() {
        return Address::Place(decoded.ip_rel_memory_address() as i64);
    } else if decoded.is_string_instruction() {
        return Address::Registers([number(Register::RSI), None], 0);
    }
    let registers = [decoded.memory_base(), decoded.memory_index()].map(number);
    Address::Registers(registers, decoded.memory_displacement64() as i64)
}

fn memory(decoded: &Decoded) -> Option<Memory> {
    let is_accessed = !matches!(decoded.mnemonic(), Mnemonic::Lea | Mnemonic::Nop);
    (is_accessed && decoded.op_kinds().any(|kind| matches!(kind, OpKind::Memory | OpKind::MemorySegRSI))).then(|| {
        Memory {
            address: address(decoded),
            size: decoded.memory_size().size().min(64) as u8,
            is_signed: matches!(decoded.mnemonic(), Mnemonic::Movsx | Mnemonic::Movsxd),
        }
    })
}

fn result(decoded: &Decoded) -> Option<(u8, Source)> {
    use Mnemonic::{Add, Cdqe, Lea, Mov, Movsx, Movsxd, Movzx};
    if decoded.mnemonic() == Cdqe {
        return Some((0, Source::Offset(0, 0)));
    }
    let target = number(Some(decoded.op0_register()).filter(|register| register.size() >= 4)?)?;
    let source = match (decoded.mnemonic(), decoded.op1_kind()) {
        (Mov | Movsx | Movsxd | Movzx, OpKind::Memory) => Source::Memory,
        (Mov | Movsxd, OpKind::Register) => Source::Offset(number(decoded.op1_register())?, 0),
        (Mov, _) => Source::Constant,
        (Add, OpKind::Register) => Source::Sum(target, number(decoded.op1_register())?, 0),
        (Add, _) => Source::Offset(target, decoded.try_immediate(1).ok()? as i64),
        (Lea, _) => match address(decoded) {
            Address::Place(place) => Source::Place(place),
            Address::Registers([Some(base), None], displacement) => Source::Offset(base, displacement),
            Address::Registers([Some(base), Some(index)], _) => {
                Source::Sum(base, index, decoded.memory_index_scale().ilog2() as u8)
            }
            Address::Registers(..) => return None,
        },
        _ => return None,
    };
    Some((target, source))
}
