//! The image once everything has its place: what the writers ask for addresses.

use std::sync::OnceLock;

use object::elf;
use object::read::elf::SectionHeader as _;
use object::write::elf::Sym;

use super::addresses::Layout;
use super::sections::Sections;
use crate::lowering::elf::read::LE;
use crate::lowering::elf::read::object::{Object, SHN_X86_64_LCOMMON};
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::elf::relocations::decide::{Decision, Rules, Value};
use crate::lowering::elf::relocations::needs::Table;
use crate::lowering::elf::symbols::linker_defined::{Edge, LinkerDefined};
use crate::lowering::elf::symbols::program::Program;
use crate::lowering::elf::synthetic::eh_frame::Frames;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::elf::synthetic::tables::Tables;
use crate::lowering::link::ids::{AtomId, SymbolId};
use crate::lowering::link::merge::Merged;
use crate::lowering::link::placement::SectionId;

pub struct Image<'i, 'a> {
    pub program: &'i Program<'a>,
    pub rules: Rules<'i, 'a>,
    pub sections: &'i Sections<'a>,
    pub frames: &'i Frames,
    pub tables: &'i Tables<'a>,
    pub layout: &'i Layout,
    /// The section index and the address of each of the linker-defined symbols.
    linker_defined: Vec<(u32, u64)>,
    /// Caches the method `zero_is_live`, by object.
    zero_is_live: Vec<OnceLock<bool>>,
}

/// Where a symbol lies.
pub enum Target<'i, 'a> {
    Address(u64),
    /// The section symbol of an `SHF_MERGE` section: the addend picks the string, so the address depends on it.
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
        let linker_defined =
            program.linker_defined.iter().map(|&defined| locate(program, defined, sections, layout)).collect();
        let zero_is_live = vec![OnceLock::new(); program.objects.len()];
        Self { program, rules, sections, frames, tables, layout, linker_defined, zero_is_live }
    }

    /// Whether 0 is unsafe as a debug tombstone for this object: its dropped code, if described as lying at 0, would
    /// overlap something in the image.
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
    pub fn start(&self, synthetic: Synthetic) -> u64 {
        self.layout[synthetic.id()].address
    }

    pub fn got_base(&self) -> u64 {
        self.start(Synthetic::got_base(self.program.machine))
    }

    /// The address of an input section that stays.
    #[inline]
    pub fn atom_address(&self, atom: AtomId) -> u64 {
        let placement = self.sections.placement(atom);
        self.layout[placement.section].address + placement.offset
    }

    /// Where the symbol's definition lies, or address 0 if it is not in this image.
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
            Place::LinkerDefined(index) => self.linker_defined[index as usize].1.wrapping_add(symbol.value),
            _ => 0,
        })
    }

    /// The address that references to the symbol get: that of its definition or, for an ifunc, of its PLT entry.
    #[inline(always)]
    pub fn address(&self, id: SymbolId, symbol: &Symbol, addend: i64) -> u64 {
        if symbol.is_ifunc() && self.tables.slots.has(id) {
            return self.entry(id, Table::Ifunc).wrapping_add_signed(addend);
        }
        self.target(symbol).at(addend)
    }

    /// The address of the symbol's GOT entry, PLT entry or copy. The scan must have requested it.
    #[inline]
    pub fn entry(&self, id: SymbolId, table: Table) -> u64 {
        let Tables { slots, got, plt, .. } = self.tables;
        let index = |id, table: Table| slots.index(id, table as usize).unwrap_or(0);
        let (synthetic, offset) = match table {
            Table::Copy => return self.copy(id).map_or(0, |(_, address)| address),
            Table::Plt | Table::CanonicalPlt | Table::Symbolic => plt.entry(index(id, Table::Plt)),
            Table::Ifunc => plt.entry(plt.first_ifunc as u64 + index(id, table)),
            Table::TlsLd => (Synthetic::Got, got.entry(table, index(self.program.no_symbol(), table))),
            _ => (Synthetic::Got, got.entry(table, index(id, table))),
        };
        self.start(synthetic) + offset
    }

    /// The section and address of the image's copy of a library's variable.
    pub fn copy(&self, id: SymbolId) -> Option<(SectionId, u64)> {
        self.tables.copies.homes.get(&id).map(|&(synthetic, offset)| (synthetic.id(), self.start(synthetic) + offset))
    }

    /// A thread-local's offset in its block, before any bias.
    pub fn dtpoff(&self, symbol: &Symbol) -> u64 {
        match symbol.place {
            Place::Atom(_) => self.layout.tls.offset(self.target(symbol).at(0)),
            _ => 0,
        }
    }

    /// A thread-local's distance from the thread pointer.
    pub fn tpoff(&self, symbol: &Symbol) -> u64 {
        match symbol.place {
            Place::Atom(_) => self.layout.tls.tpoff(self.target(symbol).at(0)),
            _ => 0,
        }
    }

    /// A relocation's value with its addend, before its base is subtracted. `None` if the link stores no value.
    #[inline(always)]
    pub fn operand(&self, decision: &Decision) -> Option<u64> {
        let Decision { id, ref symbol, addend, .. } = *decision;
        Some(match decision.value {
            Value::Nothing | Value::Symbolic => return None,
            Value::Address | Value::Relative => self.address(id, symbol, addend),
            Value::Entry(table) => self.entry(id, table).wrapping_add_signed(addend),
            Value::OffsetEntry(table) => self.start(Synthetic::Got) + self.tables.got.offset_entry((id, table, addend)),
            Value::Got => self.got_base().wrapping_add_signed(addend),
            Value::Size => symbol.size.wrapping_add_signed(addend),
            Value::Tpoff => self.tpoff(symbol).wrapping_add_signed(addend),
            Value::Dtpoff => {
                self.dtpoff(symbol).wrapping_sub(self.program.machine.dtpoff_bias).wrapping_add_signed(addend)
            }
        })
    }

    /// The symbol's entry for `.symtab` or `.dynsym`.
    #[inline]
    pub fn sym(&self, id: SymbolId, symbol: &Symbol, st_name: u32) -> Sym {
        let (st_info, st_other, st_size) = (symbol.info, symbol.other, symbol.size);
        let mut sym = Sym { section: None, st_name, st_info, st_other, st_shndx: elf::SHN_UNDEF, st_value: 0, st_size };
        match symbol.place {
            Place::Atom(atom) if self.sections.has(atom) => {
                sym.section = Some(self.layout[self.sections.placement(atom).section].index);
                sym.st_value = self.target(symbol).at(0);
            }
            Place::LinkerDefined(index) => {
                (sym.section, sym.st_value) = (Some(self.linker_defined[index as usize].0), self.target(symbol).at(0))
            }
            Place::Absolute => (sym.st_shndx, sym.st_value) = (elf::SHN_ABS, symbol.value),
            Place::Common => {
                sym.st_shndx = if symbol.is(Traits::LARGE) { SHN_X86_64_LCOMMON } else { elf::SHN_COMMON };
                sym.st_value = symbol.value;
            }
            _ => match self.copy(id) {
                Some((section, address)) => {
                    (sym.section, sym.st_value) = (Some(self.layout[section].index), address);
                    if !symbol.is(Traits::STRONG) {
                        sym.st_info = self.program.info_in_library(symbol).unwrap_or(st_info);
                    }
                }
                None => {
                    let is_canonical = self.tables.slots.index(id, Table::CanonicalPlt as usize).is_some();
                    (sym.st_size, sym.st_value) =
                        (0, if is_canonical { self.entry(id, Table::CanonicalPlt) } else { 0 });
                }
            },
        }
        if sym.section.is_some() && symbol.kind() == elf::STT_TLS && !self.program.shape.relocatable {
            sym.st_value = self.layout.tls.offset(sym.st_value);
        }
        sym
    }
}

