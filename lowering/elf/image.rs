//! The image once everything has its place: what the writers ask for addresses.

use std::sync::OnceLock;

use object::elf;
use object::read::elf::SectionHeader as _;
use object::write::elf::Sym;

use super::boundaries::{Boundary, Edge};
use super::frames::Frames;
use super::got::Table;
use super::layout::Layout;
use super::made::{Made, Tables};
use super::program::Program;
use super::read::LE;
use super::read::object::{Object, SHN_X86_64_LCOMMON};
use super::relocations::decide::Rules;
use super::sections::{SectionId, Sections};
use super::symbol::{Place, Symbol, Traits};
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::merge::Merged;

pub struct Image<'i, 'a> {
    pub program: &'i Program<'a>,
    pub rules: Rules<'i, 'a>,
    pub sections: &'i Sections<'a>,
    pub frames: &'i Frames,
    pub tables: &'i Tables<'a>,
    pub layout: &'i Layout,
    /// The section index and the address of each of the program's boundaries.
    boundaries: Vec<(u32, u64)>,
    /// By object, once it is asked for.
    zero_is_live: Vec<OnceLock<bool>>,
}

/// Where a symbol lies.
pub enum Target<'i, 'a> {
    Address(u64),
    /// A merged section's own symbol, whose addend picks the string.
    Pool {
        start: u64,
        value: u64,
        merged: &'i Merged<'a>,
    },
}

impl Target<'_, '_> {
    #[inline(always)]
    pub fn at(&self, addend: i64) -> u64 {
        match *self {
            Self::Address(address) => address.wrapping_add_signed(addend),
            Self::Pool { start, value, merged } => {
                start.wrapping_add(merged.translate(value.wrapping_add_signed(addend)))
            }
        }
    }
}

impl<'i, 'a> Image<'i, 'a> {
    pub fn new(
        rules: Rules<'i, 'a>,
        sections: &'i Sections<'a>,
        frames: &'i Frames,
        tables: &'i Tables<'a>,
        layout: &'i Layout,
    ) -> Self {
        let program = rules.program;
        let boundaries =
            program.boundaries.iter().map(|&boundary| locate(program, boundary, sections, layout)).collect();
        let zero_is_live = vec![OnceLock::new(); program.objects.len()];
        Self { program, rules, sections, frames, tables, layout, boundaries, zero_is_live }
    }

    /// Whether anything that was dropped from the object would, if it lay at address 0, overlap what is in the image.
    pub fn zero_is_live(&self, object: &Object<'_>) -> bool {
        *self.zero_is_live[object.id.index()].get_or_init(|| {
            let room = self.layout.room_at_zero;
            let is_kept = |atom| self.sections.has(object.atom_id(atom));
            room == 0
                || object.headers.iter().enumerate().any(|(index, header)| {
                    header.sh_size(LE) >= room
                        && header.sh_flags(LE).contains(elf::SHF_EXECINSTR)
                        && !object.contents.atom_of(index).is_some_and(is_kept)
                })
        })
    }

    #[inline]
    pub fn start(&self, made: Made) -> u64 {
        self.layout[made.id()].address
    }

    pub fn got_base(&self) -> u64 {
        self.start(self.program.machine.got)
    }

    /// Of an atom that stays.
    #[inline]
    pub fn atom_address(&self, atom: AtomId) -> u64 {
        let placement = self.sections.placement(atom);
        self.layout[placement.section].address + placement.offset
    }

    /// Where the symbol's definition lies; at 0, if that is not in this image.
    #[inline(always)]
    pub fn target(&self, symbol: &Symbol) -> Target<'i, 'a> {
        Target::Address(match symbol.place {
            Place::Atom(atom) if self.sections.has(atom) => {
                let (start, value) = (self.atom_address(atom), symbol.value);
                match self.sections.merged(self.sections.placement(atom)) {
                    None => start.wrapping_add(value),
                    Some(merged) if symbol.kind() == elf::STT_SECTION => return Target::Pool { start, value, merged },
                    Some(merged) => start.wrapping_add(merged.translate(value)),
                }
            }
            Place::Absolute => symbol.value,
            Place::Boundary(index) => self.boundaries[index as usize].1.wrapping_add(symbol.value),
            _ => 0,
        })
    }

    /// The address that the program sees for the symbol.
    #[inline(always)]
    pub fn address(&self, id: SymbolId, symbol: &Symbol, addend: i64) -> u64 {
        if symbol.is_indirect() && self.tables.slots.has(id) {
            return self.entry(id, Table::Indirect).wrapping_add_signed(addend);
        }
        self.target(symbol).at(addend)
    }

    /// The address of the symbol's entry in a table, for which the scan has asked.
    #[inline]
    pub fn entry(&self, id: SymbolId, table: Table) -> u64 {
        let (id, table) = match table {
            Table::Copy => return self.copy(id).map_or(0, |(_, address)| address),
            Table::Module => (self.program.no_symbol(), table),
            Table::Canonical => (id, Table::Stub),
            _ => (id, table),
        };
        let (made, offset) = self.tables.got.entry(table, self.tables.slots.index(id, table as usize).unwrap_or(0));
        self.start(made) + offset
    }

