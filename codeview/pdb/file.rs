//! Puts a PDB's streams together.

use foldhash::HashSet;
use object::pe::{self, ImageSectionHeader};

use super::container::write::Stream;
use super::dbi::{Contribution, Dbi};
use super::merge::Merged;
use super::module::Module;
use super::tables::Strings;
use super::{DBI_STREAM, INFO_STREAM, IPI_STREAM, NO_STREAM, TPI_STREAM, globals, info, type_streams};
use crate::codeview::record::set_word;
use crate::codeview::references::Space;
use crate::model::error::{Error, Result, problem};

pub struct Contents<'a> {
    pub machine: pe::Machine,
    pub sections: &'a [ImageSectionHeader],
    pub types: &'a Merged<'a>,
    pub modules: Vec<Module<'a>>,
    /// In order of address.
    pub contributions: Vec<Contribution>,
    /// Records from `globals::add_public`, in any number of parts.
    pub publics: Vec<Vec<u8>>,
    /// The path and the bytes of each `.natvis` file.
    pub visualisers: Vec<(Vec<u8>, &'a [u8])>,
    /// Source Link's files, which say where on the web the sources are.
    pub source_links: Vec<&'a [u8]>,
}

struct Streams<'a> {
    all: Vec<Stream<'a>>,
    named: Vec<(Vec<u8>, u16)>,
}

impl<'a> Streams<'a> {
    /// The number is wrong if there are too many streams, which is checked at the end.
    fn add(&mut self, stream: Stream<'a>) -> u16 {
        self.all.push(stream);
        (self.all.len() - 1) as u16
    }

    fn add_named(&mut self, name: impl Into<Vec<u8>>, stream: Stream<'a>) {
        let number = self.add(stream);
        self.named.push((name.into(), number));
    }

    fn add_visualisers(&mut self, mut files: Vec<(Vec<u8>, &'a [u8])>, names: &mut Strings) {
        let mut seen = HashSet::default();
        files.retain(|(path, _)| seen.insert(info::virtual_name(path)));
        if !files.is_empty() {
            self.add_named("/src/headerblock", Stream::of(info::held_files(&files, names)));
        }
        for (path, bytes) in files {
            self.add_named([&b"/src/files/"[..], &info::virtual_name(&path)].concat(), Stream::of(bytes));
        }
    }
}

/// The streams, in order of number. They lack only `info::identity`.
pub fn streams(contents: Contents<'_>) -> Result<Vec<Stream<'_>>> {
    let Contents { machine, sections, types, mut modules, contributions, publics, visualisers, source_links } =
        contents;
    let mut streams = Streams { all: (0..=IPI_STREAM).map(|_| Stream::default()).collect(), named: Vec::new() };
    for (number, space) in [(TPI_STREAM, Space::Type), (IPI_STREAM, Space::Id)] {
        let [records, hashes] = type_streams::streams(types, space, streams.all.len() as u16);
        streams.all[number] = records;
        streams.add(hashes);
    }
    let globals = modules.iter_mut().map(|module| std::mem::take(&mut module.globals)).collect();
    let (symbols, mut names) = rayon::join(|| globals::streams(globals, publics), || name_strings(&mut modules));
    let symbol_streams = symbols.map(|stream| streams.add(stream));
    let section_stream = streams.add(Stream::of(object::bytes_of_slice(sections)));

    streams.add_visualisers(visualisers, &mut names);
    for (bytes, number) in source_links.into_iter().zip(1..) {
        streams.add_named(format!("sourcelink${number}"), Stream::of(bytes));
    }
    streams.add_named("/LinkInfo", Stream::default());
    streams.add_named("/names", Stream::of(names.table()));
    streams.all[INFO_STREAM] = Stream::of(info::stream(&streams.named));

    let number = |it: &Module<'_>| if it.symbols.is_empty() { NO_STREAM } else { streams.add(Stream::default()) };
    let module_streams = &modules.iter().map(number).collect::<Vec<_>>();
    if streams.all.len() > NO_STREAM.into() {
        return Err(too_many_modules());
    }
    let contributions = &contributions;
    let dbi =
        Dbi { machine, modules: &modules, contributions, sections, module_streams, symbol_streams, section_stream };
    streams.all[DBI_STREAM] = dbi.stream();
    for (module, &number) in modules.into_iter().zip(module_streams).filter(|(_, number)| **number != NO_STREAM) {
        // The zeros are the size of a list of the globals that the module uses.
        streams.all[usize::from(number)] = Stream::of(module.symbols).and(module.lines).and([0; 4]);
    }
    Ok(streams.all)
}

pub fn too_many_modules() -> Error {
    let way_out = "link fewer and larger objects, or leave out the PDB";
    Error::limit(problem!("the PDB would pass the limit of {NO_STREAM} on its modules and its streams", "{way_out}"))
}

/// Gathers the strings that modules refer to, and fills in their offsets.
fn name_strings(modules: &mut [Module<'_>]) -> Strings {
    let mut names = Strings::default();
    for Module { symbols, lines, files, strings, .. } in modules {
        files.iter().for_each(|(at, name)| set_word(lines, *at, names.offset(name)));
        strings.iter().for_each(|&(at, string)| set_word(symbols, at, names.offset(string)));
    }
    names
}
