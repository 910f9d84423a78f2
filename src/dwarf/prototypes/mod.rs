//! Reads, from a finished library's DWARF, the type of each export.

mod functions;
mod index;
mod matching;
mod records;
mod scalars;
mod types;
mod units;

use gimli::AbbreviationsCacheStrategy;

use self::index::Index;
use self::types::Reader;
use self::units::Units;
use super::read;
use crate::model::c_types::DataModel;
use crate::model::interface::{Described, Offer, Surface};
use crate::model::limits::MAX_TYPE_NESTING;

/// The sections that are read, by their ELF names.
pub const SECTIONS: &[&str] = &[
    ".debug_abbrev",
    ".debug_addr",
    ".debug_info",
    ".debug_line",
    ".debug_line_str",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_str",
    ".debug_str_offsets",
    ".debug_types",
];

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error("its DWARF is damaged ({0}); build it again")]
    Damaged(#[from] gimli::Error),
    #[error("its DWARF nests past the limit of {MAX_TYPE_NESTING}; does an entry refer to itself?")]
    TooDeep,
}

type Reading<T> = Result<T, Fault>;

pub fn describe<'a>(sections: &dyn Fn(&str) -> &'a [u8], model: DataModel, offers: Vec<Offer>) -> Reading<Surface> {
    let mut dwarf = read::load(sections);
    dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::Duplicates);
    let units = Units::read(&dwarf)?;
    let index = Index::read(&units)?;
    let found = matching::pair(&offers, &index.definitions);
    let mut reader = Reader::new(&units, &index, model);
    let mut exports = Vec::with_capacity(offers.len());
    for (offer, definition) in offers.into_iter().zip(found) {
        let described = definition.map(|definition| {
            Ok::<_, Fault>(Described {
                symbol: reader.intern(definition.symbol),
                ty: reader.definition(definition.at)?,
            })
        });
        exports.push((offer, described.transpose()?));
    }
    Ok(Surface { exports, types: reader.finish()? })
}
