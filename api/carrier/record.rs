//! A carrier's JSON: its keys, its digest, and what can be checked without linking.

use serde::{Deserialize, Serialize};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::plan::part;
use crate::inspection::json::{canonical, schema_name, to_value};
use crate::model::text::without_bom;

schema_name!(Schema = "downhaul.build.v1");

/// Binds a link's outputs to its exact inputs.
#[derive(Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Record {
    schema: Schema,
    /// The link's settings, with no folder in them.
    #[cfg_attr(test, schemars(with = "super::plan::StatedPlan"))]
    pub plan: Value,
    /// All that the link read, in order.
    pub inputs: Vec<Input>,
    /// What it made, by path.
    pub artifacts: Vec<Artifact>,
    /// The header's rows.
    #[cfg_attr(test, schemars(with = "Vec<crate::inspection::header::HeaderRow>"))]
    pub exports: Vec<Value>,
    /// The SHA-256 of `downhaul.build.payload.v1`, a NUL, the payload's length as a little-endian u64, and the
    /// payload: the carrier without this key and its final LF.
    pub payload_digest: String,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Input {
    /// With no folder.
    pub name: String,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Artifact {
    /// `native/` or `c-header/`, and a file's name.
    pub path: String,
    #[serde(flatten)]
    pub body: Body,
}

#[derive(Serialize, Deserialize, PartialEq)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Body {
    size: u64,
    pub sha256: String,
    /// The bytes, in lower-case hexadecimal.
    #[serde(rename = "hex", with = "hex")]
    #[cfg_attr(test, schemars(with = "String"))]
    pub bytes: Vec<u8>,
}

impl Body {
    pub fn new(bytes: impl Into<Vec<u8>>) -> Self {
        let bytes = bytes.into();
        Self { size: bytes.len() as u64, sha256: hex::encode(Sha256::digest(&bytes)), bytes }
    }

    fn is_sound(&self) -> bool {
        self.size == self.bytes.len() as u64 && self.sha256 == hex::encode(Sha256::digest(&self.bytes))
    }
}

impl Record {
    pub fn new(plan: Value, inputs: Vec<Input>, artifacts: Vec<Artifact>, exports: Vec<Value>) -> Self {
        let mut record = Self { schema: Schema::V1, plan, inputs, artifacts, exports, payload_digest: String::new() };
        record.payload_digest = record.digest();
        record
    }

    /// Accepts only canonical JSON whose digests are right. The error says what is wrong.
    pub fn parse(bytes: &[u8]) -> Result<Self, String> {
        let json = serde_json::from_slice(without_bom(bytes)).map_err(|error| match error.is_eof() {
            true => "it is cut short".to_owned(),
            false => format!("it is not JSON ({error})"),
        })?;
        let record: Self = part("carrier", json).map_err(|error| error.to_string())?;
        if canonical(&record).as_bytes() != bytes {
            return Err("it is not in canonical form, so something has rewritten it, such as an editor or Git".into());
        }
        if record.digest() != record.payload_digest {
            return Err("payload_digest is not the digest of its contents".into());
        }
        let unsound = record.inputs().chain(record.artifacts()).find(|(_, body)| !body.is_sound());
        match unsound.map(|(name, _)| name.to_owned()) {
            Some(name) => Err(format!("the size or the sha256 of {name} is not that of its bytes")),
            None => Ok(record),
        }
    }

    pub fn inputs(&self) -> impl Iterator<Item = (&str, &Body)> {
        self.inputs.iter().map(|input| (&*input.name, &input.body))
    }

    pub fn artifacts(&self) -> impl Iterator<Item = (&str, &Body)> {
        self.artifacts.iter().map(|artifact| (&*artifact.path, &artifact.body))
    }

    /// The carrier less its files' bytes, in the schema `downhaul.build-summary.v1`.
    pub fn summary(&self) -> String {
        let mut json = to_value(self);
        json["schema"] = "downhaul.build-summary.v1".into();
        for key in ["inputs", "artifacts"] {
            let rows = json[key].as_array_mut().into_iter().flatten();
            rows.filter_map(Value::as_object_mut).for_each(|row| _ = row.remove("hex"));
        }
        canonical(&json)
    }

    fn digest(&self) -> String {
        let mut json = to_value(self);
        json.as_object_mut().map(|keys| keys.remove("payload_digest"));
        json.sort_all_objects();
        let payload = json.to_string();
        let start =
            Sha256::new_with_prefix(b"downhaul.build.payload.v1\0").chain_update((payload.len() as u64).to_le_bytes());
        hex::encode(start.chain_update(payload).finalize())
    }
}
