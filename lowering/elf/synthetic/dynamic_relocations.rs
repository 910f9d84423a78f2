//! Dynamic relocations: those that are left to the loader.
//!
//! A pointer in the data of a position-independent image cannot be known until the image is loaded. The linker lists
//! each such word in `.rela.dyn`, in 24 bytes: its address, a type and a symbol, and an addend. (The System V gABI,
//! "Relocation" and "Dynamic Section".) There are two main kinds:
//!
//! - A *relative* one points into the image itself. The loader stores the image's base plus the addend.
//! - A *symbolic* one names a symbol of `.dynsym`. The loader searches the hash table of every image in turn, which
//!   costs far more.
//!
//! Most are relative: every vtable and every table of strings is full of them. The order is chosen for the loader:
//!
//! 1. The relative ones, whose number `DT_RELACOUNT` gives, so that a tight loop can apply them.
//! 2. The symbolic ones, by symbol, since glibc remembers its last look-up.
//! 3. Those that name an ifunc, whose resolver is called at once and may use any other word.
//!
//! A relative relocation's addend could as well lie in the word itself, which leaves only its address to state. With
//! `-z pack-relative-relocs` those go in `.relr.dyn`, as a list of words. An even word is an address to relocate. An
//! odd one is a bitmap, whose other 63 bits stand for the next 63 words (31, with 32-bit addresses). A table of 64
//! pointers then takes 16 bytes in place of 1,536. Only aligned, writable words are packed.
//!
//! A relocation in a read-only section is a *text relocation*. The loader has to make the page writable, and it is no
//! longer shared, so that is refused without `-z notext`.
//!
//! The PLT's relocations are apart, in `.rela.plt`, since they may be applied lazily. `write/synthetic.rs` writes all
//! three sections.

use object::elf;
use rayon::prelude::*;

use super::copy_relocations::Copies;
use super::got::Got;
use super::sections::Synthetic;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::relocations::needs::Site;
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::placement::SectionId;

pub struct DynamicRelocations<'a> {
    /// The relative relocations in input sections.
    pub relative: Vec<Site<'a>>,
    /// How many of `others` are relative.
    relative_words: usize,
    /// The GOT's relative relocations, and then all that are not relative, sorted by symbol.
    pub others: Vec<DynamicRelocation<'a>>,
    pub packed: Vec<Packed>,
    /// Whether any lies in a section that is not writable.
    pub touch_text: bool,
}

#[derive(Clone, Copy)]
pub enum DynamicRelocation<'a> {
    Site(Site<'a>),
    /// The relocation of the GOT word with this index.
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
        others.extend(symbolic.into_iter().map(DynamicRelocation::Site));
        others.extend(copies.sources.iter().copied().map(DynamicRelocation::Copy));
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
