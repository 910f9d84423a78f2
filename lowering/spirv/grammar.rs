//! Tells which words of an instruction are ids.
//!
//! Nothing in the binary marks them: the opcode, earlier operands, a value's type and the extended instruction set all
//! have a say. The tables are rspirv's. Its parser is not used, since damaged input makes it panic.

use std::collections::HashMap;

use rspirv::dr;
use rspirv::grammar::{self, ExtInstOp, InstructionTable, LogicalOperand, OperandKind as Kind, OperandQuantifier};
use rspirv::spirv::{self, Op};

pub type Id = u32;

pub const VERSION_1_4: u32 = 0x1_0400;

pub fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&spirv::MAGIC_NUMBER.to_le_bytes()) || bytes.starts_with(&spirv::MAGIC_NUMBER.to_be_bytes())
}

#[derive(Clone, PartialEq, Eq, Hash)]
pub struct Instruction {
    pub op: Op,
    pub words: Vec<Word>,
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Word {
    pub kind: Kind,
    pub value: u32,
}

pub enum Fault {
    /// Something that the tables lack, perhaps from a later version of SPIR-V.
    Unknown(String),
    Damaged(String),
}

/// The parts of a module, in their order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Section {
    Capabilities,
    Extensions,
    InstructionSets,
    MemoryModel,
    EntryPoints,
    ExecutionModes,
    Sources,
    Names,
    Processes,
    Annotations,
    Globals,
    Functions,
}

impl Section {
    /// The section of an instruction that is outside any function, or starts one.
    pub fn of(op: Op) -> Self {
        match op {
            Op::Capability => Self::Capabilities,
            Op::Extension => Self::Extensions,
            Op::ExtInstImport => Self::InstructionSets,
            Op::MemoryModel | Op::SamplerImageAddressingModeNV => Self::MemoryModel,
            Op::EntryPoint => Self::EntryPoints,
            Op::ExecutionMode | Op::ExecutionModeId => Self::ExecutionModes,
            Op::String | Op::Source | Op::SourceContinued | Op::SourceExtension => Self::Sources,
            Op::Name | Op::MemberName => Self::Names,
            Op::ModuleProcessed => Self::Processes,
            _ if op.is_annotation() => Self::Annotations,
            Op::Function => Self::Functions,
            _ => Self::Globals,
        }
    }
}

impl Word {
    pub fn is_id(self) -> bool {
        matches!(self.kind, Kind::IdResult | Kind::IdResultType | Kind::IdRef | Kind::IdScope | Kind::IdMemorySemantics)
    }
}

impl Instruction {
    pub fn new(op: Op, operands: impl IntoIterator<Item = (Kind, u32)>) -> Self {
        Self { op, words: operands.into_iter().map(|(kind, value)| Word { kind, value }).collect() }
    }

    /// The instruction's binary words, with each id mapped by `number`.
    pub fn encoded(&self, number: impl Fn(Id) -> Id) -> impl Iterator<Item = u32> {
        let operands = self.words.iter().map(move |word| if word.is_id() { number(word.value) } else { word.value });
        std::iter::once((self.words.len() as u32 + 1) << 16 | self.op as u32).chain(operands)
    }

    pub fn ids(&self) -> impl Iterator<Item = Id> {
        self.words.iter().filter(|word| word.is_id()).map(|word| word.value)
    }

    pub fn rename(&mut self, mut new: impl FnMut(Id) -> Id) {
        self.words.iter_mut().filter(|word| word.is_id()).for_each(|word| word.value = new(word.value));
    }

    /// An operand's word, or zero.
    pub fn at(&self, index: usize) -> u32 {
        self.words.get(index).map_or(0, |word| word.value)
    }

    pub fn first(&self, kind: Kind) -> Option<u32> {
        self.words.iter().find(|word| word.kind == kind).map(|word| word.value)
    }

    pub fn result(&self) -> Option<Id> {
        self.first(Kind::IdResult)
    }

    /// The instruction's first string operand.
    pub fn text(&self) -> Vec<u8> {
        let words = self.words.iter().filter(|word| word.kind == Kind::LiteralString);
        words.flat_map(|word| word.value.to_le_bytes()).take_while(|&byte| byte != 0).collect()
    }

