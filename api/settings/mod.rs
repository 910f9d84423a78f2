//! The settings that every format has: the flags of `downhaul link`, the builder's fields and their JSON.

mod release;

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

pub use self::release::BuildId;
use crate::dwarf::compress::Compression;
use crate::files;
use crate::lowering::plan::elf::Interpreter;
use crate::lowering::plan::size::{Icf, OrderSyntax};
use crate::lowering::plan::{Input, Mode, Plan, Source, Strip};
use crate::model::catalog;
use crate::model::error::{DiagnosticKind, Error, Result, Warning, problem};
use crate::model::export::{Export, ExportScope};
use crate::model::isa::Isa;
use crate::model::target::{CodeModel, Env, Format, Kind, Linkage, System, Target};
use crate::model::words::spelled;

/// Which [thread-local models](crate::TlsModel) an ELF shared library may use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum TlsPolicy {
    /// Only initial-exec, which never calls into the loader.
    #[default]
    InitialExec,
    /// Every model.
    Any,
}

spelled!(TlsPolicy as "thread-local model" { InitialExec = "initial-exec", Any = "any" });
spelled!(Compression as "compression" { None = "none", Zlib = "zlib", Zstd = "zstd" });

macro_rules! settings {
    (#[non_exhaustive] pub struct Settings { $(#[doc = $doc:tt] #[arg $flag:tt] pub $field:ident: $type:ty,)+ }) => {
        /// A link's settings, less its inputs. Each field is a flag of `downhaul link`, and a key of a plan's JSON.
        ///
        /// A link needs `target`, `kind` and `output`. Whatever else is left out takes the target's default.
        ///
        /// ```
        /// use downhaul::{Compression, Link};
        ///
        /// let link = Link::shared("demo").configure(|settings| {
        ///     settings.compress_debug_sections = Some(Compression::Zstd);
        ///     settings.rpaths.push("$ORIGIN".into());
        /// });
        /// ```
        #[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
        #[cfg_attr(test, derive(schemars::JsonSchema), schemars(description = "A link's settings, less its inputs."))]
        #[serde(default, deny_unknown_fields)]
        #[non_exhaustive]
        pub struct Settings {
            $(#[doc = $doc] pub $field: $type,)+
        }
    };
}
include!("fields.rs");

impl Settings {
    /// Makes a plan from the settings, checking them against the catalog. `stem` names the output if `output` is unset.
    pub(super) fn plan(&self, stem: Option<&str>) -> Result<Plan> {
        let missing = |what: &str| Error::usage(problem!("the link has no {what}", "state one"));
        let target = self.target.ok_or_else(|| missing("target"))?;
        let target = self.env.map_or(Ok(target), |env| target.with_env(env))?;
        let kind = target.offered("kind", self.kind.ok_or_else(|| missing("kind"))?, target.kinds())?;
        let format = target.offered("format", self.format.unwrap_or(target.formats()[0]), target.formats())?;
        self.code_model.map(|model| target.offered("code model", model, target.code_models())).transpose()?;
        self.abi.as_deref().map(|abi| target.offered("ABI", abi, catalog::abis(target.arch))).transpose()?;

        let mut plan = Plan::new(target, format, kind, self.linkage(target, kind)?);
        if plan.linkage == Linkage::StaticPie {
            (plan.linkage, plan.elf.interpreter) = (Linkage::Pie, Interpreter::None);
        }
        let usual = || stem.map(|stem| file_name(stem, &plan).into());
        plan.output = self.output.clone().or_else(usual).ok_or_else(|| missing("output"))?;
        plan.gc_sections = true;
        (plan.abi, plan.code_model) = (self.abi.clone(), self.code_model);
        if self.isa.is_some() || !self.extensions.is_empty() {
            plan.isa = Some(Isa::new(target.arch, self.isa.as_deref(), &self.extensions)?);
        }
        // Only the Cortex-A53 has the erratum, and it cannot run code for Armv8.1 or later.
        plan.elf.fix_erratum_843419 = plan.isa.as_ref().is_none_or(|isa| !isa.has("armv8.1-a"));
        release::set_defaults(&mut plan);
        if kind == Kind::Shared && !files::is_descriptor(&plan.output) {
            let folder = if format == Format::Macho { "@rpath/" } else { "" };
            plan.name = plan.output.file_name().map(|name| [folder.as_ref(), name].into_iter().collect());
        }
        self.add_to(&mut plan)?;
        if self.sysroot.is_some() {
            plan.library_paths.extend(target.library_folders());
        }
        check_placement(&plan)?;
        Ok(plan)
    }

    /// Adds the settings to a plan parsed from a dialect's arguments.
    /// The kind, format, linkage, ABI and ISA cannot be overridden.
    pub(super) fn amend(&self, mut plan: Plan) -> Result<Plan> {
        let fixed = (self.kind, self.env, self.format, self.linkage, self.code_model, &self.abi, &self.isa);
        if fixed != (None, None, None, None, None, &None, &None) || !self.extensions.is_empty() {
            let cause = "a link from arguments takes its kind, format, linkage, ABI and ISA from them alone";
            return Err(Error::usage(cause));
        }
        if let Some(target) = self.target.filter(|target| target.arch != plan.target.arch) {
            if plan.infer_target && target.formats().contains(&plan.format) {
                return self.amend(Plan { target, infer_target: false, ..plan });
            }
            return Err(Error::usage(format!("the arguments are for {}, not for {target}", plan.target)));
        }
        plan.output = self.output.clone().unwrap_or(plan.output);
        self.add_to(&mut plan)?;
        check_placement(&plan)?;
        Ok(plan)
    }

    /// Warns of settings that have no effect. Each format's driver warns of those that a dialect can give too.
    pub(super) fn idle(&self, plan: &Plan) -> Vec<Warning> {
        [self.idle_before_final_link(plan), self.idle_release_settings(plan)].concat()
    }

    fn idle_before_final_link(&self, plan: &Plan) -> Vec<Warning> {
        let output = match plan.kind {
            Kind::Static => "an archive",
            Kind::Object => "an object",
            _ => return Vec::new(),
        };
        // In a relocatable link, `--keep` extracts the archive member that defines the name.
        let joins = plan.kind == Kind::Object && matches!(plan.format, Format::Elf | Format::Spirv);
        let flags = [
            (self.entry.is_some(), "--entry"),
            (!self.keep.is_empty() && !joins, "--keep"),
            (self.name.is_some(), "--name"),
            (!self.rpaths.is_empty(), "--rpath"),
            (self.tls.is_some(), "--tls"),
            (plan.size.icf != Icf::None, "--icf"),
            (self.order.is_some(), "--order"),
            (plan.export_scope == Some(ExportScope::Listed) && plan.kind == Kind::Static, "--export-scope"),
            (plan.compression != Compression::None && !joins, "--compress-debug-sections"),
        ];
        let given = flags.into_iter().filter(|&(is_given, _)| is_given);
        let problems = given.map(|(_, flag)| problem!("{flag} has no effect on {output}", "give it to the final link"));
        problems.map(|problem| Warning::new(DiagnosticKind::NoEffect, problem)).collect()
    }

    fn linkage(&self, target: Target, kind: Kind) -> Result<Linkage> {
        match (kind, self.linkage) {
            (Kind::Bin, Some(linkage)) => target.offered("linkage", linkage, target.linkages()).map_err(|error| {
                let lacks_env = (target.system, target.env) == (System::Linux, Env::None);
                match error.diagnostic().way_out {
                    Some(way_out) if lacks_env => {
                        error.amended(|it| it.way_out(format!("{way_out}, or name a C runtime with --env")))
                    }
                    _ => error,
                }
            }),
            (Kind::Bin, None) => Ok(target.linkages().first().copied().unwrap_or(Linkage::Static)),
            (_, Some(linkage)) => {
                Err(Error::usage(problem!("--linkage {linkage} is for the kind bin, not {kind}", "leave it out")))
            }
            (Kind::Shared, None) => Ok(Linkage::Pie),
            (_, None) => Ok(Linkage::Static),
        }
    }

    fn add_to(&self, plan: &mut Plan) -> Result<()> {
        for export in &self.exports {
            let wrong = |problem| Error::usage(format!("the export `{}`: {problem}", export.name.escape_debug()));
            export.check().map_err(wrong)?;
        }
        plan.library_paths.extend_from_slice(&self.library_paths);
        plan.keep.extend_from_slice(&self.keep);
        plan.rpaths.extend(self.rpaths.iter().map(Into::into));
        plan.exports.extend_from_slice(&self.exports);
        plan.def_files.extend_from_slice(&self.def_files);
        plan.export_scope = self.export_scope.or(plan.export_scope);
        plan.library_version = self.library_version.as_deref().map(str::parse).transpose()?;
        plan.sysroot = self.sysroot.clone().or(plan.sysroot.take());
        plan.layout = self.layout.clone().or(plan.layout.take());
        plan.entry = self.entry.clone().or(plan.entry.take());
        plan.name = self.name.clone().map(Into::into).or(plan.name.take());
        plan.interface = self.interface.clone().or(plan.interface.take());
        plan.map = self.map.clone().or(plan.map.take());
        plan.any_tls = self.tls.map_or(plan.any_tls, |policy| policy == TlsPolicy::Any);
        plan.libc_version = self.libc_version.as_deref().map(str::parse).transpose()?;
        plan.compression = self.compress_debug_sections.unwrap_or(plan.compression);
        plan.gc_sections &= !self.no_gc_sections;
        self.icf.into_iter().for_each(|icf| plan.size.set_icf(icf));
        plan.size.order_files.extend(self.order.clone().map(|path| (path, OrderSyntax::CNames)));
        plan.require_timing_mode |= self.require_timing_mode;
        plan.timing.needs_dit.extend_from_slice(&self.needs_dit);
        plan.timing.report = self.timing_report.clone().or(plan.timing.report.take());
        plan.timing.denies_hazards |= self.deny_timing_hazards;
        plan.timing.allowed.extend_from_slice(&self.allow_timing_hazards);
        self.add_release_settings(plan)
    }
}

/// Appends `sources` and the settings' whole archives to the plan's inputs, and makes the last checks on the plan.
pub fn with_inputs(mut plan: Plan, settings: &Settings, sources: Vec<Source>) -> Result<Plan> {
    let mode = Mode { static_only: plan.linkage == Linkage::Static || plan.has_no_loader(), ..Mode::default() };
    plan.inputs.extend(sources.into_iter().map(|source| Input { source, mode }));
    settings.take_whole_archives(&mut plan, mode);
    if plan.inputs.is_empty() {
        return Err(Error::usage(problem!("no input files", "name at least one")));
    }
    check_name(&plan).map(|()| plan)
}

/// Refuses an unnamed dylib or DLL that is written to a file descriptor. Clients find a library by its recorded name,
/// which defaults to the output's file name.
fn check_name(plan: &Plan) -> Result<()> {
    let way_out = match plan.format {
        _ if plan.kind != Kind::Shared || plan.name.is_some() || !files::is_descriptor(&plan.output) => return Ok(()),
        Format::Macho if !plan.macho.bundle => "--name, or ld64's -install_name",
        Format::Coff if plan.def_files.is_empty() => "--name, or LIBRARY in a .def file",
        _ => return Ok(()),
    };
    let output = plan.output.display();
    let cause = format!("the library goes to {output}, so it has no name to be found by");
    Err(Error::usage(problem!("{cause}", "state one with {way_out}")))
}

/// Refuses a layout, a flat image or an interface where it can mean nothing.
fn check_placement(plan: &Plan) -> Result<()> {
    let Plan { kind, format, .. } = *plan;
    let has_addresses = matches!(format, Format::Elf | Format::Flat) && matches!(kind, Kind::Bin | Kind::Shared);
    if format == Format::Flat && kind != Kind::Bin {
        Err(Error::usage(problem!("the format flat is for the kind bin, not {kind}", "leave out --format")))
    } else if format == Format::Flat && plan.compression != Compression::None {
        Err(Error::unsupported("the format flat has no debug sections to compress"))
    } else if plan.layout.is_some() && !has_addresses {
        Err(Error::usage(problem!("--layout places an elf or flat image, not a {format} {kind}", "leave it out")))
    } else if plan.interface.is_some() && matches!(kind, Kind::Static | Kind::Object) {
        let cause = format!("the kind {kind} is linked against as it is, so it has no interface");
        Err(Error::usage(problem!("{cause}", "leave out --interface")))
    } else {
        Ok(())
    }
}

/// What the target's own tools would call the output.
fn file_name(stem: &str, plan: &Plan) -> String {
    let (prefix, suffix) = match (plan.kind, plan.format) {
        (Kind::Static, Format::Coff) if plan.target.env != Env::Gnu => ("", ".lib"),
        (Kind::Static, _) => ("lib", ".a"),
        (_, Format::Spirv) => ("", ".spv"),
        (Kind::Object, Format::Coff) => ("", ".obj"),
        (Kind::Object, _) => ("", ".o"),
        (Kind::Shared, Format::Coff) => ("", ".dll"),
        (Kind::Shared, Format::Macho) => ("lib", ".dylib"),
        (Kind::Shared, _) => ("lib", ".so"),
        (_, Format::Coff) => ("", if plan.target.system == System::Uefi { ".efi" } else { ".exe" }),
        (_, Format::Wasm) => ("", ".wasm"),
        (_, Format::Flat) => ("", ".bin"),
        (_, Format::Elf | Format::Macho) => ("", ""),
    };
    format!("{prefix}{stem}{suffix}")
}
