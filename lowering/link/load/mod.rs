//! Turns the plan's inputs into a flat list of files: finds libraries, opens archives, follows scripts and lowers
//! neutral objects.

mod loader;
pub mod script;
mod search;
mod target;

use std::collections::HashMap;
use std::mem::take;

use self::loader::{Loader, check_file_count};
use super::ids::FileId;
use super::inputs::forecast::{self, Forecast, Neutral};
use super::inputs::{Conventions, File, Inputs, Repeat};
use super::job::Job;
use super::parallel::try_map;
use crate::exports::{def, directive};
use crate::lowering::neutral::{Emitted, ExportStyle, Lowering};
use crate::lowering::plan::{Input, Source};
use crate::model::error::Result;
use crate::model::export::Export;
use crate::model::target::Kind;

impl<'a> Inputs<'a> {
    /// Opens the plan's inputs, and settles the job's target.
    pub fn load(job: &mut Job<'a>, conventions: &Conventions) -> Result<Self> {
        if let Some((mut inputs, objects)) = job.forecast.take_correction() {
            // The first attempt collected the objects' exports and imports, and lowering again must not add them twice.
            let (exports, imports) = (take(&mut inputs.exports), take(&mut inputs.imports));
            inputs.lower(job, conventions, &objects)?;
            return Ok(Self { exports, imports, ..inputs });
        }
        let plan = job.plan;
        let mut inputs = Self { exports: plan.exports.clone(), ..Self::default() };
        for path in &plan.def_files {
            let (path, bytes) = job.store.open(path)?;
            let def::Definitions { image, exports } = def::parse(bytes, &path.display().to_string())?;
            inputs.exports.extend(exports);
            inputs.images.push(image);
        }
        def::check_versions(&inputs.images)?;
        inputs.join(target::load_and_settle(job, conventions)?)?;

        let (mut objects, is_image) = (take(&mut inputs.unlowered), !matches!(plan.kind, Kind::Static | Kind::Object));
        if is_image && plan.gc_sections {
            let all: Vec<_> = objects.iter().map(|neutral| neutral.object.clone()).collect();
            let directives = all.iter().flat_map(|object| &object.exports).chain(&inputs.exports);
            let exported = directives.filter(|it| it.applies_to(plan.format)).filter_map(Export::symbol_name);
            let named = plan.keep.iter().chain(&plan.undefined).map(String::as_str);
            // A C runtime's start file calls `main`.
            let entries = plan.entry().into_iter().chain((plan.kind == Kind::Bin).then_some("main"));
            forecast::predict(&mut objects, exported.chain(named).chain(entries));
        }
        inputs.lower(job, conventions, &objects)?;
        inputs.exports = directive::merge_for(plan.format, inputs.exports)?;
        if is_image {
            job.forecast = Forecast::new(&inputs, objects);
        }
        job.lap("open");
        Ok(inputs)
    }

    /// Adds an input that an object asks for, unless it is a library that no folder holds. Returns whether it was
    /// added.
    pub fn add_if_found(&mut self, job: &Job<'a>, conventions: &Conventions, input: &Input) -> Result<bool> {
        let loader = Loader::new(job, conventions, &[]);
        if matches!(&input.source, Source::Library(name) if !loader.finds(name, input.mode)) {
            return Ok(false);
        }
        self.extend(job, conventions, std::slice::from_ref(input)).map(|()| true)
    }

    /// Loads further inputs, such as the libraries that objects ask for.
    pub fn extend(&mut self, job: &Job<'a>, conventions: &Conventions, more: &[Input]) -> Result<()> {
        self.join(Loader::new(job, conventions, more).load_all(more)?)?;
        let objects = take(&mut self.unlowered);
        self.lower(job, conventions, &objects)
    }

    fn join(&mut self, parts: Vec<Vec<Self>>) -> Result<()> {
        // An archive that is named again has no new lazy symbols, so it is recorded only as a `Repeat`.
        let mut archives = HashMap::new();
        for part in parts.into_iter().flatten() {
            let lazy_member = part.files.first().filter(|file| file.member.is_some() && file.mode.lazy);
            let before = FileId::new(self.files.len());
            let mut first_of = |file: &File<'a>| *archives.entry((file.path, part.index_size)).or_insert(before);
            match lazy_member.map(|file| (first_of(file), file.mode.group)) {
                Some((first, group)) if first != before => self.repeats.push(Repeat { first, before, group }),
                _ => self.append(part),
            }
        }
        check_file_count(self.files.len())
    }

    /// Lowers each neutral object to its file's bytes, and collects the exports and imports that those bytes omit.
    fn lower(&mut self, job: &Job<'a>, conventions: &Conventions, objects: &[Neutral]) -> Result<()> {
        let (target, style) = (job.target, ExportStyle::of(job.plan.kind));
        let emitted = try_map(objects, |Neutral { file, object, dropped }| {
            (conventions.lower)(object, Lowering { target, style, dropped }, job.plan)
                .map_err(|error| error.in_file(self.files[file.index()]))
        })?;
        for (neutral, Emitted { bytes, mut exports, imports }) in objects.iter().zip(emitted) {
            self.files[neutral.file.index()].bytes = job.store.keep(bytes);
            directive::note_object(&mut exports, self.files[neutral.file.index()]);
            self.exports.extend(exports);
            self.imports.extend(imports);
        }
        Ok(())
    }
}
