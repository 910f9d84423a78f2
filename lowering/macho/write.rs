//! Puts the file together: the sections and `__LINKEDIT`, then the header and the signature.

use super::chains::Chains;
use super::commands::{Commands, Facts};
use super::dwarf::Dwarf;
use super::image::Image;
use super::linkedit::Linkedit;
use super::opcodes::Opcodes;
use super::read::atoms::is_zeroed;
use super::scan::Fixup;
use super::sections::SectionId;
use super::signature::{self, Hashed, Signature};
use super::{contents, stubs, thunks};
use crate::files::Staged;
use crate::lowering::link::job::Job;
use crate::lowering::link::output::{self, CHUNK_SIZE, Chunk};
use crate::model::error::Result;

/// What the sections hold besides the objects' atoms.
pub struct Contents<'p, 'a> {
    pub fixups: &'p [Fixup],
    pub unwind: Option<(SectionId, &'p [u8])>,
    pub dwarf: &'p Dwarf<'p, 'a>,
}

pub fn write(job: &mut Job<'_>, image: &Image<'_, '_>, contents: Contents<'_, '_>) -> Result<()> {
    let (plan, linkedit) = (job.plan, Linkedit::new(*image, contents.fixups)?);
    job.lap("make tables");

    let (facts, mut chunks, signature) = linkedit.place()?;
    chunks.extend(atoms(image, linkedit.chains.as_ref()));
    chunks.extend(tables(image, linkedit.chains.as_ref(), &linkedit.opcodes)?);
    chunks.extend(contents.unwind.map(|(id, bytes)| Chunk::bytes(image.layout[id].offset, bytes)));
    chunks.extend(contents.dwarf.chunks(image));
    seal(image, job.stage(&plan.output, facts.file_size, true)?, chunks, facts, signature)?;
    job.lap("write");
    plan.interface.as_ref().map_or(Ok(()), |path| job.stage_bytes(path, linkedit.exports.text_stub()?.as_bytes()))
}

fn atoms<'c>(image: &'c Image<'_, '_>, chains: Option<&'c Chains<'_, '_>>) -> Vec<Chunk<'c>> {
    let mut chunks = Vec::new();
    for (id, output) in image.sections.iter().filter(|(_, output)| !is_zeroed(output.flags)) {
        let spot = image.layout[id];
        chunks.extend(thunks::chunks(image, id));
        chunks.extend(output.thunks.runs(&output.members, CHUNK_SIZE).map(|run| {
            Chunk::new(spot.offset + run.start, run.end - run.start, move |out| {
                let start = out.len();
                contents::write(image, id, run, out)?;
                chains.map_or(Ok(()), |chains| chains.link(spot.address + run.start, &mut out[start..]))
            })
        }));
    }
    chunks
}

fn tables<'c>(image: &Image<'_, '_>, chains: Option<&Chains<'_, '_>>, opcodes: &Opcodes) -> Result<Vec<Chunk<'c>>> {
    let (homes, mut got) = (&image.tables.homes, stubs::got(image));
    chains.filter(|_| !got.is_empty()).map_or(Ok(()), |chains| chains.link(image.start(homes.got), &mut got))?;
    let (jumps, helper) =
        stubs::stubs(image).zip(stubs::helper(image, &opcodes.lazy_offsets)).ok_or_else(stubs::out_of_reach)?;
    let all =
        [(homes.got, got), (homes.stubs, jumps), (homes.lazy, stubs::lazy_pointers(image)), (homes.helper, helper)];
    Ok(all.into_iter().filter_map(|(home, bytes)| Some(Chunk::bytes(image.layout[home?].offset, bytes))).collect())
}

/// Writes the chunks; then the header, whose UUID follows from them; then the signature, which covers both.
fn seal(
    image: &Image<'_, '_>,
    file: &Staged,
    chunks: Vec<Chunk<'_>>,
    mut facts: Facts,
    signature: Option<Signature<'_>>,
) -> Result<()> {
    let Image { program, sections, tables, layout, .. } = *image;
    let commands = Commands { program, sections, tables, layout };
    let mut uuid = blake3::Hasher::new();
    uuid.update(&commands.write(&facts));
    let mut header = |digest: &[u8]| {
        uuid.update(digest).finalize_xof().fill(&mut facts.uuid);
        // The version and variant of a UUID that is made from a hash.
        (facts.uuid[6], facts.uuid[8]) = (facts.uuid[6] & 0xf | 0x30, facts.uuid[8] & 0x3f | 0x80);
        facts.uuid = program.options.uuid.unwrap_or(facts.uuid);
        commands.write(&facts)
    };
    let Some(signature) = signature else {
        return file.write_at(0, &header(&output::write(chunks, file, true)?.unwrap_or_default()));
    };
    let writes = output::write_with(chunks, file, Hashed::new)?;
    let header = header(
        writes.iter().fold(&mut blake3::Hasher::new(), |hasher, write| write.digest(hasher)).finalize().as_bytes(),
    );
    file.write_at(0, &header)?;
    let hashes = signature::hashes(writes.iter().chain([&Hashed::new(0, &header)]), signature.limit);
    file.write_at(signature.limit, &signature.write(&hashes))
}
