//! The settings for a release: what each comes to in a format's own terms, and where it means nothing.

use std::collections::HashMap;
use std::path::{Component, Path, PathBuf};

use object::macho::Version;

use super::{Settings, TlsPolicy};
use crate::exports::macho::parse_version;
use crate::files;
use crate::lowering::plan::elf::Symbolic;
use crate::lowering::plan::macho::{LARGEST_PAGE, Undefined};
use crate::lowering::plan::severity::Severity;
use crate::lowering::plan::{self, Input, Mode, Plan, Source, Strip};
use crate::model::error::{DiagnosticKind, Error, Result, Warning, problem};
use crate::model::target::{Format, Kind, Linkage, System};
use crate::model::words::spelled;

/// Whether an image has an id, by which debuggers and crash reporters find its debug information.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum BuildId {
    /// It has none.
    None,
    /// The id is a hash of what the link writes.
    Hash,
}

spelled!(BuildId as "build id" { None = "none", Hash = "hash" });
spelled!(Strip as "thing to strip" { Nothing = "none", Debug = "debug", All = "all" });

const LARGEST_STACK: u64 = 1 << 40;
const WASM_STACK_ALIGNMENT: u64 = 16;

fn is_image(plan: &Plan) -> bool {
    matches!(plan.kind, Kind::Bin | Kind::Shared | Kind::Module) && plan.format != Format::Spirv
}

/// Sets the defaults in which `downhaul link` differs from the dialects.
pub(super) fn set_defaults(plan: &mut Plan) {
    let is_firmware = plan.target.system == System::Freestanding && plan.format != Format::Wasm;
    (plan.elf.relro, plan.elf.bind_now) = (!is_firmware, !is_firmware);
    if !is_firmware && plan.format != Format::Flat {
        set_build_id(plan, BuildId::Hash);
        plan.elf.build_id_is_default = true;
    }
}

fn set_build_id(plan: &mut Plan, id: BuildId) {
    plan.elf.build_id_is_default = false;
    match (plan.format, id) {
        _ if !is_image(plan) => {}
        (Format::Macho, _) => plan.macho.omit_uuid = id == BuildId::None,
        (_, BuildId::None) => plan.build_id = plan::BuildId::None,
        // The length that tools know from GNU ld's default, SHA-1.
        (Format::Elf | Format::Flat, BuildId::Hash) => plan.build_id = plan::BuildId::Hash(20),
        (_, BuildId::Hash) => plan.build_id = plan::BuildId::Hash(16),
    }
}

impl Settings {
    /// Each value is checked whatever the target, so that a typo shows on the first one that is built.
    pub(super) fn add_release_settings(&self, plan: &mut Plan) -> Result<()> {
        self.build_id.into_iter().for_each(|id| set_build_id(plan, id));
        plan.version_scripts.extend_from_slice(&self.version_scripts);
        if let Some(strip) = self.strip.filter(|&strip| can_strip(plan, strip)) {
            (plan.strip, plan.macho.omit_locals) = (strip, strip == Strip::All);
        }
        if self.no_undefined && is_image(plan) {
            match plan.format {
                Format::Macho => plan.macho.undefined = Undefined::Fail,
                _ => (plan.unresolved, plan.wasm.import_undefined) = (Some(Severity::Fail), false),
            }
        }
        if self.bind_local && plan.kind == Kind::Shared {
            plan.macho.bind_local = true;
            plan.elf.symbolic = if plan.elf.symbolic == Symbolic::All { Symbolic::All } else { Symbolic::Functions };
        }
        plan.pe.codeview = self.codeview && takes_codeview(plan);
        if let Some(name) = &self.subsystem {
            let wrong = |expected| Error::usage(format!("--subsystem {name}: {expected}"));
            plan.pe.header.set_subsystem(name).map_err(wrong)?;
        }
        if let Some(path) = self.debug_file.as_deref().filter(|_| has_debug_information(plan)) {
            set_debug_file(plan, path)?;
        }
        plan.elf.debug_names |= self.debug_names;
        for rule in &self.compress_sections {
            let wrong = |expected| Error::usage(format!("--compress-sections {rule}: {expected}"));
            plan.elf.compressed_sections.add(rule).map_err(wrong)?;
        }
        self.stack_size.map_or(Ok(()), |size| set_stack_size(plan, size))?;
        self.os_version.as_deref().map_or(Ok(()), |version| set_os_version(plan, version))
    }

