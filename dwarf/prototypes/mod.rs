//! Reads, from a finished library's DWARF, the type of each export.

mod arrivals;
mod conventions;
mod fault;
mod functions;
mod index;
mod macros;
mod matching;
mod preprocessor;
mod prologue;
mod public;
mod records;
mod scalars;
mod sources;
mod types;
mod units;

pub use self::conventions::{RUST, judge, size_of};
use self::fault::Reading;
use self::index::{Definition, Index};
pub use self::scalars::scalar;
use self::sources::Sources;
pub use self::sources::{Owner, owners, source_file};
use self::types::Reader;
pub use self::units::DebugFile;
use self::units::{Dialect, Units};
use crate::model::c_types::{CType, CTypes, Convention, DataModel, Processor, Ty};
use crate::model::interface::{ChoosePublic, Described, Entry, ImageExport, Public};

/// The sections that are read, by their ELF names.
pub const SECTIONS: &[&str] = &[
    ".debug_abbrev",
    ".debug_addr",
    ".debug_info",
    ".debug_line",
    ".debug_line_str",
    ".debug_loc",
    ".debug_loclists",
    ".debug_macinfo",
    ".debug_macro",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_str",
    ".debug_str_offsets",
    ".debug_types",
];

/// Finds the type of each export and, if `choose` is given, what the public files declare. `code` gives the library's
/// code from an address on.
pub fn describe<'c>(
    files: &[DebugFile<'_>],
    code: &dyn Fn(u64) -> &'c [u8],
    model: DataModel,
    exports: Vec<ImageExport>,
    choose: Option<ChoosePublic<'_>>,
) -> Reading<(Vec<Entry>, CTypes, Option<Public>)> {
    let units = Units::read(files)?;
    let index = Index::read(&units, Sources::read(&units, choose))?;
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
    let public = (choose.is_some() && units.count() > 0).then(|| public::read(&mut reader)).transpose()?;
    let mut types = reader.finish()?;
    for ((export, described), definition) in entries.iter().zip(found) {
        if let (Some(Described { ty: Some(ty), .. }), Some(definition)) = (described, definition) {
            let entry = export.address.filter(|address| definition.addresses.contains(address));
            settle_convention(&units, &mut types, *ty, definition, entry.map(|address| (address, code(address))))?;
        }
    }
    Ok((entries, types, public))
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
