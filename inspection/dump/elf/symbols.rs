//! ELF's symbols and their versions, and the exports and imports that follow from them.

use std::collections::BTreeMap;

use object::elf;

use super::layouts::*;
use super::{Section, linked};
use crate::inspection::dump::field::{ADDRESS, KIND, LIBRARY, NAME, SECTION};
use crate::inspection::dump::model::{Part, Reading, Span, Table};

/// By version index: the version's name and, for a needed version, its library.
type Versions<'a> = BTreeMap<u64, (&'a [u8], Option<&'a [u8]>)>;

/// Gives, for each section, the names of the symbols that it holds.
pub fn read<'a>(part: &mut Part<'a>, sections: &[Section<'a>]) -> Reading<Vec<Vec<&'a [u8]>>> {
    let (mut versions, mut companions) = (Versions::new(), BTreeMap::new());
    for section in sections {
        match section.kind {
            elf::SHT_GNU_VERDEF => versions.extend(definitions(part, section, linked(sections, section))?),
            elf::SHT_GNU_VERNEED => versions.extend(needs(part, section, linked(sections, section))?),
            elf::SHT_GNU_VERSYM | elf::SHT_SYMTAB_SHNDX => {
                _ = companions.insert((section.link, section.kind), section.contents)
            }
            _ => {}
        }
    }
    let mut names = vec![Vec::new(); sections.len()];
    for (index, section) in sections.iter().enumerate() {
        if !matches!(section.kind, elf::SHT_SYMTAB | elf::SHT_DYNSYM) {
            continue;
        }
        let companion = |kind| companions.get(&(index as u64, kind)).copied();
        let (mut table, mut rest) = (part.table("symbols", section.name), section.contents);
        table.reserve(rest.len() / 24, 13);
        let mut version_numbers = companion(elf::SHT_GNU_VERSYM);
        while !rest.is_empty() {
            let extended = companion(elf::SHT_SYMTAB_SHNDX).unwrap_or_default().from(table.len() * 4);
            let name = table.numbered(0)?.next(&mut rest, SYMBOL_NAME)?;
            for layout in if part.style.wide { [SYMBOL_INFO, SYMBOL_PLACE] } else { [SYMBOL_PLACE, SYMBOL_INFO] } {
                table.read(&mut rest, layout)?;
            }
            let home = match table.number("section_index") {
                0 => &b"(undefined)"[..],
                0xfff1 => b"(absolute)",
                0xfff2 => b"(common)",
                0xffff => {
                    let index = table.next(&mut { extended }, SYMBOL_SECTION)?;
                    table.pick(sections, index, "section")?.name
                }
                0xff00.. => b"",
                // With no section headers, `sections` is synthesized, and symbols' section indexes do not refer to it.
                _ if section.kind == elf::SHT_DYNSYM && sections[0].kind != elf::SHT_NULL => b"",
                // Tools that remove sections do not update `.dynsym`, so a stale index is not an error.
                index if section.kind == elf::SHT_DYNSYM => sections.get(index as usize).map_or(&[][..], |it| it.name),
                index => table.pick(sections, index, "section")?.name,
            };
            table.note(SECTION, home);
            if let Some(numbers) = &mut version_numbers
                && let Some((name, _)) = versions.get(&table.read(numbers, SYMBOL_VERSION)?.number("_version"))
            {
                table.note(VERSION, *name);
            }
            let name = table.text(linked(sections, section).from(name), NAME)?;
            let is_section = name.is_empty() && table.number("type") == u64::from(elf::STT_SECTION.0);
            names[index].push(if is_section { home } else { name });
        }
        let dynamic = if section.kind == elf::SHT_DYNSYM { Some(interface(part, &table, &versions)?) } else { None };
        part.add([table].into_iter().chain(dynamic.into_iter().flatten()));
    }
    Ok(names)
}

fn interface<'a>(part: &Part<'a>, symbols: &Table<'a>, versions: &Versions<'a>) -> Reading<[Table<'a>; 2]> {
    let (mut exports, mut imports) = (part.table("exports", b""), part.table("imports", b""));
    for symbol in symbols.records().filter(|symbol| symbol.number("binding") != u64::from(elf::STB_LOCAL.0)) {
        let (name, version) = (symbol.bytes("name"), versions.get(&symbol.number("_version")));
        let is_hidden =
            matches!(elf::SymbolVisibility(symbol.number("other") as u8 & 3), elf::STV_HIDDEN | elf::STV_INTERNAL);
        let table = match symbol.number("section_index") {
            0 => imports.start()?,
            _ if is_hidden || version.is_some_and(|version| version.0 == name) => continue,
            _ => {
                let kind = match elf::SymbolType(symbol.number("type") as u8) {
                    elf::STT_FUNC | elf::STT_GNU_IFUNC => "function",
                    elf::STT_TLS => "tls",
                    _ => "data",
                };
                exports.start()?.note(ADDRESS, symbol.number("address")).note(KIND, kind)
            }
        };
        if let Some(&(version, library)) = version {
            library.map(|library| table.note(LIBRARY, library));
            table.note(VERSION, version);
        }
        table.note(NAME, name);
    }
    Ok([exports, imports])
}

fn definitions<'a>(part: &mut Part<'a>, section: &Section<'a>, strings: Span<'a>) -> Reading<Versions<'a>> {
    let (mut table, mut links) = (part.table("versions", section.name), part.table("_version_names", section.name));
    let (mut rest, mut versions) = (section.contents, Versions::new());
    while !rest.is_empty() {
        let [index, count, first, next] =
            table.record(&mut { rest }, DEFINITION)?.numbers(["index", "_count", "_first", "_next"]);
        let (mut link, mut names) = (rest.from(first), Vec::new());
        for _ in 0..count {
            let [name, next] = links.record(&mut { link }, DEFINITION_NAME)?.numbers(["_name", "_next"]);
            names.push(links.text(strings.from(name), NAME)?);
            link = link.from(next);
            if next == 0 {
                break;
            }
        }
        if let Some((&name, parents)) = names.split_first() {
            table.note(PARENTS, parents[..parents.len().min(64)].join(&b' ')).note(NAME, name);
            // Index 1 is the base version, which names the file itself and marks unversioned symbols.
            versions.extend((index > 1).then_some((index, (name, None))));
        }
        rest = rest.from(if next == 0 { rest.len() } else { next });
    }
    part.add([table, links]);
    Ok(versions)
}

fn needs<'a>(part: &mut Part<'a>, section: &Section<'a>, strings: Span<'a>) -> Reading<Versions<'a>> {
    let (mut table, mut files) = (part.table("versions", section.name), part.table("_version_files", section.name));
    let (mut rest, mut versions) = (section.contents, Versions::new());
    while !rest.is_empty() {
        let [name, count, first, next] =
            files.record(&mut { rest }, NEED)?.numbers(["_name", "_count", "_first", "_next"]);
        let (library, mut link) = (files.text(strings.from(name), NAME)?, rest.from(first));
        for _ in 0..count {
            let [index, name, next] = table.record(&mut { link }, NEED_NAME)?.numbers(["index", "_name", "_next"]);
            versions.insert(index, (table.note(LIBRARY, library).text(strings.from(name), NAME)?, Some(library)));
            link = link.from(next);
        }
        rest = rest.from(if next == 0 { rest.len() } else { next });
    }
    part.add([table, files]);
    Ok(versions)
}
