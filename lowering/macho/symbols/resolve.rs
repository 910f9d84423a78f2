//! Takes files into the link: those named, the members that they need, and the libraries that they ask for.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::imports::Imports;
use super::libraries::{self, Provider};
use super::members::{Forced, holds_objc};
use super::program::{Program, versions};
use super::requests::Requests;
use super::runtime;
use crate::exports::directive;
use crate::lowering::link::extract::all_at_once::Resolver;
use crate::lowering::link::extract::commons;
use crate::lowering::link::ids::{FileId, ObjectId};
use crate::lowering::link::inputs::{Conventions, File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::mentions::{Role, Taken};
use crate::lowering::link::names::Names;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::library::{Dylib, Reader};
use crate::lowering::macho::read::object::{Entry, Object, RECORD};
use crate::lowering::macho::read::{self, search};
use crate::lowering::neutral::record::Record;
use crate::lowering::plan::{Input, LoadKind, Mode, Source};
use crate::lowering::runtime::darwin;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::export::Export;
use crate::model::names::{os_string, text};

/// The options by which an object can ask for a library or a framework.
const LIBRARY_OPTIONS: [(&str, &str, LoadKind); 4] = [
    ("-l", "-framework", LoadKind::Plain),
    ("-weak-l", "-weak_framework", LoadKind::Weak),
    ("-needed-l", "-needed_framework", LoadKind::Needed),
    ("-hidden-l", "-hidden_framework", LoadKind::Hidden),
];

enum Contents<'a> {
    Object(Box<Object<'a>>),
    Library(Dylib),
}

/// Gives a program whose globals have ids, and no definitions yet.
pub fn take_files<'a>(
    job: &mut Job<'a>,
    cpu: Cpu,
    inputs: &mut Inputs<'a>,
    conventions: &Conventions,
    requests: &mut Requests<'a>,
) -> Result<(Program<'a>, Vec<Provider>)> {
    let (plan, store, options) = (job.plan, job.store, &job.plan.macho);
    let outline = |file| Ok(Object::outline(file, cpu)?.1);
    let (mut resolver, mut lazy) = (Resolver::new().first_come(), inputs.take_lazy_symbols(outline)?);
    resolver.add_lazy_symbols(&lazy)?;
    let (named, oldest) = (inputs.files.len(), versions(plan, cpu, std::iter::empty()).0);
    let (mut first, mut examined, mut forced, mut asked) = (0, 0, Forced::default(), HashSet::new());
    let mut imports = Imports::default();
    let mut lacks_start_up = darwin::needs_start_up(plan);
    if lacks_start_up {
        resolver.mention(&[b"_main"], Role::Needs)?;
    }
    loop {
        requests.mentions().try_for_each(|(names, role)| resolver.mention(&names, role).map(drop))?;
        let is_wanted = |file: &File<'a>| !file.mode.lazy || options.load_objc && holds_objc(*file, cpu);
        let new = (first..inputs.files.len()).map(FileId::new);
        let wave = new.filter(|id| is_wanted(&inputs.files[id.index()]) && forced.insert(&inputs.files[id.index()]));
        let reader = Reader { plan, store, cpu, oldest, files: &inputs.files, named };
        extract(&mut resolver, wave.collect(), &lazy, &reader)?;

        first = inputs.files.len();
        let new = &resolver.taken()[std::mem::replace(&mut examined, resolver.taken().len())..];
        let has_exports = take_records(job, new, resolver.names(), inputs, &mut imports, requests)?;
        for input in linker_options(job, new, &mut asked) {
            inputs.add_if_found(job, conventions, &input)?;
        }
        if first == inputs.files.len() && !has_exports && std::mem::take(&mut lacks_start_up) {
            let start_up = runtime::start_up(job, resolver.names(), resolver.taken(), &inputs.files)?;
            inputs.extend(job, conventions, &[start_up])?;
        }
        if first < inputs.files.len() {
            let more = inputs.take_lazy_symbols(outline)?;
            resolver.add_lazy_symbols(&more)?;
            lazy.extend(more);
        } else if !has_exports {
            break;
        }
    }
    let oldest = versions(plan, cpu, objects(resolver.taken()).filter_map(|(_, object)| object.versions)).0;
    read_again(&mut resolver, &Reader { plan, store, cpu, oldest, files: &inputs.files, named })?;
    if options.why_load {
        list_reasons(job, &resolver, requests);
    }
    job.lap("read and resolve");
    assemble(job, cpu, inputs, resolver, imports)
}

