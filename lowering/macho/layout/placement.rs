//! Which output section an input section joins, and where that lies.

use object::macho::{self, SectionFlags, VmProt};

use crate::lowering::macho::read::atoms::{is_code, is_zeroed};
use crate::lowering::macho::symbols::program::Program;

/// A segment's name, and a section's.
pub type Name<'a> = (&'a [u8], &'a [u8]);

/// The sections of `__DATA` that only dyld writes to.
const CONSTANT: [&[u8]; 11] = [
    b"__const",
    b"__got",
    b"__cfstring",
    b"__mod_init_func",
    b"__mod_term_func",
    b"__objc_classlist",
    b"__objc_nlclslist",
    b"__objc_catlist",
    b"__objc_nlcatlist",
    b"__objc_protolist",
    b"__objc_imageinfo",
];

pub fn output_name<'a>(program: &Program<'a>, name: Name<'a>, flags: SectionFlags) -> Name<'a> {
    let bytes = |(segment, section): &'a (String, String)| (segment.as_bytes(), section.as_bytes());
    let stated = program.options.section_names.iter().rfind(|(old, _)| bytes(old) == name);
    let (segment, section): Name<'a> = match (name, flags.typ()) {
        // dyld copies everything from the first thread-local section to the last as one block, so they must be
        // adjacent.
        (_, macho::S_THREAD_LOCAL_REGULAR) => (b"__DATA", b"__thread_data"),
        (_, macho::S_THREAD_LOCAL_ZEROFILL) => (b"__DATA", b"__thread_bss"),
        _ if let Some((_, new)) = stated => bytes(new),
        ((b"__DATA", _), macho::S_ZEROFILL) if program.options.merge_zeros => (b"__DATA", b"__zerofill"),
        ((b"__TEXT", b"__textcoal_nt" | b"__StaticInit"), _) => (b"__TEXT", b"__text"),
        ((b"__TEXT", b"__const_coal"), _) => (b"__TEXT", b"__const"),
        ((b"__DATA", b"__datacoal_nt"), _) => (b"__DATA", b"__data"),
        ((b"__DATA", section), _) if program.shape.data_const && CONSTANT.contains(&section) => {
            (b"__DATA_CONST", section)
        }
        _ => name,
    };
    (segment_name(program, segment), section)
}

pub fn segment_name<'a>(program: &Program<'a>, name: &'a [u8]) -> &'a [u8] {
    let stated = program.options.segment_names.iter().rfind(|(old, _)| old.as_bytes() == name);
    stated.map_or(name, |(_, new)| new.as_bytes())
}

/// Segments of one rank lie in the order in which they were first met.
pub fn segment_rank(name: &[u8]) -> u8 {
    match name {
        b"__TEXT" => 0,
        b"__DATA_CONST" => 1,
        b"__DATA" => 2,
        b"__DWARF" => 4,
        _ => 3,
    }
}

/// The order of the sections in a segment. Code comes first, so that `__unwind_info`, whose size depends on the
/// addresses of the code, cannot move it.
pub fn section_rank(name: &[u8], flags: SectionFlags) -> u8 {
    match (name, flags.typ()) {
        (b"__text", _) | (_, macho::S_NON_LAZY_SYMBOL_POINTERS | macho::S_LAZY_SYMBOL_POINTERS) => 0,
        _ if is_code(flags) => 1,
        (b"__unwind_info", _) => 3,
        (b"__eh_frame", _) => 4,
        (_, macho::S_THREAD_LOCAL_REGULAR) => 5,
        (_, macho::S_THREAD_LOCAL_ZEROFILL) => 6,
        _ if is_zeroed(flags) => 7,
        _ => 2,
    }
}

/// A segment's `maxprot` and `initprot`: the most access that it can ever be given, and what it is mapped with.
pub fn protection(program: &Program<'_>, segment: &[u8], has_code: bool) -> [VmProt; 2] {
    let stated = program.options.protections.iter().rfind(|(name, _)| name.as_bytes() == segment);
    let usual = match segment {
        b"__DWARF" => VmProt(0),
        b"__TEXT" => macho::VM_PROT_READ | macho::VM_PROT_EXECUTE,
        _ if has_code && !segment.starts_with(b"__DATA") => macho::VM_PROT_READ | macho::VM_PROT_EXECUTE,
        _ => macho::VM_PROT_READ | macho::VM_PROT_WRITE,
    };
    stated.map_or([usual; 2], |&(_, stated)| stated)
}
