//! What differs between two libraries, or between two carriers.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::Serialize;

use super::carrier::Carrier;
use super::json::{canonical, schema_name};
use super::record::Body;
use crate::exports::c::compare::{Change, Edit, Export, compare, show_export};
use crate::model::error::{Error, Result, Warning};
use crate::model::interface::{ExportKind, Surface};
use crate::model::names::printable;

schema_name!(Schema = "downhaul.delta.v1");

/// The differences between two libraries, or two carriers. They are to be inspected, and are no verdict on
/// compatibility.
///
/// It displays each changed prototype and type, before and after.
#[derive(Clone, Debug, Default, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Delta {
    schema: Schema,
    /// An export has changed when its kind, its prototype, a type that it reaches or, between DLLs, its ordinal has.
    pub exports: Changes,
    /// Between carriers: their artifacts, by path.
    pub files: Changes,
    /// Between carriers: what their links read, by name.
    pub inputs: Changes,
    /// Whether two carriers differ at all, if only in their settings.
    pub carrier_changed: bool,
    #[serde(skip)]
    details: Details,
}

/// The names of what came, went and changed. Each list is sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct Changes {
    /// Only in the new one.
    pub added: Vec<String>,
    /// Only in the old one.
    pub removed: Vec<String>,
    /// In both, and not the same.
    pub changed: Vec<String>,
}

#[derive(Clone, Debug, Default)]
struct Details {
    /// The declarations of the exports that came and went.
    exports: Edit,
    /// For each export that has changed.
    changes: Vec<Change>,
    types: BTreeSet<(String, Edit)>,
    warnings: Vec<Warning>,
}

impl Delta {
    /// The report as canonical JSON, in the schema `downhaul.delta.v1`.
    pub fn to_json(&self) -> String {
        canonical(self)
    }

    /// What could not be compared in full.
    pub fn warnings(&self) -> &[Warning] {
        &self.details.warnings
    }

    pub(super) fn of_libraries(old: &Surface, new: &Surface) -> Result<Self> {
        fn find<'s>(surface: &'s Surface, (offer, _): &Export) -> Option<&'s Export> {
            surface.exports.get(surface.exports.binary_search_by(|(other, _)| other.name.cmp(&offer.name)).ok()?)
        }
        let only = |here: &Surface, there| {
            let missing = here.exports.iter().filter(|export| find(there, export).is_none());
            missing.map(|export| (export.0.name.clone(), show_export(&here.types, export))).unzip()
        };
        let ((removed, before), (added, after)) = (only(old, new), only(new, old));
        let kept: Vec<_> = old.exports.iter().filter_map(|export| Some((export, find(new, export)?))).collect();
        let tangled = || Error::usage("the libraries' types meet in too many ways to compare; is their DWARF damaged?");
        let findings = compare(old, new, &kept).ok_or_else(tangled)?;
        let changed =
            kept.iter().zip(findings.exports).filter_map(|((old, _), change)| Some((old.0.name.clone(), change?)));
        let (changed, changes) = changed.unzip();

        let is_typed = |(offer, described): &Export| {
            offer.kind == ExportKind::Forwarder || described.as_ref().is_some_and(|it| it.ty.is_some())
        };
        let is_blind = |surface: &Surface| !kept.is_empty() && !surface.exports.iter().any(is_typed);
        let blind = [(old, "old"), (new, "new")].into_iter().filter(|(surface, _)| is_blind(surface));
        let warnings = blind.map(|(_, which)| {
            Warning::new(format!("the {which} library has no types in DWARF, so none is compared; build it with -g"))
        });
        let details =
            Details { exports: Edit { before, after }, changes, types: findings.types, warnings: warnings.collect() };
        Ok(Self { exports: Changes { added, removed, changed }, details, ..Self::default() })
    }

    pub(super) fn of_carriers(old: &Carrier, new: &Carrier) -> Result<Self> {
        let mut delta = Self::of_libraries(&old.surface()?, &new.surface()?)?;
        let drifts = old.drift.iter().chain(&new.drift);
        delta
            .details
            .warnings
            .extend(drifts.map(|drift| Warning::new(format!("{drift}; the bytes that it holds are compared"))));
        delta.files = Changes::of_files(old.record.artifacts(), new.record.artifacts());
        delta.inputs = Changes::of_files(old.record.inputs(), new.record.inputs());
        delta.carrier_changed = old.record.payload_digest != new.record.payload_digest;
        Ok(delta)
    }
}

impl Changes {
    /// Several inputs may have one name.
    fn of_files<'c>(
        old: impl Iterator<Item = (&'c str, &'c Body)>,
        new: impl Iterator<Item = (&'c str, &'c Body)>,
    ) -> Self {
        let mut digests = BTreeMap::<_, [Vec<_>; 2]>::new();
        for (side, (name, body)) in old.map(|file| (0, file)).chain(new.map(|file| (1, file))) {
            digests.entry(name).or_default()[side].push(&body.sha256);
        }
        let mut changes = Self::default();
        for (name, [old, new]) in digests.into_iter().filter(|(_, [old, new])| old != new) {
            let list = match (old.is_empty(), new.is_empty()) {
                (true, _) => &mut changes.added,
                (_, true) => &mut changes.removed,
                _ => &mut changes.changed,
            };
            list.push(name.into());
        }
        changes
    }
}

impl Display for Delta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Details { exports, changes, types, .. } = &self.details;
        let marked =
            |mark: &str, lines: &[String]| lines.iter().map(|line| format!("{mark} {line}")).collect::<Vec<_>>();
        let edited = |title: &str, edit: &Edit| {
            [vec![format!("~ {title}")], marked("    -", &edit.before), marked("    +", &edit.after)].concat()
        };
        let listed = |changes: &Changes| {
            [marked("-", &changes.removed), marked("+", &changes.added), marked("~", &changes.changed)].concat()
        };
        let changed = self.exports.changed.iter().zip(changes).flat_map(|(name, change)| match change {
            Change::Own(edit) => edited(name, edit),
            Change::Reaches(ty) => vec![format!("~ {name}, through {ty}")],
        });
        let parts = [
            ("Exports", [marked("-", &exports.before), marked("+", &exports.after), changed.collect()].concat()),
            ("Types", types.iter().flat_map(|(title, edit)| edited(title, edit)).collect()),
            ("Files", listed(&self.files)),
            ("Inputs", listed(&self.inputs)),
        ];
        let mut gap = "";
        for (heading, lines) in parts.iter().filter(|(_, lines)| !lines.is_empty()) {
            writeln!(f, "{}{heading}", std::mem::replace(&mut gap, "\n"))?;
            lines.iter().try_for_each(|line| writeln!(f, "  {}", printable(line)))?;
        }
        match (gap, self.carrier_changed) {
            ("", true) => writeln!(f, "Only the links' settings, or the order of their inputs, differ."),
            ("", false) => writeln!(f, "No differences."),
            _ => Ok(()),
        }
    }
}
