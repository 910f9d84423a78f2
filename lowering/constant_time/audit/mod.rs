//! The audit: `--timing-report`, `--deny-timing-hazards` and `--allow-timing-hazard`.

pub mod report;
mod search;

use std::borrow::Cow;

use rayon::prelude::*;

use self::report::{HazardKind, Schema, TimingReport, Undecoded};
use self::search::{Hazard, Kind, Search, Visit, search};
use super::code::{Code, Place};
use crate::dwarf::locate::Source;
use crate::exports::glob::{Glob, GlobSet};
use crate::lowering::link::ids::ObjectId;
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::lowering::plan::wording::Wording;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::names::{demangled, text};

/// The limit on the names in all the `via` lists. A chain of calls with a hazard at each step has the square of its length.
const MOST_VIA_NAMES: usize = 1 << 24;

/// The hazards of a link. They are found before its code is folded or shrunk, and reported after its other faults.
pub struct Audit<'a> {
    files: Vec<File<'a>>,
    visits: Vec<Visit<'a>>,
    /// In the order of the inputs.
    rows: Vec<Row<'a>>,
}

struct Row<'a> {
    hazard: Hazard<'a>,
    source: Option<Source>,
    /// Only undecoded code is still listed once it is allowed.
    is_allowed: bool,
}

impl<'a> Audit<'a> {
    pub fn new(job: &mut Job<'_>, code: &dyn Code<'a>) -> Self {
        let (files, marks): (Vec<_>, Vec<_>) = code.objects().into_iter().unzip();
        let marked: Vec<_> = (0..marks.len()).filter(|&index| marks[index]).map(ObjectId::new).collect();
        let Search { visits, mut hazards } = search(job.target.arch, code, &marked);
        let place = |hazard: &Hazard<'_>| visits[hazard.visit].start.plus(hazard.offset as i64);
        hazards.sort_by_key(place);

        let mut globs = GlobSet::default();
        job.plan.timing.allowed.iter().for_each(|glob| globs.push(Glob::new(glob), ()));
        let matches = |name: &[u8]| {
            let is_match = |name: &[u8]| globs.last_match(name).is_some();
            globs.count() != 0 && !name.is_empty() && (is_match(name) || is_match(demangled(name).as_bytes()))
        };
        let (mut rows, mut last_undecoded) = (Vec::new(), None);
        for hazard in hazards {
            let is_allowed = matches(visits[hazard.visit].name) || matches(hazard.target);
            let is_listed = match hazard.kind {
                Kind::Undecoded => {
                    last_undecoded.replace((hazard.visit, is_allowed)) != Some((hazard.visit, is_allowed))
                }
                _ => !is_allowed,
            };
            rows.extend(is_listed.then_some(Row { hazard, source: None, is_allowed }));
        }
        let object = |row: &Row<'_>| place(&row.hazard).atom.object;
        rows.par_chunk_by_mut(|a, b| object(a) == object(b)).for_each(|rows| {
            let places: Vec<Place> = rows.iter().map(|row| place(&row.hazard)).collect();
            let sources = code.sources(places[0].atom.object, &places);
            rows.iter_mut().zip(sources).for_each(|(row, source)| row.source = source);
        });
        job.lap("audit");
        Self { files, visits, rows }
    }

    /// Warns, fails or stages the report, as the plan asks.
    pub fn conclude(self, job: &mut Job<'_>) -> Result<()> {
        let (timing, wording) = (&job.plan.timing, job.plan.wording);
        let denied = self.rows.iter().filter(|row| timing.denies_hazards && !row.is_allowed);
        let denied: Vec<_> = denied.map(|row| self.describe(row, wording)).collect();
        if !denied.is_empty() {
            let heading = "constant-time code has timing hazards:".to_owned();
            let lines = [heading].into_iter().chain(denied.into_iter().map(|line| format!("  {line}")));
            let way_out = "mend each, or pass one that handles no secret with --allow-timing-hazard FUNCTION";
            return Err(Error::new(DiagnosticKind::ConstantTime, Problem::lines(lines).way_out(way_out)));
        }
        for row in self.rows.iter().filter(|row| row.hazard.kind == Kind::Undecoded) {
            job.warn(
                DiagnosticKind::ConstantTime,
                Problem::new(self.describe(row, wording), "check it for timing hazards by hand"),
            );
        }
        if timing.denies_hazards && job.marked().is_empty() {
            let problem = problem!(
                "--deny-timing-hazards checks nothing, since no object in the link is marked",
                "mark the code that handles secrets, or name its files with --needs-dit"
            );
            job.warn(DiagnosticKind::ConstantTime, problem);
        }
        let Some(path) = &timing.report else { return Ok(()) };
        let mut json = serde_json::to_vec(&self.report(job)?).map_err(Error::internal)?;
        json.push(b'\n');
        job.stage_bytes(path, &json)
    }

