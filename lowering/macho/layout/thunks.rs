//! Mach-O's thunks, which ld64 calls branch islands, for arm64 code that is larger than a branch can cross.

use super::image::Image;
use super::sections::Thunk;
use crate::lowering::arch::aarch64;
use crate::lowering::link::ids::AtomId;
use crate::lowering::link::output::Chunk;
use crate::lowering::link::placement::SectionId;
use crate::lowering::link::thunks::Branch;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::atoms::is_code;
use crate::lowering::macho::read::relocations::Kind;
use crate::lowering::macho::synthetic::stubs::out_of_reach;
use crate::model::error::Result;
use crate::model::field::aarch64::BRANCH26;

/// Every branch of the image that falls short of its target.
pub fn needed(image: &Image<'_, '_>) -> Result<Vec<Branch<Thunk>>> {
    let code = || image.sections.iter().filter(|(_, output)| is_code(output.flags));
    let end = code().map(|(id, output)| image.layout[id].address + output.size).max().unwrap_or(image.layout.base);
    let is_wanted = image.program.shape.cpu == Cpu::Arm64 && !image.program.options.omit_thunks;
    if !is_wanted || BRANCH26.reaches(end - image.layout.base) {
        return Ok(Vec::new());
    }
    image.sections.find_branches(code().map(|(id, _)| id), |atom| Ok(far_branches(image, atom)))
}

/// The branches of one atom that fall short of their targets.
pub fn far_branches(image: &Image<'_, '_>, id: AtomId) -> impl Iterator<Item = Branch<Thunk>> {
    let (object, atom) = image.program.object_and_atom(id);
    object.relocations(atom).iter().filter(|relocation| relocation.kind == Kind::Branch).filter_map(move |relocation| {
        let (callee, offset) = (object.id_of(relocation.referent.index()), relocation.offset.into());
        let target = image.callee(callee).wrapping_add_signed(relocation.addend);
        let is_far = !BRANCH26.reaches(target.wrapping_sub(image.atom_address(id) + offset));
        is_far.then(|| image.sections.branch(id, offset, &BRANCH26, (callee, relocation.addend)))
    })
}

pub fn chunks<'c>(image: &'c Image<'_, '_>, section: SectionId) -> impl Iterator<Item = Chunk<'c>> {
    let spot = image.layout[section];
    image.sections[section].thunks.chunks(spot.offset, spot.address, None, |out, at, (id, addend)| {
        aarch64::jump(out, at, image.callee(id).wrapping_add_signed(addend)).ok_or_else(out_of_reach)
    })
}
