//! Chained fix-ups: each pointer says how dyld is to set it, and how far on in its page the next one lies.
//!
//! An image is loaded at a random address, so the loader has to *rebase* each pointer into the image, by adding the
//! slide, and to *bind* each pointer to an import. ELF lists those in dynamic relocations of 24 bytes each. But a
//! pointer in the file has 64 bits and needs about 36, so from macOS 12 on the instructions lie in the pointer itself.
//! All that a table must then hold is where the first pointer of each page lies. So a page can be fixed up alone, when
//! it is first touched. The reference is Apple's header `mach-o/fixup-chains.h`.
//!
//! | Bits | `dyld_chained_ptr_64_rebase` | `dyld_chained_ptr_64_bind` |
//! |---|---|---|
//! | 0 to 23 | the target | the index of an import |
//! | 24 to 31 | the target, continued | an addend from 0 to 255 |
//! | 32 to 35 | the target, continued: 64 GiB in all | zero |
//! | 36 to 43 | the pointer's top byte | zero |
//! | 51 to 62 | the distance to the next pointer in 4-byte steps, or 0 for the last | the same |
//! | 63 | 0 | 1 |
//!
//! Twelve bits of 4-byte steps just span a page of 16 KiB. A pointer that is not aligned might lie at no such step, or
//! across two pages, so an image with one gets the older opcodes instead. An import with a larger addend, or a negative
//! one, takes an entry of its own in the table of imports. There is no lazy binding: every import is bound at launch.
//!
//! `LC_DYLD_CHAINED_FIXUPS` points to that table:
//!
//! ```text
//! header     dyld_chained_fixups_header: where the parts below lie, and the imports' number and format
//! segments   dyld_chained_starts_in_image: for each segment, where its starts lie, or 0
//! starts     dyld_chained_starts_in_segment: 22 bytes, then 2 for each page: its first pointer, or 0xffff
//! imports    4, 8 or 16 bytes each: a library's ordinal, whether it may be missing, its name, and any addend
//! names
//! ```

use indexmap::IndexSet;
use object::macho;

use crate::lowering::link::ids::SymbolId;
use crate::lowering::macho::layout::addresses::Segment;
use crate::lowering::macho::layout::image::Image;
use crate::lowering::macho::machine::FIRST_WITH_CHAINED_FIXUPS;
use crate::lowering::macho::read::symbol::Flags;
use crate::lowering::macho::relocations::scan::Fixup;
use crate::model::error::{Error, Problem, Result};

const HEADER_SIZE: usize = 32;
const NO_CHAIN: u16 = 0xffff;
/// The highest library ordinal that an import's 8-bit field can hold. Higher values are the special ordinals.
const LAST_SHORT_ORDINAL: usize = 240;

pub struct ChainedFixups<'p, 'a> {
    image: Image<'p, 'a>,
    fixups: &'p [Fixup],
    /// The table of imports: each symbol, with the addend if that is too large for the pointer itself, or else 0.
    imports: IndexSet<(SymbolId, i64), foldhash::fast::RandomState>,
    /// The image's base, if rebases hold offsets from it. Before macOS 12, dyld reads only whole addresses in a chain.
    origin: Option<u64>,
}

/// Splits a bind into its entry in the table of imports, and the small addend that the pointer itself holds.
fn import(id: SymbolId, addend: i64) -> ((SymbolId, i64), u8) {
    u8::try_from(addend).map_or(((id, addend), 0), |small| ((id, 0), small))
}

impl<'p, 'a> ChainedFixups<'p, 'a> {
    pub fn new(image: Image<'p, 'a>, fixups: &'p [Fixup]) -> Self {
        let imports = fixups.iter().filter_map(|fixup| Some(import(fixup.bound?, fixup.addend).0)).collect();
        let origin = (image.program.shape.oldest >= FIRST_WITH_CHAINED_FIXUPS).then_some(image.layout.base);
        Self { image, fixups, imports, origin }
    }

    /// Rewrites each pointer in `bytes`, which are relocated and lie at `address`, as a link of its page's chain.
    pub fn link(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        let page = self.image.program.shape.cpu.page_size();
        let rest = &self.fixups[self.fixups.partition_point(|fixup| fixup.at < address)..];
        for (index, fixup) in rest.iter().enumerate() {
            let Some(word) = bytes.get_mut((fixup.at - address) as usize..).and_then(<[u8]>::first_chunk_mut) else {
                break;
            };
            let next = rest.get(index + 1).filter(|next| next.at / page == fixup.at / page);
            let next = next.map_or(0, |next| next.at - fixup.at);
            let body = match fixup.bound.map(|id| import(id, fixup.addend)) {
                Some((key, addend)) => {
                    1 << 63 | u64::from(addend) << 24 | self.imports.get_index_of(&key).unwrap_or(0) as u64
                }
                None => self.rebase(u64::from_le_bytes(*word)).ok_or_else(|| too_far(fixup.at))?,
            };
            *word = (body | (next / 4) << 51).to_le_bytes();
        }
        Ok(())
    }

