//! Reads, from a finished library's DWARF, the type of each export.

mod arrivals;
mod conventions;
mod functions;
mod index;
mod matching;
mod prologue;
mod records;
mod scalars;
mod types;
mod units;

use gimli::AbbreviationsCacheStrategy;

use self::index::{Definition, Index};
use self::types::Reader;
use self::units::{Dialect, Units};
use super::read;
use crate::model::c_types::{CType, CTypes, Convention, DataModel, Processor, Ty};
use crate::model::interface::{Described, Entry, ImageExport};
use crate::model::limits::MAX_TYPE_NESTING;

/// The sections that are read, by their ELF names.
pub const SECTIONS: &[&str] = &[
    ".debug_abbrev",
    ".debug_addr",
    ".debug_info",
    ".debug_line",
    ".debug_line_str",
    ".debug_loc",
    ".debug_loclists",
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

/// Finds the type of each export. `code` gives the library's code from an address on.
pub fn describe<'a>(
    sections: &dyn Fn(&str) -> &'a [u8],
    code: &dyn Fn(u64) -> &'a [u8],
    model: DataModel,
    exports: Vec<ImageExport>,
) -> Reading<(Vec<Entry>, CTypes)> {
    let mut dwarf = read::load(sections);
    dwarf.populate_abbreviations_cache(AbbreviationsCacheStrategy::Duplicates);
    let units = Units::read(&dwarf)?;
    let index = Index::read(&units)?;
    let found = matching::pair(&exports, &index.definitions);
    let mut reader = Reader::new(&units, &index, model);
    let mut entries = Vec::with_capacity(exports.len());
    for (export, definition) in exports.into_iter().zip(&found) {
        let described = match definition {
            Some(it) => Some(Described { symbol: reader.intern(it.symbol), ty: reader.definition(it.at)? }),
            None => None,
        };
        entries.push((export, described));
    }
    let mut types = reader.finish()?;
    for ((export, described), definition) in entries.iter().zip(found) {
        if let (Some(Described { ty: Some(ty), .. }), Some(definition)) = (described, definition) {
            let entry = export.address.filter(|address| definition.addresses.contains(address));
            settle_convention(&units, &mut types, *ty, definition, entry.map(|address| (address, code(address))))?;
        }
    }
    Ok((entries, types))
}

/// Infers the calling convention of a function whose compiler left it unstated. The function's types must be complete.
fn settle_convention(
    units: &Units<'_, '_>,
    types: &mut CTypes,
    ty: Ty,
    definition: &Definition<'_>,
    entry: Option<(u64, &[u8])>,
) -> Reading<()> {
    let CType::Function(function) = &types[ty] else { return Ok(()) };
    let lineage = units.lineage(definition.at)?;
    let (source, stated) = (functions::source(&lineage), function.convention);
    let (Some(source), Convention::Unstated) = (source, stated) else { return Ok(()) };
    let arrivals = match (entry, types.model.processor) {
        (Some((at, code)), Processor::X86_64) => arrivals::arrivals(units, definition.at, source.at, at, code)?,
        _ => Vec::new(),
    };
    let convention = conventions::judge(types, function, units.dialect(source.at) == Dialect::Rust, &arrivals);
    if let CType::Function(function) = &mut types[ty] {
        function.convention = convention;
    }
    Ok(())
}
