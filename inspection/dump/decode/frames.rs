//! Finds the frames in each format's unwind tables.

use object::read::Object;
use object::{Architecture, pe};

use super::functions::Functions;
use super::memory::Memory;
use crate::dwarf::frame::cfi::Table;
use crate::dwarf::frame::decoded::Decoded;
use crate::dwarf::frame::{compact, rules, windows};
use crate::inspection::dump::model::Reading;
use crate::model::target::Arch;

/// The name of the unwind section, the function's address, and its frame.
type Found = (&'static str, u64, Decoded);

/// Finds no frames for an architecture that downhaul does not link for, since its registers have no neutral names.
pub fn read(memory: &Memory<'_>, functions: &mut Functions<'_, '_>) -> Reading<Vec<Found>> {
    let arch = match memory.file.architecture() {
        Architecture::X86_64 => Arch::X86_64,
        Architecture::Aarch64 => Arch::Aarch64,
        Architecture::Riscv64 => Arch::Riscv64,
        Architecture::Riscv32 => Arch::Riscv32,
        _ => return Ok(Vec::new()),
    };
    let mut found = Vec::new();
    for (name, table) in [(".eh_frame", Table::Runtime), (".debug_frame", Table::Debugger)] {
        for section in memory.named(name) {
            let frames = rules::read(arch, table, &memory.contents(section)?, section.address);
            let frames = frames.map_err(|error| format!("{name}: {error}"))?;
            found.extend(frames.into_iter().map(|(code, frame)| (name, code.start, frame)));
        }
    }
    if matches!(arch, Arch::X86_64 | Arch::Aarch64) {
        found.extend(function_tables(memory, arch)?);
        found.extend(compact_tables(memory, arch, functions)?);
    }
    found.retain(|&(_, start, _)| memory.is_code(start));
    found.iter().for_each(|&(_, start, _)| functions.add(start));
    Ok(found)
}

fn function_tables(memory: &Memory<'_>, arch: Arch) -> Reading<Vec<Found>> {
    let base = memory.file.relative_address_base();
    let at = |address: u32| memory.at(base.wrapping_add(address.into()));
    let tables = match &memory.file {
        object::File::Pe64(image) => {
            let place = image.data_directory(pe::IMAGE_DIRECTORY_ENTRY_EXCEPTION).map(|entry| entry.address_range());
            Vec::from_iter(place.and_then(|(address, size)| at(address).get(..size as usize)).map(Into::into))
        }
        _ => memory.named(".pdata").map(|section| memory.contents(section)).collect::<Reading<_>>()?,
    };
    let entries = tables.iter().flat_map(|table| table.chunks_exact(windows::entry_size(arch) as usize));
    let frames = entries.filter_map(|entry| windows::read::entry(arch, entry, at));
    Ok(frames.map(|(start, frame)| (".xdata", base.wrapping_add(start.into()), frame)).collect())
}

fn compact_tables(memory: &Memory<'_>, arch: Arch, functions: &Functions<'_, '_>) -> Reading<Vec<Found>> {
    let mut words = Vec::new();
    for section in &memory.sections {
        if section.name == "__compact_unwind" {
            // An entry is a function's address (8 bytes), size (4), encoding (4), personality (8) and LSDA (8).
            for entry in memory.contents(section)?.as_chunks::<32>().0 {
                let head = u128::from_le_bytes(entry.as_chunks().0[0]);
                words.push(("__compact_unwind", head as u64, (head >> 96) as u32));
            }
        } else if section.name == "__unwind_info" {
            let runs =
                compact::read::runs(&memory.contents(section)?).ok_or("__unwind_info: an offset is out of bounds")?;
            let text = memory.file.segments().find(|segment| object::ObjectSegment::file_range(segment).1 != 0);
            let base = text.map_or(0, |segment| object::ObjectSegment::address(&segment));
            for (code, word) in runs {
                let [start, end] = [code.start, code.end].map(|offset| base.wrapping_add(offset.into()));
                words.extend(functions.within(start..end).map(|start| ("__unwind_info", start, word)));
            }
        }
    }
    let decode = |(table, start, word)| Some((table, start, compact::read::frame(arch, word, memory.at(start))?));
    Ok(words.into_iter().filter_map(decode).collect())
}
