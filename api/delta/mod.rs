//! What differs between two libraries, or between two carriers.

mod constants;
pub mod difference;
pub mod gate;
mod libraries;
mod pairing;
mod text;

use std::collections::BTreeMap;

use serde::Serialize;

use self::difference::{Change, Changes, Difference, Part};
use super::carrier::Carrier;
use super::carrier::record::Body;
use crate::exports::c::names::some_of;
use crate::inspection::json::{canonical, schema_name};
use crate::model::error::{DiagnosticKind, Error, Problem, Result, Warning, problem};
use crate::model::interface::Verdict;

schema_name!(Schema = "downhaul.delta.v1");

/// The differences between two libraries, or two carriers.
///
/// It displays each changed prototype, type and constant, before and after, with those first that can break a client.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Delta {
    schema: Schema,
    /// Whether some difference can break a client of the old library, and is not accepted.
    pub breaking: bool,
    /// Each difference between the libraries, with its verdict. The worst come first.
    pub differences: Vec<Difference>,
    /// An export has changed when its kind, its prototype, a type that it reaches or, between DLLs, its ordinal has,
    /// or when it has lost a version.
    pub exports: Changes,
    /// Between ELF libraries: the versions of the exports that both have, as `NAME@VERSION`. One has changed when it has
    /// become or ceased to be the default.
    pub versions: Changes,
    /// The enumerators and the integer macros of the public files.
    pub constants: Changes,
    /// Whether the soname, the install name or the DLL's name differs, or a dylib's compatibility version has fallen.
    pub library_changed: bool,
    /// The exports whose types were not compared, since a library lacks them. Sorted.
    pub uncompared_exports: Vec<String>,
    /// The types whose contents were not compared, since a library lacks them. Sorted.
    pub uncompared_types: Vec<String>,
    /// The constants that were not compared, since a library's debug information does not tell their values. Sorted.
    pub uncompared_constants: Vec<String>,
    /// Between carriers: their artifacts, by path.
    pub files: Changes,
    /// Between carriers: what their links read, by name.
    pub inputs: Changes,
    /// Whether two carriers differ at all, if only in their settings.
    pub carrier_changed: bool,
    /// The exports and types that the gate requires, and a library lacks.
    #[serde(skip)]
    required: Vec<String>,
    #[serde(skip)]
    warnings: Vec<Warning>,
}

impl Delta {
    /// The report as canonical JSON, in the schema `downhaul.delta.v1`.
    pub fn to_json(&self) -> String {
        canonical(self)
    }

    /// What could not be compared in full, and each accepted glob that matches no change.
    pub fn warnings(&self) -> &[Warning] {
        &self.warnings
    }

    /// Fails if the new library does not pass the gate, as `diff --exit-code` does.
    pub fn check(&self) -> Result<()> {
        let breaking = self.differences.iter().filter(|it| it.verdict == Verdict::Breaking);
        // An export that has lost a version is listed itself.
        let names: Vec<_> = breaking.filter(|it| it.part != Part::Version).map(|it| it.name.clone()).collect();
        let (names, required) = (some_of(&names), some_of(&self.required));
        if self.breaking {
            Err(Error::export(problem!(
                "clients of the old library can break on {names}",
                "undo each change, or list the exports, types and constants that are meant in a file for --accept"
            )))
        } else if !self.required.is_empty() {
            Err(Error::export(problem!(
                "types are required, but a library lacks those of {required}",
                "build both with debug information, or list what can have none in a file for --accept"
            )))
        } else {
            Ok(())
        }
    }

    /// Adds how the carriers of the two libraries differ.
    pub(super) fn with_carriers(mut self, old: &Carrier, new: &Carrier) -> Self {
        for drift in old.drift.iter().chain(&new.drift) {
            let problem = Problem::of(drift.diagnostic().clone()).way_out("the bytes that it holds are compared");
            self.warnings.push(Warning::new(DiagnosticKind::Input, problem));
        }
        self.files = changed_files(old.record.artifacts(), new.record.artifacts());
        self.inputs = changed_files(old.record.inputs(), new.record.inputs());
        self.carrier_changed = old.record.payload_digest != new.record.payload_digest;
        self
    }
}

/// Compares two carriers' files by name. Several inputs may have one name.
fn changed_files<'c>(
    old: impl Iterator<Item = (&'c str, &'c Body)>,
    new: impl Iterator<Item = (&'c str, &'c Body)>,
) -> Changes {
    let mut digests = BTreeMap::<_, [Vec<_>; 2]>::new();
    for (side, (name, body)) in old.map(|file| (0, file)).chain(new.map(|file| (1, file))) {
        digests.entry(name).or_default()[side].push(&body.sha256);
    }
    let mut changes = Changes::default();
    for (name, sides) in digests.into_iter().filter(|(_, [old, new])| old != new) {
        changes.push(Change::of(sides.map(|digests| !digests.is_empty())), name);
    }
    changes
}
