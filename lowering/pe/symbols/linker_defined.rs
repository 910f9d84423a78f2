//! The symbols that runtimes expect from the linker. An input's own definition of one is left alone.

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

/// Each table and its length: of functions, of imports whose address is taken, of `longjmp`'s targets and of the
/// places where handlers continue.
pub const GUARD_TABLES: [[&str; 2]; 4] = [
    ["__guard_fids_table", "__guard_fids_count"],
    ["__guard_iat_table", "__guard_iat_count"],
    ["__guard_longjmp_table", "__guard_longjmp_count"],
    ["__guard_eh_cont_table", "__guard_eh_cont_count"],
];

/// The section that lists the pseudo-relocations.
pub const PSEUDO_RELOCATIONS: &[u8] = b".rdata_runtime_pseudo_reloc";

const BASES: [&str; 2] = ["__ImageBase", "__image_base__"];

/// Fields of Microsoft's load configuration, for tables that no link here makes.
const ZEROS: &str = "__enclave_config __volatile_metadata __safe_se_handler_table __safe_se_handler_count \
    __dynamic_value_reloc_table";

/// These are not reserved names, so a library may have its own, and only MinGW's programs expect them.
const UNRESERVED: [&str; 3] = ["etext", "end", "_end"];
/// It holds nothing, and follows all code and data.
pub const LAST_SECTION: &[u8] = b".endjunk";

/// Symbols that lie where an atom of this name would.
const MARKS: [(&[u8], &[&str]); 12] = [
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

/// Constants that repeat what the header says.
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

/// Symbols at the two ends of a section's atoms, and what lies there.
struct Bounds {
    section: &'static [u8],
    flags: SectionFlags,
    names: [&'static [&'static str]; 2],
    bytes: [&'static [u8]; 2],
}

/// MinGW's runtime counts the functions of a list that starts with -1.
const LIST_ENDS: [&[u8]; 2] = [&[0xff; 8], &[0; 8]];

const BOUNDS: [Bounds; 7] = [
    Bounds { section: b".text", flags: CODE, names: [&[], &["etext"]], bytes: [&[], &[]] },
    Bounds {
        section: b".ctors",
        flags: CONSTANT,
        names: [&["__CTOR_LIST__", "___CTOR_LIST__"], &[]],
        bytes: LIST_ENDS,
    },
    Bounds {
        section: b".dtors",
        flags: CONSTANT,
        names: [&["__DTOR_LIST__", "___DTOR_LIST__"], &[]],
        bytes: LIST_ENDS,
    },
    Bounds {
        section: PSEUDO_RELOCATIONS,
        flags: CONSTANT,
        names: [
            &["__RUNTIME_PSEUDO_RELOC_LIST__", "___RUNTIME_PSEUDO_RELOC_LIST__", "__rt_psrelocs_start"],
            &["__RUNTIME_PSEUDO_RELOC_LIST_END__", "___RUNTIME_PSEUDO_RELOC_LIST_END__", "__rt_psrelocs_end"],
        ],
        bytes: [&[], &[]],
    },
    Bounds { section: b".data", flags: DATA, names: [&["__data_start__"], &["__data_end__"]], bytes: [&[], &[]] },
    Bounds { section: b".bss", flags: ZEROED, names: [&["__bss_start__"], &["__bss_end__"]], bytes: [&[], &[]] },
    Bounds { section: TEMPLATE, flags: DATA, names: [&["___tls_start__"], &["___tls_end__"]], bytes: [&[], &[]] },
];

/// Some get another value once it is known.
fn zeros() -> impl Iterator<Item = &'static str> {
    ZEROS
        .split(' ')
        .chain(GUARD_TABLES.into_iter().flatten())
        .chain([GUARD_FLAGS])
        .chain(HEADER_FIELDS.map(|(name, _)| name))
}

/// No archive's member is taken for one of these.
pub fn names<'a>() -> impl Iterator<Item = &'a [u8]> {
    let bounds = BOUNDS.iter().flat_map(|bounds| bounds.names).chain(MARKS.map(|(_, names)| names)).flatten().copied();
    let all = BASES.into_iter().chain([IS_DLL]).chain(zeros()).chain(bounds);
    all.filter(|name| !UNRESERVED.contains(name)).map(|name| name.as_bytes())
}

pub fn define(program: &mut Program<'_>, cells: &[Cell]) {
    for cell in cells {
        let atom = program.add(InputSection::new(b".rdata", CONSTANT, 1, cell.bytes));
        program.define(cell.name, Symbol::start(atom));
    }
    BASES.into_iter().for_each(|name| supply(program, name, Symbol::Base));
    zeros().for_each(|name| supply(program, name, Symbol::Absolute(0)));
    supply(program, IS_DLL, Symbol::Absolute(program.is_dll().into()));
    for (section, names) in MARKS {
        let atom = program.add(InputSection { hold: Hold::Need, ..InputSection::new(section, CONSTANT, 8, &[]) });
        names.iter().for_each(|name| supply(program, name, Symbol::start(atom)));
    }
    for Bounds { section, flags, names, bytes } in BOUNDS {
        // Padding before a list's end would be read as part of it.
        let end = |edge, bytes: &'static [u8]| InputSection {
            edge,
            hold: Hold::Need,
            ..InputSection::new(section, flags, bytes.len().max(4) as u64, bytes)
        };
        let last = program.add(end(Edge::Last, bytes[1]));
        let first = program.add(InputSection { first_follower: last.index, ..end(Edge::First, bytes[0]) });
        for (names, atom) in names.into_iter().zip([first, last]) {
            names.iter().for_each(|name| supply(program, name, Symbol::start(atom)));
        }
    }
}

/// The symbols that repeat a field of the header, and that no input has defined, with their values.
pub fn header_fields(program: &Program<'_>, header: &ImageOptionalHeader64) -> Vec<(&'static str, Symbol)> {
    let own = HEADER_FIELDS.into_iter().filter(|(name, _)| program.find(name) == Symbol::Absolute(0));
    own.map(|(name, field)| (name, Symbol::Absolute(field(header)))).collect()
}

fn supply(program: &mut Program<'_>, name: &str, symbol: Symbol) {
    if program.find(name) == Symbol::Undefined && (is_mingw(program.plan) || !UNRESERVED.contains(&name)) {
        program.define(name, symbol);
    }
}
