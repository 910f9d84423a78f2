//! Reads `.pdata` and `.xdata`.

use rayon::prelude::*;

use super::found::{Found, frame_of};
use crate::dwarf::frame::decoded::Stop;
use crate::dwarf::frame::shape::{self, Shapes};
use crate::dwarf::frame::windows::read::{self, Covered};
use crate::dwarf::frame::windows::{entry_size, reads_in_place};
use crate::inspection::lift::faults::damaged;
use crate::inspection::lift::image::Image;
use crate::inspection::lift::native::Lifter;
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::ids::SymbolId;
use crate::model::object::symbol::SymbolKind;
use crate::model::target::{Arch, Format};

/// A function's fragments are joined again, where they follow each other.
pub fn read(image: &Image<'_>, arch: Arch) -> Result<Vec<Found>> {
    let tables = image.sections_named(".pdata").filter(|_| image.format == Format::Coff);
    let mut entries: Vec<_> = tables.flat_map(|table| table.bytes.chunks_exact(entry_size(arch) as usize)).collect();
    entries.sort_by_key(|entry| word(entry));
    let at = |address: u32| image.bytes_at(address.into()).unwrap_or_default();
    let (mut functions, mut all, mut records) = (Vec::<(Found, Shapes)>::new(), Vec::new(), Vec::new());
    for entry in entries {
        let address = word(entry).unwrap_or(0);
        let Covered { size, shapes, continues, handler, records: own } = match read::covered(arch, entry, &at) {
            Ok(covered) => covered,
            Err(Stop::Damaged) => return Err(damaged("an entry of .pdata has no valid unwind data")),
            Err(Stop::Foreign(what)) => {
                all.push(Found::new(address, 4, Err(what)));
                continue;
            }
        };
        records.extend(own.into_iter().map(u64::from));
        let (personality, data) = (handler.and_then(|it| word(at(it))), handler.map(|it| u64::from(it) + 4));
        match functions.last_mut() {
            Some((last, earlier))
                if continues
                    && last.address + last.size == address
                    && last.personality == personality
                    && (personality.is_none() || arch == Arch::X86_64) =>
            {
                let start = last.size as u32;
                shapes.into_iter().for_each(|(offset, it)| shape::add(earlier, start.saturating_add(offset), it));
                last.size += u64::from(size);
            }
            _ => functions
                .push((Found { personality, data, ..Found::new(address, size.into(), Err(String::new())) }, shapes)),
        }
    }
    records.sort_unstable();
    all.extend(functions.into_iter().map(|(found, shapes)| {
        let next = found.data.and_then(|data| records.get(records.partition_point(|&record| record < data)));
        Found { frame: Ok(frame_of(arch, &shapes)), data_limit: next.copied().unwrap_or(u64::MAX), ..found }
    }));
    Ok(all)
}

fn word(bytes: &[u8]) -> Option<u64> {
    bytes.first_chunk().map(|&word| u32::from_le_bytes(word).into())
}

/// The symbol for what follows a handler's address, if anything does, or why no symbol can stand for it.
pub fn handler_data(
    image: &Image<'_>,
    lifter: &mut Lifter<'_>,
    routine: &str,
    found: &Found,
) -> Result<Result<Option<SymbolId>, String>> {
    let Some(address) = found.data else { return Ok(Ok(None)) };
    let bytes = image.bytes_at(address).unwrap_or_default();
    // The next record may open the next section, which the data of this one never reaches.
    let size = (bytes.len() as u64).min(found.data_limit - address);
    if size == 0 {
        Ok(Ok(None))
    } else if reads_in_place(&lifter.object, routine) {
        let id = lifter.symbol(address, SymbolKind::Data)?;
        lifter.object.symbol_mut(id).place.iter_mut().for_each(|place| place.size = size);
        Ok(Ok(Some(id)))
    } else if let Some(table) = word(bytes).filter(|_| routine.starts_with("__CxxFrameHandler") || size == 4) {
        lifter.symbol(table, SymbolKind::Data).map(|id| Ok(Some(id)))
    } else {
        Ok(Err(format!("the form of the data that its personality, {routine}, reads is not known")))
    }
}

/// x86-64's unwind data leaves epilogues to be recognised in the code, and rules must state them.
pub fn add_epilogues(object: &mut Object, functions: &[(SymbolId, Found)]) {
    let whole = |(id, _): &(SymbolId, Found)| Some((*id, frame_of(Arch::X86_64, &read::with_epilogues(object, *id)?)));
    for (id, frame) in functions.par_iter().filter_map(whole).collect::<Vec<_>>() {
        object.symbol_mut(id).frame = Some(frame.into());
    }
}