fn locate(program: &Program<'_>, defined: LinkerDefined<'_>, sections: &Sections<'_>, layout: &Layout) -> (u32, u64) {
    let start = |id: SectionId| (layout[id].index, layout[id].address);
    let end = |id: SectionId| (layout[id].index, layout[id].address + layout[id].size);
    let last = |test: fn(&Sections<'_>, SectionId) -> bool| {
        let loaded = layout.order[..layout.loaded].iter().copied().filter(|&id| !sections[id].is(elf::SHF_TLS));
        loaded.filter(|&id| test(sections, id)).map(end).max_by_key(|&(_, address)| address)
    };
    let found = match defined {
        LinkerDefined::Header => None,
        LinkerDefined::Start(name) => sections.find(name).map(start),
        LinkerDefined::End(name) => sections.find(name).map(end),
        LinkerDefined::Address(name, edge) => sections.find(name).map(|id| {
            let (index, run) = if matches!(edge, Edge::RunStart | Edge::LoadStart) { start(id) } else { end(id) };
            let is_load = matches!(edge, Edge::LoadStart | Edge::LoadStop);
            (index, run.wrapping_add(if is_load { layout[id].load_shift } else { 0 }))
        }),
        LinkerDefined::EndOfCode => last(|sections, id| sections[id].is(elf::SHF_EXECINSTR)),
        LinkerDefined::EndOfData => last(|sections, id| !sections[id].is_zeroed()),
        LinkerDefined::EndOfImage => last(|_, _| true),
        LinkerDefined::Got => Some(start(Synthetic::got_base(program.machine).id())),
        LinkerDefined::GlobalPointer => {
            let (index, address) = sections.small_data().map_or((1, layout.base), start);
            Some((index, address.wrapping_add(0x800)))
        }
        LinkerDefined::ThreadBlock => {
            let first = layout.order.iter().find(|&&id| sections[id].is(elf::SHF_TLS));
            Some((first.map_or(1, |&id| layout[id].index), layout.tls.start))
        }
    };
    found.unwrap_or((1, layout.base))
}
