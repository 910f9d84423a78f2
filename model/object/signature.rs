//! The types by which wasm checks a use of a function, a global, a tag or a table.

use std::fmt::{self, Display};

use serde::{Deserialize, Serialize};

use crate::model::words::{is_default, spelled_as_json};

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
    /// A reference to an exception that was caught, or null.
    ExnRef,
}

spelled_as_json!(ValueType);

impl ValueType {
    /// The bytes that a value takes. A reference has none, since it cannot lie in memory.
    pub(crate) fn size(self) -> u64 {
        match self {
            Self::I32 | Self::F32 => 4,
            Self::I64 | Self::F64 => 8,
            Self::V128 => 16,
            Self::FuncRef | Self::ExternRef | Self::ExnRef => 0,
        }
    }
}

/// What a symbol is to wasm, unless it is a variable in memory.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(try_from = "SignatureKeys", into = "SignatureKeys")]
pub enum Signature {
    Function { parameters: Vec<ValueType>, results: Vec<ValueType> },
    Global(GlobalType),
    Tag(Vec<ValueType>),
    Table(TableType),
}

/// A global. If it is defined, its section's bytes are its first value; a reference has none, and starts as null.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct GlobalType {
    #[serde(rename = "type")]
    pub ty: ValueType,
    #[serde(default, skip_serializing_if = "is_default")]
    pub mutable: bool,
}

/// A table of references, which start as null. If it is defined, its section is empty.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct TableType {
    pub element: ValueType,
    #[serde(default, skip_serializing_if = "is_default")]
    pub minimum: u32,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub maximum: Option<u32>,
}

impl Signature {
    pub fn new(parameters: &[ValueType], results: &[ValueType]) -> Box<Self> {
        Box::new(Self::Function { parameters: parameters.into(), results: results.into() })
    }

    /// What a function takes, or what a tag's exceptions carry.
    pub fn parameters(&self) -> &[ValueType] {
        match self {
            Self::Function { parameters, .. } | Self::Tag(parameters) => parameters,
            Self::Global(_) | Self::Table(_) => &[],
        }
    }

    /// What a message calls its symbol.
    pub fn noun(&self) -> &'static str {
        match self {
            Self::Function { .. } => "function",
            Self::Global(_) => "global",
            Self::Tag(_) => "tag",
            Self::Table(_) => "table",
        }
    }
}

impl Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let list = |types: &[ValueType]| types.iter().map(ValueType::to_string).collect::<Vec<_>>().join(", ");
        match self {
            Self::Function { parameters, results } => write!(f, "({}) -> ({})", list(parameters), list(results)),
            Self::Global(GlobalType { ty, mutable }) => {
                write!(f, "{}global {ty}", if *mutable { "mutable " } else { "" })
            }
            Self::Tag(parameters) => write!(f, "tag ({})", list(parameters)),
            Self::Table(TableType { element, minimum, .. }) => write!(f, "table of {minimum} {element}"),
        }
    }
}

/// What a wasm function takes and returns. Or else one of `global`, `tag` and `table`, for a symbol of the kind `data`.
#[derive(Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
struct SignatureKeys {
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    parameters: Vec<ValueType>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    results: Vec<ValueType>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    global: Option<GlobalType>,
    /// The values that the tag's exceptions carry. If it is defined, its section is empty.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tag: Option<Vec<ValueType>>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    table: Option<TableType>,
}

impl TryFrom<SignatureKeys> for Signature {
    type Error = &'static str;

    fn try_from(SignatureKeys { parameters, results, global, tag, table }: SignatureKeys) -> Result<Self, Self::Error> {
        let is_bare = parameters.is_empty() && results.is_empty();
        match (global, tag, table) {
            (None, None, None) => Ok(Self::Function { parameters, results }),
            (Some(global), None, None) if is_bare => Ok(Self::Global(global)),
            (None, Some(tag), None) if is_bare => Ok(Self::Tag(tag)),
            (None, None, Some(table)) if is_bare => Ok(Self::Table(table)),
            _ => Err("give parameters and results, or one of global, tag and table"),
        }
    }
}

impl From<Signature> for SignatureKeys {
    fn from(signature: Signature) -> Self {
        match signature {
            Signature::Function { parameters, results } => Self { parameters, results, ..Self::default() },
            Signature::Global(global) => Self { global: Some(global), ..Self::default() },
            Signature::Tag(tag) => Self { tag: Some(tag), ..Self::default() },
            Signature::Table(table) => Self { table: Some(table), ..Self::default() },
        }
    }
}
