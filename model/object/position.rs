//! Places in the source.

use serde::{Deserialize, Serialize};

use crate::model::words::is_default;

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Position {
    pub file: String,
    pub line: u32,
    #[serde(default, skip_serializing_if = "is_default")]
    pub column: u32,
}
