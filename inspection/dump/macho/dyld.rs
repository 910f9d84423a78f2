//! What dyld reads: the export trie, and fix-ups, either as rebase and bind opcodes or as chained fix-ups.

use std::collections::HashSet;

use indexmap::IndexSet;
use object::macho::{self, LoadCommandType};

use super::layouts::*;
use crate::inspection::dump::field::{ADDEND, FORWARD, KIND, LIBRARY, NAME, OFFSET, SYMBOL, WORD};
use crate::inspection::dump::model::{Part, Reading, Span, Table};

struct Loader<'p, 'a> {
    part: &'p mut Part<'a>,
    /// The address and the bytes of each segment.
    segments: Vec<(u64, Span<'a>)>,
    libraries: Vec<&'a [u8]>,
    imports: IndexSet<(&'a [u8], &'a [u8])>,
}

/// What a pointer is bound to.
#[derive(Clone, Copy, Default)]
struct Import<'a> {
    library: i64,
    name: &'a [u8],
    addend: u64,
}

pub fn read<'a>(part: &mut Part<'a>, commands: &Table<'a>, segments: &Table<'a>, sections: &Table<'a>) -> Reading {
    let kind = |command: u64| LoadCommandType(command as u32);
    let file = part.span;
    let segments = segments.records().map(|segment| segment.numbers(["address", "offset", "file_size"]));
    let segments = segments.map(|[address, offset, size]| (address, file.from(offset).upto(size))).collect();
    let libraries = commands.records().filter(|command| is_library(kind(command.number("command"))));
    let libraries = libraries.map(|command| command.bytes("name")).collect();
    let mut loader = Loader { part, segments, libraries, imports: IndexSet::new() };
    for command in commands.records() {
        let place = loader.part.table("loader_header", b"");
        let data = |offset, size| place.claim(file, command.number(offset), command.number(size));
        match kind(command.number("command")) {
            macho::LC_DYLD_INFO | macho::LC_DYLD_INFO_ONLY => {
                loader.program(data("rebases", "rebases_size")?, "rebase")?;
                loader.program(data("binds", "binds_size")?, "bind")?;
                loader.program(data("weak_binds", "weak_binds_size")?, "weak_bind")?;
                loader.program(data("lazy_binds", "lazy_binds_size")?, "lazy_bind")?;
                loader.exports(data("exports", "exports_size")?, sections)?;
            }
            macho::LC_DYLD_EXPORTS_TRIE => loader.exports(data("offset", "size")?, sections)?,
            macho::LC_DYLD_CHAINED_FIXUPS if command.number("size") != 0 => loader.chains(data("offset", "size")?)?,
            _ => {}
        }
    }
    let mut imports = loader.part.table("imports", b"");
    for (library, name) in loader.imports {
        imports.start()?.note(LIBRARY, library).note(NAME, name);
    }
    part.add([imports]);
    Ok(())
}

