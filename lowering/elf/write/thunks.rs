//! Writes thunks and erratum veneers, and the branches to the veneers.

use super::apply::{self, Window};
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::layout::thunks::{Thunk, address, landing};
use crate::lowering::elf::relocations::needs::Table;
use crate::lowering::link::output::Chunk;
use crate::lowering::link::pack::Run;
use crate::lowering::link::placement::SectionId;
use crate::model::error::{Error, Problem, Result};
use crate::model::names::text;

/// Puts a branch in the place of each instruction that has a veneer. `bytes` are those of the run.
pub fn divert(image: &Image<'_, '_>, id: SectionId, run: Run<'_>, bytes: &mut [u8]) -> Result<()> {
    let (section, start) = (&image.sections[id], image.layout[id].address);
    let first = section.veneers.partition_point(|branch| branch.offset < run.start);
    for branch in section.veneers[first..].iter().take_while(|branch| branch.offset < run.end) {
        let mut diverted = || {
            let (mut new, target) = (Vec::new(), address(image, branch)?);
            (image.program.machine.thunks?.branch)(&mut new, start + branch.offset, target)?;
            bytes.get_mut((branch.offset - run.start) as usize..)?.get_mut(..new.len())?.copy_from_slice(&new);
            Some(())
        };
        diverted().ok_or_else(|| out_of_reach(image, id, start + branch.offset))?;
    }
    Ok(())
}

/// The islands of a section that starts at `offset` in the file.
pub fn chunks<'i>(image: &'i Image<'_, '_>, id: SectionId, offset: u64) -> impl Iterator<Item = Chunk<'i>> {
    let trap = Some(image.program.machine.trap);
    image.sections[id].thunks.chunks(offset, image.layout[id].address, trap, move |out, at, thunk| {
        write(image, thunk, at, out)?.ok_or_else(|| out_of_reach(image, id, at))
    })
}

/// Appends one thunk, to run at `at`. Returns `Ok(None)` if its target is out of reach.
fn write(image: &Image<'_, '_>, thunk: Thunk, at: u64, out: &mut Vec<u8>) -> Result<Option<()>> {
    let program = image.program;
    let Some(code) = program.machine.thunks else { return Ok(None) };
    Ok(match thunk {
        Thunk::Jump { id, addend, is_to_plt } => {
            let target = match landing(image, code, thunk) {
                Some(landing) => address(image, &landing),
                None if is_to_plt => Some(image.entry(id, Table::Plt).wrapping_add_signed(addend)),
                None => Some(image.address(id, &program.symbol(id), addend)),
            };
            let anywhere = |out: &mut _, target| (!program.shape.pic).then(|| (code.jump_anywhere)(out, target));
            target.and_then(|target| (code.jump)(out, at, target).or_else(|| anywhere(out, target)))
        }
        Thunk::Landing(atom, offset) => {
            out.extend(code.landing.to_le_bytes());
            (code.branch)(out, at + 4, image.atom_address(atom) + offset)
        }
        Thunk::Veneer { atom: id, offset, relocation, .. } => {
            let (atom, start) = (program.atom(id), out.len());
            out.extend_from_slice(&atom.bytes[offset as usize..][..4]);
            if let Some(index) = relocation {
                let relocation = &atom.relocations[index as usize..][..1];
                let window = Window { bytes: &mut out[start..], start: offset, address: at };
                apply::loaded(image, id, relocation, window)?;
            }
            (code.branch)(out, at + 4, image.atom_address(id) + offset + 4)
        }
    })
}

fn out_of_reach(image: &Image<'_, '_>, id: SectionId, address: u64) -> Error {
    Error::placement(Problem::new(
        format!("the linker's branch at {address:#x} in {} cannot reach its target", text(image.sections[id].name)),
        "place the sections closer, or split the input with -ffunction-sections",
    ))
}
