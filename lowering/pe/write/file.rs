//! Puts the file together: the loaded sections, the base relocations, the debug sections and the symbols.

use std::path::Path;

use object::pe::{self, ImageSectionHeader, SectionFlags};

use super::contents;
use super::headers::{self, Extents};
use super::symtab::Symtab;
use crate::dwarf::compress::Compression;
use crate::lowering::link::debug_link::{self, DebugLink, Draft, Patch};
use crate::lowering::link::job::Job;
use crate::lowering::link::output::{self, Chunk, render};
use crate::lowering::link::pack::Align;
use crate::lowering::link::parallel::try_map_with;
use crate::lowering::pe::layout::addresses::headers_size;
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::pdb;
use crate::lowering::pe::read::object::Object;
use crate::lowering::pe::read::sections::DISCARDABLE;
use crate::lowering::pe::records::{Directories, SHORT_NAME, section_header, within_limit};
use crate::lowering::pe::synthetic::reserved_tables::{BUILD_ID_SIZE, Synthetics};
use crate::lowering::plan::Strip;
use crate::model::error::{DiagnosticKind, Result, problem};

/// The file so far.
struct File<'f> {
    headers: Vec<ImageSectionHeader>,
    chunks: Vec<Chunk<'f>>,
    /// The string table, after room for its size.
    strings: Vec<u8>,
    /// The alignment of sections in memory and in the file. `address` and `offset` are where the next section starts.
    aligns: [Align; 2],
    address: u64,
    offset: u64,
    long_names: bool,
}

pub fn write(job: &mut Job<'_>, image: Image<'_, '_>, synthetics: &Synthetics) -> Result<()> {
    let (plan, options) = (job.plan, &image.program.options);
    let has_symbols = plan.strip < Strip::All && !options.no_symbols;
    let (symtab, relocations) = rayon::join(
        || (has_symbols || plan.dwarf_file().is_some()).then(|| Symtab::gather(image)),
        || if image.program.is_fixed() { Vec::new() } else { image.base_relocations() },
    );
    job.lap("list symbols and addresses");

    let mut file = File::with_loaded(image);
    // The headers, at 0, say where the symbols lie, which stripping changes.
    let loaded = 1..file.offset;
    let base_relocations = [file.address as u32, relocations.len() as u32];
    file.append_parts(b".reloc", vec![relocations]);
    let link = plan.dwarf_file().map(|path| DebugLink { path, end: file.append_debug_link(path), loaded });
    if link.is_none() {
        file.append_debug(image)?;
    }
    let symbols = file.append_symbols(symtab.as_ref().filter(|_| has_symbols));
    let image_size = within_limit("the image", file.address)?;
    if let Some(expected) = options.header.expected_size.filter(|&expected| expected < image_size.into()) {
        let problem =
            problem!("the image takes {image_size:#x} bytes, and /BASE allows it {expected:#x}", "allow more");
        job.warn(DiagnosticKind::Placement, problem);
    }
    let size = within_limit("the file", file.offset)?;
    let extents = Extents { sections: &file.headers, image_size, base_relocations, symbols };
    file.chunks.push(Chunk::bytes(0, headers::write(image, synthetics, &extents)));

    let sum = if headers::has_checksum(&options.header) { sum_of(&file.chunks)? } else { 0 };
    let draft = Draft { chunks: file.chunks, size: size.into(), id_at: synthetics.build_id(image) };
    let patches = match link {
        Some(link) => {
            warn_of_codeview(job, image);
            debug_link::write(job, draft, debug_only(image, synthetics, symtab.as_ref())?, &link)?
        }
        None => {
            let mut id = write_alone(job, draft)?;
            pdb::write(job, image, synthetics, &file.headers, id.first_mut())?;
            id
        }
    };
    if headers::has_checksum(&options.header) {
        // PE's checksum adds the carries back in, which amounts to a sum modulo 65535, and then adds the file's size.
        let sum = sum + patches.iter().map(|(offset, bytes)| words(*offset, bytes)).sum::<u64>();
        let checksum = (sum.saturating_sub(1) % 0xffff) as u32 + 1 + size;
        job.staged(&plan.output)?.write_at(headers::CHECKSUM as u64, &checksum.to_le_bytes())?;
    }
    job.lap("write");
    Ok(())
}

