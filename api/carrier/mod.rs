//! Makes carriers and verifies them. Both replay the link from the retained input bytes alone, so they cannot disagree.

pub mod plan;
pub mod record;

use std::fmt::{self, Debug, Display};
use std::path::Path;
use std::sync::Arc;

use self::plan::StatedPlan;
use self::record::{Artifact, Body, Input, Record};
use super::settings::{Settings, with_inputs};
use crate::files::replay::{Retained, bare_name};
use crate::files::{DWARF_FOLDER, Destination, Product, Store};
use crate::inspection::exports::image::surface;
use crate::inspection::exports::public::PublicFiles;
use crate::inspection::header::Header;
use crate::inspection::json::{canonical, to_value};
use crate::lowering::driver;
use crate::lowering::link::job::{Job, Report};
use crate::lowering::plan::{Plan, Source};
use crate::model::error::{DiagnosticKind, Error, Problem, Result, Warning, problem};
use crate::model::interface::Surface;
use crate::model::limits::MAX_CARRIER_SIZE;
use crate::model::names::printable;
use crate::model::target::{Format, Kind};

const LEAST_LIMIT: u64 = 1 << 10;
const USUAL_LIMIT: u64 = 16 << 20;

/// The record of one link, verified: its inputs give its outputs, byte for byte.
///
/// [`Settings::carrier`] asks a link to write one. It displays as the list of the files that it holds.
///
/// ```
/// # use downhaul::{Definition, Encoding, Link, Object, Type};
/// # let mut object = Object::new("linux-x86_64".parse()?);
/// # let int = object.add_type(Type::base("int", Encoding::Signed, 4))?;
/// # object.define(Definition::function("answer", [0xb8, 42, 0, 0, 0, 0xc3]).returns(int).export())?;
/// # let folder = tempfile::tempdir()?;
/// use downhaul::inspect::Carrier;
///
/// let link = Link::shared("demo").object(object).configure(|settings| settings.carrier = Some("build.json".into()));
/// link.run()?.write_to(&folder)?;
///
/// let carrier = Carrier::verify_file(folder.path().join("build.json"))?;
/// assert!(carrier.summary_json().contains("native/libdemo.so"));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Carrier {
    file: String,
    pub(super) record: Record,
    /// Set if another version of downhaul made the carrier, and this version's replay gives different bytes.
    pub(super) drift: Option<Warning>,
}

pub fn is_carrier(bytes: &[u8]) -> bool {
    bytes.iter().take(16).find(|byte| byte.is_ascii_graphic() || **byte == 0 || **byte == 0x7f) == Some(&b'{')
}

impl Carrier {
    /// Links again from the carrier at a path, and succeeds only if every byte of it comes out the same.
    ///
    /// It reads no other file and writes none. If another version of downhaul made the carrier and this one makes
    /// other bytes, the error is [`Error::Unsupported`].
    pub fn verify_file(path: impl AsRef<Path>) -> Result<Self> {
        let path = path.as_ref();
        Self::verify_bytes(path.display().to_string(), Store::default().open(path)?.1)
    }

    /// Like [`verify_file`](Self::verify_file), for a carrier in memory, with the name that messages give it.
    pub fn verify_bytes(name: impl Into<String>, bytes: impl AsRef<[u8]>) -> Result<Self> {
        let carrier = Self::open(&name.into(), bytes.as_ref())?;
        match &carrier.drift {
            Some(drift) => Err(Error::unsupported(problem!("{drift}", "verify it with that version"))),
            None => Ok(carrier),
        }
    }

    /// The carrier less its files' bytes, in the schema `downhaul.build-summary.v1`.
    pub fn summary_json(&self) -> String {
        self.record.summary()
    }

