//! Reads a DLL's exports as imports: from a short member of its import library, or from the DLL's own export table.
//!
//! `exports/pe/library.rs`, which writes import libraries, explains them. A short member is no object, and has no
//! sections. It becomes an `Import`, from which `synthetic/imports.rs` makes table entries and a thunk if they are
//! used. A member in the long form is an ordinary object, and is read as one.

use object::pe;
use object::read::coff::{ImportFile, ImportName, ImportType};
use object::read::pe::{ExportTarget, PeFile64};

use super::LE;
use crate::exports::pe::IMP_PREFIX;
use crate::files::Store;
use crate::lowering::link::inputs::{File, Origin};
use crate::lowering::link::mentions::{Mentions, Role};
use crate::lowering::link::report::damaged;
use crate::model::error::{Error, Result, problem};

#[derive(Clone, Copy)]
pub struct Import<'a> {
    pub dll: &'a [u8],
    pub name: ImportName<'a>,
    /// Where in the DLL's sorted names the loader looks first.
    pub hint: u16,
    /// Every import defines its `__imp_` name. One that is not data defines its plain name too.
    pub kind: ImportType,
}

pub type Imports<'a> = (Vec<Import<'a>>, Mentions<'a>);

pub fn member<'a>(file: File<'a>, store: &'a Store) -> Result<Imports<'a>> {
    let member = ImportFile::parse(file.bytes).map_err(|error| damaged(file, error))?;
    let hint = member.import_header().ordinal_or_hint.get(LE);
    let import = Import { dll: member.dll(), name: member.import(), hint, kind: member.import_type() };
    let mut mentions = Mentions::default();
    mention(store.keep([IMP_PREFIX, member.symbol()].concat()), import.kind, &mut mentions);
    Ok((vec![import], mentions))
}

pub fn image<'a>(file: File<'a>, store: &'a Store) -> Result<Imports<'a>> {
    if file.mode.static_only && file.origin == Origin::Searched {
        let problem = problem!("a static link cannot take a DLL", "name its archive, or link dynamically");
        return Err(Error::input(file, problem));
    }
    let image = PeFile64::parse(file.bytes).map_err(|error| damaged(file, error))?;
    let table = image.export_table().map_err(|error| damaged(file, error))?;
    let table = table
        .ok_or_else(|| Error::input(file, problem!("it is an image with no exports", "link what it was made from")))?;
    let file_name = file.path.file_name().unwrap_or_default().as_encoded_bytes();
    let dll = table.name_from_pointer(table.directory().name.get(LE)).ok().filter(|name| !name.is_empty());
    let (mut imports, mut mentions, mut room) = (Vec::new(), Mentions::default(), file.bytes.len());
    for (hint, (pointer, index)) in table.name_iter().enumerate() {
        let name = table.name_from_pointer(pointer).map_err(|error| damaged(file, error))?;
        room = room.checked_sub(name.len()).ok_or_else(|| damaged(file, "its exports' names overlap"))?;
        let section = match table.target_by_index(index).map_err(|error| damaged(file, error))? {
            ExportTarget::Address(address) => image.section_table().iter().find(|it| it.contains_rva(address)),
            _ => None,
        };
        let is_data = section.is_some_and(|it| !it.characteristics.get(LE).contains(pe::IMAGE_SCN_MEM_EXECUTE));
        let kind = if is_data { ImportType::Data } else { ImportType::Code };
        imports.push(Import { dll: dll.unwrap_or(file_name), name: ImportName::Name(name), hint: hint as u16, kind });
        mention(store.keep([IMP_PREFIX, name].concat()), kind, &mut mentions);
    }
    Ok((imports, mentions))
}

fn mention<'a>(imp_name: &'a [u8], kind: ImportType, mentions: &mut Mentions<'a>) {
    mentions.push(imp_name, Role::Provides);
    if kind != ImportType::Data {
        mentions.push(&imp_name[IMP_PREFIX.len()..], Role::Provides);
    }
}
