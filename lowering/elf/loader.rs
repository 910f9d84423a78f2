//! The relocations that are left to the loader.

use object::elf::{self, RelocationType};
use object::write::elf::Rel;
use rayon::prelude::*;

use super::copies::Copies;
use super::got::Got;
use super::image::Image;
use super::made::Made;
use super::program::Program;
use super::read::LE;
use super::relocations::Operand;
use super::relocations::scan::Site;
use super::sections::{SectionId, Sections};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::output::Chunk;

pub struct Fixes<'a> {
    /// Those that only add the image's base come first, so that a loader can run through them with no look-up.
    moved: Vec<Site<'a>>,
    moved_words: usize,
    /// The moved words, and then the rest by symbol, since a loader remembers its last look-up. The image's own
    /// ifuncs come last, since their resolvers may use any other.
    others: Vec<Fix<'a>>,
    pub packed: Vec<Packed>,
    /// Whether any lies in a section that is not writable.
    pub touch_text: bool,
}

#[derive(Clone, Copy)]
enum Fix<'a> {
    Site(Site<'a>),
    Word(usize),
    Copy(SymbolId),
}

/// An entry of the RELR form.
#[derive(Clone, Copy)]
pub enum Packed {
    Address(SectionId, u64),
    /// Which of the words that follow are moved.
    Bitmap(u64),
}

impl<'a> Fixes<'a> {
    pub fn new(
        program: &Program<'a>,
        sections: &Sections<'a>,
        got: &Got,
        copies: &Copies,
        [mut moved, named]: [Vec<Site<'a>>; 2],
    ) -> Self {
        let (word, options) = (program.machine.word, &program.plan.elf);
        let is_text = |site: &Site<'_>| !program.atom(site.atom).is(elf::SHF_WRITE);
        let touch_text = options.text_relocations && moved.iter().chain(&named).any(is_text);
        let fixed = got.words.iter().enumerate().filter_map(|(index, word)| Some((index, word.fix?)));
        let (mut moved_words, rest): (Vec<_>, Vec<_>) =
            fixed.partition(|&(_, kind)| kind == program.machine.loader.relative);

        let mut places = Vec::new();
        if options.pack_relative_relocs {
            let is_aligned = |site: &mut Site<'_>| {
                let atom = program.atom(site.atom);
                atom.is(elf::SHF_WRITE)
                    && atom.align.bytes() >= word
                    && site.relocation.r_offset.get(LE).is_multiple_of(word)
            };
            places.extend(moved.extract_if(.., is_aligned).map(|site| {
                let placement = sections.placement(site.atom);
                (placement.section, placement.offset.wrapping_add(site.relocation.r_offset.get(LE)))
            }));
            places.extend(moved_words.drain(..).map(|(index, _)| (Made::Got.id(), index as u64 * word)));
        }

        let symbol = |fix: &Fix<'_>| match *fix {
            Fix::Site(site) => program.object(site.atom).symbol_id(site.relocation.r_sym(LE, false) as usize),
            Fix::Word(index) => Some(got.words[index].symbol),
            Fix::Copy(id) => Some(id),
        };
        let mut others: Vec<_> = moved_words.iter().chain(&rest).map(|&(index, _)| Fix::Word(index)).collect();
        others.extend(named.into_iter().map(Fix::Site).chain(copies.sources.iter().copied().map(Fix::Copy)));
        let is_ifunc = |id: SymbolId| program.globals.get(id.index()).is_some_and(|it| it.kind() == elf::STT_GNU_IFUNC);
        others[moved_words.len()..].par_sort_by_cached_key(|fix| symbol(fix).map(|id| (is_ifunc(id), id)));
        Self { moved, moved_words: moved_words.len(), others, packed: pack(places, word), touch_text }
    }

    pub fn count(&self) -> usize {
        self.moved.len() + self.others.len()
    }

    pub fn moved_count(&self) -> usize {
        self.moved.len() + self.moved_words
    }

    pub fn chunks<'i>(&'i self, image: &'i Image<'_, 'a>, offset: u64) -> impl Iterator<Item = Chunk<'i>> {
        let (encoder, types) = (image.program.machine.encoder(), &image.program.machine.loader);
        let size = encoder.rel_size(true);
        let moved = Chunk::rows(offset, size, &self.moved, move |site, out| {
            let (address, id, addend) = locate(image, site);
            let referent =
                image.program.referent(image.program.object(site.atom), site.relocation.r_sym(LE, false) as usize);
            let value = referent.map_or(0, |(_, symbol)| image.address(id, &symbol, addend));
            write(image, out, types.relative, address, None, value);
        });
        let others =
            Chunk::rows(offset + self.moved.len() as u64 * size, size, &self.others, move |fix, out| match *fix {
                Fix::Site(site) => {
                    let (address, id, addend) = locate(image, &site);
                    let kind = site.relocation.r_type(LE, false);
                    let is_size = (image.program.machine.row)(kind).is_some_and(|row| row.operand == Operand::Size);
                    write(image, out, if is_size { kind } else { types.address }, address, Some(id), addend as u64);
                }
                Fix::Word(index) => {
                    let word = &image.tables.got.words[index];
                    let address = image.start(Made::Got) + index as u64 * image.program.machine.word;
                    write(
                        image,
                        out,
                        word.fix.unwrap_or_default(),
                        address,
                        word.is_named.then_some(word.symbol),
                        word.value(image),
                    );
                }
                Fix::Copy(id) => write(image, out, types.copy, image.copy(id).map_or(0, |(_, at)| at), Some(id), 0),
            });
        moved.chain(others)
    }
}

