//! The bytes of the output sections: input sections are copied and relocated.

use object::elf;

use super::apply::{self, Window};
use super::{riscv_differences, synthetic, thunks};
use crate::dwarf::gdb_index;
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::layout::sections::Section;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::link::output::{CHUNK_SIZE, Chunk, render};
use crate::lowering::link::pack::Run;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::placement::SectionId;
use crate::model::error::{Problem, Result};

/// The sections that `.gdb_index` is built from.
const INDEXED: &[&str] = &[
    ".debug_info",
    ".debug_types",
    ".debug_abbrev",
    ".debug_str",
    ".debug_str_offsets",
    ".debug_line_str",
    ".debug_addr",
    ".debug_ranges",
    ".debug_rnglists",
    ".debug_aranges",
    ".debug_line",
    ".debug_gnu_pubnames",
    ".debug_gnu_pubtypes",
];

pub fn chunks<'i>(image: &'i Image<'_, '_>, id: SectionId, offset: u64) -> Vec<Chunk<'i>> {
    if let Some(section) = Synthetic::of(id) {
        return synthetic::chunks(image, section, offset);
    }
    let chunk =
        |run: Run<'i>| Chunk::new(offset + run.start, run.end - run.start, move |out| write(image, id, run, out));
    let section = &image.sections[id];
    section.thunks.runs(&section.members, CHUNK_SIZE).map(chunk).chain(thunks::chunks(image, id, offset)).collect()
}

pub fn write(image: &Image<'_, '_>, id: SectionId, run: Run<'_>, out: &mut Vec<u8>) -> Result<()> {
    let (program, section, base) = (image.program, &image.sections[id], out.len());
    let padding = if section.is(elf::SHF_EXECINSTR) { program.machine.trap } else { 0 };
    let is_run_through = matches!(section.name, b".init" | b".fini");
    for member in run.members {
        let (start, atom) = (base + (member.offset - run.start) as usize, program.atom(member.atom));
        if is_run_through {
            out.extend(program.machine.nop.iter().cycle().take(start - out.len()));
        }
        out.resize(start, padding);
        match atom.is(elf::SHF_MERGE).then(|| image.sections.merged(image.sections.placement(member.atom))).flatten() {
            Some(merged) => merged.write(out),
            None => atom.copy(program.object(member.atom).file, out)?,
        }
        if !atom.relocations.is_empty() && !program.shape.relocatable {
            let window =
                Window { bytes: &mut out[start..], start: 0, address: image.layout[id].address + member.offset };
            let apply = if section.is(elf::SHF_ALLOC) { apply::loaded } else { apply::unloaded };
            apply(image, member.atom, atom.relocations, window)?;
            if program.machine.shrinks_code {
                riscv_differences::check(image, member.atom, &out[start..])?;
            }
        }
    }
    thunks::divert(image, id, run, &mut out[base..])
}

/// A section's relocated bytes, whole.
pub fn rendered(image: &Image<'_, '_>, id: SectionId) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    render(&chunks(image, id, 0), &mut bytes).map(|()| bytes)
}

/// The same for the unloaded section of this name. It is empty if there is none.
pub fn unloaded(image: &Image<'_, '_>, name: &str) -> Result<Vec<u8>> {
    let is_it = |section: &Section<'_>| section.name == name.as_bytes() && !section.is(elf::SHF_ALLOC);
    image.sections.list.iter().position(is_it).map_or(Ok(Vec::new()), |index| rendered(image, SectionId::new(index)))
}

/// The contents of `.gdb_index`, or why the debug information cannot be indexed.
pub fn gdb_index(image: &Image<'_, '_>) -> Result<Result<Vec<u8>, Problem>> {
    let sections = try_map(INDEXED, |name| unloaded(image, name))?;
    if sections[0].is_empty() {
        return Ok(Ok(Vec::new()));
    }
    let section = |name: &str| INDEXED.iter().position(|&known| known == name).map_or(&[][..], |at| &sections[at][..]);
    Ok(gdb_index::build(&section, image.layout.room_at_zero == 0))
}