    /// Warns of each setting that means nothing for the output. One whose promise the format always keeps, such as
    /// `--no-undefined` on PE, draws no warning.
    pub(super) fn idle_release_settings(&self, plan: &Plan) -> Vec<Warning> {
        let Plan { format, kind, .. } = *plan;
        let (is_image, is_program, is_spirv) = (is_image(plan), kind == Kind::Bin, format == Format::Spirv);
        let is_image_in = |formats: &[Format]| is_image && formats.contains(&format);
        let has_stack = match format {
            Format::Elf | Format::Wasm => is_image,
            Format::Coff => is_program,
            Format::Macho => is_program && plan.linkage != Linkage::Static,
            Format::Flat | Format::Spirv => false,
        };
        let strips = self.strip.is_none_or(|strip| can_strip(plan, strip));
        // In MinGW's dialect a script hides symbols from automatic export.
        let has_scope = is_image_in(&[Format::Elf]) || plan.pe.habits == plan::pe::Habits::Mingw;
        // The formats' drivers warn of these, where they can see them in the plan.
        let hides_tls = is_spirv || (is_image && self.tls == Some(TlsPolicy::InitialExec));
        let hides_libc = is_spirv || (format == Format::Elf && !is_image);
        let flags = [
            (self.build_id == Some(BuildId::Hash) && !is_image, "--build-id"),
            (!strips, if self.strip == Some(Strip::All) { "--strip all" } else { "--strip" }),
            (self.debug_file.is_some() && !has_debug_information(plan), "--debug-file"),
            (self.debug_names && format != Format::Elf, "--debug-names"),
            (
                !self.compress_sections.is_empty() && (format != Format::Elf || kind == Kind::Static),
                "--compress-sections",
            ),
            (self.no_undefined && matches!(kind, Kind::Static | Kind::Object), "--no-undefined"),
            (self.bind_local && !matches!(kind, Kind::Shared | Kind::Module), "--bind-local"),
            (!self.version_scripts.is_empty() && !has_scope, "--version-script"),
            (self.stack_size.is_some() && !has_stack, "--stack-size"),
            (self.codeview && !takes_codeview(plan), "--codeview"),
            (self.subsystem.is_some() && !is_image_in(&[Format::Coff]), "--subsystem"),
            (self.os_version.is_some() && !is_image_in(&[Format::Coff, Format::Macho]), "--os-version"),
            (self.tls.is_some() && hides_tls && kind != Kind::Object && !has_tls_policy(plan), "--tls"),
            (self.libc_version.is_some() && hides_libc, "--libc-version"),
            (plan.isa.is_some() && is_spirv, "--isa or --ext"),
        ];
        let output = noun(plan);
        let given = flags.into_iter().filter(|&(is_idle, _)| is_idle);
        let problems = given.map(|(_, flag)| problem!("{flag} has no effect on {output}", "leave it out"));
        problems.map(|problem| Warning::new(DiagnosticKind::NoEffect, problem)).collect()
    }

    /// Takes each of `whole_archives` whole: where the inputs first name it, or else after them all.
    pub(super) fn take_whole_archives(&self, plan: &mut Plan, mode: Mode) {
        if self.whole_archives.is_empty() {
            return;
        }
        let key = |path: &Path| path.components().filter(|part| *part != Component::CurDir).collect::<PathBuf>();
        let mut mentions = HashMap::<_, Vec<usize>>::new();
        for (index, input) in plan.inputs.iter().enumerate().rev() {
            match &input.source {
                Source::File(path) => mentions.entry(key(path)).or_default().push(index),
                Source::Bytes { name, .. } => mentions.entry(key(name.as_ref())).or_default().push(index),
                Source::Library(_) | Source::Object { .. } => {}
            }
        }
        for path in &self.whole_archives {
            let input = match mentions.get_mut(&key(path)).and_then(Vec::pop) {
                Some(index) => &mut plan.inputs[index],
                None => plan.inputs.push_mut(Input { source: Source::File(path.clone()), mode }),
            };
            input.mode.whole_archive = true;
        }
    }
}

