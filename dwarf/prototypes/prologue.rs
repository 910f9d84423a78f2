//! Follows the moves at the start of an x86-64 function, to learn which argument each slot of its frame receives.
//!
//! In unoptimised code, DWARF locates a parameter only by the stack slot that the prologue spills it to. This
//! interpreter knows the few instructions that compilers put before the last spill, and stops at any other. It tracks
//! only each value's first byte, so a move's width does not matter.

use foldhash::HashMap;

/// Registers, by their DWARF numbers.
pub const RBP: u16 = 6;
pub const RSP: u16 = 7;
pub const XMM0: u16 = 17;
/// The DWARF number of each general register, indexed by the number that instructions encode.
const GENERAL: [u16; 16] = [0, 2, 1, 3, RSP, RBP, 4, 5, 8, 9, 10, 11, 12, 13, 14, 15];

const MOST_INSTRUCTIONS: usize = 256;
/// A made-up offset from the CFA for the stack pointer after `and rsp, -N`, far from every real slot.
const REALIGNED: i64 = -1 << 40;

/// Where the caller put an argument.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Origin {
    Register(u16),
    /// At an offset from the CFA.
    Stack(i64),
    /// In memory that a register points to.
    Behind(u16),
    /// In memory that is pointed to from this offset from the CFA.
    BehindStack(i64),
}

#[derive(Clone, Copy)]
pub enum Value {
    Unknown,
    Argument(Origin),
    /// An address, by its offset from the CFA.
    Frame(i64),
}

impl Value {
    pub fn plus(self, offset: i64) -> Self {
        match self {
            _ if offset == 0 => self,
            Self::Frame(at) => Self::Frame(at.wrapping_add(offset)),
            _ => Self::Unknown,
        }
    }
}

#[derive(Clone, Copy)]
enum Operand {
    Register(u16),
    /// At this address.
    Memory(Value),
}

pub struct State {
    registers: [Value; XMM0 as usize + 16],
    /// What was first stored at each offset from the CFA.
    slots: HashMap<i64, Value>,
}

impl State {
    pub fn after_prologue(mut code: &[u8]) -> Self {
        let registers = std::array::from_fn(|number| Value::Argument(Origin::Register(number as u16)));
        let mut state = Self { registers, slots: HashMap::default() };
        state.write(Operand::Register(RSP), Value::Frame(-8));
        for _ in 0..MOST_INSTRUCTIONS {
            if state.step(&mut code).is_none() {
                break;
            }
        }
        state
    }

    pub fn register(&self, number: u16) -> Value {
        self.registers.get(usize::from(number)).copied().unwrap_or(Value::Unknown)
    }

    pub fn load(&self, address: Value) -> Value {
        match address {
            Value::Frame(at @ 0..) => Value::Argument(Origin::Stack(at)),
            Value::Frame(at) => self.slots.get(&at).copied().unwrap_or(Value::Unknown),
            Value::Argument(Origin::Register(number)) => Value::Argument(Origin::Behind(number)),
            Value::Argument(Origin::Stack(at)) => Value::Argument(Origin::BehindStack(at)),
            _ => Value::Unknown,
        }
    }

    fn read(&self, from: Operand) -> Value {
        match from {
            Operand::Register(number) => self.register(number),
            Operand::Memory(address) => self.load(address),
        }
    }

    fn write(&mut self, to: Operand, value: Value) {
        match to {
            Operand::Register(number) => self.registers[usize::from(number)] = value,
            Operand::Memory(Value::Frame(at)) => _ = self.slots.entry(at).or_insert(value),
            Operand::Memory(_) => {}
        }
    }

