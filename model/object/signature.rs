//! The types by which wasm checks a call.

use serde::{Deserialize, Serialize};

use crate::model::words::spelled_as_json;

/// The type of a value in wasm. A pointer is an `I32`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ValueType {
    /// An integer of 32 bits.
    I32,
    /// An integer of 64 bits.
    I64,
    /// A `float`.
    F32,
    /// A `double`.
    F64,
    /// A vector of 128 bits.
    V128,
    /// A reference to a function, or null.
    FuncRef,
    /// A reference to something of the host's, or null.
    ExternRef,
}

spelled_as_json!(ValueType);

/// What a wasm function takes and returns.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Signature {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub parameters: Vec<ValueType>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub results: Vec<ValueType>,
}

impl Signature {
    pub fn new(parameters: &[ValueType], results: &[ValueType]) -> Box<Self> {
        Box::new(Self { parameters: parameters.into(), results: results.into() })
    }
}
