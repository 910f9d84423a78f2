//! link.exe's command line, with the options that lld-link has added to it.

mod options;
#[cfg(test)]
mod tests;
mod values;

use std::collections::HashSet;
use std::ffi::OsString;
use std::path::{Path, PathBuf};

use super::invocation::Invocation;
use super::table::{Action, Parser, Style, help_lists};
use crate::files::{self, Store};
use crate::lowering::pe::read::directives::words;
use crate::lowering::pe::read::search::Search;
use crate::lowering::plan::pe::Habits;
use crate::lowering::plan::size::Icf;
use crate::lowering::plan::{Input, Mode, Plan, Source, Strip};
use crate::model::error::{Error, Problem, Result, problem};
use crate::model::names::os_string;
use crate::model::target::{Arch, Env, Format, Kind, Linkage, System, Target};
use crate::model::text::decode_paths;

const STYLE: Style = Style { prefixes: &["/", "-"], separator: b':', short_prefix: None, greedy: b"", context: "" };

const VERSION: &str = concat!("downhaul v", env!("CARGO_PKG_VERSION"), " (compatible with link.exe)\n");

/// The options seen so far. `finish` applies those whose effect depends on other options.
struct State {
    plan: Plan,
    invocation: Invocation,
    files: Vec<PathBuf>,
    /// The archives that `/WHOLEARCHIVE:NAME` names. A bare `/WHOLEARCHIVE` sets `all_whole`.
    whole_archives: Vec<PathBuf>,
    all_whole: bool,
    /// What `/OPT:REF` or `/OPT:NOREF` says.
    gc_sections: Option<bool>,
    /// What `/OPT:ICF` or its kin say.
    icf: Option<Icf>,
    has_interface: bool,
    has_map: bool,
    searches_lib: bool,
    profile: bool,
}

pub fn parse(args: &[OsString]) -> Result<Invocation> {
    let (mut state, parser) = (State::new(), Parser::new(&STYLE, options::TABLES));
    for arg in args.iter().filter(|arg| !arg.is_empty()) {
        if !parser.apply_in_any_case(arg, &mut state)? {
            // Not a known option. An argument that starts with a slash may still be an absolute Unix path.
            let (text, path) = (arg.to_string_lossy(), Path::new(arg));
            let name = text.split(':').next().unwrap_or_default();
            if text.starts_with('-')
                || (text.starts_with('/') && !name[1..].contains(['/', '.']) && !Store::default().exists(path))
            {
                return Err(Error::usage(format!("unknown option {text}; /? lists the options")));
            }
            state.files.push(path.into());
        }
    }
    state.finish()
}

/// Splits a response file into arguments. Microsoft's tools often write such files in UTF-16.
pub fn split(bytes: &[u8]) -> Result<Vec<OsString>, Problem> {
    let (text, argument) = decode_paths(bytes);
    if text.contains('\0') {
        return Err(problem!("not a list of arguments", "save it as UTF-8 or UTF-16 text"));
    }
    Ok(words(&text).map(|word| argument(&word)).collect())
}

impl State {
    fn new() -> Self {
        let target = Target { system: System::Windows, arch: Arch::X86_64, env: Env::Msvc };
        let mut plan = Plan::new(target, Format::Coff, Kind::Bin, Linkage::Pie);
        (plan.pe.habits, plan.infer_target, plan.pe.auto_import) = (Habits::Link, true, Some(false));
        plan.strip = Strip::All;
        Self {
            plan,
            invocation: Invocation::default(),
            files: Vec::new(),
            whole_archives: Vec::new(),
            all_whole: false,
            gc_sections: None,
            icf: None,
            has_interface: true,
            has_map: false,
            searches_lib: true,
            profile: false,
        }
    }

