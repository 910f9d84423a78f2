//! Canonical JSON, in which every report is written.

use serde::Serialize;
use serde_json::Value;

/// No spaces, keys in lexical order, and one final LF.
pub fn canonical(report: &impl Serialize) -> String {
    let mut value = to_value(report);
    value.sort_all_objects();
    value.to_string() + "\n"
}

/// Serialization fails only for a map with non-string keys, and no report has one.
pub fn to_value(report: &impl Serialize) -> Value {
    serde_json::to_value(report).unwrap_or_default()
}

/// Declares the type of a report's `schema` key.
macro_rules! schema_name {
    ($type:ident = $name:literal) => {
        #[derive(Clone, Copy, Debug, Default, serde::Serialize, serde::Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
        enum $type {
            #[default]
            #[serde(rename = $name)]
            V1,
        }
    };
}
pub(crate) use schema_name;
