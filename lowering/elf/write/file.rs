//! Puts the file together: the headers, the sections, and the tables that follow them.

use object::elf::{self, SectionFlags};
use object::write::elf::{FileHeader, FileHeaderLayout, ProgramHeader, SectionHeader};

use super::contents;
use super::emitted_relocations::Emitted;
use super::streams::{Stream, merges_names, streams};
use super::symtab::Symtab;
use crate::dwarf::compress::Compression;
use crate::exports::elf::Strings;
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::layout::link_order;
use crate::lowering::elf::read::properties::NOTE_HEADER_SIZE;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::link::debug_link::Draft;
use crate::lowering::link::job::Job;
use crate::lowering::link::output::{self, Chunk};
use crate::lowering::link::pack::{Align, within_limit};
use crate::lowering::link::placement::SectionId;
use crate::lowering::plan::{BuildId, Strip};
use crate::model::error::{DiagnosticKind, Error, Result};

/// The file so far.
pub(super) struct File<'f, 'i, 'a> {
    image: &'f Image<'i, 'a>,
    /// The section headers, without the null one.
    pub headers: Vec<SectionHeader>,
    names: Strings,
    chunks: Vec<Chunk<'f>>,
    pub end: u64,
}

pub fn write(job: &mut Job<'_>, image: &Image<'_, '_>, entry: u64) -> Result<()> {
    let (program, plan, layout) = (image.program, image.program.plan, image.layout);
    let symtab =
        (plan.strip < Strip::All || program.emits_relocations()).then(|| Symtab::measure(image)).transpose()?;
    // After the output sections come `.symtab`, `.strtab`, `.symtab_shndx` if needed, and the emitted relocations.
    let symtab_index = layout.order.len() as u32 + 1;
    let first_emitted = symtab_index + 2 + u32::from(has_wide_indexes(symtab_index));
    let emitted =
        symtab.as_ref().filter(|_| program.emits_relocations()).map(|it| Emitted::gather(image, it, first_emitted));
    let mut streams = streams(image, &layout.order)?;
    job.lap("measure and compress");

    let mut file = File::new(image, layout.end);
    for &id in &layout.order {
        file.section(id, streams.remove(&id), emitted.as_ref(), symtab_index);
    }
    symtab.iter().for_each(|symtab| file.symbols(symtab));
    emitted.iter().for_each(|emitted| file.relocations(emitted, symtab_index));
    file.gdb_index(job)?;
    let Draft { chunks, size, id_at } = file.finish(entry, &layout.segments)?;

    let staged = job.stage(&plan.output, size, !program.shape.relocatable)?;
    let digest = output::write(chunks, staged, id_at.is_some())?;
    if let (Some(digest), Some(offset), BuildId::Hash(length)) = (digest, id_at, &plan.build_id) {
        staged.write_at(offset, &digest[..*length])?;
    }
    job.lap("write");
    Ok(())
}

/// Whether a symbol table at this index needs `.symtab_shndx`, for the sections before it.
fn has_wide_indexes(symtab_index: u32) -> bool {
    symtab_index > elf::SHN_LORESERVE.into()
}

pub fn file_header(image: &Image<'_, '_>, e_entry: u64) -> FileHeader {
    let (program, shape) = (image.program, image.program.shape);
    let e_type = match shape.pic {
        _ if shape.relocatable => elf::ET_REL,
        true => elf::ET_DYN,
        false => elf::ET_EXEC,
    };
    let mut stated = program.objects.iter().map(|object| object.os_abi);
    let os_abi = stated.find(|&abi| abi != elf::ELFOSABI_NONE).unwrap_or(elf::ELFOSABI_NONE);
    FileHeader {
        os_abi,
        abi_version: 0,
        e_type,
        e_machine: program.machine.number,
        e_entry,
        e_flags: program.attributes.flags,
    }
}

impl<'f, 'i, 'a> File<'f, 'i, 'a> {
    /// `end` is where the first section that is appended may start.
    pub fn new(image: &'f Image<'i, 'a>, end: u64) -> Self {
        Self { image, headers: Vec::new(), names: Strings::default(), chunks: Vec::new(), end }
    }

    /// Adds a section at the end of the file. `contents` is given its offset.
    pub fn append(&mut self, name: &[u8], mut header: SectionHeader, contents: impl FnOnce(u64) -> Vec<Chunk<'f>>) {
        // These sections are not loaded, so their file alignment is capped at a page.
        header.sh_offset = Align::of(header.sh_addralign.min(1 << 12)).up(self.end);
        self.end = header.sh_offset.saturating_add(if header.sh_type == elf::SHT_NOBITS { 0 } else { header.sh_size });
        self.add(name, header, contents);
    }

