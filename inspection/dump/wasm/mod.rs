//! WebAssembly: the sections, and those of them that the standard defines.

mod custom;
mod layouts;

use layouts::*;
use object::wasm;

use super::field::{INDEX, NAME, OFFSET, WORD};
use super::model::{Part, Reading, Span, Table};

const STANDARD: [&str; 14] = [
    "custom",
    "type",
    "import",
    "function",
    "table",
    "memory",
    "global",
    "export",
    "start",
    "element",
    "code",
    "data",
    "data_count",
    "tag",
];

#[derive(Clone, Copy)]
struct Section<'a> {
    id: wasm::SectionId,
    name: &'a [u8],
    contents: Span<'a>,
}

/// The names of the imports of each of `KINDS`. Imports come first in their kind's index space.
type Imports<'a> = [Vec<&'a [u8]>; KINDS.len()];

pub fn read(part: &mut Part) -> Reading {
    let (mut table, mut rest, mut sections) = (part.table("sections", b""), part.span, Vec::new());
    part.single("header", &mut rest, HEADER)?;
    while !rest.is_empty() {
        let [id, size] = table.numbered(0)?.read(&mut rest, SECTION_HEADER)?.numbers(["type", "size"]);
        let mut contents = table.note(OFFSET, rest.at - part.span.at).take(&mut rest, size)?;
        let name = match table.pick(&STANDARD, id, "kind of section")? {
            "custom" => table.read(&mut contents, TEXT)?.bytes("name"),
            name => table.note(NAME, name).last().bytes("name"),
        };
        sections.push(Section { id: wasm::SectionId(id as u8), name, contents });
    }
    part.add([table]);
    let mut imports = Imports::default();
    for section in sections.iter().filter(|section| section.id.0 != 0) {
        standard(part, section, &mut imports)?;
    }
    let count = |kind| part.tables.iter().filter(|table| table.kind == kind).map(Table::len).sum::<u64>();
    let (declared, bodies) = (count("_functions"), count("functions"));
    if declared != bodies {
        return Err(format!("code: {declared} functions are declared, but {bodies} have a body"));
    }
    custom::read(part, &sections, &imports)
}

/// Reads a count and then so many records, which are numbered from `first` if they have indexes.
fn list<'a>(
    part: &mut Part<'a>,
    (kind, title, first): (&'static str, &'a [u8], Option<usize>),
    rest: &mut Span<'a>,
    mut each: impl FnMut(&mut Table<'a>, &mut Span<'a>) -> Reading,
) -> Reading {
    let (mut counter, mut table) = (part.table("_count_header", kind.as_bytes()), part.table(kind, title));
    for index in 0..counter.start()?.next(rest, COUNT)? {
        table.start()?;
        first.map(|first| table.note(INDEX, first as u64 + index));
        each(&mut table, rest)?;
    }
    part.add([table, counter]);
    Ok(())
}

fn standard<'a>(part: &mut Part<'a>, section: &Section<'a>, imports: &mut Imports<'a>) -> Reading {
    let (rest, start) = (&mut { section.contents }, section.contents.at);
    let numbered = |kind, space: usize| (kind, &[][..], Some(imports[space].len()));
    match section.name {
        b"type" => types(part, rest),
        b"import" => list(part, ("imports", b"", None), rest, |table, rest| {
            let import = table.read(rest, IMPORT)?;
            let (name, kind) = (import.bytes("name"), import.number("kind"));
            table.pick(&KINDS, kind, "kind of import")?;
            imports[kind as usize].push(name);
            item_type(table, rest, kind as usize)
        }),
        b"function" => list(part, numbered("_functions", 0), rest, |table, rest| item_type(table, rest, 0)),
        b"table" => list(part, numbered("tables", 1), rest, |table, rest| {
            let has_initial = rest.bytes.starts_with(&[0x40, 0]);
            *rest = rest.from(if has_initial { 2 } else { 0 });
            item_type(table, rest, 1)?;
            if has_initial { expression(table, rest) } else { Ok(()) }
        }),
        b"memory" => list(part, numbered("memories", 2), rest, |table, rest| item_type(table, rest, 2)),
        b"global" => list(part, numbered("globals", 3), rest, |table, rest| {
            item_type(table, rest, 3)?;
            expression(table, rest)
        }),
        b"tag" => list(part, numbered("tags", 4), rest, |table, rest| item_type(table, rest, 4)),
        b"export" => list(part, ("exports", b"", None), rest, |table, rest| table.read(rest, EXPORT).map(drop)),
        b"start" => part.single("start_header", rest, START).map(drop),
        b"data_count" => part.single("_data_count", rest, COUNT).map(drop),
        b"code" => list(part, numbered("functions", 0), rest, |table, rest| payload(table, rest, start)),
        b"data" => list(part, ("segments", b"", Some(0)), rest, |table, rest| {
            let mode = table.next(rest, MODE)?;
            if mode == 2 {
                table.read(rest, MEMORY)?;
            }
            if mode != 1 {
                expression(table, rest)?;
            }
            payload(table, rest, start)
        }),
        _ => Ok(()),
    }
}