/// A site's address, its symbol and its addend.
#[inline]
fn locate(image: &Image<'_, '_>, site: &Site<'_>) -> (u64, SymbolId, i64) {
    let id = image.program.object(site.atom).symbol_id(site.relocation.r_sym(LE, false) as usize);
    let address = image.atom_address(site.atom).wrapping_add(site.relocation.r_offset.get(LE));
    (address, id.unwrap_or_default(), site.relocation.r_addend.get(LE))
}

#[inline]
fn write(image: &Image<'_, '_>, out: &mut Vec<u8>, kind: RelocationType, at: u64, name: Option<SymbolId>, addend: u64) {
    let r_sym = name.zip(image.tables.symbols.as_ref()).map_or(0, |(id, symbols)| symbols.index(id));
    let relocation = Rel { r_offset: at, r_sym, r_type: kind, r_addend: addend as i64 };
    image.program.machine.encoder().relocation(out, true, &relocation);
}

/// The relocations of the stubs' slots.
pub fn write_for_stubs(image: &Image<'_, '_>, out: &mut Vec<u8>) {
    let (got, types) = (&image.tables.got, &image.program.machine.loader);
    for (index, &id) in got.stubs.iter().enumerate() {
        let slot = got.stub(image, index as u64).slot;
        match index < got.named_stubs {
            true => write(image, out, types.jump_slot, slot, Some(id), 0),
            false => write(image, out, types.indirect, slot, None, image.target(&image.program.symbol(id)).at(0)),
        }
    }
}

/// Each section is packed on its own, so that the table's size does not depend on any address.
fn pack(mut places: Vec<(SectionId, u64)>, word: u64) -> Vec<Packed> {
    places.par_sort_unstable();
    places.dedup();
    let (mut packed, mut rest, bits) = (Vec::new(), &places[..], 8 * word - 1);
    while let Some(&(section, offset)) = rest.split_off_first() {
        packed.push(Packed::Address(section, offset));
        let mut next = offset.wrapping_add(word);
        loop {
            let bit = |&(other, offset): &(SectionId, u64)| {
                Some(offset.wrapping_sub(next) / word).filter(|&bit| other == section && bit < bits)
            };
            let bitmap = rest.iter().map_while(bit).fold(0u64, |bitmap, bit| bitmap | 1 << bit);
            if bitmap == 0 {
                break;
            }
            packed.push(Packed::Bitmap(bitmap << 1 | 1));
            (rest, next) = (&rest[bitmap.count_ones() as usize..], next.wrapping_add(bits * word));
        }
    }
    packed
}

impl Packed {
    pub fn word(self, image: &Image<'_, '_>) -> u64 {
        match self {
            Self::Address(section, offset) => image.layout[section].address.wrapping_add(offset),
            Self::Bitmap(bitmap) => bitmap,
        }
    }
}
