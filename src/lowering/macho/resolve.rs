//! Takes files into the link: those named, the members that they need, and the libraries that they ask for.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::libraries::{self, Provider};
use super::members::Forced;
use super::program::{Program, USUAL_OLDEST};
use super::read::library::{Offers, Reader};
use super::read::object::Object;
use super::read::pieces::MOST_ALIGNMENT;
use super::requests::Requests;
use super::{objc, read, search};
use crate::lowering::link::commons;
use crate::lowering::link::ids::{FileId, ObjectId, SymbolId};
use crate::lowering::link::inputs::{Conventions, File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::resolve::{Resolver, Role, Taken};
use crate::lowering::plan::{Input, Mode, Source};
use crate::model::error::{Error, Result};
use crate::model::names::text;
use crate::model::target::Arch;

enum Contents<'a> {
    Object(Box<Object<'a>>),
    Library(Offers),
}

/// Gives a program whose globals have ids, and no definitions yet.
pub fn take_files<'a>(
    job: &mut Job<'a>,
    arch: Arch,
    inputs: &mut Inputs<'a>,
    conventions: &Conventions<'_>,
    requests: &Requests<'a>,
) -> Result<(Program<'a>, Vec<Provider>)> {
    let (plan, options) = (job.plan, &job.plan.macho);
    let outline = |file| Ok(Object::outline(file, arch)?.1);
    let (mut resolver, mut offers) = (Resolver::new().first_come(), inputs.take_offers(outline)?);
    resolver.offer(&offers)?;
    requests.mentions().try_for_each(|(names, role)| resolver.mention(&names, role).map(drop))?;
    let imported: Vec<_> = inputs.imports.iter().map(|import| format!("_{}", import.name)).collect();
    let import_ids = resolver.mention(&job.store.keep_names(imported.iter().map(String::as_str)), Role::Mentions)?;

    let (mut first, mut forced, mut asked) = (0, Forced::default(), HashSet::new());
    loop {
        let is_wanted = |file: &File<'a>| !file.mode.lazy || options.load_objc && objc::holds_metadata(*file, arch);
        let mut wave = inputs.select(is_wanted);
        wave.retain(|id| id.index() >= first && forced.insert(&inputs.files[id.index()]));
        let oldest = options.versions.map_or(USUAL_OLDEST, |(oldest, _)| oldest);
        take(&mut resolver, wave, &offers, &Reader { plan, store: job.store, arch, oldest, files: &inputs.files })?;

        first = inputs.files.len();
        for source in linker_options(job, resolver.taken(), &mut asked) {
            let input = Input { source, mode: Mode { as_needed: true, ..Mode::default() } };
            inputs.add_if_found(job, conventions, &input)?;
        }
        if first == inputs.files.len() {
            break;
        }
        let more = inputs.take_offers(outline)?;
        resolver.offer(&more)?;
        offers.extend(more);
    }
    job.lap("read and resolve");
    assemble(job, arch, inputs, resolver, import_ids)
}

/// Takes some files, the members that they need, and those that give their common symbols a value.
fn take<'a>(
    resolver: &mut Resolver<'a, Contents<'a>>,
    mut wave: Vec<FileId>,
    offers: &[(&'a [u8], FileId)],
    reader: &Reader<'a, '_>,
) -> Result<()> {
    let &Reader { plan, arch, files, .. } = reader;
    let open = |id: FileId| match files[id.index()] {
        file if read::is_library(file) => reader.read(file).map(|(it, names)| (Contents::Library(it), names)),
        file => Object::read(file, arch, &plan.macho).map(|(it, names)| (Contents::Object(Box::new(it)), names)),
    };
    loop {
        resolver.take(wave, open)?;
        let objects = resolver.taken().iter().filter_map(|taken| match &taken.contents {
            Contents::Object(object) => Some((taken.file, &**object)),
            Contents::Library(_) => None,
        });
        wave = commons::initialisers(objects, offers, |id| Ok(Some(Object::outline(files[id.index()], arch)?.0)))?;
        if wave.is_empty() {
            return Ok(());
        }
    }
}

/// Numbers the objects and their local symbols, and lists what the libraries provide.
fn assemble<'a>(
    job: &mut Job<'a>,
    arch: Arch,
    inputs: &Inputs<'a>,
    resolver: Resolver<'a, Contents<'a>>,
    import_ids: Vec<SymbolId>,
) -> Result<(Program<'a>, Vec<Provider>)> {
    let (names, taken) = resolver.finish();
    let (mut objects, mut libraries, mut providers) = (Vec::new(), IndexMap::new(), Vec::new());
    let mut next_id = names.all().len();
    let own = (FileId(0), Contents::Object(Box::new(Object::empty(File::made("<linker>"), arch))), Vec::new());
    for (file, contents, symbols) in taken.into_iter().map(|it| (it.file, it.contents, it.symbols)).chain([own]) {
        match contents {
            Contents::Library(offers) => {
                providers.push(libraries::add(&mut libraries, inputs.files[file.index()], offers, symbols))
            }
            Contents::Object(mut object) => {
                for section in object.sections.iter().filter(|section| section.align.bytes() > MOST_ALIGNMENT) {
                    let name = text(section.name);
                    job.warn(format_args!("{}: {name} is aligned only to {MOST_ALIGNMENT}", object.file));
                }
                let first = next_id as u32;
                next_id += object.referents();
                if next_id > i32::MAX as usize {
                    return Err(Error::usage("the inputs hold more symbols than the limit of 2^31; split the link"));
                }
                object.join(ObjectId::new(objects.len()), symbols, first);
                objects.push(*object);
            }
        }
    }
    providers.push(libraries::stated(&mut libraries, &inputs.imports, import_ids));
    Ok((Program::new(job.plan, arch, names, objects, libraries), providers))
}

/// The libraries and frameworks that objects ask for, and have not before. They are hints: one may be missing.
fn linker_options<'a>(
    job: &mut Job<'_>,
    taken: &[Taken<Contents<'a>>],
    asked: &mut HashSet<Vec<&'a [u8]>>,
) -> Vec<Source> {
    let (plan, mut sources) = (job.plan, Vec::new());
    for taken in taken.iter().filter(|_| !plan.macho.ignore_linker_options) {
        let Contents::Object(object) = &taken.contents else { continue };
        for words in object.linker_options.iter().filter(|&words| asked.insert(words.clone())) {
            match words[..] {
                [[b'-', b'l', name @ ..]] => sources.push(Source::Library(text(name).into_owned().into())),
                [b"-framework", name] => {
                    sources.extend(search::framework(plan, job.store, &text(name)).map(Source::File))
                }
                _ => {
                    job.warn(format_args!("{}: its linker option {} is ignored", object.file, text(&words.join(&b' '))))
                }
            }
        }
    }
    sources
}
