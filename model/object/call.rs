//! A function's calls, from which a debugger recovers what a callee's parameters were, and the frames of tail calls.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use super::operation::Operation;
use super::storage::{Held, Location, Storage};
use crate::model::words::is_default;

/// A call that a function makes, with those of its arguments that can still be computed while the callee runs.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Call"))]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct DebugCall {
    /// Where the instruction starts. A tail call needs this or `end`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) start: Option<u32>,
    /// Where the instruction ends, and so where the callee returns.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) end: Option<u32>,
    /// Whether it is a jump, which does not return here.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) tail: bool,
    /// The symbol of the function that it calls.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) callee: Option<String>,
    /// Or the operations that compute that function's address.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) target: Vec<Operation>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub(crate) arguments: Vec<Argument>,
}

/// What a call passes.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Argument {
    /// The register, or the place on the stack, that passes it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub location: Option<Held>,
    /// Or, if it is not passed, the number that the callee's `omitted_argument` gives.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub omitted: Option<u32>,
    /// The operations that compute it, from what the callee preserves.
    pub value: Vec<Operation>,
}

impl DebugCall {
    /// A call of the function that has this symbol, by the instruction's code.
    pub fn direct(code: Range<u32>, callee: impl Into<String>) -> Self {
        Self { callee: Some(callee.into()), ..Self::indirect(code, []) }
    }

    /// A call of the address that `target` computes from what the callee preserves. With no operations, it is unknown.
    pub fn indirect(code: Range<u32>, target: impl IntoIterator<Item = Operation>) -> Self {
        Self { start: Some(code.start), end: Some(code.end), target: target.into_iter().collect(), ..Self::default() }
    }

    /// Makes it a jump, which does not return here.
    pub fn tail(self) -> Self {
        Self { tail: true, ..self }
    }

    /// Says that a register, or a place on the stack, passes what `value` computes from what the callee preserves.
    pub fn argument(mut self, location: Location, value: impl IntoIterator<Item = Operation>) -> Self {
        let location = Some(Storage::from(location).0);
        self.arguments.push(Argument { location, omitted: None, value: value.into_iter().collect() });
        self
    }

    /// Gives the value of an argument that is not passed, for the callee's [`Operation::OmittedArgument`].
    pub fn omitted_argument(mut self, number: u32, value: impl IntoIterator<Item = Operation>) -> Self {
        self.arguments.push(Argument { location: None, omitted: Some(number), value: value.into_iter().collect() });
        self
    }
}
