//! What sections' names mean: which output section an input section joins, and where that lies in the image.
//!
//! COFF has "grouped sections". What precedes a `$` in a name, here called its stem, picks the output section, and the
//! linker sorts by what follows. Runtimes rely on that to bracket lists with no help from the linker: a label in
//! `.CRT$XCA` comes before every constructor's pointer in `.CRT$XCU`, and one in `.CRT$XCZ` after them. `/MERGE` then
//! joins one output section to another, since each costs at least a page of memory.

use hashbrown::HashMap;
use object::pe::{self, SectionFlags};

use crate::lowering::pe::read::sections::{CODE, CONSTANT, DATA};
use crate::lowering::pe::symbols::linker_defined;
use crate::lowering::pe::symbols::program::{Program, is_mingw};
use crate::model::error::{Error, Problem, Result};
use crate::model::limits::MAX_NESTING;
use crate::model::names::text;

/// The `IMAGE_SCN_MEM_*` flags, which say how a section is mapped and not what it holds.
const ATTRIBUTES: SectionFlags = SectionFlags(0xfe00_0000);

/// The stems that are merged into `.rdata` by default.
const TO_CONSTANTS: [&[u8]; 8] = [
    b".xdata",
    b".edata",
    b".CRT",
    b".ctors",
    b".dtors",
    b".gcc_except_table",
    b".00cfg",
    linker_defined::PSEUDO_RELOCATIONS,
];

/// The unusual attributes that put an atom in a separate output section: one atom must not make all code writable, or
/// all variables shared. Under other stems only `IMAGE_SCN_MEM_SHARED` separates, since a program may walk such a
/// section from one atom to the next.
#[inline]
pub fn apart(stem: &[u8], flags: SectionFlags) -> SectionFlags {
    match stem {
        b".text" => (flags & ATTRIBUTES).without(CODE),
        b".rdata" => (flags & ATTRIBUTES).without(CONSTANT),
        b".data" | b".bss" => (flags & ATTRIBUTES).without(DATA),
        _ => flags & pe::IMAGE_SCN_MEM_SHARED,
    }
}

/// Maps each merged section to its destination. The first `/MERGE` of a section wins, over later ones and the defaults.
pub fn merges<'a>(program: &Program<'a>) -> HashMap<&'a [u8], &'a [u8]> {
    let stated = program.store.keep_names(program.options.merges.iter().flat_map(|(from, to)| [&**from, &**to]));
    let stated = stated.as_chunks().0.iter().map(|&[from, to]| (from, to));
    // MinGW's `.idata` stays apart and writable: GNU dlltool's delay-load libraries write to their IAT entries.
    let constants = TO_CONSTANTS.into_iter().chain((!is_mingw(program.plan)).then_some(&b".idata"[..]));
    let usual = constants.map(|from| (from, &b".rdata"[..])).chain([(&b".bss"[..], &b".data"[..])]);
    stated.chain(usual).collect::<Vec<_>>().into_iter().rev().collect()
}

/// The output section that a stem joins, once every merge has been followed.
pub fn section_of<'a>(merges: &HashMap<&'a [u8], &'a [u8]>, stem: &'a [u8]) -> Result<&'a [u8]> {
    let chain = std::iter::successors(Some(stem), |name| merges.get(name).copied().filter(|next| next != name));
    let last = chain.take(MAX_NESTING + 1).enumerate().last().filter(|&(steps, _)| steps < MAX_NESTING);
    last.map(|(_, name)| name)
        .ok_or_else(|| Error::usage(Problem::new(format!("{} is merged in a circle", text(stem)), "remove a /MERGE")))
}

/// Sections lie in this order, and those of one rank by name.
pub fn rank(name: &[u8], flags: SectionFlags, is_debug: bool) -> u8 {
    match name {
        _ if is_debug => 9,
        b".text" => 0,
        _ if flags.contains(pe::IMAGE_SCN_MEM_EXECUTE) => 1,
        b".rdata" => 2,
        b".data" => 3,
        b".pdata" => 4,
        linker_defined::LAST_SECTION => 6,
        // Tools that edit resources move whatever follows `.rsrc`.
        b".rsrc" => 7,
        _ if flags.contains(pe::IMAGE_SCN_MEM_DISCARDABLE) => 8,
        _ => 5,
    }
}
