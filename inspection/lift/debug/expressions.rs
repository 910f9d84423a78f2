//! DWARF expressions as the model's locations and operations. Only what has no word there stays in DWARF's bytes.

use gimli::{AttributeValue, Operation as Op, UnitOffset};
use smallvec::SmallVec;

use super::Lifter;
use super::tree::{Die, Expression};
use super::types::number_type;
use crate::dwarf::codes::PLAIN_OPERATIONS;
use crate::dwarf::read::Slice;
use crate::model::object::check;
use crate::model::object::encoding::Encoding;
use crate::model::object::operation::Operation;
use crate::model::object::register::Machine;
use crate::model::object::storage::{Held, Piece};
use crate::model::object::symbol::Symbol;

pub const LOCATIONS: &str = "locations of variables";

/// An operation, and its bytes.
type Step<'a> = (Op<Slice<'a>>, &'a [u8]);

impl<'a> Lifter<'a, '_> {
    fn steps(&self, die: Die<'a>, expression: Expression<'a>) -> Option<SmallVec<[Step<'a>; 8]>> {
        self.tree.spend(1 + expression.0.len() / 4).ok()?;
        let (mut rest, mut steps, encoding) = (expression.0, SmallVec::new(), die.unit().encoding());
        while !rest.is_empty() {
            let before = rest.slice();
            let operation = Op::parse(&mut rest, encoding).ok()?;
            steps.push((operation, &before[..before.len() - rest.len()]));
        }
        Some(steps)
    }

    /// Where a location description of this entry says that a value is, if that can be stated. A piece that cannot is
    /// counted.
    pub(super) fn storage(&mut self, die: Die<'a>, expression: Expression<'a>) -> Option<Held> {
        let mut steps = self.steps(die, expression)?;
        steps.retain(|(operation, _)| *operation != Op::Uninitialized);
        if !steps.iter().any(|(operation, _)| matches!(operation, Op::Piece { .. })) {
            return self.place(die, &steps);
        }
        let (mut pieces, mut bit_offset) = (Vec::new(), 0_u64);
        for piece in steps.split_inclusive(|(operation, _)| matches!(operation, Op::Piece { .. })) {
            let [place @ .., (Op::Piece { size_in_bits: bits, bit_offset: shift }, _)] = piece else { return None };
            if !place.is_empty() {
                match self.place(die, place).and_then(|location| shifted(location, shift.unwrap_or(0))) {
                    Some(location) => pieces.push(Piece { bit_offset, bits: *bits, location }),
                    None => self.omitted.debug(LOCATIONS, 1),
                }
            }
            bit_offset = bit_offset.checked_add(*bits)?;
        }
        Some(Held::Pieces(pieces.into()))
    }

    /// The operations of an expression that gives a value. A register stands for what it holds.
    pub(super) fn computation(&self, die: Die<'a>, expression: Expression<'a>) -> Option<Vec<Operation>> {
        match &self.steps(die, expression)?[..] {
            [(Op::Register { register }, _)] => Some(vec![self.register(register.0)?]),
            [steps @ .., (Op::StackValue, _)] | steps => self.operations(die, steps),
        }
    }

    fn place(&self, die: Die<'a>, steps: &[Step<'a>]) -> Option<Held> {
        match steps {
            [] => Some(Held::Pieces(Box::default())),
            [(Op::Register { register }, bytes)] => Some(match self.register(register.0) {
                Some(Operation::Register(register)) => Held::Register(register),
                Some(other) => Held::Computed([other].into()),
                None => Held::Dwarf(bytes.to_vec()),
            }),
            [(Op::ImplicitValue { data }, _)] => Some(Held::Bytes(data.to_vec())),
            [(Op::ImplicitPointer { value, byte_offset }, _)] => {
                let variable = die.follow(AttributeValue::DebugInfoRef(*value))?.index;
                Some(Held::PointerTo { variable, offset: (*byte_offset).try_into().ok()? })
            }
            [steps @ .., (Op::StackValue, _)] => self.operations(die, steps).map(|operations| self.value(operations)),
            _ => self.operations(die, steps).map(|operations| self.memory(operations)),
        }
    }

    fn is_wasm_global(&self, name: &str) -> bool {
        self.object.find(name).is_some_and(|id| self.object.symbol(id).is_wasm_global())
    }

    fn value(&self, operations: Vec<Operation>) -> Held {
        match operations[..] {
            [Operation::Constant(value)] => Held::Constant(value),
            [Operation::EntryValue(register)] => Held::EntryValue(register),
            [Operation::Local(local)] => Held::Local(local),
            [Operation::Operand(index)] => Held::Operand(index),
            [Operation::Symbol(ref name)] if self.is_wasm_global(name) => {
                Held::Symbol { name: name[..].into(), offset: 0 }
            }
            _ => Held::Computed(operations.into()),
        }
    }

    fn memory(&self, operations: Vec<Operation>) -> Held {
        let (base, offset) = match &operations[..] {
            [base] => (base, 0),
            [base, Operation::Constant(offset), Operation::Add] => (base, *offset),
            _ => return Held::Addressed(operations.into()),
        };
        let is_general = |register| Machine::of(self.object.arch()).is_general(register);
        match (base, i32::try_from(offset), u32::try_from(offset)) {
            (Operation::FrameBase, Ok(offset), _) => Held::Frame(offset),
            (Operation::Cfa, Ok(offset), _) => Held::Cfa(offset),
            (Operation::StackPointer, Ok(offset), _) => Held::Stack(offset),
            (&Operation::Register(register), Ok(offset), _) if is_general(register) => {
                Held::Memory { register, offset }
            }
            (&Operation::Local(local), _, Ok(offset)) => Held::LocalMemory { local, offset },
            (Operation::Symbol(name), _, Ok(offset))
                if !self.is_wasm_global(name) && check::defined(self.object, name, offset).is_ok() =>
            {
                Held::Symbol { name: name[..].into(), offset }
            }
            _ => Held::Addressed(operations.into()),
        }
    }

    fn operations(&self, die: Die<'a>, mut steps: &[Step<'a>]) -> Option<Vec<Operation>> {
        // A branch counts bytes, so what it passes over must keep its encoding.
        if steps.iter().any(|(operation, _)| matches!(operation, Op::Bra { .. } | Op::Skip { .. })) {
            return Some(vec![Operation::Dwarf(steps.iter().flat_map(|(_, bytes)| *bytes).copied().collect())]);
        }
        let (mut all, mut is_typed) = (Vec::new(), false);
        while let [step, rest @ ..] = steps {
            if let Some((symbol, offset, rest)) = self.symbol(die, steps) {
                check::defined(self.object, &symbol.name, 0).ok()?;
                self.tree.spend_on_text(symbol.name.len()).ok()?;
                all.push(Operation::Symbol(symbol.name.clone()));
                add(&mut all, offset as i64);
                steps = rest;
                continue;
            }
            match step.0 {
                Op::RegisterOffset { register, offset, base_type: UnitOffset(0) }
                    if let Some(base) = self.register(register.0) =>
                {
                    all.push(base);
                    add(&mut all, offset);
                }
                Op::FrameOffset { offset } => {
                    all.push(Operation::FrameBase);
                    add(&mut all, offset);
                }
                // Unlike `Add`, this takes a value of any type.
                Op::PlusConstant { value } if !is_typed => add(&mut all, value as i64),
                Op::Nop => {}
                _ => all.push(self.operation(die, step)?),
            }
            use Operation::{Convert, Reinterpret, TypedConstant, TypedLoad, TypedRegister};
            is_typed |= matches!(
                all.last(),
                Some(Convert(..) | Reinterpret(..) | TypedConstant(..) | TypedLoad(..) | TypedRegister(..))
            );
            steps = rest;
        }
        (!all.is_empty()).then_some(all)
    }

    /// If the steps start with the address of a symbol or the value of a wasm global: that, an offset, and the rest.
    fn symbol<'s>(&self, die: Die<'a>, steps: &'s [Step<'a>]) -> Option<(&Symbol, u64, &'s [Step<'a>])> {
        let address = |operation: &Op<Slice<'a>>| match *operation {
            Op::Address { address } => Some(address),
            Op::AddressIndex { index } | Op::ConstantIndex { index } => die.unit().address(index).ok(),
            _ => None,
        };
        let found =
            |address: u64, rest| self.places.symbol_at(address).map(|(id, at)| (self.object.symbol(id), at, rest));
        match steps {
            [(Op::UnsignedConstant { value }, _), (Op::TLS, _), rest @ ..] => {
                found(*value, rest).filter(|(symbol, ..)| symbol.kind.is_thread_local())
            }
            [(first, _), (Op::TLS, _), rest @ ..] => {
                found(address(first)?, rest).filter(|(symbol, ..)| symbol.kind.is_thread_local())
            }
            // wasm adds `__tls_base` to a thread-local's offset, and `__memory_base` to a library's addresses.
            [(Op::WasmGlobal { .. }, _), (second, _), (Op::Plus, _), rest @ ..]
                if let Some(address) = address(second) =>
            {
                found(address, rest)
            }
            [(Op::WasmGlobal { index }, _), rest @ ..] => {
                found((*index).into(), rest).filter(|(symbol, ..)| symbol.is_wasm_global())
            }
            [(first, _), rest @ ..] => {
                let start = address(first)?;
                // LLVM merges neighbouring variables into one block, in which each has its own symbol.
                let merged = match rest {
                    [(Op::PlusConstant { value }, _), after @ ..] => found(start.wrapping_add(*value), after),
                    _ => None,
                };
                merged.filter(|&(_, offset, _)| offset == 0).or_else(|| found(start, rest))
            }
            [] => None,
        }
    }

    /// The operation that pushes what a register holds.
    fn register(&self, number: u16) -> Option<Operation> {
        let machine = Machine::of(self.object.arch());
        if machine.has_frames() && number == u16::from(machine.stack_pointer) {
            return Some(Operation::StackPointer);
        }
        self.registers.get(usize::from(number)).copied().flatten().map(Operation::Register)
    }

    fn operation(&self, die: Die<'a>, (operation, bytes): &Step<'a>) -> Option<Operation> {
        let number = |offset| -> Option<(Encoding, u8)> { number_type(die.follow(AttributeValue::UnitRef(offset))?) };
        let register =
            |number| if let Operation::Register(register) = self.register(number)? { Some(register) } else { None };
        let own_bytes = || Operation::Dwarf(bytes.to_vec());
        Some(match *operation {
            Op::UnsignedConstant { value } => Operation::Constant(value as i64),
            Op::SignedConstant { value } => Operation::Constant(value),
            Op::Pick { index } => Operation::Pick(index),
            Op::WasmLocal { index } => Operation::Local(index),
            Op::WasmStack { index } => Operation::Operand(index),
            Op::Deref { base_type: UnitOffset(0), size, space: false } => Operation::Load(size),
            Op::Deref { base_type, space: false, .. } => {
                number(base_type).map(|(kind, size)| Operation::TypedLoad(kind, size))?
            }
            Op::Convert { base_type: UnitOffset(0) } => Operation::ConvertToWord,
            Op::Convert { base_type } => number(base_type).map(|(kind, size)| Operation::Convert(kind, size))?,
            Op::Reinterpret { base_type: UnitOffset(0) } => Operation::ReinterpretAsWord,
            Op::Reinterpret { base_type } => {
                number(base_type).map(|(kind, size)| Operation::Reinterpret(kind, size))?
            }
            Op::TypedLiteral { base_type, value } => Operation::TypedConstant(number(base_type)?.0, value.to_vec()),
            Op::RegisterOffset { register: holder, base_type: base_type @ UnitOffset(1..), .. } => {
                let (encoding, size) = number(base_type)?;
                Operation::TypedRegister(register(holder.0)?, encoding, size)
            }
            Op::EntryValue { expression } => match self.steps(die, gimli::Expression(expression))?[..] {
                [
                    (
                        Op::Register { register: holder }
                        | Op::RegisterOffset { register: holder, base_type: UnitOffset(1..), .. },
                        _,
                    ),
                ] => register(holder.0).map_or_else(own_bytes, Operation::EntryValue),
                _ => own_bytes(),
            },
            Op::ParameterRef { offset } => {
                Operation::OmittedArgument(ordinal(die.follow(AttributeValue::UnitRef(offset))?))
            }
            // The model's check refuses bytes that hold an address or a reference.
            _ => {
                let plain = PLAIN_OPERATIONS.iter().find(|(_, opcode)| **bytes == [opcode.0]);
                plain.map_or_else(own_bytes, |(plain, _)| plain.clone())
            }
        })
    }
}

/// Which of its function's parameters an entry is.
pub fn ordinal(parameter: Die<'_>) -> u32 {
    let earlier = parameter.parent().children().take_while(|sibling| sibling.index < parameter.index);
    earlier.filter(|sibling| sibling.tag() == parameter.tag()).count() as u32
}

fn add(operations: &mut Vec<Operation>, offset: i64) {
    match &mut operations[..] {
        _ if offset == 0 => {}
        [.., Operation::Constant(earlier), Operation::Add] => *earlier = earlier.wrapping_add(offset),
        _ => operations.extend([Operation::Constant(offset), Operation::Add]),
    }
}

/// A piece that starts some bits up in its register, as `ah` does.
fn shifted(location: Held, bits: u64) -> Option<Held> {
    match location {
        _ if bits == 0 => Some(location),
        Held::Register(register) if bits < 64 => {
            let operations = [Operation::Register(register), Operation::Constant(bits as i64), Operation::ShiftRight];
            Some(Held::Computed(operations.into()))
        }
        _ => None,
    }
}
