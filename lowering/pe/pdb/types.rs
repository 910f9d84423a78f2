//! Finds each object's types, wherever its compiler left them, and merges them.

use std::borrow::Cow;
use std::path::{Path, PathBuf};

use foldhash::HashMap;

use crate::codeview::pdb::container::read::Container;
use crate::codeview::pdb::info::{self, Guid};
use crate::codeview::pdb::merge::{Base, Map, Merged, Source};
use crate::codeview::pdb::{IPI_STREAM, TPI_STREAM, type_streams};
use crate::codeview::record::Damage;
use crate::files;
use crate::lowering::link::inputs::File;
use crate::lowering::link::job::Job;
use crate::lowering::link::report::damaged;
use crate::lowering::pe::read::codeview::{Home, Sections};
use crate::lowering::pe::symbols::program::Program;
use crate::lowering::plan::pdb::Pdb;
use crate::model::error::{DiagnosticKind, Error, Result, problem};
use crate::model::names::{os_string, text};

pub struct Types<'a> {
    pub merged: Merged<'a>,
    /// By object, the source that its indexes count in, unless that is missing.
    sources: Vec<Option<usize>>,
}

impl<'a> Types<'a> {
    pub fn merge(job: &mut Job<'_>, pdb: &Pdb, program: &Program<'a>, objects: &[Sections<'a>]) -> Result<Self> {
        let (sources, origins, headers, sought, servers) = Default::default();
        let mut finder = Finder { program, pdb, sources, origins, headers, sought, servers };
        let (mut sources, files) = (vec![None; objects.len()], program.inputs().iter().map(|object| object.file));
        let mut objects: Vec<_> = files.zip(objects).enumerate().collect();
        // A precompiled header's types have to come before those that refer to them.
        objects.sort_by_key(|(_, (_, sections))| !sections.is_header);
        for (index, (file, sections)) in objects {
            sources[index] = finder.source(file, sections)?;
            if sources[index].is_none() {
                warn_of_missing(job, file, sections.home);
            }
        }
        let merged = Merged::new(&finder.sources).map_err(|(source, damage)| {
            let (file, place) = finder.origins[source];
            damaged(file, damage.within(place))
        })?;
        Ok(Self { merged, sources })
    }

    pub fn map(&self, object: usize) -> Option<Map<'_>> {
        self.sources[object].map(|source| self.merged.map(source))
    }
}

fn warn_of_missing(job: &mut Job<'_>, file: File<'_>, home: Home<'_>) {
    let (path, how, way_out) = match home {
        Home::Own => return,
        Home::Header { path, .. } => (path, "not in the link", "link the object of the precompiled header"),
        Home::Server { path, .. } => (path, "missing", "put that file beside the object, or compile with /Z7"),
    };
    let what = format!("its types are in {}, which is {how} or is another build's", text(path));
    job.warn(
        DiagnosticKind::DebugInfo,
        problem!("{what}, so the PDB has only its functions and lines", "{way_out}").at(file),
    );
}

/// An object that was compiled with `/Yc`.
struct Header<'a> {
    file: File<'a>,
    source: usize,
    count: usize,
}

struct Finder<'f, 'a> {
    program: &'f Program<'a>,
    pdb: &'f Pdb,
    sources: Vec<Source<'a>>,
    /// Each source's file, and its place in that.
    origins: Vec<(File<'a>, &'static str)>,
    /// By signature.
    headers: HashMap<u32, Vec<Header<'a>>>,
    /// The outcome of each search for a type server: by the object's folder, and the path and the GUID that it states.
    sought: HashMap<(&'a Path, &'a [u8], Guid), Option<usize>>,
    /// Each type server's GUID and source, by its real path. Unrelated servers may have one GUID.
    servers: HashMap<PathBuf, (Guid, usize)>,
}

