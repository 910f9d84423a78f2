//! Writes an archive, indexed by what each member defines.

use std::io::{self, Cursor};

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, ObjectReader, write_archive_to_stream};
use object::{Object, ObjectSymbol};

use crate::model::error::{Error, Result};
use crate::model::target::{System, Target};

pub struct Member<'a> {
    /// A file's name, with no folder.
    pub name: String,
    pub bytes: &'a [u8],
}

/// The crate's own reader panics on a damaged name, and leaves a damaged object out of the index in silence.
static READER: ObjectReader = ObjectReader { get_symbols: definitions, ..DEFAULT_OBJECT_READER };

/// An archive in the dialect of the target's system, with no dates or owners.
pub fn write(members: &[Member<'_>], target: Target) -> Result<Vec<u8>> {
    let kind = match target.system {
        System::Darwin => ArchiveKind::Darwin,
        System::Windows | System::Uefi => ArchiveKind::Coff,
        _ => ArchiveKind::Gnu,
    };
    let members = members.iter().map(checked).collect::<Result<Vec<_>>>()?;
    let mut archive = Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &members, kind, false, None)
        .map_err(|error| Error::usage(format!("the archive cannot be written: {error}")))?;
    Ok(archive.into_inner())
}

/// The writer's own errors do not say which member is at fault.
fn checked<'a>(member: &Member<'a>) -> Result<NewArchiveMember<'a>> {
    let name = &member.name;
    if name.is_empty() || name.contains(['/', '\n', '\0']) {
        return Err(Error::input(name.escape_debug(), "an archive's member cannot have this name; rename it"));
    }
    definitions(member.bytes, &mut |_| Ok(())).map_err(|error| Error::input(name, format!("{error}; rebuild it")))?;
    Ok(NewArchiveMember::new(member.bytes, &READER, name.clone()))
}

fn definitions(bytes: &[u8], each: &mut dyn FnMut(&[u8]) -> io::Result<()>) -> io::Result<bool> {
    let file = object::File::parse(bytes).map_err(io::Error::other)?;
    for symbol in file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined()) {
        each(symbol.name_bytes().map_err(io::Error::other)?)?;
    }
    Ok(true)
}
