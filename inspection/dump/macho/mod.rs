//! Mach-O: fat files, load commands, symbols and relocations.

mod dyld;
mod layouts;

use layouts::*;
use object::macho::{self, LoadCommandType};

use super::field::{ADDEND, NAME, SECTION, SYMBOL, Style, WORD};
use super::model::{Part, Reading, Record, Span, Table};

/// Reads a fat file's headers, and gives the name and the contents of each slice.
pub fn slices<'a>(part: &mut Part<'a>) -> Reading<Vec<(&'a [u8], Span<'a>)>> {
    let mut rest = part.span;
    part.style = Style { big_endian: true, wide: rest.bytes.get(3) == Some(&0xbf), machine: 0 };
    let (mut table, mut slices) = (part.table("slices", b""), Vec::new());
    let mut end = 0;
    for _ in 0..part.single("header", &mut rest, FAT_HEADER)?.number("slice_count") {
        let [machine, offset, size] = table.record(&mut rest, SLICE)?.numbers(["machine", "offset", "size"]);
        if part.style.wide {
            table.read(&mut rest, WORD)?;
        }
        let name = macho::CpuType(machine as u32).name().unwrap_or("unknown");
        slices.push((name.trim_start_matches("CPU_TYPE_").as_bytes(), table.claim(part.span, offset, size)?));
        end += size;
        if end > part.span.len() {
            return Err(table.fault("the slices overlap"));
        }
    }
    part.add([table]);
    Ok(slices)
}

pub fn read(part: &mut Part) -> Reading {
    let mut rest = part.span;
    let big_endian = rest.bytes.first() == Some(&0xfe);
    part.style = Style { big_endian, wide: rest.bytes.get(if big_endian { 3 } else { 0 }) == Some(&0xcf), machine: 0 };
    let mut header = part.table("header", b"");
    let [machine, count, size] =
        header.record(&mut rest, HEADER)?.numbers(["machine", "command_count", "commands_size"]);
    if part.style.wide {
        header.read(&mut rest, WORD)?;
    }
    (header.style.machine, part.style.machine) = (machine as u32, machine as u32);
    let [commands, segments, sections] = commands(part, header.take(&mut rest, size)?, count)?;
    let position = part.tables.len();

    let of_type =
        |kind: LoadCommandType| commands.records().find(|command| command.number("command") == u64::from(kind.0));
    let homes: Vec<_> = sections.records().map(|section| section.bytes("name")).collect();
    let symbols = symbols(part, of_type(macho::LC_SYMTAB).unwrap_or_default(), &homes)?;
    let dynamic = of_type(macho::LC_DYSYMTAB).unwrap_or_default();
    let of_sections = sections.records().map(|it| (it.bytes("name"), it.numbers(["_relocations", "relocation_count"])));
    let external = (&b"external"[..], dynamic.numbers(["external_relocations", "external_relocation_count"]));
    let local = (&b"local"[..], dynamic.numbers(["local_relocations", "local_relocation_count"]));
    for (title, place) in of_sections.chain([external, local]) {
        relocations(part, title, place, &symbols, &homes)?;
    }
    indirect_symbols(part, dynamic, &symbols)?;
    dyld::read(part, &commands, &segments, &sections)?;
    let later = part.tables.split_off(position);
    part.add([header, commands, segments, sections]);
    part.tables.extend(later);
    Ok(())
}

