//! ELF's three encodings of relocations.

use object::elf;

use super::Section;
use super::layouts::*;
use crate::inspection::dump::field::{ADDEND, KIND, OFFSET};
use crate::inspection::dump::model::{Part, Reading, Table};

fn name_symbol<'a>(table: &mut Table<'a>, symbols: &[&'a [u8]], index: u64) -> Reading {
    // A stripped static executable keeps its relocations, but no symbols for them.
    if index == 0 || symbols.is_empty() { Ok(()) } else { table.note_symbol(symbols, index) }
}

pub fn plain<'a>(part: &mut Part<'a>, section: &Section<'a>, symbols: &[&'a [u8]]) -> Reading {
    let (mut table, mut rest) = (part.table("relocations", section.name), section.contents);
    let layout = match part.style.wide {
        true if part.style.machine == u32::from(elf::EM_MIPS.0) => RELOCATION_MIPS_64,
        true => RELOCATION_64,
        false => RELOCATION_32,
    };
    table.reserve(rest.len() / 24, 5);
    while !rest.is_empty() {
        let symbol = table.record(&mut rest, layout)?.number("symbol_index");
        if section.kind == elf::SHT_RELA {
            table.read(&mut rest, ADDEND)?;
        }
        name_symbol(&mut table, symbols, symbol)?;
    }
    part.add([table]);
    Ok(())
}

/// RELR: an address, then bitmaps of the words that follow it.
pub fn packed<'a>(part: &mut Part<'a>, section: &Section<'a>) -> Reading {
    let (mut table, mut words) = (part.table("relocations", section.name), part.table("_relocations", section.name));
    let (mut rest, mut next, size) = (section.contents, 0_u64, if part.style.wide { 8 } else { 4 });
    while !rest.is_empty() {
        let word = words.start()?.next(&mut rest, PACKED)?;
        let (start, bitmap, count) = if word & 1 == 0 { (word, 1, 1) } else { (next, word >> 1, size * 8 - 1) };
        for bit in (0..count).filter(|bit| bitmap >> bit & 1 != 0) {
            table.start()?.note(OFFSET, start.wrapping_add(bit * size)).note(KIND, "relative");
        }
        next = start.wrapping_add(count * size);
    }
    part.add([table, words]);
    Ok(())
}

/// CREL: each field is a delta from the previous relocation's, and is omitted if it is unchanged.
pub fn compact<'a>(part: &mut Part<'a>, section: &Section<'a>, symbols: &[&'a [u8]]) -> Reading {
    let (mut table, mut rest) = (part.table("relocations", section.name), section.contents);
    let mut header = part.table("_relocations_header", section.name);
    let head = header.start()?.next(&mut rest, COMPACT)?;
    let (field_count, shift) = (if head & 4 == 0 { 2 } else { 3 }, head & 3);
    let (mut offset, mut fields) = (0_u64, [0_u64; 3]);
    for _ in 0..head >> 3 {
        // The offset's difference shares one ULEB128 with the flags. That may pass 64 bits, so it is read in two parts.
        let first = table.start()?.next(&mut rest, COMPACT_FIRST)?;
        let high = if first < 0x80 { 0 } else { table.next(&mut rest, COMPACT)? };
        offset = offset.wrapping_add((first & 0x7f) >> field_count | high << (7 - field_count));
        for field in (0..field_count).filter(|field| first >> field & 1 != 0) {
            fields[field] = fields[field].wrapping_add(table.next(&mut rest, DELTA)?);
        }
        let [symbol, kind] = [fields[0], fields[1]].map(|field| field & u64::from(u32::MAX));
        table.note(OFFSET, offset << shift).note(RELOCATION_NOTES, kind).note(&RELOCATION_NOTES[1..], symbol);
        name_symbol(table.note(ADDEND, fields[2]), symbols, symbol)?;
    }
    part.add([table, header]);
    Ok(())
}
