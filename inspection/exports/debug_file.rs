//! Finds a library's debug file, and tells it from another build's.

use std::path::{Path, PathBuf};

use object::{BinaryFormat, File, Object, ObjectSection};
use wasmparser::{BinaryReader, Parser, Payload};

use crate::codeview::read::{identity, is_pdb};
use crate::files::{self, DWARF_FOLDER, Store};
use crate::inspection::errors::damaged;
use crate::inspection::subject::Subject;
use crate::lowering::universal;
use crate::model::error::{Error, Result, problem};
use crate::model::names::os_string;
use crate::model::target::Arch;

/// How a library knows its debug file.
#[derive(Default)]
pub struct DebugLink {
    /// The name in `.gnu_debuglink` or in `external_debug_info`.
    name: Option<PathBuf>,
    /// The file's CRC-32, from `.gnu_debuglink`.
    checksum: Option<u32>,
    /// The build id, which the debug file repeats.
    id: Option<Vec<u8>>,
    /// Whether the debug file is a `.dSYM` bundle, which is named after the library.
    is_bundle: bool,
    /// From the CodeView entry: the file name of the PDB, if it names one, and its age.
    pdb: Option<PathBuf>,
    age: u32,
}

/// A debug file's path and bytes.
pub type Found<'s> = (&'s Path, &'s [u8]);

pub enum Search<'s> {
    Found(Found<'s>),
    /// Why the file was not found, and what to do, as part of a message.
    Failed(String),
    /// Nothing says that the library has a debug file.
    Needless,
}

impl DebugLink {
    /// Reads a library or a debug file. What cannot be read is taken to be absent.
    pub fn read(bytes: &[u8]) -> Self {
        if bytes.starts_with(b"\0asm") {
            return Self::of_wasm(bytes);
        }
        File::parse(bytes).map(|image| Self::of_native(&image)).unwrap_or_default()
    }

    fn of_native(image: &File<'_>) -> Self {
        let id = match image.format() {
            BinaryFormat::MachO => image.mach_uuid().ok().flatten().map(Vec::from),
            BinaryFormat::Pe => image.pdb_info().ok().flatten().map(|entry| entry.guid().into()),
            _ => image.build_id().ok().flatten().map(Vec::from),
        };
        // The section holds a name, zeros up to a multiple of four bytes, and the checksum.
        let link = image.section_by_name(".gnu_debuglink").and_then(|section| {
            let bytes = section.data().ok()?;
            let name = bytes.split(|&byte| byte == 0).next()?;
            let checksum = bytes.get((name.len() + 1).next_multiple_of(4)..)?.first_chunk()?;
            Some((PathBuf::from(os_string(name)), u32::from_le_bytes(*checksum)))
        });
        let (name, checksum) = link.unzip();
        let entry = image.pdb_info().ok().flatten();
        let pdb = entry.and_then(|entry| entry.path().rsplit(|byte| b"/\\".contains(byte)).next());
        let pdb = pdb.filter(|name| !name.is_empty()).map(|name| PathBuf::from(os_string(name)));
        let (is_bundle, age) = (image.format() == BinaryFormat::MachO, entry.map_or(0, |entry| entry.age()));
        Self { name, checksum, id, is_bundle, pdb, age }
    }

    /// Other linkers' modules seldom have a build id. A hash of the code then stands for it.
    fn of_wasm(bytes: &[u8]) -> Self {
        let (mut link, mut code) = (Self::default(), blake3::Hasher::new());
        for payload in Parser::new(0).parse_all(bytes).map_while(|payload| payload.ok()) {
            match payload {
                Payload::CodeSectionEntry(body) => _ = code.update(body.as_bytes()),
                Payload::CustomSection(section) if section.name() == "build_id" => {
                    link.id = Some(section.data().into())
                }
                Payload::CustomSection(section) if section.name() == "external_debug_info" => {
                    link.name = BinaryReader::new(section.data(), 0).read_string().ok().map(PathBuf::from);
                }
                _ => {}
            }
        }
        link.id.get_or_insert_with(|| code.finalize().as_bytes().into());
        link
    }

