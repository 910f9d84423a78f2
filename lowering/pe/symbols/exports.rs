//! Binds export directives to definitions, and finds the globals that MinGW exports automatically.

use hashbrown::{HashMap, HashSet};
use object::read::coff::ImportType;
use rayon::prelude::*;

use super::program::{Program, Symbol};
use super::requests::Requests;
use crate::exports::directive;
use crate::exports::pe::{TypedExport, automatic};
use crate::exports::version_script::{Assignment, VersionScript};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::job::Job;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::report::refuse_missing;
use crate::lowering::pe::read::object::{External, Object};
use crate::lowering::pe::read::sections::EXPORTS;
use crate::lowering::plan::pe::Habits;
use crate::model::error::{Error, Result, problem};
use crate::model::export::{Export, ExportScope};

pub struct Exports {
    pub list: Vec<Export>,
    /// The symbol of each export in `list`, or `None` for a forwarder.
    pub symbols: Vec<Option<SymbolId>>,
}

impl Exports {
    pub fn bind(job: &Job<'_>, program: &Program<'_>, requests: &mut Requests) -> Result<Self> {
        let mut list = std::mem::take(&mut requests.exports);
        let names_none = list.is_empty() && program.plan.export_scope != Some(ExportScope::Listed);
        let is_usual = program.options.habits == Habits::Mingw && program.is_dll() && names_none;
        let has_table = || program.inputs().iter().flat_map(|object| &object.atoms).any(|it| it.name == EXPORTS);
        if program.options.automatic.wanted.unwrap_or_else(|| is_usual && !has_table()) {
            let stated: HashSet<_> = list.iter().map(|export| &*export.name).collect();
            let unasked = unasked(program, &job.version_script()?, stated);
            list.extend(unasked);
        } else if !requests.has_new_exports {
            return Self::of(program, list);
        }
        Self::of(program, directive::merge(list)?)
    }

    fn of(program: &Program<'_>, list: Vec<Export>) -> Result<Self> {
        let id = |export: &Export| program.names.find(export.symbol_name()?.as_bytes());
        let symbols: Vec<_> = list.par_iter().with_min_len(1 << 10).map(id).collect();
        let bound = list.iter().zip(&symbols).filter_map(|(export, id)| Some((export, (*id)?)));
        let missing =
            bound.filter(|(_, id)| matches!(program.globals[id.index()], Symbol::Undefined | Symbol::AutoImport(_)));
        let needs = missing.map(|(export, id)| (program.name(id), export.stated_at.mention(&export.name)));
        refuse_missing(program.plan.wording, needs, |name| program.near_miss(name))?;
        Ok(Self { list, symbols })
    }

    /// Each export with its import type. The type is known only once the import thunks have been made.
    pub fn with_types(&self, program: &Program<'_>) -> Result<Vec<TypedExport<'_>>> {
        let stated: HashMap<_, _> = program.options.export_kinds.iter().map(|(name, kind)| (name, *kind)).collect();
        try_map(self.list.par_iter().zip(&self.symbols).with_min_len(1 << 10), |(export, id)| {
            let refuse =
                |what| Err(Error::export(format!("the export {} is {what}, which PE cannot export", export.name)));
            let seen = match id.map(|id| program.globals[id.index()]) {
                Some(Symbol::Absolute(_)) => return refuse("a constant or a weak reference"),
                Some(symbol) if program.is_thread_local(symbol) => return refuse("a thread-local"),
                Some(symbol) if !program.is_code(symbol) => ImportType::Data,
                _ => ImportType::Code,
            };
            if let Some(option) = program.options.stdcall_option
                && export.name.contains('@')
                && !export.name.starts_with('?')
            {
                let name = &export.name;
                let problem = problem!("{option} is not supported for {name}", "rename it in a .def file");
                return Err(Error::unsupported(problem));
            }
            Ok(TypedExport { export, kind: stated.get(&export.name).copied().unwrap_or(seen) })
        })
    }
}

fn unasked<'e>(program: &'e Program<'_>, script: &VersionScript, mut excluded: HashSet<&'e str>) -> Vec<Export> {
    excluded.extend(program.options.automatic.excluded_symbols.iter().map(String::as_str));
    let export = |object: &Object<'_>, external: External, id: SymbolId| {
        let symbol = program.globals[id.index()];
        let is_own = match external {
            External::Common { .. } => symbol.atom().is_some(),
            External::Defined { .. } | External::Weak { .. } => symbol.atom().is_some_and(|it| it.object == object.id),
            _ => false,
        };
        let name = is_own.then(|| str::from_utf8(program.name(id)).ok())??;
        let is_hidden = automatic::is_runtime_symbol(name)
            || excluded.contains(name)
            || program.is_thread_local(symbol)
            || script.assign(name.as_bytes()) == Some(Assignment::Local);
        (!is_hidden).then(|| Export::new(name))
    };
    let objects = program.inputs().par_iter().filter(|object| is_users(program, object));
    objects.flat_map_iter(|it| it.globals().filter_map(move |(_, external, id)| export(it, external, id))).collect()
}

/// Whether the object is the user's own, and not the toolchain's, an import library's or an excluded archive's.
fn is_users(program: &Program<'_>, object: &Object<'_>) -> bool {
    let name = object.file.path.file_name().unwrap_or_default().to_string_lossy();
    match object.file.member {
        _ if object.is_import || object.file.is_runtime() => false,
        None => !automatic::is_start_file(&name),
        Some(_) if object.file.is_member_of(&program.plan.excluded_archives) => false,
        Some(_) => object.file.mode.whole_archive || !automatic::is_runtime_archive(&name),
    }
}
