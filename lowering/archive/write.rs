//! Writes an archive, indexed by what each member defines.

use std::io::{self, Cursor};

use ar_archive_writer::{ArchiveKind, DEFAULT_OBJECT_READER, NewArchiveMember, ObjectReader, write_archive_to_stream};
use object::read::archive::ArchiveFile;
use object::{Object, ObjectSymbol};

use crate::model::error::{Error, Result, problem};
use crate::model::names::text;
use crate::model::target::{System, Target};

pub struct Member<'a> {
    /// A file's name, with no folder.
    pub name: Vec<u8>,
    pub bytes: &'a [u8],
}

/// A callback for the name of each symbol that a member defines.
pub type Each<'e> = &'e mut dyn FnMut(&[u8]) -> io::Result<()>;

/// A format's way to find what a member defines. The archive crate's own reader panics on a damaged name, and leaves a
/// damaged object out of the index in silence.
pub struct Indexer(ObjectReader);

impl Indexer {
    /// The indexer for formats whose index lists just the defined globals that the `object` crate reports.
    pub const GLOBALS: Self = Self::new(defined_globals);

    /// `definitions` passes each name to its callback, and returns whether the bytes are an object.
    pub const fn new(definitions: fn(&[u8], Each<'_>) -> io::Result<bool>) -> Self {
        Self(ObjectReader { get_symbols: definitions, ..DEFAULT_OBJECT_READER })
    }
}

/// An archive in the dialect of the target's system, with no dates or owners.
pub fn write(members: &[Member<'_>], target: Target, indexer: &'static Indexer) -> Result<Vec<u8>> {
    let kind = match target.system {
        System::Darwin => ArchiveKind::Darwin,
        System::Windows | System::Uefi => ArchiveKind::Coff,
        _ => ArchiveKind::Gnu,
    };
    let checked = members
        .iter()
        .enumerate()
        .map(|(index, member)| checked(index, member, &indexer.0))
        .collect::<Result<Vec<_>>>()?;
    let mut archive = Cursor::new(Vec::new());
    write_archive_to_stream(&mut archive, &checked, kind, false, None)
        .map_err(|error| Error::usage(format!("the archive cannot be written: {error}")))?;
    let mut archive = archive.into_inner();
    let written = ArchiveFile::parse(&*archive).map_err(Error::internal)?.members().flatten();
    let starts: Vec<_> = written.map(|member| archive.element_offset(member.name().first()?)).collect();
    for (member, start) in members.iter().zip(starts).filter(|(member, _)| !member.name.is_ascii()) {
        let start = start.ok_or_else(|| Error::internal("an archive's member has lost its name"))?;
        archive[start..][..member.name.len()].copy_from_slice(&member.name);
    }
    Ok(archive)
}

/// Checks a member's name and symbols beforehand, since the archive crate's errors do not say which member is at fault.
fn checked<'a>(index: usize, member: &Member<'a>, reader: &'static ObjectReader) -> Result<NewArchiveMember<'a>> {
    let (name, length) = (text(&member.name), member.name.len());
    if name.is_empty() || name.contains(['/', '\n', '\0']) {
        return Err(Error::input(name, problem!("an archive's member cannot have this name", "rename it")));
    }
    (reader.get_symbols)(member.bytes, &mut |_| Ok(()))
        .map_err(|error| Error::input(&name, problem!("{error}", "rebuild it")))?;
    // The archive crate takes only UTF-8 and pads by characters, so a name that is not ASCII gets a placeholder, which
    // `write` overwrites. Equal long names would share one entry, so each placeholder holds the member's index.
    let name = if name.is_ascii() { name.into() } else { format!("{index:*<length$}")[..length].to_owned() };
    Ok(NewArchiveMember::new(member.bytes, reader, name))
}

pub fn defined_globals(bytes: &[u8], each: Each<'_>) -> io::Result<bool> {
    let file = object::File::parse(bytes).map_err(io::Error::other)?;
    for symbol in file.symbols().filter(|symbol| symbol.is_global() && !symbol.is_undefined()) {
        each(symbol.name_bytes().map_err(io::Error::other)?)?;
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use object::read::archive::ArchiveFile;
    use object::write::{Object, Symbol, SymbolSection};
    use object::{Architecture, BinaryFormat, Endianness, SymbolFlags, SymbolKind, SymbolScope};

    use super::*;
    use crate::model::testing::assert_refused;

    fn sample() -> Vec<u8> {
        let mut object = Object::new(BinaryFormat::Elf, Architecture::X86_64, Endianness::Little);
        for (name, scope, section) in [
            ("offered", SymbolScope::Dynamic, SymbolSection::Absolute),
            ("hidden", SymbolScope::Linkage, SymbolSection::Absolute),
            ("local", SymbolScope::Compilation, SymbolSection::Absolute),
            ("wanted", SymbolScope::Dynamic, SymbolSection::Undefined),
        ] {
            let (kind, flags) = (SymbolKind::Data, SymbolFlags::None);
            object.add_symbol(Symbol {
                name: name.into(),
                value: 0,
                size: 0,
                kind,
                scope,
                weak: false,
                section,
                flags,
            });
        }
        object.write().unwrap()
    }

    fn archive(name: &str, bytes: &[u8]) -> Result<Vec<u8>> {
        write(&[Member { name: name.into(), bytes }], "linux-x86_64".parse()?, &Indexer::GLOBALS)
    }

    #[test]
    fn the_index_lists_what_members_define_for_others() {
        let (name, object) = ("a name longer than sixteen bytes.o", sample());
        let bytes = archive(name, &object).unwrap();
        let file = ArchiveFile::parse(&*bytes).unwrap();
        let index: Vec<_> = file.symbols().unwrap().unwrap().map(|symbol| symbol.unwrap().name()).collect();
        assert_eq!(index, [&b"offered"[..], b"hidden"]);
        let member = file.members().next().unwrap().unwrap();
        assert_eq!((member.name(), member.date(), member.data(&*bytes).unwrap()), (name.as_bytes(), Some(0), &*object));
    }

    #[test]
    fn a_damaged_member_or_name_is_refused() {
        assert_refused(archive("cut.o", &sample()[..100]), 1, &["cut.o"]);
        assert_refused(archive("a\nb.o", &sample()), 1, &["rename"]);
    }
}