fn write_alone(job: &mut Job<'_>, Draft { chunks, size, id_at }: Draft<'_>) -> Result<Vec<Patch>> {
    let staged = job.stage(&job.plan.output, size, true)?;
    let Some((digest, offset)) = output::write(chunks, staged, id_at.is_some())?.zip(id_at) else {
        return Ok(Vec::new());
    };
    staged.write_at(offset, &digest[..BUILD_ID_SIZE])?;
    Ok(vec![(offset, digest[..BUILD_ID_SIZE].into())])
}

/// Warns of the first object whose types are only in CodeView, which a debug-only image cannot hold.
fn warn_of_codeview(job: &mut Job<'_>, image: Image<'_, '_>) {
    let has = |object: &Object<'_>, name: &[u8]| object.atoms.iter().any(|atom| atom.name == name);
    if let Some(object) = image.program.inputs().iter().find(|it| has(it, b".debug$T") && !has(it, b".debug_info")) {
        let problem =
            problem!("its CodeView is left out of the debug file", "give --debug-file a name that ends in .pdb");
        job.warn(DiagnosticKind::DebugInfo, problem.at(object.file));
    }
}

/// The debug file: the loaded sections' headers with none of their bytes, the debug sections and the symbols.
fn debug_only<'f>(image: Image<'f, '_>, synthetics: &Synthetics, symtab: Option<&'f Symtab<'_>>) -> Result<Draft<'f>> {
    let (mut file, mut directories, mut id_at) = (File::new(image), Directories::default(), None);
    image.loaded().for_each(|section| file.append(section.name, section.flags, section.size, 0));
    file.append_debug(image)?;
    // lldb takes the file only if it has the image's CodeView entry.
    let is_codeview = |(kind, _): &&(pe::DebugType, _)| *kind == pe::IMAGE_DEBUG_TYPE_CODEVIEW;
    if let Some(&(kind, atom)) = synthetics.debug_records.iter().find(is_codeview) {
        const ENTRY: u32 = size_of::<pe::ImageDebugDirectory>() as u32;
        let (record, address, offset) = (image.program.atom(atom).bytes, file.address as u32, file.offset as u32);
        let entry = [0, 0, 0, kind.0, record.len() as u32, address.wrapping_add(ENTRY), offset.wrapping_add(ENTRY)];
        directories[pe::IMAGE_DIRECTORY_ENTRY_DEBUG] = [address, ENTRY];
        // The id follows the record's signature.
        id_at = synthetics.build_id(image).map(|_| file.offset + u64::from(ENTRY) + 4);
        file.append_parts(b".buildid", vec![entry.map(u32::to_le_bytes).concat(), record.into()]);
    }
    let symbols = file.append_symbols(symtab);
    let image_size = within_limit("the debug file's sections", file.address)?;
    let size = within_limit("the debug file", file.offset)?.into();
    let extents = Extents { sections: &file.headers, image_size, symbols, ..Extents::default() };
    file.chunks.push(Chunk::bytes(0, headers::write_with(image, synthetics, &extents, directories)));
    Ok(Draft { chunks: file.chunks, size, id_at })
}

