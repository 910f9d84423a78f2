//! A shared object that holds a library's name and exports and nothing else, for clients to link against.
//!
//! Its bytes change only when the interface does, so a build tool need not relink the clients. That is why the symbols
//! get addresses of their own, in order of name, and functions no size.

use std::collections::HashMap;

use object::elf::{self, SectionFlags, SymbolInfo, SymbolOther};
use object::write::elf::{FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader, Sym};

use super::{Encoder, Entry, Needs, Request, Row, Strings, Tables, Version};
use crate::model::error::{Error, Result};

/// What a client's link has to know about an export.
#[derive(Clone, Copy)]
pub struct Definition {
    pub info: SymbolInfo,
    pub other: SymbolOther,
    pub home: Home,
    /// Aliases of one variable have the same address, so that one copy relocation serves them all. For an absolute
    /// symbol, its value.
    pub address: u64,
    pub size: u64,
    /// A power of two.
    pub align: u64,
}

/// The kind of section that an export lies in. `Constant` is for an absolute symbol, which has none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum Home {
    Code,
    ReadOnly,
    Writable,
    ThreadLocal,
    Constant,
}

const HOMES: [(Home, &str, SectionFlags); 4] = [
    (Home::Code, ".text", elf::SHF_EXECINSTR),
    (Home::ReadOnly, ".rodata", SectionFlags(0)),
    (Home::Writable, ".bss", elf::SHF_WRITE),
    (Home::ThreadLocal, ".tbss", SectionFlags(elf::SHF_WRITE.0 | elf::SHF_TLS.0)),
];
/// The section indexes of `.dynstr` and `.dynsym`, for other sections' `sh_link`.
const STRINGS: u32 = HOMES.len() as u32 + 1;
const SYMBOLS: u32 = STRINGS + 1;
const SEGMENTS: u32 = 3;
const PAGE: u64 = 1 << 16;

pub struct Export<'a> {
    pub name: &'a [u8],
    pub version: Version,
    pub symbol: Definition,
}

/// `request.name` becomes the soname. `header` gives the ABI's flags.
pub fn write(request: Request<'_>, header: &FileHeader, mut exports: Vec<Export<'_>>) -> Result<Vec<u8>> {
    exports.sort_by_key(|export| export.name);
    let homes = assign_addresses(&mut exports);
    let mut strings = Strings::default();
    let name = strings.add(request.name);
    let request = Request { gnu_hash: false, sysv_hash: true, ..request };
    let entry =
        |index: usize| Entry { version: exports[index].version, is_findable: true, symbol: exports[index].symbol };
    let mut tables =
        Tables::build(request, exports.len(), |index| exports[index].name, entry, &Needs::new(request), strings)?;
    tables.strings.extend(exports.iter().flat_map(|export| export.name.iter().chain(&[0])));

    let encoder = request.encoder;
    let headers_size = encoder.file_header_size() + u64::from(SEGMENTS) * encoder.program_header_size();
    let mut file = File { bytes: vec![0; headers_size as usize], names: Strings::default(), sections: Vec::new() };
    for (&(_, name, flags), home) in HOMES.iter().zip(homes) {
        file.add(name, SectionHeader { sh_flags: flags | elf::SHF_ALLOC, ..home }, &[]);
    }
    let dynamic = file.add_tables(encoder, &tables, name).map_err(Error::internal)?;
    file.finish(encoder, header, dynamic).map_err(Error::usage)
}

