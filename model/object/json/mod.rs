//! The neutral object as JSON, for producers that are not written in Rust.

mod call_sites;
mod export;
mod read;
pub mod records;
mod write;

use super::Object;
use crate::model::error::{Error, Result};
use crate::model::text::read_json;

impl Object {
    /// Reads an object in the schema `downhaul.object.v1`. An error names the place of an unknown key or a bad value.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        read::object(read_json(json.as_ref(), "neutral object")?)
    }

    /// Checks an object whose records were set directly, as one that is read from JSON is checked.
    pub(crate) fn check_records(&self) -> Result<()> {
        read::check_together(self)
    }

    /// Writes the object in the schema `downhaul.object.v1`. Read again, it links to the same bytes.
    pub fn to_json(&self) -> Result<String> {
        self.check_whole()?;
        serde_json::to_string_pretty(&write::document(self)).map(|json| json + "\n").map_err(Error::internal)
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_schema_is_current() {
        crate::model::testing::assert_published("object", &schemars::schema_for!(super::records::Document));
    }
}
