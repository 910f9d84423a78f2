//! Thunks, which ld64 calls branch islands, for arm64 code that is larger than a branch can cross.

use rayon::prelude::*;

use super::image::Image;
use super::sections::{SectionId, Sections};
use crate::lowering::arch::aarch64::{self, JUMP_SIZE};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::output::Chunk;
use crate::lowering::link::pack::{Align, Member};
use crate::lowering::link::thunks::Branch;
use crate::lowering::macho::machine::Cpu;
use crate::lowering::macho::read::atoms::is_code;
use crate::lowering::macho::read::relocations::Kind;
use crate::lowering::macho::symbols::program::Program;
use crate::lowering::macho::synthetic::stubs::out_of_reach;
use crate::model::error::Result;
use crate::model::field::aarch64::BRANCH26;

type Far = Vec<(SectionId, Vec<Branch<(SymbolId, i64)>>)>;

/// The branches of each section that fall short of their targets.
pub fn far_branches(image: &Image<'_, '_>) -> Far {
    let code = || image.sections.iter().filter(|(_, output)| is_code(output.flags));
    let end = code().map(|(id, output)| image.layout[id].address + output.size).max().unwrap_or(image.layout.base);
    let is_wanted = image.program.shape.cpu == Cpu::Arm64 && !image.program.options.omit_thunks;
    if !is_wanted || BRANCH26.reaches(end - image.layout.base) {
        return Far::new();
    }
    code()
        .map(|(id, output)| (id, output.members.par_iter().flat_map_iter(|it| short_branches(image, id, it)).collect()))
        .collect()
}

/// Those of one member.
pub fn short_branches(
    image: &Image<'_, '_>,
    section: SectionId,
    member: &Member,
) -> impl Iterator<Item = Branch<(SymbolId, i64)>> {
    let (object, atom) = image.program.object_and_atom(member.atom);
    object.relocations(atom).iter().filter(|relocation| relocation.kind == Kind::Branch).filter_map(move |relocation| {
        let (id, offset) = (object.id_of(relocation.referent.index()), member.offset + u64::from(relocation.offset));
        let distance = image
            .callee(id)
            .wrapping_add_signed(relocation.addend)
            .wrapping_sub(image.layout[section].address + offset);
        (!BRANCH26.reaches(distance)).then(|| branch(offset, id, relocation.addend))
    })
}

/// Returns whether any section grew.
pub fn serve(program: &Program<'_>, sections: &mut Sections<'_>, far: Far) -> Result<bool> {
    let mut has_grown = false;
    for (id, branches) in far {
        let output = &mut sections[id];
        if branches.is_empty() {
            continue;
        }
        // The members are packed again, so each stands for itself and the bytes from the aligned place before it.
        let skew = |member: &Member| u64::from(program.atom(member.atom).skew);
        output.members.iter_mut().for_each(|it| (it.offset, it.size) = (it.offset - skew(it), it.size + skew(it)));
        let size = output.thunks.serve(&branches, &mut output.members)?;
        output.members.iter_mut().for_each(|it| (it.offset, it.size) = (it.offset + skew(it), it.size - skew(it)));
        if let Some(size) = size {
            (output.size, output.align, has_grown) = (size, output.align.max(Align::of(JUMP_SIZE)), true);
        }
    }
    Ok(has_grown)
}

pub fn chunks<'c>(image: &'c Image<'_, '_>, section: SectionId) -> impl Iterator<Item = Chunk<'c>> {
    let spot = image.layout[section];
    image.sections[section].thunks.chunks(spot.offset, spot.address, |out, at, (id, addend)| {
        aarch64::jump(out, at, image.callee(id).wrapping_add_signed(addend)).ok_or_else(out_of_reach)
    })
}

pub fn branch(offset: u64, id: SymbolId, addend: i64) -> Branch<(SymbolId, i64)> {
    Branch { offset, field: &BRANCH26, target: (id, addend) }
}
