//! Reduces a neutral location to one of the few that CodeView has. It has no expressions, so most computed values have
//! none.

use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::operation::Operation;
use crate::model::object::register::Register;
use crate::model::object::storage::Held;

/// What an address counts from.
#[derive(Clone, Copy, PartialEq)]
pub enum Base {
    Register(Register),
    StackPointer,
    Cfa,
    Symbol(SymbolId),
}

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    Register(Register),
    Memory(Base, i64),
    /// In memory, at the address that is stored here.
    Indirect(Base, i64),
    Constant(i64),
}

#[derive(Clone, Copy)]
enum Value {
    Number(i64),
    Sum(Base, i64),
    /// So many bytes from memory.
    Loaded(Base, i64, u8),
}

impl Value {
    fn plus(self, number: i64) -> Option<Self> {
        match self {
            Self::Number(own) => Some(Self::Number(own.wrapping_add(number))),
            Self::Sum(base, own) => Some(Self::Sum(base, own.wrapping_add(number))),
            Self::Loaded(..) => (number == 0).then_some(self),
        }
    }

    /// The place that has this address.
    fn addressed(self) -> Option<Place> {
        match self {
            Self::Sum(base, offset) => Some(Place::Memory(base, offset)),
            Self::Loaded(base, offset, 8) => Some(Place::Indirect(base, offset)),
            _ => None,
        }
    }

    /// The place whose `size` bytes equal this.
    fn held(self, size: u64) -> Option<Place> {
        match self {
            _ if size > 8 => None,
            Self::Number(number) => Some(Place::Constant(number)),
            Self::Sum(Base::Register(register), 0) => Some(Place::Register(register)),
            Self::Loaded(base, offset, loaded) if size <= u64::from(loaded) => Some(Place::Memory(base, offset)),
            _ => None,
        }
    }
}

#[derive(Clone, Copy)]
pub struct Places<'a> {
    object: &'a Object,
    frame_base: Option<Value>,
}

impl<'a> Places<'a> {
    /// For a function whose frame base these operations compute. With none, that is the CFA.
    pub fn new(object: &'a Object, frame_base: &[Operation]) -> Self {
        let usual = Self { object, frame_base: Some(Value::Sum(Base::Cfa, 0)) };
        if frame_base.is_empty() { usual } else { Self { object, frame_base: usual.evaluate(frame_base) } }
    }

    /// Where a value of `size` bytes is, if that is one place.
    pub fn place(self, held: &Held, size: u64) -> Option<Place> {
        Some(match *held {
            Held::Register(register) => Place::Register(register),
            Held::Memory { register, offset } => Place::Memory(Base::Register(register), offset.into()),
            Held::Stack(offset) => Place::Memory(Base::StackPointer, offset.into()),
            Held::Cfa(offset) => Place::Memory(Base::Cfa, offset.into()),
            Held::Frame(offset) => self.frame_base?.plus(offset.into())?.addressed()?,
            Held::Symbol { ref name, offset } => Place::Memory(self.symbol(name)?, offset.into()),
            Held::Constant(number) => Place::Constant(number),
            Held::Bytes(ref bytes) if bytes.len() <= 8 => {
                Place::Constant(bytes.iter().rev().fold(0, |number, &byte| number << 8 | i64::from(byte)))
            }
            Held::Computed(ref operations) => match operations[..] {
                [Operation::TypedRegister(register, _, own)] if size == u64::from(own) => Place::Register(register),
                _ => self.evaluate(operations)?.held(size)?,
            },
            Held::Addressed(ref operations) => self.evaluate(operations)?.addressed()?,
            Held::Pieces(ref pieces) => match &pieces[..] {
                [only] if only.bit_offset == 0 && only.bits / 8 == size => self.place(&only.location, size)?,
                _ => return None,
            },
            _ => return None,
        })
    }

    fn symbol(self, name: &str) -> Option<Base> {
        self.object.find(name).filter(|&id| self.object.symbol(id).place.is_some()).map(Base::Symbol)
    }

    fn evaluate(self, operations: &[Operation]) -> Option<Value> {
        let mut stack = Vec::new();
        for operation in operations {
            let value = match *operation {
                Operation::Constant(number) => Value::Number(number),
                Operation::Register(register) => Value::Sum(Base::Register(register), 0),
                Operation::StackPointer => Value::Sum(Base::StackPointer, 0),
                Operation::Cfa => Value::Sum(Base::Cfa, 0),
                Operation::FrameBase => self.frame_base?,
                Operation::Symbol(ref name) => Value::Sum(self.symbol(name)?, 0),
                Operation::Add => match (stack.pop()?, stack.pop()?) {
                    (Value::Number(number), other) | (other, Value::Number(number)) => other.plus(number)?,
                    _ => return None,
                },
                Operation::Subtract => match (stack.pop()?, stack.pop()?) {
                    (Value::Number(number), left) => left.plus(number.wrapping_neg())?,
                    _ => return None,
                },
                Operation::Load(size) => match stack.pop()? {
                    Value::Sum(base, offset) => Value::Loaded(base, offset, size),
                    _ => return None,
                },
                _ => return None,
            };
            stack.push(value);
        }
        stack.pop()
    }
}
