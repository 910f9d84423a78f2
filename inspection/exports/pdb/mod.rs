//! Reads, from a DLL's program database, the type of each export.

mod anonymous;
mod definitions;
mod records;
mod tags;
mod types;

use self::definitions::{Definitions, Language};
use self::tags::Tags;
use self::types::Reader;
use crate::codeview::fields::Reading;
use crate::codeview::read::Database;
use crate::model::interface::{ChoosePublic, Described, Public, Surface};

/// Describes the exports of which the library's DWARF, if it has any, has said nothing. `sections` holds the address of
/// each of the DLL's sections.
pub fn complete(surface: &mut Surface, pdb: &[u8], sections: &[u64], choose: Option<ChoosePublic<'_>>) -> Reading<()> {
    let database = Database::parse(pdb)?;
    let (records, definitions) = (database.types()?, Definitions::read(&database, sections)?);
    let tags = Tags::read(&database, &records, choose)?;
    let mut reader = Reader::new(&records, &tags, &definitions.typedefs, &mut surface.types, pdb.len());
    for (export, described) in surface.exports.iter_mut().filter(|(_, described)| described.is_none()) {
        if let Some((symbol, definition)) = definitions.behind(export) {
            *described = Some(Described { symbol: symbol.into(), ty: reader.definition(definition)? });
        }
    }
    if choose.is_some() && tags.has_files() {
        // CodeView has no macros.
        let none = Public { has_files: false, types: Vec::new(), omits_unused: false, macros: None };
        let public = surface.public.get_or_insert(none);
        public.has_files |= tags.has_public_files();
        for index in tags.public_types() {
            public.types.push(reader.whole(index, Language::C)?);
        }
    }
    reader.finish();
    Ok(())
}
