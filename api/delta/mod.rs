//! What differs between two libraries, or between two carriers.

pub mod pairing;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::{self, Display};

use serde::Serialize;

use self::pairing::version;
use super::carrier::Carrier;
use super::carrier::record::Body;
use crate::exports::c::compare::{Change, Edit, compare, show_export};
use crate::exports::c::names::some_of;
use crate::inspection::json::{canonical, schema_name};
use crate::model::error::{DiagnosticKind, Error, Problem, Result, Warning, problem};
use crate::model::interface::{Entry, Identity, Surface};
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
    /// An export has changed when its kind, its prototype, a type that it reaches or, between DLLs, its ordinal has,
    /// or when it has lost a version.
    pub exports: Changes,
    /// Between ELF libraries: the versions of the exports that both have, as `NAME@VERSION`. One has changed when it has
    /// become or ceased to be the default.
    pub versions: Changes,
    /// Whether the soname, the install name or the DLL's name differs, or a dylib's compatibility version has fallen.
    pub library_changed: bool,
    /// The exports whose types were not compared, since a library lacks them. Sorted.
    pub uncompared_exports: Vec<String>,
    /// The types whose contents were not compared, since a library lacks them. Sorted.
    pub uncompared_types: Vec<String>,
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
    library: Edit,
    /// The declarations of the removed exports (`before`) and the added ones (`after`).
    exports: Edit,
    /// Each change, labelled with its export's name, and with the version too if the name has several.
    changes: Vec<(String, Change)>,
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
        let mut delta = Self::default();
        delta.details.library = identities(&old.identity, &new.identity);
        delta.library_changed = delta.details.library != Edit::default();
        let (labels, kept): (Vec<_>, Vec<_>) = delta.pair(old, new).into_iter().unzip();
        let tangled = problem!("the libraries' types meet in too many ways to compare", "is their DWARF damaged?");
        let findings = compare(old, new, &kept).ok_or_else(|| Error::limit(tangled))?;
        for ((label, (old, new)), change) in labels.into_iter().zip(kept).zip(findings.exports) {
            if lacks_type(old) || lacks_type(new) {
                delta.uncompared_exports.push(old.0.name.clone());
            }
            if let Some(change) = change {
                delta.note(old, label, change);
            }
        }
        delta.uncompared_exports.dedup();
        delta.exports.changed.sort();
        delta.exports.changed.dedup();
        delta.details.changes.sort_by(|a, b| a.0.cmp(&b.0));
        let Changes { added, removed, changed } = &mut delta.versions;
        [added, removed, changed].into_iter().for_each(|names| names.sort());
        (delta.details.types, delta.uncompared_types) = (findings.types, findings.undescribed.into_iter().collect());
        delta.details.warnings =
            delta.omissions(old, new).into_iter().map(|it| Warning::new(DiagnosticKind::DebugInfo, it)).collect();
        Ok(delta)
    }

    /// Records the added and removed names and versions. Returns the (old, new) pairs to compare, each with its label.
    fn pair<'s>(&mut self, old: &'s Surface, new: &'s Surface) -> Vec<(String, (&'s Entry, &'s Entry))> {
        let mut kept = Vec::new();
        for (name, versions) in pairing::by_name(old, new) {
            match (versions.old.first(), versions.new.first()) {
                (Some(gone), None) => {
                    self.exports.removed.push(name.into());
                    self.details.exports.before.push(show_export(&old.types, gone));
                }
                (None, Some(added)) => {
                    self.exports.added.push(name.into());
                    self.details.exports.after.push(show_export(&new.types, added));
                }
                (Some(&a), Some(&b)) if old.identity.term != new.identity.term => kept.push((name.into(), (a, b))),
                _ => {
                    versions.list_versions(&mut self.versions);
                    for (entry, successor) in versions.successors(new.identity.first_version.as_deref()) {
                        let label = match version(entry) {
                            Some(version) if versions.old.len() > 1 => format!("{name}@{version}"),
                            _ => name.into(),
                        };
                        match successor {
                            Some(successor) => kept.push((label, (entry, successor))),
                            None => {
                                let lost = version(entry).map_or("no version".into(), |it| format!("version {it}"));
                                let edit = Edit { before: vec![lost], after: Vec::new() };
                                self.note(entry, name.into(), Change::Own(edit));
                            }
                        }
                    }
                }
            }
        }
        kept
    }

    fn note(&mut self, (export, _): &Entry, label: String, change: Change) {
        self.exports.changed.push(export.name.clone());
        self.details.changes.push((label, change));
    }

    /// Warnings about the exports and types that could not be compared.
    fn omissions(&self, old: &Surface, new: &Surface) -> Vec<Problem> {
        let mut omissions = Vec::new();
        if !self.uncompared_exports.is_empty() {
            for (lack, which) in [(old.lacks_types(), "old"), (new.lacks_types(), "new")] {
                let cause = format!("the {which} library has no types in DWARF, so none is compared");
                omissions.extend(lack.map(|lack| Problem::new(cause, lack)));
            }
            let names = some_of(&self.uncompared_exports);
            omissions.push(format!("could not compare the types of {names}, which a library's DWARF lacks").into());
        }
        if !self.uncompared_types.is_empty() {
            let names = some_of(&self.uncompared_types);
            omissions.push(problem!(
                "could not compare the contents of {names}, for which a library's DWARF has no definition or several",
                "for C++, build with clang's -fstandalone-debug or GCC's -femit-class-debug-always"
            ));
        }
        omissions
    }

    pub(super) fn of_carriers(old: &Carrier, new: &Carrier) -> Result<Self> {
        let mut delta = Self::of_libraries(&old.surface()?, &new.surface()?)?;
        for drift in old.drift.iter().chain(&new.drift) {
            let problem = Problem::of(drift.diagnostic().clone()).way_out("the bytes that it holds are compared");
            delta.details.warnings.push(Warning::new(DiagnosticKind::Input, problem));
        }
        delta.files = Changes::of_files(old.record.artifacts(), new.record.artifacts());
        delta.inputs = Changes::of_files(old.record.inputs(), new.record.inputs());
        delta.carrier_changed = old.record.payload_digest != new.record.payload_digest;
        Ok(delta)
    }
}

