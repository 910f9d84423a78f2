//! Which section of the file each neutral section joins.

use object::macho::{self, SectionFlags, SectionType};

use super::file::{File, Group};
use crate::model::error::{Problem, problem};
use crate::model::object::section::{Merge, Spelling};
use crate::model::object::symbol::{Section, SectionKind};

const LONGEST_NAME: usize = 16;

/// The words that an assembler's `.section` takes after the name.
const TYPES: [(&str, SectionType); 11] = [
    ("regular", macho::S_REGULAR),
    ("zerofill", macho::S_ZEROFILL),
    ("cstring_literals", macho::S_CSTRING_LITERALS),
    ("4byte_literals", macho::S_4BYTE_LITERALS),
    ("8byte_literals", macho::S_8BYTE_LITERALS),
    ("16byte_literals", macho::S_16BYTE_LITERALS),
    ("literal_pointers", macho::S_LITERAL_POINTERS),
    ("mod_init_funcs", macho::S_MOD_INIT_FUNC_POINTERS),
    ("mod_term_funcs", macho::S_MOD_TERM_FUNC_POINTERS),
    ("coalesced", macho::S_COALESCED),
    ("interposing", macho::S_INTERPOSING),
];
const ATTRIBUTES: [(&str, SectionFlags); 9] = [
    ("none", SectionFlags(0)),
    ("pure_instructions", macho::S_ATTR_PURE_INSTRUCTIONS),
    ("some_instructions", macho::S_ATTR_SOME_INSTRUCTIONS),
    ("no_toc", macho::S_ATTR_NO_TOC),
    ("strip_static_syms", macho::S_ATTR_STRIP_STATIC_SYMS),
    ("no_dead_strip", macho::S_ATTR_NO_DEAD_STRIP),
    ("live_support", macho::S_ATTR_LIVE_SUPPORT),
    ("self_modifying_code", macho::S_ATTR_SELF_MODIFYING_CODE),
    ("debug", macho::S_ATTR_DEBUG),
];

/// `may_merge` says whether linkers may take the section's symbols for mere labels of its pieces.
#[inline]
pub fn group(file: &mut File, section: &Section, may_merge: bool) -> Result<Group, Problem> {
    let traits = section.traits();
    if let Some(name) = &traits.name {
        return named(file, section, name);
    }
    if let Some((name, kind)) = traits.merge.filter(|_| may_merge).and_then(|merge| literals(merge, section.align)) {
        return file.named("__TEXT", name, kind.into());
    }
    Ok(match section.kind {
        SectionKind::Code => Group::TEXT,
        SectionKind::Data => Group::DATA,
        SectionKind::Rodata if section.holds_addresses() => Group::POINTERS,
        SectionKind::Rodata | SectionKind::Unloaded | SectionKind::Note => Group::CONSTANTS,
        SectionKind::Zeroed => Group::ZEROS,
        SectionKind::ThreadData => Group::THREAD_DATA,
        SectionKind::ThreadZeroed => Group::THREAD_ZEROS,
    })
}

/// The section whose pieces linkers merge, if Mach-O has one for these.
fn literals(merge: Merge, align: u64) -> Option<(&'static str, SectionType)> {
    Some(match (merge, align) {
        (Merge::Strings(1), _) => ("__cstring", macho::S_CSTRING_LITERALS),
        (Merge::Constants(4), 4) => ("__literal4", macho::S_4BYTE_LITERALS),
        (Merge::Constants(8), 8) => ("__literal8", macho::S_8BYTE_LITERALS),
        (Merge::Constants(16), 16) => ("__literal16", macho::S_16BYTE_LITERALS),
        _ => return None,
    })
}

/// The segment and the section that a producer's name stands for. A portable name that is too long ends in its hash.
pub fn names(name: &str, is_code: bool) -> (&str, String) {
    if Spelling::of(name) != Spelling::Portable {
        let mut words = name.split(',').map(str::trim);
        return (words.next().unwrap_or_default(), words.next().unwrap_or_default().into());
    }
    let segment = if is_code { "__TEXT" } else { "__DATA" };
    if name.len() <= LONGEST_NAME {
        return (segment, name.into());
    }
    (segment, format!("{}{}", &name[..6], &blake3::hash(name.as_bytes()).to_hex()[..LONGEST_NAME - 6]))
}

fn named(file: &mut File, section: &Section, whole: &str) -> Result<Group, Problem> {
    let (segment, name) = names(whole, section.kind == SectionKind::Code);
    if [segment, &name].iter().any(|part| !(1..=LONGEST_NAME).contains(&part.len())) {
        return Err(problem!("each name in {whole} must have 1 to {LONGEST_NAME} bytes", "rename it"));
    }
    let mut words = whole.splitn(4, ',').skip(2).map(str::trim);
    let unknown = |word: &str| Problem::from(format!("the section {whole} has an unknown type or attribute, {word}"));
    let kind = match words.next() {
        Some(word) => TYPES.iter().find(|it| it.0 == word).ok_or_else(|| unknown(word))?.1,
        // An assembler knows the type of these by their names.
        None if name == "__mod_init_func" => macho::S_MOD_INIT_FUNC_POINTERS,
        None if name == "__mod_term_func" => macho::S_MOD_TERM_FUNC_POINTERS,
        None if name == "__bss" || name == "__common" => macho::S_ZEROFILL,
        None => macho::S_REGULAR,
    };
    if kind == macho::S_ZEROFILL && section.kind != SectionKind::Zeroed {
        return Err(problem!("the section {whole} holds only zeros", "rename it"));
    }
    let mut flags = match section.kind {
        SectionKind::Code => kind | macho::S_ATTR_PURE_INSTRUCTIONS | macho::S_ATTR_SOME_INSTRUCTIONS,
        SectionKind::Unloaded => kind | macho::S_ATTR_DEBUG,
        _ => kind.into(),
    };
    for word in words.flat_map(|list| list.split('+')).map(str::trim) {
        flags.insert(ATTRIBUTES.iter().find(|it| it.0 == word).ok_or_else(|| unknown(word))?.1);
    }
    file.named(segment, &name, flags)
}
