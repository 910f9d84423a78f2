//! The public way to ask for a link.

use std::ffi::OsString;
use std::io::{self, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Instant;

use super::carrier;
use super::carrier::plan::StatedPlan;
use super::dialect::Dialect;
use super::dialect::invocation::Invocation;
use super::linked::Linked;
use super::settings::{Settings, with_inputs};
use crate::files::{self, Destination, Mapping, Store};
use crate::lowering::driver;
use crate::lowering::link::job::Report;
use crate::lowering::plan::{Plan, Source};
use crate::model::error::{Error, Result, problem};
use crate::model::export::Export;
use crate::model::object::Object;
use crate::model::target::{Format, Kind, Target};

/// A link to run: its settings, and its inputs in order.
///
/// Nothing is checked or read until it runs. It runs on the threads of the caller's rayon pool, and any number may
/// run at once.
///
/// ```
/// # use downhaul::{Definition, Kind, Object};
/// # let build = tempfile::tempdir()?;
/// # let runtime = build.path().join("runtime.a");
/// # let mut object = Object::new("darwin-aarch64".parse()?);
/// # Link::named("runtime", Kind::Static).object(object.clone()).output(&runtime).write()?;
/// # object.define(Definition::function("demo_run", 0xd65f03c0u32.to_le_bytes()))?;
/// use downhaul::{Export, Link};
///
/// let library = Link::shared("demo")
///     .object(object)
///     .file(runtime)
///     .export(Export::new("run").symbol("demo_run"))
///     .run()?;
/// library.write_to(&build)?;
/// assert!(build.path().join("libdemo.dylib").exists());
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Debug)]
#[must_use = "a link does nothing until `run` or `write`"]
pub struct Link {
    settings: Settings,
    /// The output's name, less the prefix and suffix that the target gives it.
    stem: Option<String>,
    /// The parsed arguments, if the link came from a dialect. `settings` and `inputs` are added to their plan.
    invocation: Option<Invocation>,
    inputs: Vec<Source>,
    plan_file: Option<PathBuf>,
    mapping: Option<Mapping>,
}

impl Link {
    /// A link with these settings and no inputs.
    pub fn new(settings: Settings) -> Self {
        Self { settings, stem: None, invocation: None, inputs: Vec::new(), plan_file: None, mapping: None }
    }

    /// A link whose output is named as the target's own tools would name it: `libdemo.a` for a static `demo`.
    pub fn named(name: impl Into<String>, kind: Kind) -> Self {
        Self { stem: Some(name.into()), ..Self::new(Settings { kind: Some(kind), ..Settings::default() }) }
    }

    /// A shared library: `demo` gives `libdemo.so`, `libdemo.dylib` or `demo.dll`.
    pub fn shared(name: impl Into<String>) -> Self {
        Self::named(name, Kind::Shared)
    }

    /// An executable: `demo` gives `demo`, `demo.exe`, `demo.efi` or `demo.wasm`.
    pub fn executable(name: impl Into<String>) -> Self {
        Self::named(name, Kind::Bin)
    }

    /// The link that another linker's arguments ask for, less the program's name.
    ///
    /// It reads any `@file` at once, and the variables of the environment that that linker reads: `LD_RUN_PATH` and
    /// `LD_LIBRARY_PATH`, `LIB`, or `ZERO_AR_DATE`.
    ///
    /// Inputs and settings may be added to it.
    ///
    /// ```
    /// # use downhaul::{Definition, Object};
    /// # let mut object = Object::new("linux-x86_64".parse()?);
    /// # object.define(Definition::function("run", [0xc3]).export())?;
    /// use downhaul::{Dialect, Link};
    ///
    /// let args = ["-m", "elf_x86_64", "-shared", "-z", "now", "--build-id", "-o", "libdemo.so"];
    /// let library = Link::from_args(Dialect::Gnu, args)?.object(object).run()?;
    /// # Ok::<(), downhaul::Error>(())
    /// ```
    pub fn from_args(dialect: Dialect, args: impl IntoIterator<Item = impl Into<OsString>>) -> Result<Self> {
        let invocation = dialect.parse(args.into_iter().map(Into::into).collect())?;
        Ok(Self { invocation: Some(invocation), ..Self::new(Settings::default()) })
    }

    /// The link that a plan's JSON states, as a carrier holds it: the keys of [`Settings`], and `inputs`.
    ///
    /// Inputs and settings may be added to it.
    ///
    /// ```
    /// # let object = downhaul::Object::new("linux-x86_64".parse()?);
    /// let plan = r#"{"target": "linux-x86_64", "kind": "shared", "output": "libdemo.so", "inputs": []}"#;
    /// let library = downhaul::Link::from_plan(plan)?.object(object).run()?;
    /// # Ok::<(), downhaul::Error>(())
    /// ```
    pub fn from_plan(json: impl AsRef<[u8]>) -> Result<Self> {
        let stated = StatedPlan::read(json.as_ref())?;
        Ok(Self { inputs: stated.sources(), ..Self::new(stated.settings) })
    }

