//! Writes `.eh_frame` and `.eh_frame_hdr`. `synthetic/eh_frame.rs` explains them.

use rayon::prelude::*;

use super::apply::{self, Window};
use crate::dwarf::frame::header;
use crate::dwarf::frame::records::{CIE_POINTER, FUNCTION_POINTER, TERMINATOR};
use crate::lowering::elf::layout::image::Image;
use crate::lowering::elf::machine::Base;
use crate::lowering::elf::read::object::Object;
use crate::lowering::elf::read::{LE, Rela};
use crate::lowering::elf::relocations::refusal::Refusal;
use crate::lowering::elf::synthetic::eh_frame::Record;
use crate::lowering::elf::synthetic::sections::Synthetic;
use crate::lowering::link::output::Chunk;
use crate::model::error::Result;

pub fn chunks<'i>(image: &'i Image<'_, '_>, offset: u64) -> Vec<Chunk<'i>> {
    let frames = image.frames;
    let shares = image.program.objects.iter().zip(&frames.shares).map(move |(object, share)| {
        Chunk::new(offset + share.start, share.size, move |out| {
            frames.records(object).try_for_each(|record| write(image, object, &record, out))
        })
    });
    shares.chain([Chunk::bytes(offset + frames.end, TERMINATOR)]).collect()
}

pub fn write_header(image: &Image<'_, '_>, out: &mut Vec<u8>) {
    let start = image.start(Synthetic::EhFrame);
    let entries = image.program.objects.par_iter().flat_map_iter(|object| {
        let entry = move |it: Record<'_>| Some((function(image, object, it.function()?), start + it.offset));
        image.frames.records(object).filter_map(entry)
    });
    header::write(image.start(Synthetic::EhFrameHdr), start, entries.collect(), out);
}

/// The address of an FDE's function: the object's own copy, even if the symbol resolved to another definition.
pub fn function(image: &Image<'_, '_>, object: &Object<'_>, relocation: &Rela) -> u64 {
    image.target(&object.own_symbol(relocation.r_sym(LE, false) as usize)).at(relocation.r_addend.get(LE))
}

fn write<'a>(image: &Image<'_, 'a>, object: &Object<'a>, record: &Record<'a>, out: &mut Vec<u8>) -> Result<()> {
    let (program, atom, start) = (image.program, object.atom_id(record.span.atom), out.len());
    out.extend_from_slice(record.span.bytes(object));
    let (bytes, address) = (&mut out[start..], image.start(Synthetic::EhFrame) + record.offset);
    if let (Some(cie), Some(relocation)) = (record.cie, record.function()) {
        let distance = (record.offset + CIE_POINTER as u64 - cie) as u32;
        bytes[CIE_POINTER..FUNCTION_POINTER].copy_from_slice(&distance.to_le_bytes());
        let (at, function) = (FUNCTION_POINTER as u64, function(image, object, relocation));
        let written = match (program.machine.row)(relocation.r_type(LE, false)) {
            Some(row) if row.base == Base::Place => {
                row.field.write(bytes, at, function.wrapping_sub(address + at)).map_err(Refusal::from)
            }
            Some(_) if program.shape.pic => Err(Refusal::NotPositionIndependent),
            Some(row) => row.field.write(bytes, at, function).map_err(Refusal::from),
            None => Err(Refusal::UnknownType),
        };
        written.map_err(|refusal| refusal.explain(program, atom, relocation))?;
    }
    apply::loaded(image, atom, record.others(), Window { bytes, start: record.span.start.into(), address })
}
