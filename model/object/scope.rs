//! What the source says of a definition: its name and type, and a function's variables and scopes.

use std::collections::VecDeque;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::call::DebugCall;
use super::ids::{TypeId, UnitId};
use super::operation::Operation;
use super::position::Position;
use super::storage::{Held, Location, Storage};
use super::types::{Convention, Generic};
use crate::model::words::is_default;

/// What the source says of a function or a variable.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Description {
    /// The name in the source, if it is not the symbol's. Debuggers know the definition by both.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub name: Option<String>,
    /// The mangled name, which debuggers demangle and show. It must follow the rules of the unit's language.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linkage_name: Option<String>,
    /// The namespace that holds it, or the type of which it is a member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<TypeId>,
    /// Its index among that type's members.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<u32>,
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
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub convention: Option<Convention>,
    /// Whether the source's program starts here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub main: bool,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub generics: Vec<Generic>,
    /// The operations that compute the address from which a `frame` location counts. It is otherwise the CFA.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub frame_base: Vec<Operation>,
    /// The symbols of functions that are more of this one's code. Offsets here run on from its end through each.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parts: Vec<String>,
    /// A function's parameters, in order, and the locals of its outermost scope.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<Variable>,
    /// A function's blocks and inlined calls, each followed by those within it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub scopes: Vec<ScopeRecord>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
    /// A function that states any call must state all of its tail calls.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub calls: Vec<DebugCall>,
}

impl Description {
    /// The variables of a function and of all its scopes.
    pub fn all_variables(&self) -> impl Iterator<Item = &Variable> {
        self.variables.iter().chain(self.scopes.iter().flat_map(|scope| &scope.variables))
    }

    /// Every type that it names.
    pub fn types(&self) -> impl Iterator<Item = TypeId> {
        let inlined = self.scopes.iter().filter_map(|scope| scope.inlined.as_ref());
        let named = [self.ty, self.returns, self.within].into_iter().chain(self.generics.iter().map(|it| it.ty));
        let named = named.chain(inlined.flat_map(|call| [call.within, call.returns]));
        named.flatten().chain(self.all_variables().map(|variable| variable.ty))
    }
}

/// A name for a place in the code.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Label {
    pub name: String,
    pub offset: u32,
}

/// A parameter, a local or a global. With no location, a debugger shows it as optimized out.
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
    /// Whether the compiler made it up, as it does `this`. It may then have no name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) artificial: bool,
    /// A number by which a `pointer_to` or an array's `length` names it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) id: Option<u32>,
    /// Of a global: the namespace that holds it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) within: Option<TypeId>,
    /// The file that declares it, if that is not its function's.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) file: Option<Box<str>>,
    /// The line that declares it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) line: u32,
    /// Where it is throughout its scope.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) location: Option<Held>,
    /// Or where it is in each part of the code.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) locations: Vec<Stay>,
}

/// Where a variable is from `start` up to `end`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Stay {
    pub start: u32,
    pub end: u32,
    pub location: Held,
}

impl Variable {
    /// A parameter. Its name may be empty.
    pub fn parameter(name: impl Into<String>, ty: TypeId) -> Self {
        Self { parameter: true, ..Self::local(name, ty) }
    }

    /// A local.
    pub fn local(name: impl Into<String>, ty: TypeId) -> Self {
        Self {
            name: name.into(),
            ty,
            parameter: false,
            artificial: false,
            id: None,
            within: None,
            file: None,
            line: 0,
            location: None,
            locations: Vec::new(),
        }
    }

    /// A variable outside any function, for [`Object::add_global`](crate::Object::add_global).
    pub fn global(name: impl Into<String>, ty: TypeId) -> Self {
        Self::local(name, ty)
    }

    /// Puts a global in a namespace.
    pub fn within(self, namespace: TypeId) -> Self {
        Self { within: Some(namespace), ..self }
    }

    /// Gives the line that declares it, in the file of its function.
    pub fn line(self, line: u32) -> Self {
        Self { line, ..self }
    }

    /// Gives the file and the line that declare it.
    pub fn declared_at(self, file: impl Into<String>, line: u32) -> Self {
        Self { file: Some(file.into().into()), line, ..self }
    }

