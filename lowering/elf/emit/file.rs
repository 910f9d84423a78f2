//! A relocatable file, written in one pass.
//!
//! Symbols and relocations name sections by number, so the numbers are fixed first: the tables, the groups, the
//! sections with contents, and their relocations.

use object::write::elf::{Encoder, FileHeader, FileHeaderLayout, Rel, SectionHeader, Sym};
use object::{LittleEndian, elf};

use super::relocations::Numbering;
use crate::model::error::{Error, Result, problem};

const STRINGS: u32 = 1;
const SYMBOLS: u32 = 2;
const RELA: &str = ".rela";

/// A symbol with no name, place or size.
pub fn plain(binding: elf::SymbolBind, kind: elf::SymbolType) -> Sym {
    let (st_info, st_other) = (elf::SymbolInfo::new(binding, kind), elf::SymbolOther::default());
    Sym { section: None, st_name: 0, st_info, st_other, st_shndx: elf::SHN_UNDEF, st_value: 0, st_size: 0 }
}

pub struct File {
    encoder: Encoder<LittleEndian>,
    header: FileHeader,
    bytes: Vec<u8>,
    /// The names of both sections and symbols.
    strings: Vec<u8>,
    /// The section names that have no suffix, each with the offset in `strings` of its `.rela`-prefixed form.
    stems: Vec<(String, u32)>,
    symbols: Vec<u8>,
    /// The contents of `.symtab_shndx`, if section numbers overflow `st_shndx`.
    wide_indices: Option<Vec<u8>>,
    symbol_count: u32,
    local_count: u32,
    /// The encoded headers of the groups, the sections with contents, and the relocations.
    headers: [Vec<u8>; 3],
    first_content: u32,
    content_count: u32,
    next_content: u32,
    next_relocations: u32,
}

impl File {
    pub fn new(numbering: &Numbering, groups: usize, contents: usize) -> Self {
        let encoder = Encoder::new(LittleEndian, numbering.word == 8, numbering.machine);
        let is_wide = groups + contents + 4 >= elf::SHN_LORESERVE.into();
        let first_content = SYMBOLS + 1 + u32::from(is_wide) + groups as u32;
        let (e_machine, e_flags) = (numbering.machine, numbering.flags);
        let mut file = Self {
            encoder,
            header: FileHeader { e_type: elf::ET_REL, e_machine, e_flags, ..FileHeader::default() },
            bytes: vec![0; encoder.file_header_size() as usize],
            strings: vec![0],
            stems: Vec::new(),
            symbols: Vec::new(),
            wide_indices: is_wide.then(Vec::new),
            symbol_count: 0,
            local_count: 0,
            headers: Default::default(),
            first_content,
            content_count: contents as u32,
            next_content: first_content,
            next_relocations: first_content + contents as u32,
        };
        file.symbol(&[], None, plain(elf::STB_LOCAL, elf::STT_NOTYPE));
        file
    }

    /// Reserves the buffers up front, since growing copies a large file several times. `size` is the bytes of all
    /// contents and relocations.
    pub fn reserve(&mut self, symbols: usize, size: usize) {
        let (contents, header) = (self.content_count(), self.encoder.section_header_size() as usize);
        let symbols = (symbols + contents) * self.encoder.sym_size() as usize;
        self.symbols.reserve(symbols);
        self.headers[1..].iter_mut().for_each(|headers| headers.reserve(contents * header));
        self.bytes.reserve(size + 2 * symbols + 2 * contents * header);
    }

    pub fn content_count(&self) -> usize {
        self.content_count as usize
    }

    /// Adds a symbol named by `name`'s parts joined. `content` indexes the sections with contents. Add locals first.
    pub fn symbol(&mut self, name: &[&str], content: Option<usize>, symbol: Sym) -> u32 {
        let st_name = if name.is_empty() { 0 } else { self.string(name) };
        let section = content.map(|index| self.first_content + index as u32);
        let wide = self.encoder.symbol(&mut self.symbols, &Sym { st_name, section, ..symbol });
        if let Some(indices) = &mut self.wide_indices {
            indices.extend(wide.unwrap_or(0).to_le_bytes());
        }
        self.symbol_count += 1;
        self.local_count += u32::from(symbol.st_info.st_bind() == elf::STB_LOCAL);
        self.symbol_count - 1
    }

