//! What the image exports, and what it leaves to dyld.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use rayon::prelude::*;

use super::libraries::Provider;
use super::program::{ExportAlias, Program, undefined};
use super::requests::{Directive, Requests};
use crate::exports::macho::Nature;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::job::Job;
use crate::lowering::link::names::Names;
use crate::lowering::link::report::refuse_missing;
use crate::lowering::macho::read::atoms::is_code;
use crate::lowering::macho::read::symbol::{Flags, Place, Symbol};
use crate::lowering::plan::macho::{Listed, Undefined};
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::names::text;

pub fn bind<'a>(
    job: &mut Job<'_>,
    program: &mut Program<'a>,
    requests: &Requests<'a>,
    providers: &[Provider],
) -> Result<()> {
    leave_undefined(job, &program.names, &mut program.globals);
    for list in requests.exported.iter().chain([&requests.unexported, &requests.interposable]) {
        let all = program.names.all().iter().zip(&program.globals);
        list.refuse_stray_marks(all.filter(|(_, symbol)| symbol.atom().is_some()).map(|(&name, _)| name))?;
    }
    program.roots = roots(program, requests)?;
    program.entry = requests.entry.and_then(|name| program.names.find(name));
    let only_listed = program.plan.exports_only_listed();
    let is_shown = |symbol: &Symbol, name| {
        (requests.exported.is_some() || !(only_listed || symbol.is(Flags::UNSHARED))) && requests.shows(name)
    };
    program.globals.par_iter_mut().zip(program.names.all()).with_min_len(1 << 12).for_each(|(symbol, name)| {
        let is_own = matches!(symbol.place, Place::Atom(..) | Place::Absolute(_) | Place::Header);
        symbol.flags.set(Flags::EXPORTED, is_own && !symbol.is(Flags::HIDDEN) && is_shown(symbol, name));
    });
    alias_exports(job, program, requests, providers)?;
    let is_flat = program.options.flat_namespace && !program.shape.is_program();
    let Listed { patterns, files } = &program.options.interposable;
    let has_list = !patterns.is_empty() || !files.is_empty();
    for (symbol, name) in program.globals.iter_mut().zip(program.names.all()) {
        if let Some(atom) = symbol.atom().filter(|_| symbol.is(Flags::EXPORTED)) {
            let object = &program.objects[atom.object.index()];
            if program.options.bind_local && is_code(object.section_of(&object.atoms[atom.index as usize]).flags) {
                continue;
            }
            let may_move = is_flat || symbol.is(Flags::WEAK) || has_list && requests.interposable.contains(name);
            symbol.flags.set(Flags::REPLACEABLE, may_move && program.shape.dynamic);
        }
    }
    Ok(())
}

/// Settles the undefined symbols that are allowed: dyld looks them up at run time, or weak references become null.
fn leave_undefined(job: &mut Job<'_>, names: &Names<'_>, globals: &mut [Symbol]) {
    let (wording, options) = (job.plan.wording, &job.plan.macho);
    let looked_up: HashSet<_> = options.looked_up.iter().map(String::as_bytes).collect();
    for (_, name, symbol) in undefined(names, globals) {
        if options.undefined != Undefined::Fail || looked_up.contains(name) {
            symbol.place = Place::LookedUp;
            if options.undefined == Undefined::Warn {
                job.warn(DiagnosticKind::Undefined, format_args!("undefined symbol: {}", wording.symbol(name)));
            }
        } else if symbol.is(Flags::OPTIONAL) && !options.define_weak_references {
            *symbol = Symbol::hidden(Place::Absolute([0; 8]));
        }
    }
}

/// The symbols that the settings require, which garbage collection starts from.
fn roots(program: &Program<'_>, requests: &Requests<'_>) -> Result<Vec<SymbolId>> {
    let (mut roots, mut missing) = (Vec::new(), Vec::new());
    for (name, reason) in requests.needs() {
        match program.names.find(name).filter(|&id| program.symbol(id).place != Place::Undefined) {
            Some(id) => roots.push(id),
            None => missing.push((name, reason)),
        }
    }
    refuse_missing(program.plan.wording, missing, |name| program.near_miss(name)).map(|()| roots)
}

/// Applies the export directives, and re-exports the libraries' symbols that the export lists name.
fn alias_exports<'a>(
    job: &mut Job<'_>,
    program: &mut Program<'a>,
    requests: &Requests<'a>,
    providers: &[Provider],
) -> Result<()> {
    let (mut aliased, mut by_library) = (HashSet::new(), HashMap::new());
    for &Directive { name, symbol: source, ref library, .. } in &requests.directives {
        let (id, symbol) = match library {
            Some(library) => {
                let symbols = by_library.entry(library).or_insert_with(|| symbols_of(program, providers, library));
                let found = program.names.find(source).and_then(|id| Some((id, *symbols.get(&id)?)));
                let [name, source] = [name, source].map(|name| text(&name[1..]));
                let problem = format!("the export {name} forwards to {library}.{source}, which no linked library has");
                found.ok_or_else(|| Error::export(problem!("{problem}", "add {library}.dylib to the link")))?
            }
            None => program.names.find(source).map(|id| (id, program.symbol(id))).unwrap_or_default(),
        };
        let is_plain = name == source && !symbol.is_import();
        if let Some(namesake) = program.names.find(name) {
            program.globals[namesake.index()].flags.set(Flags::EXPORTED, is_plain);
        }
        if !is_plain && aliased.insert(name) {
            let flags = symbol.flags & if symbol.is_import() { Flags::all() } else { Flags::THREAD_LOCAL };
            program.export_aliases.push(ExportAlias { name, id, symbol: Symbol { flags, ..symbol } });
        }
    }
    for &name in requests.listed.iter().chain(&requests.reexported) {
        let Some((id, symbol)) = program.names.find(name).map(|id| (id, program.symbol(id))) else { continue };
        if symbol.is_import() && aliased.insert(name) {
            program.export_aliases.push(ExportAlias { name, id, symbol });
        } else if symbol.is(Flags::HIDDEN) {
            let name = program.plan.wording.symbol(name);
            job.warn(DiagnosticKind::Export, format_args!("{name} is hidden, so it is not exported"));
        }
    }
    let nameless = program.export_aliases.iter().find(|it| it.symbol.is_import() && program.ordinal(it.symbol).0 < 0);
    let Some(name) = nameless.map(|alias| text(alias.name)) else { return Ok(()) };
    Err(Error::export(problem!("the export {name} lies in no library that can be named", "define it")))
}

/// The symbols of the library whose file's name, less its extension, is `stem`.
fn symbols_of(program: &Program<'_>, providers: &[Provider], stem: &str) -> HashMap<SymbolId, Symbol> {
    let has_stem = |path: &Path| path.file_stem() == Some(stem.as_ref());
    let index = program.libraries.iter().position(|(name, it)| has_stem(it.file.as_ref()) || has_stem(name.as_ref()));
    let all = providers.iter().flat_map(|provider| provider.ids.iter().zip(&provider.symbols));
    let symbol = |(&id, &(nature, library)): (_, &(Nature, u32))| {
        let flags = if nature.thread_local { Flags::THREAD_LOCAL } else { Flags::empty() };
        (Some(library as usize) == index).then_some((id, Symbol { place: Place::Library(library), flags }))
    };
    all.filter_map(symbol).collect()
}
