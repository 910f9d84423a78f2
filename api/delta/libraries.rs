//! Compares two libraries: their own names, their exports and versions, their types and their constants.

use std::cmp::Reverse;

use super::difference::{Change, Difference, Part};
use super::gate::Gate;
use super::pairing::{self, version};
use super::{Delta, constants};
use crate::exports::c::accepted::{Accepted, excuse};
use crate::exports::c::compare::{ExportChange, compare, versioned_name};
use crate::exports::c::names::some_of;
use crate::exports::c::show::show_export;
use crate::lowering::constant_time::CELLS;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, Warning, problem};
use crate::model::interface::{Entry, Identity, Surface, Verdict};
use crate::model::timing::Timing;

impl Delta {
    pub(in crate::api) fn of_libraries(old: &Surface, new: &Surface, gate: &Gate, accepted: &Accepted) -> Result<Self> {
        let mut delta = Self::default();
        delta.identities(&old.identity, &new.identity);
        delta.cells([old, new].map(|it| it.identity.timing), accepted);
        let (labels, kept): (Vec<_>, Vec<_>) = delta.pair(old, new, accepted).into_iter().unzip();
        let tangled = problem!("the libraries' types meet in too many ways to compare", "is their DWARF damaged?");
        let findings = compare(old, new, &kept, accepted).ok_or_else(|| Error::limit(tangled))?;
        for ((label, (old, new)), change) in labels.into_iter().zip(kept).zip(findings.exports) {
            if lacks_type(old) || lacks_type(new) {
                delta.uncompared_exports.push(old.0.name.clone());
            }
            if let Some(ExportChange { edit, through, verdict }) = change {
                delta.exports.changed.push(old.0.name.clone());
                let difference = Difference::changed(Part::Export, label, edit.before, edit.after, verdict);
                delta.differences.push(Difference { through, ..difference });
            }
        }
        for ((title, before, after), verdict) in findings.types {
            delta.differences.push(Difference::changed(Part::Type, title, before, after, verdict));
        }
        let constants = constants::compare(old, new);
        for (name, lines) in constants.differing {
            let is_meant = accepted.has_constant(&name) || findings.accepted_enumerators.contains(&name);
            let verdict = if lines[0].is_some() { excuse(Verdict::Breaking, is_meant) } else { Verdict::Compatible };
            delta.note(Difference::between(Part::Constant, &name, lines, verdict));
        }
        delta.uncompared_types = findings.undescribed.into_iter().collect();
        delta.uncompared_constants = constants.uncompared;
        delta.sort();
        if gate.requires_types {
            delta.require_types(new, accepted);
        }
        let omissions = delta.omissions(old, new).into_iter().map(|it| Warning::new(DiagnosticKind::DebugInfo, it));
        delta.warnings =
            omissions.chain(accepted.unused().map(|it| Warning::new(DiagnosticKind::NoEffect, it))).collect();
        Ok(delta)
    }

    /// Records a difference, and lists its name.
    fn note(&mut self, difference: Difference) {
        match difference.part {
            Part::Library => self.library_changed |= difference.verdict == Verdict::Breaking,
            Part::Export => self.exports.push(difference.change, &difference.name),
            Part::Version => self.versions.push(difference.change, &difference.name),
            Part::Constant => self.constants.push(difference.change, &difference.name),
            Part::Type => {}
        }
        self.differences.push(difference);
    }

    fn sort(&mut self) {
        let rank = |it: &Difference| (Reverse(it.verdict), it.part, it.change);
        self.differences.sort_by(|a, b| (rank(a), &a.name).cmp(&(rank(b), &b.name)));
        self.breaking = self.differences.first().is_some_and(|worst| worst.verdict == Verdict::Breaking);
        self.uncompared_exports.dedup();
        [&mut self.exports, &mut self.versions, &mut self.constants].into_iter().for_each(|changes| changes.sort());
    }

    /// Compares the libraries' own names and compatibility versions, unless their formats differ: such libraries have
    /// no client in common.
    fn identities(&mut self, old: &Identity, new: &Identity) {
        let (term, both) = (old.term, [old, new]);
        if term == new.term && old.name != new.name {
            let line = |it: &Identity| it.name.as_ref().map_or(format!("no {term}"), |name| format!("{term} {name}"));
            self.note(Difference::between(Part::Library, term, both.map(line).map(Some), Verdict::Breaking));
        }
        if term == new.term && old.compatibility != new.compatibility {
            let name = "compatibility version";
            let lines = both
                .map(|it| it.compatibility)
                .map(|it| format!("{name} {}.{}.{}", it >> 16, it >> 8 & 0xff, it & 0xff));
            let verdict = if old.compatibility > new.compatibility { Verdict::Breaking } else { Verdict::Compatible };
            self.note(Difference::between(Part::Library, name, lines.map(Some), verdict));
        }
    }

