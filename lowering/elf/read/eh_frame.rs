//! Cuts an object's `.eh_frame` into CIEs and FDEs, and ties each FDE to its function's input section.

use object::elf;

use super::object::Object;
use super::sections::{Companion, Reader};
use super::symbol::Place;
use super::{LE, Rela, sframe};
use crate::dwarf::frame::records::{FUNCTION_POINTER, records};
use crate::lowering::link::report::damaged;
use crate::model::error::Result;

/// Part of an atom, with the relocations that fall in it.
#[derive(Clone, Copy)]
pub struct Span<'a> {
    pub atom: u32,
    pub start: u32,
    pub size: u32,
    pub relocations: &'a [Rela],
}

pub type Cie<'a> = Span<'a>;

pub struct Fde<'a> {
    /// Its first relocation gives the function's address.
    pub span: Span<'a>,
    pub cie: u32,
    /// The atom that it describes.
    pub function: u32,
}

impl<'a> Span<'a> {
    pub fn bytes(&self, object: &Object<'a>) -> &'a [u8] {
        &object.contents.atoms[self.atom as usize].bytes[self.start as usize..][..self.size as usize]
    }
}

pub fn read<'a>(object: &mut Object<'a>, reader: &Reader<'a>) -> Result<()> {
    for index in 0..object.contents.atoms.len() {
        let atom = &mut object.contents.atoms[index];
        if atom.name == b".eh_frame" && atom.is(elf::SHF_ALLOC) {
            atom.is_frames = true;
            reader.sort(atom);
            split(object, index as u32, reader).map_err(|problem| damaged(object.file, problem))?;
        } else if atom.name == b".sframe" && atom.size != 0 {
            atom.is_frames = true;
            reader.sort(atom);
            let table = sframe::read(object, index as u32).map_err(|problem| damaged(object.file, problem))?;
            object.contents.sframes.push(table);
        }
    }
    Ok(())
}

fn offset(relocation: &Rela) -> u64 {
    relocation.r_offset.get(LE)
}

fn split<'a>(object: &mut Object<'a>, index: u32, reader: &Reader<'a>) -> Result<(), String> {
    let atom = object.contents.atoms[index as usize];
    u32::try_from(atom.bytes.len()).map_err(|_| ".eh_frame is larger than 4 GiB")?;
    let (mut rest, first_cie) = (atom.relocations, object.contents.cies.len());
    for record in records(atom.bytes) {
        let record = record?;
        let count = rest.iter().take_while(|relocation| offset(relocation) < record.range.end as u64).count();
        let relocations = rest.split_off(..count).unwrap_or_default();
        let span = Span { atom: index, start: record.range.start as u32, size: record.range.len() as u32, relocations };
        let Some(cie) = record.cie else {
            object.contents.cies.push(span);
            continue;
        };
        let cie = object.contents.cies[first_cie..].binary_search_by_key(&cie, |cie| cie.start as usize);
        let cie = first_cie + cie.map_err(|_| format!("the FDE at {:#x} has no CIE", span.start))?;
        if let Some(function) = function(object, &span, reader) {
            object.contents.add_companion(function, Companion::Fde(object.contents.fdes.len() as u32));
            object.contents.fdes.push(Fde { span, cie: cie as u32, function });
        }
    }
    Ok(())
}

/// The atom that an FDE describes. `None` if the atom was discarded, or if the FDE covers no bytes: an unwinder's
/// search could find an empty FDE in place of the next function's.
fn function<'a>(object: &Object<'a>, fde: &Span<'a>, reader: &Reader<'a>) -> Option<u32> {
    let pointer = u64::from(fde.start) + FUNCTION_POINTER as u64;
    let relocation = fde.relocations.first().filter(|relocation| offset(relocation) == pointer)?;
    let Place::Atom(atom) = object.own_symbol(relocation.r_sym(LE, false) as usize).place else { return None };
    let width = (reader.machine.row)(relocation.r_type(LE, false)).map_or(4, |row| row.field.size) as usize;
    let length = fde.bytes(object).get(FUNCTION_POINTER + width..)?.get(..width)?;
    let length_is_relocated = fde.relocations.iter().any(|other| offset(other) == pointer + width as u64);
    (length_is_relocated || length.iter().any(|&byte| byte != 0)).then_some(atom.index)
}
