//! What is known of the addresses in registers at one instruction, on every path that leads to it.

use smallvec::SmallVec;

/// An index into `Tracer::referents`.
pub type Id = u32;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Value {
    Address(Id),
    /// The address of a slot that holds this address.
    Slot(Id),
    /// This address, plus something.
    Indexed(Id),
    Entry(Entry),
    /// The address to which the function returns.
    Return,
}

/// What was loaded from a table. With no `table` it is a signed word from anywhere, as a switch's distances are.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Entry {
    pub table: Option<Id>,
    pub size: u8,
    pub is_signed: bool,
    /// The address to which it was then added, after a shift to the left.
    pub base: Option<Id>,
    pub shift: u8,
}

impl Entry {
    pub const ANY: Self = Self { table: None, size: 4, is_signed: true, base: None, shift: 0 };
}

impl Value {
    /// The address at or after which it points.
    pub fn origin(self) -> Option<Id> {
        match self {
            Self::Address(id) | Self::Indexed(id) => Some(id),
            Self::Entry(entry) => entry.base,
            Self::Slot(_) | Self::Return => None,
        }
    }

    /// `first + (second << shift)`.
    pub fn sum(first: Option<Self>, second: Option<Self>, shift: u8) -> Option<Self> {
        let entry = |value| if let Some(Self::Entry(entry)) = value { Some(entry) } else { None };
        let origin = first.and_then(Self::origin).or(second.and_then(Self::origin));
        match (entry(second).or(entry(first)), origin) {
            (Some(entry), base) => Some(Self::Entry(Entry { base, shift, ..entry })),
            (None, origin) => origin.map(Self::Indexed),
        }
    }

    /// What holds of both. Each step says less, so a loop settles after a few.
    fn meet(self, other: Self) -> Option<Self> {
        match (self, other) {
            _ if self == other => Some(self),
            (Self::Entry(one), Self::Entry(other)) if one.is_signed && other.is_signed => {
                Some(Self::Entry(Entry { base: one.base.filter(|_| one.base == other.base), ..Entry::ANY }))
            }
            _ => self.origin().filter(|_| self.origin() == other.origin()).map(Self::Indexed),
        }
    }
}

/// Only the registers of which something is known, which are few.
#[derive(Clone, Default)]
pub struct Registers(SmallVec<[(u8, Value); 1]>);

impl Registers {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn get(&self, register: u8) -> Option<Value> {
        self.0.iter().find(|known| known.0 == register).map(|known| known.1)
    }

    pub fn set(&mut self, register: u8, value: Option<Value>) {
        self.0.retain(|known| known.0 != register);
        self.0.extend(value.map(|value| (register, value)));
    }

    pub fn forget(&mut self, mask: u32) {
        self.0.retain(|known| mask >> known.0 & 1 == 0);
    }

    /// Keeps what holds on another path too. Returns whether anything changed.
    pub fn meet(&mut self, other: &Self) -> bool {
        let mut has_changed = false;
        self.0.retain(|(register, value)| {
            let both = other.get(*register).and_then(|other| value.meet(other));
            has_changed |= both != Some(*value);
            *value = both.unwrap_or(*value);
            both.is_some()
        });
        has_changed
    }
}
