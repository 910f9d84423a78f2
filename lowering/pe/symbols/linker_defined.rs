//! Linker-defined symbols: those that runtimes expect. An input's own definition of one is left alone.

use object::pe::{ImageOptionalHeader64, SectionFlags};

use super::program::{Program, Symbol, is_mingw};
use crate::lowering::constant_time::Cell;
use crate::lowering::pe::read::LE;
use crate::lowering::pe::read::sections::{CODE, CONSTANT, DATA, Edge, Hold, InputSection, ZEROED};
use crate::tls::pe::TEMPLATE;

/// A runtime defines these two, and the linker refers to them.
pub const DELAY_HELPER: &str = "__delayLoadHelper2";
pub const LOAD_CONFIG: &str = "_load_config_used";

pub const GUARD_FLAGS: &str = "__guard_flags";

/// The symbols of Control Flow Guard's tables and of their lengths: call targets, imports whose address is taken,
/// `longjmp`'s targets, and the places where exception handlers continue.
pub const GUARD_TABLES: [[&str; 2]; 4] = [
    ["__guard_fids_table", "__guard_fids_count"],
    ["__guard_iat_table", "__guard_iat_count"],
    ["__guard_longjmp_table", "__guard_longjmp_count"],
    ["__guard_eh_cont_table", "__guard_eh_cont_count"],
];

/// The section that lists the pseudo-relocations.
pub const PSEUDO_RELOCATIONS: &[u8] = b".rdata_runtime_pseudo_reloc";

const BASES: [&str; 2] = ["__ImageBase", "__image_base__"];

/// Symbols that Microsoft's load configuration refers to, for tables that this linker never makes. They are 0.
const ZEROS: &str = "__enclave_config __volatile_metadata __safe_se_handler_table __safe_se_handler_count \
    __dynamic_value_reloc_table";

/// C does not reserve these names, so a library may define its own. They are provided only for MinGW.
const UNRESERVED: [&str; 3] = ["etext", "end", "_end"];
/// A section that holds nothing, and follows all code and data.
pub const LAST_SECTION: &[u8] = b".endjunk";

/// Section names, each with the symbols that lie where an empty input section of that name would be sorted.
const LABELS: [(&[u8], &[&str]); 12] = [
    (b".CRT$XC", &["___crt_xc_start__"]),
    (b".CRT$XC~", &["___crt_xc_end__"]),
    (b".CRT$XI", &["___crt_xi_start__"]),
    (b".CRT$XI~", &["___crt_xi_end__"]),
    (b".CRT$XL", &["___crt_xl_start__"]),
    (b".CRT$XP", &["___crt_xp_start__"]),
    (b".CRT$XP~", &["___crt_xp_end__"]),
    (b".CRT$XT", &["___crt_xt_start__"]),
    (b".CRT$XT~", &["___crt_xt_end__"]),
    (b".idata$4~", &["__IAT_start__"]),
    (b".idata$5~", &["__IAT_end__"]),
    (LAST_SECTION, &["end", "_end", "__end__"]),
];

type HeaderField = fn(&ImageOptionalHeader64) -> u32;

/// Absolute symbols whose values repeat fields of the optional header.
const HEADER_FIELDS: [(&str, HeaderField); 15] = [
    ("__section_alignment__", |it| it.section_alignment.get(LE)),
    ("__file_alignment__", |it| it.file_alignment.get(LE)),
    ("__major_os_version__", |it| it.major_operating_system_version.get(LE).into()),
    ("__minor_os_version__", |it| it.minor_operating_system_version.get(LE).into()),
    ("__major_image_version__", |it| it.major_image_version.get(LE).into()),
    ("__minor_image_version__", |it| it.minor_image_version.get(LE).into()),
    ("__major_subsystem_version__", |it| it.major_subsystem_version.get(LE).into()),
    ("__minor_subsystem_version__", |it| it.minor_subsystem_version.get(LE).into()),
    ("__subsystem__", |it| it.subsystem.get(LE).0.into()),
    ("__dll_characteristics__", |it| it.dll_characteristics.get(LE).0.into()),
    ("__size_of_stack_reserve__", |it| it.size_of_stack_reserve.get(LE) as u32),
    ("__size_of_stack_commit__", |it| it.size_of_stack_commit.get(LE) as u32),
    ("__size_of_heap_reserve__", |it| it.size_of_heap_reserve.get(LE) as u32),
    ("__size_of_heap_commit__", |it| it.size_of_heap_commit.get(LE) as u32),
    ("__loader_flags__", |it| it.loader_flags.get(LE)),
];
const IS_DLL: &str = "__dll__";