/// Gives each export a stub address, and returns the section header for each of `HOMES`. The sections start at 1 GiB,
/// clear of the dynamic tables, whose size is not yet known.
fn assign_addresses(exports: &mut [Export<'_>]) -> [SectionHeader; HOMES.len()] {
    let mut next: u64 = 1 << 30;
    HOMES.map(|(home, ..)| {
        let symbols = exports.iter().map(|export| &export.symbol).filter(|symbol| symbol.home == home);
        let (mut seen, align) = (HashMap::new(), symbols.map(|symbol| symbol.align).fold(1, u64::max));
        let start = next.next_multiple_of(PAGE.max(align));
        next = start;
        for symbol in exports.iter_mut().map(|export| &mut export.symbol).filter(|symbol| symbol.home == home) {
            let mut place = |size: u64| {
                let address = next.next_multiple_of(symbol.align);
                next = address + size.clamp(1, u32::MAX.into());
                address - if home == Home::ThreadLocal { start } else { 0 }
            };
            (symbol.address, symbol.size) = match home {
                Home::Code => (place(1), 0),
                _ => (*seen.entry(symbol.address).or_insert_with(|| place(symbol.size)), symbol.size),
            };
        }
        let sh_type = elf::SHT_NOBITS;
        SectionHeader { sh_type, sh_addr: start, sh_size: next - start, sh_addralign: align, ..Default::default() }
    })
}

struct File {
    bytes: Vec<u8>,
    names: Strings,
    sections: Vec<SectionHeader>,
}

impl File {
    fn add(&mut self, name: &str, mut header: SectionHeader, bytes: &[u8]) -> u64 {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        (header.sh_name, header.sh_offset) = (self.names.add(name.as_bytes()), self.bytes.len() as u64);
        if header.sh_type != elf::SHT_NOBITS {
            header.sh_size = bytes.len() as u64;
            header.sh_addr = if header.sh_flags.contains(elf::SHF_ALLOC) { header.sh_offset } else { 0 };
        }
        self.bytes.extend_from_slice(bytes);
        self.sections.push_mut(header).sh_offset
    }

    /// Returns the header of the dynamic section.
    fn add_tables(
        &mut self,
        encoder: Encoder,
        tables: &Tables<Definition>,
        name: u32,
    ) -> object::write::Result<SectionHeader> {
        let mut symbols = Vec::new();
        encoder.null_symbol(&mut symbols);
        for &Row { name: st_name, symbol: Definition { info, other, home, address, size, .. }, .. } in &tables.rows {
            let section = HOMES.iter().position(|&(known, ..)| known == home).map(|index| index as u32 + 1);
            let (st_info, st_other, st_value, st_size) = (info, other, address, size);
            let symbol = Sym { section, st_name, st_info, st_other, st_shndx: elf::SHN_ABS, st_value, st_size };
            encoder.symbol(&mut symbols, &symbol);
        }
        let mut entries = vec![
            (elf::DT_SONAME, name.into()),
            (elf::DT_STRTAB, self.add(".dynstr", encoder.dynstr_section_header(), &tables.strings)),
            (elf::DT_STRSZ, tables.strings.len() as u64),
            (elf::DT_SYMTAB, self.add(".dynsym", encoder.dynsym_section_header(STRINGS, 1), &symbols)),
            (elf::DT_SYMENT, encoder.sym_size()),
            (elf::DT_HASH, self.add(".hash", encoder.hash_section_header(SYMBOLS), &tables.sysv_hash)),
        ];
        let versions = &tables.versions;
        if versions.definition_count > 0 {
            let (of_symbols, mut rows) = (encoder.gnu_versym_section_header(SYMBOLS), Vec::new());
            tables.write_versions(&mut rows);
            let definitions = encoder.gnu_verdef_section_header(STRINGS, versions.definition_count as u16);
            entries.push((elf::DT_VERSYM, self.add(".gnu.version", of_symbols, &rows)));
            entries.push((elf::DT_VERDEF, self.add(".gnu.version_d", definitions, &versions.definitions)));
            entries.push((elf::DT_VERDEFNUM, versions.definition_count.into()));
        }
        let mut dynamic = Vec::new();
        entries.push((elf::DT_NULL, 0));
        entries.into_iter().try_for_each(|(tag, value)| encoder.dynamic(&mut dynamic, tag, value))?;
        self.add(".dynamic", encoder.dynamic_section_header(STRINGS), &dynamic);
        Ok(self.sections[self.sections.len() - 1].clone())
    }

    fn finish(
        mut self,
        encoder: Encoder,
        header: &FileHeader,
        dynamic: SectionHeader,
    ) -> object::write::Result<Vec<u8>> {
        let segment = |p_type, p_flags, p_offset, p_vaddr, p_filesz, p_memsz, p_align| ProgramHeader {
            p_type,
            p_flags,
            p_offset,
            p_vaddr,
            p_paddr: p_vaddr,
            p_filesz,
            p_memsz,
            p_align,
        };
        // A client's linker copies read-only data into RELRO, and recognizes such data by its read-only segment.
        let (loaded, constants) = (self.bytes.len() as u64, &self.sections[Home::ReadOnly as usize]);
        let SectionHeader { sh_offset, sh_size, sh_addralign, .. } = dynamic;
        let segments: [_; SEGMENTS as usize] = [
            segment(elf::PT_LOAD, elf::PF_R | elf::PF_W, 0, 0, loaded, loaded, PAGE),
            segment(elf::PT_LOAD, elf::PF_R, 0, constants.sh_addr, 0, constants.sh_size, PAGE),
            segment(elf::PT_DYNAMIC, elf::PF_R | elf::PF_W, sh_offset, sh_offset, sh_size, sh_size, sh_addralign),
        ];
        let names = [&self.names.0[..], b".shstrtab\0"].concat();
        self.add(".shstrtab", encoder.strtab_section_header(), &names);
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        let count = self.sections.len() as u32;
        let layout = FileHeaderLayout {
            e_phoff: encoder.file_header_size(),
            segment_num: SEGMENTS,
            e_shoff: self.bytes.len() as u64,
            section_num: count + 1,
            shstrtab_index: count,
        };
        encoder.null_section_header(&mut self.bytes, &layout);
        self.sections.iter().for_each(|section| encoder.section_header(&mut self.bytes, section));
        let mut start = Vec::new();
        encoder.file_header(&mut start, &FileHeader { e_type: elf::ET_DYN, e_entry: 0, ..*header }, &layout)?;
        segments.iter().for_each(|segment| encoder.program_header(&mut start, segment));
        self.bytes[..start.len()].copy_from_slice(&start);
        Ok(self.bytes)
    }
}
