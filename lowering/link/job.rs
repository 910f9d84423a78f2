//! One run of a link: its plan, and its warnings and products so far.

use std::fmt::Display;
use std::path::Path;
use std::time::{Duration, Instant};

use super::inputs::forecast::Forecast;
use super::protected::Protected;
use crate::exports::version_script::VersionScript;
use crate::files::{self, Destination, Product, STANDARD_OUTPUT, Staged, Store};
use crate::lowering::plan::Plan;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, Warning};
use crate::model::names::printable;
use crate::model::target::Target;

/// What a finished link hands back.
#[derive(Default)]
pub struct Report {
    /// The products that are held in memory: the output, then its companions, each with the path that the plan gave it.
    pub products: Vec<Product>,
    /// The products for the disk: complete, but not yet renamed to their paths.
    pub staged: Vec<Staged>,
    pub protected: Protected,
    pub warnings: Vec<Warning>,
    /// What `Plan::listings` asked for, for standard output.
    pub listing: String,
    /// The inputs that ask for data-independent timing.
    pub marked: Vec<String>,
    pub times: Vec<(&'static str, Duration)>,
}

pub struct Job<'a> {
    pub plan: &'a Plan,
    pub store: &'a Store,
    /// Starts as the plan's target. Loading replaces it if the architecture is to be inferred from the inputs.
    pub target: Target,
    pub forecast: Forecast<'a>,
    destination: Destination,
    /// The output, then its companions.
    staged: Vec<Staged>,
    report: Report,
    lap_start: Instant,
}

impl<'a> Job<'a> {
    pub fn new(plan: &'a Plan, store: &'a Store, destination: Destination) -> Self {
        Self {
            plan,
            store,
            target: plan.target,
            forecast: Forecast::default(),
            destination,
            staged: Vec::new(),
            report: Report::default(),
            lap_start: Instant::now(),
        }
    }

    /// Discards the warnings and products so far, for a second attempt after a wrong forecast.
    pub fn restarted(self) -> Self {
        Self { target: self.target, forecast: self.forecast, ..Self::new(self.plan, self.store, self.destination) }
    }

    /// For `--wrap`: each name that a reference may use, and the one that it then leads to.
    pub fn wraps(&self) -> impl Iterator<Item = (&'a [u8], &'a [u8])> {
        self.plan.wrap.iter().flat_map(|name| {
            let prefixed = |prefix: &str| self.store.keep(format!("{prefix}{name}").into());
            [(name.as_bytes(), prefixed("__wrap_")), (prefixed("__real_"), name.as_bytes())]
        })
    }

    /// The plan's version scripts, as one.
    pub fn version_script(&self) -> Result<VersionScript> {
        let mut script = VersionScript::default();
        for path in &self.plan.version_scripts {
            script.add(self.store.open(path)?.1, &path.display().to_string())?;
        }
        Ok(script)
    }

    /// Records that a phase has just ended.
    pub fn lap(&mut self, phase: &'static str) {
        let now = Instant::now();
        self.report.times.push((phase, now - std::mem::replace(&mut self.lap_start, now)));
    }

    /// Reports an error as a warning, because the settings let it pass.
    pub fn tolerate(&mut self, error: Error) {
        self.warn(error.diagnostic().kind, error.problem());
    }

    /// Passes an error on if it is fatal, and otherwise reports it as a warning.
    pub fn tolerate_unless(&mut self, is_fatal: bool, outcome: Result<()>) -> Result<()> {
        match outcome {
            Err(error) if !is_fatal => self.tolerate(error),
            outcome => outcome?,
        }
        Ok(())
    }

    pub fn warn(&mut self, kind: DiagnosticKind, problem: impl Into<Problem>) {
        let warning = Warning::new(kind, problem);
        if self.report.warnings.last() != Some(&warning) {
            self.report.warnings.push(warning);
        }
    }

    /// Adds a line to `Report::listing`.
    pub fn list(&mut self, line: impl Display) {
        self.report.listing += &printable(line.to_string());
        self.report.listing.push('\n');
    }

    /// Records that an object in the link asks for data-independent timing.
    pub fn mark(&mut self, file: impl Display) {
        self.report.marked.push(printable(file.to_string()));
    }

    pub fn marked(&self) -> &[String] {
        &self.report.marked
    }

    /// Starts a product. It reaches its path only once the whole link has succeeded.
    pub fn stage(&mut self, path: &Path, size: u64, executable: bool) -> Result<&Staged> {
        let destination = if path == STANDARD_OUTPUT { Destination::Memory } else { self.destination };
        Ok(self.staged.push_mut(self.store.stage(path, size, executable, destination)?))
    }

    /// Starts a file of a bundle. `path` starts with the bundle's.
    pub fn stage_member(&mut self, bundle: &Path, path: &Path, size: u64) -> Result<&Staged> {
        Ok(self.staged.push_mut(self.store.stage_member(bundle, path, size, self.destination)?))
    }

    /// A product that was started earlier, to fill in what depends on a later one.
    pub fn staged(&self, path: &Path) -> Result<&Staged> {
        self.staged
            .iter()
            .find(|staged| staged.path() == path)
            .ok_or_else(|| Error::internal("no such product is staged"))
    }

    pub fn has_staged(&self, path: &Path) -> bool {
        self.staged.iter().any(|staged| staged.path() == path)
    }

    pub fn stage_bytes(&mut self, path: &Path, bytes: &[u8]) -> Result<()> {
        self.stage(path, bytes.len() as u64, false)?.write_at(0, bytes)
    }

    pub fn finish(mut self) -> Result<Report> {
        if self.plan.fatal_warnings && !self.report.warnings.is_empty() {
            let warnings: Vec<_> = self.report.warnings.iter().map(Warning::to_string).collect();
            let problem = Problem::lines(warnings.iter().flat_map(|warning| warning.lines()));
            return Err(Error::usage(problem.and("--fatal-warnings makes a warning an error")));
        }
        let protected = Protected::new(self.plan, self.store);
        files::check_paths(&self.staged, |path| protected.would_lose(path, path == self.plan.output))?;
        for staged in self.staged {
            match staged.into_product() {
                Ok(product) => self.report.products.push(product),
                Err(staged) => self.report.staged.push(staged),
            }
        }
        self.report.protected = protected;
        Ok(self.report)
    }
}
