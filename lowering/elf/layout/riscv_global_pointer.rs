//! Which data RISC-V code can reach from the global pointer, for `--relax-gp`.
//!
//! A program's start-up code loads `__global_pointer$` into `gp`, which then never changes. One instruction reaches
//! 2 KiB to either side of it. The answers come from the trial layout, so they allow for what may still move.

use super::image::Image;
use super::placement::Zone;
use crate::lowering::elf::read::symbol::Place;
use crate::lowering::elf::relocations::decide::{Decision, Value};
use crate::lowering::elf::symbols::linker_defined::{GLOBAL_POINTER, LinkerDefined};
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::placement::SectionId;

/// The widest access whose parts a compiler reaches from one `lui` or `auipc`, if the symbol has no size to say so.
const WIDEST_ACCESS: i64 = 16;

#[derive(Clone, Copy)]
pub struct GlobalPointer {
    id: SymbolId,
    address: u64,
    /// The section that it moves with.
    section: SectionId,
    /// How much the padding between sections of data may grow.
    slack: i64,
}

impl GlobalPointer {
    /// `None` unless the settings ask for it, and the program has one. `gp` is not a library's to use.
    pub fn of(image: &Image<'_, '_>) -> Option<Self> {
        let (program, sections) = (image.program, image.sections);
        if !program.plan.elf.relax_gp || program.shape.pic {
            return None;
        }
        let id = program.defined(GLOBAL_POINTER)?;
        let symbol = program.symbol(id);
        let section = match symbol.place {
            Place::Atom(atom) if sections.has(atom) => sections.placement(atom).section,
            Place::LinkerDefined(index) if program.linker_defined[index as usize] == LinkerDefined::GlobalPointer => {
                sections.small_data()?
            }
            _ => return None,
        };
        let data = sections.iter().filter(|&(id, _)| is_data(image, id));
        let slack = data.map(|(_, it)| it.align.bytes()).max()? as i64;
        is_data(image, section).then(|| Self { id, address: image.target(&symbol).at(0), section, slack })
    }

    /// Whether it reaches the address that a relocation asks for.
    pub fn reaches(&self, image: &Image<'_, '_>, decision: &Decision) -> bool {
        self.reaches_offset(image, decision, decision.addend)
    }

    /// Whether it reaches all that the code may add to this high part. Only then may the high part go.
    pub fn reaches_all(&self, image: &Image<'_, '_>, decision: &Decision) -> bool {
        let Decision { addend, symbol, .. } = *decision;
        let end = if symbol.size == 0 { addend.saturating_add(WIDEST_ACCESS) } else { symbol.size as i64 };
        [0, addend, end].into_iter().all(|offset| self.reaches_offset(image, decision, offset))
    }

    fn reaches_offset(&self, image: &Image<'_, '_>, decision: &Decision, offset: i64) -> bool {
        let (Value::Address, Place::Atom(atom)) = (decision.value, decision.symbol.place) else { return false };
        let slack = match image.sections.placement(atom).section {
            // The code that loads `gp` cannot count on it.
            _ if decision.id == self.id || decision.symbol.is_ifunc() || !image.sections.has(atom) => return false,
            section if section == self.section => 0,
            section if image.program.has_usual_layout() && is_data(image, section) => self.slack,
            _ => return false,
        };
        let distance = image.target(&decision.symbol).at(offset).wrapping_sub(self.address) as i64;
        (slack - 0x800..0x800 - slack).contains(&distance)
    }
}

fn is_data(image: &Image<'_, '_>, id: SectionId) -> bool {
    let section = &image.sections[id];
    matches!(Zone::of(image.program, id, section), Zone::Data | Zone::Zeros)
}
