//! An object's CodeView. It is read only if a PDB is written, and after garbage collection.

use super::object::Object;
use super::sections::Relocation;
use crate::codeview::kinds::{FIRST_INDEX, LF_ENDPRECOMP, LF_PRECOMP, LF_TYPESERVER2};
use crate::codeview::pdb::info::Guid;
use crate::codeview::pdb::module::contents;
use crate::codeview::record::{Damage, Record, records, string, word};
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::report::damaged;
use crate::model::error::{Error, Result};

#[derive(Default)]
pub struct Sections<'a> {
    /// Each `.debug$S`, bar those that went with dropped code.
    pub symbols: Vec<Symbols<'a>>,
    /// The object's own type records, and where any others are.
    pub types: &'a [u8],
    pub home: Home<'a>,
    /// Whether the types are in `.debug$P`, for the objects that use this one's precompiled header.
    pub is_header: bool,
}

pub struct Symbols<'a> {
    pub atom: AtomId,
    pub bytes: &'a [u8],
    pub relocations: &'a [Relocation],
}

#[derive(Clone, Copy, Default)]
pub enum Home<'a> {
    #[default]
    Own,
    /// `/Yu`: the first `count` types are in the object that was compiled with the header.
    Header { path: &'a [u8], signature: u32, count: usize },
    /// `/Zi`: all are in the compiler's own PDB, the *type server*.
    Server { path: &'a [u8], guid: Guid },
}

impl<'a> Sections<'a> {
    pub fn of(object: &Object<'a>) -> Result<Self> {
        let (mut sections, file) = (Self::default(), object.file);
        for ((id, atom), header) in object.atoms().zip(object.table.headers) {
            let Some(&[letter @ (b'S' | b'T' | b'P')]) = atom.name.strip_prefix(b".debug$") else { continue };
            let wrong = |damage: Damage| damaged(file, damage.within(format_args!(".debug${}", char::from(letter))));
            let outside = |what: &str| wrong(Damage(format!("its {what} lie outside the file")));
            let bytes = header.coff_data(file.bytes).map_err(|()| outside("contents"))?;
            // link.exe still writes an older CodeView into import libraries, where it only names the tool.
            let is_older = matches!(word(bytes, 0), Some(1 | 2));
            if bytes.is_empty() || is_older || (letter == b'S' && !atom.is_live()) {
                continue;
            }
            if letter == b'S' {
                let relocations = header.coff_relocations(file.bytes).map_err(|_| outside("relocations"))?;
                sections.symbols.push(Symbols { atom: id, bytes, relocations });
            } else {
                contents(bytes).and_then(|records| sections.take_types(records, letter == b'P')).map_err(wrong)?;
            }
        }
        Ok(sections)
    }

    fn take_types(&mut self, types: &'a [u8], is_header: bool) -> Result<(), Damage> {
        if types.is_empty() {
            return Ok(());
        } else if !self.types.is_empty() || !matches!(self.home, Home::Own) {
            return Err(Damage::new("it is a second section of types"));
        }
        (self.types, self.is_header) = (types, is_header);
        if let Some(first) = Record::at(types, 0).filter(|first| matches!(first.kind, LF_PRECOMP | LF_TYPESERVER2)) {
            self.home =
                home(first).ok_or_else(|| Damage::new("the record that says where its types are is malformed"))?;
            self.types = &types[first.bytes.len()..];
        }
        Ok(())
    }

    /// The signature that ends a precompiled header's types, and how many types come before it.
    pub fn header_end(&self) -> Option<(u32, usize)> {
        let (count, end) = records(self.types, 0).flatten().enumerate().find(|(_, it)| it.kind == LF_ENDPRECOMP)?;
        Some((word(end.bytes, 4)?, count))
    }
}

fn home(Record { kind, bytes, .. }: Record<'_>) -> Option<Home<'_>> {
    if kind == LF_TYPESERVER2 {
        return Some(Home::Server { path: string(bytes, 24)?, guid: *bytes[4..].first_chunk()? });
    }
    let header =
        Home::Header { path: string(bytes, 16)?, signature: word(bytes, 12)?, count: word(bytes, 8)? as usize };
    (word(bytes, 4)? == FIRST_INDEX).then_some(header)
}

impl Symbols<'_> {
    pub fn damaged(&self, object: &Object<'_>, damage: Damage) -> Error {
        damaged(object.file, damage.within(format_args!(".debug$S, section {}", self.atom.index + 1)))
    }
}
