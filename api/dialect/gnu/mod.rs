//! GNU ld's command line, with the options that gold, lld and mold have added to it.

mod help;
mod keywords;
mod mingw;
mod options;
mod paths;
#[cfg(test)]
mod tests;
mod values;
pub mod wasm;

use std::ffi::OsString;
use std::path::PathBuf;

use super::invocation::Invocation;
use super::table::{Parser, Style};
use crate::lowering::plan::elf::Interpreter;
use crate::lowering::plan::severity::Severity;
use crate::lowering::plan::{Group, Input, Mode, Plan, Source};
use crate::model::error::{Error, Result};
use crate::model::export::ExportScope;
use crate::model::target::{Arch, Env, Format, Kind, Linkage, System, Target};

/// `-o` and `-l` are greedy: `-omagic` means `-o magic`, and `-library` means `-l ibrary`.
const STYLE: Style =
    Style { prefixes: &["--", "-"], separator: b'=', short_prefix: Some("-"), greedy: b"ol", context: "" };

struct State {
    plan: Plan,
    invocation: Invocation,
    mode: Mode,
    pushed: Vec<Mode>,
    /// The next input's place in a `--start-group`, and how many groups are open.
    group: Group,
    group_depth: usize,
    /// The indexes in `plan.inputs` of the scripts that `-T` named.
    scripts: Vec<usize>,
    shared: bool,
    pie: bool,
    relocatable: bool,
    warn_unresolved: bool,
    system_folders: bool,
}

pub fn parse(args: &[OsString]) -> Result<Invocation> {
    let mut state = State::new();
    match mingw::emulation(args) {
        Some(arch) => {
            (state.plan, state.system_folders) = (mingw::plan(arch), false);
            Parser::new(&STYLE, &[options::TABLES, mingw::TABLES].concat()).run(args, &mut state, mingw::file)?;
        }
        None => {
            Parser::new(&STYLE, options::TABLES).run(args, &mut state, State::file)?;
            state.read_environment();
        }
    }
    state.finish()
}

impl State {
    fn new() -> Self {
        let target = Target { system: System::Linux, arch: Arch::X86_64, env: Env::Gnu };
        let mut plan = Plan::new(target, Format::Elf, Kind::Bin, Linkage::Dynamic);
        plan.output = "a.out".into();
        plan.any_tls = true;
        (plan.infer_target, plan.allow_empty_inputs) = (true, true);
        (plan.elf.require_entry, plan.elf.supplies_runtime) = (false, false);
        plan.elf.sysv_hash = true;
        (plan.elf.searches_system, plan.elf.warn_unstated_stack) = (true, true);
        Self {
            plan,
            invocation: Invocation::default(),
            mode: Mode::default(),
            pushed: Vec::new(),
            group: Group::None,
            group_depth: 0,
            scripts: Vec::new(),
            shared: false,
            pie: false,
            relocatable: false,
            warn_unresolved: false,
            system_folders: true,
        }
    }

    fn input(&mut self, source: Source) {
        self.plan.inputs.push(Input { source, mode: Mode { group: self.group.take_turn(), ..self.mode } });
    }

    /// Nested groups are flattened into the outermost group.
    fn open_group(&mut self) {
        if self.group_depth == 0 {
            self.group = Group::Opens;
        }
        self.group_depth += 1;
    }

    fn close_group(&mut self) {
        self.group_depth = self.group_depth.saturating_sub(1);
        if self.group_depth == 0 {
            self.group = Group::None;
        }
    }

    fn file(&mut self, path: PathBuf) {
        self.input(Source::File(path));
    }

    /// Handles `--def`. The scope is stated, since MinGW would export everything if the list were empty.
    fn export_list(&mut self, path: PathBuf) {
        self.plan.def_files.push(path);
        self.plan.export_scope = Some(ExportScope::Listed);
    }

    fn script(&mut self, path: PathBuf) {
        self.scripts.push(self.plan.inputs.len());
        self.file(path);
    }

    /// Copies the environment variables that GNU ld reads into the plan, so that the link itself reads none.
    fn read_environment(&mut self) {
        if self.plan.rpaths.is_empty() {
            self.plan.rpaths.extend(std::env::var_os("LD_RUN_PATH").filter(|folders| !folders.is_empty()));
        }
        self.plan.elf.loader_path = std::env::var_os("LD_LIBRARY_PATH");
    }

    fn finish(mut self) -> Result<Invocation> {
        if self.invocation.is_question(&self.plan) {
            return Ok(self.invocation);
        }
        self.settle_kind()?;
        self.settle_severities();
        if self.system_folders {
            self.plan.library_paths.extend(self.plan.target.library_folders());
        }
        paths::find_scripts(&mut self.plan, &self.scripts);
        values::keep_last_starts(&mut self.plan.elf.section_starts);
        paths::name_map(&mut self.plan);
        Ok(Invocation { plan: Some(self.plan), ..self.invocation })
    }

    fn settle_kind(&mut self) -> Result<()> {
        let plan = &mut self.plan;
        if self.relocatable && (self.shared || self.pie) {
            return Err(Error::usage("-r makes an object, so it cannot go with -shared or -pie"));
        }
        // A stray compiler flag such as -fPIC parses as `-f PIC`, so this also catches that mistake.
        if !self.shared
            && let Some(name) = plan.elf.auxiliaries.first().or(plan.elf.filters.first())
        {
            let name = name.display();
            return Err(Error::usage(format!("-f or -F names `{name}` as a filter, which needs -shared")));
        }
        // -static holds only until -Bdynamic, so it decides the linkage only if it covers every input.
        let is_static = !plan.inputs.is_empty() && plan.inputs.iter().all(|input| input.mode.static_only);
        (plan.kind, plan.linkage) = match (self.relocatable, self.shared, self.pie) {
            (true, ..) => (Kind::Object, Linkage::Static),
            (_, true, _) => (Kind::Shared, Linkage::Pie),
            (.., true) => (Kind::Bin, Linkage::Pie),
            // Even a static MinGW program imports from the system.
            _ if plan.format == Format::Coff => (Kind::Bin, Linkage::Pie),
            _ => (Kind::Bin, if is_static { Linkage::Static } else { Linkage::Dynamic }),
        };
        if is_static && plan.elf.interpreter == Interpreter::Usual {
            plan.elf.interpreter = Interpreter::None;
        }
        if self.relocatable {
            plan.inputs.iter_mut().for_each(|input| input.mode.static_only = true);
        }
        Ok(())
    }

    /// `--warn-unresolved-symbols` turns undefined-symbol errors into warnings, wherever it is on the command line.
    fn settle_severities(&mut self) {
        let is_lax = self.plan.format == Format::Elf && self.plan.kind != Kind::Bin;
        let usual = if is_lax { Severity::Ignore } else { Severity::Fail };
        for severity in [&mut self.plan.unresolved, &mut self.plan.elf.undefined_in_libraries] {
            if self.warn_unresolved && severity.unwrap_or(usual) == Severity::Fail {
                *severity = Some(Severity::Warn);
            }
        }
        self.plan.fatal_warnings &= !self.invocation.hide_warnings;
    }
}