/// Skips a length-prefixed body, noting its offset from the section's `start`, as relocations and DWARF count it.
fn payload<'a>(table: &mut Table<'a>, rest: &mut Span<'a>, start: u64) -> Reading {
    let size = table.next(rest, LENGTH)?;
    table.note(OFFSET, rest.at - start).take(rest, size).map(drop)
}

/// Reads the type section, stopping at the first type that is not a plain function type.
fn types<'a>(part: &mut Part<'a>, rest: &mut Span<'a>) -> Reading {
    let mut table = part.table("types", b"");
    let count = part.single("_count_header", rest, COUNT)?.number("_count");
    while table.len() < count && rest.bytes.first().is_none_or(|form| *form == 0x60) {
        table.numbered(0)?.read(rest, BYTE)?;
        let mut lists = [Vec::new(), Vec::new()];
        for list in &mut lists {
            for _ in 0..table.next(rest, COUNT)? {
                let code = table.next(rest, BYTE)?;
                heap_type(&mut table, rest, code)?;
                list.push(type_name(code).unwrap_or("ref"));
            }
        }
        table.note(SIGNATURE, format!("({}) -> ({})", lists[0].join(", "), lists[1].join(", ")));
    }
    part.add([table]);
    Ok(())
}

/// Reads the heap type that follows `code`, if `code` is `ref` or `ref null`.
fn heap_type<'a>(table: &mut Table<'a>, rest: &mut Span<'a>, code: u64) -> Reading {
    if matches!(code, 0x63 | 0x64) { table.read(rest, SLEB).map(drop) } else { Ok(()) }
}

/// The type of an item of one of the `KINDS`.
fn item_type<'a>(table: &mut Table<'a>, rest: &mut Span<'a>, kind: usize) -> Reading {
    if matches!(KINDS[kind], "table" | "global") {
        let code = table.next(rest, VALUE_TYPE)?;
        heap_type(table, rest, code)?;
    }
    let layout = match KINDS[kind] {
        "function" => TYPE_INDEX,
        "global" => MUTABLE,
        "tag" => TAG,
        _ => LIMITS,
    };
    let limits = table.read(rest, layout)?.number("limits");
    let mut present = [(1, MAXIMUM), (8, PAGE_SIZE)].into_iter().filter(|(bit, _)| limits & bit != 0);
    present.try_for_each(|(_, layout)| table.read(rest, layout).map(drop))
}

/// A constant expression.
fn expression<'a>(table: &mut Table<'a>, rest: &mut Span<'a>) -> Reading {
    let mut words = Vec::new();
    loop {
        words.push(match table.next(rest, BYTE)? {
            0x0b => break,
            0x41 | 0x42 => (table.next(rest, SLEB)? as i64).to_string(),
            0x43 => f32::from_bits(table.next(rest, WORD)? as u32).to_string(),
            0x44 => f64::from_bits(table.next(rest, FLOAT_64)?).to_string(),
            0x23 => format!("global.get {}", table.next(rest, COUNT)?),
            0xd2 => format!("ref.func {}", table.next(rest, COUNT)?),
            0xd0 => table.read(rest, SLEB).map(|_| "ref.null".into())?,
            0xfd => table.read(rest, VECTOR).map(|_| "v128.const".into())?,
            0x6a | 0x7c => "add".into(),
            0x6b | 0x7d => "sub".into(),
            0x6c | 0x7e => "mul".into(),
            0xfb => {
                let opcode = table.next(rest, COUNT)?;
                let operands = if opcode == 8 { 2 } else { u8::from(opcode < 8) };
                (0..operands).try_for_each(|_| table.read(rest, COUNT).map(drop))?;
                format!("gc {opcode}")
            }
            opcode => return Err(table.fault(format!("opcode {opcode:#x} is not constant"))),
        });
    }
    table.note(INITIAL, words.join(", "));
    Ok(())
}
