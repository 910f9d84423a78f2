//! COFF objects, short import objects, and what PE images share with them.

mod image;
mod layouts;

use layouts::*;
use object::pe;

use super::field::{INDEX, LIBRARY, NAME, SECTION, SYMBOL, WORD};
use super::model::{Part, Reading, Span, Table};

const ANONYMOUS: &[u8] = b"\0\0\xff\xff";

/// A COFF object has no magic number, so it is recognized by a known machine and an empty optional header.
pub fn is_coff(bytes: &[u8]) -> bool {
    match bytes {
        [b'M', b'Z', ..] | [0, 0, 0xff, 0xff, 0, 0, ..] => true,
        [0, 0, 0xff, 0xff, ..] => bytes.get(12..28) == Some(&pe::ANON_OBJECT_HEADER_BIGOBJ_CLASS_ID.0),
        // With machine 0, also require the symbol table to lie past the file header and one section header (60 bytes).
        [0, 0, (1..), 0, _, _, _, _, low, high, _, _, _, _, _, _, 0, 0, ..] => u16::from_le_bytes([*low, *high]) >= 60,
        [low, high, _, _, _, _, _, _, _, _, _, _, _, _, _, _, 0, 0, ..] => {
            matches!(u16::from_le_bytes([*low, *high]), machine @ 1.. if pe::Machine(machine).name().is_some())
        }
        _ => false,
    }
}

pub fn read(part: &mut Part) -> Reading {
    let (mut header, mut rest) = (part.table("header", b""), part.span);
    let is_image = rest.bytes.starts_with(b"MZ");
    let is_big = rest.bytes.starts_with(ANONYMOUS);
    header.start()?;
    if rest.bytes.starts_with(b"\0\0\xff\xff\0\0") {
        return short_import(part, header);
    }
    if is_image {
        rest = rest.from(header.next(&mut { rest }, DOS_HEADER)?);
        if header.read(&mut rest, SIGNATURE)?.bytes("_signature") != b"PE\0\0" {
            return Err(header.fault("no PE header follows the DOS program"));
        }
    }
    header.style.machine = header.read(&mut rest, if is_big { BIG_HEADER } else { HEADER })?.number("machine") as u32;
    let optional = header.take(&mut rest, header.number("optional_size"))?;
    let directories = if is_image { Some(image::optional_header(part, &mut header, optional)?) } else { None };
    part.style = header.style;

    let (mut symbols, mut strings, size) = (Span::default(), Span::default(), if is_big { 20 } else { 18 });
    if let offset @ 1.. = header.number("symbols_offset") {
        symbols = header.claim(part.span, offset, header.number("symbol_count") * size)?;
        strings = part.span.from(offset + symbols.len());
        if !strings.is_empty() {
            let size = header.next(&mut { strings }, WORD)?;
            strings = header.claim(strings, 0, size)?;
        }
    }
    let sections = sections(part, rest, header.number("section_count"), strings)?;
    let names: Vec<_> = sections.records().map(|section| section.bytes("name")).collect();
    let image = directories.map(|directories| (image::Image::new(part, &header, &sections), directories));
    let relocated: Vec<_> =
        sections.records().map(|section| section.numbers(["_relocations", "relocation_count", "flags"])).collect();
    part.add([header, sections]);
    let symbols = self::symbols(part, symbols, size, strings, &names)?;
    for (name, numbers) in names.into_iter().zip(relocated) {
        relocations(part, name, numbers, &symbols)?;
    }
    image.map_or(Ok(()), |(image, directories)| image.read(part, directories))
}

fn short_import<'a>(part: &mut Part<'a>, mut header: Table<'a>) -> Reading {
    let (mut imports, mut rest) = (part.table("imports", b""), part.span);
    let size = header.read(&mut rest, IMPORT_HEADER)?.number("size");
    let mut names = header.take(&mut rest, size)?;
    imports.record(&mut names, NAME)?;
    imports.read(&mut names, LIBRARY)?;
    if header.number("name_type") == u64::from(pe::IMPORT_OBJECT_NAME_EXPORTAS.0) {
        imports.read(&mut names, EXPORT_NAME)?;
    }
    part.add([header, imports]);
    Ok(())
}

fn sections<'a>(part: &Part<'a>, mut rest: Span<'a>, count: u64, strings: Span<'a>) -> Reading<Table<'a>> {
    let mut table = part.table("sections", b"");
    for _ in 0..count {
        let record = table.numbered(1)?.read(&mut rest, SECTION_HEADER)?;
        let (name, [offset, size]) = (record.bytes("_name"), record.numbers(["offset", "size"]));
        // Stripping an image removes its string table, but may leave long section names that point into it.
        match long_name(name) {
            Some(offset) if !strings.is_empty() => _ = table.text(strings.from(offset), NAME)?,
            _ => _ = table.note(NAME, name),
        }
        table.claim(part.span, offset, if offset == 0 { 0 } else { size })?;
    }
    Ok(table)
}