fn has_debug_information(plan: &Plan) -> bool {
    is_image(plan) && plan.format != Format::Flat
}

fn can_strip(plan: &Plan, strip: Strip) -> bool {
    match (strip, plan.format, plan.kind) {
        (Strip::Nothing, ..) | (Strip::Debug, Format::Elf, Kind::Object) => true,
        _ => has_debug_information(plan),
    }
}

/// An image holds no CodeView. A link that writes a PDB makes it unasked.
fn takes_codeview(plan: &Plan) -> bool {
    plan.format == Format::Coff && !is_image(plan)
}

fn has_tls_policy(plan: &Plan) -> bool {
    (plan.format, plan.kind) == (Format::Elf, Kind::Shared)
}

fn set_debug_file(plan: &mut Plan, path: &Path) -> Result<()> {
    let (format, shown) = (plan.format, path.display());
    let Some(name) = path.file_name().filter(|_| !files::is_descriptor(path)) else {
        return Err(Error::usage(problem!("--debug-file {shown} has no name to be found by", "give a file's path")));
    };
    let lacks_id = match format {
        Format::Macho => plan.macho.omit_uuid,
        Format::Wasm => plan.build_id == plan::BuildId::None,
        _ => false,
    };
    if lacks_id {
        let problem =
            problem!("on {format} only the build id ties an image to its --debug-file", "use --build-id hash");
        return Err(Error::usage(problem));
    } else if format == Format::Wasm && name.to_str().is_none() {
        return Err(Error::usage(problem!("a module cannot name {shown}, which is not UTF-8", "rename it")));
    } else if plan.elf.emit_relocs {
        return Err(Error::unsupported(problem!(
            "--debug-file is not supported with --emit-relocs",
            "leave either out"
        )));
    }
    // A shell completes a bundle's name with a slash.
    plan.debug_file = Some(if format == Format::Macho { path.components().collect() } else { path.into() });
    plan.macho.debug_map = None;
    Ok(())
}

fn set_stack_size(plan: &mut Plan, size: u64) -> Result<()> {
    if size > LARGEST_STACK {
        return Err(Error::limit(problem!("--stack-size {size} is past the limit of 1 TiB", "lower it")));
    }
    plan.elf.stack_size = size;
    plan.pe.header.stack = Some((size, plan.pe.header.stack.and_then(|(_, commit)| commit)));
    plan.macho.stack_size = size.next_multiple_of(LARGEST_PAGE);
    plan.wasm.memory.stack_size = size.next_multiple_of(WASM_STACK_ALIGNMENT);
    Ok(())
}

fn set_os_version(plan: &mut Plan, text: &str) -> Result<()> {
    let wrong = || Error::usage(problem!("--os-version {text} is no version", "write one such as 10.0 or 14.2"));
    let version @ Version(packed) = parse_version(text).ok_or_else(wrong)?;
    plan.macho.oldest = Some(version);
    // The subsystem's version stays: from 6.3 on, Windows loads no image that lacks a stack cookie.
    plan.pe.header.os_version = [packed >> 16, packed >> 8 & 0xff].map(|part| Some(part as u16));
    Ok(())
}

/// What a warning calls the output.
fn noun(plan: &Plan) -> String {
    let target = plan.target;
    match (plan.kind, plan.format) {
        (Kind::Static, _) => "an archive".into(),
        (Kind::Object, _) => "an object".into(),
        (_, Format::Flat) => "a flat image".into(),
        (Kind::Module, _) => format!("a module for {target}"),
        (Kind::Shared, _) => format!("a library for {target}"),
        (Kind::Bin, _) if plan.linkage == Linkage::Static => format!("a static program for {target}"),
        (Kind::Bin, _) => format!("a program for {target}"),
    }
}