    /// Says that the compiler made it up, as it does `this`. Its name may then be empty, which hides it.
    pub fn artificial(self) -> Self {
        Self { artificial: true, ..self }
    }

    /// Gives it a number by which [`Storage::pointer_to`] and [`Type::variable_array`](crate::Type::variable_array)
    /// can name it. No other variable of the function may have that number; for an array, no other of the object.
    pub fn id(self, id: u32) -> Self {
        Self { id: Some(id), ..self }
    }

    /// Says where it is throughout its scope.
    pub fn at(self, location: Location) -> Self {
        self.stored(location.into())
    }

    /// Says where it is in a part of the code, for a variable that moves.
    pub fn during(self, code: Range<u32>, location: Location) -> Self {
        self.stored_during(code, location.into())
    }

    /// Like [`at`](Self::at), for a variable that is in a symbol, in pieces, or computed.
    pub fn stored(self, storage: Storage) -> Self {
        Self { location: Some(storage.0), ..self }
    }

    /// Like [`during`](Self::during), for a variable that is in a symbol, in pieces, or computed.
    pub fn stored_during(mut self, code: Range<u32>, storage: Storage) -> Self {
        self.locations.push(Stay { start: code.start, end: code.end, location: storage.0 });
        self
    }

    /// Each place that it is ever in.
    pub(crate) fn places(&self) -> impl Iterator<Item = &Held> {
        self.location.iter().chain(self.locations.iter().map(|stay| &stay.location))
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
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Scope"))]
#[serde(deny_unknown_fields)]
pub struct ScopeRecord {
    /// How many scopes lie around this one. It is within the nearest earlier scope of lesser depth.
    #[serde(default, skip_serializing_if = "is_default")]
    pub depth: usize,
    /// Its code, in rising order.
    pub ranges: Vec<Range<u32>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub inlined: Option<Box<Inlined>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub variables: Vec<Variable>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<Label>,
}

/// A call that was replaced by the function's body.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Inlined {
    /// The function that was called.
    pub name: String,
    /// Its mangled name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub linkage_name: Option<String>,
    /// The namespace that holds it, or the type of which it is a member.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub within: Option<TypeId>,
    /// Its index among that type's members.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub member: Option<u32>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub returns: Option<TypeId>,
    pub declared: Position,
    pub called: Position,
}

impl Scope {
    /// A lexical block, by its code, in rising order.
    pub fn block(code: impl IntoIterator<Item = Range<u32>>) -> Self {
        let own = ScopeRecord { ranges: code.into_iter().collect(), ..ScopeRecord::default() };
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
        let (linkage_name, within, member, returns) = Default::default();
        scope.own.inlined =
            Some(Box::new(Inlined { name: name.into(), linkage_name, within, member, returns, declared, called }));
        scope
    }

    /// Gives an inlined function's mangled name, as [`Definition::linkage_name`](crate::Definition::linkage_name)
    /// does. Like the next three, it leaves a block as it is.
    pub fn linkage_name(self, name: impl Into<String>) -> Self {
        self.of_function(|it| it.linkage_name = Some(name.into()))
    }

    /// Puts an inlined function in a namespace.
    pub fn within(self, namespace: TypeId) -> Self {
        self.of_function(|it| (it.within, it.member) = (Some(namespace), None))
    }

    /// Says that an inlined function is a member of `ty`, by its index there.
    pub fn member(self, ty: TypeId, index: u32) -> Self {
        self.of_function(|it| (it.within, it.member) = (Some(ty), Some(index)))
    }

    /// Gives the type that an inlined function returns.
    pub fn returns(self, ty: TypeId) -> Self {
        self.of_function(|it| it.returns = Some(ty))
    }

    fn of_function(mut self, change: impl FnOnce(&mut Inlined)) -> Self {
        if let Some(inlined) = &mut self.own.inlined {
            change(inlined);
        }
        self
    }

    /// Names a place in the code.
    pub fn label(mut self, name: impl Into<String>, offset: u32) -> Self {
        self.own.labels.push(Label { name: name.into(), offset });
        self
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
