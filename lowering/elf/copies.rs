//! The executable's copies of its libraries' variables.
//!
//! The library itself is bound to the copy, so every name that it has for the variable has to move too: otherwise a
//! write through `environ` would not be seen through `__environ`.

use std::collections::HashMap;

use indexmap::IndexMap;
use object::elf;
use object::read::elf::{FileHeader as _, SectionHeader as _, Sym as _};

use super::made::Made;
use super::program::Program;
use super::read::library::Library;
use super::read::{FileHeader, LE, Sym};
use super::sections::Sections;
use super::symbol::Place;
use crate::lowering::link::ids::SymbolId;
use crate::lowering::link::pack::within_limit;
use crate::model::error::Result;

#[derive(Default)]
pub struct Copies {
    /// The section and offset of each name's copy.
    pub homes: IndexMap<SymbolId, (Made, u64)>,
    /// One name for each variable, which the loader fills it from.
    pub sources: Vec<SymbolId>,
}

impl Copies {
    pub fn make(program: &Program<'_>, wanted: &[SymbolId], sections: &mut Sections<'_>) -> Result<Self> {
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

            let made = if library.is_read_only(sym) { Made::ConstantCopies } else { Made::Copies };
            let (section, align) = (&mut sections.list[made.id().index()], library.alignment(sym));
            let offset = align.up(section.size);
            (section.size, section.align) = (offset.saturating_add(size(&largest)), section.align.max(align));
            within_limit(&format!("the copy of a variable of {}", library.file), section.size)?;
            copies.homes.extend(names.into_iter().map(|id| (id, (made, offset))));
            copies.sources.push(largest);
        }
        Ok(copies)
    }
}

/// What the names of one variable have in common.
type Spot = (u64, u16, u8);

fn spot(sym: &Sym) -> Spot {
    (sym.st_value(LE), sym.st_shndx(LE).0, sym.st_type().0)
}

/// The variables that are bound to the library with this number.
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

pub fn lies_in_code(library: &Library<'_>, sym: &Sym) -> bool {
    let bytes = library.file.bytes;
    let headers = FileHeader::parse(bytes).and_then(|header| header.section_headers(LE, bytes)).unwrap_or_default();
    headers.get(usize::from(sym.st_shndx(LE).0)).is_some_and(|header| header.sh_flags(LE).contains(elf::SHF_EXECINSTR))
}