    /// Looks where debuggers do first: beside the library and, as gdb does, in `.debug` there. A library that has its
    /// DWARF may still have a PDB, for its other objects.
    pub fn find<'s>(mut self, library: Option<(&Path, &'s Store)>, has_dwarf: bool) -> Result<Search<'s>> {
        if has_dwarf {
            (self.name, self.checksum, self.is_bundle) = (None, None, false);
        }
        let mut stale = None;
        if let Some((library, store)) = library {
            let places = [library.into(), files::real(library)].into_iter().flat_map(|path| self.places(&path));
            for place in places.filter(|place| !files::is_same(place, library)) {
                for file in members(&place, store).into_iter().filter(|file| store.exists(file)) {
                    let (path, bytes) = store.open(&file)?;
                    let own = match self.checksum {
                        Some(_) => self.by_checksum(bytes),
                        None => self.by_id(bytes).or(self.by_guid((path, bytes))?),
                    };
                    match own {
                        Some(bytes) => return Ok(Search::Found((path, bytes))),
                        None => stale = place.file_name().map(PathBuf::from),
                    }
                }
            }
        }
        let (name, problem) = match (&stale, self.name.as_ref().or(self.pdb.as_ref())) {
            (Some(name), _) => (name.display(), "and the file of that name is another build's"),
            (None, Some(name)) => (name.display(), "which is not beside it"),
            (None, None) => return Ok(Search::Needless),
        };
        let way_out = "put this build's file there, or name it with --debug-file";
        let moved =
            if self.name.is_none() && self.pdb.is_some() { "its types are in" } else { "its DWARF was moved to" };
        Ok(Search::Failed(format!("{moved} {name}, {problem}; {way_out}")))
    }

    fn places(&self, library: &Path) -> Vec<PathBuf> {
        match self.name.as_deref().and_then(Path::file_name) {
            Some(name) => vec![library.with_file_name(name), library.with_file_name(".debug").join(name)],
            None if self.is_bundle => vec![library.with_added_extension("dSYM")],
            None if let Some(name) = &self.pdb => vec![library.with_file_name(name), library.with_extension("pdb")],
            None => Vec::new(),
        }
    }

    /// Opens the debug file that the user has named, and refuses it unless it is the library's own.
    pub fn open<'s>(&self, library: &str, stated: &Subject, store: &'s Store) -> Result<Found<'s>> {
        let files = stated.path_on_disk().map_or_else(
            || Ok(vec![stated.open(store)?]),
            |path| members(path, store).iter().map(|file| store.open(file)).collect::<Result<Vec<_>>>(),
        )?;
        let name = stated.name.display().to_string();
        if self.id.is_none() && self.checksum.is_none() {
            let problem = problem!("it has no build id and no debug link to know {name} by", "link it with a build id");
            return Err(Error::input(library, problem));
        }
        for (path, bytes) in files {
            if let Some(own) =
                self.by_guid((path, bytes))?.or_else(|| self.by_checksum(bytes)).or_else(|| self.by_id(bytes))
            {
                return Ok((path, own));
            }
        }
        let problem = problem!("it is not the debug file of this build of {library}", "name the one that is");
        Err(Error::input(&name, problem))
    }

    /// The file, if it is a PDB with the library's GUID and age.
    fn by_guid<'s>(&self, (path, bytes): Found<'s>) -> Result<Option<&'s [u8]>> {
        if !is_pdb(bytes) {
            return Ok(None);
        }
        let (guid, age) = identity(bytes).map_err(|it| damaged(&path.display().to_string(), it.into_text()))?;
        Ok((self.id.as_deref() == Some(&guid[..]) && age == self.age).then_some(bytes))
    }

    fn by_checksum<'s>(&self, bytes: &'s [u8]) -> Option<&'s [u8]> {
        (self.checksum? == zlib_rs::crc32::crc32(0, bytes)).then_some(bytes)
    }

    /// The file, or the part of a universal one, that has the library's build id.
    fn by_id<'s>(&self, bytes: &'s [u8]) -> Option<&'s [u8]> {
        let id = self.id.as_ref()?;
        let mut parts = [Arch::Aarch64, Arch::X86_64].into_iter().filter_map(|arch| universal::slice(bytes, arch).ok());
        parts.find(|part| Self::read(part).id.as_ref() == Some(id))
    }
}

/// The files that hold a bundle's DWARF, or else the path itself.
fn members(path: &Path, store: &Store) -> Vec<PathBuf> {
    let folder = path.join(DWARF_FOLDER);
    let mut names = store.names_in(&folder).unwrap_or_default();
    names.sort_unstable();
    if names.is_empty() { vec![path.into()] } else { names.into_iter().map(|name| folder.join(name)).collect() }
}
