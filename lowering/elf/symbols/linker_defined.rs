//! Linker-defined symbols, which exist only when something refers to them: the edges of sections and of the image.

use foldhash::HashSet;
use object::elf::{self, SymbolVisibility};
use rayon::prelude::*;

use super::program::Program;
use crate::lowering::elf::read::sections::InputSection;
use crate::lowering::elf::read::symbol::{Place, Symbol, Traits};
use crate::lowering::link::ids::SymbolId;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum LinkerDefined<'a> {
    /// The file header.
    Header,
    Start(&'a [u8]),
    End(&'a [u8]),
    /// `__run_start_X` and the rest of `ADDRESS_FAMILIES`. X may be any output section's name, such as `.data`.
    Address(&'a [u8], Edge),
    EndOfCode,
    /// The end of what the file holds, where zeroed data starts.
    EndOfData,
    EndOfImage,
    /// What GOT-relative relocations count from.
    Got,
    /// RISC-V's `__global_pointer$`: 0x800 past the start of the small data, so that signed 12-bit offsets cover 4 KiB.
    GlobalPointer,
    /// The start of the thread-local block.
    ThreadBlock,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Edge {
    RunStart,
    RunStop,
    LoadStart,
    LoadStop,
}

pub const GLOBAL_POINTER: &str = "__global_pointer$";

pub const ADDRESS_FAMILIES: [(&str, Edge); 4] = [
    ("__run_start_", Edge::RunStart),
    ("__run_stop_", Edge::RunStop),
    ("__load_start_", Edge::LoadStart),
    ("__load_stop_", Edge::LoadStop),
];

impl<'a> LinkerDefined<'a> {
    /// The section of a `Start` or an `End`.
    pub fn section(self) -> Option<&'a [u8]> {
        if let Start(name) | End(name) = self { Some(name) } else { None }
    }
}

use LinkerDefined::{End, EndOfCode, EndOfData, EndOfImage, GlobalPointer, Got, Header, Start, ThreadBlock};

const PRIVATE: &[(&str, LinkerDefined<'_>)] = &[
    ("__ehdr_start", Header),
    ("__executable_start", Header),
    ("__dso_handle", Header),
    ("_GLOBAL_OFFSET_TABLE_", Got),
    (GLOBAL_POINTER, GlobalPointer),
    ("_TLS_MODULE_BASE_", ThreadBlock),
    ("__GNU_EH_FRAME_HDR", Start(b".eh_frame_hdr")),
    ("__preinit_array_start", Start(b".preinit_array")),
    ("__preinit_array_end", End(b".preinit_array")),
    ("__init_array_start", Start(b".init_array")),
    ("__init_array_end", End(b".init_array")),
    ("__fini_array_start", Start(b".fini_array")),
    ("__fini_array_end", End(b".fini_array")),
    // With these, downhaul's start-up code relocates a program that has no loader.
    ("__rela_dyn_start", Start(b".rela.dyn")),
    ("__rela_dyn_end", End(b".rela.dyn")),
    ("__rela_plt_start", Start(b".rela.plt")),
    ("__rela_plt_end", End(b".rela.plt")),
];

/// An executable exports these to its libraries.
const PUBLIC: &[(&str, LinkerDefined<'_>)] = &[
    ("etext", EndOfCode),
    ("_etext", EndOfCode),
    ("__etext", EndOfCode),
    ("edata", EndOfData),
    ("_edata", EndOfData),
    ("__bss_start", EndOfData),
    ("end", EndOfImage),
    ("_end", EndOfImage),
];

const DYNAMIC: &[(&str, LinkerDefined<'_>)] = &[("_DYNAMIC", Start(b".dynamic"))];

/// With no dynamic section, the C library runs the ifuncs' resolvers from this list.
const STATIC: &[(&str, LinkerDefined<'_>)] =
    &[("__rela_iplt_start", Start(b".rela.plt")), ("__rela_iplt_end", End(b".rela.plt"))];

/// Some names of sections.
type Names<'a> = HashSet<&'a [u8]>;

/// `existing` picks out the names of output sections that the image will have.
pub fn define<'a>(program: &mut Program<'a>, existing: fn(&Program<'a>, Names<'a>) -> Names<'a>) {
    // Debuggers look for `_DYNAMIC`, so it is defined even if no code refers to it.
    if program.shape.has_dynamic_section()
        && let Some(id) = program.names.find(b"_DYNAMIC")
    {
        program.globals[id.index()].traits |= Traits::USED;
    }
    let public = if program.shape.shared { elf::STV_HIDDEN } else { elf::STV_DEFAULT };
    let by_shape = if program.shape.has_dynamic_section() { DYNAMIC } else { STATIC };
    for (table, visibility) in [(PRIVATE, elf::STV_HIDDEN), (by_shape, elf::STV_HIDDEN), (PUBLIC, public)] {
        for &(name, defined) in table {
            if let Some(id) = program.names.find(name.as_bytes()).filter(|id| is_open(&program.globals[id.index()])) {
                set(&mut program.globals[id.index()], defined, visibility, &mut program.linker_defined);
            }
        }
    }
    let wanted = |(id, (symbol, name)): (usize, (&Symbol, &&'_ [u8]))| {
        (is_open(symbol) && (section_edge(name).is_some() || address(name).is_some())).then_some(SymbolId::new(id))
    };
    let globals = program.globals.par_iter().zip(program.names.all()).with_min_len(1 << 14);
    let wanted: Vec<_> = globals.enumerate().filter_map(wanted).map(|id| (id, program.name(id))).collect();
    let enclosed = wanted.iter().filter_map(|(_, name)| Some(section_edge(name)?.0));
    let enclosed = present(program, enclosed.collect(), |atom| Some(atom.name));
    let placed = wanted.iter().filter_map(|(_, name)| Some(address(name)?.0));
    let placed = existing(program, placed.collect());
    for (id, name) in wanted {
        let (symbol, all) = (&mut program.globals[id.index()], &mut program.linker_defined);
        match (address(name), section_edge(name)) {
            (Some((section, edge)), _) if placed.contains(section) => {
                set(symbol, LinkerDefined::Address(section, edge), elf::STV_HIDDEN, all);
            }
            // There is no such section. The symbol stays undefined, and is hidden so that no library can supply it.
            (Some(_), _) => {
                (symbol.place, symbol.other) = (Place::Undefined, symbol.other.with_visibility(elf::STV_HIDDEN))
            }
            (_, Some((section, edge))) if enclosed.contains(section) => {
                set(symbol, edge, program.plan.elf.start_stop_visibility, all);
            }
            _ => {}
        }
    }
}

/// The subset of `sections` that `section_of` returns for some input section.
pub fn present<'a>(
    program: &Program<'a>,
    sections: HashSet<&'a [u8]>,
    section_of: impl Fn(&InputSection<'a>) -> Option<&'a [u8]> + Sync,
) -> HashSet<&'a [u8]> {
    if sections.is_empty() {
        return sections;
    }
    let all = program.objects.par_iter().flat_map_iter(|object| object.contents.atoms.iter().filter_map(&section_of));
    all.filter(|name| sections.contains(name)).collect()
}

/// The section and edge that a name such as `__load_start_.data` stands for.
pub fn address(name: &[u8]) -> Option<(&[u8], Edge)> {
    ADDRESS_FAMILIES.iter().find_map(|&(prefix, edge)| Some((name.strip_prefix(prefix.as_bytes())?, edge)))
}

/// Whether the symbol is wanted, and no object defines it.
fn is_open(symbol: &Symbol) -> bool {
    match symbol.place {
        Place::Undefined => symbol.is(Traits::USED | Traits::SHARED),
        Place::Library { .. } => symbol.is(Traits::USED),
        _ => false,
    }
}

/// `__start_X` and `__stop_X` enclose the sections named X.
fn section_edge(name: &[u8]) -> Option<(&[u8], LinkerDefined<'_>)> {
    let start = name.strip_prefix(b"__start_").map(|section| (section, Start(section)));
    start.or_else(|| name.strip_prefix(b"__stop_").map(|section| (section, End(section))))
}

fn set<'a>(
    symbol: &mut Symbol,
    defined: LinkerDefined<'a>,
    visibility: SymbolVisibility,
    all: &mut Vec<LinkerDefined<'a>>,
) {
    let kind = if defined == ThreadBlock { elf::STT_TLS } else { elf::STT_NOTYPE };
    let visibility = if symbol.is(Traits::HIDDEN) { elf::STV_HIDDEN } else { visibility };
    let place = Place::LinkerDefined(all.len() as u32);
    *symbol = Symbol { traits: symbol.traits, ..Symbol::new(place, kind, 0) };
    symbol.set_visibility(visibility);
    all.push(defined);
}

/// Under a layout file, each small-data section joins its ordinary counterpart unless it is named. Start-up code that
/// only copies `.data` and clears `.bss` would otherwise miss it.
pub const SMALL_DATA: [(&str, &str); 3] = [(".sdata", ".data"), (".sbss", ".bss"), (".srodata", ".rodata")];
