//! What the source says of a definition: its name and type, and a function's variables and scopes.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::ids::{TypeId, UnitId};
use super::register::Register;
use super::source::Position;
use crate::model::words::is_default;

/// What the source says of a function or a variable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Description {
    /// The name in the source, if it is not the symbol's. Debuggers know the definition by both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The first unit, unless this is given.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unit: Option<UnitId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub declared: Option<Position>,
    /// A variable's type.
    #[serde(default, rename = "type", skip_serializing_if = "Option::is_none")]
    pub ty: Option<TypeId>,
    /// What a function returns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returns: Option<TypeId>,
    /// Whether `returns` and the parameters are a function's whole signature. Giving `returns` implies it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub prototyped: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub variadic: bool,
    /// A function's parameters, in order, and the locals of its outermost scope.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<Variable>,
    /// A function's blocks and inlined calls, each followed by those within it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<ScopeRecord>,
}

impl Description {
    /// The variables of a function and of all its scopes.
    pub fn all_variables(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().chain(self.scopes.iter().flat_map(|scope| &scope.variables))
    }
}

/// The most bytes that a variable may have if it is a `Location::Constant`.
pub const MAX_CONSTANT: u64 = 64;

/// Where a variable's value is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
#[non_exhaustive]
pub enum Location {
    /// In a register.
    Register(Register),
    /// In memory, at an offset from where the stack pointer stood before the call. The function needs a frame.
    Cfa(i32),
    /// In memory, at an offset from the stack pointer.
    Stack(i32),
    /// In memory, at an offset from the address in a register.
    Memory {
        /// What holds the address.
        register: Register,
        /// What to add to it.
        offset: i32,
    },
    /// In a wasm local, by its index. The parameters are the first.
    Local(u32),
    /// In memory, at an offset from the address in a wasm local.
    LocalMemory {
        /// What holds the address.
        local: u32,
        /// What to add to it.
        offset: u32,
    },
    /// Nowhere, but known to be this.
    Constant(i64),
}

/// A parameter or a local. With no location, a debugger shows it as optimized out.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Variable {
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) ty: TypeId,
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) parameter: bool,
    /// The line that declares it, in the file of its function.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) line: u32,
    /// Where it is throughout its scope.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) location: Option<Location>,
    /// Or where it is in each part of the code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) locations: Vec<Stay>,
}

/// Where a variable is from `start` up to `end`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Stay {
    pub start: u32,
    pub end: u32,
    pub location: Location,
}

impl Variable {
    /// A parameter. Its name may be empty.
    pub fn parameter(name: impl Into<String>, ty: TypeId) -> Self {
        Self { parameter: true, ..Self::local(name, ty) }
    }

    /// A local.
    pub fn local(name: impl Into<String>, ty: TypeId) -> Self {
        Self { name: name.into(), ty, parameter: false, line: 0, location: None, locations: Vec::new() }
    }

    /// Gives the line that declares it, in the file of its function.
    pub fn line(self, line: u32) -> Self {
        Self { line, ..self }
    }

    /// Says where it is throughout its scope.
    pub fn at(self, location: Location) -> Self {
        Self { location: Some(location), ..self }
    }

    /// Says where it is in a part of the code, for a variable that moves.
    pub fn during(mut self, code: Range<u32>, location: Location) -> Self {
        self.locations.push(Stay { start: code.start, end: code.end, location });
        self
    }
}

/// A lexical block or an inlined call, with the variables and the scopes within it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[must_use]
pub struct Scope {
    own: ScopeRecord,
    /// Flat, so that no depth of nesting can exhaust the stack.
    within: VecDeque<ScopeRecord>,
    /// What to add, with wrapping, to each depth in `within`. It lets a list be nested one deeper without being
    /// rewritten.
    rise: usize,
}

/// A lexical block or an inlined call.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Scope"))]
#[serde(deny_unknown_fields)]
pub struct ScopeRecord {
    /// How many scopes lie around this one. It is within the nearest earlier scope of lesser depth.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depth: usize,
    /// Its code, in rising order.
    pub ranges: Vec<Range<u32>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inlined: Option<Inlined>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<Variable>,
}

/// A call that was replaced by the function's body.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Inlined {
    /// The function that was called.
    pub name: String,
    pub declared: Position,
    pub called: Position,
}

impl Scope {
    /// A lexical block, by its code, in rising order.
    pub fn block(code: impl IntoIterator<Item = Range<u32>>) -> Self {
        let own = ScopeRecord { depth: 0, ranges: code.into_iter().collect(), inlined: None, variables: Vec::new() };
        Self { own, within: VecDeque::new(), rise: 0 }
    }

    /// A call that was replaced by the body of the function `name`, which a debugger shows as a frame of its own.
    /// `declared` is that function's file and line, and `called` is the call's file, line and column.
    pub fn inlined(
        name: impl Into<String>,
        declared: (&str, u32),
        called: (&str, u32, u32),
        code: impl IntoIterator<Item = Range<u32>>,
    ) -> Self {
        let mut scope = Self::block(code);
        let declared = Position { file: declared.0.into(), line: declared.1, column: 0 };
        let called = Position { file: called.0.into(), line: called.1, column: called.2 };
        scope.own.inlined = Some(Inlined { name: name.into(), declared, called });
        scope
    }

    /// Adds a local, or a parameter of an inlined call.
    pub fn variable(mut self, variable: Variable) -> Self {
        self.own.variables.push(variable);
        self
    }

    /// Adds a scope whose code lies within this one's.
    pub fn scope(mut self, mut scope: Self) -> Self {
        let shifted =
            |by: usize| move |record: ScopeRecord| ScopeRecord { depth: record.depth.wrapping_add(by), ..record };
        if scope.within.len() <= self.within.len() {
            self.within.extend(scope.into_records().map(shifted(1_usize.wrapping_sub(self.rise))));
            return self;
        }
        // The inner scope's list is the longer, so move this scope's records to its front. Deep nesting then stays
        // cheap.
        let rise = scope.rise + 1;
        scope.within.push_front(shifted(1_usize.wrapping_sub(rise))(scope.own));
        let earlier = self.within.into_iter().rev().map(shifted(self.rise.wrapping_sub(rise)));
        earlier.for_each(|record| scope.within.push_front(record));
        Self { own: self.own, within: scope.within, rise }
    }

    pub(super) fn into_records(self) -> impl Iterator<Item = ScopeRecord> {
        let rise = self.rise;
        let within =
            self.within.into_iter().map(move |record| ScopeRecord { depth: record.depth.wrapping_add(rise), ..record });
        [self.own].into_iter().chain(within)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn scopes_keep_their_order_and_depth_whichever_list_is_longer() {
        let block = |start| Scope::block(Some(start..10));
        let deep = block(2).scope(block(3).scope(block(4).scope(block(5))));
        let all = block(0).scope(block(1)).scope(deep).scope(block(6).scope(block(7)));
        let records: Vec<_> = all.into_records().map(|record| (record.ranges[0].start, record.depth)).collect();
        assert_eq!(records, [(0, 0), (1, 1), (2, 1), (3, 2), (4, 3), (5, 4), (6, 1), (7, 2)]);
    }
}