fn objects<'t, 'a>(taken: &'t [Taken<Contents<'a>>]) -> impl Iterator<Item = (FileId, &'t Object<'a>)> + Clone {
    taken.iter().filter_map(|taken| match &taken.contents {
        Contents::Object(object) => Some((taken.file, &**object)),
        Contents::Library(_) => None,
    })
}

/// Takes in the imports of neutral objects, and the exports of those that were lowered earlier. Returns whether any
/// export was added.
fn take_records<'a>(
    job: &Job<'a>,
    taken: &[Taken<Contents<'a>>],
    names: &Names<'a>,
    inputs: &mut Inputs<'a>,
    imports: &mut Imports,
    requests: &mut Requests<'a>,
) -> Result<bool> {
    let known = inputs.exports.len();
    for (file, object) in objects(taken) {
        if let Some(section) = object.debug(RECORD.as_bytes()) {
            let record = Record::decode(object.file, section.bytes, job.target)?;
            imports.add(file, record.imports, job.target);
            // Other linkers see these exports as visible symbols, so the options that hide those hide these too.
            let is_shown = |export: &Export| {
                let name = format!("_{}", export.name).into_bytes();
                (!export.is_own_name() || names.find(&name).is_some()) && requests.shows(&name)
            };
            let shown = record.exports.into_iter().filter(is_shown);
            if object.file.mode.load_kind != LoadKind::Hidden {
                inputs.exports.extend(shown);
            }
        }
    }
    if inputs.exports.len() == known {
        return Ok(false);
    }
    inputs.exports = directive::merge(std::mem::take(&mut inputs.exports))?;
    requests.direct(job.store, &inputs.exports);
    Ok(true)
}

/// A library's symbols can depend on the deployment target, which may be known only once the objects are read. This
/// reads again each library that was read for the wrong target.
fn read_again<'a>(resolver: &mut Resolver<'a, Contents<'a>>, reader: &Reader<'a, '_>) -> Result<()> {
    for index in 0..resolver.taken().len() {
        let Taken { file, contents: Contents::Library(dylib), .. } = &resolver.taken()[index] else { continue };
        if !dylib.versions.contains(&reader.oldest) {
            let (dylib, names) = reader.read(*file)?;
            let symbols = resolver.mention(&names, Role::Mentions)?;
            let taken = &mut resolver.taken_mut()[index];
            (taken.contents, taken.symbols) = (Contents::Library(dylib), symbols);
        }
    }
    Ok(())
}

/// Says why each member was extracted, in ld64's words.
fn list_reasons<'a>(job: &mut Job<'_>, resolver: &Resolver<'a, Contents<'a>>, requests: &Requests<'a>) {
    let mut needed: HashSet<_> = requests.needs().map(|(name, _)| name).collect();
    for (_, object) in objects(resolver.taken()) {
        if object.file.member.is_some() {
            let reason = match object.definitions().find(|name| needed.contains(name)) {
                _ if !object.file.mode.lazy => "-all_load or -force_load".into(),
                Some(name) => job.plan.wording.symbol(name),
                None => "-ObjC".into(),
            };
            job.list(format_args!("{reason} forced load of {}", object.file));
        }
        for (index, sym) in object.externals() {
            match Entry::of(sym) {
                Entry::Reference | Entry::Common => needed.insert(object.name(index)),
                _ => needed.remove(object.name(index)),
            };
        }
    }
}