    /// Interprets and consumes one instruction. `None` if the instruction is not a known one.
    fn step(&mut self, code: &mut &[u8]) -> Option<()> {
        let prefix = take_if(code, |byte| matches!(byte, 0x66 | 0xf2 | 0xf3));
        let rex = take_if(code, |byte| byte >> 4 == 4);
        let is_escaped = take_if(code, |byte| byte == 0x0f) != 0;
        let opcode = *code.split_off_first()?;
        let named = Operand::Register(GENERAL[usize::from(opcode & 7 | rex << 3 & 8)]);
        let full_size = if prefix == 0x66 { 2 } else { 4 };
        let (to, value) = match (is_escaped, opcode) {
            // `push`
            (false, 0x50..=0x57) => {
                let (value, top) = (self.read(named), self.register(RSP).plus(-8));
                self.write(Operand::Register(RSP), top);
                (Operand::Memory(top), value)
            }
            // `and al`, which trims a boolean; `endbr64`
            (false, 0x24) | (true, 0x1e) => return code.split_off_first().map(drop),
            // `mov`, of a constant
            (false, 0xb8..=0xbf) => {
                code.split_off(..if rex & 8 != 0 { 8 } else { full_size })?;
                (named, Value::Unknown)
            }
            (false, 0xc6 | 0xc7) => {
                let (_, to) = self.operands(code, rex, [false; 2])?;
                code.split_off(..if opcode == 0xc6 { 1 } else { full_size })?;
                (to, Value::Unknown)
            }
            (false, 0x80 | 0x81 | 0x83) => {
                let (operation, (_, to)) = (code.first()? >> 3 & 7, self.operands(code, rex, [false; 2])?);
                let constant = signed(code, if opcode == 0x81 { full_size } else { 1 })?;
                (to, arithmetic(operation, self.read(to), constant)?)
            }
            // `lea`
            (false, 0x8d) => match self.operands(code, rex, [false; 2])? {
                (to, Operand::Memory(address)) => (to, address),
                _ => return None,
            },
            _ => {
                let (is_store, are_vectors) = kind_of_move(prefix, is_escaped, opcode)?;
                let (register, other) = self.operands(code, rex, are_vectors)?;
                // With no REX prefix, byte registers 4 to 7 are ah, ch, dh and bh, which are not tracked.
                let is_high = |operand| rex == 0 && matches!(operand, Operand::Register(4..=RSP));
                match (is_escaped, opcode) {
                    (false, 0x88 | 0x8a) if is_high(register) || is_high(other) => return None,
                    (true, 0xb6 | 0xbe) if is_high(other) => return None,
                    _ if is_store => (other, self.read(register)),
                    _ => (register, self.read(other)),
                }
            }
        };
        self.write(to, value);
        Some(())
    }

    /// Reads a ModRM byte and what follows it: a register, and then a register or memory.
    fn operands(&self, code: &mut &[u8], rex: u8, are_vectors: [bool; 2]) -> Option<(Operand, Operand)> {
        let number = |bits: u8, rex_bit: u8, is_vector: bool| {
            let index = bits & 7 | (rex >> rex_bit & 1) << 3;
            if is_vector { XMM0 + u16::from(index) } else { GENERAL[usize::from(index)] }
        };
        let modrm = *code.split_off_first()?;
        let (mode, register) = (modrm >> 6, Operand::Register(number(modrm >> 3, 2, are_vectors[0])));
        if mode == 3 {
            return Some((register, Operand::Register(number(modrm, 0, are_vectors[1]))));
        }
        let sib = if modrm & 7 == 4 { Some(*code.split_off_first()?) } else { None };
        let base = sib.unwrap_or(modrm);
        let has_no_base = mode == 0 && base & 7 == 5;
        let offset = signed(code, if has_no_base || mode == 2 { 4 } else { mode.into() })?;
        let is_plain = !has_no_base && sib.is_none_or(|sib| number(sib >> 3, 1, false) == RSP);
        let address = if is_plain { self.register(number(base, 0, false)).plus(offset) } else { Value::Unknown };
        Some((register, Operand::Memory(address)))
    }
}

/// For a move's opcode: whether ModRM's `reg` operand is the source, and which of the two operands are vector
/// registers.
fn kind_of_move(prefix: u8, is_escaped: bool, opcode: u8) -> Option<(bool, [bool; 2])> {
    Some(match (prefix, is_escaped, opcode) {
        (_, false, 0x88 | 0x89) => (true, [false; 2]),
        (_, false, 0x63 | 0x8a | 0x8b) | (_, true, 0xb6 | 0xb7 | 0xbe | 0xbf) => (false, [false; 2]),
        (_, true, 0x10 | 0x28) | (0x66 | 0xf3, true, 0x6f) | (0xf3, true, 0x7e) => (false, [true; 2]),
        (_, true, 0x11 | 0x13 | 0x29) | (0x66 | 0xf3, true, 0x7f) | (0x66, true, 0xd6) => (true, [true; 2]),
        (0x66, true, 0x6e | 0x7e) => (opcode == 0x7e, [true, false]),
        _ => return None,
    })
}

fn arithmetic(operation: u8, value: Value, constant: i64) -> Option<Value> {
    const ADD: u8 = 0;
    const AND: u8 = 4;
    const SUB: u8 = 5;
    match (operation, value) {
        (ADD, _) => Some(value.plus(constant)),
        (SUB, _) => Some(value.plus(-constant)),
        (AND, Value::Frame(_)) => Some(Value::Frame(REALIGNED)),
        (AND, _) if constant == 1 => Some(value),
        _ => None,
    }
}

/// The next byte if it passes the test, and else 0.
fn take_if(code: &mut &[u8], test: impl Fn(u8) -> bool) -> u8 {
    if code.first().is_some_and(|&byte| test(byte)) { code.split_off_first().map_or(0, |&byte| byte) } else { 0 }
}

fn signed(code: &mut &[u8], size: usize) -> Option<i64> {
    let bytes = code.split_off(..size)?;
    let sign = if bytes.last().is_some_and(|&top| top >= 0x80) { -1 } else { 0 };
    Some(bytes.iter().rfold(sign, |value, &byte| value << 8 | i64::from(byte)))
}
