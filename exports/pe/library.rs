//! Writes an import library: the archive through which clients link against a DLL.
//!
//! Windows' tools link against a description of a DLL, and not the DLL itself, whose export table does not say what is
//! code and what is data, and need not name its exports at all. The description is an ordinary archive with a member
//! for each export, so a linker that extracts members on demand imports only what is used.
//!
//! In the long form, which GNU dlltool writes, each member is a real object, with a few bytes of each import table and
//! a thunk. That takes hundreds of bytes for an export. The short form, written here, leaves those to the linker (PE
//! Format, "Import Library Format"). A member has a header of 20 bytes, the symbol's name and the DLL's:
//!
//! ```text
//!  0  0x0000, 0xffff  which no object starts with    12  the size of the two names, with their zeros
//!  4  a version, 0                                   16  the ordinal, or a hint at the name's index
//!  6  the machine                                    18  bits 0 and 1: code, data or const
//!  8  a time stamp                                       bits 2 to 4: by ordinal, by name, or by the undecorated name
//! ```
//!
//! Each member defines `__imp_NAME`, the export's entry in the client's import address table. For code it also defines
//! `NAME`, a thunk that jumps through that entry. For data it does not, so that a use without `dllimport` fails to link
//! and does not read a thunk's bytes. For const, which is obsolete, `NAME` is the entry itself.
//!
//! Three real objects come first, for linkers that do not start and end the import tables themselves.
//! `__IMPORT_DESCRIPTOR_DLL` is the DLL's entry in the import directory table, `__NULL_IMPORT_DESCRIPTOR` ends that
//! table, and `\x7fDLL_NULL_THUNK_DATA` ends the DLL's lookup and address tables. `DLL` is the name less its extension.
//!
//! Only the usual archive symbol index is written. Microsoft's second index is optional, and its 16-bit numbers would
//! not reach all the members of a DLL with 65,535 exports.

use std::io::{Cursor, Write};

use ar_archive_writer::{MachineTypes, write_import_library};
use object::archive::MAGIC;
use object::pe::{self, ImportObjectNameType as NameType};
use object::read::archive::ArchiveFile;
use object::read::coff::ImportType;

use super::IMP_PREFIX;
use super::table::Table;
use crate::model::error::{Error, Result, problem};
use crate::model::export::Export;

const NAME_SIZE: usize = 16;
const HEADER_SIZE: usize = 60;
const RECORD_SIZE: usize = size_of::<pe::ImportObjectHeader>();

/// Returns the archive in three consecutive parts: its start with the index's offsets, the names, and the members.
pub fn write(table: &Table<'_>, machine: pe::Machine) -> Result<[Vec<u8>; 3]> {
    let fixed = fixed_members(table.library, machine)?;
    let (long_names, member_name) = match table.library.len() {
        ..NAME_SIZE => (String::new(), format!("{}/", table.library)),
        _ => (format!("{}/\n", table.library), "/0".into()),
    };
    let mut members = Members { name: member_name, header: (usize::MAX, Vec::new()), bytes: Vec::new() };
    let rows = || table.rows.iter().filter(|row| !row.typed.export.private);
    let text_size: usize = rows().map(|row| row.typed.export.name.len()).sum();
    members.bytes.reserve(text_size + table.rows.len() * (HEADER_SIZE + RECORD_SIZE + table.library.len() + 3) + 2048);
    let (mut offsets, mut names) = (Vec::new(), Vec::with_capacity(2 * text_size + 8 * table.rows.len() + 256));
    let mut list = |offset: usize, parts: [&[u8]; 2]| {
        offsets.push(offset);
        [parts[0], parts[1], b"\0"].into_iter().for_each(|part| names.extend_from_slice(part));
    };
    for (symbol, bytes) in &fixed {
        list(members.add(&[bytes]), [b"", symbol]);
    }
    let mut hint = 0;
    for row in &table.rows {
        let (export, library) = (row.typed.export, table.library.as_bytes());
        let plain = (!export.private).then_some((&*export.name, pe::IMPORT_OBJECT_NAME));
        let decorated = plain.and(decorated(export)).map(|name| (name, pe::IMPORT_OBJECT_NAME_UNDECORATE));
        for (name, by) in plain.into_iter().chain(decorated) {
            let (by, number) = if export.noname { (pe::IMPORT_OBJECT_ORDINAL, row.ordinal) } else { (by, hint) };
            let record = record(row.typed.kind, by, number, name.len() + library.len() + 2, machine);
            let offset = members.add(&[object::bytes_of(&record), name.as_bytes(), b"\0", library, b"\0"]);
            list(offset, [IMP_PREFIX, name.as_bytes()]);
            if row.typed.kind != ImportType::Data {
                list(offset, [b"", name.as_bytes()]);
            }
        }
        hint += u16::from(!export.noname);
    }

    names.resize(names.len().next_multiple_of(2), 0);
    let mut start = [&MAGIC[..], &header("/", 4 + 4 * offsets.len() + names.len())].concat();
    if !long_names.is_empty() {
        names.extend([header("//", long_names.len()), long_names.into()].concat());
        names.resize(names.len().next_multiple_of(2), b'\n');
    }
    let base = start.len() + 4 + 4 * offsets.len() + names.len();
    if base + members.bytes.len() > u32::MAX as usize {
        let problem = problem!("the import library is past the limit of 4 GiB", "shorten the exports' names");
        return Err(Error::limit(problem));
    }
    let words = [offsets.len()].into_iter().chain(offsets.iter().map(|offset| base + offset));
    words.for_each(|word| start.extend((word as u32).to_be_bytes()));
    Ok([start, names, members.bytes])
}