    fn add(&mut self, name: &[u8], header: SectionHeader, contents: impl FnOnce(u64) -> Vec<Chunk<'f>>) {
        if header.sh_type != elf::SHT_NOBITS && header.sh_size != 0 {
            self.chunks.extend(contents(header.sh_offset));
        }
        self.headers.push(SectionHeader { sh_name: self.names.add(name), ..header });
    }

    pub fn bytes(&mut self, name: &[u8], header: SectionHeader, bytes: Vec<u8>) {
        let header = SectionHeader { sh_size: bytes.len() as u64, ..header };
        self.append(name, header, |offset| vec![Chunk::bytes(offset, bytes)]);
    }

    pub fn section(
        &mut self,
        id: SectionId,
        stream: Option<Stream>,
        emitted: Option<&Emitted<'_, '_, 'a>>,
        symtab: u32,
    ) {
        let (image, section) = (self.image, &self.image.sections[id]);
        let header = header(image, id);
        if let (Some(emitted), Some(first), elf::SHT_GROUP) = (emitted, section.members.first(), section.kind) {
            let (sh_info, words) = emitted.group(first.atom);
            return self.bytes(section.name, SectionHeader { sh_link: symtab, sh_info, ..header }, words);
        }
        let contents = |offset| contents::chunks(image, id, offset);
        match stream {
            Some(stream) => self.stream(section.name, header, stream),
            None if self.headers.len() < image.layout.loaded => self.add(section.name, header, contents),
            None => self.append(section.name, header, contents),
        }
    }

    fn stream(&mut self, name: &[u8], plain: SectionHeader, Stream { method, plain_size, mut parts }: Stream) {
        let (machine, plain) = (self.image.program.machine, SectionHeader { sh_size: plain_size, ..plain });
        if method == Compression::None {
            return self.append(name, plain, |offset| Chunk::parts(offset, parts).collect());
        }
        let kind = if method == Compression::Zstd { elf::ELFCOMPRESS_ZSTD } else { elf::ELFCOMPRESS_ZLIB };
        let mut prefix = Vec::new();
        for word in [kind.0.into(), plain.sh_size, plain.sh_addralign] {
            machine.push_word(&mut prefix, word);
        }
        parts.insert(0, prefix);
        let sh_size = parts.iter().map(|part| part.len() as u64).sum();
        let header = SectionHeader {
            sh_flags: plain.sh_flags | elf::SHF_COMPRESSED,
            sh_size,
            sh_addralign: machine.word,
            ..plain
        };
        self.append(name, header, |offset| Chunk::parts(offset, parts).collect());
    }

    pub fn symbols(&mut self, symtab: &'f Symtab<'_, '_, '_>) {
        let (encoder, index) = (self.image.program.machine.encoder(), self.headers.len() as u32 + 1);
        let (size, header) = (encoder.sym_size(), encoder.symtab_section_header(index + 1, symtab.local_count()));
        let rows = |offset| symtab.rows(offset, size, move |sym, out| _ = encoder.symbol(out, sym));
        self.append(b".symtab", SectionHeader { sh_size: symtab.count() * size, ..header }, rows);
        let header = SectionHeader { sh_size: symtab.names_size(), ..encoder.strtab_section_header() };
        self.append(b".strtab", header, |offset| symtab.names(offset));
        if has_wide_indexes(index) {
            let header = SectionHeader { sh_size: symtab.count() * 4, ..encoder.symtab_shndx_section_header(index) };
            self.append(b".symtab_shndx", header, |offset| {
                symtab.rows(offset, 4, |sym, out| {
                    let wide = sym.section.filter(|&index| index >= elf::SHN_LORESERVE.into());
                    out.extend(wide.unwrap_or(0).to_le_bytes());
                })
            });
        }
    }

    fn relocations(&mut self, emitted: &'f Emitted<'_, '_, 'a>, symtab: u32) {
        let image = self.image;
        for (&id, spans) in emitted.spans.iter().filter(|&(&id, _)| !merges_names(image, id)) {
            let header = SectionHeader {
                sh_flags: elf::SHF_INFO_LINK | image.sections[id].flags & elf::SHF_GROUP,
                sh_link: symtab,
                sh_info: image.layout[id].index,
                sh_size: emitted.size(spans),
                ..image.program.machine.encoder().relocation_section_header(true)
            };
            self.append(&[b".rela", image.sections[id].name].concat(), header, |offset| emitted.chunks(id, offset));
        }
    }