    /// The body of a rebase: 36 bits of target, and the top byte, in which a program may keep a tag.
    fn rebase(&self, pointer: u64) -> Option<u64> {
        let target = (pointer << 8 >> 8).checked_sub(self.origin.unwrap_or(0)).filter(|target| target >> 36 == 0)?;
        Some(target | pointer >> 56 << 36)
    }

    /// What `LC_DYLD_CHAINED_FIXUPS` points to.
    pub fn table(&self) -> Result<Vec<u8>> {
        if self.imports.len() >> 24 != 0 {
            return Err(limit("the image has more imports than the limit of 2^24"));
        }
        let segments = &self.image.layout.segments;
        let mut out = vec![0; HEADER_SIZE + 4 * (1 + segments.len())];
        put(&mut out, HEADER_SIZE, segments.len());
        for (index, segment) in segments.iter().enumerate() {
            if let Some(starts) = self.starts(segment)? {
                out.resize(out.len().next_multiple_of(8), 0);
                let offset = out.len() - HEADER_SIZE;
                put(&mut out, HEADER_SIZE + 4 * (1 + index), offset);
                out.extend(starts);
            }
        }
        out.resize(out.len().next_multiple_of(8), 0);
        let imports_at = out.len();
        let (format, names) = self.write_imports(&mut out);
        let fields = [0, HEADER_SIZE, imports_at, out.len(), self.imports.len(), format.0 as usize];
        fields.into_iter().enumerate().for_each(|(index, value)| put(&mut out, 4 * index, value));
        out.extend(names);
        Ok(out)
    }

    /// Where in each of a segment's pages the chain starts.
    fn starts(&self, segment: &Segment<'_>) -> Result<Option<Vec<u8>>> {
        let [first, end] =
            [0, segment.size].map(|offset| self.fixups.partition_point(|it| it.at < segment.address + offset));
        let (page, mut starts) = (self.image.program.shape.cpu.page_size(), Vec::new());
        for offset in self.fixups[first..end].iter().map(|fixup| fixup.at - segment.address) {
            if (offset / page) as usize >= starts.len() {
                starts.resize((offset / page) as usize, NO_CHAIN);
                starts.push((offset % page) as u16);
            }
        }
        let count =
            u16::try_from(starts.len()).map_err(|_| limit("a segment has more pages than chained fix-ups can list"))?;
        let format = if self.origin.is_some() { macho::DYLD_CHAINED_PTR_64_OFFSET } else { macho::DYLD_CHAINED_PTR_64 };
        let mut out = (22 + 2 * u32::from(count)).to_le_bytes().to_vec();
        out.extend([page as u16, format.0].into_iter().flat_map(u16::to_le_bytes));
        out.extend(segment.address.wrapping_sub(self.image.layout.base).to_le_bytes().into_iter().chain([0; 4]));
        out.extend([count].iter().chain(&starts).flat_map(|start| start.to_le_bytes()));
        Ok((count != 0).then_some(out))
    }

    /// Appends the imports in the smallest format that holds them all. Returns the format and the names.
    fn write_imports(&self, out: &mut Vec<u8>) -> (macho::DyldChainedImportFormat, Vec<u8>) {
        let program = self.image.program;
        let names_size: usize = self.imports.iter().map(|&(id, _)| program.name(id).len() + 1).sum();
        let addends = || self.imports.iter().map(|&(_, addend)| addend);
        let is_wide = names_size >> 23 != 0 || program.loaded().count() > LAST_SHORT_ORDINAL;
        let is_wide = is_wide || addends().any(|addend| i32::try_from(addend).is_err());
        let format = match (is_wide, addends().any(|addend| addend != 0)) {
            (true, _) => macho::DYLD_CHAINED_IMPORT_ADDEND64,
            (false, true) => macho::DYLD_CHAINED_IMPORT_ADDEND,
            (false, false) => macho::DYLD_CHAINED_IMPORT,
        };
        let mut names = Vec::with_capacity(names_size);
        for &(id, addend) in &self.imports {
            let symbol = program.symbol(id);
            let ordinal =
                if symbol.is_coalesced() { macho::BIND_SPECIAL_DYLIB_WEAK_LOOKUP } else { program.ordinal(symbol) }.0;
            let (optional, name) = (u64::from(symbol.is(Flags::OPTIONAL)), names.len() as u64);
            let short = u64::from(ordinal as u8) | optional << 8 | name << 9 | (addend as u64) << 32;
            let long = u64::from(ordinal as u16) | optional << 16 | name << 32;
            match format {
                macho::DYLD_CHAINED_IMPORT => out.extend((short as u32).to_le_bytes()),
                macho::DYLD_CHAINED_IMPORT_ADDEND => out.extend(short.to_le_bytes()),
                _ => out.extend(long.to_le_bytes().into_iter().chain(addend.to_le_bytes())),
            }
            names.extend(program.name(id).iter().chain([&0]));
        }
        (format, names)
    }
}

fn too_far(at: u64) -> Error {
    limit(&format!("the pointer at {at:#x} leads too far outside the image for a chained fix-up"))
}

fn limit(problem: &str) -> Error {
    Error::limit(Problem::new(problem, "link with -no_fixup_chains"))
}

fn put(out: &mut [u8], at: usize, value: usize) {
    out[at..at + 4].copy_from_slice(&(value as u32).to_le_bytes());
}
