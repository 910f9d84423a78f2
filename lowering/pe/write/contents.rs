//! The bytes of the sections: copied, relocated and, if asked, compressed.

use object::pe;

use crate::dwarf::compress::Compression;
use crate::lowering::arch::aarch64;
use crate::lowering::link::compress::streams;
use crate::lowering::link::output::{CHUNK_SIZE, Chunk};
use crate::lowering::link::pack::{Member, Run};
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::layout::sections::Section;
use crate::model::error::{Error, Result};

/// The members that the file holds: the loader supplies the zeros at a section's end.
fn stored<'s>(image: Image<'_, '_>, section: &'s Section<'_>) -> &'s [Member] {
    let is_stored = |it: &Member| it.size != 0 && !image.program.atom(it.atom).is(pe::IMAGE_SCN_CNT_UNINITIALIZED_DATA);
    match section.thunks.islands() {
        [] => &section.members[..section.members.iter().rposition(is_stored).map_or(0, |last| last + 1)],
        _ => &section.members,
    }
}

pub fn stored_size(image: Image<'_, '_>, section: &Section<'_>) -> u64 {
    if section.thunks.islands().is_empty() {
        stored(image, section).last().map_or(0, Member::end)
    } else {
        section.size
    }
}

pub fn chunks<'i>(image: Image<'i, '_>, section: &'i Section<'_>, offset: u64) -> Vec<Chunk<'i>> {
    let chunk =
        |run: Run<'i>| Chunk::new(offset + run.start, run.end - run.start, move |out| write(image, section, run, out));
    let islands = section.thunks.chunks(offset, section.address, None, move |out, at, (symbol, addend)| {
        let written = image.locate(symbol, addend).and_then(|(_, target)| aarch64::jump(out, at, target));
        written.ok_or_else(|| Error::placement("a branch leads outside the image"))
    });
    section.thunks.runs(stored(image, section), CHUNK_SIZE).map(chunk).chain(islands).collect()
}

fn write(image: Image<'_, '_>, section: &Section<'_>, run: Run<'_>, out: &mut Vec<u8>) -> Result<()> {
    let (program, base) = (image.program, out.len());
    for member in run.members {
        let (start, atom) = (base + (member.offset - run.start) as usize, program.atom(member.atom));
        out.resize(start, if atom.is_code() { program.machine.trap } else { 0 });
        if section.is_debug
            && let Some(merged) = image.sections.merged(image.sections.placement(member.atom))
        {
            merged.write(out);
            continue;
        }
        out.extend_from_slice(atom.bytes);
        out.resize(start + member.size as usize, 0);
        if !atom.relocations.is_empty() {
            image.relocate(member.atom, &mut out[start..], section.address + member.offset)?;
        }
    }
    Ok(())
}

/// The `.zdebug_` contents of each section, in parts: the `ZLIB` header, and then the compressed stream.
pub fn compress(image: Image<'_, '_>, sections: &[&Section<'_>]) -> Result<Vec<Vec<Vec<u8>>>> {
    let members: Vec<_> = sections.iter().map(|section| &section.members[..]).collect();
    let mut streams =
        streams(Compression::Zlib.into(), &members, |index, run, out| write(image, sections[index], run, out))?;
    for (stream, section) in streams.iter_mut().zip(sections) {
        stream.insert(0, [&b"ZLIB"[..], &section.size.to_be_bytes()].concat());
    }
    Ok(streams)
}
