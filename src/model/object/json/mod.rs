//! The neutral object as JSON, for producers that are not written in Rust.

mod read;
mod records;
mod write;

use super::Object;
use crate::model::error::{Error, Result};
use crate::model::text::without_bom;

impl Object {
    /// Reads an object in the schema `downhaul.object.v1`. An error names the place of an unknown key or a bad value.
    pub fn from_json(json: impl AsRef<[u8]>) -> Result<Self> {
        let mut reader = serde_json::Deserializer::from_slice(without_bom(json.as_ref()));
        let document = serde_path_to_error::deserialize(&mut reader).map_err(|error| {
            let place = if error.path().iter().len() == 0 { "neutral object".into() } else { error.path().to_string() };
            Error::record(place, error.inner())
        })?;
        reader.end().map_err(|error| Error::record("neutral object", error))?;
        read::object(document)
    }

    /// Writes the object in the schema `downhaul.object.v1`. Read again, it links to the same bytes.
    pub fn to_json(&self) -> Result<String> {
        self.check_whole()?;
        serde_json::to_string_pretty(&write::document(self)).map(|json| json + "\n").map_err(Error::internal)
    }
}

pub fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_published_schema_is_current() {
        crate::model::testing::assert_published("object", &schemars::schema_for!(super::records::Document));
    }
}
