//! The source's types, for debuggers and for C headers.

use serde::{Deserialize, Serialize};

use super::ids::TypeId;
use crate::model::error::{Error, Problem};
use crate::model::words::{is_default, spelled_as_json};

/// A type, for [`Object::add_type`](crate::Object::add_type). Where one may be absent, `None` is C's `void`.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(transparent)]
#[must_use]
pub struct Type(pub(crate) Shape);

/// A type. Where one may be absent, that means `void`, and an empty name means none.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(tag = "kind", rename_all = "snake_case", deny_unknown_fields)]
pub enum Shape {
    Base {
        name: String,
        encoding: Encoding,
        size: u8,
    },
    Pointer {
        to: Option<TypeId>,
    },
    Const {
        of: Option<TypeId>,
    },
    Volatile {
        of: Option<TypeId>,
    },
    Typedef {
        name: String,
        of: Option<TypeId>,
    },
    Array {
        of: TypeId,
        count: Option<u64>,
    },
    Enum {
        #[serde(default)]
        name: String,
        /// The integer type that holds the value.
        of: TypeId,
        values: Vec<Enumerator>,
    },
    Function {
        returns: Option<TypeId>,
        #[serde(default)]
        parameters: Vec<TypeId>,
        #[serde(default)]
        variadic: bool,
    },
    /// A struct whose members are not told.
    Opaque {
        name: String,
    },
    Struct {
        #[serde(default)]
        name: String,
        size: u64,
        members: Vec<Member>,
    },
    Union {
        #[serde(default)]
        name: String,
        size: u64,
        members: Vec<Member>,
    },
}

/// How the bits of a base type are read.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Encoding {
    /// A two's complement integer.
    Signed,
    /// An integer with no sign.
    Unsigned,
    /// A floating-point number.
    Float,
    /// Two floating-point numbers.
    Complex,
    /// True or false.
    Boolean,
    /// A character, with a sign.
    SignedChar,
    /// A character, with no sign.
    UnsignedChar,
    /// A Unicode code unit.
    Unicode,
}

spelled_as_json!(Encoding);

/// A named value of an enum. An unsigned type reads a negative one as its two's complement.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Enumerator {
    pub name: String,
    pub value: i64,
}

/// A member of a struct or a union.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
#[must_use]
pub struct Member {
    #[serde(default)]
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) ty: TypeId,
    /// In bytes, from the start of what holds it.
    #[serde(default)]
    pub(crate) offset: u64,
    /// Of a bit-field: how many bits lie below it, from `offset` on.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) bit_offset: u32,
    /// Of a bit-field: how many bits it has.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) bits: Option<u32>,
}

impl Member {
    /// A member that lies `offset` bytes into what holds it. Its name may be empty.
    pub fn new(name: impl Into<String>, ty: TypeId, offset: u64) -> Self {
        Self { name: name.into(), ty, offset, bit_offset: 0, bits: None }
    }

    /// Makes it a field of `bits` bits, with `bit_offset` bits below it from its offset on.
    pub fn bit_field(self, bit_offset: u32, bits: u32) -> Self {
        Self { bit_offset, bits: Some(bits), ..self }
    }
}

impl Type {
    /// A number, a character or a truth value of `size` bytes.
    pub fn base(name: impl Into<String>, encoding: Encoding, size: u8) -> Self {
        Self(Shape::Base { name: name.into(), encoding, size })
    }

    /// A pointer.
    pub fn pointer(to: impl Into<Option<TypeId>>) -> Self {
        Self(Shape::Pointer { to: to.into() })
    }

    /// A type qualified by `const`.
    pub fn constant(of: impl Into<Option<TypeId>>) -> Self {
        Self(Shape::Const { of: of.into() })
    }

    /// A type qualified by `volatile`.
    pub fn volatile(of: impl Into<Option<TypeId>>) -> Self {
        Self(Shape::Volatile { of: of.into() })
    }

    /// Another name for a type.
    pub fn typedef(name: impl Into<String>, of: impl Into<Option<TypeId>>) -> Self {
        Self(Shape::Typedef { name: name.into(), of: of.into() })
    }

    /// An array of `count` elements, or of an unknown number.
    pub fn array(of: TypeId, count: impl Into<Option<u64>>) -> Self {
        Self(Shape::Array { of, count: count.into() })
    }

    /// Named values of the integer type `of`. An unsigned type reads a negative value as its two's complement.
    pub fn enumeration<N: Into<String>>(
        name: impl Into<String>,
        of: TypeId,
        values: impl IntoIterator<Item = (N, i64)>,
    ) -> Self {
        let values = values.into_iter().map(|(name, value)| Enumerator { name: name.into(), value }).collect();
        Self(Shape::Enum { name: name.into(), of, values })
    }

    /// What a function pointer points to.
    pub fn function(returns: impl Into<Option<TypeId>>, parameters: impl IntoIterator<Item = TypeId>) -> Self {
        Self(Shape::Function { returns: returns.into(), parameters: parameters.into_iter().collect(), variadic: false })
    }

    /// Like [`function`](Self::function), for one that takes more arguments than its parameters.
    pub fn variadic_function(returns: impl Into<Option<TypeId>>, parameters: impl IntoIterator<Item = TypeId>) -> Self {
        Self(Shape::Function { returns: returns.into(), parameters: parameters.into_iter().collect(), variadic: true })
    }

    /// A struct whose members are not told, or not yet.
    pub fn opaque(name: impl Into<String>) -> Self {
        Self(Shape::Opaque { name: name.into() })
    }

    /// A struct of `size` bytes. Its name may be empty.
    pub fn structure(name: impl Into<String>, size: u64, members: impl IntoIterator<Item = Member>) -> Self {
        Self(Shape::Struct { name: name.into(), size, members: members.into_iter().collect() })
    }

    /// A union of `size` bytes. Its name may be empty.
    pub fn union(name: impl Into<String>, size: u64, members: impl IntoIterator<Item = Member>) -> Self {
        Self(Shape::Union { name: name.into(), size, members: members.into_iter().collect() })
    }

    /// Empty if it has none.
    pub(crate) fn name(&self) -> &str {
        match &self.0 {
            Shape::Base { name, .. }
            | Shape::Typedef { name, .. }
            | Shape::Enum { name, .. }
            | Shape::Opaque { name }
            | Shape::Struct { name, .. }
            | Shape::Union { name, .. } => name,
            _ => "",
        }
    }

    /// The types that this one mentions.
    pub(crate) fn parts(&self) -> Vec<TypeId> {
        match &self.0 {
            Shape::Base { .. } | Shape::Opaque { .. } => Vec::new(),
            Shape::Pointer { to: of } | Shape::Const { of } | Shape::Volatile { of } | Shape::Typedef { of, .. } => {
                of.iter().copied().collect()
            }
            Shape::Array { of, .. } | Shape::Enum { of, .. } => vec![*of],
            Shape::Function { returns, parameters, .. } => returns.iter().chain(parameters).copied().collect(),
            Shape::Struct { members, .. } | Shape::Union { members, .. } => members.iter().map(|m| m.ty).collect(),
        }
    }

    pub(super) fn error(&self, index: usize, problem: impl Into<Problem>) -> Error {
        Error::record(format!("types[{index}] {}", self.name().escape_debug()).trim_end(), problem)
    }
}

/// The alignment that suits any C type of this size.
pub(super) fn natural_align(size: u64) -> u64 {
    size.min(16).next_power_of_two()
}