    pub(super) fn open(file: &str, bytes: &[u8]) -> Result<Self> {
        let refuse = |cause: &str| Error::input(file, Problem::new(cause, "get the carrier again from its link"));
        if bytes.is_empty() {
            return Err(refuse("it is empty"));
        } else if bytes.len() as u64 > MAX_CARRIER_SIZE {
            return Err(refuse(&format!("it is larger than the limit of {} GiB", MAX_CARRIER_SIZE >> 30)));
        }
        let record = Record::parse(bytes).map_err(|cause| refuse(&cause))?;
        let Some(version) = record.plan["version"].as_str() else { return Err(refuse("its plan states no version")) };
        let retain = |(name, body): (&str, &Body)| Retained { name: name.into(), bytes: Arc::new(body.bytes.clone()) };
        let files: Vec<_> = record.inputs().map(retain).collect();
        let cause =
            match StatedPlan::parse(record.plan.clone()).and_then(|plan| replay(plan, &files, bytes.len() as u64)) {
                Ok(again) => first_difference(&record, &again),
                Err(error @ (Error::Io { .. } | Error::Internal { .. })) => return Err(error),
                Err(error) => Some(format!("its link fails ({error})")),
            };
        let drift = match cause {
            Some(cause) if version == env!("CARGO_PKG_VERSION") => return Err(refuse(&cause)),
            cause => {
                cause.map(|cause| Problem::from(format!("downhaul {version} made it, and in this version {cause}")))
            }
        };
        let drift = drift.map(|problem| Warning::new(DiagnosticKind::Input, problem.at(file)));
        Ok(Self { file: file.into(), record, drift })
    }

    /// The exports and types of the link's output, as the carrier holds it.
    pub(super) fn surface(&self, public: Option<&PublicFiles>) -> Result<Surface> {
        let path = format!("native/{}", self.record.plan["output"].as_str().unwrap_or_default());
        match self.record.artifacts().find(|(other, _)| *other == path) {
            Some((_, output)) if !self.record.exports.is_empty() => {
                let debug = debug_file(self.record.plan["debug_file"].as_str(), &self.record.artifacts);
                surface(&format!("{}({path})", self.file), &output.bytes, debug, public)
            }
            _ => Ok(Surface::default()),
        }
    }
}

/// Says that it is verified, and lists what it holds.
impl Display for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}: verified; its inputs give the same bytes", printable(&self.file))?;
        let inputs = self.record.inputs().map(|file| ("input", file));
        for (role, (name, body)) in inputs.chain(self.record.artifacts().map(|file| ("artifact", file))) {
            writeln!(f, "{role:10}{}  {}", body.sha256, printable(name))?;
        }
        Ok(())
    }
}

impl Debug for Carrier {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let digest = &self.record.payload_digest;
        f.debug_struct("Carrier").field("file", &self.file).field("digest", digest).finish_non_exhaustive()
    }
}

/// Runs a link that also writes a carrier at `path`. No product is staged until the carrier is complete.
pub fn link(settings: &Settings, mut plan: Plan, path: &Path, destination: Destination) -> Result<Report> {
    let limit = size_limit(settings)?;
    for input in &mut plan.inputs {
        if let Source::Object { name, object } = &input.source {
            input.source = Source::Bytes { name: name.clone(), bytes: Arc::new(object.to_json()?.into()) };
        }
    }
    let sources: Vec<_> = plan.inputs.iter().map(|input| input.source.clone()).collect();
    let mut stated = StatedPlan::new(Settings { output: Some(plan.output.clone()), ..settings.clone() }, &sources)?;

    let store = Store::recording();
    let report = driver::run(&plan, &store, Destination::Memory)?;
    stated.pin_libraries(&store);
    let files = store.take_retained();
    let reports = [plan.map.as_ref(), plan.timing.report.as_ref()];
    let carried = || report.products.iter().filter(|product| !reports.contains(&Some(&product.path)));
    let size =
        carried().map(|product| product.bytes.len()).chain(files.iter().map(|file| file.bytes.len())).sum::<usize>();
    // An early lower bound: the carrier holds files as hexadecimal, which doubles their size.
    check_size(size.saturating_mul(2), limit)?;

    let record = replay(stated, &files, MAX_CARRIER_SIZE).map_err(|error| match error {
        Error::Io { .. } | Error::Internal { .. } | Error::Unsupported { .. } => error,
        _ => Error::usage(error.problem().after("the link cannot be carried: ")),
    })?;
    if let Some(product) = carried().find(|product| record.artifacts().all(|(_, body)| body.bytes != product.bytes)) {
        let problem = problem!(
            "it cannot be carried, since it records a folder, as when a shared library with no name of its own is \
             named by its path",
            "find that one with -L and -l"
        );
        return Err(Error::input(product.path.display(), problem));
    }
    let bytes = canonical(&record).into_bytes();
    check_size(bytes.len(), limit)?;

    let mut job = Job::new(&plan, &store, destination);
    let carrier = Product { path: path.into(), bytes, executable: false, bundle: None };
    for Product { path, bytes, executable, bundle } in report.products.iter().chain([&carrier]) {
        let staged = match bundle {
            Some(bundle) => job.stage_member(bundle, path, bytes.len() as u64)?,
            None => job.stage(path, bytes.len() as u64, *executable)?,
        };
        staged.write_at(0, bytes)?;
    }
    let Report { products, staged, .. } = job.finish()?;
    Ok(Report { products, staged, ..report })
}