/// Reads some files, and extracts the members that they need, and the members that initialise their common symbols.
fn extract<'a>(
    resolver: &mut Resolver<'a, Contents<'a>>,
    mut wave: Vec<FileId>,
    lazy: &[(&'a [u8], FileId)],
    reader: &Reader<'a, '_>,
) -> Result<()> {
    let &Reader { plan, cpu, files, .. } = reader;
    let open = |id: FileId| match files[id.index()] {
        file if read::is_library(file) => {
            let (dylib, names) = reader.read(id)?;
            let mentions = dylib.mentions(names);
            Ok((Contents::Library(dylib), mentions))
        }
        file => Object::read(file, cpu, plan).map(|(it, names)| (Contents::Object(Box::new(it)), names)),
    };
    loop {
        resolver.extract(wave, open)?;
        wave = commons::initialisers(objects(resolver.taken()), lazy, |id| {
            Ok(Some(Object::outline(files[id.index()], cpu)?.0))
        })?;
        if wave.is_empty() {
            return Ok(());
        }
    }
}

/// Numbers the objects and their local symbols, and lists what the libraries provide.
fn assemble<'a>(
    job: &Job<'a>,
    cpu: Cpu,
    inputs: &Inputs<'a>,
    resolver: Resolver<'a, Contents<'a>>,
    mut imports: Imports,
) -> Result<(Program<'a>, Vec<Provider>)> {
    let (mut names, taken) = resolver.finish();
    let import_ids = imports.name(job.store, &mut names, objects(&taken).map(|(_, object)| object))?;
    let (mut objects, mut libraries, mut providers) = (Vec::new(), IndexMap::new(), Vec::new());
    let mut next_id = names.all().len();
    let own = (FileId(0), Contents::Object(Box::new(Object::empty(File::synthetic("<linker>"), cpu))), Vec::new());
    for (file, contents, mut symbols) in taken.into_iter().map(|it| (it.file, it.contents, it.symbols)).chain([own]) {
        match contents {
            Contents::Library(dylib) => {
                providers.push(libraries::add(&mut libraries, inputs.files[file.index()], dylib, symbols))
            }
            Contents::Object(mut object) => {
                let first = next_id as u32;
                next_id += object.referents();
                if next_id > i32::MAX as usize {
                    let problem = problem!("the inputs hold more symbols than the limit of 2^31", "split the link");
                    return Err(Error::limit(problem));
                }
                imports.redirect(file, &mut symbols);
                object.join(ObjectId::new(objects.len()), symbols, first);
                objects.push(*object);
            }
        }
    }
    providers.push(libraries::stated(&mut libraries, &imports.all, import_ids));
    Ok((Program::new(job.plan, cpu, names, objects, libraries), providers))
}

/// The libraries and frameworks that objects ask for, less those in `asked`. They are hints, and may be missing.
fn linker_options<'a>(
    job: &mut Job<'_>,
    taken: &[Taken<Contents<'a>>],
    asked: &mut HashSet<Vec<&'a [u8]>>,
) -> Vec<Input> {
    let (plan, mut inputs) = (job.plan, Vec::new());
    if plan.macho.ignore_linker_options {
        return inputs;
    }
    for (_, object) in objects(taken) {
        for words in object.linker_options.iter().filter(|&words| asked.insert(words.clone())) {
            let found = LIBRARY_OPTIONS.iter().find_map(|&(library, framework, load_kind)| match words[..] {
                [word] => Some((Some(Source::Library(os_string(word.strip_prefix(library.as_bytes())?))), load_kind)),
                [word, name] if word == framework.as_bytes() => {
                    Some((search::framework(plan, job.store, &text(name)).map(Source::File), load_kind))
                }
                _ => None,
            });
            let Some((source, load_kind)) = found else {
                let problem = Problem::from(format!("its linker option {} is ignored", text(&words.join(&b' '))));
                job.warn(DiagnosticKind::NoEffect, problem.at(object.file));
                continue;
            };
            let mode = Mode { as_needed: true, load_kind, ..Mode::default() };
            inputs.extend(source.map(|source| Input { source, mode }));
        }
    }
    inputs
}
