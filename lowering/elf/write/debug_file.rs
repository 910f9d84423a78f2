//! `--debug-file`: the image without its debug sections, and a debug-only file with them.
//!
//! The debug file has all the sections' headers, so that its addresses and section indexes are the image's, but of the
//! loaded sections' bytes only the notes. The layout has put the debug sections last, so no other index changes.

use std::path::Path;

use object::elf;
use object::write::elf::{ProgramHeader, SectionHeader};

use super::contents;
use super::file::{File, header};
use super::streams::streams;
use super::symtab::Symtab;
use crate::lowering::elf::layout::image::Image;
use crate::lowering::link::debug_link::{self, DebugLink, Draft};
use crate::lowering::link::job::Job;
use crate::lowering::plan::Strip;
use crate::model::error::Result;

pub fn write(job: &mut Job<'_>, image: &Image<'_, '_>, entry: u64, path: &Path) -> Result<()> {
    let layout = image.layout;
    let whole = Symtab::measure(image)?;
    let own = (job.plan.strip < Strip::All).then(|| Symtab::measure_without_debug(image)).transpose()?;
    let debug = debug_only(job, image, &whole, entry)?;
    job.lap("measure and compress");

    let mut file = File::new(image, layout.end);
    let kept: Vec<_> = layout.order.iter().copied().take_while(|&id| !image.sections[id].is_debug()).collect();
    let mut streams = streams(image, &kept)?;
    kept.iter().for_each(|&id| file.section(id, streams.remove(&id), None, 0));
    own.iter().for_each(|symtab| file.symbols(symtab));
    let header = SectionHeader { sh_type: elf::SHT_PROGBITS, sh_addralign: 4, ..Default::default() };
    file.bytes(debug_link::SECTION, header, debug_link::section(path));
    // The file's header, at 0, says where the section headers lie, which stripping changes.
    let link = DebugLink { path, end: file.end, loaded: 1..layout.end };
    debug_link::write(job, file.finish(entry, &layout.segments)?, debug, &link)?;
    job.lap("write");
    Ok(())
}

fn debug_only<'f>(
    job: &mut Job<'_>,
    image: &'f Image<'_, '_>,
    symtab: &'f Symtab<'_, '_, '_>,
    entry: u64,
) -> Result<Draft<'f>> {
    let (layout, encoder) = (image.layout, image.program.machine.encoder());
    let headers_size = encoder.file_header_size() + layout.segments.len() as u64 * encoder.program_header_size();
    let mut file = File::new(image, headers_size);
    let (loaded, unloaded) = layout.order.split_at(layout.loaded);
    for &id in loaded {
        let header = header(image, id);
        let sh_type = if header.sh_type == elf::SHT_NOTE { elf::SHT_NOTE } else { elf::SHT_NOBITS };
        let contents = |offset| contents::chunks(image, id, offset);
        file.append(image.sections[id].name, SectionHeader { sh_type, ..header }, contents);
    }
    let mut streams = streams(image, unloaded)?;
    unloaded.iter().for_each(|&id| file.section(id, streams.remove(&id), None, 0));
    file.symbols(symtab);
    file.gdb_index(job)?;

    // elfutils pairs the two files' program headers by their indexes, so none is left out.
    let moved = |segment: &ProgramHeader| {
        let starts_it = |it: &&SectionHeader| it.sh_type == elf::SHT_NOTE && it.sh_addr == segment.p_vaddr;
        match file.headers.iter().find(starts_it) {
            Some(first) if segment.p_type == elf::PT_NOTE => ProgramHeader { p_offset: first.sh_offset, ..*segment },
            _ if segment.p_type == elf::PT_PHDR => segment.clone(),
            _ if segment.p_offset == 0 => ProgramHeader { p_filesz: segment.p_filesz.min(headers_size), ..*segment },
            _ => ProgramHeader { p_offset: 0, p_filesz: 0, ..*segment },
        }
    };
    let segments: Vec<_> = layout.segments.iter().map(moved).collect();
    file.finish(entry, &segments)
}
