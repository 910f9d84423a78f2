//! The information stream, and the streams that it lists by name.

use super::container::read::Container;
use super::tables::{Strings, write_map};
use super::{AGE, INFO_STREAM, hash};
use crate::codeview::record::{Damage, Put};

const VERSION: u32 = 20000404;
/// Announces the stream of ids.
const FEATURE_VC140: u32 = 20140508;
const SOURCES_VERSION: u32 = 19980827;

pub type Guid = [u8; 16];

/// Where in the information stream `identity` goes.
pub const IDENTITY_AT: u64 = 4;

pub fn guid(file: &Container<'_>) -> Result<Guid, Damage> {
    let stream = file.stream(INFO_STREAM)?;
    stream.get(12..).and_then(<[u8]>::first_chunk).copied().ok_or_else(|| Damage::new("it has no GUID"))
}

/// The fields that tie a PDB to its image. The first is meant for a time stamp, and takes a part of the GUID instead.
pub fn identity(guid: Guid) -> Vec<u8> {
    [&guid[..4], &AGE.to_le_bytes(), &guid].concat()
}

/// The information stream, with no identity yet.
pub(super) fn stream(named: &[(Vec<u8>, u16)]) -> Vec<u8> {
    let (mut names, mut entries, mut out) = (Vec::new(), Vec::new(), Vec::new());
    for (name, stream) in named {
        let entry = [names.len() as u32, (*stream).into()].map(u32::to_le_bytes).concat();
        entries.push((hash::of_name(name) as u16, entry));
        names.string(name);
    }
    out.words([VERSION]).put(&identity(Guid::default())).words([names.len() as u32]).put(&names);
    write_map(&entries, &mut out);
    out.words([0, FEATURE_VC140]);
    out
}

/// The name by which a debugger asks for a file that the PDB holds.
pub(super) fn virtual_name(path: &[u8]) -> Vec<u8> {
    path.iter().map(|&byte| if byte == b'/' { b'\\' } else { byte.to_ascii_lowercase() }).collect()
}

/// `/src/headerblock`, which lists the files that the PDB holds. Each is given as its path and its bytes.
pub(super) fn held_files(files: &[(Vec<u8>, &[u8])], names: &mut Strings) -> Vec<u8> {
    const HEADER_SIZE: usize = 64;
    const ENTRY_SIZE: u32 = 40;
    let entry = |(path, bytes): &(Vec<u8>, &[u8])| {
        let (name, key, mut entry) = (names.offset(path), names.offset(&virtual_name(path)), Vec::new());
        entry.words([
            key,
            ENTRY_SIZE,
            SOURCES_VERSION,
            hash::checksum(bytes),
            bytes.len() as u32,
            name,
            0,
            key,
            0,
            0,
            0,
        ]);
        (key as u16, entry)
    };
    let (mut map, mut out) = (Vec::new(), Vec::new());
    write_map(&files.iter().map(entry).collect::<Vec<_>>(), &mut map);
    out.words([SOURCES_VERSION, (HEADER_SIZE + map.len()) as u32]).resize(HEADER_SIZE, 0);
    out.put(&map);
    out
}
