//! The command line of Apple's ld64.

mod options;
#[cfg(test)]
mod tests;
mod values;

use std::ffi::OsString;
use std::fmt::Display;
use std::path::{Path, PathBuf};

use super::invocation::Invocation;
use super::table::{Action, Parser, Style, help_lists};
use crate::files::{self, Store};
use crate::lowering::macho::read::search;
use crate::lowering::plan::macho::DebugMap;
use crate::lowering::plan::{Input, LoadKind, Mode, Plan, Source};
use crate::model::error::{Error, Result, problem};
use crate::model::target::{Arch, Env, Format, Kind, Linkage, System, Target};

const STYLE: Style = Style { prefixes: &["--", "-"], separator: 0, short_prefix: None, greedy: b"", context: "" };

/// CMake and Meson tell linkers apart by this line.
const VERSION: &str = concat!("downhaul ", env!("CARGO_PKG_VERSION"), " (compatible with PROGRAM:ld PROJECT:ld64)\n");

struct State {
    plan: Plan,
    invocation: Invocation,
    debug_map: DebugMap,
    /// Each framework's index among the inputs, and its name. The search waits until every `-F` folder is known.
    frameworks: Vec<(usize, String)>,
    roots: Vec<PathBuf>,
    has_arch: bool,
    all_load: bool,
    strip_dylibs: bool,
    system_folders: bool,
    final_output: Option<OsString>,
}

pub fn parse(args: &[OsString]) -> Result<Invocation> {
    let mut state = State::new();
    Parser::new(&STYLE, options::TABLES).run(args, &mut state, |s, path| s.file(path, LoadKind::Plain))?;
    state.finish()
}

impl State {
    fn new() -> Self {
        let target = Target { system: System::Darwin, arch: Arch::Aarch64, env: Env::None };
        let mut plan = Plan::new(target, Format::Macho, Kind::Bin, Linkage::Pie);
        plan.output = "a.out".into();
        plan.macho.define_weak_references = true;
        plan.size.deduplicate = true;
        Self {
            plan,
            invocation: Invocation::default(),
            debug_map: DebugMap { omit_times: std::env::var_os("ZERO_AR_DATE").is_some(), ..DebugMap::default() },
            frameworks: Vec::new(),
            roots: Vec::new(),
            has_arch: false,
            all_load: false,
            strip_dylibs: false,
            system_folders: true,
            final_output: None,
        }
    }

    fn input(&mut self, source: Source, load_kind: LoadKind) -> &mut Mode {
        &mut self.plan.inputs.push_mut(Input { source, mode: Mode { load_kind, ..Mode::default() } }).mode
    }

    fn file(&mut self, path: PathBuf, load_kind: LoadKind) {
        self.input(Source::File(path), load_kind);
    }

    /// Handles `-lNAME`. As in ld64, a name that ends in `.o` is searched for as it is, with no `lib` prefix or suffix.
    fn library(&mut self, name: PathBuf, load_kind: LoadKind) {
        let prefix = if name.extension() == Some("o".as_ref()) { ":" } else { "" };
        self.input(Source::Library([prefix.as_ref(), name.as_os_str()].into_iter().collect()), load_kind);
    }

    fn framework(&mut self, name: String, load_kind: LoadKind) {
        self.frameworks.push((self.plan.inputs.len(), name));
        self.file(PathBuf::new(), load_kind);
    }

    fn lazy(&mut self, option: &str, name: impl Display) -> &mut Self {
        self.plan.macho.lazy_libraries.push(format!("{option}{name}"));
        self
    }

    fn finish(mut self) -> Result<Invocation> {
        if self.invocation.is_question(&self.plan) {
            return Ok(self.invocation);
        }
        self.check()?;
        self.settle_folders();
        let plan = &mut self.plan;
        let store = Store::default();
        for input in &mut plan.inputs {
            if let Source::File(path) = &mut input.source
                && let Some(found) = search::named(&store, &self.roots, path)
            {
                *path = found;
            }
        }
        for (index, name) in self.frameworks {
            let problem = problem!("no framework folder holds it", "add its folder with -F");
            let missing = || Error::input(format!("-framework {name}"), problem);
            plan.inputs[index].source = Source::File(search::framework(plan, &store, &name).ok_or_else(missing)?);
        }
        if plan.kind == Kind::Shared {
            plan.linkage = Linkage::Pie;
            if plan.name.is_none() && !plan.macho.bundle {
                plan.name = self.final_output;
            }
        }
        for Input { mode, .. } in &mut plan.inputs {
            mode.whole_archive |= self.all_load;
            mode.as_needed = self.strip_dylibs;
            mode.static_only = plan.linkage == Linkage::Static;
        }
        plan.infer_target = !self.has_arch;
        plan.macho.debug_map = Some(self.debug_map);
        plan.fatal_warnings &= !self.invocation.hide_warnings;
        Ok(Invocation { plan: Some(self.plan), ..self.invocation })
    }

    /// Refuses options that cannot go together.
    fn check(&self) -> Result<()> {
        let (plan, options) = (&self.plan, &self.plan.macho);
        let has_host = plan.inputs.iter().any(|input| input.mode.load_kind == LoadKind::Host);
        let has_unexported = !options.unexported.files.is_empty() || !options.unexported.patterns.is_empty();
        let problem = if has_host && !options.bundle {
            "-bundle_loader needs -bundle".into()
        } else if options.exported.is_some() && has_unexported {
            problem!("a list of exported symbols cannot go with one of unexported symbols", "leave one out")
        } else if options.stack_size != 0 && plan.kind != Kind::Bin {
            problem!("-stack_size is only for programs", "leave it out")
        } else {
            return Ok(());
        };
        Err(Error::usage(problem))
    }

    /// Moves each absolute search folder under the `-syslibroot`s where it exists there, then
    /// appends the default folders.
    fn settle_folders(&mut self) {
        let (plan, roots) = (&mut self.plan, &self.roots);
        let under_roots = |folder: &Path| -> Vec<_> {
            let Ok(inside) = folder.strip_prefix("/") else { return Vec::new() };
            roots.iter().map(|root| root.join(inside)).filter(|it| files::is_folder(it)).collect()
        };
        let settle = |folders: &mut Vec<PathBuf>, system: [&str; 2]| {
            for folder in std::mem::take(folders) {
                let found = under_roots(&folder);
                folders.extend(if found.is_empty() { vec![folder] } else { found });
            }
            if self.system_folders {
                let rooted = |it: PathBuf| if roots.is_empty() { vec![it] } else { under_roots(&it) };
                folders.extend(system.into_iter().map(PathBuf::from).flat_map(rooted));
            }
        };
        settle(&mut plan.library_paths, ["/usr/lib", "/usr/local/lib"]);
        settle(&mut plan.macho.framework_paths, ["/Library/Frameworks", "/System/Library/Frameworks"]);
        plan.sysroot = roots.first().cloned();
    }
}

fn help() -> String {
    let lists = help_lists(options::TABLES.iter().copied().flatten().map(|(names, action)| {
        let count = if let Action::Several(count, _) = action { *count } else { action.needs_value().into() };
        let spelled = |name: &str| match name.strip_suffix('*') {
            Some(stem) => format!("-{stem}VALUE"),
            None => format!("-{name}{}", " VALUE".repeat(count)),
        };
        (action, format!("  {}\n", names.split_whitespace().map(spelled).collect::<Vec<_>>().join(", ")))
    }));
    format!("Usage: ld64 [OPTION]... FILE...\n\nThese options mean what they mean to Apple's ld64:\n{lists}")
}
