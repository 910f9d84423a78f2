//! Takes files into the link: those named, the members that they need, and the libraries that they ask for.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::libraries::{self, Provider};
use super::members::Forced;
use super::program::{Program, Shape, USUAL_OLDEST};
use super::read::library::{Offers, Reader};
use super::read::object::Object;
use super::read::pieces::MOST_ALIGNMENT;
use super::requests::Requests;
use super::{objc, read, search};
use crate::exports::macho::{Identity, Nature};
use crate::lowering::link::commons;
use crate::lowering::link::ids::{FileId, ObjectId};
use crate::lowering::link::inputs::{Conventions, File, Inputs};
use crate::lowering::link::job::Job;
use crate::lowering::link::resolve::{Resolver, Role, Taken};
use crate::lowering::neutral::Import;
use crate::lowering::plan::{Input, Mode, Source};
use crate::model::error::{Error, Result};
use crate::model::names::text;
use crate::model::object::symbol::SymbolKind;
use crate::model::target::Arch;

enum Contents<'a> {
    Object(Box<Object<'a>>),
    Library(Offers),
}

pub fn take_files<'a>(
    job: &mut Job<'a>,
    arch: Arch,
    inputs: &mut Inputs<'a>,
    conventions: &Conventions<'_>,
    requests: &Requests<'a>,
) -> Result<(Program<'a>, Vec<Provider>)> {
    let (plan, options) = (job.plan, &job.plan.macho);
    let mut resolver = Resolver::new().first_come();
    let (mut files, mut offers, mut asked) = (0, 0, HashSet::new());
    let imported: Vec<_> = inputs.imports.iter().map(|import| format!("_{}", import.name)).collect();
    let imported = job.store.keep_names(imported.iter().map(String::as_str));
    let (mut import_ids, mut forced) = (Vec::new(), Forced::default());
    while files < inputs.files.len() || files == 0 {
        let is_new = |id: &FileId| id.index() >= files;
        let unindexed: Vec<_> = inputs.unindexed_offers(files, |file| Ok(Object::outline(file, arch)?.1))?.collect();
        inputs.offers.extend(unindexed);
        resolver.offer(&inputs.offers[offers..])?;
        if files == 0 {
            requests.mentions().try_for_each(|(names, role)| resolver.mention(&names, role).map(drop))?;
            import_ids = resolver.mention(&imported, Role::Mentions)?;
        }
        let is_wanted = |file: &File<'a>| !file.mode.lazy || options.load_objc && objc::holds_metadata(*file, arch);
        let mut wave = inputs.select(is_wanted);
        wave.retain(|id| is_new(id) && forced.insert(&inputs.files[id.index()]));
        (files, offers) = (inputs.files.len().max(1), inputs.offers.len());

        let oldest = options.versions.map_or(USUAL_OLDEST, |(oldest, _)| oldest);
        let reader = Reader { plan, store: job.store, arch, oldest, files: &inputs.files };
        let open = |id: FileId| match inputs.files[id.index()] {
            file if read::is_library(file) => reader.read(file).map(|(it, names)| (Contents::Library(it), names)),
            file => Object::read(file, arch, options).map(|(it, names)| (Contents::Object(Box::new(it)), names)),
        };
        loop {
            resolver.take(wave, open)?;
            let objects = resolver.taken().iter().filter_map(|taken| match &taken.contents {
                Contents::Object(object) => Some((taken.file, &**object)),
                Contents::Library(_) => None,
            });
            let member = |id: FileId| Ok(Some(Object::outline(inputs.files[id.index()], arch)?.0));
            wave = commons::initialisers(objects, &inputs.offers, member)?;
            if wave.is_empty() {
                break;
            }
        }
        for source in linker_options(job, resolver.taken(), &mut asked) {
            let input = Input { source, mode: Mode { as_needed: true, ..Mode::default() } };
            inputs.add_if_found(job, conventions, &input)?;
        }
    }
    job.lap("read and resolve");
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
                    job.warn(format_args!(
                        "{}: {} is aligned only to {MOST_ALIGNMENT}",
                        object.file,
                        text(section.name)
                    ));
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
    let import = |import: &Import| {
        let nature = Nature { weak: false, thread_local: import.kind == SymbolKind::ThreadLocal };
        (nature, libraries::index_of(&mut libraries, &import.library, Identity::named(&import.library)))
    };
    providers.push(Provider {
        ids: import_ids,
        symbols: inputs.imports.iter().map(import).collect(),
        is_explicit: true,
    });
    let shape = Shape::new(plan, arch, &objects);
    let (globals, boundaries, supplied, offers, roots, entry) = Default::default();
    let program = Program {
        plan,
        options,
        shape,
        names,
        globals,
        objects,
        libraries,
        boundaries,
        supplied,
        offers,
        roots,
        entry,
    };
    Ok((program, providers))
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
