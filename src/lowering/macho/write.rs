//! Puts the file together: the sections, then `__LINKEDIT` in the order that Apple's tools insist on.

use object::macho::{self, FileFlags};

use super::chains::Chains;
use super::code_tables;
use super::commands::{Commands, Facts};
use super::dwarf::Dwarf;
use super::encode::Extent;
use super::exports::Exports;
use super::image::Image;
use super::opcodes::Opcodes;
use super::read::pieces::is_zeroed;
use super::scan::Fixup;
use super::sections::SectionId;
use super::signature::{self, Hashed, Signature};
use super::symbol::Flags;
use super::symtab::{ENTRY_SIZE, Symtab};
use super::{contents, stubs, thunks};
use crate::lowering::files::Staged;
use crate::lowering::link::job::Job;
use crate::lowering::link::output::{self, CHUNK_SIZE, Chunk};
use crate::model::error::{Error, Result};

/// An opcode names a segment in four bits.
const MOST_SEGMENTS: usize = 16;

/// What the sections hold besides the objects' pieces.
pub struct Contents<'p, 'a> {
    pub fixups: &'p [Fixup],
    pub unwind: Option<(SectionId, &'p [u8])>,
    pub dwarf: &'p Dwarf<'p, 'a>,
}

/// Hands out places in `__LINKEDIT`.
struct Cursor<'c> {
    end: u64,
    chunks: Vec<Chunk<'c>>,
}

impl<'c> Cursor<'c> {
    fn reserve(&mut self, size: u64, align: u64) -> Extent {
        let offset = self.end.next_multiple_of(align);
        self.end = offset + size;
        Extent { offset: offset as u32, size: size as u32 }
    }

    /// A table is padded as part of itself, since no gap may follow it.
    fn add(&mut self, bytes: &'c [u8]) -> Extent {
        self.chunks.extend(Chunk::slices(self.end, bytes));
        self.reserve((bytes.len() as u64).next_multiple_of(8), 8)
    }
}

pub fn write(job: &mut Job<'_>, image: &Image<'_, '_>, contents: Contents<'_, '_>) -> Result<()> {
    let (program, shape) = (image.program, image.program.shape);
    if !shape.chained && contents.fixups.last().is_some_and(|last| image.layout.locate(last.at).0 >= MOST_SEGMENTS) {
        return Err(Error::usage(format!(
            "only the first {MOST_SEGMENTS} segments may hold pointers; link with -fixup_chains"
        )));
    }
    let exports = || {
        let exports = Exports::new(*image);
        (if shape.dynamic { exports.trie() } else { Vec::new() }, exports)
    };
    let others = || {
        let starts = (!program.options.omit_function_starts).then(|| code_tables::function_starts(image));
        let data = (!program.options.omit_data_in_code).then(|| code_tables::data_in_code(image));
        let chains = shape.chained.then(|| Chains::new(*image, contents.fixups));
        let opcodes = (!shape.chained && shape.dynamic).then(|| Opcodes::new(image, contents.fixups));
        (
            Symtab::measure(*image),
            starts.unwrap_or_default(),
            data.unwrap_or_default(),
            chains,
            opcodes.unwrap_or_default(),
        )
    };
    let ((trie, exports), (symtab, starts, data, chains, opcodes)) = rayon::join(exports, others);
    let (chain_table, indirect) = (chains.as_ref().map_or(Ok(Vec::new()), Chains::table)?, symtab.indirect());
    job.lap("make tables");

    let mut cursor = Cursor { end: image.layout.linkedit().offset, chunks: Vec::new() };
    let (locals, exported) = (symtab.total.locals, symtab.total.exports);
    let mut facts = Facts {
        opcodes: [&opcodes.rebase, &opcodes.bind, &opcodes.weak, &opcodes.lazy].map(|bytes| cursor.add(bytes)),
        chains: cursor.add(&chain_table),
        trie: cursor.add(&trie),
        function_starts: cursor.add(&starts),
        data_in_code: cursor.add(&data),
        symbols: cursor.reserve(ENTRY_SIZE * (locals + exported + symtab.imports().len() as u64), 8),
        indirect: cursor.reserve(indirect.len() as u64, 4),
        strings: cursor.reserve(symtab.strings_size().next_multiple_of(8), 8),
        locals: locals as u32,
        exports: exported as u32,
        entry: program.entry.map_or(0, |id| image.callee(id)),
        flags: weak_flags(image),
        ..Facts::default()
    };
    let identifier = job.plan.output.file_name().unwrap_or_default().as_encoded_bytes();
    let text_size = image.layout.segments[image.layout.locate(image.layout.base).0].file_size;
    let signature =
        Signature { identifier, limit: cursor.end.next_multiple_of(16), text_size, is_program: shape.is_program() };
    if shape.signed {
        facts.signature = cursor.reserve(signature.size(), 16);
    }
    facts.file_size = cursor.end;
    if facts.file_size > u32::MAX.into() {
        return Err(Error::usage("the image would be past Mach-O's limit of 4 GiB; split it"));
    }

    let mut chunks = cursor.chunks;
    chunks.push(Chunk::bytes(facts.indirect.offset.into(), indirect));
    chunks.extend(symtab.chunks(facts.symbols.offset.into(), facts.strings.offset.into()));
    chunks.extend(pieces(image, chains.as_ref()));
    chunks.extend(tables(image, chains.as_ref(), &opcodes)?);
    chunks.extend(contents.unwind.map(|(id, bytes)| Chunk::bytes(image.layout[id].offset, bytes)));
    chunks.extend(contents.dwarf.chunks(image));
    let path = &job.plan.output;
    let file = job.stage(path, facts.file_size, true)?;
    seal(image, file, chunks, facts, shape.signed.then_some(signature))?;
    job.lap("write");
    job.plan.interface.as_ref().map_or(Ok(()), |path| job.stage_bytes(path, exports.text_stub()?.as_bytes()))
}

/// Whether the image takes part in dyld's choice among weak definitions.
fn weak_flags(image: &Image<'_, '_>) -> FileFlags {
    let own = image.program.having(Flags::WEAK | Flags::OVERRIDES).map(|(_, symbol)| symbol);
    let offered =
        own.filter(|symbol| symbol.is(Flags::EXPORTED) && symbol.piece().is_some_and(|piece| image.holds(piece)));
    let flag =
        |is_weak: bool| if is_weak { macho::MH_WEAK_DEFINES | macho::MH_BINDS_TO_WEAK } else { macho::MH_WEAK_DEFINES };
    offered.fold(FileFlags(0), |flags, symbol| flags | flag(symbol.is(Flags::WEAK)))
}

fn pieces<'c>(image: &'c Image<'_, '_>, chains: Option<&'c Chains<'_, '_>>) -> Vec<Chunk<'c>> {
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
    let (jumps, helper) = stubs::stubs(image)
        .zip(stubs::helper(image, &opcodes.lazy_offsets))
        .ok_or_else(|| Error::usage(stubs::OUT_OF_REACH))?;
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