    fn input(&self, visit: &Visit<'_>) -> String {
        self.files[visit.start.atom.object.index()].to_string()
    }

    fn describe(&self, Row { hazard, source, .. }: &Row<'_>, wording: Wording) -> String {
        let name = |name: &[u8]| if name.is_empty() { "a function with no name".into() } else { wording.symbol(name) };
        let (visit, target) = (&self.visits[hazard.visit], name(hazard.target));
        let what = match &hazard.kind {
            Kind::Instruction(mnemonic) => format!("{mnemonic} may take a time that depends on its data"),
            Kind::Unmarked => format!("it calls {target}, which is not marked"),
            Kind::Import => format!("it calls {target}, which another image may supply"),
            Kind::Indirect if hazard.target.is_empty() => "it calls through a pointer".into(),
            Kind::Indirect => format!("it calls {target} through a pointer"),
            Kind::Undecoded if hazard.target.is_empty() => "the code cannot be decoded".into(),
            Kind::Undecoded => format!("it calls {target}, which cannot be decoded"),
        };
        let source = source.as_ref().map(|Source { file, line }| format!(" at {file}:{line}")).unwrap_or_default();
        let root = visit.caller.map(|_| format!(", reached from {}", name(self.visits[visit.root].name)));
        let (input, function) = (self.input(visit), name(visit.name));
        format!("{input} in {function}{source} (+{:#x}{}): {what}", hazard.offset, root.unwrap_or_default())
    }

    fn report<'r>(&'r self, job: &'r Job<'_>) -> Result<TimingReport<'r>> {
        if self.rows.iter().map(|row| self.visits[row.hazard.visit].depth).sum::<usize>() > MOST_VIA_NAMES {
            return Err(Error::limit(problem!(
                "the timing report's paths are past the limit of 2^24 names",
                "mark or allow the functions that lie deepest"
            )));
        }
        let (mut hazards, mut undecoded) = (Vec::new(), Vec::new());
        for Row { hazard, source, .. } in &self.rows {
            let visit = &self.visits[hazard.visit];
            let (function, input, offset) = (stated(visit.name), self.input(visit), hazard.offset);
            let (kind, instruction) = match &hazard.kind {
                Kind::Instruction(mnemonic) => (HazardKind::Instruction, Some(&**mnemonic)),
                Kind::Unmarked => (HazardKind::Unmarked, None),
                Kind::Import => (HazardKind::Import, None),
                Kind::Indirect => (HazardKind::Indirect, None),
                Kind::Undecoded => {
                    undecoded.push(Undecoded { function, input, offset });
                    continue;
                }
            };
            let (file, line) = source.as_ref().map(|source| (&*source.file, source.line)).unzip();
            let (target, via) = (stated(hazard.target), self.via(visit));
            hazards.push(report::Hazard { file, function, input, instruction, kind, line, offset, target, via });
        }
        let (marked, timing_mode_required) = (job.marked(), job.plan.require_timing_mode);
        let dit_required = !marked.is_empty();
        Ok(TimingReport { dit_required, hazards, marked, schema: Schema::V1, timing_mode_required, undecoded })
    }

    fn via(&self, visit: &Visit<'a>) -> Vec<Option<Cow<'a, str>>> {
        let path = std::iter::successors(visit.caller.and(Some(visit)), |visit| Some(&self.visits[visit.caller?]));
        let mut names: Vec<_> = path.map(|visit| stated(visit.name)).collect();
        names.reverse();
        names
    }
}

fn stated(name: &[u8]) -> Option<Cow<'_, str>> {
    (!name.is_empty()).then(|| text(name))
}
