//! Gives the sections their addresses, and tells where anything lies.

use std::fmt::Display;

use object::pe;

use super::program::{Program, Symbol};
use super::sections::{Section, Sections};
use crate::lowering::link::ids::PieceId;
use crate::lowering::link::pack::Align;
use crate::model::error::{Error, Result};
use crate::model::limits::MAX_PE_SIZE;
use crate::model::names::text;

/// Higher numbers in a symbol have other meanings. One is left for the base relocations.
const MAX_SECTIONS: usize = 0xfefe;
const MAX_BASE: u64 = MAX_PE_SIZE.wrapping_neg() - (1 << 16);
pub const PAGE: u32 = 4096;

/// A program that has been laid out.
#[derive(Clone, Copy)]
pub struct Image<'i, 'a> {
    pub program: &'i Program<'a>,
    pub sections: &'i Sections<'a>,
    /// The address that it prefers.
    pub base: u64,
}

pub fn within_limit(what: impl Display, size: u64) -> Result<u32, String> {
    let limit = MAX_PE_SIZE >> 30;
    let past = || format!("{what} would take {size} bytes, past the limit of {limit} GiB on a PE image");
    (size <= MAX_PE_SIZE).then_some(size as u32).ok_or_else(past)
}

/// Places the loaded sections end to end, after the headers.
pub fn lay_out(program: &Program<'_>, sections: &mut Sections<'_>) -> Result<()> {
    let page = Align::of(program.options.header.section_align.into());
    if sections.all.len() > MAX_SECTIONS {
        return Err(Error::usage(format!("the image has more sections than PE's limit of {MAX_SECTIONS}; merge some")));
    }
    if let Some(base) = program.options.header.image_base.filter(|base| base % (1 << 16) != 0 || *base > MAX_BASE) {
        return Err(Error::usage(format!(
            "no image can lie at {base:#x}; use a multiple of 0x10000, up to {MAX_BASE:#x}"
        )));
    }
    for section in &sections.all {
        within_limit(text(section.name), section.size).map_err(Error::usage)?;
    }
    let (mut end, mut number) = (super::headers::size(sections), 0);
    for section in sections.all.iter_mut().filter(|section| !section.is_debug) {
        if section.align > page {
            return Err(overaligned(program, section));
        }
        number += u16::from(section.size != 0);
        (section.address, section.number) = (page.up(end), number);
        end = section.address + section.size;
        within_limit(text(section.name), end).map_err(Error::usage)?;
    }
    Ok(())
}

fn overaligned(program: &Program<'_>, section: &Section<'_>) -> Error {
    let (name, align) = (text(section.name), section.align.bytes());
    let message = format!(
        "{name} asks for an alignment of {align}, which is more than the image's sections have; \
         raise that with /ALIGN or --section-alignment"
    );
    match section.members.iter().find(|member| member.align == section.align) {
        Some(member) => Error::input(program.object(member.piece).file, message),
        None => Error::usage(message),
    }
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

    /// The section of a symbol plus an addend, and its address from the image's base. It has none if it was dropped.
    #[inline(always)]
    pub fn locate(&self, symbol: Symbol, addend: i64) -> Option<(Option<&'i Section<'a>>, u64)> {
        let within = |piece, value: u32| {
            let (section, offset) = self.sections.locate(piece, u64::from(value).wrapping_add_signed(addend))?;
            Some((Some(section), section.address.wrapping_add(offset)))
        };
        match symbol {
            Symbol::At(piece, value) => within(piece, value),
            Symbol::Absolute(value) => {
                Some((None, u64::from(value).wrapping_add_signed(addend).wrapping_sub(self.base)))
            }
            Symbol::Base => Some((None, addend as u64)),
            Symbol::Through(slot) => match self.program.globals[slot.index()] {
                Symbol::At(piece, value) => within(piece, value),
                _ => None,
            },
            _ => None,
        }
    }

    /// From the image's base, or 0 for what was dropped.
    #[inline]
    pub fn address(&self, symbol: Symbol) -> u32 {
        self.locate(symbol, 0).map_or(0, |(_, address)| address as u32)
    }

    /// The address and the size of all from the start of one piece to the end of another.
    pub fn span(&self, [first, last]: [PieceId; 2]) -> [u32; 2] {
        let (start, end) = (Symbol::start(first), Symbol::At(last, self.program.piece(last).size));
        [self.address(start), self.address(end).wrapping_sub(self.address(start))]
    }

    pub fn loaded(&self) -> impl Iterator<Item = &'i Section<'a>> + use<'i, 'a> {
        self.sections.all.iter().filter(|section| !section.is_debug && section.size != 0)
    }
}
