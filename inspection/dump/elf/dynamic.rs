//! ELF's dynamic table, which also leads to the symbols and relocations of a file that has no section headers.

use std::collections::BTreeMap;

use object::elf::{self, DynamicTag};

use super::Section;
use super::layouts::*;
use crate::inspection::dump::field::{NAME, WORD};
use crate::inspection::dump::model::{Part, Reading, Span, Table};

pub fn read<'a>(part: &mut Part<'a>, mut rest: Span<'a>, strings: Span<'a>) -> Reading {
    let mut table = part.table("dynamic", b"");
    while !rest.is_empty() {
        let [tag, value] = table.record(&mut rest, DYNAMIC)?.numbers(["tag", "value"]);
        match DynamicTag(tag as i64) {
            elf::DT_NULL => break,
            elf::DT_FLAGS => _ = table.note(DYNAMIC_FLAGS, value),
            elf::DT_FLAGS_1 => _ = table.note(DYNAMIC_FLAGS_1, value),
            elf::DT_NEEDED | elf::DT_SONAME | elf::DT_RPATH | elf::DT_RUNPATH | elf::DT_AUXILIARY | elf::DT_FILTER => {
                table.text(strings.from(value), NAME)?;
            }
            _ => {}
        }
    }
    part.add([table]);
    Ok(())
}

/// For a file with no section headers: synthesizes sections from the tables that `PT_DYNAMIC` points to.
pub fn sections<'a>(part: &Part<'a>, segments: &Table<'a>) -> Reading<Vec<Section<'a>>> {
    let of_type = |kind: elf::ProgramType| {
        let found = segments.records().filter(move |segment| segment.number("type") == u64::from(kind.0));
        found.map(|segment| (segment, part.span.from(segment.number("offset")).upto(segment.number("file_size"))))
    };
    let Some((_, dynamic)) = of_type(elf::PT_DYNAMIC).next() else { return Ok(Vec::new()) };
    let (mut entries, mut rest, mut tags) = (part.table("dynamic", b""), dynamic, BTreeMap::new());
    while !rest.is_empty()
        && let [tag @ (1..), value] = entries.record(&mut rest, DYNAMIC)?.numbers(["tag", "value"])
    {
        tags.insert(DynamicTag(tag as i64), value);
    }
    let value = |tag| tags.get(&tag).copied().unwrap_or(0);
    let at = |tag| {
        let within = of_type(elf::PT_LOAD).find_map(|(segment, contents)| {
            Some(contents.from(tags.get(&tag)?.checked_sub(segment.number("address"))?)).filter(|rest| !rest.is_empty())
        });
        within.unwrap_or_default()
    };
    let count = symbol_count(part, at(elf::DT_HASH), at(elf::DT_GNU_HASH))?;
    let plt = if value(elf::DT_PLTREL) == elf::DT_REL.0 as u64 { elf::SHT_REL } else { elf::SHT_RELA };
    let (strings, symbols) = (0, 1);
    let tables = [
        (elf::DT_STRTAB, elf::SHT_STRTAB, value(elf::DT_STRSZ), strings),
        (elf::DT_SYMTAB, elf::SHT_DYNSYM, count.saturating_mul(value(elf::DT_SYMENT)), strings),
        (elf::DT_VERDEF, elf::SHT_GNU_VERDEF, u64::MAX, strings),
        (elf::DT_VERNEED, elf::SHT_GNU_VERNEED, u64::MAX, strings),
        (elf::DT_VERSYM, elf::SHT_GNU_VERSYM, u64::MAX, symbols),
        (elf::DT_REL, elf::SHT_REL, value(elf::DT_RELSZ), symbols),
        (elf::DT_RELA, elf::SHT_RELA, value(elf::DT_RELASZ), symbols),
        (elf::DT_RELR, elf::SHT_RELR, value(elf::DT_RELRSZ), symbols),
        (elf::DT_JMPREL, plt, value(elf::DT_PLTRELSZ), symbols),
    ];
    let kept = tables.into_iter().enumerate().filter(|(index, (tag, ..))| *index <= 1 || tags.contains_key(tag));
    let section = |(_, (tag, kind, size, link)): (usize, (DynamicTag, _, _, _))| {
        let name = tag.name().unwrap_or_default().as_bytes();
        Section { name, kind, contents: at(tag).upto(size), link, ..Section::default() }
    };
    Ok(kept.map(section).chain([Section { kind: elf::SHT_DYNAMIC, contents: dynamic, ..Section::default() }]).collect())
}

/// The number of dynamic symbols, which only the hash tables record.
/// GNU's omits undefined symbols, so it gives 0 if all are undefined.
fn symbol_count<'a>(part: &Part<'a>, mut classic: Span<'a>, mut gnu: Span<'a>) -> Reading<u64> {
    let mut table = part.table("hash_header", b"");
    if !classic.is_empty() {
        return Ok(table.record(&mut classic, HASH)?.number("_symbols"));
    }
    if gnu.is_empty() {
        return Ok(0);
    }
    let [buckets, first, filter] =
        table.record(&mut gnu, GNU_HASH)?.numbers(["_buckets", "_first_symbol", "_filter_size"]);
    let (mut rest, mut last) = (gnu.from(filter * if part.style.wide { 8 } else { 4 }), 0);
    for _ in 0..buckets {
        last = last.max(table.next(&mut rest, WORD)?);
    }
    let Some(skipped) = last.checked_sub(first).filter(|_| last != 0) else { return Ok(0) };
    rest = rest.from(skipped * 4);
    while table.next(&mut rest, WORD)? & 1 == 0 {
        last += 1;
    }
    Ok(last + 1)
}
