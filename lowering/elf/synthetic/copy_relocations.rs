//! Copy relocations: the executable's copies of its libraries' variables.
//!
//! Code for an executable is often compiled as if every variable were its own. It reads `stdout` or `environ` at a
//! fixed address, or a fixed distance, with no load from the GOT. When the variable turns out to be a shared library's,
//! the instruction cannot be mended, and the loader must not write to code.
//!
//! So the variable moves instead. The linker reserves zeroed room for it in the executable, and defines the symbol
//! there. A `COPY` relocation has the loader copy the first value from the library, after the library's own relocations
//! and before any constructor. The executable comes first in every look-up, and the library reaches its exported
//! variables through its GOT, so it too uses the copy from then on. (The relocation types of the System V ABI's
//! processor supplements.)
//!
//! What follows from that:
//!
//! - The variable's size becomes part of the library's ABI. One with no size cannot be copied.
//! - No symbol states an alignment. The copy gets the most that its address and its section in the library allow.
//! - Every name that the library has for the variable has to move too. Otherwise a write through `environ` would not be
//!   seen through `__environ`. The names share one copy and one relocation.
//! - A library reaches a protected variable directly, and would never see the copy, so that is refused.
//! - A constant should stay read-only. Its copy goes in `.bss.rel.ro`, which the loader protects once it is filled, and
//!   not in `.dynbss`.
//!
//! A function cannot be copied, and gets a canonical PLT entry instead: see `plt.rs`. `relocations/decide.rs` chooses.

use std::collections::HashMap;

use indexmap::IndexMap;
use object::read::elf::Sym as _;

use super::sections::Synthetic;
use crate::lowering::elf::read::symbol::Place;
use crate::lowering::elf::read::{LE, Sym};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::pack::{Align, within_limit};
use crate::model::error::Result;

#[derive(Default)]
pub struct Copies {
    /// The section and offset of each name's copy.
    pub homes: IndexMap<SymbolId, (Synthetic, u64)>,
    /// For each variable, the symbol that its `COPY` relocation names: the largest of its aliases.
    pub sources: Vec<SymbolId>,
    /// The size and alignment of each of `SECTIONS`.
    pub rooms: [(u64, Align); 2],
}

impl Copies {
    /// The sections for copies of writable variables, and of read-only or RELRO ones.
    pub const SECTIONS: [Synthetic; 2] = [Synthetic::DynBss, Synthetic::BssRelRo];

    pub fn make(program: &Program<'_>, wanted: &[SymbolId]) -> Result<Self> {
        let (mut copies, mut by_library) = (Self::default(), HashMap::new());
        for &id in wanted {
            let Place::Library { library: number, index } = program.globals[id.index()].place else { continue };
            if copies.homes.contains_key(&id) {
                continue;
            }
            let library = &program.libraries[number as usize];
            let sym = &library.syms[index as usize];
            let aliases = by_library.entry(number).or_insert_with(|| aliases(program, number));
            let names: Vec<_> = aliases.get(&spot(sym)).into_iter().flatten().copied().chain([id]).collect();
            let size = |id: &SymbolId| program.globals[id.index()].size;
            let largest = names.iter().copied().max_by_key(size).unwrap_or(id);

            let (kind, align) = (usize::from(library.is_read_only(sym)), library.alignment(sym));
            let (end, strictest) = &mut copies.rooms[kind];
            let offset = align.up(*end);
            (*end, *strictest) = (offset.saturating_add(size(&largest)), align.max(*strictest));
            within_limit(&format!("the copy of a variable of {}", library.file), *end)?;
            copies.homes.extend(names.into_iter().map(|id| (id, (Self::SECTIONS[kind], offset))));
            copies.sources.push(largest);
        }
        Ok(copies)
    }
}

/// A library symbol's value, section and type, which all aliases of one variable share.
type Spot = (u64, u16, u8);

fn spot(sym: &Sym) -> Spot {
    (sym.st_value(LE), sym.st_shndx(LE).0, sym.st_type().0)
}

/// The ids of the variables that resolved to this library, grouped into aliases.
fn aliases(program: &Program<'_>, library: u32) -> HashMap<Spot, Vec<SymbolId>> {
    let mut aliases = HashMap::<_, Vec<_>>::new();
    for (index, sym, id) in program.libraries[library as usize].mentions() {
        let symbol = &program.globals[id.index()];
        if !symbol.is_function() && symbol.place == (Place::Library { library, index: index as u32 }) {
            aliases.entry(spot(sym)).or_default().push(id);
        }
    }
    aliases
}
