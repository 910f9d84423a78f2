//! The symbols that runtimes expect from the linker. An input's own definition of one is left alone.

use object::pe::SectionFlags;

use super::program::{Program, Symbol};
use super::read::piece::{CODE, CONSTANT, DATA, Edge, Hold, Piece, ZEROED};
use super::{guard, pseudo};
use crate::lowering::timing::Cell;

const BASES: [&str; 2] = ["__ImageBase", "__image_base__"];

/// Fields of Microsoft's load configuration, for tables that no link here makes.
const ZEROS: &str = "__enclave_config __volatile_metadata __safe_se_handler_table __safe_se_handler_count \
    __dynamic_value_reloc_table";

/// The start file of `gcc -pg` profiles up to here. The name is not reserved, so a library may have its own.
const CODE_END: &str = "etext";

/// Symbols at the two ends of a section's pieces, and what lies there.
struct Bounds {
    section: &'static [u8],
    flags: SectionFlags,
    names: [&'static [&'static str]; 2],
    bytes: [&'static [u8]; 2],
}

/// MinGW's runtime counts the functions of a list that starts with -1.
const LIST_ENDS: [&[u8]; 2] = [&[0xff; 8], &[0; 8]];

const BOUNDS: [Bounds; 6] = [
    Bounds { section: b".text", flags: CODE, names: [&[], &[CODE_END]], bytes: [&[], &[]] },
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
        section: pseudo::SECTION,
        flags: CONSTANT,
        names: [&["__RUNTIME_PSEUDO_RELOC_LIST__"], &["__RUNTIME_PSEUDO_RELOC_LIST_END__"]],
        bytes: [&[], &[]],
    },
    Bounds { section: b".data", flags: DATA, names: [&["__data_start__"], &["__data_end__"]], bytes: [&[], &[]] },
    Bounds { section: b".bss", flags: ZEROED, names: [&["__bss_start__"], &["__bss_end__"]], bytes: [&[], &[]] },
];

fn zeros() -> impl Iterator<Item = &'static str> {
    ZEROS.split(' ').chain(guard::SYMBOLS.into_iter().flatten()).chain([guard::FLAGS])
}

/// No archive's member is taken for one of these.
pub fn names<'a>() -> impl Iterator<Item = &'a [u8]> {
    let bounds = BOUNDS.iter().flat_map(|bounds| bounds.names).flatten().copied().filter(|&name| name != CODE_END);
    BASES.into_iter().chain(zeros()).chain(bounds).map(|name| name.as_bytes())
}

pub fn define(program: &mut Program<'_>, cells: &[Cell]) {
    for cell in cells {
        let piece = program.add(Piece::new(b".rdata", CONSTANT, 1, cell.bytes));
        program.define(cell.name, Symbol::start(piece));
    }
    BASES.into_iter().for_each(|name| supply(program, name, Symbol::Base));
    zeros().for_each(|name| supply(program, name, Symbol::Absolute(0)));
    for Bounds { section, flags, names, bytes } in BOUNDS {
        // Padding before a list's end would be read as part of it.
        let end = |edge, bytes: &'static [u8]| Piece {
            edge,
            hold: Hold::Need,
            ..Piece::new(section, flags, bytes.len().max(4) as u64, bytes)
        };
        let last = program.add(end(Edge::Last, bytes[1]));
        let first = program.add(Piece { first_follower: last.index, ..end(Edge::First, bytes[0]) });
        for (names, piece) in names.into_iter().zip([first, last]) {
            names.iter().for_each(|name| supply(program, name, Symbol::start(piece)));
        }
    }
}

fn supply(program: &mut Program<'_>, name: &str, symbol: Symbol) {
    if program.find(name) == Symbol::Undefined {
        program.define(name, symbol);
    }
}
