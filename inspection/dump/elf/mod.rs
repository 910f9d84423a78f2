//! ELF: the headers, and what the sections hold.

mod dynamic;
mod layouts;
mod relocations;
mod symbols;

use layouts::*;
use object::elf;

use super::field::{KIND, NAME, SECTION, SYMBOL, Style, WORD};
use super::model::{Part, Reading, Span, Table};

#[derive(Clone, Copy, Default)]
struct Section<'a> {
    name: &'a [u8],
    kind: elf::SectionType,
    flags: elf::SectionFlags,
    contents: Span<'a>,
    link: u64,
    info: u64,
    align: u64,
}

/// The contents of the section that this one links to.
fn linked<'a>(sections: &[Section<'a>], section: &Section) -> Span<'a> {
    sections.get(section.link as usize).map(|linked| linked.contents).unwrap_or_default()
}

pub fn read(part: &mut Part) -> Reading {
    let (mut header, mut rest) = (part.table("header", b""), part.span);
    let [class @ (1 | 2), data @ (1 | 2)] = header.record(&mut rest, IDENT)?.numbers(["class", "data"]) else {
        return Err(header.fault("its class or its byte order is unknown"));
    };
    header.style = Style { big_endian: data == 2, wide: class == 2, machine: 0 };
    header.style.machine = header.read(&mut rest, HEADER)?.number("machine") as u32;
    part.style = header.style;

    // Extended numbering: a count too large for the ELF header is stored in section header 0.
    let mut first = part.table("sections", b"");
    if let offset @ 1.. = header.number("sections_offset") {
        first.record(&mut part.span.from(offset), SECTION_HEADER)?;
    }
    let count = |field, escape, other| match header.number(field) {
        value if value == escape && first.len() == 1 => first.number(other),
        value => value,
    };
    let segments = segments(part, &header, count("segment_count", 0xffff, "info"))?;
    let section_count = count("section_count", 0, "size") * first.len();
    let (table, mut sections) = sections(part, &header, section_count, count("names_section", 0xffff, "link"))?;
    if sections.is_empty() {
        sections = dynamic::sections(part, &segments)?;
    }
    part.add([header, segments, table]);
    contents(part, &sections)
}

fn segments<'a>(part: &Part<'a>, header: &Table, count: u64) -> Reading<Table<'a>> {
    let (mut table, rest) = (part.table("segments", b""), part.span.from(header.number("segments_offset")));
    let layout = if part.style.wide { SEGMENT_64 } else { SEGMENT_32 };
    for index in 0..count {
        let record = table.numbered(0)?.read(&mut rest.from(index * header.number("segment_size")), layout)?;
        let [kind, offset, size] = record.numbers(["type", "offset", "file_size"]);
        // A separate debug file keeps its program's segments, but not their bytes.
        if header.number("sections_offset") == 0 {
            table.claim(part.span, offset, size)?;
        }
        let contents = part.span.from(offset).upto(size);
        if kind == u64::from(elf::PT_INTERP.0) && contents.bytes.contains(&0) {
            table.text(contents, INTERPRETER)?;
        }
    }
    Ok(table)
}

fn sections<'a>(part: &Part<'a>, header: &Table, count: u64, names: u64) -> Reading<(Table<'a>, Vec<Section<'a>>)> {
    let all = part.span.from(header.number("sections_offset"));
    let at = |index: u64| all.from(index.saturating_mul(header.number("section_size")));
    let mut strings = None;
    if count != 0 && names != 0 {
        let mut table = part.table("section_names_header", b"");
        let [offset, size] = table.record(&mut at(names), SECTION_HEADER)?.numbers(["offset", "size"]);
        strings = Some(table.claim(part.span, offset, size)?);
    }
    let (mut table, mut sections) = (part.table("sections", b""), Vec::new());
    for index in 0..count {
        let record = table.numbered(0)?.read(&mut at(index), SECTION_HEADER)?;
        let [name, kind, flags, offset, size, link, info, align] =
            record.numbers(["_name", "type", "flags", "offset", "size", "link", "info", "align"]);
        let name = strings.map_or(Ok(&[][..]), |strings| table.text(strings.from(name), NAME))?;
        let kind = elf::SectionType(kind as u32);
        let contents =
            table.claim(part.span, offset, if matches!(kind, elf::SHT_NULL | elf::SHT_NOBITS) { 0 } else { size })?;
        sections.push(Section { name, kind, flags: elf::SectionFlags(flags), contents, link, info, align });
    }
    Ok((table, sections))
}

fn contents<'a>(part: &mut Part<'a>, sections: &[Section<'a>]) -> Reading {
    let names = symbols::read(part, sections)?;
    let mut compressed = part.table("compressed_sections", b"");
    let mut groups = part.table("groups", b"");
    for section in sections {
        let symbols = names.get(section.link as usize).map_or(&[][..], Vec::as_slice);
        let mut rest = section.contents;
        match section.kind {
            _ if rest.is_empty() => {}
            _ if section.flags.contains(elf::SHF_COMPRESSED) => {
                compressed.record(&mut rest, if part.style.wide { COMPRESSED_64 } else { COMPRESSED_32 })?;
                compressed.note(SECTION, section.name);
            }
            elf::SHT_REL | elf::SHT_RELA => relocations::plain(part, section, symbols)?,
            elf::SHT_RELR => relocations::packed(part, section)?,
            elf::SHT_CREL => relocations::compact(part, section, symbols)?,
            elf::SHT_DYNAMIC => dynamic::read(part, rest, linked(sections, section))?,
            elf::SHT_NOTE => notes(part, section)?,
            elf::SHT_HASH | elf::SHT_GNU_HASH => part.array("_hashes", section.name, rest, WORD)?,
            elf::SHT_GROUP => {
                groups.record(&mut rest, GROUP)?;
                let signature = groups.pick(symbols, section.info, "symbol")?;
                groups.note(KIND, "group").note(SYMBOL, signature);
                while !rest.is_empty() {
                    let index = groups.start()?.note(KIND, "member").next(&mut rest, GROUP_MEMBER)?;
                    let member = groups.pick(sections, index, "section")?;
                    groups.note(SECTION, member.name).note(SYMBOL, signature);
                }
            }
            _ => {}
        }
    }
    part.add([groups, compressed]);
    Ok(())
}

/// Assemblers make any `.note*` section `SHT_NOTE`, so contents that do not parse as notes are skipped without error.
fn notes<'a>(part: &mut Part<'a>, section: &Section<'a>) -> Reading {
    let (mut table, mut rest) = (part.table("notes", section.name), section.contents);
    let align = if section.align == 8 { 8 } else { 4 };
    while let Ok(head) = part.table("", b"").record(&mut { rest }, NOTE) {
        let [name_size, size] = head.numbers(["_name_size", "_size"]);
        let start = (12 + name_size).next_multiple_of(align);
        if start + size > rest.len() {
            break;
        }
        table.record(&mut { rest }, NOTE)?;
        table.text(rest.from(12).upto(name_size.saturating_sub(1)), NOTE_OWNER)?;
        table.text(rest.from(start).upto(size), NOTE_CONTENTS)?;
        rest = rest.from((start + size).next_multiple_of(align));
    }
    part.add([table]);
    Ok(())
}
