//! `__LINKEDIT`: the tables for dyld and for tools, in the order that Apple's tools insist on.

use object::macho::{self, FileFlags};

use super::chained_fixups::ChainedFixups;
use super::code_tables;
use super::exports::Exports;
use super::headers::Facts;
use super::opcodes::Opcodes;
use super::signature::Signature;
use super::symtab::{ENTRY_SIZE, Symtab};
use crate::lowering::link::output::Chunk;
use crate::lowering::macho::encode::Extent;
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::read::symbol::Flags;
use crate::lowering::macho::relocations::scan::Fixup;
use crate::model::error::{Error, Result, problem};

/// An opcode names a segment in four bits.
const MOST_SEGMENTS: usize = 16;

/// The tables of `__LINKEDIT`. Any that the image lacks is empty.
pub struct Linkedit<'p, 'a> {
    image: Image<'p, 'a>,
    pub exports: Exports<'p, 'a>,
    pub chains: Option<ChainedFixups<'p, 'a>>,
    pub opcodes: Opcodes,
    chain_table: Vec<u8>,
    trie: Vec<u8>,
    function_starts: Vec<u8>,
    data_in_code: Vec<u8>,
    symtab: Symtab<'p, 'a>,
    indirect: Vec<u8>,
}

impl<'p, 'a> Linkedit<'p, 'a> {
    pub fn new(image: Image<'p, 'a>, fixups: &'p [Fixup]) -> Result<Self> {
        let (options, shape, chained) = (image.program.options, image.program.shape, image.tables.chained);
        if !chained && fixups.last().is_some_and(|last| image.layout.locate(last.at).0 >= MOST_SEGMENTS) {
            let problem = format!("only the first {MOST_SEGMENTS} segments may hold pointers");
            return Err(Error::limit(problem!("{problem}", "link with -fixup_chains")));
        }
        let exports = || {
            let exports = Exports::new(image);
            (if shape.dynamic { exports.trie() } else { Vec::new() }, exports)
        };
        let others = || {
            let starts = if options.omit_function_starts { Vec::new() } else { code_tables::function_starts(&image) };
            let data = if options.omit_data_in_code { Vec::new() } else { code_tables::data_in_code(&image) };
            let chains = chained.then(|| ChainedFixups::new(image, fixups));
            let opcodes = (!chained && shape.dynamic).then(|| Opcodes::new(&image, fixups));
            (Symtab::measure(image), starts, data, chains, opcodes.unwrap_or_default())
        };
        let ((trie, exports), (symtab, function_starts, data_in_code, chains, opcodes)) = rayon::join(exports, others);
        let (chain_table, indirect) =
            (chains.as_ref().map_or(Ok(Vec::new()), ChainedFixups::table)?, symtab.indirect());
        Ok(Self { image, exports, chains, opcodes, chain_table, trie, function_starts, data_in_code, symtab, indirect })
    }

    /// Where each table lies, their bytes, and the signature that is to follow them.
    pub fn place(&self) -> Result<(Facts, Vec<Chunk<'_>>, Option<Signature<'a>>)> {
        let Self { image: image @ Image { program, layout, .. }, opcodes, symtab, .. } = self;
        let mut cursor = Cursor { end: layout.linkedit().offset, chunks: Vec::new() };
        let (locals, exports) = (symtab.total.locals, symtab.total.exports);
        let mut facts = Facts {
            opcodes: [&opcodes.rebase, &opcodes.bind, &opcodes.weak, &opcodes.lazy].map(|bytes| cursor.add(bytes)),
            chains: cursor.add(&self.chain_table),
            trie: cursor.add(&self.trie),
            function_starts: cursor.add(&self.function_starts),
            data_in_code: cursor.add(&self.data_in_code),
            symbols: cursor.reserve(ENTRY_SIZE * (locals + exports + symtab.imports().len() as u64), 8),
            indirect: cursor.reserve(self.indirect.len() as u64, 4),
            strings: cursor.reserve(symtab.strings_size().next_multiple_of(8), 8),
            locals: locals as u32,
            exports: exports as u32,
            entry: program.entry.map_or(0, |id| image.callee(id)),
            flags: weak_flags(image),
            ..Facts::default()
        };
        let signature = program.shape.signed.then(|| Signature {
            identifier: program.plan.output.file_name().unwrap_or_default().as_encoded_bytes(),
            limit: cursor.end.next_multiple_of(16),
            text_size: layout.segments[layout.locate(layout.base).0].file_size,
            is_program: program.shape.is_program(),
        });
        if let Some(signature) = &signature {
            facts.signature = cursor.reserve(signature.size(), 16);
        }
        facts.file_size = cursor.end;
        if facts.file_size > u32::MAX.into() {
            return Err(Error::limit(problem!("the image would be past Mach-O's limit of 4 GiB", "split it")));
        }
        let mut chunks = cursor.chunks;
        chunks.push(Chunk::bytes(facts.indirect.offset.into(), &self.indirect));
        chunks.extend(symtab.chunks(facts.symbols.offset.into(), facts.strings.offset.into()));
        Ok((facts, chunks, signature))
    }
}

/// Hands out places in the segment.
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

    /// Appends a table. Its padding counts in its size, since Apple's tools allow no gap between tables.
    fn add(&mut self, bytes: &'c [u8]) -> Extent {
        self.chunks.extend(Chunk::slices(self.end, bytes));
        self.reserve((bytes.len() as u64).next_multiple_of(8), 8)
    }
}

/// Whether the image takes part in dyld's choice among weak definitions.
fn weak_flags(image: &Image<'_, '_>) -> FileFlags {
    let own = image.program.having(Flags::WEAK | Flags::OVERRIDES).map(|(_, symbol)| symbol);
    let exported =
        own.filter(|symbol| symbol.is(Flags::EXPORTED) && symbol.atom().is_some_and(|atom| image.holds(atom)));
    let flag =
        |is_weak: bool| if is_weak { macho::MH_WEAK_DEFINES | macho::MH_BINDS_TO_WEAK } else { macho::MH_WEAK_DEFINES };
    exported.fold(FileFlags(0), |flags, symbol| flags | flag(symbol.is(Flags::WEAK)))
}
