//! Canonical JSON, in which every report is written, and the limits on a report's size.

use serde::Serialize;
use serde_json::Value;

use crate::model::error::{Error, Result};

const LEAST_LIMIT: u64 = 1 << 10;

/// No spaces, keys in lexical order, and one final LF.
pub fn canonical(report: &impl Serialize) -> String {
    let mut value = to_value(report);
    value.sort_all_objects();
    value.to_string() + "\n"
}

/// Only a map with keys that are not text could fail, and no report has one.
pub fn to_value(report: &impl Serialize) -> Value {
    serde_json::to_value(report).unwrap_or_default()
}

/// The most bytes that a report may take.
#[derive(Clone, Copy)]
pub struct Limit(u64);

impl Limit {
    pub fn new(stated: Option<u64>, usual: u64) -> Result<Self> {
        match stated.unwrap_or(usual) {
            limit @ ..LEAST_LIMIT => Err(Error::usage(format!("--max-bytes is {limit}; give at least {LEAST_LIMIT}"))),
            limit => Ok(Self(limit)),
        }
    }

    pub fn check(self, what: &str, size: usize) -> Result<()> {
        let Self(limit) = self;
        if size as u64 > limit {
            return Err(Error::usage(format!(
                "the {what} takes {size} bytes or more, past the limit of {limit}; raise --max-bytes"
            )));
        }
        Ok(())
    }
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
pub(super) use schema_name;