/// The most bytes that a carrier may take.
fn size_limit(settings: &Settings) -> Result<u64> {
    let too_high = problem!("--max-bytes is past the limit of {MAX_CARRIER_SIZE} on any carrier", "lower it");
    match settings.max_bytes.unwrap_or(USUAL_LIMIT) {
        limit @ ..LEAST_LIMIT => Err(Error::usage(problem!("--max-bytes is {limit}", "give at least {LEAST_LIMIT}"))),
        limit @ LEAST_LIMIT..=MAX_CARRIER_SIZE => Ok(limit),
        _ => Err(Error::limit(too_high)),
    }
}

fn check_size(size: usize, limit: u64) -> Result<()> {
    let problem = problem!("the carrier takes {size} bytes or more, past the limit of {limit}", "raise --max-bytes");
    if size as u64 > limit { Err(Error::limit(problem)) } else { Ok(()) }
}

/// Links `stated` from `files` alone, and returns that link's record. No product may be larger than `room` bytes.
fn replay(stated: StatedPlan, files: &[Retained], room: u64) -> Result<Record> {
    let stated = stated.pathless()?;
    let plan = with_inputs(stated.settings.plan(None)?, &stated.settings, stated.sources())?;
    if plan.interface.as_ref() == Some(&plan.output) {
        return Err(Error::usage(problem!("the output and its interface have one file name", "rename either")));
    } else if plan.debug_file.as_ref().is_some_and(|path| *path == plan.output || plan.interface.as_ref() == Some(path))
    {
        return Err(Error::usage(problem!("the debug file has another product's file name", "rename either")));
    }
    let store = Store::replaying(files, room);
    let products = driver::run(&plan, &store, Destination::Memory)?.products;

    let name = bare_name(&plan.output)?;
    let is_image = matches!(plan.kind, Kind::Bin | Kind::Shared | Kind::Module)
        && !matches!(plan.format, Format::Flat | Format::Spirv);
    let mut artifacts = Vec::new();
    for product in products {
        let parts = product.path.iter().map(|part| bare_name(part.as_ref())).collect::<Result<Vec<_>>>()?;
        artifacts.push(Artifact { path: format!("native/{}", parts.join("/")), body: Body::new(product.bytes) });
    }
    let output = artifacts.iter().find(|artifact| is_image && artifact.path == format!("native/{name}"));
    let debug = debug_file(plan.debug_file.as_deref().and_then(Path::to_str), &artifacts);
    let surface = output.map(|output| surface(name, &output.body.bytes, debug, None)).transpose()?;
    let header = Header::of(&surface.unwrap_or_default());
    artifacts.push(Artifact { path: format!("c-header/{name}.h"), body: Body::new(&*header.text) });
    artifacts.push(Artifact { path: format!("c-header/{name}.json"), body: Body::new(header.to_json()) });
    artifacts.sort_by(|a, b| a.path.cmp(&b.path));
    let inputs =
        store.take_retained().into_iter().map(|file| Input { name: file.name, body: Body::new(&**file.bytes) });
    Ok(Record::new(stated.to_value(), inputs.collect(), artifacts, header.rows.iter().map(to_value).collect()))
}

/// The bytes of the debug file of that name or, if it is a bundle, of the member that holds its DWARF.
fn debug_file<'r>(name: Option<&str>, artifacts: &'r [Artifact]) -> Option<&'r [u8]> {
    let path = format!("native/{}", name?);
    let folder = format!("{path}/{DWARF_FOLDER}/");
    artifacts.iter().find(|it| it.path == path || it.path.starts_with(&folder)).map(|it| &*it.body.bytes)
}

/// Describes how a carrier differs from its replay. Both are canonical JSON, so equal digests mean equal bytes.
fn first_difference(stated: &Record, again: &Record) -> Option<String> {
    let artifact = again.artifacts.iter().rfind(|artifact| !stated.artifacts.contains(artifact));
    Some(match artifact {
        _ if stated.payload_digest == again.payload_digest => return None,
        _ if stated.plan != again.plan => "its plan is not one that a link writes".into(),
        _ if stated.inputs != again.inputs => "its inputs are not those that its link reads".into(),
        Some(artifact) => format!("its inputs do not give the {} that it holds", artifact.path),
        None => "its list of artifacts or of exports is not what its link makes".into(),
    })
}