/// The tables of commands, segments and sections.
fn commands<'a>(part: &Part<'a>, mut rest: Span<'a>, count: u64) -> Reading<[Table<'a>; 3]> {
    let [mut table, mut segments, mut sections] =
        ["commands", "segments", "sections"].map(|kind| part.table(kind, b""));
    for _ in 0..count {
        let [kind, size] = table.record(&mut { rest }, COMMAND)?.numbers(["command", "_size"]);
        if size < 8 {
            return Err(table.fault(format!("a command cannot have {size} bytes")));
        }
        let (kind, whole) = (LoadCommandType(kind as u32), table.take(&mut rest, size)?);
        let mut body = whole.from(8);
        let fields = table.read(&mut body, of_command(kind))?;
        let [name, offset, size, tools, options] =
            fields.numbers(["_name", "offset", "size", "tool_count", "option_count"]);
        table.claim(part.span, offset, size)?;
        if name != 0 {
            table.text(whole.from(name), NAME)?;
        }
        (0..tools).try_for_each(|_| table.read(&mut body, TOOL).map(drop))?;
        if options != 0 {
            let words: Reading<Vec<_>> =
                (0..options).map(|_| Ok(table.read(&mut body, OPTION)?.bytes("_option"))).collect();
            table.note(NAME, words?.join(&b' '));
        }
        if matches!(kind, macho::LC_SEGMENT | macho::LC_SEGMENT_64) {
            let segment = segments.numbered(0)?.read(&mut body, SEGMENT)?;
            let [offset, size, count] = segment.numbers(["offset", "file_size", "section_count"]);
            table.note(NAME, segment.bytes("name"));
            segments.claim(part.span, offset, size)?;
            for _ in 0..count {
                let [offset, own_size] =
                    sections.numbered(1)?.read(&mut body, SECTION_HEADER)?.numbers(["offset", "size"]);
                if part.style.wide {
                    sections.read(&mut body, WORD)?;
                }
                sections.claim(part.span, offset, if offset == 0 || size == 0 { 0 } else { own_size })?;
            }
        }
    }
    Ok([table, segments, sections])
}

fn symbols<'a>(part: &mut Part<'a>, command: Record, sections: &[&'a [u8]]) -> Reading<Vec<&'a [u8]>> {
    let [offset, count, strings, size] = command.numbers(["symbols", "symbol_count", "strings", "strings_size"]);
    let strings = part.table("strings_header", b"").claim(part.span, strings, size)?;
    let (mut table, mut rest, mut names) = (part.table("symbols", b""), part.span.from(offset), Vec::new());
    for _ in 0..count {
        let symbol = table.numbered(0)?.read(&mut rest, NLIST)?;
        let [name, kind, section, address] = symbol.numbers(["_name", "type", "section_index", "address"]);
        let home = match macho::SymbolType(kind as u8 & 0xee) {
            macho::N_UNDF if address != 0 => &b"(common)"[..],
            macho::N_UNDF => b"(undefined)",
            macho::N_ABS => b"(absolute)",
            macho::N_SECT => table.pick(sections, section.saturating_sub(1), "section after number")?,
            _ => b"",
        };
        table.note(SECTION, home);
        names.push(if name == 0 { &[][..] } else { table.text(strings.from(name), NAME)? });
    }
    part.add([table]);
    Ok(names)
}

fn relocations<'a>(
    part: &mut Part<'a>,
    title: &'a [u8],
    [offset, count]: [u64; 2],
    symbols: &[&'a [u8]],
    sections: &[&'a [u8]],
) -> Reading {
    let (mut table, mut rest) = (part.table("relocations", title), part.span.from(offset));
    let Style { big_endian, wide, machine } = part.style;
    for _ in 0..count {
        if !wide && rest.bytes.get(if big_endian { 0 } else { 3 }).is_some_and(|top| top & 0x80 != 0) {
            table.record(&mut rest, SCATTERED_RELOCATION)?;
            continue;
        }
        let record = table.record(&mut rest, if big_endian { BIG_ENDIAN_RELOCATION } else { RELOCATION })?;
        let [index, external, kind] = record.numbers(["symbol_index", "external", "type"]);
        let is_arm64 = matches!(macho::CpuType(machine), macho::CPU_TYPE_ARM64 | macho::CPU_TYPE_ARM64_32);
        if is_arm64 && kind == u64::from(macho::ARM64_RELOC_ADDEND.0) {
            table.note(ADDEND, ((index << 40) as i64 >> 40) as u64);
        } else if external != 0 {
            table.note_symbol(symbols, index)?;
        } else if let Some(&name) = sections.get((index as usize).wrapping_sub(1)) {
            table.note(SYMBOL, name);
        }
    }
    part.add([table]);
    Ok(())
}

fn indirect_symbols<'a>(part: &mut Part<'a>, command: Record, symbols: &[&'a [u8]]) -> Reading {
    let (mut table, mut rest) = (part.table("indirect_symbols", b""), part.span.from(command.number("indirect")));
    for _ in 0..command.number("indirect_count") {
        let name = match table.numbered(0)?.next(&mut rest, INDIRECT)? {
            0x8000_0000.. => &b"(local)"[..],
            0x4000_0000.. => b"(absolute)",
            index => table.pick(symbols, index, "symbol")?,
        };
        table.note(SYMBOL, name);
    }
    part.add([table]);
    Ok(())
}
