//! The debug map: entries of the symbol table that lead lldb and dsymutil to the DWARF in each object.

use std::path::Path;

use object::macho;

use super::dwarf::section_name;
use super::options::DebugMap;
use super::read;
use super::read::object::Object;
use crate::dwarf::locate;
use crate::lowering::files;

/// An entry that names no symbol.
pub struct Note {
    pub kind: macho::SymbolStab,
    pub name: Vec<u8>,
    pub section: u8,
    pub desc: u16,
    pub value: u64,
}

impl Note {
    pub fn new(kind: macho::SymbolStab, name: Vec<u8>) -> Self {
        Self { kind, name, section: 0, desc: 0, value: 0 }
    }
}

/// The entries that open an object's part of the map: its source's folder and name, and its own path and time.
pub fn heading(object: &Object<'_>, options: &DebugMap) -> Option<[Note; 3]> {
    object.debug(b"__debug_info")?;
    let section = |name: &str| object.debug(section_name(name).as_bytes()).map_or(&[][..], |section| section.bytes);
    let source = locate::first_source(&section).unwrap_or_else(|| "/unknown".into());
    let (folder, name) = source.split_at(source.rfind('/').map_or(0, |slash| slash + 1));
    let [folder, name] =
        [(folder, "./"), (name, "unknown")].map(|(part, blank)| if part.is_empty() { blank } else { part });

    let file = object.file;
    let mut path = spelled(file.path, options);
    if let Some(member) = file.member {
        path.extend([b"(", member, b")"].concat());
    }
    let time = if options.omit_times { 0 } else { file.date.unwrap_or_else(|| files::modified(file.path)) };
    let subtype = read::cpu(object.arch).1.0 as u8;
    let object = Note { section: subtype, desc: 1, value: time, ..Note::new(macho::N_OSO, path) };
    Some([Note::new(macho::N_SO, folder.into()), Note::new(macho::N_SO, name.into()), object])
}

/// The entries that name Swift's modules.
pub fn modules(options: &DebugMap) -> impl Iterator<Item = Note> {
    options.modules.iter().map(|path| Note::new(macho::N_AST, spelled(path, options)))
}

fn spelled(path: &Path, options: &DebugMap) -> Vec<u8> {
    let absolute = |path: &Path| files::absolute(path).into_os_string().into_encoded_bytes();
    let path = absolute(path);
    let prefix = options.prefix.as_deref().map(|prefix| match prefix.to_str() {
        Some(".") => [absolute(prefix), b"/".into()].concat(),
        _ => prefix.as_os_str().as_encoded_bytes().into(),
    });
    path.strip_prefix(&prefix.unwrap_or_default()[..]).unwrap_or(&path).into()
}
