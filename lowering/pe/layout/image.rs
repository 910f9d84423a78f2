//! A link that has been laid out: where everything is.

use object::pe;

use super::sections::{Section, Sections};
use crate::lowering::link::ids::AtomId;
use crate::lowering::pe::symbols::program::{Program, Symbol};

#[derive(Clone, Copy)]
pub struct Image<'i, 'a> {
    pub program: &'i Program<'a>,
    pub sections: &'i Sections<'a>,
    /// The preferred load address, `ImageBase`.
    pub base: u64,
}

impl<'i, 'a> Image<'i, 'a> {
    pub fn new(program: &'i Program<'a>, sections: &'i Sections<'a>) -> Self {
        let header = &program.options.header;
        let usual = match (header.file_flags.contains(pe::IMAGE_FILE_LARGE_ADDRESS_AWARE), program.is_dll()) {
            (true, true) => 0x1_8000_0000,
            (true, false) => 0x1_4000_0000,
            (false, true) => 0x1000_0000,
            (false, false) => 0x40_0000,
        };
        Self { program, sections, base: header.image_base.unwrap_or(usual) }
    }

    /// The output section and the RVA of a symbol plus an addend, or `None` if the symbol was dropped or is undefined.
    #[inline(always)]
    pub fn locate(&self, symbol: Symbol, addend: i64) -> Option<(Option<&'i Section<'a>>, u64)> {
        let within = |atom, value: u32| {
            let (section, offset) = self.sections.locate(atom, u64::from(value).wrapping_add_signed(addend))?;
            Some((Some(section), section.address.wrapping_add(offset)))
        };
        match symbol {
            Symbol::At(atom, value) => within(atom, value),
            Symbol::Absolute(value) => {
                Some((None, u64::from(value).wrapping_add_signed(addend).wrapping_sub(self.base)))
            }
            Symbol::Base => Some((None, addend as u64)),
            Symbol::AutoImport(entry) => match self.program.globals[entry.index()] {
                Symbol::At(atom, value) => within(atom, value),
                _ => None,
            },
            _ => None,
        }
    }

    /// A symbol's RVA, or 0 if it was dropped.
    #[inline]
    pub fn address(&self, symbol: Symbol) -> u32 {
        self.locate(symbol, 0).map_or(0, |(_, address)| address as u32)
    }

    /// The RVA and the size of the range from the start of `first` to the end of `last`.
    pub fn span(&self, [first, last]: [AtomId; 2]) -> [u32; 2] {
        let (start, end) = (Symbol::start(first), Symbol::At(last, self.program.atom(last).size));
        [self.address(start), self.address(end).wrapping_sub(self.address(start))]
    }

    pub fn loaded(&self) -> impl Iterator<Item = &'i Section<'a>> + use<'i, 'a> {
        self.sections.list.iter().filter(|section| !section.is_debug && section.size != 0)
    }
}
