//! Finds the AArch64 branches that fall short, and has thunks put within their reach.

use object::pe;

use super::addresses::lay_out;
use super::image::Image;
use super::sections::{Sections, Thunk};
use crate::lowering::arch::aarch64::JUMP_SIZE;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::thunks::{Branch, settle};
use crate::lowering::pe::machine::Shape;
use crate::lowering::pe::read::LE;
use crate::lowering::pe::symbols::program::Program;
use crate::model::error::Result;
use crate::model::target::Arch;

/// Lays the image out until every branch reaches.
pub fn place(program: &Program<'_>, sections: &mut Sections<'_>) -> Result<()> {
    let is_code = |flags: pe::SectionFlags| flags.contains(pe::IMAGE_SCN_MEM_EXECUTE);
    let code = sections.iter().filter(|(_, section)| program.machine.arch == Arch::Aarch64 && is_code(section.flags));
    let code: Vec<_> = code.map(|(id, _)| id).collect();
    settle(|| {
        lay_out(program, sections)?;
        let mut has_grown = false;
        for &id in &code {
            let image = Image::new(program, sections);
            let branches = sections.find_branches([id], |atom| Ok(far_branches(image, atom)))?;
            has_grown |= sections.serve(&branches, JUMP_SIZE)?;
        }
        Ok(has_grown)
    })
}

/// The branches of one atom that fall short of their targets.
pub fn far_branches(image: Image<'_, '_>, id: AtomId) -> impl Iterator<Item = Branch<Thunk>> {
    let (program, atom) = (image.program, image.program.atom(id));
    atom.relocations.iter().filter_map(move |relocation| {
        let Shape::Branch(field) = program.machine.row(relocation.typ.get(LE))?.shape else { return None };
        let (at, symbol) = (relocation.virtual_address.get(LE).into(), program.target(program.object(id), relocation));
        let addend = field.read(atom.bytes, at).ok()?;
        let (_, to) = image.locate(symbol, addend).filter(|(home, _)| home.is_some())?;
        let branch = image.sections.branch(id, at, field, (symbol, addend));
        (!field.reaches(to.wrapping_sub(image.sections[branch.section].address + branch.offset))).then_some(branch)
    })
}
