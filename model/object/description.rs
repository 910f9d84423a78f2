//! The further things that a producer can tell a debugger of a definition, and variables that are no definition.

use super::call::DebugCall;
use super::definition::Definition;
use super::ids::{TypeId, UnitId};
use super::operation::Operation;
use super::scope::{Description, Label, Variable};
use super::types::{Convention, Generic};
use super::{Object, check};
use crate::model::error::{Error, Result};

impl Definition {
    /// Gives the mangled name, which debuggers then demangle and show. It must follow the rules of the unit's language,
    /// or it hides the source's name.
    pub fn linkage_name(self, name: impl Into<String>) -> Self {
        self.described(|it| it.linkage_name = Some(name.into()))
    }

    /// Puts this in a [namespace](crate::Type::namespace).
    pub fn within(self, namespace: TypeId) -> Self {
        self.described(|it| (it.within, it.member) = (Some(namespace), None))
    }

    /// Makes this the definition of a method or a static, by its index among the members of `ty`.
    pub fn member(self, ty: TypeId, index: u32) -> Self {
        self.described(|it| (it.within, it.member) = (Some(ty), Some(index)))
    }

    /// Says which type the function's next generic parameter stands for.
    pub fn generic(self, name: impl Into<String>, ty: impl Into<Option<TypeId>>) -> Self {
        self.described(|it| it.generics.push(Generic { name: name.into(), ty: ty.into(), value: None }))
    }

    /// Says which value the function's next generic parameter stands for.
    pub fn generic_value(self, name: impl Into<String>, ty: TypeId, value: i64) -> Self {
        self.described(|it| it.generics.push(Generic { name: name.into(), ty: Some(ty), value: Some(value) }))
    }

    /// Says that the function is not called as the target's C functions are.
    pub fn convention(self, convention: Convention) -> Self {
        self.described(|it| it.convention = Some(convention))
    }

    /// Says that the source's program starts here, so that gdb's `start` stops here.
    pub fn main(self) -> Self {
        self.described(|it| it.main = true)
    }

    /// Gives the operations that compute the address from which [`Location::Frame`](crate::Location::Frame) counts. It
    /// is otherwise the CFA.
    pub fn frame_base(self, operations: impl IntoIterator<Item = Operation>) -> Self {
        self.described(|it| it.frame_base = operations.into_iter().collect())
    }

    /// Names a place in the function's outermost scope.
    pub fn label(self, name: impl Into<String>, offset: u32) -> Self {
        self.described(|it| it.labels.push(Label { name: name.into(), offset }))
    }

    /// Tells debuggers of a call that the function makes. A function that states any must state all of its tail calls.
    pub fn debug_call(self, call: DebugCall) -> Self {
        self.described(|it| it.calls.push(call))
    }

    /// Says that a function which is defined already is more of this one's code, such as its cold part. The part has
    /// its own lines and frame. The offsets of variables, scopes, labels and calls run on from this function's end
    /// through each part in turn.
    pub fn part(self, symbol: impl Into<String>) -> Self {
        self.described(|it| it.parts.push(symbol.into()))
    }

    fn described(mut self, change: impl FnOnce(&mut Description)) -> Self {
        change(self.symbol.description.get_or_insert_default());
        self
    }
}

impl Object {
    /// Adds to a unit a variable that is no definition of its own: a constant, a part of a symbol, or one that was
    /// optimized out. If it is stored in a symbol that this object only declares, this gives that symbol's type.
    pub fn add_global(&mut self, unit: UnitId, variable: Variable) -> Result<()> {
        let known = unit.0.within(self.tag, |index| self.units.get(index).map(drop), "unit");
        let checked = known.and_then(|()| check::global(self, &variable));
        checked.map_err(|problem| Error::record(format!("variable {}", variable.name.escape_debug()), problem))?;
        self.units[unit.index()].variables.push(variable);
        Ok(())
    }
}