    /// Adds the next section with contents, named `stem.suffix`. Returns the numbers of the section and of its
    /// relocation section, and the section's bytes in the file.
    pub fn section(
        &mut self,
        [stem, suffix]: [&str; 2],
        header: SectionHeader,
        bytes: &[u8],
        relocations: impl IntoIterator<Item = Rel>,
    ) -> ([Option<u32>; 2], &mut [u8]) {
        let name = if suffix.is_empty() { self.stem(stem) } else { self.string(&[RELA, stem, ".", suffix]) };
        let (mut relocations, mut numbers) = (relocations.into_iter().peekable(), [Some(self.next_content), None]);
        if relocations.peek().is_some() {
            let sh_offset = self.align();
            relocations.for_each(|each| self.encoder.relocation(&mut self.bytes, true, &each));
            let usual = self.encoder.relocation_section_header(true);
            let own = SectionHeader {
                sh_name: name,
                sh_flags: usual.sh_flags | (header.sh_flags & elf::SHF_GROUP),
                sh_offset,
                sh_size: self.bytes.len() as u64 - sh_offset,
                sh_link: SYMBOLS,
                sh_info: self.next_content,
                ..usual
            };
            self.encoder.section_header(&mut self.headers[2], &own);
            numbers[1] = Some(self.next_relocations);
            self.next_relocations += 1;
        }
        let header = self.place(name.wrapping_add(RELA.len() as u32), header, bytes);
        self.encoder.section_header(&mut self.headers[1], &header);
        self.next_content += 1;
        (numbers, &mut self.bytes[header.sh_offset as usize..])
    }

    /// Declares GNU's ABI, without which GNU's tools do not know indirect functions or retained sections.
    pub fn use_gnu_abi(&mut self) {
        self.header.os_abi = elf::ELFOSABI_GNU;
    }

    pub fn group(&mut self, signature: u32, is_comdat: bool, members: &[u32]) {
        let flags = if is_comdat { elf::GRP_COMDAT.0 } else { 0 };
        let words: Vec<_> = [flags].iter().chain(members).flat_map(|word| word.to_le_bytes()).collect();
        let header = SectionHeader { sh_link: SYMBOLS, sh_info: signature, ..self.encoder.comdat_section_header() };
        let name = self.stem(".group").wrapping_add(RELA.len() as u32);
        let header = self.place(name, header, &words);
        self.encoder.section_header(&mut self.headers[0], &header);
    }

    pub fn finish(mut self) -> Result<Vec<u8>> {
        let encoder = self.encoder;
        let names = [".strtab", ".symtab", ".symtab_shndx"].map(|name| self.string(&[name]));
        if u32::try_from(self.strings.len()).is_err() {
            return Err(Error::record("object", problem!("its names are past the limit of 4 GiB", "split it")));
        }
        let tables = [
            (encoder.strtab_section_header(), Some(std::mem::take(&mut self.strings))),
            (encoder.symtab_section_header(STRINGS, self.local_count), Some(std::mem::take(&mut self.symbols))),
            (encoder.symtab_shndx_section_header(SYMBOLS), self.wide_indices.take()),
        ];
        let placed =
            names.into_iter().zip(tables).filter_map(|(name, (header, bytes))| Some(self.place(name, header, &bytes?)));
        let placed: Vec<_> = placed.collect();
        let (e_shoff, section_num) = (self.align(), self.next_relocations);
        let layout = FileHeaderLayout { e_phoff: 0, segment_num: 0, e_shoff, section_num, shstrtab_index: STRINGS };
        encoder.null_section_header(&mut self.bytes, &layout);
        placed.iter().for_each(|header| encoder.section_header(&mut self.bytes, header));
        self.headers.iter().for_each(|headers| self.bytes.extend_from_slice(headers));
        encoder.file_header(&mut &mut self.bytes[..], &self.header, &layout).map_err(Error::internal)?;
        Ok(self.bytes)
    }

    /// Appends a section's bytes, and completes its header.
    fn place(&mut self, sh_name: u32, header: SectionHeader, bytes: &[u8]) -> SectionHeader {
        let sh_offset = self.align();
        self.bytes.extend_from_slice(bytes);
        SectionHeader { sh_name, sh_offset, sh_size: header.sh_size.max(bytes.len() as u64), ..header }
    }

    /// Pads the file to 8 bytes, since readers map tables in place. Stricter alignment would only enlarge the file.
    fn align(&mut self) -> u64 {
        self.bytes.resize(self.bytes.len().next_multiple_of(8), 0);
        self.bytes.len() as u64
    }

    fn string(&mut self, parts: &[&str]) -> u32 {
        let start = self.strings.len() as u32;
        parts.iter().for_each(|part| self.strings.extend_from_slice(part.as_bytes()));
        self.strings.push(0);
        start
    }

    /// The offset of the string `.rela<stem>`, which sections named `stem` share. Its tail is their own name.
    fn stem(&mut self, stem: &str) -> u32 {
        // Only the first few stems recur. Later ones are like `.init_array.00100`, and are each used once.
        if let Some((_, offset)) = self.stems.iter().take(16).find(|(known, _)| known == stem) {
            return *offset;
        }
        let offset = self.string(&[RELA, stem]);
        self.stems.push((stem.into(), offset));
        offset
    }
}
