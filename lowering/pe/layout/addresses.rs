//! Gives the sections their addresses.

use object::pe::ImageSectionHeader;

use super::sections::{Section, Sections};
use crate::lowering::link::pack::Align;
use crate::lowering::pe::records::{OPTIONAL_SIZE, OPTIONAL_START, within_limit};
use crate::lowering::pe::symbols::program::Program;
use crate::model::error::{Error, Result, problem};
use crate::model::limits::MAX_PE_SIZE;
use crate::model::names::text;

/// Higher section numbers have special meanings in a symbol. One number is left for `.reloc`.
const MAX_SECTIONS: usize = 0xfefe;

const MAX_BASE: u64 = MAX_PE_SIZE.wrapping_neg() - (1 << 16);

pub const PAGE: u32 = 4096;

/// The size of all headers, with room for those of `.reloc` and `.gnu_debuglink`, which are made after the layout.
pub fn headers_size(program: &Program<'_>, sections: &Sections<'_>) -> u64 {
    let late = 1 + usize::from(program.plan.dwarf_file().is_some());
    let count = sections.list.iter().filter(|section| section.size != 0).count() + late;
    (OPTIONAL_START + OPTIONAL_SIZE + count * size_of::<ImageSectionHeader>()) as u64
}

/// Places the loaded sections end to end, after the headers.
pub fn lay_out(program: &Program<'_>, sections: &mut Sections<'_>) -> Result<()> {
    let page = Align::of(program.options.header.section_align.into());
    if sections.list.len() > MAX_SECTIONS {
        let problem = problem!("the image has more sections than PE's limit of {MAX_SECTIONS}", "merge some");
        return Err(Error::limit(problem));
    }
    if let Some(base) = program.options.header.image_base.filter(|base| base % (1 << 16) != 0 || *base > MAX_BASE) {
        let problem = problem!("no image can lie at {base:#x}", "use a multiple of 0x10000, up to {MAX_BASE:#x}");
        return Err(Error::placement(problem));
    }
    for section in &sections.list {
        within_limit(text(section.name), section.size)?;
    }
    let (mut end, mut number) = (headers_size(program, sections), 0);
    for section in sections.list.iter_mut().filter(|section| !section.is_debug) {
        if section.align > page {
            return Err(overaligned(program, section));
        }
        number += u16::from(section.size != 0);
        (section.address, section.number) = (page.up(end), number);
        end = section.address + section.size;
        within_limit(text(section.name), end)?;
    }
    Ok(())
}

fn overaligned(program: &Program<'_>, section: &Section<'_>) -> Error {
    let (name, align) = (text(section.name), section.align.bytes());
    let message = problem!(
        "{name} asks for an alignment of {align}, which is more than the image's sections have",
        "raise that with /ALIGN or --section-alignment"
    );
    match section.members.iter().find(|member| member.align == section.align) {
        Some(member) => Error::input(program.object(member.atom).file, message),
        None => Error::placement(message),
    }
}
