//! Dynamic relocations: those that are left to the loader.

use object::elf;
use rayon::prelude::*;

use super::copy_relocations::Copies;
use super::got::Got;
use super::sections::{SectionId, Synthetic};
use crate::lowering::elf::read::LE;
use crate::lowering::elf::relocations::needs::Site;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::ids::{AtomId, SymbolId};

pub struct DynamicRelocations<'a> {
    /// Those that only add the image's base come first, so that a loader can run through them with no look-up.
    pub relative: Vec<Site<'a>>,
    relative_words: usize,
    /// The relative words, and then the rest by symbol, since a loader remembers its last look-up. The image's own
    /// ifuncs come last, since their resolvers may use any other.
    pub others: Vec<DynamicRelocation<'a>>,
    pub packed: Vec<Packed>,
    /// Whether any lies in a section that is not writable.
    pub touch_text: bool,
}

#[derive(Clone, Copy)]
pub enum DynamicRelocation<'a> {
    Site(Site<'a>),
    Word(usize),
    Copy(SymbolId),
}

/// An entry of the RELR form.
#[derive(Clone, Copy)]
pub enum Packed {
    Address(SectionId, u64),
    /// Which of the words that follow are relocated.
    Bitmap(u64),
}

impl<'a> DynamicRelocations<'a> {
    /// `locate` gives an input section's output section, and its offset there.
    pub fn new(
        program: &Program<'a>,
        locate: impl Fn(AtomId) -> (SectionId, u64),
        got: &Got,
        copies: &Copies,
        [mut relative, symbolic]: [Vec<Site<'a>>; 2],
    ) -> Self {
        let (word, options) = (program.machine.word, &program.plan.elf);
        let is_text = |site: &Site<'_>| !program.atom(site.atom).is(elf::SHF_WRITE);
        let touch_text = options.text_relocations && relative.iter().chain(&symbolic).any(is_text);
        let dynamic = got.words.iter().enumerate().filter_map(|(index, word)| Some((index, word.dynamic?)));
        let (mut relative_words, rest): (Vec<_>, Vec<_>) =
            dynamic.partition(|&(_, kind)| kind == program.machine.dynamic.relative);

        let mut places = Vec::new();
        if options.pack_relative_relocs {
            let is_aligned = |site: &mut Site<'_>| {
                let atom = program.atom(site.atom);
                atom.is(elf::SHF_WRITE)
                    && atom.align.bytes() >= word
                    && site.relocation.r_offset.get(LE).is_multiple_of(word)
            };
            places.extend(relative.extract_if(.., is_aligned).map(|site| {
                let (section, offset) = locate(site.atom);
                (section, offset.wrapping_add(site.relocation.r_offset.get(LE)))
            }));
            places.extend(relative_words.drain(..).map(|(index, _)| (Synthetic::Got.id(), index as u64 * word)));
        }

        let symbol = |it: &DynamicRelocation<'_>| match *it {
            DynamicRelocation::Site(site) => {
                program.object(site.atom).symbol_id(site.relocation.r_sym(LE, false) as usize)
            }
            DynamicRelocation::Word(index) => Some(got.words[index].symbol),
            DynamicRelocation::Copy(id) => Some(id),
        };
        let mut others: Vec<_> =
            relative_words.iter().chain(&rest).map(|&(index, _)| DynamicRelocation::Word(index)).collect();
        others.extend(
            symbolic
                .into_iter()
                .map(DynamicRelocation::Site)
                .chain(copies.sources.iter().copied().map(DynamicRelocation::Copy)),
        );
        let is_ifunc = |id: SymbolId| program.globals.get(id.index()).is_some_and(|it| it.kind() == elf::STT_GNU_IFUNC);
        others[relative_words.len()..].par_sort_by_cached_key(|it| symbol(it).map(|id| (is_ifunc(id), id)));
        Self { relative, relative_words: relative_words.len(), others, packed: pack(places, word), touch_text }
    }

    pub fn count(&self) -> usize {
        self.relative.len() + self.others.len()
    }

    pub fn relative_count(&self) -> usize {
        self.relative.len() + self.relative_words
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
