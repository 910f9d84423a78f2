//! How numbers are encoded.

use serde::{Deserialize, Serialize};

use crate::model::words::spelled_as_json;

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
    /// A decimal floating-point number.
    Decimal,
}

spelled_as_json!(Encoding);

impl Encoding {
    /// Whether it is a whole number, a character or a truth value.
    pub(crate) fn is_integer(self) -> bool {
        !matches!(self, Self::Float | Self::Complex | Self::Decimal)
    }
}