/// The string table offset in a long section name, which is `/DECIMAL` or `//BASE64`.
fn long_name(name: &[u8]) -> Option<u64> {
    const DIGITS: &[u8] = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    match name.strip_prefix(b"/")? {
        [b'/', digits @ ..] => {
            digits.iter().try_fold(0, |sum, &digit| Some(sum * 64 + memchr::memchr(digit, DIGITS)? as u64))
        }
        digits => str::from_utf8(digits).ok()?.parse().ok(),
    }
}

/// Reads the symbol table, whose records have `size` bytes.
/// Returns the names by symbol index; auxiliary records take up indexes too.
fn symbols<'a>(
    part: &mut Part<'a>,
    mut rest: Span<'a>,
    size: u64,
    strings: Span<'a>,
    sections: &[&'a [u8]],
) -> Reading<Vec<&'a [u8]>> {
    let (mut table, mut auxiliary, mut names) =
        (part.table("symbols", b""), part.table("auxiliary_symbols", b""), Vec::new());
    let (place, absolute) = if size == 20 { (BIG_SYMBOL_PLACE, u32::MAX.into()) } else { (SYMBOL_PLACE, 0xffff) };
    while !rest.is_empty() {
        let index = names.len() as u64;
        table.start()?.note(INDEX, index);
        let name = if rest.bytes.starts_with(&[0; 4]) && !rest.bytes.starts_with(&[0; 8]) {
            let offset = table.next(&mut rest, LONG_NAME)?;
            table.text(strings.from(offset), NAME)?
        } else {
            table.read(&mut rest, SHORT_NAME)?.bytes("name")
        };
        let [address, section] = table.read(&mut rest, place)?.numbers(["address", "section_index"]);
        let [kind, class, count] = table.read(&mut rest, SYMBOL_INFO)?.numbers(["type", "class", "_auxiliary"]);
        let home = match section {
            0 if address != 0 => &b"(common)"[..],
            0 => b"(undefined)",
            _ if section == absolute => b"(absolute)",
            _ if section == absolute - 1 => b"(debug)",
            // An image keeps the symbols of sections that were stripped from it.
            _ => sections.get(section as usize - 1).copied().unwrap_or_default(),
        };
        let mut extra = table.note(SECTION, home).take(&mut rest, count * size)?;
        let layout = match pe::SymbolClass(class as u8) {
            pe::IMAGE_SYM_CLASS_STATIC if kind == 0 => AUXILIARY_SECTION,
            pe::IMAGE_SYM_CLASS_WEAK_EXTERNAL => AUXILIARY_WEAK,
            pe::IMAGE_SYM_CLASS_FILE if !extra.bytes.starts_with(&[0]) => {
                extra = extra.upto(memchr::memchr(0, extra.bytes).map_or(u64::MAX, |end| end as u64));
                AUXILIARY_FILE
            }
            _ => AUXILIARY,
        };
        if count != 0 {
            auxiliary.start()?.note(INDEX, index).note(SYMBOL, name).read(&mut extra, layout)?;
        }
        names.extend((0..=count).map(|_| name));
    }
    part.add([table, auxiliary]);
    Ok(names)
}

fn relocations<'a>(
    part: &mut Part<'a>,
    section: &'a [u8],
    [offset, mut count, flags]: [u64; 3],
    symbols: &[&'a [u8]],
) -> Reading {
    let (mut table, mut rest) = (part.table("relocations", section), part.span.from(offset));
    if count == 0xffff && pe::SectionFlags(flags as u32).contains(pe::IMAGE_SCN_LNK_NRELOC_OVFL) {
        count = part.single("_relocation_count", &mut rest, RELOCATION)?.number("offset").saturating_sub(1);
    }
    for _ in 0..count {
        let index = table.record(&mut rest, RELOCATION)?.number("symbol_index");
        // On ARM and MIPS, a PAIR relocation holds a displacement in place of a symbol index.
        if let Some(&name) = symbols.get(index as usize) {
            table.note(SYMBOL, name);
        } else if !matches!(
            pe::Machine(part.style.machine as u16),
            pe::IMAGE_FILE_MACHINE_ARMNT | pe::IMAGE_FILE_MACHINE_R4000
        ) {
            return Err(table.fault(format!("there is no symbol {index}")));
        }
    }
    part.add([table]);
    Ok(())
}