/// The decorated symbol of an export that goes by its undecorated name. Clients in C++ refer to that symbol.
fn decorated(export: &Export) -> Option<&str> {
    let symbol = export.symbol_name()?;
    // This is what a client's linker does for `IMPORT_OBJECT_NAME_UNDECORATE`, and it must give the export's name.
    let (name, _) = symbol.strip_prefix(['?', '_']).unwrap_or(symbol).split_once("@@")?;
    (name == export.name && !name.contains('@')).then_some(symbol)
}

fn record(kind: ImportType, by: NameType, number: u16, size: usize, machine: pe::Machine) -> pe::ImportObjectHeader {
    let kind = match kind {
        ImportType::Code => pe::IMPORT_OBJECT_CODE,
        ImportType::Data => pe::IMPORT_OBJECT_DATA,
        ImportType::Const => pe::IMPORT_OBJECT_CONST,
    };
    pe::ImportObjectHeader {
        sig1: pe::IMAGE_FILE_MACHINE_UNKNOWN.into(),
        sig2: pe::IMPORT_OBJECT_HDR_SIG2.into(),
        version: 0.into(),
        machine: machine.into(),
        time_date_stamp: 0.into(),
        size_of_data: (size as u32).into(),
        ordinal_or_hint: number.into(),
        name_type: pe::ImportObjectFlags::new(kind, by).into(),
    }
}

/// The three members that do not depend on the exports, each with the symbol that it defines.
fn fixed_members(library: &str, machine: pe::Machine) -> Result<Vec<(Vec<u8>, Vec<u8>)>> {
    if library.trim_matches('.').is_empty() || library.contains(['/', '\\', '\n', '\0']) {
        let problem = problem!("no DLL can be named {library:?}", "give it a file's name, with no folder");
        return Err(Error::export(problem));
    }
    let machine = if machine == pe::IMAGE_FILE_MACHINE_ARM64 { MachineTypes::ARM64 } else { MachineTypes::AMD64 };
    let mut empty = Cursor::new(Vec::new());
    write_import_library(&mut empty, library, &[], machine, false, false, &[]).map_err(Error::internal)?;
    let mut bytes = empty.into_inner();
    // `write_import_library` pads a short name by characters, not bytes, so a non-ASCII one overflows its field.
    // Cutting it to size invalidates the index's offsets, which serve below only to sort by.
    if library.len() < NAME_SIZE {
        let padded = format!("{:<NAME_SIZE$}", format!("{library}/"));
        let starts: Vec<_> = memchr::memmem::rfind_iter(&bytes, &padded).collect();
        starts.into_iter().for_each(|start| _ = bytes.drain(start + NAME_SIZE..start + padded.len()));
    }
    let read = || {
        let archive = ArchiveFile::parse(&*bytes)?;
        let mut symbols = archive.symbols()?.into_iter().flatten().collect::<object::Result<Vec<_>>>()?;
        symbols.sort_by_key(|symbol| symbol.offset().0);
        let members = symbols.iter().zip(archive.members());
        members.map(|(it, member)| Ok((it.name().into(), member?.data(&*bytes)?.into()))).collect::<object::Result<_>>()
    };
    read().map_err(Error::internal)
}

struct Members {
    name: String,
    /// The size and the header of the previous member. The next header is a copy, with at most the size changed.
    header: (usize, Vec<u8>),
    bytes: Vec<u8>,
}

impl Members {
    /// Returns the member's offset.
    fn add(&mut self, parts: &[&[u8]]) -> usize {
        const SIZE_FIELD: std::ops::Range<usize> = 48..58;
        let (offset, size) = (self.bytes.len(), parts.iter().map(|part| part.len()).sum());
        if self.header.1.is_empty() {
            self.header = (size, header(&self.name, size));
        } else if std::mem::replace(&mut self.header.0, size) != size {
            self.header.1[SIZE_FIELD].fill(b' ');
            _ = write!(&mut self.header.1[SIZE_FIELD], "{size}");
        }
        self.bytes.extend_from_slice(&self.header.1);
        parts.iter().for_each(|part| self.bytes.extend_from_slice(part));
        self.bytes.resize(self.bytes.len().next_multiple_of(2), b'\n');
        offset
    }
}

/// A member's header, with no date and no owner.
fn header(name: &str, size: usize) -> Vec<u8> {
    let mut header = Vec::from(name);
    header.resize(NAME_SIZE, b' ');
    _ = writeln!(header, "{0:<12}{0:<6}{0:<6}{1:<8}{size:<10}`", 0, 644);
    header
}

#[cfg(test)]
mod tests {
    use object::{Object, ObjectSymbol};

    use super::*;

    #[test]
    fn each_fixed_member_defines_its_symbol_whatever_the_name_of_the_library() {
        for stem in ["plain", "é", "日本語", "ééééé.", "éééééé", "bibliothèque partagée"] {
            let members = fixed_members(&format!("{stem}.dll"), pe::IMAGE_FILE_MACHINE_AMD64).unwrap();
            assert_eq!(members.len(), 3);
            assert_eq!(members[0].0, format!("__IMPORT_DESCRIPTOR_{stem}").as_bytes());
            for (name, bytes) in members {
                let file = object::File::parse(&*bytes).unwrap();
                assert!(file.symbols().any(|it| it.name_bytes().unwrap() == name && !it.is_undefined()), "{stem}");
            }
        }
    }
}