    pub fn is_decoration(&self, decoration: spirv::Decoration) -> bool {
        self.op == Op::Decorate && self.at(1) == decoration as u32
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.op, Op::Variable | Op::UntypedVariableKHR)
    }
}

/// Updates `line`, the `OpLine` that is in effect, for one more instruction.
pub fn follow_line(line: &mut Option<Instruction>, instruction: &Instruction) {
    match instruction.op {
        Op::Line => *line = Some(instruction.clone()),
        op if op == Op::NoLine || grammar::reflect::is_block_terminator(op) => *line = None,
        _ => {}
    }
}

/// A string as operands.
pub fn string(text: &[u8]) -> Vec<(Kind, u32)> {
    let padded = [text, &[0; 4]].concat();
    padded.as_chunks().0.iter().map(|&bytes| (Kind::LiteralString, u32::from_le_bytes(bytes))).collect()
}

/// The name of an operand's value, for the kinds that people look for.
pub fn enumerant(Word { kind, value }: Word) -> Option<String> {
    macro_rules! one_of {
        ($($kind:ident)*) => {
            match kind {
                $(Kind::$kind => spirv::$kind::from_u32(value).map(|known| format!("{known:?}")),)*
                _ => None,
            }
        };
    }
    one_of! {
        Capability AddressingModel MemoryModel ExecutionModel ExecutionMode SourceLanguage StorageClass Decoration
        BuiltIn LinkageType FunctionParameterAttribute Dim ImageFormat AccessQualifier GroupOperation
    }
}

/// What a module's earlier instructions say about its later ones.
#[derive(Default)]
pub struct Grammar {
    /// How many words a literal takes, by the id of an integer type wider than 32 bits, or of a value of such a type.
    widths: HashMap<Id, usize>,
    /// The extended sets that have literal operands.
    sets: HashMap<Id, &'static InstructionTable<ExtInstOp>>,
}

impl Grammar {
    pub fn read(&mut self, opcode: u32, values: &[u32]) -> Result<Instruction, Fault> {
        let entry = entry(opcode)?;
        let mut instruction = Instruction { op: entry.opcode, words: Vec::with_capacity(values.len()) };
        let damaged = |what| Fault::Damaged(format!("Op{} has too {what} operands", entry.opname));
        // The operands that are still expected, as a stack.
        let mut expected: Vec<_> = entry.operands.iter().rev().cloned().collect();
        while let rest @ [value, ..] = &values[instruction.words.len()..] {
            let LogicalOperand { kind, quantifier } =
                expected.pop().or_else(|| surplus(&instruction)).ok_or_else(|| damaged("many"))?;
            if quantifier == OperandQuantifier::ZeroOrMore {
                expected.push(LogicalOperand { kind, quantifier });
            }
            let kinds = match kind {
                Kind::LiteralString => {
                    vec![kind; rest.iter().take_while(|word| !word.to_le_bytes().contains(&0)).count() + 1]
                }
                Kind::LiteralContextDependentNumber => vec![kind; rest.len()],
                Kind::PairIdRefIdRef => vec![Kind::IdRef; 2],
                Kind::PairIdRefLiteralInteger => vec![Kind::IdRef, Kind::LiteralInteger],
                Kind::PairLiteralIntegerIdRef => {
                    let width = self.widths.get(&instruction.at(0)).map_or(1, |width| rest.len().min(*width));
                    [vec![Kind::LiteralInteger; width], vec![Kind::IdRef]].concat()
                }
                _ => vec![kind],
            };
            let taken = rest.get(..kinds.len()).ok_or_else(|| damaged("few"))?;
            instruction.words.extend(kinds.into_iter().zip(taken).map(|(kind, &value)| Word { kind, value }));
            if let Some(own) = self.nested(kind, &instruction, *value)? {
                expected = own
                    .iter()
                    .rev()
                    .filter(|each| !matches!(each.kind, Kind::IdResult | Kind::IdResultType))
                    .cloned()
                    .collect();
            }
            expected.extend(parameters(kind, *value)?.into_iter().rev());
        }
        if expected.iter().any(|operand| operand.quantifier == OperandQuantifier::One) {
            return Err(damaged("few"));
        }
        self.learn(&instruction);
        Ok(instruction)
    }

