//! The export table in an `.exp` file from dlltool or lib.exe, read back into the directives that it was made from.

use std::mem::offset_of;

use hashbrown::HashMap;
use object::pe::ImageExportDirectory as Directory;

use super::directives::Directive;
use super::object::{Entry, Object};
use super::{LE, number};
use crate::model::export::{Export, Exported, is_forwarder};

struct Reader<'a> {
    bytes: &'a [u8],
    /// What the field at each offset points to.
    fields: HashMap<usize, Pointer<'a>>,
}

#[derive(Clone, Copy)]
enum Pointer<'a> {
    Inside(usize),
    Global(&'a [u8]),
}

/// Gives `None` if no directive could state some entry, such as a local symbol's. The section is then linked as it is.
pub fn directives<'a>(object: &Object<'a>, index: usize) -> Option<Vec<Directive<'a>>> {
    let reader = Reader::new(object, index)?;
    let (directory, _) = object::from_bytes::<Directory>(reader.bytes).ok()?;
    let offset = |field: usize| if let Pointer::Inside(at) = reader.fields.get(&field)? { Some(*at) } else { None };
    let [library, addresses] = [offset_of!(Directory, name), offset_of!(Directory, address_of_functions)].map(offset);
    let names = offset(offset_of!(Directory, address_of_names));
    let indexes = offset(offset_of!(Directory, address_of_name_ordinals));

    let (mut named, mut room) = (HashMap::new(), 2 * reader.bytes.len());
    // `room` bounds the strings' total size, since overlapping strings could come to far more than the file holds.
    let mut text =
        |at: usize| reader.text(at).filter(|it| room.checked_sub(it.len()).map(|left| room = left).is_some());
    for at in 0..directory.number_of_names.get(LE) as usize {
        let (slot, name) = (number::<2>(reader.bytes, indexes? + 2 * at)?, text(offset(names? + 4 * at)?)?);
        named.insert(slot, name).is_none().then_some(())?;
    }
    let mut directives = vec![Directive::ExportTable(text(library?)?.into())];
    for slot in 0..u32::from(u16::try_from(directory.number_of_functions.get(LE)).ok()?) {
        let source = match reader.fields.get(&(addresses? + 4 * slot as usize)) {
            None => continue,
            Some(&Pointer::Global(name)) => Exported::Symbol(str::from_utf8(name).ok()?.into()),
            Some(&Pointer::Inside(at)) => Exported::Forward(text(at).filter(|to| is_forwarder(to))?.into()),
        };
        let (Exported::Symbol(own) | Exported::Forward(own)) = &source;
        let ordinal = Some(u16::try_from(directory.base.get(LE).checked_add(slot)?).ok()?);
        let (name, noname) = named.get(&slot).map_or((own.clone(), true), |&name| (name.into(), false));
        let export = Export { ordinal, noname, ..Export::of(name, source) };
        export.check().ok()?;
        directives.push(Directive::Export((export, None)));
    }
    Some(directives)
}

impl<'a> Reader<'a> {
    fn new(object: &Object<'a>, index: usize) -> Option<Self> {
        let atom = &object.atoms[index];
        let names: HashMap<_, _> = object.table.rows().map(|row| (row.index as u32, row)).collect();
        let mut fields = HashMap::new();
        for relocation in atom.relocations {
            let (at, row) = (relocation.virtual_address.get(LE) as usize, relocation.symbol_table_index.get(LE));
            let pointer = match (object.own_entry(row), object.entry(relocation), number::<4>(atom.bytes, at)?) {
                (Entry::Local { atom, value }, _, addend) if atom as usize == index => {
                    Pointer::Inside(value.checked_add(addend)? as usize)
                }
                (_, Entry::Global(_), 0) => Pointer::Global(object.table.name(names.get(&row)?)?),
                _ => return None,
            };
            fields.insert(at, pointer);
        }
        Some(Self { bytes: atom.bytes, fields })
    }

    fn text(&self, at: usize) -> Option<&'a str> {
        std::ffi::CStr::from_bytes_until_nul(self.bytes.get(at..)?).ok()?.to_str().ok()
    }
}
