//! A library's exports, as a report.

use std::fmt::{self, Display};

use serde::Serialize;

use crate::inspection::json::{canonical, schema_name};
use crate::model::interface::{ExportKind, ImageExport};
use crate::model::names::printable;
use crate::model::timing::Timing;

schema_name!(ExportsSchema = "downhaul.exports.v1");

/// What a library exports. It displays as a table.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Exports {
    schema: ExportsSchema,
    /// Every export, sorted by name.
    #[serde(rename = "exports")]
    pub rows: Vec<ExportRow>,
    /// The constant-time cells, if downhaul linked the library.
    pub timing: Option<Timing>,
}

/// One export of a library.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ExportRow {
    /// Its C name; or `@` and its ordinal, if it has no name.
    pub name: String,
    /// What stands behind it.
    pub kind: ExportKind,
    /// Its ordinal, if the library is a DLL.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ordinal: Option<u16>,
    /// What a forwarder stands for, as `LIBRARY.NAME`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forward: Option<String>,
}

impl Exports {
    /// `exports` is sorted by name. A name that has several versions gets one row.
    pub(crate) fn of(mut exports: Vec<ImageExport>, timing: Option<Timing>) -> Self {
        exports.dedup_by(|later, first| later.name == first.name);
        let row = |ImageExport { name, kind, ordinal, forward, .. }| ExportRow { name, kind, ordinal, forward };
        Self { schema: ExportsSchema::V1, rows: exports.into_iter().map(row).collect(), timing }
    }

    /// The list as canonical JSON, in the schema `downhaul.exports.v1`.
    pub fn to_json(&self) -> String {
        canonical(self)
    }
}

impl Display for Exports {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let has_ordinals = self.rows.iter().any(|row| row.ordinal.is_some());
        writeln!(f, "KIND       {}NAME", if has_ordinals { "ORDINAL  " } else { "" })?;
        for ExportRow { name, kind, ordinal, forward } in &self.rows {
            let ordinal = ordinal.map(|ordinal| format!("{ordinal:<9}")).unwrap_or_default();
            let forward = forward.as_ref().map(|to| format!(" -> {}", printable(to))).unwrap_or_default();
            writeln!(f, "{kind:11}{ordinal}{}{forward}", printable(name))?;
        }
        Ok(())
    }
}
