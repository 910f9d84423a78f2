//! What the three readers have in common.

use std::borrow::Cow;
use std::fmt::Display;

use foldhash::HashSet;

use crate::dwarf::compress::{Compression, check_claim, decompress};
use crate::inspection::lift::faults::{Omissions, damaged, refused};
use crate::inspection::lift::image::has_stem;
use crate::inspection::lift::input::{Input, Role, Section};
use crate::lowering::macho::read::dwarf::SECTIONS;
use crate::lowering::neutral::record::Record;
use crate::model::error::{DiagnosticKind, Error, Problem, Result, problem};
use crate::model::names::text;
use crate::model::object::symbol::Binding;
use crate::model::target::{System, Target};

pub fn not_relocatable() -> Error {
    let problem =
        problem!("it is not a relocatable object", "lift what a compiler writes for ELF, COFF, Mach-O or wasm");
    Error::new(DiagnosticKind::Input, problem)
}

pub fn only_lto() -> Error {
    Error::unsupported(problem!("it holds only LTO code, which cannot be lifted", "compile it without -flto or /GL"))
}

pub fn foreign(machine: impl Display) -> Error {
    Error::unsupported(format!("it is built for {machine}, which is not supported"))
}

pub fn section_name(name: &[u8]) -> Result<&str> {
    str::from_utf8(name).map_err(|_| damaged(format_args!("the name of the section {} is not UTF-8", text(name))))
}

/// A local's name may be changed, since no other object knows it.
pub fn symbol_name(name: &[u8], binding: Binding) -> Result<Cow<'_, str>> {
    match text(name) {
        Cow::Owned(name) if binding != Binding::Local => Err(refused(format_args!("the name {name} is not UTF-8"))),
        name => Ok(name),
    }
}

/// The role of a section that ELF would call `.debug_NAME` or `.zdebug_NAME`.
pub fn debug_role(name: &str, omitted: &mut Omissions) -> Option<Role> {
    let rest = name.strip_prefix(".debug_").or_else(|| name.strip_prefix(".zdebug_"))?;
    if rest.starts_with("mac") {
        omitted.debug("sections of macro definitions", 1);
        return Some(Role::Dropped);
    }
    let mut known = SECTIONS.iter().map(|(id, _)| id.name()).chain([".debug_types"]);
    // The other sections are indexes, which say nothing of their own.
    let found = known.find(|known| rest.split('$').next() == known.strip_prefix(".debug_"));
    Some(found.map_or(Role::Dropped, Role::Debug))
}

pub fn expand(section: &mut Section<'_>, method: Compression, stream: &[u8], size: u64) -> Result<()> {
    let (name, mut plain) = (section.name, Vec::new());
    let false_claim = |problem: Problem| Error::new(DiagnosticKind::Input, problem.after(format_args!("{name} ")));
    check_claim(method, stream, size).map_err(false_claim)?;
    decompress(method, stream, size, &mut plain)
        .map_err(|error| damaged(format_args!("{name} does not decompress: {error}")).unless_out_of_memory(&error))?;
    (section.size, section.bytes) = (size, plain.into());
    Ok(())
}

/// Expands a `.zdebug_` section, if `bytes` are compressed at all.
pub fn expand_zdebug(section: &mut Section<'_>, bytes: &[u8]) -> Result<()> {
    match bytes.strip_prefix(b"ZLIB").and_then(<[u8]>::split_first_chunk) {
        Some((&size, stream)) if section.name.starts_with(".z") && section.role != Role::Dropped => {
            expand(section, Compression::Zlib, stream, u64::from_be_bytes(size))
        }
        _ => Ok(()),
    }
}

/// Reads the imports and exports of an object that downhaul itself has lowered.
pub fn read_record(input: &mut Input<'_>, bytes: &[u8], own: System, to: Option<Target>) -> Result<()> {
    let target = to.map_or_else(|| Target::new(own, input.arch), Ok);
    let target = target.or_else(|_| Target::new(System::Freestanding, input.arch))?;
    let record = Record::decode("its record", bytes, target)?;
    input.imports.extend(record.imports);
    input.exports.extend(record.exports);
    Ok(())
}

/// What compilers put after a section's stem, other than a symbol's name.
const SUFFIXES: [&str; 17] = [
    "startup", "exit", "unlikely", "hot", "split", "rel", "ro", "local", "mn", "di", "yd", "x", "r", "rs", "s", "zzz",
    "",
];

/// Takes the names from the sections that compilers named. A name such as `.text.boot` or `.data$a` is the
/// programmer's, and stays: a layout file may place it, or its order may matter.
pub fn forget_ordinary_names(input: &mut Input<'_>, stems: &[&str]) {
    let symbols: HashSet<&str> = input.symbols.iter().map(|symbol| &*symbol.name).collect();
    let is_compilers = |mut rest: &str| {
        // No compiler stacks more words than `.data.rel.ro.local.NAME` does.
        for _ in 0..5 {
            rest = rest.get(1..).unwrap_or_default();
            if rest.is_empty() || rest.starts_with(".L") || symbols.contains(rest) {
                return true;
            }
            let (word, after) = rest.split_at(rest.find(['.', '$']).unwrap_or(rest.len()));
            rest = if SUFFIXES.contains(&word) { after } else { return false };
        }
        false
    };
    let moves = input.moves();
    for section in &mut input.sections {
        let Some(stem) = stems.iter().find(|stem| has_stem(section.name, stem)) else { continue };
        if moves || section.merge.is_some() || section.group.is_some() || is_compilers(&section.name[stem.len()..]) {
            section.own_name = None;
        }
    }
}

pub fn unstatable(section: &Section<'_>, offset: u64, kind: impl Display) -> Error {
    refused(format_args!("the relocation {kind} at {}+{offset:#x} cannot be stated", section.name))
}

pub fn misplaced(section: &Section<'_>, offset: u64) -> Error {
    damaged(format_args!("the relocation at {}+{offset:#x} is not valid", section.name))
}