    /// If this operand is the opcode within an `OpSpecConstantOp` or an `OpExtInst`, the operands that the opcode
    /// takes.
    fn nested(&self, kind: Kind, outer: &Instruction, value: u32) -> Result<Option<&'static [LogicalOperand]>, Fault> {
        Ok(match (kind, self.sets.get(&outer.at(2))) {
            (Kind::LiteralSpecConstantOpInteger, _) => Some(entry(value)?.operands),
            (Kind::LiteralExtInstInteger, Some(set)) => {
                let unknown = || Fault::Unknown(format!("extended instruction {value}"));
                Some(set.lookup_opcode(value).ok_or_else(unknown)?.operands)
            }
            _ => None,
        })
    }

    fn learn(&mut self, instruction: &Instruction) {
        let Some(id) = instruction.result() else { return };
        let width = match instruction.op {
            Op::TypeInt => Some(instruction.at(1).div_ceil(32) as usize).filter(|width| *width > 1),
            _ => instruction.first(Kind::IdResultType).and_then(|kind| self.widths.get(&kind).copied()),
        };
        self.widths.extend(width.map(|width| (id, width)));
        if instruction.op == Op::ExtInstImport {
            self.sets.extend(match &*instruction.text() {
                b"OpenCL.std" => Some((id, &grammar::OPENCL_STD_100_INSTRUCTION_TABLE)),
                b"OpenCL.DebugInfo.100" => Some((id, &grammar::OPENCL_DEBUGINFO_100_INSTRUCTION_TABLE)),
                b"DebugInfo" => Some((id, &grammar::DEBUGINFO_INSTRUCTION_TABLE)),
                b"TOSA.001000.1" => Some((id, &grammar::TOSA_001000_1_INSTRUCTION_TABLE)),
                _ => None,
            });
        }
    }
}

fn entry(opcode: u32) -> Result<&'static grammar::Instruction<'static>, Fault> {
    grammar::INSTRUCTION_TABLE.lookup_opcode(opcode).ok_or_else(|| Fault::Unknown(format!("opcode {opcode}")))
}

/// Some decorations, modes and controls take more operands than the tables say. The opcode tells their kind.
fn surplus(instruction: &Instruction) -> Option<LogicalOperand> {
    let kind = match instruction.op {
        Op::DecorateId | Op::MemberDecorateIdEXT | Op::ExecutionModeId => Kind::IdRef,
        Op::Decorate | Op::MemberDecorate | Op::ExecutionMode | Op::LoopMerge => Kind::LiteralInteger,
        Op::DecorateString | Op::MemberDecorateString => Kind::LiteralString,
        _ => return None,
    };
    Some(LogicalOperand { kind, quantifier: OperandQuantifier::ZeroOrMore })
}

/// The operands that an enumerant or a mask brings with it.
fn parameters(kind: Kind, value: u32) -> Result<Vec<LogicalOperand>, Fault> {
    let of_bit: fn(u32) -> Option<dr::Operand> = match kind {
        Kind::Decoration => {
            return Ok(
                spirv::Decoration::from_u32(value).map_or(Vec::new(), |it| dr::Operand::from(it).additional_operands())
            );
        }
        Kind::ExecutionMode => {
            return Ok(spirv::ExecutionMode::from_u32(value)
                .map_or(Vec::new(), |it| dr::Operand::from(it).additional_operands()));
        }
        Kind::ImageOperands => |bit| spirv::ImageOperands::from_bits(bit).map(Into::into),
        Kind::LoopControl => |bit| spirv::LoopControl::from_bits(bit).map(Into::into),
        Kind::MemoryAccess => |bit| spirv::MemoryAccess::from_bits(bit).map(Into::into),
        Kind::TensorAddressingOperands => |bit| spirv::TensorAddressingOperands::from_bits(bit).map(Into::into),
        Kind::TensorOperands => |bit| spirv::TensorOperands::from_bits(bit).map(Into::into),
        _ => return Ok(Vec::new()),
    };
    // A mask's operands follow in the order of its bits. rspirv does not keep that order, so it is asked bit by bit.
    let mut operands = Vec::new();
    for bit in (0..32).map(|bit| 1 << bit).filter(|bit| value & bit != 0) {
        let operand = of_bit(bit).ok_or_else(|| Fault::Unknown(format!("{kind:?} {bit:#x}")))?;
        operands.extend(operand.additional_operands());
    }
    Ok(operands)
}
