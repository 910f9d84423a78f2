//! From atoms to sections.

use super::signatures;
use crate::inspection::lift::image::has_stem;
use crate::lowering::wasm::machine::Space;
use crate::lowering::wasm::read::object::{Atom, Object as Native, Traits};
use crate::model::error::Result;
use crate::model::object::Object;
use crate::model::object::section::Merge;
use crate::model::object::symbol::{Section, SectionKind};

/// Adds the sections, and returns each atom's. Imports and DWARF have none.
pub fn add(native: &Native<'_>, object: &mut Object) -> Result<Vec<Option<usize>>> {
    let add = |atom: &Atom<'_>| {
        if atom.is(Traits::IMPORT) || is_dwarf(atom) {
            return Ok(None);
        }
        object.sections.push(section(atom)?);
        Ok(Some(object.sections.len() - 1))
    };
    native.atoms.iter().map(add).collect()
}

pub fn is_dwarf(atom: &Atom<'_>) -> bool {
    atom.space == Space::Section && atom.name.starts_with(".debug_")
}

fn section(atom: &Atom<'_>) -> Result<Section> {
    Ok(match atom.space {
        Space::Function => Section::new(SectionKind::Code, 1, atom.bytes[atom.size_prefix.into()..].into()),
        Space::Global => Section::new(SectionKind::Data, 1, signatures::first_value(atom)?),
        Space::Tag | Space::Table => Section::new(SectionKind::Data, 1, Vec::new()),
        Space::Data => segment(atom),
        Space::Section => {
            let mut section = Section::new(SectionKind::Unloaded, 1, atom.bytes.into());
            section.traits_mut().name = Some(atom.name.into());
            section
        }
    })
}

/// A segment's name says what it holds. All of linear memory is writable, so one of the source's own naming is data.
fn segment(atom: &Atom<'_>) -> Section {
    let is = |stem| has_stem(atom.name, stem);
    // An object stores the bytes of `.bss` too, and nothing guarantees that they are zeros.
    let is_zeros = || atom.relocations.is_empty() && atom.bytes.iter().all(|&byte| byte == 0);
    let kind = match atom.is(Traits::THREAD_LOCAL) {
        true if is(".tbss") && is_zeros() => SectionKind::ThreadZeroed,
        true => SectionKind::ThreadData,
        false if is(".bss") && is_zeros() => SectionKind::Zeroed,
        false if is(".rodata") => SectionKind::Rodata,
        false => SectionKind::Data,
    };
    let mut section = match kind.is_zeroed() {
        true => Section { zeros: atom.bytes.len() as u64, ..Section::new(kind, atom.align.bytes(), Vec::new()) },
        false => Section::new(kind, atom.align.bytes(), atom.bytes.into()),
    };
    // The functions in an `.init_array` are among the object's constructors already.
    let is_usual = [".rodata", ".data", ".bss", ".init_array"].into_iter().any(is) || kind.is_thread_local();
    if !is_usual && !atom.name.is_empty() {
        section.traits_mut().name = Some(atom.name.into());
    }
    if atom.is(Traits::STRINGS) && kind == SectionKind::Rodata && atom.bytes.ends_with(&[0]) {
        section.traits_mut().merge = Some(Merge::Strings(1));
    }
    if atom.is(Traits::RETAINED) {
        section.traits_mut().kept = true;
    }
    section
}
