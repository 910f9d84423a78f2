//! WebAssembly's custom sections: symbols, relocations, names and features.

use object::wasm;

use super::layouts::*;
use super::{Imports, Section, list};
use crate::inspection::dump::field::{KIND, Layout, NAME};
use crate::inspection::dump::model::{Part, Reading, Span, Table};

pub fn read<'a>(part: &mut Part<'a>, sections: &[Section<'a>], imports: &Imports<'a>) -> Reading {
    let mut symbols = Vec::new();
    let custom = || sections.iter().filter(|section| section.id.0 == 0);
    // A linked module has no symbol table, so its `name` section is shown as its symbols.
    let names = if custom().any(|section| section.name == b"linking") { "names" } else { "symbols" };
    for &Section { name, contents: mut rest, .. } in custom() {
        match name {
            b"linking" => {
                part.single("_linking_header", &mut rest, COUNT)?;
                subsections(part, name, rest, |part, id, rest| match id {
                    5 => plain(part, "segment_names", rest, SEGMENT_INFO),
                    6 => plain(part, "constructors", rest, CONSTRUCTOR),
                    7 => list(part, ("groups", b"", None), rest, |table, rest| {
                        (0..table.next(rest, COMDAT)?).try_for_each(|_| table.read(rest, COMDAT_MEMBER).map(drop))
                    }),
                    8 => list(part, ("symbols", name, Some(0)), rest, |table, rest| {
                        symbol(table, rest, sections, imports).map(|name| symbols.push(name))
                    }),
                    _ => Ok(()),
                })?;
            }
            b"name" => subsections(part, name, rest, |part, id, rest| {
                let kinds = [(1, "function"), (7, "global"), (9, "segment")];
                let Some((_, kind)) = kinds.into_iter().find(|(known, _)| *known == id) else { return Ok(()) };
                list(part, (names, name, None), rest, |table, rest| {
                    table.note(KIND, kind).read(rest, NAMED_ITEM).map(drop)
                })
            })?,
            b"dylink.0" => subsections(part, name, rest, |part, id, rest| match id {
                1 => part.array("dylink", b"", *rest, DYLINK),
                2 => plain(part, "libraries", rest, TEXT),
                _ => Ok(()),
            })?,
            b"target_features" => plain(part, "features", &mut rest, FEATURE)?,
            _ => {}
        }
    }
    for section in custom().filter(|section| section.name.starts_with(b"reloc.")) {
        let mut rest = section.contents;
        part.single("_relocated_header", &mut rest, COUNT)?;
        list(part, ("relocations", section.name, None), &mut rest, |table, rest| relocation(table, rest, &symbols))?;
    }
    Ok(())
}

fn plain<'a>(part: &mut Part<'a>, kind: &'static str, rest: &mut Span<'a>, layout: Layout) -> Reading {
    list(part, (kind, b"", Some(0)), rest, |table, rest| table.read(rest, layout).map(drop))
}

fn subsections<'a>(
    part: &mut Part<'a>,
    name: &'a [u8],
    mut rest: Span<'a>,
    mut each: impl FnMut(&mut Part<'a>, u64, &mut Span<'a>) -> Reading,
) -> Reading {
    let mut table = part.table("_subsections", name);
    while !rest.is_empty() {
        let [id, size] = table.record(&mut rest, SUBSECTION)?.numbers(["_type", "_size"]);
        each(part, id, &mut table.take(&mut rest, size)?)?;
    }
    part.add([table]);
    Ok(())
}

/// Reads a symbol, and gives its name.
fn symbol<'a>(
    table: &mut Table<'a>,
    rest: &mut Span<'a>,
    sections: &[Section<'a>],
    imports: &Imports<'a>,
) -> Reading<&'a [u8]> {
    let [kind, flags] = table.read(rest, SYMBOL_INFO)?.numbers(["type", "flags"]);
    let flags = wasm::SymbolFlags(flags as u32);
    let is_defined = !flags.contains(wasm::SYM_UNDEFINED);
    let name = match table.pick(&["function", "data", "global", "section", "tag", "table"], kind, "kind of symbol")? {
        "data" => {
            let name = table.read(rest, TEXT)?.bytes("name");
            if is_defined {
                table.read(rest, if flags.0 & 3 == 3 { COMMON_SYMBOL } else { DATA_SYMBOL })?;
            }
            return Ok(name);
        }
        "section" => table.next(rest, ITEM).and_then(|index| table.pick(sections, index, "section"))?.name,
        kind => {
            let index = table.next(rest, ITEM)?;
            if is_defined || flags.contains(wasm::SYM_EXPLICIT_NAME) {
                return Ok(table.read(rest, TEXT)?.bytes("name"));
            }
            let imports =
                KINDS.iter().zip(imports).find(|(known, _)| **known == kind).map_or(&[][..], |(_, names)| names);
            table.pick(imports, index, "import")?
        }
    };
    table.note(NAME, name);
    Ok(name)
}

fn relocation<'a>(table: &mut Table<'a>, rest: &mut Span<'a>, symbols: &[&'a [u8]]) -> Reading {
    let [kind, index] = table.read(rest, RELOCATION)?.numbers(["type", "symbol_index"]);
    let kind = wasm::RelocationType(kind as u8);
    if kind.has_addend() {
        table.read(rest, RELOCATION_ADDEND)?;
    }
    if kind != wasm::R_WASM_TYPE_INDEX_LEB {
        table.note_symbol(symbols, index)?;
    }
    Ok(())
}
