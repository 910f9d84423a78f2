//! The unloaded sections that are not written as they were laid out: those that are compressed, and `.debug_names`
//! when its indexes are merged.

use std::collections::HashMap;

use indexmap::IndexMap;
use object::elf;

use super::contents::{self, rendered};
use crate::dwarf::compress::{Codec, Compression};
use crate::dwarf::names::{self, Index};
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::layout::sections::Section;
use crate::lowering::link::compress;
use crate::lowering::link::pack::Member;
use crate::lowering::link::parallel::try_map;
use crate::lowering::link::placement::SectionId;
use crate::model::error::{Error, Result, problem};
use crate::model::names::text;

/// A section's bytes as the file holds them, but for the header that a compressed one gets.
pub struct Stream {
    pub method: Compression,
    pub plain_size: u64,
    pub parts: Vec<Vec<u8>>,
}

/// The stream of each of `ids` that needs one.
pub fn streams(image: &Image<'_, '_>, ids: &[SectionId]) -> Result<HashMap<SectionId, Stream>> {
    let (mut all, mut by_codec) = (HashMap::new(), IndexMap::<Codec, Vec<SectionId>>::new());
    for &id in ids {
        let (section, codec) = (&image.sections[id], codec(image, &image.sections[id])?);
        let whole = match codec.method {
            _ if merges_names(image, id) => merged_names(image, id)?,
            Compression::None => continue,
            _ if section.members.is_empty() => rendered(image, id)?,
            _ => {
                by_codec.entry(codec).or_default().push(id);
                continue;
            }
        };
        let plain_size = whole.len() as u64;
        all.insert(id, Stream { method: codec.method, plain_size, parts: compress::whole(codec, whole)? });
    }
    for (codec, ids) in by_codec {
        let members: Vec<_> = ids.iter().map(|&id| &image.sections[id].members[..]).collect();
        let streams = compress::streams(codec, &members, |at, run, out| contents::write(image, ids[at], run, out))?;
        for (id, parts) in ids.into_iter().zip(streams) {
            all.insert(id, Stream { method: codec.method, plain_size: image.layout[id].size, parts });
        }
    }
    Ok(all)
}

fn codec(image: &Image<'_, '_>, section: &Section<'_>) -> Result<Codec> {
    let plan = image.program.plan;
    let usual = if section.is_debug() { plan.compression } else { Compression::None };
    let codec = plan.elf.compressed_sections.get(section.name).unwrap_or(usual.into());
    if codec.method != Compression::None && section.is(elf::SHF_ALLOC) {
        let name = text(section.name);
        return Err(Error::usage(problem!(
            "--compress-sections matches {name}, which is loaded and so cannot be compressed",
            "narrow the pattern"
        )));
    }
    let has_no_data = section.size == 0 || section.is_zeroed() || section.kind == elf::SHT_GROUP;
    Ok(if has_no_data { Compression::None.into() } else { codec })
}

/// Whether the section is `.debug_names`, and is to hold one index. A relocatable output keeps its inputs' own.
pub fn merges_names(image: &Image<'_, '_>, id: SectionId) -> bool {
    let (program, section) = (image.program, &image.sections[id]);
    let is_index = section.name == names::SECTION && section.is_debug() && !section.is_zeroed();
    program.plan.elf.debug_names && !program.shape.relocatable && is_index
}

fn merged_names(image: &Image<'_, '_>, id: SectionId) -> Result<Vec<u8>> {
    let (section, strings) = rayon::join(|| rendered(image, id), || contents::unloaded(image, ".debug_str"));
    let (section, strings) = (section?, strings?);
    let indexes = try_map(&image.sections[id].members, |member: &Member| {
        let bytes = section.get(member.offset as usize..member.end() as usize).unwrap_or_default();
        names::read(bytes, &strings).map_err(|fault| {
            let problem = problem!("its .debug_names {fault}", "build it again, or link without --debug-names");
            Error::input(image.program.object(member.atom).file, problem)
        })
    })?;
    let mut merged = Index::default();
    indexes.into_iter().for_each(|index| merged.append(index));
    let too_large = || Error::limit(problem!(".debug_names would pass its limit of 4 GiB", "leave out --debug-names"));
    merged.to_bytes().ok_or_else(too_large)
}
