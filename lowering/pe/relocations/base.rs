//! Base relocations: the addresses that the loader has to change if it loads the image elsewhere than it prefers.
//!
//! An image is linked for one base address, and its pointers hold their final values for that base. Windows nearly
//! always picks another, at random. It then adds the difference to every field that `.reloc` lists. These are the
//! counterpart of ELF's relative dynamic relocations, and the only kind that PE has: none names a symbol, since imports
//! go through the import address table. They may lie in any section, even in code, since the loader applies them before
//! it protects the pages. So PE needs no separate position-independent form of code.
//!
//! `.reloc` has a block for each page of 4 KiB that holds such a field (PE Format, "The .reloc Section"):
//!
//! ```text
//! 4 bytes  the page's RVA
//! 4 bytes  the block's size, with these 8 bytes
//! 2 bytes  for each field: its type in the top 4 bits, and its offset in the page in the low 12
//! ```
//!
//! The type is `DIR64` (10) for 8 bytes, or `HIGHLOW` (3) for 4. A block starts on a multiple of 4, so an odd count is
//! padded with an entry of 0, whose type does nothing. Distances and RVAs stay true wherever the image lies, and so
//! does an absolute symbol's value: none of those is listed. The table's size depends on the final addresses, so it is
//! made after the layout, and follows all that has been laid out.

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
                    let target = program.target(object, relocation);
                    let moves = !matches!(target, Symbol::Absolute(_)) && self.locate(target, 0).is_some();
                    let address = ((start + member.offset) as u32).wrapping_add(relocation.virtual_address.get(LE));
                    let kind = if size == 8 { pe::IMAGE_REL_BASED_DIR64 } else { pe::IMAGE_REL_BASED_HIGHLOW };
                    moves.then_some((address, kind.0))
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