/// How the libraries' own names and compatibility versions differ. Empty if their formats differ, since such libraries
/// have no client in common.
fn identities(old: &Identity, new: &Identity) -> Edit {
    let (mut edit, term) = (Edit::default(), old.term);
    let mut note = |line: &dyn Fn(&Identity) -> String| {
        edit.before.push(line(old));
        edit.after.push(line(new));
    };
    if term == new.term && old.name != new.name {
        note(&|it| it.name.as_ref().map_or_else(|| format!("no {term}"), |name| format!("{term} {name}")));
    }
    if term == new.term && old.compatibility > new.compatibility {
        note(&|&Identity { compatibility: it, .. }| {
            format!("compatibility version {}.{}.{}", it >> 16, it >> 8 & 0xff, it & 0xff)
        });
    }
    edit
}

/// Whether DWARF gives an export no type.
/// C++ vtables, RTTI, thunks (`_ZT`) and guards (`_ZG`) never have one, so they do not count.
fn lacks_type((export, described): &Entry) -> bool {
    described.as_ref().is_none_or(|described| described.ty.is_none())
        && !matches!(export.name.get(..3), Some("_ZT" | "_ZG"))
}

impl Changes {
    /// Compares two carriers' files by name. Several inputs may have one name.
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
        let Details { library, exports, changes, types, .. } = &self.details;
        let marked =
            |mark: &str, lines: &[String]| lines.iter().map(|line| format!("{mark} {line}")).collect::<Vec<_>>();
        let edited = |title: &str, edit: &Edit| {
            [vec![format!("~ {title}")], marked("    -", &edit.before), marked("    +", &edit.after)].concat()
        };
        let listed = |changes: &Changes| {
            [marked("-", &changes.removed), marked("+", &changes.added), marked("~", &changes.changed)].concat()
        };
        let changed = changes.iter().flat_map(|(name, change)| match change {
            Change::Own(edit) => edited(name, edit),
            Change::Reaches(ty) => vec![format!("~ {name}, through {ty}")],
        });
        let parts = [
            ("Library", [marked("-", &library.before), marked("+", &library.after)].concat()),
            ("Exports", [marked("-", &exports.before), marked("+", &exports.after), changed.collect()].concat()),
            ("Versions", listed(&self.versions)),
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
            ("", false) if !self.uncompared_exports.is_empty() || !self.uncompared_types.is_empty() => {
                writeln!(f, "No differences in what could be compared.")
            }
            ("", false) => writeln!(f, "No differences."),
            _ => Ok(()),
        }
    }
}