impl<'a> Loader<'_, 'a> {
    fn library(&self, table: &Table, ordinal: i64) -> Reading<&'a [u8]> {
        match ordinal {
            0 => Ok(b"(self)"),
            -1 => Ok(b"(executable)"),
            -2 => Ok(b"(any)"),
            -3 => Ok(b"(weak)"),
            _ => table.pick(&self.libraries, (ordinal as u64).wrapping_sub(1), "library after number"),
        }
    }

    fn bind(&mut self, table: &mut Table<'a>, import: Import<'a>) -> Reading {
        let library = self.library(table, import.library)?;
        table.note(ADDEND, import.addend).note(LIBRARY, library).note(SYMBOL, import.name);
        self.imports.insert((library, import.name));
        Ok(())
    }

    /// Interprets a stream of rebase or bind opcodes. The two kinds number the same operations differently.
    fn program(&mut self, mut rest: Span<'a>, kind: &'static str) -> Reading {
        let (mut code, mut table) =
            (self.part.table("_opcodes", kind.as_bytes()), self.part.table("relocations", kind.as_bytes()));
        let word: u64 = if self.part.style.wide { 8 } else { 4 };
        let (mut address, mut import) =
            (0_u64, Import { library: if kind == "weak_bind" { -3 } else { 0 }, ..Import::default() });
        while !rest.is_empty() {
            let [opcode, small] = code.record(&mut rest, OPCODE)?.numbers(["_opcode", "_immediate"]);
            let mut operand = || code.next(&mut rest, ULEB);
            // How many pointers this opcode fixes up, the bytes to skip after each, and the bytes to skip at the end.
            let (mut count, mut gap, mut step) = (0, 0, 0);
            match (kind == "rebase", opcode) {
                (_, 0) if kind != "lazy_bind" => break,
                (_, 0) | (true, 1) | (false, 5) => {}
                (true, 2) | (false, 7) => {
                    (step, address) = (operand()?, code.pick(&self.segments, small, "segment")?.0)
                }
                (true, 3) | (false, 8) => step = operand()?,
                (true, 4) => step = small * word,
                (true, 5) => count = small,
                (true, 6) => count = operand()?,
                (true, 7) | (false, 10) => (count, gap) = (1, operand()?),
                (true, 8) | (false, 12) => (count, gap) = (operand()?, operand()?),
                (false, 1) => import.library = small as i64,
                (false, 2) => import.library = operand()? as i64,
                (false, 3) => import.library = if small == 0 { 0 } else { small as i64 - 16 },
                (false, 4) => import.name = code.read(&mut rest, NAME)?.bytes("name"),
                (false, 6) => import.addend = code.next(&mut rest, SLEB)?,
                (false, 9) => count = 1,
                (false, 11) => (count, gap) = (1, small * word),
                // BIND_OPCODE_THREADED, of early arm64e, is not decoded.
                (false, 13) => break,
                _ => return Err(code.fault(format!("there is no opcode {:#x}", opcode << 4))),
            }
            for _ in 0..count {
                table.start()?.note(OFFSET, address).note(KIND, kind);
                if kind != "rebase" {
                    self.bind(&mut table, import)?;
                }
                address = address.wrapping_add(word).wrapping_add(gap);
            }
            address = address.wrapping_add(step);
        }
        self.part.add([table, code]);
        Ok(())
    }

    fn exports(&mut self, trie: Span<'a>, sections: &Table) -> Reading {
        let (mut nodes, mut table) = (self.part.table("_export_trie", b""), self.part.table("exports", b""));
        let base = self.segments.iter().find(|(_, bytes)| !bytes.is_empty()).map_or(0, |segment| segment.0);
        let code = sections.records().filter(|section| section.number("flags") & 0x8000_0400 != 0);
        let code: Vec<_> = code.take(255).map(|section| section.numbers(["address", "size"])).collect();
        // Names share prefixes, so a small damaged trie could exhaust memory. This caps their total length.
        let mut room = trie.bytes.len().saturating_mul(1 << 10);
        // Each node to visit, with the length of its parent's name and the label that leads to it.
        let (mut pending, mut seen, mut name) =
            (Vec::from_iter((!trie.is_empty()).then_some((0, 0, &[][..]))), HashSet::new(), Vec::new());
        while let Some((offset, length, label)) = pending.pop() {
            name.truncate(length);
            name.extend_from_slice(label);
            let mut rest = trie.from(offset);
            let size = nodes.start()?.next(&mut rest, ULEB)?;
            if !seen.insert(offset) {
                return Err(nodes.fault("two edges lead to it"));
            }
            let mut export = nodes.take(&mut rest, size)?;
            if size != 0 {
                let flags = table.start()?.next(&mut export, EXPORT_FLAGS)?;
                if flags & macho::EXPORT_SYMBOL_FLAGS_REEXPORT.0 != 0 {
                    let ordinal = table.next(&mut export, ULEB)?;
                    let library = self.library(&table, ordinal as i64)?;
                    table.note(KIND, "forwarder").note(LIBRARY, library).read(&mut export, FORWARD)?;
                } else {
                    let address = base.wrapping_add(table.next(&mut export, EXPORT_ADDRESS)?);
                    let is_code = code.iter().any(|[start, size]| address.wrapping_sub(*start) < *size);
                    let kind = if is_code { "function" } else { "data" };
                    table.note(KIND, if flags & 3 == 1 { "tls" } else { kind });
                    if flags & macho::EXPORT_SYMBOL_FLAGS_STUB_AND_RESOLVER.0 != 0 {
                        table.read(&mut export, RESOLVER)?;
                    }
                }
                room = room.checked_sub(name.len()).ok_or_else(|| table.fault("the names are past any real length"))?;
                table.note(NAME, name.clone());
            }
            let first = pending.len();
            for _ in 0..nodes.next(&mut rest, BYTE)? {
                let edge = nodes.read(&mut rest, EDGE)?;
                pending.push((edge.number("_child"), name.len(), edge.bytes("_label")));
            }
            pending[first..].reverse();
        }
        self.part.add([table, nodes]);
        Ok(())
    }

    fn chains(&mut self, all: Span<'a>) -> Reading {
        let (mut index, mut table) =
            (self.part.table("_chained_fixups", b""), self.part.table("relocations", b"chains"));
        let header = index.record(&mut { all }, FIXUPS)?;
        let [starts, imports, names] = header.numbers(["_starts", "_imports", "_names"]);
        let [count, format] = header.numbers(["_import_count", "_import_format"]);
        let (mut rest, mut imports) = (all.from(imports), Vec::new());
        for _ in 0..count {
            let [library, name] =
                index.record(&mut rest, if format == 3 { IMPORT_64 } else { IMPORT })?.numbers(["_library", "_name"]);
            if format == 2 {
                index.read(&mut rest, IMPORT_ADDEND)?;
            }
            // The field was sign-extended, but only its top 15 values are special negative ordinals.
            let library =
                if (library as i64) < -15 { library & if format == 3 { 0xffff } else { 0xff } } else { library };
            let name = index.text(all.from(names + name), NAME)?;
            imports.push(Import { library: library as i64, name, addend: index.number("_addend") });
        }
        let mut offsets = all.from(starts);
        for segment in 0..index.start()?.next(&mut offsets, WORD)? {
            let offset @ 1.. = index.start()?.next(&mut offsets, WORD)? else { continue };
            let (segment, mut rest) = (index.pick(&self.segments, segment, "segment")?, all.from(starts + offset));
            let [page_size, format, pages] =
                index.read(&mut rest, STARTS)?.numbers(["_page_size", "_format", "_page_count"]);
            for page in 0..pages {
                if let start @ ..0x8000 = index.start()?.next(&mut rest, PAGE_START)? {
                    self.chain(&mut table, segment, page * page_size + start, format, &imports)?;
                }
            }
        }
        self.part.add([table, index]);
        Ok(())
    }

    /// Follows one fix-up chain. The pointer formats of kernels, firmware and 32-bit images are not decoded.
    fn chain(
        &mut self,
        table: &mut Table<'a>,
        segment: (u64, Span<'a>),
        mut offset: u64,
        format: u64,
        imports: &[Import<'a>],
    ) -> Reading {
        let (rebase, bind, stride, bind_bit) = match macho::DyldChainedPtrFormat(format as u16) {
            macho::DYLD_CHAINED_PTR_64 | macho::DYLD_CHAINED_PTR_64_OFFSET => (REBASE_64, BIND_64, 4, 0x80),
            macho::DYLD_CHAINED_PTR_ARM64E
            | macho::DYLD_CHAINED_PTR_ARM64E_USERLAND
            | macho::DYLD_CHAINED_PTR_ARM64E_USERLAND24 => (REBASE_ARM64E, BIND_ARM64E, 8, 0x40),
            _ => return Ok(()),
        };
        loop {
            let mut link = segment.1.from(offset);
            let binds = link.bytes.get(7).is_some_and(|top| top & bind_bit != 0);
            let (kind, layout) = if binds { ("bind", bind) } else { ("rebase", rebase) };
            table.start()?.note(OFFSET, segment.0.wrapping_add(offset)).note(KIND, kind).read(&mut link, layout)?;
            let [next, import, addend, kind] = table.last().numbers(["_next", "_import", "_addend", "_kind"]);
            if binds {
                // An authenticated arm64e bind (kind 3) holds its signing data in place of an addend.
                let (import, addend) = (table.pick(imports, import, "import")?, if kind == 3 { 0 } else { addend });
                self.bind(table, Import { addend: import.addend.wrapping_add(addend), ..import })?;
            }
            if next == 0 {
                return Ok(());
            }
            offset += next * stride;
        }
    }
}
