//! Finds the AArch64 branches that fall short, and has thunks put within their reach.

use object::pe;
use rayon::prelude::*;

use super::addresses::lay_out;
use super::image::Image;
use super::sections::{Section, Sections};
use crate::lowering::link::pack::Member;
use crate::lowering::link::thunks::{Branch, settle};
use crate::lowering::pe::machine::Shape;
use crate::lowering::pe::read::LE;
use crate::lowering::pe::symbols::program::{Program, Symbol};
use crate::model::error::Result;
use crate::model::target::Arch;

/// Lays the image out until every branch reaches.
pub fn place(program: &Program<'_>, sections: &mut Sections<'_>) -> Result<()> {
    settle(|| {
        lay_out(program, sections)?;
        let mut has_grown = false;
        for index in (0..sections.all.len()).filter(|_| program.machine.arch == Arch::Aarch64) {
            let (image, section) = (Image::new(program, sections), &sections.all[index]);
            let members = section.members.par_iter().filter(|_| section.flags.contains(pe::IMAGE_SCN_MEM_EXECUTE));
            let branches: Vec<_> = members.flat_map_iter(|member| short_branches(image, section, member)).collect();
            let section = &mut sections.all[index];
            if let Some(size) = section.thunks.serve(&branches, &mut section.members)? {
                (section.size, has_grown) = (size, true);
                sections.note_spots(index);
            }
        }
        Ok(has_grown)
    })
}

pub fn short_branches<'i>(
    image: Image<'i, '_>,
    section: &'i Section<'_>,
    member: &'i Member,
) -> impl Iterator<Item = Branch<(Symbol, i64)>> {
    let (program, atom) = (image.program, image.program.atom(member.atom));
    atom.relocations.iter().filter_map(move |relocation| {
        let Shape::Branch(field) = program.machine.row(relocation.typ.get(LE))?.shape else { return None };
        let (at, symbol) =
            (relocation.virtual_address.get(LE).into(), program.target(program.object(member.atom), relocation));
        let (addend, offset) = (field.read(atom.bytes, at).ok()?, member.offset + at);
        let (_, to) = image.locate(symbol, addend).filter(|(home, _)| home.is_some())?;
        let branch = Branch { offset, field, target: (symbol, addend) };
        (!field.reaches(to.wrapping_sub(section.address + offset))).then_some(branch)
    })
}
