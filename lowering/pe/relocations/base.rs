//! Base relocations: the addresses that the loader has to change if it moves the image.

use object::pe;
use rayon::prelude::*;

use crate::lowering::link::output::CHUNK_SIZE;
use crate::lowering::link::pack::runs;
use crate::lowering::pe::layout::addresses::PAGE;
use crate::lowering::pe::layout::image::Image;
use crate::lowering::pe::read::LE;
use crate::lowering::pe::symbols::program::Symbol;

impl Image<'_, '_> {
    /// The contents of `.reloc`: for each page, the offsets of the addresses in it.
    pub fn base_relocations(&self) -> Vec<u8> {
        let program = self.program;
        let runs =
            self.loaded().flat_map(|section| runs(&section.members, CHUNK_SIZE).map(|run| (section.address, run)));
        let members = runs.collect::<Vec<_>>().into_par_iter().flat_map_iter(|(start, run)| {
            run.members.iter().flat_map(move |member| {
                let object = program.object(member.atom);
                program.atom(member.atom).relocations.iter().filter_map(move |relocation| {
                    let size = program.machine.row(relocation.typ.get(LE))?.address_size()?;
                    let target =
                        Some(program.target(object, relocation)).filter(|it| !matches!(it, Symbol::Absolute(_)))?;
                    let address = ((start + member.offset) as u32).wrapping_add(relocation.virtual_address.get(LE));
                    let kind = if size == 8 { pe::IMAGE_REL_BASED_DIR64 } else { pe::IMAGE_REL_BASED_HIGHLOW };
                    self.locate(target, 0).map(|_| (address, kind.0))
                })
            })
        });
        let mut places: Vec<_> = members.collect();
        places.sort_unstable();
        let mut out = Vec::with_capacity(3 * places.len());
        for block in places.chunk_by(|a, b| a.0 / PAGE == b.0 / PAGE) {
            let size = 8 + 2 * block.len().next_multiple_of(2) as u32;
            out.extend([block[0].0 / PAGE * PAGE, size].into_iter().flat_map(u32::to_le_bytes));
            out.extend(block.iter().flat_map(|&(address, kind)| (kind << 12 | (address % PAGE) as u16).to_le_bytes()));
            out.resize(out.len().next_multiple_of(4), 0);
        }
        out
    }
}
