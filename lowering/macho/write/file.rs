//! Puts the file together: the sections and `__LINKEDIT`, then the header and the signature.

use super::chained_fixups::ChainedFixups;
use super::contents;
use super::dsym::Dsym;
use super::dwarf::Dwarf;
use super::headers::{Commands, Facts};
use super::linkedit::Linkedit;
use super::opcodes::Opcodes;
use super::signature::{self, Hashed, Signature};
use crate::files::Staged;
use crate::lowering::link::job::Job;
use crate::lowering::link::output::{self, CHUNK_SIZE, Chunk};
use crate::lowering::link::placement::SectionId;
use crate::lowering::macho::layout::got_and_stubs::Tables;
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::layout::thunks;
use crate::lowering::macho::read::atoms::is_zeroed;
use crate::lowering::macho::relocations::scan::Fixup;
use crate::lowering::macho::synthetic::{got, stubs};
use crate::model::error::Result;

pub fn write(
    job: &mut Job<'_>,
    image: &Image<'_, '_>,
    fixups: &[Fixup],
    unwind_info: Option<(SectionId, &[u8])>,
    dwarf: &Dwarf<'_>,
) -> Result<()> {
    let (plan, linkedit) = (job.plan, Linkedit::new(*image, fixups)?);
    job.lap("make tables");

    let (facts, mut chunks, signature) = linkedit.place()?;
    chunks.extend(atoms(image, linkedit.chains.as_ref()));
    chunks.extend(tables(image, linkedit.chains.as_ref(), &linkedit.opcodes)?);
    chunks.extend(unwind_info.map(|(id, bytes)| Chunk::bytes(image.layout[id].offset, bytes)));
    chunks.extend(dwarf.chunks(image));
    job.stage(&plan.output, facts.file_size, true)?;
    let dsym = plan.dwarf_file().map(|bundle| Dsym::write(job, image, dwarf, bundle)).transpose()?;
    let apart = dsym.as_ref().map_or(&[][..], |dsym| &dsym.digest);
    let uuid = seal(image, job.staged(&plan.output)?, chunks, facts, signature, apart)?;
    dsym.map_or(Ok(()), |dsym| dsym.seal(job, uuid))?;
    job.lap("write");
    plan.interface.as_ref().map_or(Ok(()), |path| job.stage_bytes(path, linkedit.exports.text_stub()?.as_bytes()))
}

fn atoms<'c>(image: &'c Image<'_, '_>, chains: Option<&'c ChainedFixups<'_, '_>>) -> Vec<Chunk<'c>> {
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

fn tables<'c>(
    image: &Image<'_, '_>,
    chains: Option<&ChainedFixups<'_, '_>>,
    opcodes: &Opcodes,
) -> Result<Vec<Chunk<'c>>> {
    let (program, Tables { slots, homes, binder, .. }) = (image.program, image.tables);
    let mut got = got::contents(slots, |id| image.address(program.symbol(id)));
    if let (Some(chains), Some(home)) = (chains, homes.got) {
        chains.link(image.layout[home].address, &mut got)?;
    }
    let at = homes.map(|home| image.start(home));
    let [stubs, lazy, helper] = stubs::contents(program.shape.cpu, slots, *binder, at, &opcodes.lazy_offsets)
        .ok_or_else(stubs::out_of_reach)?;
    let all = [(homes.got, got), (homes.stubs, stubs), (homes.lazy, lazy), (homes.helper, helper)];
    Ok(all.into_iter().filter_map(|(home, bytes)| Some(Chunk::bytes(image.layout[home?].offset, bytes))).collect())
}

/// Writes the chunks; then the header, whose UUID is a hash of them and of `apart`; then the signature, which
/// covers both. Returns the UUID.
fn seal(
    image: &Image<'_, '_>,
    file: &Staged,
    chunks: Vec<Chunk<'_>>,
    mut facts: Facts,
    signature: Option<Signature<'_>>,
    apart: &[u8],
) -> Result<[u8; 16]> {
    let Image { program, sections, tables, layout, .. } = *image;
    let commands = Commands { program, sections, tables, layout };
    let mut uuid = blake3::Hasher::new();
    uuid.update(&commands.write(&facts)).update(apart);
    let mut header = |digest: &[u8]| {
        uuid.update(digest).finalize_xof().fill(&mut facts.uuid);
        // The version and variant of a UUID that is made from a hash.
        (facts.uuid[6], facts.uuid[8]) = (facts.uuid[6] & 0xf | 0x30, facts.uuid[8] & 0x3f | 0x80);
        facts.uuid = program.options.uuid.unwrap_or(facts.uuid);
        commands.write(&facts)
    };
    let Some(signature) = signature else {
        file.write_at(0, &header(&output::write(chunks, file, true)?.unwrap_or_default()))?;
        return Ok(facts.uuid);
    };
    let writes = output::write_with(chunks, file, Hashed::new)?;
    let mut hasher = blake3::Hasher::new();
    writes.iter().for_each(|write| write.digest(&mut hasher));
    let header = header(hasher.finalize().as_bytes());
    file.write_at(0, &header)?;
    let hashes = signature::hashes(writes.iter().chain([&Hashed::new(0, &header)]), signature.limit);
    file.write_at(signature.limit, &signature.write(&hashes))?;
    Ok(facts.uuid)
}