impl<'a> Finder<'_, 'a> {
    fn add(&mut self, file: File<'a>, place: &'static str, source: Source<'a>) -> usize {
        self.sources.push(source);
        self.origins.push((file, place));
        self.sources.len() - 1
    }

    fn source(&mut self, file: File<'a>, sections: &Sections<'a>) -> Result<Option<usize>> {
        let base = match sections.home {
            Home::Own => Base::None,
            Home::Server { path, guid } => return self.server(file, path, guid),
            Home::Header { .. } if sections.is_header => {
                let problem =
                    problem!("a precompiled header that uses another is not supported", "compile it with /Zi");
                return Err(Error::unsupported(problem.at(file)));
            }
            Home::Header { path, signature, count } => match self.header(file, path, signature, count) {
                Some(source) => Base::Header { source, count },
                None => return Ok(None),
            },
        };
        let place = if sections.is_header { ".debug$P" } else { ".debug$T" };
        let source = self.add(file, place, Source { records: sections.types, base });
        if sections.is_header
            && let Some((signature, count)) = sections.header_end()
        {
            self.headers.entry(signature).or_default().push(Header { file, source, count });
        }
        Ok(Some(source))
    }

    /// Of the headers with this signature, takes the one whose path ends most like the stated one, and then the one
    /// that lies with its user.
    fn header(&self, user: File<'a>, path: &[u8], signature: u32, count: usize) -> Option<usize> {
        let likeness = |header: &&Header<'_>| {
            let own = header.file.member.unwrap_or(header.file.path.as_os_str().as_encoded_bytes());
            let alike = last_to_first(own).zip(last_to_first(path)).take_while(|(a, b)| a.eq_ignore_ascii_case(b));
            (alike.count(), header.file.path == user.path, header.file.path.parent() == user.path.parent())
        };
        let candidates = self.headers.get(&signature)?.iter().filter(|header| count <= header.count);
        candidates.rev().max_by_key(likeness).map(|header| header.source)
    }

    fn server(&mut self, user: File<'a>, stated: &'a [u8], guid: Guid) -> Result<Option<usize>> {
        let key = (user.path.parent().unwrap_or(Path::new("")), stated, guid);
        if let Some(&found) = self.sought.get(&key) {
            return Ok(found);
        }
        let (store, mut found) = (self.program.store, None);
        for path in self.places(key.0, stated).iter().filter_map(|path| store.find_in_any_case(path, &[])) {
            found = self.open_server(user, &path, guid)?;
            if found.is_some() {
                break;
            }
        }
        self.sought.insert(key, found);
        Ok(found)
    }

    /// Where a type server is sought: at the stated path, beside the object or its library, beside the image, in the
    /// current folder, and along the library paths.
    fn places(&self, home: &Path, stated: &[u8]) -> Vec<PathBuf> {
        let (plan, name) = (self.program.plan, os_string(last_to_first(stated).next().unwrap_or_default()));
        let whole: Vec<_> = stated.iter().map(|&byte| if byte == b'\\' && cfg!(unix) { b'/' } else { byte }).collect();
        let whole = PathBuf::from(os_string(&whole));
        let folders = [home, plan.output.parent().unwrap_or(home), Path::new("")].into_iter();
        let folders = folders.chain(plan.library_paths.iter().map(PathBuf::as_path));
        let mut places: Vec<_> = folders.map(|folder| folder.join(&name)).collect();
        // A relative path started from the compiler's folder, which need not be this one.
        places.insert(usize::from(whole.is_relative()), whole);
        places
    }

    /// Gives the source of the ids, if the file has this GUID.
    fn open_server(&mut self, user: File<'a>, path: &Path, guid: Guid) -> Result<Option<usize>> {
        let (store, real) = (self.program.store, files::real(path));
        if let Some(&(own, source)) = self.servers.get(&real) {
            return Ok((own == guid).then_some(source));
        }
        // An earlier link's PDB may have the same name. To open it would make it an input, which cannot be replaced.
        let is_wanted = |bytes: Vec<u8>| Container::parse(&bytes).and_then(|file| info::guid(&file)) == Ok(guid);
        if files::is_same(path, &self.pdb.path) && !store.peek(path).is_ok_and(is_wanted) {
            return Ok(None);
        }
        let (path, bytes) = store.open(path)?;
        let file = File { path, bytes, member: None, ..user };
        let wrong = |damage: Damage| damaged(file, damage);
        let container = Container::parse(bytes).map_err(wrong)?;
        if info::guid(&container).map_err(wrong)? != guid {
            return Ok(None);
        }
        let records = |number| {
            let stream = match container.stream(number)? {
                Cow::Borrowed(stream) => stream,
                Cow::Owned(stream) => store.keep(stream),
            };
            type_streams::records_in(stream).map(|range| &stream[range])
        };
        let types = Source { records: records(TPI_STREAM).map_err(wrong)?, base: Base::None };
        let base = Base::Types(self.add(file, "the stream of types", types));
        let source = self.add(file, "the stream of ids", Source { records: records(IPI_STREAM).map_err(wrong)?, base });
        self.servers.insert(real, (guid, source));
        Ok(Some(source))
    }
}

/// The parts of a path of either system.
fn last_to_first(path: &[u8]) -> impl Iterator<Item = &[u8]> {
    path.rsplit(|byte| matches!(byte, b'/' | b'\\'))
}
