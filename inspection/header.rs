//! A library's C header, as a report.

use std::path::{Path, PathBuf};

use serde::Serialize;

use super::json::{canonical, schema_name};
use crate::exports::c::header;
use crate::files::{self, Staged};
use crate::model::error::{DiagnosticKind, Result, Warning};
use crate::model::interface::{Exclusion, Surface};

schema_name!(HeaderSchema = "downhaul.c-header.v1");

/// A C header for a library, and what became of each export.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Header {
    schema: HeaderSchema,
    /// The header itself: C11 that is also C++.
    #[serde(rename = "header")]
    pub text: String,
    /// Every export, sorted by name.
    #[serde(rename = "exports")]
    pub rows: Vec<HeaderRow>,
    /// The files that it was read from.
    #[serde(skip)]
    pub(crate) inputs: Vec<PathBuf>,
    #[serde(skip)]
    pub(crate) warnings: Vec<Warning>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(inline))]
#[serde(rename_all = "snake_case")]
enum Status {
    Admitted,
    Excluded,
}

/// An export that is admitted with its prototype, or excluded with a reason.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct HeaderRow {
    /// Its C name; or `@` and its ordinal, if it has no name.
    pub name: String,
    status: Status,
    /// The definition behind it, if the DWARF tells.
    pub symbol: Option<String>,
    /// Its declaration in the header, if it is admitted.
    pub prototype: Option<String>,
    /// Why it is excluded, if it is.
    pub reason: Option<Exclusion>,
}

impl Header {
    pub(crate) fn of(surface: &Surface) -> Self {
        let header::Written { text, rows: verdicts, warnings } = header::write(surface);
        let rows = surface.exports.iter().zip(verdicts).map(|((export, described), verdict)| HeaderRow {
            name: export.name.clone(),
            status: if verdict.is_ok() { Status::Admitted } else { Status::Excluded },
            symbol: described.as_ref().map(|described| described.symbol.to_string()),
            reason: verdict.as_ref().err().copied(),
            prototype: verdict.ok(),
        });
        let warnings = warnings.into_iter().map(|it| Warning::new(DiagnosticKind::Export, it)).collect();
        Self { schema: HeaderSchema::V1, text, rows: rows.collect(), inputs: Vec::new(), warnings }
    }

    /// What the library left unsaid, and is worth checking against the source.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// The text and the rows as canonical JSON, in the schema `downhaul.c-header.v1`.
    pub fn to_json(&self) -> String {
        canonical(self)
    }

    /// Writes the text to a file, which is replaced in one step. The library and its debug file are refused.
    pub fn write_to(&self, path: impl AsRef<Path>) -> Result<()> {
        let is_input = |path: &Path| self.inputs.iter().any(|input| files::is_same(input, path));
        files::commit(vec![Staged::whole(path.as_ref(), self.text.as_bytes(), false)?], is_input)
    }
}
