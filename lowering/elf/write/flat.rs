//! A flat image: the loaded sections' bytes alone, by load address.

use super::contents;
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::read::properties::NOTE_HEADER_SIZE;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::link::job::Job;
use crate::lowering::link::output::{self, CHUNK_SIZE, Chunk};
use crate::lowering::link::pack::within_limit;
use crate::lowering::link::placement::SectionId;
use crate::lowering::plan::BuildId;
use crate::lowering::regions::LayoutFile;
use crate::model::error::{DiagnosticKind, Result, problem};
use crate::model::names::text;

/// A wider gap draws a warning: it is most likely the one between ROM and RAM, included by mistake.
const LIKELY_GAP: u64 = 64 << 20;

pub fn write(job: &mut Job<'_>, image: &Image<'_, '_>, layout_file: &LayoutFile) -> Result<()> {
    let (layout, sections) = (image.layout, image.sections);
    let range = |id: SectionId| layout[id].load_address()..layout[id].load_address() + layout[id].size;
    let mut held: Vec<_> =
        layout.order[..layout.loaded].iter().copied().filter(|&id| !sections[id].is_zeroed()).collect();
    held.sort_by_key(|&id| range(id).start);
    let size = layout_file.flat_size(layout.base, held.iter().map(|&id| (sections[id].name, range(id))))?;
    within_limit("the flat image", size)?;

    let (mut chunks, mut end) = (Vec::new(), 0);
    for id in held {
        let offset = range(id).start - layout.base;
        if offset - end > LIKELY_GAP {
            let (gap, name) = (offset - end, text(sections[id].name));
            let problem =
                problem!("the image holds {gap} bytes of fill before {name}", "give that section a load-region");
            job.warn(DiagnosticKind::Placement, problem);
        }
        chunks.extend(fill(end, offset, layout_file.fill()));
        chunks.extend(contents::chunks(image, id, offset));
        end = offset + layout[id].size;
    }
    chunks.extend(fill(end, size, layout_file.fill()));
    let (plan, note) = (job.plan, Synthetic::BuildId.id());
    let staged = job.stage(&plan.output, size, false)?;
    let digest = output::write(chunks, staged, matches!(plan.build_id, BuildId::Hash(_)))?;
    if let (Some(digest), &BuildId::Hash(length)) = (digest, &plan.build_id) {
        staged.write_at(range(note).start - layout.base + NOTE_HEADER_SIZE, &digest[..length])?;
    }
    job.lap("write");
    Ok(())
}

/// The chunks that fill a gap with `byte`. None are needed for 0, since a new file already holds zeros.
fn fill<'c>(start: u64, end: u64, byte: u8) -> impl Iterator<Item = Chunk<'c>> {
    (start..if byte == 0 { start } else { end }).step_by(CHUNK_SIZE as usize).map(move |offset| {
        let size = CHUNK_SIZE.min(end - offset);
        Chunk::new(offset, size, move |out| {
            out.resize(out.len() + size as usize, byte);
            Ok(())
        })
    })
}