    /// Compares the constant-time cells. Another linker's library has none, and so keeps neither promise.
    fn cells(&mut self, both: [Option<Timing>; 2], accepted: &Accepted) {
        for (index, name) in CELLS.into_iter().enumerate() {
            let values = both.map(|timing| timing.map(|timing| timing.cells()[index]));
            let verdict = match values.map(Option::unwrap_or_default) {
                [true, false] => excuse(Verdict::Breaking, accepted.has_export(name)),
                [false, true] => Verdict::Compatible,
                _ => continue,
            };
            let lines = values.map(|value| value.map(|value| format!("{name} = {}", u8::from(value))));
            self.differences.push(Difference::between(Part::Library, name, lines, verdict));
        }
    }

    /// Records the added and removed names and versions. Returns the (old, new) pairs to compare, each with its label.
    fn pair<'s>(
        &mut self,
        old: &'s Surface,
        new: &'s Surface,
        accepted: &Accepted,
    ) -> Vec<(String, (&'s Entry, &'s Entry))> {
        let mut kept = Vec::new();
        for (name, versions) in pairing::by_name(old, new) {
            match [versions.old.first().copied(), versions.new.first().copied()] {
                [Some(a), Some(b)] if old.identity.term != new.identity.term => kept.push((name.into(), (a, b))),
                [Some(_), Some(_)] => {
                    versions.differing_versions().into_iter().for_each(|sides| self.version(sides, accepted));
                    for (entry, successor) in versions.successors(new.identity.first_version.as_deref()) {
                        let label = if versions.old.len() > 1 { versioned_name(&entry.0) } else { name.into() };
                        match successor {
                            Some(successor) => kept.push((label, (entry, successor))),
                            None => {
                                let lost = version(entry).map_or("no version".into(), |it| format!("version {it}"));
                                let verdict = presence([Some(entry), None], accepted);
                                self.note(Difference::changed(
                                    Part::Export,
                                    name.into(),
                                    vec![lost],
                                    Vec::new(),
                                    verdict,
                                ));
                            }
                        }
                    }
                }
                [a, b] => {
                    let lines = [a.map(|it| show_export(&old.types, it)), b.map(|it| show_export(&new.types, it))];
                    let each = versions.old.iter().map(|&entry| presence([Some(entry), None], accepted));
                    let verdict = each.max().unwrap_or_else(|| presence([None, b], accepted));
                    self.note(Difference::between(Part::Export, name, lines, verdict));
                }
            }
        }
        kept
    }

    fn version(&mut self, sides: [Option<&Entry>; 2], accepted: &Accepted) {
        let Some((export, _)) = sides[0].or(sides[1]) else { return };
        let name = versioned_name(export);
        let line = |(export, _): &Entry| format!("{name}{}", if export.is_retired() { "" } else { " (default)" });
        let lines = sides.map(|side| side.map(line));
        self.note(Difference::between(Part::Version, &name, lines, presence(sides, accepted)));
    }

    fn require_types(&mut self, new: &Surface, accepted: &Accepted) {
        let is_added = |(export, _): &&Entry| self.exports.added.binary_search(&export.name).is_ok();
        let added = new.exports.iter().filter(is_added).filter(|entry| lacks_type(entry)).map(|(it, _)| &it.name);
        let exports = self.uncompared_exports.iter().chain(added).filter(|name| !accepted.has_export(name));
        let types = self.uncompared_types.iter().filter(|title| !accepted.has_type(title));
        self.required = exports.chain(types).cloned().collect();
    }

    /// Warnings about the exports, types and constants that could not be compared.
    fn omissions(&self, old: &Surface, new: &Surface) -> Vec<Problem> {
        let mut omissions: Vec<_> = old.gap.iter().chain(&new.gap).cloned().collect();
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
        if !self.uncompared_constants.is_empty() {
            let names = some_of(&self.uncompared_constants);
            omissions.push(problem!(
                "could not compare the constants {names}, for which a library's DWARF has no integer value",
                "build both with -fno-eliminate-unused-debug-types, and GCC's -g3 or clang's -fdebug-macro, or else \
                 compare them by hand"
            ));
        }
        omissions
    }
}

/// The verdict on an export or a version, by which libraries have it. Only its loss can break a client.
fn presence([old, new]: [Option<&Entry>; 2], accepted: &Accepted) -> Verdict {
    let is_meant = old.or(new).is_some_and(|(export, _)| accepted.has_export(&versioned_name(export)));
    match Change::of([old.is_some(), new.is_some()]) {
        Change::Removed => excuse(Verdict::Breaking, is_meant),
        Change::Added | Change::Changed => Verdict::Compatible,
    }
}

/// Whether DWARF gives an export no type.
/// C++ vtables, RTTI, thunks (`_ZT`) and guards (`_ZG`) never have one, so they do not count.
fn lacks_type((export, described): &Entry) -> bool {
    described.as_ref().is_none_or(|described| described.ty.is_none())
        && !matches!(export.name.get(..3), Some("_ZT" | "_ZG"))
}
