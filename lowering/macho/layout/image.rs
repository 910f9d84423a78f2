//! A link that has been laid out: where everything is.

use super::addresses::Layout;
use super::got_and_stubs::Tables;
use super::sections::Sections;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::placement::SectionId;
use crate::lowering::macho::read::symbol::{Place, Symbol};
use crate::lowering::macho::relocations::scan::{GOT, STUBS};
use crate::lowering::macho::symbols::program::{Boundary, Program};
use crate::lowering::macho::synthetic::stubs::Sizes;

#[derive(Clone, Copy)]
pub struct Image<'p, 'a> {
    pub program: &'p Program<'a>,
    pub sections: &'p Sections<'a>,
    pub tables: &'p Tables,
    pub layout: &'p Layout<'a>,
}

impl Image<'_, '_> {
    #[inline]
    pub fn holds(&self, atom: AtomId) -> bool {
        self.sections.has(atom)
    }

    /// An atom's address, or 0 if the atom is not in the image.
    #[inline]
    pub fn atom_address(&self, atom: AtomId) -> u64 {
        let placement = self.sections.placement(atom);
        if self.holds(atom) { self.layout[placement.section].address + placement.offset } else { 0 }
    }

    /// Whether a symbol is in the image. This is false only for a definition whose atom is not live.
    #[inline]
    pub fn has(&self, symbol: Symbol) -> bool {
        symbol.atom().is_none_or(|atom| self.holds(atom))
    }

    /// An import has the address 0.
    #[inline]
    pub fn address(&self, symbol: Symbol) -> u64 {
        match symbol.place {
            Place::Atom(atom, offset) => self.atom_address(atom) + u64::from(offset),
            Place::Absolute(value) => u64::from_le_bytes(value),
            Place::Header => self.layout.base,
            Place::Boundary(index) => self.boundary(index).1,
            Place::Undefined | Place::Library(_) | Place::LookedUp => 0,
        }
    }

    /// The number of the section that a definition counts as lying in.
    #[inline]
    pub fn section_number(&self, symbol: Symbol) -> u8 {
        match symbol.place {
            Place::Atom(atom, _) => self.layout[self.sections.placement(atom).section].number,
            Place::Boundary(index) => self.layout[self.boundary(index).0].number,
            _ => 1,
        }
    }

    fn boundary(&self, index: u32) -> (SectionId, u64) {
        let Boundary { segment, section, is_end } = self.program.boundaries[index as usize];
        let id = self.sections.bounded(self.program, segment, section).unwrap_or_default();
        let whole = self.layout.segments.iter().find(|it| section.is_none() && it.name == self.sections[id].segment);
        let (start, size) = whole.map_or((self.layout[id].address, self.sections[id].size), |it| (it.address, it.size));
        (id, start + if is_end { size } else { 0 })
    }

    /// The address of a synthetic section, or 0 if nothing needed it.
    #[inline]
    pub fn start(&self, section: Option<SectionId>) -> u64 {
        section.map_or(0, |id| self.layout[id].address)
    }

    #[inline]
    pub fn got_entry(&self, id: SymbolId) -> u64 {
        self.start(self.tables.homes.got) + 8 * self.tables.slots.index(id, GOT).unwrap_or(0)
    }

    #[inline]
    pub fn stub(&self, id: SymbolId) -> Option<u64> {
        let index = self.tables.slots.index(id, STUBS)?;
        Some(self.start(self.tables.homes.stubs) + Sizes::of(self.program.shape.cpu).stub * index)
    }

    /// Where a call of a symbol goes.
    pub fn callee(&self, id: SymbolId) -> u64 {
        self.stub(id).unwrap_or_else(|| self.address(self.program.symbol(id)))
    }
}