    /// Adds `.gdb_index`, if the settings ask for it.
    pub fn gdb_index(&mut self, job: &mut Job<'_>) -> Result<()> {
        if !job.plan.elf.gdb_index || self.image.program.shape.relocatable {
            return Ok(());
        }
        match contents::gdb_index(self.image)? {
            Ok(index) if index.is_empty() => {}
            Ok(index) => {
                let header = SectionHeader { sh_type: elf::SHT_PROGBITS, sh_addralign: 4, ..Default::default() };
                self.bytes(b".gdb_index", header, index);
            }
            Err(problem) => job.warn(DiagnosticKind::DebugInfo, problem.after("no .gdb_index is written: ")),
        }
        Ok(())
    }

    pub fn finish(mut self, entry: u64, segments: &[ProgramHeader]) -> Result<Draft<'f>> {
        let (image, encoder) = (self.image, self.image.program.machine.encoder());
        let names = [&self.names.0[..], b".shstrtab\0"].concat();
        self.bytes(b".shstrtab", encoder.strtab_section_header(), names);
        within_limit("the output", self.end)?;
        let count = self.headers.len() as u32;
        let layout = FileHeaderLayout {
            e_phoff: if segments.is_empty() { 0 } else { encoder.file_header_size() },
            segment_num: segments.len() as u32,
            e_shoff: self.end.next_multiple_of(image.program.machine.word),
            section_num: count + 1,
            shstrtab_index: count,
        };
        let (mut start, mut table) = (Vec::new(), Vec::new());
        encoder.file_header(&mut start, &file_header(image, entry), &layout).map_err(Error::usage)?;
        segments.iter().for_each(|segment| encoder.program_header(&mut start, segment));
        encoder.null_section_header(&mut table, &layout);
        self.headers.iter().for_each(|header| encoder.section_header(&mut table, header));
        let size = layout.e_shoff + table.len() as u64;
        if image.program.machine.word == 4 && size > u32::MAX.into() {
            return Err(Error::limit(format!("the output would take {size} bytes, past the 4 GiB of a 32-bit file")));
        }
        self.chunks.extend([Chunk::bytes(0, start), Chunk::bytes(layout.e_shoff, table)]);
        let note = &image.layout[Synthetic::BuildId.id()];
        let id_at = match image.program.plan.build_id {
            BuildId::Hash(_) if note.size != 0 => self.headers.get(note.index as usize - 1),
            _ => None,
        };
        Ok(Draft { id_at: id_at.map(|note| note.sh_offset + NOTE_HEADER_SIZE), chunks: self.chunks, size })
    }
}

pub(super) fn header(image: &Image<'_, '_>, id: SectionId) -> SectionHeader {
    let (section, spot, synthetic) = (&image.sections[id], image.layout[id], Synthetic::of(id));
    let index = |synthetic: Synthetic| {
        if image.sections[synthetic.id()].size == 0 { 0 } else { image.layout[synthetic.id()].index }
    };
    let versions = image.tables.symbols.as_ref().map(|symbols| &symbols.tables.versions);
    let (sh_info, more_flags) = match (synthetic, versions) {
        (Some(Synthetic::DynSym), _) => (1, SectionFlags(0)),
        (Some(Synthetic::VerDef), Some(versions)) => (versions.definition_count, SectionFlags(0)),
        (Some(Synthetic::VerNeed), Some(versions)) => (versions.need_count, SectionFlags(0)),
        (Some(Synthetic::RelaPlt), _) => (index(Synthetic::GotPlt), elf::SHF_INFO_LINK),
        _ => (0, SectionFlags(0)),
    };
    let first = if section.is(elf::SHF_LINK_ORDER) { section.members.first() } else { None };
    let described = first.and_then(|first| link_order::described(image.program, image.sections, first.atom));
    let described = described.map(|atom| image.layout[image.sections.placement(atom).section].index);
    SectionHeader {
        sh_name: 0,
        sh_type: section.kind,
        sh_flags: section.flags | more_flags,
        sh_addr: spot.address,
        sh_offset: spot.offset,
        sh_size: spot.size,
        sh_link: synthetic.and_then(Synthetic::link).map(index).or(described).unwrap_or(0),
        sh_info,
        sh_addralign: section.align.bytes(),
        sh_entsize: section.entry_size,
    }
}
