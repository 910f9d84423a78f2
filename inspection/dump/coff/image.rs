//! What only a PE image has: the optional header, and the tables that its directories lead to.

use std::collections::BTreeMap;

use object::pe;

use super::layouts::*;
use crate::inspection::dump::field::{ADDRESS, FORWARD, KIND, LIBRARY, Layout, NAME, OFFSET, WORD};
use crate::inspection::dump::model::{Part, Reading, Span, Table};

/// Appends the optional header's fields to `header`, and returns the table of data directories.
pub fn optional_header<'a>(part: &Part<'a>, header: &mut Table<'a>, mut rest: Span<'a>) -> Reading<Table<'a>> {
    header.style.wide =
        header.read(&mut rest, OPTIONAL)?.number("magic") == u64::from(pe::IMAGE_NT_OPTIONAL_HDR64_MAGIC);
    if !header.style.wide {
        header.read(&mut rest, DATA_BASE)?;
    }
    let mut directories = part.table("directories", b"");
    for index in 0..header.next(&mut rest, WINDOWS)?.min(rest.len() / 8) {
        let [offset, size] =
            directories.start()?.note(DIRECTORY_KIND, index).read(&mut rest, DIRECTORY)?.numbers(["address", "size"]);
        // Certificates are not loaded, so their address is an offset in the file.
        if index as usize == pe::IMAGE_DIRECTORY_ENTRY_SECURITY {
            directories.claim(part.span, offset, size)?;
        }
    }
    Ok(directories)
}

/// By address, the bytes of the headers and of each section, and whether they are code.
pub struct Image<'a>(BTreeMap<u64, (Span<'a>, bool)>);

impl<'a> Image<'a> {
    pub fn new(part: &Part<'a>, header: &Table, sections: &Table) -> Self {
        let sections = sections.records().map(|section| {
            let [address, offset, size, flags] = section.numbers(["address", "offset", "size", "flags"]);
            let is_code = pe::SectionFlags(flags as u32).contains(pe::IMAGE_SCN_MEM_EXECUTE);
            (address, (part.span.from(offset).upto(if offset == 0 { 0 } else { size }), is_code))
        });
        Self([(0, (part.span.upto(header.number("headers_size")), false))].into_iter().chain(sections).collect())
    }

    fn at(&self, address: u64) -> Span<'a> {
        self.0.range(..=address).next_back().map(|(start, (bytes, _))| bytes.from(address - start)).unwrap_or_default()
    }

    pub fn read(&self, part: &mut Part<'a>, directories: Table<'a>) -> Reading {
        let places: Vec<_> = directories.records().map(|entry| entry.numbers(["address", "size"])).collect();
        part.add([directories]);
        // A separate debug file keeps the directories, but not the sections that they lead to.
        let present =
            places.into_iter().enumerate().filter(|(_, [address, _])| *address != 0 && !self.at(*address).is_empty());
        for (index, [address, size]) in present {
            let mut rest = self.at(address);
            match index {
                pe::IMAGE_DIRECTORY_ENTRY_EXPORT => self.exports(part, address, size)?,
                pe::IMAGE_DIRECTORY_ENTRY_IMPORT => self.imports(part, rest, IMPORT_LIBRARY, b"")?,
                pe::IMAGE_DIRECTORY_ENTRY_DELAY_IMPORT => {
                    self.imports(part, rest, DELAYED_LIBRARY, b"delayed libraries")?
                }
                pe::IMAGE_DIRECTORY_ENTRY_BASERELOC => base_relocations(part, rest.upto(size))?,
                pe::IMAGE_DIRECTORY_ENTRY_TLS => _ = part.single("tls_header", &mut rest, TLS)?,
                pe::IMAGE_DIRECTORY_ENTRY_DEBUG => {
                    part.array("debug_records", b"", rest.upto(size / 28 * 28), DEBUG)?
                }
                _ => {}
            }
        }
        Ok(())
    }

    fn exports(&self, part: &mut Part<'a>, start: u64, size: u64) -> Reading {
        let mut header = part.table("export_header", b"");
        let [name, first, address_count, name_count, addresses, names, indexes] = header
            .record(&mut self.at(start), EXPORT_HEADER)?
            .numbers(["_name", "first_ordinal", "address_count", "name_count", "_addresses", "_names", "_indexes"]);
        if name != 0 {
            header.text(self.at(name), NAME)?;
        }
        let (mut pointers, mut named) = (part.table("_export_names", b""), BTreeMap::<_, Vec<_>>::new());
        for index in 0..name_count {
            let name = pointers.start()?.next(&mut self.at(names).from(index * 4), WORD)?;
            named.entry(pointers.next(&mut self.at(indexes).from(index * 2), EXPORT_INDEX)?).or_default().push(name);
        }
        let (mut table, mut addresses) = (part.table("exports", b""), self.at(addresses));
        for index in 0..address_count {
            let slot = addresses;
            let address = pointers.start()?.next(&mut addresses, WORD)?;
            let names = named.remove(&index).unwrap_or_else(|| if address == 0 { Vec::new() } else { vec![0] });
            for name in names {
                table.start()?.note(ORDINAL, first + index).read(&mut { slot }, EXPORT_ADDRESS)?;
                if (start..start + size).contains(&address) {
                    table.note(KIND, "forwarder").text(self.at(address), FORWARD)?;
                } else {
                    let is_code = self.0.range(..=address).next_back().is_some_and(|(_, section)| section.1);
                    table.note(KIND, if is_code { "function" } else { "data" });
                }
                if name != 0 {
                    table.text(self.at(name), NAME)?;
                }
            }
        }
        part.add([header, table, pointers]);
        Ok(())
    }

    fn imports(&self, part: &mut Part<'a>, mut rest: Span<'a>, layout: Layout, title: &'a [u8]) -> Reading {
        let (mut libraries, mut table) = (part.table("_libraries", title), part.table("imports", title));
        let word = if part.style.wide { 8 } else { 4 };
        while let [name @ (1..), lookup, slots] =
            libraries.record(&mut rest, layout)?.numbers(["_name", "lookup_table", "address_table"])
        {
            let library = libraries.text(self.at(name), NAME)?;
            let mut lookups = self.at(if lookup == 0 { slots } else { lookup });
            for slot in (slots..).step_by(word) {
                let entry @ 1.. = libraries.next(&mut lookups, IMPORT_LOOKUP)? else { break };
                table.start()?.note(ADDRESS, slot).note(LIBRARY, library);
                if entry >> (word * 8 - 1) == 0 {
                    table.read(&mut self.at(entry), IMPORT_NAME)?;
                } else {
                    table.note(ORDINAL, entry & 0xffff);
                }
            }
        }
        part.add([table, libraries]);
        Ok(())
    }
}

fn base_relocations<'a>(part: &mut Part<'a>, mut rest: Span<'a>) -> Reading {
    let (mut blocks, mut table) = (part.table("_relocation_blocks", b""), part.table("relocations", b""));
    while !rest.is_empty()
        && let [page, size @ (8..)] = blocks.record(&mut rest, BLOCK)?.numbers(["_page", "_size"])
    {
        let mut block = blocks.take(&mut rest, size - 8)?;
        while !block.is_empty() {
            match block.bytes {
                // An entry of type 0 only pads the block.
                [_, 0..0x10, ..] => _ = blocks.read(&mut block, BASE_RELOCATION)?,
                _ => {
                    let offset = table.record(&mut block, BASE_RELOCATION)?.number("_offset");
                    table.note(OFFSET, page + offset);
                }
            }
        }
    }
    part.add([table, blocks]);
    Ok(())
}