/// The sum of the file's 16-bit words.
fn sum_of(chunks: &[Chunk<'_>]) -> Result<u64> {
    let sums = try_map_with(chunks, |bytes, chunk| {
        render(std::slice::from_ref(chunk), bytes).map(|()| words(chunk.offset, bytes))
    })?;
    Ok(sums.into_iter().sum())
}

fn words(offset: u64, bytes: &[u8]) -> u64 {
    bytes.iter().zip(offset..).map(|(&byte, at)| u64::from(byte) << (at % 2 * 8)).sum()
}

impl<'f> File<'f> {
    fn new(image: Image<'_, '_>) -> Self {
        let (header, start) = (&image.program.options.header, headers_size(image.program, image.sections));
        let aligns = [Align::of(header.section_align.into()), headers::file_align(header)];
        let [address, offset] = aligns.map(|align| align.up(start));
        let long_names = image.program.options.long_section_names;
        Self { headers: Vec::new(), chunks: Vec::new(), strings: vec![0; 4], aligns, address, offset, long_names }
    }

    fn with_loaded(image: Image<'f, '_>) -> Self {
        let mut file = Self::new(image);
        for (section, offset, stored) in headers::stored(image) {
            file.chunks.extend(contents::chunks(image, section, offset));
            file.append(section.name, section.flags, section.size, stored);
        }
        file
    }

    fn append(&mut self, name: &[u8], flags: SectionFlags, size: u64, stored: u64) {
        // The string table is not loaded, so a loaded section's name is cut to the eight bytes that its header holds.
        let is_whole = self.long_names || flags.contains(pe::IMAGE_SCN_MEM_DISCARDABLE);
        let name = if is_whole { name } else { &name[..name.len().min(SHORT_NAME)] };
        let stored = self.aligns[1].up(stored);
        self.headers.push(ImageSectionHeader {
            virtual_size: (size as u32).into(),
            virtual_address: (self.address as u32).into(),
            size_of_raw_data: (stored as u32).into(),
            pointer_to_raw_data: if stored == 0 { 0 } else { self.offset as u32 }.into(),
            ..section_header(name, flags, &mut self.strings)
        });
        (self.address, self.offset) = (self.aligns[0].up(self.address + size), self.offset + stored);
    }

    /// Appends a discardable section whose bytes are ready, unless it is empty.
    fn append_parts(&mut self, name: &[u8], parts: Vec<Vec<u8>>) {
        let size = parts.iter().map(|part| part.len() as u64).sum();
        self.chunks.extend(Chunk::parts(self.offset, parts));
        if size != 0 {
            self.append(name, DISCARDABLE, size, size);
        }
    }

    /// Appends `.gnu_debuglink`, and returns the offset of its end.
    fn append_debug_link(&mut self, path: &Path) -> u64 {
        let bytes = debug_link::section(path);
        let end = self.offset + bytes.len() as u64;
        self.append_parts(debug_link::SECTION, vec![bytes]);
        end
    }

    fn append_debug(&mut self, image: Image<'f, '_>) -> Result<()> {
        let sections: Vec<_> = image.sections.list.iter().filter(|it| it.is_debug && it.size != 0).collect();
        if image.program.plan.compression == Compression::None {
            for section in sections {
                self.chunks.extend(contents::chunks(image, section, self.offset));
                self.append(section.name, section.flags, section.size, section.size);
            }
            return Ok(());
        }
        for (stream, section) in contents::compress(image, &sections)?.into_iter().zip(sections) {
            self.append_parts(&[b".z", &section.name[1..]].concat(), stream);
        }
        Ok(())
    }

    /// Appends the symbols and the strings, and returns the symbols' offset and count. Readers find the string table at
    /// the symbol table's end, so long section names need a symbol table, even an empty one.
    fn append_symbols(&mut self, symtab: Option<&'f Symtab<'_>>) -> [u32; 2] {
        let (start, mut strings) = (self.offset, std::mem::take(&mut self.strings));
        let (count, names) = symtab.map_or((0, 0), |symtab| (symtab.count(), symtab.names_size()));
        if count == 0 && strings.len() == 4 {
            return [0, 0];
        }
        let (end, size) = (start + count * pe::IMAGE_SIZEOF_SYMBOL as u64, strings.len() as u64 + names);
        self.chunks.extend(symtab.into_iter().flat_map(|symtab| symtab.chunks(start, strings.len() as u64)));
        strings[..4].copy_from_slice(&(size as u32).to_le_bytes());
        self.chunks.push(Chunk::bytes(end, strings));
        self.offset = end + size;
        [start as u32, count as u32]
    }
}
