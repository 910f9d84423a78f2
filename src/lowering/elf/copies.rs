//! The executable's copies of its libraries' variables.
//!
//! The library itself is bound to the copy, so every name that it has for the variable has to move too: otherwise a
//! write through `environ` would not be seen through `__environ`.

use indexmap::IndexMap;
use object::read::elf::Sym as _;

use super::made::Made;
use super::program::Program;
use super::read::LE;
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
        let mut copies = Self::default();
        for &id in wanted {
            let Place::Library { library: number, index } = program.globals[id.index()].place else { continue };
            if copies.homes.contains_key(&id) {
                continue;
            }
            let library = &program.libraries[number as usize];
            let sym = &library.syms[index as usize];
            let aliases = library.mentions().filter(|&(index, other, id)| {
                (other.st_value(LE), other.st_shndx(LE), other.st_type())
                    == (sym.st_value(LE), sym.st_shndx(LE), sym.st_type())
                    && program.globals[id.index()].place == Place::Library { library: number, index: index as u32 }
            });
            let names: Vec<_> = aliases.map(|(.., id)| id).chain([id]).collect();
            let size = |id: &SymbolId| program.globals[id.index()].size;
            let largest = names.iter().copied().max_by_key(size).unwrap_or(id);

            let made = if library.is_read_only(sym) { Made::ConstantCopies } else { Made::Copies };
            let (section, align) = (&mut sections.list[made.id().index()], library.alignment(sym));
            let offset = align.up(section.size);
            (section.size, section.align) = (offset.saturating_add(size(&largest).max(1)), section.align.max(align));
            within_limit(&format!("the copy of a variable of {}", library.file), section.size)?;
            copies.homes.extend(names.into_iter().map(|id| (id, (made, offset))));
            copies.sources.push(largest);
        }
        Ok(copies)
    }
}