    /// The section and address of the image's copy of a library's variable.
    pub fn copy(&self, id: SymbolId) -> Option<(SectionId, u64)> {
        self.tables.copies.homes.get(&id).map(|&(made, offset)| (made.id(), self.start(made) + offset))
    }

    pub fn block_offset(&self, symbol: &Symbol) -> u64 {
        match symbol.place {
            Place::Atom(_) => self.layout.tls.offset(self.target(symbol).at(0)),
            _ => 0,
        }
    }

    /// Once the block's base has been relaxed away, the variables' offsets count from the thread pointer itself.
    pub fn thread_offset(&self, symbol: &Symbol) -> u64 {
        match symbol.place {
            Place::Atom(_) => self.layout.tls.tpoff(self.target(symbol).at(0)),
            _ => 0,
        }
    }

    /// The symbol as a table of the output states it.
    #[inline]
    pub fn sym(&self, id: SymbolId, symbol: &Symbol, st_name: u32) -> Sym {
        let (st_info, st_other, st_size) = (symbol.info, symbol.other, symbol.size);
        let mut sym = Sym { section: None, st_name, st_info, st_other, st_shndx: elf::SHN_UNDEF, st_value: 0, st_size };
        match symbol.place {
            Place::Atom(atom) if self.sections.has(atom) => {
                sym.section = Some(self.layout[self.sections.placement(atom).section].index);
                sym.st_value = self.target(symbol).at(0);
            }
            Place::Boundary(index) => {
                (sym.section, sym.st_value) = (Some(self.boundaries[index as usize].0), self.target(symbol).at(0))
            }
            Place::Absolute => (sym.st_shndx, sym.st_value) = (elf::SHN_ABS, symbol.value),
            Place::Common => {
                sym.st_shndx = if symbol.is(Traits::LARGE) { SHN_X86_64_LCOMMON } else { elf::SHN_COMMON };
                sym.st_value = symbol.value;
            }
            _ => match self.copy(id) {
                Some((section, address)) => {
                    (sym.section, sym.st_value) = (Some(self.layout[section].index), address);
                    sym.st_info =
                        self.program.info_in_library(symbol).filter(|_| !symbol.is(Traits::STRONG)).unwrap_or(st_info);
                }
                None => {
                    let is_canonical = self.tables.slots.index(id, Table::Canonical as usize).is_some();
                    (sym.st_size, sym.st_value) = (0, if is_canonical { self.entry(id, Table::Canonical) } else { 0 });
                }
            },
        }
        if sym.section.is_some() && symbol.kind() == elf::STT_TLS && !self.program.shape.relocatable {
            sym.st_value = self.layout.tls.offset(sym.st_value);
        }
        sym
    }
}

fn locate(program: &Program<'_>, boundary: Boundary<'_>, sections: &Sections<'_>, layout: &Layout) -> (u32, u64) {
    let start = |id: SectionId| (layout[id].index, layout[id].address);
    let end = |id: SectionId| (layout[id].index, layout[id].address + layout[id].size);
    let last = |test: fn(&Sections<'_>, SectionId) -> bool| {
        let loaded = layout.order[..layout.loaded].iter().copied().filter(|&id| !sections[id].is(elf::SHF_TLS));
        loaded.filter(|&id| test(sections, id)).map(end).max_by_key(|&(_, address)| address)
    };
    let found = match boundary {
        Boundary::Header => None,
        Boundary::Start(name) => sections.find(name).map(start),
        Boundary::End(name) => sections.find(name).map(end),
        Boundary::Address(name, edge) => sections.find(name).map(|id| {
            let (index, run) = if matches!(edge, Edge::RunStart | Edge::LoadStart) { start(id) } else { end(id) };
            let is_load = matches!(edge, Edge::LoadStart | Edge::LoadStop);
            (index, run.wrapping_add(if is_load { layout[id].load_shift } else { 0 }))
        }),
        Boundary::EndOfCode => last(|sections, id| sections[id].is(elf::SHF_EXECINSTR)),
        Boundary::EndOfData => last(|sections, id| !sections[id].is_zeroed()),
        Boundary::EndOfImage => last(|_, _| true),
        Boundary::Got => Some(start(program.machine.got.id())),
        Boundary::GlobalPointer => {
            let (index, address) = sections.find(b".sdata").or(sections.find(b".data")).map_or((1, layout.base), start);
            Some((index, address.wrapping_add(0x800)))
        }
        Boundary::ThreadBlock => {
            let first = layout.order.iter().find(|&&id| sections[id].is(elf::SHF_TLS));
            Some((first.map_or(1, |&id| layout[id].index), layout.tls.start))
        }
    };
    found.unwrap_or((1, layout.base))
}