    fn finish(mut self) -> Result<Invocation> {
        if self.invocation.only_asks {
            return Ok(self.invocation);
        }
        if self.searches_lib
            && let Some(folders) = std::env::var_os("LIB")
        {
            let folders = folders.as_encoded_bytes().split(|&byte| byte == b';').filter(|folder| !folder.is_empty());
            self.plan.library_paths.extend(folders.map(|folder| os_string(folder).into()));
        }
        self.settle_output();
        self.settle_inputs();
        let plan = &mut self.plan;
        if plan.pe.no_entry && plan.kind != Kind::Shared {
            return Err(Error::usage("/NOENTRY needs /DLL, since an executable has to start somewhere"));
        } else if plan.kind == Kind::Static && !plan.def_files.is_empty() {
            let problem = problem!("/LIB with /DEF is not supported", "have the DLL's link write it, with /IMPLIB");
            return Err(Error::unsupported(problem));
        }
        // /PROFILE implies /OPT:REF, /OPT:NOICF and /FIXED:NO, and asks for a PDB.
        plan.gc_sections = self.gc_sections.unwrap_or(plan.strip == Strip::All || self.profile);
        let folds = plan.gc_sections && !self.profile && plan.kind != Kind::Static;
        plan.size.icf = self.icf.unwrap_or(if folds { Icf::All } else { Icf::None });
        plan.pe.header.fixed &= !self.profile;
        plan.pe.pdb.is_wanted |= self.profile;
        Ok(Invocation { plan: Some(self.plan), ..self.invocation })
    }

    fn settle_output(&mut self) {
        let plan = &mut self.plan;
        if plan.output.as_os_str().is_empty() {
            let first = self.files.iter().chain(&self.whole_archives).find_map(|path| path.file_name());
            let extension = match plan.kind {
                Kind::Bin => "exe",
                Kind::Shared => "dll",
                _ => "lib",
            };
            plan.output = Path::new(first.unwrap_or_default()).with_extension(extension);
        }
        let beside = |extension| files::beside(&plan.output, |output| output.with_extension(extension));
        let interface = plan.pe.usual_interface.take().or_else(|| beside("lib"));
        plan.pe.usual_interface = interface.filter(|path| self.has_interface && *path != plan.output);
        plan.map = plan.map.take().or_else(|| if self.has_map { beside("map") } else { None });
    }

    /// Finds each input file, drops duplicates, and marks the `/WHOLEARCHIVE` archives.
    fn settle_inputs(&mut self) {
        let store = Store::default();
        let mut search = Search::new(&store, &self.plan.library_paths);
        let mut find = |path: &PathBuf| {
            let mut spellings = ["", "obj", "lib"].into_iter().map(|extension| path.with_added_extension(extension));
            spellings.find_map(|path| search.find(&path)).unwrap_or_else(|| path.clone())
        };
        let named: indexmap::IndexSet<_> = self.files.iter().map(&mut find).collect();
        // `/WHOLEARCHIVE` may name an input by a suffix of its path. Any other name is searched for like an input.
        let ends = |path: &PathBuf| {
            let parts: Vec<_> = path.components().collect();
            (0..parts.len()).map(|start| parts[start..].iter().collect::<PathBuf>()).collect::<Vec<_>>()
        };
        let known: HashSet<_> = named.iter().filter(|_| !self.whole_archives.is_empty()).flat_map(ends).collect();
        let found = |whole: &PathBuf| if known.contains(whole) { whole.clone() } else { find(whole) };
        let whole: indexmap::IndexSet<_> = self.whole_archives.iter().map(found).collect();
        let input = |path: &PathBuf| {
            let whole_archive =
                self.all_whole || (!whole.is_empty() && ends(path).iter().any(|end| whole.contains(end)));
            Input { source: Source::File(path.clone()), mode: Mode { whole_archive, ..Mode::default() } }
        };
        self.plan.inputs = named.iter().chain(whole.iter().filter(|path| !known.contains(*path))).map(input).collect();
    }
}

fn help() -> String {
    let rows = options::TABLES.iter().copied().flatten();
    let lists = help_lists(rows.map(|(names, action)| {
        let value = match action {
            Action::Optional(..) => "[:VALUE]",
            _ if action.needs_value() => ":VALUE",
            _ => "",
        };
        (action, names.split_whitespace().map(|name| format!("  /{}{value}\n", name.to_uppercase())).collect())
    }));
    format!(
        "Usage: link [OPTION]... FILE...\n\n\
         These options mean what they mean to link.exe, after a slash or a dash and in any case:\n{lists}"
    )
}
