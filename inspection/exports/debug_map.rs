//! Follows a Mach-O library's debug map to the objects that hold its DWARF.
//!
//! `lowering/macho/write/debug_map.rs` says what the map's entries are.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use foldhash::HashMap;
use object::read::archive::ArchiveFile;
use object::read::macho::{MachHeader, MachOFile, Nlist};
use object::{BinaryFormat, File, Object as _, ObjectSection, macho};

use crate::dwarf::prototypes::SECTIONS;
use crate::exports::c::names::some_of;
use crate::files::{self, Store};
use crate::model::error::{Problem, problem};
use crate::model::names::{os_string, text};

const MISSING: &str = "is missing";
const CHANGED: &str = "has changed since the link";
const UNREADABLE: &str = "cannot be read";

/// Where the library has each of an object's symbols, by their names in DWARF.
type Addresses<'a> = HashMap<&'a [u8], u64>;

/// What the map says of one object.
#[derive(Default)]
struct Listed<'a> {
    /// When it was last changed; 0 if the link left that out.
    time: u64,
    addresses: Addresses<'a>,
}

/// The objects by their file, and then by their name within it if that is an archive.
#[derive(Default)]
pub struct DebugMap<'a>(BTreeMap<&'a [u8], BTreeMap<Option<&'a [u8]>, Listed<'a>>>);

pub struct Object<'a> {
    sections: HashMap<&'static str, &'a [u8]>,
    pub addresses: Addresses<'a>,
}

#[derive(Default)]
pub struct Objects<'a> {
    pub found: Vec<Object<'a>>,
    /// Each of the others, with the reason.
    failed: Vec<String>,
}

impl<'a> DebugMap<'a> {
    /// `None` for a library that has no debug map.
    pub fn read(image: &File<'a>) -> object::Result<Option<Self>> {
        let map = match image {
            File::MachO32(file) => Self::of(file)?,
            File::MachO64(file) => Self::of(file)?,
            _ => return Ok(None),
        };
        Ok((!map.0.is_empty()).then_some(map))
    }

    fn of<Mach: MachHeader>(file: &MachOFile<'a, Mach>) -> object::Result<Self> {
        let (table, endian) = (file.macho_symbol_table(), file.endian());
        let defined = table.iter().filter(|entry| entry.is_definition());
        let placed: HashMap<_, u64> = defined
            .filter_map(|it| Some((it.name(endian, table.strings()).ok()?, it.n_value(endian).into())))
            .collect();
        let (mut map, mut object) = (Self::default(), &mut Listed::default());
        for entry in table.iter() {
            let Some(kind) = entry.n_type().stab() else { continue };
            let (name, value): (_, u64) = (entry.name(endian, table.strings())?, entry.n_value(endian).into());
            let address = match kind {
                macho::N_OSO => {
                    let (path, member) = split_member(name);
                    object = map.0.entry(path).or_default().entry(member).or_default();
                    object.time = value;
                    None
                }
                macho::N_FUN | macho::N_STSYM => Some(value),
                macho::N_GSYM => placed.get(name).copied(),
                _ => None,
            };
            object.addresses.extend(name.strip_prefix(b"_").zip(address));
        }
        Ok(map)
    }

    /// Opens the objects of the library at a path. One in memory has no place on the disk to start from.
    pub fn follow(self, library: Option<(&Path, &'a Store)>) -> Objects<'a> {
        let mut objects = Objects::default();
        for (name, listed) in self.0 {
            let opened = library.ok_or("is not read for a library in memory").and_then(|(library, store)| {
                let path = locate(name, library, store).ok_or(MISSING)?;
                let bytes = store.open(&path).map_err(|_| UNREADABLE)?.1;
                // The map's times are whole seconds, or absent, so they alone would miss a rebuild.
                if files::is_newer(&path, library) { Err(CHANGED) } else { Ok(contents(&path, bytes)) }
            });
            for (member, listed) in listed {
                match opened.as_ref().map_err(|&reason| reason).and_then(|contents| listed.open(contents.get(&member)))
                {
                    Ok(found) => objects.found.extend(found),
                    Err(reason) => {
                        let member = member.map(|member| format!("({})", text(member))).unwrap_or_default();
                        objects.failed.push(format!("{}{member} {reason}", text(name)));
                    }
                }
            }
        }
        objects
    }
}

/// Takes `archive(member)` apart.
fn split_member(name: &[u8]) -> (&[u8], Option<&[u8]>) {
    let inner = name.strip_suffix(b")").unwrap_or_default();
    inner.iter().rposition(|&byte| byte == b'(').map_or((name, None), |open| (&inner[..open], Some(&inner[open + 1..])))
}

/// A path that `-oso_prefix` has made relative starts from the library's folder, or else the current one.
fn locate(name: &[u8], library: &Path, store: &Store) -> Option<PathBuf> {
    let path = PathBuf::from(os_string(name));
    let beside = library.parent().map(|folder| folder.join(&path));
    beside.into_iter().chain([path]).find(|path| store.exists(path))
}

/// An object's time and bytes.
type Dated<'a> = (u64, &'a [u8]);

/// The file itself and, if it is an archive, its members by name. Several members may have one name.
fn contents<'a>(path: &Path, bytes: &'a [u8]) -> HashMap<Option<&'a [u8]>, Vec<Dated<'a>>> {
    let mut all = HashMap::from_iter([(None, vec![(files::modified(path), bytes)])]);
    for member in ArchiveFile::parse(bytes).iter().flat_map(|archive| archive.members().map_while(Result::ok)) {
        let dated = (member.date().unwrap_or(0), member.data(bytes).unwrap_or_default());
        all.entry(Some(member.name())).or_default().push(dated);
    }
    all
}

impl<'a> Listed<'a> {
    fn open(&self, candidates: Option<&Vec<Dated<'a>>>) -> Result<Vec<Object<'a>>, &'static str> {
        let unchanged = candidates.ok_or(MISSING)?.iter().filter(|(time, _)| self.time == 0 || self.time == *time);
        let object = |&(_, bytes): &Dated<'a>| {
            let file = File::parse(bytes).ok().filter(|file| file.format() == BinaryFormat::MachO)?;
            let sections = SECTIONS.iter().filter_map(|&name| Some((name, file.section_by_name(name)?.data().ok()?)));
            Some(Object { sections: sections.collect(), addresses: self.addresses.clone() })
        };
        let objects: Vec<_> = unchanged.map(object).collect::<Option<_>>().ok_or(UNREADABLE)?;
        if objects.is_empty() { Err(CHANGED) } else { Ok(objects) }
    }
}

impl<'a> Object<'a> {
    /// The section that ELF calls by this name. A missing one is empty.
    pub fn section(&self, name: &str) -> &'a [u8] {
        self.sections.get(name).copied().unwrap_or_default()
    }
}

impl Objects<'_> {
    /// Which objects could not be used, and why.
    pub fn failure(&self) -> Option<Problem> {
        let failed = some_of(&self.failed);
        (!failed.is_empty()).then(|| {
            problem!(
                "its debug map leaves the DWARF in objects, and {failed}",
                "keep each release's objects, or link with `downhaul link`, which copies the DWARF"
            )
        })
    }
}