    /// Like [`from_plan`](Self::from_plan), for a file. Its relative paths start from the current folder.
    pub fn from_plan_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        let link = Self::from_plan(Store::default().peek(path)?)
            .map_err(|error| Error::input(path.display(), error.problem().after("")))?;
        Ok(Self { plan_file: Some(path.into()), ..link })
    }

    /// Sets the system and the architecture that the link is for.
    pub fn target(self, target: Target) -> Self {
        self.configure(|settings| settings.target = Some(target))
    }

    /// Sets the output's path.
    pub fn output(self, path: impl Into<PathBuf>) -> Self {
        self.configure(|settings| settings.output = Some(path.into()))
    }

    /// Exports a symbol of any input, besides what the inputs export themselves.
    pub fn export(self, export: Export) -> Self {
        self.configure(|settings| settings.exports.push(export))
    }

    /// Changes any of the settings.
    pub fn configure(mut self, change: impl FnOnce(&mut Settings)) -> Self {
        change(&mut self.settings);
        self
    }

    /// Adds a neutral object. If the link has no target yet, it takes the one that the object was made for.
    pub fn object(mut self, object: impl Into<Arc<Object>>) -> Self {
        let object = object.into();
        self.settings.target = self.settings.target.or(object.target);
        let unnamed = || format!("neutral object {}", self.inputs.len() + 1);
        let name = object.units.first().map_or_else(unnamed, |unit| unit.name.clone());
        self.input(Source::Object { name, object })
    }

    /// Adds an object, an archive, a shared library or a neutral object's JSON, from a file.
    pub fn file(self, path: impl Into<PathBuf>) -> Self {
        self.input(Source::File(path.into()))
    }

    /// Like [`file`](Self::file), for a file in memory, with the name that messages give it.
    pub fn bytes(self, name: impl Into<String>, bytes: impl Into<Vec<u8>>) -> Self {
        self.input(Source::Bytes { name: name.into(), bytes: Arc::new(bytes.into()) })
    }

    /// Adds a library to find along [`Settings::library_paths`], as `-l` does.
    pub fn library(self, name: impl Into<OsString>) -> Self {
        self.input(Source::Library(name.into()))
    }

    /// Maps the large inputs, in place of reading them.
    pub fn mapped(self, mapping: Mapping) -> Self {
        Self { mapping: Some(mapping), ..self }
    }

    /// What [a dialect's arguments](Self::from_args) ask to see before the link, such as the version. After `--help`
    /// or `--version`, running the link does nothing.
    pub fn banner(&self) -> &str {
        self.invocation.as_ref().map_or("", |invocation| &invocation.banner)
    }

    /// How many threads [a dialect's arguments](Self::from_args) ask for. The pool is the caller's to make.
    pub fn threads(&self) -> Option<NonZeroUsize> {
        self.invocation.as_ref()?.threads
    }

    /// Links into memory, and writes no file.
    pub fn run(&self) -> Result<Linked> {
        self.link(Destination::Memory).map(|report| Linked { report })
    }

    /// Links into the output's path. Each file is replaced in one step, and a failed link changes none.
    ///
    /// A file whose path is `-` is meant for standard output, so it is left in [`Linked::files`] for the caller to print.
    pub fn write(&self) -> Result<Linked> {
        self.write_printing(io::sink())
    }

    /// Like [`write`](Self::write), with a writer that stands for standard output.
    ///
    /// It gets the files whose path is `-` and then the [listing](Linked::listing). If it fails, no file is replaced.
    pub fn write_printing(&self, mut out: impl Write) -> Result<Linked> {
        let mut report = self.link(Destination::Files)?;
        let printed = report.products.iter().try_for_each(|product| out.write_all(&product.bytes));
        let printed = printed.and_then(|()| out.write_all(report.listing.as_bytes())).and_then(|()| out.flush());
        printed.map_err(|source| Error::Io { path: "standard output".into(), source })?;
        let start = Instant::now();
        files::put_in_place(std::mem::take(&mut report.staged))?;
        report.times.push(("replace", start.elapsed()));
        Ok(Linked { report })
    }

    fn input(mut self, source: Source) -> Self {
        self.inputs.push(source);
        self
    }

    fn link(&self, destination: Destination) -> Result<Report> {
        let Some(plan) = self.plan()? else { return Ok(Report::default()) };
        let idle = self.settings.idle(&plan);
        let is_macho = plan.format == Format::Macho;
        let outcome = match (&self.settings.carrier, self.settings.max_bytes) {
            (None, None) => driver::run(&plan, &Store::new(self.mapping), destination),
            (None, _) => Err(Error::usage(problem!("--max-bytes limits a carrier", "add --carrier, or leave it out"))),
            (Some(path), _) if self.invocation.is_none() => carrier::link(&self.settings, plan, path, destination),
            (Some(_), _) => Err(Error::unsupported("a carrier of a link from a dialect's arguments is not supported")),
        };
        let mut report = outcome.map_err(|error| if is_macho { error.without_underscores() } else { error })?;
        report.warnings.splice(..0, idle);
        if let Some(invocation) = &self.invocation {
            report.warnings.retain(|_| !invocation.hide_warnings);
            if invocation.list_times {
                report.listing.extend(report.times.iter().map(|(phase, time)| format!("{phase}: {time:.1?}\n")));
            }
        }
        Ok(report)
    }

    /// The plan to run, or `None` if the arguments only ask a question, such as `--help`.
    fn plan(&self) -> Result<Option<Plan>> {
        let mut plan = match self.invocation.as_ref().map(|invocation| &invocation.plan) {
            None => self.settings.plan(self.stem.as_deref())?,
            Some(Some(plan)) => self.settings.amend(plan.clone())?,
            Some(None) => return Ok(None),
        };
        plan.argument_files.extend(self.plan_file.clone());
        with_inputs(plan, &self.settings, self.inputs.clone()).map(Some)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::target::Linkage;
    use crate::model::testing::assert_refused;

    fn plan(json: &str) -> Result<Plan> {
        let settings =
            serde_json::from_str(&format!(r#"{{"output": "out/libx.so", {json}}}"#)).map_err(Error::usage)?;
        Link::new(settings).library("c").plan().map(Option::unwrap)
    }

    #[test]
    fn what_is_left_out_takes_the_targets_default() {
        let bare = plan(r#""target": "linux-x86_64", "kind": "bin""#).unwrap();
        assert!(bare.linkage == Linkage::Static && bare.inputs[0].mode.static_only && bare.name.is_none());
        let hosted = plan(r#""target": "linux-x86_64", "kind": "bin", "env": "musl""#).unwrap();
        assert_eq!((hosted.linkage, hosted.target.interpreter(None)), (Linkage::Pie, Some("/lib/ld-musl-x86_64.so.1")));
        let shared = plan(r#""target": "linux-x86_64", "kind": "shared""#).unwrap();
        assert!(shared.gc_sections && !shared.any_tls && shared.name == Some("libx.so".into()));
    }

    #[test]
    fn what_a_target_lacks_is_refused_with_what_it_has() {
        for (json, parts) in [
            (r#""kind": "bin", "linkage": "pie""#, ["pie", "use static"]),
            (r#""kind": "shared", "linkage": "pie""#, ["pie", "shared"]),
            (r#""kind": "module""#, ["module", "bin, shared, static or object"]),
            (r#""kind": "bin", "format": "flat""#, ["flat", "elf"]),
            (r#""kind": "bin", "code_model": "medany""#, ["medany", "small"]),
            (r#""kind": "bin", "abi": "lp64d""#, ["lp64d", "use lp64"]),
            (r#""kind": "bin", "colour": 1"#, ["unknown", "colour"]),
        ] {
            assert_refused(plan(&format!(r#""target": "linux-x86_64", {json}"#)), 1, &parts);
        }
        assert_refused(Link::shared("x").file("a.o").plan(), 1, &["no target"]);
        assert_refused(Link::shared("x").target("linux-x86_64".parse().unwrap()).plan(), 1, &["no input"]);
    }

    #[test]
    fn a_name_takes_the_targets_prefix_and_suffix() {
        for (target, file) in
            [("linux-x86_64", "libx.so"), ("darwin-aarch64", "libx.dylib"), ("windows-x86_64", "x.dll")]
        {
            let link = Link::shared("x").target(target.parse().unwrap()).file("a.o");
            assert_eq!(link.plan().unwrap().unwrap().output, PathBuf::from(file));
        }
    }

    #[test]
    fn settings_come_back_from_their_json() {
        let link = Link::shared("x").target("x86_64-linux-musl".parse().unwrap()).export("a=b,@3".parse().unwrap());
        let json = serde_json::to_string(&link.settings).unwrap();
        assert_eq!(serde_json::from_str::<Settings>(&json).unwrap(), link.settings);
    }

    #[test]
    fn the_builder_adds_to_a_dialects_arguments() {
        let link = Link::from_args(Dialect::Gnu, ["-shared", "-hx", "a.o", "--threads=3"]).unwrap();
        let plan = link.clone().bytes("b.o", []).output("y").plan().unwrap().unwrap();
        assert_eq!(
            (plan.inputs.len(), plan.output, plan.name, plan.gc_sections),
            (2, "y".into(), Some("x".into()), false)
        );
        assert_eq!(link.threads(), NonZeroUsize::new(3));
        assert_refused(link.configure(|settings| settings.kind = Some(Kind::Bin)).plan(), 1, &["kind"]);
    }
}