const PSEUDO_RELOCATION_BOUNDS: [&[&str]; 2] = [
    &["__RUNTIME_PSEUDO_RELOC_LIST__", "___RUNTIME_PSEUDO_RELOC_LIST__", "__rt_psrelocs_start"],
    &["__RUNTIME_PSEUDO_RELOC_LIST_END__", "___RUNTIME_PSEUDO_RELOC_LIST_END__", "__rt_psrelocs_end"],
];

/// The stem and flags of some sections, and the symbols that lie before the first of them and after the last.
type Bounds = (&'static [u8], SectionFlags, [&'static [&'static str]; 2]);

const BOUNDS: [Bounds; 7] = [
    (b".text", CODE, [&[], &["etext"]]),
    (b".ctors", CONSTANT, [&["__CTOR_LIST__", "___CTOR_LIST__"], &[]]),
    (b".dtors", CONSTANT, [&["__DTOR_LIST__", "___DTOR_LIST__"], &[]]),
    (PSEUDO_RELOCATIONS, CONSTANT, PSEUDO_RELOCATION_BOUNDS),
    (b".data", DATA, [&["__data_start__"], &["__data_end__"]]),
    (b".bss", ZEROED, [&["__bss_start__"], &["__bss_end__"]]),
    (TEMPLATE, DATA, [&["___tls_start__"], &["___tls_end__"]]),
];

/// The symbols that start as 0. Some get another value once it is known.
fn zeros() -> impl Iterator<Item = &'static str> {
    let guard = GUARD_TABLES.into_iter().flatten().chain([GUARD_FLAGS]);
    ZEROS.split(' ').chain(guard).chain(HEADER_FIELDS.map(|(name, _)| name))
}

/// The linker-defined names. No archive member is extracted to define one.
pub fn names<'a>() -> impl Iterator<Item = &'a [u8]> {
    let bounds = BOUNDS.iter().flat_map(|bounds| bounds.2).chain(LABELS.map(|(_, names)| names)).flatten().copied();
    let all = BASES.into_iter().chain([IS_DLL]).chain(zeros()).chain(bounds);
    all.filter(|name| !UNRESERVED.contains(name)).map(|name| name.as_bytes())
}

pub fn define(program: &mut Program<'_>, cells: &[Cell]) {
    for cell in cells {
        let atom = program.add(InputSection::new(b".rdata", CONSTANT, 1, cell.bytes));
        program.define(cell.name, Symbol::start(atom));
    }
    BASES.into_iter().for_each(|name| provide(program, name, Symbol::Base));
    zeros().for_each(|name| provide(program, name, Symbol::Absolute(0)));
    provide(program, IS_DLL, Symbol::Absolute(program.is_dll().into()));
    for (section, names) in LABELS {
        let atom = program.add(InputSection { hold: Hold::Need, ..InputSection::new(section, CONSTANT, 8, &[]) });
        names.iter().for_each(|name| provide(program, name, Symbol::start(atom)));
    }
    for (section, flags, names) in BOUNDS {
        // MinGW's runtime counts the functions of a list that starts with -1 and ends with 0.
        let bytes: [&[u8]; 2] = if matches!(section, b".ctors" | b".dtors") { [&[0xff; 8], &[0; 8]] } else { [&[]; 2] };
        // Padding before a list's end would be read as part of it.
        let ends = bytes.map(|bytes| InputSection::new(section, flags, bytes.len().max(4) as u64, bytes));
        let end = |edge, section| InputSection { edge, hold: Hold::Need, ..section };
        let last = program.add(end(Edge::Last, ends[1]));
        let first = program.add(InputSection { first_follower: last.index, ..end(Edge::First, ends[0]) });
        for (names, atom) in names.into_iter().zip([first, last]) {
            names.iter().for_each(|name| provide(program, name, Symbol::start(atom)));
        }
    }
}

/// The symbols that repeat a field of the header, and that no input has defined, with their values.
pub fn header_fields(program: &Program<'_>, header: &ImageOptionalHeader64) -> Vec<(&'static str, Symbol)> {
    let own = HEADER_FIELDS.into_iter().filter(|(name, _)| program.find(name) == Symbol::Absolute(0));
    own.map(|(name, field)| (name, Symbol::Absolute(field(header)))).collect()
}

fn provide(program: &mut Program<'_>, name: &str, symbol: Symbol) {
    if program.find(name) == Symbol::Undefined && (is_mingw(program.plan) || !UNRESERVED.contains(&name)) {
        program.define(name, symbol);
    }
}
