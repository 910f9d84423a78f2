//! The module once everything has its place.

use super::addresses::Memory;
use super::numbering::{Got, Numbering};
use super::sections::Joined;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Traits};
use crate::lowering::wasm::symbols::program::Program;

pub struct Image<'p, 'a> {
    pub program: &'p Program<'a>,
    pub numbering: &'p Numbering<'a>,
    pub memory: &'p Memory<'a>,
    pub got: &'p Got,
    /// The bodies, in order of index.
    pub code: Joined<'a>,
    /// The size of the count of bodies, which comes before them in the code section.
    pub code_start: u32,
    pub sections: Vec<Joined<'a>>,
    pub start: Option<u32>,
}

impl Image<'_, '_> {
    /// Where a function's locals start in the code section.
    #[inline]
    pub fn code_offset(&self, function: &Atom<'_>) -> Option<u32> {
        let index = (function.place as usize).checked_sub(self.numbering.imported(Space::Function).len());
        let member = &self.code.members[index.filter(|_| function.is(Traits::KEPT))?];
        Some((member.offset as u32).wrapping_add(self.code_start + u32::from(function.size_prefix)))
    }
}
